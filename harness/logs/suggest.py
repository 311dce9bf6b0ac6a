"""A `--field` mapping to start from, for rows that no reader knows."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from harness.logs.fields import COUNTS, FIELDS
from harness.support.text import shorten
from harness.support.times import log_time

SAMPLE_ROWS = 50

LONG = r"(?:writ|creat|cache|ephemeral).*(?:1_?h|60_?m|hour|long)|1_?h.*(?:writ|creat|cache)"
_SHORT = r"(?:writ|creat|cache|ephemeral).*5_?m|5_?m.*(?:writ|creat|cache)"
REASONING = "reasoning|thought|think"
_LABEL = r"(?:^|\.)(?:%s)(?:[_ -]?(?:id|name|number))?$"
# Patterns that give a key away, best first. A name that is tried earlier takes its key from the later ones.
_HINTS = {
    "write_long": LONG,
    "write": f"{_SHORT} writ creat",
    "fresh": r"(?<![a-z])(?:fresh|(?:un|non?_?)cached|cache_miss_tok)",
    "reasoning": REASONING,
    "read": "read cache hit",
    "prompt": "prompt input in sent",
    "output": "completion out answer generated received",
    "total": "total",
    "model": "model llm engine",
    "time": "timestamp date day when ts at time",
}
_LABEL_HINTS = {
    "review": "review session thread trace run case pr|pull_request",
    "pr": "pr|pull_request",
    "role": "role",
    "agent": "agent reviewer",
}
_SPEAKERS = ("assistant", "user", "system", "tool")  # a message's role is not an agent's
NOT_TOKENS = re.compile(
    r"cost|price|usd|dollar|max|limit|budget|latency|duration|remaining|context|estimat|first_tok"
    r"|(?<![a-z])(?:ms|id|at|per|sec|seconds|time)(?![a-z])"
)
_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")
_WHOLE = re.compile(r"\d+(?:[,.\s]\d{3})*")
_DEEPEST = 4


def suggest_fields(rows: Sequence[Mapping[str, Any]]) -> str:
    """Going by the names of their keys, and by whether the counts add up."""
    samples = [dict(leaves(row, "")) for row in rows]
    found = _by_name(samples)
    counts = [
        {name: whole_number(sample.get(path)) or 0 for name, path in found.items()} for sample in samples
    ]
    if "fresh" in found:
        found.pop("prompt", None)
    elif "prompt" in found and _leaves_cached_out(found, counts):
        found = {"fresh" if name == "prompt" else name: path for name, path in found.items()}
    if "output" in found and "reasoning" in found and is_beside_output(found["reasoning"], counts):
        found["output"] += f"+{found['reasoning']}"
    may_hold_long = all(row.get("write", -1) >= row.get("write_long", 0) for row in counts)
    if may_hold_long and not _has_word(found.get("write", ""), _SHORT):
        found.pop("write_long", None)  # both would count those twice
    wanted = {"fresh" if "fresh" in found else "prompt": "KEY", "output": "KEY"} | found
    ordered = sorted(wanted.items(), key=lambda pair: pair[0] != "model")
    flags = " ".join(f"--field {name}={_quoted(path)}" for name, path in ordered if name in FIELDS)
    return flags if "model" in found else f"--model NAME {flags}"


def _by_name(samples: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    values: dict[str, list[Any]] = {}
    for sample in samples:
        for path, value in sample.items():
            if value not in (None, ""):
                values.setdefault(path, []).append(value)
    found: dict[str, str] = {}
    for name, hints in (_HINTS | _LABEL_HINTS).items():
        paths = [
            path for path, seen in values.items() if path not in found.values() and _suits(name, path, seen)
        ]
        patterns = [_LABEL % hint if name in _LABEL_HINTS else hint for hint in hints.split()]
        fitting = (path for pattern in patterns for path in paths if _has_word(path, pattern))
        if best := next(fitting, None):
            found[name] = best
    return found


def _suits(name: str, path: str, values: Sequence[Any]) -> bool:
    if name == "time":
        return all(map(log_time, values))
    if name in _LABEL_HINTS:
        return all(type(value) in (str, int) and value not in _SPEAKERS for value in values)
    if name in (*COUNTS, "total", "reasoning"):
        return not NOT_TOKENS.search(words(path)) and all(whole_number(value) is not None for value in values)
    return all(isinstance(value, str) and re.search("[a-z]", value, re.IGNORECASE) for value in values)


def _leaves_cached_out(found: Mapping[str, str], rows: Sequence[Mapping[str, int]]) -> bool:
    """Anthropic's names say so. So does a cache count above the input, or a total that adds the two."""
    if found.get("read", "").lower().endswith(("cache_read_input_tokens", "cachereadinputtokens")):
        return "prompt" not in found["prompt"].lower()
    for row in rows:
        cached = _cached(row)
        if cached > row["prompt"] or (
            cached and row.get("total") == row["prompt"] + cached + row.get("output", 0)
        ):
            return True
    return False


def _cached(row: Mapping[str, int]) -> int:
    return sum(row.get(name, 0) for name in ("read", "write", "write_long"))


def is_beside_output(reasoning: str, rows: Sequence[Mapping[str, int]]) -> bool:
    """Gemini's name says so. So does more reasoning than output, or a total that adds the two."""
    for row in rows:
        given, rest = (
            row.get("prompt", row.get("fresh", 0)),
            row.get("total", 0) - row["output"] - row["reasoning"],
        )
        if row["reasoning"] > row["output"] or (row["reasoning"] and rest in (given, given + _cached(row))):
            return True
    return _has_word(reasoning, "thought")


def words(path: str) -> str:
    return _HUMP.sub("_", path).lower()


def _has_word(path: str, hint: str) -> bool:
    return bool(re.search(f"(?<![a-z]){hint}(?![a-z])" if len(hint) < 3 else hint, words(path)))


def _quoted(path: str) -> str:
    from shlex import quote

    return quote(shorten(path, 80))


def whole_number(value: Any) -> int | None:
    if isinstance(value, str | float):
        value = str(value).removesuffix(".0")  # as pandas saves a column that has an empty cell
    if isinstance(value, str) and len(value) < 20 and _WHOLE.fullmatch(value.strip()):
        return int(re.sub(r"\D", "", value))
    return value if type(value) is int else None


def leaves(node: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in node.items():
        if isinstance(value, str) and value.startswith('{"'):
            with suppress(msgspec.DecodeError, RecursionError):
                value = msgspec.json.decode(value)
        if isinstance(value, dict) and prefix.count(".") < _DEEPEST:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
