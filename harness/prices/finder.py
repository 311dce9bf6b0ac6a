"""Which model a name means, and at whose rates. A name that fits no rule here stays unpriced."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

from msgspec import structs

from harness.core.money import ZERO
from harness.prices import forms
from harness.prices.facts import CacheRules, Model, Rates

_WIDE_CONTEXT = 1_000_000
_LONGEST_NAME = 300


@dataclass(frozen=True, slots=True)
class Finder:
    names: Mapping[str, str]
    get: Callable[[str], Model]
    makers: Collection[str]
    hosts: Collection[str]  # sellers whose own rates are the entries named HOST/ID
    fixed: Collection[str]  # entries whose rates a person wrote, which hold whoever sells the model

    def find(self, typed: str, seller: str | None) -> Model | None:
        name = typed.lower()
        if name not in self.names:
            if len(name) > _LONGEST_NAME:
                return None
            if not self._listed(name) and is_free(name):
                rates, rules = Rates(ZERO, ZERO, ZERO), CacheRules("best_effort", confirmed=False)
                return Model(typed, rates, maker="unknown", tokenizer="estimate", cache=rules)
            if name.endswith(forms.WIDE):
                model = self.find(name.removesuffix(forms.WIDE), seller)
                return model and structs.replace(model, context=max(model.context or 0, _WIDE_CONTEXT))
        model = self._named(name, seller if seller in self.hosts else None)
        if model is None:
            return None
        named_for = model.host or (name in self.names and _gateway_of(name, model))
        if "openrouter" in (seller, named_for):
            # Its word for capacity that it has reserved upstream. The user pays the standard rate.
            return model.with_tier("provisioned", Decimal(1))
        return model

    def _named(self, name: str, host: str | None) -> Model | None:
        model = self._listed(name)
        if model and (model.host or model.name in self.fixed):
            return model
        if host and (own := self._listed(f"{host}/{name}")):
            return own
        if model:
            return self._sold_by(host or _gateway_of(name, model), model)
        if cloud := forms.hosted(name, host):
            return self._at_cloud(cloud)
        if host is None and (own := self._listed(f"openrouter/{name}")):
            prefix, _, rest = name.partition("/")
            made = self._listed(rest)
            return made if made and made.maker == prefix else own
        return self._prefixed(name, host)

    def _listed(self, name: str) -> Model | None:
        if name in self.names:
            return self.get(self.names[name])
        entry = self.names.get(forms.undated(name))
        return model if entry and (model := self.get(entry)).dated else None

    def _prefixed(self, name: str, host: str | None) -> Model | None:
        """LiteLLM's form, SELLER/NAME."""
        prefix, _, rest = name.partition("/")
        seller = forms.seller(prefix)
        if rest and prefix == forms.LITELLM_PROXY:
            return self._named(rest, host)
        if rest and seller in self.hosts:
            model = self._named(rest, seller)
            return model and structs.replace(model, host=seller)
        return self._named(rest, host) if rest and seller in self.makers and "/" not in rest else None

    def _sold_by(self, host: str | None, model: Model) -> Model | None:
        """The model at a host's own rates, or at the maker's where the host is known to charge those."""
        if host is None:
            return model
        if own := self._listed(f"{host}/{model.ids.get(host, model.name)}".lower()):
            return own
        passed_on = host in forms.CLOUDS + forms.GATEWAYS and model.maker in forms.ONE_PRICE_MAKERS
        return model if passed_on or host in model.ids else None

    def _at_cloud(self, cloud: forms.Hosted) -> Model | None:
        if own := self._listed(cloud.name) or self._listed(f"{cloud.cloud}/{cloud.id}"):
            return own
        model = self._listed(cloud.model) if cloud.model else None
        if model and (own := self._listed(f"{cloud.cloud}/{model.name}")) and cloud.region in own.regions:
            model = own
        if model is None or model.maker not in forms.ONE_PRICE_MAKERS:
            return None
        if cloud.region is None:
            return structs.replace(model, host=cloud.cloud)
        if cloud.region not in model.regions:
            return None
        return structs.replace(model.in_region(cloud.region), name=cloud.name, host=cloud.cloud)


def is_free(name: str) -> bool:
    """Whether some gateway marks a model that it does not charge for in this way."""
    from harness.prices.providers import providers  # YAML, which a listed name never needs

    return any(p.free_suffix and name.endswith(p.free_suffix) for p in providers().values())


def _gateway_of(name: str, model: Model) -> str | None:
    """OpenRouter's ids are VENDOR/NAME. One that LiteLLM would write too is taken as the maker's."""
    vendor, slash, rest = name.partition("/")
    return "openrouter" if slash and (vendor, rest) != (model.maker, model.name) else None
