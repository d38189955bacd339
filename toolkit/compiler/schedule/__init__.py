"""The third step decides when and where: the order of bands of rows, and the buffers they fill."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from edgeq.compiler.schedule.bands import (
    Dataflow,
    Rows,
    find_runs,
    line_buffer_sizes,
    tallest_bands,
    whole_bands,
)
from edgeq.compiler.schedule.slabs import choose_runs
from edgeq.compiler.select import Choices
from edgeq.ir.graph import DType
from edgeq.kernels_neon.contract.choices import AnyTask
from edgeq.kernels_neon.contract.memory import Address, Region, View
from edgeq.kernels_neon.contract.problems import Copy, Move
from edgeq.kernels_neon.contract.program import NO_SLAB

# One of these must repay the code of a second program.
_LEAST_SAVED_BARRIERS, _LEAST_GAIN = 4, 1.005


class LineBuffer(NamedTuple):
    """Holds a few rows of a tensor in place of the whole."""

    region: Region
    skipped: int = 0  # the tensor's bytes above the buffer's first row


@dataclass(frozen=True)
class Band:
    layer: int
    task: AnyTask
    rows: range
    shifts: tuple[Copy, ...]  # first move the rows that are still needed to the buffer's top
    buffers: Mapping[Region, LineBuffer]  # by the region of the tensor that each stands for
    slab: int = NO_SLAB
    pixels: range | None = None  # that it makes, if its slab starts or stops within a row

    def locate(self, address: Address) -> Address:
        buffer = self.buffers.get(address.region)
        return Address(buffer.region, address.offset - buffer.skipped) if buffer else address


@dataclass(frozen=True)
class Schedule:
    choices: Choices
    bands: tuple[Band, ...]
    threads: int = 1  # that it was made for


def schedule(choices: Choices) -> Schedule:
    """For one thread. More can divide each of its stages."""
    flow, machine, bands = _dataflow(choices), choices.machine, list[Band]()
    for run in find_runs(flow, machine.band_bytes):
        bands += _placed(flow, run, whole_bands(flow, run, machine.line_buffer_bytes))
    return Schedule(choices, tuple(bands))


def schedule_in_slabs(plain: Schedule, band_cycles: Sequence[float]) -> Schedule | None:
    """For all of the board's cores, given what each band takes. None if that would gain little."""
    choices, machine = plain.choices, plain.choices.machine
    if machine.board.cores == 1:
        return None
    flow, bands = _dataflow(choices), list[Band]()
    cycles = dict.fromkeys(flow.tasks, 0.0)
    for band, own in zip(plain.bands, band_cycles, strict=True):
        cycles[band.task] += own
    runs, gain = choose_runs(flow, machine, [cycles[task] for task in flow.tasks])
    slabbed = {flow.tasks[index] for each in runs if each.slabs for index in each.run}
    replaced = sum(band.task in slabbed for band in plain.bands)
    if (
        replaced - sum(bool(each.slabs) for each in runs) < _LEAST_SAVED_BARRIERS
        and gain < _LEAST_GAIN
    ):
        return None
    for run, slabs, pixels in runs:
        for number, slab in enumerate(slabs):
            order = tallest_bands(flow, run, slab, machine.slab_buffer_bytes)
            for band in _placed(flow, run, order, number):
                is_cut = pixels and band.task is flow.tasks[run[-1]]
                bands.append(_cut_to(band, pixels[number]) if is_cut else band)
        if not slabs:
            bands += _placed(flow, run, whole_bands(flow, run, machine.line_buffer_bytes))
    return Schedule(choices, tuple(bands), machine.board.cores)


def _dataflow(choices: Choices) -> Dataflow:
    owners = [number for number, chosen in enumerate(choices.layers) for _ in chosen.tasks]
    tasks = [task for chosen in choices.layers for task in chosen.tasks]
    return Dataflow(
        tasks, choices.flow.outputs, owners, [choices.layers[at].block for at in owners]
    )


def _placed(
    flow: Dataflow, run: range, order: Sequence[Rows], slab: int = NO_SLAB
) -> Iterator[Band]:
    """The bands with their line buffers."""
    buffers = {
        flow.tasks[index].target.start.region: LineBuffer(Region(size))
        for index, size in line_buffer_sizes(flow, run, order).items()
    }
    for index, rows, oldest in order:
        target, shifts = flow.tasks[index].target, list[Copy]()
        if buffer := buffers.get(region := target.start.region):
            skipped, kept = target.distance(oldest), target.distance(rows.start - oldest)
            shifts += _shifts(buffer.region, skipped - buffer.skipped, kept)
            buffers = buffers | {region: LineBuffer(buffer.region, skipped)}
        yield Band(flow.layers[index], flow.tasks[index], rows, tuple(shifts), buffers, slab)


def _cut_to(band: Band, pixels: range) -> Band:
    width, rows = band.task.target.width, band.rows
    first, end = max(rows.start * width, pixels.start), min(rows.stop * width, pixels.stop)
    return replace(band, pixels=range(first, end))


def _shifts(buffer: Region, distance: int, size: int) -> Iterator[Copy]:
    """In pieces that do not overlap, since threads share each piece."""
    for at in range(0, size, distance) if distance else ():
        move = Move(Address(buffer, at + distance), Address(buffer, at), min(distance, size - at))
        yield Copy("shift", View.dense(move.target, (1, 1, 1, move.size), DType.INT8), (move,))
