"""What a run's designs are compared with: the bot as it runs now, and the savings against it."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from harness.billing.expected import expected_if_known
from harness.bot.modes import Design
from harness.ledger.reading import Ledger
from harness.render.words import NONE, percent


class TodayCost(Struct, frozen=True):
    design: Design
    cost: Decimal | None
    seconds: float | None
    basis: Literal["simulated", "measured", "estimated"]  # estimated: from a live run's own token counts

    def saving(self, cost: Decimal | None) -> Decimal | None:
        return None if cost is None or self.cost is None else self.cost - cost

    def is_like(self, design: Design, cost: Decimal | None) -> bool:
        """Whether that is today's design, or another series of its mode at the same cost."""
        return cost is not None and (design.mode, cost) == (self.design.mode, self.cost)


def today_cost(
    ledger: Ledger, played: Mapping[Design, tuple[Decimal | None, float | None]]
) -> TodayCost | None:
    """`played` holds the cost and seconds of each design that the run has."""
    today, live = ledger.today, ledger.header.basis == "live"
    if today is None:
        return None
    design = Design(today.mode, today.series)
    cost, seconds = played.get(design, (None, None))
    if live and cost is not None:
        return TodayCost(design, cost, seconds, "measured")
    return TodayCost(
        design,
        expected_if_known(ledger.loads(today.loads)),
        today.seconds,
        "estimated" if live else "simulated",
    )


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
    return percent(1 - cost / today) if cost is not None and today else NONE


def against_today(cost: Decimal, today: Decimal, amount: str) -> str:
    """`amount` is their difference, in words."""
    if cost == today:
        return "the same as today"
    share = f" ({abs(1 - cost / today):.0%})" if today else ""
    return f"{amount}{share} {'less' if cost < today else 'more'} than today"
