"""The files of a log, and an account of all in them that is not a call."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec import Struct

from harness.core import limits
from harness.logs.attempts import Attempts
from harness.logs.files import MEMBERS
from harness.logs.gaps import Gap, Page, PartContents, find_gaps, is_log, lines_before
from harness.prices.book import Book
from harness.support.jsonl import too_many_lines

if TYPE_CHECKING:
    from harness.logs.readers.ledger import Run

# By the number of a part of a file: the file, and the lines before the part.
Places = dict[int, tuple[str, int]]


class Inventory(Struct):
    places: Places = {}
    logs: list[str] = []
    ignored: list[str] = []  # files in folders that hold no calls
    copies: int = 0  # other files, which are only the start of a later one
    skipped_rows: int = 0
    gaps: list[Gap] = []
    pages: list[tuple[str, Page]] = []  # each with its file
    attempts: list[Attempts] = []  # CSVs with costs and no tokens
    runs: "dict[Hashable, tuple[str, Run]]" = {}  # harness's own ledgers, each once, with their files


def take_inventory(contents: Iterable[PartContents], reprice: Book | None, by: Sequence[str]) -> Inventory:
    """`reprice` is the book for ledgers, unless they keep their own rates."""
    inventory = Inventory()
    for _, of_file in groupby(contents, key=_file_of):
        parts = list(of_file)
        name = parts[0].file_part.source.name
        *starts, lines = lines_before(parts)
        if lines > limits.LOG_LINES:
            raise too_many_lines(name)
        for before, part in zip(starts, parts, strict=True):
            inventory.places[part.file_part.number] = name, before
        if parts[0].is_copy:
            inventory.copies += 1
        elif not is_log(parts):
            inventory.ignored.append(name)
        else:
            inventory.logs.append(name)
            inventory.gaps += find_gaps(parts)
            for part in parts:
                _add_part(inventory, part, reprice, by)
    return inventory


def _file_of(contents: PartContents) -> object:
    """An archive may hold two members of one name."""
    return contents.file_part.source, contents.file_part.number % MEMBERS


def _add_part(inventory: Inventory, part: PartContents, reprice: Book | None, by: Sequence[str]) -> None:
    name, before = inventory.places[part.file_part.number]
    inventory.skipped_rows += part.skipped
    inventory.pages += [(name, page._replace(line=before + page.line)) for page in part.pages]
    if part.attempts:
        inventory.attempts.append(part.attempts)
    for ledger in part.ledgers:
        from harness.logs.readers.ledger import read_run  # slow to import

        run = read_run(ledger, name, reprice, part.file_part.number, by)
        inventory.runs.setdefault(run.identity, (name, run))
