"""Reading one file, or a stretch of one: each row goes to the reader of its format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any

import msgspec
from msgspec import Raw, Struct

from harness.core import limits
from harness.core.errors import HarnessError
from harness.logs.attempts import Attempts, read_attempts
from harness.logs.fields import maps_counts, suggest_fields
from harness.logs.files import FilePart
from harness.logs.merge import CollectedCalls, Collector, ReadOptions
from harness.logs.readers import ledger
from harness.logs.readers.base import Format, Reader
from harness.logs.readers.formats import FORMATS, MAPPED, REPLIES
from harness.logs.readers.mapped import Mapped
from harness.logs.tables import mapped_rows, survey
from harness.support.jsonl import split_rows
from harness.support.text import decode, shorten
from harness.support.times import day_comes_first

_NOT_JSON = "it is not a readable JSON object, and may be cut off"
_OTHER_OUTPUT = "it is not JSON. If it is a program's other output, remove it"
_OF_JSON = re.compile(rb'[{}\[\]"]')
# A logger's or a CI runner's words before a row. The tail of a torn row would have a quote among them.
_LOG_PREFIX = re.compile(rb'^[^{}"]{1,300}(?=\{")|^\d{4}-\d\d-\d\dT[\d:.]+Z ')
_keys = msgspec.json.Decoder(dict[str, Raw]).decode
_items = msgspec.json.Decoder(list[Raw]).decode
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
# A count of tokens that were used, as against a limit on them. A quote inside a text is escaped, and fails.
_COUNTS = re.compile(
    rb'"(?!max|budget)[\w. -]{0,40}(?:tok|usage)[\w. -]{0,40}"\s*:\s*(?:"?\d|\{\s*")'
    rb'|"(?:in|input|prompt)"\s*:\s*\d',
    re.IGNORECASE,
)
# A usage that is empty, or has a key of some API.
_API_USAGE = re.compile(rb'"(?:prompt|input|output|completion)_tokens"|"inputTokens"|TokenCount"|^(?!\{\s*")')
_STREAM_FIELDS = (b"event:", b"id:", b"retry:", b":")
_LISTS = ("data", "messages", "observations")  # where an API's page, or a saved state, keeps its rows
_WRAPPERS = ("response", "message")
_REQUEST, _ANSWER = {"messages", "input"}, {"choices", "error", "status", "output", "response", "usage"}
_SHAPES_KEPT = 1000


class PartContents(Struct):
    """What a part held besides calls. Its lines count from its own start."""

    file_part: FilePart
    lines: int = 0
    known: bool = False  # some row was of a known format
    damaged: list[tuple[int, str]] = []  # with the cause
    unknown: int = 0  # rows that count tokens in a way that no reader knows
    skipped: int = 0
    first_unknown: tuple[int, str] | None = None  # its line, and a mapping to start from
    ledgers: list[list[tuple[int, str]]] = []
    attempts: Attempts | None = None


class RowReader:
    def __init__(self, file_part: FilePart, found: CollectedCalls, options: ReadOptions) -> None:
        self._name, self._contents = file_part.source.name, PartContents(file_part)
        self.maps_counts = maps_counts(options.fields)
        self._collector = Collector(found, file_part, options)
        self._mapped = Mapped(MAPPED, self._collector) if self.maps_counts else None
        self._readers: dict[str, Reader] = {}
        self._formats: dict[tuple[Any, ...], Format | None] = {}
        self._skim: Callable[[bytes], bool] | None = None

    def read_json(self, rows: Iterable[tuple[int, bytes]]) -> PartContents:
        collector = self._collector
        for collector.line, text in islice(rows, limits.LOG_LINES + 1):  # the Log refuses the excess
            try:
                if self._skim and self._skim(text):
                    continue
            except _UNREADABLE:
                pass  # the slow way will say why
            self._read_line(text)
        for reader in self._readers.values():
            try:
                reader.close()
            except msgspec.ValidationError as error:
                self._malformed(reader.format, error)
        self._contents.lines = collector.line
        return self._contents

    def read_table(self, text: str) -> PartContents:
        collector, contents = self._collector, self._contents
        if self._mapped is None:
            table = survey(text)
            if "verdict" in table.header.names and contents.file_part.source.named:
                contents.attempts = read_attempts(
                    text, self._name, collector.by
                )  # says which column it lacks
            contents.first_unknown = table.header.line, table.fields
            contents.unknown, contents.skipped = (table.rows, 0) if table.counts_tokens else (0, table.rows)
            return contents
        rows = partial(mapped_rows, text, self._name, collector.fields, collector.by)
        if time := collector.fields.get("time"):
            self._mapped.day_first = day_comes_first(row.get(time, "") for _, row in rows())
        for collector.line, row in rows():
            try:
                contents.skipped += not self._read_mapped(row)
            except msgspec.ValidationError as error:
                raise HarnessError(f"{self._name}:{collector.line}: {error}. Correct it.") from error
        return contents

    def _read_line(self, text: bytes) -> None:
        if text[:1] != b"{":
            text = _LOG_PREFIX.sub(b"", text, 1).strip()
            if text.startswith(b"data:"):
                text = text[5:].lstrip()
            if not text or text == b"[DONE]" or text.startswith(_STREAM_FIELDS):
                return
        if not self._read_object(text) and not all(row and self._read_object(row) for row in _mended(text)):
            self._damaged(_NOT_JSON if _OF_JSON.search(text) else _OTHER_OUTPUT, text)

    def _read_object(self, text: bytes) -> bool:
        """False if it is not one JSON object."""
        try:
            keys = _keys(text)
            if ledger.KEY in keys and self._read_ledger(text):
                return True
            if self._mapped and self._read_mapped_json(text):
                return True
            format = self._format(keys)
            if format is None or format is REPLIES:
                self._read_unclaimed(text, keys, format)
            else:
                self._read_as(format, text)
        except _UNREADABLE:
            return False
        return True

    def _format(self, keys: dict[str, Raw]) -> Format | None:
        kind = bytes(keys.get("type", b""))
        shape = kind, *keys
        if shape not in self._formats:
            if len(self._formats) > _SHAPES_KEPT:
                self._formats.clear()
            word = kind.strip(b'"').decode()
            self._formats[shape] = next((f for f in (*FORMATS, REPLIES) if f.claims(word, keys.keys())), None)
        return self._formats[shape]

    def _read_unclaimed(self, text: bytes, keys: dict[str, Raw], format: Format | None) -> None:
        """A bare reply, a bot's own row around one, a list of rows, or no call at all."""
        reply = keys
        if "usage" not in keys and (wrapped := self._wrapped(keys)):
            reply, format = wrapped
        if format is not None and format is not REPLIES:
            # The bot's own keys, such as its time and the fields to group by, go along with the reply.
            outer = {key: raw for key, raw in keys.items() if key not in (*_WRAPPERS, "type", "id", "data")}
            self._read_as(format, msgspec.json.encode(outer | reply))
        elif _API_USAGE.search(reply["usage"]) if "usage" in reply else "choices" in reply:
            self._read_as(REPLIES, text, skim=reply is keys)
        elif "basis" in keys and "notice" in keys:
            pass  # one of our own reports
        elif _COUNTS.search(text):
            if not self._read_lists(keys):
                self._pass_over(text, counts=True)
        elif format is None or (keys.keys() & _REQUEST and not keys.keys() & _ANSWER):
            self._pass_over(text, counts=False)
        else:
            self._read_as(REPLIES, text)  # a call with no usage

    def _wrapped(self, keys: dict[str, Raw]) -> tuple[dict[str, Raw], Format] | None:
        for name in _WRAPPERS:
            if name in keys and bytes(keys[name])[:1] == b"{":
                inner = _keys(keys[name])
                if format := self._format(inner):
                    return inner, format
        return None

    def _read_lists(self, keys: dict[str, Raw]) -> bool:
        lists = [keys[name] for name in _LISTS if name in keys and bytes(keys[name])[:1] == b"["]
        lists = [raw for raw in lists if _COUNTS.search(raw)]
        for raw in lists:
            for item in _items(raw):
                self._read_line(bytes(item))
        return bool(lists)

    def _read_as(self, format: Format, text: bytes, *, skim: bool = True) -> None:
        reader = self._readers.get(format.name)
        if reader is None:
            if format.ordered:
                self._collector.needs_order()
            reader = self._readers[format.name] = format.reader(format, self._collector)
            self._contents.known = True
        # The next row is most likely of the same format.
        self._skim = None if self._mapped or not skim else getattr(reader, "skim", self._skim)
        try:
            reader.read(text)
        except msgspec.ValidationError as error:
            self._malformed(format, error)

    def _read_mapped(self, row: Mapping[str, Any]) -> bool:
        read = self._mapped is not None and self._mapped.read_row(row)
        self._contents.known |= read
        return read

    def _read_mapped_json(self, text: bytes) -> bool:
        try:
            return self._read_mapped(msgspec.json.decode(text))
        except msgspec.ValidationError as error:
            self._malformed(MAPPED, error)
            return True

    def _read_ledger(self, text: bytes) -> bool:
        ledgers = self._contents.ledgers
        row = msgspec.json.decode(text)
        if ledger.begins_run(row):
            self._collector.needs_order()
            ledgers.append([])
            self._contents.known, self._collector.collected.formats["ledger"] = True, "review"
        if ledgers and isinstance(row[ledger.KEY], str):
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
        contents.damaged.append((line, why))
        if len(contents.damaged) > limits.UNREADABLE_LINES:
            raise HarnessError(
                f"{self._name}: over the limit of {limits.UNREADABLE_LINES:,} lines that cannot be read."
                " Keep only the rows of calls."
            )

    def _pass_over(self, text: bytes, *, counts: bool) -> None:
        contents = self._contents
        if (contents.first_unknown is None and not contents.known) or (counts and not contents.unknown):
            contents.first_unknown = self._collector.line, suggest_fields(msgspec.json.decode(text))
        contents.unknown += counts
        contents.skipped += not counts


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
