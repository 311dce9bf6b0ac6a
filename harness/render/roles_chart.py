"""Each role's cost to the left of an axis, and the findings that it alone made to the right."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.render.charts import new_chart, to_svg
from harness.support.text import printable, shorten

_ROW = 50  # pixels
_BAR = 14
_LONGEST_BAR = 0.21  # of the chart's width, which leaves room for its figure
_GAP = 6  # pixels between a bar and its figure
_NAME_LETTERS = 36
_LEGEND = ("cost", "own findings", "own and serious")  # each takes the next of the chart's colours


class RoleBar(NamedTuple):
    name: str
    cost: float
    cost_text: str
    own: int
    own_serious: int
    may_go: bool


def cost_against_findings(title: str, bars: Sequence[RoleBar]) -> str:
    chart = new_chart("XY", title, 50 + len(bars) * _ROW, _LEGEND)
    chart.config(show_x_labels=False, show_y_labels=False, show_dots=False, stroke=False)
    for name in _LEGEND:
        chart.add(name, [(0, 0)])
    most_cost = max(bar.cost for bar in bars) or 1
    most_own = max(bar.own for bar in bars) or 1

    def add_row(bar: RoleBar, top: float) -> None:
        node, middle = chart.svg.node, chart.view.width / 2
        longest = chart.view.width * _LONGEST_BAR
        group = node(chart.nodes["plot"], class_="row recommended" if bar.may_go else "row")
        name = shorten(printable(bar.name), _NAME_LETTERS) + (" (test without it)" if bar.may_go else "")
        node(group, "text", {"text-anchor": "middle"}, x=middle, y=top + 18).text = name
        cost = longest * bar.cost / most_cost
        own = longest * bar.own / most_own
        serious = longest * bar.own_serious / most_own
        for colour, left, width in zip(
            chart.style.colors,
            (middle - 1 - cost, middle + 1, middle + 1),
            (cost, own, serious),
            strict=False,
        ):
            node(group, "rect", class_="part", fill=colour, x=left, y=top + 25, width=width, height=_BAR)
        node(group, "text", class_="figure", x=middle - cost - _GAP, y=top + 38).text = bar.cost_text
        counts = f"{bar.own:,}" + (f" ({bar.own_serious:,} serious)" if bar.own_serious else "")
        node(group, "text", x=middle + own + _GAP, y=top + 38).text = counts

    def add_rows(root: Any) -> Any:
        for index, bar in enumerate(bars):
            add_row(bar, chart.view.height * index / len(bars))
        return root

    return to_svg(chart.add_xml_filter(add_rows))
