"""The verdict on one variant, with values worked out by hand, and quick runs of its simulation."""

import pytest

from benchmarks.simulated_runs import SimulatedBot
from benchmarks.verdicts import MARGIN, passes_and_cost, real_bots
from harness.commands.compare.bounds import kept
from harness.commands.compare.plan import PlanFacts, changes_needed, plan_of
from harness.commands.compare.rule import LookAt, Standard, allowed_error, end_error, judge
from harness.commands.compare.so_far import largest_quarter
from harness.commands.compare.tally import CRITICAL, LARGE, SERIOUS, ChangeTally, GroupKey, Matched, tally
from harness.ledger.comparison import LastLook
from harness.quality.findings import BotFinding
from harness.support.stats import t_quantile

AT_THE_END, IN_MID_RUN = LookAt(1, 0.03, True), LookAt(1, None, True)
DOCS = GroupKey("role", "docs")


def tallies(changes, variant=4, findings=None, group=None, counts=(0, 0)):
    """Today's bot matches 4 in each change. The first has the group's counts, the variant's and today's."""
    alike = [
        ChangeTally(str(n), variant, 4, {}, variant if findings is None else findings, 4)
        for n in range(changes)
    ]
    return [alike[0]._replace(groups={group: [*counts, max(counts)]} if group else {}), *alike[1:]]


@pytest.mark.parametrize(
    ("tail", "freedom", "value"),
    [(0.025, 1, 12.706), (0.05, 4, 2.132), (0.001, 19, 3.579), (0.005, 120, 2.617)],
)
def test_t_agrees_with_the_published_table(tail, freedom, value):
    assert t_quantile(tail, freedom) == pytest.approx(value, abs=0.0005)


def test_the_bounds_worked_by_hand():
    # Residuals from a ratio of 0.75 are 1, -2, 1.5 and -0.5, so the variance is 2.5; t for 5% and 3 is 2.353.
    # Their skew is -0.237, which adds 0.239 to t on the low side.
    low, high = kept([4, 1, 3, 1], [4, 4, 2, 2], 0.15).bounds(0.05)
    assert (low, high) == pytest.approx((0.75 - 0.683, 0.75 + 0.620), abs=0.001)
    # With no spread the floor holds: the root of 0.15 * 0.85 / 10, times 1.973.
    assert kept([1] * 10, [1] * 10, 0.15).bounds(0.04)[0] == pytest.approx(0.777, abs=0.001)


@pytest.mark.parametrize(
    ("changes", "findings", "look", "error"),
    [
        (50, 200, IN_MID_RUN, 0.00621),  # x is 1, so z is 2.5
        (50, 900, IN_MID_RUN, 0.00621),  # only four findings a change count
        (50, 50, IN_MID_RUN, 0.000889),  # x is 0.25, so z is 3.125
        (50, 200, LookAt(4, None, True), 0.001333),  # z is twice the root of 2.2556
        (50, 200, LookAt(2, 0.03, True), 0.015),
        (10, 0, IN_MID_RUN, 2.867e-7),  # z is at most 5
    ],
)
def test_the_error_of_a_look(changes, findings, look, error):
    assert allowed_error(changes, findings, look) == pytest.approx(error, rel=0.002)


def test_each_end_error_is_given_once():
    short, full = LastLook(changes=12, error=0.01), LastLook(changes=40, error=0.03)
    assert [end_error([], 29), end_error([], 30)] == [0.01, 0.03]
    assert [end_error([short], 20), end_error([short], 40), end_error([short, full], 80)] == [0, 0.03, 0]


@pytest.mark.parametrize(
    ("group", "counts", "verdict", "falls_short"),
    [
        (SERIOUS, (15, 20), "keeps", False),
        (SERIOUS, (14.5, 20), "undecided", False),
        (SERIOUS, (5, 20), "loses", True),
        (SERIOUS, (0, 9), "undecided", False),  # too few to be lost
        (CRITICAL, (2, 3), "undecided", False),
        (CRITICAL, (2.5, 10), "loses", True),
        (LARGE, (29, 40), "undecided", False),
        (DOCS, (5, 10), "keeps", False),
        (DOCS, (0, 1.5), "keeps", False),
        (DOCS, (0.5, 2), "undecided", False),
        (DOCS, (2, 10), "undecided", True),
    ],
)
def test_each_group_must_hold(group, counts, verdict, falls_short):
    judged = judge(tallies(60, group=group, counts=counts), Standard(), LookAt(1, 0.03, False))
    assert (judged.verdict, judged.falls_short) == (verdict, falls_short)


