"""Runs neighbouring tasks a band of rows at a time, so that large tensors never leave the cache.

A tensor that only its own run of tasks reads shrinks to a line buffer of a few rows. Before each
band the rows still needed are moved to the buffer's top, so nothing is computed twice.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from edgeq.kernels_neon.contract.choices import AnyTask
from edgeq.kernels_neon.contract.machine import MOST_BANDS, most_weights_in_bands
from edgeq.kernels_neon.contract.memory import Region, regions_in
from edgeq.kernels_neon.contract.windows import RowRead

_LARGE_TENSOR = 1 / 6  # of the last-level cache
_CROWDING_BUFFERS = 1 / 2  # likewise
_LARGEST_CUT = 3  # times the line buffers of its run
LONGEST_RUN = 32

Slab = Mapping[int, range]  # the rows that one core makes, for each task of a run


class Rows(NamedTuple):
    """Of one task's target."""

    task: int
    rows: range
    oldest: int  # the first row of the task's target that is still needed


class Dataflow:
    """Who writes and who reads each region."""

    def __init__(
        self,
        tasks: Sequence[AnyTask],
        outputs: Collection[Region],
        layers: Sequence[int],
        blocks: Sequence[int],
    ) -> None:
        self.tasks, self.outputs, self.layers, self._blocks = tasks, outputs, layers, blocks
        self.writers = Counter(task.target.start.region for task in tasks)
        self.readers: dict[Region, list[tuple[int, RowRead | None]]] = defaultdict(list)
        for index, task in enumerate(tasks):
            for read in task.reads or ():
                self.readers[read.view.start.region].append((index, read))
            for region in regions_in(task) if task.reads is None else ():
                self.readers[region].append((index, None))

    def can_join(self, run: range) -> bool:
        """Whether the run's last task reads the run's earlier results row for row."""
        task = self.tasks[run[-1]]
        if (
            task.reads is None
            or task.target.batch > 1
            or self._blocks[run[0]] != self._blocks[run[-1]]
        ):
            return False
        made = {
            self.tasks[index].target.start.region: self.tasks[index].target for index in run[:-1]
        }
        inner = [read.view for read in task.reads if read.view.start.region in made]
        return all(
            view == made[view.start.region] and self.writers[view.start.region] == 1
            for view in inner
        )

    def can_lead(self, run: range) -> bool:
        """Whether the run's first task can go into slabs with the rest, which already can."""
        first, others = self.tasks[run[0]], [self.tasks[at] for at in run[1:]]
        if first.reads is None or first.target.batch > 1 or not first.target.size:
            return False
        region, made = first.target.start.region, {task.target.start.region for task in others}
        inner = self.inner_reads(run[0], run)
        return (
            self._blocks[run[0]] == self._blocks[run[-1]]
            and region not in made
            # Another slab could overwrite what it has yet to read.
            and not any(read.view.start.region in (region, *made) for read in first.reads)
            and all(read.view == first.target and self.writers[region] == 1 for _, read in inner)
        )

    def inner_reads(self, index: int, run: range) -> list[tuple[int, RowRead]]:
        readers = self.readers[self.tasks[index].target.start.region]
        return [(at, read) for at, read in readers if index < at < run.stop and read]

    def is_private(self, index: int, run: range) -> bool:
        region = self.tasks[index].target.start.region
        readers = self.readers[region]
        is_seen = region in self.outputs or region.is_lasting
        return not is_seen and 0 < len(readers) == len(self.inner_reads(index, run))


def find_runs(flow: Dataflow, cache: int) -> Iterator[range]:
    """Stretches of tasks joined by large tensors, whose weights can stay cached together."""
    start = 0
    for index, task in enumerate(flow.tasks):
        longer = range(start, index + 2)
        most_weights = most_weights_in_bands(cache, task.target.size)
        goes_on = (
            index + 1 < len(flow.tasks)
            and len(longer) <= LONGEST_RUN
            and task.target.size > cache * _LARGE_TENSOR
            and sum(flow.tasks[at].weight_bytes for at in longer) <= most_weights
            and flow.can_join(longer[:1])
            and flow.can_join(longer)
        )
        if not goes_on:
            yield from _fitting_parts(flow, longer[:-1], cache)
            start = index + 1


def _fitting_parts(flow: Dataflow, run: range, cache: int) -> Iterator[range]:
    """A run whose lowest bands would still crowd the cache is cut at its smallest tensor.

    That tensor is then whole in memory, so it must not be much larger than the line buffers.
    """
    sizes = {at: flow.tasks[at - 1].target.size for at in run[2:-1]}
    if sizes:
        cut = min(sizes, key=sizes.__getitem__)
        lowest = whole_bands(flow, run, cache * _CROWDING_BUFFERS)
        buffers = sum(line_buffer_sizes(flow, run, lowest).values())
        if buffers > max(cache * _CROWDING_BUFFERS, sizes[cut] / _LARGEST_CUT):
            yield from _fitting_parts(flow, range(run.start, cut), cache)
            yield from _fitting_parts(flow, range(cut, run.stop), cache)
            return
    yield run


def _bands(flow: Dataflow, run: range, slab: Slab, height: int) -> list[Rows]:
    """Each task makes what its readers need for `height` more rows of the last task."""
    done = {index: slab[index].start for index in run}
    readers = {index: flow.inner_reads(index, run) for index in run}
    total = len(slab[run[-1]])
    bands = []
    for goal in (*range(height, total, height), total):
        wanted: dict[int, int] = {}
        for index in run[::-1]:
            task, rows = flow.tasks[index], slab[index]
            needs = [
                read.end(wanted[at] - 1)
                for at, read in readers[index]
                if wanted[at] > slab[at].start
            ]
            if not flow.is_private(index, run):
                needs.append(rows.start + len(rows) * goal // total)
            need = max([done[index], *needs])
            wanted[index] = min(need + (done[index] - need) % task.row_step, rows.stop)
        for index in run:
            if wanted[index] > done[index]:
                oldest = min([done[index], *(read.first(done[at]) for at, read in readers[index])])
                bands.append(Rows(index, range(done[index], wanted[index]), oldest))
                done[index] = wanted[index]
    return bands


def line_buffer_sizes(flow: Dataflow, run: range, bands: Sequence[Rows]) -> dict[int, int]:
    sizes = {index: 0 for index in run if flow.is_private(index, run)}
    for index, rows, oldest in bands:
        if index in sizes:
            size = (rows.stop - oldest) * flow.tasks[index].target.row_pitch
            sizes[index] = max(sizes[index], size)
    return sizes


def whole_bands(flow: Dataflow, run: range, buffer_bytes: float) -> list[Rows]:
    """For all rows of the run."""
    rows = {index: range(flow.tasks[index].target.height) for index in run}
    return tallest_bands(flow, run, rows, buffer_bytes)


def tallest_bands(flow: Dataflow, run: range, slab: Slab, buffer_bytes: float) -> list[Rows]:
    total = len(slab[run[-1]])
    for height in sorted({-(-total // count) for count in range(1, MOST_BANDS + 1)}, reverse=True):
        bands = _bands(flow, run, slab, height)
        if sum(line_buffer_sizes(flow, run, bands).values()) <= buffer_bytes:
            break
    return bands
