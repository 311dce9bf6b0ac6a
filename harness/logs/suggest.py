"""A `--field` mapping to start from, for rows that no reader knows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from harness.logs.fields import COUNTS
from harness.support.text import shorten
from harness.support.times import log_time

SAMPLE_ROWS = 50

# Words that give a key away, best first. A name that is tried earlier takes its key from the later ones.
_HINTS = {
    "write": "write creat",
    "read": "read cache hit",
    "prompt": "prompt input in sent",
    "output": "completion out answer generated received",
    "total": "total",
    "model": "model llm engine",
    "time": "timestamp date day when ts at time",
}
_NOT_TOKENS = re.compile(
    r"cost|price|usd|dollar|max|limit|budget|latency|duration|(?<![a-z])(?:ms|id)(?![a-z])"
)
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_WHOLE = re.compile(r"\d+(?:[,.\s]\d{3})*")
_DEEPEST = 4


def suggest_fields(rows: Sequence[Mapping[str, Any]]) -> str:
    """Going by the names of their keys, and by whether the counts add up."""
    samples = [dict(_leaves(row, "")) for row in rows]
    values: dict[str, list[Any]] = {}
    for sample in samples:
        for path, value in sample.items():
            if value not in (None, ""):
                values.setdefault(path, []).append(value)
    found: dict[str, str] = {}
    for name, hints in _HINTS.items():
        paths = [
            path for path, seen in values.items() if path not in found.values() and _suits(name, path, seen)
        ]
        fitting = (path for hint in hints.split() for path in paths if _has_word(path, hint))
        if best := next(fitting, None):
            found[name] = best
    counts = [{name: _count(sample.get(path)) or 0 for name, path in found.items()} for sample in samples]
    if "prompt" in found and _leaves_cached_out(found, counts):
        found = {"fresh" if name == "prompt" else name: path for name, path in found.items()}
    found.pop("total", None)
    wanted = {"fresh" if "fresh" in found else "prompt": "KEY", "output": "KEY"} | found
    ordered = sorted(wanted.items(), key=lambda pair: pair[0] != "model")
    flags = " ".join(f"--field {name}={_quoted(path)}" for name, path in ordered)
    return flags if "model" in found else f"--model NAME {flags}"


def _suits(name: str, path: str, values: Sequence[Any]) -> bool:
    if name == "time":
        return all(map(log_time, values))
    if name in (*COUNTS, "total"):
        return not _NOT_TOKENS.search(_words(path)) and all(_count(value) is not None for value in values)
    return all(isinstance(value, str) and re.search("[a-z]", value, re.IGNORECASE) for value in values)


def _leaves_cached_out(found: Mapping[str, str], rows: Sequence[Mapping[str, int]]) -> bool:
    """Anthropic's names say so. So does a cache count above the input, or a total that adds the two."""
    if found.get("read", "").lower().endswith(("cache_read_input_tokens", "cachereadinputtokens")):
        return "prompt" not in found["prompt"].lower()
    for row in rows:
        cached = row.get("read", 0) + row.get("write", 0)
        if cached > row["prompt"] or (
            cached and row.get("total") == row["prompt"] + cached + row.get("output", 0)
        ):
            return True
    return False


def _words(path: str) -> str:
    return _HUMP.sub("_", path).lower()


def _has_word(path: str, hint: str) -> bool:
    return bool(re.search(f"(?<![a-z]){hint}(?![a-z])" if len(hint) < 3 else hint, _words(path)))


def _quoted(path: str) -> str:
    from shlex import quote

    return quote(shorten(path, 80))


def _count(value: Any) -> int | None:
    if isinstance(value, str) and len(value) < 20 and _WHOLE.fullmatch(value.strip()):
        return int(re.sub(r"\D", "", value))
    return value if type(value) is int else None


def _leaves(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, str) and value.startswith('{"'):
            with suppress(msgspec.DecodeError, RecursionError):
                value = msgspec.json.decode(value)
        if isinstance(value, dict) and prefix.count(".") < _DEEPEST:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
