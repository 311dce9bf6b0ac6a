"""A forecast's levers, its verdict and its one screen."""

from decimal import Decimal
from pathlib import Path

import pytest

from harness.changes.gitlog import header_subject
from harness.commands.forecast.skippable import bot_authors, dear_paths
from harness.core.change import ChangeSize, FileSize
from tests.support import TEST_BOOK, commit, diff_text, git, write

BOOK = ("--prices", "book.yaml", "--json")
ONE = ("--mode", "naive", "--series", "parallel")
PERSON, BOT = "Ada <ada@example.com>", "renovate[bot] <bot@example.com>"


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


def history(*changes):
    """Each change is an author and its files' lines, by path. The first is the oldest."""
    commits = [
        f"commit {number:040x} {1_700_000_000 + number * 86_400}\nAuthor: {author}\n\n    Change {number}\n\n"
        + "".join(diff_text(lines, path) for path, lines in files.items())
        for number, (author, files) in enumerate(changes, 1)
    ]
    return write("history.log", "\n".join(reversed(commits)))


@pytest.fixture
def mixed():
    return history(
        *[(PERSON, {"app/a.py": 400})] * 4,
        *[(BOT, {"pyproject.toml": 40})] * 3,
        (PERSON, {"app/a.py": 3}),
        (PERSON, {"app/b.py": 100, "tests/cassettes/one.yaml": 900}),
        (PERSON, {"tests/cassettes/two.yaml": 500}),
    )


def forecast(cli, source, scenario, *flags):
    return cli("forecast", source, "--scenario", write("s.yaml", scenario), *ONE, *BOOK, *flags).json


def advice_on(data, lever):
    return next((one for one in data["advice"] if one["lever"] == lever), None)


@pytest.mark.parametrize(
    ("lever", "keeps", "error"),
    [
        ("stagger", True, 0),
        ("ttl", True, 0),
        ("skip_authors", False, 0),
        ("route", False, 0),
        ("skip_paths", False, 0.01),
    ],
)
def test_setting_the_key_that_it_names_saves_what_it_says(cli, mixed, lever, keeps, error):
    bot = "model: plain\nassume: {turns: 4, tokens_per_turn: 2000, preamble_tokens: 6000}\n"
    before = forecast(cli, mixed, bot)
    advice = advice_on(before, lever)
    after = forecast(cli, mixed, bot + advice["setting"])
    saved = Decimal(before["today"]["expected"]) - Decimal(after["today"]["expected"])
    assert (advice["keeps_answers"], saved != 0) == (keeps, True)
    assert float(advice["saving"]) == pytest.approx(float(saved), rel=error)
    assert Decimal(advice["low"]) <= Decimal(advice["saving"]) <= Decimal(advice["high"])


def test_batch_is_priced_with_its_own_hit_rate_and_never_for_a_loop(cli, mixed):
    def expected(bot):
        return cli("forecast", mixed, "--scenario", write("s.yaml", bot), *ONE, "--json").json

    before, after = (expected(f"today: cache/staggered\n{more}") for more in ("", "tier: batch"))
    saved = Decimal(before["today"]["expected"]) - Decimal(after["today"]["expected"])
    assert Decimal(advice_on(before, "tier")["saving"]) == saved
    assert advice_on(expected("assume: {turns: 3}"), "tier") is None


def test_the_next_model_down_is_tried_and_listed_apart(cli, mixed):
    before, after = (
        cli("forecast", mixed, *ONE, "--model", m, "--json").json for m in ("gpt-5.4", "gpt-5.4-mini")
    )
    advice, saved = (
        advice_on(before, "model"),
        Decimal(before["today"]["expected"]) - Decimal(after["today"]["expected"]),
    )
    assert (advice["value"], advice["keeps_answers"], Decimal(advice["saving"])) == (
        "gpt-5.4-mini",
        False,
        saved,
    )
    assert advice_on(cli("forecast", mixed, *ONE, "--model", "gpt-6-luna", "--json").json, "model") is None


