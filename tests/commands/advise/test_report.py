"""What `advise` leads with, the settings that it names, and the command that it ends with."""

import json
import re
import shlex
from decimal import Decimal
from pathlib import Path

import pytest

from benchmarks.advise import single_calls
from harness import api
from harness.known_bots.find import BOT_OF_LOG
from harness.levers.settings import setting
from harness.levers.table import LEVERS, read_lever
from tests.commands.advise.test_advise import BOOK, START, call, found, micro, quick, slow
from tests.support import ROOT, jsonl, write


@pytest.fixture
def advise(cli):
    return lambda rows, *flags: cli("advise", jsonl("log.jsonl", rows), *flags)


@pytest.fixture
def book():
    return "--prices", write("book.yaml", BOOK)


def test_the_headline_the_chart_and_the_json_have_one_plan(advise, book):
    rows = [call(0, 2000, write=8000), *(call(10 * n, 2000 + 9000 * n, read=8000) for n in range(1, 21))]
    ran = advise(rows, *book, "--out", "out")
    data = json.loads(Path("out/advise.json").read_text())
    saved, bill = Decimal(data["plan"]["saving"]), Decimal(data["total"])
    assert data["plan"]["levers"] == ["cache=on"]
    assert f"The way to half saves ${saved:.2f} ({saved / bill:.0%})" in ran.said
    assert "only the start of the prompt is cached" in ran.said
    assert f"${bill - saved:.2f}" in Path("out/advise-plan.svg").read_text()


def gpt(number):
    usage = {
        "prompt_tokens": 30_000 + number,
        "completion_tokens": 2000,
        "prompt_tokens_details": {"cached_tokens": 0},
    }
    return {
        "created": START + 4000 * number,
        "review": f"g{number}",
        "agent": "review",
        "model": "gpt-5.4",
        "usage": usage,
    }


def test_a_claude_setting_worth_cents_does_not_lead_a_log_of_gpt(advise):
    rows = [
        *map(gpt, range(99)),
        *[
            row
            for n in range(2)
            for row in quick(60, 200_000 + 9000 * n, "long", model="claude-haiku-5-5", review=f"c{n}")
        ],
    ]
    said, data = advise(rows).said, advise(rows, "--json").json
    assert (data["plan"]["levers"], data["lead"]) == (["ttl=5m"], "model=gpt-5.4-mini@gpt-5.4")
    assert "Cache settings save only $0.0" in said and "ttl=5m" not in data["target"]["levers"]
    assert "cache_control" not in said
    assert found(data, "output")["setting"] == "lower reasoning.effort"  # though Claude made more calls


def test_a_replay_that_misses_the_log_does_not_say_that_there_is_nothing_to_gain(advise, book):
    rows = quick(30)
    for n in range(2, 30, 3):
        rows[n] = call(10 * n, write=10_000 + 1000 * n)
    said = advise(rows, *book).said
    assert "nothing to gain" not in said
    assert "does not behave as its provider documents" in said and "harness check" in said


def own_prefixes(roles):
    """Agents start together, and each later reads 4,650 tokens of its own."""
    return [
        call(
            at + n, read=4650 * warm, write=9000 + at - 4650 * warm, agent=f"a{n}", role=role, review=f"r{at}"
        )
        for at, warm in [(0, 0), (100, 1), (5000, 0), (5100, 1), (9000, 0)]
        for n, role in enumerate(roles)
    ]


@pytest.mark.parametrize("roles", [["security", "tests", "docs"], ["reviewer"] * 3])
def test_equal_sizes_are_not_shared_text(advise, book, roles):
    data = advise(own_prefixes(roles), *book, "--json").json
    stagger = found(data, "stagger")
    assert (stagger["low"], stagger["saving"], micro(stagger["high"]) > 0) == ("0", "0", True)
    assert "shared text first" in stagger["setting"]
    assert "stagger=on" not in data["plan"]["levers"]
    assert "siblings" not in [cause["cause"] for cause in data["causes"]]


def test_stagger_is_no_cure_for_a_miss_on_a_prefix_that_was_warm(advise, book):
    rows = [call(0, write=9000, agent="a"), call(60, read=8000, write=500, agent="b")]
    rows += [
        call(100, read=8000, write=700, agent="a", review="r2"),
        call(101, write=8800, agent="b", review="r2"),
    ]
    assert advise(rows, *book, "--json", "--try", "stagger=on").json["tried"]["saving"] == "0"


