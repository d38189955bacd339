"""One 8-bit scale over values of very different size is found by its cost, wherever it is."""

import numpy as np
import pytest

from edgeq.ir.graph import Operator
from edgeq.quantize import widening
from edgeq.quantize.aims import Aim
from edgeq.quantize.precisions import Precision
from edgeq.quantize.widening import Widening
from support.models import Graph
from support.quantizing import boxes_and_scores, calibrated, normal_samples, real_outputs
from support.rewrites import reshape

INT8 = Precision.INT8


def masked(fill):
    g = Graph()
    x = g.op("ADD", g.conv(g.input((1, 8, 8, 3)), 4), g.constant([0, 0, 0, fill], "float32"))
    x = g.op("MUL", x, g.op("LOGISTIC", g.conv(g.operators[0].inputs[0], 1, bias=[3])))
    return g.model(g.conv(g.op("SOFTMAX", x, beta=1.0), 4))


def logarithm():
    g = Graph()
    power = g.op("EXP", g.conv(g.input((1, 8, 8, 3)), 4, weights=np.eye(4, 3)[:, None, None] * 2))
    bands = g.conv(power, 4, weights=np.eye(4)[:, None, None], bias=[0] * 4)
    return g.model(g.conv(g.op("LOG", g.op("ADD", bands, g.constant(1e-6, "float32"))), 4))


def long_chain(layers, place):
    """One layer gives a channel that is far larger than the others, and that nothing reads."""
    g = Graph()
    x, same = g.input((1, 4, 4, 4)), np.eye(4)[:, None, None]
    for at in range(layers):
        if at == place:
            x = g.conv(x, 5, weights=np.eye(5, 4)[:, None, None], bias=[0, 0, 0, 0, 300])
            x = g.conv(g.op("ABS", x), 4, weights=np.eye(4, 5)[:, None, None], bias=[0] * 4)
        else:
            x = g.conv(x, 4, weights=same, bias=[0] * 4)
    return g.model(x)


def widened(model, aim=0.05):
    quantizer = calibrated(model)
    search = Widening(quantizer, INT8, Aim(aim))
    return quantizer, search, [search.choices[layer.operator] for layer in quantizer.layers]


def worst_channel(before, after):
    old, new = (
        real_outputs(each, normal_samples(before, 8, seed=1))[0] for each in (before, after)
    )
    old, new = (each.reshape(-1, each.shape[-1]) for each in (old, new))
    return (np.sqrt(np.square(new - old).mean(axis=0)) / old.std(axis=0)).max()


@pytest.mark.parametrize(
    "model", [boxes_and_scores(640), masked(-1e2), masked(-1e4), masked(-1e8), logarithm()]
)
def test_what_ruins_the_outputs_is_widened_and_the_rest_is_not(model):
    quantizer, search, forms = widened(model)
    assert worst_channel(model, quantizer.write(quantizer.everywhere(INT8))) > 0.15
    assert worst_channel(model, quantizer.write(search.choices)) < 0.07
    assert INT8 in forms


def test_a_model_that_holds_takes_one_trial_and_stays_int8():
    _, search, forms = widened(long_chain(4, None))
    assert (forms, search.blames, search._trials) == ([INT8] * 4, [], 1)


@pytest.mark.parametrize("place", [0, 21])
def test_the_search_halves_its_way_to_the_layers_at_fault(place):
    _, search, forms = widened(long_chain(32, place), aim=0.1)
    assert [at for at, form in enumerate(forms) if form is not INT8] == [place, place + 1]
    assert search._trials < 26


def test_a_search_that_runs_out_of_trials_still_reaches_its_aim(monkeypatch):
    monkeypatch.setattr(widening, "_MOST_TRIALS", 3)
    model = long_chain(8, 5)
    quantizer, search, forms = widened(model)
    assert worst_channel(model, quantizer.write(search.choices)) < 0.07
    assert forms[:4] == [INT8] * 4
    assert not any(blame.is_measured for blame in search.blames)


def test_errors_that_add_up_in_one_direction_do_not_widen_every_layer(monkeypatch):
    monkeypatch.setattr(widening.Probe, "error", lambda _, mix: [*mix.values()].count(INT8) / 10)
    assert widened(long_chain(8, None), aim=0.31)[2].count(INT8) == 3


def test_a_dense_layer_whose_rows_differ_in_size_goes_to_dynamic_range():
    g = Graph()
    x = g.op("MUL", g.input((8, 32)), g.constant(np.geomspace(1, 1e3, 8)[:, None], "float32"))
    x = g.op("L2_NORMALIZATION", g.fully_connected(x, 32, bias=False))
    assert widened(g.model(g.fully_connected(x, 4)), aim=0.2)[2][0] is Precision.DYNAMIC_RANGE


def test_a_model_that_sorts_is_weighed_before_the_sorting():
    g = Graph()
    scores = reshape(g, g.conv(g.input((1, 8, 8, 3)), 4), (1, 256))
    best, places = g.tensor((1, 20)), g.tensor((1, 20), "int32")
    g.operators.append(Operator("TOPK_V2", [scores, g.constant(20, "int32")], [best, places]))
    rows = best, g.op("CAST", places, dtype="float32")
    model = g.model(g.op("CONCATENATION", *rows, axis=0, shape=(2, 20)))
    quantizer, search, forms = widened(model)
    after = quantizer.write(search.choices)
    assert (forms, after.main.operators[-1].output.dtype) == ([INT8], "float32")
    assert after.main.operators[-1].kind == "CONCATENATION"
