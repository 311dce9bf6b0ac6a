"""Defaults that follow the model, the one expected figure, and `--like`."""

from decimal import Decimal
from pathlib import Path

import pytest

from harness import api
from harness.api import Live
from tests.standins import StandIn
from tests.standins.errors import Response
from tests.support import TEST_BOOK, a_diff, calls, diff_text, total, write

RUN = ("run", "--diff", "change.diff", "--json")
ONE = (*RUN, "--mode", "naive", "--roles", "tests", "--series", "warm")
PLAIN = ("--model", "plain", "--prices", "book.yaml", "--json")


@pytest.fixture(autouse=True)
def change(isolated):
    a_diff(450)
    write("book.yaml", TEST_BOOK)


@pytest.mark.parametrize(
    ("flags", "cap", "output"),
    [
        ((), 16_000, 4000),
        (("--prices", "2027-01-02"), 16_000, 4000),
        (("--model", "claude-opus-4-6"), 4000, 800),
        (("--model", "gpt-5.4"), 4000, 800),
        (("--model", "gpt-5.4", "--effort", "high"), 16_000, 8000),
        (("--model", "gpt-6-luna"), 16_000, 4000),
        (("--model", "gpt-6-luna", "--effort", "none"), 4000, 800),
        (("--model", "gemini-3.8-flash"), 16_000, 4000),
        (("--model", "deepseek-flash"), 16_000, 4000),
        (("--max-output-tokens", "3000"), 3000, 3000),
    ],
)
def test_a_model_that_thinks_gets_room_to(cli, flags, cap, output):
    data = cli(*ONE, *flags).json
    assert (data["roles"][0]["max_output_tokens"], calls(data)[0]["output_tokens"]) == (cap, output)


def test_the_deadline_grows_with_the_cap_unless_it_is_given():
    assert [Live().deadline_ms(cap) for cap in (16, 4000, 16_000, 10**6)] == [
        180_000,
        180_000,
        720_000,
        3_600_000,
    ]
    assert Live(timeout_ms=500).deadline_ms(16_000) == 500


@pytest.mark.parametrize(
    ("provider", "model", "flags", "field"),
    [
        ("anthropic", "claude-sonnet-5-6", (), "output_config.effort"),
        ("openai", "gpt-5.4", (), "reasoning_effort"),
        ("openai", "gpt-6.2-sol", ("--cache-ttl", "12h"), "reasoning.effort"),
        ("copilot", "claude-sonnet-5", (), "reasoning_effort"),
        ("copilot", "gpt-5.6-sol", (), "reasoning.effort"),
        ("openrouter", "claude-sonnet-5", (), "reasoning.effort"),
        ("gemini", "gemini-3.8-flash", (), "reasoning_effort"),
        ("deepseek", "deepseek-flash", (), "reasoning_effort"),
    ],
)
def test_effort_is_sent_in_each_providers_form(cli, live, provider, model, flags, field):
    with StandIn(provider) as server:
        assert cli(*ONE, "--model", model, "--effort", "Low", *flags, *live(server)).code == 0
    sent = server.requests[0].body
    for key in field.split("."):
        sent = sent[key]
    assert sent == "low"


def test_an_effort_that_cannot_be_sent(cli):
    assert "Choose from: low, high, max" in cli(*ONE, "--model", "deepseek-flash", "--effort", "medium").err
    data = cli(*ONE, "--model", "gpt-4o", "--effort", "low").json
    assert (data["roles"][0]["effort"], "is sent none" in data["notes"][0]) == (None, True)


@pytest.mark.parametrize(
    ("faults", "sent"), [(["cut-off"] * 5, 2), (["cut-off", None, "cut-off", None, "cut-off"], 5)]
)
def test_two_cut_off_answers_in_a_row_stop_a_series(cli, live, faults, sent):
    with StandIn("anthropic", faults=faults) as server:
        ran = cli(*RUN, "--mode", "naive", *live(server))
    assert (ran.code, len(server.requests)) == (3, sent)
    assert ("in a row were cut off; raise --max-output-tokens" in ran.err) == (sent == 2)


@pytest.mark.parametrize("model", ["claude-sonnet-5-6", "gpt-5.4", "gemini-3.8-flash", "deepseek-flash"])
def test_every_command_gives_one_figure_and_one_winner(cli, model):
    write("set/a/change.diff", diff_text(450))
    write("set/a/labels.json", '{"findings": []}')
    flags = "--model", model, "--series", "warm", "--mode", "naive,cache,librarian", "--json"
    ran = cli(*RUN, *flags).json
    (point, _) = cli("sweep", "--diff", "change.diff", "--vary", "reviewers=5,6", *flags).json["points"]
    forecast, bench = cli("forecast", "set", *flags).json, cli("bench", "set", *flags).json
    figures = [
        {row["mode"]: Decimal(row[key]) for row in rows}
        for rows, key in (
            (ran["designs"], "cost"),
            (point["costs"], "cost"),
            (forecast["designs"], "expected"),
            (bench["results"], "cost"),
        )
    ]
    assert all(found == figures[0] for found in figures)
    assert (
        ran["verdict"]["winner"] == f"{point['winner']['mode']}/warm" == f"{forecast['winner']['mode']}/warm"
    )
    assert (
        len({ran["today"]["cost"], point["today"], forecast["today"]["expected"], bench["today"]["cost"]})
        == 1
    )


