"""Weights in the order of the depth loop, cut down so that no int16 sum can overflow.

What is cut off becomes corrections: a short list of extra steps for each block of channels. The
same list carries legacy uint8 weights that do not fit int8 once their zero point is taken away.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from edgeq.kernels_neon.contract.convolution import Filters, slabs
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.memory import Array, View
from edgeq.kernels_neon.conv.gemm.balancing import NO_SUM, balanced_orders
from edgeq.kernels_neon.conv.gemm.depth_loop import VECTOR_BYTES, each_group, plan_depth_loop
from edgeq.kernels_neon.conv.gemm.schemes import Scheme, Tile, Work

ENTRY_HEADER_BYTES = 16  # a correction starts with its bytes' offset in the input
_LONGEST_SEGMENT = 64
_SAMPLED_WEIGHTS = 1 << 14  # for an estimate of the corrections


class Packed(NamedTuple):
    main: Array  # a row of bytes for each block
    corrections: list[bytes]  # each block's entries


class _Arranged(NamedTuple):
    kept: Array  # [block, quad, channel, step, byte]
    cut: Array  # [block, channel, byte], chunk after chunk
    indices: Array | None  # like one quad of `kept`, for a balanced scheme


class OrderedWeights:
    """Works on a slab of channels at a time, as ordering takes many times the weights' memory."""

    def __init__(self, filters: Filters, source: View, scheme: Scheme) -> None:
        self.scheme, self.filters = scheme, filters
        # Weights with scales for blocks take the loop once for each segment of their depth.
        self.segments, depth = segments_of(filters), source.channels
        self.segment_bytes = source.pixel_bytes // self.segments
        self.loop = plan_depth_loop(
            filters.window, source.channel_slice(0, depth // self.segments), scheme
        )
        self._groups = groups = list(each_group(self.loop))
        steps = [step for group in groups for step in group]
        self._chunks = chunks = [step.chunk for step in steps if not step.number]
        self.work = Work(len(chunks), len(steps), len(groups))
        byte, (_, starts, sizes) = np.arange(VECTOR_BYTES), np.array(chunks).T[..., None]
        self._columns = np.where(byte < sizes, starts + byte, -1)
        places = cache(scheme.places)
        owners = np.cumsum([not step.number for step in steps])[:, None] - 1
        within = np.stack([places(step.number, step.chunk.load_width) for step in steps], axis=1)
        self._places = VECTOR_BYTES * owners + within  # [channel of a quad, step, byte]
        self._real = np.arange(scheme.group) < np.array([[len(group)] for group in groups])

    @property
    def is_scaled(self) -> bool:
        return self.filters.block_scales is not None

    @property
    def order(self) -> Array:
        """For each step, the column of the matrix at which it starts."""
        first_bytes: Array = self._columns.ravel()[self._places[0, :, 0]]
        return first_bytes // self.scheme.dtype.bytes_for(1)

    def size(self, channels: int) -> int:
        """Of a block's packed weights, in which any scales follow each segment."""
        products = self.scheme.packed_bytes(self.work.steps, self.work.chunks, channels)
        return self.segments * (products + 4 * channels * self.is_scaled)

    def corrections_per_block(self, width: int) -> float:
        """An estimate, from blocks that are spread evenly through the layer."""
        if self.scheme.dtype is not DType.INT8 or self.filters.is_computed or self.is_scaled:
            return 0
        channels, depth = self.filters.matrix.shape
        width, wanted = min(width, channels), max(_SAMPLED_WEIGHTS // (width * depth), 2)
        firsts = width * np.arange(channels // width)
        cut = self._arrange(self._rows(firsts[:: -(-len(firsts) // wanted)], width)).cut
        marks = cut.any(axis=1).reshape(len(cut), -1, self.scheme.correcting.step_size).any(axis=2)
        return float(marks.sum() / len(cut))

    def pack(self, firsts: Array, width: int) -> Packed:
        """The blocks of `width` channels that start at `firsts`."""
        scheme, channels = self.scheme, Tile.covering(1, width, self.scheme.lanes).channels
        size = scheme.packed_bytes(self.work.steps, self.work.chunks, channels)
        main = np.zeros((len(firsts), self.segments, self.size(channels) // self.segments), np.int8)
        step_bytes, corrections = scheme.step_bytes(channels), list[bytes]()
        for slab in slabs(len(firsts), width * self._columns.size * self.segments):
            kept, cut, indices = self._arrange(self._rows(firsts[slab], width))
            rows = self._by_step(kept)
            rows = np.pad(
                rows, ((0, 0), (0, 0), (0, (step_bytes << scheme.is_halved) - rows.shape[2]))
            )
            rows = _halved(rows, scheme.dtype) if scheme.is_halved else rows
            rows = rows if indices is None else self._with_orders(rows, self._by_step(indices))
            main[slab, :, :size] = rows.reshape(-1, self.segments, size)
            corrections += map(self._entries, cut[:: self.segments])
        if (scales := self.filters.block_scales) is not None:
            each = np.repeat(scales, self.segments // scales.shape[1], axis=1)
            each = each[np.minimum(firsts[:, None] + np.arange(channels), len(scales) - 1)]
            each = np.ldexp(each.transpose(0, 2, 1), -scheme.fraction_bits, order="C", dtype="f4")
            main[:, :, size:] = each.view(np.int8)
        return Packed(main.reshape(len(firsts), -1).view(np.uint8), corrections)

    def _by_step(self, arranged: Array) -> Array:
        """[block, step, byte]. A step's bytes go by quad, then by multiply, then by channel."""
        parts = arranged.reshape(*arranged.shape[:4], self.scheme.products, -1)
        by_step = parts.transpose(0, 3, 1, 4, 2, 5).reshape(len(arranged), self.work.steps, -1)
        return by_step.astype(np.int8)

    def _with_orders(self, weights: Array, indices: Array) -> Array:
        """The indices of each chunk's first step go after the weights of that step's group."""
        lengths = self._real.sum(axis=1)
        starts = np.array([not step.number for group in self._groups for step in group])
        vectors = weights.reshape(len(weights), -1, VECTOR_BYTES)
        ends = np.repeat(lengths.cumsum(), lengths) * (weights.shape[2] // VECTOR_BYTES)
        return np.insert(vectors, ends[starts], indices[:, starts], axis=1)

    def _rows(self, firsts: Array, width: int) -> Array:
        """[block and segment, channel, column]."""
        rows = self.filters.matrix[firsts[:, None] + np.arange(width)]
        by_segment = rows.reshape(len(firsts), width, self.segments, -1).swapaxes(1, 2)
        return by_segment.reshape(len(firsts) * self.segments, width, -1)

    def _arrange(self, rows: Array) -> _Arranged:
        scheme, width = self.scheme, rows.shape[1]
        if scheme.dtype is not DType.INT8:  # wider weights are only moved, so their bytes serve
            rounded = scheme.dtype if scheme.dtype.is_float else None
            rows = np.ascontiguousarray(rows, rounded).view(np.int8)
        rows = np.pad(rows, ((0, 0), (0, -width % 4), (0, 1)))  # the last column fills gaps
        wanted = np.take(rows, self._columns, axis=2).reshape(len(rows), -1, 4, self._columns.size)
        places = self._places.reshape(1, 1, 4, -1)
        if scheme.is_balanced:
            places = self._balance(wanted)[:, None, self._places.reshape(4, -1)]
        kept = np.clip(np.take_along_axis(wanted, places, axis=3), -128, 127)
        shape = 4, *self._places.shape[1:]
        if scheme.depth > 1:
            kept = self._made_safe(kept.reshape(-1, *shape[1:])).reshape(kept.shape)
        cut = np.zeros_like(wanted)
        if scheme.dtype is DType.INT8:
            np.put_along_axis(cut, places, kept, axis=3)
            cut = wanted - cut
        indices = (places % VECTOR_BYTES).reshape(-1, 1, *shape) if scheme.is_balanced else None
        return _Arranged(
            kept.reshape(len(rows), -1, *shape), cut.reshape(*rows.shape[:2], -1), indices
        )

    def _balance(self, wanted: Array) -> Array:
        """For each block and place, the byte that goes there."""
        groups = np.nonzero(self._real)[0]
        sum_of_place = np.full((4, wanted.shape[3]), NO_SUM)
        # A step's bytes go to a channel's two lanes in turn.
        sum_of_place[np.arange(4)[:, None, None], self._places] = 2 * groups[:, None] + [0, 1, 0, 1]
        limit = 32767 // max(*map(abs, self.filters.input_range), 2)
        return balanced_orders(np.abs(wanted.astype(np.int16)), sum_of_place, limit)

    def _made_safe(self, weights: Array) -> Array:
        """Takes and gives [channel, step, byte]."""
        grouped = np.zeros((len(weights), *self._real.shape, weights.shape[2]), weights.dtype)
        grouped[:, self._real] = weights
        _drop_until_safe(self.filters, grouped.reshape(*grouped.shape[:2], self.scheme.depth, -1))
        return grouped[:, self._real]

    def _entries(self, cut: Array) -> bytes:
        """One block's corrections. Two products of up to 127 by 128 always fit int16."""
        if not cut.any():
            return b""
        scheme, entries = self.scheme.correcting, []
        size, step_bytes = scheme.step_size, scheme.step_bytes(len(cut))
        for first in np.unique(np.nonzero(cut)[1] // size * size).tolist():
            offset = self._chunks[first // VECTOR_BYTES].offset + first % VECTOR_BYTES
            rest = cut[:, first : first + size]
            while rest.any():
                part = np.clip(rest, -127, 127)
                header = offset.to_bytes(ENTRY_HEADER_BYTES, "little")
                entries.append(header + part.astype(np.int8).tobytes().ljust(step_bytes, b"\0"))
                rest = rest - part
        return b"".join(entries)


def segments_of(filters: Filters) -> int:
    """Each has one scale, and is short enough to be unrolled."""
    if filters.block_scales is None:
        return 1
    depth: int = filters.matrix.shape[1]
    return depth // math.gcd(depth // filters.block_scales.shape[1], _LONGEST_SEGMENT)


def _halved(steps: Array, dtype: DType) -> Array:
    """Each int16 keeps its lower byte. Of two vectors of int8, the first takes the lower bits."""
    if dtype is DType.FLOAT32:
        return np.ascontiguousarray(steps).view(np.float32).astype(np.float16).view(np.int8)
    if dtype is DType.INT16:
        return steps[..., ::2]
    lower, upper = np.moveaxis(steps.reshape(*steps.shape[:2], -1, 2, VECTOR_BYTES), 3, 0)
    packed: Array = lower & 15 | upper << 4
    return packed


def _drop_until_safe(filters: Filters, lanes: Array) -> None:
    """Trims the largest weights of each [channel, group, :, lane] whose sum could overflow."""
    channels, groups, lane = np.nonzero(~filters.fits_int16(lanes, axis=2))
    while len(channels):
        largest = np.abs(lanes[channels, groups, :, lane]).argmax(axis=1)
        weights = lanes[channels, groups, largest, lane]
        lanes[channels, groups, largest, lane] = np.where(weights == -128, -1, 0)
        unsafe = ~filters.fits_int16(lanes[channels, groups, :, lane], axis=1)
        channels, groups, lane = channels[unsafe], groups[unsafe], lane[unsafe]
