"""The forwarding relay in front of a mock server, with no bot's process."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import httpx2

from harness.commands.compare.spending import spending
from harness.ledger.comparison import ComparisonHeader, ComparisonLedger, StoredVariant
from harness.ledger.store import writing
from harness.live.gate import Live
from harness.live.needs import Spent
from harness.live.shared_budget import shared_budget
from harness.prices.book import load_book
from harness.relay.books import Books, ReviewKey
from harness.relay.forwarding import Forwarder
from harness.relay.hosts import Allowed
from harness.relay.server import serving
from harness.relay.upstream import Routing, Upstream

SECRET = "the-secret-of-one-review"


class ForwardedRun(NamedTuple):
    upstream: Upstream
    books: Books

    @property
    def spending(self):
        return spending(self.books.ledger)

    @contextmanager
    def review(self):
        """A client as a bot has it, and the review's responder."""
        forwarder = Forwarder(ReviewKey(1, "0", "a"), SECRET, self.upstream, self.books, 30)
        with (
            serving(forwarder.respond, Allowed(())) as relay,
            httpx2.Client(base_url=relay.address, verify=False, trust_env=False) as client,
        ):
            yield client, forwarder
        forwarder.close(5, threading.Event())


@contextmanager
def forwarding(url, cap="100", folder=Path()):
    """The provider's key must be in the environment."""
    live = Live(approve_transmission=True, approve_cost=cap, base_url=url)
    about = {"format": 3, "tool": "", "command": "compare", "basis": "live", "source": "", "prices": ""}
    variants = (StoredVariant(name="today"),)
    header = ComparisonHeader(**about, at=datetime.now(UTC), prices_checked=None, variants=variants)
    upstream = Upstream(load_book(), live, Routing())
    with writing(folder, durable=True) as writer, shared_budget(live.cap, Spent()) as budget:
        yield ForwardedRun(upstream, Books(ComparisonLedger(header), writer, budget))
    upstream.close()
