"""With a baseline, the gate fails only for what the pull request did."""

from itertools import permutations

import pytest

from tests.commands.check.test_mixes import GUIDE, MARK, ROLES, TOOL, ask, checked, conversation, text, then
from tests.support import diff_text, jsonl

DIFF = diff_text(150)
READ = {"tools": [TOOL | {"description": "Reads."}]}


def team(stamp="", roles=ROLES, guide=GUIDE, second=0, diff=DIFF, **more):
    """`stamp` opens each system prompt, with a place for the time."""
    times = [f"09:{second:02}:{7 * n:02}" for n in range(len(roles))]
    return [
        ask(text(diff, **MARK), text(role), system=stamp.format(time) + guide, **more)
        for role, time in zip(roles, times, strict=True)
    ]


def verifiers(stamp=""):
    guide = "".join(f"Check {n}: prove the finding with a test that fails.\n" for n in range(200))
    return team(stamp, ["Verify the first.", "Verify the second.", "Verify the third."], guide, diff="Go.")


def against(before, now, **options):
    result = checked(now, baseline=jsonl("base.jsonl", before), **options)
    return [[(p.cause, p.requests) for p in problems] for problems in (result.problems, result.existing)]


STAMPED = team("Now: {}\n")
OLD = [("prefix_differs", (2, 3))]


@pytest.mark.parametrize(
    "now",
    [
        pytest.param(STAMPED, id="unchanged"),
        pytest.param(team("Now: {}\n", second=41), id="captured-later"),
        pytest.param(team("Be kind.\nNow: {}\n"), id="a-line-before-it"),
        pytest.param(team("Now: {}\n", [role.upper() for role in ROLES]), id="reworded"),
        pytest.param(STAMPED[::-1], id="in-another-order"),
    ],
)
def test_a_problem_that_the_baseline_has_is_existing(now):
    assert against(STAMPED, now) == [[], OLD]


def test_whichever_of_them_comes_first():
    bodies = [*team()[:2], ask(text("Docs only."), text(DIFF, **MARK))]
    for before, now in zip(permutations(bodies), list(permutations(bodies))[::-1], strict=True):
        problems, existing = against(before, now)
        assert (problems, len(existing)) == ([], 1)


def test_it_fails_when_more_requests_have_it_and_passes_when_fewer_do():
    assert against(STAMPED[:2], STAMPED) == [OLD, []]
    assert against(STAMPED, STAMPED[:2]) == [[], [("prefix_differs", (2,))]]


def test_a_file_of_two_reviews_may_have_it_twice_as_often():
    together = [{"review": 1, "wave": 1, "body": body} for body in team()]
    twice = together + [{"review": 2, "wave": 1, "body": body} for body in verifiers()]
    assert against(together, twice) == [[], [("started_together", (2, 3, 5, 6))]]


def test_a_new_problem_of_the_same_kind_fails():
    new = [("prefix_differs", (5, 6))]
    assert against([*STAMPED, *verifiers()], [*STAMPED, *verifiers("Now: {}\n")]) == [new, OLD]
    # As many requests as before have a timestamp, but it is another one.
    assert against([*STAMPED, *verifiers()], [*team(), *verifiers("Now: {}\n")]) == [new, []]
    assert against([*STAMPED, *verifiers()], [*verifiers("Now: {}\n"), *team()]) == [OLD, []]
    assert against([*STAMPED, *verifiers()], [*verifiers(), *STAMPED]) == [[], new]
    assert against(team(guide=GUIDE), team("Started at {}\n")) == [OLD, []]
    assert against(STAMPED, team("Started at {}\n")) == [OLD, []]


def test_a_request_that_would_be_rejected_fails_though_the_baseline_has_it():
    bodies = [ask(*(text(f"{n}{DIFF}", **MARK) for n in "abcd"))]
    assert against(bodies, bodies) == [[("too_many_markers", (1,))], []]


def test_the_increase_guards_the_cost_of_an_existing_problem():
    grown = team("Now: {}\n", diff=diff_text(600))
    assert against(STAMPED, grown) == [[], OLD]
    assert against(STAMPED, grown, max_increase=0.1) == [[("over_max_increase", ())], OLD]


def test_the_screen_and_the_json_list_it(cli):
    flags = "check", jsonl("r.jsonl", STAMPED), "--baseline", "r.jsonl"
    assert "OK: no new problem. It shares 1 problem with the baseline." in cli(*flags).said
    data = cli(*flags, "--json").json
    assert (data["ok"], data["problems"], data["existing"][0]["cause"]) == (True, [], "prefix_differs")
    assert "::notice file=r.jsonl,line=2,title=prefix_differs::" in cli(*flags, "--github").out


def test_requests_sent_together_are_an_existing_problem_too():
    together = [{"wave": 1, "body": body} for body in team()]
    assert against(together, together[::-1]) == [[], [("started_together", (2, 3))]]
    assert against(together[:2], together) == [[("started_together", (2, 3))], []]


def test_costs_are_compared_over_the_tool_turns_that_both_have():
    one, other = team(**READ)[:2]
    short, long = [*conversation(one, 2, **MARK), other], [one, *conversation(other, 3, **MARK)]
    result = checked(long, baseline=jsonl("base.jsonl", short), max_increase=0)
    assert (result.ok, result.baseline.increase, result.baseline.turns_left_out) == (True, 0, 3)
    assert result.baseline.cost == checked([one, other]).cost < result.cost


def test_a_turn_that_the_bot_itself_adds_is_an_increase():
    first = team()[0]
    again = [{"role": "assistant", "content": "Fine."}, {"role": "user", "content": DIFF}]
    now = [first, first | {"messages": first["messages"] + again}]
    assert against([first], now, max_increase=0.1) == [[("over_max_increase", ())], []]
    after_a_tool = then(first, **MARK)
    now = [first, after_a_tool, first | {"messages": after_a_tool["messages"] + again}]
    assert checked(now, baseline=jsonl("base.jsonl", [first])).baseline.turns_left_out == 1


def test_a_problem_in_turns_that_the_baseline_lacks_is_a_note_unless_the_pull_request_brought_it():
    first = team(**READ)[0]
    now = conversation(first, 4)
    result = checked(now, baseline=jsonl("base.jsonl", [first]))
    assert (result.ok, "Capture the baseline again" in result.tolerated[0][1]) == (True, True)
    failing = [[("history_uncached", (3, 4))], []]
    assert against(team()[:1], now) == failing  # it added the tools
    assert against([first | MARK], now) == failing  # it removed the breakpoint that followed the history
    assert against([first, then(first), then(then(first))], now)[0] == []
