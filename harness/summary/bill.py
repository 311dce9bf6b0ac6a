"""A log's bill in one sentence."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context, Decimal
from os.path import abspath
from pathlib import Path

from harness.core.money import dollars
from harness.logs.mentions import ASSUMED
from harness.render.words import cash, percent
from harness.spend.bill import Audit
from harness.spend.pricing import PLACEHOLDER
from harness.spend.subtotals import Reason, Subtotal
from harness.spend.sums import UNDATED
from harness.support.files import STDIN
from harness.support.text import plural, shorten

_SLIGHT, _SMALL = Decimal("0.001"), Decimal("0.1")


def bill_amount(result: Audit, amount: Decimal | None, rounding: str = ROUND_HALF_EVEN) -> str:
    """A bound is rounded outward, so that it stays true."""
    return cash(amount, result.currency, rounding)


def spend_text(result: Audit, line: Subtotal) -> str:
    """Its total, or the least that it can be."""
    if line.is_unknown:
        return "unknown"
    return bill_amount(result, line.low, ROUND_FLOOR if line.unresolved else ROUND_HALF_EVEN)


def subject(result: Audit) -> str:
    """The logs, as the user named them, and their period."""
    first, *others = [Path(abspath(name)).name for name in result.named] or ["no logs"]
    logs = " and ".join([first, *(others if len(others) < 2 else [f"{len(others):,} more"])])
    if result.made_up or result.named == [STDIN]:
        logs = "the sample log" if result.made_up else "standard input"
    days = list(dated_days(result))
    return shorten(logs, 80) + (f", {' to '.join(dict.fromkeys([days[-1], days[0]]))}" if days else "")


def headline(result: Audit) -> str:
    totals = result.totals
    if totals.coverage == "no_data":
        where = "the period" if result.formats and result.period.is_bounded else "the log"
        return f"No data: {where} holds no call. That is not a spend of zero."
    if totals.total is not None:
        total = "Total of the logged calls" if result.missing.unlogged else "Total"
        return f"{total}: {bill_amount(result, totals.total)}{_extent(result)}.{_unlogged(result)}"
    if not totals.low:
        return f"No total: no cost is known. {plural(totals.unresolved, 'item')} could not be priced."
    span = f"at least {bill_amount(result, totals.low, ROUND_FLOOR)}"
    if totals.high is not None:
        span += f" and at most {bill_amount(result, totals.high, ROUND_CEILING)}"
    missing, unended = [], result.reasons.get(PLACEHOLDER, Reason()).count
    if unended:
        missing.append(f"the output of {plural(unended, 'call')} that were logged before their answers ended")
    if totals.unresolved > unended:
        missing.append(f"the cost of {plural(totals.unresolved - unended, 'item')} listed below")
    return (
        f"Spent {span}{_extent(result)}. Missing: {', and '.join(missing)}.{_size(result)}{_unlogged(result)}"
    )


def _size(result: Audit) -> str:
    """Of what is unresolved."""
    missing = result.missing
    if missing.unresolved is None or result.totals.high is not None:
        return " Nothing tells how large that is." if missing.unsized else ""
    besides = f", besides {plural(missing.unsized, 'gap')} of unknown size" if missing.unsized else ""
    return f" That is an estimated {_more(result, missing.unresolved)}{besides}."


def _unlogged(result: Audit) -> str:
    missing = result.missing
    if not missing.unlogged:
        return ""
    kinds = " and ".join(_several(count, kind) for kind, count in missing.unlogged.items())
    about = "" if ASSUMED.isdisjoint(missing.unlogged) else "probably "
    size = f", an estimated {_more(result, missing.unlogged_cost)}" if missing.unlogged_cost else ""
    return f" Never logged: {about}{kinds}{size}."


def _several(count: int, kind: str) -> str:
    noun, *rest = kind.split(" ", 1)
    return " ".join([plural(count, noun), *rest])


def _more(result: Audit, amount: Decimal) -> str:
    """Two digits, since it is rough."""
    share = amount / (result.totals.low or 1)
    part = "under 0.1%" if share < _SLIGHT else percent(share, int(share < _SMALL))
    rough = Context(2).plus(amount)
    return f"{dollars(rough, places=max(1 - rough.adjusted(), 2 * (rough < 10)))} more ({part})"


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
