"""The result of lowering: a model's layers, each as the problems that it poses."""

from dataclasses import dataclass

from edgeq.compiler.lower.values import Value
from edgeq.ir.graph import Array, Operator, Subgraph, Tensor
from edgeq.kernels_neon.contract.flow import Flow
from edgeq.kernels_neon.contract.memory import View
from edgeq.kernels_neon.contract.problems import Problem
from edgeq.kernels_neon.contract.windows import NO_PADDING, Padding


@dataclass(frozen=True)
class Checkpoint:
    """After its layer, the tensor or a part of it is `view` mapped through `table`."""

    tensor: Tensor
    view: View
    table: Array
    margins: Padding = NO_PADDING  # that the view has around the tensor


@dataclass(frozen=True)
class Layer:
    """What reports show as one line: some fused operators, or a copy that they need."""

    tensor: Tensor  # that gives it its name
    operators: tuple[Operator, ...]
    problems: tuple[Problem, ...]
    checkpoints: tuple[Checkpoint, ...] = ()  # none if it only prepares another layer's input
    deferred_input: tuple[Tensor, Value] | None = None  # of a convolution
    is_float16: bool = False  # so an overflow in it is a fault
    obstacle: str = ""  # to float16, where that was permitted
    kept_share: float = 1  # of its work, without the channels that no later layer reads


@dataclass(frozen=True)
class Problems:
    graph: Subgraph  # the main one, which its layers' tensors belong to
    layers: tuple[Layer, ...]
    layer_blocks: tuple[int, ...]  # the block of the flow that each belongs to
    flow: Flow
    in_float16: frozenset[Operator] = frozenset()  # of the graph
