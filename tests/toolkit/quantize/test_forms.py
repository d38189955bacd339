"""The forms that are wider than int8, as LiteRT runs them and as edgeq compiles them."""

import numpy as np
import pytest

from edgeq.compiler.lower.support import refusals
from edgeq.evaluate.comparison import compare
from edgeq.formats import parse, serialize
from edgeq.levels import Level
from edgeq.ops.queries import is_dynamic_range
from edgeq.oracle import Kernels, Reference, seeded_inputs
from edgeq.quantize.precisions import Precision
from edgeq.quantize.quantizer import Quantizer
from edgeq.quantize.weighted_layer import layers_of
from support.exactness import assert_exact
from support.models import Graph, kinds
from support.outside import outside
from support.quantizing import (
    BETWEEN,
    around,
    calibrated,
    normal_samples,
    quantized,
    rms_error,
    silent,
)
from support.rewrites import reshape

INT7, INT8, INT16X8 = Precision.INT7, Precision.INT8, Precision.INT16X8
DYNAMIC_RANGE, WEIGHT_ONLY = Precision.DYNAMIC_RANGE, Precision.WEIGHT_ONLY


def large_layers():
    g = Graph()
    x = g.depthwise(g.conv(g.input((1, 4, 4, 16)), 128, activation="RELU"))
    return g.model(g.fully_connected(reshape(g, g.conv(x, 16), (1, 256)), 8))


def assert_runs_everywhere(model, original, most_error):
    model, samples = parse(serialize(model)), normal_samples(original, 4, seed=1)
    assert (outside(model), refusals(model)) == (outside(original), [])
    wanted = np.array([Reference(original).run(sample)[0] for sample in samples])
    for kernels in (Kernels.REFERENCE, Kernels.XNNPACK):
        given = np.array([outputs[0] for outputs in map(Reference(model, kernels).run, samples)])
        assert np.linalg.norm(given - wanted) < most_error * np.linalg.norm(wanted), kernels


@pytest.mark.parametrize("name", BETWEEN)
def test_16_bits_leave_only_the_error_of_the_weights(name):
    model = around(BETWEEN[name])
    after = quantized(model, INT16X8)
    types = {(each.source.dtype, each.weights.dtype) for each in layers_of(after.main.operators)}
    assert types == {("int16", "int8")}
    assert_runs_everywhere(after, model, 0.015)


@pytest.mark.parametrize("form", [DYNAMIC_RANGE, WEIGHT_ONLY], ids=str)
def test_weights_shrink_without_samples(form):
    model = large_layers()
    quantizer = Quantizer(model, None, Level.EXACT, silent)
    after = quantizer.write(quantizer.everywhere(form))
    counts = sum(map(is_dynamic_range, after.main.operators)), kinds(after).count("DEQUANTIZE")
    assert counts == ((4, 0) if form is DYNAMIC_RANGE else (0, 4))
    assert len(serialize(after)) < 0.5 * len(serialize(model))
    assert_runs_everywhere(after, model, 0.03)


@pytest.mark.parametrize(
    "forms", [(INT16X8, INT7, INT16X8, INT8), (DYNAMIC_RANGE, INT16X8, WEIGHT_ONLY, INT16X8)]
)
def test_forms_can_be_neighbours(forms):
    model = large_layers()
    quantizer = calibrated(model)
    own = {layer.operator: form for layer, form in zip(quantizer.layers, forms, strict=True)}
    after = quantizer.write(quantizer.everywhere(INT8) | own)
    assert_runs_everywhere(after, model, 0.04)
    if INT7 in forms:
        assert_exact(after, "pi4", normal_samples(model, 2), flag_sets=[()])


@pytest.mark.parametrize("kind", ["EMBEDDING_LOOKUP", "GATHER"])
def test_a_table_gets_a_scale_for_each_row(kind):
    g = Graph()
    rows = g.random.normal(size=(64, 64)) * np.geomspace(1e-3, 1e3, 64)[:, None]
    operands = [g.input((64,), "int32"), g.constant(rows, "float32")]
    operands = operands[::-1] if kind == "GATHER" else operands
    model = g.model(g.op(kind, *operands, shape=(64, 64), dtype="float32"))
    quantizer = Quantizer(model, None, Level.EXACT, silent)
    after = parse(serialize(quantizer.write(quantizer.everywhere(DYNAMIC_RANGE))))
    assert (len(serialize(after)) < 0.4 * len(serialize(model)), refusals(after)) == (True, [])
    for kernels in (Kernels.REFERENCE, Kernels.XNNPACK):
        (given,) = Reference(after, kernels).run([np.arange(64, dtype=np.int32)])
        assert (np.abs(given - rows).max(axis=1) < 0.004 * np.abs(rows).max(axis=1)).all()


def uneven(between):
    """The channels of the first layer differ 100 times in size, and all matter alike."""
    g, sizes = Graph(), np.geomspace(0.01, 1, 8)
    weights = g.random.normal(size=(8, 1, 1, 4)) * sizes[:, None, None, None]
    x = between(g, g.conv(g.input((1, 6, 6, 4)), 8, weights=weights, bias=sizes))
    x = g.depthwise(x, weights=g.random.normal(size=(1, 3, 3, 8)) / sizes)
    return g.model(g.conv(x, 4))


@pytest.mark.parametrize(
    ("between", "is_equalized"),
    [
        (lambda g, x: x, True),
        (lambda g, x: g.pool("MAX_POOL_2D", g.op("ADD", x, g.op("RELU", x)), 2), True),
        (lambda g, x: g.op("TANH", x), False),
        (lambda g, x: g.op("ADD", x, g.constant(0.1, "float32")) and g.op("MUL", x, x), False),
    ],
)
def test_equalizing_keeps_the_function_and_helps_int8(between, is_equalized):
    model = uneven(between)
    assert rms_error(model, calibrated(model).model) < 1e-5
    assert (rms_error(model, quantized(model, INT8)) < 0.05) == is_equalized


@pytest.mark.parametrize(("peak", "factor"), [(4, 4), (7, 1)])
def test_channels_are_not_equalized_under_a_relu6_that_clips(peak, factor):
    g, seen = Graph(), np.float32([[[[peak, 0.25]]]])
    weights = np.eye(2).reshape(2, 1, 1, 2)
    x = g.conv(g.input(seen.shape), 2, weights=weights, bias=[0, 0], activation="RELU6")
    equalized = calibrated(g.model(g.conv(x, 4)), [[seen * share] for share in (1, 0.5)]).model
    assert equalized.main.operators[0].input(1).array().max() == pytest.approx(factor)


@pytest.mark.parametrize("form", [Precision.INT7, Precision.INT8, Precision.FLOAT])
def test_compare_does_not_blame_equalized_layers(form):
    model = uneven(lambda g, x: g.op("RELU", x))
    after = parse(serialize(quantized(model, form)))
    comparison = compare(model, after, [(one, one) for one in seeded_inputs(model, 4)])
    assert len(comparison.layers) >= 4
    assert all(row.largest_error < 0.1 * row.largest_value for row in comparison.layers)


@pytest.mark.parametrize("is_shown", [False, True])
def test_no_codes_are_spent_where_an_activation_is_flat(is_shown):
    g = Graph()
    x = g.conv(g.input((1, 6, 6, 4)), 2, weights=np.reshape([30, 1], (2, 1, 1, 1)), bias=[-300, 0])
    model = g.model(g.conv(g.op("MUL", x, g.op("LOGISTIC", x)), 4), *[x] * is_shown)
    first, _ = layers_of(quantized(model, INT8).main.operators)
    assert (first.operator.output.quantization.scale < 0.1) != is_shown
