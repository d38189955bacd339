"""A convolution's weights, and what becomes of its sums."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.grids import Axis, image_axis
from edgeq.kernels_neon.contract.memory import Address, Array, View
from edgeq.kernels_neon.contract.steps import Step
from edgeq.kernels_neon.contract.windows import RowRead, Window

LONGEST_FLOAT16_SUM = 288  # products; a longer sum is taken in parts, which are added in float32
_SLAB_VALUES = 1 << 19


def slabs(count: int, values_each: int) -> list[slice]:
    """Runs of channels or blocks. Taken one at a time, they keep temporary arrays small."""
    step = max(_SLAB_VALUES // values_each, 1)
    return [slice(first, first + step) for first in range(0, count, step)]


@dataclass(frozen=True)
class Filters:
    window: Window
    weights: Array  # [output channel, row, column, input channel]; if integers, less the zero point
    bias: Array  # of floats, in the type of the sums; their weights are always float32
    zero_point: int = 0  # of the input
    input_range: tuple[int, int] = (-128, 127)  # the codes that can occur
    stored: DType | None = None  # of the weights, if that is narrower than the input's type
    # These two are [channel, block of a row of the matrix].
    block_scales: Array | None = None  # that multiply the sums over integer weights
    quanta: Array | None = None  # of which float weights are whole multiples
    is_computed: bool = False  # at run time, so that `weights` only holds their largest size

    @property
    def matrix(self) -> Array:
        return self.weights.reshape(len(self.weights), -1)

    @property
    def folded_bias(self) -> Array:
        """The bias for sums over raw codes, so that no kernel subtracts the zero point."""
        if not self.zero_point:
            return self.bias
        return np.asarray(self.bias - self.zero_point * self.totals)

    @property
    def totals(self) -> Array:
        """Of each channel's integer weights."""
        totals: Array = self.matrix.sum(axis=1, dtype=np.int64)
        return totals

    @property
    def reach(self) -> Array:
        """How far each channel's sum over codes can be from its bias."""
        sizes = self.by_slab(lambda rows: np.abs(rows, dtype=np.int32).sum(axis=1, dtype=np.int64))
        return max(128, -self.input_range[0]) * sizes

    def by_slab(self, function: Callable[[Array], Array]) -> Array:
        """What a function that treats each row alone gives for the whole matrix."""
        matrix = self.matrix
        return np.concatenate([function(matrix[slab]) for slab in slabs(*matrix.shape)])

    def fits_int16(self, weights: Array, axis: int) -> Array:
        """Whether sums of products along this axis stay in int16, whatever the input."""
        low, high = self.input_range
        total = weights.sum(axis=axis, dtype=np.int32)
        positive = (np.abs(weights).sum(axis=axis, dtype=np.int32) + total) // 2
        negative = total - positive
        fits: Array = (positive * high + negative * low <= 32767) & (
            positive * low + negative * high >= -32768
        )
        return fits


@dataclass(frozen=True)
class Scaling:
    """code = clamp(zero_point + round(sum * multiplier)), with a multiplier for each channel."""

    multipliers: Array
    zero_point: int
    low: int
    high: int
    rounds_in_double: bool = False  # as FULLY_CONNECTED does; convolutions round twice in int32
    dtype: DType = DType.INT8
    sum_type: DType = DType.INT32  # int64 rounds once, by a multiplier of 15 bits

    @property
    def multiplier_limit(self) -> int:
        """From here on, the reference shifts by an amount that C++ leaves undefined."""
        is_short = self.sum_type is DType.INT64 and not self.rounds_in_double
        return 2**14 if is_short else 2**31

    @property
    def is_defined(self) -> bool:
        return bool((self.multipliers < self.multiplier_limit).all())


@dataclass(frozen=True)
class RealScaling:
    """real = (sum - zero point * total of the weights) * input scale * scale + bias.

    The input was quantized at run time, and its scale and zero point are among the pixel terms.
    """

    scales: Array
    bias: Array
    is_symmetric: bool  # the zero point is 0


@dataclass(frozen=True)
class Epilogue:
    """From a convolution's sums to the values that it stores, in the order of the fields."""

    target: View
    scaling: Scaling | None = None  # without it, the float or int32 sums are the results
    steps: tuple[Step, ...] = ()
    residual: View | None = None  # the second operand of a step
    table: bytes | None = None
    dequantization: tuple[float, int] | None = None  # the scale and zero point, to store floats
    real_scaling: RealScaling | None = None  # in place of `scaling`
    # Four words for each pixel, which are known only at run time. With `real_scaling` they begin
    # with the input's zero point and scale. Without it, they are added to each four sums.
    pixel_terms: View | None = None
    wide_steps: tuple[Step, ...] = ()  # follow once float16 results are a target's float32

    @property
    def reads(self) -> tuple[RowRead, ...]:
        return (RowRead(self.residual),) if self.residual else ()

    @property
    def rows_adjoin(self) -> bool:
        views = self.target, self.residual, self.pixel_terms
        return all(view.rows_adjoin for view in views if view)

    def distances(self, rows: int = 0, columns: int = 0, channels: int = 0) -> tuple[int, int, int]:
        """In the target, the residual and the pixel terms, for this move in the result."""
        return (
            self.target.distance(rows, columns, channels),
            self.residual.distance(rows, columns, channels) if self.residual else 0,
            self.pixel_terms.distance(rows, columns) if self.pixel_terms else 0,
        )

    def axis(self, length: int, source: int, parameters: int = 0, **move: int) -> Axis:
        target, *others = self.distances(**move)
        return Axis(length, (source, target, parameters, *others))

    def images(self, source: View) -> Axis:
        return image_axis(source, self.target, None, self.residual, self.pixel_terms)

    def pointers(
        self, source: Address, parameters: Address, *place: int
    ) -> tuple[Address | None, ...]:
        """A job's pointers, for this row, column and channel of the result."""
        second = self.residual.at(*place) if self.residual else None
        terms = self.pixel_terms.at(*place[:2]) if self.pixel_terms else None
        return source, self.target.at(*place), parameters, second, terms
