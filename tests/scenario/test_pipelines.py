"""Stages, routes, skips, chunks and re-reviews, simulated."""

import csv
import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support import TEST_BOOK, a_diff, calls, commit, diff_text, git, total, write

BOOK = (
    TEST_BOOK
    + """
  cheap:
    maker: anthropic
    tokenizer: o200k_base
    cache: {kind: breakpoint, minimum: 1024}
    rates: {input: 1, read: 0.1, write: 1.25, output: 5}
    tiers: {batch: 0.5}
"""
)
STAGES = """
model: plain
stages:
  review:
    roles: {security: , tests: , docs: {brief: Look at the manual., model: cheap}}
    assume: {review_output_tokens: 2000, answer_tokens: 300}
  verify: {brief: Confirm it., each: finding, assume: {findings: 4, review_output_tokens: 150}}
  merge: {brief: Merge them., reads: [verify]}
"""
ROUTES = """
routes:
  - {paths: ["auth/"]}
  - {max_lines: 10, roles: [tests], stages: [review]}
  - {max_lines: 100, max_files: 1, roles: [security, tests], stages: [review, merge], model: cheap}
"""
PARALLEL = ("--mode", "naive", "--series", "parallel")


@pytest.fixture
def run(cli):
    write("book.yaml", BOOK)
    a_diff(450)

    def command(scenario, *flags, command=("run", "--diff", "change.diff")):
        ran = cli(
            *command, "--scenario", write("s.yaml", scenario), "--prices", "book.yaml", *flags, "--json"
        )
        assert ran.code == 0, ran.err
        return ran.json

    return command


def agents(data, *design):
    return [
        (call["stage"], call["role"], call["model"]) for call in calls(data, *design) if call["turn"] == 1
    ]


def test_stages_run_in_order_with_an_agent_for_each_finding(run):
    data = run(STAGES, *PARALLEL)
    assert agents(data) == [
        *(("review", role, "plain") for role in ("security", "tests")),
        ("review", "docs", "cheap"),
        *[("verify", "verify", "plain")] * 4,
        ("merge", "merge", "plain"),
    ]
    assert data["results"][0]["seconds"] == (2 + 40) + (2 + 3) + (2 + 16)
    assert [call["stage"] for call in calls(run(STAGES.replace("findings: 4", "findings: 0"), *PARALLEL))][
        3:
    ] == ["merge"]


def test_a_later_stage_reads_answers_and_not_reasoning(run):
    def merge_prompt(assume):
        scenario = (
            f"model: plain\nstages:\n  review: {{roles: [tests, perf], assume: {assume}}}\n  merge:"
            f" {{reads: [review]}}"
        )
        return calls(run(scenario, *PARALLEL))[-1]["prompt_tokens"]

    bare = merge_prompt("{review_output_tokens: 0}")
    sizes = (
        "{review_output_tokens: 500}",
        "{review_output_tokens: 3000}",
        "{review_output_tokens: 3000, answer_tokens: 1200}",
    )
    assert [merge_prompt(assume) - bare for assume in sizes] == [2 * 500, 2 * 800, 2 * 1200]


def test_the_nearest_setting_wins_and_assume_merges_key_by_key(run):
    scenario = """
model: plain
effort: low
max_output_tokens: 900
assume: {turns: 2, tokens_per_turn: 10}
stages:
  review:
    effort: medium
    assume: {turns: 3}
    roles:
      tests:
      perf: {effort: high, model: cheap, tier: batch, assume: {tokens_per_turn: 70}}
  merge: {max_output_tokens: 50}
"""

    def settings(*flags):
        return [
            (
                r["model"],
                r["effort"],
                r["tier"],
                r["max_output_tokens"],
                r["assumptions"]["turns"][1],
                r["assumptions"]["tokens_per_turn"][1],
            )
            for r in run(scenario, *PARALLEL, *flags)["roles"]
        ]

    assert settings() == [
        ("plain", "medium", "standard", 900, 3, 10),
        ("cheap", "high", "batch", 900, 3, 70),
        ("plain", "low", "standard", 50, 2, 10),
    ]
    flagged = settings("--effort", "max", "--max-output-tokens", 7, "--model", "tiered")
    assert [row[:4] for row in flagged] == [
        ("tiered", "max", "standard", 7),
        ("cheap", "max", "batch", 7),
        ("tiered", "max", "standard", 7),
    ]
    assert "--model left these on their own models: perf." in run(scenario, "--model", "tiered")["notes"]


