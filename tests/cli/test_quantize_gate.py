"""What `quantize` refuses, and what it lets pass, without a flag and with one."""

import json
from pathlib import Path

import numpy as np
import pytest

from edgeq.formats import save
from edgeq.quantize.weighted_layer import layers_of
from support.models import Graph
from support.quantizing import boxes_and_scores


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("data.npz", x=np.float32(np.random.default_rng(0).normal(size=(60, 8, 8, 3))))


@pytest.fixture
def quantize(edgeq):
    def run(model, flags=""):
        save(model, "model.tflite")
        status, text = edgeq(
            f"quantize model.tflite -o out.tflite --data data.npz --json out.json --bits 8 {flags}"
        )
        assert Path("out.tflite").exists() == (status == 0), text
        return status, text

    return run


@pytest.mark.parametrize("flags", ["", "--max-drop 1.5", "--board pi3 --bits 7"])
def test_what_would_ruin_a_channel_stays_wide_and_is_named(quantize, flags):
    status, text = quantize(boxes_and_scores(640), flags)
    summary = json.loads(Path("out.json").read_text())
    assert (status, summary["loss"]["drop"] < 3) == (0, True)
    assert summary["widened"][0].items() >= {"name": "head", "form": "float"}.items()
    assert "CONCATENATION is float, for 'head': at int8 it alone moves the outputs by" in text


@pytest.mark.parametrize(("large", "share"), [(1, 0), (1000, 1)])
def test_wide_layers_come_with_their_share_of_the_work(quantize, large, share):
    g = Graph()
    status, text = quantize(g.model(g.conv(g.input((1, 8, 8, 3)), 2, 3, bias=[0, large])))
    assert (status, json.loads(Path("out.json").read_text())["slow_share"]) == (0, share)
    assert ("100% of the MACs" in text, "no faster" in text) == (share, share)


def test_a_loss_that_no_form_avoids_stops_the_command_and_names_the_tensor(quantize):
    status, text = quantize(boxes_and_scores(640), "--max-drop 0.001")
    summary = json.loads(Path("out.json").read_text())
    weights = [layer.weights.name for layer in layers_of(boxes_and_scores(640).main.operators)]
    assert (status, summary["passed"], summary["blamed"]["tensor"] in weights) == (1, False, True)
    assert f"Most to blame is {summary['blamed']['tensor']!r} at a CONV_2D" in text


@pytest.mark.parametrize(
    ("size", "flags"), [(640, "--max-drop 100"), (1, ""), (1, "--board pi3 --bits 7")]
)
def test_ordinary_loss_passes_and_a_limit_overrules_the_gate(quantize, size, flags):
    assert quantize(boxes_and_scores(size), flags)[0] == 0


@pytest.mark.parametrize(("lead", "is_widened"), [(5, False), (5000, True)])
def test_scores_whose_answer_never_changes_are_judged_by_channel(quantize, lead, is_widened):
    np.savez("data.npz", x=np.random.default_rng(0).normal(size=(60, 8)), y=[0] * 60)
    g = Graph()
    x = g.fully_connected(g.input((1, 8)), 3, weights=np.eye(3, 8), bias=False)
    model = g.model(g.op("ADD", x, g.constant([lead, 0, 0], "float32")))
    assert quantize(model)[0] == 0
    summary = json.loads(Path("out.json").read_text())
    assert bool(summary["widened"]) == is_widened


def test_samples_that_are_all_alike_cannot_judge(quantize):
    np.savez("data.npz", x=np.ones((20, 8, 8, 3), np.float32))
    status, text = quantize(boxes_and_scores(1))
    assert (status, "the same outputs on all 10 test samples" in text) == (2, True)


def test_too_few_samples_cannot_judge(quantize):
    np.savez("data.npz", x=np.load("data.npz")["x"][:6])
    status, text = quantize(boxes_and_scores(1), "--max-drop 1")
    assert (status, "Give --data at least 7 samples" in text) == (2, True)
