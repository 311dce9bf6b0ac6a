"""`init --like LOGS` and `--like LOGS`: a scenario that costs what the log's bot did."""

import json
import lzma
import random
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import audit, init
from tests.support import TEST_BOOK, calls, diff_text, write

BOOK = ("--prices", "book.yaml")
ONE = ("--mode", "naive", "--series", "parallel", "--json")
# Of the test book's `plain`, in dollars a token.
FRESH, READ, WRITE, OUTPUT = 5e-6, 0.5e-6, 6.25e-6, 25e-6


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


def talk(review, turns, *, role="main", agent=None, first=20_000, growth=3000, output=400, at=0, **cache):
    """One agent's replies. Each turn reads what the last one wrote, unless `cached` is False."""
    rows = []
    for turn in range(turns):
        prompt = first + turn * growth
        read = prompt - growth if turn else cache.get("shared", 0)
        counts = (0, read, prompt - read) if cache.get("cached", True) else (prompt, 0, 0)
        names = "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"
        usage = dict(zip(names, counts, strict=True)) | {"output_tokens": output}
        labels = {"review": f"pr-{review}", "agent": agent or role, "role": role}
        time = 1_790_000_000 + review * 86_400 + at + turn * 10
        rows.append({"model": cache.get("model", "plain"), "usage": usage, "timestamp": time, **labels})
    return rows


def log(*talks, name="bot.jsonl"):
    return write(name, "".join(json.dumps(row) + "\n" for rows in talks for row in rows))


def cost(*talks):
    rates = FRESH, READ, WRITE, OUTPUT
    usages = (row["usage"].values() for rows in talks for row in rows)
    return sum(count * rate for usage in usages for count, rate in zip(usage, rates, strict=True))


def fitted(cli, *talks):
    Path("bot.yaml").unlink(missing_ok=True)
    ran = cli("init", "bot.yaml", "--like", log(*talks), *BOOK)
    assert ran.code == 0, ran.err
    return yaml.safe_load(Path("bot.yaml").read_text("utf-8"))


def roles(scenario):
    return {name: role for stage in scenario["stages"].values() for name, role in stage["roles"].items()}


def today(cli, *flags):
    return float(cli("run", "--scenario", "bot.yaml", *BOOK, *ONE, *flags).json["today"]["cost"])


def test_a_regular_bot_is_recovered_as_it_is(cli):
    scenario = fitted(cli, *(talk(review, 8) for review in range(3)))
    sizes = roles(scenario)["main"]["assume"]
    assert (scenario["model"], scenario["today"]) == ("plain", "naive/parallel")
    assert (sizes["turns"], sizes["review_output_tokens"]) == (8, 3200)
    assert sizes["tokens_per_turn"] == pytest.approx(3000, abs=2)
    assert sizes["hit_rate"] == pytest.approx(1, abs=0.002)


def test_a_long_tail_keeps_its_mean_cost_where_the_mean_agent_would_not(cli):
    talks = [talk(review, turns) for review, turns in enumerate([2, 3, 3, 4, 4, 5, 5, 6, 8, 80])]
    fitted(cli, *talks)
    assert cost(talk(0, 12)) < 0.7 * cost(*talks) / 10
    assert today(cli) == pytest.approx(cost(*talks) / 10, rel=0.005)


