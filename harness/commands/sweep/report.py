"""The curves, map and break-evens of `sweep`."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from harness.bot.modes import MODES, Design
from harness.commands.sweep.axes import Axis
from harness.commands.sweep.points import BreakEven, Sample, Sweep
from harness.core.money import dollars
from harness.render import charts
from harness.render.blocks import SIMULATED, Block, Bullets, Chart, Report, Table, Text, Title, section
from harness.render.words import design_name, first_few, number, opening, values_text
from harness.simulate.unfit import why_unfit
from harness.summary.bot import assumptions_data, assumptions_section, assumptions_text, models_text
from harness.summary.today import saving_share

_NO_FIT = "too large"
_MOST_TICKS = 13


def sweep_report(result: Sweep) -> Report:
    first, today = result.axes[0], result.setup.today
    fixed = f" Here {values_text(result.fixed)}." if result.fixed else ""
    top: list[Block] = [
        Title(f"Cost of one review, by {' and '.join(axis.name for axis in result.axes)}"),
        Text(f"{SIMULATED} Prices: {result.prices}.", "faint"),
    ]
    bot = Text(
        f"The bot runs {models_text(result.pipeline.roles, result.pipeline.librarian)}, today as"
        f" {design_name(today)}.{fixed}"
    )
    unit = f", as the lowest value of {first.name} at which it does" if len(result.axes) > 1 else ""
    evens = section(f"Where one design overtakes another{unit}", _break_evens(result))
    evens = evens or [Text(f"No design overtakes another: {_why_no_break_even(result)}.")]
    winners = section("Which design is cheapest where", *_map(result)) if len(result.axes) > 1 else []
    notes = [*_mode_notes(result), *result.notes]
    # A column for each series of each mode is too wide for a terminal.
    narrow = _costs(result, each=not _several_series(result))
    summary = [*top, bot, *(winners or [narrow]), *evens, Bullets(first_few(notes, 3))]
    detail = [
        *([narrow] if winners else []),
        *section("Notes", Bullets(notes)),
        assumptions_text(result.pipeline.lead, result.pipeline.roles),
    ]
    page = [
        *top,
        *_decision(result),
        bot,
        *winners,
        *evens,
        *section("Cost curves", _curves(result), _costs(result, each=True)),
        Bullets([*_floor_notes(result), *notes]),
        *assumptions_section(result.pipeline.lead, result.pipeline.roles),
    ]
    rows = [
        {"basis": "simulated", **point.values, "winner": _winner(result, point), "today": point.today}
        | {_name(result, design): point.costs.get(design) for design in result.designs}
        for point in result.points
    ]
    return Report(_data(result), summary, detail, page, rows=rows)


def _decision(result: Sweep) -> list[Block]:
    wins = Counter(_name(result, point.winner) for point in result.points if point.winner).most_common()
    if not wins:
        return []
    (name, count), *others = wins
    rest = "".join(f", {other} at {times:,}" for other, times in others)
    return [Text(f"{name} is cheapest at {count:,} of the {len(result.points):,} points{rest}.", "strong")]


def _why_no_break_even(result: Sweep) -> str:
    if any(point.costs for point in result.points):
        return f"the designs keep their order over this range of {result.axes[0].name}"
    return "the diff is too large for the model at every point"


def _mode_notes(result: Sweep) -> list[str]:
    notes = []
    for design in result.designs:
        if why := why_unfit(design, result.pipeline, result.setup.today):
            notes.append(f"{_name(result, design)} is never chosen: {why}.")
        elif (mode := MODES[design.mode]).loses and not mode.floor:
            notes.append(f"In {design.mode} mode {mode.loses}.")
    return [" ".join(dict.fromkeys(notes))] if notes else []


def _floor_notes(result: Sweep) -> list[str]:
    floors = dict.fromkeys(design.mode for design in result.designs if MODES[design.mode].floor)
    return [f"The {mode} mode is for reference, and is never chosen." for mode in floors]


def _several_series(result: Sweep) -> bool:
    return len({design.series for design in result.designs}) > 1


def _name(result: Sweep, design: Design) -> str:
    return design_name(design) if _several_series(result) else design.mode


def _distinct_evens(result: Sweep) -> list[BreakEven]:
    """Series that cost the same cross another mode at the same value, and one stands for them."""
    winners = {point.winner for point in result.points}
    ranked = sorted(result.break_evens, key=lambda even: -len(winners & {even.above, even.below}))
    firsts = {(e.above.mode, e.below.mode, e.value, *e.given.values()): e for e in reversed(ranked)}
    return [even for even in result.break_evens if even in firsts.values()]


def _merged(rows: list[list[str]]) -> list[list[str]]:
    """Neighbours that differ only in their first cell become one row."""
    runs = (list(run) for _, run in groupby(rows, key=lambda row: row[1:]))
    return [[f"{run[0][0]} to {run[-1][0]}", *run[0][1:]] if run[1:] else run[0] for run in runs]


def _winner(result: Sweep, point: Sample) -> str:
    return _name(result, point.winner) if point.winner else "none" if point.costs else _NO_FIT


def _value(even: BreakEven) -> str:
    return f"{even.value:.2%}" if even.variable == "hit_rate" else f"{even.value:,.7g}"


def _break_evens(result: Sweep) -> Block:
    if len(result.axes) == 1:
        return Bullets(
            [
                f"{_name(result, even.above)} beats {_name(result, even.below)} from "
                f"{even.variable} {_value(even)} up."
                for even in _distinct_evens(result)
            ]
        )
    second = result.axes[1]
    cells: dict[float, dict[str, list[str]]] = {}
    for even in _distinct_evens(result):
        pair = f"{_name(result, even.above)} beats {_name(result, even.below)}"
        cells.setdefault(even.given[second.name], {}).setdefault(pair, []).append(_value(even))
    pairs = list(dict.fromkeys(pair for row in cells.values() for pair in row))
    rows = [
        [number(value), *(", ".join(cells.get(value, {}).get(pair, ["-"])) for pair in pairs)]
        for value in second.values
    ]
    return Table([second.name, *pairs], _merged(rows) if pairs else [])


def _costs(result: Sweep, *, each: bool) -> Table:
    """The cost of each design, or only the winner's."""
    rows = []
    for point in result.points:
        least = point.winner and point.costs[point.winner]
        costs = [point.costs.get(design) for design in result.designs] if each else [least]
        cells = ["-" if cost is None else dollars(cost) for cost in (*costs, point.today)]
        values = map(number, point.values.values())
        rows.append([*values, _winner(result, point), *cells, saving_share(least, point.today)])
    names = [_name(result, design) for design in result.designs] if each else ["cost"]
    return Table(
        [*(axis.name for axis in result.axes), "cheapest", *names, "today", "saving"],
        rows,
        len(result.axes) + 1,
    )