def test_a_tier_scales_the_price(run):
    standard, batch = (
        run(f"model: cheap\ntier: {tier}", *PARALLEL)["total"] for tier in ("standard", "batch")
    )
    assert Decimal(batch) * 2 == Decimal(standard)


def test_only_agents_of_one_scope_share_a_prefix_and_each_scope_has_its_leader(run):
    scenario = (
        "model: plain\nroles: {security: , tests: , perf: {effort: high}, api-design: {effort: high},"
        " observability: {model: cheap}}\nassume: {review_output_tokens: 800}"
    )
    data = run(scenario, "--mode", "cache", "--series", "staggered")
    assert {c["role"] for c in calls(data) if c["cached_tokens"]} == {"tests", "api-design"}
    assert (data["guard"]["checked"], data["results"][0]["seconds"]) == (2, 36)


@pytest.mark.parametrize("mode", ["naive", "cache", "librarian", "combined"])
def test_an_agent_caches_its_own_turns_in_every_mode(run, mode):
    scenario = (
        "model: plain\nroles: [tests, perf]\nassume: {turns: 3, tokens_per_turn: 500, preamble_tokens: 6000}"
    )
    turns = [
        c
        for c in calls(run(scenario, "--mode", mode, "--series", "parallel"))
        if c["role"] in ("tests", "combined")
    ]
    assert [call["cached_tokens"] for call in turns] == [0, *(call["prompt_tokens"] for call in turns[:2])]
    assert [call["cache_write_tokens"] for call in turns] == [turns[0]["prompt_tokens"], 500, 500]


def test_with_turns_uncached_only_the_shared_text_is_read(run):
    scenario = "model: plain\nroles: [tests]\ncache_turns: false\nassume: {turns: 3, tokens_per_turn: 500}"
    data = run(scenario, "--mode", "naive,cache", "--series", "warm")
    first, *later = calls(data, "cache")
    assert {call["cached_tokens"] for call in later} == {first["cache_write_tokens"]}
    assert not any(call["cached_tokens"] or call["cache_write_tokens"] for call in calls(data, "naive"))


def test_with_tools_the_floor_is_under_cache_mode_and_the_librarian_is_not_recommended(run):
    data = run(
        "model: plain\nassume: {turns: 8, tokens_per_turn: 200, preamble_tokens: 5000}",
        "--series",
        "warm",
        "--diff",
        a_diff(3000),
    )
    costs = {design["mode"]: Decimal(design["cost"]) for design in data["designs"]}
    assert max(costs["combined"], costs["librarian"]) < costs["cache"] < costs["naive"]
    assert data["verdict"]["winner"] == "cache/warm"
    assert [call["turn"] for call in calls(data, "librarian") if call["role"] == "digest"] == [1]


def test_a_mode_that_cannot_rearrange_the_bot_is_left_out(run, cli):
    data = run(STAGES)
    assert "combined" not in {design["mode"] for design in data["designs"]}
    assert (
        "differ in model"
        in cli("run", "--scenario", "s.yaml", "--prices", "book.yaml", "--mode", "combined").err
    )


def test_today_is_priced_and_stays_out_of_the_results(run):
    data = run("model: plain\ntoday: cache/parallel", "--mode", "naive", "--series", "warm")
    today = run("model: plain", "--mode", "cache", "--series", "parallel")["total"]
    assert (data["today"]["cost"], len(data["results"]), Decimal(data["total"])) == (
        today,
        1,
        total(data, "naive", "warm"),
    )
    assert Decimal(data["designs"][0]["saving"]) == Decimal(today) - Decimal(data["total"]) > 0


