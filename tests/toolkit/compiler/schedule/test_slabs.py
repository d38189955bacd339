from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from edgeq.boards import load_board
from edgeq.compiler.build import build
from edgeq.compiler.plan import plan
from edgeq.deploy.meter.bundle import LayerCost, model_layers
from edgeq.kernels_neon.contract.program import NO_SLAB, rounds_of
from edgeq.oracle import seeded_inputs
from support import exactness
from support.exactness import assert_exact, links_for, wrong_layer
from support.meter import needs_plugins
from support.models import Graph

IN_SLABS = ("--threads", 4), ("--threads", 2), ("--threads", 4, "--guard", "after")
INT8 = "int8", (0.05, 3)


def inverted_residuals(codes=INT8, height=50):
    g = Graph()
    x = g.conv(g.input((1, height, 14, 3), *codes), 8, 3)
    for _ in range(2):
        x = g.op("ADD", g.conv(g.depthwise(g.conv(x, 24)), 8), x)
    x = g.conv(g.depthwise(g.conv(x, 24), stride=2), 12)
    return g.model(g.conv(g.depthwise(x), 20), x)


def winograd_layers(codes=("float32", None), height=70):
    g = Graph()
    x = g.conv(g.input((1, height, 26, 3), *codes), 12)
    return g.model(g.op("ADD", g.conv(g.conv(x, 12, 3), 12, 3), x))


@pytest.fixture(scope="module")
def model():
    return inverted_residuals()


@pytest.fixture(scope="module")
def planned(model):
    return plan(model, load_board("pi4"))


def test_slabs_give_the_references_bytes_also_layer_by_layer(model, planned):
    assert planned.in_slabs
    bundle, board = assert_exact(model, "pi4", flag_sets=IN_SLABS), load_board("pi4")
    for link in links_for(board):
        with link.runner(bundle) as runner:
            runner.threads = 4
            assert not wrong_layer(runner, model, board, next(seeded_inputs(model, 1)))


@pytest.mark.parametrize(
    ("network", "board", "cache_kib"),
    [
        (winograd_layers, "pi3", 256),
        pytest.param(lambda: winograd_layers(INT8, 101), "pi3", 256, marks=pytest.mark.slow),
        pytest.param(lambda: inverted_residuals(height=131), "pi3", 64, marks=pytest.mark.slow),
        pytest.param(
            lambda: inverted_residuals(("float32", None), 93), "pi4", 128, marks=pytest.mark.slow
        ),
    ],
)
def test_bands_within_slabs_give_the_bytes_of_one_thread(monkeypatch, network, board, cache_kib):
    small_cache = replace(load_board(board), last_level_kib=cache_kib)
    monkeypatch.setattr(exactness, "load_board", lambda _: small_cache)
    model = network()
    bands = plan(model, small_cache).in_slabs.schedule.bands
    first_slab = [band.task for band in bands if band.slab == 0]
    assert len(first_slab) > len(set(first_slab))
    samples = list(seeded_inputs(model, 1))
    bundle = assert_exact(model, board, samples, [("--threads", 1)])
    for link in links_for(small_cache):
        with link.runner(bundle) as runner:
            (alone,) = runner.infer(samples, ["--threads", "1"])
            for flags in IN_SLABS:
                (together,) = runner.infer(samples, list(map(str, flags)))
                assert all(map(np.array_equal, alone, together))


