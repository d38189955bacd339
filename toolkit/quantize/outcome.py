"""What quantizing gave. The fields of `Summary` are the keys of JSON reports: add, never rename."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edgeq.errors import ModelError
from edgeq.ir.graph import Model
from edgeq.quantize.losses import Loss


@dataclass(frozen=True)
class LayerChoice:
    name: str  # of the tensor that it writes
    operator: str
    weight_bits: int
    input_bits: int
    error: float  # what rounding and clipping add to its sums, as a share of their spread
    cycles_saved: int | None  # by the planner's estimate, against 8 bits
    number: int = 0  # among all the operators with weights
    form: str = ""


@dataclass(frozen=True)
class FloatOperator:
    name: str
    operator: str
    reason: str


@dataclass(frozen=True)
class WideOperator:
    """An operator that was widened, with those that only go on from it."""

    name: str
    operator: str
    form: str
    cost: float  # the error that it alone gave the outputs in a narrower form
    tensor: str  # that is most to blame
    reason: str


@dataclass(frozen=True)
class Summary:
    passed: bool = True  # false if even the mildest choice failed the gate
    unchanged_because: str | None = None  # set if the model is the original
    layers: Sequence[LayerChoice] = ()
    left_in_float: Sequence[FloatOperator] = ()
    loss: Loss | None = None
    cycles_at_8_bits: int | None = None
    widened: Sequence[WideOperator] = ()  # the costliest first
    blamed: WideOperator | None = None  # if the gate failed
    slow_share: float = 0  # of the layers' MACs: those with 16-bit or float inputs


class Outcome(NamedTuple):
    model: Model
    summary: Summary


@dataclass(frozen=True)
class Quantized:
    """What the Python API returns. It withholds a model that failed the gate."""

    summary: Summary
    original: Model = field(repr=False)
    _model: Model = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.summary.passed

    @property
    def model(self) -> Model:
        if not self.passed:
            raise ModelError(f"There is no quantized model: {self.summary.unchanged_because}")
        return self._model
