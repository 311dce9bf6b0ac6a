import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.quality.bot_output import OutputContext, read_output
from harness.quality.findings import prepared

PATHS = {"app/cache.py", "app/api/index.ts", "web/index.ts", "app/(shop)/[id]/my page.tsx", "Makefile"}
ONE = {"file": "app/cache.py", "line": 12, "issue": "The key has no tenant."}


def read(text, paths=PATHS, **more):
    return read_output(text, OutputContext(paths.__contains__, **more))


def places(text, paths=PATHS):
    output = read(text, paths)
    assert output.kind == "findings", output
    return [finding.place for finding in prepared(output.findings, paths)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("claude-code.code-review.json", "empty key list"),
        ("claude-code.json-schema.json", "IndexError"),
        ("codex.exec-review.jsonl", "IndexError"),
        ("codex.review.txt", "IndexError"),
        ("pr-agent.json-output.json", "IndexError"),
    ],
)
def test_what_real_bots_printed(shared, name, words):
    text, path = (shared / "findings/outputs" / name).read_text(), "src/itsdangerous/signer.py"
    assert places(text, {path}) == [f"{path}:42"]
    assert words in read(text, {path}).findings[0].text


def test_a_real_bot_that_ran_out_of_budget_failed(shared):
    output = read((shared / "findings/outputs/claude-code.budget-stop.json").read_text())
    assert (output.kind, output.why) == ("error", "it reported an error: Reached maximum budget ($0.05)")


@pytest.mark.parametrize(
    "value",
    [
        [ONE],
        ONE,
        {"verdict": "request_changes", "findings": [ONE], "files": [{"path": "web/index.ts"}]},
        {"comments": [{"path": "b/app/cache.py", "line": "12", "body": "No tenant", "side": "RIGHT"}]},
        {"result": {"Issues": [{"filePath": "./app/cache.py", "startLine": 12, "description": "No tenant"}]}},
        {"our_own_name": [ONE]},
        [{"location": "app/cache.py:12-14", "message": "No tenant"}],
        [{"file": "app/cache.py", "comments": [{"lines": "12-14", "comment": "No tenant"}]}],
        [{"reviewer": "security", "findings": [ONE]}, {"reviewer": "tests", "findings": []}],
        {
            "findings": [
                {
                    "title": "No tenant",
                    "code_location": {
                        "absolute_file_path": "/tmp/x/app/cache.py",
                        "line_range": {"start": 12, "end": 13},
                    },
                }
            ]
        },
        {
            "runs": [
                {
                    "results": [
                        {
                            "message": {"text": "No tenant"},
                            "locations": [
                                {
                                    "physicalLocation": {
                                        "artifactLocation": {"uri": "app/cache.py"},
                                        "region": {"startLine": 12},
                                    }
                                }
                            ],
                        }
                    ]
                }
            ]
        },
    ],
)
@pytest.mark.parametrize("form", ["{}", "Reviewing...\n{}", "Here it is:\n```json\n{}\n```"])
def test_json_under_the_usual_names(value, form):
    text = form.format(json.dumps(value, indent=1))
    assert places(text) == ["app/cache.py:12"]
    assert "tenant" in read(text).findings[0].text


BOTH = ["app/cache.py:12", "web/index.ts:40"]
OTHER = {"file": "web/index.ts", "line": 40, "issue": "It goes stale."}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        pytest.param({"issues": [ONE], "suggestions": [OTHER]}, BOTH, id="second-list"),
        pytest.param([ONE | {"suggestions": [OTHER], "related": [OTHER]}], BOTH[:1], id="its-own-lists"),
        pytest.param({"findings": [ONE], "passed": [OTHER], "skills": [OTHER]}, BOTH[:1], id="other-lists"),
        pytest.param([ONE, OTHER | {"suppressions": [{"kind": "inSource"}]}], BOTH[:1], id="suppressed"),
        pytest.param([ONE, OTHER | {"suppressions": [{"status": "rejected"}]}], BOTH, id="not-suppressed"),
        pytest.param([ONE, OTHER | {"status": "pass"}], BOTH[:1], id="passed"),
        pytest.param(
            {"findings": [ONE], "files": [{"path": "web/index.ts", "summary": "Adds a key."}]},
            BOTH[:1],
            id="summary-of-a-file",
        ),
        pytest.param([ONE | {"file": "lib/elsewhere.py"}], ["lib/elsewhere.py:12"], id="outside-the-diff"),
    ],
)
def test_every_list_of_findings_is_read_and_no_other(value, expected):
    assert places(json.dumps(value)) == expected


