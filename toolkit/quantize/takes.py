"""The samples that calibrate or test, with what must run first to give the model its state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgeq.evaluate.feedback import Feedback
from edgeq.evaluate.streams import Player
from edgeq.ir.encoding import real_array
from edgeq.ir.graph import Array, Model, Tensor
from edgeq.oracle import Kernels

Sample = Sequence[Array]  # an array for each input of the model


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
