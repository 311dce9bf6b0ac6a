"""What a search for a cache's minimum found, and the price book that holds it."""

from datetime import date
from pathlib import Path

from msgspec import Struct

from harness.billing.totals import Totals
from harness.cache.minimum import Threshold
from harness.findings.notes import price_notes
from harness.ledger.reading import Ledger
from harness.ledger.reviews import totals_of
from harness.prices.book import Book
from harness.prices.offers import Offer
from harness.prices.override import with_cache

_OVERRIDE = "prices.yaml"


class Calibration(Struct, frozen=True):
    run_dir: Path
    ledger: Ledger
    totals: Totals
    offer: Offer
    threshold: Threshold
    override: Path | None  # a price book that holds the result
    notes: list[str]

    @property
    def exit_code(self) -> int:
        return 0 if self.override and self.totals.coverage == "complete" else 3


def calibration(book: Book, offer: Offer, threshold: Threshold, folder: Path, ledger: Ledger) -> Calibration:
    override = None
    if threshold.settled and threshold.high is not None:
        override = folder / _OVERRIDE
        override.write_text(
            _override(book, offer, threshold, ledger.header.basis == "live"), encoding="utf-8"
        )
    notes = price_notes([offer], book.version, book.checked)
    return Calibration(folder, ledger, totals_of(ledger), offer, threshold, override, notes)


def _override(book: Book, offer: Offer, threshold: Threshold, measured: bool) -> str:
    model = offer.model
    basis = "measured" if measured else "simulated, with nothing sent"
    cache = {
        "minimum": threshold.high,
        "block": threshold.block,
        "confirmed": measured and not threshold.flaky,
    }
    version = f"{book.version}+{'calibrated' if measured else 'simulated'}"
    source = (
        f"{book.version}, with the cache of {model.name} at {offer.provider.name} {basis} on {date.today()}."
    )
    return with_cache(book, model, cache, version=version, source=source)
