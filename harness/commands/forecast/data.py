"""A forecast for scripts and spreadsheets."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from harness.bot.modes import MODES, Design
from harness.commands.forecast.designs import Forecast
from harness.commands.forecast.traffic import UNIT
from harness.commands.forecast.window import SAMPLE, Projection
from harness.commands.forecast.words import day, design_label, recommendation
from harness.levers.report import advice_data, tried_data
from harness.render.words import opening
from harness.summary.bot import assumptions_data, roles_data


def change_rows(result: Forecast) -> Iterator[dict[str, Any]]:
    """One row for each change, with the cost of its review in each design."""
    columns = [(design_label(result, design), iter(p.costs)) for design, p in result.projections.items()]
    large, reviewed = set(map(id, result.too_large)), set(map(id, result.reviewed))
    for change in result.changes:
        time = None if change.time is None else datetime.fromtimestamp(change.time, UTC).isoformat()
        row: dict[str, Any] = {
            "basis": "simulated",
            "change": change.id,
            "time": time,
            "diff_tokens": change.tokens[0],
        }
        row |= {"excluded_tokens": change.skipped[0], "too_large": id(change) in large}
        row |= {name: next(costs) * UNIT if id(change) in reviewed else None for name, costs in columns}
        yield row | {"subject": change.subject}


def _design_data(result: Forecast, design: Design) -> dict[str, Any]:
    reviewer = result.setups[design.setup].whole.lead.offer
    return {
        "mode": design.mode,
        "series": design.series,
        "model": reviewer.model.name,
        "cache_ttl": reviewer.lifetime,
    }


def _projection_data(result: Forecast, p: Projection) -> dict[str, Any]:
    return (
        _design_data(result, p.design)
        | {
            "total": p.total,
            "expected": p.expected,
            "per_review": p.per_review,
            "saving": result.today.expected - p.expected,
        }
        | {"per_month": {end: getattr(p.per_month, end) for end in ("low", "mid", "high")}}
        | {
            name: {"cost": cost, "seconds": seconds}
            for name, (cost, seconds) in (("median", p.median), ("p95", p.p95))
        }
        | {
            "changes_what_reviewers_see": MODES[p.design.mode].loses,
            "not_recommended": result.unfit.get(p.design),
        }
    )


def forecast_data(result: Forecast) -> dict[str, Any]:
    def projections(*, own: bool) -> list[dict[str, Any]]:
        return [
            _projection_data(result, p)
            for d, p in result.projections.items()
            if (d.setup < result.models) == own
        ]

    ranking, rule, upset = result.ranking, result.rule, result.upset
    return {
        **opening("simulated"),
        "source": result.source,
        "prices": result.prices,
        "currency": "USD",
        **_changes_data(result),
        "today": _projection_data(result, result.today),
        "routes": [route._asdict() for route in result.routes],
        "other_bots": [bot._asdict() for bot in result.other_bots],
        "designs": projections(own=True),
        "other_lifetime": projections(own=False),
        "winner": ranking and _design_data(result, ranking.winner),
        "best_with_whole_diff": ranking and ranking.faithful and _design_data(result, ranking.faithful),
        "too_close": upset and {"rival": _design_data(result, upset.rival), "when": upset.values},
        "recommended": _design_data(result, result.recommended.design),
        "advice": [advice_data(advice) for advice in result.advice],
        "tried": result.tried and tried_data(result.tried),
        "advice_changes": min(len(result.reviewed), SAMPLE),
        "size_rule": (
            rule
            and {"tokens": rule.tokens, "saves": result.rule_saves}
            | {"under": _design_data(result, rule.under), "above": _design_data(result, rule.above)}
        ),
        "paths": [{"path": path, "cost": cost} for path, cost in result.paths],
        "recommendation": recommendation(result),
        "assumptions": assumptions_data(result.setups[0].whole.lead.assume),
        "roles": roles_data(result.setups[0].whole.roles),
        "notes": result.notes,
    }


def _changes_data(result: Forecast) -> dict[str, Any]:
    return {
        "changes": len(result.changes),
        "reviewed": len(result.reviewed),
        "changes_per_month": result.changes_per_month,
        "rate": _rate_data(result),
        "diff_tokens": sum(change.tokens[0] for change in result.changes),
        "counted": result.setups[0].whole.counted,
        "below_cache_minimum": result.below_cache_minimum,
        "excluded": {
            "tokens": sum(change.skipped[0] for change in result.changes),
            "cost": result.skipped_cost,
        },
        "too_large": [
            {"change": change.id, "subject": change.subject, "tokens": change.tokens[0]}
            for change in result.too_large
        ],
    }


def _rate_data(result: Forecast) -> dict[str, Any] | None:
    """What the monthly rate rests on, if it is the history's own."""
    pace = result.pace
    if pace.per_month is None or pace.per_month != result.changes_per_month:
        return None
    return {"changes": pace.changes, "weeks": pace.weeks, "from": day(pace.start), "to": day(pace.end)}
