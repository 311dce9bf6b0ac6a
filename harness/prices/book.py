"""Versioned price books: those that people write, and those that the converter builds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Raw, Struct, structs

from harness.core import limits
from harness.core.errors import HarnessError, suggestion
from harness.prices import forms
from harness.prices.facts import UNKNOWN_CACHE, Fact, Model
from harness.prices.finder import Finder
from harness.support.bundled import PRICING
from harness.support.text import decode

if TYPE_CHECKING:
    from harness.support.config import Document

STALE_DAYS = 90
BUILT_BYTES = 16 * limits.MB
_NOT_BOOKS = ("providers", "checked")

BookEntry = dict[str, Any]  # a model, as a book spells it
encode = msgspec.json.Encoder(decimal_format="number").encode


class _Written(Fact, frozen=True):
    """A book that a person wrote. Every entry is checked at once, so that a mistake gets its line."""

    version: Any = None
    checked: date | None = None
    source: str = ""
    currency: Literal["USD"] = "USD"
    extends: Any = None
    models: dict[str, BookEntry] = msgspec.field(default_factory=dict)


class Built(Struct, frozen=True):
    """A book that the converter wrote, as JSON. It is large, so an entry is decoded when it is asked for."""

    built_from: str
    version: str
    checked: date | None
    source: str
    currency: Literal["USD"]
    featured: tuple[str, ...]  # what `prices` lists unasked
    makers: tuple[str, ...]
    hosts: tuple[str, ...]  # sellers whose own rates are the entries named HOST/ID
    models: dict[str, Raw]

    def text(self) -> str:
        """With a model on each line, so that two books can be compared."""
        head = encode(structs.replace(self, models={})).removesuffix(b"}}")
        lines = (encode(name) + b":" + bytes(entry) for name, entry in self.models.items())
        return (head + b"\n" + b",\n".join(lines) + b"\n}}\n").decode()


class _Spellings(Struct, frozen=True, gc=False):
    aliases: tuple[str, ...] = ()
    snapshots: tuple[str, ...] = ()
    ids: dict[str, str] = {}
    host: str | None = None


@dataclass(frozen=True, eq=False)
class Book:
    version: str
    checked: date | None
    source: str
    names: dict[str, str]  # every spelling, in lower case, with the name of its entry
    get: Callable[[str], Model]  # by the name of its entry
    written: dict[str, BookEntry] = field(default_factory=dict)  # its own entries, where a person wrote it
    base: "Book | None" = None  # the book that it extends
    built: Built | None = None  # the converter's book: itself, or the one that it extends
    _found: dict[tuple[str, str | None], Model | None] = field(default_factory=dict)

    @cached_property
    def models(self) -> dict[str, Model]:
        return {name: self.get(name) for name in dict.fromkeys(self.names.values())}

    @property
    def featured(self) -> list[str]:
        below = self.base.featured if self.base else self.built.featured if self.built else ()
        return list(dict.fromkeys((*self.written, *below)))

    def entry(self, name: str) -> BookEntry:
        """All that the book says of a model, or nothing."""
        if self.base:
            below = self.base.entry(name)
        else:
            below = msgspec.json.decode(self.built.models.get(name, b"{}")) if self.built else {}
        return amended(below, self.written[name]) if name in self.written else below

    def find(self, name: str, provider: str | None = None) -> Model | None:
        """Names match exactly or by a declared rule, in any case. `provider` may be a log's word for it."""
        key = name, provider
        if key not in self._found:
            self._found[key] = self._finder.find(name.strip(), forms.seller(provider) if provider else None)
        return self._found[key]

    def model(self, name: str, provider: str | None = None) -> Model:
        found = self.find(name, provider)
        if found is None and self.find(name):
            raise HarnessError(
                f"Price book {self.version} has no rates for {name!r} at {provider}. Choose another provider,"
                " or give its rates in your own book with --prices FILE."
            )
        if found is None:
            raise HarnessError(
                f"Price book {self.version} has no model {name!r}.{suggestion(name, self.names)} "
                "`harness prices` lists the models; to add one, run `harness prices --update`, "
                "or pass your own book with --prices FILE."
            )
        return found

    def search(self, text: str) -> list[Model]:
        found = dict.fromkeys(
            name for spelling, name in self.names.items() if text.strip().lower() in spelling
        )
        if not found:
            raise HarnessError(
                f"Price book {self.version} has no model with {text!r} in a name. Try less of it."
            )
        return [self.get(name) for name in found]

    @cached_property
    def _finder(self) -> Finder:
        written = (*self.written.items(), *(self.base.written.items() if self.base else ()))
        fixed = {name for name, entry in written if "rates" in entry}
        makers, hosts = (self.built.makers, self.built.hosts) if self.built else ((), ())
        return Finder(self.names, self.get, makers, {*forms.CLOUDS, *forms.GATEWAYS, *hosts}, fixed)


def age_warning(version: str, checked: date | None) -> str | None:
    if checked is None:
        return f"Price book {version} does not say when its rates were checked."
    age = (date.today() - checked).days
    return (
        f"Price book {version} is {age} days old, over {STALE_DAYS}: check its rates."
        if age > STALE_DAYS
        else None
    )


@cache
def _bundled_files() -> dict[str, Path]:
    files = (path for pattern in ("*.yaml", "*.json") for path in PRICING.glob(pattern))
    return {path.stem: path for path in files if path.stem not in _NOT_BOOKS}


