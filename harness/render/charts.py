"""Charts as plain SVG, with no script and nothing to fetch."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from importlib.resources import files
from math import ceil, floor, log10
from typing import Any, Literal, NamedTuple

from harness.core.money import decimal, dollars
from harness.support.text import printable, shorten

# After Okabe and Ito's colours, which stay apart for colour-blind readers; each shows on white and on black.
_COLOURS = ("#1f83c3", "#009e73", "#e69f00", "#cc79a7", "#7cc4f0", "#d55e00", "#858585", "#b8a900")
_COLUMNS = 183
_WIDTH = 560  # narrow enough that its text can be read when a phone shrinks it
_LETTERS = 64  # that fit in a line
_ROW, _LINE = 46, 20

Points = Mapping[str, Sequence[tuple[float, float]]]
Mark = Literal["", "today", "recommended"]


class Range(NamedTuple):
    """One row of dollars."""

    label: str
    mid: float
    low: float | None = None
    high: float | None = None
    mark: Mark = ""

    @property
    def ends(self) -> tuple[float, float]:
        return (self.mid, self.mid) if self.low is None or self.high is None else (self.low, self.high)

    @property
    def name(self) -> str:
        mark = f" ({self.mark})" if self.mark else ""
        return shorten(printable(self.label), _LETTERS - len(mark)) + mark

    @property
    def figures(self) -> str:
        low, high = self.ends
        return money(self.mid) + (f" ({money(low)} to {money(high)})" if low != high else "")


class Scale(NamedTuple):
    title: str
    label: Callable[[float], str] = "{:,.6g}".format
    log: bool = False
    ticks: Sequence[float] | None = None

    def place(self, value: float) -> float:
        return log10(value) + 20 if self.log else value  # shifted, since pygal draws a heavy line at zero

    def labels(self) -> list[dict[str, Any]] | None:
        return (
            [{"value": self.place(at), "label": self.label(at)} for at in self.ticks] if self.ticks else None
        )


def log_scale(title: str, values: Sequence[float], label: Callable[[float], str] = "{:,.7g}".format) -> Scale:
    """Ticks at 1 and 3 times the powers of ten, from just under the values to just over them."""
    powers = range(floor(log10(min(values))) - 1, ceil(log10(max(values))) + 2)
    ticks = [step * 10.0**power for power in powers for step in (1, 3)]
    first, last = (
        max(t for t in ticks if t <= min(values)),
        min(t for t in ticks if t >= max(values) and t > min(values)),
    )
    ticks = [t for t in ticks if first <= t <= last]
    return Scale(title, label, log=True, ticks=ticks if len(ticks) <= 7 else ticks[::2])


def round_ticks(low: float, high: float) -> list[float]:
    """At most six, 1, 2 or 5 times a power of ten apart, from `low` or under to `high` or over."""
    high = high if high > low else low + 1
    power = 10.0 ** floor(log10((high - low) / 5))
    step = next(n * power for n in (1, 2, 5, 10, 20) if ceil(high / n / power) - floor(low / n / power) <= 5)
    return [round(n * step, 12) for n in range(floor(low / step), ceil(high / step) + 1)]


def money(value: float) -> str:
    return dollars(decimal(round(value, 12)))


def tick(value: float) -> str:
    """Dollars on an axis, without needless zeros."""
    return re.sub(r"\.0+$|(?<=\.\d\d)(\d*?)0+$", r"\1", money(value))


def ranges(title: str, rows: Sequence[Range]) -> str:
    """A line from zero to a dot at each row's middle, on a band from its low to its high."""

    def draw(chart: Any, group: Any, index: int, y: float) -> None:
        low, high = map(chart.view.x, rows[index].ends)
        ends = {"x1": chart.view.x(0), "x2": chart.view.x(rows[index].mid)}
        chart.svg.node(group, "line", class_="stem", y1=y, y2=y, **ends)
        chart.svg.node(group, "rect", class_="range", x=low, y=y - 5, width=high - low, height=10, rx=5)
        chart.svg.node(group, "circle", cx=chart.view.x(rows[index].mid), cy=y, r=7)

    return _rows(title, rows, [], draw)


def bars(title: str, rows: Sequence[Range], parts: Mapping[str, Sequence[float]]) -> str:
    """Each row's total as a bar of its parts."""

    def draw(chart: Any, group: Any, index: int, y: float) -> None:
        total = 0.0
        for colour, amounts in zip(_COLOURS, parts.values(), strict=False):
            left, right = chart.view.x(total), chart.view.x(total + amounts[index])
            chart.svg.node(
                group, "rect", class_="part", fill=colour, x=left, y=y - 7, width=right - left, height=14
            )
            total += amounts[index]

    return _rows(title, rows, list(parts), draw)


