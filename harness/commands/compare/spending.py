"""What a run has been billed."""

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from harness.core.money import ZERO
from harness.ledger.comparison import READER, ComparisonLedger, RelayedCall
from harness.ledger.convert import restored_call
from harness.relay.cold_cache import billed


class Spending(NamedTuple):
    spent: Decimal | None  # a floor if any call is unknown; None: only local models, which have no price
    unknown: int  # calls
    assumed_unbilled: int  # calls that were turned away, and are taken as free


def spending(ledger: ComparisonLedger, calls: Iterable[RelayedCall] | None = None) -> Spending:
    spent, unknown, assumed, priced, seen = ZERO, 0, 0, False, False
    for each in ledger.calls.values() if calls is None else calls:
        seen = True
        offer = ledger.offers[each.began.offer]
        if offer.model.rates is None or offer.price_as:  # nothing was billed
            continue
        call, priced = restored_call(each.call), True
        paid = billed(call)
        spent += call.cost.low if paid is None else paid
        unknown += paid is None
        assumed += call.assumed_unbilled
    return Spending(spent if priced or not seen else None, unknown, assumed)


def reader_spending(ledger: ComparisonLedger) -> Spending:
    return spending(ledger, [each for each in ledger.calls.values() if each.began.reviewer == READER])


def unpriced_warning(ledger: ComparisonLedger) -> str | None:
    """About the calls that the provider answered, and whose usage gives no exact cost."""
    ended = (each.call for each in ledger.calls.values() if each.ended)
    calls = (restored_call(call) for call in ended if call.cost.usd is None)
    first = next(
        (call for call in calls if call.outcome == "pass" and call.usage and billed(call) is None), None
    )
    if first is None:
        return None
    return (
        f"A call to {first.model} has no exact cost: {first.cost.why}. To bound each variant's"
        " cost, run `harness audit` on this run's ledger.jsonl with --by variant."
    )
