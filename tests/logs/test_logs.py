"""The readers. Expected totals are worked out by hand, at the test book's rates unless a model is named."""

import gzip
import json
import lzma
import random
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import audit
from harness.logs import files as sources
from harness.logs.read import read_log
from harness.prices.book import load_book
from tests.commands.audit.test_audit import BOOK, chat, message
from tests.support import jsonl, write

NOON = "2026-12-15T12:00:00Z"


@pytest.fixture(scope="module")
def samples(shared):
    return json.loads((shared / "logs/expected.json").read_text())


def test_every_sample_gives_its_counts_and_total(cli, shared, samples):
    assert len(samples) == 23
    for name, expected in samples.items():
        data = cli("audit", shared / "logs" / name, *expected.get("args", ()), "--json").json
        assert (data["total"], data["calls"]) == (expected["total"], expected["calls"]), name
        assert {kind: count or 0 for kind, count in data["tokens"].items()}.items() <= expected.items(), name


def test_samples_mix_in_a_folder_or_a_file_and_copies_count_once(cli, shared, samples):
    named = {name: sample for name, sample in samples.items() if "args" not in sample}
    del named["openinference.json"]  # it shares its trace and span ids with another sample
    texts = [(shared / "logs" / name).read_text() for name in named]
    total = sum(Decimal(sample["total"]) for sample in named.values())
    for name, text in zip(named, texts, strict=True):
        write(f"logs/{name}", text)
        write(f"logs/old/{name}.1.gz", gzip.compress(text.encode()))
    write("logs/README.md", "Not a log.")
    write("logs/settings.json", '{"theme": "dark"}')
    lines = [text for name, text in zip(named, texts, strict=True) if not name.endswith(".json")]
    rest = [shared / "logs" / name for name in named if name.endswith(".json")]
    for logs in (["logs"], [write("all", "\n".join(lines)), *rest]):
        assert Decimal(cli("audit", *logs, "--json").json["total"]) == total


@pytest.mark.parametrize(
    ("name", "total", "known"),
    [
        ("constant-id.jsonl", "0.22352", "0.22352"),
        ("pull-request-as-id.jsonl", "0.3075", "0.3075"),
        ("result-omits-subagents.json", "0.776804", "0.776804"),
        ("delta-splits-prompt.jsonl", "0.0094", "0.0094"),
        ("web-search.jsonl", "0.063", "0.063"),
        ("response-cache-hit.jsonl", "0.067", "0.067"),
        ("litellm-write.jsonl", "0.0677", "0.0677"),
        ("regional-id.jsonl", "0.035475", "0.035475"),
        ("own-error-row.jsonl", None, "0.004"),
        ("zero-usage.jsonl", None, "0"),
        ("time-is-latency.jsonl", "2.4", "2.4"),
        ("total-shows-inclusive.jsonl", "0.0072", "0.0072"),
        ("record-key.jsonl", "0.008", "0.008"),
    ],
)
def test_logs_that_invite_a_wrong_total(cli, shared, name, total, known):
    data = cli("audit", shared / "faults" / name, "--json").json
    assert (data["total"], data["known"]) == (total, known)


def test_recorded_replies_are_priced_and_agree_with_the_providers_own_charge(shared):
    with lzma.open(shared / "exchanges/exchanges.jsonl.xz") as file:
        rows = [row for row in map(json.loads, file) if row["status"] == 200 and row["api"] != "count_tokens"]
    kept = [
        {"timestamp": row.get("at"), **{k: row[k] for k in ("model", "provider", "response")}} for row in rows
    ]
    result = audit(jsonl("replies.jsonl", kept))
    assert result.totals.attempts >= len(rows) > 1_400
    assert result.totals.unresolved < 0.03 * len(rows)
    # One call was charged Gemini 3.6 Flash's full rate, before the introductory one that lists give.
    assert "It differs on 1." in " ".join(result.notes)


def turn(name, fresh, read, written, output, stop="end_turn", session="s", **more):
    said = message(name, fresh, read, written, output, stop)
    return {"type": "assistant", "sessionId": session, "timestamp": NOON, "message": said, **more}


