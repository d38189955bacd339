"""A layer's weights as codes: a scale searched for each channel, then rounding with feedback."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgeq.ir.graph import Array

_SCALE_FACTORS = np.linspace(1.08, 0.7, 39, dtype=np.float32)  # of the one that just fits
# So few weights round far better at some scales than at others, and trying each is cheap.
_SHALLOW_DEPTH = 32
_SHALLOW_FACTORS = np.linspace(1.3, 0.9, 41, dtype=np.float32)
_FEEDBACK_DEPTH = 1024  # weights are rounded in runs of this many, which bounds time and memory
# An input that was quiet during calibration may not always be.
_LEAST_VARIANCE = 0.02  # of the mean


@dataclass(frozen=True)
class Codes:
    codes: Array  # int8, as [group, output channel, depth]
    scales: Array  # float32, as [group, output channel, 1]

    @property
    def real(self) -> Array:
        values: Array = self.codes * self.scales
        return values


def quantize_weights(
    matrix: Array, patches: Array, bits: int, least_scales: Array, stored_scales: Array | None
) -> Codes:
    """Codes within ±127 or ±63. A channel that is 8-bit already, and fits, keeps its values."""
    limit, shape = 2 ** (bits - 1) - 1, (*matrix.shape[:2], 1)
    least = least_scales.reshape(shape).astype(np.float32)
    magnitudes = np.abs(matrix)
    if bits == 7 and matrix.shape[2] == 9:
        # A 3x3 window that weighs no more than eight full weights needs one int16 sum, not two.
        least = np.maximum(least, magnitudes.sum(axis=2, keepdims=True) / (8 * limit))
    fitting = magnitudes.max(axis=2, keepdims=True) / limit
    stored = np.zeros(shape, np.float32) if stored_scales is None else stored_scales.reshape(shape)
    is_kept = (stored >= least) & (stored * (1 + 0.25 / limit) >= fitting)
    if is_kept.all():
        return Codes(np.rint(matrix / stored).astype(np.int8), stored)
    centred = patches - patches.mean(axis=1, keepdims=True)  # the bias will take the mean error
    variances = np.square(centred).mean(axis=1)
    variances += _LEAST_VARIANCE * variances.mean(axis=1, keepdims=True)
    variances[variances.min(axis=1) < np.finfo(np.float32).tiny] = 1
    runs = [slice(at, at + _FEEDBACK_DEPTH) for at in range(0, matrix.shape[2], _FEEDBACK_DEPTH)]
    feedbacks: Iterable[_Feedback]
    noise: Callable[[Array], Array]
    if matrix.shape[2] <= _SHALLOW_DEPTH:
        whole = _Feedback(centred, variances, limit)
        feedbacks, noise = [whole], whole.noise
        tried = np.multiply.outer(_SHALLOW_FACTORS, np.maximum(fitting, least))
    else:
        feedbacks = (_Feedback(centred[..., run], variances[:, run], limit) for run in runs)
        noise = partial(_noise_if_independent, variances, limit)
        tried = np.multiply.outer(_SCALE_FACTORS, fitting)
    scales = np.where(is_kept, stored, _quietest_scales(matrix, np.maximum(tried, least), noise))
    steps = np.where(is_kept, np.rint(matrix / scales), matrix / scales)
    codes = [each.round(steps[..., run]) for each, run in zip(feedbacks, runs, strict=True)]
    return Codes(np.concatenate(codes, axis=2).astype(np.int8), scales)


def _quietest_scales(matrix: Array, tried: Array, noise: Callable[[Array], Array]) -> Array:
    """Each channel's best of the `tried` scales. `noise` takes weights in steps of their scale."""
    errors = [noise(matrix / scales) * np.square(scales, dtype=np.float64) for scales in tried]
    best: Array = np.take_along_axis(tried, np.argmin(errors, axis=0)[None], axis=0)[0]
    return best


def _noise_if_independent(variances: Array, limit: int, steps: Array) -> Array:
    noise: Array = np.square(steps - np.rint(steps).clip(-limit, limit)) @ variances[..., None]
    return noise


class _Feedback:
    """Rounds one input's weights at a time, letting correlated inputs offset the errors so far.

    Weights are given in steps of their scale.
    """

    def __init__(self, centred: Array, variances: Array, limit: int) -> None:
        _, pixels, depth = centred.shape
        covariance: Array = (centred.transpose(0, 2, 1) @ centred).astype(np.float64) / pixels
        # The fewer the pixels, the more of a correlation is chance.
        covariance[:, range(depth), range(depth)] = variances * (1.01 + depth / pixels)
        upper = np.linalg.cholesky(covariance[:, ::-1, ::-1])[:, ::-1, ::-1]
        shares = (upper / np.diagonal(upper, axis1=1, axis2=2)[:, None, :]).transpose(0, 2, 1)
        self._shares = shares.astype(np.float32, order="C")
        self._covariance, self._limit = covariance, limit

    def round(self, steps: Array) -> Array:
        wanted = steps.transpose(0, 2, 1).astype(np.float32, order="C")
        codes, errors = np.empty_like(wanted), np.empty_like(wanted)
        for at in range(steps.shape[2]):
            owed = (self._shares[:, at : at + 1, :at] @ errors[:, :at])[:, 0]
            codes[:, at] = np.rint(wanted[:, at] + owed).clip(-self._limit, self._limit)
            errors[:, at] = wanted[:, at] - codes[:, at]
        return codes.transpose(0, 2, 1)

    def noise(self, steps: Array) -> Array:
        """The variance that rounding adds to each channel's sums."""
        errors = steps - self.round(steps)
        noise: Array = (errors @ self._covariance * errors).sum(axis=2, keepdims=True)
        return noise