def test_a_role_that_may_be_lost_and_a_wide_margin_ease_the_groups():
    without_docs = tallies(60, group=DOCS, counts=(0, 10))
    assert judge(without_docs, Standard(may_lose=frozenset(["docs"])), AT_THE_END).verdict == "keeps"
    assert judge(tallies(60, group=SERIOUS, counts=(12, 20)), Standard(0.4), AT_THE_END).verdict == "keeps"


@pytest.mark.parametrize(("serious", "verdict"), [(9, "undecided"), (10, "keeps")])
def test_a_run_stops_early_only_with_ten_serious_findings(serious, verdict):
    so_far = tallies(60, group=SERIOUS, counts=(serious, serious))
    assert (judge(so_far, Standard(), IN_MID_RUN).verdict, judge(so_far, Standard(), AT_THE_END).verdict) == (
        verdict,
        "keeps",
    )


@pytest.mark.parametrize(
    ("changes", "variant", "findings", "can_differ", "verdict", "falls_short"),
    [
        # The spread is 0.357, and t for 1% and 20 changes is 2.539: the upper bound is 0.203 over the share.
        (20, 2.5, 2.5, True, "loses", True),
        (20, 2.5, 3.6, True, "differs", True),
        (20, 2.5, 3.6, False, "loses", True),
        # It is futile under 1 - 0.075 - 2 * (0.1275 / 20) / 0.15, which is 0.84.
        (20, 3.3, 3.3, True, "undecided", True),
        (20, 3.4, 3.4, True, "undecided", False),
        (19, 3.3, 3.3, True, "undecided", False),
    ],
)
def test_falling_short(changes, variant, findings, can_differ, verdict, falls_short):
    judged = judge(tallies(changes, variant, findings), Standard(), LookAt(1, None, can_differ))
    assert (judged.verdict, judged.falls_short) == (verdict, falls_short)


def test_a_finding_with_no_label_takes_that_of_todays_match_or_else_the_variants():
    plain, low, high = BotFinding(), BotFinding(severity="nit"), BotFinding(severity="P1", roles=("docs",))
    way = Matched(
        [low, plain, plain, plain], [high, high, low], [high] * 3, {0: 0, 1: 1, 2: 2}, {0: 0, 2: 1, 3: 2}
    )
    groups = tally("a", [way], large=False).groups
    assert (groups[SERIOUS], groups[DOCS]) == ([1, 1, 2], [3, 3, 4])


def test_the_large_changes_are_the_top_quarter():
    assert largest_quarter(dict(zip("abcdefgh", range(8), strict=True))) == {"g", "h"}
    assert largest_quarter(dict.fromkeys("abcdefgh", 5)) == set()


def test_the_plan_worked_by_hand():
    # With 3 findings in each of 85 changes y is 1.5: the chance is 2.25 / 3.25, after 85 / 1.25 changes.
    plan = plan_of(PlanFacts(planned=100, max_loss=0.15, cost_per_change=2, cap=171))
    assert (plan.most_changes, plan.changes, plan.cost, round(plan.chance, 3)) == (85, 68, 136, 0.692)
    assert plan_of(PlanFacts(100, 0.15, findings=9, is_posted=True)).chance == 0.8
    assert plan_of(PlanFacts(100, 0.15, is_another_model=True)).chance == 0.3
    assert [changes_needed(*each) for each in ((20, 9, 0.15), (60, 4, 0.15), (20, 1.2, 0.3))] == [80, 120, 70]


@pytest.mark.parametrize(
    ("bot", "least", "most"),
    [
        (SimulatedBot(), 0.7, 1),
        (SimulatedBot(keeps_reviews=MARGIN), 0, 0.1),
        (SimulatedBot(keeps_serious=0), 0, 0),
    ],
)
def test_simulated_runs(bot, least, most):
    """A quick version of `python -m benchmarks verdicts`."""
    assert least <= passes_and_cost(bot, [100], 30)[0] <= most


def test_a_real_bot_under_the_margin_seldom_passes(shared):
    verdicts = real_bots(most=5)["under"]
    assert len(verdicts) > 10 and verdicts.count("keeps") <= 0.05 * len(verdicts)
