"""The result of each of the compiler's steps, as lines of text."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from edgeq.compiler import CompilerStep
from edgeq.compiler.lower.problems import Layer
from edgeq.compiler.plan import Plan
from edgeq.compiler.schedule import Schedule
from edgeq.kernels_neon.contract.memory import Address, Region, View
from edgeq.kernels_neon.contract.program import NO_SLAB
from edgeq.kernels_neon.link.image import make_image


def list_step(planned: Plan, step: CompilerStep) -> Iterator[str]:
    show = _Describer()
    if step is CompilerStep.PROBLEMS:
        for layer in planned.problems.layers:
            yield _heading(layer)
            yield from (f"  {show(problem)}" for problem in layer.problems)
    elif step is CompilerStep.CHOICES:
        for number, chosen in enumerate(planned.choices.layers):
            yield f"{number} {_heading(chosen.layer)}"
            for task in chosen.tasks:
                yield f"  {task.name} -> {show(task.target)}: {show(task, 'core', 'problem')}"
    elif step is CompilerStep.SCHEDULE:
        yield from _bands(planned.schedule, show)
        if planned.in_slabs:
            yield f"On {planned.program.board.cores} threads:"
            yield from _bands(planned.in_slabs.schedule, show)
    else:
        yield from make_image(*planned.programs).assembly.expandtabs().splitlines()


def _bands(schedule: Schedule, show: "_Describer") -> Iterator[str]:
    for band in schedule.bands:
        start = band.locate(band.task.target.at(band.rows.start))
        shifted = sum(shift.target.size for shift in band.shifts)
        yield (
            f"{band.layer} {band.task.name}: rows {band.rows.start} to {band.rows.stop - 1} "
            f"at {show(start)}"
            + (f", pixels {band.pixels[0]} to {band.pixels[-1]}" if band.pixels else "")
            + f" in slab {band.slab}" * (band.slab != NO_SLAB)
            + f", after moving {shifted:,} bytes up" * bool(shifted)
        )


def _heading(layer: Layer) -> str:
    kinds = " + ".join(operator.name for operator in layer.operators)
    return f"{kinds or 'A copy of'} {layer.tensor.name.partition(';')[0]!r}"


class _Describer:
    """Numbers regions as they appear. It leaves out defaults, and the values in arrays."""

    def __init__(self) -> None:
        self._regions: dict[Region, int] = {}

    def __call__(self, value: Any, *hidden: str) -> str:
        match value:
            case Address(region, offset):
                number = self._regions.setdefault(region, len(self._regions))
                return f"{'constant' if region.data else 'region'}{number}+{offset}"
            case View():
                return f"{value.dtype}{list(value.shape)}@{self(value.start)}"
            case np.ndarray():
                return f"{value.dtype}{list(value.shape)}"
            case bytes():
                return f"{len(value)} bytes"
            case Enum():
                return value.name.lower()
            case tuple():
                return f"({', '.join(map(self, value))})"
        if not is_dataclass(value):
            return str(value)
        texts = ((f, self(getattr(value, f.name))) for f in fields(value) if f.name not in hidden)
        shown = (f"{each.name}={text}" for each, text in texts if text != self(each.default))
        return f"{type(value).__name__.lstrip('_')}({', '.join(shown)})"
