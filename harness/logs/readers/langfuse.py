"""Langfuse's observations, from its API or its exports. Each integration names the counts its own way."""

from typing import Any, cast

from msgspec import UNSET, Struct, UnsetType, defstruct, structs

from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.collector import Collector
from harness.logs.fields import label, lookup
from harness.logs.readers.base import Format, decoder, stated_cost
from harness.logs.readers.spans import TraceReader, asked_terms
from harness.logs.traces import Span, SpanKind
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.counts import tokens, with_total, with_unread

_BUCKETS = {
    name: bucket
    for bucket, names in {
        "input": "input input_tokens prompt_tokens input_text_tokens",
        "read": "input_cached_tokens input_cache_read cache_read_input_tokens cached_tokens",
        "write": "input_cache_creation cache_creation_input_tokens input_cache_write_tokens",
        "short": "input_cache_creation_5m input_ephemeral_5m_input_tokens",
        "long": "input_cache_creation_1h input_ephemeral_1h_input_tokens",
        "output": "output output_tokens completion_tokens output_text_tokens",
        "reasoning": "output_reasoning_tokens output_reasoning",
        "total": "total total_tokens",
    }.items()
    for name in names.split()
}


class _Exported(Struct, gc=False):
    """An observation, as a batch export spells its keys."""

    type: Any = None
    usage_details: dict[str, Count | None] | str | UnsetType | None = UNSET
    id: Any = None
    trace_id: Any = None
    parent_observation_id: Any = None
    session_id: Any = None
    name: Any = None
    level: Any = None
    start_time: Any = None
    end_time: Any = None
    model: Any = None
    provided_model_name: Any = None
    model_parameters: Any = None
    cost_details: Any = None
    total_cost: Any = None
    calculated_total_cost: Any = None

    def stated(self) -> float | None:
        details = self.cost_details
        if isinstance(details, dict):
            total = details.get("total")
        else:
            total = lookup({"as text": details}, "as text.total")
        return stated_cost(total or self.total_cost or self.calculated_total_cost)


# The same fields, as its API spells them.
_FIELDS = [(field.name, field.type, field.default) for field in structs.fields(_Exported)]
_Listed = defstruct("_Listed", _FIELDS, bases=(_Exported,), rename="camel")
_exported, _counts = decoder(_Exported), decoder(dict[str, Count | None])
_listed = decoder(cast(type[_Exported], _Listed))


def _providers_total(counts: dict[str, int]) -> int | None:
    """Where it is given no `total`, Langfuse adds up all the counts, whether or not they overlap."""
    if "total_tokens" in counts:
        return counts["total_tokens"]
    total = counts.get("total", 0)
    return total if total != sum(counts.values()) - total else None


class Langfuse(TraceReader):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._decode = _listed  # in the spelling of the last row

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely an observation, sparing it the table. False for any other."""
        row = self._decode(text)
        if is_observation := row.type is not None and row.usage_details is not UNSET:
            self._read(row, text)
        return is_observation

    def read(self, text: bytes) -> None:
        self._decode = _exported if _listed(text).usage_details is UNSET else _listed
        self._read(self._decode(text), text)

    def _read(self, row: _Exported, text: bytes) -> None:
        details = row.usage_details or {}
        counts = _counts(details) if isinstance(details, str) else details
        given = {name: count for name, count in counts.items() if count is not None}
        kind: SpanKind = "call" if row.type in ("GENERATION", "EMBEDDING") else "chain"
        if given and row.type == "EMBEDDING":
            given.setdefault("output", 0)
        usage = self._usage(given) if kind == "call" or any(given.values()) else None
        if usage and row.model_parameters:
            tier, region = asked_terms(row.model_parameters)
            usage = structs.replace(usage, tier=tier, region=region)
        at, end = log_time(row.start_time), log_time(row.end_time)
        call = LoggedCall(
            usage,
            label(row.model or row.provided_model_name or None),
            at,
            "fail" if row.level == "ERROR" else None,
            label(row.session_id or None),
            label(row.name),
            seconds=at and end and end - at,
            stated=row.stated(),
        )
        parent = label(row.parent_observation_id)
        self.hold(Span(label(row.trace_id) or "", label(row.id) or "", parent, kind, call), text)

    def _usage(self, counts: dict[str, int]) -> Usage | None:
        if not counts:
            return None
        sums: dict[str, int] = {}
        unread = []
        for name, count in counts.items():
            if bucket := _BUCKETS.get(name):
                sums[bucket] = sums.get(bucket, 0) + count
            elif count:
                unread.append(name)
        given, output, reasoning = sums.get("input"), sums.get("output"), sums.get("reasoning")
        write, long = sums.get("write"), sums.get("long")
        if "short" in sums or "long" in sums:  # the plain count is their sum, or is zeroed
            write = max(sums.get("short", 0), (write or 0) - (long or 0))
        # The buckets are meant not to overlap. Where an integration lets them, its own total shows it.
        total, plain = sums.get("total"), (given or 0) + (output or 0)
        inclusive = total in (plain, plain + (reasoning or 0))
        cached = sums.get("read", 0) + (write or 0) + (long or 0)
        if output is not None and total not in (plain, plain + cached):
            output += reasoning or 0
        usage = tokens(given, sums.get("read"), write, long, output, reasoning, inclusive=inclusive)
        usage = with_total(usage, _providers_total(counts))
        return with_unread(usage, unread[0]) if unread else usage
