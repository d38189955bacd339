from dataclasses import replace

import numpy as np
import pytest

from edgeq.boards import load_board
from edgeq.compiler import select
from edgeq.compiler.plan import plan
from edgeq.kernels_neon.offers import offer_choices
from support import exactness
from support.exactness import BOARDS, assert_exact, kernels_of
from support.models import Graph
from support.sweeps import in_rotation

each_board = pytest.mark.parametrize("board", BOARDS)
CODES = {"int8": (0.05, -3), "uint8": (0.05, 119), "float32": None}
RESULTS = {"int8": (0.09, 6), "uint8": (0.09, 140), "float32": None}


@each_board
@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_ragged_channel_counts(board, dtype):
    g = Graph()
    counts = [(k, 18 - k) for k in range(1, 18)] + [(33, 35), (70, 21), (131, 6), (300, 9)]
    outputs = [
        g.conv(g.input((1, 3, 5, k), dtype, CODES[dtype]), n, q=RESULTS[dtype]) for k, n in counts
    ]
    assert_exact(g.model(*outputs), board)


@in_rotation(dtype=CODES, padding=["SAME", "VALID"])
def test_windows_strides_and_dilations(board, dtype, padding):
    g = Graph()
    cases = [
        (3, 3, 1, 1), (3, 3, 2, 1), (1, (10, 4), 2, 1), (16, 3, 1, 1), (5, (1, 5), 1, 1),
        (7, (5, 1), (2, 1), 1), (8, 1, 2, 1), (6, 3, 1, (2, 3)), (4, 7, 3, 1), (72, 2, (1, 2), 2),
    ]  # fmt: skip
    outputs = [
        g.conv(
            g.input((2, 11, 9, depth), dtype, CODES[dtype]), 11, kernel,
            stride=stride, dilation=dilation, padding=padding, q=RESULTS[dtype],
        )
        for depth, kernel, stride, dilation in cases
    ]  # fmt: skip
    assert_exact(g.model(*outputs), board)


@each_board
def test_a_stride_or_dilation_that_is_never_taken_may_be_huge(board):
    g = Graph()
    x = g.input((1, 5, 5, 64), "int8", CODES["int8"])
    assert_exact(g.model(g.conv(x, 4, stride=30_000, dilation=30_000)), board)


@each_board
def test_groups(board):
    g = Graph()
    outputs = [
        g.conv(g.input((2, 5, 6, k), "int8", CODES["int8"]), n, kernel, groups, q=RESULTS["int8"])
        for k, n, kernel, groups in [(8, 6, 3, 2), (12, 60, 1, 3), (64, 64, 3, 4), (5, 10, 3, 5)]
    ]
    assert_exact(g.model(*outputs), board)


@in_rotation(activation=["RELU", "RELU6", "RELU_N1_TO_1"])
def test_activations(board, activation):
    g = Graph()
    x = g.input((1, 9, 9, 24), "int8", CODES["int8"])
    results = [(6 / 255, -128), (0.05, -128), (0.03, -20), (0.004, 0), (0.1, 127)]
    assert_exact(g.model(*(g.conv(x, 40, activation=activation, q=q) for q in results)), board)


@each_board
@pytest.mark.parametrize("depth", [2, 16, 37, 640])
def test_extreme_weights_against_extreme_inputs(board, depth):
    g = Graph()
    x = g.input((1, 2, 5, depth), "int8", (1.0, 0))
    patterns = [[127], [-127], [-128], [127, -128], [-128, -128, 127], [64], [-64], [-65, 0]]
    weights = np.array([np.resize(each, depth) for each in patterns])[:, None, None, :]
    y = g.conv(x, len(patterns), weights=weights, weights_q=(1.0, 0), q=(depth * 130.0, 0))
    assert_exact(g.model(y), board)


@in_rotation(weight_zero=[0, 1, 128, 200, 255])
def test_uint8_weights_far_from_their_zero_point(board, weight_zero):
    g = Graph()
    x = g.input((1, 4, 5, 40), "uint8", CODES["uint8"])
    outputs = [g.conv(x, 13, k, weights_q=(0.001, weight_zero), q=(0.4 * k, 128)) for k in (1, 3)]
    assert_exact(g.model(*outputs), board)


@each_board
@pytest.mark.parametrize("spread", [4, 12, 30])
def test_deep_sums_survive_the_worst_input_for_each_channel(board, spread):
    g = Graph()
    x = g.input((1, 8, 8, 192), "int8", (1.0, 0))
    weights = np.clip(g.random.normal(0, spread, (32, 1, 1, 192)), -127, 127).astype(int)
    weights[3, 0, 0, :64:2] = 127
    model = g.model(g.conv(x, 32, weights=weights, weights_q=(1.0, 0), q=(spread * 200.0, 0)))
    worst = np.where(np.concatenate([weights, -weights]) > 0, -128, 127).astype(np.int8)
    bundle = assert_exact(model, board, [[worst.reshape(x.shape)]])
    if board == "pi3" and spread < 30:
        assert "depth" in bundle.layers[0].kernel
        assert "corrections" in kernels_of(bundle)


