"""What real bots put in their requests, and the losses that they cause by how they are built."""

import json

import pytest

from tests.commands.check.test_mixes import GUIDE, MARK, ask, causes, chat, checked, gemini, reads, text
from tests.support import TEST_BOOK, diff_text, write

DIFF = diff_text(150)


def claude_code(prompt, number, appended="", **marker):
    """Its system prompt, the user's prompt, and then the text that it adds itself."""
    system = [
        text(f"x-anthropic-billing-header: cc_version=2.1.358.{number}a4; cc_entrypoint=sdk-cli;"),
        text("You are a Claude agent, built on Anthropic's Claude Agent SDK."),
        text(GUIDE + appended, **marker),
    ]
    skills = "".join(f"- Skill {n}: use it when the user asks for it by name.\n" for n in range(200))
    messages = [{"role": "user", "content": prompt}, {"role": "system", "content": [text(skills, **marker)]}]
    return {"model": "claude-sonnet-4-6", "system": system, "messages": messages}


REVIEWERS = [claude_code(prompt, n, **MARK) for n, prompt in enumerate(("Find leaks.", "Look at the tests."))]


def test_the_billing_block_is_removed_only_at_anthropic():
    without = [body | {"system": body["system"][1:]} for body in REVIEWERS]
    assert checked(REVIEWERS).calls == checked(without).calls
    assert reads(checked(REVIEWERS))[1] > 1024
    for provider in ("openrouter", "bedrock"):
        result = checked(REVIEWERS, provider=provider)
        assert (reads(result), "CLAUDE_CODE_ATTRIBUTION_HEADER=0" in result.problems[0].fix) == ([0, 0], True)


def test_a_loss_that_a_known_bot_is_built_with_is_a_note():
    ((problem, why),) = checked(REVIEWERS).tolerated
    assert (causes(REVIEWERS), problem.cause, why) == ([], "prefix_differs", "Claude Code is built that way")
    assert causes([body | {"system": body["system"][2:]} for body in REVIEWERS]) == ["prefix_differs"]
    assert len(checked(REVIEWERS, baseline="requests.jsonl").existing) == 1


@pytest.mark.parametrize(
    ("bodies", "cause"),
    [
        ([claude_code("Go.", n, f"It is 09:00:0{n}.", **MARK) for n in (1, 2)], "prefix_differs"),
        ([claude_code(f"{role}\n{DIFF}", 1, **MARK) for role in ("Leaks.", "Tests.")], "prefix_differs"),
        (
            [claude_code("Go.", 1, f"{role}\n{DIFF}", **MARK) for role in ("Leaks.", "Tests.")],
            "prefix_differs",
        ),
        ([claude_code(role, 1) for role in ("Leaks.", "Tests.")], "marker_missing"),
        ([REVIEWERS[0], REVIEWERS[0] | {"output_config": {"effort": "low"}}], "effort_differs"),
    ],
)
def test_what_its_user_can_change_still_fails(bodies, cause):
    assert causes(bodies) == [cause]


FUNCTION = {"type": "function", "name": "read", "description": GUIDE, "parameters": {"type": "object"}}
USER = {"role": "user", "content": "Review this."}


def responses(*items, **more):
    return {"model": "gpt-5.6-sol", "input": list(items), **more}


def additional(*tools):
    return {"type": "additional_tools", "role": "developer", "tools": list(tools)}


def prompt_tokens(body):
    return checked([body]).calls[0].usage.prompt


def test_a_known_bots_own_tools_and_cache_keys_are_notes():
    system = "<env>\n  Workspace root folder: /shop\n</env>\n" + GUIDE
    stages = [ask(text("Go."), system=system, tools=[{"name": name}]) for name in ("read", "task")]
    runs = [
        responses(
            {"role": "developer", "content": f"It is 09:00:0{n}.\n{DIFF}"},
            prompt_cache_key=str(n),
            client_metadata={"x-codex-installation-id": "1"},
        )
        for n in (1, 2)
    ]
    for bodies, bot in ((stages, "OpenCode"), (runs, "Codex")):
        result = checked(bodies)
        assert (result.ok, {why for _, why in result.tolerated}) == (True, {f"{bot} is built that way"})


def test_tools_in_the_input_count_as_other_tools_do():
    usual = prompt_tokens(responses(USER, tools=[FUNCTION]))
    namespace = {"type": "namespace", "name": "functions", "description": "", "tools": [FUNCTION]}
    assert prompt_tokens(responses(additional(FUNCTION), USER)) == usual > 1500
    for body in (
        responses(additional(namespace), USER),
        responses(USER, tools=[namespace]),
        responses(USER, additional(FUNCTION)),
        responses(USER, {"type": "configuration_update", "tools": {"add": [FUNCTION]}}),
    ):
        assert prompt_tokens(body) == pytest.approx(usual, abs=20)
    long = USER | {"content": DIFF * 3}
    bodies = [responses(additional(FUNCTION | {"name": name}), long) for name in ("read", "open")]
    assert "tools_differ" in causes(bodies)