def test_placeholders_give_a_floor_and_no_total(cli):
    rows = [turn("a", 1_000, 0, 0, 2, None), turn("a", 1_000, 0, 0, 40, None), turn("b", 2_000, 0, 0, 100)]
    data = cli("audit", jsonl("log.jsonl", rows), *BOOK).json
    assert (data["total"], data["known"], data["low"], data["merged"]) == (None, "0.0125", "0.0185", 1)
    assert (data["tokens"]["output"], data["placeholders"]) == (100, {"calls": 1, "output": 40})
    assert data["per_review"]["mean"] is None
    ran = cli("audit", "log.jsonl", "--prices", "book.yaml")
    assert ran.code == 3
    assert "at least $0.0185 over 2 calls" in ran.said
    assert "Missing: the output of 1 call" in ran.said


def test_a_transcript_gives_each_call_its_place_session_and_agent():
    relayed = {"type": "assistant", "timestamp": NOON, "message": message("c", 3, 0, 0, 1)}
    result = {"type": "user", "sessionId": "s", "toolUseResult": {"agentId": "x", "agentType": "security"}}
    missed = turn("a", 1, 0, 0, 1)
    missed["message"]["diagnostics"] = {"cache_miss_reason": {"type": "tools_changed"}}
    rows = [missed, turn("b", 2, 0, 0, 1, agentId="x"), result]
    rows += [{"type": "progress", "sessionId": "s", "data": {"agentId": "y", "message": relayed}}]
    rows += [result | {"toolUseResult": {"agentId": "elsewhere"}}]
    log = read_log(jsonl("t.jsonl", rows), load_book("book.yaml"))
    assert [(*log.place(call), call.review, call.agent, call.role, call.miss) for call in log] == [
        ("t.jsonl", 1, "s", "main", "main", "tools_changed"),
        ("t.jsonl", 2, "s", "x", "security", None),
        ("t.jsonl", 4, "s", "y", "sub-agent", None),
    ]
    assert [(gap.line, gap.add) for gap in log.gaps] == [(5, "s/subagents/agent-elsewhere.jsonl")]


def test_lines_that_strict_json_refuses_are_still_read(cli):
    result = {"type": "user", "sessionId": "s", "message": {"role": "user", "content": "x" * 5_000}}
    rows = [
        json.dumps(row, separators=(",", ":")) for row in (result, *(turn(n, 1_000, 0, 0, 0) for n in "abcd"))
    ]
    text = f"{rows[1]}\n{rows[0]}{rows[2]}\n"  # a newline is missing
    text += rows[3].replace('"s"', '"s","cut":"\\ud83d","ms":NaN') + "\n" + rows[4].replace('"s"', '"s\xff"')
    assert cli("audit", write("log.jsonl", text.encode("latin-1")), *BOOK).json["total"] == "0.02"


def test_side_calls_are_billed_at_their_own_model(read):
    row = turn("a", 1_000, 0, 0, 0)
    own = row["message"]["usage"]
    advice = own | {"type": "advisor_message", "model": "tiered", "input_tokens": 300_000}
    row["message"]["usage"] = own | {"iterations": [own | {"type": "message"}, advice]}
    data = read([row, row | {"message": row["message"] | {"content": "another block"}}])
    assert {line["value"]: line["total"] for line in data["by_model"]} == {"tiered": "3", "plain": "0.005"}


def said(name, fresh, model="plain"):
    reply = message(name, fresh, 0, 0, 8, None) | {"model": model}
    return {"type": "assistant", "session_id": "s", "uuid": name, "message": reply}


def result(name, fresh, output, own=0, model="plain"):
    totals = {model: {"inputTokens": fresh, "outputTokens": output}}
    usage = message("", own, 0, 0, 1)["usage"]
    return {
        "type": "result",
        "subtype": "success",
        "session_id": "s",
        "uuid": name,
        "usage": usage,
        "modelUsage": totals,
    }


