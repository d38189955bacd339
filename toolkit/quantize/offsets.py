"""Finds the error that all samples' scores have in common, so that the last bias can cancel it.

Pooling averages away most of the earlier layers' rounding noise, and leaves that noise's mean.
XNNPACK rounds with another mean than the reference, so this takes LiteRT's own fast kernels.
"""

from functools import cached_property

import numpy as np

from edgeq.ir.graph import Array, Model, Tensor
from edgeq.ops import spec_of
from edgeq.ops.activations import activation_of
from edgeq.oracle import Kernels
from edgeq.quantize.precisions import Choices
from edgeq.quantize.probe import few_samples
from edgeq.quantize.quantizer import Offsets, Quantizer
from edgeq.quantize.weighted_layer import WeightedLayer

_FEWEST_STEPS = 20  # with fewer, a mean is mostly chance
_EFFORT = 4  # 50 samples of a MobileNet v2


class OffsetMeter:
    def __init__(self, quantizer: Quantizer) -> None:
        assert quantizer.samples
        self._quantizer = quantizer
        self._samples = few_samples(quantizer.model, quantizer.samples, _EFFORT)
        self._layers = _last_dense_layers(quantizer) if self._samples.steps >= _FEWEST_STEPS else []

    def measure(self, choices: Choices) -> Offsets:
        """What each channel of the last dense layers lacks, in a model with these choices."""
        layers = [layer for layer in self._layers if choices[layer.operator].width < 32]
        if not layers:
            return {}
        scores = [layer.operator.output for layer in layers]
        rows = self._rows(self._quantizer.draft(choices, self._quantizer.tick, scores), layers)
        return {layer: _common_part(self._original_rows[layer], rows[layer]) for layer in layers}

    @cached_property
    def _original_rows(self) -> dict[WeightedLayer, Array]:
        return self._rows(self._quantizer.model, self._layers)

    def _rows(self, model: Model, layers: list[WeightedLayer]) -> dict[WeightedLayer, Array]:
        scores = [layer.operator.output for layer in layers]
        steps = self._samples.real_values(model, scores, Kernels.OPTIMIZED)
        return {
            layer: np.concatenate([values.reshape(-1, layer.channels) for values in each])
            for layer, each in zip(layers, zip(*steps, strict=True), strict=True)
        }


def _last_dense_layers(quantizer: Quantizer) -> list[WeightedLayer]:
    """The layers that give one linear result for each sample, which no layer reads."""
    read: set[Tensor] = set()
    for operator in reversed(quantizer.model.main.operators):
        if spec_of(operator).weights or not read.isdisjoint(operator.outputs):
            read.update(operator.present_inputs)
    return [
        layer
        for layer in quantizer.layers
        if (result := layer.operator.output) in quantizer.results and result not in read
        if activation_of(layer.operator) == "NONE"
        if result.size in (layer.channels, result.shape[0] * layer.channels)
    ]


def _common_part(before: Array, after: Array) -> Array:
    """The mean error, less the share of it that chance would explain."""
    errors = np.subtract(before, after, dtype=np.float64)
    mean: Array = errors.mean(axis=0)
    size, chance = np.square(mean).sum(), errors.var(axis=0, ddof=1).sum() / len(errors)
    return mean * float(1 - chance / size) if size > chance else np.zeros_like(mean)