def test_an_update_of_the_effort_sets_the_output_and_keeps_the_cache():
    first = responses(USER | {"content": DIFF}, reasoning={"effort": "high"})
    update = {"type": "configuration_update", "reasoning": {"effort": "low"}}
    second = first | {"input": [*first["input"], {"role": "assistant", "content": "Fine."}, update, USER]}
    result = checked([first, second])
    assert (result.ok, reads(result)[1] > 1024) == (True, True)
    assert [call.usage.output for call in result.calls] == [8000 / 2, 1500 / 2]


@pytest.mark.parametrize(
    "item",
    [
        {"type": "new_thing", "role": "developer", "things": [GUIDE]},
        {"type": "new_thing"},
        {"id": "msg_1"},
        {"role": "assistant", "audio": {"id": "a"}},
    ],
)
def test_an_item_that_we_do_not_know_is_not_counted_as_zero(item):
    result = checked([responses(USER, item)])
    assert (result.cost, result.calls[0].usage.prompt) == (None, None)


def test_each_choice_is_billed_up_to_a_cap_that_may_be_a_float():
    several = gemini("Hi", "Go.")
    several["request"]["generation_config"] = {"candidate_count": 3, "max_output_tokens": 100.0}
    bodies = [chat("Go.", "") | {"n": 5}, chat("Go.", "") | {"n": 2, "max_tokens": 100.0}, several]
    assert [checked([body]).calls[0].usage.output for body in bodies] == [4000, 200, 300]


THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "a"}


@pytest.mark.parametrize(
    ("block", "more", "rejected"),
    [
        (text("", **MARK), {}, True),
        (THOUGHT | MARK, {}, True),
        (THOUGHT | {"thinking": ""} | MARK, {}, True),
        ({"type": "redacted_thinking", "data": "a"} | MARK, {}, True),
        (THOUGHT, MARK, False),
        ({"type": "tool_result", "tool_use_id": "t", "content": ""} | MARK, {}, False),
    ],
)
def test_a_breakpoint_on_an_empty_or_a_thinking_block_is_rejected(block, more, rejected):
    assert causes([ask(text("Go."), block, **more)]) == ["marker_not_allowed"] * rejected


def agent(turns, shown, words=1000, opening=True):
    """`shown(age)` is how many words are left of a result that many turns old. None drops its turn."""
    bodies = []
    for turn in range(turns):
        messages = [{"role": "user", "content": [text("Go.")]}] * (opening or turn < 3)
        for n in range(turn):
            if (share := shown(turn - 1 - n)) is not None:
                call = {"type": "tool_use", "id": f"t{n}", "name": "read", "input": {"file": n}}
                result = {
                    "type": "tool_result",
                    "tool_use_id": f"t{n}",
                    "content": f"{n}" + " the" * (words * share),
                }
                messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        bodies.append(
            {
                "model": "plain",
                "max_tokens": 0,
                "system": [text(" the" * 5000, **MARK)],
                "messages": messages,
                **MARK,
            }
        )
    return bodies


def priced(bodies):
    return checked(bodies, prices=write("book.yaml", TEST_BOOK))


@pytest.mark.parametrize(
    ("bodies", "requests"),
    [
        pytest.param(agent(6, lambda age: 1 if age < 3 else None), (5, 6), id="sliding"),
        pytest.param(agent(6, lambda age: 1 if age < 3 else 0), (5, 6), id="stubbed"),
        pytest.param(
            agent(6, lambda age: 1 if age < 2 else None, opening=False), (4, 5, 6), id="all-of-it-slides"
        ),
    ],
)
def test_trimmed_history_is_priced_against_the_same_agent_keeping_it(bodies, requests):
    trimmed, kept = priced(bodies), priced(agent(6, lambda _: 1))
    (problem,) = trimmed.problems
    assert (kept.ok, problem.cause, problem.requests) == (True, "history_rewritten", requests)
    assert (problem.per_review, trimmed.mended_cost) == (trimmed.cost - kept.cost, kept.cost)
    assert [call.turn for call in trimmed.calls] == [1, 2, 3, 4, 5, 6]


def test_trimming_that_pays_is_no_problem():
    # Only the newest result is kept, so little is written again, and thirty turns read much less.
    trimmed = priced(agent(30, lambda age: 1 if age < 1 else 0, words=5000))
    assert (trimmed.problems, trimmed.tolerated) == ([], [])
    assert trimmed.cost < priced(agent(30, lambda _: 1, words=5000)).cost


def test_one_agent_whose_trimming_pays_does_not_hide_another_whose_does_not():
    losing = agent(6, lambda age: 1 if age < 3 else None)
    paying = json.loads(json.dumps(agent(30, lambda age: int(age < 1), words=2000)).replace("Go.", "Begin."))
    (problem,) = priced(losing + paying).problems
    assert (problem.requests, problem.per_review) == ((5, 6), priced(losing).problems[0].per_review)
