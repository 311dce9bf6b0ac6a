"""`audit --compare`: the cost of a review on each side of a day, and spend over the same weekdays."""

import random
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.spend.review_costs import DatedReview, review_costs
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


def costing(dollars, pull_request=None):
    return DatedReview("", 0, pull_request, Subtotal(1, low=Decimal(dollars)))


@pytest.mark.parametrize(("before", "after"), [(80, 1), (80, 4), (40, 40)])
def test_the_interval_holds_the_true_saving_when_costs_have_a_long_tail(before, after):
    draw = random.Random(before + after)

    def costs(count, scale):
        return [costing(scale * draw.lognormvariate(0, 1)) for _ in range(count)]

    intervals = [review_costs(costs(before, 1), costs(after, 0.6)).saved for _ in range(300)]
    assert 0.91 < sum(low <= 0.4 <= high for low, high in intervals) / 300 < 0.99


def pushes(draw, count, scale):
    """The rounds of a pull request cost nearly the same."""
    sizes = [scale * draw.lognormvariate(0, 0.7) for _ in range(count)]
    return [
        costing(size * draw.uniform(0.9, 1.1), str(size))
        for size in sizes
        for _ in range(draw.choice([1, 1, 2, 3, 9]))
    ]


def test_the_rounds_of_a_pull_request_are_not_separate_evidence():
    draw = random.Random(0)
    alarms = sum(review_costs(pushes(draw, 40, 1), pushes(draw, 10, 1)).beyond_chance for _ in range(200))
    seen = sum(review_costs(pushes(draw, 40, 1), pushes(draw, 20, 0.4)).beyond_chance for _ in range(100))
    assert (alarms < 18, seen > 80) == (True, True)


UNKNOWN = {
    "no price": {"model": "unheard-of"},
    "no usage": {"usage": None, "type": "message"},
    "a placeholder": {"stop_reason": None},
}


@pytest.mark.parametrize("cause", UNKNOWN)
@pytest.mark.parametrize("days", [range(7), range(7, 14)])
def test_calls_of_unknown_cost_on_either_side_are_no_saving_and_no_cause(audit, cause, days):
    rows = weekdays(range(14), 100, hours=(9, 14, 20)) + review(13, 1, 20)
    for row in rows[1::2]:
        row |= UNKNOWN[cause] if (row["timestamp"] - MONDAY) // 86_400 in days else {}
    for flags in [], ["--compare", "2026-11-30"]:
        comparison = audit(rows, *flags, "--json").json["comparison"]
        costs = comparison["per_review"]
        assert (comparison["causes"], comparison["main_cause"], comparison["complete"]) == (None, None, False)
        assert (costs["saving"], costs["saving_per_month"], costs["beyond_chance"]) == (None, None, None)
    said = audit(rows, "--compare", "2026-11-30").said
    assert "so the saving is unknown" in said
    assert not any(claim in said for claim in ("% less", "% more", "fell", "rose"))


def test_a_move_of_every_call_to_a_model_with_no_price_is_not_a_bill_of_nothing(audit):
    rows = weekdays(range(7), 100) + [row | {"model": "unheard-of"} for row in weekdays(range(7, 14), 100)]
    said = audit(rows, "--compare", "2026-11-30").said
    assert "$1.00 before 2026-11-30 and an unknown amount since, so the saving is unknown" in said


def test_sub_agents_whose_files_are_missing_are_no_saving(audit):
    rows = []
    for row in weekdays(range(14), 100):
        rows.append(
            {"type": "assistant", "sessionId": row["review"], "timestamp": row["timestamp"], "message": row}
        )
    for row in rows[21::2]:
        row |= {"type": "user", "toolUseResult": {"agentId": row["sessionId"], "totalToolUseCount": 0}}
    comparison = audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]
    assert comparison["per_review"]["unknown_calls"] == {"before": 0, "after": 10}
    assert (comparison["per_review"]["saving"], comparison["causes"]) == (None, None)


@pytest.mark.parametrize(("cents", "tokens", "is_saving"), [(50, 1, True), (100, 1, False), (50, 900, None)])
def test_one_call_of_unknown_cost_among_hundreds_only_widens_the_interval(audit, cents, tokens, is_saving):
    hours = range(8, 20)
    rows = weekdays(range(7), 100, hours) + weekdays(range(7, 14), cents, hours)
    rows[-1] = review(11, tokens, 19, model="unheard-of")[1]
    costs = audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]["per_review"]
    assert (costs["beyond_chance"], costs["complete"]) == (is_saving, False)


def test_a_saving_that_one_unknown_call_could_account_for_is_not_beyond_chance(audit):
    rows = weekdays(range(7), 200, range(8, 20)) + weekdays(range(7, 14), 199, range(8, 20))
    unknown = review(11, 1, 19, model="unheard-of")[:1]
    for more, is_saving in ([], True), (unknown, False):
        costs = audit(rows + more, "--compare", "2026-11-30", "--json").json["comparison"]["per_review"]
        assert (costs["saving"], costs["beyond_chance"]) == ("0.01", is_saving)


