"""A small change to review, and what a model must say for each real bot to report its findings."""

import json
from pathlib import Path
from typing import NamedTuple

from tests.support import commit, git, write

BEFORE = "def mean(values):\n    if not values:\n        return 0\n    return sum(values) / len(values)\n"
AFTER = "def mean(values):\n    return sum(values) / len(values)\n"


class Finding(NamedTuple):
    file: str
    line: int
    title: str
    body: str


EMPTY_LIST = Finding("app.py", 2, "An empty list divides by zero", "mean([]) now raises ZeroDivisionError.")


def small_change():
    """Make `repo`, with one commit after `main` checked out, and its diff in `change.diff` beside it."""
    commit({"app.py": BEFORE})
    git("checkout", "-q", "-b", "change")
    commit({"app.py": AFTER}, at=60)
    write("change.diff", git("diff", "main"))
    return Path("repo").resolve()


def for_claude(findings):
    rows = [
        {"file": f.file, "line": f.line, "summary": f.title, "failure_scenario": f.body} for f in findings
    ]
    return f"```json\n{json.dumps(rows)}\n```"


def for_codex(findings, checkout):
    rows = [
        {
            "title": f"[P1] {f.title}",
            "body": f.body,
            "confidence_score": 0.9,
            "priority": 1,
            "code_location": {
                "absolute_file_path": f"{checkout}/{f.file}",
                "line_range": {"start": f.line, "end": f.line},
            },
        }
        for f in findings
    ]
    verdict = "patch is incorrect" if findings else "patch is correct"
    overall = {
        "overall_correctness": verdict,
        "overall_explanation": f"The {verdict}.",
        "overall_confidence_score": 0.9,
    }
    return json.dumps({"findings": rows} | overall)


def for_pr_agent(findings):
    rows = [
        {
            "relevant_file": f.file,
            "issue_header": f.title,
            "issue_content": f.body,
            "start_line": f.line,
            "end_line": f.line,
        }
        for f in findings
    ]
    return json.dumps(
        {"review": {"key_issues_to_review": rows, "security_concerns": "No"}}
    )  # JSON is YAML too


def for_gito(findings):
    rows = [
        {"title": f.title, "details": f.body, "tags": ["bug"], "severity": 2, "confidence": 1}
        | {"affected_lines": [{"start_line": f.line, "end_line": f.line}]}
        for f in findings
    ]
    return json.dumps(rows)


def is_reading(call):
    """Whether it is compare's own request to read a review."""
    return "first_line" in json.dumps(call.body)


def in_prose(findings):
    """For Gemini CLI and OpenCode, which pass the model's text on."""
    return (
        "\n".join(f"- {f.file}:{f.line}: {f.title}. {f.body}" for f in findings) or "The change looks right."
    )
