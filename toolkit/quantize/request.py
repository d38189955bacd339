"""From the flags of `edgeq quantize` to a quantized model."""

from dataclasses import replace
from os.path import realpath
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from edgeq.boards import UnknownBoardError, load_board
from edgeq.common.progress import Progress
from edgeq.errors import UsageError
from edgeq.evaluate.keywords import (
    LabelledSampleKeywords,
    Points,
    Texts,
    checked,
    take_data_options,
)
from edgeq.evaluate.samples.dataset import open_dataset
from edgeq.evaluate.samples.options import DataOptions
from edgeq.formats import read_stage
from edgeq.quantize.defaults import CALIBRATION_SAMPLES, MOST_CALIBRATION_SAMPLES, TEST_SAMPLES
from edgeq.quantize.outcome import Quantized
from edgeq.quantize.precisions import Precision
from edgeq.quantize.stage import Goal, quantize_stage


class QuantizeKeywords(LabelledSampleKeywords, total=False):
    bits: Annotated[int, Field(ge=7, le=8)] | None
    board: str | None  # a profile
    max_drop: Points | None
    keep_float: Texts | None
    dynamic_range: bool
    weight_only: bool
    samples: Annotated[int, Field(ge=1, le=MOST_CALIBRATION_SAMPLES)]
    test_samples: Annotated[int, Field(ge=1)]


def quantize_files(
    model: Path,
    data: Path | None,
    test_data: Path | None,
    keywords: QuantizeKeywords,
    progress: Progress,
) -> Quantized:
    given = checked(QuantizeKeywords, keywords)
    options = take_data_options(given)
    goal = _goal(given, options)
    if not data and (test_data or goal.max_drop is not None or options != DataOptions()):
        raise UsageError(
            "The flags for samples and for the test need --data. Add it, or leave them out."
        )
    if test_data and data and realpath(test_data) == realpath(data):
        raise UsageError(
            "--test-data must be other samples than --data. Leave it out to split them."
        )
    original = read_stage(model, progress)
    dataset = open_dataset(original, test_data or data, options) if data else None
    test_set = dataset if test_data else None
    if test_set:
        dataset = open_dataset(original, data, options.without_labels(), like=test_set)
    quantized, summary = quantize_stage(original, goal, dataset, test_set, progress)
    return Quantized(summary, original, replace(quantized, file_name=original.file_name))


def _goal(given: dict[str, Any], options: DataOptions) -> Goal:
    named = {"dynamic_range": Precision.DYNAMIC_RANGE, "weight_only": Precision.WEIGHT_ONLY}
    forms = [form for name, form in named.items() if given.get(name)]
    if len(forms) + ("bits" in given or "board" in given) > 1:
        raise UsageError("Give only one of --dynamic-range, --weight-only, and --bits or --board.")
    try:
        board = load_board(given["board"]) if "board" in given else None
    except UnknownBoardError as error:
        raise UsageError(error) from error
    return Goal(
        bits=given.get("bits", 8),
        converts_uint8="bits" in given,
        float_form=forms[0] if forms else None,
        keep_float=given.get("keep_float", ()),
        board=board,
        max_drop=given.get("max_drop"),
        calibration_samples=given.get("samples", CALIBRATION_SAMPLES),
        test_samples=given.get("test_samples", TEST_SAMPLES),
        trust_labels=options.trust_labels,
    )
