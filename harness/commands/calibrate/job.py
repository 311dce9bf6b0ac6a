"""From what size does this endpoint really cache?"""

from datetime import date
from pathlib import Path

from msgspec import Struct

from harness.billing.totals import Totals
from harness.cache.minimum import Threshold
from harness.commands.calibrate.probes import Probes
from harness.core.errors import HarnessError
from harness.fit.load import Bot, load
from harness.ledger.heading import HeaderBuilder
from harness.ledger.reading import Ledger
from harness.ledger.reviews import totals_of
from harness.live.gate import Live
from harness.live.needs import cap_overrun
from harness.live.session import record_run
from harness.prices.book import Book
from harness.prices.offers import Offer
from harness.prices.override import with_cache
from harness.summary.calls import billing_notes
from harness.summary.notes import price_notes
from harness.support.progress import Progress, quiet

_SIZES = range(64, 32_769)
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
        whole = self.override and self.totals.coverage == "complete"
        return 0 if whole and not cap_overrun(self.ledger) else 3


def calibrate(
    bot: Bot = Bot(),
    live: Live = Live(),
    *,
    up_to: int | None = None,
    out: str | Path = "runs",
    progress: Progress = quiet,
) -> Calibration:
    """Find the cache minimum and block by bisection, among prefixes of up to `up_to` tokens."""
    builder = load(bot, live.base_url)
    pipeline = builder.setup(bot.model).whole
    offer = pipeline.lead.offer
    up_to = (2048 if offer.provider.local else 8192) if up_to is None else up_to
    if up_to not in _SIZES:
        raise HarnessError(f"--up-to must be from {_SIZES[0]} to {_SIZES[-1]:,} tokens.")
    probes = Probes(pipeline, up_to)
    rehearsals = [probes.rehearsal()]
    heading = HeaderBuilder("calibrate", builder.book, rehearsals, live=live.approve_transmission)
    recorded = record_run(
        heading.header([pipeline], [], source="generated words"),
        builder.book,
        rehearsals,
        live,
        Path(out),
        progress,
    )
    return _calibration(builder.book, offer, probes.threshold, *recorded)


def _calibration(book: Book, offer: Offer, threshold: Threshold, folder: Path, ledger: Ledger) -> Calibration:
    override = None
    if threshold.settled and threshold.high is not None:
        override = folder / _OVERRIDE
        override.write_text(
            _override(book, offer, threshold, ledger.header.basis == "live"), encoding="utf-8"
        )
    notes = [*billing_notes(ledger), *price_notes([offer], book.version, book.checked)]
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
