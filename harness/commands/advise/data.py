"""What `advise` found, for scripts."""

from datetime import UTC, datetime
from typing import Any

from harness.commands.advise.evidence import Evidence
from harness.commands.advise.job import Advised
from harness.commands.advise.misses import CostlyMiss
from harness.commands.advise.role_report import findings_problems, labels_to_fix
from harness.commands.advise.roles import RoleWorth
from harness.commands.advise.savings import ReplayFit
from harness.levers.report import advice_data, plan_data, saving_data, tried_data
from harness.spend.sums import day_name


def advice_notice(result: Advised) -> str:
    if result.audit.made_up:
        return "Simulated, on a made-up log."
    return (
        "Simulated: nothing was sent."
        if result.audit.basis == "simulated"
        else "The bill is measured and the savings are simulated."
    )


def advise_data(result: Advised) -> dict[str, Any]:
    audit = result.audit
    models = [{"model": name, **_fit_data(fit)} for name, fit in result.models.items()]
    return {
        "basis": audit.basis,
        "notice": advice_notice(result),
        **{name: getattr(audit.totals, name) for name in ("coverage", "total", "known", "low", "high")},
        "per_month": result.per_month,
        "month": _month_data(result),
        "change": _change_data(result),
        "bill": result.bill,
        "reviews": result.reviews,
        "days": result.days,
        "prices": audit.prices,
        "formats": audit.formats,
        "calls": result.calls,
        "calls_played": result.calls_played,
        "replay": _fit_data(result.replay) | {"models": models},
        "causes": [
            {"cause": cause.name, "source": source(cause.reported), "cost": cause.cost, "calls": cause.calls}
            for cause in result.causes
        ],
        "misses": [_miss_data(miss) for miss in result.misses],
        "advice": [advice_data(one) | {"skipped": one.skipped} for one in result.advice],
        "plan": plan_data(result.plan) | {"settings": [step.setting for step in result.steps]},
        "tried": result.tried and tried_data(result.tried) | {"skipped": result.tried.skipped},
        "roles": [_role_data(worth) for worth in result.roles],
        "findings": result.evidence and _findings_data(result.evidence),
        "target": _target_data(result),
        "lead": result.focus.lead and str(result.focus.lead.lever),
        "compare": result.compare and str(result.compare),
        "notes": [
            *findings_problems(result),
            *labels_to_fix(result),
            *result.too_long,
            *result.notes,
            *audit.notes,
        ],
    }


def source(reported: bool) -> str:
    return "reported" if reported else "inferred"


def moment(miss: CostlyMiss) -> datetime | None:
    return datetime.fromtimestamp(round(miss.turn.at), UTC) if miss.turn.at else None


def _role_data(worth: RoleWorth) -> dict[str, Any]:
    return {
        "role": worth.role,
        "cost": worth.cost,
        "low": worth.spend.low,
        "reviews": worth.spend.reviews,
        "findings": worth.findings,
        "serious": worth.serious,
        "sole": worth.sole,
        "sole_serious": worth.sole_serious,
        "rated": worth.is_rated,
        "why_keep": worth.why_keep or None,
    }


def _findings_data(evidence: Evidence) -> dict[str, Any]:
    return {
        "reviews": len(evidence.reviews),
        "pull_requests": evidence.pull_requests,
        "count": evidence.roles.findings,
        "without_role": evidence.roles.unattributed,
        "rated": evidence.roles.is_rated,
        "not_in_log": len(evidence.unjoined),
    }


def _target_data(result: Advised) -> dict[str, Any]:
    target = result.target
    unknown = dict.fromkeys(
        saving_data(target.saving)
    )  # with no call replayed, which is not a saving of zero
    return {
        "share": target.share,
        "levers": [str(lever) for lever in target.levers],
        **(saving_data(target.saving) if result.calls else unknown),
        "reached": target.reached,
        "to_test": [str(lever) for lever in target.to_test],
    }


def _fit_data(fit: ReplayFit) -> dict[str, Any]:
    """With no call replayed, there is no input cost to give, which is not one of zero."""
    return {
        "observed": fit.observed or None,
        "predicted": fit.predicted or None,
        "error": None if fit.error is None else float(fit.error),
        "predicted_calls": fit.calls,
        "exact_share": fit.exact_share,
    }


def _miss_data(miss: CostlyMiss) -> dict[str, Any]:
    return {
        "cost": miss.cost,
        "cause": miss.cause,
        "source": source(miss.reported),
        "tokens": miss.tokens,
        "at": moment(miss),
        "file": miss.turn.file,
        "line": miss.turn.line,
        "agent": miss.role,
        "model": miss.turn.model.name,
    }


def _month_data(result: Advised) -> dict[str, Any] | None:
    span = result.bot.span
    if span is None or result.per_month is None:
        return None
    return {
        "first": day_name(span.days[0]),
        "last": day_name(span.days[-1]),
        "reviews_per_month": result.bot.reviews_per_month,
    }


def _change_data(result: Advised) -> dict[str, Any] | None:
    change = result.bot.change
    return change and {"day": change.day, "what": str(change), "reviews": len(result.bot.reviews)}