def test_calls_that_were_turned_away_for_nothing_do_not_hide_the_causes(audit):
    error = {"type": "error", "error": {"type": "rate_limit_error"}, "timestamp": MONDAY + 8 * 86_400}
    rows = weekdays(range(7), 100) + weekdays(range(7, 14), 90) + [error | {"review": "8-9"}] * 9
    comparison = audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]
    assert (comparison["main_cause"], comparison["per_review"]["saving"]) == ("prompt_size", "0.1")


def test_reviews_that_ran_out_of_credit_are_not_cheap_reviews(audit):
    error = {"type": "error", "error": {"type": "invalid_request_error"}}
    failed = [error | {"review": f"failed-{n}", "timestamp": MONDAY + 9 * 86_400 + n} for n in range(10)]
    rows = weekdays(range(14), 100) + failed
    comparison = audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]
    assert (comparison["per_review"]["after"], comparison["reviews_turned_away"]) == ("1", 10)
    assert "leaves out 10 reviews in which every call" in audit(rows, "--compare", "2026-11-30").said


def of_no_review(rows):
    return [{key: row[key] for key in row if key != "review"} for row in rows]


@pytest.mark.parametrize(("days", "daily"), [(range(7, 14), ("0", "1")), (range(7), ("1", "0"))])
def test_calls_that_stop_or_begin_to_name_their_review_are_no_change_in_its_cost(audit, days, daily):
    unchanged = weekdays(set(range(14)) - set(days), 100)
    rows = unchanged + weekdays(days, 100)[::2] + of_no_review(weekdays(days, 100)[1::2])
    costs = audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]["per_review"]
    assert (costs["saving"], costs["saving_per_month"], costs["beyond_chance"]) == (None, None, None)
    assert tuple(costs["outside_reviews"].values()) == daily
    assert "Calls that name no review went from" in audit(rows, "--compare", "2026-11-30").said


@pytest.mark.parametrize(("before", "after"), [(1000, 1500), (2, 20), (100, 0)])
def test_other_calls_that_vary_or_are_few_or_fall_too_do_not_hide_a_saving(audit, before, after):
    others = weekdays(range(7), before, [11]) + weekdays(range(7, 14), after, [11])
    rows = weekdays(range(7), 100) + weekdays(range(7, 14), 50) + of_no_review(others)
    costs = audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]["per_review"]
    assert (costs["saving"], costs["outside_reviews"]) == ("0.5", None)


def test_fewer_calls_in_each_review_are_told_from_fewer_reviews(audit):
    def week_two(rows):
        rows = weekdays(range(7), 100, (8, 10, 12, 14)) + rows
        comparison = audit(rows, "--compare", "2026-11-30", "--json").json["comparison"]
        assert comparison["main_cause"] == "calls"
        return comparison["causes_of_calls"], audit(rows, "--compare", "2026-11-30").said

    parts, said = week_two(weekdays(range(7, 12), 100, (8, 10, 12, 14))[::2])
    assert parts == {"reviews": "0", "calls_per_review": "-10"}
    assert "on 2026-11-30: the calls in a review went from 2 to 1, which accounts for -$10.00." in said
    assert "not traffic: the number of reviews stayed at 20." in said
    parts, said = week_two(weekdays(range(7, 12), 100, (8, 14)))
    assert parts == {"reviews": "-10", "calls_per_review": "0"}
    assert "the number of reviews went from 20 to 10, which" in said
    # Ten reviews fewer, of 1.5 calls on average, and one call fewer in 15, at 50 cents a call.
    assert week_two(weekdays(range(7, 12), 100, (8, 14))[::2])[0] == {
        "reviews": "-7.5",
        "calls_per_review": "-7.5",
    }


def test_fewer_rounds_of_as_many_pull_requests_are_said_to_be_that(audit):
    rows = [
        row
        for day in range(14)
        for hour in ((9, 14) if day < 7 else (14,))
        for row in review(day, 100, hour, f"{day}@{hour}")
    ]
    assert "reviews went from 14 to 7 (pull requests stayed at 7)" in audit(rows).said


def test_a_log_that_names_no_review_is_told_how_to(audit):
    rows = of_no_review(weekdays(range(9), 10))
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


def test_a_busy_last_day_is_not_a_step(audit):
    rows = [row for day in range(14) for hour in range(19) for row in review(day, 10, hour)]
    rows += [row for hour in range(6) for row in review(13, 10, hour, f"more-{hour}")]
    assert "The main cause: the number of reviews went from 133 to 139" in audit(rows).said
    assert audit(rows, "--json").json["comparison"]["began"] is None


@pytest.mark.parametrize("what", ["reviews", "cents"])
def test_noise_gets_no_day_and_a_step_in_it_gets_its_own(audit, what):
    draw = random.Random(1)

    def began(factor):
        rows = []
        for day in range(14):
            level = round(draw.gauss(10, 1) * (factor if day >= 10 else 1))
            count, cents = (level, 10) if what == "reviews" else (2, level)
            rows += [row for n in range(count) for row in review(day, cents, 12, f"{day}-{n}")]
        return audit(rows, "--json").json["comparison"]["began"]

    assert {began(1) for _ in range(10)} == {None}
    assert began(4) == "2026-12-03"
