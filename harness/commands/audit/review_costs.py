"""`--compare`: the cost of a review and of a pull request before and since a day, in words and as JSON."""

from decimal import ROUND_FLOOR, Decimal
from typing import Any

from harness.core.money import decimal, dollars
from harness.render.words import cash, percent
from harness.spend.review_costs import ReviewCosts, ReviewSample
from harness.support.text import plural

PULL_REQUEST = "pull request"


def at_least(amount: Decimal, *, is_floor: bool) -> str:
    if not is_floor:
        return dollars(amount)
    if not amount:
        return "an unknown amount"
    return f"at least {cash(amount, 'USD', ROUND_FLOOR)}"


def review_sentences(costs: ReviewCosts, unit: str, day: str) -> list[str]:
    """The lead, and what follows it. A review's cost does not show a change in how many there are."""
    whole = costs.per_pull_request
    if whole is None or not costs.rounds_changed:
        return [_sentences(costs, unit, day)]
    old, new = (f"{len(side.reviews) / side.units:.1f}" for side in (whole.before, whole.after))
    each = _sentences(costs._replace(reviews_per_month=None, earlier_change=None), unit, day)
    rounds = f"The {unit}s for each pull request went from {old} to {new}."
    return [_sentences(whole, PULL_REQUEST, day), f"{rounds} {each}"]


def _sentences(costs: ReviewCosts, unit: str, day: str) -> str:
    said = f"A {unit} cost {_mean(costs.before)} before {day} and {_mean(costs.after)} since"
    sentences = [said + _difference(costs, unit), _outside(costs, unit), _unknown(costs)]
    if costs.turned_away:
        left_out = plural(costs.turned_away, unit)
        sentences.append(f"That leaves out {left_out} in which every call got an error.")
    if change := costs.earlier_change:
        sentences.append(f"The {unit}s before are those since {change.day}, when {change}.")
    return " ".join(filter(None, sentences))


def _mean(side: ReviewSample) -> str:
    return at_least(side.mean, is_floor=bool(side.unknown_calls))


def _difference(costs: ReviewCosts, unit: str) -> str:
    """The rest of the first sentence, and what follows from it."""
    counted = f"{plural(costs.before.units, unit)} before and {costs.after.units:,} since"
    if costs.saving is None:
        return ", so the saving is unknown."
    if costs.saved is None:
        return f". With {counted}, the log cannot tell a change from chance."
    low, high = costs.saved
    share = _less(float(costs.saving / costs.before.mean))
    if costs.beyond_chance:
        ends = dict.fromkeys(percent(end) for end in sorted([abs(low), abs(high)]))
        interval = f"95% interval: {' to '.join(ends)}" if len(ends) > 1 else "their costs hardly vary"
        return f": {share}. That is beyond chance ({interval}; {counted}).{_month(costs, unit)}"
    if low == high:
        return f", so nothing changed ({counted})."
    return f": {share}. That could be chance (95% interval: {_less(high)} to {_less(low)}; {counted})."


def _outside(costs: ReviewCosts, unit: str) -> str | None:
    if costs.outside is None:
        return None
    before, after = map(dollars, costs.outside)
    return f"Calls that name no {unit} went from {before} to {after} a day, which could account for it."


def _unknown(costs: ReviewCosts) -> str | None:
    if costs.complete:
        return None
    sides = {"before": costs.before.unknown_calls, "since": costs.after.unknown_calls}
    calls = " and ".join(f"{plural(count, 'call')} {when}" for when, count in sides.items() if count)
    if costs.saving is None:
        return f"The log does not give the cost of {calls}; the causes are below."
    return f"The interval allows for the unknown cost of {calls}."


def _month(costs: ReviewCosts, unit: str) -> str:
    if not (saving := costs.saving_per_month):
        return ""
    pace = plural(round(costs.reviews_per_month or 0), unit)
    verb = "saves" if saving > 0 else "adds"
    return f" At {pace} a month, that {verb} an estimated {dollars(abs(saving))}."


def _less(share: float) -> str:
    size = percent(abs(share), 1 if abs(share) < 0.01 else 0)
    return f"{size} {'more' if share < 0 else 'less'}"


def review_data(costs: ReviewCosts, unit: str) -> dict[str, Any]:
    saving_low = saving_high = None
    if costs.saved:
        saving_low, saving_high = (round(costs.before.mean * decimal(end), 9) for end in costs.saved)
    change = costs.earlier_change
    return {
        "before": costs.before.mean,
        "after": costs.after.mean,
        "saving": costs.saving,
        "saving_low": saving_low,
        "saving_high": saving_high,
        "saving_per_month": costs.saving_per_month,
        "beyond_chance": costs.beyond_chance,
        "reviews": {"before": len(costs.before.reviews), "after": len(costs.after.reviews)},
        "unknown_calls": {"before": costs.before.unknown_calls, "after": costs.after.unknown_calls},
        "outside_reviews": costs.outside and costs.outside._asdict(),
        "earlier_change": change and {"day": change.day, "what": str(change)},
        "unit": unit,
        "complete": costs.complete,
    }


def pull_request_data(costs: ReviewCosts) -> dict[str, Any] | None:
    if (whole := costs.per_pull_request) is None:
        return None
    return review_data(whole, PULL_REQUEST) | {
        "pull_requests": {"before": whole.before.units, "after": whole.after.units},
        "rounds_changed": costs.rounds_changed,
    }
