"""What each release stored opens whole. `printed.json` is what that release printed for each sample."""

import json
import shutil
from pathlib import Path

import pytest

from harness.core.call import Call
from tests.standins import StandIn
from tests.support import ROOT, calls, ledger_rows, needs_ctok

RELEASED = ROOT / "tests/released"
RUNS = [(path.parts[-3], path.parts[-2]) for path in sorted(RELEASED.glob("*/*/ledger.jsonl"))]
# Words may be corrected. `per_successful_review` and the rest are figures, and may not.
WORDS = {"notes", "notice", "run_dir", "sources", "fix", "counted", "why", "too_close", "source", "decision"}
WORDS |= {"next_steps"}


def stored(name, release="0.1.0"):
    shutil.copytree(RELEASED / release / name, name)
    printed = Path(name, "printed.json")
    return json.loads(printed.read_text()) if printed.exists() else None


def differences(then, now, place=""):
    """Where `now` lacks or changes something that `then` had."""
    if isinstance(then, dict) and isinstance(now, dict):
        keys = then.keys() - WORDS
        return [
            found
            for key in keys
            for found in differences(then[key], now.get(key, "absent"), f"{place}.{key}")
        ]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [
            found
            for n, pair in enumerate(zip(then, now, strict=True))
            for found in differences(*pair, f"{place}[{n}]")
        ]
    return [] if then == now else [(place, then, now)]


@pytest.mark.parametrize("release", sorted(path.name for path in RELEASED.iterdir()))
@pytest.mark.parametrize("name", ["simulated", "live", "killed"])
def test_a_report_has_every_figure_that_it_had(cli, release, name):
    printed, now = stored(name, release)["report"], cli("report", name, "--json").json
    if (release, name) == ("0.1.0", "simulated"):  # it showed the hit rate of guarded calls only
        for then, design in zip(printed["designs"], now["designs"], strict=True):
            then |= {key: design[key] for key in ("hit_rate", "break_even") if then["hit_rate"] is None}
    assert differences(printed, now) == []


@pytest.mark.parametrize(("release", "name"), RUNS)
def test_an_audit_has_the_figures_that_it_had(cli, release, name):
    printed, now = stored(name, release)["audit"], cli("audit", f"{name}/ledger.jsonl", "--json").json
    assert differences(printed, now) == []


@needs_ctok
@pytest.mark.parametrize("release", ["0.2.0", "0.3.0", "0.4.0"])
@pytest.mark.parametrize("name", ["staged.yaml", "fitted.yaml"])
def test_a_scenario_costs_what_it_did(cli, release, name):
    printed = stored("scenarios", release)[name]
    flags = "--diff", RELEASED / "0.1.0/set/a/change.diff", "--prices", printed["prices"], "--mode", "naive"
    assert cli("run", "--scenario", f"scenarios/{name}", *flags, "--json").json["today"] == printed["today"]


def test_a_comparison_has_the_findings_and_costs_that_it_had(cli):
    printed = stored("compare", "0.3.0")["compare"]
    of_the_old_rule = "kept_high", "changes_needed", "clean_in_prose", "unreadable", "finds_different_things"
    for variant in printed["variants"]:
        for key in of_the_old_rule:
            del variant[key]
    now = cli("compare", "--resume", "compare", "--json").json
    for data in (printed, now):
        data["variants"][1]["missed"].sort(key=lambda finding: finding["case"])
    assert differences(printed, now) == []


def test_free_text_that_was_read_by_rule_keeps_its_findings_and_recommends_nothing(cli):
    then = stored("prose", "0.3.0")["compare"]
    now = cli("compare", "--resume", "prose", "--json").json
    figures = "per_review", "findings_per_change", "kept"
    for before, after in zip(then["variants"], now["variants"], strict=True):
        assert [after[key] for key in figures] == [before[key] for key in figures]
    assert (now["spent"], now["recommended"]) == (then["spent"], None) and then["recommended"]


