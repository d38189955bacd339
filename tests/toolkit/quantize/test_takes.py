import os
import threading

import numpy as np
import pytest

from edgeq.oracle import Kernels, Reference, process
from edgeq.quantize import takes
from edgeq.quantize.takes import Selection, Take
from support.flow import Program, assign, read
from support.quantizing import alone, classifier, normal_samples


@pytest.fixture(autouse=True)
def three_lanes(monkeypatch):
    monkeypatch.setattr(takes, "_MANY_PRODUCTS", 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)


def test_takes_that_are_divided_among_workers_come_in_the_order_asked():
    model, order = classifier(), [6, 0, 3, 1, 5, 2, 4]
    samples = normal_samples(model, 7)
    played = list(alone(samples).outputs(model, order, Kernels.REFERENCE))
    assert np.array_equal(played, [[Reference(model).run(samples[at])] for at in order])
    assert (os.getpid(), 2) in process._workers


def test_a_recording_is_played_where_a_signal_can_stop_it():
    model = classifier()
    recordings = Selection([Take(normal_samples(model, 2))] * 3)
    before, played = threading.active_count(), recordings.outputs(model, [0, 1], Kernels.REFERENCE)
    assert (len(next(played)), threading.active_count()) == (2, before)


def test_takes_that_share_state_are_not_divided():
    program = Program()
    g = program.main
    program.once(g, lambda inner: assign(inner, "sum", inner.constant([0], "float32")))
    assign(g, "sum", total := g.op("ADD", read(g, "sum", (1,)), g.input((1,))))
    stream = Selection([Take([[np.float32([1])]], is_first=not at) for at in range(5)])
    played = stream.outputs(program.model(total), range(5), Kernels.REFERENCE)
    assert np.ravel(list(played)).tolist() == [1, 2, 3, 4, 5]
