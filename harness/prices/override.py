"""Writing a book that differs from another in one model's cache rules."""

from typing import Any

import msgspec
import yaml
from msgspec import Raw, structs

from harness.prices.book import Book, BookEntry, amended, encode, is_bundled
from harness.prices.facts import Model


def with_cache(book: Book, model: Model, rules: dict[str, Any], *, version: str, source: str) -> str:
    """The new book's text. It needs no file of the user's, so it outlives a change to theirs."""
    name = book.names.get(model.name.lower(), model.name)
    cache = structs.asdict(model.cache) | ({"kind": "prefix"} if model.cache.kind == "unknown" else {})
    change = _missing(book, name, model) | {"cache": _plain(cache | rules)}

    bundled = next((one for one in (book, book.base) if one and is_bundled(one)), None)
    if book.built and not bundled:  # from `prices --update`, and too large for YAML
        entries = {other: book.entry(other) for other in book.written}
        entries[name] = amended(book.entry(name), change)
        models = book.built.models | {other: Raw(encode(entry)) for other, entry in entries.items()}
        return structs.replace(book.built, version=version, source=source, models=models).text()

    written = {} if book is bundled else dict(book.written)
    entry = written.pop(name, {}) | change
    document = {"version": version, "checked": book.checked, "source": source}
    document |= {"extends": bundled.version} if bundled else {}
    models_first = {"models": {name: entry} | written}
    return yaml.safe_dump(document | models_first, sort_keys=False, default_flow_style=None)


def _missing(book: Book, name: str, model: Model) -> BookEntry:
    """What the model's entry needs besides its cache rules."""
    if model.maker == "local":  # it may bear a hosted model's name, or that model's rates as a what-if
        return {"maker": model.maker, "tokenizer": model.tokenizer, "rates": None}
    if book.entry(name):
        return {}
    return _plain(structs.replace(model, aliases=(), snapshots=(), ids={}))  # it was named by a rule


def _plain(value: Any) -> BookEntry:
    entry: BookEntry = msgspec.json.decode(encode(value))
    return entry
