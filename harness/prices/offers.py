"""Deciding who serves a model, under which name, on which API and with which cache controls."""

import re
from collections.abc import Mapping

from msgspec import Struct, structs

from harness.core.errors import HarnessError, choose
from harness.prices.answering import priced_as
from harness.prices.book import Book
from harness.prices.facts import UNKNOWN_CACHE, Model, Rates, lifetime_name
from harness.prices.finder import is_free
from harness.prices.forms import WIDE, plain_name, undated
from harness.prices.providers import Api, Control, Provider, providers

LIFETIMES = ("5m", "30m", "1h", "12h")
_RESIDENCY = re.compile(r"https://([a-z]{2})\.api\.openai\.com\b", re.IGNORECASE)
_PRICE_KEYS = ("rates", "earlier", "later", "peak", "tiers", "regions", "fees")


class Offer(Struct, frozen=True, omit_defaults=True):
    """One model at one provider, with everything that a request or a simulation needs decided."""

    provider: Provider
    model: Model
    wire_name: str
    api: Api
    base_url: str | None
    controls: tuple[Control, ...] = ()
    long: bool = False  # entries are written for the long lifetime
    free: bool = False  # needs no cost approval
    price_as: Model | None = None
    effort: str | None = None  # in the provider's own levels; None: its default
    tier: str | None = None  # batch, flex or priority; None: standard

    @property
    def lifetime_seconds(self) -> int:
        return self.model.cache.lifetime(self.long)

    @property
    def lifetime(self) -> str:
        return lifetime_name(self.lifetime_seconds)


def serves(provider: Provider, model: Model, base_url: str | None) -> bool:
    """`openai` with a URL of the user's stands for any compatible gateway."""
    return (
        provider.gateway
        or provider.name == model.maker
        or bool(base_url and (model.maker in provider.controls or _compatible(provider, model)))
    )


def _compatible(provider: Provider, model: Model) -> bool:
    """Makers and hosts that we have no entry for speak OpenAI's API."""
    return provider.name == "openai" and model.maker not in providers()


def resolve(
    book: Book,
    name: str,
    provider_name: str | None = None,
    *,
    base_url: str | None = None,
    lifetime: str = "5m",
    price_as: str | None = None,
) -> Offer:
    name = name.strip()
    provider = choose("provider", provider_name, providers()) if provider_name else None
    if provider and provider.local:
        return _local(book, name, provider, base_url, price_as)
    if price_as:
        raise HarnessError("--price-as prices a local model's tokens. Add --provider local, or use --model.")
    provider = provider or _usual_provider(book, name)
    model = _at_address(_sold(book, name, provider), base_url)
    if model.rates is None:
        raise HarnessError(f"{name!r} has no rates in price book {book.version}. Add --provider local.")
    if not serves(provider, model, base_url):
        raise HarnessError(
            f"Provider {provider.name!r} does not serve {name!r}. Leave the provider out, choose a gateway, "
            "or reach a compatible one with --provider openai --base-url URL."
        )

    free = _is_free_at(provider, book, name)
    rules = model.cache
    long_api = provider.long_lifetime.get(model.maker)
    long = bool(
        long_api and rules.long_lifetime_seconds and lifetime_name(rules.long_lifetime_seconds) == lifetime
    )
    api = "responses" if provider.name in model.responses_only else provider.api
    if provider.name in model.gateway_context:
        model = structs.replace(model, context=model.gateway_context[provider.name])
    return Offer(
        provider=provider,
        model=model,
        wire_name=_wire_name(name, model, provider, base_url),
        api=long_api if long and long_api else api,
        base_url=base_url or provider.base_url,
        controls=provider.controls.get(model.maker, ()) if rules.kind == "breakpoint" else (),
        long=long,
        free=free,
    )


def sold_with(book: Book, offer: Offer, name: str) -> Model | None:
    """Another model that a reply names, at the rates of the offer's provider. None if it has no price."""
    if offer.free:
        return offer.model
    try:
        model = _at_address(_sold(book, name, offer.provider), offer.base_url)
    except HarnessError:
        return None
    return model if model.rates else None


def another_answered(book: Book, offer: Offer, name: str | None) -> bool:
    """Whether a reply's name for its model is another's, or one that the price book cannot place."""
    if not name or offer.free:
        return False
    if answered := sold_with(book, offer, name):
        return priced_as(offer.model, answered) is not offer.model
    return plain_name(name) not in map(plain_name, (offer.wire_name, offer.model.name))


