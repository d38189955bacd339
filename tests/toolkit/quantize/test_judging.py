import numpy as np
import pytest

from edgeq.ir.graph import Operator
from edgeq.quantize import takes
from edgeq.quantize.judging import AnswerJudge, Judge
from edgeq.quantize.output_kinds import output_kinds
from edgeq.quantize.takes import Selection, Take
from support.models import Graph
from support.quantizing import alone, normal_samples, silent

ONE_HOT = [[np.eye(4, dtype=np.float32)[[at]]] for at in (0, 1, 2, 3, 0, 1, 2, 3, 3, 3)]


def mapping(*answers):
    """A classifier that gives `answers[n]` for the one-hot input n."""
    g = Graph()
    weights = np.eye(4)[:, answers]
    return g.model(g.fully_connected(g.input((1, 4)), 4, weights=weights, bias=False))


def scaled(*factors, size=4):
    g = Graph()
    x = g.input((1, size))
    return g.model(*(g.op("MUL", x, g.constant(factor, "float32")) for factor in factors))


def labelled(labels, tick=silent):
    judge = AnswerJudge(mapping(0, 1, 2, 3), alone(ONE_HOT), tick)
    judge.use_labels(labels)
    return judge


def test_top1_counts_gains_against_losses():
    loss, *_ = labelled([1, 1, 2, 3, 0, 1, 2, 3, 3, 3]).measure(mapping(1, 1, 0, 3))
    assert (loss.measure, loss.drop) == ("top1", 20)
    assert str(loss) == "top-1 9 -> 7 of 10 unseen samples (-20.0 points)"


def test_without_labels_every_changed_answer_is_a_loss():
    loss, *_ = AnswerJudge(mapping(0, 1, 2, 3), alone(ONE_HOT), silent).measure(mapping(0, 1, 2, 0))
    assert str(loss) == "the answer changes on 4 of 10 unseen samples (40.0%)"


def test_a_trial_stops_once_it_cannot_pass_and_not_before():
    ticks = []
    labels = [0, 1, 2, 0, 0, 1, 2, 0, 0, 0]
    judge = labelled(labels, lambda *tick: ticks.append(tick))
    assert judge.measure(mapping(1, 2, 2, 0), limit=0)[0].drop == 0
    assert ticks[-1] == ("testing", 9, 10)
    assert judge.measure(mapping(3, 3, 3, 3), limit=0)[0].drop > 0
    assert ticks[-1] == ("testing", 4, 10)


@pytest.mark.parametrize("scale", [1, 1e-4])  # XNNPACK refuses the second
def test_a_large_classifier_is_judged_whichever_fast_kernels_can_run_it(monkeypatch, scale):
    def coded(*answers):
        g = Graph()
        x = g.op("QUANTIZE", g.input((1, 4)), dtype="int8", q=(1, 0))
        weights = {"weights": np.eye(4)[:, answers], "weights_q": (1, 0), "bias": False}
        return g.model(g.fully_connected(x, 4, **weights, q=(scale, 0)))

    monkeypatch.setattr(takes, "_MANY_PRODUCTS", 0)
    loss, *_ = AnswerJudge(coded(0, 1, 2, 3), alone(ONE_HOT), silent).measure(coded(0, 1, 2, 0))
    assert loss.drop == 40


def test_a_model_with_state_sees_the_samples_in_their_order():
    g = Graph()
    state = g.tensor((1, 4))
    state.is_variable = True
    constants = [g.constant(each, "float32") for each in (np.eye(4), 0.9 * np.eye(4), [0] * 4)]
    model = g.model(g.op("RNN", g.input((1, 4)), *constants, state))
    samples = [[g.random.normal(size=(1, 4)).astype(np.float32)] for _ in range(20)]
    stream = Selection([Take([sample], is_first=not at) for at, sample in enumerate(samples)])
    assert AnswerJudge(model, stream, silent).measure(model)[0].drop == 0


def test_answers_that_a_constant_would_match_are_guarded_by_channels():
    losses = AnswerJudge(mapping(0, 0, 0, 1), alone(ONE_HOT[:3] * 4), silent).measure(
        mapping(0, 0, 0, 0)
    )
    assert [loss.measure for loss in losses] == ["changed_answers", "output_error"]


def test_scores_that_turn_into_nan_give_no_answer():
    assert AnswerJudge(scaled(2), alone(ONE_HOT), silent).measure(scaled(np.nan))[0].drop == 100


@pytest.mark.parametrize("size", [4, 200_000])
def test_other_models_are_judged_by_their_worst_output(size):
    original = scaled(1000, 2, size=size)
    judge = Judge(original, alone(normal_samples(original, 40)), silent)
    (loss,) = judge.measure(scaled(1010, 2.1, size=size))
    assert (loss.output, loss.drop) == (original.main.outputs[1].name, pytest.approx(5, abs=0.3))


def test_an_outputs_kind_follows_from_the_operators_before_it():
    g = Graph()
    x, one = g.input((1, 4)), g.constant(1, "int32")
    scores = g.op("SOFTMAX", x, beta=1.0)
    best, places = g.tensor((1, 1)), g.tensor((1, 1), "int32")
    g.operators.append(Operator("TOPK_V2", [x, one], [best, places]))
    outputs = {
        g.op("SQUEEZE", scores, shape=(4,)): {"is_softmax", "is_probability"},
        g.fully_connected(scores, 4): set(),
        g.op("LOGISTIC", x): {"is_probability"},
        g.op("ARG_MAX", x, one, shape=(1,), dtype="int32"): {"is_index"},
        g.op("CAST", x, dtype="uint8"): set(),
        best: {"is_sorted"},
        places: {"is_sorted", "is_index"},
    }
    kinds = output_kinds(g.model(*outputs))
    found = [{key for key, value in vars(kind).items() if value is True} for kind in kinds]
    assert found == list(outputs.values())
