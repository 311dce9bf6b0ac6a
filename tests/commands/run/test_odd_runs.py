"""What `run`, `sweep`, `bench` and `calibrate` say when a run is narrow, unpriced or went wrong."""

import re
from pathlib import Path

import pytest

from tests.standins import StandIn
from tests.support import a_diff, write

ONE_SERIES = ("--mode", "cache", "--series", "warm")


@pytest.mark.parametrize(
    ("provider", "options", "step"),
    [
        ("anthropic", {"faults": ["refusal"]}, "fix what failed"),
        ("anthropic", {"caching": False}, "fix the cause of the miss"),
        ("local", {}, "add --price-as"),
        ("anthropic", {}, "harness forecast --like"),
    ],
)
def test_the_next_step_follows_from_how_the_run_ended(cli, live, provider, options, step):
    with StandIn(provider, **options) as server:
        assert f"Next: {step}" in cli("run", "--diff", a_diff(), *ONE_SERIES, *live(server)).said


def test_a_cache_that_is_never_read_is_not_recommended_for_its_shorter_wording(cli):
    data = cli("run", "--scenario", "small-change", "--json").json
    costs = {f"{design['mode']}/{design['series']}": float(design["cost"]) for design in data["designs"]}
    assert 0.995 < costs["cache/warm"] / costs["naive/warm"] < 1
    assert data["verdict"]["recommended"] == "naive/parallel"


@pytest.mark.parametrize("flags", ["--mode naive", "--mode cache", "--scenario panel", "--scenario verified"])
def test_a_verdict_does_not_compare_a_design_with_its_own_twin(cli, flags):
    said = cli("run", *flags.split()).said
    assert not re.search(r"since|/cold costs", said)
    assert ("naive/warm costs" in said) == ("verified" in flags)  # whose today is cache mode


@pytest.mark.parametrize(("provider", "faults"), [("anthropic", []), ("local", []), ("openai", ["no-usage"])])
def test_a_live_run_of_every_design_fits_one_screen(cli, live, provider, faults):
    model = ["--model", "gpt-5.4"] if provider == "openai" else []
    with StandIn(provider, faults=faults) as server:
        out = cli("run", "--series", "all", "--roles", "security,tests", *model, *live(server)).out
    assert len(out.splitlines()) <= 30
    assert all(f"\n{mode}/" in out for mode in ("naive", "cache", "librarian"))
    assert not re.search(r"(no price|incomplete) \(a", out)


def test_a_gateways_note_takes_one_line(cli):
    out = cli("run", "--model", "gpt-5.4", "--provider", "openrouter", *ONE_SERIES).out
    assert "\n- gpt-5.4 is priced at the book's rates. A gateway may charge more.\n" in out


@pytest.mark.parametrize("command", ["calibrate", "run --verbose"])
def test_an_unknown_cache_is_given_no_minimum_and_is_not_called_off(cli, command):
    said = cli(*command.split(), "--model", "kimi-k2.5").said
    assert "no cache rules" in said
    assert not re.search("in blocks of|cache is off", said)


def test_a_rehearsal_of_calibrate_leads_to_a_measurement(cli):
    assert cli("calibrate").said.endswith("Next: add --approve-transmission to measure it.")


def test_the_plan_of_a_search_says_that_it_may_run_longer(cli, live):
    with StandIn("anthropic", minimum=3000) as server:
        err = cli("calibrate", *live(server)).err
    planned, most = (int(count) for count in re.findall(r"(?:Plan:|may take) (\d+) calls", err))
    assert planned < len(server.requests) <= most


def test_a_review_that_failed_saves_nothing(cli, live):
    with StandIn("anthropic", faults=["cut-off"]) as server:
        flags = "--case", "retry-logging", "--mode", "librarian,cache", "--concurrency", 1, "--json"
        results = cli("bench", *flags, *live(server)).json["results"]
    assert sorted((bool(r["by_case"][0]["failures"]), r["saving"] is None) for r in results) == [
        (False, False),
        (True, True),
    ]


@pytest.mark.parametrize("scenario", ["assume: {turns: 3}", "tier: batch"])
def test_bench_forecasts_no_live_run_that_would_be_refused(cli, scenario):
    said = cli("bench", "--case", "retry-logging", "--scenario", write("s.yaml", scenario)).said
    assert "A live run" not in said
    assert "can only be simulated. To score this bot, give its findings with --findings" in said


def test_a_failed_bench_names_each_case_and_keeps_its_table_whole(cli, live):
    with StandIn("anthropic", faults=lambda *_: "cut-off") as server:
        ran = cli("bench", "--case", "retry-logging", "--case", "order-search", *live(server))
    assert "\norder-search naive/warm stopped: two answers" in ran.err
    assert "\nretry-logging naive/warm security: fail" in ran.err
    assert re.search(r"\nlibrarian +\$", ran.out)


def test_a_swept_diff_is_not_added_to_a_first_prompt_that_holds_one(cli):
    scenario = write("s.yaml", "assume: {preamble_tokens: 30000, measured: [preamble_tokens]}")
    flags = "--scenario", scenario, "--diff", a_diff(), *ONE_SERIES, "--json"
    own = cli("sweep", "--vary", "reviewers=4,5", *flags).json
    size = round(own["fixed"]["diff_tokens"])
    swept = cli("sweep", "--vary", f"diff_tokens=100,{size}", *flags).json
    assert swept["points"][1]["costs"] == own["points"][1]["costs"]


def test_a_sweep_of_one_mode_finds_where_it_beats_today(cli):
    flags = "--vary", "hit_rate", "--vary", "diff_tokens=150000", "--diff", a_diff(), "--mode", "cache"
    (even,) = cli("sweep", *flags, "--json").json["break_evens"]
    # Five writes at 1.25 less four reads that each save 1.2, against five plain prompts.
    assert (even["below"]["mode"], even["value"]) == ("naive", pytest.approx(5 * 0.25 / (4 * 1.2), abs=1e-3))


@pytest.mark.parametrize(
    "flags", ["", "--vary diff_tokens --series all", "--vary turns=1:40:5 --scenario panel"]
)
def test_a_sweep_fits_one_screen(cli, flags):
    assert len(cli("sweep", *flags.split()).out.splitlines()) <= 30


def test_a_sweep_explains_only_the_modes_that_it_has(cli):
    flags = "sweep", "--vary", "turns=2,4", "--diff", a_diff()
    assert "librarian" not in cli(*flags, "--mode", "cache").out
    assert "librarian is never chosen: reviewers with tools" in cli(*flags, "--scenario", "panel").said


def test_a_skipped_change_points_to_the_scenario_too(cli):
    ran = cli("run", "--diff", a_diff(), "--scenario", write("s.yaml", "skip: {paths: [app.py]}"))
    assert (ran.code, "a scenario's `skip`" in ran.said) == (0, True)


def test_a_sweep_over_powers_of_ten_takes_round_steps_and_its_page_leads_with_the_winner(cli):
    points = cli("sweep", "--vary", "diff_tokens=30:4000", "--mode", "naive", "--json").json["points"]
    assert [point["diff_tokens"] for point in points] == [30, 50, 100, 200, 500, 1000, 2000, 4000]
    page = Path("runs/sweep.md").read_text()
    assert "naive is cheapest at 8 of the 8 points." in page and "an agent takes 1 turn " in page
