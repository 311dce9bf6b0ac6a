"""Any other log, JSON or CSV, read through the user's `--field` mapping."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import structs

from harness.core.call import Call
from harness.logs.entry import Entry
from harness.logs.fields import COUNTS, label, lookup
from harness.logs.readers.base import Reader
from harness.support.table import read_number
from harness.support.times import log_time, read_time
from harness.wire.counts import tier_name, tokens


class Mapped(Reader):
    day_first: bool | None = None

    def read_row(self, row: Mapping[str, Any]) -> bool:
        """False for a row with none of the mapped counts, and no model."""
        fields = self.collector.fields
        counts = {name: self._count(row, name) for name in COUNTS}
        if all(count is None for count in counts.values()) and self._value(row, "model") is None:
            return False
        given = counts["prompt"] if "prompt" in fields else counts["fresh"]
        read, write, long, output = (counts[name] for name in ("read", "write", "write_long", "output"))
        usage = tokens(given, read, write, long, output, inclusive="prompt" in fields)
        charge = self._number(self._value(row, "charge"), fields.get("charge", ""), whole=False)
        usage = structs.replace(usage, tier=tier_name(label(self._value(row, "tier"))), charged=charge)
        call = Call(label(lookup(row, "model")), usage, at=self._time(row))
        self.add(Entry(call), row, label(self._value(row, "id")))
        return True

    def _value(self, row: Mapping[str, Any], name: str) -> Any:
        path = self.collector.fields.get(name)
        return None if path is None else self._at(row, path)

    def _at(self, row: Mapping[str, Any], path: str) -> Any:
        value = lookup(row, path)
        if value is not None or path in row:
            self.collector.collected.fields.add(path)
        return value

    def _count(self, row: Mapping[str, Any], name: str) -> int | None:
        """`a+b` adds two counts, for a log that keeps reasoning apart from output."""
        paths = filter(None, self.collector.fields.get(name, "").split("+"))
        parts = [self._number(self._at(row, path), path, whole=True) for path in paths]
        known = [int(part) for part in parts if part is not None]
        return sum(known) if known else None

    def _number(self, value: Any, path: str, *, whole: bool) -> Decimal | None:
        try:
            return None if value is None else read_number(str(value).removeprefix("$"), whole=whole)
        except ValueError as error:
            raise msgspec.ValidationError(f"{path} {label(value)!r} {error}") from error

    def _time(self, row: Mapping[str, Any]) -> float | None:
        value = self._value(row, "time")
        try:
            at = None if value is None else read_time(value, self.day_first)
            if at is not None and not log_time(at):
                raise ValueError("is too early to be the time of a call")
            return at
        except ValueError as error:
            raise msgspec.ValidationError(f"its time {label(value)!r} {error}") from error