def test_a_comparison_that_a_model_read_is_scored_as_it_was(cli):
    printed = stored("compare", "0.4.0")["compare"]
    assert printed["reader"]["reviews"] == 9
    assert differences(printed, cli("compare", "--resume", "compare", "--json").json) == []


@needs_ctok
@pytest.mark.parametrize("release", ["0.3.0", "0.4.0"])
def test_a_capture_is_checked_as_it_was(cli, release):
    printed = stored("capture", release)["check"]
    now = cli("check", "capture/requests.jsonl", "--prices", printed["prices"], "--json").json
    assert differences(printed, now) == []


def test_a_killed_bench_resumes_with_the_prices_and_cap_that_it_began_with(cli, live):
    stored("bench"), stored("set")
    before = Path("bench/ledger.jsonl").read_bytes()
    with StandIn("anthropic") as server:
        flags = "bench", "set", "--roles", "tests", "--resume", "bench", *live(server), "--json"
        assert cli(*flags, "--model", "claude-opus-5-6").code == 1
        data = cli(*flags).json
    # Three of its eight calls were answered, and a fourth was in flight.
    assert [request.body["max_tokens"] for request in server.requests] == [4000] * 5
    assert (data["prices"], data["unresolved"], data["pending"]) == ("2027-01-02", 1, 1)
    assert all(case["attempted"] for result in data["results"] for case in result["by_case"])
    assert Path("bench/ledger.jsonl").read_bytes().startswith(before)


def test_a_calibrated_book_still_changes_the_simulation(cli):
    stored("calibrate")
    small = "run", "--scenario", "small-change", "--model", "claude-sonnet-5-6", "--mode", "cache", "--json"
    assert cli(*small, "--prices", "calibrate/prices.yaml").json["guard"]["cause"] == "under_minimum"


def test_a_signature_still_holds(cli):
    stored("set")
    (result,) = cli("bench", "set", "--mode", "naive", "--json").json["results"]
    assert [case["status"] for case in result["by_case"]] == ["signed", "pending"]


def test_a_live_run_can_be_fitted(cli):
    stored("live")
    assert {
        call["output_tokens"]
        for call in calls(cli("run", "--mode", "naive", "--like", "live", "--json").json)
    } == {50}


def test_the_documented_query_reads_both_formats(cli, live):
    duckdb = pytest.importorskip("duckdb")
    shutil.copytree(RELEASED / "0.1.0/killed", "runs/old")
    with StandIn("anthropic") as server:
        new = cli("run", "--mode", "cache", *live(server), "--json").json
    query = (ROOT / "docs/ledger.md").read_text().partition("```sql")[2].partition("```")[0]
    rows = {
        Path(run).parent.name: (float(known), unknown, read)
        for run, known, unknown, read in duckdb.sql(query).fetchall()
    }
    old = json.loads((RELEASED / "0.1.0/killed/printed.json").read_text())["report"]
    assert ledger_rows(new["run_dir"])[0]["format"] == 2
    assert rows == {
        "old": (float(old["known"]), 1, 0),
        Path(new["run_dir"]).name: (
            float(new["total"]),
            0,
            sum(call["cached_tokens"] for call in calls(new)),
        ),
    }


def test_a_report_needs_no_simulator(cli, monkeypatch):
    before = cli("run", "--scenario", "agentic-bot", "--json").json
    monkeypatch.delattr("harness.simulate.review.Simulator.play")
    assert cli("report", "--json").json == before


def test_a_new_field_of_a_call_with_a_default_breaks_no_stored_ledger(cli, monkeypatch):
    class Longer(Call):
        retries: int = 0

    before = cli("report", ROOT / "runs/example", "--json").json
    monkeypatch.setattr("harness.ledger.convert.Call", Longer)
    assert cli("report", ROOT / "runs/example", "--json").json == before
