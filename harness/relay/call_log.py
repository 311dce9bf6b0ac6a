"""A comparison's ledger while it runs, with the account through which its calls are paid."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import NamedTuple, cast

from msgspec import Struct

from harness.ledger.comparison import CallBegan, CallEnded, ComparisonLedger, ComparisonSequel, OfferUsed
from harness.ledger.convert import offer_of, recast, restored_call
from harness.ledger.schema import StoredOffer
from harness.ledger.store import Writer
from harness.live.account import Account, StartedCall
from harness.live.needs import Spent, sets_own_prices
from harness.prices.book import Book
from harness.prices.offers import Offer
from harness.relay.model_request import ModelRequest
from harness.support.secrets import Mask


class ReviewKey(NamedTuple):
    number: int
    reviewer: str
    change: str


class CallLog:
    """Several threads use it at once. Hold `lock` to read the ledger."""

    def __init__(
        self, ledger: ComparisonLedger, writer: Writer, cap: Decimal | None, book: Book, mask: Mask
    ) -> None:
        self.ledger = ledger
        self.account = Account(cap, _spent(ledger), book, mask, writer, self._add)
        self.record, self.lock = self.account.record, self.account.lock
        self.account_error: str | None = None  # every other call would meet it too, so none is sent
        self._met: set[str] = set()

    def reserve(self, offer: Offer, amount: Decimal) -> bool:
        """Waits for calls in flight to free enough. False when even that would not do."""
        model = offer.model.name
        with self.lock:
            if model not in self._met and sets_own_prices(offer):
                self.account.spent.untried.add(model)
            self._met.add(model)
        return self.account.budget.reserve({model: amount}).result()

    def release(self, offer: Offer, amount: Decimal) -> None:
        """For a call that is not sent after all."""
        self.account.budget.release({offer.model.name: amount})

    def start(
        self, review: ReviewKey, request: ModelRequest, offer: Offer, reserved: Decimal
    ) -> tuple[CallBegan, StartedCall]:
        name = f"{offer.provider.name}/{request.model}"
        with self.lock:
            began = CallBegan(
                number=self.ledger.last_call + 1,
                review=review.number,
                reviewer=review.reviewer,
                change=review.change,
                offer=name,
                effort=request.effort,
                at=datetime.now(UTC),
                reserved=reserved,
            )
            records: list[Struct] = [began]
            if name not in self.ledger.offers:
                stored = recast(offer, StoredOffer, provider=offer.provider.name)
                records.insert(0, OfferUsed(name=name, offer=stored))
            started = StartedCall(offer, reserved, review.number, partial(CallEnded, number=began.number))
            self.account.start(started, *records)
        return began, started

    def _add(self, record: Struct) -> None:
        self.ledger.add(cast(ComparisonSequel, record))


def _spent(ledger: ComparisonLedger) -> Spent:
    spent, offers = Spent(), {name: offer_of(stored) for name, stored in ledger.offers.items()}
    for each in ledger.calls.values():
        offer = offers[each.began.offer]
        spent.add(restored_call(each.call), offer, each.others, each.began.reserved, each.held)
    return spent
