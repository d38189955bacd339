"""What Winograd costs, and its three tasks: input transform, GEMM, output transform."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import groupby, product

import numpy as np

from edgeq.kernels_neon.asm.prices import mix_cycles
from edgeq.kernels_neon.contract.choices import Choice, Cost, Task
from edgeq.kernels_neon.contract.convolution import Epilogue, Filters
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.grids import Axis, image_axis, pieces
from edgeq.kernels_neon.contract.machine import CACHE_LINE, Machine
from edgeq.kernels_neon.contract.memory import Shape, View
from edgeq.kernels_neon.contract.problems import Convolution, Deferred, Map
from edgeq.kernels_neon.contract.program import Job, Kernel, Stage
from edgeq.kernels_neon.contract.steps import UNCHANGED
from edgeq.kernels_neon.contract.windows import RowRead, Window, present
from edgeq.kernels_neon.conv.epilogue import requantizers_for, requantizing_cycles
from edgeq.kernels_neon.conv.gemm.compact import CompactWeights
from edgeq.kernels_neon.conv.gemm.task import GemmTask, gemm_task
from edgeq.kernels_neon.conv.task import (
    ConvolutionTask,
    can_read_in_place,
    copy_cost,
    with_padded_source,
)
from edgeq.kernels_neon.conv.winograd.kernels import OutputBlocks, input_kernel
from edgeq.kernels_neon.conv.winograd.transforms import F2, F4, F4_FLOAT16, Winograd

_MOST_WEIGHT_BYTES = 8 << 20  # for one layer, to keep bundles and the compiler's memory small
_UNIT_OVERHEAD = 20


def _transformed(dtype: DType) -> DType:
    """Of inputs and weights."""
    return dtype if dtype.is_float else DType.INT16


def _transform_cost(
    machine: Machine, winograd: Winograd, problem: Convolution, gemm: Convolution
) -> Cost:
    """Of both transforms. Half of a large input tile passes through the stack."""
    core, side, kept = machine.core, winograd.inputs, winograd.outputs
    source, transformed, sums = problem.source.view, gemm.source.view, gemm.target
    is_float = source.dtype.is_float
    kind, moved = "float" if is_float else "simple", side**2 * (1.5 if kept == 4 else 1)
    into = {"load": moved, "store": moved, kind: 2 * side * winograd.input_instructions}
    out_of = {
        "load": side**2,
        "store": kept**2,
        kind: (side + kept) * winograd.output_instructions + 2 * kept**2,
    }
    finishing = 0 if is_float else kept**2 * requantizing_cycles(core, 4)
    each_tile = (mix_cycles(core, into) + _UNIT_OVERHEAD) * -(
        -transformed.dtype.bytes_for(source.channels) // 16
    ) + (mix_cycles(core, out_of) + finishing + _UNIT_OVERHEAD) * -(
        -problem.target.channels // sums.dtype.lanes
    )
    views = source, transformed, sums, problem.target, problem.epilogue.residual
    streaming = sum(machine.tensor_cycles(view.size, gemm.weight_bytes) for view in views if view)
    return Cost(sums.batch * sums.height * sums.width * each_tile, streaming)


def _is_exact(winograd: Winograd, filters: Filters) -> bool:
    if filters.reach.max() >= 2**31 // (winograd.scale & -winograd.scale):
        return False
    growth = np.abs(winograd.weight_matrix).sum(axis=1).max() ** 2
    largest = max(int(filters.weights.max()), -int(filters.weights.min()))
    return bool(
        growth * largest < 2**15 or np.abs(winograd.of_weights(filters.weights)).max() < 2**15
    )


def _allowed_tiles(machine: Machine, problem: Convolution) -> list[Winograd]:
    filters, dtype = problem.filters, problem.source.view.dtype
    outputs, _, _, inputs = filters.weights.shape
    is_float = dtype.is_float
    if filters.window != Window((3, 3)) or inputs < problem.source.view.channels:
        return []
    if filters.stored:  # narrow weights are to stay so
        return []
    if is_float and not (machine.fast_math and np.isfinite(filters.weights).all()):
        return []
    return [
        winograd
        for winograd in (F2, F4_FLOAT16 if dtype is DType.FLOAT16 else F4)
        if _transformed(dtype).bytes_for(winograd.inputs**2 * inputs * outputs)
        <= _MOST_WEIGHT_BYTES
        and (is_float or _is_exact(winograd, filters))
    ]


@dataclass(frozen=True, eq=False)
class _InputTransform(Task[Map]):
    winograd: Winograd
    padded: Deferred  # the source; whole tiles may reach past its padding

    name = "input transform"

    @property
    def reads(self) -> tuple[RowRead, ...]:
        step, side = self.winograd.outputs, self.winograd.inputs
        return (RowRead(self.problem.source, step, side, self.padded.padding.top),)

    def stages(self, rows: range) -> list[Stage]:
        source, target, step, stage = self.problem.source, self.target, self.winograd.outputs, []
        top, _, left, _ = self.padded.padding
        for (row, down, rows_present), (column, across, columns), (first, count, width) in product(
            self._runs(rows, top, source.height),
            self._runs(range(target.width), left, source.width),
            pieces(source.channels, 16 // target.itemsize),
        ):
            axes = (
                image_axis(source, target),
                Axis(down, (step * source.row_pitch, target.row_pitch)),
                Axis(across, (step * source.pitch, target.pitch)),
                Axis(count, (width * source.itemsize, width * target.itemsize)),
            )
            corner = source.at(row * step - top, column * step - left, first)
            kernel = self._kernel(width, (rows_present, columns))
            stage.append(Job(kernel, (corner, target.at(row, column, first)), axes))
        return [stage]

    def _runs(self, tiles: range, before: int, size: int) -> Iterator[tuple[int, int, range]]:
        """Of tiles that meet the padding alike: the first, their count, and what is present."""
        step, side = self.winograd.outputs, self.winograd.inputs
        for inside, (first, *others) in groupby(
            tiles, lambda tile: present(tile * step - before, side, size)
        ):
            yield first, 1 + len(others), inside

    @cached_property
    def _kernel(self) -> Callable[[int, tuple[range, range]], Kernel]:
        return cache(partial(input_kernel, self.core, self.winograd, self.padded, self.target))


@dataclass(frozen=True, eq=False)
class _Products(GemmTask):
    """Each position in a tile is one group of the GEMM.

    Its problem has only the shape of the weights, which are transformed when they are packed.
    """

    winograd: Winograd
    direct: Convolution

    @property
    def name(self) -> str:
        return f"winograd F({self.winograd.outputs},3) {self.tilings[0]}"

    @property
    def macs(self) -> int:
        return self.direct.macs

    def explain(self) -> str:
        return f"{self.problem.macs / self.macs:.0%} of the direct kernel's multiplies"

    @cached_property
    def compact_weights(self) -> CompactWeights | None:
        matrix = np.array(self.winograd.weight_matrix)
        coefficients = np.kron(matrix, matrix)
        return CompactWeights.of(self.direct.filters, 9, 1, coefficients, self.winograd.scale)

    def filters(self) -> Filters:
        shaped, winograd = self.problem.filters, self.winograd
        weights = winograd.of_weights(self.direct.filters.weights).reshape(shaped.weights.shape)
        if self.source.dtype.is_float:
            return replace(shaped, weights=(weights / winograd.scale).astype(np.float32))
        return replace(shaped, weights=weights.astype(self.source.dtype))


@dataclass(frozen=True, eq=False)
class _OutputTransform(ConvolutionTask):
    """Its problem's source holds the products."""

    winograd: Winograd

    name, macs, weight_bytes = "output transform", 0, 0

    @property
    def row_step(self) -> int:
        return self.winograd.outputs

    @property
    def reads(self) -> tuple[RowRead, ...]:
        return RowRead(self.source, sharing=self.row_step), *self.problem.epilogue.reads

    def sums(self, rows: range) -> Stage:
        source, epilogue, step = self.source, self.problem.epilogue, self.row_step
        places = product(pieces(len(rows), step), pieces(self.target.width, step), self._parts)
        stage = []
        for (top, down, height), (left, across, width), (first, count, blocks) in places:
            corner = source.at((rows.start + top) // step, left // step, first)
            block = source.distance(channels=blocks.width)
            axes = (
                epilogue.images(source),
                epilogue.axis(down, source.row_pitch, rows=step),
                epilogue.axis(across, source.pitch, columns=step),
                epilogue.axis(count, block, blocks.stride, channels=blocks.width),
            )
            pointers = epilogue.pointers(corner, blocks.packed, rows.start + top, left, first)
            stage.append(Job(blocks.kernel(height, width), pointers, axes))
        return stage

    @cached_property
    def _parts(self) -> list[tuple[int, int, OutputBlocks]]:
        requantizers = requantizers_for(self.core, self.problem)
        blocks = partial(
            OutputBlocks, self.core, self.winograd, requantizers, self.source, self.problem.epilogue
        )
        return [
            (first, count, blocks(first + width * np.arange(count), width))
            for first, count, width in pieces(self.target.channels, self.source.dtype.lanes)
        ]


def _scratch(shape: Shape, dtype: DType) -> View:
    """Tiles lie an odd number of lines apart, so the GEMM finds them in different cache sets."""
    lines = -(-dtype.bytes_for(shape[3]) // CACHE_LINE) | 1
    padded = *shape[:3], lines * CACHE_LINE // dtype.bytes_for(1)
    return View.allocate(padded, dtype).channel_slice(0, shape[3])


def winograd_choices(machine: Machine, problem: Convolution) -> Iterator[Choice]:
    for winograd in _allowed_tiles(machine, problem):
        yield _choice(machine, problem, winograd)


def _choice(machine: Machine, problem: Convolution, winograd: Winograd) -> Choice:
    core, target = machine.core, problem.target
    step, positions = winograd.outputs, winograd.inputs**2
    copy = None
    if not can_read_in_place(problem):
        problem, copy = with_padded_source(core, problem)
    source = problem.source.view
    wide, tiles = _transformed(source.dtype), (-(-target.height // step), -(-target.width // step))
    sum_type = wide if wide.is_float else DType.INT32
    transformed = _scratch((target.batch, *tiles, positions * source.channels), wide)
    sums = _scratch((target.batch, *tiles, positions * target.channels), sum_type)
    shape = positions * target.channels, 1, 1, source.channels
    weights = np.broadcast_to(np.zeros((), wide), shape)
    filters = Filters(Window((1, 1)), weights, np.zeros(len(weights), sum_type))
    gemm = gemm_task(machine, Convolution(Deferred(transformed), filters, Epilogue(sums)))
    tasks = (
        _InputTransform(core, Map("", source, transformed, UNCHANGED), winograd, problem.source),
        _Products(
            core, gemm.problem, gemm.tilings, gemm.longest_strip, 0, gemm.cost, winograd, problem
        ),
        _OutputTransform(core, replace(problem, source=Deferred(sums)), winograd),
    )
    transforms = _transform_cost(machine, winograd, problem, gemm.problem)
    return Choice(tasks, copy_cost(machine, copy) + gemm.cost + transforms, copy)