@pytest.mark.parametrize(
    ("rows", "total", "low"),
    [
        pytest.param([said("a", 1_000), result("r", 1_200, 100)], "0.0085", "0.0085", id="a-helper-call"),
        pytest.param(
            [result("r", 1_000, 100, 1_000), result("q", 3_000, 200, 2_000)], "0.02", "0.02", id="running"
        ),
        pytest.param(
            [result("r", 1_000, 100, 1_000), result("q", 2_000, 200, 2_000)], "0.0225", "0.0225", id="cleared"
        ),
        pytest.param([result("r", 1_000, 100, 1_000)] * 2, "0.0075", "0.0075", id="repeated"),
        pytest.param(
            [result("r", 1_000, 100), said("a", 400), result("q", 0, 0)], None, "0.0097", id="crashed"
        ),
        pytest.param(
            [said("a", 1_000, "plain-20270101"), result("r", 1_000, 100)], "0.0075", "0.0075", id="dated"
        ),
        pytest.param(
            [said("a", 1_000, "an-alias"), result("r", 1_000, 100)], "0.0075", "0.0075", id="renamed"
        ),
        pytest.param(
            [said("a", 1_000), turn("a", 1_000, 0, 0, 90), result("r", 1_000, 100)],
            "0.0075",
            "0.0075",
            id="with-its-transcript",
        ),
        pytest.param(
            [said("a", 300_000, "tiered"), result("r", 300_000, 1_000, model="tiered")],
            None,
            "3.025",
            id="output-of-a-long-prompt",
        ),
    ],
)
def test_the_sdks_totals_are_reconciled_with_its_replies(read, rows, total, low):
    data = read(rows)
    assert (data["total"], data["low"]) == (total, low)


def rollout(kind, second, **payload):
    return {"timestamp": f"2026-12-15T12:00:{second:02}Z", "type": kind, "payload": payload}


def tokens(count):
    return {
        "input_tokens": count,
        "cached_input_tokens": 0,
        "cache_write_input_tokens": 0,
        "output_tokens": 0,
    }


def counted(second, total, last):
    info = {"total_token_usage": tokens(total), "last_token_usage": tokens(last)}
    return rollout("event_msg", second, type="token_count", info=info)


THREAD = [rollout("session_meta", 0, id="t"), rollout("turn_context", 0, model="plain")]
FORK = [
    rollout("session_meta", 30, id="u", forked_from_id="t"),
    *(row | {"timestamp": "2026-12-15T12:00:30Z"} for row in THREAD),
]
RECORD = rollout("token_usage_record", 5, response_id="r", usage=tokens(1_000))
EXEC = [{"type": "thread.started", "thread_id": "t"}, {"type": "turn.started"}]


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        pytest.param([counted(5, 1_000, 1_000), counted(9, 2_000, 1_000)], "0.01", id="two-equal-calls"),
        pytest.param([counted(5, 3_000, 3_000), counted(9, 1_000, 1_000)], "0.02", id="the-total-resets"),
        pytest.param([RECORD, counted(5, 1_000, 1_000)], "0.005", id="record-then-event"),
        pytest.param([counted(5, 1_000, 1_000), RECORD], "0.005", id="event-then-record"),
        pytest.param([counted(2, 400, 400), RECORD, counted(5, 400, 400)], "0.007", id="a-compaction"),
        pytest.param([*FORK, counted(30, 1_000, 1_000), counted(40, 3_000, 2_000)], "0.01", id="a-fork"),
        pytest.param(
            [counted(5, 1_000, 1_000), *EXEC, {"type": "turn.completed", "usage": tokens(1_000)}],
            "0.005",
            id="with-its-exec-events",
        ),
        pytest.param([*EXEC, {"type": "turn.failed", "error": {"message": "x"}}], None, id="a-failed-turn"),
    ],
)
def test_codex_calls_count_once(read, rows, total):
    data = read([*THREAD, *rows])
    assert (data["total"], data["coverage"]) == (total, "complete" if total else "incomplete")


def span(name, parent, operation, given=None, read=0, **more):
    said = {"gen_ai.operation.name": operation, "gen_ai.request.model": "plain", **more}
    if given is not None:
        counts = {
            "input_tokens": given,
            "output_tokens": 0,
            "cache_read.input_tokens": read,
            "cache_write.input_tokens": 0,
        }
        said |= {f"gen_ai.usage.{kind}": count for kind, count in counts.items()}
    attributes = [
        {"key": key, "value": {"intValue" if type(v) is int else "stringValue": v}} for key, v in said.items()
    ]
    one = {"traceId": "t", "spanId": name, "parentSpanId": parent, "name": name, "attributes": attributes}
    return {"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]}


@pytest.mark.parametrize(
    ("rows", "total"),
    [
        pytest.param([span("a", "", "chat", 1_000)] * 2, "0.005", id="redelivered"),
        pytest.param(
            [span("a", "b", "chat", 1_000), span("b", "", "chat", 1_000)], "0.005", id="wrapped-twice"
        ),
        pytest.param([span("a", "", "invoke_agent", 1_000)], "0.005", id="only-the-sum"),
        pytest.param(
            [
                span("a", "b", "chat", 1_000),
                span("b", "c", "invoke_agent", 1_000),
                span("c", "", "invoke_agent", 3_000),
            ],
            "0.015",
            id="a-call-was-not-sampled",
        ),
        pytest.param(
            [span("a", "", "chat", 100, 2_000), span("b", "", "chat", 3_000, 2_000)], "0.0175", id="exclusive"
        ),
        pytest.param([span("a", "a", "chat", 1_000)], "0.005", id="its-own-parent"),
        pytest.param([span("a", "", "chat", 1_000), span("b", "", "chat")], None, id="no-usage"),
    ],
)
def test_spans_count_once(read, rows, total):
    assert read(rows)["total"] == total


def test_a_gemini_reply_with_no_read_count_read_nothing(cli):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0}
    dumped = {"candidates": [{"finish_reason": "STOP"}], "usage_metadata": {"prompt_token_count": 100_000}}
    rows = [chat("a", 0, 0, 0) | {"model": None, "usage": usage}, dumped]
    data = cli("audit", jsonl("log.jsonl", rows), "--model", "gemini-3.1-pro-preview", "--json").json
    assert data["total"] == "0.4"


