"""How the bill moved, and why: in words, as JSON and as a chart."""

from decimal import Decimal
from typing import Any

from harness.commands.audit.review_costs import at_least, pull_request_data, review_data, review_sentences
from harness.core.money import dollars
from harness.render.blocks import Block, Chart, Table, Text
from harness.render.words import count, percent
from harness.spend.bill import Audit
from harness.spend.change import Comparison, DaySpan, Mix
from harness.spend.sums import day_name
from harness.summary.bill import dated_days

_CENT = Decimal("0.01")


def change_blocks(result: Audit) -> list[Block]:
    """With --compare they lead the report, and start with the cost of a review or a pull request."""
    if (comparison := result.comparison) is None:
        return []
    spend = f"{_spend_sentence(comparison)} {_cause_sentence(comparison, result.unit)}".strip()
    if comparison.day is None:
        return [Text(spend)]
    if (costs := result.review_costs) is None:
        unnamed = (
            "To compare the cost of a review, the log needs reviews that begin on each side of that day. If"
            " it names none, add --field review=KEY."
        )
        return [Text(spend, "strong"), Text(unnamed)]
    proof, *rest = review_sentences(costs, _unit(result), day_name(comparison.day))
    return [Text(proof, "strong"), *map(Text, rest), Text(spend)]


def _unit(result: Audit) -> str:
    """An id that is unique to each call names a call."""
    return result.unit if result.reviews else "call"


def _spend_sentence(comparison: Comparison) -> str:
    before, after, change = comparison.before, comparison.after, comparison.change
    last, length = day_name(after.days[-1]), len(after.days)
    when, those = (f"in the {length} days to {last}", "days") if length > 1 else (f"on {last}", "day")
    weeks = (after.days.start - before.days.start) // 7
    earlier = f"on the same {those} {'a week' if weeks == 1 else f'{weeks} weeks'} earlier"
    if not comparison.has_same_weekdays:
        earlier = f"on the {those} before"
    if comparison.causes is None:
        return (
            f"Spend was {_least(after)} {when}, and {_least(before)} {earlier}. The two cannot be compared:"
            f" {percent(after.unresolved_share)} of the later calls have an unknown cost, and"
            f" {percent(before.unresolved_share)} of the earlier ones."
        )
    subject = "Spend" if comparison.is_complete else "Known spend"
    if not comparison.has_same_weekdays:
        return (
            f"{subject} was {dollars(after.whole.cost)} {when} and {dollars(before.whole.cost)} {earlier},"
            " but the log is too short to compare the same weekdays."
        )
    share = f" {percent(abs(change) / before.whole.cost)}" if before.whole.cost else ""
    moved = f"{'rose' if change > 0 else 'fell'}{share} to" if change else "held at"
    return (
        f"{subject} {moved} {dollars(after.whole.cost)} {when}, from {dollars(before.whole.cost)} {earlier}."
    )


def _least(span: DaySpan) -> str:
    return at_least(span.spend.low, is_floor=bool(span.spend.unresolved))


def _cause_sentence(comparison: Comparison, unit: str) -> str:
    cause = comparison.main_part
    if cause is None or not comparison.change:
        return ""
    what, effect = _what(comparison, cause, unit), _signed(comparison.parts[cause])
    began = "" if comparison.began is None else f" began on {day_name(comparison.began)}"
    said = f"The main cause{began}: {what}, which accounts for {effect}."
    if cause == "calls":
        return f"{said} The log does not show whether that is the number of reviews, or the calls in each."
    if cause == "calls_per_review":
        traffic = _what(comparison, "reviews", unit)
        return f"{said} That is the work done for each {unit}, not traffic: {traffic}."
    return said


def causes_table(comparison: Comparison, unit: str) -> Table:
    rows = [
        [name.replace("_", " "), _what(comparison, name, unit), _effect(part, comparison.change)]
        for name, part in comparison.parts.items()
    ]
    return Table(
        ["cause", "what changed", "effect"], [*rows, ["all", "", _signed(comparison.change)]], left=2
    )


