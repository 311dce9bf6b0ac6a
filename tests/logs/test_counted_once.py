"""A call counts once, whoever logged it and however the logs are kept. Rates are the test book's."""

import gzip
import io
import json
import random
import shutil
import tarfile
import zipfile
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import audit
from tests.commands.audit.test_audit import BOOK, chat, message
from tests.logs.test_logs import result, said, span, turn
from tests.support import jsonl, write

START = 1_797_336_000  # noon on 2026-12-15


class Made(NamedTuple):
    id: str
    at: int
    review: str
    role: str
    fresh: int
    read: int
    write: int
    output: int

    @property
    def cost(self):
        return Decimal(self.fresh * 500 + self.read * 50 + self.write * 625 + self.output * 2_500) / 10**8

    @property
    def prompt(self):
        return self.fresh + self.read + self.write


def by_the_bot(call):
    reply = message(call.id, *call[4:])
    return {"response": reply, "review": call.review, "role": call.role, "timestamp": call.at}


def by_the_gateway(call, own_id=False):
    usage = chat("", call.prompt, call.read, call.output)["usage"]
    usage["prompt_tokens_details"]["cache_write_tokens"] = call.write
    return {
        "id": f"chatcmpl-{call.at:08x}-0000-0000" if own_id else call.id,
        "call_type": "completion",
        "status": "success",
        "model": "anthropic/plain",
        "trace_id": f"t{call.id}",
        "startTime": call.at - 3,
        "endTime": call.at + 1,
        "prompt_tokens": call.prompt,
        "metadata": {"usage_object": usage},
    }


def by_a_tracer(call):
    counts = {"gen_ai.usage.output_tokens": call.output, "gen_ai.usage.cache_write.input_tokens": call.write}
    row = span(call.id, "", "chat", call.prompt, call.read)
    (one,) = row["resourceSpans"][0]["scopeSpans"][0]["spans"]
    for attribute in one["attributes"]:
        attribute["value"] = (
            {"intValue": counts[attribute["key"]]} if attribute["key"] in counts else attribute["value"]
        )
    one |= {"traceId": f"t{call.id}", "startTimeUnixNano": str((call.at - 2) * 10**9)}
    one["endTimeUnixNano"] = str(call.at * 10**9)
    return row


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("inner/calls.jsonl", text)
    return packed.getvalue()


def tarred(text):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        member = tarfile.TarInfo("calls.jsonl")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text))
    return packed.getvalue()


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


KEEPINGS = [
    ("{}.jsonl", lines),
    ("{}.jsonl-20261201.gz", lambda rows: gzip.compress(lines(rows))),
    ("deep/er/{}", lines),
    ("{}.zip", lambda rows: zipped(lines(rows))),
    ("{}.tar.gz", lambda rows: tarred(lines(rows))),
    ("{}.json", lambda rows: json.dumps(rows, indent=1)),
    ("{}.json", lambda rows: json.dumps({"data": rows})),
    ("{}.log", lambda rows: lines({"level": "info", "msg": json.dumps(row)} for row in rows)),
    ("{}.json", lambda rows: json.dumps({"events": [{"message": json.dumps(row)} for row in rows]})),
]


def keep(draw, rows):
    """In any order and any number of files, some of them twice."""
    draw.shuffle(rows)
    cuts = sorted(draw.choices(range(len(rows)), k=draw.randrange(3)))
    parts = [part for start, end in zip([0, *cuts], [*cuts, None], strict=True) if (part := rows[start:end])]
    for part in parts + draw.sample(parts, draw.randrange(len(parts) + 1)):
        name, saved = draw.choice(KEEPINGS)
        write(f"logs/{name.format(draw.randrange(10**9))}", saved(part))


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6))
def test_calls_that_are_copied_split_reordered_renamed_and_wrapped_give_the_same_bill(seed):
    draw = random.Random(seed)
    sizes = [[draw.randrange(1, 9_000) for _ in range(4)] for _ in range(5)]  # so that many calls are alike
    calls = [
        Made(f"msg_{n}", START + 30 * n, f"pr{draw.randrange(3)}", draw.choice("abc"), *draw.choice(sizes))
        for n in range(12)
    ]
    shutil.rmtree("logs", ignore_errors=True)
    keep(draw, [by_the_bot(call) for call in calls])
    own_id = draw.random() < 0.5
    for other in draw.sample([lambda call: by_the_gateway(call, own_id), by_a_tracer], draw.randrange(3)):
        keep(draw, [other(call) for call in draw.sample(calls, draw.randrange(1, 13))])
    found = audit("logs", prices="book.yaml")
    assert (found.totals.total, found.totals.attempts) == (sum(call.cost for call in calls), 12)
    for name, shown in (("review", found.reviews), ("role", found.agents)):
        costs = Counter()
        for call in calls:
            costs[getattr(call, name)] += call.cost
        assert {value: line.known for value, line in shown.items()} == costs


