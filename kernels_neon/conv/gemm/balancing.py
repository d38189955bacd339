"""Orders each chunk's bytes so that each int16 sum of a few products gets a fair share."""

from collections import defaultdict

import numpy as np

from edgeq.kernels_neon.contract.memory import Array
from edgeq.kernels_neon.conv.gemm.depth_loop import VECTOR_BYTES

DEPTHS = 4, 6
NO_SUM = -1  # of a place beyond the bytes that are loaded
_MOST_SWAPS = 12


def balanced_orders(magnitudes: Array, sum_of_place: Array, limit: int) -> Array:
    """For each block and place, the place in the same chunk whose byte it should take.

    `magnitudes` is [block, quad, channel, place], and all of a block's channels share one order.
    `sum_of_place` is [channel, place], since each channel of a quad sums other places together.
    """
    blocks, quads, _, size = magnitudes.shape
    orders = np.empty((blocks, size), np.intp)
    for pattern, starts in _runs(sum_of_place).items():
        sums = np.reshape(pattern, (4, -1))
        places = np.add.outer(starts, np.arange(sums.shape[1]))
        values = np.moveaxis(magnitudes[..., places], 3, 1).reshape(-1, 4 * quads, sums.shape[1])
        swapped = _swapped(values.astype(np.int16), np.tile(sums, (quads, 1)), limit)
        orders[:, places] = swapped.reshape(blocks, *places.shape) + places[:, :1]
    return orders


def _runs(sum_of_place: Array) -> dict[tuple[int, ...], list[int]]:
    """Runs of chunks that share no sum with others: their sums, from 0, and where they start."""
    last_sums = sum_of_place.max(axis=0).reshape(-1, VECTOR_BYTES).max(axis=1).tolist()
    first_sums, starts, start = sum_of_place[0, ::VECTOR_BYTES].tolist(), defaultdict(list), 0
    for end, (last, following) in enumerate(zip(last_sums, [*first_sums[1:], np.inf], strict=True)):
        if following > last:
            sums = sum_of_place[:, start * VECTOR_BYTES : (end + 1) * VECTOR_BYTES]
            pattern = np.maximum(sums - first_sums[start], NO_SUM)
            starts[tuple(pattern.ravel().tolist())].append(start * VECTOR_BYTES)
            start = end + 1
    return starts


def _swapped(values: Array, sum_of_place: Array, limit: int) -> Array:
    """A byte of the heaviest sum swaps with another of its chunk, while the excess falls.

    `values` is [run, channel, place], and `sum_of_place` is [channel, place].
    """
    channels, count = len(sum_of_place), sum_of_place.max() + 1
    members = sum_of_place[:, None] == np.arange(count)[:, None]
    depth, each = members.sum(axis=2).max(), np.arange(channels)[:, None]
    # A shorter sum repeats its places.
    ranked = np.argsort(~members, axis=2, kind="stable")
    places = np.take_along_axis(ranked, np.arange(depth) % members.sum(axis=2, keepdims=True), 2)
    orders = np.tile(np.arange(values.shape[2]), (len(values), 1))
    runs, adding = np.arange(len(values)), members.swapaxes(1, 2).astype(np.float32)
    for _ in range(_MOST_SWAPS):
        over = (values.swapaxes(0, 1) @ adding - limit).astype(np.int16).swapaxes(0, 1)
        unsafe = (over > 0).any(axis=(1, 2))
        if not unsafe.any():
            break
        runs, values, over = runs[unsafe], values[unsafe], over[unsafe]
        rows, worst = np.arange(len(runs)), over.reshape(len(runs), -1).argmax(axis=1)
        own = places.reshape(-1, depth)[worst]
        gains = _gains(values, over[:, each, sum_of_place], sum_of_place, own)
        which, place = divmod(gains.argmax(axis=1), VECTOR_BYTES)
        helps, a = gains.max(axis=1) > 0, own[rows, which]
        a, b = a[helps], (a - a % VECTOR_BYTES + place)[helps]
        runs, values, rows = runs[helps], values[helps], np.arange(helps.sum())
        values[rows, :, a], values[rows, :, b] = values[rows, :, b], values[rows, :, a]
        orders[runs, a], orders[runs, b] = orders[runs, b], orders[runs, a]
    return orders


def _gains(values: Array, over: Array, sum_of_place: Array, own: Array) -> Array:
    """How much the excess falls if each of a run's `own` places swaps with each in its chunk.

    `over` has, like `values`, how far the sum of each place is above the limit.
    """
    rows, chunks = np.arange(len(own))[:, None], own // VECTOR_BYTES

    def both(array: Array) -> tuple[Array, Array]:
        """At the two places, as [run, own place, channel, other place]."""
        by_chunk = array.reshape(*array.shape[:2], -1, VECTOR_BYTES)
        return array[rows % len(array), :, own][..., None], by_chunk[rows % len(array), :, chunks]

    own_sums, other_sums = both(sum_of_place[None].astype(np.int8))
    moved = np.subtract(*both(values)) * ((own_sums != other_sums) & (other_sums != NO_SUM))
    here, there = both(over)
    falls = np.maximum(here, 0) - np.maximum(here - moved, 0)
    falls += np.maximum(there, 0) - np.maximum(there + moved, 0)
    gains: Array = falls.sum(axis=2, dtype=np.int16).reshape(len(own), -1)
    return gains
