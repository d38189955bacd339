"""The choice of each layer's bits, under made-up cycles and a made-up judge."""

from types import SimpleNamespace

import pytest

from edgeq.quantize.aims import Aim
from edgeq.quantize.driver import quantize_for_speed
from edgeq.quantize.gate import Gate
from edgeq.quantize.losses import Loss
from edgeq.quantize.mixing import most_that_pass, ranked_steps
from edgeq.quantize.precisions import Precision
from edgeq.quantize.weighted_layer import layers_of
from support.models import Graph
from support.quantizing import bits_of_layers, calibrated

INT8, WEIGHTS7, INT7 = Precision.INT8, Precision.WEIGHTS7, Precision.INT7
# For each layer, its cycles by the bits of its weights and input.
CYCLES = [
    {(8, 8): 1000, (7, 8): 995, (7, 7): 990},
    {(8, 8): 1000, (7, 8): 900, (7, 7): 950},
    {(8, 8): 90_000, (7, 8): 90_000, (7, 7): 10_000},
]


def chain(dtype):
    g = Graph()
    x = g.input((1, 6, 6, 16), dtype, None if dtype == "float32" else (0.03, 0))
    return g.model(g.conv(g.conv(g.conv(x, 16), 16), 16))


def cost(model):
    return [cycles[bits] for cycles, bits in zip(CYCLES, bits_of_layers(model), strict=True)]


def mixed(model, max_drop, cost=cost, base_drop=0):
    """Each layer with 7-bit weights loses a point."""

    def measure(model, limit=None):
        layers = layers_of(model.main.operators)
        lost = sum(
            each.weights.dtype == "int8" and each.weights.array().max() < 64 for each in layers
        )
        return [Loss("output_error", 1, base_drop + lost, 50)]

    judge = SimpleNamespace(measure=measure)
    return quantize_for_speed(calibrated(model), cost, Aim(1), lambda: judge, Gate(max_drop))


@pytest.mark.parametrize(
    ("max_drop", "bits", "saved"),
    [
        (9, [(8, 8), (7, 8), (7, 7)], [0, 100, 80_000]),
        (1, [(8, 8), (8, 8), (7, 7)], [0, 0, 80_000]),
    ],
)
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_layers_that_gain_go_to_7_bits_until_the_budget_is_spent(dtype, max_drop, bits, saved):
    model, summary = mixed(chain(dtype), max_drop)
    assert bits_of_layers(model) == bits
    assert [(layer.weight_bits, layer.input_bits) for layer in summary.layers] == bits
    assert [layer.cycles_saved for layer in summary.layers] == saved
    assert (summary.passed, summary.cycles_at_8_bits) == (True, 92_000)
    assert summary.layers[2].error > 1.3 * summary.layers[0].error


def test_an_8_bit_original_is_kept_when_no_mix_passes():
    original = chain("int8")
    model, summary = mixed(original, 0.5)
    assert (model, summary.passed) == (original, True)
    assert "more than --max-drop 0.5 allows" in summary.unchanged_because


def test_nothing_is_judged_when_nothing_gains():
    original = chain("int8")
    model, summary = quantize_for_speed(
        calibrated(original), lambda _: [9] * 3, Aim(1), pytest.fail, Gate()
    )
    assert model is original
    assert "no layer is faster" in summary.unchanged_because


@pytest.mark.parametrize(("at_7_bits", "is_kept"), [(915, True), (905, False)])
def test_a_small_gain_is_not_worth_any_loss(at_7_bits, is_kept):
    def cost(model):
        return [at_7_bits if bits == (7, 7) else 1000 for bits in bits_of_layers(model)]

    original = chain("int8")
    model, summary = mixed(original, 9, cost)
    assert (model is original) == is_kept
    assert not is_kept or "1.09 times as fast" in summary.unchanged_because


def test_a_float_original_falls_back_to_int8_if_that_passes():
    original = chain("float32")
    model, summary = mixed(original, 0.5)
    assert (bits_of_layers(model), summary.passed) == ([(8, 8)] * 3, True)
    model, summary = mixed(original, 0.5, base_drop=1)
    assert (model, summary.passed) == (original, False)


def test_the_default_budget_chooses_the_mix_and_only_ruin_refuses_int8():
    original = chain("float32")
    assert bits_of_layers(mixed(original, None).model) == [(8, 8), (8, 8), (7, 7)]
    assert bits_of_layers(mixed(original, None, base_drop=9).model) == [(8, 8)] * 3
    assert not mixed(original, None, base_drop=60).summary.passed


def test_of_equal_gains_the_one_with_less_error_comes_first():
    errors = {"noisy": 5, "clean": 1}
    quantizer = SimpleNamespace(
        layers=list(errors), error=lambda layer, precision: errors[layer] * (precision is not INT8)
    )
    cycles = {INT8: 100, WEIGHTS7: 100, INT7: 50}
    steps = ranked_steps(
        quantizer, quantizer.layers, {key: dict.fromkeys(errors, n) for key, n in cycles.items()}
    )
    assert [(step.layer, step.precision) for step in steps] == [("clean", INT7), ("noisy", INT7)]


@pytest.mark.parametrize("steps", [0, 1, 7, 100])
def test_the_search_ends_on_a_count_that_it_saw_pass(steps):
    for most in range(steps + 1):
        tried = []
        found = most_that_pass(steps, lambda n, m=most, t=tried: t.append(n) or n <= m)
        assert most - steps / 16 <= found <= most
        assert found in [0, *tried]
        assert len(tried) <= 5
