"""Building a book from the installed genai-prices, with `pricing/checked.yaml` on top."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from fnmatch import fnmatchcase
from importlib import import_module, metadata
from typing import Any

import msgspec
from msgspec import Raw, field, structs

from harness.core.errors import HarnessError
from harness.core.money import ZERO
from harness.prices import forms
from harness.prices.book import BookEntry, Built, encode
from harness.prices.facts import Fact, Model, RatePeriod, Rates
from harness.prices.timeline import Timeline, UnfitError, agrees, with_periods
from harness.support.bundled import PRICING
from harness.support.config import Document

PACKAGE = "genai-prices"
UPGRADE = f"pip install --upgrade {PACKAGE}"
_OLDEST = (0, 4, 2)
_NOT_TEXT = re.compile(r"audio|image|realtime|transcribe|tts|live|sonic|^ft:|\.ft-|:free$")


class _Pricing(Fact, frozen=True):
    """What a rule adds to the rates that genai-prices lists."""

    long_write_factor: Decimal | None = None  # times the input rate, where it lists no long write
    tiers: dict[str, Decimal] = field(default_factory=dict)  # where it lists no such tier
    flex_as_batch: bool = False
    unlisted_tier_rates_hold: bool = False
    peak_since: date = date.min
    peak_weekdays: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)


class _Announced(Fact, frozen=True):
    """A change of rates that genai-prices only mentions."""

    since: date
    rates: Rates
    copy_of: str | None = None  # the maker's model, where a cloud sells it at that price until then


class _Checked(Fact, frozen=True):
    checked: date
    source: str
    makers: dict[str, str]  # our name for each, by genai-prices' id
    vendors: dict[str, str]  # the maker, by the first part of OpenRouter's ids
    clouds: dict[str, str]  # who sells the other makers' models in a maker's list
    skip: tuple[str, ...]
    featured: tuple[str, ...]
    rules: tuple[BookEntry, ...]
    models: dict[str, BookEntry]  # entries that genai-prices lacks
    announced: dict[str, _Announced]

    def about(self, name: str) -> tuple[BookEntry, _Pricing]:
        """Every rule that matches, in order. A later one replaces a key, or adds to its mapping."""
        facts: BookEntry = {}
        for rule in self.rules:
            if _matches(name, rule["match"]):
                for key, value in rule.items():
                    facts[key] = facts.get(key, {}) | value if value and isinstance(value, dict) else value
        facts.pop("match", None)
        pricing = msgspec.convert(facts.pop("pricing", {}), _Pricing)
        return facts, pricing


def build(today: date, version: str | None = None) -> Built:
    """The book as of a day. It reads the package's own data and makes no request."""
    release = _installed_release()
    path = PRICING / "checked.yaml"
    document = Document(path.read_text("utf-8"), str(path))
    checked = document.convert(document.data, _Checked)
    shelf = _Shelf(checked, today)
    try:
        shelf.fill(import_module("genai_prices.data").providers)
    except (AttributeError, ImportError, TypeError) as error:
        raise HarnessError(
            f"{PACKAGE} {release} holds its prices in a form that this release of harness cannot read"
            f" ({error}). Upgrade harness, or install an earlier {PACKAGE}."
        ) from error
    entries = {name: _entry(model) for name, model in shelf.models.items()}
    return Built(
        built_from=f"{PACKAGE} {release}",
        version=version or f"{today}+{PACKAGE}-{release}",
        # The package does not say when it was checked. Its last change shows that it is at least that fresh.
        checked=min(today, max(checked.checked, shelf.last_change)),
        source=f"Rates from {PACKAGE} {release} (MIT). {checked.source}",
        currency="USD",
        featured=tuple(name for name in checked.featured if name in entries),
        makers=tuple(checked.makers.values()),
        hosts=tuple(sorted({model.host for model in shelf.models.values() if model.host})),
        models={name: Raw(entry) for name, entry in entries.items()},
    )


def _installed_release() -> str:
    try:
        release = metadata.version(PACKAGE)
    except metadata.PackageNotFoundError:
        raise HarnessError(
            f"--update reads the {PACKAGE} package, which is not installed. Run `{UPGRADE}`."
        ) from None
    if tuple(map(int, re.findall(r"\d+", release)[:3])) < _OLDEST:
        raise HarnessError(f"{PACKAGE} {release} is older than the bundled prices. Run `{UPGRADE}`.")
    return release


