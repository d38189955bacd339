"""Requantization in one or two fused multiply-adds, for the channels where it is proved exact.

A sum that starts from the bit pattern of 2**23 is a float as it stands. Multiplied and added to a
constant near 1.5 * 2**23, it leaves the rounded code in the result's low bits. Both this and the
reference are monotone, so they agree everywhere if they agree on each side of the 255 sums at
which the reference steps up. Moving the start by an integer moves the rounding point by a
fraction, and that freedom usually makes them agree.

Below the zero point the reference rounds ties the other way, which no line follows. There the
first FMA gives only what the reference has before its final shift. A second does that shift, by a
power of two that is a little too large, so that ties move away from zero.

FMLA overwrites its addend, which must be copied first. FRSQRTS is a fused 1.5 - a * b / 2 and
needs no copy. It rounds alike, and the rest of the addend is then added to eight codes at once.
"""

from collections.abc import Sequence

import numpy as np

from edgeq.kernels_neon.asm.assembler import Assembler
from edgeq.kernels_neon.asm.code import Vector
from edgeq.kernels_neon.contract.convolution import Scaling
from edgeq.kernels_neon.contract.dtype import DType
from edgeq.kernels_neon.contract.fixed_point import multiply_high, shift_rounding, split_multiplier
from edgeq.kernels_neon.contract.memory import Array
from edgeq.kernels_neon.conv.parameters import Parameters
from edgeq.kernels_neon.conv.requantize import Sum, lanes_of
from edgeq.kernels_neon.elementwise.narrowing import clamp, narrow

_FRACTION_BITS = 23
_BINADE = 2**_FRACTION_BITS  # floats from here to twice this are the integers
_BINADE_BITS = 0x4B000000
_MIDDLE = _BINADE + _BINADE // 2
_EXCESS = 2.0**-22  # of the second slope
_SECOND_SHIFTS = range(3, 14)  # for which that excess moves every tie, and nothing else
_CONVERGENTS = 32
_STAND_IN = 101  # sums to a code, for a channel whose result never changes
_DEEPEST_DEAD_RESULT = 16000  # codes below zero, so that it fits int16


def _before_shift(scaling: Scaling, exponents: Array) -> Array:
    """For each channel and each code above the lowest, the least product that gives it."""
    steps = np.arange(scaling.low + 1, scaling.high + 1) - scaling.zero_point
    unit = 1 << np.maximum(-exponents, 0)[:, None]
    least: Array = steps * unit - unit // 2 + ((steps <= 0) & (unit > 1))
    return least


