"""Fills the lanes of a layer that has very few output channels with neighbouring pixels.

A run of pixels becomes one pixel with more channels. Its window covers all of theirs, and has zeros
where a pixel's own does not reach.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgeq.kernels_neon.contract.choices import Cost
from edgeq.kernels_neon.contract.convolution import Epilogue, Filters
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.machine import Machine
from edgeq.kernels_neon.contract.memory import View
from edgeq.kernels_neon.contract.problems import Convolution, Deferred
from edgeq.kernels_neon.contract.program import Stage
from edgeq.kernels_neon.contract.steps import Binary, Step
from edgeq.kernels_neon.contract.windows import Window
from edgeq.kernels_neon.conv.gemm.parts import TaskInParts
from edgeq.kernels_neon.conv.gemm.task import gemm_task

_LEAST_RUNS_IN_A_ROW = 2


@dataclass(frozen=True, eq=False)
class FoldedTask(TaskInParts):
    """One part makes the whole runs of each row, and another any pixels after them."""

    pixels: int  # in a run

    @property
    def name(self) -> str:
        window, tiling = self.problem.filters.window, self.parts[0].tilings[0]
        return self.named(f"gemm {window} {tiling} folded by {self.pixels}")

    @property
    def cost(self) -> Cost:
        return sum((part.cost for part in self.parts), Cost())

    def explain(self) -> str:
        return f"{self.pixels} pixels share each window; {super().explain()}"

    def sums(self, rows: range) -> Stage:
        return [job for part in self.parts for job in part.sums(rows)]


def folded_tasks(machine: Machine, problem: Convolution) -> Iterator[FoldedTask]:
    """The problem's source is in memory. A run fills one vector of sums, or two."""
    lanes = 8 if problem.source.view.dtype is DType.FLOAT16 else 4
    channels, width = problem.target.channels, problem.target.width
    if 2 * channels > lanes or not _can_fold(machine, problem):
        return
    plain = replace(problem, filters=replace(problem.filters, stored=None, quanta=None))
    for pixels in (lanes // channels, 2 * lanes // channels):
        if width >= _LEAST_RUNS_IN_A_ROW * pixels:
            end = width - width % pixels
            runs = (range(end), pixels), (range(end, width), 1)
            parts = (gemm_task(machine, _folded(plain, *run)) for run in runs if run[0])
            yield FoldedTask(machine.core, problem, tuple(parts), pixels)


def _can_fold(machine: Machine, problem: Convolution) -> bool:
    """Only windows that overlap gain. A zero weight would turn a neighbour's infinity into NaN."""
    filters, epilogue, source = problem.filters, problem.epilogue, problem.source.view
    window, results = filters.window, (epilogue.target, epilogue.residual)
    return (
        window.size[1] > window.stride[1]
        and window.dilation[1] == 1
        and filters.weights.shape[3] == source.channels
        and all(view.pitch == view.pixel_bytes for view in results if view)
        and not epilogue.pixel_terms
        and (machine.fast_math or not source.dtype.is_float)
    )


def _folded(problem: Convolution, columns: range, pixels: int) -> Convolution:
    """These columns of the result, in runs of so many pixels."""
    source, filters = problem.source.view, problem.filters
    read = range(columns.start * filters.window.stride[1], source.width)
    return Convolution(
        Deferred(source.pixel_slice(range(source.height), read)),
        _folded_filters(filters, pixels),
        _folded_epilogue(problem.epilogue, columns, pixels),
    )


def _folded_filters(filters: Filters, pixels: int) -> Filters:
    down, across = filters.window.stride
    margins = ((at * across, (pixels - 1 - at) * across) for at in range(pixels))
    weights = np.concatenate(
        [np.pad(filters.weights, ((0, 0), (0, 0), margin, (0, 0))) for margin in margins]
    )
    window = Window(weights.shape[1:3], (down, pixels * across), filters.window.dilation)
    return replace(filters, window=window, weights=weights, bias=np.tile(filters.bias, pixels))


def _folded_epilogue(epilogue: Epilogue, columns: range, pixels: int) -> Epilogue:
    def in_runs(view: View) -> View:
        shape = view.batch, view.height, len(columns) // pixels, view.channels * pixels
        return replace(
            view, start=view.at(0, columns.start), shape=shape, pitch=view.pitch * pixels
        )

    def for_each_pixel(step: Step) -> Step:
        if isinstance(step, Binary) and step.operand is not None and step.operand.size > 1:
            return replace(step, operand=np.tile(step.operand, pixels))
        return step

    scaling = epilogue.scaling
    return replace(
        epilogue,
        target=in_runs(epilogue.target),
        residual=epilogue.residual and in_runs(epilogue.residual),
        scaling=scaling and replace(scaling, multipliers=np.tile(scaling.multipliers, pixels)),
        steps=tuple(map(for_each_pixel, epilogue.steps)),
        wide_steps=tuple(map(for_each_pixel, epilogue.wide_steps)),
        table=None,
    )
