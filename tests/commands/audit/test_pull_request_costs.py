"""`audit --compare`: what a pull request cost, when the reviews for each changed."""

import random
from decimal import Decimal
from types import SimpleNamespace

import pytest

from harness.logs.pull_requests import PullRequests
from harness.spend.review_costs import DatedReview, review_costs, with_pull_requests
from harness.spend.subtotals import Subtotal
from tests.commands.audit.test_change import review


def pushed(days, rounds, **more):
    """A pull request a day, whose reviews cost 10 cents each. It has each number of `rounds` in turn."""
    return [
        row
        for day in days
        for push in range(rounds[day % len(rounds)])
        for row in review(day, 10, 9 + push, f"{day}@{push}", **more)
    ]


def test_fewer_re_reviews_lead_with_the_cost_of_a_pull_request(audit):
    rows = pushed(range(14), [2, 3]) + pushed(range(14, 28), [1])
    said = audit(rows, "--compare", "2026-12-07").said
    lead = "A pull request cost $0.250 before 2026-12-07 and $0.100 since: 60% less. That is beyond chance"
    assert said.index(lead) < said.index("went from 2.5 to 1.0. A review cost $0.100")
    costs = audit(rows, "--compare", "2026-12-07", "--json").json["comparison"]["per_pull_request"]
    assert Decimal(costs["saving_low"]) < Decimal(costs["saving"]) == Decimal("0.15")
    assert float(costs["saving_per_month"]) == pytest.approx(0.15 * 30.4, rel=0.02)
    assert (costs["pull_requests"], costs["rounds_changed"]) == ({"before": 14, "after": 14}, True)


def test_as_many_rounds_leave_the_review_in_the_lead(audit):
    assert "A pull request cost" not in audit(pushed(range(28), [1, 2, 4]), "--compare", "2026-12-07").said


def test_pull_requests_of_unknown_cost_are_no_saving(audit):
    rows = pushed(range(14), [2, 3]) + pushed(range(14, 28), [1], model="unlisted")
    costs = audit(rows, "--compare", "2026-12-07", "--json").json["comparison"]["per_pull_request"]
    assert (costs["saving"], costs["beyond_chance"]) == (None, None)


@pytest.mark.parametrize(("days", "again", "saved"), [(2, 0.6, 0), (14, 0.6, 0), (14, 0, 0.6)])
def test_the_interval_holds_the_truth_when_pull_requests_span_days(days, again, saved):
    """Another round follows 60% of reviews, so there are 2.5. For pull requests since day 28, `again`."""
    draw, log = random.Random(days), SimpleNamespace(pull_requests=PullRequests(), gaps=[])

    def compared():
        reviews = []
        for number in range(3 * (28 + days)):
            at, cost, odds = number / 3, Subtotal(1, low=Decimal(draw.lognormvariate(0, 0.7))), 1
            while at < 28 + days and draw.random() < odds:
                reviews.append(DatedReview(f"{number}@{at}", at, str(number), cost))
                at += draw.expovariate(2)
                odds = 0.6 if at < 28 else again
        sides = ([one for one in reviews if (one.start >= 28) == since] for since in (False, True))
        return with_pull_requests(review_costs(*sides), reviews, log, None).per_pull_request.saved

    assert sum(low <= saved <= high for low, high in (compared() for _ in range(150))) / 150 > 0.91
