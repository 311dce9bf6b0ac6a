import json
import time
from itertools import permutations
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.bot.prompts import ROLES
from harness.quality.citations import citations
from harness.quality.golden import BUNDLED, read_set
from harness.quality.match import largest_pairing, random_found
from tests.standins import StandIn
from tests.support import diff_text, jsonl, process, write

LIVE = ("bench", "set", "--model", "gpt-4o", "--roles", "tests", "--json")


def label(file, line):
    return {"file": file, "line_start": line, "line_end": line, "side": "new"}


def case(name, *labels, lines=30, **more):
    write(f"set/{name}/change.diff", diff_text(lines, "src/kept.py") + diff_text(lines, "src/lost.py"))
    write(
        f"set/{name}/labels.json",
        json.dumps({"findings": labels, "allowed_verdicts": ["request_changes"], **more}),
    )


def model(digest):
    """It finds line 5 of each file that it is told of."""

    def answer(body):
        if "response_format" not in body:
            return digest
        seen = [file for file in ("src/kept.py", "src/lost.py") if file in body["messages"][-1]["content"]]
        found = [{"file": file, "line": 5, "side": "new", "severity": "high", "issue": "x"} for file in seen]
        return json.dumps({"findings": found, "verdict": "request_changes" if found else "approve"})

    return answer


def test_the_public_labels_score_1_nothing_scores_0_and_repeats_add_nothing(cli, shared):
    rows = [
        {
            "case": path.parent.name,
            "file": f["file"],
            "line": f["line_start"],
            "side": f["side"],
            "issue": f["note"],
        }
        for path in sorted((shared / "reviews").glob("*/labels.json"))
        for f in json.loads(path.read_text())["findings"]
    ]
    modes = (
        [row | {"mode": "once"} for row in rows]
        + [row | {"mode": "twice"} for row in rows * 2]
        + [{"case": path.parent.name, "mode": "none"} for path in (shared / "reviews").glob("*/labels.json")]
    )
    once, twice, none = cli(
        "bench", shared / "reviews", "--findings", jsonl("found.jsonl", modes), "--json"
    ).json["results"]
    assert (once["labels"], once["found"], once["recall_all"], once["precision"], once["cost_per_found"]) == (
        222,
        222,
        1,
        1,
        None,
    )
    assert (once["defects4j"]["labels"], once["defects4j"]["recall_all"]) == (13, 1)
    assert twice | {"mode": "once"} == once
    assert (none["recall_all"], none["defects4j"]["recall_all"], none["precision"]) == (0, 0, None)


@pytest.mark.parametrize(("comments", "by_label", "by_bug"), [(1, 3.3, 34.7), (5, 15.3, 76.9)])
def test_the_random_baseline_agrees_with_the_published_one(shared, comments, by_label, by_bug):
    cases = read_set(shared / "reviews").cases
    found = [sum(random_found(c, comments, 1) for c in cases if c.by_bug == kind) for kind in (False, True)]
    assert 100 * found[0] / 222 == pytest.approx(by_label, abs=0.3)
    assert 100 * found[1] / 13 == pytest.approx(by_bug, abs=1.5)


@given(st.lists(st.lists(st.integers(0, 4), unique=True), max_size=5))
def test_the_pairing_is_the_largest(choices):
    largest = max(sum(map(list.__contains__, choices, order)) for order in permutations(range(5)))
    owners = largest_pairing(choices)
    assert len(set(owners.values())) == len(owners) == largest
    assert all(label in choices[finding] for label, finding in owners.items())


REWORDED = "Nothing checks that the refund belongs to its owner"


