"""Covers a convolution's output with GEMM kernels, in an order that suits the cache."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from edgeq.kernels_neon.contract.choices import Cost, LaterWeights
from edgeq.kernels_neon.contract.convolution import Filters
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.grids import Axis, dense_strides, pieces
from edgeq.kernels_neon.contract.machine import Machine
from edgeq.kernels_neon.contract.memory import Address, View
from edgeq.kernels_neon.contract.problems import Convolution
from edgeq.kernels_neon.contract.program import Job, Stage
from edgeq.kernels_neon.contract.steps import Unary
from edgeq.kernels_neon.contract.windows import NO_PADDING
from edgeq.kernels_neon.conv.channel_blocks import describe_forms
from edgeq.kernels_neon.conv.epilogue import requantizers_for
from edgeq.kernels_neon.conv.gemm.compact import CompactWeights
from edgeq.kernels_neon.conv.gemm.edges import Edges, edges_of, extra_tiles, present_rows
from edgeq.kernels_neon.conv.gemm.kernel import Gemm, GemmBlocks
from edgeq.kernels_neon.conv.gemm.packing import OrderedWeights
from edgeq.kernels_neon.conv.gemm.strips import Cuts, longest_strip, strip_size
from edgeq.kernels_neon.conv.gemm.tiling import Extent, Tiling, best_tilings
from edgeq.kernels_neon.conv.task import ConvolutionTask, first_touch_cost

_PANEL_SHARE = 1 / 8  # of the cache that bands are sized for
_REGISTERS_OF_A_FUNCTION = 4
_CODE_BYTES_A_CYCLE = 8  # roughly, in an unrolled tile
# Beyond this depth requantization is too small a share to repay a second copy of the code.
_DEEPEST_FUSED_REQUANTIZATION = 600


def _first_group(problem: Convolution) -> View:
    return problem.source.view.channel_slice(0, problem.filters.weights.shape[3])


def _is_flat(problem: Convolution) -> bool:
    """Whether one row's pixels run on into the next's, so that a strip need not stop there."""
    source, (down, across) = problem.source.view, problem.filters.window.stride
    adjoins = down * source.row_pitch == problem.target.width * across * source.pitch
    return adjoins and problem.epilogue.rows_adjoin and problem.source.padding == NO_PADDING


def _spare_registers(problem: Convolution) -> int:
    """The registers that hold float16 inputs are reserved, so a function cannot have those."""
    steps = *problem.epilogue.steps, *problem.epilogue.wide_steps
    has_function = any(isinstance(step, Unary) for step in steps)
    return _REGISTERS_OF_A_FUNCTION * (has_function and problem.source.view.dtype is DType.FLOAT16)


class _Strips(NamedTuple):
    """A grid of strips that are alike, from this row and column of the result."""

    row: int
    column: int
    down: int
    across: int
    pixels: int
    edges: Edges | None


@dataclass(frozen=True, eq=False)
class GemmTask(ConvolutionTask):
    tilings: tuple[Tiling, ...]  # the one to use, and then any runner-up
    longest_strip: int
    panel_bytes: int  # of weights that all strips use before the next; 0 if each strip takes all
    cost: Cost
    later: LaterWeights | None = field(default=None, kw_only=True)

    @property
    def name(self) -> str:
        return self.named(f"gemm {self.problem.filters.window} {self.tilings[0]}")

    def explain(self) -> str:
        (best, *others), (_, _, blocks) = self.tilings, self.parts[0]
        reason = "the least estimated cycles of all tiles"
        if others:
            more = others[0].cost.cycles / best.cost.cycles - 1
            reason += f"; {others[0]} would take {more:.0%} more"
        if blocks.corrections_per_block:
            reason += f"; {blocks.corrections_per_block:.1f} corrections a block"
        return reason + describe_forms(blocks.variants)

    @property
    def awaited_weights(self) -> int:
        return self.weight_bytes if self.target.values == self.target.channels else 0

    def packed_weights(self) -> Address:
        return self.parts[0][2].packed

    def prefetching(self, later: LaterWeights) -> Self | None:
        return None if self.problem.epilogue.residual else replace(self, later=later)

    def stages_for(self, threads: int) -> list[Stage]:
        rows = range(self.target.height)
        return self.with_table(self._sums(range(len(rows) * self.target.width), threads), rows)

    @property
    def takes_any_pixels(self) -> bool:
        return _is_flat(self.problem) and not self.problem.epilogue.table

    def pixel_stages(self, pixels: range) -> list[Stage]:
        return [self._sums(pixels)]

    def shared_lines(self, threads: int, planned_for: int) -> int:
        return self._cuts.shared_lines(threads, planned_for)

    @property
    def _cuts(self) -> Cuts:
        return Cuts(self.target, self.tilings[0].tile.channels, _is_flat(self.problem))

    def sums(self, rows: range) -> Stage:
        return self._sums(range(rows.start * self.target.width, rows.stop * self.target.width))

    def _sums(self, pixels: range, threads: int = 1) -> Stage:
        calls = [
            (
                blocks,
                strips,
                self._pointers(strips, first, blocks),
                self._axes(strips, count, blocks),
            )
            for strips in self._strips(pixels, threads)
            for first, count, blocks in self.parts
        ]
        if not self.later:
            return [Job(b.kernel(s.pixels, s.edges, 0), at, axes) for b, s, at, axes in calls]
        # The units share this band's part of the later weights, in the order in which they run.
        weights, stage = self.later.task.packed_weights(), []
        size, area = (
            min(self.later.size, weights.region.size),
            self.target.height * self.target.width,
        )
        units = sum(math.prod(axis.length for axis in axes) for *_, axes in calls)
        share, weights = (
            size * len(pixels) // area // units,
            weights.plus(size * pixels.start // area),
        )
        for blocks, strips, pointers, axes in calls:
            steps = dense_strides(tuple(axis.length for axis in axes), share)
            axes = tuple(
                Axis(length, (*strides[:3], step, *strides[4:]))
                for (length, strides), step in zip(axes, steps, strict=True)
            )
            kernel = blocks.kernel(strips.pixels, strips.edges, share)
            stage.append(Job(kernel, (*pointers[:3], weights, *pointers[4:]), axes))
            weights = weights.plus(share * stage[-1].units)
        return stage

    def _strips(self, pixels: range, threads: int) -> Iterator[_Strips]:
        """A flat result counts as one long row."""
        width, is_flat = self.target.width, _is_flat(self.problem)
        rows = range(1) if is_flat else range(pixels.start // width, pixels.stop // width)
        columns = pixels if is_flat else range(width)
        size = strip_size(len(columns), self.longest_strip, width, self.tilings[0].tile.pixels)
        if is_flat:
            size = self._cuts.even_strip_size(len(columns), size, threads)

        def shape(rows_present: range, column: int) -> tuple[int, Edges | None]:
            length = min(size, columns.stop - column)
            return length, edges_of(self.problem, rows_present, column, length)

        for rows_present, (row, *below) in groupby(rows, partial(present_rows, self.problem)):
            for key, (column, *beside) in groupby(columns[::size], partial(shape, rows_present)):
                yield _Strips(row, column, 1 + len(below), 1 + len(beside), *key)

    def start_up(self) -> Stage:
        if not (compact := self.compact_weights):
            return []
        return [
            job
            for first, _, blocks in self.parts
            for job in compact.widening_jobs(self.ordered, first, blocks)
        ]

    def filters(self) -> Filters:
        """Those to pack."""
        return self.problem.filters

    @cached_property
    def compact_weights(self) -> CompactWeights | None:
        filters, groups = (
            self.problem.filters,
            self.source.channels // _first_group(self.problem).channels,
        )
        return CompactWeights.of(filters, 1, groups, np.ones((1, 1)), 1)

    @cached_property
    def ordered(self) -> OrderedWeights:
        filters = self.problem.filters if self.compact_weights else self.filters()
        return OrderedWeights(filters, _first_group(self.problem), self.tilings[0].scheme)

    @cached_property
    def parts(self) -> list[tuple[int, int, GemmBlocks]]:
        """The whole blocks of each group's channels, then the rest: the first, and their count."""
        core, problem, best = self.core, self.problem, self.tilings[0]
        filters, target, group = problem.filters, problem.target, _first_group(problem)
        is_shallow = filters.matrix.shape[1] <= _DEEPEST_FUSED_REQUANTIZATION
        try_fused = is_shallow and target.height * target.width > 1 and not filters.is_computed
        groups, parts = self.source.channels // group.channels, []
        gemm = Gemm(
            core,
            self.ordered,
            filters.window,
            group,
            requantizers_for(core, problem, try_fused),
            problem.epilogue,
            best.tile.pixels,
            next_group=group.pixel_bytes * (groups > 1),
            packs_weights=not (filters.is_computed or self.compact_weights),
        )
        outputs = target.channels // groups
        for first, count, width in pieces(outputs, best.tile.channels):
            firsts = np.add.outer(np.arange(groups) * outputs, first + np.arange(count) * width)
            parts.append((first, count, GemmBlocks(gemm, firsts.ravel(), width)))
        return parts

    def _pointers(
        self, strips: _Strips, channel: int, blocks: GemmBlocks
    ) -> tuple[Address | None, ...]:
        (down, across), padding = self.problem.filters.window.stride, self.problem.source.padding
        corner = self.source.at(
            strips.row * down - padding.top, strips.column * across - padding.left
        )
        return self.problem.epilogue.pointers(
            corner, blocks.packed, strips.row, strips.column, channel
        )

    def _axes(self, strips: _Strips, count: int, blocks: GemmBlocks) -> tuple[Axis, ...]:
        source, group, epilogue = self.source, _first_group(self.problem), self.problem.epilogue
        down, across = self.problem.filters.window.stride
        groups = source.channels // group.channels
        outputs = self.target.channels // groups
        fitting = max(self.panel_bytes // blocks.stride, 1) if self.panel_bytes else count
        panel = next(size for size in range(min(fitting, count), 0, -1) if count % size == 0)
        return (
            epilogue.images(source),
            epilogue.axis(count // panel, 0, panel * blocks.stride, channels=panel * blocks.width),
            epilogue.axis(strips.down, down * source.row_pitch, rows=1),
            epilogue.axis(
                strips.across, strips.pixels * across * source.pitch, columns=strips.pixels
            ),
            epilogue.axis(groups, group.pixel_bytes, count * blocks.stride, channels=outputs),
            epilogue.axis(panel, 0, blocks.stride, channels=blocks.width),
        )


def _panel_bytes(machine: Machine, problem: Convolution) -> int:
    """A strip ends with its row, so large weights would come from DRAM again for each one.

    If the image can stay cached in their place, all its rows take one panel of them after another.
    """
    view = problem.source.view
    stays_cached = view.size / view.batch <= machine.last_level_bytes / 2
    is_large = problem.weight_bytes > machine.band_bytes / 2 and view == _first_group(problem)
    has_panels = is_large and stays_cached and not _is_flat(problem)
    return int(machine.band_bytes * _PANEL_SHARE) * has_panels


def gemm_task(machine: Machine, problem: Convolution) -> GemmTask:
    """The problem's source is in memory."""
    task = gemm_task_with_edges(machine, problem)
    assert task
    return task


def gemm_task_with_edges(machine: Machine, problem: Convolution) -> GemmTask | None:
    """The kernels make the source's padding themselves. None if the window is too long for that."""
    group, filters, target = _first_group(problem), problem.filters, problem.target
    groups, pixels = problem.source.view.channels // group.channels, target.height * target.width
    outputs, depth_bytes = target.channels // groups, group.dtype.bytes_for(filters.matrix.shape[1])
    limit = longest_strip(machine, pixels * groups, depth_bytes, outputs)
    typical = strip_size(pixels if _is_flat(problem) else target.width, limit, target.width, 4)
    strips, weights = target.batch * pixels / typical, problem.weight_bytes
    has_edges = problem.source.padding != NO_PADDING
    extent = Extent(typical, outputs, strips, _spare_registers(problem))
    tilings = best_tilings(machine, filters, group, extent, has_edges)
    if not tilings:
        return None
    # Each strip after the first reads all the weights again.
    panel = _panel_bytes(machine, problem)
    between = panel + group.size / target.batch if panel else weights + typical * depth_bytes
    again = machine.streaming_cycles((strips - 1) * weights, between)
    cost = tilings[0].cost * (strips * groups) + Cost(streaming=again)
    cost += first_touch_cost(machine, problem, weights)
    if has_edges:
        tiles = typical / tilings[0].tile.pixels * outputs / tilings[0].tile.channels
        code_bytes = extra_tiles(problem) * tilings[0].cost.computing / tiles * _CODE_BYTES_A_CYCLE
        cost += Cost(streaming=machine.code_cycles(round(code_bytes)))
    return GemmTask(machine.core, problem, tuple(tilings), limit, panel, cost)
