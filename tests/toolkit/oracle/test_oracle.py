import os
import resource

import numpy as np
import pytest

from edgeq.errors import ModelError
from edgeq.oracle import Kernels, LiteRTCrash, Reference, evaluate, seeded_inputs, unary_table
from edgeq.oracle import process as litert_process
from support.models import Graph


def test_inputs_and_outputs_keep_their_order(capfd):
    g = Graph()
    a, b = g.input((2,)), g.input((2,))
    difference, total = g.op("SUB", a, b), g.op("ADD", a, b)
    outputs = Reference(g.model(total, difference)).run([np.float32([5, 7]), np.float32([1, 2])])
    assert [values.tolist() for values in outputs] == [[6, 9], [4, 5]]
    assert capfd.readouterr() == ("", "")


def test_an_endless_loop_is_stopped(monkeypatch):
    monkeypatch.setattr("edgeq.common.limits.LOOP_SECONDS", 0.1)
    g, condition, body = Graph(), Graph(), Graph()
    x = condition.input((1,))
    model = g.model(g.op("WHILE", g.input((1,)), cond_subgraph_index=1, body_subgraph_index=2))
    model.subgraphs.append(condition.subgraph(condition.op("EQUAL", x, x, dtype="bool")))
    model.subgraphs.append(body.subgraph(body.op("ABS", body.input((1,)))))
    with pytest.raises(ModelError, match="Check that its WHILE ends"):
        Reference(model).run([np.float32([1])])


def test_only_dynamic_sizes_follow_the_inputs():
    g = Graph()
    x = g.input((1, 2))
    x.shape_signature = (-1, 2)
    reference = Reference(g.model(g.op("RELU", x)))
    assert reference.run([np.ones((3, 2), "float32")])[0].shape == (3, 2)
    with pytest.raises(ModelError, match="cannot run"):
        reference.run([np.ones((1, 3), "float32")])


def test_an_unknown_operator_is_named():
    g = Graph()
    model = g.model(g.op("CUSTOM", g.input((1,))))
    g.operators[0].custom_code = "Mystery"
    with pytest.raises(ModelError, match="Mystery"):
        Reference(model)


def test_an_abort_in_litert_is_a_message_and_the_next_run_works(capfd):
    g = Graph()
    x = g.input((1, 1001), "int8", (0.1, 0))
    reference = Reference(g.model(g.op("SOFTMAX", x, q=(1 / 256, -128), beta=1.0)))
    row = np.full((1, 1001), -128, "int8")
    with pytest.raises(LiteRTCrash, match=r"crashed \(Abort.*SOFTMAX"):
        reference.run([row])
    row[0, 7] = 127
    assert reference.run([row])[0][0, 7] == 127
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("shortage", ["arena", "input", "killed"])
def test_a_shortage_of_memory_is_named_and_the_next_run_works(shortage):
    def relu(size):
        g = Graph()
        return Reference(g.model(g.op("RELU", g.input((size,)))))

    small, worker = relu(1), litert_process._workers[os.getpid(), 0].process
    if shortage == "killed":
        worker.kill()
    else:
        resource.prlimit(worker.pid, resource.RLIMIT_AS, (1, 1))  # it gets no more than it has
    with pytest.raises(ModelError, match="ran out of memory"):
        relu(2**28) if shortage == "arena" else small.run([np.zeros(2**24, "float32")])
    assert small.run([np.float32([-1])])[0] == 0


def test_seeded_inputs_repeat_and_span_the_type():
    g = Graph()
    model = g.model(g.input((4096,), "uint8", (1, 0)), g.input((), "float32"))
    first, second = seeded_inputs(model, 2)
    assert (first[0].dtype, first[0].min(), first[0].max()) == ("uint8", 0, 255)
    assert (first[1].dtype, first[1].shape) == ("float32", ())
    assert np.array_equal(first[0], next(seeded_inputs(model, 1))[0])
    assert not np.array_equal(first[0], second[0])
    assert not np.array_equal(first[0], next(seeded_inputs(model, 1, seed=1))[0])


def test_evaluate_runs_a_part_of_a_graph():
    g = Graph()
    middle = g.op("RELU", g.input((2,)))
    product = g.op("MUL", middle, g.constant([2, 3], "float32"))
    assert evaluate(g.operators[1:], {middle: np.float32([-1, 4])}, [product])[0].tolist() == [
        -2,
        12,
    ]


def test_unary_table_ignores_shapes():
    g = Graph()
    x = g.input((1, 3, 5, 7), "int8", (0.5, 0))
    y = g.op("RELU", g.op("MINIMUM", x, g.constant([[9]], "int8", (0.5, 0))))
    assert unary_table(g.operators, x, y).tolist() == np.clip(range(-128, 128), 0, 9).tolist()


def test_a_tensor_that_is_still_needed_is_not_overwritten():
    g = Graph()
    x = g.input((1, 4, 4, 4))
    doubled = g.op("ADD", g.op("NEG", x), g.op("NEG", x))
    rows = g.op("RESHAPE", doubled, g.constant([1, 16, 4], "int32"), shape=(1, 16, 4))
    shifted = g.op("NEG", g.op("ADD", rows, g.constant([20] * 4, "float32")))
    model = g.model(shifted, g.op("NEG", doubled))
    (sample,) = seeded_inputs(model, 1)
    np.testing.assert_array_equal(Reference(model).run(sample)[1], 2 * sample[0])


@pytest.mark.parametrize(("scale", "axes"), [(0.013, [1, 2]), (0.02, [1, 2]), (0.02, [-2, -3])])
def test_the_optimized_kernels_do_not_shift_a_mean(scale, axes):
    g = Graph()
    x = g.op("RELU", g.input((1, 7, 7, 64), "int8", (0.0235, -128)), q=(0.0235, -128))
    axes = g.constant(axes, "int32")
    model = g.model(g.op("MEAN", x, axes, shape=(1, 1, 1, 64), q=(scale, -64), keep_dims=True))
    sample = [g.random.integers(-128, -40, x.shape, np.int8)]
    assert np.array_equal(
        Reference(model, Kernels.OPTIMIZED).run(sample), Reference(model).run(sample)
    )
