"""Integer weights under float activations, which are quantized at run time."""

import numpy as np
import pytest

from edgeq.boards import load_board
from edgeq.compiler.build import build
from edgeq.compiler.lower.driver import lower
from edgeq.kernels_neon.contract.problems import DynamicQuantization
from edgeq.oracle import seeded_inputs
from support.choosing import prefer
from support.exactness import (
    BOARDS,
    assert_exact,
    kernels_of,
    links_for,
    oracle_is_arm,
    wrong_layer,
)
from support.models import Graph
from support.narrow_weights import narrowed, transposed
from support.rewrites import pad
from support.shaped import shaped
from support.sweeps import in_rotation


def assert_agrees(model, board):
    """On inputs of both signs, of one sign and of zeros, which never lie next to a tie.

    LiteRT's wheels round ties differently, and a code that flips would hide a real fault.
    """

    def on_a_grid(values, low, high):
        steps = np.rint(np.interp(values, (values.min(), values.max()), (low, high)))
        steps[..., 0], steps[..., -1] = low, high
        return np.float32(steps * 0.03)

    first, second, third = seeded_inputs(model, 3)
    samples = [
        [on_a_grid(each, *ends) for each in first] for ends in ((-127, 128), (0, 255), (-255, 0))
    ]
    samples += [[0 * each for each in second], *[third] * (not oracle_is_arm())]
    return assert_exact(model, board, samples[3:] if oracle_is_arm() else samples)


@in_rotation(dtype=["int8", "int4"], scales=["channel", "one"])
def test_convolutions(board, dtype, scales):
    g = Graph()
    x, wide = g.input((2, 7, 9, 6)), g.input((1, 1, 11, 40))
    outputs = [
        g.conv(x, 21, 3, activation="RELU6"),
        g.conv(pad(g, x, (2, 1)), 8, 3, stride=2, padding="VALID"),
        g.conv(x, 10, 3, groups=2, dilation=2) if scales == "channel" else g.conv(x, 4, 5),
        g.conv(wide, 33, (1, 3)),
        residual := g.conv(wide, 40),
    ]
    outputs = [narrowed(g, each, dtype, scales) for each in outputs]
    bundle = assert_agrees(g.model(*outputs[:-1], g.op("ADD", residual, wide)), board)
    assert ("int4" in kernels_of(bundle)) == (dtype == "int4")


@pytest.mark.parametrize("board", BOARDS)
def test_depthwise_and_transposed_convolutions(board):
    g = Graph()
    x = g.input((2, 6, 7, 11))
    outputs = [
        g.depthwise(x, activation="RELU"),
        g.depthwise(x, 5, stride=2, multiplier=2),
        transposed(g, x, 6, 3, 2),
        transposed(g, x, 5, 4, 3, "VALID"),
    ]
    assert_agrees(g.model(*(narrowed(g, each) for each in outputs)), board)


def test_winograd(monkeypatch):
    prefer(monkeypatch, "winograd")
    g = Graph()
    y = narrowed(g, g.conv(g.input((2, 9, 10, 8)), 6, 3), codes=g.random.integers(-50, 50, 8))
    assert "winograd" in kernels_of(assert_agrees(g.model(y), "pi4"))


@in_rotation(dtype=["int8", "int4"], is_asymmetric=[False, True])
def test_each_row_of_a_matrix_has_its_own_scale(board, dtype, is_asymmetric):
    g, options = Graph(), {"asymmetric_quantize_inputs": is_asymmetric}
    cases = [((1, 257), 35, "channel"), ((2, 7, 64), 24, "one"), ((3, 5), 3, "channel")]
    outputs = [
        narrowed(g, g.fully_connected(g.input(shape), channels), dtype, scales, **options)
        for shape, channels, scales in cases
    ]
    weights = g.constant(g.random.integers(-127, 128, (20, 9)), "int8", (0.01, 0))
    outputs += shaped(g, "BATCH_MATMUL", g.input((2, 6, 20)), weights, **options)
    assert_agrees(g.model(*outputs), board)


@pytest.mark.parametrize("board", BOARDS)
def test_int4_with_a_scale_for_each_block(board):
    g = Graph()
    cases = [((1, 64), 35, 32), ((13, 256), 22, 128), ((4, 48), 8, 16), ((2, 32), 4, 32)]
    outputs = [
        narrowed(g, g.fully_connected(g.input(shape), channels), "int4", block)
        for shape, channels, block in cases
    ]
    assert_agrees(g.model(*outputs), board)


def test_layers_that_read_a_tensor_alike_quantize_it_once():
    g = Graph()
    x = g.input((4, 16))
    outputs = [
        narrowed(g, g.fully_connected(x, 8), asymmetric_quantize_inputs=is_asymmetric)
        for is_asymmetric in (True, True, False, True)
    ]
    problems = [layer.problems[0] for layer in lower(g.model(*outputs)).layers]
    assert [it.is_symmetric for it in problems if isinstance(it, DynamicQuantization)] == [
        False,
        True,
    ]


@pytest.mark.parametrize(("low", "high"), [(-100, 155), (-127, 127)])
def test_inputs_on_ties_are_not_taken_for_a_fault(low, high):
    """Each image and row has a step of its own, and most values lie halfway between two codes."""
    g, board = Graph(), load_board("pi4")
    images, rows, columns = g.input((2, 6, 7, 16)), g.input((2, 5, 32)), g.input((2, 32, 5))
    outputs = [
        *(narrowed(g, g.conv(images, 8, 3), scales=each) for each in ("channel", "one")),
        narrowed(g, g.conv(images, 8, groups=2)),
        narrowed(g, g.depthwise(images)),
        narrowed(g, transposed(g, images, 6, 3, 2)),
    ]
    weights = g.constant(g.random.integers(-127, 128, (32, 9)), "int8", (0.01, 0))
    for options in ({"asymmetric_quantize_inputs": each} for each in (True, False)):
        outputs.append(narrowed(g, g.fully_connected(rows, 8), **options))
        outputs += shaped(g, "BATCH_MATMUL", rows, weights, **options)
        outputs += shaped(g, "BATCH_MATMUL", columns, weights, adj_x=True, **options)

    def on_ties(count, size):
        steps = g.random.integers(low, high, (count, size)) + 0.5
        steps[:, :2] = low, high
        return np.float32(steps * g.random.uniform(0.01, 0.1, (count, 1)))

    by_row = on_ties(10, 32).reshape(rows.shape)
    sample = [on_ties(2, images.size // 2).reshape(images.shape), by_row, by_row.swapaxes(1, 2)]
    model = g.model(*outputs)
    for link in links_for(board):
        with link.runner(build(model, board)) as runner:
            assert wrong_layer(runner, model, board, sample) is None
