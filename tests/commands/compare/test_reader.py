"""Whole runs of a bot that writes free text, which a mock model reads."""

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest

from harness.commands.compare.reader_request import answer_in, reader_request
from harness.prices.book import load_book
from harness.prices.offers import resolve
from harness.relay.routes import ModelCall
from tests.commands.compare.conftest import BIG, LEAK, RACE, SMALL, bot, both_models, golden
from tests.relay.forwarded import FORMS, SECRET, forwarding
from tests.standins import StandIn
from tests.support import jsonl, ledger_rows

READER = "claude-haiku-4-5"


def is_reading(call):
    return "first_line" in json.dumps(call.body)


def pointers(call):
    """Each line with `Bug` is a finding."""
    cited = re.findall(r"^(\d+)\| Bug in (\S+):(\d+)", call.body["messages"][0]["content"], re.MULTILINE)
    found = [
        {"first_line": int(at), "last_line": int(at), "file": file, "line": int(n)} for at, file, n in cited
    ]
    return json.dumps({"reviewed": True, "findings": found})


@pytest.fixture(autouse=True)
def markdown(server):
    """The big model finds two things, the small one the first, and both praise a third."""

    def script(call):
        if is_reading(call):
            return server.reads(call)
        bugs = [
            f"Bug in app.py:{each['line']}. {each['issue']}"
            for each in [LEAK, RACE][: 1 + (call.model == BIG)]
        ]
        return "\n".join(
            [f"# Review of {len(json.dumps(call.body['messages']))} bytes", *bugs, "app.py:5 is fine."]
        )

    server.script, server.reads = script, pointers


def readings(server):
    return [request for request in server.billed if is_reading(request.call)]


def test_the_reader_is_todays_model_and_is_paid_for_once(cli, server, approved):
    ran = cli("compare", bot(BIG), bot(SMALL), f"{bot(SMALL)} #", *golden(2), *approved())
    data, read = ran.json, readings(server)
    assert [(each["findings_per_change"], each["kept"]) for each in data["variants"]] == [
        (2, None),
        (1, 0.5),
        (1, 0.5),
    ]
    assert [request.call.model for request in read] == [BIG] * 4  # two variants wrote the same text
    assert SMALL not in json.dumps([request.body for request in read])
    assert (data["reader"]["model"], data["reader"]["reviews"]) == (BIG, 6)
    assert Decimal(data["reader"]["cost"]) == sum(request.cost for request in read)
    assert Decimal(data["spent"]) == server.bill
    assert Decimal(data["variants"][0]["per_review"]) == 2 * Decimal(data["variants"][1]["per_review"])
    assert ran.err.index("is sent to be read by") < ran.err.index("Read from") and RACE["issue"] in ran.err
    assert "How a review was read" in Path("runs/compare.md").read_text()
    audit = cli("audit", Path(data["run_dir"], "ledger.jsonl"), "--json").json
    assert (audit["reviews"], Decimal(audit["total"])) == (6, server.bill)
    requests = len(server.requests)
    assert cli("compare", "--resume", data["run_dir"], "--json").json["variants"] == data["variants"]
    assert len(server.requests) == requests


def test_a_poor_reader_stops_the_run_and_another_reads_what_was_paid_for(cli, server, approved):
    server.reads = lambda call: pointers(call) if call.model == READER else "What a thorough review!"
    flags = "compare", *both_models(), *golden(3), *approved(), "--concurrency", 1
    ran = cli(*flags)
    assert (ran.code, ran.json["recommended"], ran.json["changes"], len(readings(server))) == (3, None, 0, 2)
    assert "--reader, or have the bot print JSON" in ran.json["halted"]
    data = cli(*flags, "--resume", ran.json["run_dir"], "--reader", READER).json
    assert (data["changes"], data["variants"][1]["kept"], data["reader"]["model"]) == (3, 0.5, READER)
    assert len(server.billed) - len(readings(server)) == 6


def test_a_new_reader_reads_every_review_again(cli, server, approved):
    flags = "compare", *both_models(), *golden(2), *approved()
    folder = cli(*flags).json["run_dir"]
    cli(*flags, "--resume", folder, "--reader", READER)
    assert [request.call.model for request in readings(server)] == [BIG] * 4 + [READER] * 4
    assert len(server.billed) == 4 + 8


