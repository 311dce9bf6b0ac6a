"""Advice as JSON and as a table, for `advise` and `forecast`."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from harness.core.money import dollars
from harness.levers.saving import Advice, LeverPlan, Saving
from harness.render.blocks import Table
from harness.render.words import NONE, percent, sparse_table

TOO_CLOSE = "too close to call"


def saving_data(saving: Saving) -> dict[str, Any]:
    return {
        "saving": saving.amount,
        "low": saving.low,
        "high": saving.high,
        "per_month": saving.per_month,
        "too_close": saving.too_close,
    }


def advice_data(advice: Advice) -> dict[str, Any]:
    lever = advice.lever
    return {
        "lever": lever.name,
        "value": lever.value,
        "scope": lever.scope,
        "keeps_answers": lever.keeps_answers,
        **saving_data(advice.saving),
        "setting": advice.setting or None,
        "caveat": advice.caveat or None,
    }


def plan_data(plan: LeverPlan) -> dict[str, Any]:
    return {"levers": [str(lever) for lever in plan.levers], **saving_data(plan.saving)}


def span_text(saving: Saving) -> str:
    low, high = dollars(saving.low), dollars(saving.high)
    return TOO_CLOSE if saving.too_close else NONE if low == high else f"{low} to {high}"


def advice_table(advice: Sequence[Advice], bill: Decimal | None, *, monthly: bool = True) -> Table:
    """`bill` is what the same log or window costs today. Without `monthly`, that column is left out."""
    return sparse_table(
        [
            {
                "lever": str(one.lever),
                "saves": dollars(one.saving.amount),
                "share": percent(one.saving.amount / bill) if bill else NONE,
                "range": span_text(one.saving),
                "saves a month": dollars(one.saving.per_month)
                if monthly and one.saving.per_month is not None
                else NONE,
            }
            for one in advice
        ]
    )
