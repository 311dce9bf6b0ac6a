"""How the bill moved, and why: in words, as JSON and as a chart."""

from decimal import Decimal
from typing import Any

from harness.core.money import dollars
from harness.render.blocks import Block, Chart, Table, Text
from harness.render.words import (
    count,
    percent,
)
from harness.spend.bill import Audit
from harness.spend.change import Comparison, DaySpan
from harness.spend.subtotals import Subtotal
from harness.spend.sums import day_name
from harness.summary.bill import dated_days


def change_blocks(result: Audit) -> list[Block]:
    """What follows the bill on the screen and the page."""
    if result.comparison is None:
        return []
    return [Text(_change_sentence(result.comparison, complete=compared_in_full(result)))]


def _change_sentence(comparison: Comparison, *, complete: bool) -> str:
    before, after, change = comparison.before, comparison.after, comparison.change
    subject = "Spend" if complete else "Spend that can be priced"
    share = f" {percent(abs(change) / before.whole.cost)}" if before.whole.cost else ""
    length = f"{len(after.days)} days" if len(after.days) > 1 else "day"
    moved = f"{'rose' if change > 0 else 'fell'}{share} to" if change else "held at"
    said = (
        f"{subject} {moved} {dollars(after.whole.cost)} in the {length} to {day_name(after.days[-1])},"
        f" against {dollars(before.whole.cost)} in the {length} before."
    )
    cause = comparison.main_cause
    if cause is None or not change:
        return said
    effect = _signed(comparison.causes[cause])
    return (
        f"{said} The main cause ({effect}) began on {day_name(comparison.began)}: {_what(comparison, cause)}."
    )


def causes_table(comparison: Comparison) -> Table:
    rows = [
        [name.replace("_", " "), _what(comparison, name), _signed(part)]
        for name, part in comparison.causes.items()
    ]
    return Table(
        ["cause", "what changed", "effect"], [*rows, ["all", "", _signed(comparison.change)]], left=2
    )


def _signed(amount: Decimal) -> str:
    return ("+" if amount > 0 else "") + dollars(amount)


def _what(comparison: Comparison, cause: str) -> str:
    before, after = comparison.before, comparison.after

    def moved(subject: str, old: str, new: str) -> str:
        return f"{subject} stayed at {old}" if old == new else f"{subject} went from {old} to {new}"

    old, new = before.whole, after.whole
    if cause == "calls":
        return moved("the number of calls", count(old.calls), count(new.calls))
    if cause == "prompt_size":
        return (
            moved("the mean prompt", count(old.prompt / old.calls), count(new.prompt / new.calls)) + " tokens"
        )
    if cause == "output_size":
        return (
            moved("the mean output", count(old.output / old.calls), count(new.output / new.calls)) + " tokens"
        )
    if cause == "cache":
        if abs(old.cached_share - new.cached_share) < abs(old.long_share - new.long_share) / 10:
            return moved(
                "the long-lived share of cache writes", percent(old.long_share), percent(new.long_share)
            )
        return moved("the cached share of prompts", percent(old.cached_share), percent(new.cached_share))
    if cause == "model":
        name = max(
            [*after.models, *before.models], key=lambda name: _share(after, name) - _share(before, name)
        )
        return moved(
            f"the share of model {name}", percent(_share(before, name)), percent(_share(after, name))
        )
    if not comparison.causes[cause]:
        return "the rates stayed the same"
    return (
        f"the rates paid {'rose' if comparison.causes[cause] > 0 else 'fell'} (list price, tier, hour or"
        " fees)"
    )


def _share(span: DaySpan, model: str) -> float:
    """Of all the tokens."""
    own = span.models.get(model)
    return sum(own.buckets) / (sum(span.whole.buckets) or 1) if own else 0


def compared_in_full(result: Audit) -> bool:
    """Whether every call of the two periods has a known cost."""
    periods = (result.comparison.before, result.comparison.after) if result.comparison else ()
    days = result.lines["day"]
    return not any(
        days.get(day_name(day), Subtotal()).unresolved for period in periods for day in period.days
    )


def comparison_data(result: Audit) -> dict[str, Any] | None:
    def days(span: DaySpan) -> dict[str, Any]:
        return {
            "first": day_name(span.days[0]),
            "last": day_name(span.days[-1]),
            "calls": span.whole.calls,
        }

    if (comparison := result.comparison) is None:
        return None
    return {
        "before": comparison.before.whole.cost,
        "after": comparison.after.whole.cost,
        "causes": comparison.causes,
        "main_cause": comparison.main_cause,
        "began": None if comparison.began is None else day_name(comparison.began),
        "complete": compared_in_full(result),
        "periods": {"before": days(comparison.before), "after": days(comparison.after)},
    }


def daily_chart(result: Audit) -> list[Block]:
    days = dated_days(result)
    floor = any(line.unresolved for line in days.values())
    basis = "Simulated" if result.basis == "simulated" else "Measured"
    title = f"{basis} spend by UTC day, at least" if floor else f"{basis} spend by UTC day"

    def draw() -> str:
        from harness.render.charts import daily

        return daily(title, {day: float(line.low) for day, line in days.items()})

    return [Chart("days", title, draw)] if days else []
