"""A month's span, and the bot as it is now. Each review here costs a cent unless it says otherwise."""

import random

import pytest

from harness import api
from tests.support import TEST_BOOK, jsonl, write

MONDAY = 1_790_553_600  # 2026-09-28
WEEKS_A_MONTH = 365.25 / 12 / 7
BOOK = f"""{TEST_BOOK}
  half:
    rates: {{input: 2.5, read: 0.25, output: 12.5}}
    tiers: {{flex: 0.5}}
"""


def review(day, hour=10, tokens=1000, output=0, agents=("a", "b"), model="plain", **usage):
    usage = {"input_tokens": tokens, "output_tokens": output} | usage
    usage = {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0} | usage
    labels = {"review": f"{day}-{hour}", "model": model, "stop_reason": "end_turn", "usage": usage}
    return [labels | {"agent": agent, "timestamp": MONDAY + day * 86_400 + hour * 3600} for agent in agents]


def reviews(days, hours=(9, 15), **settings):
    return [row for day in days for hour in hours for row in review(day, hour, **settings)]


def working(days):
    return [day for day in days if day % 7 < 5]


def period(since, until):
    return {"since": since, "until": until}


def advise(rows, **flags):
    return api.advise(jsonl("log.jsonl", rows), prices=write("book.yaml", BOOK), **flags)


@pytest.mark.parametrize(
    ("rows", "flags", "span", "cents_a_week"),
    [
        (reviews(working(range(19))), {}, "3 weeks from 2026-09-28 to 2026-10-18", 10),
        (reviews(working(range(5))), {}, "week from 2026-09-28 to 2026-10-04", 10),
        (reviews(working([-99, *range(17)])), {}, "2 weeks from 2026-10-01 to 2026-10-14", 10),
        (reviews(range(19)), {}, "2 weeks from 2026-10-03 to 2026-10-16", 14),
        (reviews(range(30), [9]) + reviews(range(30, 58)), {}, "4 weeks from 2026-10-28 to 2026-11-24", 14),
        (review(0, 20) + reviews(range(1, 14), (8, 12, 20)), {}, "week from 2026-10-05 to 2026-10-11", 21),
        (reviews(range(7), (8, 12, 20)) + review(7, 8), {}, "week from 2026-09-28 to 2026-10-04", 21),
        (reviews(range(42)), {"since": "2026-10-05"}, "5 weeks from 2026-10-05 to 2026-11-08", 14),
        (reviews(range(14)), {"since": "2020-01-01"}, "2 weeks from 2026-09-28 to 2026-10-11", 14),
        # Days outside the log are not days with no spend.
        (reviews(range(7)), {"until": "2026-10-11"}, "week from 2026-09-28 to 2026-10-04", 14),
        (reviews(range(7)), {"since": "14d"}, "week from 2026-09-28 to 2026-10-04", 14),
        (reviews(range(14)), period("2026-01-01", "2026-12-31"), "2 weeks from 2026-09-28 to 2026-10-11", 14),
        (reviews(range(14)), period("2026-10-05", "2026-10-12"), "week from 2026-10-05 to 2026-10-11", 14),
        (reviews(range(5)), period("2026-09-01", "2026-10-05"), "week from 2026-09-28 to 2026-10-04", 10),
        (
            reviews([-99, *range(7)]),
            period("2026-08-01", "2026-10-04"),
            "week from 2026-09-28 to 2026-10-04",
            14,
        ),
        # Quiet days inside it are.
        (reviews([*range(7), 14]), {"until": "2026-10-11"}, "2 weeks from 2026-09-28 to 2026-10-11", 7),
        (reviews([-1, *range(7, 14)]), {"since": "2026-09-28"}, "2 weeks from 2026-09-28 to 2026-10-11", 7),
        (reviews(range(10)), period("2026-09-28", "2026-10-07"), "10 days from 2026-09-28 to 2026-10-07", 14),
        (
            reviews([-1, 3, 4, 20]),
            period("2026-09-28", "2026-10-11"),
            "14 days from 2026-09-28 to 2026-10-11",
            2,
        ),
    ],
)
def test_a_month_rests_on_whole_weeks_or_on_the_span_that_was_given(rows, flags, span, cents_a_week):
    result = advise(rows, **flags)
    assert str(result.bot.span) == f"the {span}"
    assert float(result.per_month) == pytest.approx(cents_a_week * WEEKS_A_MONTH / 100)
    assert result.bot.reviews_per_month == pytest.approx(cents_a_week * WEEKS_A_MONTH)


@pytest.mark.parametrize("days", [range(4), range(2, 8), [*range(14), 40, 41]])
def test_less_than_a_week_gives_no_month(days):
    assert advise(reviews(days)).per_month is None


