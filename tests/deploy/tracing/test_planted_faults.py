"""Judging layer by layer excuses roundings, and still finds small faults and names their layer."""

from dataclasses import replace
from pathlib import Path

import pytest

from edgeq.compiler.plan import plan
from edgeq.formats import save
from support.models import Graph
from support.reports import deployed
from support.sabotage import FAULTS, plant
from support.sweeps import some_slow

pytestmark = pytest.mark.usefixtures("no_pipeline_model")


def block(g, x, name):
    """The second convolution sums 288 products, by Winograd if they are floats."""
    x = g.conv(x, 32, 3, activation="RELU", name=f"{name} first")
    return g.op("ADD", g.conv(x, 32, 3), x, name=f"{name} second")


def network(kind):
    g = Graph()
    x = g.input((1, 12, 12, 8), *(("int8", (0.03, 0)) if kind == "integer" else ()))
    x = block(g, x, "early")
    if kind == "mixed":
        return g.model(g.dequantize(g.conv(block(g, g.quantize(x, (0.03, 0)), "late"), 8)))
    return g.model(g.conv(block(g, x, "late"), 8))


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


# Each place, and its faults in `make test`: every fault is once in floats and once in integers.
PLACES = {
    ("float", "early second"): ("wrong weights", "wrong edge column"),
    ("integer", "late first"): ("dropped bias", "wrong edge column"),
    ("mixed", "early first"): ("dropped bias", "wrong lane"),
    ("mixed", "late second"): ("wrong weights", "wrong lane"),
}


@pytest.mark.parametrize(
    ("kind", "layer", "fault"),
    some_slow(
        [(*place, fault) for place in PLACES for fault in FAULTS],
        quick=[(*place, fault) for place, faults in PLACES.items() for fault in faults],
    ),
)
def test_a_planted_fault_fails_and_is_named(edgeq, monkeypatch, kind, layer, fault):
    save(plant(monkeypatch, network(kind), layer, fault), Path("model.tflite"))
    status, text, result = deployed(edgeq, "model.tflite")
    assert (status, result["agreement"]["first_layer"]["name"]) == (1, layer), text


@pytest.mark.parametrize("kind", ["float", "integer", "mixed"])
def test_without_one_they_pass(edgeq, kind):
    save(network(kind), Path("model.tflite"))
    assert deployed(edgeq, "model.tflite")[0] == 0


@pytest.mark.parametrize(("factor", "wanted"), [(1, 0), (1.0005, 1)])
def test_a_dynamic_range_layer_may_not_be_slightly_off(edgeq, monkeypatch, factor, wanted):
    def scaled(factor):
        g = Graph()
        weights = g.constant(g.random.integers(-127, 128, (32, 256)), "int8", (0.01 * factor, 0))
        return g.model(g.op("FULLY_CONNECTED", g.op("TANH", g.input((4, 256))), weights, None))

    monkeypatch.setattr("edgeq.compiler.build.plan", lambda _, board: plan(scaled(factor), board))
    save(replace(scaled(1), description=f"scaled by {factor}"), Path("model.tflite"))
    status, text, _ = deployed(edgeq, "model.tflite")
    assert status == wanted, text


def test_a_fault_behind_a_constant_output_is_found(edgeq, monkeypatch):
    g = Graph()
    x = block(g, g.input((1, 12, 12, 8), "int8", (0.03, 0)), "early")
    model = g.model(g.conv(x, 2, bias=[10**7, -(10**7)], name="wake"))
    save(model, Path("sound.tflite"))
    status, text, _ = deployed(edgeq, "sound.tflite")
    assert (status, "'wake' is constant or saturated on these inputs" in text) == (0, True)

    save(plant(monkeypatch, model, "early first", "wrong lane"), Path("model.tflite"))
    status, _, result = deployed(edgeq, "model.tflite")
    agreement = result["agreement"]
    assert (status, agreement["differing_values"]) == (1, 0)
    assert agreement["first_layer"]["name"] == "early first"


def test_a_mask_does_not_hide_a_fault_in_the_scores_beside_it(edgeq, monkeypatch):
    g = Graph()
    scores = g.conv(g.conv(g.input((1, 4, 4, 8)), 8, name="hidden"), 4)
    model = g.model(g.op("ADD", scores, g.constant([0, -1e9, -1e9, -1e9], "float32")))
    save(plant(monkeypatch, model, "hidden", "dropped bias"), Path("model.tflite"))
    status, _, result = deployed(edgeq, "model.tflite")
    assert (status, result["agreement"]["first_layer"]["name"]) == (1, "hidden")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_in_float16_too(edgeq, monkeypatch, fault):
    save(plant(monkeypatch, network("float"), "early second", fault), Path("model.tflite"))
    status, text, result = deployed(edgeq, "model.tflite --fpmath f16", "pi5")
    assert (status, result["agreement"]["first_layer"]["name"]) == (1, "early second"), text
    assert "winograd F(4,3) fmla f16" in result["agreement"]["first_layer"]["kernel"]