@pytest.mark.parametrize(
    ("row", "flags", "found", "outside"),
    [
        pytest.param({"file": "src/kept.py", "line": 6}, [], 1, 0, id="place"),
        pytest.param({"file": "/home/runner/shop/src/kept.py", "line": 5}, [], 1, 0, id="absolute"),
        pytest.param({"file": "C:\\ci\\src\\kept.py", "line": 5}, [], 1, 0, id="windows"),
        pytest.param({"file": "vendor/src/kept.py", "line": 5}, [], 0, 1, id="another-file"),
        pytest.param({"file": "src/lost.py", "line": 20, "issue": REWORDED}, [], 1, 0, id="words"),
        pytest.param({"issue": REWORDED}, [], 1, 1, id="no-place"),
        pytest.param(
            {"file": "src/kept.py", "line": 20, "issue": "The loop is slow"}, [], 0, 0, id="neither"
        ),
        pytest.param({"file": "src/kept.py", "line": 400, "issue": REWORDED}, [], 0, 0, id="line-not-shown"),
        pytest.param(
            {"file": "src/kept.py", "line": 20, "issue": REWORDED}, ["--tolerance", 1], 0, 0, id="tolerance"
        ),
    ],
)
def test_a_finding_matches_by_place_or_by_words(cli, row, flags, found, outside):
    case("a", label("src/kept.py", 5) | {"note": "The refund has no owner check."})
    arguments = "bench", "set", "--findings", jsonl("found.jsonl", [{"case": "a", **row}]), *flags
    (result,) = cli(*arguments, "--json").json["results"]
    assert (result["found"], result["outside"]) == (found, outside)
    assert ("1 finding named no file of the change" in cli(*arguments).said) == bool(outside)


@pytest.mark.parametrize(
    ("cheap_finds", "verdict"),
    [
        (0, "big finds the most, 6 of 6 labelled defects, and every other design clearly finds fewer."),
        (5, "for $6.00, but these cases cannot tell it from small, which finds 5 for $1.50."),
    ],
)
def test_the_verdict_is_one_sentence(cli, cheap_finds, verdict):
    rows = []
    for n in range(6):
        case(f"c{n}", label("src/kept.py", 5), lines=30 + n)
        row = {"case": f"c{n}", "file": "src/kept.py"}
        rows += [row | {"mode": "big", "line": 5, "cost": 1}]
        rows += [row | {"mode": "small", "line": 5 if n < cheap_finds else 20, "cost": 0.25}]
    assert verdict in cli("bench", "set", "--findings", jsonl("found.jsonl", rows)).said


@pytest.mark.parametrize(
    ("digest", "recalls"),
    [
        ("Look at src/kept.py:4-6.", (0.5, 1)),
        ("src/kept.py changed.", (0.5, 1)),
        ("See src/kept.py:20.", (0.5, None)),
        ("Nothing much.", (0, None)),
    ],
)
def test_the_two_recalls(cli, live, digest, recalls):
    case("a", label("src/kept.py", 5), label("src/lost.py", 6))
    with StandIn("openai", answer=model(digest)) as server:
        ran = cli(*LIVE, *live(server))
    naive, cache, librarian = ran.json["results"]
    assert (ran.code, naive["recall_all"], cache["recall_visible"], naive["verdicts_allowed"]) == (0, 1, 1, 1)
    assert (librarian["recall_all"], librarian["recall_visible"]) == recalls
    assert float(naive["cost_per_found"]) == float(naive["cost"]) / 2
    assert "src/lost.py:6-6" in Path("runs/bench.md").read_text().partition("What the digest dropped")[2]
    assert all(comparison["too_small_to_call"] for comparison in ran.json["comparisons"])


def test_a_steady_loss_over_many_cases_is_called(cli, live):
    for n in range(6):
        case(f"c{n}", label("src/kept.py", 5), label("src/lost.py", 5), lines=30 + n)
    with StandIn("openai", answer=model("src/kept.py:5")) as server:
        data = cli(*LIVE, *live(server)).json
    assert [(c["recall"]["mean"], c["too_small_to_call"]) for c in data["comparisons"]] == [
        (0, True),
        (-0.5, False),
        (-0.5, False),
    ]


def test_a_live_run_names_the_files_that_its_digest_never_mentions(cli, live):
    case("a")
    with StandIn("openai", answer=model("kept.py:5 and not-lost.py")) as server:
        data = cli(
            "run",
            "--diff",
            "set/a/change.diff",
            "--mode",
            "librarian",
            "--model",
            "gpt-4o",
            *live(server),
            "--json",
        ).json
    assert data["digest_never_mentions"] == ["src/lost.py"]


def test_citations_as_models_write_them():
    digest = "**a/x.py**:3, 7-9 and `x.py` lines 12-14; y.py#L2-L4 (old); lib/z.py.bak:1"
    assert citations(digest, ["x.py", "y.py", "lib/z.py"]) == {
        "x.py": [(3, 3, False), (7, 9, False), (12, 14, False)],
        "y.py": [(2, 4, True)],
    }


