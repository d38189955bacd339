"""Chooses which channels to compute, and in what order, where no output can show the difference.

    CONV_2D > operators that keep channels apart > CONV_2Ds

A channel goes if the last layers' weights for it are all 0, as weight decay and pruning leave many.
Only integer layers qualify. A float times zero can be NaN, and dynamic range looks at every value.
"""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgeq.compiler.lower.codes import holds_bytes
from edgeq.compiler.lower.weighted import Weighted
from edgeq.ir.graph import Array, DType, Operator, Quantization, Subgraph, Tensor
from edgeq.ops import spec_of
from edgeq.ops.operands import inputs_with, operand, optional_operand, weights_of
from edgeq.passes.constants import stored

_CHANNELS_IN_A_BLOCK = 8  # kernels gain nothing from a part of one
_DEPTH_AXIS = 3  # of a CONV_2D's weights
_POOLS = "MAX_POOL_2D", "AVERAGE_POOL_2D"


class _Stretch(NamedTuple):
    """From where some channels are made to where they are mixed."""

    makers: list[Operator]
    readers: list[Operator]


def arrange_channels(graph: Subgraph) -> dict[Operator, float]:
    """Changes the graph in place, and gives the share of its work that each operator keeps."""
    readers: dict[Tensor, list[Operator]] = defaultdict(list)
    for operator in graph.operators:
        for tensor in operator.present_inputs:
            readers[tensor].append(operator)
    shares: dict[Operator, float] = {}
    # From the end, because a channel may be read only by others that go.
    for first in filter(_mixes_channels, graph.operators[::-1]):
        if not (stretch := _stretch_from(first, readers, graph.outputs)):
            continue
        count = first.output.shape[3]
        kept = _lightest_first(stretch.makers, _channels_to_keep(stretch.readers))
        if not np.array_equal(kept, np.arange(count)):
            _rearrange(stretch, kept)
            for operator in (*stretch.makers, *stretch.readers):
                shares[operator] = shares.get(operator, 1) * len(kept) / count
    return shares


def _has_byte_weights(operator: Operator) -> bool:
    weights = operand(operator, "weights")
    return holds_bytes(operator.output) and weights.dtype in (DType.INT8, DType.UINT8)


def _mixes_channels(operator: Operator) -> bool:
    is_plain = operator.kind == "CONV_2D" and _has_byte_weights(operator)
    return is_plain and weights_of(operator).groups(operator) == 1


def _keeps_channels_apart(operator: Operator) -> bool:
    source, *others = sorted(operator.present_inputs, key=lambda tensor: tensor.is_constant)
    if len(operator.outputs) != 1 or operator.output.shape[3:] != source.shape[3:]:
        return False
    if not all(tensor.is_constant for tensor in others):
        return False
    if operator.kind == "DEPTHWISE_CONV_2D":
        return _has_byte_weights(operator)
    if operator.kind == "PAD":  # a negative amount at one end could balance the other
        return not operand(operator, "pads").array()[-1].any()
    is_unary = spec_of(operator).is_elementwise and all(tensor.size == 1 for tensor in others)
    return holds_bytes(operator.output) and (is_unary or operator.kind in _POOLS)


def _stretch_from(
    first: Operator, readers: dict[Tensor, list[Operator]], outputs: list[Tensor]
) -> _Stretch | None:
    """None if anything else needs the channels."""
    stretch = _Stretch([first], [])
    for maker in stretch.makers:
        if maker.output in outputs or maker.output.is_variable:
            return None
        for reader in readers[maker.output]:
            if _mixes_channels(reader):
                stretch.readers.append(reader)
            elif _keeps_channels_apart(reader):
                stretch.makers.append(reader)
            else:
                return None
    return stretch if stretch.readers else None


def _channels_to_keep(readers: list[Operator]) -> Array:
    kept: Array = np.any([Weighted.of(each).weights().any((0, 1, 2)) for each in readers], axis=0)
    filling = -int(kept.sum()) % _CHANNELS_IN_A_BLOCK if kept.any() else _CHANNELS_IN_A_BLOCK
    kept[np.flatnonzero(~kept)[:filling]] = True
    return np.flatnonzero(kept)


def _lightest_first(makers: list[Operator], channels: Array) -> Array:
    """A depthwise block needs as many int16 sums as its heaviest channel, so those go together."""
    depthwise = next((each for each in makers if each.kind == "DEPTHWISE_CONV_2D"), None)
    if not depthwise:
        return channels
    magnitudes: Array = np.abs(Weighted.of(depthwise).weights()).sum((0, 1, 2))
    return channels.take(magnitudes[channels].argsort(kind="stable"))


def _rearrange(stretch: _Stretch, kept: Array) -> None:
    for maker in stretch.makers:
        result = maker.output
        result.shape, result.shape_signature = (*result.shape[:3], len(kept)), None
        if weights := spec_of(maker).weights:
            bias = optional_operand(maker, "bias")
            maker.inputs = inputs_with(
                maker,
                weights=_selected(operand(maker, "weights"), weights.channel_axis, kept),
                bias=bias and _selected(replace(bias, shape=(bias.size,)), 0, kept),
            )
    for reader in stretch.readers:
        weights_left = _selected(operand(reader, "weights"), _DEPTH_AXIS, kept)
        reader.inputs = inputs_with(reader, weights=weights_left)


def _selected(constant: Tensor, axis: int, kept: Array) -> Tensor:
    """A copy, since other operators may share the constant."""
    values, encoding = constant.array().take(kept, axis), constant.quantization
    if encoding and not encoding.is_per_tensor and (encoding.axis == axis or values.ndim == 1):
        scales = tuple(encoding.scales[at] for at in kept)
        encoding = Quantization(scales, tuple(encoding.zero_points[at] for at in kept), axis)
    return Tensor(constant.name, constant.dtype, values.shape, encoding, stored(values))