def test_the_providers_charge_stands_in_only_where_we_have_no_price(cli):
    rows = [chat("a", 1_000, 0, 0), chat("b", 1_000, 0, 0, model="unheard-of")]
    for row in rows:
        row["usage"]["cost"] = 0.25
    data = cli("audit", jsonl("log.jsonl", rows), *BOOK).json
    assert (data["total"], data["provider_charge"]) == ("0.255", {"calls": 1, "cost": "0.25"})
    assert "is the provider's own charge" in cli("audit", "log.jsonl", "--prices", "book.yaml").said


OWN = [
    {"meta": {"llm": "plain", "pr": n % 2}, "usage": {"in": 10_000, "hits": 9_000, "new": 0, "out": 100}}
    for n in range(4)
]
MAPPING = [
    f"--field={pair}" for pair in ("model=meta.llm", "read=usage.hits", "write=usage.new", "output=usage.out")
]


def test_an_unknown_format_says_so_once_with_a_mapping(cli):
    ran = cli("audit", jsonl("log.jsonl", OWN))
    assert (ran.code, ran.said.count("is unknown")) == (3, 1)
    for pair in ("model=meta.llm", "prompt=usage.in", "output=usage.out", "read=usage.hits"):
        assert f"--field {pair}" in ran.said


@pytest.mark.parametrize(("name", "total"), [("prompt", "0.048"), ("fresh", "0.228")])
def test_a_mapping_states_what_the_input_includes(read, name, total):
    data = read(OWN, *MAPPING, f"--field={name}=usage.in", "--field=review=meta.pr")
    assert (data["total"], data["reviews"], data["formats"]) == (total, 2, ["mapped"])


def test_a_csv_is_mapped_as_a_spreadsheet_saves_it(cli):
    text = "Usage report\r\n\r\nWhen;LLM;Tokens in;Out;Thinking\r\n"
    text += "03/12/2026;plain;1 000;60;40\r\n25/12/2026;plain;2000;0;\r\nTotal;;3000;60;40\r\n"
    log = write("calls.csv", text.encode("utf-16"))
    assert "--field prompt='tokens in'" in cli("audit", log).said
    fields = {"model": "LLM", "prompt": "Tokens In", "output": "out+thinking", "time": "when"}
    days = audit(log, prices="book.yaml", fields=fields).lines["day"]
    assert {day: line.known for day, line in days.items()} == {
        "2026-12-03": Decimal("0.0075"),
        "2026-12-25": Decimal("0.01"),
    }


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (["input=usage.in"], "say what it counts"),
        (["read=usage.hits"], "prompt= if the input count includes cached tokens"),
        (["prompt=usage.in"], "map the output count"),
        (["prompt=usage.in", "output=usage.out", "read=usage.hist"], "no row has 'usage.hist'"),
        (["modle=x"], "Did you mean 'model'"),
    ],
)
def test_a_bad_mapping_is_refused(cli, fields, cause):
    ran = cli("audit", jsonl("log.jsonl", OWN), *(f"--field={field}" for field in fields))
    assert (ran.code, ran.out) == (1, "")
    assert cause in ran.err


