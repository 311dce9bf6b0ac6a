"""Claude Code as a team sets it up, and gito, through `compare`, `capture` and `check`."""

import json
import re
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.real import reviews
from tests.real.reviews import EMPTY_LIST
from tests.real.test_compare_bots import ROUNDING, compare, documented, history
from tests.standins import Reply, StandIn, ToolCall
from tests.support import ROOT, commit, git, write

pytestmark = pytest.mark.live

ROLES = ("security", "tests", "speed")
RULE = "Flag every use of floats for money."


def obeys(call):
    """Claude Code's prompt says which command prints REVIEW.md, if it has found one on the default branch."""
    command = re.search(r"git show \w+:REVIEW.md", call.text)
    if command and not any(part.get("type") == "tool_result" for part in call.parts):
        return Reply("", [ToolCall("Bash", {"command": command[0]})])
    return reviews.for_claude([EMPTY_LIST])


def test_claude_code_reads_todays_review_md_as_it_does_when_run_directly(rig):
    commit({"REVIEW.md": "An old rule about tabs."})
    history(1)
    write("changes", git("rev-parse", "HEAD"))
    commit({"REVIEW.md": RULE}, at=600)
    git("clone", "-q", "repo", "clone", folder=".")
    write("clone/app.py", reviews.BEFORE)
    git("commit", "-qam", "Guard the mean", folder="clone")
    with StandIn("anthropic", strict=False, script=obeys) as server:
        env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": server.key}
        rig.run("claude", "-p", "/code-review origin/main...HEAD", cwd="clone", env=env)
    directly = [RULE in request.call.text for request in server.billed]
    with StandIn("anthropic", strict=False, script=obeys) as server:
        compare(rig, server, *documented("Claude Code")[0], "--changes", "../changes", "--concurrency", 1)
    prompts = [request.call.text for request in server.billed]
    assert any(directly) and [RULE in each for each in prompts].count(False) == 3 <= len(prompts) - 3
    assert not any("about tabs" in each for each in prompts)


def team_of_three(call):
    """The lead starts each sub-agent, and then merges. On Haiku the security agent finds nothing."""
    if role := re.search(r"You are the (\w+) reviewer", call.text):
        return f"{role[1]} found {'nothing' if 'haiku' in call.model else 'a defect'}."
    if "found a defect" not in call.text and "found nothing" not in call.text:
        tasks = (
            {"description": role, "prompt": "Review it.", "subagent_type": role, "run_in_background": False}
            for role in ROLES
        )
        return Reply("", [ToolCall("Agent", task) for task in tasks])
    found = {"file": "app.py", "line": 2, "issue": EMPTY_LIST.title, "role": "security", "severity": "high"}
    other = {"file": "app.py", "line": 9, "issue": ROUNDING.title, "role": "tests", "severity": "low"}
    return json.dumps([found, other] if "security found a defect" in call.text else [other])


def test_claude_code_with_three_custom_sub_agents(cli, rig):
    history(1)
    for role in ROLES:
        about = f"---\nname: {role}\ndescription: Reviews {role}.\ntools: Read\n---\n"
        write(f"repo/.claude/agents/{role}.md", f"{about}You are the {role} reviewer.\n")
    lead = "claude -p 'Have each reviewer read HEAD.' --model claude-sonnet-5-6 --output-format json"
    command = f"CLAUDE_CODE_SUBAGENT_MODEL={{model}} {lead} --no-session-persistence"
    with StandIn("anthropic", strict=False, script=team_of_three) as server:
        ran = compare(rig, server, "compare", "-L", "model", "claude-sonnet-5-6,claude-haiku-4-5", command)
    today, cheaper = ran.json["variants"]
    assert (today["findings_per_change"], cheaper["kept"], ran.json["refused"]) == (2, 0.5, [])
    assert {each["model"]: each["calls"] for each in cheaper["asked"]} == {
        "claude-haiku-4-5": 3,
        "claude-sonnet-5-6": 2,
    }
    assert [(each["name"], each["variant"]) for each in cheaper["groups"][:3]] == [
        ("serious", 0),
        ("security", 0),
        ("tests", 1),
    ]

    tools = [word for role in ROLES for word in ("--call-tool", f"Agent={role}")]
    for name, flags in (("lead", []), ("team", tools)):
        assert (
            rig.harness("capture", f"../{name}.jsonl", *flags, "--", "sh", "-c", lead, cwd="repo").code == 0
        )
    alone, team = (cli("check", f"{name}.jsonl") for name in ("lead", "team"))
    assert "only the lead" in alone.said[:400] and "only the lead" not in team.said
    captured = Path("team.jsonl").read_text()
    assert team.code == 0 and all(f"You are the {role} reviewer" in captured for role in ROLES)


def test_gito_works_with_the_settings_that_our_messages_give(cli, rig):
    page = (ROOT / "docs/bots.md").read_text().partition("## Any other bot")[2]
    words, (big, _) = documented("Any other bot")
    history(1)
    unmapped = rig.harness("compare", *words[1:4], "MODEL={model} gito review {head}..{base}", cwd="repo")
    assert (unmapped.code, "LLM_API_BASE=$OPENAI_BASE_URL" in unmapped.said) == (1, True)

    def script(call):
        if "Summarize the code review" in call.text:
            return "One file was reviewed."
        return reviews.for_gito([EMPTY_LIST, ROUNDING][: 1 + (call.model == big)])

    with StandIn("openai", strict=False, script=script) as server:
        data = compare(rig, server, *words).json
    today, cheaper = data["variants"]
    assert (today["findings_per_change"], cheaper["kept"], data["reader"], data["refused"]) == (
        2,
        0.5,
        None,
        [],
    )

    git("checkout", "-qb", "change")
    commit({"app.py": reviews.BEFORE}, at=600)
    git("clone", "-q", "repo", "clone", folder=".")
    git("remote", "set-head", "origin", "main", folder="clone")
    capture = re.search(r"\$ harness (capture .*)", page)[1]
    ran = rig.shell(f"{sys.executable} -m harness {capture}", cwd="clone")
    checked = cli("check", "clone/gito.jsonl", "--json").json
    sent = Path("clone/gito.jsonl").read_text().count("Review the provided code diff")
    assert (len(checked["calls"]) < sent, Decimal(checked["cost"]) > 0) == (True, True), ran.said
