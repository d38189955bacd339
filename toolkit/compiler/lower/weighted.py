"""The operands of an operator with weights, as the kernels take them."""

from dataclasses import dataclass, replace

import numpy as np

from edgeq.compiler.lower.codes import (
    activation_bounds,
    activation_refusal,
    quantized_refusal,
    scale,
    zero_point,
)
from edgeq.compiler.lower.fusion import CodeFusion, FloatFusion, Fusion
from edgeq.compiler.lower.lowering import Lowering
from edgeq.compiler.lower.ranges import ALL_CODES
from edgeq.ir.encoding import stored_codes
from edgeq.ir.graph import Array, DType, Operator, Tensor
from edgeq.kernels_neon.contract.convolution import Epilogue, Filters, Scaling
from edgeq.kernels_neon.contract.memory import Shape
from edgeq.kernels_neon.contract.windows import Window
from edgeq.ops.checks import CODE_TYPES
from edgeq.ops.operands import optional_operand
from edgeq.oracle.flaws import loses_its_scales

_SIGNED = DType.INT8, DType.INT4, DType.INT2
_WEIGHT_TYPES = {
    DType.FLOAT32: (DType.FLOAT32, DType.UINT8, *_SIGNED),
    DType.UINT8: (DType.UINT8,),
    DType.INT8: _SIGNED,
    DType.INT16: (DType.INT16, *_SIGNED),
}
_BIAS_TYPES = {DType.FLOAT32: (DType.FLOAT32,), DType.INT16: (DType.INT32, DType.INT64)}
_MATRIX_KINDS = "FULLY_CONNECTED", "BATCH_MATMUL"


