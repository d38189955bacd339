"""A candidate installed on a target, for one runtime or the other, and how it is tested there."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from edgeq.boards import Board, load_board
from edgeq.common.progress import Progress
from edgeq.compiler.build import build
from edgeq.compiler.bundle import RUNNER
from edgeq.compiler.diagnosis import omissions
from edgeq.deploy.board.runners import litert
from edgeq.deploy.board.runners.compiled import Runner
from edgeq.deploy.board.target import Target
from edgeq.deploy.checks.agreement import Agreement
from edgeq.deploy.checks.divergence import beyond_rounding
from edgeq.deploy.checks.trial import Findings, Trial
from edgeq.deploy.checks.verdict import Verdict, judge_agreement
from edgeq.deploy.pipeline.candidates import Candidate, OtherSignature
from edgeq.deploy.report import Build
from edgeq.deploy.tracing.compiled import CompiledTracer
from edgeq.deploy.tracing.interpreted import InterpretedTracer
from edgeq.deploy.tracing.review import Tracer, review
from edgeq.errors import EdgeqError, TargetError
from edgeq.evaluate.samples.batches import first_unlabelled
from edgeq.evaluate.samples.dataset import SEEDED_STEPS, Dataset
from edgeq.formats import serialize
from edgeq.ir.fpmath import permission_of
from edgeq.ir.graph import Model
from edgeq.ops.queries import dequantizes
from edgeq.oracle.stand_ins import stand_ins

_REFERENCE_SAMPLES = 8  # LiteRT's reference kernels take seconds for each on a board


class Compiled:
    def __init__(
        self, target: Target, candidate: Candidate, board: Board, threads: int | None
    ) -> None:
        self._candidate, permissions = candidate, candidate.original.permissions
        self.runner = Runner(target, candidate.bundles[board.name], threads, permissions, board)
        bundle = self.runner.bundle
        self.build = Build(
            self.runner.path,
            self.runner.installed.uploaded,
            bundle.digest,
            bundle.compiler,
            bundle.arena_bytes,
            bundle.layers,
            bundle.library,
            permission_of(candidate.model),
            bundle.board,
            candidate.is_prebuilt,
        )

    def test(self, progress: Progress) -> Findings:
        candidate, bundle = self._candidate, self.runner.bundle
        findings = candidate.trial.run(self.runner, progress)
        profile, warnings = self.runner.board.name, [*omissions(candidate.model)]
        if profile not in bundle.boards:
            warnings.append(
                f"The bundle has no code of its own for {profile}, and runs that for "
                f"{bundle.board}. Add {profile} to the --board of its build."
            )
        is_foreign = bool(findings.doubts) and not self._is_own_code()
        if is_foreign:
            warnings.append(
                "Another version of edgeq built this bundle, so only its outputs were compared "
                "with LiteRT's, and not its layers."
            )
        if bundle.has_state or bundle.has_jumps or candidate.dataset.feedback or is_foreign:
            findings, verdict = _judge_whole(
                self.runner, candidate.model, candidate.dataset, findings
            )
        else:
            tracer = partial(CompiledTracer, self.runner, candidate.model, load_board(bundle.board))
            findings, _ = _reviewed(findings, tracer, progress)
            verdict = judge_agreement(findings.agreement)
        others = [self._test_signature(other, progress) for other in candidate.other_signatures]
        return replace(
            findings,
            verdicts=[verdict, *others, *findings.verdicts],
            warnings=[*findings.warnings, *warnings],
        )

    def _is_own_code(self) -> bool:
        """Tracing finds the tensors by planning the model again."""
        if not self._candidate.is_prebuilt:
            return True
        bundle = self._candidate.bundles[self.runner.board.name]
        again = build(self._candidate.model, *map(load_board, bundle.boards))
        return again.image_sha256 == bundle.image_sha256

    def _test_signature(self, other: OtherSignature, progress: Progress) -> Verdict:
        runner = self.runner.of_signature(other.key, other.model)
        _, verdict = _judge_whole(
            runner, other.model, other.dataset, other.trial.run(runner, progress)
        )
        message = f"on seeded inputs, {verdict.message}"
        return replace(verdict, name=f"signature {other.key}", message=message)


def _variant(runner: Runner, model: Model) -> Runner:
    return runner.of_variant(build(model, load_board(runner.bundle.board)))


def _judge_whole(
    runner: Runner, model: Model, dataset: Dataset, findings: Findings
) -> tuple[Findings, Verdict]:
    """Where the layers cannot be traced, floats may differ by what roundings explain."""
    agreement, remark = replace(findings.agreement, judged_whole=True), ""
    if agreement.mismatched_values and _computes_in_floats(model):
        if fault := beyond_rounding(runner, partial(_variant, runner), model, dataset):
            remark = f". That is no rounding: {fault}"
        else:
            agreement = replace(agreement, mismatched_values=0, first_mismatch=None)
    verdict = judge_agreement(agreement)
    verdict = replace(verdict, message=verdict.message + remark)
    return replace(findings, agreement=agreement), verdict


class Interpreted:
    def __init__(
        self,
        target: Target,
        candidate: Candidate,
        interpreter: litert.Interpreter,
        threads: int | None,
    ) -> None:
        content = serialize(candidate.model)
        installed = litert.install(target, interpreter, content, candidate.original.permissions)
        self._candidate = candidate
        self._start = partial(litert.temporary_runner, target, interpreter, threads=1)
        self.runner = litert.installed_runner(target, installed.folder, candidate.model, threads)
        self._reference = litert.installed_runner(
            target, installed.folder, candidate.model, 1, reference=True
        )
        digest = hashlib.sha256(content).hexdigest()
        path = f"{installed.folder}/{RUNNER}"
        self.build = Build(path, installed.uploaded, digest, str(interpreter), None, ())

    def test(self, progress: Progress) -> Findings:
        """Accuracy is that of the kernels that will run. They are not exact, so the board's
        reference kernels stand in for them in the test of agreement."""
        candidate = self._candidate
        fast = candidate.trial.run(self.runner, progress)
        verdicts = [*fast.verdicts, *self._judge_fast_kernels(fast.agreement, progress)]
        if stand_ins(candidate.model):  # which the board's reference kernels cannot run either
            is_right = not any(each.blocks for each in verdicts[len(fast.verdicts) :])
            message = f"with the board's fast kernels, {judge_agreement(fast.agreement).message}"
            return replace(fast, verdicts=[Verdict.of("agreement", is_right, message), *verdicts])
        is_fed = bool(candidate.dataset.feedback)
        count = 2 * SEEDED_STEPS if is_fed or candidate.model.keeps_state else _REFERENCE_SAMPLES
        few = first_unlabelled(candidate.dataset, count)
        exact = Trial(candidate.model, few).run(self._reference, progress)
        start = partial(self._start, reference=True)
        findings = replace(fast, agreement=exact.agreement, doubts=exact.doubts)
        tracer = partial(InterpretedTracer, start, candidate.model)
        findings, is_complete = (
            (findings, False) if is_fed else _reviewed(findings, tracer, progress)
        )
        is_excused, remark = False, ""
        is_other_version = self.build.compiler != litert.ORACLE
        # Another version rounds integers otherwise too. State and loops hide their layers.
        is_in_doubt = is_other_version or (not is_complete and _has_floats(candidate.model))
        if not findings.agreement.passed and is_in_doubt:
            fault = beyond_rounding(self._reference, start, candidate.model, few)
            is_excused = fault is None
            remark = f". {self.build.compiler} on the board only rounds otherwise"
            if fault:
                remark = f". That is no rounding of {self.build.compiler}: {fault}"
                remark += f". Install {litert.ORACLE} on the board" * is_other_version
        if is_excused:
            agreement = replace(findings.agreement, first_layer=None)
            findings = replace(fast, agreement=agreement)
        verdict = judge_agreement(findings.agreement)
        message = f"with the board's reference kernels, {verdict.message}{remark}"
        verdict = Verdict.of(verdict.name, is_excused or not verdict.blocks, message)
        return replace(findings, verdicts=[verdict, *verdicts])

    def _judge_fast_kernels(self, agreement: Agreement, progress: Progress) -> list[Verdict]:
        """Whether rounding explains how LiteRT's fast kernels differ. No verdict if they agree."""
        if not agreement.mismatched_values:
            return []
        progress.update("judging how far the fast kernels are off")
        candidate = self._candidate
        fault = beyond_rounding(self.runner, self._start, candidate.model, candidate.dataset)
        message = (
            f"LiteRT's fast kernels, which this deployment uses, differ from its reference "
            f"kernels in {agreement.mismatched_values:,} of {agreement.values:,} values"
        )
        if fault:
            message += (
                f". That is no rounding: {fault}. Install another version of LiteRT on the board, "
                "or leave out --runtime litert if the model compiles."
            )
        else:
            message += ", by no more than roundings"
        return [Verdict.of("fast-kernels", fault is None, message)]


def _has_floats(model: Model) -> bool:
    return any(tensor.dtype.is_float for each in model.all_operators() for tensor in each.outputs)


def _computes_in_floats(model: Model) -> bool:
    """An integer model is held to the byte, even if it takes and gives floats."""
    operators = (each for each in model.all_operators() if not dequantizes(each))
    return any(tensor.dtype.is_float for each in operators for tensor in each.outputs)


def _reviewed(
    findings: Findings, tracer: Callable[[], Tracer], progress: Progress
) -> tuple[Findings, bool]:
    """With what the layers show, and whether all of them could be judged."""
    if not findings.doubts:
        return findings, True
    try:
        agreement, warning, is_complete = review(
            findings.agreement, findings.doubts, tracer(), progress
        )
    except EdgeqError as error:
        if findings.agreement.passed and isinstance(error, TargetError):
            raise
        agreement, is_complete = findings.agreement, False
        warning = f"The layers could not be compared one by one. {error}"
    warnings = [*findings.warnings, *filter(None, [warning])]
    return replace(findings, agreement=agreement, warnings=warnings), is_complete
