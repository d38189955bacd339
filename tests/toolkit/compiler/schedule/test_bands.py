from dataclasses import replace

import pytest

from edgeq.boards import load_board
from edgeq.compiler.plan import plan
from support import exactness
from support.exactness import assert_exact
from support.models import Graph


def residual_network(height):
    g = Graph()
    x = g.conv(g.input((1, height, 19, 3), "uint8", (0.02, 128)), 8, 3, q=(0.03, 120))
    early = g.conv(x, 8, 3)
    x = g.op("ADD", g.conv(g.depthwise(g.conv(early, 24), 5), 8), early, q=(0.04, 130))
    x = g.pool("MAX_POOL_2D", g.op("HARD_SWISH", g.conv(x, 16, 1, stride=(2, 1))), 3, 1, "SAME")
    x = g.op("ADD", g.depthwise(x, dilation=3), x)
    return g.model(g.dequantize(g.depthwise(x, stride=2, multiplier=2)), x)


@pytest.mark.parametrize(
    ("board", "height", "cache_kib"),
    [("pi3", 61, 14), pytest.param("pi4", 90, 24, marks=pytest.mark.slow), ("pi5", 131, 32)],
)
def test_bands_give_the_same_bytes(monkeypatch, board, height, cache_kib):
    small_cache = replace(load_board(board), last_level_kib=cache_kib)
    monkeypatch.setattr(exactness, "load_board", lambda _: small_cache)
    model = residual_network(height)
    bundle = assert_exact(model, board)
    assert len(plan(model, small_cache).program.stages) > 4 * len(bundle.layers)


@pytest.mark.parametrize("codes", [("float32", None), ("int8", (0.05, 3))])
def test_winograd_in_bands(monkeypatch, codes):
    small_cache = replace(load_board("pi3"), last_level_kib=256)
    monkeypatch.setattr(exactness, "load_board", lambda _: small_cache)
    g = Graph()
    x = g.conv(g.input((1, 70, 42, 3), *codes), 12)
    model = g.model(g.op("ADD", g.conv(x, 12, 3), x))
    bundle = assert_exact(model, "pi3")
    assert "winograd" in bundle.layers[-1].kernel
    assert len(plan(model, small_cache).program.stages) > 3 * len(bundle.layers)


def test_a_large_intermediate_tensor_is_never_whole_in_memory():
    g = Graph()
    wide = g.conv(g.input((1, 128, 128, 8), "int8", (0.1, 0)), 96)
    model = g.model(g.conv(g.depthwise(wide), 8))
    assert plan(model, load_board("pi4")).program.arena_bytes < wide.size / 2


def separable_layers(height, width, *channels_and_strides):
    g = Graph()
    x = g.input((1, height, width, 16))
    for channels, stride in channels_and_strides:
        x = g.conv(g.depthwise(x, stride=stride), channels)
    return plan(g.model(x), load_board("pi3")).schedule.bands


def test_a_run_whose_line_buffers_would_crowd_the_cache_is_cut():
    bands = separable_layers(112, 112, (16, 1), (32, 2), (32, 1), (64, 2), (64, 1))
    assert max(sum(it.region.size for it in band.buffers.values()) for band in bands) <= 256 << 10


def test_a_run_is_not_cut_where_that_would_put_a_huge_tensor_in_memory():
    buffers = separable_layers(1024, 256, *[(16, 1)] * 3)[0].buffers.values()
    assert len(buffers) == 5
    assert sum(each.region.size for each in buffers) > 512 << 10


def test_a_long_chain_reuses_two_buffers():
    g = Graph()
    x = g.input((1, 8, 8, 16), "int8", (0.1, 0))
    for _ in range(80):
        x = g.pool("MAX_POOL_2D", x, 1)
    assert plan(g.model(x), load_board("pi4")).program.arena_bytes == 3 * x.size
