"""The GEMM kernel. A unit is one block of channels for a strip of pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from edgeq.boards.cores import Core
from edgeq.kernels_neon.asm.assembler import Assembler
from edgeq.kernels_neon.asm.code import PARAMETERS, SECOND_SOURCE, SOURCE, Access, Vector
from edgeq.kernels_neon.contract.convolution import Epilogue
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.grids import Axis
from edgeq.kernels_neon.contract.memory import Address, Array, Region, View, constant
from edgeq.kernels_neon.contract.program import Job, Kernel
from edgeq.kernels_neon.contract.windows import Window
from edgeq.kernels_neon.conv.channel_blocks import (
    HEADER_BYTES,
    Requantizers,
    Variant,
    each_variant,
    pack_blocks,
)
from edgeq.kernels_neon.conv.epilogue import Quad, emit_epilogue, pointer_moves
from edgeq.kernels_neon.conv.gemm.depth_loop import (
    Chunk,
    DepthLoop,
    Repeat,
    Step,
    chunk_count,
    part_count,
    step_count,
)
from edgeq.kernels_neon.conv.gemm.edges import Edges
from edgeq.kernels_neon.conv.gemm.long_sums import Totals
from edgeq.kernels_neon.conv.gemm.operands import Operands
from edgeq.kernels_neon.conv.gemm.packing import ENTRY_HEADER_BYTES, OrderedWeights
from edgeq.kernels_neon.conv.gemm.prefetching import (
    prefetch_for_later_layer,
    prefetch_next_rows,
    prefetch_steps,
    prefetch_tile,
    prefetch_weights,
)
from edgeq.kernels_neon.conv.gemm.schemes import Sums, Tile
from edgeq.kernels_neon.conv.requantize import Sum, lanes_of
from edgeq.kernels_neon.elementwise.rows import row_jobs

_SPARE_BESIDE_FMA = 7  # registers; there a load can start only every fourth cycle
_CORRECTION_LIST = Access(PARAMETERS, 8, 8)


@dataclass(frozen=True)
class Gemm:
    """What all of a layer's blocks share."""

    core: Core
    weights: OrderedWeights
    window: Window
    source: View  # of the first group
    requantizers: Requantizers
    epilogue: Epilogue
    tile_pixels: int
    next_group: int  # the distance to its input, or 0 if there is one group
    packs_weights: bool  # or else jobs write them

    @property
    def pixel_stride(self) -> int:
        return self.window.stride[1] * self.source.pitch


