"""What every reader has: its row of the table, and somewhere to put its calls."""

from collections.abc import Callable, Hashable, Set
from functools import lru_cache
from typing import NamedTuple, TypeVar

from msgspec import Raw, json, structs

from harness.core.call import Outcome
from harness.core.usage import Usage
from harness.logs.entry import Entry
from harness.logs.fields import label
from harness.logs.merge import Collector, SourceRow
from harness.wire.counts import tokens
from harness.wire.replies import ending

T = TypeVar("T")


class Format(NamedTuple):
    name: str
    reader: "type[Reader]"
    claims: Callable[[str, Set[str]], object]  # from a row's `type` and its keys
    inclusive: bool | None = None  # its input count includes cached tokens; None: as the reply's API has it
    running: bool = False  # its sums are running totals, so that only the last counts
    unit: str = "session"  # its word for what stands in for a review
    ordered: bool = False  # a row's meaning depends on those before it


class Reader:
    """One is made for each file, and is given the rows that its format claims."""

    def __init__(self, format: Format, collector: Collector) -> None:
        self.format, self.collector = format, collector
        self.counts, self.unit = collector.collected.counts, format.unit

    def read(self, text: bytes) -> None:
        """Raises msgspec.ValidationError for a row that is not as its producer writes them."""
        raise NotImplementedError

    def close(self) -> None:
        """The file has ended."""

    def usage(
        self,
        given: int | None,
        read: int | None,
        write: int | None,
        output: int | None,
        reasoning: int | None = None,
        write_long: int | None = None,
    ) -> Usage:
        return tokens(
            given, read, write, write_long, output, reasoning, inclusive=bool(self.format.inclusive)
        )

    def add(self, entry: Entry, record: SourceRow, reply: Hashable = None, *, unique: bool = False) -> None:
        self.collector.add(self._signed(entry), record, reply, unique=unique)

    def add_sum(self, entry: Entry, record: SourceRow, series: Hashable) -> None:
        """A row that sums calls, which may be in the log too. `series` says whose sum it is."""
        call = entry.call
        call.usage = call.usage and structs.replace(call.usage, summed=entry.requests != 1)
        identity = series if self.format.running else (series, call.usage)
        self.collector.add_sum(self._signed(entry), record, (identity, call.model))

    def review(self, **ids: object) -> str | None:
        """The first of these that a row has stands in for its review, under the name that it has here."""
        for self.unit, value in ids.items():
            if value:
                return label(value)
        self.unit = ""
        return None

    def _signed(self, entry: Entry) -> Entry:
        formats, entry.format = self.collector.collected.formats, entry.format or self.format.name
        if not formats.get(entry.format):
            formats[entry.format] = self.unit if entry.call.review else ""
        return entry

    def unended(self, entry: Entry) -> Entry:
        """The answer was still being written, so its output count is only a placeholder."""
        if usage := entry.call.usage:
            entry.early_output = usage.output or 0
            entry.call.usage = structs.replace(usage, output=None)
        return entry


def decoder(shape: type[T]) -> Callable[[bytes | str | Raw], T]:
    """It takes a number written as text or with a point, as a log has after a database or a spreadsheet."""
    return json.Decoder(shape, strict=False).decode


@lru_cache(256)
def outcome(stop: str | None) -> Outcome | None:
    """None where the row does not say how the call ended."""
    said = ending(stop)[0]
    return None if said == "unknown" else said


def scope(name: str | None) -> int:
    return hash(name) if name else 0
