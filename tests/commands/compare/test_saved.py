"""The verdict and its report, on saved findings."""

from decimal import Decimal
from pathlib import Path

import pytest

from benchmarks.verdicts import MARGIN, SimulatedBot, pass_rates, real_bots
from harness.api import compare
from harness.commands.compare.bounds import allowed_error, kept
from harness.commands.compare.decision import other_findings
from harness.commands.compare.matches import Reference
from harness.commands.compare.reviewers import Asked, Reviewer, VariantReview
from harness.commands.compare.scores import Standard, score
from harness.commands.compare.variants import expand
from harness.quality.findings import BotFinding, prepared
from harness.support.stats import t_quantile
from tests.commands.compare.conftest import golden
from tests.support import jsonl

ISSUES = ["handle leaks", "workers race", "query injection", "cents rounded"]
OTHERS = ["stale cache", "wrong timezone", "page skipped", "empty basket"]
LABELS = "--reference", "labels.jsonl"


def saved(name, issues=ISSUES, cost=None, changes=40, **more):
    rows = [{"case": n} | ({} if cost is None else {"cost": cost}) for n in range(changes)]
    rows += [{"case": n, "issue": issue, **more} for n in range(changes) for issue in issues]
    return jsonl(f"{name}.jsonl", rows)


@pytest.mark.parametrize(
    ("tail", "freedom", "value"),
    [(0.025, 1, 12.706), (0.05, 4, 2.132), (0.001, 19, 3.579), (0.005, 120, 2.617)],
)
def test_t_agrees_with_the_published_table(tail, freedom, value):
    assert t_quantile(tail, freedom) == pytest.approx(value, abs=0.0005)


def test_the_bounds_worked_by_hand():
    # Residuals from a ratio of 0.75 are 1, -2, 1.5 and -0.5, so the variance is 2.5; t for 5% and 3 is 2.353.
    # Their skew is -0.237, which adds 0.239 to t on the low side.
    low, high = kept([4, 1, 3, 1], [4, 4, 2, 2], 0.15).bounds(0.05)
    assert (low, high) == pytest.approx((0.75 - 0.683, 0.75 + 0.620), abs=0.001)
    # With no spread the floor holds: the root of 0.15 * 0.85 / 10, times 1.973.
    ten = kept([1] * 10, [1] * 10, 0.15)
    assert (ten.bounds(0.04)[0], ten.verdict(0.04)) == (pytest.approx(0.777, abs=0.001), "undecided")
    needed = ten.changes_needed(0.04)
    assert kept([1] * needed, [1] * needed, 0.15).verdict(0.04) == "keeps"
    assert kept([1] * (needed - 1), [1] * (needed - 1), 0.15).verdict(0.04) == "undecided"


def test_a_low_estimate_alone_does_not_lose():
    # It keeps 75%, but by the bounds above that could be as much as 137%.
    assert kept([4, 1, 3, 1], [4, 4, 2, 2], 0.15).verdict(0.05) == "undecided"


def test_all_the_looks_and_variants_share_five_percent():
    assert 4 * sum(allowed_error(4, look) for look in range(40)) == pytest.approx(0.05)


@pytest.mark.parametrize("temper", ["noisy", "deterministic", "failing"])
def test_a_variant_at_the_margin_seldom_passes(temper):
    """A quick version of `python -m benchmarks verdicts`, on the hardest case: whole reviews are lost."""
    bot = SimulatedBot(temper, keeps=MARGIN, loses="reviews")
    assert pass_rates(bot, (12, 24, 36), 1, trials=300)[0] <= 0.07


def test_an_equal_variant_mostly_passes():
    assert pass_rates(SimulatedBot(), [60], 1, trials=300)[0] >= 0.68


def test_a_real_bot_under_the_margin_seldom_passes(shared):
    verdicts = real_bots(most=8)["under"]
    assert len(verdicts) > 100 and verdicts.count("keeps") <= 0.05 * len(verdicts)


