"""Decides which operators compute in float16, and gives them tensors of that type.

The rules then lower them as they do any other. A CAST stands wherever the two types meet.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from dataclasses import dataclass, field, replace

import numpy as np

from edgeq.compiler.lower.matmul import has_one_matrix
from edgeq.compiler.lower.registry import NEON_RULES
from edgeq.compiler.lower.weighted import Weighted
from edgeq.ir.fpmath import Range, Ranges
from edgeq.ir.graph import DType, Operator, Subgraph, Tensor
from edgeq.kernels_neon.contract.convolution import LONGEST_FLOAT16_SUM
from edgeq.ops.operands import optional_operand
from edgeq.ops.queries import suits_winograd

_HALF = np.finfo(np.float16)
_WINOGRAD_WEIGHT_GROWTH = 2.25  # the most that its transform enlarges a weight
_MATRIX_KINDS = "FULLY_CONNECTED", "BATCH_MATMUL"
_PRODUCTS = "CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", *_MATRIX_KINDS
_SPREADING = "PAD", "CONCATENATION", "RESIZE_NEAREST_NEIGHBOR"  # these best follow a CAST
_BETWEEN = (
    *_SPREADING,
    *("PADV2", "MIRROR_PAD", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "PACK", "UNPACK"),
    *("SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "GATHER"),
    *("ADD", "SUB", "MUL", "MINIMUM", "MAXIMUM", "PRELU", "LEAKY_RELU", "ABS", "NEG"),
    *("RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH", "LOGISTIC", "TANH", "GELU"),
    *("ELU", "MAX_POOL_2D", "AVERAGE_POOL_2D", "MEAN", "REDUCE_MAX", "RESIZE_BILINEAR"),
)
KINDS = *_PRODUCTS, *_BETWEEN


@dataclass(frozen=True)
class Narrowing:
    graph: Subgraph
    originals: Mapping[Operator, Operator] = field(default_factory=dict)  # of those in float16
    casts: Set[Operator] = frozenset()
    obstacles: Mapping[Operator, str] = field(default_factory=dict)  # of products in float32


def narrow(graph: Subgraph, ranges: Ranges) -> Narrowing:
    """The graph stays as it is. The new one shares its other operators."""
    able = {each: ranges.get(each.output.name) for each in graph.operators if _has_kernel(each)}
    reasons = {each: _obstacle(sizes) or _constant_obstacle(each) for each, sizes in able.items()}
    obstacles = {each: reason for each, reason in reasons.items() if reason}
    chosen = _products_and_between(graph, able.keys() - obstacles.keys())
    operators, originals = list[Operator](), dict[Operator, Operator]()
    for operator, original in _with_casts(graph, chosen):
        operators.append(operator)
        if original:
            originals[operator] = original
    return Narrowing(
        replace(graph, operators=operators),
        originals,
        set(operators) - {*graph.operators, *originals},
        {each: reason for each, reason in obstacles.items() if each.kind in _PRODUCTS},
    )


def _has_kernel(operator: Operator) -> bool:
    if operator.kind not in KINDS or NEON_RULES[operator.kind].refusal(operator):
        return False
    if any(tensor.dtype is not DType.FLOAT32 for tensor in operator.outputs):
        return False
    if operator.kind == "DEPTHWISE_CONV_2D":
        _, height, width, _ = operator.input(1).shape
        if height * width > LONGEST_FLOAT16_SUM:
            return False
    if operator.kind in ("MEAN", "REDUCE_MAX"):  # along the channels, it starts a normalization
        rank = len(operator.input(0).shape)
        return rank > 1 and rank - 1 not in operator.input(1).array().ravel() % rank
    return operator.kind not in _PRODUCTS or not Weighted.of(operator).is_dynamic_range


def _obstacle(sizes: Range | None) -> str | None:
    if sizes is None:
        return "its values were not measured"
    if not sizes.largest <= float(_HALF.max):
        return f"its values could reach {sizes.largest:.2g}"
    if not sizes.smallest >= float(_HALF.smallest_normal):
        return f"values of {sizes.smallest:.2g} count in it"
    return None


def _constant_obstacle(operator: Operator) -> str | None:
    """Rewrites may have changed constants since the ranges were stored. One that is rounded to
    infinity here would never set the core's overflow flag."""
    bias = optional_operand(operator, "bias")
    for tensor in operator.present_inputs:
        if tensor.is_constant and tensor.dtype is DType.FLOAT32 and tensor.size:
            values, is_bias = tensor.array(), tensor is bias
            size = float(np.maximum(values.max(), -values.min()))
            growth = _WINOGRAD_WEIGHT_GROWTH if suits_winograd(operator) and not is_bias else 1
            if reason := _obstacle(Range(size if size and not is_bias else 1, size * growth)):
                return reason
    return None


