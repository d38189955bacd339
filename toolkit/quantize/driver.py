"""From a calibrated model to the one that is written: as narrow as holds, or a mix for a board."""

from collections.abc import Callable
from functools import cache

from edgeq.ir.graph import Model
from edgeq.quantize.aims import Aim
from edgeq.quantize.explaining import culprit, summarize
from edgeq.quantize.gate import Gate
from edgeq.quantize.grids import Grid
from edgeq.quantize.judging import Judge
from edgeq.quantize.losses import Loss
from edgeq.quantize.mixing import (
    LADDER,
    LEAST_SPEEDUP,
    Cost,
    after_steps,
    cycles_by_layer,
    most_that_pass,
    ranked_steps,
)
from edgeq.quantize.offsets import OffsetMeter
from edgeq.quantize.outcome import Outcome, Summary
from edgeq.quantize.precisions import Precision
from edgeq.quantize.quantizer import Quantizer
from edgeq.quantize.widening import Widening

_MOST_TESTS = 5  # the last is of the widest mix


def quantize_untested(quantizer: Quantizer, precision: Precision) -> Outcome:
    choices = quantizer.everywhere(precision)
    return Outcome(quantizer.write(choices), summarize(quantizer, choices, precision, (), None))


def quantize_to_hold(
    quantizer: Quantizer, start: Precision, aim: Aim, judge: Judge, gate: Gate
) -> Outcome:
    """Every operator at `start`, but for those that the outputs need wider."""
    return _widen_until_passed(quantizer, Widening(quantizer, start, aim), judge, gate)


def _widen_until_passed(
    quantizer: Quantizer, widening: Widening, judge: Judge, gate: Gate
) -> Outcome:
    offsets = OffsetMeter(quantizer)
    for left in reversed(range(_MOST_TESTS)):
        choices = widening.choices
        model = quantizer.write(choices, offsets.measure(choices))
        losses = judge.measure(model)
        if not (failure := gate.failure(losses)):
            summary = summarize(quantizer, choices, widening.start, widening.blames, losses[0])
            return Outcome(model, summary)
        if not (left and widening.tighten(is_last=left == 1)):
            break
    assert failure
    blamed = culprit(quantizer, widening.worst())
    reason = (
        f"even in the widest forms that help, {gate.explain(failure)} Most to blame is "
        f"{blamed.tensor!r} at a {blamed.operator}: {blamed.reason}."
    )
    return Outcome(quantizer.original, Summary(False, reason, loss=failure, blamed=blamed))


def quantize_for_speed(
    quantizer: Quantizer, cost: Cost, aim: Aim, judge: Callable[[], Judge], gate: Gate
) -> Outcome:
    """Narrows the int8 layers of the mix that holds at 8 bits.

    Making the judge takes long, so that waits until something is to be judged.
    """
    judge, widening = cache(judge), Widening(quantizer, Precision.INT8, aim)
    base = widening.choices
    layers = [layer for layer in quantizer.layers if base[layer.operator] is Precision.INT8]
    cycles = {
        precision: cycles_by_layer(
            quantizer,
            quantizer.write({**base, **{one.operator: precision for one in layers}}),
            cost,
        )
        for precision in LADDER
    }
    is_8_bit = all(Grid.of(layer.source) for layer in quantizer.layers)
    before = (
        cycles_by_layer(quantizer, quantizer.model, cost) if is_8_bit else cycles[Precision.INT8]
    )
    steps, offsets = ranked_steps(quantizer, layers, cycles), OffsetMeter(quantizer)
    trials: dict[int, tuple[Model, Loss]] = {}

    def passes(count: int) -> bool:
        choices = after_steps(base, steps[:count])
        model = quantizer.write(choices, offsets.measure(choices))
        losses = judge().measure(model, gate.budget)
        trials[count] = model, losses[0]
        return losses[0].drop <= gate.budget and not gate.failure(losses)

    reason = "no layer is faster at 7 bits on this board"
    if count := most_that_pass(len(steps), passes):
        model, loss = trials[count]
        after = cycles_by_layer(quantizer, model, cost)
        speedup = sum(before.values()) / sum(after.values())
        if speedup >= LEAST_SPEEDUP:
            choices, both = after_steps(base, steps[:count]), (before, after)
            summary = summarize(quantizer, choices, widening.start, widening.blames, loss, both)
            return Outcome(model, summary)
        reason = (
            f"7 bits would be {speedup:.2f} times as fast on this board, "
            f"and less than {LEAST_SPEEDUP} is not worth the loss"
        )
    elif steps:
        reason = f"every mix that was tried loses more than --max-drop {gate.budget:g} allows"
    if is_8_bit:
        return Outcome(quantizer.original, Summary(unchanged_because=reason))
    return _widen_until_passed(quantizer, widening, judge(), gate)
