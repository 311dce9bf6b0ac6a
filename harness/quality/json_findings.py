"""Findings in JSON, under the key names that bots commonly use."""

import re
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from harness.quality.findings import BotFinding

# Keys are compared in lower case and without separators, so `startLine` is `start_line`.
_LISTS = (
    *("findings", "issues", "comments", "keyissuestoreview", "reviewcomments", "inlinecomments", "problems"),
    *("bugs", "defects", "vulnerabilities", "violations", "diagnostics", "annotations", "suggestions"),
    *("codesuggestions", "results", "reviews", "items"),
)
_FILES = (
    *("file", "path", "filepath", "filename", "relevantfile", "absolutefilepath", "relativepath", "newpath"),
    *("uri", "location"),
)
_LINES = ("line", "startline", "linestart", "linenumber", "lineno", "newline", "lines", "linerange", "start")
_LAST_LINES = ("endline", "lineend", "end")
_TEXTS = (
    *("title", "issueheader", "summary", "onesentencesummary", "issue", "finding", "problem", "message"),
    *("description", "issuecontent", "body", "comment", "text", "content", "suggestioncontent", "detail"),
    *("details", "explanation", "failurescenario", "note", "reason"),
)
_SEVERITIES = ("severity", "priority", "level")
_DEPTH = 4
_FILE_AND_LINE = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:-L?(\d{1,9})|:\d+)?")
_NUMBER = re.compile(r"\d{1,9}")


class NotFindings(ValueError):
    """A list that should hold findings holds something else."""


def findings_in_json(value: Any, depth: int = 0) -> list[BotFinding] | None:
    """None if it holds no list of findings, not even an empty one."""
    if depth > _DEPTH:
        return None
    if isinstance(value, list):
        return [finding for item in value for finding in _item(item, depth + 1)]
    if not isinstance(value, dict):
        return None
    fields = {_plain(key): inner for key, inner in value.items()}
    lists = [fields[key] for key in _LISTS if isinstance(fields.get(key), list)]
    if not lists and _own_file(fields) and (single := _finding(value)) and single.text:
        return [single]
    if lists:
        return _inherited(findings_in_json(next(filter(None, lists), []), depth) or [], _own_file(fields))
    nested = [findings_in_json(inner, depth + 1) for inner in fields.values() if _may_hold_findings(inner)]
    found = [each for each in nested if each is not None]
    return [finding for each in found for finding in each] if found else None


def _item(item: Any, depth: int) -> list[BotFinding]:
    if isinstance(item, str):
        return [BotFinding(text=item.strip())] if item.strip() else []
    groups = isinstance(item, dict) and any(_plain(k) in _LISTS and _is_table(v) for k, v in item.items())
    if groups or isinstance(item, list):  # such as one entry for each file, or for each reviewer
        return findings_in_json(item, depth) or []
    if isinstance(item, dict) and (finding := _finding(item)):
        return [finding]
    if isinstance(item, dict) and (inner := findings_in_json(item, depth)) is not None:
        return inner
    raise NotFindings("its JSON has an entry with no `file` and no `issue`, nor another usual name for them")


def _finding(item: dict[str, Any]) -> BotFinding | None:
    fields = _flattened(item)
    file = _first_text(fields, _FILES)
    texts = (fields[key].strip() for key in _TEXTS if isinstance(fields.get(key), str))
    text = "\n".join(dict.fromkeys(filter(None, texts)))
    if not (file or text):
        return None
    lines = _numbers(fields, _LINES) + _numbers(fields, _LAST_LINES)
    if file and (cited := _FILE_AND_LINE.fullmatch(file)):
        file, lines = cited[1], [int(number) for number in cited.groups()[1:] if number]
    severity = next((fields[key] for key in _SEVERITIES if fields.get(key) is not None), "")
    return BotFinding(
        text=text,
        file=file,
        line=min(lines, default=None),
        last_line=max(lines, default=None),
        side="old" if str(fields.get("side")).lower() in ("old", "left") else "new",
        severity=f"P{severity}"
        if isinstance(severity, int) and "priority" in fields
        else str(severity).strip(),
    )


def _flattened(item: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """A place is often nested, as in SARIF. An outer key comes before an inner one of the same name."""
    outer: dict[str, Any] = {}
    inner: dict[str, Any] = {}
    for key, value in item.items():
        nested = value[0] if _is_table(value) else value
        if not isinstance(nested, dict):
            outer[_plain(key)] = value
        elif depth < _DEPTH:
            inner = _flattened(nested, depth + 1) | inner
    return inner | outer


def _inherited(findings: list[BotFinding], file: str | None) -> list[BotFinding]:
    return [replace(finding, file=finding.file or file) for finding in findings]


def _own_file(fields: dict[str, Any]) -> str | None:
    return _first_text(fields, _FILES)


def _first_text(fields: dict[str, Any], keys: Iterable[str]) -> str | None:
    return next((fields[key].strip() for key in keys if isinstance(fields.get(key), str)), None) or None


def _numbers(fields: dict[str, Any], keys: Iterable[str]) -> list[int]:
    given = (str(fields[key]).removesuffix(".0") for key in keys if fields.get(key) is not None)
    return [int(number) for text in given for number in _NUMBER.findall(text)[:2]]


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _may_hold_findings(value: Any) -> bool:
    """An object, or a list under some other name whose first entry is plainly a finding or holds some."""
    if not _is_table(value):
        return isinstance(value, dict)
    first = _finding(value[0])
    return bool(first and first.file and first.text) or any(_plain(key) in _LISTS for key in value[0])


def _plain(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")
