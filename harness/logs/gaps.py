"""What a file holds that may have cost money, and is not a call that can be read."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from shlex import quote
from typing import NamedTuple

from msgspec import Struct

from harness.logs.attempts import Attempts
from harness.logs.fields import COUNTS, INPUT_RULE
from harness.logs.files import FilePart
from harness.support.text import shorten

OTHER_OUTPUT = "it is not JSON. If it is a program's other output, remove it"
_NEITHER = (
    "its format is unknown: it is neither JSON nor a CSV with a header. If it holds indented JSON among a"
    " program's other output, keep only the JSON"
)


class Gap(NamedTuple):
    file: str
    line: int | None
    why: str
    calls: int | None = None  # about how many it stands for; None: nothing says
    add: str | None = None  # the file that would close it
    at: float | None = None  # when its calls were made, where some row tells

    @property
    def told(self) -> str:
        return f"{self.why}. Add {self.add}" if self.add else self.why


class Page(NamedTuple):
    """One page of an API's listing."""

    line: int
    listing: tuple[object, ...]  # equal for the pages of one
    number: int | None  # None where a cursor leads to the next
    pages: int | None
    rows: int
    is_last: bool


class PartContents(Struct):
    """What a part of a file held besides calls. Its lines count from its own start."""

    file_part: FilePart
    is_copy: bool = False  # of the start of another file, so it was not read
    lines: int = 0
    formats: set[str] = set()
    damaged: list[tuple[int, str, int]] = []  # with the cause, and about how many calls it tells of
    unreadable: str | None = None  # why the rest of it, or all, could not be read
    unknown: int = 0  # calls in rows that count tokens in a way that no reader knows
    skipped: int = 0
    first_unknown: tuple[int, str] | None = None  # its line, and a mapping to start from
    unmapped: list[str] = []  # keys that count tokens, which the user's mapping leaves out
    pages: list[Page] = []
    ledgers: list[list[tuple[int, str]]] = []
    attempts: Attempts | None = None


def lines_before(parts: Sequence[PartContents]) -> list[int]:
    """For each part of a file, and then for its end."""
    return list(accumulate((contents.lines for contents in parts), initial=0))


def is_log(parts: Sequence[PartContents]) -> bool:
    """A folder also holds settings, notes and the like."""
    source = parts[0].file_part.source
    return source.named or any(
        contents.formats
        or contents.unknown
        or contents.unreadable
        or any(calls or source.name.endswith(".jsonl") for _, _, calls in contents.damaged)
        for contents in parts
    )


def find_gaps(parts: Sequence[PartContents]) -> list[Gap]:
    """Each damaged line, but an unknown format only once."""
    name = parts[0].file_part.source.name
    placed = list(zip(lines_before(parts), parts, strict=False))
    known = any(contents.formats for contents in parts)
    damaged = [
        Gap(name, before + line, why, calls or int(why != OTHER_OUTPUT))
        for before, rest in placed
        for line, why, calls in rest.damaged
    ]
    cut = [Gap(name, None, contents.unreadable) for contents in parts if contents.unreadable]
    if keys := sorted({key for contents in parts for key in contents.unmapped}):
        listed = shorten("+".join(keys), 200)
        why = (
            f"the mapping leaves out the tokens in {listed}. Map them with --field, as one of"
            f" {', '.join(COUNTS)}. If they are counted already or not billed, add"
            f" --field ignore={quote(listed)}"
        )
        cut.append(Gap(name, None, why))
    for before, contents in sorted(placed, key=lambda pair: not pair[1].unknown):
        if contents.first_unknown and (contents.unknown or not known):
            line, fields = contents.first_unknown
            why = f"its format is unknown. Map it, starting from: {fields} (use {INPUT_RULE})"
            return [
                Gap(name, before + line, why, sum(rest.unknown for rest in parts) or None),
                *damaged,
                *cut,
            ]
    if len(damaged) > 1 and not known:
        told = sum(calls for contents in parts for _, _, calls in contents.damaged)
        return [Gap(name, None, _NEITHER, told or None), *cut]
    return damaged + cut


def missing_pages(pages: Sequence[tuple[str, Page]]) -> Iterator[Gap]:
    """`pages` are all those of the log, each with its file."""
    listings: dict[object, list[tuple[str, Page]]] = {}
    for file, page in pages:
        listings.setdefault(page.listing, []).append((file, page))
    for held in listings.values():
        file, page = max(held, key=lambda pair: pair[1].rows)
        numbers = {page.number for _, page in held}
        if page.pages and len(numbers) < page.pages:
            why = (
                f"it is one page of {page.pages:,}, of which the logs hold {len(numbers):,}. Export the rest"
            )
            yield Gap(file, page.line, why, (page.pages - len(numbers)) * page.rows)
        elif not page.pages and not any(page.is_last for _, page in held):
            yield Gap(
                file,
                page.line,
                "it is a page that says more follow, and no file holds the last. Export the rest",
            )