@pytest.mark.parametrize(
    ("diff", "expected"),
    [
        (diff_text(3, "src/auth/a.py"), 8),
        (diff_text(10), [("review", "tests", "plain")]),
        (
            diff_text(11),
            [("review", "security", "cheap"), ("review", "tests", "cheap"), ("merge", "merge", "cheap")],
        ),
        (diff_text(6) + diff_text(6, "b.py"), 8),
        (diff_text(101), 8),
    ],
    ids=["a-path", "at-the-lines", "over-the-lines", "over-the-files", "no-route"],
)
def test_the_first_route_that_holds_is_taken_by_run_and_forecast_alike(run, diff, expected):
    ran = run(STAGES + ROUTES, *PARALLEL, "--diff", write("d/a.diff", diff))
    assert (agents(ran) if isinstance(expected, list) else len(agents(ran))) == expected
    assert run(STAGES + ROUTES, *PARALLEL, command=("forecast", "d"))["designs"][0]["total"] == ran["total"]


def test_where_lines_and_paths_are_unknown_everything_runs(run):
    plan = "forecast", write("plan.csv", "time,tokens\n2026-01-01,30\n")
    routed, whole = (run(scenario, *PARALLEL, command=plan) for scenario in (STAGES + ROUTES, STAGES))
    assert routed["designs"] == whole["designs"]
    assert "everything runs" in " ".join(routed["notes"])


def test_skipped_authors_and_paths(run, monkeypatch):
    commit({"a.py": "one\n"})
    commit({"b.py": "two\n", "x/cassettes/c.yaml": "tape\n" * 99}, at=9)
    write("repo/c.py", "three\n")
    git("add", "-A")
    git("commit", "-qm", "Bump", "--author", "Renovate[bot] <bot@example.com>", at=99)
    scenario = 'model: plain\nskip: {authors: ["renovate[bot]"], paths: "**/cassettes/"}'
    data = run(scenario, *PARALLEL, command=("forecast", "repo"))
    assert (data["changes"], data["reviewed"], data["excluded"]["tokens"] > 99) == (3, 2, True)
    assert [
        bool(row["naive/parallel"])
        for row in csv.DictReader(Path("runs/forecast.csv").read_text().splitlines())
    ] == [True, True, False]
    monkeypatch.chdir("repo")
    write("book.yaml", BOOK)
    bumped, own = (
        run(scenario, *PARALLEL, command=("run", "--git", span))
        for span in ("HEAD~1..HEAD", "HEAD~2..HEAD~1")
    )
    assert (bumped["reviewed"], [file["path"] for file in own["diff"]["files"]]) == (False, ["b.py"])


def test_a_large_diff_is_cut_between_files_and_each_role_reviews_each_piece(run):
    sizes = {"a.py": 200, "b.py": 200, "c.py": 900, "d.py": 100}  # about 12 tokens a line
    write("d/a.diff", "".join(diff_text(lines, name) for name, lines in sizes.items()))
    scenario = (
        "model: plain\nchunk_tokens: 5500\nstages: {review: {roles: [tests, perf]}, merge: {reads: [review]}}"
    )
    flags = "--mode", "cache", "--series", "staggered", "--soft-cache"
    data = run(scenario, *flags, "--diff", "d/a.diff", "--dump-requests", "sent.jsonl")
    sent = [
        [name for name in sizes if f"b/{name}" in line]
        for line in Path("sent.jsonl").read_text().splitlines()
    ]
    assert sent == [["a.py", "b.py"]] * 2 + [["c.py"]] * 2 + [["d.py"]] * 2 + [[]]
    assert [call["agent"] for call in calls(data) if call["cached_tokens"]] == ["perf #1", "perf #2"]
    assert run(scenario, *flags[:-1], command=("forecast", "d"))["designs"][0]["total"] == data["total"]


