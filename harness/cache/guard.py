"""Fail loudly when a warm call gets no cache read, and say why as far as the evidence goes."""

from collections.abc import Hashable
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from harness.billing.misses import miss_cost
from harness.billing.price import tariff_for
from harness.cache.model import readable
from harness.core.call import Call, Expectation
from harness.core.money import dollars
from harness.core.prompt import Prompt, size
from harness.prices.offers import Offer

WARM_SHARE = 0.8
COLD_SHARE = 0.2

Cause = Literal["under_minimum", "prefix_differs", "expired", "not_reported", "no_read", "cold_read"]


class Miss(Struct, frozen=True):
    cause: Cause
    role: str
    expected: int
    observed: int | None
    lost: Decimal | None
    why: str
    fix: str

    @property
    def message(self) -> str:
        if self.observed is None:
            seen = "but it reported no cache count"
        else:
            seen = f"observed {self.observed:,}"
            seen += f" ({self.observed / self.expected:.2%})" if self.observed and self.expected else ""
        lost = "" if self.lost is None else f", which lost {dollars(self.lost)}"
        return f"call {self.role!r}: expected {self.expected:,} cached tokens, {seen}{lost}."


class Watch:
    """Which prefixes of one review the provider should have stored, and when each was last used."""

    def __init__(self, expects: Literal["warm", "cold"] | None) -> None:
        self._expects = expects
        self._agents: dict[Hashable, set[str]] = {}
        self._last_use: dict[Hashable, float] = {}

    def expectation(
        self, scope: int, prompt: Prompt, shared: int, sightings: int, now: float
    ) -> Expectation | None:
        """`shared` counts the leading segments that the call is meant to share with others."""
        key = _key(scope, prompt[:shared])
        if not shared or self._expects is None:
            return None
        if self._expects == "warm" and len(self._agents.get(key, ())) < sightings:
            return None
        idle = now - self._last_use.get(key, now)
        return Expectation(self._expects, size(prompt[:shared]), size(prompt), idle)

    def answered(self, scope: int, prompt: Prompt, shared: int, agent: str, start: float) -> None:
        key = _key(scope, prompt[:shared])
        self._agents.setdefault(key, set()).add(agent)  # a retry is no second sighting
        self._last_use[key] = max(self._last_use.get(key, start), start)


def _key(scope: int, prefix: Prompt) -> Hashable:
    return scope, *(segment.id for segment in prefix)


def shared_prefix(call: Call, expect: Expectation) -> tuple[int, int]:
    """The prefix and the prompt in the provider's own tokens, so that our error cannot trip the guard."""
    prompt = (call.usage and call.usage.prompt) or expect.prompt_tokens
    return expect.shared_tokens * prompt // expect.prompt_tokens, prompt


def is_checked(call: Call) -> bool:
    """A call that the provider never worked through says nothing about its cache."""
    worked = call.outcome != "unknown" and call.failure not in ("provider", "timeout") and not call.unbilled
    return call.expect is not None and worked and (call.usage is not None or call.outcome == "pass")


def allowed_read(call: Call, offer: Offer) -> int:
    """What the provider's rules allow a warm call to read."""
    if call.expect is None or call.expect.state != "warm" or not is_checked(call):
        return 0
    prefix, prompt = shared_prefix(call, call.expect)
    return readable(offer.model.cache, prefix, prompt) if prefix >= offer.model.cache.minimum else 0


def judge(call: Call, offer: Offer) -> Miss | None:
    expect = call.expect
    if expect is None or not is_checked(call):
        return None
    prefix, prompt = shared_prefix(call, expect)
    read = call.usage.read if call.usage else None
    if expect.state == "cold":
        if not read or read <= COLD_SHARE * prefix:
            return None
        why = "Its prompt starts with a random id of its own, so nothing should have been cached."
        fix = "Check for a gateway that rewrites prompts or answers from a cache of its own."
        return Miss("cold_read", call.agent or "", 0, read, None, why, fix)

    expected = readable(offer.model.cache, prefix, prompt) or prefix
    if read and read >= WARM_SHARE * expected:
        return None
    cause, why, fix = _diagnose(offer, prefix, read, expect.idle_seconds, simulated=call.at is None)
    lost = None
    if call.usage and read is not None and (rates := tariff_for(call.usage, offer.model, call.moment)):
        short = cause == "under_minimum"
        lost = miss_cost(rates, offer.model.cache, expected - read, long=offer.long, under_minimum=short)
    return Miss(cause, call.agent or "", expected, read, lost, why, fix)


def _diagnose(
    offer: Offer, prefix: int, read: int | None, idle: float, *, simulated: bool
) -> tuple[Cause, str, str]:
    rules = offer.model.cache
    if prefix < rules.minimum and not read:
        return (
            "under_minimum",
            (
                f"The shared prefix, about {prefix:,} tokens, is under {offer.model.name}'s "
                f"{'' if rules.confirmed else 'unconfirmed '}cache minimum of {rules.minimum:,} "
                f"by {rules.minimum - prefix:,} tokens."
            ),
            "Share more context, choose a model with a lower minimum, or send diffs this small uncached.",
        )
    if read is None:
        return (
            "not_reported",
            "The cache count is not reported, so a hit cannot be told from a miss.",
            "Start vLLM with --enable-prompt-tokens-details, update Ollama, or use a route that reports it.",
        )
    if idle > offer.lifetime_seconds:
        return (
            "expired",
            (
                f"The entry expired: it lives {offer.lifetime_seconds:,} s from the start of the last call"
                f" that used it, and {idle:,.0f} s had passed."
            ),
            "Use --series staggered, shorter answers or a longer --cache-ttl.",
        )
    if simulated:
        why = f"This model always bills the last {rules.uncached_tail:,} tokens of a request as input."
        return "no_read", why, "Share more context, or choose another model."
    return _blame_the_endpoint(offer, read)


def _blame_the_endpoint(offer: Offer, read: int) -> tuple[Cause, str, str]:
    luck = ""
    if offer.model.cache.kind != "breakpoint" and not offer.provider.local:
        luck = (
            " This provider's cache is only best effort: measure its hit rate with --soft-cache --repeat 5."
        )
    if read:
        return (
            "prefix_differs",
            (
                f"The prefix differs from the cached one after about {read:,} tokens, or only that much was"
                " kept."
            ),
            f"Look for a gateway or chat template that changes the prompt from call to call.{luck}",
        )
    return (
        "no_read",
        "The same prefix was sent and is neither too short nor expired, so the endpoint did not cache it.",
        (
            "Check that its cache is on and that no gateway drops the cache controls; give it time with "
            f"--settle-ms; harness calibrate finds its real minimum.{luck}"
        ),
    )
