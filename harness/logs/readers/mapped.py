"""Any other log, JSON or CSV, read through the user's `--field` mapping."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import msgspec
from msgspec import structs

from harness.logs.call import LoggedCall
from harness.logs.collector import Collector
from harness.logs.fields import label, lookup
from harness.logs.readers.base import Format, Reader
from harness.support.table import read_number
from harness.support.times import log_time, read_time
from harness.wire.counts import tier_name, tokens

_COUNTS = ("input", "read", "write", "write_long", "output")  # as `tokens` takes them
_LABELS = ("model", "provider", "review", "agent", "role", "id", "tier")
_MOST = 10**12


class Mapped(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self.day_first: bool | None = None
        fields = {"model": "model", **collector.fields}
        fields["input"], self._inclusive = fields.get("prompt") or fields["fresh"], "prompt" in fields
        self.input_paths = fields["input"].split("+")
        # `a+b` adds two counts, for a log that keeps reasoning apart from output.
        counts = [
            (bucket, path)
            for bucket, name in enumerate(_COUNTS)
            for path in fields.get(name, "").split("+")
            if path
        ]
        self._buckets = [bucket for bucket, _ in counts]
        self._names = [name for name in (*_LABELS, "time", "charge") if name in fields]
        self.paths = [*(path for _, path in counts), *(fields[name] for name in self._names)]

    def read_row(self, row: Mapping[str, Any]) -> bool:
        self.collected.fields.update(row.keys() & self.paths)
        return self.read_values([self.found(lookup(row, path), path) for path in self.paths], row)

    def found(self, value: Any, path: str) -> Any:
        if value is not None:
            self.collected.fields.add(path)
        return value

    def read_values(self, values: Sequence[Any], row: Mapping[str, Any] | None) -> bool:
        """One value for each of `paths`. False for a row with none of the counts, and no mapped model."""
        counts: list[int | None] = [None] * len(_COUNTS)
        for place, bucket in enumerate(self._buckets):
            if (value := values[place]) is not None:
                if type(value) is str and value.isdecimal() and len(value) < 12:
                    value = int(value)
                elif type(value) is not int or not 0 <= value < _MOST:
                    value = int(_number(value, self.paths[place], whole=True))
                counts[bucket] = (counts[bucket] or 0) + value
        said = dict(zip(self._names, values[len(self._buckets) :], strict=True))
        if counts.count(None) == len(counts) and (
            said["model"] is None or "model" not in self.collector.fields
        ):
            return False
        usage = tokens(counts[0], counts[1], counts[2], counts[3], counts[4], inclusive=self._inclusive)
        tier, charge = said.pop("tier", None), said.pop("charge", None)
        if tier is not None or charge is not None:
            paid = None if charge is None else _number(charge, self.collector.fields["charge"], whole=False)
            usage = structs.replace(usage, tier=tier_name(label(tier)), charged=paid)
        call = LoggedCall(usage, at=self._time(said.pop("time", None)))
        for name, value in said.items():
            setattr(call, name, label(value))
        self.add(call, row if self.collector.by else None)
        return True

    def _time(self, value: Any) -> float | None:
        try:
            at = None if value is None else read_time(value, self.day_first)
            if at is not None and not log_time(at):
                raise ValueError("is too early to be the time of a call")
            return at
        except ValueError as error:
            raise msgspec.ValidationError(f"its time {label(value)!r} {error}") from error


def _number(value: Any, path: str, *, whole: bool) -> Decimal:
    try:
        return read_number(str(value).removeprefix("$"), whole=whole)
    except ValueError as error:
        raise msgspec.ValidationError(f"{path} {label(value)!r} {error}") from error
