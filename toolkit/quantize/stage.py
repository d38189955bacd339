"""The quantize stage: what a board can gain, and how the result is judged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from edgeq.boards import Board
from edgeq.boards.cores import Feature
from edgeq.common.progress import Progress, counted
from edgeq.errors import DataError, ModelError, UsageError
from edgeq.evaluate.decoders import Classifier
from edgeq.evaluate.samples.dataset import Dataset
from edgeq.evaluate.samples.labels import FEWEST_TO_DOUBT, least_above_chance
from edgeq.ir.graph import DType, Model
from edgeq.levels import Level
from edgeq.quantize.aims import aim_for
from edgeq.quantize.defaults import CALIBRATION_SAMPLES, TEST_SAMPLES
from edgeq.quantize.driver import quantize_for_speed, quantize_to_hold, quantize_untested
from edgeq.quantize.estimates import estimate_layer_cycles
from edgeq.quantize.gate import ANY_LOSS, Gate
from edgeq.quantize.held_out import Split
from edgeq.quantize.judging import AnswerJudge, Judge
from edgeq.quantize.outcome import Outcome, Summary
from edgeq.quantize.output_kinds import output_kinds
from edgeq.quantize.precisions import Precision
from edgeq.quantize.quantizer import Quantizer
from edgeq.quantize.selection import FEWEST_TO_PACK, packs_weights
from edgeq.quantize.takes import Selection
from edgeq.quantize.task_judging import LEAST_TO_LOSE, TaskJudge, has_task
from edgeq.quantize.weighted_layer import layers_of

_BAR_WIDTH = 24
_UINT8_IS_KEPT = (
    "its layers are 8-bit already. As int8 they would be little faster in edgeq, and close "
    "answers could change. Give --bits 8 to convert them all the same"
)


@dataclass(frozen=True, kw_only=True)
class Goal:
    bits: int = 8
    converts_uint8: bool = False  # at 8 bits, where that costs some accuracy and gains little
    float_form: Precision | None = None  # dynamic range or weight only, in place of `bits`
    keep_float: Sequence[str] = ()  # patterns, as `named_operators` takes them
    board: Board | None = None  # with one, only the layers that gain there go to 7 bits
    max_drop: float | None = None  # without one, only a ruined model is refused
    calibration_samples: int = CALIBRATION_SAMPLES
    test_samples: int = TEST_SAMPLES
    level: Level = Level.EXACT  # the safe rewrites are made at any level
    trust_labels: bool = False  # go on although the original is near chance on them

    @property
    def precision(self) -> Precision:
        return self.float_form or Precision((self.bits, self.bits))


def quantize_stage(
    model: Model, goal: Goal, data: Dataset | None, test_data: Dataset | None, progress: Progress
) -> Outcome:
    """Quantizes, and tests on `test_data` or else on the samples that did not calibrate.

    Only a `float_form`, or a model that is kept as it is, can do without `data`.
    """
    progress.begin("quantize")
    goal, reason = _attainable(model, goal, progress)
    if reason:
        outcome = Outcome(model, Summary(unchanged_because=reason))
    elif data is None:
        if not goal.float_form:
            raise UsageError(_ask_for_data(model))
        outcome = quantize_untested(_calibrated(model, goal, None, progress), goal.float_form)
    else:
        outcome = _quantize(model, goal, data, test_data, progress)
    progress.finish(_describe(outcome.summary))
    return outcome


def _attainable(model: Model, goal: Goal, progress: Progress) -> tuple[Goal, str | None]:
    """The goal that the board can gain from, and any reason to leave the model as it is."""
    if goal.float_form:
        return goal, None
    if goal.bits == 7 and goal.board and Feature.DOT_PRODUCT in goal.board.core.features:
        no_gain = f"int7 gains nothing on the {goal.board.core}, whose SDOT is as fast at 8 bits"
        if _is_8_bit(model):
            return goal, no_gain
        progress.notify(f"{no_gain}: using int8")
        goal = replace(goal, bits=8)
    if goal.bits == 8 and _layer_types(model) == {DType.INT8}:
        return goal, "its layers are int8 already"
    if goal.bits == 8 and _is_8_bit(model) and not goal.converts_uint8:
        return goal, _UINT8_IS_KEPT
    return goal, None


def _layer_types(model: Model) -> set[DType]:
    return {layer.source.dtype for layer in layers_of(model.main.operators)}


def _is_8_bit(model: Model) -> bool:
    return bool(types := _layer_types(model)) and types <= {DType.INT8, DType.UINT8}


def _ask_for_data(model: Model) -> str:
    if _is_8_bit(model):
        return "An 8-bit model's new weights are fitted to typical inputs. Give --data."
    return (
        "Integer activations take their scales from typical inputs. Give --data, or make a "
        "model that needs none with --dynamic-range or --weight-only."
    )


def _quantize(
    model: Model, goal: Goal, data: Dataset, test_data: Dataset | None, progress: Progress
) -> Outcome:
    _require_sizes(model)
    tick, judged = partial(_tick, progress), test_data or data
    gate, by_answers = Gate(goal.max_drop), _is_classifier(model, judged)
    split = Split(data, test_data, goal.calibration_samples, goal.test_samples)
    split.require_enough(gate, by_answers)
    calibration, test = split.read(model.keeps_state, tick)
    quantizer = _calibrated(model, goal, calibration, progress)
    judge = partial(_judge, model, goal, test, judged, progress)
    aim = partial(aim_for, judged.decoder, by_answers, has_task(judged), goal.max_drop)
    if goal.bits == 7 and goal.board:
        cost = partial(_estimate, goal.board, progress)
        return quantize_for_speed(quantizer, cost, aim(8), judge, gate)
    return quantize_to_hold(quantizer, goal.precision, aim(goal.bits), judge(), gate)


def _tick(progress: Progress, activity: str, done: int, total: int) -> None:
    bar = ("━" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "·")
    progress.update(f"{bar} {done}/{total} {activity}")


def _calibrated(
    model: Model, goal: Goal, samples: Selection | None, progress: Progress
) -> Quantizer:
    quantizer = Quantizer(model, samples, goal.level, partial(_tick, progress), goal.keep_float)
    choices = quantizer.everywhere(goal.precision)
    if goal.float_form:
        choices = {operator: form for operator, form in choices.items() if form.width == 32}
    if not packs_weights(choices):
        needs = "constant weights, and float32 or 8-bit activations,"
        if goal.float_form:
            needs = f"{FEWEST_TO_PACK:,} constant weights or more, and float32 activations,"
        raise ModelError(
            "The model has no convolution or fully connected layer that can be quantized. That "
            f"takes {needs} in the main graph."
            + " Name fewer with --keep-float."
            * bool(goal.keep_float)
        )
    if samples:
        progress.notify(f"calibrated on {counted(samples.steps, 'sample')}")
    if others := [repr(one.key) for one in model.signatures if one.subgraph_index]:
        progress.notify(
            "only the main graph has samples and is quantized. These signatures stay as they "
            f"are, in float if they were: {', '.join(others)}"
        )
    elif len(model.subgraphs) > 1:
        progress.notify("only the main graph is quantized; its other subgraphs stay as they are")
    return quantizer


def _require_sizes(model: Model) -> None:
    """Refuses a dynamic size: converters declare it as 1, and the samples would take that."""
    for tensor in model.main.inputs:
        if tensor.has_placeholder_size:
            raise ModelError(
                f"The input {tensor.name!r} has a dynamic size besides its batch, and calibration "
                "needs the real one. Set it first, with edgeq rewrite --in-shapes."
            )


def _estimate(board: Board, progress: Progress, model: Model) -> list[int]:
    progress.update(f"estimating cycles on {board.name}")
    return estimate_layer_cycles(model, board)


def _is_classifier(model: Model, test_data: Dataset) -> bool:
    """One list of numbers may be an embedding, unless labels or a SOFTMAX say that it is scores."""
    if not isinstance(scores := test_data.decoder, Classifier):
        return False
    is_softmax = output_kinds(model)[scores.place].is_softmax
    return bool(test_data.samples.labels) or is_softmax or scores.is_one_sigmoid


def _judge(model: Model, goal: Goal, test: Selection, data: Dataset, progress: Progress) -> Judge:
    tick = partial(_tick, progress)
    judge = (
        TaskJudge(model, test, data, tick)
        if has_task(data)
        else (AnswerJudge if _is_classifier(model, data) else Judge)(model, test, tick)
    )
    if len(test.takes) > 1 and not judge.outputs_vary and (goal.max_drop or 0) < ANY_LOSS:
        raise DataError(
            f"The original gives the same outputs on all {len(test.takes):,} test samples, so "
            "they cannot show what quantizing loses. Give varied samples, and check --mean and "
            f"--std. To accept any loss, give --max-drop {ANY_LOSS:g}."
        )
    if (
        isinstance(judge, TaskJudge)
        and judge.accuracy is not None
        and judge.accuracy < LEAST_TO_LOSE
    ):
        progress.notify(
            f"judged against the original, which scores only {judge.accuracy:.3f} on the labels: "
            "check --mean, --std and --resize"
        )
    if not (
        isinstance(judge, AnswerJudge) and isinstance(data.decoder, Classifier) and test.labels
    ):
        return judge
    count, accuracy = len(test.labels), judge.accuracy(test.labels)
    classes = data.decoder.classes
    found = f"top-1 is {accuracy:.1%} on {counted(count, 'test sample')}"
    if accuracy >= least_above_chance(classes, count):
        judge.use_labels(test.labels)
    elif goal.trust_labels or count < FEWEST_TO_DOUBT:
        progress.notify(f"judged by changed answers: the original's {found}, too little to lose")
    else:
        raise DataError(
            f"The original's {found}, which is near chance among {classes:,} classes. Check "
            "--mean, --std and --label-offset. If the labels are right, give --trust-labels, and "
            "the result is judged by the answers that change."
        )
    return judge


def _describe(summary: Summary) -> str:
    if reason := summary.unchanged_because:
        return f"the original is kept: {reason}" if summary.passed else reason
    counts = Counter(layer.form for layer in summary.layers)
    parts = [
        f"{counted(counts[form], 'layer')} at {form}"
        for form in map(str, Precision)
        if counts[form]
    ]
    loss = str(summary.loss or "not tested, for want of --data")
    return "; ".join(filter(None, [", ".join(parts), loss]))
