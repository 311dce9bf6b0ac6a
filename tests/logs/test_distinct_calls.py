"""Calls that look alike are not merged into a total. Each costs $0.0075 unless its output differs."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from harness.commands.audit.job import audit
from tests.commands.audit.test_audit import chat, message
from tests.logs.test_counted_once import CALL, START, by_the_bot, by_the_gateway, unnamed
from tests.support import jsonl

RANDOM_ID = "msg_01XFDUDYJgAACzvnptvVoYEL"
DAY = 86_400


def bounds(*files):
    for number, rows in enumerate(files):
        jsonl(f"logs/{number}.jsonl", rows)
    totals = audit("logs", prices="book.yaml").totals
    return totals.low, totals.high


def cost(outputs):
    return sum(Decimal(5_000 + 25 * output) for output in outputs) / 10**6


def stamp(at):
    return f"{datetime.fromtimestamp(at, UTC):%FT%TZ}"


def transcript(call):
    said = message(call.id, *call[4:])
    return {"type": "assistant", "sessionId": str(call.at), "timestamp": stamp(call.at), "message": said}


def langchain(call):
    counts = {"input_tokens": call.prompt, "output_tokens": call.output}
    counts["input_token_details"] = {"cache_read": 0, "cache_creation": 0}
    reply = {"id": call.id, "model": "plain"}
    return {"type": "ai", "timestamp": call.at, "response_metadata": reply, "usage_metadata": counts}


def gemini(call):
    counts = {"promptTokenCount": call.prompt, "candidatesTokenCount": call.output}
    said = {"responseId": call.id, "modelVersion": "plain", "candidates": [{"finishReason": "STOP"}]}
    return said | {"timestamp": call.at, "usageMetadata": counts}


def same_trace(call):
    return by_the_gateway(call) | {"trace_id": "t", "model": "plain"}


@pytest.mark.parametrize("writer", [by_the_bot, same_trace, transcript, langchain])
@pytest.mark.parametrize("name", ["msg_gateway", RANDOM_ID])
def test_one_id_and_one_prompt_on_many_days_are_many_calls_and_a_copy_adds_none(writer, name):
    outputs = [100, 110, 100, 90, 110]
    rows = [writer(CALL._replace(id=name, at=START + n * DAY, output=out)) for n, out in enumerate(outputs)]
    assert bounds(rows, random.Random(0).sample(rows, 3)) == (cost(outputs),) * 2


@pytest.mark.parametrize("writer", [by_the_bot, same_trace, transcript, langchain])
@pytest.mark.parametrize(("name", "seconds"), [("msg_gateway", 60), (RANDOM_ID, DAY)])
def test_where_every_count_is_equal_too_the_bill_is_a_range(writer, name, seconds):
    rows = [writer(CALL._replace(id=name, at=START + n * seconds)) for n in range(20)]
    assert bounds(rows) == (cost([100]), cost([100] * 20))


@pytest.mark.parametrize("at", [START, None])
def test_two_answers_that_ended_are_two_calls_even_in_one_second(at):
    rows = [by_the_bot(CALL._replace(id=RANDOM_ID, at=at, output=output)) for output in (100, 110)]
    assert bounds(rows) == (cost([100, 110]),) * 2


def test_parallel_agents_with_equal_counts_are_separate_once_their_id_is_seen_to_be_constant():
    rows = [by_the_bot(CALL._replace(role=role)) for role in "abc"] + [by_the_bot(CALL._replace(fresh=2_000))]
    assert bounds(rows)[0] == cost([100] * 4) + Decimal("0.005")


def test_a_bot_and_its_gateway_with_one_constant_id_have_each_call_once():
    calls = [CALL._replace(at=START + n * DAY, output=out) for n, out in enumerate([100, 110, 120, 100])]
    found = bounds(map(by_the_bot, calls), map(by_the_gateway, calls[1:]))
    assert found == (cost([100, 110, 120, 100]),) * 2


def test_gemini_and_codex_behind_a_gateway_with_one_id(cli):
    calls = [CALL._replace(at=START + n, fresh=1_000 * n) for n in (1, 2, 3)]

    def codex(call):
        counts = {"input_tokens": call.prompt, "output_tokens": call.output}
        return {"type": "token_usage_record", "payload": {"response_id": "r", "usage": counts}}

    for writer in gemini, codex:
        data = cli("audit", jsonl("log.jsonl", map(writer, calls)), "--json").json
        assert (data["calls"], data["tokens"]["fresh_input"]) == (3, 6_000)


def test_a_history_that_is_logged_again_as_the_review_goes_on_counts_once():
    rows = [langchain(CALL._replace(id=RANDOM_ID, at=START + 900 * n)) for n in range(4)]
    assert bounds(rows) == (cost([100]),) * 2


def test_chunks_that_each_count_the_output_so_far_are_one_call():
    rows = [chat("c", 1_000, 0, output, None, created=START) for output in (1, 40)]
    assert bounds([*rows, chat("c", 1_000, 0, 100, created=START)]) == (cost([100]),) * 2


def test_workers_whose_calls_have_no_id_and_equal_counts_are_not_taken_for_copies():
    workers = [[unnamed(CALL._replace(at=START + 600 * n + late)) for n in range(5)] for late in range(4)]
    assert bounds(*workers) == (cost([100] * 5), cost([100] * 20))


def test_equal_runs_of_an_agent_in_one_file_are_as_many_runs():
    details = {"cached_tokens": 0, "cache_write_tokens": 0}
    counts = {"input_tokens": 1_000, "output_tokens": 100, "input_tokens_details": details}
    listed = {"model": "plain", "requests": 1, "request_usage_entries": [counts]} | counts
    summed = {"model": "plain", "requests": 2} | counts
    rows = [listed, listed, summed, summed]
    assert bounds(rows, rows) == (cost([100] * 4),) * 2


@pytest.mark.parametrize(
    "differences",
    [
        pytest.param(lambda n: {"review": f"{n}@a"}, id="reviews"),
        pytest.param(lambda n: {"agent": f"agent-{n}"}, id="agents"),
        pytest.param(lambda n: {"timestamp": START + 30 * n}, id="half-a-minute"),
    ],
)
def test_a_short_id_and_equal_counts_do_not_make_one_call_of_rows_that_differ(differences):
    rows = [message("x", 1_000, 0, 0, 100) | differences(n) for n in range(6)]
    assert bounds(rows) == (cost([100]), cost([100] * 6))
