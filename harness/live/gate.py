"""Nothing is sent or spent without approval. A client can be built only from a permit issued here."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from urllib.parse import urlsplit

from harness.core.errors import HarnessError
from harness.core.money import dollars, exact
from harness.live.login import Login, read_login
from harness.live.needs import in_cents
from harness.prices.offers import Offer
from harness.prices.providers import Provider

_SHORTEST_MS, _MS_PER_TOKEN = 180_000, 45  # time for a model that writes 22 tokens a second
_RANGES = {
    "timeout_ms": (1, 3_600_000),
    "max_attempts": (1, 10),
    "concurrency": (1, 64),
    "settle_ms": (0, 600_000),
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Live:
    """Approval for live calls, and how to make them. The default approves nothing."""

    approve_transmission: bool = False
    approve_cost: Decimal | str | None = None  # dollars: the approval and the cap in one
    base_url: str | None = None
    timeout_ms: int | None = None  # None: long enough for the output cap
    max_attempts: int = 3
    concurrency: int | None = None  # series side by side: 4, or 1 for a local server
    settle_ms: int = 0  # a pause after each wave, for caches that take time to build

    def __post_init__(self) -> None:
        if type(self.approve_transmission) is not bool:  # the text "false" would be true
            raise HarnessError(
                f"approve_transmission must be True or False, not {self.approve_transmission!r}."
            )
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            left_to_us = value is None and name in ("timeout_ms", "concurrency")
            if not left_to_us and not (isinstance(value, int | float) and least <= value <= most):
                raise HarnessError(
                    f"--{name.replace('_', '-')} must be from {least} to {most:,}, not {value!r}."
                )
        for flag, value in (("--base-url", self.base_url), ("--approve-cost", self.cap)):
            if value is not None and not self.approve_transmission:
                raise HarnessError(
                    f"{flag} is for a live run, and nothing is sent without --approve-transmission. "
                    f"Add that to measure, or drop {flag} to simulate."
                )
        if self.base_url is not None:
            _check_url(self.base_url)

    @property
    def cap(self) -> Decimal | None:
        return None if self.approve_cost is None else typed_amount("--approve-cost", self.approve_cost)

    def deadline_ms(self, output_cap: int) -> int:
        return self.timeout_ms or min(max(output_cap * _MS_PER_TOKEN, _SHORTEST_MS), _RANGES["timeout_ms"][1])

    def lanes_at_once(self, offers: Sequence[Offer]) -> int:
        return self.at_once(local=any(offer.provider.local for offer in offers))

    def at_once(self, *, local: bool) -> int:
        # Side by side on a local server, reviews would evict each other's prefixes.
        return self.concurrency or (1 if local else 4)


@dataclass(frozen=True, slots=True)
class Permit:
    live: Live
    cap: Decimal | None  # None only when every model is free
    concurrency: int
    logins: dict[str, Login]  # by provider

    @property
    def keys(self) -> set[str]:
        return {secret for login in self.logins.values() for secret in login.secrets}


def typed_amount(flag: str, typed: Decimal | str) -> Decimal:
    try:
        value = Decimal(str(typed).strip().removeprefix("$"))
    except InvalidOperation:
        value = Decimal("NaN")
    if not value.is_finite() or not 0 <= value < 10**12:
        raise HarnessError(f"{flag} must be an amount of dollars, such as 0.50, not {str(typed)!r}.")
    return value


def admit(live: Live, offers: Sequence[Offer], expected: Decimal, needed: Decimal) -> Permit:
    """Check every endpoint of a run. `expected` is what its paid calls should cost, and `needed` the
    least cap under which they can all be made."""
    _require_approval(live, {offer.provider.name for offer in offers})
    for offer in offers:
        provider, variable = offer.provider, offer.provider.redirect_variable or ""
        _check_destination(live, provider, offer.base_url, {variable: os.environ.get(variable, "")})
        if offer.long and offer.model.rates and offer.model.rates.write and not offer.model.rates.write_long:
            raise HarnessError(
                f"The price book has no write_long rate for {offer.model.name}, so no cap can hold. Add it"
                " with --prices FILE, or drop --cache-ttl."
            )
        if not offer.free and live.cap is None:
            raise HarnessError(
                f"{offer.wire_name!r} at {provider.name} is paid. Add --approve-cost USD, the most that "
                f"you allow; this run should cost about {dollars(expected)}, and needs --approve-cost"
                f" {in_cents(needed)}."
            )
    if live.cap is not None and needed > live.cap:
        raise HarnessError(
            f"This run could go over the cap of ${exact(live.cap)}: it needs room for what is spent, and for"
            f" the worst case of the calls in flight. Pass --approve-cost {in_cents(needed)}, run fewer modes"
            " or series, or lower --max-output-tokens."
        )
    logins = {offer.provider.name: read_login(offer.provider) for offer in offers}
    return Permit(live, live.cap, live.lanes_at_once(offers), logins)


def admit_provider(
    live: Live, provider: Provider, named: Collection[str], redirections: Mapping[str, str]
) -> Permit:
    """For calls that someone else's bot will make. `named` are all the providers that it has asked for."""
    _require_approval(live, named)
    _check_destination(live, provider, live.base_url or provider.base_url, redirections)
    concurrency = live.at_once(local=provider.local)
    return Permit(live, live.cap, concurrency, {provider.name: read_login(provider)})


def _require_approval(live: Live, named: Collection[str]) -> None:
    if not live.approve_transmission:
        raise HarnessError("Nothing is sent without --approve-transmission.")
    if live.base_url and len(named) > 1:
        raise HarnessError(
            "--base-url is one destination, but the models have different providers. Add --provider."
        )


def _check_destination(
    live: Live, provider: Provider, base_url: str | None, redirections: Mapping[str, str]
) -> None:
    from harness.live.connection import require_usable_network  # httpx2 is slow to import

    if base_url is None:
        raise HarnessError(f"--provider {provider.name} needs --base-url, such as http://127.0.0.1:8080/v1.")
    for variable, url in redirections.items():
        if url and not live.base_url and url.rstrip("/") != base_url.rstrip("/"):
            raise HarnessError(
                f"{variable} is set, and names another destination for the diff and the key than"
                f" {base_url}. Unset it, or name the destination with --base-url."
            )
    require_usable_network(base_url)


def _check_url(url: str) -> None:
    """The URL is never echoed, since a mistaken one may hold a key."""
    try:
        parts = urlsplit(url)
        well_formed = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        well_formed = False
    if not well_formed or not re.fullmatch("[!-~]+", url):
        raise HarnessError("--base-url must be a full URL, such as http://127.0.0.1:8080/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise HarnessError(
            "--base-url is recorded, so it cannot hold a login or a query. Use the key's variable."
        )
