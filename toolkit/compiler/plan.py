"""Takes a model through the compiler's four steps."""

from dataclasses import dataclass, replace
from functools import cached_property

from edgeq.boards import Board
from edgeq.boards.cores import Feature
from edgeq.compiler.bundle import LayerInfo
from edgeq.compiler.generate import generate
from edgeq.compiler.generate.arena import bytes_in_use
from edgeq.compiler.lower.driver import lower
from edgeq.compiler.lower.problems import Problems
from edgeq.compiler.schedule import Schedule, schedule, schedule_in_slabs
from edgeq.compiler.select import Choices, ChosenLayer, select
from edgeq.errors import ModelError
from edgeq.evaluate.ranges import measure_ranges
from edgeq.evaluate.samples.dataset import open_dataset
from edgeq.ir.fpmath import Ranges, permits_float16, permits_shortcuts, stored_ranges
from edgeq.ir.graph import Model
from edgeq.kernels_neon.contract.flow import END
from edgeq.kernels_neon.contract.machine import Machine
from edgeq.kernels_neon.contract.program import Program
from edgeq.ops.queries import is_dynamic_range


@dataclass(frozen=True)
class Plan:
    problems: Problems
    choices: Choices
    schedule: Schedule
    program: Program

    @cached_property
    def layers(self) -> tuple[LayerInfo, ...]:
        looped = _layers_in_loops(self.program)
        in_loop = (at in looped for at in range(len(self.choices.layers)))
        return tuple(map(_describe, self.choices.layers, bytes_in_use(self.program), in_loop))

    @cached_property
    def in_slabs(self) -> "Plan | None":
        """The same kernels and weights in an order for all of the board's cores, if that pays."""
        scheduled = schedule_in_slabs(self.schedule, self.program.band_cycles)
        if not scheduled:
            return None
        try:
            program = generate(scheduled, self.program.board)
        except ModelError:  # its arena can be larger, and so too large
            return None
        return replace(self, schedule=scheduled, program=program)

    def on_threads(self, threads: int) -> "Plan":
        """The one that runs on so many. runtime/rounds.c has the same rule."""
        takes_slabs = threads > 1 and self.program.board.cores % threads == 0
        return (takes_slabs and self.in_slabs) or self

    @property
    def programs(self) -> tuple[Program, Program | None]:
        return self.program, self.in_slabs.program if self.in_slabs else None


def machine_of(board: Board, model: Model) -> Machine:
    return Machine(board, permits_shortcuts(model))


def uses_float16(model: Model, board: Board) -> bool:
    return permits_float16(model) and Feature.FLOAT16 in board.core.features


def plan(model: Model, board: Board) -> Plan:
    """The model must have passed `require_support`."""
    problems = lower(model, _ranges(model, board))
    choices = select(problems, machine_of(board, model))
    scheduled = schedule(choices)
    return Plan(problems, choices, scheduled, generate(scheduled, board))


def _ranges(model: Model, board: Board) -> Ranges | None:
    if not uses_float16(model, board):
        return None
    if (stored := stored_ranges(model)) is not None:
        return stored
    try:
        return measure_ranges(model, open_dataset(model, None))
    except ModelError as error:
        advice = "--fpmath f16 tried seeded inputs to learn the ranges. Give real ones with --data."
        raise ModelError(*error.args, advice) from error


def _layers_in_loops(program: Program) -> set[int]:
    return {
        program.stages[stage].layer
        for last, block in enumerate(program.flow.blocks)
        for first in (block.then, block.otherwise)
        if first != END
        for stages in program.block_stages[first : last + 1]
        for stage in stages
    }


def _describe(chosen: ChosenLayer, arena_bytes: int, in_loop: bool) -> LayerInfo:
    """A layer of several tasks reports the kernel of the one with the most MACs."""
    layer, main = chosen.layer, max(chosen.tasks, key=lambda task: task.macs)
    kinds = " + ".join(operator.kind for operator in layer.operators) or main.name.upper()
    tensors = layer.tensor, *(operator.output for operator in layer.operators)
    is_float = all(tensor.dtype.is_float for tensor in tensors)
    is_float &= not any(map(is_dynamic_range, layer.operators))
    obstacle = layer.obstacle and f"it stays in float32, because {layer.obstacle}"
    pruned = f"{1 - layer.kept_share:.0%} of it is left out with channels that nothing reads"
    notes = obstacle, pruned * (layer.kept_share < 1), main.explain(), chosen.comparison
    reason, macs = "; ".join(filter(None, notes)), round(main.macs / layer.kept_share)
    figures = macs, reason, is_float, arena_bytes, in_loop, layer.is_float16
    return LayerInfo(layer.tensor.name, kinds, str(main.name), *figures)
