"""The mapping that is suggested, and counts of tokens that a mapping leaves out."""

import csv
import shlex

import pytest

from harness.logs.suggest import suggest_fields
from tests.commands.audit.test_audit import BOOK
from tests.support import jsonl

ROW = {"model": "plain", "in": 1_000, "hit": 600, "wrote": 0, "out": 100}
FIELDS = shlex.split("--field prompt=in --field read=hit --field write=wrote --field output=out")


def as_csv(rows):
    with open("log.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[-1]))
        writer.writeheader()
        writer.writerows(rows)
    return "log.csv"


def as_json(rows):
    return jsonl("log.jsonl", rows)


def test_the_suggestion_for_a_real_review_gives_its_bill(cli, shared):
    path = shared / "roles/real-review/agents.csv"
    (entry,) = cli("audit", path, "--json").json["unresolved_entries"]
    flags = entry["why"].partition("starting from: ")[2].partition(" (use")[0]
    data = cli("audit", path, *shlex.split(flags.replace("NAME", "claude-sonnet-5")), "--json").json
    with open(path) as file:
        billed = sum(float(row["usd"]) for row in csv.DictReader(file))
    assert float(data["total"]) == pytest.approx(billed, abs=1e-4)
    assert (data["reviews"], len(data["by_agent"])) == (1, 9)


@pytest.mark.parametrize(
    ("more", "wanted", "unwanted"),
    [
        ({"cacheWrite5m": 7, "cacheWrite1h": 5}, "write_long=cacheWrite1h --field write=cacheWrite5m", "KEY"),
        ({"cache_writes": 7, "cache_writes_1h": 5}, "write=cache_writes", "write_long"),
        ({"uncached_tokens": 7}, "fresh=uncached_tokens", "read="),
        ({"reasoning": 900}, "output=output+reasoning", "KEY"),
        ({"reasoning": 9, "total": 1_109}, "output=output+reasoning", "KEY"),
        ({"reasoning": 9, "total": 1_100}, "output=output", "reasoning"),
        ({"run_id": "a", "pr": 4, "role": "assistant"}, "review=run_id --field pr=pr", "role"),
        ({"reviewer": "perf"}, "agent=reviewer", "review="),
    ],
)
def test_keys_are_suggested_by_name(more, wanted, unwanted):
    flags = suggest_fields([{"input": 1_000, "output": 100} | more])
    assert wanted in flags
    assert unwanted not in flags


@pytest.mark.parametrize("save", [as_csv, as_json])
@pytest.mark.parametrize("earlier", [None, 0, "absent"])
@pytest.mark.parametrize("key", ["write_1h", "tool_tokens", "thinking"])
def test_a_count_that_is_not_mapped_leaves_no_total_however_late_it_comes(cli, save, earlier, key):
    first = ROW if earlier == "absent" else ROW | {key: earlier}
    path = save([first] * 70 + [ROW | {key: 250.0}])
    ran = cli("audit", path, *FIELDS, *BOOK)
    assert (ran.code, ran.json["total"]) == (3, None)
    assert f"leaves out the tokens in {key}." in ran.json["unresolved_entries"][0]["why"]
    assert cli("audit", path, *FIELDS, "--field", f"ignore={key}", *BOOK).json["total"] == ran.json["low"]


def test_a_late_count_beside_nested_ones_is_seen(read):
    rows = [{"model": "plain", "n": ROW}] * 70 + [{"model": "plain", "n": ROW | {"write_1h": 9}}]
    (entry,) = read(rows, *(flag.replace("=", "=n.") for flag in FIELDS))["unresolved_entries"]
    assert "n.write_1h" in entry["why"]


@pytest.mark.parametrize("save", [as_csv, as_json])
def test_sums_parts_and_other_numbers_need_no_mapping(cli, save):
    more = {"total_tokens": 1_100, "uncached": 400, "reasoning_tokens": 30, "write_1h": 0, "cache_hit": 1}
    more |= {"max_tokens": 4_096, "files_read": 12, "tokens_per_second": 55, "prompt": "Review this."}
    assert cli("audit", save([ROW | more]), *FIELDS, *BOOK).json["total"] == "0.0048"
