"""What a deployment found. The fields are the keys of the JSON report: add, never rename."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeq.compiler.bundle import LayerInfo, Library, Release
from edgeq.compiler.cache import without_cache_path
from edgeq.deploy.board.runners.runtimes import Runtime
from edgeq.deploy.board.store.interface import Interface
from edgeq.deploy.checks.accuracy import Accuracy
from edgeq.deploy.checks.agreement import Agreement
from edgeq.deploy.checks.deviation import Deviation
from edgeq.deploy.checks.latency import Latency
from edgeq.deploy.checks.timeline import Timeline
from edgeq.deploy.checks.verdict import Verdict
from edgeq.deploy.transport.shell import TargetKind
from edgeq.evaluate.decoders import kind_of
from edgeq.evaluate.samples.dataset import Dataset
from edgeq.evaluate.samples.options import Resize
from edgeq.evaluate.samples.preprocessing import Preprocessor, Rule
from edgeq.evaluate.samples.waveform import Waveform
from edgeq.evaluate.summary import write_summary
from edgeq.ir.graph import Model
from edgeq.levels import Level
from edgeq.passes import Rewrite
from edgeq.quantize.outcome import Summary

if TYPE_CHECKING:
    from edgeq.deploy.report.baseline import BaselineResult

SCHEMA = 1


@dataclass(frozen=True)
class Preprocessing:
    input: str
    rule: Rule
    mean: Sequence[float] | None
    std: Sequence[float] | None
    clipped: float | None = None  # the share of array values that the input cannot hold
    is_bgr: bool = False

    @classmethod
    def of(cls, step: Preprocessor) -> "Preprocessing":
        applied = step.normalization
        mean, std = (applied.mean, applied.std) if applied else (None, None)
        return cls(step.tensor.name, step.rule, mean, std, step.clipped, step.is_bgr)


@dataclass(frozen=True)
class Data:
    source: str | None  # None for seeded inputs
    samples: int
    preprocessing: Sequence[Preprocessing]
    label_offset: int = 0
    digest: str | None = None  # of the samples and their labels
    sound: Waveform | None = None  # if the samples are windows of recordings
    resize: Resize | None = None  # if they are image files
    decoder: str | None = None  # that read boxes or a mask from the outputs
    frames: str | None = None  # as which the pictures were sent, such as nv12:640x480

    @classmethod
    def of(cls, dataset: Dataset) -> "Data":
        steps = list(map(Preprocessing.of, dataset.preprocessors))
        source = str(dataset.source) if dataset.source else None
        return cls(
            source,
            dataset.samples.count,
            steps,
            dataset.label_offset,
            dataset.digest,
            dataset.samples.sound,
            dataset.samples.resize,
            kind_of(dataset.decoder),
            str(dataset.frames.kind) if dataset.frames else None,
        )


@dataclass(frozen=True)
class Stream:
    """How the samples followed each other, where there is state or sound."""

    streams: int  # state is reset before each
    carries_state: bool
    step_ms: float | None  # the sound that one inference covers
    timelines: Sequence[Timeline]

    @classmethod
    def of(cls, model: Model, dataset: Dataset, timelines: Sequence[Timeline]) -> "Stream | None":
        carries = bool(dataset.feedback) or model.keeps_state
        stream = cls(len(dataset.samples.streams), carries, dataset.step_ms, timelines)
        return stream if carries or dataset.step_ms else None


@dataclass(frozen=True)
class Build:
    runner: str  # its path on the target
    uploaded: bool
    sha256: str  # of the runner, or of the model that LiteRT runs
    compiler: str  # or the board's LiteRT
    arena_bytes: int | None
    layers: Sequence[LayerInfo]
    library: Library | None = None  # its files are beside the runner
    fpmath: str = "any"
    board: str | None = None  # the profile whose code ran
    prebuilt: bool = False  # so its own model stands for the original


@dataclass(frozen=True)
class Versus:
    """The original model in the board's own LiteRT."""

    interpreter: str
    latency: Latency
    accuracy: Accuracy | None
    speedup: float | None  # its median over ours; None if emulated
    cosine: float | None = None  # of its embeddings against the reference's

    @property
    def figures(self) -> dict[str, float]:
        return _figures(self.accuracy, self.cosine)


@dataclass(frozen=True, kw_only=True)
class Place:
    board: str  # as --board or the inventory names it
    profile: str
    target: TargetKind
    host: str | None
    variant: str | None  # names one case of a sweep

    @property
    def title(self) -> str:
        return f"{self.board}, {self.variant}" if self.variant else self.board


@dataclass(frozen=True, kw_only=True)
class Result(Place):
    """Of one case on one board."""

    machine: str
    userland_bits: int | None = None  # of the board's own programs
    runtime: Runtime
    agreement: Agreement
    accuracy: Accuracy | None
    latency: Latency
    build: Build
    tests: Sequence[Verdict]
    warnings: Sequence[str]
    deviation: Deviation | None = None  # where values were changed, or there is no accuracy
    name: str | None = None  # under which the board keeps the model
    release: Release | None = None
    interface: Interface | None = None
    quantization: Summary | None = None  # with --int7
    versus: Versus | None = None
    stream: Stream | None = None
    current: str | None = None  # the link on the board, if this deployment became `current`
    seconds: float = 0

    @property
    def figures(self) -> dict[str, float]:
        """Those that gates go by, the main one first."""
        return _figures(
            self.accuracy, self.deviation.likeness.get("cosine") if self.deviation else None
        )

    @property
    def passed(self) -> bool:
        return not any(test.blocks for test in self.tests)

    @property
    def exit_status(self) -> int:
        return 0 if self.passed else 1


@dataclass(frozen=True, kw_only=True)
class Failure(Place):
    """A board that could not be tested."""

    error: str
    exit_status: int
    passed: bool = False


@dataclass(frozen=True)
class Report:
    model: str
    level: Level
    versions: dict[str, str]
    rewrites: Sequence[Rewrite]
    data: Data
    results: Sequence[Result | Failure]
    baseline: Sequence["BaselineResult"] = ()  # that it was judged against; not in the JSON

    @property
    def tested(self) -> list[Result]:
        return [result for result in self.results if isinstance(result, Result)]

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)

    @property
    def exit_status(self) -> int:
        return max(result.exit_status for result in self.results)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` writes."""
        fields = asdict(replace(self, baseline=()), dict_factory=_public_fields)
        del fields["baseline"]
        for result, entry in zip(self.results, fields["results"], strict=True):
            entry["passed"] = result.passed
            for key in ("agreement", "accuracy", "deviation", "latency", "error"):
                entry.setdefault(key, None)
        return {"schema": SCHEMA, "passed": self.passed, **fields}

    def write_json(self, path: Path, permissions: int) -> None:
        write_summary(path, self.to_dict(), permissions)


def _figures(accuracy: Accuracy | None, cosine: float | None) -> dict[str, float]:
    return accuracy.figures if accuracy else {} if cosine is None else {"cosine": cosine}


def _public_fields(pairs: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    def public(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(public, value))
        return without_cache_path(value) if isinstance(value, str) else value

    return {key: public(value) for key, value in pairs if not key.endswith("picture")}
