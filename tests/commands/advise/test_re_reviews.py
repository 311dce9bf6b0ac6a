"""What a wait before each review, and a cap on a pull request's rounds, would have saved."""

import pytest
import yaml

from tests.commands.advise import team
from tests.commands.advise.team import finding, name
from tests.commands.advise.test_advise import BOOK, START, call, micro
from tests.support import jsonl, write

REVIEW_COST = 3 * team.CALL_COST


def rounds(*starts, pull_request=1):
    return [row for n, at in enumerate(starts, 1) for row in team.review(name(pull_request, n), at)]


@pytest.fixture
def tried(cli):
    def run(rows, levers, *flags):
        tries = (f"--try={lever}" for lever in levers.split())
        return cli("advise", jsonl("log.jsonl", rows), "--json", *tries, *flags).json["tried"]

    return run


@pytest.mark.parametrize(
    ("levers", "skipped"),
    [
        ("wait=10m", 2),  # the first, and the third at exactly ten minutes
        ("wait=599s", 1),
        ("wait=1h", 3),
        ("wait=10s", 0),
        ("reviews_per_change=1", 4),
        ("reviews_per_change=4", 1),
        ("reviews_per_change=5", 0),
        ("wait=10m reviews_per_change=2", 3),
    ],
)
def test_the_reviews_that_are_skipped(tried, levers, skipped):
    nightly = [row for n in range(3) for row in team.review(f"nightly-{n}", 20 * n)]
    rows = rounds(0, 60, 661, 1261, 9000) + rounds(30, pull_request=2) + nightly
    result = tried(rows, levers)
    assert micro(result["saving"]) == skipped * REVIEW_COST
    assert result["skipped"]["reviews"] == skipped if skipped else "changes nothing" in result["notes"][0]


def test_a_waits_range_goes_down_to_the_reviews_overtaken_while_they_ran(tried):
    still_running = team.review(name(1), 100, ["slow"])
    result = tried(rounds(0, 60, 400) + still_running, "wait=10m")
    assert [micro(result[end]) / team.CALL_COST for end in ("low", "saving", "high")] == [4, 7, 7]


def test_a_review_pays_for_what_the_skipped_one_had_cached_for_it(tried):
    rows = [call(0, 10, write=9000, review=name(1)), call(60, 500, read=9000, review=name(1, 2))]
    result = tried(rows, "wait=10m", "--prices", write("book.yaml", BOOK))
    assert micro(result["saving"]) == 10 * 5 + 100 * 25 + 9000 * 0.5


def test_a_cap_counts_the_rounds_before_since(tried):
    rows = rounds(0, 3 * 86_400, 3 * 86_400 + 5000)
    result = tried(rows, "reviews_per_change=2", "--since", "2026-09-23")
    assert START < 1_790_121_600 < START + 3 * 86_400  # that day's start
    assert micro(result["saving"]) == REVIEW_COST


def test_a_skip_is_priced_together_with_another_change(tried):
    result = tried(rounds(0, 60), "wait=10m model=claude-sonnet-5-6")
    assert micro(result["saving"]) == REVIEW_COST + REVIEW_COST / 2


def test_what_only_the_skipped_reviews_found(tried):
    found = [finding(name(1), "twin", "high", 0), finding(name(1), "twin", "low", 1)]
    found += [finding(name(1, n), "twin", "high", 2) for n in (1, 2)]
    result = tried(rounds(0, 60), "wait=10m", "--findings", jsonl("found.jsonl", found))
    assert result["skipped"] == {"reviews": 1, "findings": 2, "serious": 1, "uncovered": 0}
    assert tried(rounds(0, 60), "wait=10m")["skipped"] == {
        "reviews": 1,
        "findings": None,
        "serious": None,
        "uncovered": 1,
    }


def test_a_log_that_cannot_show_it_says_what_to_add(tried):
    unnamed = team.review("a", 0, pull=7) + team.review("b", 60, pull=7)
    result = tried(unnamed, "wait=10m")
    assert result["saving"] is None and "--field pr=KEY" in result["notes"][0]
    assert micro(tried(unnamed, "wait=10m", "--field", "pr=pull")["saving"]) == REVIEW_COST
    undated = rounds(None, None)
    assert "--field time=KEY" in tried(undated, "wait=10m")["notes"][0]
    assert micro(tried(undated, "reviews_per_change=1")["saving"]) == REVIEW_COST


def test_both_are_offered_with_their_settings_and_neither_joins_the_way(cli):
    rows = [
        row for n in range(10) for row in rounds(n * 9000, n * 9000 + 60, n * 9000 + 4000, pull_request=n)
    ]
    data = cli("advise", jsonl("log.jsonl", rows), "--json").json
    settings = {f"{one['lever']}={one['value']}": one["setting"] for one in data["advice"]}
    _, concurrency, _, step, _ = settings["wait=10m"].split("`")
    group = "review-${{ github.event.number }}"
    assert yaml.safe_load(concurrency) == {"concurrency": {"group": group, "cancel-in-progress": True}}
    assert step == "sleep 600"
    assert "types: [opened]" in settings["reviews_per_change=1"]
    assert "gh run list" in settings["reviews_per_change=2"]
    chosen = " ".join([*data["target"]["levers"], *data["plan"]["levers"], data["lead"], data["compare"]])
    assert "wait" not in chosen and "reviews_per_change" not in chosen


def test_a_skipped_review_that_the_findings_do_not_cover_is_not_taken_for_a_clean_one(tried):
    found = jsonl("found.jsonl", [finding(name(1), "twin"), {"case": name(1, 2)}])
    result = tried(rounds(0, 4000, 8000, 12_000), "reviews_per_change=1", "--findings", found)
    assert result["skipped"] == {"reviews": 3, "findings": 0, "serious": 0, "uncovered": 2}
    assert "cover only 1 of the 3 skipped reviews" in result["notes"][-1]


@pytest.mark.parametrize("nothing", ["None", "null", "acme/shop#undefined"])
def test_reviews_whose_pull_request_is_a_missing_value_are_not_its_rounds(tried, nothing):
    nightly = [row for n in range(5) for row in team.review(f"{nothing}@{n}", 4000 * n)]
    assert micro(tried(rounds(0, 4000) + nightly, "reviews_per_change=1")["saving"]) == REVIEW_COST


def test_a_bot_with_one_call_for_each_review_has_a_cost_for_each(cli):
    log = jsonl("log.jsonl", team.log(120, roles=["logic"]))
    assert micro(cli("audit", log, "--json").json["per_review"]["mean"]) == team.CALL_COST
    assert "--cost-per-review 0.01" in cli("advise", log, "--json").json["compare"]
