"""How each provider is reached, from `pricing/providers.yaml`."""

from functools import cache
from typing import Literal

from msgspec import field

from harness.prices.facts import CacheRules, Fact
from harness.support.bundled import PRICING
from harness.support.config import Document

Api = Literal["chat", "responses", "messages"]
Control = Literal["cache_control", "copilot_cache_control", "prompt_cache_breakpoint", "prompt_cache_options"]


class Provider(Fact, frozen=True):
    name: str = ""
    base_url: str | None = None
    key_variable: str = ""
    token_variable: str | None = None  # a gateway's bearer token, which may stand in for the key
    custom_headers_variable: str | None = None
    redirect_variable: str | None = None  # the SDK would take its destination from this
    api: Api = "chat"
    output_cap_field: str = "max_tokens"
    schema: Literal["json_schema", "json_object", "none"] = "json_schema"
    gateway: bool = False
    local: bool = False
    free_suffix: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    controls: dict[str, tuple[Control, ...]] = field(default_factory=dict)  # by maker, for breakpoint caches
    caches_unmarked: bool = False
    long_lifetime: dict[str, Api] = field(default_factory=dict)  # by maker: the API that offers it
    routing_field: str | None = None
    routing_makers: tuple[str, ...] | None = None  # None: all
    routing_apis: tuple[Api, ...] = ("chat", "responses")
    retry: tuple[int, ...] = ()  # the statuses of outages that it says to retry
    unbilled: tuple[int, ...] = ()
    unbilled_refusals_except: tuple[str, ...] | None = None  # refusal categories, before any output
    header_variables: dict[str, str] = field(default_factory=dict)  # headers taken from the environment
    efforts: tuple[str, ...] = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
    effort_field: str | None = None  # None: where its API has it
    tiers: tuple[str, ...] = ()  # that a live request can ask for
    thinks_with_effort: tuple[str, ...] = ()  # patterns for its own models that think once given an effort
    effortless: tuple[str, ...] = ()  # and for those that reject an effort
    omits_zero_read: bool = False  # its replies give a read count only when it is above zero
    not_served: dict[str, tuple[str, ...]] = field(default_factory=dict)  # models, by what is known of them
    cache: CacheRules | None = None  # replaces the model's

    def warning(self, model: str) -> str | None:
        """Only a warning, since a plan or an enterprise host may still serve the model."""
        for status, models in self.not_served.items():
            if model in models:
                return f"Warning: {self.name} {status} {model}, so a live request may be rejected."
        return None


@cache
def providers() -> dict[str, Provider]:
    path = PRICING / "providers.yaml"
    document = Document(path.read_text("utf-8"), str(path))
    return {
        name: document.convert(entry | {"name": name}, Provider, name)
        for name, entry in document.data.items()
    }
