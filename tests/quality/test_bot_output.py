import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.quality.bot_output import read_output
from harness.quality.findings import prepared

PATHS = {"app/cache.py", "app/api/index.ts", "web/index.ts", "app/(shop)/[id]/my page.tsx", "Makefile"}
ONE = {"file": "app/cache.py", "line": 12, "issue": "The key has no tenant."}


def places(text, paths=PATHS):
    output = read_output(text, paths)
    assert output.kind == "findings", output
    return [finding.place for finding in prepared(output.findings, paths)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("claude-code.code-review.json", "empty key list"),
        ("claude-code.json-schema.json", "IndexError"),
        ("codex.exec-review.jsonl", "IndexError"),
        ("codex.review.txt", "IndexError"),
        ("gemini.json", "may be empty"),
        ("pr-agent.json-output.json", "IndexError"),
    ],
)
def test_what_real_bots_printed(shared, name, words):
    text, path = (shared / "findings/outputs" / name).read_text(), "src/itsdangerous/signer.py"
    assert places(text, {path}) == [f"{path}:42"]
    assert words in read_output(text, {path}).findings[0].text


def test_a_real_bot_that_ran_out_of_budget_failed(shared):
    output = read_output((shared / "findings/outputs/claude-code.budget-stop.json").read_text(), PATHS)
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
@pytest.mark.parametrize("form", ["{}", "Reviewing...\n{}\nDone.", "Here it is:\n```json\n{}\n```"])
def test_json_under_the_usual_names(value, form):
    text = form.format(json.dumps(value, indent=1))
    assert places(text) == ["app/cache.py:12"]
    assert "tenant" in read_output(text, PATHS).findings[0].text


BOTH = ["app/cache.py:12", "web/index.ts:40"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (json.dumps(ONE) + "\n" + json.dumps(ONE | {"file": "web/index.ts", "line": 40}), BOTH),
        ("app/cache.py:12 — important — No tenant\nweb/index.ts:40 — nit — Stale", BOTH),
        ("[P1] app/cache.py:12 No tenant\n\x1b[31mweb/index.ts\x1b[0m:40 Stale", BOTH),
        (
            "- [P1] No tenant — /w/app/cache.py:12-13\n  As web/index.ts:9 shows.\n- Stale, web/index.ts:40",
            BOTH,
        ),
        ("1. **No tenant**\n   In `cache.py` line 12, ...\n2. **Stale**\n   - Where: web/index.ts#L40", BOTH),
        ("- High\n  - app/cache.py:12 No tenant\n  - web/index.ts:40 Stale", BOTH),
        (
            "## Bugs\n### No tenant\n**File:** `app/cache.py:12`\n\nIt leaks.\n### Stale\nweb/index.ts:40",
            BOTH,
        ),
        (
            "### No tenant\n- File: app/cache.py\n- Line: 12\n### Stale\n- File: web/index.ts\n- Line: 40",
            BOTH,
        ),
        ("### app/cache.py\n- Line 12: no tenant\n### web/index.ts\nL40: stale", BOTH),
        ("| place | issue |\n|---|---|\n| app/cache.py:12 | No tenant |\n| web/index.ts:40 | Stale |", BOTH),
        ("```\napp/cache.py:12: No tenant\nweb/index.ts:40: Stale\n```", BOTH),
        ('- app/cache.py:12 No tenant in\n```json\n{"key": ...\nweb/index.ts:3\n```', BOTH[:1]),
        ('- app/cache.py:12 It returns\n```json\n["a", "b"]\n```', BOTH[:1]),
        ("- `Makefile`: the target is not phony", ["Makefile"]),
        ("Slow, in app/(shop)/[id]/my page.tsx:7.", ["app/(shop)/[id]/my page.tsx:7"]),
        ("[]", []),
        ('```json\n{"findings": []}\n```', []),
    ],
)
def test_text_as_bots_lay_it_out(text, expected):
    assert places(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "### [P1] No tenant\n**File:** `app/cache.py:12`\n\nIt leaks.\n### Stale\nweb/index.ts:40",
        "**1. [P1] No tenant** (`app/cache.py:12`)\n\nIt leaks.\n\n**2. Stale** - web/index.ts:40",
    ],
)
def test_a_finding_has_its_title_its_body_and_its_severity(text):
    first, second = read_output(text, PATHS).findings
    assert ("No tenant" in first.text, "It leaks" in first.text, "Stale" in first.text) == (True, True, False)
    assert (first.severity, second.severity) == ("P1", "")


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The change to app/cache.py adds a key, and looks right.", "prose"),
        ("app/cache.py adds a key, and looks right.", "prose"),
        ("## Files reviewed\n- app/cache.py\n\nNo issues.", "prose"),
        ("index.ts:3 is ambiguous, and lib/other.py:3 and vendor/app/cache.py:3 are outside.", "prose"),
        ("(none)", "prose"),
        ('{"verdict": "approve"}', "prose"),
        (" \n", "unreadable"),
        ('[{"file": "app/cache.py:12", "issue": "cut of', "unreadable"),
        ('Here:\n```json\n{"findings": [\n{"file": "app/cache.py", "issue": "x"},\n{"fi', "unreadable"),
        ('[{"wo": "app/cache.py", "was": "x"}]', "unreadable"),
        pytest.param('[{"a":' * 100_000, "unreadable", id="deep"),
        pytest.param("app/cache.py:1 x\n" * 1001, "unreadable", id="many"),
        ('{"type": "result", "subtype": "success", "result": ""}', "unreadable"),
        ('{"type": "result", "subtype": "success", "result": "API Error: 400 no"}', "error"),
        ('{"type": "thread.started"}\n{"type": "turn.failed", "error": {"message": "no"}}', "error"),
        ('{"error": {"message": "quota"}}', "error"),
    ],
)
def test_clean_and_failed_reviews_are_told_apart(text, kind):
    assert read_output(text, PATHS)[:2] == (kind, ())


KEYS = st.sampled_from(["findings", "file", "line", "issue", "type", "result", "item", "part", "sessionID"])
VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(["result", "text", "item.completed", "a:1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)
PIECES = ["- ", "  ", "### ", "\n", "```", "app/cache.py", ":12", "Line 3", "**", "x", "[", "{"]


@given(VALUES.map(json.dumps) | st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_output_is_read_or_explained(text):
    output = read_output(text, PATHS)
    assert bool(output.why) == (output.kind in ("unreadable", "error"))
