"""Reading one file, or a part of one: each row goes to the reader of its format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import msgspec

from harness.core import limits
from harness.core.errors import HarnessError
from harness.logs import tables
from harness.logs.attempts import read_attempts
from harness.logs.collector import Collector
from harness.logs.evidence import calls_in_text
from harness.logs.fields import maps_counts
from harness.logs.files import has_log_name
from harness.logs.gaps import OTHER_OUTPUT, PartContents
from harness.logs.readers.base import Format, Reader, UnknownKind
from harness.logs.readers.formats import FORMATS, MAPPED, REPLIES
from harness.logs.readers.mapped import Mapped
from harness.logs.suggest import SAMPLE_ROWS, suggest_fields
from harness.logs.unmapped import left_out
from harness.logs.wrappers import Keys, counts_own_tokens, held_rows, page_of, read_keys, texts_of_rows
from harness.support.files import join_blocks
from harness.support.jsonl import split_rows
from harness.support.table import any_header
from harness.support.text import decode, shorten

_NOT_JSON = "it is not a readable JSON object, and may be cut off"
_PART_OF_A_ROW = "it holds counts of tokens in text that is not one whole row of JSON"
_OF_JSON = re.compile(rb'[{}\[\]"]')
# A logger's or a CI runner's words before a row. The tail of a torn row would have a quote among them.
_LOG_PREFIX = re.compile(rb'^[^{}"]{1,300}(?=\{")|^\d{4}-\d\d-\d\dT[\d:.]+Z ')
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
# A usage that is empty, or has a key of some API.
_API_USAGE = re.compile(rb'"(?:prompt|input|output|completion)_tokens"|"inputTokens"|TokenCount"|^(?!\{\s*")')
_STREAM_FIELDS = (b"event:", b"id:", b"retry:", b":")
_OPEN_BRACE = ord("{")
_WRAPPERS = ("response", "message")
_REQUEST, _ANSWER = {"messages", "input"}, {"choices", "error", "status", "output", "response", "usage"}
_LEDGER_KEY = "record"  # every line of a ledger has it, and so may any other log
_SHAPES_KEPT = 1000


class RowReader:
    def __init__(self, contents: PartContents, collector: Collector) -> None:
        part = contents.file_part
        collector.begin(part.source.name, part.number, whole=part.span is None)
        self._source, self._contents, self._collector = part.source, contents, collector
        self.maps_counts = maps_counts(collector.fields)
        self._mapped = Mapped(MAPPED, collector) if self.maps_counts else None
        self._readers: dict[str, Reader] = {}
        self._formats: dict[tuple[Any, ...], Format | None] = {}
        self._skim: Callable[[bytes], bool] | None = None
        self._samples: list[dict[str, Any]] = []  # of rows that no reader knows
        self._first_sample = 0  # its line

    def read_json(self, rows: Iterable[tuple[int, bytes]]) -> None:
        try:
            self._read_lines(islice(rows, limits.LOG_LINES + 1))  # the excess is refused later
        finally:  # a file that breaks off keeps what was read of it
            self._close()

    def read_table(self, first: str, blocks: Iterable[str]) -> None:
        """`blocks` begin with `first`."""
        contents, source = self._contents, self._source
        if self._mapped and (header := tables.input_header(first, self._mapped)):
            tables.read_mapped(header, blocks, self._mapped, contents)
            self._check_mapping()
        elif self._mapped and source.named:
            column = self._mapped.input_paths[0].lower()
            raise HarnessError(f"{source.name}: has no column {column!r}. Correct --field, or add a header.")
        elif source.named and (header := any_header(first)) and "verdict" in header.names:
            # It says which column is missing.
            contents.attempts = read_attempts(
                join_blocks(blocks, source.name), source.name, self._collector.by
            )
        else:
            tables.survey(first, blocks, contents)

    def _close(self) -> None:
        self._contents.lines = self._collector.line
        for reader in self._readers.values():
            try:
                reader.close()
            except msgspec.ValidationError as error:
                self._malformed(reader.format, error)
        if self._samples:
            self._contents.first_unknown = self._first_sample, suggest_fields(self._samples)
        self._check_mapping()

    def _check_mapping(self) -> None:
        if self._mapped:
            self._contents.unmapped = left_out(self._mapped.samples, self._collector.fields)

    def _read_lines(self, lines: Iterable[tuple[int, bytes]]) -> None:
        """Each comes with its number, and is not empty."""
        collector = self._collector
        for collector.line, text in lines:
            if text[0] != _OPEN_BRACE and not (text := _row_in(text)):
                continue
            try:
                if self._skim and self._skim(text):
                    continue
            except _UNREADABLE:
                pass  # the slow way will say why
            self._read_row(text)

    def _read_row(self, text: bytes) -> None:
        if not self._read_object(text) and not all(row and self._read_object(row) for row in _mended(text)):
            self._damaged(_NOT_JSON if _OF_JSON.search(text) else OTHER_OUTPUT, text)

    def _read_object(self, text: bytes) -> bool:
        """False if it is not one JSON object."""
        try:
            keys = read_keys(text)
            if _LEDGER_KEY in keys and self._read_ledger(text):
                return True
            if self._mapped and self._read_mapped(self._mapped, text):
                return True
            format = self._format(keys)
            if format is None or format is REPLIES or not self._read_as(format, text):
                self._read_unclaimed(text, keys, format)
        except _UNREADABLE:
            return False
        return True

    def _format(self, keys: Keys) -> Format | None:
        kind = bytes(keys.get("type", b""))
        shape = kind, *keys
        if shape not in self._formats:
            if len(self._formats) > _SHAPES_KEPT:
                self._formats.clear()
            word = kind.strip(b'"').decode()
            self._formats[shape] = next((f for f in (*FORMATS, REPLIES) if f.claims(word, keys.keys())), None)
        return self._formats[shape]

    def _read_unclaimed(self, text: bytes, keys: Keys, format: Format | None) -> None:
        """A bare reply, a bot's own row around one, a holder of rows, or no call at all."""
        reply, format = self._wrapped(keys) or (keys, format if format is REPLIES else None)
        if format is not None and format is not REPLIES and self._read_as(format, _with_labels(reply, keys)):
            return
        if "usage" in reply:
            is_reply = _API_USAGE.search(reply["usage"]) and not self._is_new_kind(keys, text)
        else:
            is_reply = "choices" in reply
        is_our_report = "basis" in keys and "notice" in keys
        if is_reply:
            self._read_as(REPLIES, text)
        elif is_our_report or self._read_held(keys):
            return
        elif counts_own_tokens(keys, text):
            self._pass_over(text, counts=True)
        elif format is REPLIES and self._may_be_a_call(keys, text):
            self._read_as(REPLIES, text)  # with no usage
        else:
            self._pass_over(text, counts=False)

    def _wrapped(self, keys: Keys) -> tuple[Keys, Format] | None:
        for name in ("usage",) if "usage" in keys else _WRAPPERS:
            if name in keys and bytes(keys[name])[:1] == b"{":
                inner = read_keys(keys[name])
                if (format := self._format(inner)) and (name != "usage" or format.is_a_usage):
                    return inner, format
        return None

    def _is_new_kind(self, keys: Keys, text: bytes) -> bool:
        """Of a program that marks each of its rows with a type, and with no count of tokens."""
        typed = "type" in keys and any(reader.format.typed for reader in self._readers.values())
        return (
            typed
            and bytes(keys["type"]) not in (b'"message"', b'"error"')
            and not counts_own_tokens(keys, text)
        )

    def _may_be_a_call(self, keys: Keys, text: bytes) -> bool:
        """A request names a model too, and so do a program's settings."""
        if keys.keys() & _ANSWER:
            return not self._is_new_kind(keys, text)
        name = self._source.name
        settings = (
            not self._source.named
            and (name.endswith(".json") or not has_log_name(name))
            and not self._readers
        )
        return not (keys.keys() & _REQUEST or settings or self._is_new_kind(keys, text))

    def _read_held(self, keys: Keys) -> bool:
        """False if it holds no rows."""
        rows = held_rows(keys)
        for row in rows:
            if row[:1] == b'"':
                self._read_text({}, msgspec.json.decode(row).strip().encode())
            else:
                self._read_lines([(self._collector.line, row)])
        if (
            rows
            and (page := page_of(keys, self._collector.line, len(rows)))
            and (page.pages or not page.is_last or not self._contents.pages)
        ):
            self._contents.pages.append(page)
        texts = [(name, text) for name, text in texts_of_rows(keys) if self._holds_a_row(text)]
        for name, text in texts:
            self._read_text({key: raw for key, raw in keys.items() if key != name}, text)
        return bool(rows or texts)

    def _holds_a_row(self, text: bytes) -> bool:
        try:
            keys = read_keys(text)
        except _UNREADABLE:
            return bool(calls_in_text(text))
        return (
            self._format(keys) is not None or self._wrapped(keys) is not None or counts_own_tokens(keys, text)
        )

    def _read_text(self, outer: Keys, text: bytes) -> None:
        try:
            self._read_row(_with_labels(read_keys(text), outer))
        except _UNREADABLE:
            self._damaged(_PART_OF_A_ROW, text)

    def _read_as(self, format: Format, text: bytes) -> bool:
        """False for a kind of row that its reader does not know."""
        if (reader := self._readers.get(format.name)) is None:
            if format.ordered:
                self._collector.needs_order()
            reader = format.open(self._collector)
        try:
            reader.read(text)
        except UnknownKind:
            return False
        except msgspec.ValidationError as error:
            self._malformed(format, error)
        self._readers[format.name] = reader
        self._contents.formats.add(format.name)
        # The next row is most likely of the same format.
        self._skim = None if self._mapped else getattr(reader, "skim", self._skim)
        return True

    def _read_mapped(self, mapped: Mapped, text: bytes) -> bool:
        """False for a row that the mapping does not fit."""
        try:
            if not mapped.read_row(msgspec.json.decode(text)):
                return False
        except msgspec.ValidationError as error:
            self._malformed(MAPPED, error)
        self._contents.formats.add(MAPPED.name)
        return True

    def _read_ledger(self, text: bytes) -> bool:
        ledgers = self._contents.ledgers
        row = msgspec.json.decode(text)
        if row[_LEDGER_KEY] == "run" and "format" in row:
            self._collector.needs_order()
            ledgers.append([])
            self._contents.formats.add("ledger")
            self._collector.collected.units.add(("ledger", "review"))
        if ledgers and isinstance(row[_LEDGER_KEY], str):
            ledgers[-1].append((self._collector.line, decode(text)))
            return True
        return False

    def _malformed(self, format: Format, error: Exception) -> None:
        self._damaged(f"it cannot be read as {format.name}: {shorten(str(error), 200)}", b"")

    def _damaged(self, why: str, text: bytes) -> None:
        contents, line = self._contents, self._collector.line
        if contents.ledgers and text:  # a ledger knows which of its torn lines matter
            contents.ledgers[-1].append((line, decode(text)))
            return
        calls = calls_in_text(text)
        if len(contents.damaged) < limits.UNREADABLE_LINES:
            contents.damaged.append((line, why, calls))
        elif self._source.named or contents.formats or calls:
            raise HarnessError(
                f"{self._source.name}: over the limit of {limits.UNREADABLE_LINES:,} lines that cannot be"
                " read. Keep only the rows of calls."
            )

    def _pass_over(self, text: bytes, *, counts: bool) -> None:
        contents = self._contents
        if counts and not contents.unknown:
            self._samples.clear()
        wanted = counts or (self._source.named and not (contents.unknown or contents.formats))
        if wanted and len(self._samples) < SAMPLE_ROWS:
            self._first_sample = self._first_sample if self._samples else self._collector.line
            self._samples.append(msgspec.json.decode(text))
        contents.unknown += counts and max(calls_in_text(text), 1)
        contents.skipped += not counts


