"""What a reader must know about where the dollars come from."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from harness.bot.modes import arranged
from harness.bot.setup import Setup
from harness.prices.book import Book, age_warning
from harness.prices.offers import Offer


def price_notes(offers: Iterable[Offer], version: str, checked: date | None) -> list[str]:
    notes = [age_warning(version, checked), *(note for offer in offers for note in _of_offer(offer))]
    return list(dict.fromkeys(filter(None, notes)))


def setup_notes(setups: Sequence[Setup], modes: Sequence[str], book: Book) -> list[str]:
    pipelines = (
        arranged(pipeline, mode) for setup in setups for pipeline in setup.pipelines for mode in modes
    )
    offers = (role.offer for pipeline in pipelines for role in pipeline.roles)
    own = dict.fromkeys(note for setup in setups for note in setup.notes)
    return [*own, *price_notes(offers, book.version, book.checked)]


def _of_offer(offer: Offer) -> Iterator[str | None]:
    model, provider = offer.model, offer.provider
    yield provider.warning(model.name)
    if offer.price_as:
        yield f"A local model's tokens are priced at {offer.price_as.name}'s rates. Nothing was billed."
    elif provider.gateway or (offer.base_url != provider.base_url and not provider.local):
        yield f"{model.name} is priced at the book's rates. A gateway may charge more."
    if model.cache.kind == "unknown":
        yield (
            f"The price book has no cache rules for {model.name}, so no cache breakpoint is set, and no cache"
            " read is simulated or checked. Give it `cache:` in your own price book."
        )
    if model.cache.kind == "breakpoint" and not offer.controls:
        yield (
            f"{provider.name} documents no cache breakpoint for {model.name}. A simulation assumes that it"
            " sets one; if it does not, every call pays for a write. Measure it."
        )
    if model.cache.kind == "best_effort":
        yield f"{model.name}'s provider does not promise cache hits, so the real hit rate may be zero."
    if model.peak:
        yield (
            f"{model.name} is cheaper off peak. Simulations use its peak rates, and live calls those of"
            " their hour."
        )
    if offer.tier in ("batch", "flex"):
        wait = "up to a day for each stage" if offer.tier == "batch" else "longer"
        yield f"On the {offer.tier} tier answers take {wait}, which simulated times leave out."
