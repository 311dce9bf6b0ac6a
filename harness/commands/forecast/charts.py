"""A forecast's pictures."""

from collections.abc import Sequence

from harness.bot.modes import Design
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.traffic import UNIT
from harness.commands.forecast.window import Projection
from harness.commands.forecast.words import leading_lever, marked, model_of
from harness.render import charts
from harness.render.blocks import Block, Chart

_PLOTTED = 250
_SERIES = 6


def design_chart(result: Forecast, contenders: Sequence[Projection]) -> list[Block]:
    """Today's design, the recommended one, and the cheapest of each other mode and model."""
    marks: dict[Design, charts.Mark] = {
        result.recommended.design: "recommended",
        result.today.design: "today",
    }
    best = {(p.design.mode, model_of(result, p.design)): p.design for p in reversed(contenders)}
    rows = []
    for projection in contenders:
        design, month = projection.design, projection.per_month
        if design in marks or design in best.values():
            low, high = (None if end is None else float(end) for end in (month.low, month.high))
            mid = float(projection.expected if month.mid is None else month.mid)
            rows.append(charts.Range(marked(result, design), mid, low, high, marks.get(design, "")))
    if lever := leading_lever(result):
        left = result.today.expected - lever.saving.amount
        rows = [row._replace(mark="") if row.mark == "recommended" else row for row in rows]
        rows.insert(
            0, charts.Range(lever.lever.action, float(result.monthly(left) or left), mark="recommended")
        )
    span = "of these changes" if result.changes_per_month is None else "a month, with its range"
    title = f"Cost {span} (simulated)"
    return [Chart("designs", title, lambda: charts.ranges(title, rows))] if rows else []


def size_chart(result: Forecast) -> list[Block]:
    if result.ranking is None or len(result.reviewed) < 2:
        return []
    sizes = [change.tokens[0] for change in result.reviewed]
    order = sorted(range(len(sizes)), key=sizes.__getitem__)
    shown = [*order[:: -(-len(order) // _PLOTTED)], order[-1]]
    lines = {p.design: p for p in (result.recommended, result.today)}
    ranked = (result.ranking.winner, *result.ranking.rivals)
    best = {model_of(result, d) if result.models > 1 else d.mode: d for d in reversed(ranked)}
    lines |= {design: result.projections[design] for design in reversed(best.values())}
    series = {
        marked(result, p.design): [(sizes[i], float(p.costs[i] * UNIT)) for i in shown if p.costs[i]]
        for p in list(lines.values())[:_SERIES]
        if any(p.costs)
    }
    title = "Cost of a review against the size of its diff (simulated)"
    x = charts.log_scale("diff tokens", sizes)
    y = charts.log_scale(
        "cost of a review", [cost for points in series.values() for _, cost in points] or [1], charts.tick
    )
    return (
        [Chart("sizes", title, lambda: charts.plot(title, x, y, series, dots=2.5, lines=False))]
        if series
        else []
    )
