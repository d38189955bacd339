"""How far one operator's result may be from the reference's, when both have the same inputs.

A float's limit follows the size of what was summed, since a small sum of large terms carries their
roundings. LiteRT measures that size itself, by running the operator on magnitudes.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from edgeq.ir.encoding import REAL_TYPES, real_array, stored_codes
from edgeq.ir.graph import Array, DType, Operator, Tensor
from edgeq.ops import spec_of
from edgeq.ops.operands import named_inputs, operand, optional_operand
from edgeq.ops.queries import is_dynamic_range, multiply_accumulates
from edgeq.ops.spec import Scaling, StoredSize
from edgeq.oracle import evaluate

EPSILON = 2.0**-23
_SMALLEST = 2.0**-124  # a function may give 0 for what is nearly subnormal
_FUNCTION_LIMIT = 1e-5  # of the result, for a function of one value
_CANCELLATION, _WIDEST_CANCELLATION = 2e-7, 8  # of its input, as GELU's 1 + erf(x) loses that
_OTHER_LIMIT, _OTHER_FLOOR = 1e-4, 1e-6  # of each result, and of the largest
_WINOGRAD_LIMIT = 384 * EPSILON  # of a channel's largest sum, as a tile's results share roundings
_NEAR_A_TIE = 2e-4  # of a step, by which two ways to work out a code in float32 may differ

Values = Mapping[Tensor, Array]  # of the inputs that are not constant


def run_alone(operator: Operator, values: Values) -> list[Array]:
    """Its outputs. Values may take a constant's place, and have another shape or type."""
    fed = {tensor: _holding(tensor, each) for tensor, each in values.items()}
    alone = replace(operator, inputs=[one and fed.get(one, one) for one in operator.inputs])
    return evaluate([alone], {fed[tensor]: each for tensor, each in values.items()}, alone.outputs)


def _holding(tensor: Tensor, values: Array) -> Tensor:
    dtype = DType(values.dtype.name)
    quantization = tensor.quantization if dtype is tensor.dtype else None
    return Tensor(tensor.name, dtype, values.shape, quantization)


def limit(operator: Operator, values: Values, result: Array) -> Array | float:
    """For each value of `result`, which the operator gave without its activation."""
    spec = spec_of(operator)
    if spec.averages and spec.stored_size is StoredSize.IMAGE_SIZE:
        return _interpolation_limit(values_of(operand(operator, "source"), values))
    if result.dtype.kind not in "fc":
        return 0
    if spec.macs and all(_is_plain(tensor) for tensor in operator.present_inputs):
        return _products_limit(operator, values)
    if spec.sums or spec.averages:
        return _sum_limit(operator, values, result)
    if spec.scaling in (Scaling.COPIED, Scaling.SHARED) or spec.converts or spec.casts:
        return 0
    size = finite_size(result)
    if result.dtype == np.float16:  # a float32's last bits may decide its rounding
        return np.asarray(np.spacing(size))
    if spec.is_elementwise and spec.is_binary:
        return 4 * EPSILON * size
    if spec.is_elementwise:
        source = finite_size(values_of(operand(operator, "source"), values))
        lost = _CANCELLATION * np.minimum(source, _WIDEST_CANCELLATION)
        return np.asarray(_FUNCTION_LIMIT * size + lost + _SMALLEST)
    terms = result.shape[-1] if result.ndim else 1  # that a softmax or a norm adds up
    return np.asarray((_OTHER_LIMIT + terms * EPSILON / 2) * size + _OTHER_FLOOR * _largest(size))


def _random_walk(terms: float) -> float:
    """The error of a sum whose roundings are independent, over the sum of the magnitudes."""
    return EPSILON * (32 + 4 * math.sqrt(terms))


