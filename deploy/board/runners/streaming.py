"""Runs a batch on a target, with its state reset and its outputs fed back as its streams ask."""

from edgeq.deploy.board.runners.driver import Driver
from edgeq.errors import UsageError
from edgeq.evaluate.samples.batches import Batch
from edgeq.ir.graph import Array, Model


def infer_batch(runner: Driver, model: Model, batch: Batch) -> list[list[Array]]:
    if not batch.stream_length:
        return runner.infer(batch.samples)
    if all(feed.is_a_copy(model) for feed in batch.feedback):
        feeds = [f"--feed={feed.output}={feed.input}" for feed in batch.feedback]
        return runner.infer(batch.samples, ["--reset-every", str(batch.stream_length), *feeds])
    if model.keeps_state:
        raise UsageError(
            "--feed pairs an output and an input of different types or scales, in a model that has "
            "variables too. Convert the model so that both have one type and scale."
        )
    results: list[list[Array]] = []  # the runner only copies, so each step comes back here
    for sample, is_first in batch.steps():
        inputs = list(sample)
        for feed in () if is_first else batch.feedback:
            inputs[feed.input] = feed.carry(model, results[-1][feed.output])
        results += runner.infer([inputs])
    return results