def test_a_known_format_takes_the_users_review_and_agent(read):
    rows = [turn(name, 1_000, 0, 0, 0, session=name, gitBranch="fix", slug=name) for name in "ab"]
    assert read(rows)["reviews"] is None  # an id that is unique to each call groups nothing
    data = read(rows, "--field=review=gitBranch", "--field=agent=slug")
    assert (data["reviews"], data["review_unit"], data["per_review"]["mean"]) == (1, "review", "0.01")
    assert [line["value"] for line in data["by_agent"]] == ["a", "b"]


def test_rows_that_are_no_calls_are_skipped_and_unknown_counts_are_not(read):
    rows = [chat("a", 1_000, 0, 0), {"level": "info"}, {"model": "plain", "max_tokens": 9, "messages": []}]
    assert [read(rows)[key] for key in ("total", "skipped")] == ["0.005", 2]
    for unknown in ({"tokens_used": 500}, {"model": "plain", "input": 500, "output": 9}):
        (reason,) = read([*rows, unknown, unknown])["unresolved_reasons"]
        assert (reason["why"].startswith("its format is unknown"), reason["count"]) == (True, 1)


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), streamed=st.booleans())
def test_a_file_read_in_pieces_gives_what_it_gives_whole(monkeypatch, seed, streamed):
    draw = random.Random(seed)
    rows = [
        turn(str(n), n + 1, 0, 0, draw.randrange(50), draw.choice([None, "end_turn"]))
        for n in draw.choices(range(12), k=30)
    ]
    rows.insert(draw.randrange(30), "{torn")
    if streamed:
        rows.insert(draw.randrange(15), {"type": "message_start", "message": message("s", 9, 0, 0, 1, None)})
        rows.append(
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}
        )
    path, book = jsonl("log.jsonl", [turn("first", 1, 0, 0, 1), *rows]), load_book("book.yaml")

    def found(size):
        monkeypatch.setattr(sources, "_TASK_BYTES", size)
        log = read_log(path, book)
        return (
            sorted((log.place(call), call.usage.output or call.early_output or 0) for call in log),
            log.gaps,
            log.rows.merged,
        )

    assert found(draw.randrange(100, 2_000)) == found(Path(path).stat().st_size)


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list):
            yield from places(value)


@settings(max_examples=150)
@given(seed=st.integers(0, 10**9))
def test_any_value_anywhere_in_a_sample_gives_a_result_or_one_clean_error(cli, shared, samples, seed):
    draw = random.Random(seed)
    text = (shared / "logs" / draw.choice(list(samples))).read_text()
    lines = [line.removeprefix("data: ") for line in text.splitlines() if line.startswith(("{", "data: {"))]
    rows = [json.loads(text)] if text[1] == "\n" else list(map(json.loads, lines))
    for node, key in draw.sample(list(places(rows)), 4):
        node[key] = draw.choice([None, 0, -1, 10**30, 1.5, "", "x", True, [], [[]], {}, {"type": {}}])
    ran = cli("audit", jsonl("log.jsonl", rows), *draw.choice([(), ("--by", "agent")]), "--verbose")
    assert ran.code in (0, 3) or (ran.code, ran.err.count("\n")) == (1, 1)


def test_a_chat_stream_is_one_call_whatever_its_chunks_hold(cli):
    chunk = {"id": "a", "model": "plain", "choices": [{"logprobs": {"content": [{"token": "42"}]}}]}
    rows = [{"id": "", "model": "plain", "choices": []}, chunk, chat("a", 1_000, 0, 0)]
    text = "".join(f"data: {json.dumps(row)}\r\n\r\n" for row in rows) + "data: [DONE]\r\n"
    data = cli("audit", write("log.sse", text), *BOOK).json
    assert (data["calls"], data["total"]) == (1, "0.005")


@pytest.mark.parametrize(("stop", "calls", "total"), [("end_turn", 2, "0.0055"), (None, 1, "0.0005")])
def test_one_id_with_its_prompt_divided_anew_is_a_new_call_unless_the_first_was_a_snapshot(
    read, stop, calls, total
):
    data = read([turn("relay", 1_000, 0, 0, 0, stop), turn("relay", 0, 1_000, 0, 0)])
    assert (data["calls"], data["total"]) == (calls, total)


SAVED = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "marked": lambda text: f"\n{text}\n".encode("utf-8-sig"),
    "compressed": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_sample_gives_the_same_however_it_is_saved(cli, shared, samples, saved):
    for name in samples:
        clean = shared / "logs" / name
        ours, theirs = (
            cli("audit", path, "--model", "gpt-5.4", "--json").json
            for path in (clean, write(name, SAVED[saved](clean.read_text())))
        )
        assert (theirs["low"], theirs["coverage"]) == (ours["low"], ours["coverage"]), name