def _products_limit(operator: Operator, values: Values) -> Array:
    factors = named_inputs(operator, "source", "other", "weights", "filters", "bias").values()
    sizes = {
        tensor: finite_size(real_array(tensor, values_of(tensor, values))) for tensor in factors
    }
    (sums,) = run_alone(operator, {**values, **sizes})
    terms = multiply_accumulates(operator) / max(operator.output.size, 1)
    # On a flat image the reference's roundings all go one way.
    share = _random_walk(terms) + EPSILON * terms / 8
    error = share * sums + _SMALLEST
    if spec_of(operator).is_nhwc and min(operand(operator, "weights").shape[1:3]) > 1:
        error += _WINOGRAD_LIMIT * sums.max(axis=(1, 2), keepdims=True)
    if optional_operand(operator, "filters"):  # of volumes, whose planes may take Winograd
        error += _WINOGRAD_LIMIT * sums.max(axis=(2, 3), keepdims=True)
    if is_dynamic_range(operator):
        source, bias = operand(operator, "source"), optional_operand(operator, "bias")
        sizes[source] = _steps_at_ties(operator, values_of(source, values))
        sizes |= {bias: np.zeros_like(sizes[bias])} if bias else {}
        error += run_alone(operator, {**values, **sizes})[0] * (1 + share)
    return np.asarray(error)


def _steps_at_ties(operator: Operator, source: Array) -> Array:
    """How far a dynamic-range layer may move each input, by rounding a tie the other way.

    Each image or row has its own step, which spans either its range or its largest magnitude.
    """
    rows, axis = np.nan_to_num(source, posinf=0, neginf=0).astype(np.float64), -1
    if spec_of(operator).is_nhwc:
        rows = rows.reshape(len(rows), -1)
    elif spec_of(operator).weights:
        rows = rows.reshape(-1, operand(operator, "weights").shape[-1])
    elif operator.options.get("adj_x"):
        axis = -2
    low, high = (end(rows, axis, keepdims=True, initial=0) for end in (np.min, np.max))
    moves = np.zeros_like(rows)
    for step in (high - low) / 255, np.maximum(high, -low) / 127:
        is_tie = np.abs(rows / step % 1 - 0.5) < _NEAR_A_TIE
        moves = np.maximum(moves, is_tie * step)
    return moves.reshape(source.shape).astype(source.dtype)


def _sum_limit(operator: Operator, values: Values, result: Array) -> Array:
    """The reference adds in one long chain, so the board may be as far from the true sum as it."""
    tensor = operand(operator, "source")
    source = np.nan_to_num(values_of(tensor, values), posinf=0, neginf=0)
    options = operator.options
    window = options.get("filter_height", 1) * options.get("filter_width", 1)
    terms = max(source.size / max(result.size, 1), window)
    # Multiples of this step add up without rounding, and what they leave is small.
    step = 2.0 ** math.frexp(terms * _largest(np.abs(source)) + _SMALLEST)[1] * EPSILON
    coarse = (np.rint(source / np.float64(step)) * step).astype(source.dtype)
    whole, rest, sums = (
        run_alone(operator, {**values, tensor: part})[0]
        for part in (coarse, source - coarse, np.abs(source))
    )
    own_error = finite_size(whole + rest - result)
    return np.asarray(2 * own_error + _random_walk(terms) * sums + _SMALLEST)


def _interpolation_limit(source: Array) -> Array | float:
    """Positions are floats, and Arm's LiteRT fuses their multiply and add. It blends uint8 so."""
    if source.dtype.kind != "f":
        return int(source.dtype == np.uint8)
    largest = finite_size(source).max(axis=(1, 2), keepdims=True)
    return np.asarray(EPSILON * (8 + 2 * max(source.shape[1:3])) * largest)


def values_of(tensor: Tensor, values: Values) -> Array:
    return values[tensor] if tensor in values else stored_codes(tensor)


def _is_plain(tensor: Tensor) -> bool:
    return tensor.sparsity is None and tensor.dtype in (*REAL_TYPES, DType.INT4, DType.INT2)


def finite_size(values: Array) -> Array:
    return np.asarray(np.nan_to_num(np.abs(values), posinf=0))


def _largest(sizes: Array) -> float:
    return float(sizes.max(initial=0))
