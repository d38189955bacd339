"""The samples that calibrate or test, with what must run first to give the model its state."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from edgeq.evaluate.feedback import Feedback
from edgeq.evaluate.streams import Player
from edgeq.ir.encoding import real_array
from edgeq.ir.graph import Array, Model, Tensor
from edgeq.ops.queries import multiply_accumulates
from edgeq.oracle import Kernels

Sample = Sequence[Array]  # an array for each input of the model

_MANY_PRODUCTS = 10**10  # several seconds in the reference kernels
_MOST_LANES = 4  # each holds a copy of the model


class Take(NamedTuple):
    """One sample, or all the windows of a labelled recording."""

    steps: Sequence[Sample]
    lead_in: Sequence[Sample] = ()  # those of its stream since the take before it
    is_first: bool = True  # whether state is reset before all of these

    def play(self, player: Player) -> Iterator[list[Array]]:
        """The outputs of each step."""
        for at, sample in enumerate((*self.lead_in, *self.steps)):
            outputs = player.run(sample, self.is_first and not at)
            if at >= len(self.lead_in):
                yield outputs


@dataclass(frozen=True)
class Selection:
    takes: Sequence[Take]
    labels: Sequence[int] | None = None
    feedback: Feedback = ()
    numbers: Sequence[int] = ()  # of the takes, in their data set

    @property
    def steps(self) -> int:
        return sum(len(take.steps) for take in self.takes)

    def is_worth_dividing(self, model: Model) -> bool:
        """Whether the takes are slow to play, and none goes on from another."""
        products = self.steps * sum(map(multiply_accumulates, model.main.operators))
        return products >= _MANY_PRODUCTS and all(take.is_first for take in self.takes)

    def outputs(
        self, model: Model, order: Sequence[int], kernels: Kernels
    ) -> Iterator[list[list[Array]]]:
        """Of each step, for the takes in that order. A few may be played before they are wanted."""

        def play(player: Player, at: int) -> list[list[Array]]:
            return list(self.takes[at].play(player))

        # A signal cannot stop a thread's take, so only takes of one step go to threads.
        are_short = all(len(take.lead_in) + len(take.steps) == 1 for take in self.takes)
        if not (are_short and self.is_worth_dividing(model)):
            yield from map(partial(play, Player(model, self.feedback, (), kernels)), order)
            return
        lanes = min(os.cpu_count() or 1, _MOST_LANES)
        players = [Player(model, self.feedback, (), kernels, lane) for lane in range(lanes)]
        with ThreadPoolExecutor(lanes) as pool:
            for first in range(0, len(order), lanes):
                yield from pool.map(play, players, order[first : first + lanes])

    def real_values(
        self, model: Model, watched: Sequence[Tensor], kernels: Kernels
    ) -> list[list[Array]]:
        """What the `watched` tensors hold at each step."""
        player = Player(model, self.feedback, watched, kernels)
        return [
            [real_array(tensor, player.values[tensor]) for tensor in watched]
            for take in self.takes
            for _ in take.play(player)
        ]
