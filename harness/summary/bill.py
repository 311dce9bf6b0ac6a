"""A log's bill in one sentence."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal

from harness.render.words import cash
from harness.spend.bill import Audit
from harness.spend.subtotals import Reason, Subtotal
from harness.spend.sums import PLACEHOLDER, UNDATED
from harness.support.text import plural


def bill_amount(result: Audit, amount: Decimal | None, rounding: str = ROUND_HALF_EVEN) -> str:
    """A bound is rounded outward, so that it stays true."""
    return cash(amount, result.currency, rounding)


def headline(result: Audit) -> str:
    totals = result.totals
    if totals.coverage == "no_data":
        where = "the period" if result.formats and result.period.is_bounded else "the log"
        return f"No data: {where} holds no call. That is not a spend of zero."
    if totals.total is not None:
        return f"Total: {bill_amount(result, totals.total)}{_extent(result)}."
    if not totals.low:
        return f"No total: {totals.unresolved:,} unresolved, and no cost is known."
    span = f"at least {bill_amount(result, totals.low, ROUND_FLOOR)}"
    if totals.high is not None:
        span += f" and at most {bill_amount(result, totals.high, ROUND_CEILING)}"
    missing, unended = [], result.reasons.get(PLACEHOLDER, Reason()).count
    if unended:
        missing.append(f"the output of {plural(unended, 'call')}, which the log holds only as placeholders")
    if totals.unresolved > unended:
        missing.append(f"the cost of {plural(totals.unresolved - unended, 'unresolved row')}, listed below")
    return f"Spent {span}{_extent(result)}. Missing: {', and '.join(missing)}."


def dated_days(result: Audit) -> dict[str, Subtotal]:
    """Latest first. A CSV of attempts has none: its own `day` column is any text, dearest first."""
    days = result.lines.get("day", {}) if result.tokens else {}
    return {day: line for day, line in days.items() if day != UNDATED}


def _extent(result: Audit) -> str:
    noun = "attempt" if result.tokens is None else "call"
    over = f" over {plural(result.totals.attempts, noun)}" if result.counted else ""
    days = list(dated_days(result))
    if not days:
        return over
    return f"{over}, on {days[0]}" if len(days) == 1 else f"{over}, from {days[-1]} to {days[0]}"