def _thresholds(products: Array, mantissas: Array, exponents: Array) -> Array:
    """The least sums that give these products."""
    numerator = (np.clip(products, -(2**31), 2**31) << 31) - 2**30
    least: Array = -(-numerator // np.maximum(mantissas << np.maximum(exponents, 0), 1)[:, None])
    return least


def _with_stand_ins(scaling: Scaling, bias: Array, reach: Array) -> tuple[Array, Array]:
    """The biases and multipliers, with mild ones for each channel that has only one result.

    Such a channel has no weights, or never leaves its clamp. Its own are often too large to prove.
    """
    mantissas, exponents = split_multiplier(scaling.multipliers)
    scaled = multiply_high(bias.astype(np.int32), mantissas)
    result = np.clip(shift_rounding(scaled, np.maximum(-exponents, 1)), -256, 256)
    is_constant = (reach == 0) & ((exponents < 0) | (mantissas == 0))
    is_dead = (bias + reach <= 0) & (bias - reach > -(2**31)) & (exponents <= 0)
    is_dead &= scaling.low >= scaling.zero_point
    bias = np.where(is_dead, -reach, np.where(is_constant, _STAND_IN * result, bias))
    sums_to_a_code = np.maximum(_STAND_IN, reach // _DEEPEST_DEAD_RESULT * 2 + 1)
    return bias, np.where(is_constant | is_dead, 1 / sums_to_a_code, scaling.multipliers)


def _solve_fraction(slope: Array, start: Array, wanted: Array, tolerance: Array) -> Array:
    """Integers near `start` whose product with `slope` is `wanted`, modulo 1."""
    miss = (wanted - start * slope + 0.5) % 1 - 0.5
    # Each convergent of the slope is a longer stride that moves the fraction less.
    before, stride = np.zeros_like(slope), np.ones_like(slope)
    before_move, move = -np.ones_like(slope), slope % 1
    for _ in range(_CONVERGENTS):
        usable = (move != 0) & (stride < _BINADE)
        divisor = np.where(usable, move, 1)
        times = np.where(usable & (np.abs(miss) > tolerance), np.rint(miss / divisor), 0)
        start, miss = start + times * stride, miss - times * move
        quotient = np.where(usable, np.floor(np.abs(before_move / divisor)), 0)
        before, stride = stride, np.where(usable, before + quotient * stride, stride)
        before_move, move = move, np.where(usable, before_move + quotient * move, 0)
    return np.clip(start, -(2**30), 2**30)


class FusedRequantizer:
    """`proved` marks the channels for which it may be used."""

    def __init__(self, scaling: Scaling, bias: Array, reach: Array, copies_addend: bool) -> None:
        self.scaling, self._copies_addend = scaling, copies_addend
        bias, multipliers = _with_stand_ins(scaling, bias, reach)
        mantissas, exponents = split_multiplier(multipliers)
        least, most = (bias - reach)[:, None], (bias + reach)[:, None]
        products = _before_shift(scaling, exponents)
        thresholds = _thresholds(products, mantissas, exponents)
        # What the first FMA is to give, less _MIDDLE, is 2**shifts times the code.
        self._is_signed = scaling.low < scaling.zero_point
        shifts = -exponents * self._is_signed
        halves = np.arange(scaling.low, scaling.high) + 0.5
        if self._is_signed:
            halves = products - 0.5 - _MIDDLE * _EXCESS
        self._second_slopes = np.ldexp(1 + _EXCESS, -shifts).astype(np.float32)
        second_addends = _MIDDLE - np.ldexp(float(_MIDDLE), -shifts) + scaling.zero_point
        self._second_addends = second_addends.astype(np.float32)
        # Only sums that can occur have to come out right.
        above, below = np.clip(thresholds, least, most), np.clip(thresholds - 1, least, most)
        floors = np.where(thresholds <= most, halves, -np.inf)
        ceilings = np.where(thresholds > least, halves, np.inf)

        def intercepts(slope: Array) -> tuple[Array, Array]:
            line = slope.astype(np.float64)[:, None]
            low, high = (floors - above * line).max(axis=1), (ceilings - below * line).min(axis=1)
            return np.where(np.isinf(low), high - 2, low), np.where(np.isinf(high), low + 2, high)

        exact = np.ldexp(mantissas.astype(np.float64), exponents + shifts - 31)
        nearest = exact.astype(np.float32)
        other = np.nextafter(nearest, np.where(nearest < exact, np.inf, 0).astype(np.float32))
        wider = np.subtract(*intercepts(other)) < np.subtract(*intercepts(nearest))
        self._slopes = np.where(wider, other, nearest)
        slopes, (low, high) = self._slopes.astype(np.float64), intercepts(self._slopes)
        centred = _MIDDLE - (above[:, 0] + above[:, -1]) // 2
        offsets = _solve_fraction(slopes, centred, (low + high) / 2, (high - low) * 0.45)
        whole = np.rint((low + high) / 2 - offsets * slopes)
        starts = offsets.astype(np.int64) - _BINADE + _BINADE_BITS
        self.bias = (bias + starts).astype(np.int32)
        self._addends = (_MIDDLE + whole).astype(np.float32)
        self._step_factors = np.ldexp(-self._slopes, 1 - _FRACTION_BITS)
        self._late_addends = whole.astype(np.int64).astype(np.int16)

        def unrounded(sums: Array) -> Array:
            """Exact: a double holds the product of two floats, and the sum only cancels."""
            bits = np.clip(sums + starts[:, None], 0, 0x7F000000).astype(np.int32)
            product = bits.view(np.float32) * slopes[:, None]
            result: Array = product + (self._addends.astype(np.float64) - _MIDDLE)[:, None]
            return result

        largest, ends = np.abs(bias) + reach, unrounded(np.hstack([least, most]))
        self.proved: Array = (
            (unrounded(above) > floors).all(axis=1)
            & (unrounded(below) < ceilings).all(axis=1)
            & (np.abs(ends).max(axis=1) < np.ldexp(32000.0, shifts))
            & (np.isin(shifts, _SECOND_SHIFTS) if self._is_signed else True)
            & (np.ldexp(largest.astype(np.float64), np.maximum(exponents, 0)) < 2**29)
            & (np.abs(starts - _BINADE_BITS) < 2**28)
            & (exponents <= 0)
            & (copies_addend or np.abs(ends - whole[:, None]).max(axis=1) < _BINADE // 2 - 1)
        )

    def emit(self, code: Assembler, parameters: Parameters, sums: Sequence[Sum]) -> Vector:
        form = self._by_fmla if self._copies_addend else self._by_frsqrts
        halves = [form(code, parameters, sums[at : at + 2]) for at in range(0, len(sums), 2)]
        return clamp(code, narrow(code, "sqxtn", 16, halves), self.scaling.low, self.scaling.high)

    def _by_fmla(self, code: Assembler, parameters: Parameters, pair: Sequence[Sum]) -> Vector:
        lines = [(self._slopes, self._addends), (self._second_slopes, self._second_addends)]
        results = []
        for vector, channel, *_ in pair:
            for slopes, addends in lines[: 1 + self._is_signed]:
                result = code.copy(lanes_of(code, parameters, addends, channel))
                factor = lanes_of(code, parameters, slopes, channel)
                vector = code.update("fmla {}.4s, {}.4s, {}.4s", result, vector, factor)
            results.append(vector)
        return narrow(code, "xtn", 32, results)

    def _by_frsqrts(self, code: Assembler, parameters: Parameters, pair: Sequence[Sum]) -> Vector:
        results = []
        for vector, channel, *_ in pair:
            factor = lanes_of(code, parameters, self._step_factors, channel)
            results.append(code.new("frsqrts {}.4s, {}.4s, {}.4s", vector, factor))
        # A lone quad is its block's last, so it shares the constants of a pair that wraps around.
        firsts = [*(each.channel for each in pair), 0][:2]
        channels = [first + lane for first in firsts for lane in range(4)]
        addends = parameters.vector(code, self._late_addends, channels)
        return code.new("add {}.8h, {}.8h, {}.8h", narrow(code, "xtn", 32, results), addends)


def may_fuse(scaling: Scaling) -> bool:
    rounds_twice = scaling.dtype is DType.INT8 and not scaling.rounds_in_double
    return rounds_twice and scaling.is_defined and scaling.low < scaling.high
