import pytest

from edgeq.compiler.diagnosis import warnings
from edgeq.compiler.lower.support import refusals
from edgeq.ir.graph import Quantization
from support.exactness import assert_exact, kernels_of
from support.models import Graph
from support.shaped import shaped
from support.sweeps import in_rotation

# The left side's batch and the right's, then rows, depth and columns.
CASES = [
    ((), (), 1, 1, 1),
    ((), (), 1, 40, 20),
    ((2, 1), (3,), 9, 37, 35),
    ((3,), (), 8, 32, 16),
    ((1, 2), (2, 2), 2, 6, 7),
    ((2,), (2,), 3, 199, 5),
]


def multiply(g, dtype, case, adj_x, adj_y, constant=False):
    batch, right_batch, rows, depth, columns = case
    left_q, right_q, q = [(0.02, -128), (0.013, 41 * (rows > 1)), (0.03 * depth**0.5, 5)]
    if dtype == "int16":
        left_q, right_q, q = (2e-4, 0), (1e-4, 0), (1e-3 * depth, 0)
    if dtype == "float32":
        left_q = right_q = q = None
    left = g.input((*batch, *(rows, depth)[:: -1 if adj_x else 1]), dtype, left_q)
    shape = (*right_batch, *(depth, columns)[:: -1 if adj_y else 1])
    if constant:
        right = g.constant(g.random.integers(-128, 128, shape), dtype, right_q)
    else:
        right = g.input(shape, dtype, right_q)
    return shaped(g, "BATCH_MATMUL", left, right, adj_x=adj_x, adj_y=adj_y, q=q)[0]


@pytest.mark.parametrize(
    ("dtype", "board", "scheme"),
    [
        ("float32", "pi4", "fmla"),
        ("int8", "pi4", "opposed pairs"),
        ("int8", "pi5", "sdot"),
        ("int16", "pi3", "int16 with carries"),
    ],
)
def test_both_sides_computed(dtype, board, scheme):
    g = Graph()
    outputs = [multiply(g, dtype, case, at % 2 == 1, at > 1) for at, case in enumerate(CASES)]
    outputs += [multiply(g, dtype, CASES[2], False, False, constant) for constant in (False, True)]
    assert f"matmul {scheme}" in kernels_of(assert_exact(g.model(*outputs), board))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_one_constant_matrix_is_packed_as_weights(dtype):
    g = Graph()
    outputs = [multiply(g, dtype, CASES[3], adjoint, adjoint, True) for adjoint in (False, True)]
    kernels = kernels_of(assert_exact(g.model(*outputs), "pi5"))
    assert "gemm" in kernels and "matmul" not in kernels


@in_rotation(dtype=["int8", "uint8", "float32"])
def test_fully_connected_with_computed_weights(board, dtype):
    g, outputs = Graph(), []
    for shape, channels, depth in (((2, 5, 33), 21, 33), ((1, 12), 3, 4), ((70,), 9, 70)):
        x = g.input(shape, dtype, {"int8": (0.05, -3), "uint8": (0.05, 119)}.get(dtype))
        g.weighted("FULLY_CONNECTED", x, (channels, depth), 0, per_channel=False, activation="RELU",
                   shape=(x.size // depth, channels))  # fmt: skip
        weights = g.operators[-1].input(1)
        weights.data = None
        g.inputs.append(weights)
        outputs.append(g.operators[-1].output)
    outputs[0] = g.op("ADD", outputs[0], g.input((10, 21), dtype, outputs[0].quantization))
    assert_exact(g.model(*outputs[:2], g.op("HARD_SWISH", outputs[2])), board)


@in_rotation(dtype=["int8", "float32"])
def test_attention_needs_no_copy_for_its_transposes(board, dtype):
    g, q = Graph(), (0.05, -3) if dtype == "int8" else None

    def moved(x, order, shape=None):
        (x,) = shaped(g, "TRANSPOSE", x, g.constant(order, "int32"))
        return shaped(g, "RESHAPE", x, g.constant(shape, "int32"))[0] if shape else x

    queries, keys, values = (g.input((1, 7, 3, 10), dtype, q) for _ in range(3))
    operands = moved(queries, [0, 2, 1, 3], [3, 7, 10]), moved(keys, [0, 2, 3, 1], [3, 10, 7])
    (scores,) = shaped(g, "BATCH_MATMUL", *operands, q=q and (2.0, 5))
    (mixed,) = shaped(g, "BATCH_MATMUL", scores, moved(values, [0, 2, 1, 3]), q=q and (30.0, 1))
    bundle = assert_exact(g.model(moved(mixed, [0, 2, 1, 3], [7, 30])), board)
    assert [layer.kernel.split()[0] for layer in bundle.layers] == ["matmul"] * 2


@pytest.mark.parametrize(
    ("dtype", "batch", "reason"),
    [("float32", (), "one for each column"), ("int8", (3,), "one scale for computed weights")],
)
def test_other_scales_along_the_depth_are_refused(dtype, batch, reason):
    g = Graph()
    scales = Quantization.per_channel(g.random.uniform(0.01, 0.02, 6), axis=len(batch))
    left = g.input((*batch, 4, 6), dtype, (0.1, 0) if dtype == "int8" else None)
    right = g.constant(g.random.integers(-127, 128, (*batch, 6, 5)), "int8", scales)
    (line,) = refusals(g.model(g.op("BATCH_MATMUL", left, right, shape=(*batch, 4, 5))))
    assert reason in line


@pytest.mark.parametrize(("axis", "count"), [(0, 24), (1, 20)])
def test_weights_with_a_scale_for_each_channel_give_zeros_and_a_warning(axis, count):
    g = Graph()
    scales = Quantization.per_channel(g.random.uniform(0.01, 0.02, count), axis=axis)
    right = g.constant(g.random.integers(-127, 128, (24, 20)), "int8", scales)
    outputs = [
        g.op("BATCH_MATMUL", g.input((5, 24), dtype, (0.01, zero)), right, shape=(5, 20))
        for dtype, zero in (("int8", 9), ("int16", 0))
    ]
    assert_exact(g.model(*outputs), "pi4")
    assert ["gives only zeros" in line for line in warnings(g.model(*outputs))] == [True, True]
