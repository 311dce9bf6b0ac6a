import json
from decimal import Decimal
from pathlib import Path

import pytest

from harness.billing.price import price
from harness.billing.switching import is_worth_a_switch
from harness.cache.model import Cache
from harness.core.prompt import Segment
from harness.core.usage import Usage
from harness.prices.book import load_book
from tests.support import ROOT, TEST_BOOK, a_diff, calls, diff_text, total, write

PLAIN = ("--model", "plain", "--prices", "book.yaml", "--json")


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


def test_the_default_run_compares_warm_and_cold_and_writes_findings(cli):
    ran = cli("run", "--mode", "cache")
    page = Path("runs/findings.md").read_text()
    assert ran.code == 0
    assert "nothing was sent" in ran.out.splitlines()[1]
    assert "nothing was sent" in page.splitlines()[2]
    assert page.splitlines()[4].startswith("**Verdict: cache/warm costs")
    assert all(word in page for word in ("cache/cold", "break-even", "2027-01-02", "review_output_tokens"))
    assert Path("runs/findings-cost.svg").read_text().count("<svg") == 1
    assert not list(Path("runs").glob("*/reviews.json"))  # a simulation invents no review


def test_the_recorded_diff_reads_on_calls_2_to_5_and_cold_is_dearer_than_naive(cli, shared):
    data = cli("run", "--diff", shared / "seed-run/large.diff", "--model", "claude-opus-4-6", "--json").json
    first, *rest = calls(data, "cache", "warm")
    assert first["cached_tokens"] == 0
    assert [call["cached_tokens"] for call in rest] == [first["cache_write_tokens"]] * 4
    assert total(data, "cache", "warm") < total(data, "naive", "warm") < total(data, "cache", "cold")


def test_the_recorded_small_diff_is_under_the_minimum(cli, shared):
    as_recorded = ("--model", "claude-opus-4-6", "--provider", "copilot")  # which is sent no schema
    ran = cli("run", "--diff", shared / "seed-run/small.diff", *as_recorded)
    assert ran.code == 2
    assert "cache minimum of 4,096 by" in ran.err
    assert "only a live run can be sure" in ran.said


def test_a_failed_guard_still_prices_everything_and_gives_a_verdict(cli):
    ran = cli("run", "--scenario", "small-change", "--json")
    assert (ran.code, ran.json["guard"]["cause"], len(calls(ran.json))) == (2, "under_minimum", 34)
    assert ran.json["verdict"]["winner"]
    assert "FAILED" in Path("runs/findings.md").read_text().splitlines()[4]
    soft = cli("run", "--scenario", "small-change", "--soft-cache", "--json")
    assert (soft.code, soft.json["guard"]["ok"]) == (0, False)


@pytest.mark.parametrize(
    ("long", "apart", "expected"), [(False, 10, "0.170974"), (True, 10, "0.230944"), (False, 0, "0.538790")]
)
def test_the_recorded_run_with_its_write_billed(shared, long, apart, expected):
    model = load_book("2027-01-02").model("claude-opus-4.6")
    cache, cost = Cache(model.cache), 0
    for n, line in enumerate((shared / "seed-run/large-cache.usage.jsonl").read_text().splitlines()):
        own = json.loads(line)["usage"]["prompt_tokens"] - 15_992
        prompt, read, written, _ = cache.serve(
            (Segment("s", 15_992, marker="short"), Segment(str(n), own)),
            n * apart,
            n * apart + 2,
            n * apart + 8,
        )
        cost += price(Usage(prompt, prompt - read - written, read, written, None, 300), model, long=long).usd
    assert cost == Decimal(expected)


def test_every_simulated_cost_is_its_tokens_at_the_books_rates(cli):
    data = cli("run", "--diff", a_diff(600), "--series", "all", *PLAIN).json
    assert len(data["results"]) == 16
    for call in calls(data):
        read, written = call["cached_tokens"], call["cache_write_tokens"]
        millionths = (
            (call["prompt_tokens"] - read - written) * 5
            + read * Decimal("0.5")
            + written * Decimal("6.25")
            + call["output_tokens"] * 25
        )
        assert Decimal(call["cost"]) == millionths / 10**6
    assert Decimal(data["total"]) == sum(Decimal(call["cost"]) for call in calls(data))
    assert (
        total(data, "cache", "staggered")
        == total(data, "cache", "warm")
        < total(data, "cache", "parallel")
        == total(data, "cache", "cold")
    )
    assert {r["series"]: r["seconds"] for r in data["results"] if r["mode"] == "cache"} == {
        "warm": 90,
        "staggered": 36,
        "parallel": 18,
        "cold": 90,
    }
    assert [call["output_tokens"] for call in calls(data, "combined", "warm")] == [5 * 800]
    assert not data["verdict"]["winner"].startswith("combined")


def test_the_break_even_hit_rate(cli):
    data = cli("run", "--diff", a_diff(600), "--mode", "cache", *PLAIN).json
    # Five writes at 1.25 lose 1.25 prefixes; each of four hits wins back 1.15.
    assert data["designs"][0]["break_even"] == pytest.approx(1.25 / 4.6)