CALL = Made("msg_1", START, "pr1", "lead", 1_000, 0, 0, 100)  # $0.0075


def unnamed(call):
    row = by_the_bot(call)
    del row["response"]["id"]
    return row


@pytest.mark.parametrize(
    ("one", "other", "bounds"),
    [
        pytest.param([unnamed(CALL)] * 2, [], ("0.015", "0.015"), id="equal-rows-of-one-file"),
        pytest.param([unnamed(CALL)] * 2, [unnamed(CALL)], ("0.015", "0.015"), id="one-to-one"),
        pytest.param(
            [unnamed(CALL)], [unnamed(CALL._replace(at=START + 60))], ("0.015", "0.015"), id="later"
        ),
        pytest.param([unnamed(CALL)], [unnamed(CALL._replace(role="b"))], ("0.015", "0.015"), id="a-sibling"),
        pytest.param(
            [by_the_bot(CALL)],
            [by_the_gateway(CALL._replace(id="msg_2")) | {"model": "plain"}],
            ("0.015", "0.015"),
            id="two-ids",
        ),
        pytest.param(
            [by_the_bot(CALL)],
            [by_a_tracer(CALL._replace(output=101))],
            ("0.015025",) * 2,
            id="another-count",
        ),
        pytest.param(
            [by_the_bot(CALL) | {"timestamp": None}], [by_a_tracer(CALL)], ("0.0075", "0.015"), id="no-time"
        ),
    ],
)
def test_separate_calls_stay_separate_and_a_doubt_is_a_range(cli, one, other, bounds):
    data = cli("audit", jsonl("a.jsonl", one), jsonl("b.jsonl", other), *BOOK, "--json").json
    assert (data["low"], data["high"]) == bounds
    assert data["total"] == (bounds[0] if bounds[0] == bounds[1] else None)


def at(second):
    return f"{datetime.fromtimestamp(START + second, UTC):%FT%TZ}"


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_call_that_a_resumed_session_repeats_belongs_to_the_first(cli, names):
    first = [turn("x", 1_000, 0, 0, 0, session="old") | {"timestamp": at(0)}] * 2
    first += [turn("y", 2_000, 0, 0, 0, session="old") | {"timestamp": at(5)}]
    resumed = [row | {"sessionId": "new"} for row in first] + [
        turn("z", 4_000, 0, 0, 0, session="new") | {"timestamp": at(90)}
    ]
    for name, rows in zip(names, (first, resumed), strict=True):
        jsonl(f"logs/{name}.jsonl", rows)
    reviews = audit("logs", prices="book.yaml").reviews
    assert {name: line.known for name, line in reviews.items()} == {
        "old": Decimal("0.015"),
        "new": Decimal("0.02"),
    }


def test_a_file_that_is_only_the_start_of_another_is_passed_over_even_if_it_is_torn(cli):
    text = lines(turn(str(n), 1_000, 0, 0, 0) for n in range(400))
    write("logs/whole.jsonl", text)
    write("logs/torn.jsonl", text[:-999])
    write("logs/same.jsonl", text)
    write("logs/diverged.jsonl", text[: text.index(b"\n", 40_000) + 1] + lines([turn("new", 9_000, 0, 0, 0)]))
    data = cli("audit", "logs", *BOOK).json
    assert (data["total"], data["copies"], len(data["sources"])) == ("2.045", 2, 2)


def cost_state(fresh, output, session="s"):
    totals = {"plain": {"inputTokens": fresh, "outputTokens": output}}
    return {"type": "cost-state", "sessionId": session, "startTime": START * 1000, "modelUsage": totals}


def test_a_transcripts_running_totals_fill_its_placeholders_and_its_calls_with_no_row(read):
    rows = [turn("a", 1_000, 0, 0, 2, None), cost_state(1_000, 40), turn("b", 1_000, 0, 0, 2, None)]
    assert read(rows)["total"] is None  # nothing has the second call's output yet
    assert read([*rows, cost_state(2_400, 100)])["total"] == "0.0145"


def test_results_that_wait_for_one_sub_agent_hold_the_same_totals(read):
    rows = [said("a", 600), said("b", 400), result("r", 3_000, 100, 600), result("q", 3_000, 100, 400)]
    assert read(rows)["total"] == "0.0175"


def test_a_forks_totals_go_on_from_its_parents_and_its_zeroed_copy_is_no_call(cli):
    jsonl("logs/parent.jsonl", [turn("a", 600, 0, 400, 0), cost_state(600, 0)])
    copy = turn("a", 0, 0, 0, 0, session="fork", requestSessionId="s")
    copy["message"]["usage"]["cache_creation"] = {"ephemeral_5m_input_tokens": 400}
    jsonl("logs/fork.jsonl", [copy, turn("b", 2_000, 0, 0, 0, session="fork"), cost_state(2_600, 0, "fork")])
    assert cli("audit", "logs", *BOOK, "--json").json["total"] == "0.0155"
