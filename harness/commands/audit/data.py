"""`audit` as JSON, and as the rows of a CSV."""

from collections.abc import Iterator, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any

from harness.commands.audit.change import comparison_data
from harness.commands.audit.rounds import how_to_name, rounds_data
from harness.render.words import opening, totals_data
from harness.spend.bill import Audit, PerReview
from harness.spend.pricing import PLACEHOLDER
from harness.spend.subtotals import Subtotal

COSTLIEST = 10


def audit_data(result: Audit) -> dict[str, Any]:
    tokens, totals, first = result.tokens, result.totals, next(iter(result.by), None)
    unended = result.reasons.get(PLACEHOLDER)
    return {
        **opening(result.basis),
        **totals_data(totals),
        "successes": totals.successes if result.judged else None,
        "currency": result.currency,
        "prices": result.prices,
        "formats": result.formats,
        "records": totals.attempts,
        "calls": totals.attempts if result.counted else None,
        "merged": result.merged,
        "copies": result.copies,
        "skipped": result.skipped,
        "tasks": totals.tasks,
        "failed": totals.failed,
        "tokens": reported_tokens(result),
        "placeholders": {"calls": unended.count, "output": tokens.early_output}
        if unended and tokens
        else None,
        "split": result.split,
        "provider_charge": {"calls": result.by_charge.calls, "cost": result.by_charge.known},
        "producer_cost": result.producer_cost,
        "estimated_missing": result.missing._asdict(),
        **_cache(result),
        **_reviews(result),
        **rounds_data(result),
        "comparison": comparison_data(result),
        "by_model": _lines(result.lines.get("model", {})),
        "by_day": _lines(result.lines.get("day", {})),
        "by_agent": _lines(result.agents),
        "by": {"field": first, "groups": _lines(result.lines[first])} if first else None,
        "groups": {name: _lines(result.lines[name]) for name in result.by},
        **_unresolved(result),
        "sources": result.sources,
        "cut_off": result.latest,
        "notes": [*result.notes, *filter(None, [how_to_name(result)])],
    }


def audit_rows(result: Audit) -> Iterator[dict[str, Any]]:
    tables = {"agent": result.agents, result.unit: result.reviews} | result.lines
    if result.rounds:
        tables.setdefault("round", {str(number): one.spend for number, one in result.rounds.rounds.items()})
    for name in sorted(tables, key=lambda name: name != "day"):
        for value, line in tables[name].items():
            yield {"by": name, **_line(value, line), "basis": result.basis}


def reported_tokens(result: Audit) -> dict[str, int | None]:
    """A count that no call reported is unknown."""
    tokens = result.tokens
    if tokens is None or not tokens.calls:
        return dict.fromkeys(["fresh_input", "cache_read", "cache_write", "output"])
    return {
        "fresh_input": tokens.fresh,
        "cache_read": tokens.read if tokens.with_read else None,
        "cache_write": tokens.written if tokens.with_write or result.assume_no_writes else None,
        "output": tokens.output if tokens.with_output else None,
    }


def cache_saving(result: Audit) -> Decimal | None:
    whole = result.totals.total is not None and not result.by_charge.calls
    return result.split.uncached - result.split.total if result.split and whole else None


def _line(value: str, line: Subtotal) -> dict[str, Any]:
    return {
        "value": value,
        "calls": line.calls,
        "unresolved": line.unresolved,
        "known": line.known,
        "total": line.total,
        "low": line.low,
        "cached_share": line.cached_share,
    }


def _lines(lines: Mapping[str, Subtotal]) -> list[dict[str, Any]]:
    return [_line(value, line) for value, line in lines.items()]


def _cache(result: Audit) -> dict[str, Any]:
    tokens = result.tokens
    return {
        "hit_rate": {
            "tokens": result.hit_rate,
            "calls": tokens.hits / tokens.with_read if tokens and tokens.with_read else None,
        },
        "guard": {"ok": not result.gate_failed, "cause": "hit_rate" if result.gate_failed else None},
        "last_seven_days": {
            "calls": result.last_week.calls,
            "cached_share": result.last_week.cached_share,
            "under_min_hit_rate": result.last_week_failed,
        },
        "cache_saving": cache_saving(result),
        "unread_writes": (
            dict(zip(("calls", "tokens", "cost"), result.unread, strict=True))
            if tokens and tokens.with_write
            else None
        ),
    }


def _unresolved(result: Audit) -> dict[str, Any]:
    return {
        "unresolved_entries": [
            {"source": file, "line": line, "why": cost.why, "low": cost.low, "high": cost.high}
            for file, line, cost in result.unresolved
        ],
        "unresolved_reasons": [
            {"why": why, "count": reason.count, "low": reason.low, "high": reason.high}
            for why, reason in result.reasons.items()
        ],
    }


def _reviews(result: Audit) -> dict[str, Any]:
    figures, exact = result.per_review, not any(line.unresolved for line in result.reviews.values())
    low = figures._asdict() if figures else None
    return {
        "reviews": len(result.reviews) or None,
        "review_unit": result.unit if result.reviews else None,
        "per_review": low and (low if exact else dict.fromkeys(PerReview._fields)) | {"low": low},
        "dearest_reviews": [_line(*pair) for pair in islice(result.reviews.items(), COSTLIEST)],
    }
