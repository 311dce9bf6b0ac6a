"""What every reader has: its row of the table, and somewhere to put its calls."""

from collections.abc import Callable, Set
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from msgspec import Raw, json, structs

from harness.core import limits
from harness.core.call import Outcome
from harness.logs.batch import digest
from harness.logs.call import LoggedCall
from harness.logs.collector import Collector, SourceRow
from harness.logs.fields import label
from harness.wire.iterations import read_iterations
from harness.wire.replies import ending

T = TypeVar("T")


class Format(NamedTuple):
    name: str
    reader: str  # its module in this folder and its class, imported on first use
    claims: Callable[[str, Set[str]], object]  # from a row's `type` and its keys
    unit: str = "session"  # its word for what stands in for a review
    ordered: bool = False  # a row's meaning depends on those before it
    typed: bool = False  # its producer writes many kinds of row, and adds more
    is_a_usage: bool = False  # so a bot's own row may hold it under `usage`

    def open(self, collector: Collector) -> "Reader":
        module, _, name = self.reader.partition(":")
        reader: type[Reader] = getattr(import_module(f"{__package__}.{module}"), name)
        return reader(self, collector)


class UnknownKind(Exception):
    """The row has the marks of a format, and is not of a kind that its reader knows."""


class Reader:
    """One is made for each file, and is given the rows that its format claims."""

    def __init__(self, format: Format, collector: Collector) -> None:
        self.format, self.collector = format, collector
        self.collected, self.unit = collector.collected, format.unit

    def read(self, text: bytes) -> None:
        """Raises UnknownKind, or msgspec.ValidationError for a row that its producer would not write."""
        raise NotImplementedError

    def close(self) -> None:
        """The file has ended."""

    def add(self, call: LoggedCall, row: SourceRow) -> None:
        call.format = self.format.name
        self.collected.units.add((call.format, self.unit if call.review else ""))
        self.collector.add(call, row)

    def add_with_iterations(self, call: LoggedCall, row: SourceRow, usage: bytes | Raw) -> None:
        """Add a call, and each other request that the provider's own `usage` lists for it."""
        iterations = read_iterations(bytes(usage), call.usage)
        if iterations is None:
            self.add(call, row)
            return
        call.model = iterations.fallback or call.model
        call.usage = iterations.usage
        if call.early_output is not None:
            unended(call)
        self.add(call, row)
        for index, side in enumerate(iterations.side_calls):
            beside = structs.replace(call, usage=side.usage, agent=side.role, role=side.role)
            beside.id = call.id and f"{call.id} {index}"
            beside.outcome = beside.early_output = beside.stated = None
            if side.model:
                beside.model, beside.requested = side.model, None
            self.add(beside, row)

    def add_sum(self, call: LoggedCall, row: SourceRow, series: str | bytes) -> None:
        """A row that sums calls, which may be in the log too. The largest of a `series` stands."""
        call.usage = call.usage and structs.replace(call.usage, summed=call.requests != 1)
        call.id = f"{self.format.name} {digest(series):x}"
        self.collected.sums.append(self.placed(call, row))

    def placed(self, call: LoggedCall, row: SourceRow) -> LoggedCall:
        call.format = self.format.name
        self.collected.units.add((call.format, self.unit if call.review else ""))
        return self.collector.placed(call, row)

    def review(self, **ids: object) -> str | None:
        """The first of these that a row has stands in for its review, under the name that it has here."""
        for self.unit, value in ids.items():
            if value:
                return label(value)
        self.unit = ""
        return None


def unended(call: LoggedCall) -> LoggedCall:
    """The answer was still being written, so its output count is only a placeholder."""
    if usage := call.usage:
        call.early_output = usage.output or 0
        call.usage = structs.replace(usage, output=None)
    return call


def stated_cost(value: Any) -> float | None:
    """A producer writes zero where it knows no price."""
    try:
        return float(value) if value and 0 < float(value) < limits.CALL_DOLLARS else None
    except (TypeError, ValueError, OverflowError):
        return None


def decoder(shape: type[T]) -> Callable[[bytes | str | Raw], T]:
    """It takes a number written as text or with a point, as a log has after a database or a spreadsheet."""
    return json.Decoder(shape, strict=False).decode


@lru_cache(256)
def outcome(stop: str | None) -> Outcome | None:
    """None where the row does not say how the call ended."""
    said = ending(stop)[0]
    return None if said == "unknown" else said
