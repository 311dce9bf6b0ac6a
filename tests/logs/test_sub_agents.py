"""Claude Code's sub-agents are named by their type, or by their description where the type is generic."""

import json

import pytest

from harness.logs.read import read_log
from harness.prices.book import load_book
from harness.spend.conversations import conversations
from tests.commands.audit.test_audit import message
from tests.logs.test_logs import turn
from tests.support import jsonl, write

NAMES = [
    pytest.param("general-purpose", "Security review", True, id="generic"),
    pytest.param(None, "Security review", True, id="no-type-asked-for"),
    pytest.param("style-checker", "style-checker", False, id="a-type-of-its-own"),
]


def starts(kind, description="Security\n review", tool="Agent"):
    given = {"description": description, "prompt": "Look."} | ({"subagent_type": kind} if kind else {})
    return [{"type": "tool_use", "id": "toolu_1", "name": tool, "input": given}]


def roles(path):
    found = conversations(read_log(path, load_book("book.yaml")))
    return {(one.role, one.is_described) for one in found if one.role != "main"}


def ended(**result):
    content = [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "Done."}]
    said = {"message": {"role": "user", "content": content}, "toolUseResult": {"agentId": "x"} | result}
    return {"type": "user", "sessionId": "s"} | said


@pytest.mark.parametrize(("kind", "role", "described"), NAMES)
@pytest.mark.parametrize("session_file", ["a.jsonl", "z.jsonl"])
def test_the_agents_own_file_names_it_whichever_is_read_first(kind, role, described, session_file):
    kind = kind or "general-purpose"
    jsonl(f"logs/{session_file}", [turn("a", 9, 0, 0, 1), ended(agentType=kind)])
    jsonl("logs/m/agent-x.jsonl", [turn("b", 9, 0, 0, 1, agentId="x")])
    write("logs/m/agent-x.meta.json", json.dumps({"agentType": kind, "description": "Security review"}))
    assert roles("logs") == {(role, described)}


@pytest.mark.parametrize(("kind", "role", "described"), NAMES)
@pytest.mark.parametrize("relayed", [False, True])
def test_an_older_transcript_names_it_only_where_it_is_started(kind, role, described, relayed):
    lead = turn("a", 9, 0, 0, 1)
    lead["message"]["content"] = starts(kind, tool="Task")
    data = {"agentId": "x", "message": {"type": "assistant", "message": message("b", 9, 0, 0, 1)}}
    progress = {"type": "progress", "sessionId": "s", "parentToolUseID": "toolu_1", "data": data}
    rest = [progress] if relayed else [turn("b", 9, 0, 0, 1, agentId="x"), ended()]
    assert roles(jsonl("log.jsonl", [lead, *rest])) == {(role, described)}


def streamed(name, session="s", content=(), **more):
    said = message(name, 9, 0, 0, 1, content=content)
    return {"type": "assistant", "session_id": session, "message": said} | more


@pytest.mark.parametrize(("kind", "role", "described"), NAMES)
def test_a_stream_names_it_on_its_own_rows(kind, role, described):
    row = streamed("b", parent_tool_use_id="t", subagent_type=kind, task_description="Security review")
    assert roles(jsonl("log.jsonl", [row])) == {(role, described)}


def test_an_older_stream_names_it_where_it_is_started_though_sessions_share_the_tools_id():
    rows = []
    for work in ("tests", "docs"):
        rows.append(streamed(f"lead of {work}", work, starts("general-purpose", work)))
        rows.append(streamed(work, work, parent_tool_use_id="toolu_1"))
    assert roles(jsonl("log.jsonl", rows)) == {("tests", True), ("docs", True)}