def test_a_key_gives_its_list_a_severity_and_an_object_gives_it_a_role():
    value = [{"reviewer": "Security", "critical": [ONE], "nits": [OTHER]}]
    found = read(json.dumps(value)).findings
    assert [(each.level, each.roles) for each in found] == [
        ("critical", ("security",)),
        ("low", ("security",)),
    ]


@pytest.mark.parametrize(("said", "serious"), [("No", []), ("SQL injection in the search.", [True])])
def test_pr_agents_security_concerns_are_a_serious_finding(said, serious):
    review = {"review": {"key_issues_to_review": [], "security_concerns": said}}
    output = read(json.dumps(review))
    assert (output.kind, [each.is_serious for each in output.findings]) == ("findings", serious)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (json.dumps(ONE) + "\n" + json.dumps(OTHER), BOTH),
        ("app/cache.py:12 — important — No tenant\nweb/index.ts:40 — nit — Stale", BOTH),
        ("1. `app/cache.py:12-13` No tenant\n\n2. \x1b[31mweb/index.ts\x1b[0m:40:7: Stale", BOTH),
        ("```\napp/cache.py:12: No tenant\nweb/index.ts:40: Stale\n```", BOTH),
        ("- app/(shop)/[id]/my page.tsx:7 Slow.", ["app/(shop)/[id]/my page.tsx:7"]),
        ("[]", []),
        ('```json\n{"findings": []}\n```', []),
    ],
)
def test_text_in_an_exact_form(text, expected):
    assert places(text) == expected


def test_a_listed_finding_has_its_severity_and_role():
    first, second = read(
        "app/cache.py:12 [security] [P0] No tenant\nweb/index.ts:40 Error handling: none"
    ).findings
    assert (first.level, first.roles, first.text) == ("critical", ("security",), "No tenant")
    assert (second.level, second.text) == (None, "Error handling: none")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The change to app/cache.py adds a key, and looks right.", "free_text"),
        ("Checked and fine:\n- app/cache.py:12 has a tenant", "free_text"),
        ("app/cache.py:12 No tenant\nand it leaks too", "free_text"),
        ("### No tenant\n**File:** `app/cache.py:12`", "free_text"),
        ("| place | issue |\n|---|---|\n| app/cache.py:12 | No tenant |", "free_text"),
        ("/usr/lib/python3/json.py:12: DeprecationWarning: soon", "free_text"),
        (json.dumps([ONE]) + "\nAlso, web/index.ts goes stale.", "free_text"),
        ('{"verdict": "approve"}', "free_text"),
        ('{"findings": [], "summary": "But see app/cache.py:12."}', "free_text"),
        ('[{"wo": "app/cache.py", "was": "x"}]', "free_text"),
        (" \n", "unreadable"),
        ('[{"file": "app/cache.py:12", "issue": "cut of', "unreadable"),
        pytest.param('[{"a":' * 100_000, "unreadable", id="deep"),
        pytest.param("app/cache.py:1 leaks\n" * 1001, "unreadable", id="many"),
        ('{"type": "result", "subtype": "success", "result": ""}', "unreadable"),
        ('{"type": "result", "subtype": "success", "result": "API Error: 400 no"}', "error"),
        ('{"type": "thread.started"}\n{"type": "turn.failed", "error": {"message": "no"}}', "error"),
        ('{"error": {"message": "quota"}}', "error"),
    ],
)
def test_what_is_in_doubt_is_no_clean_review(text, kind):
    assert read(text)[:2] == (kind, ())


def test_a_sign_off_does_not_hide_the_review_before_it():
    def message(text):
        return json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": text}})

    events = ['{"type": "thread.started"}', message(json.dumps([ONE])), message("Done, thanks.")]
    assert places("\n".join([*events, '{"type": "turn.completed"}'])) == BOTH[:1]


