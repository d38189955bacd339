"""Transposed convolution, as one small convolution for each phase of the stride."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from edgeq.kernels_neon.contract.choices import Choice
from edgeq.kernels_neon.contract.machine import Machine
from edgeq.kernels_neon.contract.memory import Shape
from edgeq.kernels_neon.contract.problems import Convolution, Deferred, TransposedConvolution
from edgeq.kernels_neon.contract.program import Stage
from edgeq.kernels_neon.contract.windows import Padding, Window
from edgeq.kernels_neon.conv.gemm.parts import TaskInParts
from edgeq.kernels_neon.conv.gemm.task import gemm_task
from edgeq.kernels_neon.conv.task import copy_cost, with_padded_source


class Phase(NamedTuple):
    """Along one axis: these outputs are a plain convolution of those inputs with those taps."""

    outputs: range
    inputs: range  # may reach into padding
    taps: range  # of the filter, backwards; one past its end stands for zero


def _phases(outputs: int, size: int, stride: int, cropped: int) -> list[Phase]:
    result = []
    for first in range(min(stride, outputs)):
        last_input, first_tap = divmod(first + cropped, stride)
        taps = range(first_tap, size, stride)[::-1] or range(size, size + 1)
        made = range(first, outputs, stride)
        result.append(Phase(made, range(last_input - len(taps) + 1, last_input + len(made)), taps))
    return result


def _padding_for(rows: list[Phase], columns: list[Phase], shape: Shape) -> Padding:
    amounts = []
    for along, size in ((rows, shape[1]), (columns, shape[2])):
        amounts.append(max(0, *(-phase.inputs.start for phase in along)))
        amounts.append(max(0, *(phase.inputs.stop - size for phase in along)))
    return Padding(*amounts)


@dataclass(frozen=True, eq=False)
class _PhasesTask(TaskInParts):
    reads, weight_bytes = None, 0  # it does not run in bands

    @property
    def name(self) -> str:
        return self.named(f"{len(self.parts)} phases of {self.parts[0].name}")

    @property
    def macs(self) -> int:
        return sum(phase.macs for phase in self.parts)

    def sums(self, rows: range) -> Stage:
        return [job for each in self.parts for job in each.sums(range(each.target.height))]


def transposed_choice(machine: Machine, problem: TransposedConvolution) -> Choice:
    filters, epilogue, window = problem.filters, problem.epilogue, problem.filters.window
    axes = list(
        map(_phases, problem.target.shape[1:3], window.size, window.stride, problem.cropped)
    )
    padding = _padding_for(
        axes[0], axes[1], problem.source.padding.around(problem.source.view.shape)
    )
    padded, copy = with_padded_source(machine.core, problem, padding)
    with_zeros, tasks = np.pad(filters.weights, ((0, 0), (0, 1), (0, 1), (0, 0))), []
    for down, across in product(*axes):
        weights = with_zeros[:, down.taps][:, :, across.taps]
        part = replace(filters, window=Window(weights.shape[1:3]), weights=weights)
        rows, columns = (
            range(phase.inputs.start + before, phase.inputs.stop + before)
            for phase, before in ((down, padding.top), (across, padding.left))
        )
        made = down.outputs, across.outputs
        residual = epilogue.residual and epilogue.residual.pixel_slice(*made)
        target = epilogue.target.pixel_slice(*made)
        ending = replace(epilogue, target=target, residual=residual, table=None)
        source = Deferred(padded.source.view.pixel_slice(rows, columns))
        tasks.append(gemm_task(machine, Convolution(source, part, ending)))
    cost = sum((task.cost for task in tasks), copy_cost(machine, copy))
    return Choice((_PhasesTask(machine.core, padded, tuple(tasks)),), cost, copy)
