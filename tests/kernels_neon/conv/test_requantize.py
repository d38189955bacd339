"""Sweeps the accumulator one by one, so that every tie and its neighbours are met."""

import numpy as np
import pytest

from edgeq.ir.graph import Quantization
from support.exactness import BOARDS, assert_exact, kernels_of
from support.models import Graph

pytestmark = pytest.mark.parametrize("board", BOARDS)
# With these weights the inputs below give every sum from -32,640 to 32,385.
WEIGHTS = [127, 127, 1]
COARSE, FINE = np.meshgrid(np.arange(-256, 255), np.arange(-128, -1), indexing="ij")
SWEEP = np.stack([COARSE // 2, COARSE - COARSE // 2, FINE], axis=-1).astype(np.int8)
ONCE = [("--threads", "1")]


def sweep(board, multipliers, zero_point, kind="conv", biases=None):
    g = Graph()
    x = g.input((1, *SWEEP.shape), "int8", (1.0, 0))
    scales = tuple(np.float32(multipliers).tolist())
    y = getattr(g, kind)(
        x, len(scales), weights=WEIGHTS, bias=biases, q=(1.0, zero_point),
        weights_q=Quantization(scales, (0,) * len(scales)),
    )  # fmt: skip
    return assert_exact(g.model(y), board, [[SWEEP[None]]], ONCE)


@pytest.mark.parametrize("kind", ["conv", "fully_connected"])
@pytest.mark.parametrize("zero_point", [-128, 0, 5])
def test_exact_ties(board, kind, zero_point):
    sweep(board, [2.0**-n for n in (0, 1, 2, 3, 7, 8)] + [3 / 512, 0.75], zero_point, kind)


@pytest.mark.parametrize(
    "multipliers", [[0.0041], [1.7, 0.6, 0.004, 40.0], [1e-12, 2e-10, 1e-7, 0.01]]
)
def test_shared_large_and_vanishing_multipliers(board, multipliers):
    sweep(board, multipliers, 9)
    sweep(board, multipliers, -128)


def test_the_fused_form_is_used_and_agrees_at_every_sum(board):
    multipliers = 2 ** np.linspace(-8.0, -1.1, 48)
    bundle = sweep(
        board, multipliers, -128, biases=np.arange(48) * 7 + 32000 * (multipliers < 0.008)
    )
    assert "by FMA" in kernels_of(bundle)


@pytest.mark.parametrize(("zero_point", "finest"), [(-20, -11.9), (3, -14.9), (127, -10.9)])
def test_ties_below_the_zero_point_move_away_from_it(board, zero_point, finest):
    """By two FMAs or two SQRDMULHs, at shifts on both sides of what each allows."""
    multipliers = 2 ** np.linspace(finest, -2.1, 64)
    biases = np.rint((np.arange(64) % 3 - 1) * 100 / multipliers)
    bundle = sweep(board, multipliers, zero_point, biases=biases)
    assert finest < -12 or ("by FMA" in kernels_of(bundle)) == (board == "pi5")


@pytest.mark.parametrize("zero_point", [-128, 7])
def test_a_channel_without_weights_does_not_spoil_the_proof(board, zero_point):
    g, scales = Graph(), tuple(np.float32(2 ** np.linspace(-34, -22, 16)).tolist())
    x, biases = g.input((1, 2, 2, 4), "int8", (1.0, 0)), np.resize([2**30, -(2**30)], 16)
    weights_q = Quantization(scales, (0,) * 16)
    y = g.conv(x, 16, weights=0, bias=biases, weights_q=weights_q, q=(1.0, zero_point))
    bundle = assert_exact(g.model(y), board, flag_sets=ONCE)
    assert board != "pi5" or "by FMA proved for 1 of 1" in kernels_of(bundle)


def test_a_channel_that_never_rises_above_zero_does_not_spoil_the_proof(board):
    """The first four end at a sum of zero or below, and the others just reach the next code."""
    biases = np.array([-32640, -32641, -90000, -(2**30), -32380, -32300, -32000, -31000])
    bundle = sweep(board, [0.9] * 4 + [0.01] * 4, -128, biases=biases)
    assert "by FMA proved for 1 of 1" in kernels_of(bundle)


def test_nor_does_such_a_channel_with_many_large_weights(board):
    g, signs = Graph(), np.resize([1, -1], 576)
    x, biases = g.input((1, 2, 1, 576), "int8", (1.0, 0)), np.full(4, -128 * 127 * 576)
    y = g.conv(x, 4, weights=127 * signs, bias=biases, weights_q=(0.3, 0), q=(1.0, -128))
    ends = np.where([signs > 0, signs < 0], 127, -128).astype(np.int8).reshape(x.shape)
    bundle = assert_exact(g.model(y), board, [[ends]], ONCE)
    assert "by FMA proved for 1 of 1" in kernels_of(bundle)


def test_two_roundings_differ_from_one(board):
    # 7984 times this multiplier is 11.4992, which the reference's two roundings make 12.
    sweep(board, [1583594044 * 2.0**-40], 0, biases=[7984])


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_the_multiplier_is_worked_out_in_double_precision(board, dtype):
    """With sums this large, a float32 product of the scales moves many of the thresholds."""
    g = Graph()
    outputs = []
    for kind in ("conv", "depthwise", "fully_connected") * 2:
        input_scale, weight_scale = np.float32(g.random.uniform(0.01, 0.1, 2)).tolist()
        output_scale = float(np.float32(input_scale * weight_scale * 50_000))
        thresholds = (np.arange(200, 255) - 0.5) * output_scale / (input_scale * weight_scale)
        biases = (np.rint(thresholds)[:, None] + np.arange(-3, 4)).ravel()
        is_depthwise = kind == "depthwise"
        x = g.input((1, 1, 1, len(biases) if is_depthwise else 1), dtype, (input_scale, 0))
        y = getattr(g, kind)(
            x, 1 if is_depthwise else len(biases), weights=0, bias=biases,
            weights_q=(weight_scale, 0), q=(output_scale, np.iinfo(dtype).min),
        )  # fmt: skip
        outputs.append(y)
        if kind == "conv":
            _, filters, bias = g.operators[-1].inputs
            operands = g.constant(y.shape, "int32"), filters, x, bias
            options = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "version": 3}
            options |= {"shape": y.shape, "dtype": dtype, "q": y.quantization}
            outputs.append(g.op("TRANSPOSE_CONV", *operands, **options))
    assert_exact(g.model(*outputs), board, flag_sets=ONCE)