@each_board
@pytest.mark.parametrize("dtype", CODES)
def test_fully_connected(board, dtype):
    sizes = [(1, 640, 128), (1, 7, 1), (3, 65, 10), (50, 32, 33), (1, 4000, 4)]
    g = Graph()
    outputs = [
        g.fully_connected(
            g.input((rows, depth), dtype, CODES[dtype]), channels,
            q=RESULTS[dtype], per_channel=rows == 3, bias=False if depth == 7 else None,
        )
        for rows, depth, channels in sizes
    ]  # fmt: skip
    assert_exact(g.model(*outputs), board)


@in_rotation(dtype=CODES, padding=["SAME", "VALID"])
def test_transposed_convolution(board, dtype, padding):
    g = Graph()
    x = g.input((2, 4, 5, 6), dtype, CODES[dtype])
    outputs = []
    for size, stride, cut in [
        ((3, 3), (2, 2), 0),
        ((2, 2), (2, 2), 0),
        ((4, 5), (2, 1), 0),
        ((1, 3), (3, 2), 1),
    ]:
        grown = np.multiply((4, 5), stride) - cut * (np.array(stride) > 1)
        if padding == "VALID":
            grown = np.multiply((3, 4), stride) + size
        shape = (2, *grown.tolist(), 7)
        options = {"padding": padding, "stride_h": stride[0], "stride_w": stride[1]}
        y = g.weighted(
            "TRANSPOSE_CONV",
            x,
            (7, *size, 6),
            0,
            shape=shape,
            q=RESULTS[dtype],
            version=3,
            **options,
        )
        _, filters, bias = g.operators[-1].inputs
        g.operators[-1].inputs = [g.constant(shape, "int32"), filters, x, bias]
        outputs.append(g.op("ADD", y, g.input(shape, dtype, CODES[dtype])) if cut else y)
    assert_exact(g.model(*outputs), board)


@each_board
def test_float_epilogues(board):
    g = Graph()
    x = g.input((1, 9, 6, 10))
    channels = g.constant(g.random.normal(0, 1, 10), "float32")
    outputs = []
    for convolve in (lambda: g.conv(x, 10, activation="RELU_N1_TO_1"), lambda: g.depthwise(x)):
        added = g.op("ADD", convolve(), x, fused_activation_function="RELU")
        outputs += [
            g.op("MINIMUM", added, g.constant(0.5, "float32")),
            g.op("LEAKY_RELU", g.op("MAXIMUM", channels, convolve(), shape=x.shape), alpha=0.2),
            g.op("HARD_SWISH", g.op("ADD", convolve(), channels)),
        ]
    assert len(assert_exact(g.model(*outputs), board).layers) == len(outputs)


@each_board
def test_a_convolution_can_write_floats(board):
    g = Graph()
    x = g.input((1, 5, 3, 9), "int8", CODES["int8"])
    outputs = [g.dequantize(y) for y in (g.conv(x, 21), g.op("ADD", g.depthwise(x), x))]
    assert len(assert_exact(g.model(*outputs), board).layers) == 2


@in_rotation(dtype=["int8", "float32"])
def test_padding_in_the_kernel_s_own_code(board, dtype, monkeypatch):
    def without_copy(machine, problem):
        choices = offer_choices(machine, problem)
        return [each for each in choices if not each.input_copy and len(each.tasks) == 1]

    monkeypatch.setattr(select, "offer_choices", without_copy)
    g = Graph(11)
    cases = [
        ((2, 9, 37, 3), 3, 2, 1), ((1, 8, 8, 3), 3, 2, 1), ((1, 1, 1, 2), 3, 1, 1),
        ((1, 12, 7, 1), (6, 4), 2, 1), ((1, 5, 30, 2), (1, 5), 1, 1), ((1, 6, 6, 1), 2, 1, 3),
    ]  # fmt: skip
    outputs = [
        g.conv(g.input(shape, dtype, CODES[dtype]), 9, kernel, stride=stride, dilation=dilation)
        for shape, kernel, stride, dilation in cases
    ]
    assert len([each for each in assert_exact(g.model(*outputs), board).layers if each.macs]) == 6


@pytest.mark.parametrize("board", ["pi3", "pi5"])
def test_a_classifier_s_weights_are_fetched_during_the_layer_before_it(board):
    g = Graph()
    features = g.conv(g.input((1, 6, 6, 96), "int8", CODES["int8"]), 1280, q=RESULTS["int8"])
    model = g.model(g.fully_connected(g.pool("MAX_POOL_2D", features, 6), 1400))
    first, *_ = plan(model, load_board(board)).choices.layers
    assert first.tasks[0].later.size > 0
    assert_exact(model, board)


@pytest.mark.parametrize(("board", "dtype"), [("pi3", "float32"), ("pi4", "uint8")])
def test_weights_that_outgrow_the_cache_go_in_panels(board, dtype, monkeypatch):
    small_cache = replace(load_board(board), last_level_kib=64)
    monkeypatch.setattr(exactness, "load_board", lambda _: small_cache)
    g = Graph()
    x = g.input((2, 9, 8, 48), dtype, CODES[dtype])
    y = g.conv(x, 197, 3, stride=2, q=RESULTS[dtype])
    model = g.model(g.op("ADD", y, g.input(y.shape, dtype, RESULTS[dtype])))
    assert_exact(model, board)
    job = plan(model, small_cache).program.stages[-1].jobs[0]
    images, panels, rows, *_ = (axis for axis in job.axes if axis.length > 1)
    assert (images.length, rows.length) == (2, 5)
    assert panels.strides[0] == 0 < panels.strides[2]
