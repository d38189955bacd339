"""How a problem can be computed. A choice holds no code and no packed weights yet."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

from edgeq.boards.cores import Core
from edgeq.kernels_neon.contract.memory import Address, View
from edgeq.kernels_neon.contract.problems import Map, Pad
from edgeq.kernels_neon.contract.program import Stage
from edgeq.kernels_neon.contract.windows import RowRead


@dataclass(frozen=True)
class Cost:
    """Estimated cycles on one core of the board."""

    computing: float = 0
    streaming: float = 0  # spent waiting for what is not in the first cache

    @property
    def cycles(self) -> float:
        return self.computing + self.streaming

    def __add__(self, other: Cost) -> Cost:
        return Cost(self.computing + other.computing, self.streaming + other.streaming)

    def __mul__(self, times: float) -> Cost:
        return Cost(self.computing * times, self.streaming * times)


UNPRICED = Cost()


class _HasTarget(Protocol):
    @property
    def target(self) -> View: ...


_Problem = TypeVar("_Problem", bound=_HasTarget, covariant=True)


@dataclass(frozen=True, eq=False)
class Task(ABC, Generic[_Problem]):
    """One kind of kernel over one target. Its subclass and fields hold all that was decided."""

    core: Core
    problem: _Problem

    @property
    def name(self) -> str:
        """Of its kernel, as reports show it. By default, its problem's label."""
        return str(vars(self.problem)["label"])

    @abstractmethod
    def stages(self, rows: range) -> list[Stage]:
        """Generates the code for these rows of the target, and packs the weights once."""

    def stages_for(self, threads: int) -> list[Stage]:
        """All rows, in units that so many threads can divide evenly between cache lines."""
        return self.stages(range(self.target.height))

    @property
    def takes_any_pixels(self) -> bool:
        """Whether it can start and stop within a row."""
        return False

    def pixel_stages(self, pixels: range) -> list[Stage]:
        """Only of a task that takes any pixels. They are counted row after row."""
        raise NotImplementedError

    def shared_lines(self, threads: int, planned_for: int) -> int:
        """Roughly how many two threads write, if so many divide `stages_for(planned_for)`."""
        return 0

    def start_up(self) -> Stage:
        """The jobs that prepare its weights, once for all inferences."""
        return []

    @property
    def target(self) -> View:
        return self.problem.target

    @property
    def reads(self) -> tuple[RowRead, ...] | None:
        """None if only all rows at once can be made."""
        return None

    @property
    def row_step(self) -> int:
        """It works best on multiples of this many rows."""
        return 1

    @property
    def weight_bytes(self) -> int:
        return 0

    @property
    def macs(self) -> int:
        return 0

    @property
    def awaited_weights(self) -> int:
        """The bytes of weights that it uses only once, so that it goes as fast as they arrive."""
        return 0

    def packed_weights(self) -> Address:
        """Only of a task with awaited weights."""
        raise NotImplementedError

    def prefetching(self, later: LaterWeights) -> Self | None:
        """The same task, which meanwhile brings these into the cache. None if it cannot."""
        return None

    def explain(self) -> str:
        """Why it was chosen. That may need the packed weights."""
        return ""


AnyTask = Task[_HasTarget]


class LaterWeights(NamedTuple):
    """The first `size` bytes of a later task's."""

    task: AnyTask
    size: int


@dataclass(frozen=True)
class Choice:
    tasks: tuple[AnyTask, ...]
    cost: Cost = UNPRICED  # of all its tasks; a problem's only choice needs none
    # These run first, in this order, and are reported as layers of their own.
    input_copy: Task[Map | Pad] | None = None  # carries out what was deferred
    helper: AnyTask | None = None  # rearranges the input