def test_the_cheapest_variant_that_keeps_and_is_not_wordy_is_recommended(cli):
    saved("labels")
    files = [
        saved("today", cost=1),
        saved("fair", cost=0.6),
        saved("cheap", ISSUES + ISSUES, cost=0.5),  # copies count once
        saved("wordy", ISSUES + OTHERS[:3], cost=0.2),
        saved("poor", ISSUES[:2], cost=0.1),
    ]
    ran = cli("compare", *files, *LABELS, "--changes-per-month", 200, "--json")
    cheap = ran.json["variants"][2]
    assert (ran.code, ran.json["recommended"], ran.json["changes"], ran.json["spent"]) == (
        0,
        "cheap",
        40,
        "0",
    )
    assert [each["verdict"] for each in ran.json["variants"]] == [None, "keeps", "keeps", "keeps", "loses"]
    assert (cheap["saving"], cheap["per_month"], cheap["findings_per_change"]) == ("0.5", "100", 4)
    assert ran.json["decision"].startswith(
        "Switch to cheap: it saves $0.500 a review (50%), about $100 a month."
    )


@pytest.mark.parametrize(
    ("issues", "changes", "cost", "code", "recommended", "said"),
    [
        (ISSUES, 30, 0.5, 0, "other", "Switch to other"),
        (ISSUES, 30, 2, 0, "today", "it costs no less"),
        (ISSUES, 30, None, 0, None, "cost of a review is unknown"),
        (ISSUES, 10, 0.5, 3, "today", "About 20 changes in all"),
        (ISSUES, 1, 0.5, 3, "today", "Stay with today for now"),
        (ISSUES[:1], 10, 0.5, 2, "today", "where 85% is needed"),
    ],
)
def test_with_a_max_loss_the_verdict_is_the_exit_code(cli, issues, changes, cost, code, recommended, said):
    saved("labels")
    flags = "compare", saved("today", cost=1), saved("other", issues, cost, changes), *LABELS
    gated = cli(*flags, "--max-loss", 0.15, "--json")
    assert (gated.code, gated.json["recommended"], gated.json["changes"]) == (code, recommended, changes)
    assert (cli(*flags).code, said in gated.json["decision"]) == (0, True)


def test_a_saving_that_may_be_chance_is_not_recommended():
    saved("labels")
    rows = [{"case": n, "issue": i, "cost": (0.05, 0.42)[n % 2]} for n in range(30) for i in ISSUES]
    result = compare([saved("today", cost=1), jsonl("other.jsonl", rows)], reference="labels.jsonl")
    assert (result.variants[1].saving, result.recommended) == (Decimal("0.06"), "today")


def test_labels_are_never_merged_and_kept_can_pass_one():
    saved("labels", ["handle leaks", "handle leaks", "workers race"])
    other = saved("other", ["handle leaks", "workers race"])
    assert compare([saved("today", ISSUES[:1]), other], reference="labels.jsonl").variants[1].kept == 2


def test_a_footer_on_every_finding_matches_nothing():
    def with_footer(name, start):
        footer = "React with a thumb if this comment from Reviewbot helped your team."
        return jsonl(name, [{"case": n, "issue": f"x{start + n}x fails. {footer}"} for n in range(30)])

    files = [with_footer("today.jsonl", 0), with_footer("other.jsonl", 100)]
    assert compare(files, reference=with_footer("labels.jsonl", 0)).variants[1].kept == 0


def test_another_model_may_find_different_things():
    def reviewer(name, issues):
        review = VariantReview(
            prepared(BotFinding(text=i) for i in issues), Decimal(1), asked=(Asked(name, None),)
        )
        return Reviewer(name, dict.fromkeys("abcdefghijkl", review), ran=True)

    reviewers = [reviewer("a", ISSUES), reviewer("b", ISSUES[:2] + OTHERS[:2]), reviewer("c", ISSUES[:2])]
    rerun = Reference("rerun", reviewer("a", [*ISSUES[:3], OTHERS[0]]), "")
    scores = score(reviewers, rerun, list("abcdefghijkl"), Standard(0.1, 0.02, 0.02))
    # Today's runs share three findings. b has two of the first run's and three of the second's.
    assert [each.kept for each in scores.variants] == [None, pytest.approx(2.5 / 3), pytest.approx(2 / 3)]
    (said,) = other_findings(scores.variants)
    assert said.startswith("b makes as many findings as a, but it finds different things: 12 of")


def test_a_golden_sets_labels_are_the_reference(cli):
    rows = [{"case": "c0", "file": "/ci/app.py", "line": n, "mode": m} for m, n in ["a1", "a9", "b9"]]
    data = cli("compare", jsonl("both.jsonl", rows), *golden(1), "--json").json
    assert [(each["name"], each["kept"]) for each in data["variants"]] == [("a", None), ("b", 0.5)]


