"""How much of a cap a run has used, and how much it needs to finish."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal
from typing import NamedTuple

from harness.core.call import Call
from harness.core.money import ZERO, dollars, exact
from harness.ledger.reading import Ledger
from harness.prices.offers import Offer


@dataclass(slots=True)
class Spent:
    held: Decimal = ZERO  # spent, or the most that an attempt of unknown cost can have taken
    markup: Decimal = Decimal(1)  # the most that a provider has charged for a dollar at list prices
    untried: set[str] = field(default_factory=set)  # models whose gateway has yet to show what it charges

    def add(self, call: Call, reserved: Decimal, held: Decimal) -> None:
        self.held += held
        if listed := call.cost.usd or reserved:
            self.markup = max(self.markup, held / listed)
        if call.usage is not None:
            self.untried.discard(call.model or "")


def sets_own_prices(offer: Offer) -> bool:
    """Whether it is sold by a gateway, which any address other than the provider's own may be."""
    return not offer.free and (offer.provider.gateway or offer.base_url != offer.provider.base_url)


def cap_overrun(ledger: Ledger) -> str | None:
    """A sentence, if the run's calls took more than its cap."""
    cap, held = ledger.header.cap, sum((entry.held for entry in ledger.entries), ZERO)
    if cap is None or held <= cap:
        return None
    return (
        f"The cap of ${exact(cap)} was passed: the calls took {dollars(held)}, because the provider charged"
        " more than was reserved for them. Give its real rates with --prices FILE."
    )


class Wave(NamedTuple):
    """Calls that start together, at list prices."""

    expected: Decimal
    reserved: Decimal


def needed_cap(lanes: Sequence[Sequence[Wave]], spent: Spent, *, side_by_side: bool) -> Decimal:
    """The least that has room for each wave's reservation after what is expected to be spent before it."""
    totals = [sum((wave.expected for wave in lane), ZERO) for lane in lanes]
    whole, earlier, most = sum(totals, ZERO), ZERO, ZERO
    for lane, total in zip(lanes, totals, strict=True):
        before = whole - total if side_by_side else earlier  # side by side, any lane may be the last
        for wave in lane:
            most = max(most, before + wave.reserved)
            before += wave.expected
        earlier += total
    return spent.held + most * spent.markup


def in_cents(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal("0.01"), ROUND_CEILING)
