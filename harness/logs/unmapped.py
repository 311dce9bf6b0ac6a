"""The counts of tokens that a user's mapping leaves out, without which its total would be wrong."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from harness.logs.fields import COUNTS, WRAPPERS
from harness.logs.suggest import LONG, NOT_TOKENS, REASONING, is_beside_output, leaves, whole_number, words

# A key counts tokens if it says so, or names a kind of token and nothing else: `read`, not `files_read`.
_TOKENS = re.compile(
    r"tok(?:ens?|s)?(?![a-z])|(?:^|\.)(?:(?:cached?|reads?|writes?|written|creation|hits?|ephemeral|fresh"
    r"|uncached|input|prompt|output|completion|reasoning|thinking|thoughts?|long|1hr?|5m(?:in)?)[_ -]?)+$"
)


def token_counts(row: Mapping[str, Any]) -> dict[str, int]:
    """By path, for the keys that plainly count tokens. A 1 is more likely a flag, and is read as 0."""
    counts = {}
    for path, value in leaves(row, ""):
        count = 0 if value in (None, "") else whole_number(value)
        if count is not None and _TOKENS.search(words(path)) and not NOT_TOKENS.search(words(path)):
            counts[path] = count if count > 1 else 0
    return counts


def left_out(rows: Sequence[Mapping[str, Any]], fields: Mapping[str, str]) -> list[str]:
    """The keys of these rows that count tokens which the mapped ones may not hold."""
    named = {path.lower() for paths in fields.values() for path in paths.split("+")}
    samples = [(token_counts(row), _mapped_counts(row, fields)) for row in rows]
    keys = {key for counts, _ in samples for key in counts if counts[key] and not _spellings(key) & named}
    return sorted(
        key
        for key in keys
        if not _is_held(key, [(counts[key], mapped) for counts, mapped in samples if counts.get(key)])
    )


def _spellings(path: str) -> set[str]:
    """A mapping may leave out the key that wraps a reply."""
    return {path.lower().removeprefix(f"{wrapper}.") for wrapper in WRAPPERS}


def _mapped_counts(row: Mapping[str, Any], fields: Mapping[str, str]) -> dict[str, int]:
    values = {name: whole_number(value) for path, value in leaves(row, "") for name in _spellings(path)}
    return {
        name: sum(values.get(path) or 0 for path in fields[name].lower().split("+"))
        for name in COUNTS
        if name in fields
    }


def _is_held(key: str, rows: Sequence[tuple[int, Mapping[str, int]]]) -> bool:
    """It is reasoning within the output, a sum of mapped counts, or the uncached part of the prompt."""
    if re.search(REASONING, words(key)):
        return not is_beside_output(key, [{**mapped, "reasoning": count} for count, mapped in rows])
    if re.search(LONG, words(key)):
        return all(count == mapped.get("write_long") for count, mapped in rows)
    return all(count in _sums(mapped) for count, mapped in rows)


def _sums(mapped: Mapping[str, int]) -> set[int]:
    sums = {sum(some) for size in range(len(mapped)) for some in combinations(mapped.values(), size + 1)}
    return sums | {mapped.get("prompt", 0) - part for part in sums}