@pytest.mark.parametrize(
    ("answer", "why"), [("No JSON.", "did not fit"), ('{"reviewed": false, "findings": []}', "is no review")]
)
def test_a_variants_review_that_is_not_read_finds_nothing(cli, server, approved, answer, why):
    server.reads = lambda call: pointers(call) if "race" in json.dumps(call.body) else answer
    small = cli("compare", *both_models(), *golden(1), *approved()).json["variants"][1]
    assert (small["kept"], small["failures"], why in small["why_failed"][0]) == (0, 1, True)


def test_a_reader_with_no_price_is_refused_before_anything_is_sent(cli, server, approved):
    ran = cli("compare", *both_models(), *golden(1), *approved(), "--reader", "claude-unheard-of")
    assert (ran.code, server.requests, "--reader: " in ran.err) == (1, [], True)


def test_the_reader_is_under_the_cap(cli, server, approved):
    """A review reserves about 3 cents, and a reading about 16."""
    flags = "compare", *both_models(), *golden(1)
    ran = cli(*flags, *approved("0.1"))
    assert (ran.code, len(server.billed), readings(server)) == (3, 1, [])
    data = cli(*flags, *approved(), "--resume", ran.json["run_dir"]).json
    assert (data["variants"][1]["kept"], len(server.billed), len(readings(server))) == (0.5, 4, 2)


def test_findings_that_the_last_release_guessed_are_read_again_before_a_recommendation(cli, server, approved):
    flags = "compare", *both_models(), *golden(2), *approved()
    folder = Path(cli(*flags).json["run_dir"])
    rows = [
        row for row in ledger_rows(folder) if row.get("ending") != "to_read" and row["record"] != "reader"
    ]
    for row in rows:
        if row["record"] == "review":  # as its rules read it, with the praise
            row["findings"].append({"text": "app.py:5 is fine.", "file": "app.py", "line": 5})
        for newer in ("digest", "read_by", "looks"):
            row.pop(newer, None)
    first = next(row for row in rows if row["record"] == "start" and row["reviewer"] == "1")
    rows.insert(2, rows.pop(rows.index(first)))  # its reviews started in any order
    rows.insert(2, next(row for row in rows if row.get("name") == first["offer"]))
    jsonl(folder / "ledger.jsonl", [rows[0] | {"format": 3}, *rows[1:]])
    old = cli("compare", "--resume", folder, "--json").json
    assert (old["recommended"], old["variants"][0]["findings_per_change"]) == (None, 3)
    assert "release 0.3.0" in old["decision"] and old["next_steps"][0]["typed"] == f"--resume {folder}"
    new = cli(*flags, "--resume", folder).json
    assert (new["recommended"], new["variants"][0]["findings_per_change"], len(readings(server))) == (
        BIG,
        2,
        8,
    )
    assert (len(server.billed), new["reader"]["model"]) == (4 + 8, BIG)


@pytest.mark.parametrize(
    ("form", "model"),
    [("messages", BIG), ("chat", "gpt-5.4"), ("responses", "gpt-6.2-sol"), ("gemini", "gemini-3.8-flash")],
)
def test_the_request_is_valid_in_each_api(form, model, monkeypatch):
    provider = FORMS[form]
    offer = resolve(load_book(), model, provider)
    route = ModelCall(**dict.fromkeys(ModelCall._fields) | {"seller": provider, "form": form})
    path, body = reader_request(route, offer, model, "A review.", plain=False)
    with StandIn(provider, script=lambda _: "The answer.") as mock:
        monkeypatch.setenv(offer.provider.key_variable, mock.key)
        with forwarding(mock.url) as run, run.review() as (client, _):
            key = {"messages": "x-api-key", "gemini": "x-goog-api-key"}.get(form, "authorization")
            headers = {key: SECRET, "anthropic-version": "2023-06-01"}
            reply = client.post(path, json=body, headers=headers)
    assert (answer_in(reply.content, form), run.spending.spent) == ("The answer.", mock.bill)
    assert "1| A review." in json.dumps(body)
    assert ('"low"' in json.dumps(body)) == (model != "gpt-5.4")  # which thinks only if given an effort
