"""Gives each core a slab of rows through several layers, so that the cores seldom meet.

A tensor that only its own run of tasks reads stays in each slab's line buffer. Where a window
reaches across a cut, both slabs compute the rows that it needs, and neither waits for the other.
Longer runs so repeat more work, and shorter ones pass more barriers and more bytes between cores.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from edgeq.compiler.schedule.bands import (
    LONGEST_RUN,
    Dataflow,
    Slab,
    find_runs,
    line_buffer_sizes,
    whole_bands,
)
from edgeq.kernels_neon.contract.choices import AnyTask
from edgeq.kernels_neon.contract.machine import CACHE_LINE, Machine

_LEAST_CYCLES_FOR_A_THREAD = 4000  # as in runtime/rounds.c
# On a busy board each barrier waits for whichever core was interrupted. So one is worth a share of
# the inference, between what it takes on an idle board and about the length of an interrupt.
_BARRIER_SHARE, _CHEAPEST_BARRIER, _DEAREST_BARRIER = 0.02, 1500, 15000
_UNEVEN_SHARES = 1.04  # where the runtime cuts a stage by its estimates
_HANDOVER_CYCLES = 60  # for a line that another core had
_SHARING_CYCLES = 400  # for a line that goes to and fro, as two cores write it
_BAND_CYCLES = 800  # to fetch and start a task's kernels once more
_SHIFTED_BYTES_A_CYCLE = 4
_IDLE_PIXELS, _SHORT_STEP = 0.5, 1 / 3  # what a last tile wastes, and a row that a step lacks
_HIDING_WEIGHTS = 0.25  # the share of computing that can hide the wait for weights
# The room that bytes take in the last level, as other rounds' lines linger there.
_TENSOR_CROWDING, _BUFFER_CROWDING = 2.5, 1.5
_OVERLAP = 1.4  # of computing and DRAM, as a norm: 1 adds the two, infinity takes the longer


class SharedRun(NamedTuple):
    """Tasks in slabs, between two barriers. Without slabs, the runtime divides each band."""

    run: range
    slabs: tuple[Slab, ...] = ()
    pixels: tuple[range, ...] = ()  # of the last task, where its rows would divide unevenly


def choose_runs(
    flow: Dataflow, machine: Machine, cycles: Sequence[float]
) -> tuple[list[SharedRun], float]:
    """The quickest way through all tasks, and how many times as quick it is as one thread's order.

    Each task takes so many `cycles` on one core.
    """
    cores = machine.board.cores
    prices = _Prices(flow, machine, cycles, cores)
    banded = {run.stop: run for run in find_runs(flow, machine.band_bytes)}
    best = [(0.0, SharedRun(range(0)))]  # up to each task: the cycles, and the last run
    for stop in range(1, len(flow.tasks) + 1):
        alone = range(stop - 1, stop)
        divided = map(SharedRun, dict.fromkeys((alone, banded.get(stop, alone))))
        offers = [*divided, *_runs_in_slabs(flow, stop, cores)]
        if pixels := _even_pixels(flow.tasks[stop - 1], cores):
            offers += _runs_in_slabs(flow, stop, cores, pixels)
        totals = ((best[each.run.start][0] + prices.of(each), each) for each in offers)
        best.append(min(totals, key=lambda pair: pair[0]))
    chosen, stop = [], len(flow.tasks)
    while stop:
        chosen.append(best[stop][1])
        stop = chosen[-1].run.start
    plain = _Prices(flow, machine, cycles, 1)
    without_slabs = sum(plain.of(SharedRun(run)) for run in banded.values())
    return chosen[::-1], without_slabs / max(best[-1][0], 1)


def _even_pixels(task: AnyTask, count: int) -> tuple[range, ...]:
    """Empty where the task needs whole rows, or those serve as well."""
    pixels = task.target.pixels
    if not task.takes_any_pixels or task.target.height % count == 0 or pixels < count:
        return ()
    return tuple(range(pixels * at // count, pixels * (at + 1) // count) for at in range(count))


def _runs_in_slabs(
    flow: Dataflow, stop: int, count: int, pixels: tuple[range, ...] = ()
) -> Iterator[SharedRun]:
    """Ever longer ones that end before `stop`, in `count` slabs."""
    slabs: tuple[Slab, ...] = ({},) * count
    for start in range(max(stop - LONGEST_RUN, 0), stop)[::-1]:
        run, width = range(start, stop), flow.tasks[start].target.width
        if not flow.can_lead(run):
            return
        if pixels and len(run) == 1:
            rows = [range(own.start // width, -(-own.stop // width)) for own in pixels]
        elif not (rows := _first_rows(flow, run, slabs)):
            return
        slabs = tuple({start: own, **slab} for own, slab in zip(rows, slabs, strict=True))
        yield SharedRun(run, slabs, pixels)


def _first_rows(flow: Dataflow, run: range, slabs: Sequence[Slab]) -> list[range]:
    """Each slab's rows of the run's first task. Empty if the slabs would depend on each other."""
    task, readers = flow.tasks[run.start], flow.inner_reads(run.start, run)
    height, tile = task.target.height, max((read.sharing for read in task.reads or ()), default=1)
    if readers:
        rows = [
            range(
                min(read.first(slab[at].start) for at, read in readers) // tile * tile,
                max(read.end(slab[at].stop - 1) for at, read in readers),
            )
            for slab in slabs
        ]
    else:
        tiles, count = -(-height // tile), len(slabs)
        cuts = (min(-(-tiles * at // count) * tile, height) for at in range(count + 1))
        rows = [range(*pair) for pair in pairwise(cuts)]
    is_partition = [0, *(own.stop for own in rows)] == [*(own.start for own in rows), height]
    return rows if all(rows) and (is_partition or flow.is_private(run.start, run)) else []


class _Prices:
    """Estimated cycles of a run on all cores, in a program that is planned for so many."""

    def __init__(
        self, flow: Dataflow, machine: Machine, cycles: Sequence[float], planned_for: int
    ) -> None:
        self._planned_for = planned_for
        self._flow, self._machine, self._cycles = flow, machine, cycles
        self._weights = sum(task.weight_bytes for task in flow.tasks)
        worth = _BARRIER_SHARE * sum(cycles) / machine.board.cores
        self._barrier = min(max(worth, _CHEAPEST_BARRIER), _DEAREST_BARRIER)

    def of(self, offer: SharedRun) -> float:
        flow, run = self._flow, offer.run
        tasks = [flow.tasks[at] for at in run]
        made = {task.target.start.region for task in tasks}
        views = {read.view for task in tasks for read in task.reads or ()}
        read = sum(view.size for view in views if view.start.region not in made)
        written = sum(flow.tasks[at].target.size for at in run if not flow.is_private(at, run))
        weights = sum(task.weight_bytes for task in tasks)
        if offer.slabs:
            slabs = zip_longest(offer.slabs, offer.pixels)
            work, buffers = max(self._slab(run, slab, pixels) for slab, pixels in slabs)
            buffers *= len(offer.slabs)
        else:
            work, buffers = self._divided(run)
        footprint = _TENSOR_CROWDING * (read + written) + buffers + weights
        waiting = self._machine.dram_cycles(read, written, footprint)
        inner = sum(task.target.size for task in tasks) - written
        waiting += self._machine.dram_cycles(inner, inner, _BUFFER_CROWDING * buffers + weights)
        return float((work**_OVERLAP + waiting**_OVERLAP) ** (1 / _OVERLAP))

    def _divided(self, run: range) -> tuple[float, float]:
        """Its cycles, and the bytes of its line buffers."""
        bands = whole_bands(self._flow, run, self._machine.line_buffer_bytes)
        counts = Counter(band.task for band in bands)
        cycles = sum(self._divided_task(index, count) for index, count in counts.items())
        return cycles, sum(line_buffer_sizes(self._flow, run, bands).values())

    def _divided_task(self, index: int, bands: int) -> float:
        """Its cuts fall elsewhere than its neighbours', so its lines change hands."""
        cycles, task, cores = (
            self._cycles[index],
            self._flow.tasks[index],
            self._machine.board.cores,
        )
        threads = min(cycles / bands // _LEAST_CYCLES_FOR_A_THREAD, cores)
        touched = task.target.size + sum(read.view.size for read in task.reads or ())
        if threads < 2:
            return cycles + touched / CACHE_LINE * _HANDOVER_CYCLES / cores
        if task.target.pitch % CACHE_LINE:  # a cut through the channels divides lines
            touched += task.target.size
        shared = cycles * _UNEVEN_SHARES + touched / CACHE_LINE * _HANDOVER_CYCLES
        shared += task.shared_lines(int(threads), self._planned_for) * _SHARING_CYCLES
        return shared / threads + bands * self._barrier

    def _slab(self, run: range, slab: Slab, pixels: range | None) -> tuple[float, float]:
        """Its cycles, and the bytes of its line buffers."""
        flow, machine = self._flow, self._machine
        whole = kept = least = 0
        for at in run:
            if flow.is_private(at, run):
                pitch, readers = flow.tasks[at].target.row_pitch, flow.inner_reads(at, run)
                whole += len(slab[at]) * pitch
                kept += max(max(read.span - read.stride for _, read in readers), 0) * pitch
                step = max(
                    flow.tasks[index].row_step // read.sharing * read.stride
                    for index, read in readers
                )
                least += min(max(step, flow.tasks[at].row_step), len(slab[at])) * pitch
        room = max(machine.slab_buffer_bytes - kept, least, 1)
        bands = max(math.ceil((whole - kept) / room), 1)
        weights = sum(flow.tasks[at].weight_bytes for at in run)
        again = len(run) * _BAND_CYCLES + machine.streaming_cycles(weights, weights + room)
        cycles = sum(self._rows(at, slab[at]) for at in run[:-1])
        cycles += self._rows(run[-1], slab[run[-1]], pixels)
        cycles += (bands - 1) * (again + kept / _SHIFTED_BYTES_A_CYCLE)
        return cycles + self._barrier, kept + (whole - kept) / bands

    def _rows(self, index: int, rows: range, pixels: range | None = None) -> float:
        """A step that is not full takes more than its share. Few rows wait for their weights."""
        task = self._flow.tasks[index]
        spare = -len(rows) % task.row_step * _SHORT_STEP
        spare += bool(task.macs) * _IDLE_PIXELS / task.target.width
        made = len(pixels) / task.target.width if pixels else len(rows)
        cycles = self._cycles[index] * (made + spare) / task.target.height
        fetching = self._machine.common_weight_cycles(task.weight_bytes, self._weights)
        return cycles + max(fetching - _HIDING_WEIGHTS * cycles, 0)
