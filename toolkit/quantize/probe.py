"""How far a mix of precisions moves the outputs, on a few of the samples that calibrated.

It runs LiteRT's fast kernels, since it only steers the search. The judge has the last word.
"""

import math
from dataclasses import replace

import numpy as np

from edgeq.errors import ModelError
from edgeq.evaluate.feedback import results_of
from edgeq.ir.graph import Array, Model
from edgeq.ops.queries import multiply_accumulates
from edgeq.oracle import fastest_kernels
from edgeq.quantize.channels import Pooling, RealRecord
from edgeq.quantize.output_kinds import output_kinds
from edgeq.quantize.precisions import Choices, Precision
from edgeq.quantize.quantizer import Quantizer
from edgeq.quantize.takes import Selection

_PRODUCTS_PER_TRIAL = 4e9
_FEWEST_STEPS = 6
_MANY_PLACES, _FAINT = 256, 0.1


class Probe:
    def __init__(self, quantizer: Quantizer, pooling: Pooling, effort: int = 1) -> None:
        """With more `effort`, it takes that many times as many samples."""
        assert quantizer.samples
        self._quantizer, self._pooling = quantizer, pooling
        model, tail = quantizer.model, quantizer.tail
        self._samples = few_samples(model, quantizer.samples, effort)
        results = [model.main.outputs[at] for at in results_of(model, self._samples.feedback)]
        self._watched = [each for each in results if each not in tail.outputs] + tail.sources
        shown = Model([replace(model.main, outputs=self._watched)])
        forms = quantizer.forms
        self.floats = {op: Precision.FLOAT for op in forms if Precision.FLOAT in forms[op]}
        widest = self._draft({})
        self._kernels = fastest_kernels(widest)
        steps = self._run(widest)
        self._records = []
        for at, kind in enumerate(output_kinds(shown)):
            values = [step[at] for step in steps]
            # A model that picks its detections finds the same if a neighbour gets the high score.
            is_sorted = self._watched[at] in tail.sources and all(map(_are_scores, values))
            self._records.append(RealRecord(replace(kind, is_sorted=kind.is_sorted or is_sorted)))
            for each in values:
                self._records[-1].add(each)

    def error(self, choices: Choices) -> float:
        """Of the worst output, as a share of its variation, and at most 1.

        Operators that `choices` leaves out are in float, or as the original has them.
        """
        try:
            steps = self._run(self._draft(choices))
        except ModelError:  # XNNPACK refuses some scales, and would do so for the user too
            return 1
        shares = [0.0]
        for at, record in enumerate(self._records):
            values = [record.select(sample, step[at]) for sample, step in enumerate(steps)]
            shares.append(record.damage(values, self._pooling).share)
        return min(max(shares), 1)

    def _draft(self, choices: Choices) -> Model:
        return self._quantizer.draft({**self.floats, **choices}, lambda *_: None, self._watched)

    def _run(self, model: Model) -> list[list[Array]]:
        return self._samples.real_values(model, self._watched, self._kernels)


def _are_scores(values: Array) -> bool:
    """Whether they are probabilities for many places, few of which hold anything."""
    is_share = values.size >= _MANY_PLACES and values.min() >= 0 and values.max() <= 1
    return bool(is_share and np.median(values) < _FAINT)


def few_samples(model: Model, samples: Selection, effort: int = 1) -> Selection:
    takes, feedback = samples.takes, samples.feedback
    products = sum(map(multiply_accumulates, model.main.operators))
    steps = effort * max(_FEWEST_STEPS, _PRODUCTS_PER_TRIAL / max(products, 1))
    played = sum(len(take.lead_in) + len(take.steps) for take in takes)
    count = min(math.ceil(len(takes) * steps / played), len(takes))
    if feedback or model.keeps_state:  # a take may go on from the one before
        return Selection(takes[:count], feedback=feedback)
    return Selection([takes[at * len(takes) // count] for at in range(count)])
