"""The typed graph that every stage works on.

Operators point at tensors, so there are no indices to keep in step. Tensors and operators
compare by identity and serve as dictionary keys. `extras` holds what a file says and only its
writer needs, under the schema's field names.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from zipfile import ZipInfo

import numpy as np
from numpy.typing import NDArray

from edgeq.kernels_neon.contract.dtype import DType as DType

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class StoredNumbers(Sequence[Any]):
    """Numbers that stay as the file holds them. `np.asarray` sees them without a copy."""

    data: bytes | memoryview = field(repr=False)
    dtype: DType

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(np.frombuffer(self.data, self.dtype), dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.data) * 8 // self.dtype.bits

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index].tolist()

    def __iter__(self) -> Iterator[Any]:
        yield from self[:]


@dataclass(frozen=True)
class Quantization:
    """real = scale * (code - zero_point), with one pair per index of `axis` or one in all.

    With a `block_size`, that many neighbours along the last axis share a scale. The scales are
    then `StoredNumbers` in row-major order, and one zero point may serve them all.
    """

    scales: Sequence[float]  # each is exactly a float32
    zero_points: Sequence[int]
    axis: int = 0
    block_size: int = 0

    @classmethod
    def per_tensor(cls, scale: float, zero_point: int) -> Quantization:
        return cls((float(np.float32(scale)),), (int(zero_point),))

    @classmethod
    def per_channel(cls, scales: Array, zero_point: int = 0, axis: int = 0) -> Quantization:
        return cls(tuple(scales.astype(np.float32).tolist()), (zero_point,) * len(scales), axis)

    @classmethod
    def per_block(cls, scales: Array, block_size: int) -> Quantization:
        """LiteRT takes such scales in float16 only."""
        stored = StoredNumbers(scales.astype(np.float16).tobytes(), DType.FLOAT16)
        return cls(stored, (0,), block_size=block_size)

    @property
    def is_per_tensor(self) -> bool:
        return len(self.scales) == 1 and not self.block_size

    @property
    def scale(self) -> float:
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        return self.zero_points[0]


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: DType
    shape: Shape
    quantization: Quantization | None = None
    data: bytes | memoryview | None = field(default=None, repr=False)  # as stored in the file
    shape_signature: Shape | None = None  # -1 marks a dynamic size
    is_variable: bool = False  # state that an operator keeps between runs
    sparsity: Any = field(default=None, repr=False)  # the schema's object; `data` is then packed
    extras: dict[str, Any] = field(default_factory=dict, repr=False)
    dequantized_by: Quantization | None = field(default=None, repr=False)  # of a folded constant

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.data is not None

    @property
    def is_dynamic(self) -> bool:
        """Whether `shape` is only an example, which LiteRT works out again when it runs."""
        return self.shape_signature is not None and -1 in self.shape_signature

    @property
    def has_placeholder_size(self) -> bool:
        """Whether a dynamic size besides the batch is declared as 1, as converters do."""
        return (1, -1) in list(zip(self.shape, self.shape_signature or (), strict=False))[1:]

    def array(self) -> Array:
        """A dense constant's values, read-only."""
        assert self.data is not None
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


@dataclass(eq=False)
class Operator:
    kind: str  # the schema's builtin name, such as "CONV_2D"; "CUSTOM" has a `custom_code`
    inputs: list[Tensor | None]  # None is an optional input left out
    outputs: list[Tensor]
    # The schema's option fields in snake case, enums by name: {"padding": "SAME", "stride_w": 2}.
    options: dict[str, Any] = field(default_factory=dict)
    version: int = 1
    custom_code: str | None = None
    custom_options: bytes | memoryview | None = field(default=None, repr=False)
    intermediates: list[Tensor] = field(default_factory=list)  # carry an LSTM's inner scales
    extras: dict[str, Any] = field(default_factory=dict, repr=False)

    def input(self, index: int) -> Tensor:
        """A required input."""
        tensor = self.inputs[index]
        assert tensor is not None
        return tensor

    def optional_input(self, index: int) -> Tensor | None:
        return self.inputs[index] if index < len(self.inputs) else None

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def present_inputs(self) -> list[Tensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    @property
    def name(self) -> str:
        """The kind, or the code of a custom operator."""
        return self.custom_code or self.kind

    @property
    def rule_name(self) -> str:
        """A key for tables of rules, in which a custom operator cannot pass for a builtin."""
        return f"CUSTOM {self.custom_code}" if self.kind == "CUSTOM" else self.kind

    @property
    def label(self) -> str:
        """How messages name this operator: by its kind and first output."""
        return f"{self.name} {self.output.name!r}" if self.outputs else self.name


@dataclass(eq=False)
class Subgraph:
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]  # in execution order
    name: str | None = None
    # The file's tensors in its order, unused ones too. New tensors need not be listed.
    declared_tensors: list[Tensor] = field(default_factory=list, repr=False)
    extras: dict[str, Any] = field(default_factory=dict, repr=False)

    def used_tensors(self) -> Iterator[Tensor]:
        """Every mention of a tensor, repeats included."""
        yield from self.inputs
        for operator in self.operators:
            yield from operator.present_inputs
            yield from operator.intermediates
            yield from operator.outputs
        yield from self.outputs

    def tensors(self) -> list[Tensor]:
        """Every tensor once, in the order in which a file numbers them."""
        return list(dict.fromkeys([*self.declared_tensors, *self.used_tensors()]))


