"""Each of the compiler's four steps, on the result of the one before."""

import re
from dataclasses import replace

import numpy as np
import pytest

from edgeq import save
from edgeq.boards import load_board
from edgeq.compiler.generate import generate
from edgeq.compiler.lower.driver import lower
from edgeq.compiler.plan import machine_of
from edgeq.compiler.schedule import schedule
from edgeq.compiler.select import select
from edgeq.ir.graph import DType
from edgeq.kernels_neon.asm.assembler import Assembler
from edgeq.kernels_neon.contract.memory import View
from edgeq.kernels_neon.contract.problems import Convolution, Deferred
from edgeq.kernels_neon.contract.steps import Clamp, Flip, ValueMap
from edgeq.kernels_neon.offers import offer_choices
from support.models import Graph
from support.rewrites import pad

PI4 = load_board("pi4")


def chosen(model, board=PI4):
    return select(lower(model), machine_of(board, model))


def names(choices):
    return [[task.name for task in each.tasks] for each in choices.layers]


def one_convolution(channels=3, size=8, dtype="int8", **options):
    g = Graph()
    x = g.input((1, size, size, channels), dtype, (0.1, 3) if dtype == "int8" else None)
    return g.model(g.conv(x, channels, 3, **options))


def padded_first(size=8):
    """Padding this wide is copied in."""
    return one_convolution(3, size, dilation=3)


def test_lowering_fuses_followers_and_leaves_the_padding_open():
    g = Graph()
    x = g.input((1, 8, 8, 4))
    total = g.op("ADD", g.conv(pad(g, x, (1, 1)), 4, 3, padding="VALID"), x)
    (layer,) = lower(g.model(g.op("RELU6", total))).layers
    (problem,) = layer.problems
    assert [operator.kind for operator in layer.operators] == ["CONV_2D", "ADD", "RELU6"]
    assert (type(problem), problem.source.padding) == (Convolution, (1, 1, 1, 1))
    assert problem.epilogue.residual == problem.source.view
    assert problem.epilogue.steps[-1] == Clamp(DType.FLOAT32, 0, 6)


def test_lowering_holds_uint8_as_int8():
    g = Graph()
    problems = lower(g.model(g.op("SOFTMAX", g.input((1, 9), "uint8", (0.1, 7)), q=(1 / 256, 0))))
    flip, softmax, *_ = (layer.problems[0] for layer in problems.layers)
    assert flip.mapping == ValueMap((Flip(),))
    assert (softmax.source, softmax.target.dtype) == (flip.target, DType.INT8)


def test_selecting_copies_padding_only_for_a_kernel_that_needs_it():
    g = Graph()
    depthwise = g.model(g.depthwise(g.input((1, 8, 8, 8))))
    assert [tasks[0].split()[0] for tasks in names(chosen(padded_first()))] == ["pad", "gemm"]
    assert [tasks[0].split()[0] for tasks in names(chosen(one_convolution(size=128)))] == ["gemm"]
    assert names(chosen(depthwise)) == [["depthwise 3x3 fmla"]]


def test_a_small_image_is_copied_rather_than_given_code_for_each_edge():
    assert [tasks[0].split()[0] for tasks in names(chosen(one_convolution()))] == ["pad", "gemm"]


def test_selecting_takes_the_cheapest_offer():
    model = one_convolution(32, 30, "float32")
    (problem,) = lower(model).layers[0].problems
    direct, smaller, winograd = offer_choices(machine_of(PI4, model), problem)
    assert winograd.cost.cycles < smaller.cost.cycles < direct.cost.cycles
    (convolution,) = chosen(model).layers
    assert [task.name for task in convolution.tasks] == [task.name for task in winograd.tasks]
    assert (direct.input_copy.target.height, winograd.input_copy) == (32, None)


@pytest.mark.parametrize(
    ("board", "scheme"), [("pi4", "pairs|rotations|balanced"), ("pi5", "sdot")]
)
def test_selecting_follows_the_features_of_the_core(board, scheme):
    assert re.search(scheme, names(chosen(one_convolution(), load_board(board)))[-1][0])


def test_no_code_is_generated_before_the_last_step(monkeypatch):
    monkeypatch.setattr(Assembler, "__init__", None)
    scheduled = schedule(chosen(one_convolution(32, 30, "float32")))
    with pytest.raises(TypeError):
        generate(scheduled, PI4)


def test_a_type_without_kernels_does_not_get_those_of_its_width():
    model = one_convolution()
    (problem,) = lower(model).layers[0].problems
    half = View.allocate(problem.source.view.shape, DType.BFLOAT16)
    with pytest.raises(AssertionError, match="no scheme for bfloat16"):
        offer_choices(machine_of(PI4, model), replace(problem, source=Deferred(half)))


def test_the_schedule_makes_each_row_once_in_a_buffer_that_holds_it():
    choices = chosen(padded_first(104), replace(PI4, last_level_kib=16))
    bands = schedule(choices).bands
    for number, layer in enumerate(choices.layers):
        own = [band for band in bands if band.layer == number]
        assert len(own) > 4
        assert [row for band in own for row in band.rows] == [*range(layer.tasks[0].target.height)]
    for band in (band for band in bands if band.layer == 0):
        padded = band.task.target
        start, end = (band.locate(padded.at(row)) for row in (band.rows.start, band.rows.stop))
        assert 0 <= start.offset < end.offset <= start.region.size < padded.size / 4
        assert sum(shift.target.size for shift in band.shifts) == start.offset


def test_a_tensor_that_fits_the_cache_is_one_band():
    bands = schedule(chosen(padded_first())).bands
    assert [(band.rows, band.buffers) for band in bands] == [(range(14), {}), (range(8), {})]


def test_the_program_follows_the_schedule_and_places_every_region():
    board = replace(PI4, last_level_kib=16)
    scheduled = schedule(chosen(padded_first(104), board))
    program = generate(scheduled, board)
    counts = np.diff([0, *program.band_ends])
    owners = np.repeat([band.layer for band in scheduled.bands], counts)
    assert [stage.layer for stage in program.stages] == owners.tolist()
    used = {region for stage in program.stages for region in stage.regions()}
    assert {region for region in used if region.data is None} == set(program.arena_offsets)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ("problems", "Convolution(source=Deferred(view=int8[1, 8, 8, 3]@region0+0, padding=(1, 1"),
        ("choices", "gemm 3x3 sdot"),
        ("schedule", ": rows 0 to 7 at region1+0"),
        ("program", "sdot v"),
    ],
)
def test_build_prints_each_step(edgeq, tmp_path, step, words):
    save(one_convolution(), tmp_path / "model.tflite")
    flags = f"build --board pi5 --print {step} -o"
    status, text = edgeq(flags, tmp_path / "bundle", tmp_path / "model.tflite")
    assert (status, words in text) == (0, True), text
