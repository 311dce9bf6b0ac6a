"""The verdict and its report, on saved findings."""

from decimal import Decimal
from itertools import product
from pathlib import Path

import pytest
from msgspec import structs

from harness.api import compare
from harness.commands.compare.decision import decision
from harness.commands.compare.variants import expand
from tests.commands.compare.conftest import golden
from tests.support import jsonl

ISSUES = ["handle leaks", "workers race", "query injection", "cents rounded"]
OTHERS = ["stale cache", "wrong timezone", "page skipped", "empty basket"]
LABELS = "--reference", "labels.jsonl"


def saved(name, issues=ISSUES, cost=None, changes=40, **more):
    rows = [{"case": n} | ({} if cost is None else {"cost": cost}) for n in range(changes)]
    rows += [{"case": n, "issue": issue, **more} for n in range(changes) for issue in issues]
    return jsonl(f"{name}.jsonl", rows)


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
        (ISSUES, 10, 0.5, 3, "today", "About 80 changes in all"),
        (ISSUES, 1, 0.5, 3, "today", "Stay with today for now"),
        (ISSUES[:1], 10, 0.5, 2, "today", "where 85% is needed"),
    ],
)
def test_with_a_max_loss_the_verdict_is_the_exit_code(cli, issues, changes, cost, code, recommended, said):
    saved("labels", changes=changes)
    flags = "compare", saved("today", cost=1, changes=changes), saved("other", issues, cost, changes), *LABELS
    gated = cli(*flags, "--max-loss", 0.15, "--json")
    assert (gated.code, gated.json["recommended"], gated.json["changes"]) == (code, recommended, changes)
    assert (cli(*flags).code, said in gated.json["decision"]) == (0, True)


@pytest.mark.parametrize(("kept", "is_offered"), [(19, True), (4, False)])
def test_may_lose_is_offered_only_where_it_could_help(kept, is_offered):
    def by_role(name, findings):
        rows = [
            {"case": n, "issue": f"flaw{n}x{i} fault{n}x{i}", "role": "main" if i < kept else "docs"}
            for n in range(40)
            for i in range(findings)
        ]
        return jsonl(f"{name}.jsonl", rows)

    result = compare([by_role("today", 20), by_role("other", kept)], reference=by_role("labels", 20))
    assert ("--may-lose docs" in decision(result)) == is_offered


def test_a_bound_just_under_the_margin_is_not_given_as_the_margin():
    saved("labels")
    result = compare([saved("today"), saved("other", ISSUES[:1])], reference="labels.jsonl")
    today, other = result.variants
    close = structs.replace(result, variants=[today, structs.replace(other, kept_high=0.845)])
    assert "keeps less than 85% of" in decision(close)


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


@pytest.mark.parametrize(
    "text",
    [
        "3. Error is discarded (High)\n**Location:** a.py:7\nIt is dropped.",
        "### 1. [HIGH] Error is discarded\n**Reviewer:** tests | **Location:** `a.py:7`\nIt is dropped.",
    ],
)
def test_a_listed_finding_has_its_severity_role_and_place_once(cli, text):
    today = saved("today", [text], changes=2, file="a.py", line=7, severity="high", role="tests")
    cli("compare", today, saved("cheap", [], changes=2), "--reference", today)
    assert (
        "High: Error is discarded. It is dropped. (tests, a.py:7, change 0)"
        in Path("runs/compare.md").read_text()
    )


def rated(name, skipped=(), cost=1, changes=40):
    """Each change has one critical finding of the security role, and eleven nits. Wording differs by file."""
    rows = [{"case": n, "cost": cost} for n in range(changes)]
    for n in range(changes):
        for k in set(range(12)) - set(skipped):
            label = (
                {"severity": "nit", "role": "style"} if k else {"severity": "critical", "role": "security"}
            )
            rows.append({"case": n, "issue": f"alpha{n}x{k} {name}", "file": f"f{k}.py", "line": 1, **label})
    return jsonl(f"{name}.jsonl", rows)


def test_a_variant_that_loses_only_the_critical_findings_loses(cli):
    files = rated("today"), rated("cheap", skipped=[0], cost=0.5), "--reference", rated("second")
    ran = cli("compare", *files, "--json")
    cheap = ran.json["variants"][1]
    assert (ran.json["recommended"], cheap["verdict"], cheap["kept"]) == ("today", "loses", 11 / 12)
    groups = [(each["name"], each["variant"], each["today"]) for each in cheap["groups"][:4]]
    assert groups == [("serious", 0, 40), ("critical", 0, 40), ("style", 440, 440), ("security", 0, 40)]
    assert "catches 0 serious findings, where today catches 40" in ran.json["decision"]
    assert "today itself misses 0, and cheap misses 40" in Path("runs/compare.md").read_text()