def test_only_the_real_reviews_in_json_are_read_by_rule(shared):
    labels = json.loads((shared / "review-texts/labels.json").read_text())
    for review in labels:
        text = (shared / "review-texts" / review["name"]).read_text()
        output = read_output(text, OutputContext(lambda _: True))
        expected = ("findings", len(review["findings"])) if ".json" in review["name"] else ("free_text", 0)
        assert (output.kind, len(output.findings)) == expected, review["name"]


KEYS = st.sampled_from(["findings", "file", "line", "issue", "type", "result", "item", "part", "sessionID"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["result", "text", "item.completed", "a:1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)
PIECES = ["- ", "  ", "### ", "\n", "```", "app/cache.py", ":12", "Line 3", "**", "x", "[", "{"]


@given(VALUES.map(json.dumps) | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_output_is_read_or_explained(text):
    output = read(text)
    assert bool(output.why) == (output.kind in ("unreadable", "error"))


@pytest.mark.parametrize("roles", [["Logic", "perf"], "Logic, perf"])
def test_a_finding_may_have_several_roles(roles):
    assert read(json.dumps([ONE | {"roles": roles}])).findings[0].roles == ("logic", "perf")


FAILURES = [
    {"status": "failed", "message": "Could not fetch the diff"},
    {"State": "TIMED_OUT"},
    {"success": False},
    {"ok": False},
    {"errors": ["Could not fetch the diff"]},
]


@pytest.mark.parametrize("said", FAILURES)
def test_json_that_says_it_failed_is_no_clean_review_but_may_fail_a_change_for_a_finding(said):
    assert read(json.dumps(said | {"findings": []})).kind == "error"
    assert places(json.dumps(said | {"findings": [ONE]})) == ["app/cache.py:12"]


@pytest.mark.parametrize(("successful", "kind"), [(True, "findings"), (False, "error")])
def test_an_empty_sarif_run_is_clean_only_if_it_was_successful(successful, kind):
    run = {"invocations": [{"executionSuccessful": successful}], "results": []}
    assert read(json.dumps({"version": "2.1.0", "runs": [run]})).kind == kind


def test_json_that_says_it_passed_is_a_clean_review():
    said = {"status": "passed", "success": True, "errors": [], "error": None, "findings": []}
    assert read(json.dumps(said))[:2] == ("findings", ())


@pytest.mark.parametrize(
    ("body", "level"),
    [
        ("**Critical**: the key has no tenant.", "critical"),
        ("[security] [High] The key has no tenant.", "high"),
        ("![medium](https://img.example/a.svg)\n\nThe key has no tenant.", "medium"),
        ("The key has no tenant.\nSeverity: low", "low"),
        ("\U0001f534 The key has no tenant.", "high"),
        ("The catch (error) block hides that the key has no tenant.", None),
        ("Error handling: the key has no tenant.", None),
    ],
)
def test_a_label_that_starts_a_findings_text_rates_it_unless_a_key_does(body, level):
    row = {"path": "app/cache.py", "line": 12, "body": body}
    assert read(json.dumps([row])).findings[0].level == level
    for key in ("severity", "severityLevel"):
        assert read(json.dumps([row | {key: "nit"}])).findings[0].level == "low"


@pytest.mark.parametrize(
    "value",
    [
        {"errors": [{"file": "app/cache.py", "line": 12, "message": "No tenant."}], "warnings": []},
        {"status": "failed", "body": "app/cache.py:12 has no tenant.", "comments": []},
    ],
)
def test_json_that_fails_a_change_for_findings_in_an_unknown_form_goes_to_the_reader(value):
    assert read(json.dumps(value)).kind == "free_text"


@pytest.mark.parametrize(
    ("more", "level"),
    [
        ({"impact": "High"}, "high"),
        ({"risk_level": "critical"}, "critical"),
        ({"impact": "Critical data is lost.", "importance": "low"}, "low"),
        ({"impact": "high", "severity": "low"}, "low"),
        ({"impact": "High load makes it fail."}, None),
    ],
)
def test_a_rating_alone_counts_under_other_keys_too(more, level):
    row = {"path": "app/cache.py", "line": 12, "issue": "The key has no tenant."}
    assert read(json.dumps([row | more])).findings[0].level == level
