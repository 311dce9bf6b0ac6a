import json
from decimal import Decimal
from pathlib import Path

import pytest

from harness.api import HarnessError, check
from tests.support import TEST_BOOK, a_diff, jsonl, needs_ctok, write

MARK = {"cache_control": {"type": "ephemeral"}}
SHARED = "".join(f" line {n} of the diff\n" for n in range(1000))


def body(role, system=None, **more):
    system = [{"type": "text", "text": SHARED, **MARK}] if system is None else system
    return {
        "model": "plain",
        "max_tokens": 0,
        "system": system,
        "messages": [{"role": "user", "content": role}],
        **more,
    }


def checked(bodies, **options):
    return check(jsonl("requests.jsonl", bodies), prices=write("book.yaml", TEST_BOOK), **options)


@needs_ctok
def test_the_recorded_requests(cli, shared):
    naive, small, large = (
        cli("check", shared / f"seed-run/{name}.requests.jsonl", "--provider", "copilot", "--json")
        for name in ("large-naive", "small-cache", "large-cache")
    )
    assert [ran.code for ran in (naive, small, large)] == [2, 2, 0]
    (problem,) = naive.json["problems"]
    assert [problem[key] for key in ("request", "field", "offset", "looks_like")] == [
        2,
        "messages[1].content",
        12,
        "role text before the diff",
    ]
    assert [(p["cause"], small.json["prefix_tokens"]) for p in small.json["problems"]] == [
        ("under_minimum", 3_949)
    ]
    assert (large.json["prefix_tokens"], large.json["cost"]) == (15_992, "0.170974")


@pytest.mark.parametrize(
    ("provider", "model"),
    [
        *(
            ("anthropic", "claude-sonnet-5"),
            ("openai", "gpt-5.6-sol"),
            ("openai", "gpt-4o"),
            ("local", "tiny"),
        ),
        *(("copilot", "claude-sonnet-5"), ("copilot", "gpt-5.6-sol"), ("gemini", "gemini-3.8-flash")),
        *(("openrouter", "claude-sonnet-5"), ("openrouter", "gpt-5.6-sol"), ("deepseek", "deepseek-flash")),
    ],
)
def test_our_own_requests_pass_and_a_planted_timestamp_does_not(cli, provider, model):
    dump = (
        "run",
        "--diff",
        a_diff(600),
        "--mode",
        "cache",
        "--provider",
        provider,
        "--model",
        model,
        "--dump-requests",
    )
    cli(*dump, "sent.jsonl")
    cli(*dump, "again.jsonl")
    lines = Path("sent.jsonl").read_text().splitlines()
    assert lines == Path("again.jsonl").read_text().splitlines()  # no nonce
    assert check("sent.jsonl", provider=provider).ok
    for place in ("You review a pull", "+the value of that thing is then  300"):
        planted = [line.replace(place, f"Now: 09:00:0{n} {place}") for n, line in enumerate(lines)]
        problem = check(jsonl("planted.jsonl", planted), provider=provider).problems[0]
        assert (problem.cause, problem.looks_like, problem.request) == ("prefix_differs", "a timestamp", 2)


def test_a_drifting_prefix_and_its_price():
    bodies = [
        body("role", [{"type": "text", "text": f"Now: 09:00:0{n}\n" + " the" * 16_000, **MARK}])
        for n in range(1, 6)
    ]
    (problem,) = checked(bodies, reviews_per_month=100).problems
    assert (problem.field, problem.offset, problem.expected[:13], problem.found[:13]) == (
        "system[0].text",
        12,
        "Now: 09:00:01",
        "Now: 09:00:02",
    )
    assert float(problem.per_review) == pytest.approx(0.368, abs=0.001)
    assert problem.per_month == problem.per_review * 100


TOOL = {"name": "read", "input_schema": {"type": "object"}}