def _rows(
    title: str, rows: Sequence[Range], legend: list[str], draw: Callable[[Any, Any, int, float], None]
) -> str:
    """A dollar axis with the rows above it, first on top, each under its label and its figures."""
    drop = (
        _LINE if any(len(row.name + row.figures) > _LETTERS for row in rows) else 0
    )  # to a line of their own
    chart = new_chart("XY", title, 70 + len(rows) * (_ROW + drop), legend)
    ends = [0, *(end for row in rows for end in (row.mid, *row.ends))]
    chart.config(show_y_labels=False, show_dots=False, stroke=False, show_x_guides=True)
    chart.x_labels = ticks = round_ticks(min(ends), max(ends))
    chart.config(x_value_formatter=tick, xrange=(ticks[0], ticks[-1]))
    for name in legend or [""]:
        chart.add(name, [(0, 0)])

    def add_rows(root: Any) -> Any:
        for index, row in enumerate(rows):
            top = chart.view.height * index / len(rows)
            group = chart.svg.node(chart.nodes["plot"], class_=f"row {row.mark}")
            left, right = chart.view.x(ticks[0]), chart.view.width
            chart.svg.node(group, "text", x=left, y=top + 16).text = row.name
            chart.svg.node(group, "text", class_="figure", x=right, y=top + 16 + drop).text = row.figures
            draw(chart, group, index, top + 30 + drop)
        return root

    return to_svg(chart.add_xml_filter(add_rows))


def daily(title: str, amounts: Mapping[str, float], marked: str | None = None) -> str:
    """Dollars for each day, empty days included. Past half a year, for each week or longer.

    A line stands at the start of the `marked` day.
    """
    days = {date.fromisoformat(day): amount for day, amount in amounts.items()}
    first, span = min(days), (max(days) - min(days)).days + 1
    step = 1 if span <= _COLUMNS else 7 * ceil(span / _COLUMNS / 7)
    columns = [0.0] * ceil(span / step)
    for day, amount in days.items():
        columns[(day - first).days // step] += amount
    chart = new_chart("Bar", title if step == 1 else f"{title} (in sums of {step} days)", 320, [])
    chart.config(value_formatter=tick, show_minor_x_labels=False)
    chart.x_labels = [str(first + timedelta(step * index)) for index in range(len(columns))]
    chart.x_labels_major = chart.x_labels[:: 1 if len(columns) <= 4 else 7 * ceil(len(columns) / 28)]
    chart.add("spend", columns)
    ticks = round_ticks(0, max(columns) * (1.12 if marked else 1))  # the mark's label needs room
    chart.y_labels, chart.range = ticks, (0, ticks[-1])

    def add_mark(root: Any) -> Any:
        share = (date.fromisoformat(marked or "") - first).days / step / len(columns)
        x, group = chart.view.x(share), chart.svg.node(chart.nodes["plot"], class_="mark")
        chart.svg.node(group, "line", x1=x, x2=x, y1=0, y2=chart.view.height)
        side, offset = ("end", -6) if share > 0.5 else ("start", 6)
        chart.svg.node(group, "text", x=x + offset, y=18, class_=side).text = f"changed on {marked}"
        return root

    return to_svg(chart.add_xml_filter(add_mark) if marked else chart)


def plot(title: str, x: Scale, y: Scale, series: Points, *, dots: float = 0, lines: bool = True) -> str:
    chart = new_chart("XY", title, 380, list(series))
    chart.config(
        x_title=x.title, y_title=y.title, stroke=lines, show_dots=dots > 0, dots_size=dots, show_x_guides=True
    )
    chart.config(x_value_formatter=x.label, value_formatter=y.label)
    chart.x_labels, chart.y_labels = x.labels(), y.labels()
    if not y.ticks:
        chart.y_labels = round_ticks(0, max((b for points in series.values() for _, b in points), default=0))
        chart.range = 0, chart.y_labels[-1]
    for name, points in series.items():
        chart.add(shorten(printable(name), _LETTERS - 10), [(x.place(a), y.place(b)) for a, b in points])
    return to_svg(chart)


def new_chart(kind: str, title: str, height: int, legend: Sequence[str]) -> Any:
    """`height` is without the title and the legend, which take the lines that they need."""
    import pygal
    from pygal.style import Style

    sizes = ("label_font_size", "major_label_font_size", "legend_font_size", "title_font_size")
    style = Style(
        background="var(--paper)",
        plot_background="var(--paper)",
        foreground="var(--faint)",
        foreground_strong="var(--ink)",
        guide_stroke_color="var(--guide)",
        major_guide_stroke_color="var(--guide)",
        colors=_COLOURS,
        opacity=1,
        stroke_width=2.5,
        stroke_opacity=1,
        font_family="Helvetica, Arial, sans-serif",
        **dict.fromkeys(sizes, 16),
    )
    columns = max(min(len(legend), _LETTERS // (max(map(len, legend), default=0) + 10)), 1)
    css = files("harness.render").joinpath("chart.css").read_text("utf-8")
    return getattr(pygal, kind)(
        title=printable(title),
        style=style,
        css=["file://style.css", "file://graph.css", f"inline:{css}"],
        width=_WIDTH,
        height=height + 24 * (ceil(len(title) / 52) + ceil(len(legend) / columns)),
        explicit_size=True,
        js=[],
        no_prefix=True,
        legend_at_bottom=True,
        legend_at_bottom_columns=columns,
        show_legend=bool(legend),
        truncate_label=-1,
        truncate_legend=-1,
        max_scale=6,
        margin_right=30,
        margin_bottom=44 if len(legend) % columns else 20,  # pygal leaves no room for a last, short row
    )


def to_svg(chart: Any) -> str:
    # Without its script, pygal's hover data is dead weight.
    return re.sub(
        r"<script.*?</script>|<!--.*?-->|<desc.*?</desc>", "", chart.render(is_unicode=True), flags=re.DOTALL
    )
