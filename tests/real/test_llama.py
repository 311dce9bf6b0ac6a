"""The product against a real llama.cpp server. So tiny a model shows only that the pipeline works."""

import pytest

from harness.quality.golden import BUNDLED
from tests.real.llama import serve
from tests.support import calls, write

pytestmark = pytest.mark.live

DIFF = BUNDLED / "retry-logging/change.diff"
LOCAL = ("--provider", "local", "--approve-transmission", "--max-output-tokens", "400", "--json")


@pytest.fixture(scope="module")
def url():
    with serve() as url:
        yield url


def test_warm_calls_read_the_cache_and_cold_ones_do_not(cli, url):
    ran = cli("run", "--diff", DIFF, "--mode", "naive,cache,librarian", "--base-url", url, *LOCAL)
    data = ran.json
    # The model sometimes rambles to the cap, which is a failed task (exit 3) and no fault of the cache.
    # Two such answers in a row end a series, so only two calls of each are certain.
    assert ran.code in (0, 3)
    assert data["guard"]["ok"]

    def shares(*which):
        return [
            c["cached_tokens"] / c["prompt_tokens"]
            for c in calls(data, *which)
            if c["prompt_tokens"] and c["attempt"] == 1
        ]

    assert len(shares("cache", "warm")) >= 2
    assert min(shares("cache", "warm")[1:]) > 0.8
    assert max(shares("cache", "cold") + shares("naive")) < 0.1
    digested = any(call["role"] == "digest" and call["outcome"] == "pass" for call in calls(data))
    assert (len({call["role"] for call in calls(data, "librarian")}) >= 3) == digested


def test_with_the_servers_cache_off_the_guard_exits_2(cli):
    with serve(cache=False) as url:
        ran = cli("run", "--diff", DIFF, "--mode", "cache", "--series", "warm", "--base-url", url, *LOCAL)
    assert (ran.code, ran.json["guard"]["cause"], ran.json["results"][0]["stopped"]) == (
        2,
        "no_read",
        "guard",
    )


def test_calibrate_finds_no_minimum_and_no_blocks(cli, url):
    ran = cli(
        "calibrate",
        "--up-to",
        500,
        "--provider",
        "local",
        "--approve-transmission",
        "--base-url",
        url,
        "--json",
    )
    assert (ran.code, ran.json["block"], ran.json["minimum"]["low"]) == (0, 1, 0)
    assert ran.json["minimum"]["high"] < 100


def test_bench_scores_two_small_cases(cli, url):
    cases = "--case", "retry-logging", "--case", "rename-helper"
    data = cli(
        "bench", *cases, "--roles", "observability", "--price-as", "gpt-4o", "--base-url", url, *LOCAL
    ).json
    assert (data["basis"], [result["mode"] for result in data["results"]]) == (
        "live",
        ["naive", "cache", "librarian"],
    )
    assert all(r["labels"] == 1 and r["found"] in (0, 1) for r in data["results"])
    assert float(data["known"]) > 0


def test_three_stages_each_read_the_real_answers_before_them(cli, url):
    stages = """
stages:
  plan: {brief: Say in one sentence what this change does.}
  review: {roles: [security, tests], reads: [diff, plan]}
  merge: {brief: Merge the findings., reads: [review]}
"""
    flags = "--scenario", write("s.yaml", stages), "--mode", "cache", "--series", "warm", "--base-url", url
    # So small a model sometimes rambles to the cap, which ends a review early.
    tries = (cli("run", "--diff", DIFF, *flags, *LOCAL).json for _ in range(8))
    data = next(data for data in tries if calls(data)[-1]["stage"] == "merge")
    sent = [call for call in calls(data) if call["attempt"] == 1]
    assert [call["stage"] for call in sent] == ["plan", "review", "review", "merge"]
    plan, first, second, _ = sent
    assert first["prompt_tokens"] > plan["prompt_tokens"] + plan["output_tokens"] * 0.8
    assert (data["guard"]["ok"], second["cached_tokens"] / second["prompt_tokens"] > 0.7) == (True, True)
