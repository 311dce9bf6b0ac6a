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
from harness.logs.suggest import SAMPLE_ROWS, whole_number
from harness.logs.unmapped import token_counts
from harness.support.table import read_number
from harness.support.times import FIRST_LOG, read_time
from harness.wire.counts import tier_name, tokens

_COUNTS = ("input", "read", "write", "write_long", "output")  # as `tokens` takes them
_OTHERS = ("model", "review", "agent", "role", "id", "provider", "pr", "time", "tier", "charge")
_MOST = 10**12
_SHAPES_SAMPLED = 1_000  # a log whose keys are data has no end of them


class Mapped(Reader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self.day_first: bool | None = None
        fields = {"model": "model", **collector.fields}
        fields["input"], self._inclusive = fields.get("prompt") or fields["fresh"], "prompt" in fields
        self.input_paths = fields["input"].split("+")
        # `a+b` adds two counts, for a log that keeps reasoning apart from output.
        parts = [fields.get(name, "").split("+") for name in _COUNTS]
        self._added = [bucket for bucket, paths in enumerate(parts) for _ in paths[1:]]
        self._count_paths = [*(paths[0] for paths in parts), *(path for paths in parts for path in paths[1:])]
        self.paths = [*self._count_paths, *(fields.get(name, "") for name in _OTHERS)]  # empty: not mapped
        self.samples: list[Mapping[str, Any]] = []  # rows in which to look for counts that are not mapped
        self.zeros: set[str] = set()  # the keys of such counts, while no sample has had a value for them
        self._counted = {path.lower() for path in (*self.paths, *fields.get("ignore", "").split("+"))}
        self._usage_path = self.input_paths[0].rpartition(".")[0]
        self._shapes: set[tuple[str, ...]] = set()

    def sample(self, row: Mapping[str, Any]) -> None:
        self.samples.append(row)
        counts = token_counts(row)
        self._counted |= {key.lower() for key, count in counts.items() if count}
        self.zeros = {key for key in (*self.zeros, *counts) if key.lower() not in self._counted}

    def has_new_count(self, row: Mapping[str, Any]) -> bool:
        return any((value := lookup(row, key)) and (whole_number(value) or 0) > 1 for key in self.zeros)

    def read_row(self, row: Mapping[str, Any]) -> bool:
        usage = self._usage_path and lookup(row, self._usage_path)
        shape = (*row, *usage) if type(usage) is dict else tuple(row)
        if is_new := shape not in self._shapes:
            self.collected.fields.update(row.keys() & self.paths)
        if not self.read_values([path and self.found(lookup(row, path), path) for path in self.paths], row):
            return False
        if is_new and len(self._shapes) < _SHAPES_SAMPLED:
            self._shapes.add(shape)
            self.sample(row)
        elif len(self.samples) < SAMPLE_ROWS or (self.zeros and self.has_new_count(row)):
            self.sample(row)
        return True

    def found(self, value: Any, path: str) -> Any:
        if value is None:
            return ""
        self.collected.fields.add(path)
        return value if type(value) is int else label(value)

    def read_values(self, values: Sequence[Any], row: Mapping[str, Any] | None) -> bool:
        """For each of `paths`, a whole number or a short text, which is empty where the row has none.

        False for a row with none of the counts, and no mapped model.
        """
        counts = [
            None
            if value == ""
            else int(value)
            if type(value) is str and len(value) < 12 and value.isdecimal()
            else _count(value, path)
            for value, path in zip(values, self._count_paths, strict=False)
        ]
        model, review, agent, role, id, provider, pr, time, tier, charge = values[len(counts) :]
        for bucket in reversed(self._added):
            if (more := counts.pop()) is not None:
                counts[bucket] = (counts[bucket] or 0) + more
        given, read, write, write_long, output = counts
        if (
            given is None
            and counts.count(None) == len(counts)
            and not (model and "model" in self.collector.fields)
        ):
            return False
        usage = tokens(given, read, write, write_long, output, inclusive=self._inclusive)
        if tier or charge != "":
            paid = None if charge == "" else _number(charge, self.paths[-1], whole=False)
            usage = structs.replace(usage, tier=tier_name(str(tier)), charged=paid)
        call = LoggedCall(
            usage,
            str(model) or None,
            None if time == "" else self._time(time),
            None,
            str(review) or None,
            str(agent) or None,
            str(role) or None,
            str(id) or None,
            provider=str(provider) or None,
            pr=str(pr) or None,
        )
        self.add(call, row if self.collector.by else None)
        return True

    def _time(self, value: Any) -> float:
        try:
            if (at := read_time(value, self.day_first)) < FIRST_LOG:
                raise ValueError("is too early to be the time of a call")
            return at
        except ValueError as error:
            raise msgspec.ValidationError(f"its time {label(value)!r} {error}") from error


def _count(value: Any, path: str) -> int:
    return value if type(value) is int and 0 <= value < _MOST else int(_number(value, path, whole=True))


def _number(value: Any, path: str, *, whole: bool) -> Decimal:
    try:
        return read_number(str(value).removeprefix("$"), whole=whole)
    except ValueError as error:
        raise msgspec.ValidationError(f"{path} {label(value)!r} {error}") from error
