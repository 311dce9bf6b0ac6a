"""What a file holds that may have cost money, and is not a call that can be read."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from harness.logs.fields import INPUT_RULE
from harness.logs.files import Source
from harness.logs.rows import PartContents

_NEITHER = (
    "its format is unknown: it is neither JSON nor a CSV with a header. If it holds indented JSON among a"
    " program's other output, keep only the JSON"
)


class Gap(NamedTuple):
    file: str
    line: int | None
    why: str


def lines_before(file_parts: Sequence[PartContents]) -> list[int]:
    """For each part of a file, and then for its end."""
    return list(accumulate((contents.lines for contents in file_parts), initial=0))


def is_log(source: Source, file_parts: Sequence[PartContents]) -> bool:
    """A folder also holds settings, notes and the like."""
    torn = source.name.endswith(".jsonl") and any(contents.damaged for contents in file_parts)
    return source.named or torn or any(contents.known or contents.unknown for contents in file_parts)


def find_gaps(source: Source, file_parts: Sequence[PartContents]) -> list[Gap]:
    """Each damaged line, but an unknown format only once."""
    placed = list(zip(lines_before(file_parts), file_parts, strict=False))
    damaged = [Gap(source.name, before + line, why) for before, rest in placed for line, why in rest.damaged]
    known = any(contents.known for contents in file_parts)
    for before, contents in sorted(placed, key=lambda pair: not pair[1].unknown):
        if contents.first_unknown and (contents.unknown or not known):
            line, fields = contents.first_unknown
            why = f"its format is unknown. Map it, starting from: {fields} (use {INPUT_RULE})"
            return [Gap(source.name, before + line, why), *damaged]
    if len(damaged) > 1 and not known:
        return [Gap(source.name, None, _NEITHER)]
    return damaged
