import numpy as np

from edgeq.ir.encoding import real_array, stored_codes
from edgeq.ir.graph import DType, Quantization, Tensor
from edgeq.oracle import Reference, evaluate, seeded_inputs
from edgeq.oracle.stand_ins import stand_ins
from support.flow import Program, assign, read
from support.models import Graph


def blockwise_weights(g):
    scales = Quantization.per_block(g.random.uniform(0.01, 0.1, (64, 2)), 32)
    return Tensor("weights", DType.INT4, (64, 64), scales, g.random.bytes(64 * 32))


def test_only_the_operator_that_the_reference_lacks_runs_elsewhere():
    g = Graph()
    weights = blockwise_weights(g)
    x = g.op("TANH", g.input((3, 64)))
    y = g.op("FULLY_CONNECTED", x, weights, None, version=13)
    model = g.model(g.op("LOGISTIC", g.op("ADD", x, y)), y, x)
    assert stand_ins(model) == ["LiteRT's optimized kernel for blockwise FULLY_CONNECTED"]
    (sample,) = seeded_inputs(model, 1)
    last, product, first = Reference(model).run(sample)
    np.testing.assert_allclose(
        product, first @ real_array(weights, stored_codes(weights)).T, 0, 0.05
    )
    assert np.array_equal(first, evaluate(g.operators[:1], {g.inputs[0]: sample[0]}, [x])[0])
    rest = evaluate(g.operators[2:], {x: first, y: product}, model.main.outputs[:1])
    assert np.array_equal(last, rest[0])


def test_a_variable_is_carried_around_an_operator_that_runs_elsewhere():
    program = Program()
    g = program.main
    program.once(g, lambda inner: assign(inner, "sum", inner.constant(np.ones((1, 64)), "float32")))
    before = read(g, "sum", (1, 64))
    x = g.op("ADD", before, g.input((1, 64)))
    assign(g, "sum", after := g.op("FULLY_CONNECTED", x, blockwise_weights(g), None, version=13))
    model = program.model(before, after)
    (_, written), (carried, _) = map(Reference(model).run, seeded_inputs(model, 2))
    assert np.array_equal(carried, written)
    assert "for the whole model" in stand_ins(model)[0]


def test_a_mean_is_still_the_references_where_the_whole_model_runs_elsewhere():
    g = Graph()
    assign(g, "last", x := g.input((1, 64)))
    assign(g, "last", g.op("FULLY_CONNECTED", x, blockwise_weights(g), None, version=13))
    picture, axes = g.input((1, 7, 7, 64), "int8", (0.0235, -128)), g.constant([1, 2], "int32")
    mean = g.op("MEAN", picture, axes, shape=(1, 1, 1, 64), q=(0.02, -64), keep_dims=True)
    model, codes = g.model(mean), g.random.integers(-128, -40, picture.shape, np.int8)
    assert "for the whole model" in stand_ins(model)[0]
    found = Reference(model).run([np.ones(x.shape, np.float32), codes])
    assert np.array_equal(found, evaluate(g.operators[-1:], {picture: codes}, [mean]))


def test_variables_on_one_side_of_such_an_operator_leave_the_rest_on_the_reference():
    g = Graph()
    assign(g, "last", x := g.input((1, 64)))
    y = g.op("FULLY_CONNECTED", read(g, "last", x.shape), blockwise_weights(g), None, version=13)
    model = g.model(y)
    assert stand_ins(model) == ["LiteRT's optimized kernel for blockwise FULLY_CONNECTED"]
    assert Reference(model).run(next(seeded_inputs(model, 1)))[0].any()