def _is_free_at(provider: Provider, book: Book, name: str) -> bool:
    if provider.free_suffix and name.endswith(provider.free_suffix):
        return True
    if is_free(name) and name.lower() not in book.names:
        raise HarnessError(
            f"{name!r} is free only at the gateway that names it so. Add its price with --prices FILE."
        )
    return False


def _usual_provider(book: Book, name: str) -> Provider:
    """Its host or its maker. Where we cannot reach the maker, OpenRouter if it sells the model."""
    model = book.model(name)
    seller = model.host or model.maker
    if seller not in providers() and not model.host and "openrouter" in model.ids:
        seller = "openrouter"
    if seller not in providers():
        raise HarnessError(
            f"No provider follows from {name!r}, which is sold by {seller}. Name one with --provider."
        )
    return providers()[seller]


def _sold(book: Book, name: str, provider: Provider) -> Model:
    """The model at this provider's rates."""
    named = book.model(name, provider.name)
    if named.host in providers():  # a gateway's own rates, for what may be a maker's model
        spellings = (own.lower() for own in named.ids.values())
        if made := next((book.get(book.names[own]) for own in spellings if own in book.names), None):
            return _at_rates(made, book.model(made.name, provider.name))
    return named


def _at_address(model: Model, base_url: str | None) -> Model:
    """OpenAI's regional addresses cost more on its newer models, and no reply shows it."""
    found = _RESIDENCY.match(base_url or "")
    if found is None or "us" not in model.regions:
        return model
    if found[1].lower() not in model.regions:
        raise HarnessError(
            f"The price book has no rate for {model.name} in the region of {base_url}. Add it to the"
            " model's `regions` in your own book, with --prices FILE."
        )
    return model.in_region(found[1].lower())


def _at_rates(model: Model, source: Model) -> Model:
    return structs.replace(model, **{key: getattr(source, key) for key in _PRICE_KEYS})


def other_lifetime(offer: Offer) -> Offer | None:
    """The same endpoint with entries of its other lifetime, where it offers two."""
    model = offer.model
    if model.maker not in offer.provider.long_lifetime or not model.cache.long_lifetime_seconds:
        return None
    return structs.replace(offer, long=not offer.long) if model.rates and model.rates.write_long else None


def repriced(offer: Offer, book: Book) -> Offer:
    """The endpoint as it was, at another book's rates."""
    if offer.model.rates is None:
        return offer
    if offer.price_as:
        return _what_if(offer, book.model(offer.price_as.name))
    source = _at_address(book.model(offer.model.name, offer.provider.name), offer.base_url)
    return structs.replace(offer, model=_at_rates(offer.model, source))


def others_repriced(others: Mapping[str, Model], offer: Offer, book: Book) -> dict[str, Model]:
    """The other models of one call, at another book's rates. One that the book lacks keeps its own."""
    return {name: sold_with(book, offer, name) or model for name, model in others.items()}


def _wire_name(typed: str, model: Model, provider: Provider, base_url: str | None) -> str:
    typed = typed.removesuffix(WIDE)
    if own := model.ids.get(provider.name):
        vendor, slash, _ = own.partition("/")
        variant = typed != undated(typed) or ":" in typed
        return typed if slash and typed.startswith(f"{vendor}/") and variant else own
    if provider.gateway:
        return typed.removeprefix(f"{provider.name}/")
    # A gateway behind --base-url may want the prefix that the user typed.
    if model.host or (base_url and ("/" in typed or provider.name != model.maker)):
        return typed
    bare = typed.rpartition("/")[2].lower()
    dated = bare != undated(bare) and model.name.startswith(undated(bare))
    return typed if typed in model.snapshots else bare if dated or bare in model.snapshots else model.name


def _local(book: Book, name: str, provider: Provider, base_url: str | None, price_as: str | None) -> Offer:
    model = book.find(name)
    if model is None or model.maker != provider.name:
        model = Model(name, maker=provider.name, tokenizer="estimate", cache=UNKNOWN_CACHE)
    if model.cache.kind == "unknown" and provider.cache:
        model = structs.replace(model, cache=provider.cache)
    offer = Offer(provider, model, name, provider.api, base_url, free=True)
    return _what_if(offer, book.model(price_as)) if price_as else offer


def _what_if(offer: Offer, source: Model) -> Offer:
    model = structs.replace(offer.model, rates=_without_writes(source.rates))
    return structs.replace(offer, model=model, price_as=source)


def _without_writes(rates: Rates | None) -> Rates | None:
    """A local server reports no writes, so there are none to price."""
    return rates and structs.replace(rates, write=None, write_long=None, above=_without_writes(rates.above))
