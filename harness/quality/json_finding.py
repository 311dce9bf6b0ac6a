"""One finding from a JSON object, under the key names that bots commonly use.

Keys are compared in lower case and without separators, so `startLine` is `start_line`.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from harness.quality.findings import BotFinding
from harness.quality.severity import is_only_a_rating

JsonFields = dict[str, Any]  # an object's values by their plain keys, with those of the objects inside it

NAMES_A_DEFECT = ("issue", "finding", "problem", "bug", "concern", "defect", "violation", "issuecontent")
# Beside a file alone, these may only say what changed there. With no file, they may be about the review.
_MAY_ONLY_DESCRIBE = ("title", "summary", "onesentencesummary", "description", "note", "reason")
_TEXTS = (
    *("title", "issueheader", "summary", "onesentencesummary", *NAMES_A_DEFECT, "message", "msg"),
    *("description", "body", "comment", "text", "content", "suggestioncontent", "detail", "details"),
    *("explanation", "rationale", "failurescenario", "note", "reason"),
)
_FILES = (
    *("file", "path", "filepath", "filename", "relevantfile", "absolutefilepath", "relativepath", "newpath"),
    *("uri", "location", "files"),
)
_LINES = (
    *("line", "startline", "linestart", "linenumber", "lineno", "newline", "lines", "linerange", "start"),
    "relevantlinesstart",
)
_LAST_LINES = ("endline", "lineend", "end", "relevantlinesend")
_SEVERITIES = ("severity", "severitylevel", "priority", "level")
# These may hold a sentence, so they count only where they hold a rating alone.
_MAY_RATE = ("impact", "risk", "risklevel", "importance", "criticality", "rating")
_ROLES = ("role", "roles", "reviewer", "reviewers", "agent", "agents")
# What a finding holds under these is about other places, or is the code to put in its place.
_NOT_ITS_OWN = ("suggestions", "fixes", "relatedlocations", "codeflows", "replies", "suppressions")

_SET_WHEN_WITHDRAWN = (
    "suppressed",
    "dismissed",
    "falsepositive",
    "isfalsepositive",
    "ignored",
    "passed",
    "ok",
)
_CLEARED_WHEN_WITHDRAWN = ("valid", "isvalid", "confirmed", "isreal", "isbug", "isissue")
_STATES = ("status", "state", "verdict", "result", "outcome", "kind", "type", "category", "baselinestate")
_WITHDRAWN_WORDS = """
    pass passed ok good fine notapplicable informational absent skipped suppressed dismissed rejected
    refuted falsepositive invalid praise positive strength compliment
"""
_WITHDRAWN = frozenset(_WITHDRAWN_WORDS.split())
_DEPTH = 4
_FILE_AND_LINE = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:-L?(\d{1,9})|:\d+)?")
_NUMBER = re.compile(r"\d{1,9}")


@lru_cache(maxsize=10_000)
def plain_key(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def fields_of(item: dict[str, Any], depth: int = 0) -> JsonFields:
    """A place is often nested, as in SARIF. An outer key comes before an inner one of the same name."""
    outer: JsonFields = {}
    inner: JsonFields = {}
    for key, value in item.items():
        nested = value[0] if type(value) is list and value else value
        if type(nested) is not dict or plain_key(key) in _NOT_ITS_OWN:
            outer[plain_key(key)] = value
        elif depth < _DEPTH:
            inner = fields_of(nested, depth + 1) | inner
    return inner | outer if inner else outer


def finding_of(fields: JsonFields) -> BotFinding:
    """It may have no text, and no place."""
    keys = _keys_among(tuple(fields))
    file = next((names[0] for key in keys[_FILES] if (names := _texts(fields[key]))), None)
    lines = _numbers(fields, keys[_LINES]) + _numbers(fields, keys[_LAST_LINES])
    if file and (cited := _FILE_AND_LINE.fullmatch(file)):
        file, lines = cited[1], [int(number) for number in cited.groups()[1:] if number]
    texts = [fields[key].strip() for key in keys[_TEXTS] if type(fields[key]) is str]
    return BotFinding(
        text="\n".join(dict.fromkeys(filter(None, texts))),
        file=file,
        line=min(lines, default=None),
        last_line=max(lines, default=None),
        side="old" if str(fields.get("side")).strip().lower() in ("old", "left") else "new",
        severity=_rating(fields, keys),
        roles=tuple(dict.fromkeys(role.lower() for key in keys[_ROLES] for role in _names(fields[key]))),
    )


def may_only_describe(fields: JsonFields) -> bool:
    return all(key in _MAY_ONLY_DESCRIBE for key in _TEXTS if key in fields)


def is_withdrawn(item: dict[str, Any]) -> bool:
    """A check that passed, praise, or a finding that the bot itself suppressed."""
    for key, value in item.items():
        key = plain_key(key)
        if value is True and key in _SET_WHEN_WITHDRAWN:
            return True
        if value is False and key in _CLEARED_WHEN_WITHDRAWN:
            return True
        if type(value) is str and (key in _STATES or key in _SEVERITIES) and plain_key(value) in _WITHDRAWN:
            return True
        if key == "suppressions" and type(value) is list and any(map(_is_in_force, value)):
            return True
    return False


def _is_in_force(suppression: Any) -> bool:
    """SARIF's may still be under review, or have been rejected."""
    return not isinstance(suppression, dict) or suppression.get("status") in (None, "accepted")


@lru_cache(maxsize=1_000)
def _keys_among(present: tuple[str, ...]) -> dict[tuple[str, ...], list[str]]:
    """A file's rows have the same few keys, so these are looked for once."""
    kinds = (_TEXTS, _FILES, _LINES, _LAST_LINES, _SEVERITIES, _MAY_RATE, _ROLES)
    return {kind: [key for key in kind if key in present] for kind in kinds}


def _texts(value: Any) -> list[str]:
    values = value if type(value) is list else [value]
    return [each.strip() for each in values if type(each) is str and each.strip()]


def _names(value: Any) -> list[str]:
    """A list of them, or one text with commas."""
    return [name for text in _texts(value) for name in _texts(text.split(","))]


def _rating(fields: JsonFields, keys: dict[tuple[str, ...], list[str]]) -> str:
    for key in keys[_SEVERITIES]:
        if (value := fields[key]) is not None:
            return f"P{value}" if key == "priority" and type(value) is int else str(value).strip()
    others = (text for key in keys[_MAY_RATE] for text in _texts(fields[key]))
    return next(filter(is_only_a_rating, others), "")


def _numbers(fields: JsonFields, keys: Iterable[str]) -> list[int]:
    given = (str(fields[key]).removesuffix(".0") for key in keys if fields[key] is not None)
    return [int(number) for text in given for number in _NUMBER.findall(text)[:2]]
