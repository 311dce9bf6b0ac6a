"""`check` on turns, stages, models and reviews, in each API's form, and as a gate on the bill."""

import base64
import json
import struct
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import HarnessError, check
from harness.core import limits
from tests.standins import StandIn
from tests.support import TEST_BOOK, a_diff, diff_text, jsonl, write

MARK = {"cache_control": {"type": "ephemeral"}}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
ROLES = ["You look for leaks.", "Find missing tests.", "Consider only speed."]
GUIDE = "".join(f"Rule {n}: keep each function short, named and tested.\n" for n in range(150))
DIFF = diff_text(600)
SCHEMA = {"output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}}}


def text(words, **marker):
    return {"type": "text", "text": words, **marker}


def ask(*content, system=GUIDE, **more):
    messages = [{"role": "user", "content": list(content)}]
    body = {"model": "claude-sonnet-4-6", "max_tokens": 16_000, "system": [text(system, **MARK)]}
    return body | {"messages": messages} | more


def panel(diff=DIFF, **more):
    return [ask(text(diff, **MARK), text(role), **more) for role in ROLES]


def then(body, *blocks, **marker):
    """The next turn: a tool call and its result, with the last turn's moving marker taken off."""
    history = json.loads(json.dumps(body["messages"]))
    if len(history) > 1:
        history[-1]["content"][-1].pop("cache_control", None)
    call = {"type": "tool_use", "id": "t", "name": "read", "input": {"turn": len(history)}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": diff_text(100, "b.py"), **marker}
    added = [{"role": "assistant", "content": [*blocks, call]}, {"role": "user", "content": [result]}]
    return body | {"messages": history + added}


def conversation(first, turns=3, **marker):
    bodies = [first]
    while len(bodies) < turns:
        bodies.append(then(bodies[-1], **marker))
    return bodies


def checked(bodies, **options):
    return check(jsonl("requests.jsonl", bodies), **options)


def causes(bodies, **options):
    return [problem.cause for problem in checked(bodies, **options).problems]


def reads(result):
    return [call.usage.read for call in result.calls]


@pytest.fixture(scope="module")
def faults(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults") / "made"
    subprocess.run([sys.executable, shared / "faults/make-inputs", folder], check=True)
    return lambda name: check(folder / f"{name}.jsonl")


def test_the_requests_that_the_last_release_got_wrong(faults):
    failing = {
        "role-first-and-merge": "prefix_differs",
        "turns-uncached": "history_uncached",
        "five-markers": "too_many_markers",
    }
    passing = ("good", "good-and-merge", "turns-cached", "marker-on-tool", "image")
    results = {name: faults(name) for name in (*failing, *passing)}
    assert {name: r.problems[0].cause for name, r in results.items() if not r.ok} == failing
    assert results["good-and-merge"].mended_cost == results["good-and-merge"].cost
    assert results["turns-cached"].cost < results["turns-uncached"].cost
    first, *others = results["marker-on-tool"].calls
    assert [call.usage.read for call in others] == [first.usage.write] * 4 != [0] * 4
    assert results["image"].calls[0].usage.prompt - results["good"].calls[0].usage.prompt == 300 * 200 / 750


def test_each_calls_tokens_and_cost(cli):
    bodies = [ask(text(role), system=" the" * 10_000, model="plain", max_tokens=100) for role in "ab"]
    data = cli("check", jsonl("r.jsonl", bodies), "--prices", write("book.yaml", TEST_BOOK), "--json").json
    keys = ("prompt_tokens", "cached_tokens", "cache_write_tokens", "cost")
    # 10,003 written at 6.25 or read at 0.5, 9 fresh at 5, and 100 out at 25.
    assert [[call[key] for key in keys] for call in data["calls"]] == [
        [10_012, 0, 10_003, "0.06506375"],
        [10_012, 10_003, 0, "0.0075465"],
    ]
    assert (data["cost"], data["baseline"]) == ("0.07261025", None)


def converse(system, role):
    return {
        "modelId": "us.anthropic.claude-sonnet-4-6",
        "system": [{"text": system}, {"cachePoint": {"type": "default"}}],
        "messages": [{"role": "user", "content": [{"text": role}]}],
    }


def gemini(system, role):
    body = {"system_instruction": {"parts": [{"text": system}]}, "contents": [{"parts": [{"text": role}]}]}
    return {"model": "gemini-3.8-flash", "request": body}


def chat(system, role, model="gpt-5.4"):
    return {"model": model, "messages": [{"role": "user", "content": system + role}]}


def responses(system, role):
    part = {"type": "input_text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}
    messages = [{"role": "developer", "content": [part]}, {"role": "user", "content": role}]
    return {"model": "gpt-5.6-sol", "prompt_cache_options": {"mode": "explicit"}, "input": messages}


def messages(system, role):
    return ask(text(role), system=system)


@pytest.mark.parametrize("form", [messages, chat, responses, gemini, converse])
def test_each_form_passes_and_a_timestamp_fails_it(form):
    healthy = checked([form(DIFF, role) for role in ROLES])
    assert healthy.ok
    assert [call.usage.read / call.usage.prompt > 0.97 for call in healthy.calls] == [False, True, True]
    broken = checked([form(f"At 09:00:0{n}\n{DIFF}", role) for n, role in enumerate(ROLES)])
    assert [(p.cause, p.looks_like, p.requests) for p in broken.problems] == [
        ("prefix_differs", "a timestamp", (2, 3))
    ]
    assert float(broken.mended_cost) == pytest.approx(float(healthy.cost), rel=0.02)


def test_a_region_of_bedrock_has_its_own_rates():
    direct, regional = (checked([form(DIFF, role) for role in ROLES]) for form in (messages, converse))
    assert regional.cost == direct.cost * Decimal("1.1")


@settings(max_examples=25)
@given(st.lists(st.lists(st.sampled_from("abc"), min_size=1, max_size=5), min_size=2, max_size=7))
def test_a_prefix_cache_reads_the_most_that_any_earlier_request_shares(shapes):
    """Each letter is a line of 1,000 tokens, in one message."""
    lines = {
        "a": "red" + " the" * 998 + "\n",
        "b": "green" + " the" * 998 + "\n",
        "c": "blue" + " the" * 998 + "\n",
    }
    result = checked([chat("".join(map(lines.get, shape)), "", "gpt-4o") for shape in shapes])
    for number, (shape, read) in enumerate(zip(shapes, reads(result), strict=True)):
        shared = max(
            n for n in range(len(shape) + 1) if n == 0 or shape[:n] in (s[:n] for s in shapes[:number])
        )
        tokens = 1000 * shared + 3
        assert read == (tokens // 128 * 128 if tokens >= 1024 else 0)


def test_a_best_effort_cache_can_hit_and_is_priced_at_its_odds(cli):
    path = jsonl("r.jsonl", [chat(DIFF, role) for role in ROLES])
    assert "OK: the cache can hit. The provider does not promise that it will" in cli("check", path).said
    result = check(path)
    lost = sum(reads(result)) * (1 - result.hit_rate.mid) * (2.5 - 0.25) / 1e6
    assert float(result.expected_cost - result.cost) == pytest.approx(lost, rel=0.001)


TOOL = {"name": "read", "description": GUIDE, "input_schema": {"type": "object"}}
COORDINATOR = ask(text("Merge these."), tools=[TOOL | {"description": "Give the verdict."}])
SYSTEM_INSIDE = [
    {"role": "user", "content": DIFF},
    {"role": "system", "content": [text("Be brief.", **MARK)]},
]


@pytest.mark.parametrize(
    "bodies",
    [
        pytest.param(panel()[:1], id="one-request"),
        pytest.param([ask(text(f"Push {n}\n{diff_text(600 + n)}")) for n in (1, 2)], id="two-titled-pushes"),
        pytest.param([*panel(), COORDINATOR], id="a-coordinator-with-the-guidelines-and-its-own-tool"),
        pytest.param([COORDINATOR, *panel()], id="a-coordinator-first"),
        pytest.param([*panel(), ask(text("Merge."), system=f"You merge.\n{GUIDE}")], id="its-own-opening"),
        pytest.param([*panel(), ask(text(DIFF), system="You judge.", **SCHEMA)], id="a-judge-with-the-diff"),
        pytest.param([*panel(), *panel(system="You verify.", **SCHEMA)], id="two-stages"),
        pytest.param([*panel(), *panel(system="You verify.")], id="two-stages-with-the-same-settings"),
        pytest.param([*panel(), *panel(model="claude-haiku-4-5")], id="two-models"),
        pytest.param([*panel(), ask(text("Merge."), model="claude-haiku-4-5")], id="a-cheap-merge"),
        pytest.param([*panel(), *panel(DIFF.replace("   7 again", " seven"))], id="a-second-push"),
        pytest.param([panel()[0], panel(diff_text(600, "other.py"))[0]], id="two-changes-with-like-lines"),
        pytest.param(
            [turn for first in panel() for turn in conversation(first, **MARK)], id="moving-markers"
        ),
        pytest.param(conversation(ask(text(DIFF), system="Hi") | {"system": "Hi", **HOUR}), id="top-level"),
        pytest.param([{"model": "claude-opus-4-8", "messages": SYSTEM_INSIDE}] * 2, id="system-inside"),
        pytest.param([chat("Short.\n" * 150, role) for role in ROLES], id="small-and-not-asking"),
        pytest.param(
            [ask(text("a"), system=DIFF), ask(text("b"), system=DIFF, tool_choice={"type": "none"})],
            id="choice",
        ),
    ],
)
def test_healthy_mixes_pass(bodies):
    assert causes(bodies) == []


def stamped(body, number):
    return body | {"system": [text(f"It is 09:00:0{number}.\n{GUIDE}", **MARK)]}


MANY = [text(f"Step {n}.") for n in range(20)]
LONG_TURN = ask(text(DIFF), system="Hi") | {"system": "Hi", **MARK}


@pytest.mark.parametrize(
    ("bodies", "cause", "requests"),
    [
        ([*panel(), ask(text("Docs only."), text(DIFF, **MARK))], "prefix_differs", (4,)),
        ([*panel(), panel(tools=[TOOL])[0]], "tools_differ", (4,)),
        ([*panel(), panel(tool_choice={"type": "none"})[0]], "tools_differ", (4,)),
        ([*panel(), panel(model="claude-opus-4-6")[0]], "model_differs", (4,)),
        ([stamped(body, n // 3) for n, body in enumerate(panel() * 2)], "prefix_differs", (4,)),
        ([stamped(t, n) for n, t in enumerate(conversation(panel()[0], **MARK))], "prefix_differs", (2, 3)),
        (conversation(panel()[0], 4), "history_uncached", (3, 4)),
        (conversation(ask(text(DIFF)) | {"system": "Hi"}), "marker_missing", (1, 2)),
        ([LONG_TURN, then(LONG_TURN, *MANY)], "past_look_back", (2,)),
        ([ask(text(DIFF, **HOUR))], "lifetimes_out_of_order", (1,)),
        ([ask(text(DIFF, **HOUR), **MARK) | {"system": "Hi"}], "lifetimes_out_of_order", (1,)),
        ([ask(*(text(DIFF, **MARK) for _ in "abc"), text("Go."), **MARK)], "too_many_markers", (1,)),
        ([ask(text("Go."), system="Short.")], "under_minimum", (1,)),
        ([chat(" the" * 128_000, "", "gpt-4o")], "over_context", (1,)),
        ([chat(f"{diff_text(9, name)}\n{GUIDE * 3}", "") for name in "ab"], "prefix_differs", (2,)),
        (
            [chat(f"{n}: " + GUIDE.replace("\n", " ") * 3, "") for n in ("One", "Three")],
            "prefix_differs",
            (2,),
        ),
    ],
)
def test_broken_mixes_fail(bodies, cause, requests):
    assert [(problem.cause, problem.requests) for problem in checked(bodies).problems] == [(cause, requests)]


@pytest.mark.parametrize(("calls", "found"), [(9, []), (10, ["past_look_back"])])
def test_a_tool_call_and_its_result_are_two_blocks_of_the_look_back(calls, found):
    uses = [{"type": "tool_use", "id": str(n), "name": "read", "input": {}} for n in range(calls)]
    results = [
        {"type": "tool_result", "tool_use_id": str(n), "content": [text("a"), text("b")]}
        for n in range(calls)
    ]
    added = [{"role": "assistant", "content": uses}, {"role": "user", "content": results}]
    assert causes([LONG_TURN, LONG_TURN | {"messages": LONG_TURN["messages"] + added}]) == found


def test_a_cache_that_learns_loses_only_from_the_third_sibling():
    bodies = [chat(f"At 09:00:0{n}\n{DIFF}", role, "deepseek-flash") for n, role in enumerate(ROLES)]
    healthy = checked([chat(f"At 09:00:00\n{DIFF}", role, "deepseek-flash") for role in ROLES])
    assert float(checked(bodies).mended_cost) == pytest.approx(float(healthy.cost), rel=0.01)
    assert causes(bodies[:2]) == []


def test_implicit_breakpoints_serve_turns():
    first = {
        "model": "gpt-5.6-sol",
        "instructions": "At 09:00:01",
        "input": [{"role": "user", "content": DIFF}],
    }
    added = [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "Look again."}]
    second = first | {"input": first["input"] + added}
    assert causes([first, second]) == []
    assert causes([first, second | {"instructions": "At 09:00:02"}]) == ["prefix_differs"]


def test_a_top_level_marker_takes_no_slot_where_the_last_block_has_one():
    assert causes([ask(*(text(f"{n}{DIFF}", **MARK) for n in "abc"), **MARK)]) == []


@pytest.mark.parametrize(("lines", "fails"), [(8, False), (60, True)])
def test_a_loss_under_a_hundredth_of_the_review_is_a_note(cli, lines, fails):
    closing = "".join(f"Step {n}: name the file and the line.\n" for n in range(lines))
    bodies = [ask(text(DIFF * 3, **MARK), text(f"{role}\n{closing}")) for role in ROLES]
    data = cli("check", jsonl("r.jsonl", bodies), "--json").json
    (loss,) = data["problems" if fails else "tolerated"]
    assert fails or loss["why"] == "it is under 1% of the review"
    assert (data["ok"], Decimal(loss["per_review"]) * 100 >= Decimal(data["cost"])) == (not fails, fails)


def test_an_allowed_cause_is_a_note_and_a_rejection_cannot_be_allowed():
    assert causes([*panel(), panel(tools=[TOOL])[0]], allow=["tools_differ"]) == []
    with pytest.raises(HarnessError, match="Unknown cause"):
        checked(panel(), allow=["too_many_markers"])


@pytest.mark.parametrize(
    ("series", "first_turns", "found"),
    [
        ("warm", [False, True, True], []),
        ("staggered", [False, True, True], []),
        ("parallel", [False, False, False], ["started_together"]),
        ("cold", [False, False, False], []),
    ],
)
def test_the_series_says_how_conversations_start_and_a_turn_always_waits(series, first_turns, found):
    result = checked([turn for first in panel() for turn in conversation(first, 2, **MARK)], series=series)
    assert [read > 0 for read in reads(result)[::2]] == first_turns
    assert all(reads(result)[1::2])
    assert [problem.cause for problem in result.problems] == found


def test_a_turn_listed_before_its_first_still_follows_it():
    first, second = conversation(panel()[0], 2, **MARK)
    assert [read > 0 for read in reads(checked([second, first]))] == [True, False]


@pytest.mark.parametrize(("waves", "read"), [((1, 2, 2), 2), ((1, 1, 2), 1), ((1, 1, 1), 0)])
def test_recorded_overlap_beats_the_series(waves, read):
    rows = [{"wave": wave, "body": body} for wave, body in zip(waves, panel(), strict=True)]
    result = checked(rows, series="cold")
    assert (result.series, sum(map(bool, reads(result))), result.ok) == ("recorded", read, read == 2)
    assert result.mended_cost == checked(panel()).cost


def test_reviews_that_the_file_names_share_its_cost():
    bodies = [*panel(), *panel(diff_text(500, "b.py"))]
    named = checked([{"review": n // 3, "body": body} for n, body in enumerate(bodies)])
    assert named.cost * 2 == checked(bodies).cost


def test_a_tier_and_a_batch_have_their_rates():
    body = chat(DIFF, "")
    standard = checked([body]).cost
    assert checked([body | {"service_tier": "priority"}]).cost == standard * 2
    assert checked([{"custom_id": "a", "body": body}]).cost == standard / 2


def png(width, height):
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sIIBBBBB", 13, b"IHDR", width, height, 8, 2, 0, 0, 0)
    return base64.b64encode(header + bytes(64)).decode()


@pytest.mark.parametrize(
    ("body", "block", "tokens"),
    [
        (converse(DIFF, "a"), {"image": {"format": "png", "source": {"bytes": png(1000, 750)}}}, 1000),
        (
            {"model": "gpt-4o", "messages": [{"role": "user", "content": [text("a")]}]},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png(1024, 1024)}"}},
            765,
        ),
    ],
)
def test_an_inline_image_adds_its_size(body, block, tokens):
    with_image = json.loads(json.dumps(body))
    with_image["messages"][0]["content"].append(block)
    without, pictured = (checked([each]).calls[0].usage.prompt for each in (body, with_image))
    assert pictured - without == tokens


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image", "source": {"type": "url", "url": "https://example.invalid/a.png"}},
        {
            "type": "document",
            "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0x"},
        },
        {"type": "redacted_thinking", "data": "abc"},
    ],
)
def test_what_cannot_be_counted_is_unknown_and_the_cache_is_still_checked(cli, block):
    path = jsonl("r.jsonl", [ask(text(DIFF, **MARK), block, text(role)) for role in ROLES])
    data = cli("check", path, "--json").json
    call = data["calls"][1]
    assert (data["ok"], data["cost"], call["prompt_tokens"], call["cost"]) == (True, None, None, None)
    assert call["cached_tokens"] == reads(checked(panel()))[1]
    ran = cli("check", path, "--max-cost", 100)
    assert (ran.code, "messages[0].content[1] of request 1 cannot be counted" in ran.said) == (1, True)
    assert causes([stamped(ask(text(DIFF, **MARK), block), n) for n in (1, 2)]) == ["prefix_differs"]


def test_history_that_the_provider_keeps_is_unknown():
    first = responses(DIFF, "Go.")
    result = checked([first, first | {"previous_response_id": "resp_1", "input": "More."}])
    assert (result.ok, result.cost, result.calls[1].usage.prompt) == (True, None, None)


def test_a_model_with_unknown_cache_rules_is_not_said_to_cache(cli):
    ran = cli("check", jsonl("r.jsonl", [chat(DIFF, role, "gpt-3.5-turbo") for role in ROLES]), "--json")
    assert [call["cached_tokens"] for call in ran.json["calls"]] == [None] * 3
    assert "no known cache rules" in " ".join(ran.json["notes"])


@pytest.mark.parametrize(
    ("more", "tokens"),
    [
        ({}, 800),
        ({"max_tokens": 100}, 100),
        ({"thinking": {"type": "enabled", "budget_tokens": 24_000}, "max_tokens": 32_000}, 12_800),
        ({"thinking": {"type": "adaptive"}}, 4000),
        ({"model": "claude-sonnet-5"}, 4000),
        ({"model": "claude-sonnet-5", "thinking": {"type": "disabled"}}, 800),
        ({"model": "claude-sonnet-5", "output_config": {"effort": "low"}}, 1500),
        ({"model": "claude-sonnet-5", "output_config": {"effort": "max"}}, 12_000),
        ({"model": "gpt-5.4"}, 800),
        ({"model": "gpt-5.4", "reasoning_effort": "high"}, 8000),
    ],
)
def test_output_follows_effort_and_thinking(more, tokens):
    assert checked([ask(text(DIFF), **more)]).calls[0].usage.output == tokens


def test_like_takes_the_output_of_a_live_run(cli, live):
    with StandIn("anthropic", output_tokens=1234) as server:
        flags = "--diff", a_diff(), "--model", "claude-sonnet-4-6", "--mode", "cache", "--series", "warm"
        run = cli("run", *flags, "--json", *live(server)).json["run_dir"]
    data = cli("check", jsonl("r.jsonl", panel()), "--like", run, "--json").json
    assert [call["output_tokens"] for call in data["calls"]] == [1234] * 3


def test_a_baseline_says_what_grew_and_gates_the_increase(cli):
    def request(words):
        return ask(text("a"), model="plain", max_tokens=0) | {"system": " the" * words}

    # With 12 tokens of framing and role, 1,000 tokens become 1,100.
    before, after = jsonl("main.jsonl", [request(988)]), jsonl("branch.jsonl", [request(1088)])
    flags = "check", after, "--baseline", before, "--prices", write("book.yaml", TEST_BOOK)
    baseline = cli(*flags, "--json").json["baseline"]
    assert (baseline["cost"], baseline["increase"]) == ("0.005", "0.1")
    assert "+10.0%. What grew: - tokens of system text and schemas: 991 to 1,091" in cli(*flags).said
    assert cli(*flags, "--max-increase", "0.1").code == 0
    over = cli(*flags, "--max-increase", "0.099", "--json")
    assert (over.code, over.json["problems"][0]["cause"]) == (2, "over_max_increase")


def test_a_thinking_budget_raises_the_bill():
    thinking = panel(thinking={"type": "enabled", "budget_tokens": 24_000}, max_tokens=32_000)
    result = checked(thinking, baseline=jsonl("main.jsonl", panel()), max_increase=0.1)
    assert (result.ok, result.baseline.grew[0].what) == (False, "assumed output tokens")


def test_github_gets_a_summary_in_which_text_stays_text(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(write("summary.md", "earlier\n")))
    bodies = [ask(text("a"), system=f"<img src={n}>[x](y)\n{DIFF}") for n in "ab"]
    assert cli("check", jsonl("r.jsonl", bodies), "--github").code == 2
    summary = Path("summary.md").read_text()
    assert summary.startswith("earlier\n## Cost and caching of r.jsonl")
    assert ("**FAILED: 1 problem" in summary, "<img" in summary, "[x](y)" in summary) == (True, False, False)


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([], [], "holds no request"),
        ([ask(text("a")), "{"], [], "r.jsonl:2: not a request body: it is not JSON"),
        ([{"messages": [1]}], [], "messages[0] is not an object"),
        ([{"contents": [{"parts": [{"text": "a"}]}]}], [], "names no model. Pass --model"),
        ([ask(text("a"))], ["--max-increase", "0.1"], "Add --baseline"),
        ([ask(text("a"))], ["--baseline", "r.jsonl", "--max-increase", "ten"], "a plain number"),
        ([ask(text("a"))], ["--reviews-per-month", "nan"], "a plain number"),
        ([ask(text("a"))], ["--series", "paralel"], "Did you mean 'parallel'"),
        ([chat("a", "")] * (limits.REQUESTS + 1), [], "over the limit of 2,000 requests"),
    ],
)
def test_bad_input(cli, rows, flags, message):
    ran = cli("check", jsonl("r.jsonl", rows), *flags)
    assert (ran.code, message in ran.said) == (1, True), ran.said


def places(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield from places(node[key], (*path, key))


SMALL = [
    then(ask(text("Look."), system="Hi", tools=[TOOL | {"description": "Reads."}], **SCHEMA)),
    chat("a", "")
    | {"tools": [{"type": "function", "function": {"name": "f", "parameters": {"properties": {"a": {}}}}}]},
    *(form("Hi", "Go.") for form in (responses, gemini, converse)),
]


@pytest.mark.parametrize("wrong", [None, 7, "", [], [[]], {}, True])
def test_a_value_of_the_wrong_type_anywhere_gives_a_result_or_a_message(wrong):
    outcomes = set()
    for body in SMALL:
        for *parents, key in list(places(body))[1:]:
            node = changed = json.loads(json.dumps(body))
            for parent in parents:
                node = node[parent]
            node[key] = wrong
            try:
                outcomes.add(len(checked([body, changed]).calls))
            except HarnessError as error:
                outcomes.add(str(error).partition(" ")[0])
    assert outcomes == {2, "requests.jsonl:2:"}


@pytest.mark.parametrize(("marker", "write_rate"), [(MARK, 3.75), (HOUR, 6)])
def test_the_expected_cost_writes_a_missed_read_again_for_its_lifetime(marker, write_rate):
    bodies = [ask(text(DIFF, **marker), text(role)) | {"system": GUIDE} for role in ROLES]
    result = checked([{"custom_id": str(n), "params": body} for n, body in enumerate(bodies)])
    # A batch is assumed to get 64% of its reads, and halves the rates. A read costs $0.30.
    lost = sum(reads(result)) * 0.36 * (write_rate - 0.30) / 2 / 1e6
    assert lost > 0
    assert float(result.expected_cost - result.cost) == pytest.approx(lost, rel=0.001)