def test_dropping_agents_saves_what_they_cost_less_what_they_cached_for_others(advise, book):
    rows = [call(0, write=9000, agent="a,b"), call(60, 100, read=9000, agent="c"), call(90, 7000, agent="d")]

    def tried(*levers):
        return advise(rows, *book, "--json", *(f"--try={lever}" for lever in levers)).json["tried"]

    both = 100 * 5 + 9000 * 0.5 + 7000 * 5 + 200 * 25
    assert micro(tried("drop=c, d")["saving"]) == micro(tried("drop=c", "drop=d")["saving"]) == both
    first = tried("drop=a\\,b")
    assert micro(first["saving"]) == 9000 * 0.5 + 100 * 25  # c now writes what it read
    assert micro(first["high"]) - micro(first["saving"]) == 100 * 6.25  # if another agent read its answer
    assert micro(tried("output=0@c,d")["saving"]) == 200 * 25
    assert "no agent, role or model 'e'" in advise(rows, *book, "--try", "output=0@c,e").err


def test_shorter_answers_do_not_cost_more_after_a_history_shrinks(advise, book):
    rows = [call(0, write=90_000), call(10, write=20_000)]
    rows += [call(10 + 10 * n, read=19_000 + 1000 * n, write=1000) for n in range(1, 4)]
    saving = advise(rows, *book, "--json", "--try", "output=0.5").json["tried"]["saving"]
    assert micro(saving) == 250 * 25 + 150 * 6.25 + 150 * 0.5


@pytest.mark.parametrize(
    ("model", "offered"),
    [
        ("claude-opus-5", ["claude-opus-5-6", "claude-sonnet-5-6"]),
        ("claude-opus-5-6", ["claude-sonnet-5-6"]),
        ("eu.anthropic.claude-opus-5", ["eu.anthropic.claude-opus-5-6", "eu.anthropic.claude-sonnet-5-6"]),
        (
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            ["us.anthropic.claude-sonnet-5-6", "us.anthropic.claude-haiku-5-5"],
        ),
    ],
)
def test_the_same_class_is_offered_before_the_class_below_and_in_the_same_region(advise, model, offered):
    data = advise(quick(25, model=model), "--json").json
    assert [one["value"] for one in data["advice"] if one["lever"] == "model"] == offered
    assert shlex.split(data["compare"])[4] == f"{model},{offered[-1]}"  # the step on the screen


def test_another_model_is_priced_in_the_region_of_the_log(advise):
    data = advise(
        quick(model="us.anthropic.claude-opus-5-6"), "--json", "--try", "model=claude-sonnet-5-6"
    ).json
    assert Decimal(data["tried"]["saving"]) == Decimal(data["total"]) / 2


@pytest.mark.parametrize("producer", BOT_OF_LOG)
def test_a_program_is_never_told_to_edit_its_requests(producer):
    for name, kind in LEVERS.items():
        for value in [kind.example.split("=")[-1], *kind.tried] if not kind.not_on_logs else ():
            for role in (None, "main", "explore"):
                for maker in ("anthropic", "openai"):
                    said = setting(read_lever(f"{name}={value}"), role, producer, maker)
                    api_words = (
                        "send ",
                        "cache_control",
                        "prompt_cache_options",
                        "output_config",
                        "batch API",
                    )
                    assert said is None or not any(word in said.text for word in api_words), said


def transcript(rows, model="claude-opus-5-6", **more):
    return [
        {"type": "assistant", "sessionId": row["review"], "timestamp": row["timestamp"], **more}
        | {"message": row | {"id": f"msg_{row['timestamp']}", "model": model}}
        for row in rows
    ]


def test_a_change_that_a_program_cannot_make_is_not_advised(advise):
    rows = transcript([call(4000 * n, 9000, review=f"s{n}") for n in range(3)])
    data = advise(rows, "--json", "--try", "tier=batch").json
    assert (found(data, "tier"), data["tried"]["notes"][0].split(".")[0]) == (
        None,
        "tier=batch: Claude Code has no setting for this",
    )


def test_a_setting_says_which_versions_have_it(advise):
    rows = transcript(slow()) + transcript(quick(kind="long", at=101), agentId="a1")
    assert "needs version 2.1.242" in advise(rows).said
    assert "2.1.251" in advise(rows, "--try", "model=claude-haiku-5-5@sub-agent").said