def test_what_was_not_tested_is_said_in_the_first_lines(cli):
    said = cli(
        "compare", saved("today", cost=1), saved("cheap", cost=0.5), "--reference", saved("labels")
    ).said
    first = said.partition("variant verdict")[0]
    assert "serious findings was not tested" in first and "one role was not tested" in first
    assert "The reference is a copy of today" in first


def test_a_variants_empty_reviews_count_though_they_have_no_row(cli):
    half = jsonl(
        "half.jsonl", [{"case": n, "issue": i, "cost": 0.1} for n in range(0, 40, 2) for i in ISSUES]
    )
    data = cli("compare", saved("today", cost=1), half, "--reference", saved("labels"), "--json").json
    assert (data["changes"], data["variants"][1]["kept"], data["variants"][1]["per_review"]) == (
        40,
        0.5,
        "0.4",
    )
    assert any("no row for 20 cases" in note for note in data["notes"])


@pytest.mark.parametrize(("changes", "recommended"), [(36, "cheap"), (35, None)])
def test_with_over_a_tenth_left_out_nothing_is_recommended(cli, changes, recommended):
    rows = [{"case": n, "issue": issue, "cost": 0.1} for n in range(1, changes) for issue in ISSUES]
    cheap = jsonl("cheap.jsonl", [{"case": 0, "cost": 0.4}, *rows])  # it marks a case as clean
    files = saved("today", cost=1), cheap, "--reference", saved("labels"), "--max-loss", 0.25
    data = cli("compare", *files, "--json").json
    assert (data["recommended"], data["left_out"]) == (
        recommended,
        {"a file has no row for it": 40 - changes},
    )


def test_a_reference_that_is_a_part_of_todays_rows_is_refused(cli):
    ran = cli("compare", saved("today"), saved("other", OTHERS), "--reference", saved("resolved", ISSUES[:2]))
    assert (ran.code, "score 100%" in ran.said) == (1, True)


def test_a_months_saving_is_the_share_saved_of_the_real_cost(cli):
    files = saved("today", cost=1), saved("cheap", cost=0.25), "--reference", saved("labels")
    data = cli("compare", *files, "--changes-per-month", 100, "--cost-per-review", "$2", "--json").json
    assert data["variants"][1]["per_month"] == "150"


def test_the_margin_that_an_undecided_variant_would_pass_at_does_pass_it(cli):
    flags = "compare", saved("today", cost=1, changes=10), saved("cheap", cost=0.5, changes=10)
    flags += "--reference", saved("labels", changes=10), "--json"
    loss = cli(*flags).json["variants"][1]["passing_loss"]
    # With no spread, the bound is 1 - 1.973 * root(L * (1 - L) / 10), which reaches 1 - L just over 0.28.
    assert loss == 0.29
    assert [cli(*flags, "--max-loss", each).code for each in (0.28, 0.29)] == [3, 0]


def test_the_changes_that_cost_most_are_the_large_ones(cli):
    costly = [{"case": n, "cost": 5} for n in range(10)]
    rows = [{"case": n, "issue": issue} for n in range(80) for issue in ISSUES]
    costs = [{"case": n, "cost": 1} for n in range(80)]
    cheap = [row for row in rows if row["case"] >= 10 or row["issue"] in ISSUES[:2]]
    files = jsonl("today.jsonl", rows + costs + costly), jsonl("cheap.jsonl", cheap + costs)
    data = cli("compare", *files, "--reference", saved("labels", changes=80), "--json").json
    large = data["variants"][1]["groups"][0]
    assert (large["kind"], large["variant"], large["today"], data["recommended"]) == (
        "large",
        20,
        40,
        "today",
    )
    assert data["variants"][1]["kept_low"] > 0.85


def test_a_gate_exits_3_where_nothing_can_be_recommended(cli):
    few = jsonl("few.jsonl", [{"case": 0}, *({"case": n, "issue": i} for n in range(1, 35) for i in ISSUES)])
    ran = cli("compare", saved("today"), few, "--reference", saved("labels"), "--max-loss", 0.25, "--json")
    assert (ran.code, ran.json["variants"][1]["verdict"]) == (3, "keeps")


def worded(name, changed=lambda row: [row], cost=1):
    """Four findings in each of 40 changes, each with its own code, place and rating."""
    rows = [{"case": n, "cost": cost} for n in range(40)]
    for n in range(40):
        for k, (issue, severity) in enumerate(zip(ISSUES, ["critical", "high", "low", "low"], strict=True)):
            code = f"`load{chr(65 + k)}{n}x{k}` and `save{chr(65 + k)}{n}x{k}`"
            row = {
                "case": n,
                "file": f"f{k}.py",
                "line": 9,
                "severity": severity,
                "issue": f"{code}: {issue} {name}",
            }
            rows += changed(row)
    return jsonl(f"{name}.jsonl", rows)


