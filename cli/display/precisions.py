"""What the quantizer chose for each layer, what stayed wide, and why."""

from collections import defaultdict

from edgeq.cli.display.terminal import say_styled
from edgeq.common.text import printable, shortened
from edgeq.quantize.outcome import FloatOperator, Summary

_FIGURES = "  {:>5} {:>13} {:>6} {:>12}  "
_MOST_REASONS = 8
_NOTABLE_SHARE = 0.1


def show_precisions(summary: Summary) -> None:
    total = summary.cycles_at_8_bits
    if summary.layers:
        heading = _FIGURES.format(
            "layer", "form", "error" * bool(summary.loss), "cycles saved" * bool(total)
        )
        say_styled((f"\n{heading}operator", "bold"))
    for layer in summary.layers:
        figures = _FIGURES.format(
            layer.number,
            layer.form,
            f"{layer.error:.1%}" if summary.loss else "",
            "" if layer.cycles_saved is None else f"{layer.cycles_saved:,}",
        )
        say_styled(figures, layer.operator, (f" {shortened(layer.name)!r}", "dim"))
    if total:
        saved = sum(layer.cycles_saved or 0 for layer in summary.layers)
        say_styled(
            f"  By the planner's estimate, {saved:,} of {total:,} cycles are saved: "
            f"{total / (total - saved):.2f} times as fast as at 8 bits."
        )
    for wide in summary.widened[:_MOST_REASONS]:
        place = f"{printable(wide.operator)} is {wide.form}, for {shortened(wide.tensor)!r}"
        say_styled((f"  {place}: {wide.reason}", "yellow"))
    if rest := summary.widened[_MOST_REASONS:]:
        say_styled(
            f"  {len(rest)} more were widened, which cost {rest[0].cost:.1%} or less each. "
            "--json lists them."
        )
    if summary.widened and summary.slow_share >= _NOTABLE_SHARE:
        say_styled(
            f"  {summary.slow_share:.0%} of the MACs are in forms half as fast as int8, so this "
            "model may be no faster than the original. Time both with `edgeq deploy`. A larger "
            "--max-drop widens fewer layers."
        )
    alike: dict[tuple[str, str], list[FloatOperator]] = defaultdict(list)
    for left in summary.left_in_float:
        alike[left.operator, left.reason].append(left)
    for (kind, reason), (first, *others) in alike.items():
        more = f" and {len(others)} more" if others else ""
        place = f" (at {shortened(first.name)!r}{more})" if first.name else ""
        say_styled((f"  {printable(kind)} stays float: {reason}{place}", "yellow"))