def _row_in(line: bytes) -> bytes:
    """A line without a logger's words or a stream's framing. Empty if that is all that it has."""
    if line.startswith(b"data: {"):
        return line[len(b"data: ") :].rstrip()
    if line.startswith(_STREAM_FIELDS) and b"{" not in line:
        return b""
    text = _LOG_PREFIX.sub(b"", line, 1).strip()
    if text.startswith(b"data:"):
        text = text[len(b"data:") :].lstrip()
    return b"" if text == b"[DONE]" or text.startswith(_STREAM_FIELDS) else text


def _with_labels(row: Keys, outer: Keys) -> bytes:
    """The keys around a row, such as its time and the fields to group by, go along with it."""
    own = (*_WRAPPERS, "type", "id", "data", "usage", "error", "status")
    return msgspec.json.encode({key: raw for key, raw in outer.items() if key not in own} | dict(row))


def _mended(text: bytes) -> Iterator[bytes | None]:
    """The rows of a line that strict JSON refuses: two with no newline between them, or one with a NaN, half
    a surrogate pair or a byte that is not UTF-8. None stands for what cannot be read.
    """
    for _, part in split_rows(decode(text)):
        try:
            row = json.loads(part, parse_constant=lambda _: None)
            yield json.dumps(row, ensure_ascii=False).encode(errors="replace")
        except (ValueError, RecursionError):
            yield None