def test_a_sample_that_is_cut_off_or_among_other_output_has_no_total_and_says_why(cli, shared, samples):
    for name in samples:
        text = (shared / "logs" / name).read_text()
        cut = cli("audit", write(name, text[: len(text) * 7 // 10]), "--model", "gpt-5.4", "--json").json
        assert cut["total"] is None, name
        mixed = cli("audit", write(name, f"$ python bot.py\n{text}\nDone in 3s\n"), "--model", "gpt-5.4")
        assert (mixed.code, "program's other output" in mixed.said) == (3, True), name


@pytest.mark.parametrize("prefix", ["2026-12-15T10:00:00.1234567Z ", "[10:00:01] INFO bot.llm: reply "])
def test_rows_behind_a_loggers_prefix_are_read(cli, prefix):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 0}}
    rows = [prefix + json.dumps({"id": f"chatcmpl-{n}", "model": "gpt-4o", "usage": usage}) for n in range(2)]
    assert (
        cli("audit", jsonl("bot.log", rows), "--json").json["total"] == "0.007"
    )  # 2 x (2,500 + 1,000) millionths


@given(seed=st.integers(0, 10**9), noise=st.binary(max_size=6))
def test_any_bytes_in_a_sample_give_a_result_or_one_clean_error(cli, shared, samples, seed, noise):
    draw = random.Random(seed)
    data = (shared / "logs" / draw.choice(list(samples))).read_bytes()
    at = draw.randrange(len(data))
    ran = cli(
        draw.choice(["audit", "advise"]), write("log", data[:at] + noise + data[at + draw.randrange(40) :])
    )
    assert ran.code in (0, 3) or (ran.code, ran.err.count("\n")) == (1, 1)


@pytest.mark.parametrize(("stop", "outcome"), [("tool_call", "pass"), ("stop", "pass"), ("length", "fail")])
def test_pydantic_ais_word_for_a_tool_call_is_a_normal_ending(stop, outcome):
    reply = {"kind": "response", "parts": [], "usage": {"input_tokens": 9}, "finish_reason": stop}
    rows = [reply, span("a", "", "chat", 9, **{"gen_ai.response.finish_reasons": stop})]
    log = read_log(jsonl("log.jsonl", rows), load_book("book.yaml"))
    assert [call.outcome for call in log] == [outcome] * 2


def test_an_unknown_count_in_an_invocations_body_leaves_its_cost_unknown(cli, shared):
    row = json.loads((shared / "logs/bedrock-invocation-log.jsonl").read_text().splitlines()[1])
    assert cli("audit", jsonl("a.jsonl", [row]), "--json").json["total"] is not None
    row["output"]["outputBodyJson"]["usage"]["hologram_tokens"] = 900
    assert cli("audit", jsonl("a.jsonl", [row]), "--json").json["total"] is None


def test_a_file_named_after_its_folder_is_not_passed_over(cli):
    write("logs/a.json", '{"usage": {"input_tok')
    unresolved = [
        cli("audit", *paths, "--json").json["unresolved"] for paths in (["logs"], ["logs", "logs/a.json"])
    ]
    assert unresolved == [0, 1]


def test_opencodes_reasoning_is_billed_on_top_of_its_output(read):
    tokens = {"input": 1000, "output": 100, "reasoning": 300, "cache": {"read": 0, "write": 0}}
    part = {"type": "step-finish", "id": "prt_1", "sessionID": "ses_1", "reason": "stop", "tokens": tokens}
    data = read([{"type": "step_finish", "sessionID": "ses_1", "part": part}], "--model", "plain")
    assert (data["tokens"]["output"], Decimal(data["total"])) == (400, Decimal("0.015"))


def test_a_sum_adds_only_the_writes_that_its_calls_do_not_show(read):
    reply = {"type": "assistant", "session_id": "s", "message": message("msg_1", 10, 0, 8000, 100)}
    totals = {"plain": {"inputTokens": 5010, "cacheCreationInputTokens": 9000, "outputTokens": 300}}
    data = read([reply, {"type": "result", "session_id": "s", "modelUsage": totals}])
    assert data["tokens"] == {"fresh_input": 5010, "cache_read": 0, "cache_write": 9000, "output": 300}
    assert Decimal(data["total"]) == Decimal("0.0888")  # 25,050 + 56,250 + 7,500 millionths
