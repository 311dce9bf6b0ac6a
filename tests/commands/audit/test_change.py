"""`audit --compare`: the cost of a review on each side of a day, and spend over the same weekdays."""

import random
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.spend.change import review_costs
from harness.spend.subtotals import Subtotal

MONDAY = 1_795_392_000  # 2026-11-23


def review(day, cents, hour=10, name=None, **more):
    """Two calls that cost so many cents together."""
    usage = {"input_tokens": cents * 1000, "output_tokens": 0}
    usage |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
    labels = {"review": name or f"{day}-{hour}", "model": "plain", "stop_reason": "end_turn"}
    return [
        labels | {"timestamp": MONDAY + day * 86_400 + hour * 3600 + n, "usage": usage} | more for n in (0, 9)
    ]


def weekdays(days, cents, hours=(9, 14)):
    return [row for day in days if day % 7 < 5 for hour in hours for row in review(day, cents, hour)]


def periods(comparison):
    return [(side["first"][5:], side["last"][5:]) for side in comparison["periods"].values()]


@pytest.mark.parametrize(("days", "last"), [(1, "12-07"), (3, "12-09")])
def test_a_saving_shipped_on_a_monday_shows_from_the_day_after(audit, days, last):
    rows = weekdays(range(14), 100) + weekdays(range(14, 14 + days), 60)
    comparison = audit(rows, "--compare", "2026-12-07", "--json").json["comparison"]
    costs = comparison["per_review"]
    assert (costs["before"], costs["after"], costs["beyond_chance"]) == ("1", "0.6", True)
    assert costs["reviews"] == {"before": 20, "after": 2 * days}
    assert (periods(comparison)[1], comparison["causes"]["calls"]) == (("12-07", last), "0")
    said = audit(rows, "--compare", "2026-12-07").said
    assert said.index("A review cost $1.00 before 2026-12-07 and $0.600 since: 40% less.") < said.index(
        "Total"
    )
    assert "Spend fell 40%" in said


def test_a_longer_period_takes_whole_weeks_back_and_only_days_that_the_log_has(audit):
    def compared(rows):
        return periods(audit(rows, "--compare", "2026-12-07", "--json").json["comparison"])

    assert compared(weekdays(range(24), 9)) == [("11-23", "12-02"), ("12-07", "12-16")]
    assert compared(weekdays(range(7, 33), 9)) == [("11-30", "12-06"), ("12-07", "12-13")]


def test_with_no_weekday_on_both_sides_spend_is_not_said_to_move(audit):
    ran = audit(weekdays(range(2), 100) + weekdays([2], 50), "--compare", "2026-11-25")
    assert "50% less" in ran.said and "too short to compare the same weekdays" in ran.said
    assert "Spend fell" not in ran.said


def test_a_first_day_that_is_cut_short_is_left_out(audit):
    hours = (8, 10, 13, 15, 17)
    rows = review(0, 10, 17) + weekdays(range(1, 10), 10, hours)
    data = audit(rows, "--compare", "2026-11-30", "--json").json
    assert periods(data["comparison"]) == [("11-24", "11-25"), ("12-01", "12-02")]
    assert data["comparison"]["before"] == data["comparison"]["after"]
    assert any("leaves out 2026-11-23" in note for note in data["notes"])


def test_a_day_that_holds_the_change_is_on_neither_side(audit):
    rows = weekdays(range(8), 100) + review(8, 100, 9) + review(8, 50, 14) + weekdays([9, 10], 50)
    costs = audit(rows, "--compare", "2026-12-01T12:00", "--json").json["comparison"]["per_review"]
    assert (costs["before"], costs["after"]) == ("1", "0.5")


def test_an_earlier_saving_is_not_counted_again(audit):
    rows = weekdays(range(7), 200) + weekdays(range(7, 21), 100) + weekdays([21], 90)
    assert audit(rows, "--compare", "2026-12-14", "--json").json["comparison"]["per_review"]["before"] == "1"


def test_noise_is_not_a_saving(audit):
    cents = [40, 160, 70, 130, 100, 100, 20, 180, 60, 140, 50, 110]
    rows = [row for day, cost in enumerate(cents) for row in review(day, cost)]
    assert "20% less. That could be chance" in audit(rows, "--compare", "2026-12-03").said
    costs = audit(rows, "--compare", "2026-12-03", "--json").json["comparison"]["per_review"]
    assert Decimal(costs["saving_low"]) < 0 < Decimal(costs["saving"]) < Decimal(costs["saving_high"])
    assert "cannot tell a change from chance" in audit(rows[:4], "--compare", "2026-11-24").said


@pytest.mark.parametrize(("before", "after"), [(80, 1), (80, 4), (40, 40)])
def test_the_interval_holds_the_true_saving_when_costs_have_a_long_tail(before, after):
    draw = random.Random(before + after)

    def costs(count, scale):
        return [Subtotal(1, low=Decimal(scale * draw.lognormvariate(0, 1))) for _ in range(count)]

    intervals = [review_costs(costs(before, 1), costs(after, 0.6)).saved for _ in range(300)]
    assert 0.91 < sum(low <= 0.4 <= high for low, high in intervals) / 300 < 0.99


def test_unknown_costs_are_compared_as_floors_and_say_so(audit):
    rows = weekdays(range(7), 100) + weekdays([7], 50) + review(7, 9, 9, model="unheard-of")
    ran = audit(rows, "--compare", "2026-11-30")
    assert "at least $1.00 before 2026-11-30 and at least $0.500 since" in ran.said
    assert "only the known part" in ran.said
    assert (
        audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]["per_review"]["complete"] is False
    )


def test_a_log_that_names_no_review_is_told_how_to(audit):
    rows = [{key: row[key] for key in row if key != "review"} for row in weekdays(range(9), 10)]
    assert "--field review=KEY" in audit(rows, "--compare", "2026-11-30").said


def test_the_chart_marks_the_day(audit):
    audit(weekdays(range(10), 10), "--compare", "2026-11-30", "--out", "out")
    svg = ElementTree.fromstring(Path("out/audit-days.svg").read_text())
    line, label = next(node for node in svg.iter() if node.get("class") == "mark")
    bars = [float(node.get("x")) for node in svg.iter() if "rect" in node.get("class", "").split()]
    assert label.text == "changed on 2026-11-30"
    assert bars[6] < float(line.get("x1")) <= bars[7]


def test_two_weeks_whose_first_day_is_cut_short_compare_six_days(audit):
    rows = review(0, 10, 17) + [
        row for day in range(1, 14) for hour in (8, 13, 17) for row in review(day, 10, hour)
    ]
    comparison = audit(rows, "--json").json["comparison"]
    assert (periods(comparison), comparison["causes"]["calls"]) == (
        [("11-24", "11-29"), ("12-01", "12-06")],
        "0",
    )