def test_findings_and_names_stay_text(cli):
    nasty = "<script>alert(1)</script> [x](http://e.com) @octocat #12 \x1b[2J ::set-output name=a::b"
    saved("labels", [nasty, *ISSUES])
    files = saved("today", [nasty, *ISSUES], 1, severity="<b>"), saved("other", cost=0.5)
    ran = cli("compare", *files, *LABELS, "--name", "<i>", "--name", "</svg>|", "--verbose")
    assert "alert(1)" in ran.out and "\x1b" not in ran.out
    assert "(http:&NoBreak;//e.com) @&NoBreak;octocat #&NoBreak;12 " in Path("runs/compare.md").read_text()
    for name in ("compare.html", "compare.md", "compare-kept.svg"):
        text = Path("runs", name).read_text()
        assert not any(markup in text for markup in ("<script", "<i>", "<b>", "</svg>|", "\x1b"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["today.jsonl"], "at least one variant"),
        (["today.jsonl", "today.jsonl"], "need --reference"),
        (["today.jsonl", "tody.jsonl", *LABELS], "Did you mean 'today.jsonl'"),
        (["today.jsonl", "apart.jsonl", *LABELS], "No case is in every file"),
        (["today.jsonl", "today.jsonl", *LABELS, "--max-loss", "-1"], "such as 0.15"),
        (["-L", "effort", "a,b", "bot {efort}"], "no command has {effort}"),
        (["-L", "diff", "a,b", "bot {diff}"], "filled in by harness"),
        (["bot a", "bot b"], "git says"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, cause):
    saved("today"), saved("labels"), jsonl("apart.jsonl", [{"case": "x"}])
    ran = cli("compare", *arguments)
    assert (ran.code, ran.err.count("\n"), cause in ran.err) == (1, 1, True)


@pytest.mark.parametrize(
    ("arguments", "parameters", "names"),
    [
        (["b {x} {y}"], {"x": "1,2", "y": ["a", "b"]}, ["1 a", "1 b", "2 a", "2 b"]),
        (["b --model big", "b --model small"], {}, ["big", "small"]),
        (["b", "b --effort {e}"], {"e": "low"}, ["today", "--effort low"]),
        (["API_KEY=one b", "API_KEY=two b"], {}, ["today", "variant 2"]),
        (["b 'Be brief.'", "b 'Look at everything.'"], {}, ["today", "variant 2"]),
        (["x/found.jsonl", "y/found.jsonl", "z/low.jsonl"], {}, ["x/found", "y/found", "low"]),
    ],
)
def test_variants_are_named_for_what_sets_them_apart(arguments, parameters, names):
    assert [variant.name for variant in expand(arguments, parameters)] == names


def test_the_sample_says_that_it_is_made_up(cli):
    ran = cli("compare", "sample")
    assert (ran.code, "are made up" in ran.said, "Switch to medium" in ran.said) == (0, True, True)
    assert "are made up" in Path("runs/compare.html").read_text()


def test_what_a_variant_misses_of_the_first_run_is_counted():
    def reviewer(name, issues):
        return Reviewer(
            name, {"1": VariantReview(prepared([BotFinding(text=text) for text in issues]), None)}
        )

    today, second = reviewer("today", ISSUES), reviewer("second", [*ISSUES[:3], *OTHERS[:2]])
    cheap = reviewer("cheap", [*ISSUES[:2], *OTHERS[:2]])  # its other two agree only with the second run
    scores = score([today, cheap], Reference("rerun", second, ""), ["1"], Standard(0.15, 0.04, 0.005))
    assert scores.variants[1].misses == (2 / 4, 1 / 4)


def test_a_listed_finding_has_its_severity_and_place_once(cli):
    text = "3. Error is discarded (High)\n**Location:** a.py:7\nIt is dropped."
    today = saved("today", [text], changes=2, file="a.py", line=7, severity="high")
    cli("compare", today, saved("cheap", [], changes=2), "--reference", today)
    assert (
        "High: Error is discarded. It is dropped. (a.py:7, change 0)" in Path("runs/compare.md").read_text()
    )
