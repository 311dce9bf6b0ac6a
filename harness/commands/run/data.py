"""A run's findings and saved reviews, as JSON."""

from typing import Any

import msgspec

from harness.commands.run.findings import Findings
from harness.commands.run.verdict import cost_of, why_too_close
from harness.ledger.reviews import Review
from harness.render.words import design_name, opening, totals_data
from harness.summary.bot import assumptions_data, roles_data
from harness.summary.calls import call_data
from harness.summary.today import today_data
from harness.wire.answer import read_review


def reviews_data(result: Findings) -> list[dict[str, Any]]:
    """What the models answered."""
    return [
        {
            "mode": review.lane.mode,
            "series": review.lane.series,
            "repeat": review.lane.repeat,
            "stage": entry.call.stage,
            "role": entry.call.role,
            "agent": entry.call.agent,
        }
        | (
            msgspec.structs.asdict(read_review(entry.call.text))
            if entry.role.writes == "findings"
            else {entry.role.writes: entry.call.text}
        )
        for review in result.reviews
        for entry in review.entries
        if entry.call.outcome == "pass" and entry.call.text
    ]


def _review_data(result: Findings, review: Review) -> dict[str, Any]:
    return {
        "mode": review.lane.mode,
        "series": review.lane.series,
        "repeat": review.lane.repeat,
        **totals_data(review.totals),
        "stopped": review.stopped,
        "seconds": review.seconds,
        "split": review.split,
        "calls": [call_data(entry.call, result.predicted.get(entry.task)) for entry in review.entries],
    }


def run_data(result: Findings) -> dict[str, Any]:
    header = result.ledger.header
    setup, lead, today = header.setups[0], result.ledger.lead, result.today
    return {
        **opening(header.basis),
        **totals_data(result.totals),
        "reviewed": result.reviewed,
        "run_dir": result.run_dir,
        "prices": header.prices,
        "currency": "USD",
        "model": lead.offer.model.name,
        "provider": lead.offer.provider.name,
        "priced_as": lead.offer.price_as and lead.offer.price_as.name,
        "per_successful_review": result.per_review,
        "diff": {
            "files": header.files,
            "left_out": header.left_out,
            "tokens": header.changes[0].tokens,
            "counted": setup.counted,
        },
        "guard": _guard_data(result),
        "verdict": _verdict_data(result),
        "today": today_data(today),
        "designs": [
            {"mode": design.mode, "series": design.series, "cost": o.cost, "low": o.low, "high": o.high}
            | {"seconds": o.seconds, "hit_rate": o.hit_rate, "break_even": o.curve and o.curve.break_even}
            | {"saving": today and today.saving(o.cost), "not_recommended": o.unfit}
            for design, o in result.outcomes.items()
        ],
        "results": [_review_data(result, review) for review in result.reviews],
        "digest_never_mentions": result.unmentioned,
        "assumptions": assumptions_data(lead.assume),
        "roles": roles_data([result.ledger.roles[role] for role in setup.roles]),
        "notes": result.notes,
    }


def _guard_data(result: Findings) -> dict[str, Any]:
    return {
        "ok": not result.misses,
        "cause": result.misses[0][1].cause if result.misses else None,
        "checked": result.checked,
        "misses": [
            {"mode": review.lane.mode, "series": review.lane.series, **msgspec.structs.asdict(miss)}
            for review, miss in result.misses
        ],
    }


def _verdict_data(result: Findings) -> dict[str, Any] | None:
    if result.ranking is None:
        return None
    winner, runner_up = result.ranking.winner, result.ranking.runner_up
    return {
        "winner": design_name(winner),
        "recommended": result.recommended and design_name(result.recommended),
        "runner_up": runner_up and design_name(runner_up),
        "margin": runner_up and cost_of(result, runner_up) - cost_of(result, winner),
        "too_close": why_too_close(result),
    }