def _computed_floats(operator: Operator) -> list[Tensor]:
    return [
        it for it in operator.present_inputs if it.dtype is DType.FLOAT32 and not it.is_constant
    ]


def _products_and_between(graph: Subgraph, able: Set[Operator]) -> set[Operator]:
    """Others gain only where they take float16 and pass it on. So a detector's boxes stay wide."""
    fed, made, readers = set[Operator](), set[Tensor](), defaultdict(list)
    for operator in graph.operators:
        taken = [tensor in made for tensor in _computed_floats(operator)]
        follows = any(taken) if operator.kind == "CONCATENATION" else taken and all(taken)
        if operator in able and (operator.kind in _PRODUCTS or follows):
            fed.add(operator)
            made.update(operator.outputs)
        for tensor in operator.present_inputs:
            readers[tensor].append(operator)
    chosen: set[Operator] = set()
    for operator in reversed(graph.operators):
        passes_on = [each in chosen for tensor in operator.outputs for each in readers[tensor]]
        is_inner = passes_on and all(passes_on) and operator.output not in graph.outputs
        if (operator in fed and (operator.kind in _PRODUCTS or any(passes_on))) or (
            operator in able and operator.kind in _SPREADING and is_inner
        ):
            chosen.add(operator)
    return chosen


def _packed_constants(operator: Operator) -> list[Tensor | None]:
    """Those that a kernel rounds itself."""
    if operator.kind not in _PRODUCTS:
        return []
    operands = Weighted.of(operator)
    is_packed = operator.kind not in _MATRIX_KINDS or has_one_matrix(operands)
    return [operands.bias, operands.stored_weights if is_packed else None]


def _in_float16(tensor: Tensor) -> Tensor:
    data = tensor.array().astype(np.float16).tobytes() if tensor.is_constant else None
    return replace(tensor, dtype=DType.FLOAT16, data=data, dequantized_by=None)


def _with_casts(
    graph: Subgraph, chosen: Set[Operator]
) -> Iterator[tuple[Operator, Operator | None]]:
    """Each operator of the new graph, and for one in float16 its original."""
    halves: dict[Tensor, Tensor] = {}
    wanted = {it for each in graph.operators if each not in chosen for it in each.present_inputs}
    wanted.update(graph.outputs)
    for operator in graph.operators:
        if operator not in chosen:
            yield operator, None
            continue
        packed = _packed_constants(operator)
        taken = [it for it in operator.present_inputs if it.dtype is DType.FLOAT32]
        taken = [tensor for tensor in taken if tensor not in packed]
        for tensor in (*taken, *operator.outputs):
            if tensor not in halves:
                halves[tensor] = _in_float16(tensor)
                if tensor in taken and not tensor.is_constant:
                    yield Operator("CAST", [tensor], [halves[tensor]]), None
        inputs = [halves[it] if it and it in taken else it for it in operator.inputs]
        outputs = [halves[tensor] for tensor in operator.outputs]
        yield replace(operator, inputs=inputs, outputs=outputs), operator
        for tensor in operator.outputs:
            if tensor in wanted:
                yield Operator("CAST", [halves[tensor]], [tensor]), None
