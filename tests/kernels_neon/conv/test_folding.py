"""Layers with very few output channels take several pixels at once."""

import numpy as np
import pytest

from edgeq.boards import load_board
from edgeq.compiler.plan import plan
from edgeq.ir.fpmath import set_permission
from support.choosing import prefer
from support.exactness import BOARDS, assert_exact, kernels_of
from support.float16 import assert_right_in_float16
from support.models import Graph
from support.narrow_weights import narrowed

CODES = {"int8": (0.05, -3), "uint8": (0.05, 119), "int16": (0.001, 0), "float32": None}


def narrow_layers(g, dtype):
    def image(*shape):
        return g.input(shape, dtype, CODES[dtype])

    return [
        g.conv(image(1, 4, 32, 3), 1, 3, activation="RELU"),
        g.conv(image(2, 3, 21, 5), 2, (2, 5), padding="VALID"),
        g.conv(image(1, 1, 203, 1), 1, (1, 40), stride=(1, 2)),
        g.conv(image(1, 7, 39, 8), 1, (3, 4), stride=2),
        g.conv(image(1, 7, 19, 2), 2, 3, dilation=(2, 1)),
    ]


def with_fused_steps(g):
    x = g.input((1, 5, 19, 2))
    scaled = g.op("MUL", g.conv(x, 2, 3), g.constant([0.5, -3], "float32"))
    return g.op("ADD", scaled, x)


@pytest.mark.parametrize("dtype", CODES)
@pytest.mark.parametrize("board", BOARDS)
def test_whole_runs_and_the_pixels_after_them(board, dtype, monkeypatch):
    prefer(monkeypatch, "folded")
    g = Graph()
    outputs = narrow_layers(g, dtype)
    if dtype == "int16":
        outputs = [narrowed(g, each) for each in outputs]
    assert kernels_of(assert_exact(g.model(*outputs), board)).count("folded") == len(outputs)


@pytest.mark.parametrize("width", [32, 35])
def test_weights_that_are_stored_as_float16_are_widened_for_every_part(width, monkeypatch):
    prefer(monkeypatch, "folded")
    g = Graph()
    weights = g.random.normal(0, 0.1, (1, 3, 3, 128)).astype("float16")
    model = g.model(g.conv(g.input((1, 8, width, 128)), 1, 3, weights=weights))
    assert "folded" in kernels_of(assert_exact(model, "pi4"))


def test_each_pixel_of_a_run_gets_the_operands_of_its_channels(monkeypatch):
    prefer(monkeypatch, "folded")
    g = Graph()
    x = g.input((1, 5, 19, 2), "int8", CODES["int8"])
    codes = g.op("ADD", g.conv(x, 2, 3), x), g.op("LOGISTIC", g.conv(x, 1, 3), q=(1 / 256, -128))
    bundle = assert_exact(g.model(with_fused_steps(g), *codes), "pi4")
    assert [layer.kernel.count("folded") for layer in bundle.layers if layer.macs] == [1, 1, 1]


def test_float16_folds_up_to_four_channels(monkeypatch):
    prefer(monkeypatch, "folded")
    g = Graph()
    wider = [g.conv(g.input((1, 4, 17, 6)), channels, 3) for channels in (3, 4)]
    outputs = [*narrow_layers(g, "float32"), with_fused_steps(g), *wider]
    assert kernels_of(assert_right_in_float16(g.model(*outputs))).count("folded") == len(outputs)


def test_a_result_that_is_part_of_a_wider_tensor_keeps_its_neighbours(monkeypatch):
    prefer(monkeypatch, "folded")
    g = Graph()
    x = g.input((1, 4, 24, 3))
    parts = g.conv(x, 1, 3), g.conv(x, 2, 3)
    assert_exact(g.model(g.op("CONCATENATION", *parts, axis=3, shape=(1, 4, 24, 3))), "pi5")


@pytest.mark.parametrize(
    ("channels", "window", "mode", "is_folded"),
    [(1, 31, "any", True), (1, 31, "strict", False), (1, 1, "any", False), (4, 31, "any", False)],
)
def test_it_is_chosen_where_it_gains_and_is_allowed(channels, window, mode, is_folded):
    g = Graph()
    model = g.model(g.conv(g.input((1, 2, 256, 4)), channels, (1, window), padding="VALID"))
    set_permission(model, mode)
    assert ("folded" in plan(model, load_board("pi4")).layers[0].kernel) == is_folded


def test_in_bands_and_slabs():
    g = Graph()
    x = g.conv(g.conv(g.input((1, 96, 101, 3)), 8, 3, activation="RELU"), 1, 5)
    model = g.model(g.conv(x, 4, 3))
    sample = [g.random.uniform(-1, 1, (1, 96, 101, 3)).astype(np.float32)]
    assert "folded" in kernels_of(assert_exact(model, "pi3", [sample]))
