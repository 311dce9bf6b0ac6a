"""The money side of a run that forwards a bot's calls: reserve, record the start, price, record the end."""

import threading
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from msgspec import structs

from harness.billing.price import call_cost
from harness.billing.reserve import held
from harness.core.call import Call
from harness.ledger.comparison import CallBegan, CallEnded, ComparisonLedger, ComparisonSequel, OfferUsed
from harness.ledger.convert import recast, stored_call
from harness.ledger.schema import StoredOffer
from harness.ledger.store import Writer
from harness.live.needs import sets_own_prices
from harness.live.outcome import Interpretation
from harness.live.shared_budget import SharedBudget
from harness.prices.offers import Offer
from harness.relay.model_request import ModelRequest
from harness.support.progress import LedgerLost


class ReviewKey(NamedTuple):
    number: int
    reviewer: str
    change: str


class Books:
    """Several threads use it at once."""

    def __init__(self, ledger: ComparisonLedger, writer: Writer, budget: SharedBudget) -> None:
        self.ledger, self.budget, self._writer = ledger, budget, writer
        self.lock = threading.RLock()  # hold it to read the ledger
        self.lost: LedgerLost | None = None
        self.overrun = False
        self._met: set[str] = set()

    def record(self, record: ComparisonSequel) -> None:
        with self.lock:
            if self.lost:  # nothing may follow a torn line
                raise self.lost
            try:
                self._writer.append(record)
            except OSError as error:
                self.lost = LedgerLost(
                    f"The ledger cannot be written ({error.strerror}), so the run stopped."
                )
                raise self.lost from error
            self.ledger.add(record)

    def reserve(self, offer: Offer, amount: Decimal) -> bool:
        with self.lock:
            if offer.model.name not in self._met and sets_own_prices(offer):
                self.budget.expect(offer.model.name)
            self._met.add(offer.model.name)
        return self.budget.reserve(amount, offer.model.name)

    def begin(self, review: ReviewKey, request: ModelRequest, offer: Offer, reserved: Decimal) -> CallBegan:
        name = f"{offer.provider.name}/{request.model}"
        with self.lock:
            if name not in self.ledger.offers:
                self.record(
                    OfferUsed(name=name, offer=recast(offer, StoredOffer, provider=offer.provider.name))
                )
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
            self.record(began)
        return began

    def end(self, began: CallBegan, offer: Offer, call: Call, result: Interpretation) -> Call:
        """`call` has what the reply does not say. Returns it whole, and priced."""
        usage = result.reply.usage
        if usage and usage.write and usage.write_long is None and offer.long:
            usage = structs.replace(usage, write=0, write_long=usage.write)
        call = structs.replace(
            call,
            model=offer.model.name,
            role=began.reviewer,
            agent=began.reviewer,
            at=began.at.timestamp(),
            outcome=result.outcome,
            failure=result.failure,
            detail=result.detail,
            usage=usage,
            unbilled=result.unbilled,
            upstream=result.reply.upstream,
        )
        call.cost = call_cost(call, offer)
        taken = held(offer, began.reserved, call)
        stored = stored_call(call, began.review)
        try:
            self.record(CallEnded(number=began.number, call=stored, raw=result.reply.raw_usage, held=taken))
        finally:
            self.overrun |= not self.budget.settle(call, began.reserved, taken)
        return call