def test_levers_on_one_agent_by_hand(cli):
    """Four turns that cache nothing, each adding 60,000 tokens, at $5 and $25 a million; twice a change."""
    sizes = (
        "turns: 4, tokens_per_turn: 60000, preamble_tokens: 40000, review_output_tokens: [1000, 2000, 6000]"
    )
    bot = f"model: plain\ncache_turns: false\nroles: [tests]\nassume: {{{sizes}, reviews_per_change: 2}}"
    data = forecast(cli, write("plan.csv", "time,tokens\n2026-01-01,1000\n"), bot)
    saves = {one["lever"]: float(one["saving"]) / 2 * 1e6 for one in data["advice"]}
    first = (float(data["today"]["per_review"]) * 1e6 - 2000 * 25 - 6 * 60_000 * 5) / 20
    assert first == pytest.approx(41_000, abs=400)
    assert saves["preamble"] == pytest.approx(4 * 5000 * 5)
    assert saves["turn_tokens"] == pytest.approx(6 * 56_000 * 5)
    assert saves["output"] == pytest.approx(1000 * 25 + 6 * 250 * 5)
    assert saves["reviews_per_change"] == pytest.approx(float(data["today"]["per_review"]) * 1e6 / 2)
    # The third prompt is over 150,000, so it is summarised. The last two turns start again from the first
    # prompt and the summary, which saves them 120,000 tokens each, less the summary's 4,000.
    assert saves["compact"] == pytest.approx((2 * 116_000 - (first + 120_000)) * 5 - 4000 * 25)
    output = advice_on(data, "output")
    assert [float(output[end]) / float(output["saving"]) for end in ("low", "high")] == pytest.approx(
        [0.5, 3]
    )
    assert [one["keeps_answers"] for one in data["advice"]] == sorted(
        (one["keeps_answers"] for one in data["advice"]), reverse=True
    )


def test_a_long_window_is_sampled_and_says_so(cli):
    plan = write(
        "plan.csv", "time,tokens\n" + "".join(f"{1_700_000_000 + n * 3600},9000\n" for n in range(1500))
    )
    data = forecast(cli, plan, "model: plain\nassume: {review_output_tokens: 1000}", "--last", 1500)
    assert data["advice_changes"] == 1000
    assert float(advice_on(data, "output")["saving"]) == pytest.approx(1500 * 5 * 500 * 25e-6)
    assert "latest 1,000" in Path("runs/forecast.md").read_text()


def sized(author=None, **files):
    sizes = tuple(FileSize(path, size, 1) for path, size in files.items())
    return ChangeSize("id", None, author, (sum(files.values()),), (0,), sizes, False)


def test_bots_are_told_from_people_and_from_coding_agents():
    names = ["Abbot", "dependabot[bot]", "Renovate Bot", "claude[bot]", "copilot-swe-agent[bot]", "Bo Talbot"]
    assert bot_authors(sized(f"{name} <a@example.com>") for name in names) == [
        "dependabot[bot]",
        "Renovate Bot",
    ]


@pytest.mark.parametrize(
    ("files", "patterns"),
    [
        ({"src/a.py": 900, "src/a.json": 10}, []),
        (
            {"a.py": 100, ".github/workflows/ci.yml": 500, "requirements/dev.txt": 500, "package.json": 500},
            [],
        ),
        ({"t/a.py": 400, "t/x/cassettes/a.yaml": 300, "t/y/cassettes/b.yaml": 300}, ["**/cassettes/"]),
        ({"a.py": 100, "docs/a.md": 300, "docs/b.md": 300, "x/[id].svg": 200}, ["/docs/", "/x/\\[id\\].svg"]),
    ],
)
def test_a_dear_path_holds_no_code(files, patterns):
    assert dear_paths([sized(**files)], 2) == patterns


