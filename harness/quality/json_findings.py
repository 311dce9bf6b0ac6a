"""All the findings of a JSON document, where a rule can be sure of them.

A list is known by its name. One that is named for findings is read, and one that is named for something else,
such as `passed` or `skills`, is not. Under any other name, entries that might be findings put the whole
document in doubt, and a model reads it.
"""

import re
from typing import Any, Literal, NamedTuple

from msgspec import structs

from harness.quality.comment_text import as_comment
from harness.quality.findings import BotFinding
from harness.quality.json_finding import (
    NAMES_A_DEFECT,
    JsonFields,
    fields_of,
    finding_of,
    is_withdrawn,
    may_only_describe,
)
from harness.quality.severity import level_of

_ListKind = Literal["findings", "results", "other", "unknown"]

_FOR_FINDINGS_WORDS = """
    finding issue comment problem bug defect vulnerability vulnerabilitie violation diagnostic annotation
    suggestion concern observation risk smell flaw remark feedback recommendation improvement
"""
_FOR_FINDINGS = frozenset(_FOR_FINDINGS_WORDS.split())
_FOR_ANYTHING = frozenset(("result", "review", "item", "run", "data", "reviewer", "agent", "role", "output"))
_FOR_OTHER_THINGS_WORDS = """
    summary summarie walkthrough skill tool rule artifact invocation usage coverage suppressed dismissed
    rejected refuted filtered dropped discarded ignored skipped false duplicate resolved fixed addressed
    passed passing pass ok good fine checked strength praise positive highlight processing
"""
_FOR_OTHER_THINGS = frozenset(_FOR_OTHER_THINGS_WORDS.split())
_WORD = re.compile(r"[Pp]\d|[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LOOKS_LIKE_A_PATH = re.compile(r"/|\.\w+$")
_DEPTH = 8


class NotExact(ValueError):
    """No rule can be sure what the findings are."""


class _Around(NamedTuple):
    """What the keys and objects around a list say of its entries."""

    kind: _ListKind = "results"
    file: str | None = None
    severity: str = ""
    roles: tuple[str, ...] = ()
    depth: int = 0


def findings_in_json(value: Any) -> list[BotFinding]:
    """Raises NotExact, also for a document that has no list of findings, not even an empty one."""
    found = [] if value in ([], {"results": []}) else _within(value, _Around())
    if found is None:
        raise NotExact
    return list(map(as_comment, found))


def _within(value: Any, around: _Around) -> list[BotFinding] | None:
    """None if it holds no list of findings."""
    if around.kind == "other" or not isinstance(value, dict | list):
        return None
    if around.depth > _DEPTH:
        raise NotExact
    if not value:
        return [] if around.kind == "findings" else None
    around = around._replace(depth=around.depth + 1)
    if isinstance(value, dict):
        return _in_object(value, around)
    return _joined([_entry(each, around) for each in value])


def _entry(value: Any, around: _Around) -> list[BotFinding] | None:
    if isinstance(value, str) and around.kind == "findings":
        return [_placed(BotFinding(text=value.strip()), around)] if value.strip() else []
    found = _within(value, around)
    if found is None and around.kind == "findings":
        raise NotExact
    return found


def _in_object(item: dict[str, Any], around: _Around) -> list[BotFinding] | None:
    fields = _own_fields(item)
    own = _placed(finding_of(fields), around)
    if own.text and own.file and (own.line is not None or not may_only_describe(fields)):
        return _as_finding(item, around)
    if "runs" in item and "version" in item:  # SARIF, whose `results` may be empty
        return _in_sarif(item["runs"], around)
    inside = around._replace(file=own.file, severity=own.severity, roles=own.roles)
    lists = _joined([_within(value, _under(key, inside)) for key, value in item.items()])
    if lists is not None:
        return lists
    return _as_finding(item, around) if own.text else None


def _as_finding(item: dict[str, Any], around: _Around) -> list[BotFinding] | None:
    fields = fields_of(item)
    finding = _placed(finding_of(fields), around)
    if around.kind != "findings" and not finding.file:
        if around.kind == "unknown" and finding.level:
            raise NotExact
        return None
    if is_withdrawn(item):
        return []
    is_plain = finding.severity or not fields.keys().isdisjoint(NAMES_A_DEFECT)
    is_placed = finding.line is not None or not may_only_describe(fields)
    if around.kind == "findings" or is_plain or (around.kind == "results" and is_placed):
        return [finding]
    if is_placed:
        raise NotExact
    return None  # what changed in a file


def _in_sarif(runs: Any, around: _Around) -> list[BotFinding]:
    if not (isinstance(runs, list) and runs and all(isinstance(run, dict) for run in runs)):
        raise NotExact
    lists = [run.get("results") for run in runs]
    if not all(isinstance(results, list) for results in lists):  # the tool did not finish
        raise NotExact
    return _within(lists, around._replace(kind="findings")) or []


def _own_fields(item: dict[str, Any]) -> JsonFields:
    """With a text or a place that is nested, but without those of the findings in its lists."""
    return fields_of({key: value for key, value in item.items() if not _holds_findings(key, value)})


def _holds_findings(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return _kind_of(key) != "unknown"
    is_table = isinstance(value, list) and bool(value) and isinstance(value[0], dict)
    return is_table and (_kind_of(key) != "unknown" or bool(finding_of(fields_of(value[0])).text))


def _under(key: str, around: _Around) -> _Around:
    if _LOOKS_LIKE_A_PATH.search(key):
        return around._replace(file=key)
    kind = _kind_of(key)
    if (
        kind != "other"
        and level_of(" ".join(_words(key)))
        and key.lower() not in ("error", "errors", "notes")
    ):
        return around._replace(kind="findings", severity=" ".join(_words(key)).removesuffix("s"))
    return around._replace(kind=kind)


def _kind_of(key: str) -> _ListKind:
    words = {word.removesuffix("s") for word in _words(key)} | set(_words(key))
    if words & _FOR_OTHER_THINGS:
        return "other"
    if words & _FOR_FINDINGS:
        return "findings"
    return "results" if words & _FOR_ANYTHING else "unknown"


def _words(key: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(key)]


def _placed(finding: BotFinding, around: _Around) -> BotFinding:
    return structs.replace(
        finding,
        file=finding.file or around.file,
        severity=finding.severity or around.severity,
        roles=finding.roles or around.roles,
    )


def _joined(lists: list[list[BotFinding] | None]) -> list[BotFinding] | None:
    found = [each for each in lists if each is not None]
    return [finding for each in found for finding in each] if found else None
