"""The report on a mix of precisions: each layer's form, what stayed wide, and why."""

from collections.abc import Mapping, Sequence

import numpy as np

from edgeq.ir.graph import Operator
from edgeq.ops.operands import data_inputs
from edgeq.ops.queries import multiply_accumulates
from edgeq.quantize.losses import Loss
from edgeq.quantize.outcome import FloatOperator, LayerChoice, Summary, WideOperator
from edgeq.quantize.precisions import Choices, Precision
from edgeq.quantize.quantizer import Quantizer
from edgeq.quantize.selection import PARTED, stored_weights
from edgeq.quantize.weighted_layer import WeightedLayer, layers_of
from edgeq.quantize.widening import Blame

Cycles = Mapping[WeightedLayer, int]


def summarize(
    quantizer: Quantizer,
    choices: Choices,
    start: Precision,
    blames: Sequence[Blame],
    loss: Loss | None,
    cycles: tuple[Cycles, Cycles] | None = None,
) -> Summary:
    """`start` is the precision that was asked for. `cycles` are at 8 bits, and as chosen."""
    choices, operators = quantizer.in_effect(choices), quantizer.model.main.operators
    layers = [
        LayerChoice(
            layer.operator.output.name,
            layer.operator.kind,
            form.weight_bits,
            form.input_bits,
            quantizer.error(layer, form),
            cycles[0][layer] - cycles[1][layer] if cycles else None,
            number,
            str(form),
        )
        for number, layer in enumerate(layers_of(operators))
        if (form := choices.get(layer.operator))
    ]
    worst = {one.operators[0]: one for one in sorted(blames, key=lambda one: one.error)}
    widened = [
        WideOperator(first.output.name, first.name, str(choices[first]), *_cause(quantizer, blame))
        for first, blame in sorted(worst.items(), key=lambda pair: -pair[1].error)
    ]
    blamed = {operator for blame in blames for operator in blame.operators}
    reasons: dict[Operator, str] = {}
    if start.width < 32:
        parted = (op for op, form in choices.items() if form.width == 32 and op not in blamed)
        reasons = dict.fromkeys(parted, PARTED) | quantizer.left_in_float
    floats = [
        FloatOperator(operator.output.name if operator.outputs else "", operator.name, reason)
        for operator in operators
        if (reason := reasons.get(operator))
    ]
    total = sum(cycles[0].values()) if cycles else None
    return Summary(True, None, layers, floats, loss, total, widened, slow_share=_slow(choices))


def _slow(choices: Choices) -> float:
    macs = {one.operator: multiply_accumulates(one.operator) for one in layers_of(list(choices))}
    slow = sum(count for operator, count in macs.items() if choices[operator].input_bits > 8)
    return slow / (sum(macs.values()) or 1)


def culprit(quantizer: Quantizer, blame: Blame) -> WideOperator:
    first = blame.operators[0]
    return WideOperator(
        first.output.name, first.name, str(blame.precision), *_cause(quantizer, blame)
    )


def _cause(quantizer: Quantizer, blame: Blame) -> tuple[float, str, str]:
    """The cost, the tensor with the widest range, and both in words."""
    seen, weights = quantizer.seen, stored_weights(blame.operators[0])
    about = "" if blame.is_measured else "an estimated "
    cost = f"at {blame.precision} it alone moves the outputs by {about}{blame.error:.1%}"
    if weights and blame.precision.input_bits > 8:
        return blame.error, weights.name, f"{cost}, through the rounding of its weights"
    tensors = [t for op in blame.operators for t in (*op.outputs, *data_inputs(op).values())]
    known = [tensor for tensor in tensors if tensor in seen.values]
    if not known:
        return blame.error, tensors[0].name, cost
    worst = max(known, key=lambda tensor: float(np.ptp(seen.extremes[tensor])))
    (low, high), sizes = seen.extremes[worst], np.abs(seen.values[worst])
    small = np.quantile(sizes[sizes > 0], 0.25) if sizes.any() else 0
    spread = f"spans {low:.3g} to {high:.3g}, and a quarter of it lies within ±{small:.2g}"
    return blame.error, worst.name, f"{cost}; the tensor {spread}"