@pytest.mark.parametrize(
    ("model", "middle"),
    [("claude-opus-4-6", 1), ("gpt-5.6-sol", 1), ("gpt-5.4", 0.85), ("gemini-3.8-flash", 0.7)],
)
def test_the_usual_hit_rate_follows_the_cache(cli, model, middle):
    assert cli(*ONE, "--model", model).json["assumptions"]["hit_rate"][1] == middle


def test_a_miss_pays_for_its_write_and_the_band_runs_from_hits_to_misses(cli):
    write("s.yaml", "assume: {hit_rate: [0.5, 0.8, 0.9], review_output_tokens: 800}")
    flags = "--scenario", "s.yaml", "--mode", "cache", "--series", "warm", *PLAIN
    data = cli(*RUN, *flags).json
    listed, at_risk = (
        total(data, "cache", "warm"),
        sum(c["cached_tokens"] for c in calls(data)) * Decimal("5.75e-6"),
    )
    low, mid, high = (listed + at_risk * Decimal(missed) for missed in ("0.1", "0.2", "0.5"))
    assert [Decimal(data["designs"][0][key]) for key in ("low", "cost", "high")] == [low, mid, high]
    write("d/a.diff", diff_text(450))
    month = cli("forecast", "d", "--changes-per-month", 100, *flags).json["designs"][0]["per_month"]
    assert [float(month[end]) for end in ("low", "mid", "high")] == pytest.approx(
        [float(100 * n) for n in (low, mid, high)]
    )


def test_a_forecast_prices_a_long_prompt_at_its_own_tier(cli):
    def cost(tokens):
        plan = write("plan.csv", f"time,tokens\n2026-01-01,{tokens}\n")
        flags = "--mode", "naive", "--roles", "tests", "--model", "tiered", "--prices", "book.yaml", "--json"
        return Decimal(cli("forecast", plan, *flags).json["designs"][0]["expected"]) * 10**6

    assert (cost(101_000) - cost(100_000), cost(301_000) - cost(300_000)) == (1000 * 5, 1000 * 10)


def test_a_missing_read_rate_gives_no_figure_for_a_design_that_reads(cli):
    write("book.yaml", TEST_BOOK.replace("read: 0.5, ", ""))
    write("d/a.diff", diff_text(450))
    for command in (("forecast", "d"), ("sweep", "--diff", "change.diff")):
        assert "no read rate" in cli(*command, *PLAIN).err
        assert cli(*command, "--mode", "naive", *PLAIN).code == 0
    ran = cli(*RUN, "--mode", "cache", *PLAIN)
    assert (ran.code, ran.json["total"], ran.json["designs"][0]["cost"], ran.json["verdict"]) == (
        3,
        None,
        None,
        None,
    )


def test_a_model_with_no_cache_rules_is_given_no_hit_and_no_marker(cli):
    write(
        "book.yaml",
        "models:\n  plain: {maker: anthropic, rates: {input: 5, read: 0.5, write: 6.25, output: 25}}",
    )
    ran = cli(*RUN, "--mode", "cache", "--dump-requests", "sent.jsonl", *PLAIN)
    assert {(call["cached_tokens"], call["cache_write_tokens"]) for call in calls(ran.json)} == {(0, 0)}
    assert (ran.code, "cache_control" in Path("sent.jsonl").read_text(), "no cache rules" in ran.out) == (
        0,
        False,
        True,
    )


