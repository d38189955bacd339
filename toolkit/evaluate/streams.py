"""Streams: samples in a row. A model's state is reset before each, and carried along it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from edgeq.evaluate.feedback import Feedback
from edgeq.ir.graph import Array, Model, Tensor
from edgeq.oracle import Kernels, LiteRTCrash, Reference


class Player:
    """Runs streams in LiteRT's reference kernels. A reset there is a new interpreter."""

    def __init__(
        self,
        model: Model,
        feedback: Feedback = (),
        watched: Sequence[Tensor] = (),
        kernels: Kernels = Kernels.REFERENCE,
        lane: int = 0,
    ) -> None:
        """`values` has the inputs, the outputs and the `watched` tensors of the last step."""
        self._count = len(model.main.outputs)
        if watched:
            others = [tensor for tensor in watched if tensor not in model.main.outputs]
            main = replace(model.main, outputs=[*model.main.outputs, *others])
            graphs = [main, *model.subgraphs[1:]]
            model = replace(model, subgraphs=graphs, signatures=[], attachments=[])
        self._model, self._feedback, self._keeps_state = model, feedback, model.keeps_state
        self._open = partial(Reference, model, kernels, lane)
        self._reference = self._open()
        self._has_run = False
        self._crash: str | None = None
        self._outputs: list[Array] = []
        self.values: dict[Tensor, Array] = {}

    def run(self, inputs: Sequence[Array], is_first: bool) -> list[Array]:
        """One step. After a crash the state is lost, so the rest of that stream crashes too."""
        inputs, graph = list(inputs), self._model.main
        if is_first or not self._has_run:
            if self._keeps_state and self._has_run:
                self._reference = self._open()
            self._has_run, self._crash = True, None
        elif self._crash and (self._keeps_state or self._feedback):
            raise LiteRTCrash(self._crash)
        else:
            for feed in self._feedback:
                inputs[feed.input] = feed.carry(self._model, self._outputs[feed.output])
        try:
            self._outputs = self._reference.run(inputs)
        except LiteRTCrash as crash:
            self._crash = str(crash)
            raise
        tensors = *graph.inputs, *graph.outputs
        self.values = dict(zip(tensors, (*inputs, *self._outputs), strict=True))
        return self._outputs[: self._count]