def test_a_slow_answer_uses_up_the_lifetime_and_an_hour_mends_it(cli):
    write("slow.yaml", "assume: {output_tokens_per_second: 2}")
    flags = "run", "--diff", a_diff(600), "--mode", "cache", "--scenario", "slow.yaml", *PLAIN
    assert cli(*flags).json["guard"]["cause"] == "expired"
    assert cli(*flags, "--cache-ttl", "1h").json["guard"]["ok"]


@pytest.mark.parametrize("series", ["warm", "staggered"])
def test_deepseek_reads_from_the_third_call(cli, series):
    ran = cli("run", "--mode", "cache", "--series", series, "--model", "deepseek-flash", "--json")
    assert ran.code == 0
    assert [call["cached_tokens"] > 0 for call in calls(ran.json)] == [False, False, True, True, True]


def test_a_close_verdict_names_the_assumption_that_decides_it(cli):
    flags = "run", "--diff", a_diff(1200), "--series", "warm", *PLAIN
    assert "is cheaper when" in cli(*flags).json["verdict"]["too_close"]
    write("sure.yaml", "assume: {hit_rate: 1, digest_share: 0.5}")
    verdict = cli(*flags, "--scenario", "sure.yaml").json["verdict"]
    assert (verdict["winner"], verdict["too_close"]) == ("cache/warm", None)


def test_turns_grow_each_conversation_and_read_the_last(cli):
    write(
        "tools.yaml", "roles: [tests]\nassume: {turns: 3, tokens_per_turn: 1000, review_output_tokens: 900}"
    )
    one, two, three = calls(
        cli(
            "run",
            "--diff",
            a_diff(600),
            "--scenario",
            "tools.yaml",
            "--mode",
            "cache",
            "--series",
            "warm",
            *PLAIN,
        ).json
    )
    assert [call["prompt_tokens"] - one["prompt_tokens"] for call in (two, three)] == [1000, 2000]
    assert (two["cached_tokens"], three["cached_tokens"]) == (one["prompt_tokens"], two["prompt_tokens"])
    assert (three["cache_write_tokens"], three["output_tokens"]) == (1000, 300)


def test_a_scenario_gives_roles_context_and_a_librarian_and_flags_override_it(cli):
    write("bot/rules.md", "Never log a card number.")
    write("bot/x.diff", diff_text(5))
    write(
        "bot/s.yaml",
        "diff: x.diff\nprovider: anthropic\nmodel: claude-opus-4-8\nlibrarian_model:"
        " claude-haiku-5-5\ncontext: [rules.md]\nroles:\n  tests:\n  docs: Look only at the manual.\n",
    )
    cli(
        "run",
        "--scenario",
        "bot/s.yaml",
        "--model",
        "gpt-4o",
        "--mode",
        "librarian",
        "--dump-requests",
        "sent.jsonl",
    )
    digest, *reviews = map(json.loads, Path("sent.jsonl").read_text().splitlines())
    assert [body["model"] for body in (digest, *reviews)] == ["claude-haiku-5-5", "gpt-4o", "gpt-4o"]
    assert all(text in digest["system"] for text in ("the manual", "weak tests", "card number"))
    assert all("PLACEHOLDER" in json.dumps(body) and "app.py" not in json.dumps(body) for body in reviews)


def test_a_prompt_that_cannot_fit_is_refused(cli):
    ran = cli("run", "--diff", a_diff(12_000), "--model", "gpt-4o")
    assert (ran.code, Path("runs").exists()) == (1, False)
    assert "too long for the context of gpt-4o" in ran.err


def test_report_rebuilds_and_reprices_from_the_ledger_alone(cli):
    before = cli("run", "--diff", a_diff(600), "--model", "claude-opus-4-6", "--json").json
    page = Path("runs/findings.md").read_text()
    Path("change.diff").unlink()
    Path("runs/findings.md").unlink()
    assert cli("report", "--json").json == before
    assert Path("runs/findings.md").read_text() == page
    after = cli("report", before["run_dir"], "--prices", "published-2026-05", "--json").json
    assert total(after, "naive", "warm") == 3 * total(before, "naive", "warm")
    assert "the value of that thing" not in (Path(before["run_dir"]) / "ledger.jsonl").read_text()


def test_the_committed_example_of_ledger_format_1_opens_whole(cli):
    data = cli("report", ROOT / "runs/example", "--json").json
    assert (data["basis"], data["coverage"], data["guard"]["ok"]) == ("live", "complete", True)
    assert {result["mode"] for result in data["results"]} >= {"naive", "cache", "librarian"}


def test_a_newer_ledger_is_refused_by_name(cli):
    write("runs/next/ledger.jsonl", '{"record": "run", "format": 99}\n')
    assert "format 99 is newer" in cli("report", "next").err


@pytest.mark.parametrize(("saving", "worth_it"), [("0.007", False), ("0.01", False), ("0.011", True)])
def test_a_switch_must_save_over_a_hundredth(saving, worth_it):
    assert is_worth_a_switch(Decimal(saving) * 3, Decimal(3)) is worth_it
