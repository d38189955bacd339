"""Where LiteRT's results depend on its memory, or are not what the model means."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeq.ir.encoding import REAL_TYPES
from edgeq.ir.graph import Array, DType, Model, Operator, Subgraph, Tensor
from edgeq.ops import spec_of
from edgeq.ops.checks import CODE_TYPES
from edgeq.ops.operands import operand


def may_overwrite_a_tensor(graph: Subgraph) -> bool:
    """Whether LiteRT must keep every tensor to be right, at the cost of their memory.

    A reshaped tensor shares its source's bytes. Its reader may then work in place, although
    another has yet to read the source.
    """
    readers = Counter(tensor for each in graph.operators for tensor in each.present_inputs)
    readers.update(graph.outputs)
    reshapes = (each for each in graph.operators if spec_of(each).reshapes)
    return any(readers[operand(each, "source")] > 1 for each in reshapes)


def with_moved_loop_values_copied(model: Model) -> Model:
    """A loop's body may give one of its inputs as another result, as in `a, b = a + b, a`.

    LiteRT then overwrites that input before it has passed it on, unless there is a copy.
    """
    loops = (each for each in model.all_operators() if spec_of(each).loops)
    bodies = {at: model.subgraphs[at] for at in (it.options["body_subgraph_index"] for it in loops)}
    moved = [
        (index, place)
        for index, body in bodies.items()
        for place, tensor in enumerate(body.outputs)
        if tensor in body.inputs and tensor.dtype in REAL_TYPES
        if body.inputs.index(tensor) != place
    ]
    model = model.copy() if moved else model
    for index, place in moved:
        body = model.subgraphs[index]
        source = body.outputs[place]
        body.outputs[place] = copy = replace(source, name=f"{source.name}/copy")
        sizes = Tensor(f"{source.name}/sizes", DType.INT32, (len(source.shape),))
        body.operators.append(Operator("SHAPE", [source], [sizes], {"out_type": "INT32"}))
        body.operators.append(Operator("RESHAPE", [source, sizes], [copy]))
    return model


def with_unbiased_means(model: Model) -> Model:
    """The optimized 8-bit MEAN of a picture truncates an offset, and so shifts every result.

    LiteRT takes that kernel only for a MEAN that keeps its axes, so they are put back after it.
    """
    graphs = [
        replace(graph, operators=[new for each in graph.operators for new in _unbiased(each)])
        for graph in model.subgraphs
    ]
    return replace(model, subgraphs=graphs)


def _unbiased(mean: Operator) -> list[Operator]:
    if not (mean.kind == "MEAN" and mean.options.get("keep_dims") and mean.output.quantization):
        return [mean]
    axes, result = operand(mean, "axes"), mean.output
    if len(result.shape) != 4 or not axes.is_constant or {*(axes.array() % 4).flat} != {1, 2}:
        return [mean]
    batch, *_, channels = result.shape
    rows, wider = (
        Tensor("", result.dtype, shape, result.quantization)
        for shape in ((batch, channels), (batch, 1, channels))
    )
    axis = Tensor("", DType.INT32, (), data=np.int32(1).tobytes())
    return [
        replace(mean, outputs=[rows], options={"keep_dims": False}),
        Operator("EXPAND_DIMS", [rows, axis], [wider]),
        Operator("EXPAND_DIMS", [wider, axis], [result]),
    ]


def loses_its_scales(operator: Operator) -> bool:
    """Whether LiteRT scales its sums by 0, as an integer BATCH_MATMUL looks for one scale only."""
    if operator.kind != "BATCH_MATMUL" or not operator.output.quantization:
        return False
    stated = operand(operator, "other").quantization
    return operator.output.dtype in CODE_TYPES and bool(stated and not stated.is_per_tensor)


def unwritten_places(
    graph: Subgraph, outputs: Sequence[Array]
) -> dict[Tensor, tuple[Operator, Array]]:
    """The outputs that may hold old memory, each with its operator and a mask of those places."""
    values = dict(zip(graph.outputs, outputs, strict=True))
    places: dict[Tensor, tuple[Operator, Array]] = {}
    for operator in graph.operators:
        find = spec_of(operator).unwritten
        if find and all(tensor in values for tensor in operator.outputs):
            masks = find(operator, [values[tensor] for tensor in operator.outputs])
            places |= {t: (operator, m) for t, m in zip(operator.outputs, masks, strict=True)}
    return places


def split_after_unwritten(graph: Subgraph) -> tuple[Subgraph, Subgraph] | None:
    """Two parts, if old memory must be cleared between them to keep it out of the outputs."""
    for at, operator in enumerate(graph.operators, 1):
        if not spec_of(operator).unwritten:
            continue
        rest = graph.operators[at:]
        read = [tensor for each in rest for tensor in each.present_inputs]
        if all(tensor in graph.outputs and tensor not in read for tensor in operator.outputs):
            continue
        known = {*graph.inputs, *(t for each in graph.operators[:at] for t in each.outputs)}
        cut = [t for t in dict.fromkeys((*operator.outputs, *read, *graph.outputs)) if t in known]
        return Subgraph(graph.inputs, cut, graph.operators[:at]), Subgraph(cut, graph.outputs, rest)
    return None


def clear_unwritten(graph: Subgraph, outputs: Sequence[Array]) -> list[Array]:
    """With zeros for old memory, as a compiled model gives."""
    places = unwritten_places(graph, outputs)
    return [
        np.where(places[tensor][1], 0, values) if tensor in places else values
        for tensor, values in zip(graph.outputs, outputs, strict=True)
    ]
