"""int4 weights under 8-bit activations, 16x8, and float layers whose weights are stored small."""

import numpy as np
import pytest

from edgeq.compiler.lower.support import refusals
from edgeq.ir.graph import Quantization
from support.choosing import prefer
from support.exactness import BOARDS, assert_exact, kernels_of
from support.models import Graph
from support.narrow_weights import narrowed, store, transposed
from support.shaped import shaped
from support.sweeps import in_rotation

HALFWORDS, WIDER = (2e-4, 0), (4e-4, 0)


@pytest.mark.parametrize("board", BOARDS)
def test_int4_under_int8_stays_packed(board):
    g = Graph()
    x, rows = g.input((1, 5, 9, 7), "int8", (0.05, -3)), g.input((3, 1024), "int8", (0.05, 9))
    outputs = [g.conv(x, 21, 3), g.conv(x, 4), g.depthwise(x), g.fully_connected(rows, 512)]
    outputs = [narrowed(g, each, "int4") for each in outputs]
    outputs.append(narrowed(g, g.fully_connected(rows, 4, q=(30.0, 0)), "int4", "one", codes=-8))
    bundle = assert_exact(g.model(*outputs), board)
    assert bundle.runner.stat().st_size < 1024 * 512


@in_rotation(bias_type=["int64", "int32"], dtype=["int8", "int4"])
def test_16_bit_convolutions(board, bias_type, dtype):
    g = Graph()
    x = g.input((2, 6, 7, 5), "int16", HALFWORDS)
    outputs = [
        g.conv(x, 21, 3, q=WIDER),
        g.conv(x, 6, (1, 3), stride=2, dilation=1, activation="RELU6"),
        g.conv(g.input((1, 3, 5, 40), "int16", HALFWORDS), 12, groups=2),
        g.fully_connected(x, 9, activation="RELU"),
        *([transposed(g, x, 6, 3, 2)] if dtype == "int8" else ()),
    ]
    outputs = [narrowed(g, each, dtype, bias_type=bias_type) for each in outputs]
    outputs.append(narrowed(g, g.fully_connected(x, 7), dtype, "one", bias_type=bias_type))
    assert_exact(g.model(*outputs), board)


@pytest.mark.parametrize("board", BOARDS)
def test_16_bit_depthwise(board):
    g = Graph()
    x = g.input((2, 6, 21, 11), "int16", HALFWORDS)
    outputs = [
        g.depthwise(x, activation="RELU6"),
        g.depthwise(x, 5, stride=2, multiplier=2, q=WIDER),
        g.depthwise(g.input((1, 4, 5, 3), "int16", HALFWORDS), dilation=2),
    ]
    assert_exact(g.model(*(narrowed(g, each) for each in outputs)), board)


@pytest.mark.parametrize("board", BOARDS)
def test_16_bit_sums_beyond_int32(board):
    g, coarse = Graph(), (0.02, 0)
    x = g.input((1, 3, 4, 1100), "int16", HALFWORDS)
    codes = np.resize([127, -127, 100, -128, 0], 5)[:, None]
    outputs = [
        narrowed(g, g.conv(x, 5, 2, q=coarse), codes=codes[..., None, None]),
        narrowed(g, g.fully_connected(x, 5, q=coarse), codes=codes),
        narrowed(g, g.fully_connected(x, 6, q=coarse, bias=False), "int16", "one"),
    ]
    weights = g.constant(g.random.integers(-128, 128, (1100, 7)), "int8", (0.001, 0))
    outputs += shaped(g, "BATCH_MATMUL", x, weights, q=coarse)
    assert "carries" in kernels_of(assert_exact(g.model(*outputs), board))


def test_a_16_bit_window_too_large_for_int32_is_refused():
    g = Graph()
    y = narrowed(g, g.depthwise(g.input((1, 23, 23, 2), "int16", HALFWORDS), 23), codes=127)
    assert "could outgrow int32" in refusals(g.model(y))[0]


def test_a_convolution_with_16_bit_weights_is_refused():
    """With one scale, LiteRT runs it, and takes each byte for a weight."""
    g = Graph()
    y = narrowed(g, g.conv(g.input((1, 2, 2, 3), "int16", HALFWORDS), 2), "int16", "one")
    assert "no kernel for int16 with int16 weights" in refusals(g.model(y))[0]


@pytest.mark.parametrize(("dtype", "limit"), [("int8", 2**31), ("int16", 2**14)])
def test_a_multiplier_compiles_as_far_as_litert_defines_it(dtype, limit):
    def scaled_by(multiplier):
        g = Graph()
        y = narrowed(g, g.conv(g.input((1, 8, 8, 1), dtype, (1.0, 0)), 1), codes=1)
        y.quantization = Quantization.per_tensor(
            g.operators[0].input(1).quantization.scale / multiplier, 0
        )
        return g.model(y)

    assert_exact(scaled_by(0.9 * limit), "pi5")
    for multiplier in (1.1 * limit, 1e36):
        assert f"undefined from {limit:,}" in refusals(scaled_by(multiplier))[0]


def dequantized(g, result, form):
    """Puts a DEQUANTIZE of new weights before the layer that made `result`."""
    operator = g.operators.pop()
    weights = operator.input(1)
    stored, channels = g.constant(weights.array(), "float16"), weights.shape[0]
    if form != "float16":
        dtype, count = form.split()[0], 1 if "one" in form else channels
        most = 8 if dtype == "int4" else 128
        scales = tuple(np.float32(g.random.uniform(0.02, 0.1, count) / most).tolist())
        zeros = tuple((g.random.integers(-most, most, count) * ("shifted" in form)).tolist())
        store(
            stored,
            g.random.integers(-most, most, weights.shape),
            dtype,
            Quantization(scales, zeros),
        )
    operator.inputs[1] = g.dequantize(stored)
    g.operators.append(operator)
    return result


@in_rotation(form=["float16", "int8", "int8 one shifted", "int4 shifted"])
def test_small_weights_stay_small_in_the_runner(board, form, monkeypatch):
    g = Graph()
    x = g.input((1, 9, 10, 14))
    outputs = [
        dequantized(g, g.conv(x, 22, 3), form),
        dequantized(g, g.conv(x, 36, (2, 3), stride=2, groups=2), form),
        dequantized(g, transposed(g, x, 40, 4, 2), form),
        dequantized(g, g.fully_connected(g.input((1, 1030)), 1019), form),
    ]
    prefer(monkeypatch, "winograd")
    bundle = assert_exact(g.model(*outputs), board)
    bits = 16 if form == "float16" else int(form[3])
    assert "winograd" in kernels_of(bundle)
    assert "float16 fmla" in bundle.layers[-1].kernel
    assert bundle.runner.stat().st_size < 1030 * 1019 * bits / 8 + 300_000
