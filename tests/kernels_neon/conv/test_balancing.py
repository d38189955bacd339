"""Balancing only reorders a chunk's bytes, so it can help a sum and never spoil a result."""

import numpy as np
import pytest

from edgeq.kernels_neon.conv.gemm import tiling
from edgeq.kernels_neon.conv.gemm.balancing import NO_SUM, balanced_orders
from edgeq.kernels_neon.conv.gemm.widening import Balanced
from support.exactness import assert_exact, kernels_of
from support.models import Graph

LIMIT = 255


def sums_of(depth, size):
    """Each channel of a quad starts its sums two places later than the one before."""
    places = np.arange(-(-size // 16) * 16)
    turned = places // 16 * 16 + (places + 2 * np.arange(4)[:, None]) % 16
    turned[:, size // 16 * 16 :] = places[size // 16 * 16 :]
    return np.where(places < size, turned // depth, NO_SUM)


def excess(magnitudes, orders, sums):
    dealt = np.take_along_axis(magnitudes, orders[:, None, None], axis=3)
    totals = [(dealt * (sums == each)).sum(axis=3) for each in range(sums.max() + 1)]
    return np.maximum(np.array(totals) - LIMIT, 0).sum(axis=(0, 2, 3))


def test_large_weights_are_dealt_to_different_sums():
    magnitudes, sums = np.tile([127] * 4 + [9] * 12, (1, 1, 4, 1)), sums_of(4, 16)
    assert excess(magnitudes, np.arange(16)[None], sums) > 0
    assert excess(magnitudes, balanced_orders(magnitudes, sums, LIMIT), sums) == 0


@pytest.mark.parametrize(("depth", "size", "largest"), [(4, 40, 100), (6, 104, 66)])
def test_an_order_takes_each_loaded_byte_once_and_is_never_worse(depth, size, largest):
    sums = sums_of(depth, size)
    shape = 200, 2, *sums.shape
    magnitudes = np.random.default_rng(0).integers(0, largest, shape) * (sums != NO_SUM)
    orders = balanced_orders(magnitudes, sums, LIMIT)
    plain = np.tile(np.arange(sums.shape[1]), (200, 1))
    assert (np.sort(orders) == plain).all()
    assert (orders // 16 == plain // 16).all()
    assert (orders[:, :size] < size).all()
    before, after = (excess(magnitudes, each, sums) for each in (plain, orders))
    assert (after <= before).all()
    assert after.sum() < before.sum() / 2


@pytest.mark.parametrize(("board", "depth"), [("pi4", 4), ("pi3", 6)])
def test_balanced_sums_survive_the_worst_input_for_each_channel(board, depth, monkeypatch):
    """On whole and ragged chunks, unrolled and in loops, and over the rows of a window."""
    monkeypatch.setattr(tiling, "_schemes", lambda *_: [Balanced(depth)])
    g, outputs, worst = Graph(depth), [], []
    for kernel, channels in ((1, 7), (1, 24), (1, 61), (1, 152), (3, 6), (3, 40)):
        weights = g.random.normal(0, 250 / depth, (22, kernel, kernel, channels))
        weights = np.clip(weights, -127, 127).astype(int)
        worst.append(np.where(np.concatenate([weights, -weights]) > 0, -128, 127).astype(np.int8))
        x = g.input((1, kernel, 44 * kernel, channels), "int8", (1.0, 0))
        scaling = {"weights_q": (1.0, 0), "q": (weights[0].size * 40.0, 0)}
        outputs.append(g.conv(x, 22, kernel, stride=kernel, weights=weights, **scaling))
    sample = [it.swapaxes(0, 1).reshape(x.shape) for it, x in zip(worst, g.inputs, strict=True)]
    bundle = assert_exact(g.model(*outputs), board, [sample])
    assert all(f"depth {depth}" in each.kernel for each in bundle.layers if each.macs)
    assert "corrections" in kernels_of(bundle)
