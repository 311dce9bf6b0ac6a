"""What the same history costs with bots of the shapes that people really run."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from msgspec import structs

from harness.commands.forecast.window import Window
from harness.core.errors import HarnessError
from harness.prices.book import Book, load_book
from harness.scenario.build import Builder
from harness.scenario.file import load_scenario
from harness.support.bundled import SCENARIOS

_SCENARIOS = ("one-agent", "panel")
_MOST_CHANGES = 2000  # the latest stand for the rest


class OtherBot(NamedTuple):
    scenario: str
    per_review: Decimal
    per_month: Decimal | None
    prices: str


def other_bots(window: Window, book: Book) -> list[OtherBot]:
    return [_other_bot(name, window, book) for name in _SCENARIOS]


def _other_bot(name: str, window: Window, book: Book) -> OtherBot:
    with suppress(HarnessError):  # a book of the user's own need not have these models
        return _at_prices(name, window, book)
    return _at_prices(name, window, load_book())


def _at_prices(name: str, window: Window, book: Book) -> OtherBot:
    theirs = recounted(window.latest(_MOST_CHANGES), Builder(book, load_scenario(SCENARIOS / f"{name}.yaml")))
    cost = theirs.cost(theirs.setup.today)
    whole = cost * len(window.reviewed) / len(theirs.changes)
    return OtherBot(name, theirs.per_review(cost), window.a_month(whole), book.version)


def recounted(window: Window, builder: Builder, model: str | None = None) -> Window:
    """Its reviewed changes under another bot. Their counts are scaled, and no other tokenizer is loaded."""
    lead = window.setup.whole.lead
    builder = replace(builder, count_like=lead.offer.model)
    setup = builder.setup(model)
    scales = [scale / lead.count_scale for _, scale in builder.columns]
    changes = [
        structs.replace(
            change, tokens=tuple(max(round(change.tokens[lead.column] * scale), 1) for scale in scales)
        )
        for change in window.reviewed
    ]
    mean_diff = [window.mean_diff[lead.column] * scale for scale in scales]
    return Window(setup, changes, window.pace, window.per_month, mean_diff)
