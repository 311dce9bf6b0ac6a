"""What a file holds that may have cost money, and is not a call that can be read."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from harness.logs.fields import INPUT_RULE
from harness.logs.files import Source
from harness.logs.rows import Remains

_NEITHER = (
    "its format is unknown: it is neither JSON nor a CSV with a header. If it holds indented JSON among a"
    " program's other output, keep only the JSON"
)


class Gap(NamedTuple):
    file: str
    line: int | None
    why: str


def lines_before(pieces: Sequence[Remains]) -> list[int]:
    """For each piece of a file, and then for its end."""
    return list(accumulate((remains.lines for remains in pieces), initial=0))


def is_log(source: Source, pieces: Sequence[Remains]) -> bool:
    """A folder also holds settings, notes and the like."""
    torn = source.name.endswith(".jsonl") and any(remains.damaged for remains in pieces)
    return source.named or torn or any(remains.known or remains.unknown for remains in pieces)


def find_gaps(source: Source, pieces: Sequence[Remains]) -> list[Gap]:
    """Each damaged line, but an unknown format only once."""
    placed = list(zip(lines_before(pieces), pieces, strict=False))
    damaged = [Gap(source.name, before + line, why) for before, rest in placed for line, why in rest.damaged]
    known = any(remains.known for remains in pieces)
    for before, remains in sorted(placed, key=lambda pair: not pair[1].unknown):
        if remains.first_unknown and (remains.unknown or not known):
            line, fields = remains.first_unknown
            why = f"its format is unknown. Map it, starting from: {fields} (use {INPUT_RULE})"
            return [Gap(source.name, before + line, why), *damaged]
    if len(damaged) > 1 and not known:
        return [Gap(source.name, None, _NEITHER)]
    return damaged
