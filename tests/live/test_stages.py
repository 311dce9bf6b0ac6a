"""Stages of single calls against the stand-ins."""

import json
from pathlib import Path

import pytest

from tests.standins import StandIn
from tests.support import calls, diff_text, write

STAGES = """
model: gpt-4o
stages:
  review: {roles: [security, tests]}
  verify: {brief: Confirm it., each: finding}
  merge: {brief: Merge them., reads: [verify]}
"""
RUN = ("run", "--diff", "set/a/change.diff", "--scenario", "s.yaml", "--json")
BENCH = ("bench", "set", "--scenario", "s.yaml", "--mode", "naive", "--json")


@pytest.fixture(autouse=True)
def case(isolated):
    write("s.yaml", STAGES)
    write("set/a/change.diff", diff_text(200))
    write("set/a/labels.json", json.dumps({"findings": [{"file": "app.py", "line_start": 5, "line_end": 5}]}))


def model(body):
    """Reviewers find the real defect and a false one each. The verifier keeps only the real one."""
    text = json.dumps(body["messages"]).replace("real problems", "problems")
    if "Confirm it." in text or "Merge them." in text:
        issues = {5: "real"} if "real" in text else {}
    else:
        issues = {5: "real", 50 if "security reviewer" in text else 90: "false"}
    found = [
        {"file": "app.py", "line": line, "side": "new", "severity": "low", "issue": issue}
        for line, issue in issues.items()
    ]
    return json.dumps({"findings": found, "verdict": "request_changes" if found else "approve"})


def test_each_stage_gets_the_real_answers_before_it(cli, live):
    with StandIn("openai", answer=model) as server:
        ran = cli(*RUN, "--mode", "cache", "--series", "warm", *live(server))
    assert (ran.code, ran.json["coverage"], ran.json["guard"]["checked"]) == (0, "complete", 4)
    assert [call["agent"] for call in calls(ran.json)] == [
        "security",
        "tests",
        "verify #1",
        "verify #2",
        "verify #3",
        "merge",
    ]
    *_, one, two, three, merge = (request.body["messages"][-1]["content"] for request in server.requests)
    assert [
        [f'"line":{line},' in text for line in (5, 50, 90)].index(True) for text in (one, two, three)
    ] == [0, 1, 2]
    assert ('"issue": "real"' in merge, "false" in merge, "diff --git" in merge) == (True, False, False)
    like = cli(*RUN, "--mode", "naive", "--like", ran.json["run_dir"]).json
    assert like["roles"][2]["assumptions"]["findings"] == [3, 3, 3]


def test_bench_scores_the_last_stage_so_that_a_verifier_shows_its_worth(cli, live):
    with StandIn("openai", answer=model) as server:
        (verified,) = cli(*BENCH, *live(server)).json["results"]
        write("s.yaml", STAGES.partition("  verify")[0])
        (raw,) = cli(*BENCH, *live(server)).json["results"]
    assert [(result["recall_all"], result["precision"]) for result in (raw, verified)] == [(1, 1 / 3), (1, 1)]


def test_no_finding_makes_no_verifier(cli, live):
    with StandIn("openai") as server:
        ran = cli(*RUN, "--mode", "naive", *live(server))
    assert (ran.code, [call["stage"] for call in calls(ran.json)]) == (0, ["review", "review", "merge"])


def test_a_later_stage_waits_for_a_resume_of_a_call_that_was_lost(cli, live):
    with StandIn("openai", answer=model, faults=[None, "drop"]) as server:
        first = cli(*BENCH, *live(server))
        assert (first.code, len(server.requests)) == (3, 2)
        (result,) = cli(*BENCH, *live(server), "--resume", first.json["run_dir"]).json["results"]
    assert (len(server.requests), result["precision"]) == (2 + 1 + 3 + 1, 1)


def test_a_run_cut_short_among_its_findings_is_not_complete(cli, live):
    write("s.yaml", STAGES.partition("  merge")[0])
    with StandIn("openai", answer=model) as server:
        path = Path(cli(*RUN, "--mode", "naive", *live(server)).json["run_dir"], "ledger.jsonl")
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:7]))  # after the first verifier
    (result,) = cli("report", "--json").json["results"]
    assert (len(result["calls"]), result["total"]) == (3, None)


def test_a_provider_flag_sends_nothing_elsewhere(cli, live):
    write("s.yaml", "roles: {tests: {model: gpt-4o, provider: openai}, perf: {model: claude-sonnet-5}}")
    with StandIn("local") as server:
        assert cli(*RUN, "--mode", "naive", *live(server)).code == 0
    assert len(server.requests) == 2
    assert "does not serve" in cli(*RUN, "--provider", "anthropic").err


@pytest.mark.parametrize("setting", ["tier: batch", "assume: {turns: 2}"])
def test_batches_and_tools_are_refused_before_any_request(cli, live, setting):
    write("s.yaml", STAGES.replace("reads: [verify]", f"reads: [verify], {setting}"))
    with StandIn("openai") as server:
        ran = cli(*RUN, *live(server))
    assert (ran.code, server.requests, "can only be simulated" in ran.err) == (1, [], True)


def test_a_tier_is_asked_for_and_priced_as_it_was_served(cli, live):
    write("s.yaml", "model: gpt-5.4\ntier: priority\nroles: [tests, perf]")
    with StandIn("openai", faults=["priority", None]) as server:
        data = cli(*RUN, "--mode", "naive", *live(server)).json
    assert {request.body["service_tier"] for request in server.requests} == {"priority"}
    rates = [float(call["cost"]) * 1e6 / (call["prompt_tokens"] * 2.5 + 50 * 15) for call in calls(data)]
    assert rates == pytest.approx([2, 1])
    assert data["designs"][0]["cost"] == data["total"]


def test_today_has_no_verifier_where_the_run_had_no_finding(cli, live):
    with StandIn("openai") as server:
        data = cli(*RUN, "--mode", "naive", "--series", "warm", *live(server)).json
    assert data["today"]["basis"] == "estimated"
    assert float(data["today"]["cost"]) == pytest.approx(float(data["total"]), rel=0.05)
