"""`edgeq quantize`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from edgeq.boards import board_names
from edgeq.cli.display.terminal import say
from edgeq.cli.flags import JsonOption, MaxDropOption, ModelArgument, NewModelOption
from edgeq.cli.flags.sampling import FeedOption, LabelledSampleFlags
from edgeq.quantize.defaults import CALIBRATION_SAMPLES, MOST_CALIBRATION_SAMPLES, TEST_SAMPLES


def command(
    model: ModelArgument,
    output: NewModelOption,
    bits: Annotated[
        int | None,
        typer.Option(
            min=7,
            max=8,
            metavar="7|8",
            help="Of weights and activations, wherever that holds. By default 8. "
            "A uint8 model becomes int8 only if you give --bits 8.",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Typical inputs, as for deploy. Some calibrate, and the others test the result.",
        ),
    ] = None,
    board: str | None = typer.Option(
        None,
        "--board",
        metavar="BOARD",
        help=f"Use 7 bits only where this board gains. One of: {', '.join(board_names())}.",
    ),
    max_drop: MaxDropOption = None,
    keep_float: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LAYER",
            help="Keep in float: a layer's number, a kind of operator, or a tensor's name, "
            "in which * stands for any text. May be repeated.",
        ),
    ] = None,
    dynamic_range: bool = typer.Option(
        False, "--dynamic-range", help="int8 weights and products, between floats. Needs no data."
    ),
    weight_only: bool = typer.Option(
        False,
        "--weight-only",
        help="int8 weights in the file, and float arithmetic. Needs no data.",
    ),
    *,
    sampling: LabelledSampleFlags,
    feed: FeedOption = None,
    test_data: Path | None = typer.Option(
        None, metavar="PATH", help="Test on these, not on the rest of --data."
    ),
    samples: int = typer.Option(
        CALIBRATION_SAMPLES,
        min=1,
        max=MOST_CALIBRATION_SAMPLES,
        metavar="N",
        help="The most to calibrate on.",
    ),
    test_samples: int = typer.Option(TEST_SAMPLES, min=1, metavar="N", help="The most to test on."),
    json_path: JsonOption = None,
) -> None:
    """Quantize a float, dynamic-range or 8-bit model for any TFLite runtime.

    Each layer gets the cheapest form that holds: int7, int8, dynamic range, 16x8 or float.

    Example: edgeq quantize model.tflite -o int7.tflite --bits 7 --data photos --board pi3
    """
    from edgeq.cli.display.precisions import show_precisions
    from edgeq.cli.display.stages import show_stages
    from edgeq.cli.files.outputs import OutputKind, check_outputs
    from edgeq.compiler.lower.support import refusals
    from edgeq.evaluate.summary import write_summary
    from edgeq.formats import save
    from edgeq.quantize import quantize

    kept = [("the model", model), ("the samples", data), ("the samples", test_data)]
    check_outputs({OutputKind.MODEL: output, OutputKind.SUMMARY: json_path}, kept)
    if board:  # it may be one of the user's boards, so this alone needs the inventory
        from edgeq.deploy.inventory.destinations import resolve_one

        board = resolve_one(board).board.name
    with show_stages() as progress:
        result = quantize(
            model,
            data,
            test_data=test_data,
            bits=bits,
            board=board,
            max_drop=max_drop,
            keep_float=keep_float,
            dynamic_range=dynamic_range,
            weight_only=weight_only,
            samples=samples,
            test_samples=test_samples,
            progress=progress,
            **sampling.keywords(feed),
        )
    original, summary = result.original, result.summary
    if summary.passed:
        save(result.model, output)
    if json_path:
        write_summary(json_path, asdict(summary), original.permissions)
    show_precisions(summary)
    if summary.passed:
        say(f"Wrote {output}: {original.file_bytes:,} -> {output.stat().st_size:,} bytes")
        for refusal in refusals(result.model):
            say(f"Note: it runs in LiteRT, but edgeq cannot compile it: {refusal}")
    else:
        say("Nothing was written. Allow more with --max-drop, or check --mean and --std.")
    raise typer.Exit(0 if summary.passed else 1)
