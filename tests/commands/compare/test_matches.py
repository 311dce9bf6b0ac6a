"""Which findings count as kept."""

from itertools import product

import pytest
from msgspec import structs

from harness.commands.compare.matches import LatestMatcher
from harness.commands.compare.reviewers import Reference, Reviewer, VariantReview
from harness.commands.compare.rule import Standard
from harness.commands.compare.scored import scored
from harness.commands.compare.scores import Traffic
from harness.commands.compare.so_far import ReviewsSoFar
from harness.quality.findings import BotFinding, prepared

CHANGES = "abcdefghijkl"


def reviewer(name, issues, **more):
    def review(change):
        findings = prepared(BotFinding(text=issue.format(change)) for issue in issues)
        return VariantReview(findings, None, digest=change, **more)

    return Reviewer(name, {change: review(change) for change in CHANGES}, runs=True)


def result(today, second, variant, **standard):
    reference = Reference("rerun", second, "")
    so_far = ReviewsSoFar(
        sizes=dict.fromkeys(CHANGES, 1), today=today, reference=reference, variants=[variant]
    )
    return scored(so_far, Standard(**standard), Traffic(), {})


def test_each_of_todays_runs_is_the_reference_in_turn():
    today, second = (
        reviewer("today", ["{}leak", "{}race", "{}null"]),
        reviewer("2", ["{}leak", "{}race", "{}lock"]),
    )
    _, variant = result(today, second, reviewer("other", ["{}leak", "{}lock", "{}typo"])).variants
    # Today's runs share two findings. The variant has one of the first run's, and two of the second's.
    assert variant.kept == pytest.approx(1.5 / 2)
    assert [each.finding.text for each in (variant.missed[0], variant.new[0])] == ["arace", "atypo"]


def test_a_heading_that_the_reader_takes_for_a_finding_in_every_review_matches_nothing():
    today = reviewer("today", ["Summary", "{}leak"], read_by_model=True)
    assert result(today, today, reviewer("other", ["Summary"], read_by_model=True)).variants[1].kept == 0


def test_a_variant_that_differs_exits_as_an_undecided_one():
    today = reviewer("today", ["{}leak", "{}race"])
    other = result(
        today, structs.replace(today, name="2"), reviewer("other", ["{}lock", "{}typo"]), gated=True
    )
    assert (other.variants[1].verdict, other.exit_code) == ("differs", 3)


def test_a_run_that_remembers_its_matches_is_judged_as_one_that_is_scored_afresh(monkeypatch):
    monkeypatch.setattr("harness.commands.compare.so_far._SAMPLED_CHANGES", 4)
    issues = ["{}leak common", "{}race common", "{}null"]
    whole = [
        reviewer("today", issues),
        reviewer("2", issues[:2]),
        reviewer("other", ["{}lock common", issues[0]]),
    ]
    growing, latest = [structs.replace(each, reviews={}) for each in whole], LatestMatcher()
    for change, (done, due) in product(CHANGES, zip(growing, whole, strict=True)):
        done.reviews[change] = due.reviews[change]
        today, second, variant = growing
        same = {"sizes": dict.fromkeys(CHANGES, 1), "today": today, "variants": [variant]}
        same["reference"] = Reference("rerun", second, "")
        assert ReviewsSoFar(**same, latest_matcher=latest).tallies == ReviewsSoFar(**same).tallies