REVIEW = 'claude -p "/code-review {base}...{head}" --model %s --output-format json --no-session-persistence'


@pytest.mark.parametrize(
    ("levers", "arguments"),
    [
        ([], ["-L", "model", "claude-opus-5-6,claude-sonnet-5-6", REVIEW % "{model}"]),
        (
            ["output=0.5"],
            ["-L", "effort", "high,medium,low", REVIEW % "claude-opus-5-6" + " --effort {effort}"],
        ),
        (
            ["model=claude-haiku-5-5@sub-agent"],
            [
                "-L",
                "model",
                "claude-opus-5-6,claude-haiku-5-5",
                "CLAUDE_CODE_SUBAGENT_MODEL={model} " + REVIEW % "claude-opus-5-6",
            ],
        ),
        (
            ["drop=sub-agent", "model=claude-sonnet-5-6", "ttl=1h"],
            [REVIEW % "claude-opus-5-6", REVIEW % "claude-sonnet-5-6" + " --disallowedTools Agent"],
        ),
    ],
)
def test_it_ends_with_the_command_that_tests_the_change(advise, levers, arguments):
    rows = transcript(quick(25)) + transcript(quick(at=1), agentId="a1")
    lines = advise(rows, *(f"--try={lever}" for lever in levers)).out.splitlines()
    command = lines[next(n for n, line in enumerate(lines) if line.startswith("  harness compare")) :]
    without_flags = re.sub(r"--(cost-per-review|may-lose) \S+", "", "\n".join(command).replace("\\\n", ""))
    assert shlex.split(without_flags) == ["harness", "compare", *arguments]


def test_no_name_from_a_log_reaches_that_commands_shell(advise):
    rows = transcript(quick(25), model="$(reboot):free") + transcript(quick(at=1), agentId="a1")
    assert "reboot" not in advise(rows, "--json", "--try", "compact=100000").json["compare"]


def test_a_long_log_of_single_calls_is_sampled_and_its_ranges_hold_the_whole(monkeypatch):
    log = single_calls(Path("log.jsonl"), 1500, "staggered")
    whole = {one.lever: one.saving for one in api.advise(log).advice if not one.lever.scope}
    monkeypatch.setattr("harness.commands.advise.log_replay._WHOLE_UP_TO", 0)
    monkeypatch.setattr("harness.commands.advise.log_replay._STRETCH", 50)
    sampled = api.advise(log, levers="preamble=-5000")
    assert (sampled.calls, sampled.calls_played, len(whole)) == (1500, 600, 5)
    assert sampled.tried.saving == whole[sampled.tried.levers[0]]
    for one in (one for one in sampled.advice if not one.lever.scope):
        assert one.saving.low <= whole[one.lever].amount <= one.saving.high, one.lever
        assert one.saving.amount == pytest.approx(whole[one.lever].amount, abs=sampled.bill / 50)


@pytest.mark.parametrize(
    "log",
    [
        "claude-code-transcript.jsonl",
        "codex-rollout.jsonl",
        "gemini-cli-session.jsonl",
        "opencode-export.json",
    ],
)
def test_the_command_for_a_known_bot_is_the_one_that_compare_documents(cli, shared, log):
    command = cli("advise", shared / "logs" / log, "--try", "model=gpt-5-nano", "--json").json["compare"]
    documented = (ROOT / "docs/bots.md").read_text()
    assert f"'{re.sub(r'-m [a-z]+/', '-m ', shlex.split(command)[-1])}'" in documented


def test_the_compare_command_has_the_logs_reviews_a_month(cli):
    advised = cli("advise", "sample", "--json").json  # 62 reviews in three weeks
    assert " --changes-per-month 90 " in advised["compare"]


def test_a_prefix_that_no_review_ever_read_is_not_said_to_expire(cli):
    def turn(review, number):
        counts = {"fresh": 900 * review + 500 * number + 1000, "read" if number else "write": 4000}
        return call(3000 * review + 9 * number, **counts, output=300, review=review, model="claude-opus-5-6")

    log = jsonl("log.jsonl", [turn(review, number) for review in range(20) for number in range(2)])
    assert {cause["cause"] for cause in cli("advise", log, "--json").json["causes"]} == {"never_read", "tail"}