def versions() -> list[str]:
    return sorted(_bundled_files())


def load_book(which: str | Path | None = None) -> Book:
    """A bundled version or a file. The default is the newest dated book."""
    which = str(which or max(version for version in versions() if version[0].isdigit()))
    if which in versions():
        return _bundled(which)
    if not Path(which).exists():
        raise HarnessError(
            f"--prices {which}: no such file or version.{suggestion(which, versions())} "
            f"The bundled versions are: {', '.join(versions())}."
        )
    return _read(Path(which))


def is_bundled(book: Book) -> bool:
    return book.version in versions() and book is _bundled(book.version)


@cache
def _bundled(version: str) -> Book:
    return _read(_bundled_files()[version])


def _read(path: Path) -> Book:
    limit = BUILT_BYTES if _is_built(path) else limits.CONFIG_BYTES
    with path.open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise HarnessError(f"{path}: over the limit of {limit:,} bytes. List only the models you use.")
    if limit == BUILT_BYTES:
        return _read_built(decode(data), path)
    return _read_written(decode(data), path)


def _is_built(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with path.open("rb") as file:
        return '"built_from"' in decode(file.read(64))


def _read_built(text: str, path: Path) -> Book:
    decoder = cache(msgspec.json.Decoder)

    def decoded(data: Any, shape: Any, place: str = "") -> Any:
        try:
            return decoder(shape).decode(data)
        except msgspec.DecodeError as error:
            raise HarnessError(
                f"{path}: {place}{error}. Make it again with `harness prices --update`, and put your own"
                " entries in a book that `extends` it."
            ) from error

    @cache
    def get(name: str) -> Model:
        return _completed(decoded(built.models[name], Model, f"{name}: "), name)

    built: Built = decoded(text, Built)
    index = {
        spelling.lower(): name
        for name, raw in built.models.items()
        for spelling in _spellings(name, decoded(raw, _Spellings, f"{name}: "))
    }
    return Book(built.version, built.checked, built.source, index, get, built=built)


def _read_written(text: str, path: Path) -> Book:
    from harness.support.config import Document  # the default book needs no YAML

    document = Document(text, str(path))
    file = document.convert(document.data, _Written)
    base = None if file.extends is None else _extended(str(file.extends), document, path)
    if not file.models and base is None:
        raise document.error("the book has no `models`. docs/prices.md shows the form.")

    inherited = base.names if base else {}
    written: dict[
        str, tuple[str, BookEntry]
    ] = {}  # by the entry's name: the name as typed, and what it gives
    for typed, entry in file.models.items():
        name = inherited.get(typed.lower(), typed)
        written[name] = typed, written[name][1] | entry if name in written else entry
    index = {spelling: name for spelling, name in inherited.items() if name not in written}
    models: dict[str, Model] = {}
    for name, (typed, entry) in written.items():
        whole = amended(base.entry(name) if base else {}, entry)
        model = models[name] = _completed(document.convert(whole, Model, "models", typed), name)
        if model.rates is None and model.maker != "local":
            raise document.error(
                f"{typed!r} has no `rates`. Give at least `input` and `output`.", "models", typed
            )
        for spelling in _spellings(name, model):
            if (other := index.setdefault(spelling.lower(), name)) != name:
                raise document.error(f"{spelling!r} also names {other!r}. Keep one.", "models", typed)

    def get(name: str) -> Model:
        return base.get(name) if base and name not in models else models[name]

    checked = file.checked or (base.checked if base else None)
    entries = {name: entry for name, (_, entry) in written.items()}
    version = str(file.version or path.stem)
    return Book(version, checked, file.source, index, get, entries, base, base.built if base else None)


def _extended(which: str, document: "Document", path: Path) -> Book:
    if which in versions():
        return _bundled(which)
    if _is_built(path.parent / which):
        return _read(path.parent / which)
    raise document.error(
        f"`extends` must be a bundled version ({', '.join(versions())}), or a file from"
        " `harness prices --update`.",
        "extends",
    )


def amended(below: Mapping[str, Any], entry: Mapping[str, Any]) -> BookEntry:
    """An entry replaces the keys that it gives, and its cache rules one by one."""
    merged = {**below, **entry}
    if "rates" in entry:  # new rates hold at all times, unless the entry dates them itself
        for key in ("earlier", "later", "peak"):
            if key not in entry:
                merged.pop(key, None)
        if "tiers" in below and "tiers" not in entry:  # a factor follows them, and a list price cannot
            merged["tiers"] = {word: t for word, t in below["tiers"].items() if not isinstance(t, dict)}
    if isinstance(entry.get("cache"), dict):
        marked = {"kind": "breakpoint"} if merged.get("maker") == "anthropic" else {}
        merged["cache"] = marked | below.get("cache", {}) | entry["cache"]
    return merged


def _completed(model: Model, name: str) -> Model:
    """An entry that gives no cache rules has none. `Model`'s own default is what old ledgers rely on."""
    rules = UNKNOWN_CACHE if model.cache is Model().cache else model.cache
    return structs.replace(model, name=name, cache=rules)


def _spellings(name: str, model: Model | _Spellings) -> tuple[str, ...]:
    # A host's entry is found under the host's name alone, since its id may be the maker's name too.
    return name, *model.aliases, *model.snapshots, *(() if model.host else model.ids.values())
