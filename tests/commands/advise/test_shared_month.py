"""A made-up month of six roles and a lead, whose answers come from the script that made it."""

import csv
import json
import shlex
from decimal import Decimal

import pytest

from harness import api
from harness.commands.advise.data import advise_data
from tests.commands.advise import team
from tests.commands.advise.test_advise import call
from tests.support import jsonl, write

FIGURES = ("findings", "serious", "sole", "sole_serious")


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "roles"


@pytest.fixture(scope="module")
def expected(folder):
    return json.loads((folder / "expected.json").read_text(), parse_float=Decimal)


@pytest.fixture(scope="module")
def advised(folder):
    levers = ["wait=10m", "reviews_per_change=2"]
    return api.advise(folder / "calls.jsonl.gz", findings=folder / "findings.jsonl", levers=levers)


def rows_of(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_each_roles_cost_and_findings(advised, expected):
    roles = team.by_role(advise_data(advised))
    assert roles.keys() == expected["roles"].keys()
    for role, right in expected["roles"].items():
        assert (roles[role]["cost"], roles[role]["reviews"]) == (right["cost"], right["reviews"]), role
        assert {key: roles[role][key] for key in FIGURES} == right["once_a_pull_request"], role


def test_the_bot_never_changes_and_only_adversarial_may_go(advised):
    assert advised.bot.change is None
    assert team.drops(advise_data(advised)) == ["adversarial"]
    why = {worth.role: worth.why_keep for worth in advised.roles}
    assert "too many findings" in why["style"] and "serious" in why["security"] and "merge" in why["lead"]


def test_what_a_wait_and_a_cap_save_and_lose(advised, expected):
    offers = {str(one.lever): one for one in advised.advice}
    wait, cap = offers["wait=10m"], offers["reviews_per_change=2"]
    for one, key in [(wait, "wait_10_minutes"), (cap, "cap_2_rounds"), (advised.tried, "wait_then_cap")]:
        right = expected[key]
        assert (one.saving.amount, one.skipped.reviews) == (right["cost"], right["reviews"]), key
        assert one.skipped.findings == right["findings_only_there"], key
        assert one.skipped.serious == right["serious_only_there"], key
    assert (wait.saving.low, wait.saving.high) == (
        expected["overtaken_while_running"]["cost"],
        wait.saving.amount,
    )
    assert cap.saving.low == cap.saving.high


def test_the_way_to_half_and_its_command(cli, folder):
    flags = folder / "calls.jsonl.gz", "--findings", folder / "findings.jsonl"
    data = cli("advise", *flags, "--json").json
    target = data["target"]
    assert target["levers"][:2] == ["drop=adversarial", "model=claude-haiku-5-5@style,tests"]
    assert target["reached"] and Decimal(target["saving"]) >= Decimal(data["total"]) / 2
    assert not any(lever.startswith(("wait", "reviews_per")) for lever in target["levers"])
    words = shlex.split(data["compare"])
    assert words[words.index("--may-lose") + 1] == "adversarial"
    assert words[words.index("--cost-per-review") + 1] == "0.762"  # $207.16 over 272 reviews
    ran = cli("advise", *flags, "--out", "out")
    assert len(ran.out.splitlines()) <= 30
    assert all(role in ran.out for role in team.by_role(data)) and "wait=10m" in ran.out


def test_the_same_findings_as_posted_comments(folder, expected):
    """Each role posts its own comment, in every round, and a clean review leaves no trace."""
    comments = [
        team.comment(int(row["case"].partition("@")[0]), f"[{role}] **{row['severity']}**\n\n{row['issue']}")
        | {"path": row["file"], "original_commit_id": row["case"].partition("@")[2].ljust(40, "0")}
        for row in rows_of(folder / "findings.jsonl")
        for role in row.get("roles", ())
    ]
    result = api.advise(folder / "calls.jsonl.gz", findings=write("comments.json", json.dumps(comments)))
    roles = team.by_role(advise_data(result))
    for role, right in expected["roles"].items():
        assert {key: roles[role][key] for key in FIGURES} == right["once_a_pull_request"], role
    assert roles["style"]["cost"] == expected["roles"]["style"]["cost"]
    assert roles["security"]["reviews"] == 252  # not the nightly ones, on which nothing can be posted
    assert "--reference comments.json" in str(result.compare)


def real_review(folder):
    """Its agents as Claude Code logs them: all of one type, and told apart by their descriptions."""
    rows = []
    with (folder / "real-review/agents.csv").open() as file:
        for number, agent in enumerate(csv.DictReader(file)):
            tokens = [int(agent[key]) // int(agent["calls"]) for key in ("fresh", "read", "write_5m")]
            message = call(number, *tokens, model="claude-sonnet-5-5") | {"id": f"msg_{number}"}
            row = {"type": "assistant", "sessionId": "att-001", "timestamp": message["timestamp"]}
            if number:
                row["agentId"] = f"a{number}"
                task = {"agentType": "general-purpose", "description": agent["description"] or None}
                write(f"project/att-001/subagents/agent-a{number}.meta.json", json.dumps(task))
            rows.append(row | {"message": message})
    jsonl("project/att-001.jsonl", rows)
    return "project"


def test_a_real_reviews_generic_sub_agents_take_the_findings_roles(cli, folder):
    ran = cli("advise", real_review(folder), "--findings", folder / "real-review/findings.jsonl", "--json")
    roles = team.by_role(ran.json)
    assert {role: team.counts(row) for role, row in roles.items() if row["findings"]} == {
        "correctness": (2, 2, 0, 0),
        "security": (2, 2, 0, 0),
        "adversarial": (2, 2, 0, 0),
        "testing": (1, 1, 0, 0),
        "api-contract": (3, 2, 1, 0),
    }
    assert all(row["cost"] for row in roles.values())
    assert team.drops(ran.json) == []  # one review shows too little
    assert ran.json["findings"]["not_in_log"] == 2


def test_a_real_reviews_findings_before_they_were_merged(cli, folder):
    """Its README's labels give these. No serious finding is one role's alone."""
    file = folder / "real-review/before-merge.jsonl"
    roles = team.by_role(cli("advise", real_review(folder), "--findings", file, "--json").json)
    assert {role: (row["sole"], row["sole_serious"]) for role, row in roles.items() if row["findings"]} == {
        "correctness": (0, 0),
        "security": (0, 0),
        "adversarial": (0, 0),
        "testing": (2, 0),
        "api-contract": (1, 0),
    }
