"""The order in which a kernel visits the input bytes under one window."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from edgeq.kernels_neon.contract.grids import pieces
from edgeq.kernels_neon.contract.memory import View
from edgeq.kernels_neon.contract.windows import Window

VECTOR_BYTES = 16
_TRIP_BYTES = 32


class Chunk(NamedTuple):
    """Neighbouring bytes of a window, which one load takes from each pixel."""

    offset: int  # in the input
    k: int  # its first byte in a row of the weight matrix
    size: int

    @property
    def load_width(self) -> int:
        return VECTOR_BYTES if self.size > VECTOR_BYTES // 2 else VECTOR_BYTES // 2

    def moved(self, distance: int, columns: int) -> Chunk:
        return Chunk(self.offset + distance, self.k + columns, self.size)


class Step(NamedTuple):
    """One round of multiplies over a tile. It takes a few of a chunk's bytes for each channel."""

    chunk: Chunk
    number: int  # among the chunk's steps


Group = tuple[Step, ...]  # steps whose products are summed in int16


@dataclass(frozen=True)
class Repeat:
    trips: int
    distance: int  # in the input, from one trip to the next
    columns: int
    body: DepthLoop
    is_summed_apart: bool = False  # each trip has sums of its own, which are added to wider ones


DepthLoop = tuple["Group | Repeat", ...]


class Stepping(Protocol):
    @property
    def group(self) -> int:
        """How many steps are summed together."""

    @property
    def most_unrolled_steps(self) -> int: ...

    @property
    def longest_sum(self) -> float: ...

    def steps_for(self, size: int) -> int: ...


class _Level(NamedTuple):
    length: int
    distance: int
    columns: int


def each_group(loop: DepthLoop) -> Iterator[Group]:
    for node in loop:
        if isinstance(node, Repeat):
            body = list(each_group(node.body))
            for trip in range(node.trips):
                move = trip * node.distance, trip * node.columns
                for group in body:
                    yield tuple(Step(chunk.moved(*move), number) for chunk, number in group)
        else:
            yield node


def step_count(loop: DepthLoop) -> int:
    return sum(n.trips * step_count(n.body) if isinstance(n, Repeat) else len(n) for n in loop)


def chunk_count(loop: DepthLoop) -> int:
    return sum(
        n.trips * chunk_count(n.body) if isinstance(n, Repeat) else sum(not it.number for it in n)
        for n in loop
    )


def part_count(loop: DepthLoop) -> int:
    """Of its sum. It is 0 unless the sum is too long to be taken whole."""
    repeats = (node for node in loop if isinstance(node, Repeat))
    return sum(node.trips * (node.is_summed_apart or part_count(node.body)) for node in repeats)


def plan_depth_loop(window: Window, source: View, stepping: Stepping) -> DepthLoop:
    run, group = source.pixel_bytes, stepping.group
    levels = [
        _Level(window.size[0], window.dilation[0] * source.row_pitch, window.size[1] * run),
        _Level(window.size[1], window.dilation[1] * source.pitch, run),
    ]
    levels = [level for level in levels if level.length > 1]
    while levels and levels[-1].distance == run:
        run *= levels.pop().length
    whole_steps = stepping.steps_for(VECTOR_BYTES)
    trip_bytes = max(_TRIP_BYTES, math.lcm(group, whole_steps) // whole_steps * VECTOR_BYTES)

    def chunks(first: int, end: int) -> list[Chunk]:
        return [
            Chunk(at, at, min(VECTOR_BYTES, end - at)) for at in range(first, end, VECTOR_BYTES)
        ]

    def grouped(items: Sequence[Chunk]) -> DepthLoop:
        steps = [Step(c, number) for c in items for number in range(stepping.steps_for(c.size))]
        return tuple(tuple(steps[at : at + group]) for at in range(0, len(steps), group))

    def count(levels: Sequence[_Level]) -> int:
        steps = run // VECTOR_BYTES * whole_steps + stepping.steps_for(run % VECTOR_BYTES)
        return steps * math.prod(level.length for level in levels)

    def trips_through(first: int, end: int) -> tuple[Repeat, DepthLoop]:
        """The whole trips through a part of the run, and the remainder."""
        trips, body = (end - first) // trip_bytes, grouped(chunks(first, first + trip_bytes))
        remainder = grouped(chunks(first + trips * trip_bytes, end))
        return Repeat(trips, trip_bytes, trip_bytes, body), remainder

    def loop(levels: Sequence[_Level]) -> DepthLoop:
        if count(levels) <= stepping.most_unrolled_steps or (not levels and run < 2 * trip_bytes):
            items = chunks(0, run)
            for length, distance, columns in levels[::-1]:
                items = [c.moved(i * distance, i * columns) for i in range(length) for c in items]
            return grouped(items)
        if levels:
            return (Repeat(*levels[0], loop(levels[1:])),)
        # The remainder goes first, where it can start the sums instead of adding to them.
        trips, remainder = trips_through(0, run)
        return *remainder, trips

    def in_parts(levels: Sequence[_Level]) -> DepthLoop:
        if levels:
            fits = count(levels[1:]) <= stepping.longest_sum
            return (Repeat(*levels[0], (loop if fits else in_parts)(levels[1:]), fits),)
        parts = math.ceil(count(()) / stepping.longest_sum)
        size, nodes = -(-run // (parts * trip_bytes)) * trip_bytes, []
        for first, repeats, length in pieces(run, size):
            trips, remainder = trips_through(first, first + length)
            nodes.append(
                Repeat(repeats, length, length, (*[trips][: trips.trips], *remainder), True)
            )
        return tuple(nodes)

    return loop(levels) if count(levels) <= stepping.longest_sum else in_parts(levels)
