"""The last layer's bias cancels the error that all samples share."""

import numpy as np
import pytest

from edgeq.quantize.offsets import OffsetMeter
from edgeq.quantize.precisions import Precision
from support.models import Graph
from support.quantizing import calibrated, normal_samples, real_outputs
from support.rewrites import reshape

INT7, FLOAT = Precision.INT7, Precision.FLOAT


def pooled_features(g):
    """Half of the channels are constant, so their rounding is the same in every pixel."""
    weights = g.random.normal(0, 0.3, (32, 3, 3, 3)) * (np.arange(32) % 2)[:, None, None, None]
    bias = g.random.uniform(0, 1, 32)
    x = g.conv(g.input((1, 12, 12, 3)), 32, 3, weights=weights, bias=bias, activation="RELU")
    return g.pool("AVERAGE_POOL_2D", g.conv(x, 24, activation="RELU"), 12)


def names_with_offsets(model, form=INT7, samples=24):
    quantizer = calibrated(model, normal_samples(model, samples))
    offsets = OffsetMeter(quantizer).measure(quantizer.everywhere(form))
    return [layer.operator.output.name for layer in offsets]


@pytest.mark.parametrize(
    "head",
    [
        lambda g, x: g.fully_connected(x, 20),
        lambda g, x: reshape(g, g.conv(x, 20), (1, 20)),
    ],
)
def test_unseen_samples_lose_most_of_their_common_error(head):
    g = Graph()
    model = g.model(head(g, pooled_features(g)))
    quantizer, unseen = calibrated(model, normal_samples(model, 200)), normal_samples(model, 400, 1)
    choices, (wanted,) = quantizer.everywhere(INT7), real_outputs(model, unseen)
    before, after = (
        np.linalg.norm((real_outputs(quantizer.write(choices, each), unseen)[0] - wanted).mean(0))
        for each in ({}, OffsetMeter(quantizer).measure(choices))
    )
    assert after < before / 2


def test_only_a_last_linear_layer_with_one_result_a_sample_is_shifted():
    g = Graph()
    features = pooled_features(g)
    embedding = g.fully_connected(features, 16, name="embedding")
    scores = g.op("SOFTMAX", g.fully_connected(embedding, 5, name="logits"), beta=1.0)
    rectified = g.fully_connected(features, 5, activation="RELU")
    model = g.model(embedding, scores, rectified, g.conv(g.inputs[0], 4))
    assert names_with_offsets(model) == ["logits"]
    assert names_with_offsets(model, FLOAT) == []
    assert names_with_offsets(model, samples=4) == []


def test_scores_are_found_behind_a_change_of_type():
    g = Graph()
    scores = g.fully_connected(g.input((1, 30), "int8", (0.05, 3)), 10, q=(0.1, 0), name="logits")
    model = g.model(g.op("QUANTIZE", scores, dtype="uint8", q=(0.1, 128)))
    assert names_with_offsets(model) == ["logits"]


def test_a_model_that_converts_exactly_is_not_shifted():
    g = Graph()
    x = g.input((1, 30), "int8", (0.05, 3))
    quantizer = calibrated(g.model(g.fully_connected(x, 10, q=(0.1, 0))))
    (offset,) = OffsetMeter(quantizer).measure(quantizer.everywhere(Precision.INT8)).values()
    assert not offset.any()
