"""The book's model for each name that a log gives."""

from collections.abc import Iterable
from functools import cache

from harness.core.errors import suggestion
from harness.logs.completion import Listing
from harness.prices.answering import priced_as
from harness.prices.book import Book
from harness.prices.facts import Model

NO_MODEL = "no model"
_SUGGESTIONS = 20  # each searches the whole book
_FAST = "-fast"  # OpenCode's name for a model on its maker's fast tier


class Listings:
    def __init__(self, book: Book, default: str | None) -> None:
        """`default` is for rows that name none."""
        self._book, self._default = book, default
        self._unknown = 0

    def find(self, name: str | None, provider: str | None) -> Model | None:
        return self._book.find(name, provider) if name else None

    def is_priced_as_requested(self, answered: str | None, provider: str | None, requested: str) -> bool:
        asked, found = self.find(requested, provider), self.find(answered, provider)
        return asked is not None and priced_as(asked, found) is asked

    def aliases(self, as_requested: Iterable[tuple[str | None, str | None, str]]) -> dict[str, str]:
        """Of the replies that are priced as requested, the names that have no price, with that model."""
        return {
            answered: requested
            for answered, provider, requested in sorted(as_requested, key=str)
            if answered and not self.find(answered, provider)
        }

    def of(
        self, names: Iterable[tuple[str | None, str | None]], *, omitted: bool
    ) -> dict[tuple[str | None, str | None], Listing]:
        """By model and provider. `omitted`: some call has no read count, which may be a zero left out."""
        return {name: self._listing(*name, omitted=omitted) for name in sorted(names, key=str)}

    def _listing(self, name: str | None, provider: str | None, *, omitted: bool) -> Listing:
        named, provider = (name, provider) if name else (self._default, None)
        if named is None:
            return Listing(Model(NO_MODEL, note="it names no model; pass --model"))
        model, tier = self.find(named, provider), None
        if (
            model is None
            and named.endswith(_FAST)
            and (model := self.find(named.removesuffix(_FAST), provider))
        ):
            tier = "fast" if "fast" in model.tiers else "priority"
        if model is None:
            return Listing(self._unlisted(named, provider))
        bills_writes = any(
            rates and rates.write for rates in (model.rates, *(era.rates for era in model.later))
        )
        omits_zero_read = omitted and model.maker != "anthropic" and model.maker in _omitting_zero_reads()
        return Listing(model, tier, omits_zero_read, hides_writes=model.maker == "gemini" and bills_writes)

    def _unlisted(self, name: str, provider: str | None) -> Model:
        book = self._book
        seller = f" at {provider}" if provider and book.find(name) else ""
        why = f"price book {book.version} has no model {name!r}{seller}; add it with --prices."
        self._unknown += 1
        near = suggestion(name, book.names) if self._unknown <= _SUGGESTIONS and not seller else ""
        return Model(name, note=(why + near).rstrip("."))


@cache
def _omitting_zero_reads() -> set[str]:
    from harness.prices.providers import providers  # YAML, which is slow to import

    return {name for name, provider in providers().items() if provider.omits_zero_read}