def test_the_verdict_names_one_design_and_no_unmeasured_model(cli):
    plan = write("plan.csv", "time,tokens\n2026-01-01,90000\n")
    data = cli("forecast", plan, "--model", "gpt-5.4", "--model", "gpt-6-luna", "--json").json
    assert (data["winner"]["model"], data["recommended"]["model"]) == ("gpt-6-luna", "gpt-5.4")
    assert data["recommended"]["mode"] == "cache"
    assert not {"ship", "gpt-6-luna"} & set(data["recommendation"].lower().replace(",", "").split())
    assert advice_on(data, "model")["keeps_answers"] is False
    lossy = cli("forecast", plan, "--mode", "librarian", "--json").json
    assert (lossy["winner"]["mode"], lossy["recommendation"].split()[:2]) == (
        "librarian",
        ["Keep", "naive/parallel,"],
    )


def test_a_size_rule_is_mentioned_only_if_it_is_worth_having(cli):
    def mentioned(small):
        rows = "".join(f"{1_700_000_000 + n * 86_400},{100 if n else 200_000}\n" for n in range(small + 1))
        data = cli("forecast", write("plan.csv", "time,tokens\n" + rows), "--model", "plain", *BOOK).json
        assert data["size_rule"]
        return "Size rule" in Path("runs/forecast.md").read_text()

    assert (mentioned(1), mentioned(20)) == (False, True)


@pytest.mark.parametrize(
    "flags",
    [
        (),
        ("--scenario", "panel", "--changes-per-month", 1e9),
        ("--scenario", "agentic-bot", "--prices", "2027-01-02"),
        tuple(
            word
            for m in ("claude-sonnet-5-6", "gpt-5.4", "gemini-3.8-flash", "deepseek-flash")
            for word in ("--model", m)
        ),
    ],
)
def test_one_screen(cli, mixed, flags):
    lines = cli("forecast", mixed, *flags).out.splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 80
    assert list(filter(None, lines))[2].split()[0] in ("Ship", "Use", "Keep")
    assert sum(line.startswith("> ") for line in lines) == 1
    assert not any("combined/" in line or "/cold" in line for line in lines)


def test_the_page_has_one_row_for_each_cost(cli, mixed):
    cli("forecast", mixed, "--model", "plain", *BOOK)
    designs = Path("runs/forecast.md").read_text().partition("## Designs")[2].partition("## Comparisons")[0]
    costs = [line.split("|")[2] for line in designs.splitlines() if line.startswith("|") and "$" in line]
    assert len(costs) == len(set(costs)) == 6  # naive, librarian, and cache in two series and two lifetimes


def test_a_change_is_named_by_its_subject(cli):
    commit({"a.py": "one\n"})
    write("repo/a.py", "two\n")
    git(
        "commit",
        "-qam",
        "Merge pull request #7 from x/y\n\nAdd <b>two</b>\n\ncommit abcdef1\ndiff --git a/x b/x",
    )
    data = cli("forecast", "repo", "--verbose")
    assert '"Add <b>two</b> (#7)"' in data.said
    assert "2 changes" in data.said
    assert (
        header_subject("Subject: [PATCH 1/2] =?UTF-8?q?caf=C3=A9?=\n au lait\n\ndiff --git") == "café au lait"
    )
    assert header_subject("--- a/x\n+++ b/x\n@@ -1 +1 @@\n    indented\n") is None


TEAM = """
model: plain
assume: {turns: 3, tokens_per_turn: 3000, preamble_tokens: 6000, review_output_tokens: 1000}
stages:
  review: {roles: {%s}}
  verify: {each: finding, assume: {findings: 1}}
  merge: {reads: [verify], assume: {turns: 1}}
"""


