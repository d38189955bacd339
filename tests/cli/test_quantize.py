import json
import re
from pathlib import Path

import numpy as np
import pytest

from edgeq.common.progress import Progress
from edgeq.evaluate.samples.dataset import open_dataset
from edgeq.formats import load, save
from edgeq.oracle import Reference
from edgeq.quantize.stage import Goal, quantize_stage
from edgeq.quantize.weighted_layer import layers_of
from support.models import Graph
from support.quantizing import bits_of_layers, classifier
from support.rewrites import dynamic
from support.shaped import shaped


def write_samples(count, path="data.npz", seed=0, is_labelled=True):
    """Labelled by the float model's answers. Each has a tint, so that the answers differ."""
    random = np.random.default_rng(seed)
    x = np.float32(random.normal(0, 0.5, (count, 8, 8, 3)) + random.normal(size=(count, 1, 1, 3)))
    reference = Reference(classifier())
    labels = {"y": [reference.run([each[None]])[0].argmax() for each in x]} if is_labelled else {}
    np.savez(path, x=x, **labels)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(classifier(), "float.tflite")
    save(classifier("int8"), "int8.tflite")
    write_samples(80)


@pytest.fixture
def quantize(edgeq):
    """Gives the JSON, with what was printed under "text"."""

    def run(flags, status=0):
        found, text = edgeq(f"quantize -o out.tflite --data data.npz --json out.json {flags}")
        assert found == status, text
        return json.loads(Path("out.json").read_text()) | {"text": text}

    return run


def is_copy_of(name):
    return Path("out.tflite").read_bytes() == Path(name).read_bytes()


@pytest.mark.parametrize("bits", [7, 8])
def test_the_report_tells_what_litert_finds_in_the_file(quantize, bits):
    write_samples(60, "test.npz", seed=1)
    result = quantize(f"float.tflite --bits {bits} --test-data test.npz")
    model, data = load("out.tflite"), np.load("test.npz")
    assert bits_of_layers(model) == [(bits, bits)] * 5
    assert [(one["weight_bits"], one["input_bits"]) for one in result["layers"]] == [
        (bits, bits)
    ] * 5
    reference = Reference(model)
    correct = sum([reference.run([x[None]])[0].argmax() for x in data["x"]] == data["y"])
    assert (len(set(data["y"])) > 1, correct >= 56) == (True, True)
    assert (result["schema"], result["loss"]["correct_after"]) == (1, correct)
    assert f"5 layers at int{bits}; top-1 60 -> {correct} of 60 unseen samples" in result["text"]
    assert len(re.findall(rf"int{bits} +\d\.\d%", result["text"])) == 5


def test_no_sample_both_calibrates_and_judges(quantize, monkeypatch):
    runs, run = {}, Reference.run

    def note(reference, inputs):
        runs.setdefault(reference, set()).add(inputs[0].tobytes())
        return run(reference, inputs)

    monkeypatch.setattr(Reference, "run", note)
    quantize("float.tflite --bits 7")
    *earlier, after = (seen for seen in runs.values() if len(seen) == 40)
    calibrating, (before,) = earlier[0], [seen for seen in earlier if seen != earlier[0]]
    assert after == before
    assert calibrating.isdisjoint(before)


@pytest.mark.parametrize(
    ("flags", "calibrating", "judging"),
    [("--max-drop 50", 40, 40), ("--samples 8 --test-samples 20", 8, 20), ("--samples 99", 40, 40)],
)
def test_how_the_samples_are_split(quantize, flags, calibrating, judging):
    result = quantize(f"float.tflite --bits 8 {flags}")
    assert f"calibrated on {calibrating} samples" in result["text"]
    assert f"of {judging} unseen" in result["text"]


def test_unlabelled_samples_are_judged_by_the_originals_answers(quantize):
    write_samples(60, is_labelled=False)
    assert quantize("int8.tflite --bits 7")["loss"]["measure"] == "changed_answers"


