"""The bundled bots against what their originals cost. docs/accuracy.md says which figures were fitted."""

import csv
from statistics import fmean

import pytest

from tests.support import ROOT, calls, diff_text, write


def today(cli, scenario, diff):
    return float(
        cli("run", "--scenario", scenario, "--diff", diff, "--mode", "naive", "--json").json["today"]["cost"]
    )


def test_one_agent_against_the_47_recorded_reviews(cli, shared):
    rows = csv.DictReader((shared / "agents/reviews.csv").read_text().splitlines())
    rows = [row for row in rows if (row["bot"], row["model"]) == ("claude-code-builtin", "claude-fable-5-2")]
    lines = round(fmean(int(row["added"]) + int(row["removed"]) for row in rows if row["added"]))
    assert len(rows) == 47
    cost = today(cli, "one-agent", write("a.diff", diff_text(lines)))
    assert cost == pytest.approx(fmean(float(row["cost_usd"]) for row in rows), rel=0.2)


def test_panel_against_each_tiers_published_mean(cli, shared):
    data = cli(
        "forecast",
        shared / "histories/flask-500.log.xz",
        "--scenario",
        "panel",
        "--mode",
        "naive",
        "--series",
        "parallel",
        "--json",
    ).json
    means = {route["route"]: float(route["per_review"]) for route in data["routes"]}
    assert means == pytest.approx({"trivial": 0.20, "lite": 0.67, "full": 1.68}, rel=0.2)


def test_verified_against_its_recorded_review(cli):
    assert today(cli, "verified", write("a.diff", diff_text(46))) == pytest.approx(9.95, rel=0.1)


def test_the_cached_librarians_reviewers_share_the_digest(cli):
    data = cli("run", "--scenario", "cached-librarian", "--mode", "cache", "--series", "warm", "--json").json
    digest, first, *rest = calls(data)
    assert digest["output_tokens"] < first["cache_write_tokens"] < digest["prompt_tokens"] / 4
    assert [call["cached_tokens"] for call in rest] == [first["cache_write_tokens"]] * 4


def test_a_forecast_with_no_scenario_shows_what_real_bots_would_cost(cli):
    flags = "forecast", ROOT / "scenarios/cases", "--changes-per-month", 100, "--mode", "naive", "--json"
    others = cli(*flags).json["other_bots"]
    assert [bot["scenario"] for bot in others] == ["one-agent", "panel"]
    for bot in others:
        own = cli(*flags, "--scenario", bot["scenario"]).json
        assert own["other_bots"] == []
        assert float(bot["per_review"]) == pytest.approx(float(own["today"]["per_review"]), rel=0.01)
        assert float(bot["per_month"]) == pytest.approx(float(own["today"]["per_month"]["mid"]), rel=0.01)
