"""Mixed precision: 7 bits where a board gains, the most cycles for the least noise first."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from edgeq.ir.graph import Model
from edgeq.quantize.precisions import Choices, Precision
from edgeq.quantize.quantizer import Quantizer
from edgeq.quantize.weighted_layer import WeightedLayer, layers_of

# The cycles of each operator with weights, in order. Together they are the whole model's.
Cost = Callable[[Model], Sequence[int]]

LADDER = Precision.INT8, Precision.WEIGHTS7, Precision.INT7
_LEAST_GAIN = 0.02  # of a layer's cycles; less is within what an estimate can get wrong
LEAST_SPEEDUP = 1.1  # of the whole model; less does not repay the accuracy that is lost
_MOST_TRIALS = 5


class Step(NamedTuple):
    worth: float  # cycles saved for the noise added
    layer: WeightedLayer
    precision: Precision


def cycles_by_layer(quantizer: Quantizer, model: Model, cost: Cost) -> dict[WeightedLayer, int]:
    """`model` is the quantizer's own, or one that it wrote."""
    return dict(zip(layers_of(quantizer.model.main.operators), cost(model), strict=True))


def ranked_steps(
    quantizer: Quantizer,
    layers: Sequence[WeightedLayer],
    cycles: Mapping[Precision, Mapping[WeightedLayer, int]],
) -> list[Step]:
    """`cycles` are of the models that have all those layers at one precision."""
    steps = []
    for layer in layers:
        now, least_gain = Precision.INT8, _LEAST_GAIN * cycles[Precision.INT8][layer]
        while options := [
            Step(gain / max(_noise_added(quantizer, layer, now, then), 1e-12), layer, then)
            for then in LADDER[LADDER.index(now) + 1 :]
            if (gain := cycles[now][layer] - cycles[then][layer]) > least_gain
        ]:
            steps.append(max(options, key=lambda step: step.worth))
            now = steps[-1].precision
    return sorted(steps, key=lambda step: -step.worth)


def _noise_added(
    quantizer: Quantizer, layer: WeightedLayer, now: Precision, then: Precision
) -> float:
    return quantizer.error(layer, then) ** 2 - quantizer.error(layer, now) ** 2


def after_steps(base: Choices, steps: Sequence[Step]) -> Choices:
    choices = dict(base)
    for step in sorted(steps, key=lambda step: LADDER.index(step.precision)):
        choices[step.layer.operator] = step.precision
    return choices


def most_that_pass(steps: int, passes: Callable[[int], bool]) -> int:
    """The largest number of steps seen to pass, or 0. It tries all of them, then bisects."""
    good, bad, count = 0, steps + 1, steps
    for _ in range(_MOST_TRIALS):
        if count == good:
            break
        good, bad = (count, bad) if passes(count) else (good, count)
        count = (good + bad) // 2
    return good
