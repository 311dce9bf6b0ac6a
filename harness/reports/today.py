"""Savings, against the bot as it runs now."""

from decimal import Decimal
from typing import Any

from harness.findings.today import TodayCost
from harness.render.words import NONE, percent

TODAY_BASES = {
    "simulated": "simulated",
    "measured": "measured",
    "estimated": "estimated from this run's token counts",
}


def today_data(today: TodayCost | None) -> dict[str, Any] | None:
    if today is None:
        return None
    design = today.design
    return {
        "mode": design.mode,
        "series": design.series,
        "cost": today.cost,
        "seconds": today.seconds,
        "basis": today.basis,
    }


def saving_share(cost: Decimal | None, today: Decimal | None) -> str:
    return percent(round(1 - cost / today, 2) + 0) if cost is not None and today else NONE


def against_today(cost: Decimal, today: Decimal, amount: str) -> str:
    """`amount` is their difference, in words."""
    if cost == today:
        return "the same as today"
    share = f" ({abs(1 - cost / today):.0%})" if today else ""
    return f"{amount}{share} {'less' if cost < today else 'more'} than today"
