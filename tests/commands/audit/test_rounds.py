"""Pull requests and their rounds."""

import csv
import json
import random
from decimal import Decimal
from pathlib import Path

import pytest

from tests.commands.audit.test_change import review
from tests.support import write


def rounds(data):
    return {row["value"]: (row["reviews"], row["total"]) for row in data["by_round"]}


def test_a_month_of_pushes_gives_the_answers_of_its_own_plan(cli, shared):
    expected = json.loads((shared / "roles/expected.json").read_text(), parse_float=Decimal)
    log = shared / "roles/calls.jsonl.gz"
    data = cli("audit", log, "--by", "pr", "--json").json

    def answer(row):
        return {"reviews": row["reviews"], "cost": Decimal(row["total"])}

    assert data["pull_requests"] == expected["pull_requests"]
    assert {row["value"]: answer(row) for row in data["by_round"]} == expected["rounds"]
    assert answer(data["no_pull_request"]) == expected["no_pull_request"]
    dearest = expected["dearest_pull_requests"]
    assert {row["value"]: answer(row) for row in data["dearest_pull_requests"][:3]} == dearest
    by_pr = {row["value"]: Decimal(row["total"]) for row in data["groups"]["pr"]}
    assert {name: by_pr[name] for name in dearest} == {name: row["cost"] for name, row in dearest.items()}
    assert by_pr["(none)"] == expected["no_pull_request"]["cost"]
    assert "Re-reviews cost $137.47, or 66% of the spend (164 reviews after" in cli("audit", log).said


# The later push has the lesser id and hour, and the pull request has an @ of its own.
PUSHES = [
    *review(0, 10, 15, "@org/app#7@z"),
    *review(1, 20, 9, "@org/app#7@m"),
    *review(2, 40, 8, "@org/app#7@a"),
    *review(1, 80, 9, "8@b"),
    *review(1, 50, 1, "nightly"),
]


@pytest.mark.parametrize("seed", range(3))
def test_rounds_are_in_order_of_time_whatever_the_order_of_the_rows(audit, seed):
    data = audit(random.Random(seed).sample(PUSHES, len(PUSHES)), "--json").json
    assert (data["pull_requests"], rounds(data)) == (2, {"1": (2, "0.9"), "2": (1, "0.2"), "3": (1, "0.4")})
    assert data["re_reviews"] == {"reviews": 2, "total": "0.6", "low": "0.6"}


def test_undated_rounds_are_in_the_order_of_the_log(audit):
    data = audit([row | {"timestamp": None} for row in PUSHES], "--json").json
    assert rounds(data) == {"1": (2, "0.9"), "2": (1, "0.2"), "3": (1, "0.4")}


def test_a_round_keeps_its_number_in_a_period_that_leaves_out_the_first(audit):
    data = audit(PUSHES, "--since", "2026-11-24", "--json").json
    assert rounds(data) == {"1": (1, "0.8"), "2": (1, "0.2"), "3": (1, "0.4")}


def test_a_field_names_the_pull_request_though_only_one_row_of_a_review_has_it(audit):
    rows = review(0, 10, name="a@x") + review(1, 20, name="b@x") + review(2, 40, name="c@x")
    rows[0]["ci"] = rows[3]["ci"] = {"number": 12}
    data = audit(rows, "--field", "pr=ci.number", "--by", "pr", "--json").json
    assert rounds(data) == {"1": (1, "0.1"), "2": (1, "0.2")}
    assert {row["value"]: row["total"] for row in data["groups"]["pr"]} == {"12": "0.3", "(none)": "0.4"}


def test_a_csv_names_it_in_a_column(cli):
    log = write("calls.csv", "run,pull,sent,hit,got\na,5,1000,0,0\nb,5,2000,0,0\n")
    fields = [
        f"--field={pair}" for pair in ("review=run", "pr=pull", "prompt=sent", "read=hit", "output=got")
    ]
    data = cli("audit", log, *fields, "--model", "gpt-5.4", "--json").json
    assert rounds(data) == {"1": (1, "0.0025"), "2": (1, "0.005")}


def test_a_round_with_an_unknown_cost_has_no_total(audit):
    rows = PUSHES + review(1, 20, 9, "@org/app#7@m", model="unheard-of")
    assert audit(rows, "--json").json["by_round"][1] == {
        "value": "2",
        "reviews": 1,
        "total": None,
        "low": "0.2",
    }
    assert "Re-reviews cost at least $0.600, or 30% of the known spend" in audit(rows).said


def test_the_page_and_the_csv_have_the_rounds(audit):
    audit(PUSHES, "--out", "out")
    assert "| no pull request | 1 | $0.500 | 25% |" in " ".join(Path("out/audit.md").read_text().split())
    rows = csv.DictReader(Path("out/audit.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["total"] for row in rows if row["by"] == "round"] == ["0.9", "0.2", "0.4"]


def test_a_log_that_names_none_is_told_once_how_to(audit):
    rows = review(0, 10) + review(1, 10)
    assert audit(rows, "--verbose").said.count("--field pr=KEY") == 1
    assert "--field pr=KEY" not in audit(PUSHES, "--verbose").said
    data = audit(rows, "--json").json
    assert (data["pull_requests"], data["by_round"]) == (None, [])
    refused = audit(rows, "--by", "pr")
    assert (refused.code, "--field pr=KEY" in refused.said) == (1, True)
