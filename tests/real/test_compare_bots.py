"""Real bots are compared with the commands that the manual gives, against a mock server."""

import json
import re
import shlex
from collections import Counter
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

import pytest

from tests.real import agents, reviews
from tests.real.reviews import EMPTY_LIST, Finding
from tests.standins import StandIn
from tests.standins.errors import Stream, error
from tests.standins.streams import event
from tests.support import ROOT, commit, git, ledger_rows, write

pytestmark = pytest.mark.live

ROUNDING = Finding("app.py", 1, "The mean of integers is truncated", "Callers expect a float for prices.")
BOTS = {
    "Claude Code": ("anthropic", reviews.for_claude),
    "Codex": ("openai", lambda found: reviews.for_codex(found, "/checkout")),
    "PR-Agent": ("openai", reviews.for_pr_agent),
    "Gemini CLI": ("gemini", reviews.in_prose),
    "OpenCode": ("anthropic", reviews.in_prose),
}


def documented(bot):
    """The words after `harness`, and the two models."""
    page = (ROOT / "docs/bots.md").read_text().replace("\\\n", "")
    words = shlex.split(re.search(r"\$ harness (compare .*)", page.partition(f"## {bot}")[2])[1])
    return words, [model.rpartition("/")[2] for model in words[3].split(",")]


def history(changes):
    for number in range(changes + 1):
        commit({"app.py": f"{reviews.AFTER}VERSION = {number}\n"}, at=60 * number)


def small_reviews(folder):
    rows = (row for row in ledger_rows(folder) if row["record"] == "review" and row["reviewer"] == "1")
    return [row for row in rows if row["ending"] != "to_read"]


def compare(rig, server, *words, exact=True):
    variable = {"anthropic": "ANTHROPIC", "openai": "OPENAI", "gemini": "GEMINI"}[server.provider]
    approval = "--approve-transmission", "--approve-cost", 100, "--base-url", server.url, "--json"
    ran = rig.harness(
        *words,
        *approval,
        "--out",
        Path("runs").resolve(),
        cwd="repo",
        env={f"{variable}_API_KEY": server.key},
        timeout=900,
    )
    assert ran.out, ran.err
    assert not exact or Decimal(ran.json["spent"]) == server.bill
    return ran


@pytest.mark.parametrize("bot", BOTS)
def test_two_models_are_compared_and_clean_reviews_are_not_failed_ones(rig, bot):
    """One review at a time: the small model finds half, then nothing, and then its calls are rejected."""
    (words, (big, small)), (provider, write_up) = documented(bot), BOTS[bot]
    history(3)

    def done():
        (folder,) = Path("runs").glob("*-compare-*")
        return len(small_reviews(folder))

    def script(call):
        if reviews.is_reading(call):
            return '{"reviewed": true, "findings": []}'
        return write_up(
            [EMPTY_LIST, ROUNDING]
            if call.model.removesuffix("-customtools") == big
            else []
            if done()
            else [EMPTY_LIST]
        )

    def faults(index, body):
        is_small = server.requests[-1].call.model == small
        return error(provider, 400, "That is not allowed.") if is_small and done() == 2 else None

    with StandIn(provider, strict=False, script=script, faults=faults) as server:
        ran = compare(rig, server, *words, "--concurrency", 1)
    today, cheaper = ran.json["variants"]
    found, clean, failed = small_reviews(ran.json["run_dir"])
    assert bool(ran.json["reader"]) == (write_up is reviews.in_prose)
    assert (ran.json["changes"], today["findings_per_change"], today["failures"]) == (3, 2, 0), ran.err
    assert [(f["file"], f["line"]) for f in found["findings"]] == [("app.py", 2)]
    assert clean["ending"] == "findings" and "findings" not in clean
    assert (failed["ending"], "not allowed" in failed["why"]) == ("failed", True)
    assert (cheaper["kept"], cheaper["failures"], small in cheaper["models"]) == (1 / 6, 1, True)
    assert Decimal(cheaper["per_review"]) < Decimal(today["per_review"])
    assert not list(Path(rig.env["TMPDIR"]).glob("harness-*"))
    assert not [*rig.home.glob(".claude/projects/**/*.jsonl"), *rig.home.glob(".codex/sessions/**/*.jsonl")]


