"""Unread channels go and the others may change places, yet every output keeps its bytes."""

import numpy as np
import pytest

from edgeq.boards import load_board
from edgeq.compiler.build import build
from edgeq.compiler.lower.driver import lower
from edgeq.formats import serialize
from edgeq.oracle import seeded_inputs
from support.exactness import assert_exact, links_for, wrong_layer
from support.models import Graph
from support.shaped import shaped

CODES = {"int8": (0.05, -3), "uint8": (0.05, 119), "float32": None}
CHANNELS = 40
READ = [1, 2, 7, 11, 12, 20, 21, 30, 33, 39]


def expanded(g, dtype="int8"):
    return g.conv(g.input((1, 9, 8, 5), dtype, CODES[dtype]), CHANNELS, 3, name="wide")


def reading(g, x, channels=READ, kernel=1):
    weights = g.random.integers(-100, 100, (6, kernel, kernel, x.shape[3]))
    weights *= np.isin(np.arange(x.shape[3]), channels)
    return g.conv(x, 6, kernel, weights=weights + 121 * (x.dtype == "uint8"))


def channels_made(model):
    (wide,) = (each.output for each in lower(model).graph.operators if each.output.name == "wide")
    return wide.shape[3]


def through_every_kind(g, dtype):
    (x,) = shaped(g, "PAD", expanded(g, dtype), [[0, 0], [1, 0], [0, 2], [0, 0]])
    x = g.op("LEAKY_RELU", g.depthwise(x, stride=2), alpha=0.1)
    x = g.op("MINIMUM", g.constant([100], dtype, x.quantization), x, shape=x.shape)
    return g.pool("AVERAGE_POOL_2D", g.pool("MAX_POOL_2D", x, 2), 2)


@pytest.mark.parametrize(("board", "dtype"), [("pi3", "int8"), ("pi4", "uint8"), ("pi5", "int8")])
def test_only_whole_blocks_of_read_channels_are_made(board, dtype):
    g = Graph()
    x = through_every_kind(g, dtype)
    model = g.model(reading(g, x), reading(g, x, [0, 1, 38], kernel=3))
    before = serialize(model)
    assert channels_made(model) == 16
    assert_exact(model, board)
    assert serialize(model) == before


@pytest.mark.parametrize(("board", "dtype"), [("pi3", "uint8"), ("pi4", "int8"), ("pi5", "int8")])
def test_depthwise_channels_with_small_weights_share_blocks(board, dtype):
    g, zero_point = Graph(), 121 * (dtype == "uint8")
    is_heavy = np.arange(CHANNELS) % 5 == 0
    weights = g.random.choice([-1, 1], (1, 3, 3, CHANNELS)) * np.where(is_heavy, 120, 20)
    x = g.depthwise(expanded(g, dtype), weights=weights + zero_point)
    model = g.model(reading(g, g.depthwise(x), range(CHANNELS)))
    sorted_weights = lower(model).graph.operators[1].inputs[1].array().astype(int) - zero_point
    assert np.abs(sorted_weights[0, 0, 0]).tolist() == [20] * 32 + [120] * 8
    assert_exact(model, board)


def test_a_layer_reports_its_whole_macs_and_what_was_left_out():
    g = Graph()
    layers = build(g.model(reading(g, expanded(g))), load_board("pi4")).layers
    assert [each.macs for each in layers if each.macs] == [72 * CHANNELS * 45, 72 * CHANNELS * 6]
    assert all("60% of it is left out" in each.reason for each in layers if each.macs)


def test_the_layers_can_still_be_judged_one_by_one():
    g, board = Graph(), load_board("pi4")
    model = g.model(reading(g, through_every_kind(g, "int8")))
    for link in links_for(board):
        with link.runner(build(model, board)) as runner:
            assert wrong_layer(runner, model, board, next(iter(seeded_inputs(model, 1)))) is None


def test_a_channel_goes_if_only_channels_that_go_read_it():
    g = Graph()
    weights = g.random.integers(-100, 100, (24, 1, 1, CHANNELS))
    weights[:8, :, :, 8:] = 0
    model = g.model(reading(g, g.conv(expanded(g), 24, weights=weights), range(8)))
    assert channels_made(model) == 8
    assert_exact(model, "pi4")


def test_a_reader_without_weights_still_gets_an_input():
    g = Graph()
    model = g.model(reading(g, expanded(g), []))
    assert channels_made(model) == 8
    assert_exact(model, "pi5")


def test_constants_that_another_layer_shares_stay_whole():
    g = Graph()
    narrow, other = reading(g, expanded(g)), g.conv(g.inputs[0], CHANNELS, 3)
    g.operators[-1].inputs = list(g.operators[0].inputs)
    model = g.model(narrow, other)
    assert channels_made(model) == 16
    assert_exact(model, "pi3")


@pytest.mark.parametrize(
    "use",
    [
        lambda g, x: x,
        lambda g, x: g.op("ADD", x, x),
        lambda g, x: reading(g, g.op("SOFTMAX", x, beta=1.0, q=(1 / 256, -128))),
        lambda g, x: reading(g, g.depthwise(x, multiplier=2)),
        lambda g, x: reading(g, g.op("MUL", x, g.constant(range(CHANNELS), "int8", (0.1, 0)))),
        lambda g, x: g.conv(x, 8, groups=2, weights=0),
        lambda g, x: reading(g, *shaped(g, "PAD", x, [[0, 0], [0, 0], [0, 0], [3, 0]])),
        lambda g, x: reading(g, x, range(33)),
    ],
)
def test_channels_stay_if_anything_else_needs_them(use):
    g = Graph()
    x = expanded(g)
    assert channels_made(g.model(reading(g, x), use(g, x))) == CHANNELS


def test_a_pad_may_have_a_fill_that_is_known_only_at_run_time():
    g = Graph()
    x, fill = expanded(g), g.input((), "int8", CODES["int8"])
    (padded,) = shaped(g, "PAD", x, [[0, 0], [1, 1], [0, 0], [0, 0]], fill)
    assert_exact(g.model(reading(g, padded)), "pi4")


def test_float_channels_stay_because_an_infinity_times_zero_shows():
    g = Graph()
    assert channels_made(g.model(reading(g, expanded(g, "float32")))) == CHANNELS
