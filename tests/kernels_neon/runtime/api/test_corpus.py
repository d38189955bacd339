"""Published models through the shared library and the Python file, against LiteRT."""

import json
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from edgeq.boards import load_board
from edgeq.compiler.build import build
from edgeq.compiler.lower.support import refusals
from edgeq.formats import load
from edgeq.oracle import Reference, seeded_inputs
from edgeq.oracle.stand_ins import stand_ins
from edgeq.passes import optimize
from support.applications import run, run_python
from support.corpus import corpus_models
from support.exactness import (
    FLOAT_TOLERANCE,
    assert_close,
    computed_in_float,
    links_for,
    wrong_layer,
)

SCRIPT = """
import importlib, json, sys, numpy as np
tflite = importlib.import_module(sys.argv[1])
interpreter = tflite.Interpreter(
    sys.argv[2], num_threads=2, experimental_op_resolver_type=tflite.OpResolverType.BUILTIN_REF
)
interpreter.allocate_tensors()
for details, values in zip(interpreter.get_input_details(), np.load("inputs.npz").values()):
    interpreter.set_tensor(details["index"], values)
interpreter.invoke()
ends = interpreter.get_input_details(), interpreter.get_output_details()
np.savez(sys.argv[3], *(interpreter.get_tensor(details["index"]) for details in ends[1]))
print(json.dumps([ends, interpreter.get_signature_list()], default=repr))
"""


def hangs_on_the_last_bit(model, sample):
    """Whether LiteRT's own outputs move when the floats do, as dynamic-range layers make them."""
    nudged = [np.nextafter(x, np.inf) if x.dtype == np.float32 else x for x in sample]
    return any(
        np.abs(after - before).max() > FLOAT_TOLERANCE * np.abs(before).max()
        for before, after in zip(
            *(Reference(model).run(it) for it in (sample, nudged)), strict=True
        )
        if before.dtype == np.float32
    )


def outputs_of_right_layers(model, sample):
    """The runner's, once LiteRT has confirmed each layer on that layer's own input."""
    board, model = load_board("pi4"), optimize(model, "exact").model
    with closing(links_for(board)) as links, next(links).runner(build(model, board)) as runner:
        assert wrong_layer(runner, model, board, sample) is None
        return runner.infer([sample])[0]


@pytest.mark.slow
@pytest.mark.parametrize("path", corpus_models())
def test_details_and_outputs_are_those_of_litert(edgeq, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = load(path)
    if refusals(model) or model.notices or stand_ins(model):
        pytest.skip("it does not compile, or the reference kernels do not load it")
    assert edgeq("build --board pi4 --level exact -o lib", path)[0] == 0
    sample = next(seeded_inputs(model, 1))
    np.savez("inputs.npz", *sample)
    expected = run(sys.executable, "-c", SCRIPT, "ai_edge_litert.interpreter", path, "expected")
    actual = run_python([Path("lib")], "-c", SCRIPT, "edgeq_runtime", path, "actual")
    assert json.loads(actual) == json.loads(expected)
    inexact = computed_in_float(model)
    if inexact and hangs_on_the_last_bit(model, sample):
        np.savez("expected.npz", *outputs_of_right_layers(model, sample))
        inexact = set()
    arrays = (np.load(f"{name}.npz").values() for name in ("actual", "expected"))
    for tensor, got, wanted in zip(model.main.outputs, *arrays, strict=True):
        assert_close(got, wanted, tensor in inexact)