class GemmBlocks:
    """Blocks of `width` channels starting at `firsts`, packed, with kernels for any strip.

    A block holds its header, its weights in the depth loop's order, then its parameters. All
    blocks' corrections follow the last block. Where jobs are to write the weights, the blocks lie
    in the arena. The bias of computed int8 weights is written too, and comes right after them.
    """

    def __init__(self, gemm: Gemm, firsts: Array, width: int) -> None:
        self._gemm, self._scheme, self.width = gemm, gemm.weights.scheme, width
        self.tile = Tile.covering(gemm.tile_pixels, width, self._scheme.lanes)
        self.count = len(firsts)
        self._correction_bytes = self._scheme.correcting.step_bytes(self.tile.channels)
        self.kernel = cache(self._generate)
        filters = gemm.weights.filters
        self.weights_end = HEADER_BYTES + gemm.weights.size(self.tile.channels)
        self._has_late_bias = filters.is_computed and self._scheme.dtype is DType.INT8
        self._end = self.weights_end + 4 * self.tile.channels * self._has_late_bias
        self.variants = gemm.requantizers.variants(
            firsts, width, np.zeros(self.count, int), self._end
        )
        excess = self._scheme.input_excess and self._scheme.input_excess * filters.totals
        self._biases = {
            id(it.requantizer): (it.requantizer.bias + excess).astype(it.requantizer.bias.dtype)
            for it in self.variants
        }
        self.corrections_per_block = 0.0
        if gemm.packs_weights:
            self._pack(firsts)
        else:
            frames = self._empty_blocks()
            self._frames = constant(np.delete(frames, np.s_[HEADER_BYTES : self._end], 1).tobytes())
            self.packed = Address(Region(frames.size, is_lasting=not filters.is_computed))

    def frame_jobs(self, target: Address, copies: Sequence[Axis] = ()) -> list[Job]:
        """They write all but the weights, of blocks that lie in the arena."""
        size = self._frames.region.size // self.count
        axes = (*copies, Axis(self.count, (size, self.stride)))
        header = HEADER_BYTES * (len(self.variants) > 1)  # or else no kernel reads it
        parts = (0, 0, header), (HEADER_BYTES, self._end, size - HEADER_BYTES)
        return [
            job
            for at, to, length in parts
            for job in row_jobs(
                self._gemm.core, (self._frames.plus(at), target.plus(to)), length, axes
            )
        ]

    def _empty_blocks(self) -> Array:
        pixels = range(self._gemm.tile_pixels)
        blocks = pack_blocks(
            self._gemm.core, self.variants, lambda code, it: self._emit_tile(code, it, pixels, None)
        )
        self.stride: int = blocks.shape[1]
        return blocks

    def _pack(self, firsts: Array) -> None:
        weights, corrections = self._gemm.weights.pack(firsts, self.width)
        sizes = np.array([len(entries) for entries in corrections])
        lengths = sizes // (ENTRY_HEADER_BYTES + self._correction_bytes)
        self.corrections_per_block = int(lengths.sum()) / self.count
        blocks = self._empty_blocks()
        blocks[:, HEADER_BYTES : self._end] = weights
        del weights  # so that no more than two copies exist at once
        starts = blocks.size + sizes.cumsum() - sizes
        lists = np.stack([lengths, starts - self.stride * np.arange(self.count)], axis=1)
        blocks[:, _CORRECTION_LIST.offset : HEADER_BYTES] = lists.astype(np.int32).view(np.uint8)
        self.packed = constant(b"".join([blocks.data, *corrections]))

    def _generate(self, pixels: int, edges: Edges | None, later_bytes: int) -> Kernel:
        """Each unit also prefetches `later_bytes` of a later layer's weights."""
        gemm, size = self._gemm, self.tile.pixels
        code, epilogue = Assembler(gemm.core), gemm.epilogue
        strides = {SOURCE: gemm.pixel_stride} | pointer_moves(epilogue, columns=1)
        units = {PARAMETERS: self.stride} | pointer_moves(epilogue, channels=self.width)
        # A short tile comes last: the first may wait for its weights, and a whole one hides more.
        tiles = [range(first, min(first + size, pixels)) for first in range(0, pixels, size)]
        # Whole tiles that touch no padding at the sides share a loop.
        looped = [t for t in tiles if len(t) == size and not (edges and edges.cuts_columns(t))]
        with code.each_unit({SECOND_SOURCE: later_bytes} | units):
            prefetch_weights(code, self.stride, len(tiles))
            prefetch_next_rows(code, gemm.window, gemm.source, pixels)
            if later_bytes:
                prefetch_for_later_layer(code, later_bytes)
            for variant in each_variant(code, self.variants):
                for tile in tiles:
                    if tile in looped[1:]:
                        continue
                    trips = len(looped) if tile in looped else 1
                    with code.repeat(trips, {p: by * size for p, by in strides.items()}):
                        if tile in looped:
                            views = gemm.source, epilogue
                            prefetch_tile(
                                code, gemm.window, *views, tile, self.width, gemm.next_group
                            )
                        self._emit_tile(code, variant, tile, edges)
        is_paced = self._scheme.dtype.is_float and gemm.core.pipeline.in_order
        return code.finish(spare=_SPARE_BESIDE_FMA if is_paced else 2)

    def _emit_tile(
        self, code: Assembler, variant: Variant, pixels: range, edges: Edges | None
    ) -> None:
        gemm, tile = self._gemm, self.tile._replace(pixels=len(pixels))
        step_bytes = self._scheme.step_bytes(tile.channels)
        operands = Operands(
            code, SOURCE, pixels, gemm.pixel_stride, PARAMETERS, HEADER_BYTES, step_bytes, edges
        )
        if gemm.weights.is_scaled:
            result = self._emit_segments(tile, operands)
        elif part_count(gemm.weights.loop):
            totals = Totals(code, tile)
            self._emit_parts(totals, tile, operands, gemm.weights.loop)
            result = totals.results(self._bias(code, variant))
        else:
            sums = Sums(code, self._scheme, tile, self._bias(code, variant))
            self._emit_loop(sums, operands, gemm.weights.loop)
            if self.corrections_per_block:
                self._emit_corrections(sums, operands)
            result = sums.result
        places = np.ndindex(tile.pixels, tile.vectors)
        quads = (Quad(result(pixel, quad), 0, pixels[pixel]) for pixel, quad in places)
        emit_epilogue(code, gemm.epilogue, variant, quads, self.width)

    def _bias(self, code: Assembler, variant: Variant) -> Callable[[int], Vector] | None:
        if self._has_late_bias:
            return lambda channel: code.load(PARAMETERS, self.weights_end + 4 * channel)
        bias = self._biases[id(variant.requantizer)]
        return partial(lanes_of, code, variant.parameters, bias) if bias.any() else None

    def _emit_segments(self, tile: Tile, operands: Operands) -> Callable[[int, int], Sum]:
        """Each segment's integer sums are scaled, and added to totals in float."""
        code, weights = operands.code, self._gemm.weights
        places = list(np.ndindex(tile.vectors, tile.pixels))
        totals = {place: code.new("movi {}.4s, #0") for place in places}
        moves = {
            SOURCE: weights.segment_bytes,
            PARAMETERS: weights.size(tile.channels) // weights.segments,
        }
        scales = HEADER_BYTES + weights.work.steps * operands.step_bytes
        with code.repeat(weights.segments, moves):
            sums = Sums(code, self._scheme, tile, None)
            self._emit_loop(sums, operands, weights.loop)
            for quad, pixel in places:
                real = code.new("scvtf {}.4s, {}.4s", sums.accumulator(pixel, quad))
                scale = code.load(PARAMETERS, scales + 16 * quad)
                code.update("fmla {}.4s, {}.4s, {}.4s", totals[quad, pixel], real, scale)
        return lambda pixel, quad: Sum(totals[quad, pixel], 4 * quad)

    def _emit_parts(self, totals: Totals, tile: Tile, operands: Operands, loop: DepthLoop) -> None:
        for node in loop:
            assert isinstance(node, Repeat)
            consumed = self._weight_bytes(node.body)
            with operands.code.repeat(node.trips, {SOURCE: node.distance, PARAMETERS: consumed}):
                if node.is_summed_apart:
                    sums = Sums(operands.code, self._scheme, tile, None)
                    self._emit_loop(sums, operands, node.body)
                    totals.add(sums)
                else:
                    self._emit_parts(totals, tile, operands, node.body)
            operands = replace(operands, first_weight=operands.first_weight + node.trips * consumed)

    def _emit_loop(self, sums: Sums, operands: Operands, loop: DepthLoop) -> None:
        unrolled = tuple(node for node in loop if not isinstance(node, Repeat))
        reread = self._end if self.tile.pixels > 1 else 0
        prefetch_steps(sums.code, operands.first_weight, self._weight_bytes(unrolled), reread)
        for node in loop:
            if isinstance(node, Repeat):
                sums.start_all()
                consumed = self._weight_bytes(node.body)
                with sums.code.repeat(node.trips, {SOURCE: node.distance, PARAMETERS: consumed}):
                    self._emit_loop(sums, operands, node.body)
            else:
                self._scheme.multiply(sums, operands, node)
            used = self._weight_bytes((node,))
            operands = replace(operands, first_weight=operands.first_weight + used)

    def _weight_bytes(self, loop: DepthLoop) -> int:
        return self._scheme.packed_bytes(step_count(loop), chunk_count(loop), self.tile.channels)

    def _emit_corrections(self, sums: Sums, operands: Operands) -> None:
        scheme, size = self._scheme.correcting, self._correction_bytes
        with sums.code.each_entry(
            _CORRECTION_LIST, SOURCE, ENTRY_HEADER_BYTES + size, self.corrections_per_block
        ) as (entry, source):
            listed = replace(
                operands,
                source=source,
                weights=entry,
                first_weight=ENTRY_HEADER_BYTES,
                step_bytes=size,
            )
            scheme.multiply(sums, listed, (Step(Chunk(0, 0, scheme.step_size), 0),))