def _effect(part: Decimal, whole: Decimal) -> str:
    return "under $0.01" if 0 < abs(part) < _CENT and abs(whole) >= 1 else _signed(part)


def _signed(amount: Decimal) -> str:
    return ("+" if amount > 0 else "") + dollars(amount)


def _what(comparison: Comparison, cause: str, unit: str) -> str:
    before, after = comparison.before, comparison.after
    old, new = before.whole, after.whole
    match cause:
        case "calls":
            return _moved("the number of calls", count(old.calls), count(new.calls))
        case "reviews":
            return _reviews(before, after, unit)
        case "calls_per_review":
            each = (f"{float(span.calls_per_review):,.1f}".removesuffix(".0") for span in (before, after))
            return _moved(f"the calls in a {unit}", *each)
        case "prompt_size":
            sizes = count(old.prompt / old.calls), count(new.prompt / new.calls)
            return f"{_moved('the mean prompt', *sizes)} tokens"
        case "output_size":
            sizes = count(old.output / old.calls), count(new.output / new.calls)
            return f"{_moved('the mean output', *sizes)} tokens"
        case "cache":
            return _cache(old, new)
        case "model":
            return _model(before, after)
    return _rates(comparison.parts[cause])


def _moved(subject: str, old: str, new: str) -> str:
    return f"{subject} stayed at {old}" if old == new else f"{subject} went from {old} to {new}"


def _reviews(before: DaySpan, after: DaySpan, unit: str) -> str:
    """Fewer reviews of as many pull requests are not less traffic either."""
    said = _moved(f"the number of {unit}s", count(len(before.reviews)), count(len(after.reviews)))
    if not before.pull_requests or not after.pull_requests:
        return said
    return f"{said} ({_moved('pull requests', count(before.pull_requests), count(after.pull_requests))})"


def _cache(old: Mix, new: Mix) -> str:
    if abs(old.cached_share - new.cached_share) < abs(old.long_share - new.long_share) / 10:
        subject = "the share of cache writes with the long lifetime"
        return _moved(subject, percent(old.long_share), percent(new.long_share))
    subject = "the share of input read from the cache"
    return _moved(subject, percent(old.cached_share), percent(new.cached_share))


def _model(before: DaySpan, after: DaySpan) -> str:
    name = max([*after.models, *before.models], key=lambda name: _share(after, name) - _share(before, name))
    return _moved(
        f"the share of tokens on {name}", percent(_share(before, name)), percent(_share(after, name))
    )


def _rates(effect: Decimal) -> str:
    if not effect:
        return "the rates stayed the same"
    return f"the rates paid {'rose' if effect > 0 else 'fell'} (list price, tier, hour or fees)"


def _share(span: DaySpan, model: str) -> float:
    """Of all the tokens."""
    own = span.models.get(model)
    return sum(own.buckets) / (sum(span.whole.buckets) or 1) if own else 0


def comparison_data(result: Audit) -> dict[str, Any] | None:
    def days(span: DaySpan) -> dict[str, Any]:
        return {
            "first": day_name(span.days[0]),
            "last": day_name(span.days[-1]),
            "calls": span.whole.calls,
            "reviews": len(span.reviews) or None,
        }

    if (comparison := result.comparison) is None:
        return None
    return {
        "before": comparison.before.whole.cost,
        "after": comparison.after.whole.cost,
        "causes": comparison.causes,
        "causes_of_calls": comparison.of_calls,
        "main_cause": comparison.main_cause,
        "began": None if comparison.began is None else day_name(comparison.began),
        "complete": comparison.is_complete,
        "periods": {"before": days(comparison.before), "after": days(comparison.after)},
        "same_weekdays": comparison.has_same_weekdays,
        "day": None if comparison.day is None else day_name(comparison.day),
        "per_review": result.review_costs and review_data(result.review_costs, _unit(result)),
        "reviews_turned_away": result.review_costs and result.review_costs.turned_away,
        "per_pull_request": result.review_costs and pull_request_data(result.review_costs),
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