def write_random_labels(count):
    write_samples(count)
    np.savez("data.npz", x=np.load("data.npz")["x"], y=np.arange(count) // 2 % 4)


def test_labels_that_the_original_misses_stop_the_command(edgeq):
    write_random_labels(80)
    status, text = edgeq("quantize float.tflite -o out.tflite --bits 8 --data data.npz")
    assert (status, "near chance" in text, Path("out.tflite").exists()) == (2, True, False)


@pytest.mark.parametrize(("count", "trust_labels"), [(80, True), (32, False)])
def test_trusted_or_few_labels_near_chance_give_way_to_changed_answers(count, trust_labels):
    write_random_labels(count)
    model, goal = classifier(), Goal(bits=8, trust_labels=trust_labels)
    _, summary = quantize_stage(
        model, goal, open_dataset(model, Path("data.npz")), None, Progress()
    )
    assert (summary.passed, summary.loss.measure) == (True, "changed_answers")


def test_the_result_is_as_private_as_the_original(quantize):
    Path("float.tflite").chmod(0o600)
    quantize("float.tflite --bits 8")
    assert Path("out.tflite").stat().st_mode & 0o077 == 0


def test_labels_can_be_offset(quantize):
    data = dict(np.load("data.npz"))
    np.savez("data.npz", x=data["x"], y=data["y"] + 1)
    assert quantize("float.tflite --bits 8 --label-offset -1")["loss"]["correct_before"] == 40


def test_a_bar_shows_each_long_step(quantize, monkeypatch):
    updates = []
    monkeypatch.setattr("rich.status.Status.update", lambda _, text: updates.append(str(text)))
    quantize("float.tflite --bits 7")
    assert f"quantize {'━' * 12}{'·' * 12} 20/40 calibrating" in updates
    activities = {found[1] for each in updates if (found := re.search(r"\d+/\d+ (.*)", each))}
    assert activities == {
        *("reading samples", "equalizing", "calibrating", "weighing layers", "fitting weights"),
        *("testing the original", "testing"),
    }


def test_a_board_gets_the_layers_that_gain_there_and_the_result_deploys(quantize, edgeq):
    write_samples(80, is_labelled=False)
    result = quantize("int8.tflite --bits 7 --board pi3 --max-drop 50")
    chosen = [(layer["weight_bits"], layer["input_bits"]) for layer in result["layers"]]
    assert bits_of_layers(load("out.tflite")) == chosen
    assert (7, 7) in chosen
    saved = sum(layer["cycles_saved"] for layer in result["layers"])
    assert 0 < saved < result["cycles_at_8_bits"] / 2
    assert f"{saved:,} of {result['cycles_at_8_bits']:,} cycles are saved" in result["text"]
    status, text = edgeq("deploy out.tflite --board pi3 --data data.npz --json deployed.json")
    assert status == 0, text
    (deployed,) = json.loads(Path("deployed.json").read_text())["results"]
    assert (deployed["agreement"]["samples"], deployed["agreement"]["mismatched_values"]) == (80, 0)


def test_a_core_with_sdot_keeps_int8(quantize):
    assert (
        "int7 gains nothing on the cortex-a76"
        in quantize("int8.tflite --bits 7 --board pi5")["text"]
    )
    assert is_copy_of("int8.tflite")
    assert "using int8" in quantize("float.tflite --bits 7 --board pi5 --max-drop 50")["text"]
    assert bits_of_layers(load("out.tflite")) == [(8, 8)] * 5


def test_an_int8_model_needs_no_quantizing_to_8_bits(quantize):
    assert quantize("int8.tflite --bits 8")["unchanged_because"] == "its layers are int8 already"
    assert is_copy_of("int8.tflite")


def test_a_uint8_model_becomes_int8_only_on_request(edgeq, quantize):
    save(classifier("uint8"), "uint8.tflite")
    status, text = edgeq("quantize uint8.tflite -o out.tflite")
    assert (status, "Give --bits 8" in text) == (0, True)
    assert is_copy_of("uint8.tflite")
    assert quantize("uint8.tflite --no-labels --bits 8")["unchanged_because"] is None
    assert {layer.weights.dtype for layer in layers_of(load("out.tflite").main.operators)} == {
        "int8"
    }


def test_a_failed_gate_writes_no_model(quantize):
    g = Graph()
    save(g.model(g.conv(g.input((1, 8, 8, 3)), 4)), "features.tflite")
    Path("out.tflite").write_bytes(Path("int8.tflite").read_bytes())
    result = quantize("features.tflite --bits 7 --max-drop 0.1", status=1)
    assert (result["passed"], result["loss"]["measure"]) == (False, "output_error")
    assert "more than --max-drop 0.1 allows. Allow it with --max-drop" in result["text"]
    assert is_copy_of("int8.tflite")


def test_what_stays_float_is_named_as_plain_text(quantize):
    g = Graph()
    x = g.conv(g.input((1, 8, 8, 3)), 4, name="[/bold]\x1b[2J")
    save(g.model(g.op("SIN", x, name="[red]wave")), "wave.tflite")
    text = quantize("wave.tflite --bits 8")["text"]
    assert r"'[/bold]\x1b[2J'" in text
    assert "SIN stays float: it has no int8 form that keeps its precision (at '[red]wave')" in text


@pytest.mark.parametrize(
    ("flags", "floats"),
    [
        ("--keep-float 0 --keep-float 4", [0, 4]),
        ("--keep-float DEPTHWISE_CONV_2D", [2]),
        ("--keep-float sco?e*", []),
    ],
)
def test_named_operators_stay_in_float(quantize, flags, floats):
    result = quantize(f"float.tflite {flags}")
    layers = layers_of(load("out.tflite").main.operators)
    assert [at for at, each in enumerate(layers) if each.weights.dtype == "float32"] == floats
    assert [each["number"] for each in result["layers"] if each["form"] == "float"] == floats
    assert "stays float: --keep-float names it" in result["text"]


@pytest.mark.parametrize("flag", ["--dynamic-range", "--weight-only"])
def test_weights_are_quantized_without_data_and_tested_with_it(edgeq, quantize, flag):
    status, text = edgeq(f"quantize float.tflite -o untested.tflite {flag}")
    assert (status, "not tested" in text) == (0, True), text
    result = quantize(f"float.tflite {flag}")
    assert result["loss"]["correct_after"] >= 39
    for name in ("untested.tflite", "out.tflite"):
        codes = [each for each in load(name).main.tensors() if each.dtype == "int8"]
        assert [each.is_constant for each in codes] == [True, True]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("float.tflite", "Give --data, or"),
        ("float.tflite --weight-only --max-drop 1", "need --data"),
        ("int8.tflite --bits 7", "fitted to typical inputs. Give --data."),
        ("int8.tflite --dynamic-range", "float32 activations"),
    ],
)
def test_what_cannot_do_without_data_says_so(edgeq, flags, message):
    status, text = edgeq(f"quantize -o out.tflite {flags}")
    assert (status, message in text, Path("out.tflite").exists()) == (2, True, False), text


