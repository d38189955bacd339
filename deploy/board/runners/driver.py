"""Drives a runner on a target: a bundle's, or any program that takes the same flags."""

import json
import re
import signal
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from edgeq.common import limits
from edgeq.deploy.board.target import Target
from edgeq.deploy.transport.shell import Outcome
from edgeq.errors import DataError, ModelError, TargetError
from edgeq.ir.graph import Array, Shape, Tensor

# A runner is given up on when it is far slower than qemu on a busy computer, or than it has been.
_START_SECONDS = 60
_SLOWEST_MACS_PER_SECOND = 20e6
_SLOWEST_OVERHEAD_SECONDS = 0.5
_WORST_SLOWDOWN = 50
# The runner counts samples within one batch, so its number would mislead.
_NO_RESULT = re.compile(r"The model has no result for sample \d+, because (.+);")
_ENDLESS = "because a WHILE loop does not end"  # run_litert.py ends by SIGALRM instead
_OVERFLOW = "because a value overflows float16"
_LONGEST_SECONDS = 10**6  # of a timeout; the system takes none much longer


@dataclass(frozen=True)
class Timing:
    """The fields are keys of what a runner prints."""

    threads: int
    times_ms: list[float]
    cpus: Sequence[int] = ()  # those that its threads were allowed
    startup_ms: float | None = None
    peak_memory_bytes: int | None = None
    clock_mhz: Sequence[int] = ()
    frame_ms: float | None = None


class Driver(ABC):
    title = "The runner"

    def __init__(
        self,
        target: Target,
        command: Sequence[str],
        macs: int,
        threads: int | None,
        loops: bool = False,
    ) -> None:
        """`threads` defaults to the board's big cores, or one if emulated."""
        self.target = target
        self.threads = threads or (1 if target.machine.emulated else None)
        self._command = [*command, *["--loop-seconds", str(limits.LOOP_SECONDS)] * loops]
        self._slowest_seconds = _SLOWEST_OVERHEAD_SECONDS + macs / _SLOWEST_MACS_PER_SECOND
        self._slowest_seconds += limits.LOOP_SECONDS * loops  # MACs count one pass of a loop
        self._timed_seconds: float | None = None
        self._timed_inputs: list[str] = []
        self.timed_sample: Sequence[Array] = ()

    @property
    @abstractmethod
    def outputs(self) -> Sequence[Tensor]:
        """The model's output tensors."""

    def infer(
        self, samples: Sequence[Sequence[Array]], flags: Sequence[str] = ()
    ) -> list[list[Array]]:
        """Each sample's outputs. A sample has one array per model input."""
        names = [f"output{index}" for index in range(len(self.outputs))]
        arguments = ["--runs", "0", *self._send("input", samples), *flags]
        if not any(array.size for array in samples[0]):
            arguments += ["--samples", str(len(samples))]
        arguments += [word for name in names for word in ("--output", name)]
        printed = self._run(arguments, len(samples) * self._slowest_seconds)
        shapes = self._output_shapes(printed)
        stacks = [self._fetch(*each) for each in zip(names, self.outputs, shapes, strict=True)]
        return [[stack[at] for stack in stacks] for at in range(len(samples))]

    def time_on(self, sample: Sequence[Array]) -> None:
        """Makes later timed runs use this sample, in place of fixed data."""
        self.timed_sample, self._timed_inputs = sample, self._send("timed", [sample])

    def time(self, runs: int, warmup: int = 0) -> Timing:
        printed = self._repeat(runs, warmup)
        self._timed_seconds = _WORST_SLOWDOWN * max(printed["times_ms"]) / 1000
        return Timing(**{f.name: printed[f.name] for f in fields(Timing) if f.name in printed})

    def _repeat(self, runs: int, warmup: int, *flags: str) -> Any:
        arguments = ["--runs", str(runs), "--warmup", str(warmup), *self._timed_inputs, *flags]
        each = self._slowest_seconds if self._timed_seconds is None else self._timed_seconds
        return self._run(arguments, self._slowest_seconds + (runs + warmup) * each)

    def _send(self, prefix: str, samples: Sequence[Sequence[Array]]) -> list[str]:
        """Writes a file for each input on the target, and gives the flags that name them."""
        flags = []
        for index, arrays in enumerate(zip(*samples, strict=True)):
            self.target.write(f"{prefix}{index}", b"".join(array.tobytes() for array in arrays))
            flags += ["--input", f"{prefix}{index}"]
        return flags

    def _fetch(self, name: str, tensor: Tensor, shapes: Sequence[Shape]) -> list[Array]:
        content = self.target.read(name)
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        expected = ends[-1] * np.dtype(tensor.dtype).itemsize
        if len(content) != expected:
            raise TargetError(
                f"{self.title} on {self.target.name} wrote {len(content)} bytes for the output "
                f"{tensor.name!r}, not {expected}. Check that its disk has room."
            )
        parts = np.split(np.frombuffer(content, tensor.dtype), ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def _run(self, arguments: list[str], seconds: float) -> Any:
        if self.threads and "--threads" not in arguments:
            arguments = [*arguments, "--threads", str(self.threads)]
        timeout = min(_START_SECONDS + seconds, _LONGEST_SECONDS)
        try:
            outcome = self.target.execute([*self._command, *arguments], timeout)
        except TimeoutError as error:
            raise TargetError(
                f"{self.title} on {self.target.name} did not finish within {timeout:.0f} s. "
                "Check that the machine is up and not overloaded, then deploy again."
            ) from error
        if outcome.status == 128 + signal.SIGALRM or _ENDLESS in outcome.stderr:
            raise ModelError(
                f"{self.title} on {self.target.name} was still in a loop after "
                f"{limits.LOOP_SECONDS} s of one inference, and was stopped. Check that the "
                "model's WHILE ends for these inputs."
            )
        if outcome.status == DataError.exit_status and _OVERFLOW in outcome.stderr:
            raise DataError(
                f"The model has no result for one of the samples, {_OVERFLOW}. Measure its ranges "
                "on such samples, with --fpmath f16 and --data, or give --fpmath any."
            )
        if outcome.status == DataError.exit_status and (found := _NO_RESULT.search(outcome.stderr)):
            raise DataError(
                f"The model has no result for one of the samples, because {found[1]}. "
                "Give samples whose values the model takes."
            )
        if outcome.status != 0:
            raise TargetError(self._explain(outcome))
        try:
            return json.loads(outcome.stdout)
        except ValueError as error:
            raise TargetError(
                f"{self.title} on {self.target.name} printed {outcome.stdout[:80]!r}, not JSON."
            ) from error

    def _explain(self, failure: Outcome) -> str:
        number = failure.status - 128
        if number not in signal.valid_signals():
            said = failure.stderr.strip() or f"it ended with status {failure.status}."
            return f"{self.title} failed on {self.target.name}: {said}"
        killed = number == signal.SIGKILL
        advice = "The machine may have run out of memory." if killed else self._after_a_crash()
        return (
            f"{self.title} on {self.target.name} was stopped: {signal.strsignal(number)}. {advice}"
        )

    @abstractmethod
    def _output_shapes(self, printed: Any) -> list[list[Shape]]:
        """For each output, its shape in each sample."""

    @abstractmethod
    def _after_a_crash(self) -> str:
        """What the user can do."""
