"""The generators with float16 lanes."""

import numpy as np
import pytest

from edgeq.oracle import Reference
from support.choosing import prefer
from support.exactness import kernels_of, outputs_on
from support.float16 import assert_right_in_float16, permitted, wide_layers
from support.models import Graph

BOARDS = ["pi5", "rk3566"]


@pytest.mark.parametrize("board", BOARDS)
def test_ragged_channels_and_every_kind_of_window(board):
    g = Graph()
    x = g.conv(g.input((2, 7, 9, 3)), 13, 3, stride=2, activation="RELU6")
    x = g.depthwise(g.conv(x, 19, (1, 3)), 3, activation="RELU")
    x = g.conv(g.depthwise(x, 5, multiplier=2, dilation=2), 10, 3, groups=2)
    bundle = assert_right_in_float16(g.model(g.fully_connected(g.conv(x, 70), 1)), board)
    assert not wide_layers(bundle.layers)
    assert "depthwise 3x3 fmla f16" in kernels_of(bundle)


@pytest.mark.parametrize("tile", [2, 4])
def test_winograd(monkeypatch, tile):
    prefer(monkeypatch, f"F({tile},3)")
    g = Graph(tile)
    x = g.conv(g.input((1, 7, 9, 13)), 21, 3, activation="RELU")
    sums = g.op("ADD", g.conv(x, 21, 3), x)
    model = g.model(g.conv(sums, 5, 3, padding="VALID"), g.conv(g.input((1, 4, 4, 300)), 8, 3))
    assert kernels_of(assert_right_in_float16(model)).count(f"F({tile},3) fmla f16") == 4


@pytest.mark.parametrize("board", BOARDS)
def test_sums_that_are_taken_in_parts(board):
    g = Graph()
    outputs = [g.fully_connected(g.input((3, depth)), 11) for depth in (289, 583, 1024)]
    outputs += [g.conv(g.input((1, 5, 5, depth)), 9, 3, stride=2) for depth in (40, 100)]
    outputs.append(g.conv(g.input((1, 5, 5, 300)), 8, 2, dilation=2))
    left, right = g.input((2, 3, 601)), g.input((2, 601, 13))
    outputs.append(g.op("BATCH_MATMUL", left, right, shape=(2, 3, 13)))
    model = g.model(*outputs)
    sample = [g.random.uniform(-1, 1, each.shape).astype(np.float32) for each in g.inputs]
    assert not wide_layers(assert_right_in_float16(model, board, sample).layers)


@pytest.mark.parametrize("kind", ["MEAN", "REDUCE_MAX"])
@pytest.mark.parametrize(("axis", "shape"), [(1, (1, 6, 8)), (-1, (1, 5, 6))])
def test_a_reduction_may_give_its_axis_as_a_scalar(kind, axis, shape):
    g = Graph()
    x = g.conv(g.input((1, 5, 6, 8)), 8, 3)
    assert_right_in_float16(g.model(g.op(kind, x, g.constant(axis, "int32"), shape=shape)))


def test_long_sums_do_not_stall():
    """In float16 alone, a sum of ones would stop at 2,048."""
    g = Graph()
    dense = g.fully_connected(g.input((1, 8192)), 2, weights=2**-7, bias=False)
    pooled = g.pool("AVERAGE_POOL_2D", g.conv(g.input((1, 80, 80, 1)), 1, weights=1, bias=[0]), 80)
    model = permitted(g.model(dense, g.conv(pooled, 1, weights=1, bias=[0])))
    sample = [np.ones(each.shape, np.float32) for each in g.inputs]
    assert [each.ravel().tolist() for each in outputs_on("pi5", model, sample)] == [[64, 64], [1]]


def test_equal_terms_which_all_round_one_way_pass():
    g = Graph()
    weights = np.linspace(0.01, 0.02, 64)[:, None]
    model = g.model(g.fully_connected(g.input((8, 288)), 64, weights=weights))
    flat = np.repeat(np.linspace(0.5, 1, 8, dtype=np.float32)[:, None], 288, axis=1)
    assert_right_in_float16(model, sample=[flat])


@pytest.mark.parametrize("is_fused", [True, False])
def test_each_function_over_all_its_range(is_fused):
    g, outputs = Graph(), []
    source = g.input((1, 23, 23, 13))

    def identity(x):
        return g.conv(x, 13, weights=np.eye(13)[:, None, None], bias=np.zeros(13))

    for kind in ("LOGISTIC", "SILU", "TANH", "GELU", "ELU", "HARD_SWISH", "LEAKY_RELU"):
        x = identity(source) if is_fused else g.pool("MAX_POOL_2D", identity(source), 1)
        options = {"alpha": 0.1} if kind == "LEAKY_RELU" else {}
        y = g.op("MUL", x, g.op("LOGISTIC", x)) if kind == "SILU" else g.op(kind, x, **options)
        outputs.append(identity(y))
    sizes = np.geomspace(1e-3, 200, source.size)
    sample = [(sizes * g.random.choice([-1, 1], source.size)).astype("f4").reshape(source.shape)]
    model = g.model(*outputs)
    assert not wide_layers(assert_right_in_float16(model, sample=sample).layers)
    for got, wanted in zip(
        outputs_on("pi5", model, sample), Reference(model).run(sample), strict=True
    ):
        np.testing.assert_allclose(got.reshape(wanted.shape), wanted, 1e-2, 1e-3)


def test_weights_of_a_few_bits_are_widened_to_float16():
    g = Graph()
    x, outputs = g.input((1, 8, 8, 24)), []
    for kernel in (1, 3):
        codes = g.constant(
            g.random.integers(-127, 128, (44, kernel, kernel, 24)), "int8", (1e-3, 0)
        )
        weights = g.dequantize(codes)
        outputs.append(g.conv(x, 44, kernel))
        g.operators[-1].inputs[1] = weights
    bundle = assert_right_in_float16(g.model(*outputs))
    assert bundle.weights_bytes < 2 * 44 * 24 * 10