@pytest.mark.parametrize("board", ["pi4", "pi5"])
def test_no_slab_touches_what_another_writes_in_that_round(model, planned, board):
    """A race seldom shows in a run, so this goes by the bytes that each band reads and writes."""
    in_slabs = (planned if board == "pi4" else plan(model, load_board(board))).in_slabs
    program = in_slabs.program
    round_at = {at: run for run in rounds_of(program.stages) for at in run}
    read, written = defaultdict(set), defaultdict(set)

    def place(band, view, first, end, pitch=None):
        start = band.locate(view.start.plus(first * (pitch or view.row_pitch)))
        at = program.arena_offsets[start.region] + start.offset
        return range(at, at + (end - first) * (pitch or view.row_pitch))

    for band, end in zip(in_slabs.schedule.bands, program.band_ends, strict=True):
        key, rows = (round_at[end - 1], band.slab), band.rows
        if band.slab != NO_SLAB:
            target, made = band.task.target, band.pixels or rows
            pitch = target.pitch if band.pixels else None
            written[key].update(place(band, target, made.start, made.stop, pitch))
            for it in band.task.reads:
                read[key].update(place(band, it.view, it.first(rows.start), it.end(rows[-1])))
    pairs = [(a, b) for a, b in combinations(written, 2) if a[0] == b[0]]
    assert pairs
    for a, b in pairs:
        assert not written[a] & (written[b] | read[b]) and not written[b] & read[a]


def test_only_thread_counts_that_divide_the_cores_take_slabs(planned):
    assert [n for n in range(1, 9) if planned.on_threads(n) is not planned] == [2, 4]


@needs_plugins
def test_slabs_halve_the_barriers_and_share_few_lines(model):
    board = load_board("pi4")
    layers = {threads: model_layers(build(model, board), board, threads) for threads in (3, 4)}
    divided, slabs = (LayerCost(*map(sum, zip(*own, strict=True))) for own in layers.values())
    assert slabs.barriers <= divided.barriers / 2
    assert slabs.shared_lines < 0.03 * slabs.written_lines
    assert min(layer.cycles for layer in layers[4]) > 0


def few_rows(codes=INT8):
    """Seven rows, which four threads cannot divide evenly."""
    g = Graph()
    x = g.conv(g.input((1, 7, 7, 40), *codes), 96)
    for _ in range(3):
        x = g.op("ADD", g.conv(g.depthwise(x), 96), x)
    return g.model(x)


@pytest.mark.parametrize(("board", "codes"), [("pi4", INT8), ("pi3", ("float32", None))])
def test_slabs_end_within_a_row_where_rows_divide_unevenly(board, codes):
    model, profile = few_rows(codes), load_board(board)
    bands = plan(model, profile).in_slabs.schedule.bands
    cuts = [band.pixels for band in bands if band.pixels and band.layer == bands[-1].layer]
    assert cuts == [range(12), range(12, 24), range(24, 36), range(36, 49)]
    bundle = assert_exact(model, board, flag_sets=IN_SLABS)
    for link in links_for(profile):
        with link.runner(bundle) as runner:
            runner.threads = 4
            assert not wrong_layer(runner, model, profile, next(seeded_inputs(model, 1)))


def dense_layers(rows, width):
    g = Graph()
    x = g.input((rows, 640), *INT8)
    return g.model(g.fully_connected(g.fully_connected(x, width), width))


def attention_scores():
    g = Graph()
    x, y = (g.input((1, 12, 32, 32)) for _ in range(2))
    return g.model(g.op("BATCH_MATMUL", x, y, adj_y=True))


@needs_plugins
@pytest.mark.parametrize(
    ("network", "board"),
    [
        (few_rows, "pi4"),
        (lambda: dense_layers(1, 128), "pi3"),
        (lambda: dense_layers(32, 384), "pi5"),
        (attention_scores, "pi3"),
    ],
)
def test_threads_share_few_lines_of_a_short_result(network, board):
    layers = model_layers(build(network(), load_board(board)), load_board(board), 4)
    total = LayerCost(*map(sum, zip(*layers, strict=True)))
    assert total.barriers
    assert total.shared_lines < 0.03 * total.written_lines


def test_a_small_model_has_no_slabs():
    g = Graph()
    x = g.input((1, 4, 2, 8), *INT8)
    for _ in range(8):
        x = g.conv(x, 8)
    assert plan(g.model(x), load_board("pi4")).in_slabs is None
