"""Langfuse's observations, from its API or its exports. Each integration names the counts its own way."""

from typing import Any

import msgspec
from msgspec import structs

from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.fields import label, lookup
from harness.logs.readers.base import decoder, stated_cost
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
_decode = decoder(dict[str, Any])


def _providers_total(counts: dict[str, int]) -> int | None:
    """Where it is given no `total`, Langfuse adds up all the counts, whether or not they overlap."""
    if "total_tokens" in counts:
        return counts["total_tokens"]
    total = counts.get("total", 0)
    return total if total != sum(counts.values()) - total else None


class Langfuse(TraceReader):
    def read(self, text: bytes) -> None:
        record = _decode(text)
        row = {key.replace("_", "").lower(): value for key, value in record.items()}  # exports differ in case
        details = row["usagedetails"] or {}
        details = _decode(details) if isinstance(details, str) else details
        counts = msgspec.convert(details, dict[str, Count | None], strict=False)
        given = {name: count for name, count in counts.items() if count is not None}
        kind: SpanKind = "call" if row["type"] in ("GENERATION", "EMBEDDING") else "chain"
        usage = self._usage({"output": 0} | given if given and row["type"] == "EMBEDDING" else given)
        tier, region = asked_terms(row.get("modelparameters"))
        at, end = log_time(row.get("starttime")), log_time(row.get("endtime"))
        call = LoggedCall(
            usage and structs.replace(usage, tier=tier, region=region)
            if kind == "call" or any(given.values())
            else None,
            label(row.get("model") or row.get("providedmodelname") or None),
            at,
            "fail" if row.get("level") == "ERROR" else None,
            label(row.get("sessionid") or None),
            label(row.get("name")),
            seconds=at and end and end - at,
            stated=stated_cost(
                lookup(row, "costdetails.total") or row.get("totalcost") or row.get("calculatedtotalcost")
            ),
        )
        trace, own, parent = (label(row.get(name)) for name in ("traceid", "id", "parentobservationid"))
        self.hold(Span(trace or "", own or "", parent, kind, call), record)

    def _usage(self, counts: dict[str, int]) -> Usage | None:
        if not counts:
            return None
        sums: dict[str, int] = {}
        for name in counts.keys() & _BUCKETS.keys():
            sums[_BUCKETS[name]] = sums.get(_BUCKETS[name], 0) + counts[name]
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
        unread = [name for name, count in counts.items() if count and name not in _BUCKETS]
        return with_unread(usage, unread[0]) if unread else usage
