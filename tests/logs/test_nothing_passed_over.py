"""Every file and row is read, is known to hold no call, or leaves a floor. Rates are the test book's."""

import gzip
import json
import os
import shlex
import sqlite3
from contextlib import closing

import pytest

from tests.commands.audit.test_audit import BOOK, chat, message
from tests.logs.test_counted_once import cost_state, lines, zipped
from tests.logs.test_logs import RECORD, THREAD, counted, rollout, turn
from tests.support import jsonl, write

CALL, OTHER = chat("a", 1_000, 0, 100), chat("b", 1_000, 0, 100)  # $0.0075 each
PI = {
    "input": 3,
    "output": 100,
    "cacheRead": 9_000,
    "cacheWrite": 0,
    "totalTokens": 9_103,
    "cost": {"total": 1},
}
CLINE = {"say": "api_req_started", "text": json.dumps({"tokensIn": 900, "tokensOut": 20})}


def database(path):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE calls (model TEXT, input_tokens INTEGER)")
    return path.read_bytes()


@pytest.fixture
def beside(cli):
    """The audit of a folder with one call and one other file."""

    def run(name, content, *flags):
        jsonl("logs/bot.jsonl", [CALL])
        write(f"logs/{name}", content)
        return cli("audit", "logs", *BOOK, *flags)

    return run


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("ui_messages.json", json.dumps([CLINE]), "format is unknown"),
        (
            "pi.jsonl",
            lines([{"type": "message", "message": {"model": "plain", "usage": PI}}]),
            "format is unknown",
        ),
        (".aider.chat.history.md", "> Tokens: 12k sent, 300 received.\n", "text that is not JSON"),
        ("out.txt", "INFO usage=Usage(input_tokens=900, output_tokens=3)\n", "text that is not JSON"),
        ("usage.csv", "day,input,output\n1,900,3\n", "format is unknown"),
        ("cut.json", json.dumps({"data": [OTHER] * 9}, indent=1)[:-300], "cut off"),
        ("cut.jsonl.gz", gzip.compress(lines([CALL] * 900))[:-30], "read to its end"),
        ("nested.zip", zipped(zipped(lines([OTHER]))), "inside an archive"),
        ("page.json", json.dumps({"data": [CALL], "has_more": True}), "more follow"),
        ("page.json", json.dumps({"data": [CALL], "meta": {"page": 1, "totalPages": 3}}), "one page of 3"),
        ("bot.db", database, "SQLite"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_usage_that_cannot_be_read_leaves_a_floor_and_names_its_place(beside, tmp_path, name, content, cause):
    ran = beside(name, content(tmp_path / "db") if callable(content) else content, "--json")
    assert (ran.code, ran.json["total"], ran.json["low"], ran.json["high"]) == (3, None, "0.0075", None)
    (entry,) = ran.json["unresolved_entries"]
    assert entry["source"].startswith(f"logs/{name}")
    assert cause in entry["why"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bot.py", f"EXAMPLE = {json.dumps(OTHER)}\ninput_tokens = 5\n"),
        ("README.md", f"A row:\n\n{json.dumps(OTHER)}\n"),
        ("node_modules/sdk/fixture.json", json.dumps(OTHER)),
        ("settings.json", json.dumps({"model": "plain", "max_tokens": 4_096, "budget_tokens": 2_000})),
        ("notes.txt", "Nothing was spent today.\n"),
        ("logo.png", b"\x89PNG\0\0" + bytes(range(256))),
        ("people.csv", "name,age\nx,3\n"),
        ("prompts.jsonl", lines([{"role": "user", "content": json.dumps(OTHER)}])),
        (
            "tool.jsonl",
            lines([{"type": "user", "sessionId": "s", "toolUseResult": {"stdout": json.dumps(OTHER)}}]),
        ),
        ("answers.jsonl", lines([{"task": "Show a reply.", "answer": json.dumps(OTHER)}])),
        ("pages.jsonl", lines({"data": [CALL], "meta": {"page": n, "totalPages": 2}} for n in (1, 2))),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_other_files_and_quoted_rows_neither_add_to_the_total_nor_take_it_away(beside, name, content):
    assert beside(name, content, "--json").json["total"] == "0.0075"


def test_a_linked_folder_is_read_once_even_in_a_circle(cli):
    jsonl("elsewhere/calls.jsonl", [OTHER])
    jsonl("logs/bot.jsonl", [CALL])
    os.symlink("../elsewhere", "logs/linked")
    os.symlink("../logs", "elsewhere/back")
    data = cli("audit", "logs", *BOOK, "--json").json
    assert (data["total"], data["merged"]) == ("0.015", 0)


@pytest.mark.parametrize("first", [turn("a", 1_000, 0, 0, 100), *THREAD[:1]], ids=["claude-code", "codex"])
def test_a_new_kind_of_row_is_unresolved_only_if_it_counts_tokens(read, first):
    rows = [first, *THREAD[1:], RECORD] if first in THREAD else [first]
    new = {
        "type": "brand-new",
        "sessionId": "s",
        "timestamp": first["timestamp"],
        "payload": {"model": "plain"},
    }
    assert read([*rows, new | {"max_tokens": 9}])["total"] is not None
    assert read([*rows, new | {"spent": {"input_tokens": 900}}])["total"] is None


STARTED = {"type": "user", "sessionId": "s", "toolUseResult": {"agentId": "x", "totalToolUseCount": 3}}


def test_a_sub_agent_that_no_file_holds_leaves_a_floor_of_about_its_size(cli):
    rows = [turn("a", 1_000, 0, 0, 100), STARTED]
    ran = cli("audit", jsonl("log.jsonl", rows), *BOOK[:2])
    assert ran.code == 3
    assert "an estimated $0.030 more (400%)" in ran.said  # four calls like the one that is known
    assert "Add s/subagents/agent-x.jsonl" in ran.said
    summed = cli("audit", jsonl("log.jsonl", [*rows, cost_state(3_000, 100)]), *BOOK)
    assert summed.json["total"] == "0.0175"


def test_one_missing_output_among_many_calls_reads_as_a_small_gap(cli):
    rows = [turn(str(n), 1_000, 0, 0, 100) for n in range(400)] + [turn("cut", 1_000, 0, 0, 1, None)]
    ran = cli("audit", jsonl("log.jsonl", rows), *BOOK[:2])
    assert "an estimated $0.0025 more (under 0.1%)" in ran.said  # 99 more tokens, at $25 a million


COMPACTED = {
    "type": "system",
    "subtype": "compact_boundary",
    "sessionId": "s",
    "compactMetadata": {"preTokens": 2_000},
}
RETRIED = {"type": "system", "subtype": "api_error", "sessionId": "s", "retryInMs": 512.3}


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        # 2,000 tokens in at $5 a million, and the usual 2,800 out at $25.
        ([turn("a", 1_000, 0, 0, 100), COMPACTED], "1 compaction, an estimated $0.080 more"),
        ([turn("a", 1_000, 0, 0, 100), RETRIED], "1 request that broke off, an estimated $0.0075 more"),
        (
            [
                *[*THREAD, RECORD, counted(5, 1_000, 1_000)],
                *[rollout("event_msg", 6, type="item_completed", item={"type": "Reasoning"})],
                counted(7, 1_000, 1_000),
            ],
            "1 request that broke off",
        ),
    ],
)
def test_calls_that_their_producer_never_logs_are_estimated_beside_the_total(cli, read, rows, said):
    data = read(rows)
    assert (data["total"], data["high"]) == (data["low"], None)
    ran = cli("audit", "log.jsonl", *BOOK[:2])
    assert ran.code == 0
    assert "Total of the logged calls: $" in ran.said
    assert f"Never logged: {said}" in ran.said