def test_a_re_review_reads_its_share_of_the_diff(run):
    def cost(tokens, assume="{}"):
        plan = "forecast", write("plan.csv", f"time,tokens\n2026-01-01,{tokens}\n")
        design = run(f"model: plain\nassume: {assume}", *PARALLEL, command=plan)["designs"][0]
        return Decimal(design["expected"]), Decimal(design["per_review"])

    whole = cost(8000)[0] + Decimal("1.5") * cost(2000)[0]
    assert cost(8000, "{reviews_per_change: 2.5, re_review_share: 0.25}") == (whole, whole / Decimal("2.5"))


@pytest.mark.parametrize("name", ["turns", "tokens_per_turn", "preamble_tokens"])
def test_a_sweep_varies_what_agents_do(run, name):
    def scenario(**values):
        return STAGES + f"assume: {json.dumps({'turns': 4, 'tokens_per_turn': 900} | values)}"

    swept = run(
        scenario(), "--vary", f"{name}=2,9", "--mode", "cache", command=("sweep", "--diff", "change.diff")
    )
    alone = [
        run(scenario(**{name: value}), "--mode", "cache", "--series", "warm")["designs"][0]["cost"]
        for value in (2, 9)
    ]
    assert [point["costs"][0]["cost"] for point in swept["points"]] == alone
    assert alone[0] != alone[1]


def test_a_mode_does_not_limit_the_diff_of_a_bot_with_large_caps(cli):
    write("s.yaml", json.dumps({"max_output_tokens": 64_000, "roles": {f"r{n}": "Look." for n in range(16)}}))
    write("d/a.diff", diff_text(450))
    assert cli("forecast", "d", "--scenario", "s.yaml", "--json").json["too_large"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stages:\n  a:\n    role: [tests]", "s.yaml:3: unknown key 'role'. Did you mean 'roles'"),
        (
            "stages:\n  a:\n    roles:\n      tests: {modle: x}",
            "s.yaml:4: unknown key 'modle'. Did you mean 'model'",
        ),
        (
            "stages:\n  review:\n  b:\n    reads: [reveiw]",
            "s.yaml:4: Unknown thing to read 'reveiw'. Did you mean 'review'",
        ),
        ("stages:\n  a: {reads: [b]}\n  b:", "s.yaml:2: a reads b, which has not answered yet"),
        ("stages:\n  a:\n    turns: 5", "s.yaml:3: 'turns' belongs under `assume`"),
        ("stages:\n  a:\n    security:", "s.yaml:3: 'security' belongs under `roles`"),
        ("roles:\n  - docs: Read them.", "s.yaml:1: a list of roles holds only names. Write each role as"),
        ("roles: tests, perf, Tests", "s.yaml:1: 'tests' is given twice"),
        ("roles:\n  docs: {effort: low}", "A role of your own needs a `brief`"),
        ("stages:\n  a:\n    each: finding", "s.yaml:3: `each: finding` needs a stage before it"),
        (
            "stages:\n  a:\n  b:\n    each: findings",
            "s.yaml:4: Unknown `each` 'findings'. Did you mean 'finding'",
        ),
        ("roles: [tests]\nstages: {a: }", "s.yaml:1: with `stages`, roles belong to a stage"),
        ("roles:\n  tests:\n    model: claude-sonet-5-6", "s.yaml:3: Price book"),
        (
            "roles:\n  tests:\n    effort: hgih",
            "s.yaml:3: Unknown effort at anthropic: 'hgih'. Did you mean 'high'",
        ),
        ("\ntier: flex", "s.yaml:2: the price book has no flex rate"),
        (
            "roles:\n  tests:\n    assume: {reviews_per_change: 2}",
            "s.yaml:3: reviews_per_change is about a whole change",
        ),
        (
            "routes:\n  - {max_lines: 5}\n  - {roles: [tets]}",
            "s.yaml:3: Unknown role 'tets'. Did you mean 'tests'",
        ),
        ("routes:\n  - max_line: 5", "s.yaml:2: unknown key 'max_line'. Did you mean 'max_lines'"),
        ("routes:\n  - max_lines: 5\n    max_lines: 6", "s.yaml:3: 'max_lines' is given twice"),
        ("\ntoday: cahce/warm", "s.yaml:2: Unknown mode 'cahce'. Did you mean 'cache'"),
        ("skip:\n  author: [a]", "s.yaml:2: unknown key 'author'. Did you mean 'authors'"),
    ],
    ids=lambda value: value[-28:],
)
def test_a_mistake_gets_its_line_and_a_suggestion(cli, text, message):
    ran = cli("run", "--scenario", write("s.yaml", text))
    assert (ran.code, ran.err.count("\n")) == (1, 1)
    assert message in ran.err


