"""How much of a cap a run has used, and how much it needs to finish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_CEILING, Decimal
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import Others, call_cost
from harness.core.call import Call
from harness.core.money import ZERO, dollars, exact
from harness.ledger.reading import Ledger
from harness.prices.offers import Offer


@dataclass(slots=True)
class Spent:
    held: Decimal = ZERO  # spent, or the most that an attempt of unknown cost can have taken
    markup: Decimal = Decimal(1)  # the most that a provider has charged for a dollar at list prices
    untried: set[str] = field(default_factory=set)  # models whose gateway has yet to show what it charges
    # By the model requested: how many times as much the most expensive one that answered for it costs.
    served_at: dict[str, Decimal] = field(default_factory=dict)

    def add(self, call: Call, offer: Offer, others: Others, reserved: Decimal, held: Decimal) -> None:
        requested = offer.model.name
        self.held += held
        if listed := call.cost.usd or reserved:
            self.markup = max(self.markup, held / listed)
        if call.answered_by in others:
            answer = structs.replace(call, side_calls=())
            as_answered, as_requested = call_cost(answer, offer, others).usd, call_cost(answer, offer).usd
            if as_answered and as_requested:
                times = max(as_answered / as_requested, self.served_at.get(requested, Decimal(1)))
                self.served_at = self.served_at | {requested: times}
        if call.usage is not None and not call.unbilled:
            self.untried.discard(requested)

    def as_charged(self, listed: Mapping[str, Decimal]) -> Decimal:
        """The most that amounts at list prices, by the model requested, have been seen to come to."""
        served = (amount * self.served_at.get(model, 1) for model, amount in listed.items())
        return sum(served, ZERO) * self.markup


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
        " more than was reserved for them, or answered with another model. Give its real rates with --prices"
        " FILE."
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