class _Shelf:
    """The models so far. Makers' come first, since a host's entry is often a maker's model."""

    def __init__(self, checked: _Checked, today: date) -> None:
        self.models: dict[str, Model] = {}
        self.last_change = date.min
        self._checked, self._today = checked, today
        self._taken: set[str] = set()
        self._made: dict[tuple[str, ...], str] = {}  # makers' models, by `_signature`

    def fill(self, sellers: list[Any]) -> None:
        checked = self._checked
        for seller in sorted(sellers, key=lambda seller: seller.id not in checked.makers):
            for listed in seller.models:
                if not _NOT_TEXT.search(listed.id) and not _matches(f"{seller.id}/{listed.id}", checked.skip):
                    with suppress(UnfitError):  # the model stays unpriced
                        self._add(seller, listed)
        for name, entry in checked.models.items():
            if name not in self._taken:
                self._put(name, msgspec.convert(checked.about(name.rpartition("/")[2])[0] | entry, Model))
        for name, change in checked.announced.items():
            self._announce(name, change)

    def _announce(self, name: str, change: _Announced) -> None:
        model = self.models.get(change.copy_of or name)
        if model is None or model.rates is None or model.later or model.rates == change.rates:
            return  # genai-prices has dropped the model, or now has the change
        earlier_rates = model.rates
        if change.copy_of:
            host = name.partition("/")[0]
            spellings = tuple(f"{host}/{snapshot}" for snapshot in model.snapshots)
            model = structs.replace(model, host=host, ids={}, aliases=(), snapshots=spellings)
        if self._today < change.since:
            after = RatePeriod(date.max, change.rates, change.since, tiers=model.tiers)
            model = structs.replace(model, later=(after,))
        else:
            since = max((period.before for period in model.earlier), default=date.min)
            until_then = RatePeriod(change.since, earlier_rates, since, tiers=model.tiers)
            model = structs.replace(model, rates=change.rates, earlier=(*model.earlier, until_then))
        self._put(name, model)

    def _add(self, seller: Any, listed: Any) -> None:
        timeline = Timeline(listed)
        included = seller.id == "github-copilot" and timeline.free  # elsewhere, no price may mean none known
        if not (included or timeline.priced_by_token):
            return
        self.last_change = max(self.last_change, *(day for day in timeline.changes() if day <= self._today))
        spelled = _spellings(seller, listed)
        maker, host = self._checked.makers.get(seller.id), forms.seller(seller.id)
        if seller.id in self._checked.clouds and not seller.model_match.is_match(listed.id):
            maker, host = None, self._checked.clouds[seller.id]
        if maker:
            self._add_made(maker, listed, timeline, spelled)
        elif host != "openrouter" or "/" in listed.id:  # its real ids name a vendor
            self._add_hosted(host, listed, timeline, list(spelled))

    def _add_made(self, maker: str, listed: Any, timeline: Timeline, spelled: dict[str, bool]) -> None:
        # genai-prices puts models of one price in one entry, as it does gpt-5.2 and gpt-5.2-codex.
        groups: dict[tuple[str, ...], list[str]] = {}
        for name, exact in spelled.items():
            signature = _signature(name)
            groups.setdefault(signature if exact or not groups else next(iter(groups)), []).append(name)
        for signature, (name, *others) in groups.items():
            if name in self._taken or "/" in name:
                continue
            facts, pricing = self._checked.about(name)
            aliases = [
                n
                for n in others
                if _signature(n) == signature and n == forms.undated(n) and "latest" not in n
            ]
            snapshots = [*(other for other in others if other not in aliases), *facts.pop("snapshots", ())]
            listed_facts = {
                "maker": maker,
                "context": listed.context_window,
                "aliases": [alias for alias in aliases if alias not in self._taken],
                "snapshots": [
                    snapshot for snapshot in dict.fromkeys(snapshots) if snapshot not in self._taken
                ],
                "dated": any(listed.is_match(name + day) for day in ("-20991231", "-2099-12-31")),
                "fees": timeline.fees(self._today),
            }
            model = self._priced(msgspec.convert(listed_facts | facts, Model), timeline, pricing)
            self._put(name, model)
            for spelling in (name, *model.aliases):
                self._made.setdefault(_signature(spelling), name)

    def _add_hosted(self, host: str, listed: Any, timeline: Timeline, spelled: list[str]) -> None:
        own, *others = (name.removeprefix("regional.") for name in spelled)
        twin = self._twin(host, own)
        model = self._hosted(host, listed, timeline, twin)
        at_list_price = twin is not None and _at_list_price(host, model, twin)
        if twin and host in forms.GATEWAYS:
            for spelling in (listed.id, *(others if at_list_price else ())):
                self._link(host, spelling, listed.context_window)
        if not at_list_price and f"{host}/{own}" not in self._taken:
            aliases = dict.fromkeys(f"{host}/{other}" for other in others if other != own)
            free = tuple(alias for alias in aliases if alias not in self._taken)
            self._put(f"{host}/{own}", structs.replace(model, aliases=free))

    def _hosted(self, host: str, listed: Any, timeline: Timeline, twin: Model | None) -> Model:
        """A gateway passes requests on, so the maker's rules hold there. Other hosts have their own."""
        model = Model(maker=host, context=listed.context_window, fees=timeline.fees(self._today))
        pricing = _Pricing()
        if twin and host in forms.GATEWAYS:
            model = structs.replace(twin, snapshots=(), regions={}, dated=False, note="")
            pricing = _Pricing(self._checked.about(twin.name)[1].long_write_factor)
        model = structs.replace(model, host=host, ids={host: listed.id} if host in forms.GATEWAYS else {})
        if timeline.free:
            return structs.replace(model, rates=Rates(ZERO, ZERO, ZERO), earlier=(), later=(), tiers={})
        return self._priced(model, timeline, pricing)

    def _twin(self, host: str, own: str) -> Model | None:
        """The maker's model that a host sells under this id."""
        for model in self.models.values():
            if model.ids.get(host) == own and not model.host:
                return model
        vendor, _, name = own.rpartition("/")
        twin = self.models.get(name) or self.models.get(self._made.get(_signature(name), ""))
        if twin is None or (host == "openrouter" and self._checked.vendors.get(vendor) != twin.maker):
            return None
        return twin

    def _link(self, host: str, spelling: str, context: int | None) -> None:
        """Give a maker's model its id at a gateway, or the gateway's other spelling of it."""
        twin = self._twin(host, spelling.lower().removesuffix(":beta").removesuffix(":thinking"))
        if twin is None:
            return
        known = spelling.lower() in (twin.name, *twin.aliases, *twin.snapshots, *twin.ids.values())
        if not known and spelling.lower() in self._taken:
            return
        if host not in twin.ids:
            twin = structs.replace(twin, ids=twin.ids | {host: spelling})
        elif not known:
            twin = structs.replace(twin, aliases=(*twin.aliases, spelling))
        if host == "copilot" and context and context < (twin.context or 0):
            twin = structs.replace(twin, gateway_context={host: context})
        self._put(twin.name, twin)

    def _priced(self, model: Model, timeline: Timeline, pricing: _Pricing) -> Model:
        peak = timeline.peak(pricing.peak_weekdays)
        steps = {}
        for day in timeline.changes():
            rates = _with_long_write(timeline.rates(day), pricing.long_write_factor)
            listed = timeline.tiers(day, unlisted_hold=pricing.unlisted_tier_rates_hold)
            tiers = pricing.tiers | {
                word: tier if isinstance(tier, Decimal) else _with_long_write(tier, pricing.long_write_factor)
                for word, tier in listed.items()
            }
            if pricing.flex_as_batch and "batch" in tiers:
                tiers.setdefault("flex", tiers["batch"])
            off_peak = peak is None or day >= pricing.peak_since
            if peak and off_peak:
                rates = rates.times(1 / peak.off_peak_factor)
            steps[day] = RatePeriod(date.max, rates, off_peak=off_peak, tiers=tiers)
        return with_periods(structs.replace(model, peak=peak), steps, self._today)

    def _put(self, name: str, model: Model) -> None:
        self.models[name] = structs.replace(model, name=name)
        self._taken.update((name, *model.aliases, *model.snapshots))
        if not model.host:
            self._taken.update(own.lower() for own in model.ids.values())