def test_a_request_that_the_provider_refused_was_not_billed(read):
    assert read([turn("a", 1_000, 0, 0, 100), RETRIED | {"error": {"status": 529}}])["high"] == "0.0075"


@pytest.mark.parametrize(
    ("row", "total"),
    [
        pytest.param(
            {"message": {"model": "plain", "usage": PI}}, "0.007015", id="input-leaves-the-cache-out"
        ),
        pytest.param(
            {
                "costUSD": 0.5,
                "llm": "plain",
                "tokens_in": 1_000,
                "cache_hits": 600,
                "tokens_out": 100,
                "writes": 0,
            },
            "0.0048",
            id="a-cost-is-no-model",
        ),
    ],
)
def test_the_mapping_that_is_suggested_works(read, row, total):
    (entry,) = read([row])["unresolved_entries"]
    flags = shlex.split(entry["why"].partition("starting from: ")[2].partition(" (use")[0])
    assert read([row], *flags)["total"] == total


def test_counts_that_are_impossible_are_unresolved_and_in_no_share(read):
    fields = "--field", "prompt=in", "--field", "read=hit", "--field", "output=out"
    data = read([{"model": "plain", "in": 3, "hit": 9_000, "out": 1}, message("m", 500, 500, 0, 0)], *fields)
    assert (data["total"], data["hit_rate"]["tokens"], data["by_model"][0]["cached_share"]) == (
        None,
        0.5,
        0.5,
    )