@pytest.mark.parametrize("lines", [5, 600, 6000])
def test_the_diff_is_not_counted_twice(cli, lines):
    """The largest is longer than the whole first prompt."""
    talks = [talk(review, 5) for review in range(2)]
    fitted(cli, *talks)
    diff = write("one/a.diff", diff_text(lines))
    ran = cli("run", "--scenario", "bot.yaml", "--diff", diff, *BOOK, *ONE).json
    assert calls(ran)[0]["prompt_tokens"] == pytest.approx(20_000, rel=0.002)
    write("one/b.diff", diff_text(lines // 3))
    month = cli("forecast", "one", "--scenario", "bot.yaml", *BOOK, *ONE).json
    assert float(month["today"]["per_review"]) == pytest.approx(cost(*talks) / 2, rel=0.005)
    first, second = (
        float(row.split(",")[6]) for row in Path("runs/forecast.csv").read_text().splitlines()[1:]
    )
    assert first > second  # a larger change still costs more


def test_stages_siblings_and_a_shared_prefix(cli):
    def review(number):
        yield talk(number, 1, role="triage", first=6000)
        for place, role in enumerate(["security", "tests", "tests"]):
            shared = 29_900 * bool(place)
            yield talk(
                number, 1, role=role, agent=f"{role}{place}", first=30_000, at=60 + place, shared=shared
            )
        yield talk(number, 4, role="merge", first=9000, at=300)

    talks = [rows for number in range(4) for rows in review(number)]
    scenario = fitted(cli, *talks)
    names = [list(stage["roles"]) for stage in scenario["stages"].values()]
    assert names == [["triage"], ["security", "tests", "tests #2"], ["merge"]]
    assert scenario["today"] == "cache/staggered"
    assert roles(scenario)["tests"]["assume"]["preamble_tokens"] == pytest.approx(30_000, rel=0.02)
    assert today(cli) == pytest.approx(cost(*talks) / 4, rel=0.005)


def test_a_coordinator_does_not_take_the_place_of_its_agents_leader(cli):
    """Or else a slower series would seem to save what the log's agents already share."""
    agents = [
        talk(0, 3, role="sub", agent=f"s{n}", first=9000, at=20 + n, shared=9000 * bool(n)) for n in range(3)
    ]
    fitted(cli, talk(0, 12), *agents)
    data = cli("run", "--scenario", "bot.yaml", *BOOK, "--mode", "cache", "--series", "warm", "--json").json
    assert data["designs"][0]["cost"] == data["today"]["cost"]


def test_a_bot_that_never_caches_is_told_to(cli):
    fitted(cli, talk(0, 8, cached=False))
    data = cli(
        "forecast", write("plan.csv", "time,tokens\n2026-01-01,900\n"), "--scenario", "bot.yaml", *BOOK, *ONE
    ).json
    (advice,) = (one for one in data["advice"] if one["lever"] == "cache")
    assert float(advice["saving"]) == pytest.approx(
        cost(talk(0, 8, cached=False)) - cost(talk(0, 8)), rel=0.01
    )
    assert not any(one["lever"] == "ttl" for one in data["advice"])  # the log's pauses decide that


def test_bands_narrow_with_data(cli):
    def width(reviews):
        draw = random.Random(1)
        talks = [talk(n, draw.randint(4, 16), output=draw.randint(100, 900)) for n in range(reviews)]
        low, mid, high = roles(fitted(cli, *talks))["main"]["assume"]["review_output_tokens"]
        return (high - low) / mid

    assert 3 < width(20) / width(320) < 6  # sixteen times the data: a quarter of the width


def test_placeholder_outputs_are_a_guess_and_never_zero(cli):
    rows = [
        {"type": "assistant", "sessionId": row["review"], "timestamp": row["timestamp"]}
        | {"message": {"id": f"msg_{n}", "model": "plain", "stop_reason": None, "usage": row["usage"]}}
        for n, row in enumerate(talk(0, 10, output=1))
    ]
    sizes = roles(fitted(cli, rows))["main"]["assume"]
    assert "review_output_tokens" not in sizes["measured"]
    assert sizes["review_output_tokens"][0] >= 1000
    assert "not measured" in Path("bot.yaml").read_text()
    assert "lacks most of the output" in cli("run", "--like", "bot.jsonl", *BOOK, "--verbose").said


def test_a_sessions_result_gives_the_output_that_its_calls_lack(cli, shared):
    source = shared / "logs/claude-stream-json.jsonl"
    ran = cli("run", "--like", source, *ONE).json
    assert "review_output_tokens" in ran["assumptions"]["measured"]
    assert float(ran["today"]["cost"]) == pytest.approx(float(audit(source).totals.total), rel=0.005)


def test_agents_on_a_dearer_model_keep_their_cost(cli):
    """The test book's `tiered` charges as `plain` does, and twice that for a prompt of over 200,000."""
    usual = [talk(review, 8) for review in range(20)]
    dear = talk(20, 2, first=210_000, output=0, model="tiered")
    assert fitted(cli, *usual, dear)["model"] == "plain"
    assert today(cli) == pytest.approx((cost(*usual) + 2 * cost(dear)) / 21, rel=0.005)


def test_calls_of_unknown_cost_are_named(cli):
    ran = cli("init", "--like", log(talk(0, 3), talk(0, 2, role="odd", model="nobody-knows")), *BOOK)
    assert "leaves out 2 unpriced calls. The first is at bot.jsonl:4" in ran.said
    ran = cli("init", "other.yaml", "--like", log(talk(0, 2, model="nobody-knows")), *BOOK)
    assert (ran.code, "has no model 'nobody-knows'" in ran.said, Path("other.yaml").exists()) == (
        1,
        True,
        False,
    )


NAMES = [
    "a: b",
    "x\nmodel: gpt-4o",
    "*a",
    "digest",
    "Combined",
    "null",
    "#",
    "é\u2028\x1b[2J",
    '"',
    "y" * 2000,
    "1",
]


def test_the_logs_names_stay_names(cli):
    talks = [talk(0, 2, role=name, first=5000 + 2000 * n) for n, name in enumerate(NAMES)]
    source = log(*talks, name="a\nmodel: b #.jsonl")
    assert cli("init", "bot.yaml", "--like", source, *BOOK).code == 0
    data = cli("run", "--scenario", "bot.yaml", *BOOK, *ONE).json
    assert {role["model"] for role in data["roles"]} == {"plain"}
    assert len({role["role"] for role in data["roles"]} - {"a: b", "*a", "null", '"', "1"}) == len(NAMES) - 5
    assert float(data["today"]["cost"]) == pytest.approx(cost(*talks), rel=0.005)


def test_init_overwrites_nothing_and_takes_a_shells_pattern(cli):
    one, two = log(talk(0, 3), name="1.jsonl"), log(talk(1, 3), name="2.jsonl")
    before = Path(two).read_bytes()
    assert "already exists" in cli("init", "--like", one, two, *BOOK).err
    assert Path(two).read_bytes() == before
    assert "2 agents in 2 reviews" in cli("init", "bot.yaml", "--like", one, two, *BOOK).said
    assert "Add --like" in cli("init", "new.yaml", "--since", "7d").err
    assert "no such file" in cli("run", "--like", "nowhere").err


def test_like_logs_is_the_fitted_bot_or_sizes_the_users_own(cli):
    fitted(cli, talk(0, 8), talk(0, 3, role="tests", first=9000, at=500))
    like = cli("run", "--like", "bot.jsonl", *BOOK, *ONE).json
    assert float(like["today"]["cost"]) == today(cli)
    assert like["assumptions"]["measured_in"] == "bot.jsonl"
    write("own.yaml", "model: plain\nstages: {review: {roles: [security, tests]}, merge: {reads: [review]}}")
    own = cli("run", "--scenario", "own.yaml", "--like", "bot.jsonl", *BOOK, *ONE).json
    assert [role["assumptions"]["turns"][1] for role in own["roles"]] == [8, 3, 1]


AGENT = st.tuples(
    st.sampled_from("abc"),
    st.integers(1, 150),
    st.integers(2000, 60_000),
    st.integers(1, 4000),
    st.booleans(),
)


@settings(max_examples=15)
@given(st.lists(st.lists(AGENT, min_size=1, max_size=4), min_size=1, max_size=5))
def test_any_bot_keeps_its_mean_cost(cli, reviews):
    talks = [
        talk(review, turns, role=role, agent=f"{role}{n}", first=first, growth=growth, cached=cached)
        for review, agents in enumerate(reviews)
        for n, (role, turns, first, growth, cached) in enumerate(agents)
    ]
    fitted(cli, *talks)
    assert today(cli) == pytest.approx(cost(*talks) / len(reviews), rel=0.01)


FIELDS = {name: name for name in ("fresh", "read", "write", "output", "agent", "role", "model")}
FIELDS |= {"write_long": "write_1h", "review": "session", "time": "at"}


@pytest.fixture(scope="module")
def recorded(shared):
    """By source, the rows of the sessions whose every output is known; and those of such reviewers."""
    agents = {}
    with lzma.open(shared / "agents/calls.jsonl.xz") as lines:
        for row in map(json.loads, lines):
            row |= {"write": row["write"] - row["write_1h"], "role": "sub-agent" if row["agent"] else "main"}
            agents.setdefault((row["source"], row["session"]), []).append(row)
            if row["review"]:
                agents.setdefault(("reviewers", row["session"]), []).append(row)
    sources = {}
    for (source, _), rows in agents.items():
        if all(row["output"] is not None for row in rows):
            sources.setdefault(source, []).append(rows)
    return sources


@pytest.mark.parametrize("source", ["entire-skills", "git-sync", "review-bench", "reviewers"])
def test_recorded_agents(cli, recorded, source):
    """With -s, this prints the rows of the table in docs/accuracy.md."""

    def logged(sessions):
        return audit(log(*sessions), fields=FIELDS).totals.total / len(sessions)

    def simulated(sessions):
        Path("bot.yaml").unlink(missing_ok=True)
        init("bot.yaml", like=log(*sessions), fields=FIELDS)
        plan = write("plan.csv", "time,tokens\n2026-01-01,3000\n")
        month = cli("forecast", plan, "--scenario", "bot.yaml", "--changes-per-month", 1, *ONE).json["today"][
            "per_month"
        ]
        return [Decimal(month[end]) for end in ("low", "mid", "high")]

    sessions = random.Random(0).sample(recorded[source], len(recorded[source]))
    half, other = sessions[::2], sessions[1::2]
    whole, (low, mid, high), unseen = simulated(sessions)[1], simulated(half), logged(other)
    assert abs(whole / logged(sessions) - 1) < 0.01
    assert abs(mid / logged(half) - 1) < 0.01
    assert low < unseen < high
    errors = f"{whole / logged(sessions) - 1:+.2%} | {mid / unseen - 1:+.0%}"
    band = f"${unseen:.2f} in ${low:.2f} to ${high:.2f}"
    print(f"| {source} | {len(sessions)} | ${logged(sessions):.2f} | {errors} | {band} |")


def test_a_fit_to_the_sample_says_that_it_is_made_up(cli):
    assert cli("init", "--like", "sample").code == 0
    assert "Fitted to a made-up log" in Path("scenario.yaml").read_text()
    assert "measured in a made-up log" in cli("run", "--like", "sample", "--mode", "naive").said


def test_agents_share_the_output_that_only_their_sessions_sum_shows(cli):
    def reply(number, agent, prompt):
        usage = {"input_tokens": prompt, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
        message = {"id": f"msg_{number}", "model": "plain", "usage": usage | {"output_tokens": 1}}
        return {"type": "assistant", "session_id": "s", "parent_tool_use_id": agent, "message": message}

    rows = [reply(n, None, 20_000 + 1000 * n) for n in range(3)] + [reply(3, "toolu_1", 9000)]
    totals = {"plain": {"inputTokens": 72_000, "outputTokens": 8000}}
    sizes = roles(fitted(cli, [*rows, {"type": "result", "session_id": "s", "modelUsage": totals}]))
    outputs = {name: role["assume"]["review_output_tokens"] for name, role in sizes.items()}
    assert outputs == {"main": 6000, "sub-agent": 2000}
    assert today(cli) == pytest.approx(72_000 * FRESH + 8000 * OUTPUT, rel=0.01)
