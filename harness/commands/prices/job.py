"""Which rates and cache rules are in use?"""

from datetime import date
from pathlib import Path

from msgspec import Struct

from harness.core.errors import HarnessError
from harness.prices.book import Book, age_warning, load_book, versions
from harness.prices.facts import Model


class PriceList(Struct, frozen=True):
    book: Book
    models: list[Model]
    versions: list[str]
    warning: str | None
    unlisted: int = 0  # models left out because the list is brief


class Update(Struct, frozen=True):
    path: Path
    version: str
    models: int
    against: str  # the version that it is compared with
    added: list[str]
    changed: list[str]  # in today's rates
    dropped: list[str]
    upgrade: str  # the command that gets newer rates


def prices(
    which: str | Path | None = None,
    *,
    model: str | None = None,
    provider: str | None = None,
    search: str | None = None,
    brief: bool = False,
) -> PriceList:
    """One model, as `provider` sells it; those with `search` in a name; or all. `brief`: the usual ones."""
    book = load_book(which)
    if provider and not model:
        raise HarnessError(f"--provider needs --model. To list its models, use --search {provider}/.")
    unlisted = 0
    if model is not None:
        models = [book.model(model, provider)]
    elif search is not None:
        models = book.search(search)
    elif brief:
        models = [book.get(name) for name in book.featured]
        unlisted = len(set(book.names.values())) - len(models)
    else:
        models = list(book.models.values())
    return PriceList(book, models, versions(), age_warning(book.version, book.checked), unlisted)


def update_prices(against: str | Path | None = None, *, out: str | Path = "runs") -> Update:
    """Write a book from the installed genai-prices. Nothing is fetched, and no default changes."""
    from harness.prices.convert import UPGRADE, build

    old, built = load_book(against), build(date.today())
    path = Path(out) / f"prices-{built.version}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(built.text(), encoding="utf-8")
    before, after = old.models, load_book(path).models
    added = [name for name in after if name not in before]
    changed = [name for name in after if name in before and after[name].rates != before[name].rates]
    dropped = [name for name in before if name not in after]
    return Update(path, built.version, len(after), old.version, added, changed, dropped, UPGRADE)
