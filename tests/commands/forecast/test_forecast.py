import csv
import gzip
import json
from decimal import Decimal
from pathlib import Path

import pytest

from tests.support import TEST_BOOK, a_diff, commit, diff_text, git, total, write

PLAIN = ("--model", "plain", "--prices", "book.yaml", "--json")
DAY = 86_400


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


def traffic(*rows):
    return write(
        "plan.csv", "time,tokens\n" + "".join(f"{1_700_000_000 + at},{tokens}\n" for at, tokens in rows)
    )


def design(data, mode, series, key="designs"):
    return next(d for d in data[key] if (d["mode"], d["series"]) == (mode, series))


@pytest.mark.parametrize(
    "bot",
    [
        ("--model", "claude-opus-4-8"),
        ("--model", "gpt-5.4"),
        ("--model", "deepseek-flash"),
        ("--scenario", "agentic-bot"),
    ],
)
def test_one_change_equals_run_in_every_mode_and_series(cli, bot):
    ran = cli("run", "--diff", write("one/a.diff", diff_text(400)), "--series", "all", *bot, "--json").json
    data = cli("forecast", "one", *bot, "--json").json
    reviews = Decimal(str(data["assumptions"]["reviews_per_change"][1]))
    assert len(data["designs"]) == 16
    for found in data["designs"]:
        assert Decimal(found["total"]) == total(ran, found["mode"], found["series"]) * reviews
    assert data["designs"][0]["per_month"] == {"low": None, "mid": None, "high": None}


def test_the_public_history(cli, shared):
    data = cli("forecast", shared / "histories/flask-500.log.xz", "--model", "gpt-5.4", "--json").json
    times = [
        int(row["commit_time"])
        for row in csv.DictReader((shared / "histories/flask-500.commits.csv").read_text().splitlines())
    ]
    assert (data["changes"], data["reviewed"]) == (500, 496)
    assert data["changes_per_month"] == pytest.approx(
        sum(time > max(times) - 364 * DAY for time in times) / 364 * 365.25 / 12
    )
    assert data["diff_tokens"] + data["excluded"]["tokens"] == 1_755_561  # tiktoken's sum over the 500 diffs
    mids = [Decimal(d["per_month"]["mid"]) for d in data["designs"]]
    assert mids == sorted(mids)
    assert all(
        Decimal(m["low"]) < Decimal(m["mid"]) < Decimal(m["high"])
        for m in (d["per_month"] for d in data["designs"])
    )
    assert len(Path("runs/forecast.csv").read_text().splitlines()) == 501
    assert not Path("runs/findings.md").exists()
    assert "http" not in Path("runs/forecast.html").read_text().replace("http-equiv", "")


def test_a_repository_a_bare_clone_and_saved_logs_agree_and_nothing_configured_runs(cli, tmp_path):
    commit({"a.py": "one\n" * 40, ".gitattributes": "*.py diff=spy filter=spy\n"})
    git("checkout", "-q", "-b", "side")
    commit({"b.py": "two\n"}, at=DAY)
    commit({"c.py": "three\n", "uv.lock": "locked\n" * 50}, at=2 * DAY)
    git("checkout", "-q", "main")
    git("merge", "-q", "--no-ff", "-m", "Merge", "side", at=3 * DAY)
    commit({}, at=4 * DAY)
    commit({"a.py": "one\n" * 20 + "changed\n" + "one\n" * 19}, at=5 * DAY)
    git("clone", "-q", "--bare", "repo", "bare.git", folder=".")
    log = git("log", "--first-parent", "-m", "-p")
    saved = [
        write("default.log", log),
        write("log.gz", gzip.compress(log)),
        write("crlf.log", log.decode().replace("\n", "\r\n").encode("utf-16")),
    ]
    saved.append(
        write("newest-last.log", git("log", "--first-parent", "-m", "-p", "--reverse", "--color=always"))
    )
    spy = f"touch {tmp_path / 'ran'}; cat"
    for key in (
        "diff.external",
        "diff.spy.textconv",
        "diff.spy.command",
        "filter.spy.clean",
        "core.fsmonitor",
        "core.pager",
    ):
        git("config", key, spy)
    for key, value in (
        ("diff.context", "9"),
        ("diff.noprefix", "true"),
        ("core.abbrev", "20"),
        ("log.showRoot", "false"),
    ):
        git("config", key, value)

    for window in ((), ("--last", 2), ("--since", "2023-11-16")):
        first, *others = (
            cli("forecast", source, "--mode", "cache", *window, *PLAIN).json
            for source in ("repo", "bare.git", *saved)
        )
        assert first["changes"] == {0: 4, "--last": 2, "--since": 3}[window[0] if window else 0]
        for other in others:
            assert (other["diff_tokens"], other["excluded"], other["designs"]) == (
                first["diff_tokens"],
                first["excluded"],
                first["designs"],
            )
    assert not (tmp_path / "ran").exists()