@pytest.mark.parametrize(
    ("bodies", "causes", "looks_like"),
    [
        ([body("a"), body("b")], [], None),
        ([body("a 09:00:01"), body("b 09:00:02")], [], None),
        ([body("a", SHARED), body("b", SHARED)], ["marker_missing"], None),
        ([body(role, SHARED, **MARK) for role in "ab"], ["marker_misplaced"], None),
        (
            [body("x", [{"type": "text", "text": SHARED + role, **MARK}]) for role in "ab"],
            ["marker_misplaced"],
            None,
        ),
        (
            [body("x", [{"type": "text", "text": f"{SHARED}at 09:00:0{n}", **MARK}]) for n in (1, 2)],
            ["prefix_differs"],
            "a timestamp",
        ),
        (
            [
                body(role, [{"type": "text", "text": "Hi", **MARK}, {"type": "text", "text": SHARED}])
                for role in "ab"
            ],
            ["marker_misplaced"],
            None,
        ),
        (
            [body("x", [{"type": "text", "text": f"Trace {n}f3a9c21\n{SHARED}", **MARK}]) for n in (1, 2)],
            ["prefix_differs"],
            "an id",
        ),
        (
            [
                body("x", [{"type": "text", "text": f"{keys}\n{SHARED}", **MARK}])
                for keys in ('{"a": 1, "b": 2}', '{"b": 2, "a": 1}')
            ],
            ["prefix_differs"],
            "reordered keys",
        ),
        (
            [body("a", tools=[TOOL]), body("b", tools=[dict(reversed(TOOL.items()))])],
            ["tools_differ"],
            "reordered keys",
        ),
        ([body("a"), body("b", output_config={"effort": "high"})], ["effort_differs"], None),
        ([body("a"), body("b", output_config={"format": {"type": "json_schema"}})], ["schema_differs"], None),
        ([body("a"), body("b", model="tiered")], ["model_differs"], None),
    ],
)
def test_each_problem(bodies, causes, looks_like):
    problems = checked(bodies).problems
    assert [(problem.cause, problem.looks_like) for problem in problems] == [
        (cause, looks_like) for cause in causes
    ]
    assert all(problem.per_review > 0 and problem.fix for problem in problems)


def test_default_settings_on_a_model_that_bills_writes_cost_more_than_no_cache():
    bodies = [
        {"model": "gpt-5.6-sol", "max_output_tokens": 0, "instructions": " the" * 10_000, "input": role}
        for role in "abcde"
    ]
    result = check(jsonl("requests.jsonl", bodies))
    assert [problem.cause for problem in result.problems] == ["marker_missing"]
    assert float(result.cost) == pytest.approx(5 * 10_000 * 6.25e-6, rel=0.01)


def test_max_cost():
    cost = checked([body("a"), body("b")]).cost
    assert checked([body("a"), body("b")], max_cost=cost).ok
    assert [p.cause for p in checked([body("a"), body("b")], max_cost=cost - Decimal("1e-6")).problems] == [
        "over_max_cost"
    ]


def test_annotations_cannot_be_steered_by_the_requests(cli):
    bodies = [
        body("x", [{"type": "text", "text": f"{n}%0A\n::warning::x\x1b[2J\n{SHARED}", **MARK}]) for n in "ab"
    ]
    path = write("a,b.jsonl", "".join(json.dumps(each) + "\n" for each in bodies))
    ran = cli("check", path, "--prices", write("book.yaml", TEST_BOOK), "--github")
    _, line = ran.out.splitlines()
    assert (ran.code, "\x1b" in line) == (2, False)
    assert line.startswith("::error file=a%2Cb.jsonl,line=2,title=prefix_differs::")
    assert "a%250A" in line


def test_a_missing_read_rate_leaves_the_cost_unknown_and_cannot_pass_max_cost():
    path = jsonl("requests.jsonl", [body("a"), body("b")])
    book = write("book.yaml", TEST_BOOK.replace("read: 0.5, ", ""))
    assert check(path, prices=book).cost is None
    with pytest.raises(HarnessError, match="no read rate"):
        check(path, prices=book, max_cost="100")


def test_an_hours_lifetime_is_priced_at_its_own_rate():
    def cost(ttl):
        marked = [
            {"type": "text", "text": " the" * 10_000, "cache_control": {"type": "ephemeral", "ttl": ttl}}
        ]
        return checked([body("a", marked), body("b", marked)]).cost

    # One write of the text and the 3 tokens that frame it, at 10 and not 6.25.
    assert cost("1h") - cost("5m") == 10_003 * Decimal("3.75e-6")
