"""One layer's weights and bias at any precision, and the error that they bring."""

from functools import cached_property

import numpy as np

from edgeq.ir.graph import Array, Quantization, Tensor
from edgeq.quantize.float_forms import constant
from edgeq.quantize.grids import Grid
from edgeq.quantize.ranges import Exposure
from edgeq.quantize.weight_rounding import Codes, quantize_weights
from edgeq.quantize.weighted_layer import WeightedLayer

# Both leave the sum room for the correction and the products.
_LARGEST_BIAS, _LARGEST_WIDE_BIAS = 2**29, 2**44
_SMALLEST_PRODUCT_SCALE = 1e-12  # for a channel of zeros


class LayerFit:
    """A `source` is the grid of the layer's input, or None if that is float."""

    def __init__(self, layer: WeightedLayer, patches: Array | None) -> None:
        """Without `patches`, each weight goes to its nearest code."""
        if patches is None:
            depth = layer.weights.size // layer.channels
            patches = np.zeros((layer.groups, 1, depth), np.float32)
        self._layer, self._patches = layer, patches
        self._codes: dict[int, list[Codes]] = {}
        self._constants: dict[tuple[int, Grid | None], tuple[Tensor, Tensor]] = {}

    @cached_property
    def exposure(self) -> Exposure:
        return Exposure.of_layer(self._patches, self._layer.matrix(), self._signal)

    def weight_noise(self, bits: int, source: Grid | None) -> float:
        """The variance that rounded weights add to the layer's output, over the output's own."""
        if bits > 8:
            return 0
        error = self._weights(bits, source).real - self._layer.matrix()
        return self._output_variance(error) / (self._signal or 1)

    def constants(
        self, bits: int, source: Grid | None, offset: Array | None = None
    ) -> tuple[Tensor, Tensor]:
        """The weights, and a bias that cancels the mean error of theirs and of clipped inputs."""
        if offset is not None:
            return self._fit(bits, source, self._layer.real_bias() + offset)
        if (bits, source) not in self._constants:
            self._constants[bits, source] = self._fit(bits, source, self._layer.real_bias())
        return self._constants[bits, source]

    def _fit(self, bits: int, source: Grid | None, real_bias: Array) -> tuple[Tensor, Tensor]:
        layer, seen = self._layer, self._patches
        name = layer.bias.name if layer.bias else f"{layer.operator.output.name}/bias"
        if bits > 8:
            floats = constant(layer.weights.name, layer.in_file_order(layer.matrix()))
            return floats, constant(name, real_bias.astype(np.float32))
        codes = self._weights(bits, source)
        is_clipped = source and source != Grid.of(layer.source)
        clipped = seen.clip(*source.real_ends) if source and is_clipped else seen
        before, after = (each.mean(axis=1, dtype=np.float64)[..., None] for each in (seen, clipped))
        real_bias = real_bias + (layer.matrix() @ before - codes.real @ after).ravel()
        scales = codes.scales.ravel()
        encoding = Quantization.per_channel(scales, axis=layer.axis)
        weights = constant(layer.weights.name, layer.in_file_order(codes.codes), encoding)
        if source is None:
            return weights, constant(name, real_bias.astype(np.float32))
        bias_scales, limit = scales.astype(np.float64) * source.scale, 2 * _largest_bias(source)
        bias = np.rint(real_bias / bias_scales).clip(-limit, limit)
        bias = bias.astype(np.int64 if source.bits > 8 else np.int32)
        return weights, constant(name, bias, Quantization.per_channel(bias_scales))

    @cached_property
    def _signal(self) -> float:
        return self._output_variance(self._layer.matrix())

    def _output_variance(self, matrix: Array) -> float:
        return float((self._patches @ matrix.transpose(0, 2, 1)).var(axis=1).sum())

    def _weights(self, bits: int, source: Grid | None) -> Codes:
        """Rounding takes long, so earlier codes serve if their scales leave room for the bias."""
        layer, known = self._layer, self._codes.setdefault(bits, [])
        least = np.full(layer.channels, _SMALLEST_PRODUCT_SCALE)
        if source:
            least = np.fmax(np.abs(layer.real_bias()) / _largest_bias(source), least) / source.scale
        for codes in known:
            if (codes.scales.ravel() >= least.astype(np.float32)).all():
                return codes
        matrix, stored = layer.matrix(), layer.stored_scales()
        known.append(quantize_weights(matrix, self._patches, bits, least, stored))
        return known[-1]


def _largest_bias(source: Grid) -> int:
    return _LARGEST_WIDE_BIAS if source.bits > 8 else _LARGEST_BIAS
