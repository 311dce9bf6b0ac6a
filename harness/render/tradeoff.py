"""A chart of what each choice costs against what it keeps, with its bounds and the line to clear."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.render.charts import new_chart, round_ticks, tick, to_svg
from harness.support.text import printable, shorten

_COLOURS = {"keeps": "var(--best)", "loses": "var(--today)", "today": "var(--ink)"}
_LETTER, _LINE, _OVERHANG = 8.6, 19, 25  # pixels
_HIGHEST = 2.0  # a wider bound is cut off, so that it does not flatten the rest


class TradeoffPoint(NamedTuple):
    name: str
    cost: float
    share: float
    low: float | None
    high: float | None
    verdict: str


class _Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlap(self, other: "_Box") -> float:
        across = min(self.right, other.right) - max(self.left, other.left)
        down = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(across, 0) * max(down, 0)


def tradeoff(title: str, choices: Sequence[TradeoffPoint], margin: float) -> str:
    chart = new_chart("XY", title, 360, [])
    costs = round_ticks(0, max(choice.cost for choice in choices) * 1.1)
    highest = max(max(choice.share, min(choice.high or 0, _HIGHEST)) for choice in choices) * 1.05
    step = 0.25 if highest <= 1.5 else round_ticks(0, highest)[1]
    shares = [n * step for n in range(int(highest / step) + 2)]
    chart.config(x_title="cost of a review", y_title="findings kept", show_dots=False, stroke=False)
    chart.config(
        x_value_formatter=tick, value_formatter="{:.0%}".format, xrange=(0, costs[-1]), range=(0, shares[-1])
    )
    chart.x_labels, chart.y_labels = costs, shares
    chart.add("", [(0, 0)])

    def draw(root: Any) -> Any:
        view, group = chart.view, chart.svg.node(chart.nodes["plot"])

        def node(tag: str, style: str, **place: float) -> Any:
            return chart.svg.node(group, tag, style=style, **place)

        def label(
            text: str, colour: str, spots: list[tuple[float, float, int]], weight: str = "bold"
        ) -> None:
            """At the first spot that is free. Each is a point, and the side of it that the text is on."""
            width = len(text) * _LETTER
            boxes = [
                _Box(x - width * (side < 0), y - 10, x + width * (side > 0), y + 9) for x, y, side in spots
            ]
            box = min(boxes, key=lambda each: sum(map(each.overlap, taken)))
            taken.append(box)
            ends = spots[boxes.index(box)][2] < 0
            font = f"font:{weight} 16px Helvetica,Arial,sans-serif;text-anchor:{'end' if ends else 'start'}"
            halo = "stroke:var(--paper);stroke-width:4;paint-order:stroke"
            node(
                "text", f"fill:{colour};{font};{halo}", x=box.right if ends else box.left, y=box.top + 15
            ).text = text

        left, right, line = view.x(0), view.x(costs[-1]), view.y(margin)
        taken = [
            _Box(-999, -999, left, 999),
            _Box(right + _OVERHANG, -999, 9999, 999),
            _Box(0, view.y(0), 9999, 999),
        ]
        taken.append(_Box(left, line - 1, right, line + 1))
        node(
            "line",
            "stroke:var(--faint);stroke-width:2;stroke-dasharray:6 5",
            x1=left,
            x2=right,
            y1=line,
            y2=line,
        )
        for choice in choices:
            x, y, colour = (
                view.x(choice.cost),
                view.y(choice.share),
                _COLOURS.get(choice.verdict, "var(--faint)"),
            )
            top, bottom = (
                view.y(min(choice.share if end is None else end, shares[-1]))
                for end in (choice.high, choice.low)
            )
            node(
                "rect", f"fill:{colour};fill-opacity:.35", x=x - 5, y=top, width=10, height=bottom - top, rx=5
            )
            node("circle", f"fill:{colour}", cx=x, cy=y, r=7)
            taken.append(_Box(x - 8, min(top, y - 8), x + 8, max(bottom, y + 8)))
        for choice in reversed(choices):
            x, y = view.x(choice.cost), view.y(choice.share)
            half = len(choice.name[:28]) * _LETTER / 2
            middle = min(max(x, left + half), right + _OVERHANG - half)  # over or under its own dot
            spots = [(x + 12 * side, y, side) for side in (1, -1)]
            spots += [(middle - half, y + _LINE * row, 1) for row in (-1, 1, -2, 2)]
            label(shorten(printable(choice.name), 28), _COLOURS.get(choice.verdict, "var(--faint)"), spots)
        spots = [(x, line + down, side) for down in (12, -12) for x, side in ((right, -1), (left + 6, 1))]
        label(f"{margin * 100:.4g}% is needed", "var(--faint)", spots, "normal")
        return root

    return to_svg(chart.add_xml_filter(draw))
