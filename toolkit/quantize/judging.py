"""Runs a quantized model against its original, on LiteRT's reference kernels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from edgeq.evaluate.decoders import real_outputs
from edgeq.evaluate.decoders.classifier import Classifier, find_classifier
from edgeq.evaluate.feedback import results_of
from edgeq.evaluate.measures.embedding import Cosine
from edgeq.evaluate.top1 import NO_ANSWER, answer, top1
from edgeq.ir.graph import Array, Model
from edgeq.oracle import Kernels, fastest_kernels
from edgeq.quantize.calibration import Tick
from edgeq.quantize.channels import RUINOUS_ERROR, IndexRecord, RealRecord
from edgeq.quantize.close_calls import Runs, settle_close_calls
from edgeq.quantize.losses import Loss, changed_answers, top1_loss
from edgeq.quantize.output_kinds import output_kinds
from edgeq.quantize.takes import Selection


class Judge:
    """Holds what the original gives on the test samples."""

    def __init__(self, original: Model, test: Selection, tick: Tick) -> None:
        """State that is fed back is not judged, but only what it does to the other outputs."""
        self._test, self._tick = test, tick
        self._outputs = results_of(original, test.feedback)
        kinds = [kind for at, kind in enumerate(output_kinds(original)) if at in self._outputs]
        self._records = [(IndexRecord if kind.is_index else RealRecord)(kind) for kind in kinds]
        self._order: Sequence[int] = range(len(test.takes))
        self._list = find_classifier(original, test.feedback)  # of scores, or an embedding
        self._lists: dict[int, list[Array]] = {}
        runs = self._run(original, "testing the original")
        # Only a classifier's may come in another order, and they are small.
        for sample, outputs in sorted(runs, key=lambda run: run[0]) if self._list else runs:
            self._note(sample, outputs)

    @property
    def outputs_vary(self) -> bool:
        """Whether the original's outputs differ between samples. If not, a constant would pass."""
        return any(record.varies for record in self._records)

    def measure(self, model: Model, limit: float = np.inf) -> list[Loss]:
        """The loss by the main measure, and then by any that guard against what it misses.

        It may stop once the main drop is sure to pass `limit`. The figures are then partial.
        """
        selected, angles = [], []
        cosine = self._list and Cosine(self._list.place, self._lists.__getitem__)
        for sample, outputs in self._run(model, "testing"):
            selected.append(self._select(sample, outputs))
            angles += [cosine.mark(sample, outputs)] if cosine else []
        likeness = cosine.score(angles).value if cosine else None
        return [replace(self._output_error(selected), cosine=likeness)]

    def _note(self, sample: int, outputs: list[Array]) -> None:
        for record, at in zip(self._records, self._outputs, strict=True):
            record.add(outputs[at])
        if self._list:
            self._lists[sample] = outputs

    def _select(self, sample: int, outputs: list[Array]) -> list[Array]:
        places = zip(self._records, self._outputs, strict=True)
        return [record.select(sample, outputs[at]) for record, at in places]

    def _output_error(self, selected: list[list[Array]]) -> Loss:
        damages = [
            (record.damage([each[at] for each in selected]), record.kind.name)
            for at, record in enumerate(self._records)
        ]
        (share, axis, channel), name = max(damages, key=lambda pair: pair[0].share)
        figures = len(selected), 100 * min(share, 1.0), RUINOUS_ERROR
        return Loss("output_error", *figures, output=name, axis=axis, channel=channel)

    def _run(self, model: Model, activity: str) -> Runs:
        return self._play(model, activity, Kernels.REFERENCE, self._order)

    def _play(self, model: Model, activity: str, kernels: Kernels, order: Sequence[int]) -> Runs:
        """Only a classifier's labels make whole recordings into samples."""
        for done, take in enumerate(self._test.outputs(model, order, kernels)):
            self._tick(activity, done, len(order))
            steps = [real_outputs(model, each) for each in take]
            yield order[done], self._list.pooled(steps) if self._list and steps[1:] else steps[0]


class AnswerJudge(Judge):
    """For a classifier: by top-1 once `use_labels` is called, and otherwise by changed answers."""

    def __init__(self, original: Model, test: Selection, tick: Tick) -> None:
        super().__init__(original, test, tick)
        self._scores = list(map(self._decode, self._lists.values()))
        self._answers = np.array([_answer(scores) for scores in self._scores])
        confidence = 0.0
        if self._records[0].kind.is_softmax or self._classifier.is_one_sigmoid:
            confidence = float(np.mean([np.nan_to_num(each).max() for each in self._scores]))
        self._measures = [partial(changed_answers, confidence, self._answers)]
        self._aim_at(self._answers)

    def accuracy(self, labels: Sequence[int]) -> float:
        """The original's top-1."""
        return top1(self._answers, labels)

    def use_labels(self, labels: Sequence[int]) -> None:
        self._measures.insert(0, partial(top1_loss, np.array(labels), self._answers))
        self._aim_at(np.array(labels))

    def measure(self, model: Model, limit: float = np.inf) -> list[Loss]:
        answers, selected = self._wanted.copy(), {}  # those not yet run count as right
        for index, outputs in self._run(model, "testing"):
            answers[index], selected[index] = (
                _answer(self._decode(outputs)),
                self._select(index, outputs),
            )
            if (loss := self._measures[0](answers)).drop > limit:
                return [loss]
        # A measure that a constant answer would pass cannot show ruin, so the next one joins it.
        classes, counts = np.unique(self._answers, return_counts=True)
        constant, losses = np.full_like(answers, classes[counts.argmax()]), []
        for measure in self._measures:
            losses.append(measure(answers))
            if measure(constant).drop > measure(constant).ruin_above:
                return losses
        return [*losses, self._output_error([selected[at] for at in sorted(selected)])]

    @property
    def _classifier(self) -> Classifier:
        assert self._list
        return self._list

    def _decode(self, outputs: list[Array]) -> Array:
        return self._classifier.decode(outputs)

    def _run(self, model: Model, activity: str) -> Runs:
        if not self._test.is_worth_dividing(model):
            return super()._run(model, activity)
        fast = dict(self._play(model, activity, fastest_kernels(model), self._order))
        reference = partial(self._play, model, "settling close calls", Kernels.REFERENCE)
        return settle_close_calls(self._classifier, fast, reference)

    def _aim_at(self, wanted: Array) -> None:
        self._wanted, is_right = wanted, self._answers == wanted
        if all(take.is_first for take in self._test.takes):
            # Only the wrong can improve and the close calls fail first, so a bad model shows early.
            margins = [float(np.ptp(np.sort(np.nan_to_num(each))[-2:])) for each in self._scores]
            self._order = sorted(self._order, key=lambda at: (is_right[at], margins[at]))


def _answer(scores: Array) -> int:
    """Any NaN among the scores is damage, even if the best class is still right."""
    return NO_ANSWER if np.isnan(scores).any() else answer(scores)
