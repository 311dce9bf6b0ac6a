"""A run's designs side by side: one row for each that differs, and those that cannot win set apart."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import structs

from harness.bot.modes import MODES, Design
from harness.bot.series import SERIES
from harness.commands.run.findings import DesignResult, Findings
from harness.core.money import dollars
from harness.render import charts
from harness.render.blocks import Table
from harness.render.words import NONE, count, design_name, duration, percent, sparse_table
from harness.summary.today import saving_share
from harness.support.stats import Interval

_SCREEN_ROWS = 7


class DesignRow(NamedTuple):
    name: str
    outcome: DesignResult
    mark: charts.Mark
    apart: str | None  # why it cannot win


def distinct_rows(result: Findings) -> list[DesignRow]:
    """Cheapest first. Of simulated designs that cost the same, the marked or else the quickest stands for
    all."""
    rows = [
        DesignRow(design_name(design), outcome, mark, None if mark else _why_apart(outcome))
        for design, outcome in result.outcomes.items()
        for mark in [_mark(result, design)]
    ]
    if result.ledger.header.basis == "simulated":
        rows += _today_by_its_twin(result)
        rows.sort(key=lambda row: (not row.mark, bool(row.apart), _seconds(row.outcome)))
        firsts = {row.outcome.cost: row for row in reversed(rows)}
        rows = [row for row in rows if row.mark or not row.outcome.cost or firsts[row.outcome.cost] is row]
    return sorted(rows, key=lambda row: (bool(row.apart), row.outcome.cost is None, row.outcome.cost or 0))


def on_screen(rows: list[DesignRow]) -> list[DesignRow]:
    """Of too many, the marked ones, then the first of each mode, then the first of the rest."""
    leads = {row.outcome.design.mode: row.name for row in reversed(rows)}.values()
    kept = sorted(rows, key=lambda row: (not row.mark, row.name not in leads))[:_SCREEN_ROWS]
    return [row for row in rows if row in kept]


def _today_by_its_twin(result: Findings) -> list[DesignRow]:
    """Where another series of today's mode ran at today's cost, only the time differs."""
    today = result.today
    if today is None or today.seconds is None or today.design in result.outcomes:
        return []
    twins = [o for design, o in result.outcomes.items() if today.is_like(design, o.cost)]
    seconds = Interval(today.seconds)
    return [
        DesignRow(design_name(today.design), structs.replace(o, seconds=seconds), "today", None)
        for o in twins[:1]
    ]


def _seconds(outcome: DesignResult) -> float:
    return outcome.seconds.mean if outcome.seconds else 0


def _mark(result: Findings, design: Design) -> charts.Mark:
    if result.today and design == result.today.design:
        return "today"
    return "recommended" if design == result.recommended else ""


def _why_apart(outcome: DesignResult) -> str | None:
    if MODES[outcome.design.mode].floor:
        return "one call for all roles"
    return outcome.unfit or ("if the cache never hits" if SERIES[outcome.design.series].cold else None)


def today_apart(result: Findings, rows: list[DesignRow]) -> charts.Range | None:
    """Today's bot, where it is not among the designs that ran."""
    today = result.today
    if today is None or today.cost is None or any(row.mark == "today" for row in rows):
        return None
    estimated = ", estimated" if today.basis == "estimated" else ""
    return charts.Range(design_name(today.design) + estimated, float(today.cost), mark="today")


def cost_cell(outcome: DesignResult) -> str:
    if outcome.cost is not None:
        return dollars(outcome.cost)
    if all(review.whole for review in outcome.reviews):
        return "no price"
    known = all(review.totals.coverage == "complete" for review in outcome.reviews)
    return "failed" if known else "incomplete"


def designs_table(result: Findings, rows: list[DesignRow], *, wide: bool) -> Table:
    span = "range" if result.ledger.header.basis == "simulated" else "95% interval"
    today, table = result.today, []
    for name, outcome, mark, _ in rows:
        cells = {
            "design": f"{name} ({mark})" if mark else name,
            "cost": cost_cell(outcome),
            span: NONE if outcome.low is None else f"{dollars(outcome.low)} to {dollars(outcome.high)}",
            "saving": NONE if mark == "today" else saving_share(outcome.cost, today.cost if today else None),
            "hits": _spread(outcome.hit_rate, percent, wide),
            "time": _spread(outcome.seconds, duration, wide),
        }
        table.append(cells | (_tokens(outcome) if wide or not result.ledger.priced else {}))
    if today and (apart := today_apart(result, rows)):
        cells = {"design": f"{apart.label} (today)", "cost": dollars(today.cost)}
        table.append(cells | {"time": duration(today.seconds)})
    return sparse_table(table)


def _tokens(outcome: DesignResult) -> dict[str, str]:
    """The mean for a review."""
    billed = [e.call.usage for review in outcome.reviews for e in review.entries if not e.call.unbilled]
    cells = {}
    for column, field in (("prompt", "prompt"), ("cached", "read"), ("output", "output")):
        counts = [getattr(usage, field, None) for usage in billed]
        cells[column] = count(None if None in counts else sum(filter(None, counts)) / len(outcome.reviews))
    return cells


def _spread(interval: Interval | None, show: Callable[[float | None], str], wide: bool) -> str:
    if interval is None:
        return NONE
    ends = f" ({show(interval.low)} to {show(interval.high)})" if wide and interval.low is not None else ""
    return show(interval.mean) + ends


def apart_text(rows: list[DesignRow]) -> str:
    """The cheapest for each reason."""
    firsts = {row.apart: row for row in reversed(rows)}
    listed = "; ".join(
        f"{row.name} ({row.apart}), {cost_cell(row.outcome)}" for row in rows if firsts[row.apart] is row
    )
    return f"For reference only: {listed}."
