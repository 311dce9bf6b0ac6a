"""What a capture lacks, or holds twice."""

from decimal import Decimal
from pathlib import Path

import pytest

from harness.api import capture, check
from tests.commands.capture.test_capture import ASK, bot, recording
from tests.commands.check.test_check import body, checked
from tests.support import jsonl


def waves(*rows):
    return [{"api": "messages", "wave": wave, "body": body(role)} for wave, role in rows]


@pytest.mark.parametrize(
    ("rows", "requests"),
    [
        pytest.param([(1, "a"), (1, "b"), (2, "a"), (2, "b"), (3, "a")], 2, id="retries"),
        pytest.param([(1, "a"), (1, "a"), (1, "a")], 3, id="a-vote-sent-together"),
        pytest.param([(1, "a"), (2, "b"), (1, "a"), (2, "b")], 4, id="two-captures-in-one-file"),
        pytest.param([(None, "a"), (None, "a")], 2, id="no-capture"),
    ],
)
def test_a_retry_is_not_priced_as_another_call(rows, requests):
    result = checked(waves(*rows))
    assert result.requests == requests
    assert any("repeated an earlier one" in note for note in result.notes) == (requests < len(rows))


def test_retries_leave_the_cost_as_it_is_without_them():
    once = checked(waves((1, "a"), (1, "b"))).cost
    assert checked(waves((1, "a"), (1, "b"), (2, "a"), (2, "b"))).cost == once > Decimal(0)


def test_more_repeats_than_in_the_baseline_are_in_the_first_lines(cli):
    once = jsonl("once.jsonl", waves((1, "a")))
    vote = jsonl("vote.jsonl", waves((1, "a"), (2, "a"), (3, "a")))
    flags = "check", vote, "--model", "claude-sonnet-4-6", "--baseline"
    said = cli(*flags, once).said
    assert said.index("Not priced: 2 requests") < said.index("one review costs")
    assert "Nothing grew" not in said
    same = cli(*flags, vote).said
    assert "Nothing grew" in same and "Not priced" not in same


AGENT = {"name": "Agent", "input_schema": {"properties": {"prompt": {}, "subagent_type": {}}}}


def test_the_first_lines_say_that_the_cost_is_only_the_leads(cli):
    lead = body("Review.", tools=[AGENT], model="claude-sonnet-4-6")
    said = cli("check", jsonl("r.jsonl", [lead])).said
    assert said.index("The cost is only the lead agent's") < said.index("one review costs")
    assert "--call-tool Agent=NAME" in said
    started = {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "a", "name": "Agent", "input": {}}],
    }
    later = lead | {"messages": [*lead["messages"], started]}
    assert check(jsonl("r.jsonl", [lead, later])).unseen_sub_agents is None
    assert checked([body("Review.", tools=[AGENT | {"name": "TaskList"}])]).unseen_sub_agents is None


def test_each_named_sub_agent_is_started_once():
    import httpx2

    messages, started = list(ASK), []
    with recording(call_tools=("Agent=security", "Agent=tests")) as (_, address):
        while len(started) < 5:
            asked = {"model": "m", "messages": messages, "tools": [AGENT]}
            (block,) = httpx2.post(f"{address}/anthropic/v1/messages", json=asked).json()["content"]
            if block["type"] == "text":
                break
            started.append(block["input"]["subagent_type"])
            messages.append({"role": "assistant", "content": [block]})
    assert started == ["security", "tests"]


def test_an_incomplete_capture_gets_no_ok_and_no_cost(cli):
    capture("cut.jsonl", bot("ask(); sys.exit(4)"), overlap_ms=1)
    capture("whole.jsonl", bot("ask()"), overlap_ms=1)
    assert "incomplete" not in Path("whole.jsonl").read_text()
    ran = cli("check", "cut.jsonl", "--max-cost", "100")
    assert (ran.code, "OK" in ran.said, "$" in ran.said) == (3, False, False)
    assert "since the bot failed with status 4" in ran.said
    data = cli("check", "cut.jsonl", "--json").json
    assert [data[key] for key in ("ok", "cost", "expected_cost", "coverage")] == [
        False,
        None,
        None,
        "incomplete",
    ]
    assert check("whole.jsonl", baseline="cut.jsonl", max_increase=0.1).exit_code == 3
    against = check("whole.jsonl", baseline="cut.jsonl")
    assert (against.exit_code, against.baseline.cost) == (0, None)
    assert "Nothing grew" not in cli("check", "whole.jsonl", "--baseline", "cut.jsonl").said