def _at_list_price(host: str, model: Model, twin: Model) -> bool:
    # OpenRouter passes these makers' prices on. Its entries are samples, which miss rates and changes.
    if host == "openrouter":
        return twin.maker in forms.ONE_PRICE_MAKERS
    same = bool(model.rates and twin.rates and agrees(model.rates, twin.rates)) and not twin.peak
    return same and host in ("azure", "copilot")


def _entry(model: Model) -> bytes:
    entry = msgspec.to_builtins(model, builtin_types=(Decimal,))
    if model.rates and model.rates.read is None:
        entry.pop("cache", None)  # a cache whose reads have no price cannot be simulated
    return encode(
        {key: value for key, value in entry.items() if key != "name" and value not in (None, (), {})}
    )


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _literals(clause: Any) -> Iterator[tuple[str, bool]]:
    """The texts in a matching rule, with whether each must be the whole name. We take no loose match."""
    for key, value in vars(clause).items():
        if key in ("or_", "and_"):
            for inner in value:
                yield from _literals(inner)
        elif key != "regex":
            yield value.lower(), key == "equals"


def _spellings(seller: Any, listed: Any) -> dict[str, bool]:
    """A model's id, then each text in its rule that is a whole name of it, with whether the rule says so."""
    spelled = {listed.id.lower(): True}
    for text, exact in _literals(listed.match):
        whole = text[0].isalnum() and text[-1].isalnum() and (exact or not re.search(r"-(0|20\d\d)$", text))
        if whole and not _NOT_TEXT.search(text) and seller.find_model(text) is listed:
            spelled.setdefault(text, exact)
    return spelled


def _signature(name: str) -> tuple[str, ...]:
    """What spellings of one model share: claude-4.5-haiku-20251001 and claude-haiku-4-5 have the same."""
    parts = [part for part in re.split(r"[-.]", forms.undated(name.lower())) if part not in ("latest", "0")]
    return *sorted(part for part in parts if not part.isdigit()), *(part for part in parts if part.isdigit())


def _with_long_write(rates: Rates, factor: Decimal | None) -> Rates:
    if factor is None or rates.write is None or rates.write_long is not None:
        return rates
    above = rates.above and _with_long_write(rates.above, factor)
    return structs.replace(rates, write_long=rates.times(factor).input, above=above)
