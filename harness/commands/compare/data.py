"""`compare --json`."""

from typing import Any

from harness.commands.compare.matches import Located
from harness.commands.compare.result import Compared
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.words import floor_of
from harness.render.words import opening

_AS_THEY_ARE = (
    *("name", "per_review", "saving", "per_month", "findings_per_change", "failures", "models"),
    *("kept", "kept_low", "kept_high", "verdict", "changes_needed"),
    *("changes", "saving_share", "surely_saves", "clean_in_prose", "unreadable", "stopped", "wordy"),
    *("finds_different_things", "why_failed", "fell_back_from"),
)


def compare_data(result: Compared, decision: str) -> dict[str, Any]:
    rehearsal = {"floor": floor_of(result.rehearsed, result.planned), "commands": result.rehearsed}
    return {
        **opening(result.basis),
        "coverage": result.coverage,
        "run_dir": result.run_dir,
        "source": result.source,
        "changes": result.changes,
        "planned": result.planned,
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
        "made_up": result.made_up,
        "variants": [_variant(variant) for variant in result.variants],
        "rehearsal": rehearsal if result.rehearsed else None,
        "notes": [*result.substitutions, *result.warnings, *result.notes],
    }


def _variant(variant: VariantScore) -> dict[str, Any]:
    return {name: getattr(variant, name) for name in _AS_THEY_ARE} | {
        "asked": [{**asked._asdict(), "calls": calls} for asked, calls in variant.asked.items()],
        "missed": list(map(_finding, variant.missed)),
        "new": list(map(_finding, variant.new)),
    }


def _finding(located: Located) -> dict[str, Any]:
    finding = located.finding
    severity = finding.severity or None
    return {
        "case": located.change,
        "file": finding.file,
        "line": finding.line,
        "severity": severity,
        "issue": finding.text,
    }
