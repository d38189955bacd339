import numpy as np
import pytest

from edgeq.quantize.weight_rounding import quantize_weights


def layer(depth, shared=0):
    """Weights and patches. `shared` is how much all of a patch's values have in common."""
    random = np.random.default_rng(0)
    patches = random.normal(size=(1, 3000, depth)) + shared * random.normal(size=(1, 3000, 1))
    weights = random.normal(size=(1, 32, depth)) * np.geomspace(0.01, 10, 32)[:, None]
    return weights.astype(np.float32), patches.astype(np.float32)


def fit(weights, patches, bits=7, stored=None):
    return quantize_weights(weights, patches, bits, np.full(weights.shape[1], 1e-12), stored)


def noise_over_plain_rounding(weights, patches):
    """Fitted on some patches, and judged on others."""
    scales = np.abs(weights).max(axis=2, keepdims=True) / 63
    searched, plain = (
        np.mean((patches[:, 2000:] @ ((each - weights) / scales).swapaxes(1, 2)) ** 2)
        for each in (fit(weights, patches[:, :2000]).real, np.rint(weights / scales) * scales)
    )
    return searched / plain


@pytest.mark.parametrize(("bits", "limit"), [(7, 63), (8, 127)])
@pytest.mark.parametrize(("depth", "share"), [(1, 0.75), (25, 0.75), (40, 0.9), (1100, 0.9)])
def test_each_channel_fills_its_range_and_no_more(bits, limit, depth, share):
    weights, patches = layer(depth, shared=1)
    fitted = fit(weights, patches, bits)
    largest = np.abs(fitted.codes.astype(int)).max(axis=2)
    assert share * limit <= largest.min() <= largest.max() <= limit
    errors = np.linalg.norm(fitted.real - weights, axis=2) / np.linalg.norm(weights, axis=2)
    assert errors.max() < 1.5 / limit


def test_searched_scales_beat_those_that_just_fit():
    assert noise_over_plain_rounding(*layer(16)) < 0.85


def test_correlated_inputs_make_up_for_each_others_rounding():
    assert noise_over_plain_rounding(*layer(200, shared=3)) < 0.25


def test_a_window_takes_the_scale_that_is_best_once_its_errors_are_fed_back():
    assert noise_over_plain_rounding(*layer(9, shared=10)) < 0.05


def test_a_stored_channel_that_fits_keeps_its_codes():
    _, patches = layer(4, shared=1)
    codes, scales = np.array([[[63, -63, 5, 0], [127, -128, 5, 0]]]), np.float32([0.3, 0.7])
    fitted = fit(np.float32(codes * scales[:, None]), patches, stored=scales)
    assert (fitted.codes[0, 0].tolist(), fitted.scales[0, 0, 0]) == ([63, -63, 5, 0], scales[0])
    np.testing.assert_allclose(fitted.real[0, 1], codes[0, 1] * 0.7, atol=1.5)


def test_nine_equal_taps_fit_one_int16_sum():
    _, patches = layer(9)
    codes = fit(np.ones((1, 1, 9), np.float32), patches).codes
    assert 0.8 * 2**15 < 64 * np.abs(codes.astype(int)).sum() < 2**15


def test_dead_channels_and_silent_inputs_are_harmless():
    weights, patches = layer(8)
    weights[0, 0] = 0
    fitted = fit(weights, np.zeros_like(patches))
    assert (fitted.scales > 0).all()
    assert (np.abs(fitted.real - weights) <= fitted.scales).all()
