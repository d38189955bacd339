"""Spares a large classifier most of its runs in LiteRT's reference kernels, which are slow.

The fast kernels round otherwise, which can tip only a close call. The reference runs the closest
first, and so shows how far the two differ. It stops at a lead far beyond any such difference.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from edgeq.evaluate.decoders import Classifier
from edgeq.ir.graph import Array

_FEWEST_SETTLED = 24
_SAFETY = 1.5  # times the largest difference that was seen
_LEAST_PROBABILITY = 1 / 512  # half a step of 8 bits

Outputs = list[Array]
Runs = Iterator[tuple[int, Outputs]]  # each sample's number, and its outputs as real values


def settle_close_calls(
    classifier: Classifier, fast: Mapping[int, Outputs], reference: Callable[[Sequence[int]], Runs]
) -> Runs:
    """Each sample's outputs: the reference's, wherever its answer might be another."""

    def logits(outputs: Outputs) -> Array:
        scores = classifier.decode(outputs)
        is_share = classifier.gives_probabilities and scores.min() >= 0
        return np.log(np.maximum(scores, _LEAST_PROBABILITY)) if is_share else scores

    def lead(outputs: Outputs, answer: int) -> float:
        scores = logits(outputs)
        return float(scores[answer] - np.delete(scores, answer).max())

    answers = {sample: int(logits(outputs).argmax()) for sample, outputs in fast.items()}
    leads = {sample: np.nan_to_num(lead(fast[sample], at)) for sample, at in answers.items()}
    order, difference = sorted(fast, key=leads.__getitem__), 0.0
    settled = reference(order)  # the leads only grow, so those that it must run come first
    for done, sample in enumerate(order):
        outputs = fast[sample]
        if done < _FEWEST_SETTLED or leads[sample] <= _SAFETY * difference:
            _, outputs = next(settled)
            change = abs(lead(outputs, answers[sample]) - leads[sample])
            difference = np.inf if np.isnan(change) else max(difference, change)
        yield sample, outputs