def test_a_shallow_clones_boundary_is_not_a_change(cli, tmp_path):
    for day in range(4):
        commit({f"{day}.py": "text\n"}, at=day * DAY)
    git("clone", "-q", "--depth", "3", (tmp_path / "repo").as_uri(), "shallow", folder=".")
    data = cli("forecast", "shallow", *PLAIN).json
    assert data["changes"] == 2
    assert "shallow" in data["notes"][0]


def test_excludes(cli):
    write("d/a.diff", diff_text(10) + diff_text(200, "web/package-lock.json") + diff_text(30, "docs/a.md"))
    usual, more, none = (
        cli("forecast", "d", *flags, *PLAIN).json
        for flags in ((), ("--exclude", "*.md"), ("--no-default-excludes",))
    )
    assert more["diff_tokens"] < usual["diff_tokens"] < none["diff_tokens"]
    assert {data["diff_tokens"] + data["excluded"]["tokens"] for data in (usual, more, none)} == {
        none["diff_tokens"]
    }
    naive = cli("forecast", "d", "--mode", "naive", *PLAIN).json["excluded"]
    assert Decimal(naive["cost"]) == Decimal(naive["tokens"] * 5 * 5) / 10**6


def test_a_huge_commit_is_listed_and_priced_at_what_fits(cli):
    huge = diff_text(1000) + diff_text(1000).partition("@@\n")[2] * 300
    write(
        "log",
        f"commit {'a' * 40} 1700000000\n\n{huge}{diff_text(9, 'x.lock')}commit {'b' * 40}"
        f" 1600000000\n\n{diff_text(5)}",
    )
    data = cli("forecast", "log", "--model", "gpt-4o", "--mode", "naive", "--json").json
    (large,) = data["too_large"]
    assert (data["changes"], large["change"]) == (2, "a" * 12)
    assert large["tokens"] == pytest.approx(301_000 * 12, rel=0.1)
    assert 0 < data["excluded"]["tokens"] < 200
    assert 5 * 100_000 * 2.5e-6 < float(data["designs"][0]["total"]) < 5 * 128_000 * 2.5e-6 + 0.1


def test_context_stays_warm_only_within_the_lifetime(cli):
    write("rules.md", " the" * 5000)
    write("s.yaml", "context: [rules.md]\nroles: [tests]")

    def cost(apart, key="designs"):
        data = cli(
            "forecast", traffic((0, 1000), (apart, 1000)), "--scenario", "s.yaml", "--mode", "cache", *PLAIN
        ).json
        return float(design(data, "cache", "warm", key)["total"])

    # The second review reads about 5,200 tokens at 0.5, where it would write them at 6.25 or 10.
    assert cost(301) - cost(300) == pytest.approx(5200 * 5.75e-6, rel=0.02)
    assert cost(1) == cost(301)  # the first answer has not begun
    assert cost(3601, "other_lifetime") - cost(3600, "other_lifetime") == pytest.approx(
        5200 * 9.5e-6, rel=0.02
    )


def test_the_monthly_figure_is_the_mean_change_times_the_rate(cli):
    plan = traffic(*((day * DAY, 2000) for day in range(10)))
    own, given = (
        cli("forecast", plan, "--mode", "naive", *flags, *PLAIN).json
        for flags in ((), ("--changes-per-month", 200))
    )
    assert own["changes_per_month"] == pytest.approx(365.25 / 12)
    assert Decimal(given["designs"][0]["per_month"]["mid"]) == Decimal(given["designs"][0]["total"]) * 20
    assert own["below_cache_minimum"] == 10


def test_the_size_rule_and_the_recommendation(cli):
    sizes = [100, 100, 100, 200_000]
    alone = [cli("forecast", traffic((0, size)), *PLAIN).json for size in (100, 200_000)]
    data = cli("forecast", traffic(*((n * DAY, size) for n, size in enumerate(sizes))), *PLAIN).json
    rule = data["size_rule"]
    assert (rule["tokens"], rule["above"]["mode"], data["winner"]["mode"]) == (
        200_000,
        "librarian",
        "librarian",
    )
    small, digested = (
        Decimal(design(alone[0], mode, "warm")["expected"]) for mode in (rule["under"]["mode"], "librarian")
    )
    assert Decimal(rule["saves"]) == 3 * (digested - small)
    assert data["best_with_whole_diff"]["mode"] == "cache"
    assert data["recommendation"].count(". ") == 1