def misdiagnosed(row):
    code = row["issue"].partition(":")[0]
    return [row if row["severity"] == "low" else row | {"issue": f"{code}: unclear names"}]


def padded(row):
    invented = {"file": "other.py", "issue": f"Imagined{row['case']} fault", "severity": "critical"}
    return [row, row | invented, row | invented | {"line": 90}] if row["file"] == "f0.py" else [row]


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        (lambda row: [row], "Switch to cheap"),
        (
            lambda row: [row | {"severity": "low"}],
            "0 findings that it also rates serious, where today catches 80",
        ),
        (lambda row: [row | {"severity": None}], "0 findings that it also rates serious"),
        (
            lambda row: [row | {"severity": row["severity"].replace("critical", "high")}],
            "also rates critical",
        ),
        (lambda row: [row | {"line": 200}], "0 findings at the same place, where today catches 160"),
        (
            lambda row: [row | {"issue": row["issue"].partition(":")[0] + " look odd"}],
            "that it explains alike",
        ),
        (misdiagnosed, "0 serious findings that it explains alike"),
        (lambda row: [row] * 3, "makes 480 findings, counting repeats, where today makes 160"),
        (padded, "makes 120 critical findings where today makes 40"),
    ],
)
def test_findings_that_match_must_also_be_as_useful(changed, said):
    result = compare([worded("today"), worded("cheap", changed, 0.5)], reference=worded("second"))
    assert said in decision(result)
    assert result.recommended == ("cheap" if "Switch" in said else "today")


def test_no_wider_margin_is_offered_that_would_only_hide_a_groups_loss():
    def fewer(row):
        return [] if row["severity"] == "critical" and row["case"] < 12 else [row]

    _, cheap = compare([worded("today"), worded("cheap", fewer, 0.5)], reference=worded("second")).variants
    assert (cheap.verdict, cheap.group("critical").variant, cheap.passing_loss) == ("undecided", 28, None)


def test_a_variant_is_not_recommended_against_its_own_findings():
    result = compare([worded("today"), worded("cheap", cost=0.5)], reference="cheap.jsonl")
    assert (result.recommended, "word for word from cheap" in decision(result)) == (None, True)


def test_a_row_that_says_its_review_failed_is_left_out_and_a_finding_that_fails_a_check_is_not():
    saved("labels")
    rows = [{"case": n, "issue": i, "status": "failed", "cost": 1} for n in range(2, 40) for i in ISSUES]
    rows += [{"case": n, "status": "failed", "cost": 1} for n in range(2)]
    result = compare([jsonl("today.jsonl", rows), saved("other", cost=0.5)], reference="labels.jsonl")
    assert result.left_out == {"today's review failed": 2}


def test_quoted_code_and_folded_analysis_make_no_match_and_spoil_none():
    def commented(name, issues, cost=None):
        rows = [{"case": n, "cost": cost} for n in range(40)]
        for n, issue in product(range(40), issues):
            code, notes = (
                " ".join(f"{word}{letter * (n + 1)}" for letter in "bcdfghjk") for word in ("x", name)
            )
            rows.append({"case": n, "issue": f"The {issue}\n```\n{code}\n```\n<details>{notes}</details>"})
        return jsonl(f"{name}.jsonl", rows)

    files = [commented("today", ISSUES, 1), commented("equal", ISSUES, 0.5), commented("other", OTHERS, 0.1)]
    result = compare(files, reference=commented("labels", ISSUES))
    assert [each.kept for each in result.variants[1:]] == [1, 0]


@pytest.mark.parametrize(
    ("worst", "other", "group"),
    [
        ("S1", "S3", "s1"),
        (5, 2, "5"),
        ("\u4e25\u91cd", "\u4f4e", "\u4e25\u91cd"),
        ("urgent", "high", "critical"),
    ],
)
def test_a_variant_that_loses_one_rating_is_not_recommended_whatever_its_name(worst, other, group):
    def rated(name, cost, *, finds_worst=True):
        rows = [{"case": n, "cost": cost} for n in range(100)]
        rows += [{"case": n, "issue": i, "severity": other} for n in range(100) for i in ISSUES]
        rows += [{"case": n, "issue": OTHERS[0], "severity": worst} for n in range(20 * finds_worst)]
        return jsonl(f"{name}.jsonl", rows)

    files = [rated("today", 1), rated("equal", 0.5), rated("worse", 0.1, finds_worst=False)]
    result = compare(files, reference=rated("labels", 1))
    worse = result.variants[2]
    assert (result.recommended, worse.kept_low > 0.85) == ("equal", True)  # it keeps 400 of 420
    assert (0, 20) in [(each.variant, each.today) for each in worse.groups if each.name == group]
