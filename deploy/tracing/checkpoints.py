"""Where each layer's result lies in a runner's arena, and after which stages."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgeq.compiler.lower.problems import Checkpoint
from edgeq.compiler.plan import Plan
from edgeq.compiler.schedule import Band
from edgeq.kernels_neon.contract.memory import View
from edgeq.kernels_neon.contract.program import NO_SLAB


class Tap(NamedTuple):
    stages: int  # how many have run
    offset: int  # in the arena
    rows: View  # what lies there, as a part of the whole result
    may_repeat: bool  # another slab may compute some of these rows too


@dataclass(frozen=True)
class TappedCheckpoint:
    layer: int
    checkpoint: Checkpoint
    taps: Sequence[Tap]
    helpers: Sequence[int]  # the layers that prepare its input, and hold no tensor themselves


def tap_checkpoints(planned: Plan) -> list[TappedCheckpoint]:
    """Finds where and when each checkpoint can be read, in the order of the layers."""
    taps = defaultdict(list)
    for band, stages in zip(planned.schedule.bands, planned.program.band_ends, strict=True):
        if band.task.target.size:
            taps[band.layer, band.task.target.start.region].append(_tap(planned, band, stages))
    tapped, known = [], set(planned.problems.graph.used_tensors())
    helpers: tuple[int, ...] = ()
    for number, chosen in enumerate(planned.choices.layers):
        # The parts of an operator have tensors that the model does not.
        checkpoints = [each for each in chosen.layer.checkpoints if each.tensor in known]
        for checkpoint in checkpoints:
            own = taps[number, checkpoint.view.start.region]
            tapped.append(TappedCheckpoint(number, checkpoint, own, helpers))
        helpers = () if checkpoints else (*helpers, number)
    return tapped


def _tap(planned: Plan, band: Band, stages: int) -> Tap:
    """Of a line buffer it takes the older rows too, since the band has just moved them up."""
    target = band.task.target
    buffer = band.buffers.get(target.start.region)
    top = buffer.skipped // target.row_pitch if buffer else band.rows.start
    rows = target.pixel_slice(range(top, band.rows.stop), range(target.width))
    if band.pixels:
        rows = target.pixel_slice(range(1), band.pixels)
    start = band.locate(rows.start)
    may_repeat = bool(buffer) and band.slab != NO_SLAB
    return Tap(stages, planned.program.arena_offsets[start.region] + start.offset, rows, may_repeat)
