"""FULLY_CONNECTED and BATCH_MATMUL. With one constant matrix, each is a 1x1 convolution."""

import math

import numpy as np

from edgeq.compiler.lower.codes import held_type, stored_offset, zero_point
from edgeq.compiler.lower.copies import Part, move, strided_copy
from edgeq.compiler.lower.dynamic_range import quantized_input, with_real_scaling
from edgeq.compiler.lower.lowering import Lowering, Rule
from edgeq.compiler.lower.transposes import fold_makers, fold_readers, strided_operand
from edgeq.compiler.lower.weighted import Weighted
from edgeq.ir.graph import Array, DType, Operator
from edgeq.kernels_neon.contract.grids import Axis, grid
from edgeq.kernels_neon.contract.memory import View, constant
from edgeq.kernels_neon.contract.problems import Deferred, FullyConnected, MatrixProduct
from edgeq.kernels_neon.contract.windows import Window


def has_one_matrix(operands: Weighted) -> bool:
    weights = operands.stored_weights
    return weights.is_constant and math.prod(weights.shape[:-2]) == 1


def _refusal(operator: Operator) -> str | None:
    operands = Weighted.of(operator)
    if reason := operands.refusal():
        return reason
    if operator.kind == "BATCH_MATMUL" and operands.source.dtype is DType.UINT8:
        return "has no kernel for uint8"
    if operands.is_dynamic_range and not has_one_matrix(operands):
        return "has several matrices of dynamic-range weights"
    found = operands.stored_weights.quantization
    if found and not found.is_per_tensor and not (operands.is_float or has_one_matrix(operands)):
        return "needs one scale for computed weights"
    is_hybrid_product = operator.kind == "BATCH_MATMUL" and operands.is_dynamic_range
    if found and is_hybrid_product and len(found.scales) not in (1, operator.output.shape[-1]):
        return "needs one scale for its weights, or one for each column"
    return None


def _is_by_column(operator: Operator) -> bool:
    """Whether the weights' last axis goes along the result's."""
    return operator.kind == "BATCH_MATMUL" and not operator.options["adj_y"]


def _depth(operands: Weighted) -> int:
    return operands.stored_weights.shape[-2 if _is_by_column(operands.operator) else -1]


def fold_transposes(lowering: Lowering) -> None:
    """Of the operands of all the graph's products. A reshaped left side stays as it is."""
    operands = []
    for operator in lowering.graph.operators:
        if operator.kind in RULES and not has_one_matrix(each := Weighted.of(operator)):
            is_reshaped = operator.kind == "FULLY_CONNECTED" and each.source.shape[-1:] != (
                _depth(each),
            )
            operands += [each.stored_weights, *[each.source] * (not is_reshaped)]
    fold_makers(lowering, operands)


def _left(lowering: Lowering, operands: Weighted) -> Part:
    """Its rows are contiguous."""
    operator = operands.operator
    tensor, values = strided_operand(lowering, operands.source)
    if operator.options.get("adj_x"):
        values = values.swapaxes(-1, -2)
    elif operator.kind == "FULLY_CONNECTED" and values.shape[-1:] != (_depth(operands),):
        values = values.reshape(-1, _depth(operands))
    part = Part(lowering.read(tensor), values)
    if values.shape[-1] == 1 or values.strides[-1] == values.itemsize:
        return part
    target = View.allocate((1, 1, 1, values.size), part.whole.dtype)
    turned = Part(target, np.empty(values.shape, values.dtype))
    lowering.emit([operator], strided_copy(target, move(part, turned)), tensor=tensor)
    return turned


def _right(lowering: Lowering, operands: Weighted) -> Part:
    """[..., depth, columns]."""
    if operands.source.dtype is DType.INT16 and operands.stored_weights.is_constant:
        values = operands.weights()
        part = Part(
            View.dense(constant(values.tobytes()), (1, 1, 1, values.size), DType.INT16), values
        )
    else:
        tensor, values = strided_operand(lowering, operands.stored_weights)
        part = Part(lowering.read(tensor), values)
    return (
        part if _is_by_column(operands.operator) else part._replace(values=values.swapaxes(-1, -2))
    )


def _lower_with_weights(lowering: Lowering, operands: Weighted) -> None:
    weights = operands.weights().reshape(operands.stored_weights.shape[-2:])
    weights = weights.T if _is_by_column(operands.operator) else weights
    (outputs, depth), left = weights.shape, _left(lowering, operands)
    rows, quantized = left.values.size // depth, None
    source = View.dense(left.start, (rows, 1, 1, depth), left.whole.dtype)
    if operands.is_dynamic_range:
        quantized = quantized_input(lowering, operands, Deferred(source))
        source = quantized.target
    filters = operands.filters(lowering, Window((1, 1)), weights[:, None, None, :])
    fusion = operands.fusion(lowering)
    epilogue = fusion.epilogue((1, rows, 1, outputs))
    epilogue = with_real_scaling(epilogue, operands, quantized) if quantized else epilogue
    fusion.emit(FullyConnected(Deferred(source.reshaped((1, rows, 1, depth))), filters, epilogue))


def _row_axes(
    left: Array, places: Array, right: Array, row_bytes: int
) -> tuple[tuple[Axis, ...], Axis]:
    """Over the result's rows: the batches, and then those that share a right matrix."""
    strides = (np.broadcast_to(each, places.shape).strides for each in (left, places, right))
    axes = grid(places.shape, *strides)
    if axes and not axes[-1].strides[2]:
        return axes[:-1], axes[-1]
    return axes, Axis(1, (row_bytes, 1, 0))


def _lower_computed(lowering: Lowering, operands: Weighted) -> None:
    operator, result, weights = operands.operator, operands.operator.output, operands.stored_weights
    left, right = _left(lowering, operands), _right(lowering, operands)
    after, places = list[Operator](), np.empty(left.values.shape[:-1], np.int8)
    if operator.kind == "BATCH_MATMUL":
        after, places = fold_readers(lowering, result)
    *_, depth, columns = right.values.shape
    corners = right.values[..., :1, 0] if places.ndim else right.values[0, 0, ...]
    batches, rows = _row_axes(left.values[..., 0], places, corners, depth * left.values.itemsize)
    fusion = operands.fusion(lowering, after[-1] if after else None)
    problem = MatrixProduct(
        left.start,
        right.start,
        held_type(result),
        batches,
        rows,
        Axis(depth, (left.values.itemsize, 0, right.values.strides[-2])),
        right.values.strides[-1],
        (zero_point(operands.source), operands.weights_zero_point - stored_offset(weights)),
        operands.bias_values(columns),
        fusion.epilogue((1, result.size // columns, 1, columns)),
    )
    before = [
        each for tensor in operator.present_inputs for each in lowering.folded.get(tensor, ())
    ]
    moved = (*before, operator, *after[:-1]) if after else before
    lowering.emit([*moved, *fusion.operators], problem)


def _lower(lowering: Lowering, operator: Operator) -> None:
    operands = Weighted.of(operator)
    (_lower_with_weights if has_one_matrix(operands) else _lower_computed)(lowering, operands)


RULES = dict.fromkeys(("FULLY_CONNECTED", "BATCH_MATMUL"), Rule(_refusal, _lower))
