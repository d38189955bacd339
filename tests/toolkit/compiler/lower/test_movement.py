import numpy as np
import pytest

from support.exactness import assert_exact
from support.models import Graph

CODES = {"int8": (0.1, -7), "uint8": (0.1, 100), "float32": None}
any_type = pytest.mark.parametrize("dtype", CODES)


def pad(g, x, amounts):
    shape = (x.shape + np.sum(amounts, axis=1)).tolist()
    return g.op("PAD", x, g.constant(amounts, "int32"), shape=shape)


def concatenate(g, parts, axis, **rest):
    shape = np.concatenate([np.zeros(part.shape) for part in parts], axis).shape
    return g.op("CONCATENATION", *parts, shape=shape, axis=axis, **rest)


def reshape(g, x, shape):
    return g.op("RESHAPE", x, g.constant(shape, "int32"), shape=shape)


@any_type
def test_pad(dtype):
    g = Graph()
    x, matrix = (g.input(shape, dtype, CODES[dtype]) for shape in [(2, 5, 61, 7), (3, 4)])
    spatial = pad(g, x, [[0, 0], [1, 2], [30, 0], [0, 0]])
    outputs = [
        spatial,
        pad(g, spatial, [[0, 0], [0, 1], [0, 1], [0, 0]]),
        reshape(g, spatial, (spatial.size,)),
    ]
    outputs += [pad(g, x, [[1, 0], [0, 1], [2, 0], [3, 5]]), pad(g, matrix, [[0, 2], [1, 1]])]
    assert_exact(g.model(*outputs), "pi4")


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_pad_joins_the_padding_of_the_convolutions_that_read_it(dtype):
    g = Graph()
    x = g.conv(g.input((1, 120, 121, 3), dtype, CODES[dtype]), 9)
    padded = pad(g, x, [[0, 0], [1, 0], [0, 1], [0, 0]])
    bundle = assert_exact(g.model(g.depthwise(padded, stride=2), g.conv(padded, 5, 3)), "pi5")
    operators = [layer.operators for layer in bundle.layers]
    assert "PAD + DEPTHWISE_CONV_2D" in operators
    assert [layer.kernel for layer in bundle.layers].count("pad") == (dtype == "uint8")


@any_type
def test_concatenation_on_every_axis(dtype):
    g = Graph()
    a, b = (g.input((2, 3, 4, 5), dtype, CODES[dtype]) for _ in range(2))
    constant = g.constant(g.random.integers(0, 100, a.shape), dtype, CODES[dtype])
    assert_exact(
        g.model(*(concatenate(g, [a, b, constant, a], axis) for axis in (0, 1, 2, -1))), "pi4"
    )


def test_uint8_concatenation_rescales():
    g = Graph()
    parts = [g.input((3, 100), "uint8", q) for q in [(0.1, 100), (0.033, 7), (0.25, 200)]]
    assert_exact(g.model(concatenate(g, parts, 1)), "pi4")


@pytest.mark.parametrize("axis", [1, 3])
def test_convolutions_write_straight_into_a_concatenation(axis):
    g = Graph()
    x = g.input((1, 5, 6, 11), "int8", CODES["int8"])
    parts = [g.conv(x, 11), g.op("HARD_SWISH", g.conv(x, 11, 3)), g.op("ADD", g.depthwise(x), x)]
    bundle = assert_exact(g.model(g.conv(concatenate(g, parts, axis), 4, 3)), "pi4")
    assert not any("CONCATENATION" in layer.operators for layer in bundle.layers)


@any_type
def test_reshape_and_squeeze_cost_nothing(dtype):
    g = Graph()
    x = g.input((1, 4, 1, 6), dtype, CODES[dtype])
    squeezed = g.op("SQUEEZE", x, shape=(4, 6))
    assert not assert_exact(g.model(reshape(g, squeezed, (24,)), squeezed, x), "pi4").layers


@any_type
@pytest.mark.parametrize("flags", [{}, {"align_corners": True}, {"half_pixel_centers": True}])
def test_resize_nearest(dtype, flags):
    g = Graph()
    x = g.input((2, 5, 7, 3), dtype, CODES[dtype])
    outputs = [
        g.op("RESIZE_NEAREST_NEIGHBOR", x, g.constant(size, "int32"), shape=(2, *size, 3), **flags)
        for size in [(10, 14), (13, 9), (2, 3), (5, 7)]
    ]
    assert_exact(g.model(*outputs), "pi4")