def _chart_axis(axis: Axis) -> charts.Scale:
    if axis.logarithmic:
        return charts.log_scale(axis.name, axis.values)
    return charts.Scale(axis.name, number, ticks=axis.values if len(axis.values) <= _MOST_TICKS else None)


def _curves(result: Sweep) -> Chart:
    first, *others = result.axes
    middle = {axis.name: axis.values[len(axis.values) * 2 // 3] for axis in others}
    points = [
        p for p in result.points if p.costs and all(p.values[name] == value for name, value in middle.items())
    ]
    lines = {
        _name(result, d): [(p.values[first.name], float(p.costs[d])) for p in points] for d in result.designs
    }
    at = "".join(f", at {name} {number(value)}" for name, value in middle.items())
    title = f"Cost of one review{at} (simulated)"
    return Chart(
        "curves",
        title,
        lambda: charts.plot(
            title, _chart_axis(first), charts.Scale("cost of one review", charts.tick), lines
        ),
    )


def _map(result: Sweep) -> list[Block]:
    """The map as a picture, and as stretches of the first variable for each value of the second."""
    first, second = result.axes
    dots: dict[str, list[tuple[float, float]]] = {
        _name(result, design): [] for design in result.designs if not MODES[design.mode].floor
    }
    stretches: dict[float, list[tuple[str, float]]] = {value: [] for value in second.values}
    for point in result.points:
        x, y, winner = point.values[first.name], point.values[second.name], _winner(result, point)
        dots.setdefault(winner, []).append((first.values.index(x) + 1, second.values.index(y) + 1))
        if not stretches[y] or stretches[y][-1][0] != winner:
            stretches[y].append((winner, x))
    rows = [
        [number(y), ", then ".join(f"{name} from {number(x)}" for name, x in runs)]
        for y, runs in stretches.items()
    ]
    title = "The cheapest design (simulated)"
    size = max(min(110 / len(second.values), 260 / len(first.values), 14), 2)
    chart = Chart(
        "map", title, lambda: charts.plot(title, _steps(first), _steps(second), dots, dots=size, lines=False)
    )
    return [chart, Table([second.name, f"cheapest, as {first.name} goes up"], _merged(rows), 2)]


def _steps(axis: Axis) -> charts.Scale:
    """An axis with one even step for each value, and a margin at both ends."""
    values: Sequence[float] = axis.values
    ticks = [0.3, *range(1, len(values) + 1, -(-len(values) // _MOST_TICKS)), len(values) + 0.7]
    return charts.Scale(
        axis.name, lambda at: number(values[int(at) - 1]) if at == int(at) else " ", ticks=ticks
    )


def _data(result: Sweep) -> dict[str, Any]:
    def named(design: Design) -> dict[str, str]:
        return {"mode": design.mode, "series": design.series}

    return {
        **opening("simulated"),
        "prices": result.prices,
        "currency": "USD",
        "model": result.pipeline.lead.offer.model.name,
        "fixed": result.fixed,
        "today": named(result.setup.today),
        "points": [
            point.values
            | {
                "winner": point.winner and named(point.winner),
                "fits": bool(point.costs),
                "today": point.today,
            }
            | {"costs": [named(design) | {"cost": point.costs.get(design)} for design in result.designs]}
            for point in result.points
        ],
        "break_evens": [
            {
                "variable": e.variable,
                "value": e.value,
                "below": named(e.below),
                "above": named(e.above),
                "given": e.given,
            }
            for e in result.break_evens
        ],
        "assumptions": assumptions_data(result.pipeline.lead.assume),
        "notes": result.notes,
    }