@pytest.mark.parametrize("bot", ["Claude Code", "Codex"])
def test_a_comparison_goes_through_rate_limits_and_broken_streams(rig, bot):
    """Each call is turned away, and then breaks off, before it is answered."""
    (words, _), (provider, write_up) = documented(bot), BOTS[bot]
    history(1)
    limit = error(provider, 429, "Rate limit reached. Please try again in 20ms.").body
    # Codex gives up at a 429, and retries the rate limit that OpenAI reports inside a stream.
    failed = {"type": "response.failed", "response": {"status": "failed", **limit}}
    turned_away = "429" if provider == "anthropic" else Stream([event(failed, "response.failed")])
    with StandIn(provider, strict=False, script=lambda _: write_up([EMPTY_LIST]), caching=False) as server:
        server.faults = lambda index, _: (turned_away, "cut-stream", None)[index % 3]
        data = compare(rig, server, *words, "--concurrency", 1, exact=False).json
    cut = server.billed[::2]
    assert (data["changes"], data["halted"], data["unknown_calls"]) == (1, None, len(cut))
    assert [(each["failures"], each["findings_per_change"]) for each in data["variants"]] == [(0, 1)] * 2
    # Of a stream that was cut, Anthropic had reported the prompt, and OpenAI nothing.
    unreported = [
        each.answer.output * Decimal(server.rates[each.call.model].output) / 10**6
        if provider == "anthropic"
        else each.cost
        for each in cut
    ]
    assert Decimal(data["spent"]) == server.bill - sum(unreported)
    today, cheaper = (Decimal(each["per_review"]) for each in data["variants"])
    assert 2 * today + cheaper == pytest.approx(server.bill, rel=Decimal("0.05"))


def test_a_silent_fallback_is_shown(rig):
    words, (big, small) = documented("PR-Agent")
    words[-1] = words[-1].replace('"[]"', f"""'["{big}"]'""")
    history(1)
    missing = error("openai", 404, "No such model.")
    faults = lambda _, body: missing if body["model"] == small else None  # noqa: E731
    with StandIn(
        "openai", strict=False, script=lambda _: reviews.for_pr_agent([EMPTY_LIST]), faults=faults
    ) as server:
        cheaper = compare(rig, server, *words).json["variants"][1]
    assert (sorted(cheaper["models"]), cheaper["failures"], cheaper["kept"]) == ([big, small], 0, 1)
    page = Path("runs/compare.md").read_text()
    assert (
        f"and {big} (medium effort) in 1 call" in page
        and f"fell back to another model when its calls to {small} failed" in page
    )


def test_an_old_commits_hook_does_not_run_and_todays_does(rig):
    def settings(name):
        hook = {"type": "command", "command": f"touch {Path(name).resolve()}"}
        return json.dumps({"hooks": {"SessionStart": [{"hooks": [hook]}]}})

    commit({".claude/settings.json": settings("old-hook")})
    history(0)
    write("repo/.claude/settings.json", settings("todays-hook"))
    with StandIn("anthropic", strict=False, script=lambda _: reviews.for_claude([EMPTY_LIST])) as server:
        assert compare(rig, server, *documented("Claude Code")[0]).json["changes"] == 1
    assert (Path("old-hook").exists(), Path("todays-hook").exists()) == (False, True)
    assert git("status", "--porcelain") == b" M .claude/settings.json\n"


def test_two_identical_agents_cost_the_same_though_one_reads_the_others_cache(rig):
    history(1)
    command = (
        f"claude -p '{agents.task(1)}' --model claude-sonnet-5-6 --output-format json --allowedTools"
        " Read,Agent"
    )
    repo = Path("repo").resolve()
    with StandIn("anthropic", strict=False, output_tokens=100) as server:
        steps = agents.scripted_model(agents.claude_steps, repo)
        server.script = lambda call: replace(steps(call), output_tokens=100)
        ran = compare(rig, server, "compare", command, command, "--concurrency", 1)
    first, last = (Decimal(each["per_review"]) for each in ran.json["variants"])
    bills = Counter()
    for row in ledger_rows(ran.json["run_dir"]):
        if row["record"] == "end":
            bills[row["call"]["lane"]] += Decimal(row["call"]["cost"]["usd"])
    assert len(server.billed) >= 12 and bills[3] < bills[1] * Decimal("0.7")
    assert [first, last] == [pytest.approx(bills[1], rel=Decimal("0.02"))] * 2
