"""LiteRT's reference kernels, which define every result that edgeq must match."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from edgeq.common import limits
from edgeq.errors import ModelError
from edgeq.formats import serialize
from edgeq.ir.encoding import all_codes
from edgeq.ir.graph import Array, DType, Model, Operator, Shape, Subgraph, Tensor
from edgeq.ops import spec_of
from edgeq.oracle.flaws import (
    clear_unwritten,
    may_overwrite_a_tensor,
    split_after_unwritten,
    with_moved_loop_values_copied,
    with_unbiased_means,
)
from edgeq.oracle.process import LiteRTCrash, Session
from edgeq.oracle.seeding import seeded_inputs
from edgeq.oracle.stand_ins import Kernels, split_by_kernels

__all__ = [
    "Kernels",
    "LiteRTCrash",
    "Reference",
    "evaluate",
    "fastest_kernels",
    "seeded_inputs",
    "unary_table",
]


class Reference:
    """A model loaded in LiteRT. Its variables keep their state from one run to the next."""

    def __init__(
        self, model: Model | bytes, kernels: Kernels = Kernels.REFERENCE, lane: int = 0
    ) -> None:
        """Other `kernels` are faster and round otherwise, so they serve only for statistics."""
        self._rest: Reference | None = None
        if isinstance(model, Model) and (parts := split_after_unwritten(model.main)):
            model, rest = [Model([part, *model.subgraphs[1:]]) for part in parts]
            self._rest = Reference(rest, kernels, lane)
        self._graph = None if isinstance(model, bytes) else model.main
        self._session = (
            Session(model, lane=lane) if isinstance(model, bytes) else _open(model, kernels, lane)
        )
        self._session.run(None)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """Inputs and outputs are in the main graph's order. Dynamic sizes follow the inputs."""
        try:
            outputs = _run(self._session, inputs)
        except LiteRTCrash as crash:
            raise LiteRTCrash(
                f"{crash} A known cause is a quantized SOFTMAX over 512 or more nearly equal "
                "values. Try other samples, or export the model without its SOFTMAX."
            ) from crash
        outputs = clear_unwritten(self._graph, outputs) if self._graph else outputs
        return self._rest.run(outputs) if self._rest else outputs


def fastest_kernels(model: Model) -> Kernels:
    """XNNPACK, unless it refuses the model, as it does for some scales."""
    try:
        Reference(model, Kernels.XNNPACK)
    except ModelError:
        return Kernels.OPTIMIZED
    return Kernels.XNNPACK


def evaluate(
    operators: Sequence[Operator], feeds: Mapping[Tensor, Array], wanted: Sequence[Tensor]
) -> list[Array]:
    """Run some operators of a graph, in the order given. Feeds have their tensors' shapes."""
    graph = Subgraph(list(feeds), list(wanted), list(operators))
    return clear_unwritten(graph, _run(_open(Model([graph])), feeds.values()))


class _Relay:
    """The parts of one graph, each in the kernels that can run it."""

    def __init__(self, graph: Subgraph, parts: Sequence[tuple[Subgraph, Session]]) -> None:
        self._graph, self._parts = graph, parts

    def run(self, inputs: list[Array] | None) -> list[Array]:
        """As `Session.run`."""
        if inputs is None:
            return [values for _, session in self._parts for values in session.run(None)]
        known = dict(zip(self._graph.inputs, inputs, strict=True))
        for part, session in self._parts:
            results = _run(session, map(known.__getitem__, part.inputs))
            known.update(zip(part.outputs, results, strict=True))
        return [known[tensor] for tensor in self._graph.outputs]


def _open(model: Model, wanted: Kernels = Kernels.REFERENCE, lane: int = 0) -> Session | _Relay:
    parts = [
        (part.main, _session(part, wanted if kernels is Kernels.REFERENCE else kernels, lane))
        for kernels, part in split_by_kernels(model)
    ]
    graph, session = parts[0]
    return session if graph is model.main else _Relay(model.main, parts)


def _session(model: Model, kernels: Kernels, lane: int) -> Session:
    model = with_moved_loop_values_copied(model)
    if kernels is Kernels.OPTIMIZED:
        model = with_unbiased_means(model)
    loops = any(spec_of(op).loops for op in model.all_operators())
    keeps_tensors = any(map(may_overwrite_a_tensor, model.subgraphs))
    seconds = limits.LOOP_SECONDS if loops else 0
    return Session(serialize(model), keeps_tensors, seconds, kernels, lane)


def _run(session: Session | _Relay, inputs: Iterable[Array]) -> list[Array]:
    results = session.run([np.asarray(values, order="C") for values in inputs])
    return [np.asarray(values) for values in results]  # LiteRT gives rank 0 as a NumPy scalar


def unary_table(operators: Sequence[Operator], source: Tensor, result: Tensor) -> Array:
    """What elementwise operators make of each of `source`'s codes, in ascending order.

    Shapes are ignored, so every constant must have one element. The table is read-only.
    """
    shape = all_codes(source.dtype).shape
    stand_ins: dict[Tensor, Tensor] = {}

    def stand_in(tensor: Tensor) -> Tensor:
        if tensor not in stand_ins:
            assert not tensor.is_constant or tensor is source or tensor.size == 1, tensor.name
            data = None if tensor is source else tensor.data
            own_shape: Shape = shape if data is None else (1,)
            stand_ins[tensor] = Tensor("", tensor.dtype, own_shape, tensor.quantization, data)
        return stand_ins[tensor]

    chain = [
        replace(
            operator,
            inputs=[tensor and stand_in(tensor) for tensor in operator.inputs],
            outputs=[stand_in(tensor) for tensor in operator.outputs],
        )
        for operator in operators
    ]
    content = serialize(Model([Subgraph([stand_in(source)], [stand_in(result)], chain)]))
    return _table(content, source.dtype)


@lru_cache(maxsize=256)
def _table(content: bytes, dtype: DType) -> Array:
    (table,) = Session(content).run([all_codes(dtype)])
    table.flags.writeable = False
    return table
