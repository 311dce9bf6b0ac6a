"""The cap holds, and a run that it cannot cover never starts."""

import re
from decimal import Decimal
from pathlib import Path

import pytest

from harness.live.needs import Spent, Wave, needed_cap
from tests.standins import StandIn
from tests.support import TEST_BOOK, a_diff, calls, ledger_rows, write

RUN = ("run", "--diff", "change.diff", "--json")
BENCH = ("bench", "--mode", "naive", "--roles", "tests", "--model", "gpt-4o", "--json")


@pytest.fixture(autouse=True)
def change(isolated):
    a_diff(450)


@pytest.mark.parametrize(("side_by_side", "cap"), [(False, 17), (True, 21)])
def test_the_cap_needed_is_the_spend_before_a_wave_and_its_reservation(side_by_side, cap):
    lanes = [[Wave(1, 5), Wave(2, 10)], [Wave(4, 6), Wave(6, 10)]]
    # In turn, the last wave follows 1 + 2 + 4. Side by side, the first lane's second may follow 1 + 4 + 6.
    assert needed_cap(lanes, Spent(), side_by_side=side_by_side) == cap
    assert needed_cap(lanes, Spent(held=3, markup=2), side_by_side=side_by_side) == 3 + 2 * cap


@pytest.mark.parametrize("series", ["warm", "staggered", "parallel"])
def test_a_cap_that_cannot_finish_is_refused_and_the_one_named_does(cli, live, series):
    flags = *RUN, "--model", "gpt-4o", "--mode", "naive,cache", "--series", series
    with StandIn("openai", output_tokens=800) as server:
        named = Decimal(re.search(r"Pass --approve-cost ([\d.]+)", cli(*flags, *live(server, "0.1")).err)[1])
        under = cli(*flags, *live(server, named - Decimal("0.01")))
        assert (under.code, server.requests, Path("runs").exists()) == (1, [], False)
        enough = cli(*flags, *live(server, named))
    assert (enough.code, len(server.requests)) == (0, 10)
    assert Decimal(enough.json["total"]) < named


