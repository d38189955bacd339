"""The operators that LiteRT's reference kernels lack, and which of its other kernels define them.

Each such operator runs on its own, so that all the others still get the reference's results.
"""

from collections.abc import Iterable, Iterator
from enum import Enum
from itertools import groupby

from edgeq.ir.encoding import REAL_TYPES
from edgeq.ir.graph import DType, Model, Operator, Subgraph, Tensor
from edgeq.ir.subgraphs import callees
from edgeq.ops.operands import optional_operand
from edgeq.ops.queries import dequantizes, is_pure

_MEDIAPIPE = ("Convolution2DTransposeBias", "MaxPoolingWithArgmax2D", "MaxUnpooling2D")


class Kernels(Enum):
    """By LiteRT's name for their resolver. Each runs all that the one before it runs."""

    REFERENCE = "BUILTIN_REF"
    OPTIMIZED = "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    XNNPACK = "BUILTIN"


_TITLES = {Kernels.OPTIMIZED: "LiteRT's optimized kernel", Kernels.XNNPACK: "XNNPACK"}


def kernels_of(operator: Operator) -> Kernels:
    if operator.kind == "CUSTOM" and operator.custom_code in _MEDIAPIPE:
        return Kernels.XNNPACK
    weights = optional_operand(operator, "weights") if operator.kind == "FULLY_CONNECTED" else None
    if weights and weights.quantization and weights.quantization.block_size:
        return Kernels.OPTIMIZED
    return Kernels.REFERENCE


def stand_ins(model: Model) -> list[str]:
    """For reports, such as "XNNPACK for Convolution2DTransposeBias"."""
    found = {(kernels_of(operator), operator.name) for operator in model.all_operators()}
    is_whole = split_by_kernels(model)[0][1] is model
    return sorted(
        f"{_TITLES[kernels]} for {'the whole model, as it has ' * is_whole}"
        f"{'blockwise ' * (kernels is Kernels.OPTIMIZED)}{name}"
        for kernels, name in found
        if kernels in _TITLES
    )


def split_by_kernels(model: Model) -> list[tuple[Kernels, Model]]:
    """Models to run in turn. Their inputs and outputs are tensors of the main graph."""
    if _most(model.all_operators()) is Kernels.REFERENCE:
        return [(Kernels.REFERENCE, model)]
    graph, *others = model.subgraphs
    # XNNPACK wants to see how weights are unpacked, so each part has that done for itself.
    unpacking = {each.output: each for each in graph.operators if _unpacks(each, graph)}
    operators = [each for each in graph.operators if each not in unpacking.values()]
    runs = [
        (kernels, list(run))
        for kernels, run in groupby(operators, lambda each: _most(_reached(each, model)))
    ]
    parts, known, wanted = [], {*graph.inputs}, {*graph.outputs}
    known.update(tensor for each in operators for tensor in each.outputs)
    for kernels, run in reversed(runs):
        read = dict.fromkeys(tensor for each in run for tensor in each.present_inputs)
        made = [tensor for each in run for tensor in each.outputs]
        inputs = [tensor for tensor in read if tensor in known and tensor not in made]
        first = [unpacking[tensor] for tensor in read if tensor in unpacking]
        part = Subgraph(inputs, [tensor for tensor in made if tensor in wanted], first + run)
        called = others if any(callees(each) for each in run) else []
        parts.append((kernels, Model([part, *called])))
        wanted.update(inputs)
    has_state = any(tensor.is_variable for tensor in graph.used_tensors())
    has_state |= sum(_uses_variables(run, model) for _, run in runs) > 1  # each would have its own
    if has_state or not wanted <= known or not all(map(_can_be_handed_over, wanted)):
        return [(_most(model.all_operators()), model)]
    return parts[::-1]


def _unpacks(operator: Operator, graph: Subgraph) -> bool:
    sources = operator.present_inputs
    is_fixed = all(tensor.is_constant and tensor not in graph.inputs for tensor in sources)
    return is_fixed and (dequantizes(operator) or operator.kind == "DENSIFY") and is_pure(operator)


def _reached(operator: Operator, model: Model) -> Iterator[Operator]:
    """It, and the operators of the subgraphs that it may run."""
    waiting, seen = [operator], set[int]()
    while waiting:
        yield (operator := waiting.pop())
        for index in {*callees(operator)} - seen:
            seen.add(index)
            waiting += model.subgraphs[index].operators


def _uses_variables(operators: list[Operator], model: Model) -> bool:
    reached = (each for operator in operators for each in _reached(operator, model))
    return any(tensor.dtype is DType.RESOURCE for each in reached for tensor in each.present_inputs)


def _most(operators: Iterable[Operator]) -> Kernels:
    return max(map(kernels_of, operators), key=list(Kernels).index, default=Kernels.REFERENCE)


def _can_be_handed_over(tensor: Tensor) -> bool:
    return tensor.dtype in (*REAL_TYPES, DType.COMPLEX64)
