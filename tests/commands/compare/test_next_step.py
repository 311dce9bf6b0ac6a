"""Whole runs without any process: each review is made up when `next_step` asks for it."""

from collections import Counter
from decimal import Decimal

import pytest
from msgspec.structs import replace

from harness.commands.compare.next_step import DueReview, StartReviews, StopRun, next_step
from harness.commands.compare.reviewers import Asked, Reference, Reviewer, VariantReview
from harness.commands.compare.rule import Standard
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.standings import standings
from harness.quality.findings import BotFinding, prepared


def finds(count, cost="1", **more):
    def review(change):
        words = ("".join(chr(97 + int(digit)) for digit in f"{change:03}{n}") for n in range(count))
        findings = prepared(BotFinding(text=word) for word in words)
        return VariantReview(findings, Decimal(cost), **{"asked": (Asked("m", None),)} | more)

    return review


def fails_on(changes, ending="failed"):
    return lambda change: VariantReview([], None, ending, "oops") if change in changes else finds(4)(change)


def run(variants, today=finds(4), planned=60, standard=Standard()):  # noqa: B008
    """How many changes each reviewed, and why the run stopped."""
    scripts = {"today": today, "second": finds(4), **variants}
    reviewers = {name: Reviewer(name, {}, name, runs=True) for name in scripts}
    first, second, *others = reviewers.values()
    sizes, done = {str(n): 1 for n in range(planned)}, Counter()
    while True:
        so_far = ReviewsSoFar(
            sizes=sizes, today=first, reference=Reference("rerun", second, ""), variants=others
        )
        step = next_step(so_far, standard, room=len(scripts) if others[0].reviews else 1)
        if isinstance(step, StopRun):
            return done, step.trouble
        changes = step.reviews[0].change
        for name, change in (each for each in step.reviews if each.change == changes):
            done[name] += 1
            reviewers[name].reviews[change] = replace(scripts[name](int(change)), number=done.total())


def test_an_equal_variant_ends_the_run_once_it_keeps():
    # At 40 changes z is 2.516 and t is 2.64, so the bound is 1 - 2.64 * 0.357 / root(40), or 0.851.
    assert run({"cheap": finds(4, "0.5")}) == ({"today": 40, "second": 40, "cheap": 40}, None)


def test_the_cheapest_goes_on_alone_and_the_next_only_once_it_is_stopped():
    variants = {"fair": finds(4, "0.7"), "poor": finds(1, "0.1"), "cheap": finds(4, "0.5")}
    done, _ = run(variants)
    assert (done["poor"], done["fair"]) == (10, 10) and 40 < done["cheap"] == done["today"] < 60


def test_a_gate_runs_every_variant_to_its_verdict():
    done, _ = run({"fair": finds(4, "0.7"), "cheap": finds(4, "0.5")}, standard=Standard(gated=True))
    assert 40 < done["fair"] == done["cheap"] < 60


@pytest.mark.parametrize(("findings", "changes"), [(4, 10), (1, 12)])
def test_the_run_ends_once_30_of_todays_findings_have_matched_nothing(findings, changes):
    """They are counted as the mean of its two runs, and the second makes four."""

    def unrelated(change):
        return finds(findings)(change + 500)

    done, _ = run({"cheap": finds(4, "0.5")}, today=unrelated)
    assert done["today"] == changes


def test_todays_bot_does_not_go_on_alone():
    assert run({"poor": finds(1, "0.1")}) == ({"today": 10, "second": 10, "poor": 10}, None)


@pytest.mark.parametrize(("failed", "stops"), [((3, 6), False), ((3, 6, 9), True)])
def test_the_run_stops_once_over_a_tenth_is_sure_to_be_left_out(failed, stops):
    done, trouble = run({"cheap": finds(4, "0.5")}, fails_on(failed), planned=20)
    assert (done["today"], bool(trouble and "Over a tenth" in trouble.why)) == (10 if stops else 20, stops)


@pytest.mark.parametrize(("unread", "stops"), [((1, 2, 4, 5), False), ((1, 2, 3), True)])
def test_three_unread_reviews_in_a_row_stop_the_run(unread, stops):
    done, trouble = run({"cheap": fails_on(unread, "unread")}, planned=8)
    assert (done["cheap"], bool(trouble and "--reader, or have the bot print JSON" in trouble.why)) == (
        4 if stops else 8,
        stops,
    )


def test_a_bot_that_mostly_answers_with_no_model_call_stops_the_run():
    done, trouble = run({"cheap": finds(4, "0", asked=())})
    assert (done["cheap"], "a cache of its own" in trouble.why, len(trouble.void)) == (3, True, 3)


def test_a_reader_that_skips_most_of_what_today_cites_stops_the_run():
    done, trouble = run({"cheap": finds(1, "0.5")}, finds(1, places=5, places_taken=1))
    assert (done["today"], "found a finding at only 4" in trouble.why) == (4, True)


def test_the_first_review_runs_alone_and_none_is_started_twice():
    today, second, cheap = (Reviewer(name, {}, name, runs=True) for name in ("today", "second", "cheap"))

    def step(running):
        reference = Reference("rerun", second, "")
        so_far = ReviewsSoFar(sizes={"0": 1, "1": 1}, today=today, reference=reference, variants=[cheap])
        return next_step(so_far, Standard(), running, room=9)

    assert (step([]), step([DueReview("today", "0")])) == (StartReviews([("today", "0")]), StartReviews([]))
    today.reviews["0"] = finds(4)(0)
    assert step([DueReview("second", "0")]) == StartReviews([("cheap", "0")])


@pytest.mark.parametrize(
    ("spoilt", "verdict", "large"), [(range(5), "undecided", 40), (range(20, 25), "keeps", 60)]
)
def test_errors_that_hit_only_a_variants_large_changes_count_against_it(spoilt, verdict, large):
    def reviewer(name, changes):
        return Reviewer(name, {str(n): finds(4)(n) for n in changes}, name, runs=True)

    so_far = ReviewsSoFar(
        sizes={str(n): 100 - n for n in range(60)},
        today=reviewer("today", range(60)),
        reference=Reference("rerun", reviewer("second", range(60)), ""),
        variants=[reviewer("cheap", set(range(60)) - set(spoilt))],
        outages={str(n): {"cheap": [1, 2]} for n in spoilt},
    )
    judgement = standings(so_far, Standard())[0].judgement
    group = next(each for each in judgement.groups if each.kind == "large")
    assert (judgement.verdict, judgement.kept, group.variant, group.today) == (verdict, 1, large, 60)
