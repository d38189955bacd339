"""Lowers one graph, an operator after another, and its loops and branches into blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from edgeq.compiler.lower.channels import arrange_channels
from edgeq.compiler.lower.checks import emit_check
from edgeq.compiler.lower.float16 import Narrowing, narrow
from edgeq.compiler.lower.hoisting import hoist_requantizes
from edgeq.compiler.lower.lowering import Lowering
from edgeq.compiler.lower.matmul import fold_transposes
from edgeq.compiler.lower.ranges import inherited_ranges
from edgeq.compiler.lower.registry import NEON_RULES, RULES
from edgeq.compiler.lower.routines import ACCESSING_KINDS, Routine, arguments_of, is_passed_on
from edgeq.compiler.lower.shared import Shared
from edgeq.compiler.lower.transfers import Transfer, copied, emit_transfers, update_in_place
from edgeq.compiler.lower.values import Value, view_of
from edgeq.compiler.lower.variables import VariableAccesses, Variables
from edgeq.ir.fpmath import Ranges
from edgeq.ir.graph import DType, Operator, Tensor
from edgeq.kernels_neon.contract.flow import Block, Ring
from edgeq.kernels_neon.contract.memory import View

Views = Mapping[int, View]  # by the place of an argument or a result; handles have none


class GraphLowering:
    def __init__(
        self, routine: Routine, shared: Shared, variables: Variables, ranges: Ranges | None = None
    ) -> None:
        """With `ranges`, it uses float16 where they allow."""
        hoist_requantizes(routine.graph)
        shared.kept_shares |= arrange_channels(routine.graph)
        self.narrowing = narrow(routine.graph, ranges) if ranges else Narrowing(routine.graph)
        self.lowering = Lowering(self.narrowing.graph, shared)
        self._routine, self._shared, self._variables = routine, shared, variables
        self._accesses = VariableAccesses(self.lowering, routine, variables)

    def lower_operators(self, carried: Views) -> None:
        """The inputs have been defined. A loop's body gives what it has `carried` back."""
        lowering, outputs = self.lowering, self._routine.graph.outputs
        destinations = self._accesses.destinations() | {
            outputs[at]: it for at, it in carried.items()
        }
        fold_transposes(lowering)
        for operator in lowering.remaining_operators():
            if operator in self._routine.calls:
                (self._lower_loop if operator.kind == "WHILE" else self._lower_branches)(operator)
            elif operator.kind in ACCESSING_KINDS:
                self._accesses.lower(operator)
            elif operator.kind not in ("VAR_HANDLE", "CALL_ONCE"):
                self._lower_plain(operator, destinations.get(operator.output))

    def apart_from_state(self, tensor: Tensor, view: View) -> View:
        """For what is read after the graph's end, when the state has changed."""
        return copied(self.lowering, tensor, view) if view.start.region.is_lasting else view

    def finish(self, results: Views) -> tuple[Ring, ...]:
        """Writes the results and the variables, and gives the rings that must then move."""
        lowering, outputs = self.lowering, self._routine.graph.outputs
        transfers = [
            Transfer(outputs[at], lowering.read(outputs[at]), it) for at, it in results.items()
        ]
        emit_transfers(lowering, transfers + self._accesses.last_transfers())
        return tuple(self._accesses.rings.values())

    def _lower_plain(self, operator: Operator, destination: View | None) -> None:
        lowering, first = self.lowering, len(self.lowering.layers)
        is_update = operator.kind == "DYNAMIC_UPDATE_SLICE"
        if not (is_update and destination and update_in_place(lowering, operator, destination)):
            emit_check(lowering, operator)
            rules = NEON_RULES if operator in self.narrowing.originals else RULES
            rules[operator.name].lower(lowering, operator)
            lowering.ranges |= inherited_ranges(operator, lowering.ranges)
        lowering.add_checkpoints(first)

    def _call(self, callee: Routine, arguments: Views, carried: Views) -> "GraphLowering":
        inner = GraphLowering(callee, self._shared, self._variables)
        for place, view in arguments.items():
            tensor = callee.graph.inputs[place]
            inner.lowering.define(tensor, Value(view_of(tensor, view.start)))
        inner.lower_operators(carried)
        return inner

    def _arguments(self, operator: Operator) -> dict[int, View]:
        tensors = _with_values(arguments_of(operator))
        return {place: self.lowering.read(tensor) for place, tensor in tensors.items()}

    def _define_results(self, operator: Operator, views: Views) -> None:
        for place, view in views.items():
            tensor = operator.outputs[place]
            self.lowering.define(tensor, Value(view_of(tensor, view.start)))

    def _lower_loop(self, operator: Operator) -> None:
        shared, (condition, body) = self._shared, self._routine.calls[operator]
        given, tensors = self._arguments(operator), arguments_of(operator)
        carried = {at: view_of(tensors[at]) for at in given if not is_passed_on(body.graph, at)}
        emit_transfers(
            self.lowering, [Transfer(tensors[at], given[at], it) for at, it in carried.items()]
        )
        start = shared.end_block(Block(shared.block + 1)) + 1
        testing, (flag,) = self._call(condition, given | carried, {}), condition.graph.outputs
        holds = testing.apart_from_state(flag, testing.lowering.read(flag))
        test = shared.end_block(Block(shared.block + 1, holds.start, rings=testing.finish({})))
        rings = self._call(body, given | carried, carried).finish(carried)
        shared.end_block(Block(start, rings=rings))
        shared.blocks[test] = replace(shared.blocks[test], otherwise=shared.block)
        self._define_results(operator, given | carried)

    def _lower_branches(self, operator: Operator) -> None:
        shared, given, ends = self._shared, self._arguments(operator), []
        results = {at: view_of(tensor) for at, tensor in _with_values(operator.outputs).items()}
        holds = self.lowering.read(operator.input(0))
        test = shared.end_block(Block(shared.block + 1, holds.start))
        for branch in self._routine.calls[operator]:
            ends.append(
                shared.end_block(Block(rings=self._call(branch, given, {}).finish(results)))
            )
        shared.blocks[test] = replace(shared.blocks[test], otherwise=ends[0] + 1)
        for end in ends:
            shared.blocks[end] = replace(shared.blocks[end], then=shared.block)
        self._define_results(operator, results)


def _with_values(tensors: Sequence[Tensor]) -> dict[int, Tensor]:
    return {at: each for at, each in enumerate(tensors) if each.dtype is not DType.RESOURCE}
