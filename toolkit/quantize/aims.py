"""How much error at the outputs a model can bear, which depends on what the outputs are for."""

import math
from typing import NamedTuple

from edgeq.evaluate.decoders import Classifier, Decoder, Detector, Segmenter
from edgeq.quantize.channels import Pooling

_SHORTEST_EMBEDDING = 64
_MARGIN = 0.8  # the test samples fare worse than those that calibrated


class Aim(NamedTuple):
    error: float  # as `Probe.error` gives it
    pooling: Pooling = Pooling.WORST


def aim_for(
    decoder: Decoder | None, by_answers: bool, by_task: bool, max_drop: float | None, bits: int
) -> Aim:
    """The usual aim of a task costs about one point of its measure, or of the cosine."""
    if max_drop is not None and not (by_answers or by_task):
        return Aim(_MARGIN * max_drop / 100)
    usual = _usual(decoder, by_answers)
    # A task loses in proportion to the squared error. Who asks for 7 bits takes steps twice as big.
    factor = 2 ** (8 - bits) if max_drop is None else math.sqrt(max_drop)
    return usual._replace(error=usual.error * factor)


def _usual(decoder: Decoder | None, by_answers: bool) -> Aim:
    match decoder:
        case Classifier() if by_answers:
            return Aim(0.2, Pooling.WHOLE)
        case Classifier(gives_probabilities=False) if decoder.classes >= _SHORTEST_EMBEDDING:
            return Aim(0.14)
        case Detector():
            return Aim(0.13, Pooling.MEAN)
        case Segmenter():
            return Aim(0.1)
    return Aim(0.035)  # nothing is known that would forgive an error
