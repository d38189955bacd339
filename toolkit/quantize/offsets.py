"""Finds the error that all samples' scores have in common, so that the last bias can cancel it.

Pooling averages away most of the earlier layers' rounding noise, and leaves that noise's mean.
XNNPACK rounds with another mean than the reference, so this takes LiteRT's own fast kernels.
"""

from collections.abc import Sequence

import numpy as np

from edgeq.ir.graph import Array, Model, Tensor
from edgeq.ops import spec_of
from edgeq.ops.activations import activation_of
from edgeq.oracle import Kernels
from edgeq.quantize.precisions import Choices
from edgeq.quantize.probe import few_samples
from edgeq.quantize.quantizer import Offsets, Quantizer
from edgeq.quantize.takes import Selection
from edgeq.quantize.weighted_layer import WeightedLayer

_FEWEST_STEPS = 20  # with fewer, a mean is mostly chance
_EFFORT = 4  # 50 samples of a MobileNet v2


def measure_offsets(quantizer: Quantizer, choices: Choices) -> Offsets:
    """What each channel of the last dense layers lacks, in a model with these choices."""
    assert quantizer.samples
    layers = _last_dense_layers(quantizer, choices)
    samples = few_samples(quantizer.model, quantizer.samples, _EFFORT)
    if not layers or samples.steps < _FEWEST_STEPS:
        return {}
    scores = [layer.operator.output for layer in layers]
    models = quantizer.model, quantizer.draft(choices, quantizer.tick, scores)
    before, after = (_rows(model, samples, scores) for model in models)
    return dict(zip(layers, map(_common_part, before, after), strict=True))


def _last_dense_layers(quantizer: Quantizer, choices: Choices) -> list[WeightedLayer]:
    """The integer layers that give one linear result for each sample, which no layer reads."""
    read: set[Tensor] = set()
    for operator in reversed(quantizer.model.main.operators):
        if spec_of(operator).weights or not read.isdisjoint(operator.outputs):
            read.update(operator.present_inputs)
    return [
        layer
        for layer in quantizer.layers
        if (result := layer.operator.output) in quantizer.results and result not in read
        if choices[layer.operator].width < 32 and activation_of(layer.operator) == "NONE"
        if result.size in (layer.channels, result.shape[0] * layer.channels)
    ]


def _rows(model: Model, samples: Selection, scores: Sequence[Tensor]) -> list[Array]:
    steps = samples.real_values(model, scores, Kernels.OPTIMIZED)
    return [
        np.concatenate([values.reshape(-1, tensor.shape[-1]) for values in each])
        for tensor, each in zip(scores, zip(*steps, strict=True), strict=True)
    ]


def _common_part(before: Array, after: Array) -> Array:
    """The mean error, less the share of it that chance would explain."""
    errors = np.subtract(before, after, dtype=np.float64)
    mean: Array = errors.mean(axis=0)
    size, chance = np.square(mean).sum(), errors.var(axis=0, ddof=1).sum() / len(errors)
    return mean * float(1 - chance / size) if size > chance else np.zeros_like(mean)