@pytest.mark.parametrize(
    ("levers", "roles", "more"),
    [
        (["drop=perf,security"], "tests: ", ""),
        (["drop=perf", "drop=security", "stagger=on"], "tests: ", "today: cache/staggered"),
        (["model=tiered@perf,tests"], "security: , tests: {model: tiered}, perf: {model: tiered}", ""),
        (["ttl=1h@tests", "drop=security"], "tests: {cache_ttl: 1h}, perf: ", ""),
        (
            ["turn_tokens=1000@perf", "turn_tokens=3000", "skip_authors=bot@example.com"],
            "security: , tests: , perf: {assume: {tokens_per_turn: 1000}}",
            "skip: {authors: [bot@example.com]}",
        ),
    ],
)
def test_levers_tried_together_save_what_the_edited_scenario_does(cli, mixed, levers, roles, more):
    write("book.yaml", TEST_BOOK.replace("  tiered:\n", "  tiered:\n    tokenizer: o200k_base\n"))
    before = forecast(cli, mixed, TEAM % "security: , tests: , perf: ", *(f"--try={one}" for one in levers))
    after = forecast(cli, mixed, TEAM % roles + more)
    saved = Decimal(before["today"]["expected"]) - Decimal(after["today"]["expected"])
    assert Decimal(before["tried"]["saving"]) == saved != 0


@pytest.mark.parametrize(
    ("lever", "said"),
    [
        ("prefix=stable", "cannot be priced: a scenario's prompts never change"),
        ("drop=review,verify,merge", "cannot be priced: no agent would be left"),
        ("cache=on", "changes nothing: every conversation is cached already"),
    ],
)
def test_a_lever_that_has_no_price_or_no_effect_says_why(cli, mixed, lever, said):
    tried = forecast(cli, mixed, TEAM % "tests: ", "--try", lever)["tried"]
    assert (said in tried["notes"][0], tried["saving"]) == (True, "0" if "nothing" in said else None)


def test_an_unknown_role_is_one_clear_error(cli, mixed):
    ran = cli("forecast", mixed, "--try", "drop=secruity")
    assert (ran.code, "Did you mean 'security'" in ran.err, ran.err.count("\n")) == (1, True, 1)


def test_a_fitted_bot_is_told_to_cache_its_history_and_not_to_ship_unseen_sharing(cli, mixed, shared):
    def like(name, *flags):
        return cli("forecast", mixed, "--like", shared / "cases" / name, "--json", *flags).json

    data = like("before.jsonl.gz", "--changes-per-month", 43.5)
    assert data["recommendation"].startswith("Cache the whole conversation: that saves $17.2")
    assert (data["recommended"]["mode"], advice_on(data, "stagger")["saving"]) == ("naive", "0")
    data = like("role-first.jsonl.gz", "--try", "stagger=on", "--try", "ttl=1h")
    assert data["recommendation"].startswith("Keep naive/parallel")
    assert "share any text" in data["tried"]["notes"][0] and "harness advise" in data["tried"]["notes"][1]


def test_run_and_sweep_do_not_choose_unseen_sharing_either(cli, shared):
    like = "--like", shared / "cases/role-first.jsonl.gz", "--mode", "naive,cache", "--json"
    ran = cli("run", *like).json
    cache, naive = (next(d for d in ran["designs"] if d["mode"] == mode) for mode in ("cache", "naive"))
    assert float(cache["cost"]) < float(naive["cost"]) and "share any text" in cache["not_recommended"]
    assert ran["verdict"]["recommended"] == "naive/parallel"
    points = cli("sweep", *like, "--vary", "hit_rate=0.9,1").json["points"]
    assert [point["winner"]["mode"] for point in points] == ["naive", "naive"]


def test_workers_that_are_not_forked_give_the_same_forecast(cli, mixed, monkeypatch):
    flags = "--try", "model=wordy@tests"
    write(
        "book.yaml",
        TEST_BOOK + "  wordy: {tokenizer: estimate, token_factor: 1.5, rates: {input: 1, output: 5}}\n",
    )
    alone = forecast(cli, mixed, "model: plain", *flags)
    monkeypatch.setattr("harness.commands.forecast.designs._WORTH_WORKERS", 0)
    monkeypatch.setattr("harness.support.workers.can_fork", lambda: False)
    monkeypatch.setattr("harness.support.workers.cores", lambda: 2)
    assert forecast(cli, mixed, "model: plain", *flags) == alone
    assert alone["tried"]["saving"]
