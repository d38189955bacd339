"""Lowers a model: its main graph, its other signatures, and what gives the state its values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from edgeq.compiler.lower.checks import checked_indices
from edgeq.compiler.lower.float16 import Narrowing
from edgeq.compiler.lower.graphs import GraphLowering
from edgeq.compiler.lower.problems import Layer, Problems
from edgeq.compiler.lower.routines import Routine, initializers, routine_of
from edgeq.compiler.lower.shared import Shared
from edgeq.compiler.lower.support import compiled_signatures
from edgeq.compiler.lower.values import Value, view_of
from edgeq.compiler.lower.variables import Variables, place_variables
from edgeq.ir.fpmath import Ranges
from edgeq.ir.graph import DType, Model, Tensor
from edgeq.kernels_neon.contract.flow import END, Block, Entry, Flow
from edgeq.kernels_neon.contract.problems import Check, Copy, Margins, Move
from edgeq.kernels_neon.contract.tables import FLIP, IDENTITY


def lower(model: Model, ranges: Ranges | None = None) -> Problems:
    """The model must have passed `require_support`. `ranges` let its main graph use float16."""
    shared, keys = Shared(), compiled_signatures(model)
    routines = {index: routine_of(model, index) for index in dict.fromkeys(keys.values())}
    first = initializers(model, set(routines))
    variables = place_variables(shared, list(routines.values()), first)
    graphs = {
        at: GraphLowering(routine, shared, variables, None if at else ranges)
        for at, routine in routines.items()
    }
    entries = {at: _lower_entry(routines[at], own, shared) for at, own in graphs.items()}
    reset_block = _lower_reset(first, shared, variables)
    narrowing = graphs[0].narrowing
    layers = tuple(_as_in_the_model(shared, narrowing))
    can_fail = any(isinstance(it.problems[0], Check) or it.is_float16 for it in layers)
    flow = Flow(
        tuple(replace(entries[index], key=key) for key, index in keys.items()),
        tuple(shared.blocks),
        reset_block,
        shared.fault_word if can_fail else None,
    )
    in_float16 = frozenset(narrowing.originals.values())
    return Problems(routines[0].graph, layers, tuple(shared.layer_blocks), flow, in_float16)


def _as_in_the_model(shared: Shared, narrowing: Narrowing) -> Iterator[Layer]:
    """Their checkpoints name the model's own tensors, whichever type holds them."""
    tensors = {
        half: tensor
        for own, original in narrowing.originals.items()
        for half, tensor in zip(own.outputs, original.outputs, strict=True)
    }
    for layer in shared.layers:
        named = (replace(it, tensor=tensors.get(it.tensor, it.tensor)) for it in layer.checkpoints)
        is_float16 = any(
            it in narrowing.originals or it in narrowing.casts for it in layer.operators
        )
        obstacle = next(filter(None, map(narrowing.obstacles.get, layer.operators)), "")
        share = min((shared.kept_shares.get(it, 1) for it in layer.operators), default=1)
        layer = replace(layer, checkpoints=tuple(named), kept_share=share)
        yield replace(layer, is_float16=is_float16, obstacle=obstacle)


def _lower_entry(routine: Routine, own: GraphLowering, shared: Shared) -> Entry:
    first_block, graph = shared.block, routine.graph
    inputs = tuple(map(view_of, graph.inputs))
    for tensor, view in zip(graph.inputs, inputs, strict=True):
        own.lowering.define(tensor, Value(view, FLIP if tensor.dtype is DType.UINT8 else IDENTITY))
    own.lower_operators({})
    outputs = tuple(own.apart_from_state(it, own.lowering.as_stored(it)) for it in graph.outputs)
    shared.end_block(Block(rings=own.finish({})))
    indexing, pairs = _index_sources(routine), zip(graph.inputs, inputs, strict=True)
    indices = (view for tensor, view in pairs if tensor in indexing and not tensor.dtype.is_float)
    return Entry("", inputs, outputs, tuple(indices), first_block)


def _lower_reset(first: Sequence[Routine], shared: Shared, variables: Variables) -> int:
    if not shared.state:
        return END
    start, (tensor, view, _) = shared.block, shared.state[0]
    fills = (
        Move(it.start, it.start, 0, (), Margins(it.size, 0, code)) for _, it, code in shared.state
    )
    shared.layers.append(Layer(tensor, (), (Copy("reset", view, tuple(fills)),)))
    for routine in first:
        own = GraphLowering(routine, shared, variables)
        own.lower_operators({})
        own.finish({})
    shared.end_block(Block())
    return start


def _index_sources(routine: Routine) -> set[Tensor]:
    """The tensors from which some operator may work out its indices, or a loop its length."""
    sources: set[Tensor] = set()
    for operator in reversed(routine.graph.operators):
        if operator in routine.calls or not sources.isdisjoint(operator.outputs):
            sources.update(operator.present_inputs)
        if operator.outputs and (indices := checked_indices(operator)):
            sources.add(indices)
    return sources
