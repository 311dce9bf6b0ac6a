"""`compare --json`."""

from typing import Any

from harness.commands.compare.matches import Located
from harness.commands.compare.result import Compared
from harness.commands.compare.scores import VariantScore
from harness.core.money import sum_if_known
from harness.render.words import opening

_AS_THEY_ARE = (
    *("name", "per_review", "saving", "per_month", "findings_per_change", "failures", "models"),
    *("kept", "kept_low", "kept_high", "verdict", "stopped", "changes_needed", "passing_loss"),
    *("changes", "saving_share", "surely_saves", "wordy", "why_failed", "fell_back_from"),
)


def compare_data(result: Compared, decision: str) -> dict[str, Any]:
    plan = result.plan
    return {
        **opening(result.basis),
        "coverage": result.coverage,
        "run_dir": result.run_dir,
        "source": result.source,
        "changes": result.changes,
        "planned": result.planned,
        "left_out": result.left_out,
        "spent": result.spent,
        "unknown_calls": result.unknown_calls,
        "currency": "USD",
        "prices": result.prices,
        "changes_per_month": result.changes_per_month,
        "reference": result.reference,
        "max_loss": result.max_loss,
        "recommended": result.recommended,
        "decision": decision,
        "halted": result.halted,
        "refused": result.refused,
        "reader": result.reader,
        "made_up": result.made_up,
        "variants": [_variant(variant) for variant in result.variants],
        "plan": plan and {"changes": plan.changes, "cost": plan.cost, "chance": plan.chance},
        "rehearsal": _rehearsal(result) if result.rehearsed else None,
        "next_steps": [each._asdict() for each in result.suggestions],
        "notes": [*result.caveats, *result.warnings, *result.notes],
    }


def _rehearsal(result: Compared) -> dict[str, Any]:
    one_change = sum_if_known([command.floor for command in result.rehearsed])
    return {"floor": one_change and one_change * result.planned, "commands": result.rehearsed}


def _variant(variant: VariantScore) -> dict[str, Any]:
    return {name: getattr(variant, name) for name in _AS_THEY_ARE} | {
        "groups": [group._asdict() for group in variant.groups],
        "asked": [{**asked._asdict(), "calls": calls} for asked, calls in variant.asked.items()],
        "missed": list(map(_finding, variant.missed)),
        "new": list(map(_finding, variant.new)),
    }


def _finding(located: Located) -> dict[str, Any]:
    finding = located.finding
    return {
        "case": located.change,
        "file": finding.file,
        "line": finding.line,
        "severity": finding.severity or None,
        "roles": finding.roles,
        "issue": finding.text,
    }