def test_the_designs_own_example_runs_in_every_command(cli, shared):
    write("s.yaml", (shared / "design.md").read_text().partition("```yaml\n")[2].partition("```")[0])
    write("AGENTS.md", "Keep functions short.")
    write("d/a.diff", diff_text(450))
    for command in (["run"], ["forecast", "d"], ["sweep", "--vary", "turns=2,9"], ["bench"]):
        ran = cli(*command, "--scenario", "s.yaml", "--json")
        assert (ran.code, bool(ran.json["today"])) == (0, True)


def test_skipped_changes_count_in_the_months_rate_and_cost_nothing(run):
    write("d/a.diff", diff_text(50))
    alone = run("model: plain", *PARALLEL, "--changes-per-month", 10, command=("forecast", "d"))
    write("d/b.diff", diff_text(50, "docs/b.md"))
    both = run(
        "model: plain\nskip: {paths: docs/}", *PARALLEL, "--changes-per-month", 20, command=("forecast", "d")
    )
    assert both["designs"][0]["per_month"]["mid"] == alone["designs"][0]["per_month"]["mid"]


@pytest.mark.parametrize(
    ("setting", "shares"), [("answer: findings", True), ("answer: text", False), ("effort: low", False)]
)
def test_calls_share_an_entry_only_under_one_schema_and_effort(run, setting, shares):
    scenario = f"""
model: plain
stages:
  review: {{roles: [tests, perf]}}
  verify: {{each: finding, {setting}}}
  merge: {{reads: [verify]}}
assume: {{review_output_tokens: 100}}
"""
    data = run(scenario, "--mode", "cache", "--series", "warm")
    first = next(call for call in calls(data) if call["stage"] == "verify")
    assert (first["cached_tokens"] > 0) == shares


def test_other_prices_reach_a_model_that_only_todays_design_uses(run, cli):
    data = run("model: plain\nlibrarian_model: cheap\ntoday: librarian", *PARALLEL)
    free = write(
        "free.yaml",
        BOOK.replace("input: 1, read: 0.1, write: 1.25, output: 5", "input: 0, read: 0, write: 0, output: 0"),
    )
    again = cli("report", data["run_dir"], "--prices", free, "--json").json
    assert (again["total"], float(again["today"]["cost"]) < float(data["today"]["cost"])) == (
        data["total"],
        True,
    )


def test_a_route_that_hides_those_after_it_is_refused(cli):
    ran = cli("run", "--scenario", write("s.yaml", "routes:\n  - {roles: [tests]}\n  - {max_lines: 5}\n"))
    assert (ran.code, "s.yaml:2" in ran.err, "Move it to the end" in ran.said) == (1, True, True)


def test_names_typed_with_commas_and_no_brackets_are_a_list(run):
    write("d/a.diff", diff_text(50) + diff_text(50, "b.md") + diff_text(50, "c.txt"))
    typed, listed = (
        run(f"model: plain\nskip:\n  paths: {paths}", *PARALLEL, command=("forecast", "d"))["excluded"][
            "tokens"
        ]
        for paths in ("b.md, c.txt", "[b.md, c.txt]")
    )
    assert typed == listed > 0
