"""The one path of a paid call: reserve its worst case, record its start, price it and record its end.

`run`, `bench` and `calibrate` send through an SDK, and the relay passes a bot's own bytes on. All that they
do about money, and about the ledger, is here.
"""

import threading
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct, structs

from harness.billing.price import Others, call_cost
from harness.billing.reserve import held
from harness.core.call import Call
from harness.ledger.convert import stored_call
from harness.ledger.store import Writer
from harness.live.budget import Budget
from harness.live.needs import Spent
from harness.live.outcome import Interpretation
from harness.prices.book import Book
from harness.prices.offers import Offer, another_answered, sold_with
from harness.support.progress import LedgerLost
from harness.support.secrets import Mask
from harness.support.text import shorten

_DETAIL_CHARACTERS = 250


class StartedCall(NamedTuple):
    offer: Offer
    reserved: Decimal
    lane: int  # or the number of its review
    end_record: Callable[..., Struct]  # takes the `call`, `raw`, `held` and `models` that both formats have


class PricedCall(NamedTuple):
    call: Call
    others: Others


class Account:
    """Several threads use it at once."""

    def __init__(
        self,
        cap: Decimal | None,
        spent: Spent,
        book: Book,
        mask: Mask,
        writer: Writer,
        on_record: Callable[[Struct], None],
    ) -> None:
        self.budget, self.spent, self.mask = Budget(cap, spent), spent, mask
        self.lock = threading.RLock()  # held while a record is written and passed on
        self.lost: LedgerLost | None = None
        self._book, self._writer, self._on_record = book, writer, on_record

    def record(self, record: Struct) -> None:
        """Raises LedgerLost, and goes on doing so, since nothing may follow a torn line."""
        with self.lock:
            if self.lost:
                raise self.lost
            try:
                self._writer.append(record)
            except OSError as error:
                self.lost = LedgerLost(
                    f"{self._writer.folder}: the ledger cannot be written ({error.strerror}), so the run"
                    " stopped."
                )
                raise self.lost from error
            self._on_record(record)

    def start(self, started: StartedCall, *records: Struct) -> None:
        """For a call whose money is reserved. It may be sent only if this returns."""
        try:
            for record in records:
                self.record(record)
        except LedgerLost:
            self.budget.release({started.offer.model.name: started.reserved})
            raise

    def shown(self, detail: str) -> str:
        """A provider's words as one short line, with no secret in it."""
        return shorten(" ".join(self.mask.plain(detail).split()), _DETAIL_CHARACTERS)

    def end(self, started: StartedCall, call: Call, result: Interpretation) -> PricedCall:
        """`call` has what the reply does not say. Raises LedgerLost, after the money is settled."""
        offer, reply = started.offer, result.reply
        call = structs.replace(
            call,
            model=offer.model.name,
            outcome=result.outcome,
            failure=result.failure,
            detail=self.shown(result.detail),
            usage=reply.usage,
            unbilled=result.unbilled,
            assumed_unbilled=result.assumed_unbilled,
            upstream=reply.upstream,
            answered_by=reply.model if another_answered(self._book, offer, reply.model) else None,
            side_calls=reply.side_calls,
            text=call.text and self.mask.text(call.text),
        )
        names = filter(None, [call.answered_by, *(side.model for side in call.side_calls)])
        others = {name: model for name in names if (model := sold_with(self._book, offer, name))}
        call.cost = call_cost(call, offer, others)
        taken = held(offer, started.reserved, call)
        stored = stored_call(call, started.lane)
        try:
            self.record(started.end_record(call=stored, raw=reply.raw_usage, held=taken, models=others))
        finally:
            with self.lock:
                self.spent.add(call, offer, others, started.reserved, taken)
            self.budget.release({offer.model.name: started.reserved})
        return PricedCall(call, others)