@pytest.mark.parametrize(
    ("mode", "ttl", "rate"), [("naive", "5m", "5"), ("cache", "5m", "6.25"), ("cache", "1h", "10")]
)
def test_a_reservation_has_the_write_premium_and_the_whole_output_cap(cli, live, mode, ttl, rate):
    flags = (
        "--prices",
        write("book.yaml", TEST_BOOK),
        "--model",
        "plain",
        "--roles",
        "tests",
        "--series",
        "warm",
    )
    with StandIn("anthropic") as server:
        data = cli(*RUN, *flags, "--mode", mode, "--cache-ttl", ttl, *live(server)).json
    (reserved,) = (
        Decimal(row["reserved"]) for row in ledger_rows(data["run_dir"]) if row["record"] == "start"
    )
    tokens = -(-calls(data)[0]["predicted"]["prompt_tokens"] * 105 // 100) + 300
    assert reserved * 10**6 == tokens * Decimal(rate) + 4000 * 25


def test_a_gateways_charge_counts_against_the_cap_across_resumes(cli, live):
    with StandIn("openrouter", charge=0.25) as server:
        first = cli(*BENCH, *live(server, "0.5"))
        resumed = [cli(*BENCH, *live(server, "0.5"), "--resume", first.json["run_dir"]) for _ in range(2)]
    assert [ran.code for ran in (first, *resumed)] == [3, 1, 1]
    assert "$0.250 is already used" in resumed[0].err
    (call,) = (row["call"] for row in ledger_rows(first.json["run_dir"]) if row["record"] == "end")
    assert f"charged up to {0.25 / float(call['cost']['usd']):.0f} times" in resumed[0].err
    assert len(server.requests) == 1  # at that markup a second call could pass the cap


def test_a_resume_counts_what_was_spent_before(cli, live):
    flags = *BENCH, "--case", "retry-logging", "--case", "rename-helper", "--concurrency", 1
    with StandIn("openai", faults=[None, "drop"], output_tokens=4000) as server:
        folder = cli(*flags, *live(server)).json["run_dir"]
        # The answer cost $0.04, the dropped call holds $0.04, and sending it again needs $0.04 more.
        codes = [cli(*flags, *live(server, cap), "--resume", folder).code for cap in ("0.12", "0.13")]
    assert (codes, len(server.requests)) == ([1, 3], 3)


def test_answers_longer_than_expected_stop_at_the_cap(cli, live):
    write("short.yaml", "assume: {review_output_tokens: 10}")
    with StandIn("openai", output_tokens=4000) as server:
        ran = cli(
            *RUN, "--scenario", "short.yaml", "--model", "gpt-4o", "--mode", "naive", *live(server, "0.13")
        )
    # Each costs $0.04 for its answer and $0.013 for its prompt.
    assert (ran.code, len(server.requests), ran.json["results"][0]["stopped"]) == (3, 2, "budget")


@pytest.mark.parametrize(("tier", "lines", "rates"), [("standard", 500, (4, 20)), ("priority", 50, (6, 30))])
def test_a_reservation_is_at_the_rates_of_a_long_prompt_and_of_its_tier(cli, live, tier, lines, rates):
    model = """
  dear:
    maker: openai
    tokenizer: o200k_base
    rates: {input: 2, read: 1, output: 10, above_tokens: 5000, above: {input: 4, read: 2, output: 20}}
    tiers: {priority: 3}
"""
    a_diff(lines)
    write("s.yaml", f"model: dear\ntier: {tier}\nroles: [tests]")
    flags = "--prices", write("book.yaml", TEST_BOOK + model), "--scenario", "s.yaml", "--series", "warm"
    with StandIn("openai") as server:
        data = cli(*RUN, *flags, "--mode", "naive", *live(server)).json
    (start,) = (row for row in ledger_rows(data["run_dir"]) if row["record"] == "start")
    tokens = -(-calls(data)[0]["predicted"]["prompt_tokens"] * 105 // 100) + 300
    assert Decimal(start["reserved"]) * 10**6 == tokens * rates[0] + 4000 * rates[1]


def test_the_cap_named_allows_for_the_misses_expected(cli, live):
    flags = (
        "--prices",
        write("book.yaml", TEST_BOOK),
        "--model",
        "plain",
        "--mode",
        "cache",
        "--series",
        "warm",
    )
    named = []
    with StandIn("anthropic") as server:
        for rate in (1, 0):
            scenario = write("s.yaml", f"assume: {{hit_rate: {rate}}}")
            said = cli(*RUN, *flags, "--scenario", scenario, *live(server, "0.01")).err
            named.append(float(re.search(r"Pass --approve-cost ([\d.]+)", said)[1]))
    # Three calls before the last would write about 5,700 tokens at $6.25, not read them at $0.50.
    assert named[1] - named[0] == pytest.approx(3 * 5700 * 5.75e-6, abs=0.015)


def test_with_no_cache_count_only_a_call_that_nothing_could_have_warmed_has_a_cost(cli, live):
    with StandIn("openai", report_cache=False) as server:
        flags = "--model", "gpt-4o", "--mode", "cache", "--series", "warm", "--soft-cache"
        data = cli(*RUN, *flags, *live(server)).json
    assert [call["cost"] is None for call in calls(data)] == [False, True, True, True, True]


PARALLEL = (*RUN, "--model", "gpt-4o", "--mode", "cache", "--series", "parallel")


def test_a_gateway_gets_one_call_until_its_charge_is_known(cli, live):
    # At list prices the five calls reserve under $0.30. At this gateway they would cost $0.50.
    with StandIn("openrouter", charge=0.1) as server:
        ran = cli(*PARALLEL, *live(server, "0.35"))
    assert (ran.code, len(server.requests), ran.json["results"][0]["stopped"]) == (3, 1, "budget")


@pytest.mark.parametrize("provider", ["openrouter", "openai"])  # any --base-url may be a gateway
def test_the_call_that_goes_ahead_does_not_warm_the_cache_for_its_wave(cli, live, provider):
    with StandIn(provider, latency=0.2) as server:
        ran = cli(*PARALLEL, *live(server))
    assert (ran.code, [call["cached_tokens"] for call in calls(ran.json)]) == (0, [0] * 5)
    order = [
        row["record"] for row in ledger_rows(ran.json["run_dir"]) if row.get("record") in ("start", "end")
    ]
    assert order == ["start", "end", *["start"] * 4, *["end"] * 4]


def test_a_cap_that_one_call_passes_is_reported(cli, live):
    with StandIn("openrouter", charge=0.5) as server:
        ran = cli(*PARALLEL, "--roles", "tests", *live(server, "0.12"))
    assert (ran.code, ran.json["coverage"]) == (3, "complete")
    assert "The cap of $0.12 was passed: the calls took $0.500" in ran.err
    assert cli("report", ran.json["run_dir"]).code == 3