def test_a_trifling_saving_does_not_buy_a_slower_series(cli):
    write("rules.md", " the" * 4200)
    write("s.yaml", "context: [rules.md]\nassume: {digest_share: 1, digest_tokens: 4000, hit_rate: 1}")
    # Only the slower warm series still holds the context when the second change arrives.
    plan = traffic((0, 3000), (350, 3000), *((n * DAY, 3000) for n in range(1, 60)))
    data = cli("forecast", plan, "--scenario", "s.yaml", *PLAIN).json
    warm, staggered = (Decimal(design(data, "cache", series)["total"]) for series in ("warm", "staggered"))
    assert (warm < staggered, data["winner"]["series"]) == (True, "staggered")


def test_models_are_compared(cli):
    data = cli("forecast", traffic((0, 9000)), "--model", "gpt-5.4", "--model", "gpt-6-luna", "--json").json
    assert (len(data["designs"]), data["winner"]["model"]) == (32, "gpt-6-luna")


def test_a_traffic_plan_as_a_spreadsheet_saves_it(cli):
    clean = cli(
        "forecast", write("a.csv", "time,tokens\n2026-01-02 09:00,12000\n2026-01-13 10:30,800\n"), *PLAIN
    ).json
    saved = (
        'Plan for January\r\n\r\nTokens;Time\r\n"12,000";02/01/2026 09:00\r\n;\r\n800;13/01/2026 10:30\r\n'
    )
    assert cli("forecast", write("b.csv", saved.encode("utf-16")), *PLAIN).json["designs"] == clean["designs"]
    assert (
        "c.csv:2: time '02/01/2026' could be day first"
        in cli("forecast", write("c.csv", "time,tokens\n02/01/2026,5\n")).err
    )


def evens(cli, *vary):
    data = cli(
        "sweep", "--diff", a_diff(), *(word for text in vary for word in ("--vary", text)), *PLAIN
    ).json
    return {(even["above"]["mode"], even["below"]["mode"]): even["value"] for even in data["break_evens"]}


def test_caching_pays_from_two_reviewers(cli):
    # One costs 1.25 against 1; two cost 1.25 + 0.1 against 2.
    assert evens(cli, "reviewers=1:8", "diff_tokens=50000", "hit_rate=1")["cache", "naive"] == 2


@pytest.mark.parametrize("n", [2, 5])
def test_the_hit_rate_under_which_caching_loses(cli, n):
    found = evens(cli, "hit_rate", f"reviewers={n}", "diff_tokens=500000")["cache", "naive"]
    assert found == pytest.approx(0.25 * n / (1.15 * (n - 1)), abs=1e-4)


def test_from_how_many_reviewers_the_librarian_pays(cli):
    # Digesting costs 10,000 + 5 x 4,000 input tokens' worth, and saves each reviewer 6,000: over 5 of them.
    assert evens(cli, "reviewers=1:20", "diff_tokens=10000", "digest_tokens=4000")["librarian", "naive"] == 6


def test_the_gap_at_which_entries_expire(cli):
    # The lifetime runs from a call's start, and a call takes 2 + 800 / 50 seconds.
    assert evens(cli, "gap_seconds", "diff_tokens=50000")["naive", "cache"] == pytest.approx(
        300 - 18, abs=1e-3
    )


def test_a_map_marks_what_does_not_fit(cli):
    cli("sweep", "--vary", "diff_tokens=1000,500000", "--vary", "reviewers=2,3", "--model", "gpt-4o")
    assert [point["fits"] for point in json.loads(Path("runs/sweep.json").read_text())["points"]] == [
        True,
        True,
        False,
        False,
    ]
    assert "too large" in Path("runs/sweep-map.svg").read_text()


def test_a_sweep_in_which_nothing_fits_claims_no_order(cli):
    said = cli("sweep", "--vary", "diff_tokens=500000,600000", "--model", "gpt-4o").said
    assert "No design overtakes another: the diff is too large for the model at every point." in said


def test_a_long_windows_band_is_its_latest_changes_scaled(cli, monkeypatch):
    write(
        "plan.csv",
        "time,tokens\n" + "".join(f"{1760000000 + n * 600},{1000 + n * 7919 % 9000}\n" for n in range(300)),
    )
    flags = (
        "forecast",
        "plan.csv",
        "--mode",
        "cache",
        "--series",
        "warm",
        "--changes-per-month",
        300,
        "--json",
    )
    whole = cli(*flags).json["designs"][0]["per_month"]
    monkeypatch.setattr("harness.commands.forecast.window.SAMPLE", 100)
    scaled = cli(*flags).json["designs"][0]["per_month"]
    assert (scaled["mid"] == whole["mid"], scaled["high"] == whole["high"]) == (True, False)
    assert {end: float(usd) for end, usd in scaled.items()} == pytest.approx(
        {end: float(usd) for end, usd in whole.items()}, rel=0.02
    )
