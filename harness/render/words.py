"""Wording and blocks that several reports share."""

import re
from collections.abc import Sequence
from datetime import datetime
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Decimal
from typing import TYPE_CHECKING, Any

from harness import __version__
from harness.billing.totals import Totals
from harness.core.call import Basis
from harness.core.money import Cost, dollars
from harness.render.blocks import SIMULATED, Block, Bullets, Table, section
from harness.support.text import plural

if TYPE_CHECKING:
    from harness.bot.modes import Design
    from harness.prices.facts import CacheRules

NONE = "-"
_VALUES = {
    "review_output_tokens": "each reviewer writes {} tokens",
    "output_tokens": "each reviewer writes {} tokens",
    "answer_tokens": "a later stage writes {} tokens",
    "digest_share": "the digest is {} of the diff",
    "digest_tokens": "the digest has {} tokens",
    "diff_tokens": "the diff has {} tokens",
    "reviewers": "there are {} reviewers",
    "hit_rate": "the cache hits {} of the time",
    "first_token_seconds": "an answer starts after {} s",
    "output_tokens_per_second": "the model writes {} tokens a second",
    "gap_seconds": "calls are {} s apart",
    "turns": "an agent takes {} turns",
    "tokens_per_turn": "a turn adds {} tokens",
    "preamble_tokens": "the system prompt and tools take {} tokens",
    "findings": "a review has {} findings",
    "reviews_per_change": "a change is reviewed {} times",
    "re_review_share": "a re-review reads {} of the diff",
}


def sparse_table(rows: Sequence[dict[str, str]], left: int = 1) -> Table:
    """The first row names the columns. One with nothing to show in any row is left out."""
    columns = [name for name in (rows[0] if rows else ()) if any(row.get(name, NONE) != NONE for row in rows)]
    return Table(columns, [[row.get(name, NONE) for name in columns] for row in rows], left)


def first_few(notes: Sequence[str], most: int = 2) -> list[str]:
    """For one screen."""
    if len(notes) <= most:
        return list(notes)
    return [*notes[: most - 1], f"{len(notes) - most + 1} more notes: see the report, or add --verbose."]


def notice(basis: Basis) -> str:
    return {"simulated": SIMULATED, "live": "Measured live.", "recorded": "Measured, from the files given."}[
        basis
    ]


def opening(basis: Basis) -> dict[str, Any]:
    """The first keys of every JSON object."""
    return {"basis": basis, "notice": notice(basis)}


def totals_data(totals: Totals) -> dict[str, Any]:
    names = (
        "coverage",
        "total",
        "known",
        "unresolved",
        "low",
        "high",
        "successes",
        "per_success",
        "successful_task_mean",
    )
    return {name: getattr(totals, name) for name in names} | {"lost_to_failures": totals.lost}


def count(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.0f}"


def percent(share: float | Decimal | None, places: int = 0) -> str:
    return "N/A" if share is None else f"{share:z.{places}%}"


def duration(seconds: float | None) -> str:
    return "unknown" if seconds is None else f"{seconds:,.{1 if seconds < 10 else 0}f} s"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cash(amount: Decimal | None, currency: str | None, rounding: str = ROUND_HALF_EVEN) -> str:
    text = dollars(amount, rounding=rounding)
    return (
        text if currency == "USD" or amount is None else f"{text.replace('$', '')} {currency or ''}".strip()
    )


def bounds(low: Decimal | None, high: Decimal | None) -> str:
    """Rounded outward, so that they stay true."""
    floor = dollars(low, rounding=ROUND_FLOOR)
    if high is None:
        return f"at least {floor}" if low else "nothing is known"
    return f"{floor} to {dollars(high, rounding=ROUND_CEILING)}"


def cost_text(cost: Cost) -> str:
    if cost.usd is not None:
        return dollars(cost.usd)
    return f"unknown ({bounds(cost.low, cost.high)})" if cost.low else "unknown"


def design_name(design: "Design") -> str:
    return f"{design.mode}/{design.series}"


def cache_text(rules: "CacheRules", lifetime: str) -> str:
    if rules.kind == "unknown":
        return "Its cache rules are unknown, so no caching is simulated."
    how = "up to a cache breakpoint" if rules.kind == "breakpoint" else "automatically"
    least = f"{rules.minimum:,} tokens or more{'' if rules.confirmed else ' (unconfirmed)'}"
    blocks = f", in blocks of {rules.block:,}" if rules.block > 1 else ""
    return f"The model caches a prefix of {least} {how}{blocks}, for {lifetime}."


def value_text(name: str, value: float, ends: tuple[float, float] | None = None) -> str:
    """An assumption or a sweep's variable, in words, with the ends of its range if it has one."""
    shown = (lambda share: f"{number(100 * share)}%") if name.endswith(("_share", "_rate")) else number
    said = _VALUES[name].format(shown(value) + (f" ({' to '.join(map(shown, ends))})" if ends else ""))
    return re.sub(r"( 1 \w+)s\b", r"\1", said)


def values_text(values: dict[str, float]) -> str:
    return " and ".join(value_text(name, value) for name, value in values.items())


def statement(
    totals: Totals,
    *,
    cut_off: datetime | None,
    sources: Sequence[str],
    currency: str | None,
    included: str,
    left_out: str,
    criterion: str,
    to_check: Sequence[str] = (),
    judged: bool = True,
) -> list[Block]:
    """The block that ends every account of spend. `judged`: whether the records say what succeeded."""

    def money(amount: Decimal | None) -> str:
        return cash(amount, currency)

    lost = money(totals.lost) + (
        f", and {plural(totals.lost_unknown, 'attempt')} of unknown cost" * bool(totals.lost_unknown)
    )
    when = f"{cut_off:%Y-%m-%d %H:%M:%S} UTC" if cut_off else "unknown"
    checks = [
        *to_check,
        "That no call is missing from the end of the log.",
        "That these prices match your invoice.",
    ]
    lines = [
        f"Last call: {when}; read by harness {__version__}",
        f"Sources: {', '.join(sources)}",
        f"Currency: {currency or 'not stated'}",
        f"Included: {included}",
        f"Left out: {left_out}",
        f"Tasks: {totals.tasks:,}; attempts: {totals.attempts:,}, of which {totals.failed:,} failed",
        f"Known cost: {money(totals.known)}; spent on failures: {lost}",
        f"Entries of unknown cost: {totals.unresolved:,}",
        f"Total: {_total_text(totals, currency)}",
        f"Successes: {count(totals.successes if judged else None)}. A success is {criterion}",
        (
            f"Cost per success, failures included: {money(totals.per_success)}; "
            f"mean cost of the successful tasks: {money(totals.successful_task_mean)}"
        ),
        f"Still to check: {' '.join(checks)}",
    ]
    return section("What the total covers", Bullets(lines))


def _total_text(totals: Totals, currency: str | None) -> str:
    if totals.total is not None:
        return f"{cash(totals.total, currency)}, complete: {totals.why}"
    if totals.coverage == "complete":
        return f"none, since the model has no price; {totals.why}"
    low, high = cash(totals.low, currency, ROUND_FLOOR), cash(totals.high, currency, ROUND_CEILING)
    span = "" if totals.high is None else f" It lies from {low} to {high}."
    return f"none, since something is missing ({totals.why}).{span}"
