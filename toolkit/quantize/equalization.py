"""Evens out the ranges of a tensor's channels, which must share one scale.

The layers that write a channel multiply it by a factor, and those that read it divide by the same.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from edgeq.ir.channel_factors import add_factors
from edgeq.ir.graph import Array, DType, Model, Operator, Tensor
from edgeq.ops import spec_of
from edgeq.ops.activations import BOUNDS, activation_of
from edgeq.ops.operands import data_inputs, inputs_with, optional_operand
from edgeq.quantize.calibration import is_real
from edgeq.quantize.float_forms import constant
from edgeq.quantize.weighted_layer import WeightedLayer, layers_of

# A factor takes precision from the weights that read the channel, and leaves less room for values
# that calibration did not see. So a channel gets this power of what it lacks to the widest.
_SHARE = 0.5
_LARGEST_FACTOR = 16  # a channel that was quiet during calibration may not always be

Peaks = Mapping[Tensor, Array]  # the largest magnitude in each channel


def equalize(model: Model, measure: Callable[[Sequence[Tensor]], Peaks]) -> None:
    """Changes the weights in place. What the model computes stays the same."""
    layers = layers_of(model.main.operators)
    if not all(layer.source.dtype is DType.FLOAT32 for layer in layers):
        return  # a model that is partly quantized has chosen its ranges
    if not (chains := _chains(model)):
        return
    peaks = measure([tensor for chain in chains for tensor in chain])
    # A channel that is multiplied clips sooner. Where a RELU6 is in use, the quiet channels are
    # those that seldom fire, and clipping them costs more than their coarse steps do.
    clipped = {
        result
        for layer in layers
        if (result := layer.operator.output) in peaks
        and peaks[result].max() >= BOUNDS[activation_of(layer.operator)][1]
    }
    factors: dict[Tensor, Array] = {}
    for chain in filter(clipped.isdisjoint, chains):
        shared = _factors([peaks[tensor] for tensor in chain])
        factors |= {tensor: shared[: tensor.shape[-1]] for tensor in chain}
    if factors:
        add_factors(model, factors)
    for layer in layers:
        if layer.source in factors or layer.operator.output in factors:
            _rescale(layer, factors.get(layer.source), factors.get(layer.operator.output))


def _chains(model: Model) -> list[list[Tensor]]:
    """The sets of tensors that must take the same factors, and that only layers write and read."""
    graph = model.main
    fixed = {*graph.inputs, *graph.outputs, *(t for _, t in model.aliases("inputs", "outputs"))}
    links: dict[Tensor, list[Tensor]] = defaultdict(list)
    for operator in graph.operators:
        if spec_of(operator).weights and _can_rescale(layer := WeightedLayer(operator)):
            links.setdefault(operator.output, [])
            if not _reads_whole_channels(layer):
                fixed.add(layer.source)
            # Ranges end at 6 after a RELU6, so a channel that is widened still stays below that.
            bounds = BOUNDS.get(activation_of(operator))
            if not bounds or bounds[0] not in (-np.inf, 0):
                fixed.add(operator.output)
        elif _passes_factors_on(operator):
            for source in data_inputs(operator).values():
                links[source].append(operator.output)
                links[operator.output].append(source)
        else:
            fixed.update(operator.present_inputs, operator.outputs)
    chains = []
    while links:
        chain = [next(iter(links))]
        for tensor in chain:
            chain += links.pop(tensor, ())
        if fixed.isdisjoint(chain) and all(map(is_real, chain)):
            chains.append(list(dict.fromkeys(chain)))
    return chains


def _can_rescale(layer: WeightedLayer) -> bool:
    return layer.has_plain_weights and not layer.source.is_constant


def _reads_whole_channels(layer: WeightedLayer) -> bool:
    """A dense layer may cut its input into rows of any length."""
    is_image = spec_of(layer.operator).is_nhwc
    return is_image or layer.source.shape[-1:] == layer.weights.shape[-1:]


def _passes_factors_on(operator: Operator) -> bool:
    sources = data_inputs(operator).values()
    if not spec_of(operator).is_homogeneous or activation_of(operator) not in ("NONE", "RELU"):
        return False
    if any(source.is_constant or not source.shape for source in sources):
        return False
    if pads := optional_operand(operator, "pads"):  # channels may be added at the end
        return pads.is_constant and not pads.array()[-1, 0]
    return all(source.shape[-1] == operator.output.shape[-1] for source in sources)


def _factors(peaks: list[Array]) -> Array:
    """Each channel goes by the tensor in which it is widest, so that no range grows."""
    shares = np.zeros(max(map(len, peaks)))
    for each in peaks:
        if not np.isfinite(each).all():
            return np.ones_like(shares)
        shares[: len(each)] = np.maximum(shares[: len(each)], each / (each.max() or 1))
    shares[shares == 0] = 1
    return np.asarray(np.minimum(shares**-_SHARE, _LARGEST_FACTOR))


def _rescale(layer: WeightedLayer, read: Array | None, written: Array | None) -> None:
    matrix, bias, operator = layer.matrix().astype(np.float64), layer.real_bias(), layer.operator
    if read is not None:
        by_group = read.reshape(layer.groups, 1, -1)
        matrix /= np.tile(by_group, matrix.shape[2] // by_group.shape[2])
    if written is not None:
        matrix *= written.reshape(layer.groups, -1, 1)
        bias = bias * written
    changes = {
        "weights": constant(layer.weights.name, layer.in_file_order(matrix.astype(np.float32)))
    }
    if layer.bias:
        changes["bias"] = constant(layer.bias.name, bias.astype(np.float32))
    operator.inputs = inputs_with(operator, **changes)
