"""A forecast's designs and changes, as tables."""

from collections.abc import Sequence
from decimal import Decimal
from itertools import filterfalse

from harness.bot.series import SERIES
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.traffic import UNIT
from harness.commands.forecast.window import Projection
from harness.commands.forecast.words import day, marked, model_of
from harness.core.change import ChangeSize
from harness.core.money import dollars
from harness.render.blocks import Table
from harness.render.words import duration, sparse_table
from harness.simulate.ranking import can_win
from harness.summary.today import saving_share

_SAME_COST = Decimal("0.005")


def distinct(result: Forecast) -> tuple[list[Projection], list[Projection]]:
    """The designs that differ, cheapest first: those that can win, with today's, and those that cannot.

    Of a mode's series that cost about the same, the quickest stands for all. Of those that cannot win, only
    the cheapest of each kind is kept.
    """

    def competes(p: Projection) -> bool:
        return p.design == result.today.design or (can_win(p.design) and p.design not in result.unfit)

    def alike(p: Projection, other: Projection) -> bool:
        same_bot = (p.design.mode, p.design.setup) == (other.design.mode, other.design.setup)
        return same_bot and abs(p.expected - other.expected) <= _SAME_COST * other.expected

    kept = list({p.design: p for p in (result.recommended, result.today)}.values())
    for p in sorted(result.projections.values(), key=lambda p: (not competes(p), p.p95[1])):
        if not any(alike(p, other) for other in kept):
            kept.append(p)
    kept.sort(key=lambda p: p.expected)
    others: dict[tuple[str, str, bool], Projection] = {}
    for p in filterfalse(competes, kept):
        others.setdefault((p.design.mode, model_of(result, p.design), SERIES[p.design.series].cold), p)
    return list(filter(competes, kept)), list(others.values())


def design_table(result: Forecast, projections: Sequence[Projection], *, wide: bool) -> Table:
    return sparse_table([_design_row(result, p, wide) for p in projections])


def _design_row(result: Forecast, p: Projection, wide: bool) -> dict[str, str]:
    chosen = "> " if p.design == result.recommended.design else ""
    today = " (today)" if p.design == result.today.design else ""
    cells, month = {"design": f"{chosen}{marked(result, p.design)}{today}"}, p.per_month
    if month.mid is not None:
        cells["a month"] = dollars(month.mid)
    if wide and month.mid is not None:
        cells |= {"low": dollars(month.low), "high": dollars(month.high)}
    if wide or month.mid is None:
        cells["in all"] = dollars(p.expected)
    cells |= {"saving": saving_share(p.expected, result.today.expected), "a review": dollars(p.per_review)}
    if wide:
        cells |= {"median": dollars(p.median[0]), "p95": dollars(p.p95[0])}
    if wide or result.models == 1:  # a model's name needs the room
        cells["time"] = duration(p.median[1])
    return cells | ({"p95 time": duration(p.p95[1])} if wide else {})


def change_table(result: Forecast, changes: Sequence[ChangeSize]) -> Table:
    costs = dict(zip(map(id, result.reviewed), result.recommended.costs, strict=True)) if changes else {}
    rows = [
        [c.name, day(c.time) or "no date", f"{c.tokens[0]:,}", dollars(costs[id(c)] * UNIT)] for c in changes
    ]
    return Table(["change", "date", "tokens", "one review"], rows, 2)
