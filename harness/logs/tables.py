"""A log kept as a CSV. No producer writes one, so it is always read through the user's mapping."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import itemgetter
from typing import get_args

import msgspec

from harness.core.call import Basis
from harness.core.errors import HarnessError
from harness.logs.evidence import calls_in_text
from harness.logs.fields import LABEL, lookup
from harness.logs.gaps import PartContents
from harness.logs.readers.mapped import Mapped
from harness.logs.suggest import SAMPLE_ROWS, suggest_fields
from harness.support.table import TableHeader, any_header, find_header, table_cells
from harness.support.text import shorten
from harness.support.times import day_comes_first, may_be_either_order

_TOTALS = ("total", "totals", "subtotal", "grand total", "sum")
_TOKENS = re.compile(r"[\w. ()-]{0,40}tok[\w. ()-]{0,40}")
_SIDES = re.compile(r"^in$|input|prompt"), re.compile(r"^out$|output|completion")

_Rows = Iterator[tuple[int, list[str]]]


def survey(first: str, blocks: Iterable[str], contents: PartContents) -> None:
    """What can be said of a table with no mapping. `blocks` begin with `first`."""
    header = any_header(first) or TableHeader(1, ",", [])
    lines = [line[:10_000] for line in first.splitlines()[header.line :][:SAMPLE_ROWS]]
    samples = [
        dict(zip(header.names, cells, strict=False))
        for cells in csv.reader(lines, delimiter=header.separator)
    ]
    rows = sum(bool(line.strip(header.separator + " ")) for block in blocks for line in block.splitlines())
    rows = max(rows - header.line, 0)
    numbers = [
        name for name in header.names if any(row.get(name, "").strip()[:1].isdigit() for row in samples)
    ]
    counts = any(map(_TOKENS.fullmatch, numbers)) or all(any(map(side.search, numbers)) for side in _SIDES)
    counts = counts and not any(row.get("basis") in get_args(Basis) for row in samples)  # one of our reports
    contents.first_unknown = header.line, suggest_fields(samples)
    contents.unknown, contents.skipped = (
        (rows, 0) if counts or calls_in_text(first.replace('""', '"').encode()) else (0, rows)
    )


def input_header(first: str, mapped: Mapped) -> TableHeader | None:
    """The line that has the columns of the input count. A path with dots may lead into a cell of JSON."""
    inputs = [path.lower() for path in mapped.input_paths]
    return find_header(first, inputs) or find_header(first, [path.partition(".")[0] for path in inputs])


def read_mapped(header: TableHeader, blocks: Iterable[str], mapped: Mapped, contents: PartContents) -> None:
    """Columns match in any letter case."""
    collector, names = mapped.collector, header.names
    keys = {key for path in (*mapped.paths, *collector.by) for key in (path, path.partition(".")[0])} - {""}
    columns = {key: names.index(key.lower()) for key in keys if key.lower() in names}
    nested = [
        place
        for place, path in enumerate(mapped.paths)
        if path not in columns and path.partition(".")[0] in columns
    ]
    picked = itemgetter(*(columns.get(path, len(names)) for path in mapped.paths))
    collector.collected.fields |= columns.keys() & mapped.paths
    rows = table_cells(blocks, header, collector.name, sorted(map(str.lower, columns)))
    if (time := columns.get(collector.fields.get("time", ""))) is not None:
        rows = _with_date_order(rows, time, mapped)
    for collector.line, cells in _sampled(rows, names, mapped):
        if (cells[0] or next(filter(None, cells))).strip().lower().rstrip(":") in _TOTALS:
            continue
        cells.append("")  # stands for each column that it lacks
        values = list(map(str.strip, picked(cells)))
        if len("".join(values)) > LABEL:  # quicker than finding the longest
            values = [shorten(value, LABEL) for value in values]
        row = (
            {key: cells[place].strip() for key, place in columns.items()} if nested or collector.by else None
        )
        for place in nested:
            values[place] = mapped.found(lookup(row or {}, mapped.paths[place]), mapped.paths[place])
        try:
            is_call = mapped.read_values(values, row)
        except msgspec.ValidationError as error:
            raise HarnessError(f"{collector.name}:{collector.line}: {error}. Correct it.") from error
        contents.skipped += not is_call
    contents.formats.add(mapped.format.name)


def _sampled(rows: _Rows, names: list[str], mapped: Mapped) -> _Rows:
    """The mapping sees the first rows, and then those with a new value where it has seen only zeros."""
    for row in islice(rows, SAMPLE_ROWS):
        mapped.sample(dict(zip(names, row[1], strict=False)))
        yield row
    keys = {part for key in mapped.zeros for part in (key, key.partition(".")[0])}
    if not (places := [place for place, name in enumerate(names) if name in keys]):
        yield from rows
        return
    watched, last = itemgetter(*places), None
    for row in rows:
        if mapped.zeros and (values := watched(row[1])) != last:
            last, cells = values, dict(zip(names, row[1], strict=False))
            if mapped.has_new_count(cells):
                mapped.sample(cells)
        yield row


def _with_date_order(rows: _Rows, column: int, mapped: Mapped) -> _Rows:
    """Rows wait until some date settles whether 03/04 is in March."""
    waiting = []
    for row in rows:
        waiting.append(row)
        if (text := row[1][column].strip()) and not may_be_either_order(text):
            mapped.day_first = day_comes_first([text])
            if mapped.day_first is not None or len(waiting) == 1:
                break
    return chain(waiting, rows)
