"""The printed way to half, followed through `compare` and `audit --compare`, on a mock with its own cache."""

import json
import random
import shlex
import sys
from pathlib import Path

import pytest

from tests.commands.advise import panel, team
from tests.commands.advise.test_closed_loop import MONDAY, WEEK
from tests.standins import Reply, StandIn
from tests.support import diff_text, jsonl, write

BOT = f"{sys.executable} -S -E {Path(panel.__file__)} {{diff}}"
# For each role, which of a change's defects it sees, and how it rates them.
SEES = {"logic": {0: "high", 1: "high"}, "twin": {1: "high"}, "style": {2: "low"}, "tests": {3: "medium"}}
LINES = 190, 230  # of a change


def defect(number):
    return {"file": "app.py", "line": 1 + 40 * number, "issue": team.ISSUES[number]}


def answer(call):
    """At a low effort, this mock's models write just half as much, as the advice assumes."""
    role = call.body["messages"][0]["content"][-1]["text"].split()[-1]
    found = [defect(number) | {"severity": severity} for number, severity in SEES.get(role, {}).items()]
    return Reply(json.dumps(found), output_tokens=350 if call.effort == "low" else 700)


def labelled_changes():
    """Quicker to test on than a repository, since today's bot then runs only once."""
    draw, defects = random.Random(9), list(map(defect, range(4)))
    labels = [
        {"file": "app.py", "line_start": d["line"], "line_end": d["line"], "note": d["issue"]}
        for d in defects
    ]
    for number in range(30):
        write(f"set/c{number}/change.diff", diff_text(draw.randint(*LINES)))
        write(f"set/c{number}/labels.json", json.dumps({"findings": labels}))
    return "set"


def week(server, number, levers):
    """The log and the findings of seven pull requests on each working day. Each week has sizes of its own."""
    draw, log, findings = random.Random(number), [], []
    for place in range(35):
        review = team.name(100 * number + place)
        at = MONDAY + number * WEEK + place // 7 * 86_400 + (9 + place % 7) * team.HOUR
        replies, found = panel.review(server.url, server.key, diff_text(draw.randint(*LINES)), levers)
        for order, (role, reply) in enumerate(replies.items()):
            log.append({"response": reply, "review": review, "agent": role, "timestamp": at + 40 * order})
        findings += [{"case": review} | finding for finding in found]
    return jsonl(f"week{number}.jsonl", log), jsonl(f"findings{number}.jsonl", findings)


def test_the_way_to_half_saves_what_it_promised(cli, monkeypatch):
    with StandIn("anthropic", script=answer) as server:
        before, findings = week(server, 0, [])
        advised = cli("advise", before, "--findings", findings, "--json").json
        way, to_test = advised["target"], advised["target"]["to_test"]
        assert way["reached"]
        assert way["levers"] == ["ttl=5m", "drop=twin", "model=claude-sonnet-5-6@style,tests", "output=0.5"]

        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        _, *printed, _, _ = shlex.split(advised["compare"])
        shipped = [lever for lever in way["levers"] if lever not in to_test]
        bots = (" ".join([BOT, *levers]) for levers in (shipped, way["levers"]))
        approval = "--approve-transmission", "--approve-cost", 50, "--base-url", server.url
        compared = cli(*printed, *bots, "--repo", labelled_changes(), *approval, "--json").json

        after, _ = week(server, 1, way["levers"])
    today, variant = compared["variants"]
    promised = float(way["saving"]) / advised["reviews"]
    promised_by_the_test = promised - float(advised["plan"]["saving"]) / advised["reviews"]
    assert variant["verdict"] == "keeps"
    assert float(today["per_review"]) - float(variant["per_review"]) == pytest.approx(
        promised_by_the_test, rel=0.05
    )
    proof = cli("audit", before, after, "--compare", "2026-12-14", "--json").json["comparison"]["per_review"]
    assert float(proof["saving"]) == pytest.approx(promised, rel=0.05)