@dataclass(frozen=True)
class Weighted:
    """The right side of a BATCH_MATMUL counts as its weights."""

    operator: Operator
    source: Tensor
    stored_weights: Tensor
    bias: Tensor | None

    @classmethod
    def of(cls, operator: Operator) -> "Weighted":
        roles = "source", "weights", "other", "bias"
        source, weights, other, bias = (optional_operand(operator, role) for role in roles)
        weights = weights or other
        assert source and weights
        return cls(operator, source, weights, bias)

    @property
    def is_float(self) -> bool:
        return self.source.dtype.is_float

    @property
    def is_dynamic_range(self) -> bool:
        return self.is_float and not self.stored_weights.dtype.is_float

    def refusal(self) -> str | None:
        source, weights, operator = self.source, self.stored_weights, self.operator
        if source.dtype is DType.FLOAT32:
            reason = activation_refusal(operator)
        else:
            reason = quantized_refusal(operator, source, types=CODE_TYPES)
        if reason:
            return reason
        if operator.output.dtype != source.dtype:
            return f"has no kernel that turns {source.dtype} into {operator.output.dtype}"
        is_misread = weights.dtype is DType.INT16 and operator.kind not in _MATRIX_KINDS  # as int8
        if is_misread or weights.dtype not in _WEIGHT_TYPES[source.dtype]:
            return f"has no kernel for {source.dtype} with {weights.dtype} weights"
        if self.bias and self.bias.dtype not in _BIAS_TYPES.get(source.dtype, (DType.INT32,)):
            return f"has no kernel for a bias of {self.bias.dtype}"
        if self.bias and not self.bias.is_constant:
            return "needs a constant bias"
        if operator.options.get("weights_format", "DEFAULT") != "DEFAULT":
            return "has shuffled weights"
        return self._computed_refusal() or self._scales_refusal()

    def _computed_refusal(self) -> str | None:
        weights = self.stored_weights
        if weights.is_constant:
            return None
        if self.operator.kind not in _MATRIX_KINDS or weights.dtype != self.source.dtype:
            return "needs constant weights"
        return None

    def _scales_refusal(self) -> str | None:
        weights, found = self.stored_weights, self.stored_weights.quantization
        if weights.dtype is DType.FLOAT32:
            return None
        if not found or not all(np.isfinite(found.scales)):
            return "has a weight scale that is missing or not finite"
        if not self.is_float and min(found.scales) < 0:
            return "has a negative weight scale"
        is_dense = self.is_float and self.operator.kind == "FULLY_CONNECTED"
        if found.block_size and not (is_dense and weights.dtype is DType.INT4):
            return "has scales for blocks, which only int4 in a float FULLY_CONNECTED may have"
        if not (self.is_float or (scaling := self._scaling()).is_defined):
            return (
                f"scales its sums by {scaling.multipliers.max():.3g}, and LiteRT's result is "
                f"undefined from {scaling.multiplier_limit:,}"
            )
        return None

    @property
    def weights_zero_point(self) -> int:
        """The reference ignores it, but for uint8 and for matrices with one scale."""
        weights, found = self.stored_weights, self.stored_weights.quantization
        is_matrix = self.operator.kind in _MATRIX_KINDS and found and found.is_per_tensor
        counts = not self.is_float and (weights.dtype is DType.UINT8 or is_matrix)
        return found.zero_point if found and counts else 0

    def weights(self) -> Array:
        """In the file's layout; if integers, less their zero point."""
        values = stored_codes(self.stored_weights)
        if values.dtype == np.float32:
            return values
        if self.is_float:  # the first dynamic-range files called their int8 weights uint8
            values = values.view(np.int8)
        return np.subtract(values, np.int16(self.weights_zero_point), dtype=np.int16)

    def weight_scales(self, channels: int) -> Array:
        """A row for each channel."""
        assert self.stored_weights.quantization
        return _by_channel(np.asarray(self.stored_weights.quantization.scales), channels)

    def bias_values(self, channels: int) -> Array:
        values = self.bias.array().ravel() if self.bias else np.zeros(channels)
        return values.astype(self.source.dtype if self.is_float else np.int64)

    def filters(self, lowering: Lowering, window: Window, weights: Array) -> Filters:
        channels, stored = len(weights), self.stored_weights
        plain = Filters(window, weights, self.bias_values(channels))
        if stored.dtype is DType.FLOAT32:
            scales = np.asarray(stored.dequantized_by.scales if stored.dequantized_by else ())
            fits = len(scales) == 1 or (len(scales) and len(scales) % channels == 0)
            return replace(plain, quanta=_by_channel(scales, channels) if fits else None)
        if self.source.dtype is DType.INT16:
            is_narrow = weights.min() >= -128 and weights.max() < 128
            narrow = DType.INT8 if is_narrow else None
            return replace(plain, input_range=(-(2**15), 2**15 - 1), stored=narrow)
        is_narrow = stored.dtype.bits < 8 and not self.weights_zero_point
        plain = replace(plain, stored=DType.INT4 if is_narrow else None)
        if self.is_float:
            is_blockwise = stored.quantization and stored.quantization.block_size
            blocks = self.weight_scales(channels) if is_blockwise else None
            return replace(plain, bias=np.zeros(channels, np.int64), block_scales=blocks)
        low, high = lowering.ranges.get(self.source, ALL_CODES)
        zero = zero_point(self.source)  # which padding holds
        return replace(plain, zero_point=zero, input_range=(min(low, zero), max(high, zero)))

    def fusion(self, lowering: Lowering, last: Operator | None = None) -> Fusion:
        """From `last` on, if that has only moved the operator's results."""
        last = last or self.operator
        if self.is_float:
            return FloatFusion(lowering, last)
        kind = _HalfwordFusion if self.source.dtype is DType.INT16 else CodeFusion
        return kind(lowering, last, self._scaling())

    def _scaling(self) -> Scaling:
        operator, result = self.operator, self.operator.output
        scales = np.zeros(result.shape[-1])
        if not loses_its_scales(operator):
            scales[:] = self.weight_scales(len(scales))[:, 0]
        multipliers = scale(self.source) * scales / scale(result)
        in_double = (
            operator.kind == "FULLY_CONNECTED" and self.stored_weights.dtype is not DType.INT16
        )
        scaling = Scaling(multipliers, zero_point(result), *activation_bounds(operator), in_double)
        if result.dtype is not DType.INT16:
            return scaling
        declared = self.bias.dtype if self.bias else operator.options.get("quantized_bias_type")
        is_short = (
            str(declared).lower() == DType.INT32 and self.stored_weights.dtype is not DType.INT16
        )
        return replace(
            scaling, dtype=DType.INT16, sum_type=DType.INT32 if is_short else DType.INT64
        )


def _by_channel(scales: Array, channels: int) -> Array:
    rows = scales.astype(np.float32).reshape(min(len(scales), channels), -1)
    return np.broadcast_to(rows, (channels, rows.shape[1]))


class _HalfwordFusion(Fusion):
    """It takes no followers."""

    def __init__(self, lowering: Lowering, operator: Operator, scaling: Scaling) -> None:
        self._scaling = scaling
        super().__init__(lowering, operator, [])

    def epilogue(self, shape: Shape) -> Epilogue:
        return replace(super().epilogue(shape), scaling=self._scaling)

    def _take(self, follower: Operator) -> bool:
        return False
