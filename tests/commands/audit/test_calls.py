"""`audit --calls`. At the test book's rates, `chat(id, 1_000, 0, 100)` costs $0.0075."""

import csv
import gzip
import re
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

from harness.api import audit
from tests.commands.audit.test_audit import BOOK, chat
from tests.support import ROOT, TEST_BOOK, jsonl, write


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


def rows_of(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def test_a_row_has_each_count_and_its_cost_and_an_unknown_one_is_empty(cli):
    labels = {"review": "7", "agent": "a1", "role": "security", "timestamp": "2026-12-15T12:00:00Z"}
    log = jsonl(
        "log.jsonl", [chat("a", 1_000, 600, 100, **labels), chat("b", 1_000, 0, 100) | {"model": "new"}]
    )
    assert cli("audit", log, *BOOK, "--calls", "calls.csv").code == 3
    priced, unknown = rows_of("calls.csv")
    assert priced == {
        "id": "a",
        "time": "2026-12-15T12:00:00.000+00:00",
        "review": "7",
        "agent": "a1",
        "role": "security",
        "model": "plain",
        "tier": "",
        "calls": "1",
        "fresh_input": "400",
        "cache_read": "600",
        "cache_write": "0",
        "cache_write_long": "",
        "output": "100",
        "reasoning": "",
        "cost": "0.0048",
        "low": "0.0048",
        "basis": "recorded",
    }
    assert (unknown["model"], unknown["time"], unknown["cost"], unknown["low"]) == ("new", "", "", "0")


def test_the_costs_of_every_sample_add_up_to_what_is_known(shared, monkeypatch):
    monkeypatch.setattr("harness.logs.collector._BATCH_CALLS", 3)
    for logs in (shared / "logs", shared / "faults", shared / "cases/cost-state"):
        files = [path for path in logs.rglob("*.json*") if "ledger" not in path.name]
        totals = audit(files, calls="calls.csv").totals
        rows = rows_of("calls.csv")
        assert sum(Decimal(row["cost"] or 0) for row in rows) == totals.known > 0
        assert sum(Decimal(row["low"]) for row in rows) == totals.low


def test_no_cell_is_a_formula(cli):
    row = chat("=1+1", 1_000, 0, 100, review="@a", agent=" -b", role="+c\n\x1b[31m") | {
        "model": "=HYPERLINK(1)"
    }
    cli("audit", jsonl("log.jsonl", [row]), *BOOK, "--calls", "calls.csv")
    (cells,) = rows_of("calls.csv")
    assert [cells[name][0] for name in ("id", "review", "agent", "role", "model")] == ["'"] * 5
    assert cells["role"].isprintable()


def test_only_an_earlier_export_is_replaced_and_it_is_no_log(cli):
    log = jsonl("logs/log.jsonl", [chat("a", 1_000, 0, 100)])
    before = log.read_bytes()
    for target, cause in [
        (log, "holds something else"),
        ("logs", "name a file"),
        ("no/x.csv", "name a file"),
    ]:
        ran = cli("audit", log, *BOOK, "--calls", target)
        assert (ran.code, cause in ran.err) == (1, True)
    assert log.read_bytes() == before
    for _ in range(2):
        ran = cli("audit", "logs", *BOOK, "--calls", "logs/calls.csv", "--out", "logs", "--json")
        assert ran.json["total"] == "0.0075"
    assert len(rows_of("logs/calls.csv")) == 1


def test_the_query_in_the_docs_reads_the_gzipped_rows(cli):
    rows = [chat(str(n), 1_000, 0, 100, review=str(n % 2), role="ab"[n // 4]) for n in range(6)]
    cli("audit", jsonl("log.jsonl", rows), *BOOK, "--calls", "calls.csv.gz")
    assert gzip.decompress(Path("calls.csv.gz").read_bytes()).count(b"\n") == 7
    (query,) = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/audit.md").read_text(), re.DOTALL)
    assert [tuple(map(str, row)) for row in duckdb.sql(query).fetchall()] == [
        ("a", "2", "0.03", "0"),
        ("b", "2", "0.015", "0"),
    ]