def test_a_live_answer_that_used_no_tokens_has_no_known_cost(cli, live):
    answer = {"message": {"content": '{"findings": [], "verdict": "approve"}'}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    with StandIn("openai", faults=[Response(200, {"choices": [answer], "usage": usage})]) as server:
        ran = cli(*ONE, "--model", "gpt-4o", *live(server))
    assert (ran.code, ran.json["coverage"], ran.json["total"]) == (3, "incomplete", None)


@pytest.mark.parametrize(
    ("provider", "model", "options"),
    [("anthropic", "claude-sonnet-5", {}), ("gemini", "gemini-3.8-flash", {"miss_every": 2})],
)
def test_like_reproduces_the_cost_of_its_run(cli, live, provider, model, options):
    """Most answers are short, a few are long, and one is cut off at the cap."""
    sizes = iter([100, 100, 9000, 100, 30_000, 100, 100, 100, 100, 7000])

    def next_size(*_):
        server.output_tokens = next(sizes)

    flags = *RUN, "--model", model, "--mode", "cache", "--series", "warm", "--soft-cache"
    with StandIn(provider, faults=next_size, **options) as server:
        measured = cli(
            *flags, "--repeat", 2, "--concurrency", 1, "--max-output-tokens", 20_000, *live(server)
        ).json
    like = cli(*flags, "--like", measured["run_dir"]).json
    assert like["assumptions"]["review_output_tokens"][1] == 3670
    assert like["assumptions"]["hit_rate"][1] == (0.5 if options else 1)
    assert float(like["designs"][0]["cost"]) == pytest.approx(float(measured["total"]) / 2, rel=0.01)


def test_today_is_measured_where_it_was_played_and_estimated_where_it_was_not(cli, live):
    with StandIn("anthropic", output_tokens=700) as server:
        played = cli(*RUN, "--mode", "naive", "--series", "parallel", *live(server)).json
        other = cli(*RUN, "--mode", "cache", "--series", "warm", *live(server)).json
    assert (played["today"]["basis"], played["today"]["cost"]) == ("measured", played["total"])
    assert (other["today"]["basis"], len(server.requests), len(other["results"])) == ("estimated", 10, 1)
    assert float(other["today"]["cost"]) == pytest.approx(float(played["total"]), rel=0.02)
    assert Decimal(other["designs"][0]["saving"]) == Decimal(other["today"]["cost"]) - Decimal(other["total"])


def test_the_band_runs_from_all_hits_and_short_answers_to_all_misses_and_long_ones(cli):
    def design(hit_rate, output):
        write("s.yaml", f"assume: {{hit_rate: {hit_rate}, review_output_tokens: {output}}}")
        flags = "--scenario", "s.yaml", "--mode", "cache", "--series", "warm"
        return cli(*RUN, *PLAIN, *flags).json["designs"][0]

    banded = design([0, 0.5, 1], [100, 200, 300])
    assert (banded["low"], banded["high"]) == (design(1, 100)["cost"], design(0, 300)["cost"])


def test_a_forecasts_band_pairs_its_ends_in_the_same_way(cli):
    def month(hit_rate, output):
        write("s.yaml", f"assume: {{hit_rate: {hit_rate}, review_output_tokens: {output}}}")
        flags = "--scenario", "s.yaml", "--mode", "cache", "--series", "warm", "--changes-per-month", 1
        return cli("forecast", "d", *PLAIN, *flags).json["designs"][0]["per_month"]

    write("d/a.diff", diff_text(450))
    banded = month([0, 0.5, 1], [100, 200, 300])
    assert (banded["low"], banded["high"]) == (month(1, 100)["mid"], month(0, 300)["mid"])


@pytest.mark.parametrize(("ttl", "rate"), [("5m", "6.25"), ("1h", "10")])
def test_a_miss_is_written_again_for_the_same_lifetime(cli, ttl, rate):
    write("s.yaml", f"cache_ttl: {ttl}\nassume: {{hit_rate: 0}}")
    data = cli(*RUN, *PLAIN, "--scenario", "s.yaml", "--mode", "cache", "--series", "warm").json
    missed = sum(call["cached_tokens"] for call in calls(data))
    extra = Decimal(data["designs"][0]["cost"]) - Decimal(data["total"])
    assert extra * 10**6 == missed * (Decimal(rate) - Decimal("0.5")) > 0


def test_in_python_a_bare_string_is_one_item_of_a_list():
    assert api.run(diff="change.diff", mode="naive", exclude="*.md").reviewed
    assert [axis.name for axis in api.sweep(vary="reviewers=1:3").axes] == ["reviewers"]


def output_of(cli, *flags):
    data = cli("run", "--mode", "naive", "--series", "parallel", "--roles", "tests", "--json", *flags).json
    return data["assumptions"]["review_output_tokens"][1]


def test_effort_moves_the_assumed_output_unless_that_is_given(cli):
    outputs = [output_of(cli, "--effort", effort) for effort in ("low", "medium", "high", "max")]
    assert outputs == [1500, 4000, 8000, 12_000]
    given = write("s.yaml", "assume: {review_output_tokens: 900}")
    assert output_of(cli, "--effort", "max", "--scenario", given) == 900


@pytest.mark.parametrize("command", ["run", "forecast"])
def test_a_fraction_of_a_finding_is_an_average(cli, command):
    def cost(findings):
        stages = "{review: {roles: [tests]}, verify: {each: finding}, merge: {reads: [verify]}}"
        bot = write("s.yaml", f"stages: {stages}\nassume: {{findings: {findings}}}")
        source = [write("plan.csv", "time,tokens\n2026-01-01,9000\n")] if command == "forecast" else []
        today = cli(command, *source, "--scenario", bot, "--mode", "naive", "--json").json["today"]
        return float(today["cost" if command == "run" else "expected"])

    none, one, two = cost(0), cost(1), cost(2)
    assert cost(0.4) == pytest.approx(0.6 * none + 0.4 * one, rel=0.001)
    assert cost(1.5) == pytest.approx((one + two) / 2, rel=0.001)
    assert none < 0.8 * one
