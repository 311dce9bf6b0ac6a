"""How the bill moved, and why: in words, as JSON and as a chart."""

from decimal import Decimal
from typing import Any

from harness.core.money import decimal, dollars
from harness.render.blocks import Block, Chart, Table, Text
from harness.render.words import count, percent
from harness.spend.bill import Audit
from harness.spend.change import Comparison, DaySpan, ReviewCosts
from harness.spend.subtotals import Subtotal
from harness.spend.sums import day_name
from harness.summary.bill import dated_days
from harness.support.text import plural

_CENT = Decimal("0.01")


def change_blocks(result: Audit) -> list[Block]:
    """With --compare they lead the report, and start with the cost of a review."""
    if (comparison := result.comparison) is None:
        return []
    spend = _spend_sentence(comparison, complete=compared_in_full(result))
    if comparison.day is None:
        return [Text(f"{spend} {_cause_sentence(comparison)}".strip())]
    if comparison.per_review is None:
        unnamed = (
            "To compare the cost of a review, the log needs reviews that begin on each side of that day. If"
            " it names none, add --field review=KEY."
        )
        return [Text(f"{spend} {_cause_sentence(comparison)}".strip(), "strong"), Text(unnamed)]
    proof = _review_sentences(comparison.per_review, _unit(result), day_name(comparison.day))
    return [Text(proof, "strong"), Text(f"{spend} {_cause_sentence(comparison)}".strip())]


def _unit(result: Audit) -> str:
    """An id that is unique to each call names a call."""
    return result.unit if result.reviews else "call"


def _review_sentences(costs: ReviewCosts, unit: str, day: str) -> str:
    least = "" if costs.complete else "at least "
    said = (
        f"A {unit} cost {least}{dollars(costs.before)} before {day} and {least}{dollars(costs.after)} since"
    )
    counted = f"{plural(costs.reviews[0], unit)} before and {costs.reviews[1]:,} since"
    floors = "" if costs.complete else " Some costs are unknown, so this compares only the known part."
    if costs.saved is None:
        return f"{said}. With {counted}, the log cannot tell a change from chance.{floors}"
    share = float(1 - costs.after / costs.before)
    low, high = sorted(costs.saved, key=abs) if costs.beyond_chance else costs.saved
    if costs.beyond_chance:
        ends = dict.fromkeys(percent(abs(end)) for end in (low, high))
        interval = f"95% interval: {' to '.join(ends)}" if len(ends) > 1 else "their costs hardly vary"
        month = _month_sentence(costs, unit)
        return f"{said}: {_less(share)}. That is beyond chance ({interval}; {counted}).{month}{floors}"
    if low == high:
        return f"{said}, so nothing changed ({counted}).{floors}"
    return (
        f"{said}: {_less(share)}. That could be chance (95% interval: {_less(high)} to {_less(low)};"
        f" {counted}).{floors}"
    )


def _month_sentence(costs: ReviewCosts, unit: str) -> str:
    if not (saving := costs.saving_per_month):
        return ""
    pace = plural(round(costs.reviews_per_month or 0), unit)
    return (
        f" At {pace} a month, that {'saves' if saving > 0 else 'adds'} an estimated {dollars(abs(saving))}."
    )


def _less(share: float) -> str:
    size = percent(abs(share), 1 if abs(share) < 0.01 else 0)
    return f"{size} {'more' if share < 0 else 'less'}"


def _spend_sentence(comparison: Comparison, *, complete: bool) -> str:
    before, after, change = comparison.before, comparison.after, comparison.change
    subject = "Spend" if complete else "Known spend"
    share = f" {percent(abs(change) / before.whole.cost)}" if before.whole.cost else ""
    moved = f"{'rose' if change > 0 else 'fell'}{share} to" if change else "held at"
    last, length = day_name(after.days[-1]), len(after.days)
    when, those = (f"in the {length} days to {last}", "days") if length > 1 else (f"on {last}", "day")
    if not comparison.has_same_weekdays:
        return (
            f"{subject} was {dollars(after.whole.cost)} {when} and {dollars(before.whole.cost)} on the"
            f" {those} before, but the log is too short to compare the same weekdays."
        )
    weeks = (after.days.start - before.days.start) // 7
    return (
        f"{subject} {moved} {dollars(after.whole.cost)} {when}, from {dollars(before.whole.cost)} on the same"
        f" {those} {'a week' if weeks == 1 else f'{weeks} weeks'} earlier."
    )


def _cause_sentence(comparison: Comparison) -> str:
    cause = comparison.main_cause
    if cause is None or not comparison.change:
        return ""
    effect = _signed(comparison.causes[cause])
    began, what = day_name(comparison.began), _what(comparison, cause)
    return f"The main cause began on {began}: {what}, which accounts for {effect}."


def causes_table(comparison: Comparison) -> Table:
    rows = [
        [name.replace("_", " "), _what(comparison, name), _effect(part, comparison.change)]
        for name, part in comparison.causes.items()
    ]
    return Table(
        ["cause", "what changed", "effect"], [*rows, ["all", "", _signed(comparison.change)]], left=2
    )


def _effect(part: Decimal, whole: Decimal) -> str:
    return "under $0.01" if 0 < abs(part) < _CENT and abs(whole) >= 1 else _signed(part)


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
                "the share of cache writes with the long lifetime",
                percent(old.long_share),
                percent(new.long_share),
            )
        return moved(
            "the share of input read from the cache", percent(old.cached_share), percent(new.cached_share)
        )
    if cause == "model":
        name = max(
            [*after.models, *before.models], key=lambda name: _share(after, name) - _share(before, name)
        )
        return moved(
            f"the share of tokens on {name}", percent(_share(before, name)), percent(_share(after, name))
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
        "same_weekdays": comparison.has_same_weekdays,
        "day": None if comparison.day is None else day_name(comparison.day),
        "per_review": comparison.per_review and _review_data(comparison.per_review, _unit(result)),
    }


def _review_data(costs: ReviewCosts, unit: str) -> dict[str, Any]:
    saving_low, saving_high = (
        (round(costs.before * decimal(end), 9) for end in costs.saved) if costs.saved else (None, None)
    )
    return {
        "before": costs.before,
        "after": costs.after,
        "saving": costs.before - costs.after,
        "saving_low": saving_low,
        "saving_high": saving_high,
        "saving_per_month": costs.saving_per_month,
        "beyond_chance": costs.beyond_chance,
        "reviews": dict(zip(("before", "after"), costs.reviews, strict=True)),
        "unit": unit,
        "complete": costs.complete,
    }


def daily_chart(result: Audit) -> list[Block]:
    days = dated_days(result)
    floor = any(line.unresolved for line in days.values())
    basis = "Simulated" if result.basis == "simulated" else "Measured"
    title = f"{basis} spend by UTC day, at least" if floor else f"{basis} spend by UTC day"

    def draw() -> str:
        from harness.render.charts import daily

        asked = result.comparison.day if result.comparison else None
        marked = None if asked is None else day_name(asked)
        return daily(title, {day: float(line.low) for day, line in days.items()}, marked)

    return [Chart("days", title, draw)] if days else []