def with_computed_axis(g, x):
    (means,) = shaped(g, "MEAN", x, [0, 1, 2])
    (axis,) = shaped(g, "ARG_MAX", means, 0, dtype="int32", output_type="INT32")
    return g.op("CUMSUM", g.conv(x, 4), axis)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("float.tflite -o float.tflite", "would overwrite the model"),
        ("float.tflite -o data.npz", "would overwrite the samples"),
        ("float.tflite -o missing/out.tflite", "a folder that exists"),
        ("float.tflite --json out.tflite", "would overwrite what -o writes"),
        ("float.tflite --test-data data.npz", "must be other samples"),
        ("float.tflite --dynamic-range", "only one of"),
        ("float.tflite --keep-float nothing*", "a layer's number from 0 to 4"),
        ("float.tflite --keep-float *", "Name fewer with --keep-float"),
        ("int8.tflite --keep-float 1", "does not compute in float"),
        ("float.tflite --bits 6", "--bits"),
        ("float.tflite --max-drop nan", "--max-drop"),
        ("float.tflite --board pi9", "pi9"),
        ("float.tflite --data one.npz", "Give --data at least 19 samples."),
        ("float.tflite --max-drop 1", "Give --data at least 150 samples, or --max-drop 2.5."),
        ("float.tflite --max-drop 0", "needs 100 test samples"),
        ("float.tflite --max-drop 5 --test-samples 8", "Give --test-samples 20, or"),
        ("float.tflite --data mislabelled.npz", "has the label 7"),
        ("float.tflite --data nan.npz", "NaN"),
        ("weightless.tflite", "no convolution or fully connected layer"),
        ("sizeless.tflite --data dots.npz", "edgeq rewrite --in-shapes"),
        ("uncompilable.tflite --board pi3", "edgeq cannot compile this model"),
    ],
)
def test_bad_input_gets_a_message_and_no_file(edgeq, flags, message):
    x = np.ones((2, 8, 8, 3), np.float32)
    np.savez("one.npz", x=x[:1])
    np.savez("mislabelled.npz", x=x, y=[0, 7])
    np.savez("nan.npz", x=np.full((20, 8, 8, 3), np.nan))
    np.savez("dots.npz", x=x[:, :1, :1])
    for name, shape, body in [
        ("weightless", (1, 8, 8, 3), lambda g, x: g.op("RELU", x)),
        ("sizeless", (1, 1, 1, 3), lambda g, x: g.conv(dynamic(x, 1, 2), 4)),
        (
            "uncompilable",
            (1, 8, 8, 3),
            with_computed_axis,
        ),
    ]:
        g = Graph()
        save(g.model(body(g, g.input(shape))), f"{name}.tflite")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, text = edgeq(f"quantize -o out.tflite --bits 7 --data data.npz {flags}")
    assert (status, message in text) == (2, True), text
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