@pytest.mark.parametrize("days_since", [2, 10])
@pytest.mark.parametrize(
    ("settings", "said", "cents"),
    [
        ({"model": "half"}, "the share of input on", 0.5),
        ({"agents": ["a"]}, "the share of reviews with the agent b went from 100% to 0%", 0.5),
        ({"tokens": 0, "cache_read_input_tokens": 1000}, "read from the cache went from 0% to 100%", 0.1),
    ],
)
def test_a_change_within_the_log_is_noticed_and_the_month_is_of_the_bot_since(
    days_since, settings, said, cents
):
    rows = reviews(range(21)) + review(21, 9) + review(21, 15, **settings)
    result = advise(rows + reviews(range(22, 22 + days_since), **settings))
    assert (result.bot.change.day, said in str(result.bot.change)) == ("2026-10-19", True)
    assert float(result.bill) == pytest.approx((1 + 2 * days_since) * cents / 100)
    assert float(result.per_month) == pytest.approx(14 * WEEKS_A_MONTH * cents / 100)


def test_the_last_of_several_changes_counts_even_if_it_undid_the_one_before():
    rows = reviews(range(60)) + reviews(range(60, 66), model="half") + reviews(range(66, 75))
    assert advise(rows).bot.change.day == "2026-12-03"


def test_a_long_log_places_the_change_to_the_review():
    hours = [n / 3 for n in range(60)]
    result = advise(reviews(range(13), hours) + reviews([13], hours, model="half"))
    assert len(result.bot.reviews) == 60


def test_a_period_with_both_ends_is_taken_whole():
    rows = reviews(range(7)) + reviews(range(7, 14), model="half")
    result = advise(rows, since="2026-09-28", until="2026-10-11")
    assert (result.bot.change, float(result.bill)) == (None, 0.21)


def test_other_traffic_at_weekends_is_no_change():
    rows = reviews(working(range(21))) + reviews(set(range(21)) - set(working(range(21))), model="half")
    assert advise(rows).bot.change is None


def test_a_noisy_bot_that_did_not_change_is_not_said_to_but_half_its_output_is_seen():
    def noisy(draw, days, output=1):
        return [
            row
            for day in days
            for hour in (9, 12, 15)
            for row in review(
                day,
                hour,
                round(draw.lognormvariate(9, 1)),
                round(output * draw.lognormvariate(6, 0.25)),
                draw.choice([["a"], ["a", "b"], ["a", "b", "c"]]),
                draw.choice(["plain", "plain", "plain", "half"]),
            )
        ]

    assert not any(advise(noisy(random.Random(seed), range(20))).bot.change for seed in range(12))
    draw = random.Random(0)
    change = advise(noisy(draw, range(14)) + noisy(draw, range(14, 19), 0.5)).bot.change
    assert (change.day, change.figure.subject) == ("2026-10-12", "the output tokens of a call")


def test_a_rare_kind_of_review_three_times_in_a_row_is_no_change():
    rare = [row for day in (5, 20, 31, 40, 41, 42) for row in review(day, 20, model="half")]
    assert advise(reviews(range(40)) + rare).bot.change is None
    first_ever = review(38, 20, model="half") + review(39, 20, model="half")
    assert advise(reviews(range(40)) + first_ever).bot.change is None


def pull_request(name, day, rounds, first=0, **settings):
    return [
        row | {"review": f"{name}@{number}"}
        for number in range(first, rounds)
        for row in review(day, 9 + number / 2, **settings)
    ]


def pull_requests(days, **settings):
    return [row for day in days for name in "ab" for row in pull_request(f"{name}{day}", day, 3, **settings)]


def earlier_change(rows):
    """The change that `audit --compare` finds before one more day of reviews."""
    log = jsonl("log.jsonl", rows + reviews([21]))
    return api.audit(log, prices=write("book.yaml", BOOK), compare="2026-10-19").review_costs.earlier_change


@pytest.mark.parametrize("unusual", [{"agents": "abc"}, {"tokens": 9000}, {"model": "half"}])
def test_many_rounds_of_one_unusual_pull_request_are_no_change(unusual):
    rows = pull_requests(range(20)) + pull_request("large", 20, 12, **unusual)
    assert advise(rows).bot.change is None
    assert earlier_change(rows) is None


def test_a_month_of_a_bot_that_never_changes(shared):
    assert api.advise(shared / "roles/calls.jsonl.gz").bot.change is None


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"model": "half"}, "the share of input on"),
        ({"agents": "aabb"}, "the calls in a review went from 2 to 4"),
        ({"tokens": 850}, "the cost of a typical review went from $0.0100 to $0.0085"),
    ],
)
def test_audit_and_advise_see_the_same_change(settings, said):
    rows = pull_requests(range(14)) + pull_requests(range(14, 21), **settings)
    change = advise(rows).bot.change
    assert (change.day, said in str(change)) == ("2026-10-12", True)
    assert earlier_change(rows) == change


def test_a_change_to_re_reviews_alone_is_seen():
    rows = pull_requests(range(14))
    for day in range(14, 21):
        rows += pull_request(day, day, 1) + pull_request(day, day, 3, first=1, model="half")
    assert advise(rows).bot.change.day == "2026-10-12"


def test_a_change_begins_with_the_first_review_that_shows_it_though_that_is_a_re_review():
    rows = pull_requests(range(14)) + pull_request("a13", 14, 3, first=1, model="half")
    rows = [row | {"review": row["review"] + "x" * (row["model"] == "half")} for row in rows]
    assert advise(rows + pull_requests(range(15, 19), model="half")).bot.change.day == "2026-10-12"
