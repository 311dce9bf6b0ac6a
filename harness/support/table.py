"""CSV as spreadsheets save it: any usual separator, a title above the header, empty rows, any letter case."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import NamedTuple

from harness.core import limits
from harness.core.errors import HarnessError

_HEADER_WITHIN = 20  # lines
_PLAIN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?")


class TableHeader(NamedTuple):
    line: int
    separator: str
    names: list[str]


def find_header(text: str, required: Sequence[str]) -> TableHeader | None:
    return next((header for header in _candidates(text) if set(required) <= set(header.names)), None)


def any_header(text: str) -> TableHeader | None:
    """Of a table whose columns are not known: the first line that has the most of them."""
    widest = max(_candidates(text), key=lambda header: len(set(header.names) - {""}), default=None)
    return widest if widest and len(widest.names) > 1 else None


def _candidates(text: str) -> Iterator[TableHeader]:
    for number, line in enumerate(islice(io.StringIO(text[:20_000], newline=None), _HEADER_WITHIN), 1):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            yield TableHeader(number, separator, [cell.strip().lower() for cell in cells])


def read_rows(text: str, name: str, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number."""
    header = find_header(text, required)
    if header is None:
        raise HarnessError(
            f"{name}: has no header with the columns {', '.join(required)}. Add one at the top."
        )
    for line, cells in table_cells([text], header, name, required):
        if line > limits.ROWS + header.line:
            raise HarnessError(f"{name}: over the limit of {limits.ROWS:,} rows. Split it.")
        yield line, dict(zip(header.names, map(str.strip, cells), strict=True))


def table_cells(
    blocks: Iterable[str], header: TableHeader, name: str, required: Sequence[str]
) -> Iterator[tuple[int, list[str]]]:
    """The same from blocks of whole lines, as one cell for each column. A cell may end with spaces."""
    names, width = header.names, len(header.names)
    if twice := [column for column in required if names.count(column) > 1]:
        raise HarnessError(f"{name}:{header.line}: has two {twice[0]!r} columns. Keep one.")
    lines = chain.from_iterable(io.StringIO(block, newline=None) for block in blocks)
    reader = csv.reader(islice(lines, header.line, None), delimiter=header.separator, skipinitialspace=True)
    try:
        for cells in reader:
            if len(cells) != width:
                if any(map(str.strip, cells[width:])):
                    raise HarnessError(
                        f"{name}:{header.line + reader.line_num}: has more cells than the header. Quote a"
                        f" value that holds {header.separator!r}."
                    )
                cells = cells[:width] + [""] * (width - len(cells))
            if cells[0].strip().lower() in ("", names[0]):
                plain = [cell.strip().lower() for cell in cells]
                if plain == names or not any(plain):
                    continue
            yield header.line + reader.line_num, cells
    except csv.Error as error:
        raise HarnessError(f"{name}:{header.line + reader.line_num}: {error}. Check its quotes.") from error


def read_number(text: str, *, whole: bool = False) -> Decimal:
    """A number that is not negative, with either decimal mark. Raises ValueError where that is ambiguous."""
    digits = re.sub(r"(?<=\d)[\s'\u2019](?=\d{3})", "", text)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        if whole and (digits[-4] == "," or digits[-3:] != "000"):
            digits = digits[:-4] + digits[-3:]
        elif whole or "," in digits:
            raise ValueError("could be thousands or a decimal; write it with no thousands mark")
    elif re.fullmatch(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?", digits):
        digits = digits.replace(",", "")
    elif re.fullmatch(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?", digits):
        digits = digits.replace(".", "")
    digits = digits.replace(",", ".").removeprefix("+")
    if not _PLAIN.fullmatch(digits):
        raise ValueError(
            "is negative" if text[:1] in "-(\u2212" and re.search(r"\d", text) else "is not a number"
        )
    number = Decimal(digits)
    if number >= 10**12:
        raise ValueError("is too large")
    if whole and number != int(number):
        raise ValueError("is not a whole number")
    return number