def test_a_failed_call_is_no_clean_review_and_its_cost_counts(cli, live):
    case("clean", allowed_verdicts=["approve"])
    with StandIn("openai", faults=["refusal"]) as server:
        ran = cli(*LIVE, "--mode", "naive", *live(server))
    (result,) = ran.json["results"]
    assert (
        ran.code,
        result["by_case"][0]["failures"],
        result["verdicts_allowed"],
        result["verdicts_expected"],
    ) == (3, ["tests: refusal"], 0, 1)
    assert float(result["cost"]) > 0


def test_a_broken_set_lists_every_problem_and_makes_no_request(cli, live):
    case("a", label("src/kept.py", 5))
    case("b", label("src/kept.py", 6))
    case("c", label("src/kept.py", 99), lines=20, id="a")
    write("set/d/labels.json", "{}")
    with StandIn("openai") as server:
        ran = cli(*LIVE, *live(server))
    assert (ran.code, server.requests) == (1, [])
    assert len(ran.json["problems"]) == 4
    assert all(
        cause in ran.err
        for cause in ("duplicate", "different expectations", "outside its diff", "no such file")
    )
    assert [each["attempted"] for each in ran.json["cases"]] == [False] * 4


def test_a_killed_run_resumes_without_repeating_a_finished_call(cli, live):
    case("a", label("src/kept.py", 5))
    case("b", label("src/kept.py", 5), lines=31)
    with StandIn("openai", answer=model("src/kept.py:5"), faults=[None, None, None, "trickle"]) as server:
        flags = *LIVE, *live(server), "--concurrency", "1"
        child = process(*flags)
        while len(server.requests) < 4 and child.poll() is None:
            time.sleep(0.01)
        child.kill()
        child.communicate()
        (folder,) = Path("runs").iterdir()
        with (folder / "ledger.jsonl").open("a") as ledger:
            ledger.write('{"record":"end","ca')
        assert cli(*flags, "--resume", folder, "--roles", "perf").code == 1
        data = cli(*flags, "--resume", folder).json
        cli(*flags, "--resume", folder)
    assert (
        len(server.requests) == 8 + 1
    )  # only the call in flight, the reviewer after a finished digest, is sent again
    assert [result["recall_all"] for result in data["results"]] == [1, 1, 1]
    assert (data["unresolved"], data["total"], data["results"][2]["cost_per_found"]) == (1, None, None)


def test_a_signature_lapses_when_the_case_changes(cli):
    case("a", label("src/kept.py", 5))
    pending = [cli(*LIVE).json["pending"]]
    cli("bench", "set", "--sign", "The maintainer")
    pending.append(cli(*LIVE).json["pending"])
    write("set/a/change.diff", diff_text(29, "src/kept.py"))
    assert [*pending, cli(*LIVE).json["pending"]] == [1, 0, 1]


def test_the_bundled_set_is_sound_pending_and_forecast_without_quality(cli):
    ran = cli("bench", "--json")
    assert (ran.code, ran.json["basis"], ran.json["pending"]) == (0, "simulated", 12)
    assert all(
        r["found"] is None and r["recall_all"] is None and float(r["cost"]) > 0 for r in ran.json["results"]
    )
    assert all(words in Path("runs/bench.md").read_text() for words in ("model-labelled", "not measured"))
    for name in ("payments-refunds", "session-tokens"):
        assert {
            f["role"] for f in json.loads((BUNDLED / name / "labels.json").read_text())["findings"]
        } == set(ROLES)


@pytest.mark.parametrize(("second", "cost"), [({"cost": 0.25}, "0.75"), ({}, "0.5"), ({"cost": None}, None)])
def test_a_null_cost_makes_its_case_unknown(cli, second, cost):
    case("a", label("src/kept.py", 5))
    rows = [{"case": "a", "cost": 0.5}, {"case": "a", "file": "src/kept.py", "line": 5, **second}]
    (result,) = cli("bench", "set", "--findings", jsonl("found.jsonl", rows), "--json").json["results"]
    assert (result["cost"], result["cost_per_found"]) == (cost, cost)