@dataclass(eq=False)
class Signature:
    """A named entry point, with its own names for the tensors of one subgraph."""

    key: str | None
    subgraph_index: int
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass(frozen=True)
class Attachment:
    """A file, such as the labels, in the zip archive that follows a model."""

    entry: ZipInfo
    content: bytes = field(repr=False)


@dataclass(eq=False)
class Model:
    subgraphs: list[Subgraph]
    description: str | None = None
    signatures: list[Signature] = field(default_factory=list)
    metadata: list[tuple[str, bytes | memoryview]] = field(default_factory=list, repr=False)
    attachments: list[Attachment] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)  # what was repaired while reading
    permissions: int = 0o777  # the most that a file made from it may allow
    file_bytes: int = 0  # of the file that it was loaded from
    file_name: str = field(default="", compare=False)  # of that file, to name what is built
    extras: dict[str, Any] = field(default_factory=dict, repr=False)

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    @property
    def keeps_state(self) -> bool:
        """Whether it remembers earlier samples by itself."""
        tensors = (tensor for graph in self.subgraphs for tensor in graph.used_tensors())
        return any(tensor.is_variable or tensor.dtype is DType.RESOURCE for tensor in tensors)

    def all_operators(self) -> list[Operator]:
        return [operator for subgraph in self.subgraphs for operator in subgraph.operators]

    def aliases(self, *sides: str, subgraph: int = 0) -> list[tuple[str, Tensor]]:
        """What the signatures of a subgraph call their "inputs", their "outputs" or both."""
        own = (one for one in self.signatures if one.subgraph_index == subgraph)
        return [pair for one in own for side in sides for pair in getattr(one, side).items()]

    def operator_versions(self) -> dict[str, int]:
        """The newest version of each kind that the model uses."""
        return dict(sorted({(one.kind, one.version) for one in self.all_operators()}))

    def version_notices(self, original: Model) -> list[str]:
        before = original.operator_versions()
        return [
            f"The model now uses {kind} version {version}, which a board's runtime must have."
            for kind, version in self.operator_versions().items()
            if version > before.get(kind, 1)
        ]

    def copy(self) -> Model:
        """A model that can be edited without touching this one. Weights are shared."""
        twins = {
            tensor: replace(tensor, extras=dict(tensor.extras))
            for subgraph in self.subgraphs
            for tensor in subgraph.tensors()
        }

        def twins_of(tensors: list[Tensor]) -> list[Tensor]:
            return [twins[tensor] for tensor in tensors]

        def copy_operator(operator: Operator) -> Operator:
            return replace(
                operator,
                inputs=[tensor and twins[tensor] for tensor in operator.inputs],
                outputs=twins_of(operator.outputs),
                intermediates=twins_of(operator.intermediates),
                options=dict(operator.options),
                extras=dict(operator.extras),
            )

        return replace(
            self,
            subgraphs=[
                replace(
                    subgraph,
                    inputs=twins_of(subgraph.inputs),
                    outputs=twins_of(subgraph.outputs),
                    operators=[copy_operator(operator) for operator in subgraph.operators],
                    declared_tensors=twins_of(subgraph.declared_tensors),
                    extras=dict(subgraph.extras),
                )
                for subgraph in self.subgraphs
            ],
            signatures=[
                replace(
                    signature,
                    inputs={name: twins[tensor] for name, tensor in signature.inputs.items()},
                    outputs={name: twins[tensor] for name, tensor in signature.outputs.items()},
                )
                for signature in self.signatures
            ],
            metadata=list(self.metadata),
            attachments=list(self.attachments),
            notices=list(self.notices),
            extras=dict(self.extras),
        )
