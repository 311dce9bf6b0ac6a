"""What the readers of every API's usage share: strict decoding, and putting each token in one bucket."""

from collections.abc import Callable
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, TypeVar, get_args

import msgspec
from msgspec import Struct, structs

from harness.core import limits
from harness.core.money import decimal
from harness.core.usage import Usage
from harness.prices.facts import Count

MEDIA = "it reports audio or image tokens, which have no rate"
ALL_ZEROS = "its usage is all zeros, and an answer cannot have used no tokens"
_STANDARD_TIERS = frozenset({None, "", "standard", "default", "auto", "on_demand"})
_TOKEN_COSTS = [f"upstream_inference_{part}_cost" for part in ("prompt", "completions", "input", "output")]
_LEAST_FEE = Decimal("0.0001")
_COUNT_SUFFIXES = ("tokens", "token_count", "tokencount", "_requests")


class Counts(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """Unknown keys leave the fast path, so that a count in one is noticed."""


class Lifetimes(Counts, frozen=True):
    ephemeral_5m_input_tokens: Count = 0
    ephemeral_1h_input_tokens: Count = 0
    ttl_30m_tokens: Count = 0
    ttl_12h_tokens: Count = 0

    def split(self, written: int | None) -> tuple[int, int]:
        """Writes for the default lifetime, and for the long one."""
        long = self.ephemeral_1h_input_tokens + self.ttl_12h_tokens
        return max(self.ephemeral_5m_input_tokens + self.ttl_30m_tokens, (written or 0) - long), long


class Tools(Counts, frozen=True):
    web_search_requests: Count | None = None
    # These cost nothing beyond their tokens.
    web_fetch_requests: Count | None = None
    tool_search_requests: Count | None = None


class Charged(Counts, frozen=True):
    """What OpenRouter adds to the usage of each API that it serves."""

    cost: Decimal | None = None
    is_byok: bool | None = None
    cost_details: dict[str, Any] | None = None

    def with_charge(self, usage: Usage) -> Usage:
        if self.cost is None or not self.cost.is_finite() or not 0 <= self.cost < limits.CALL_DOLLARS:
            return usage
        details = {k: decimal(v) for k, v in (self.cost_details or {}).items() if isinstance(v, int | float)}
        upstream = details.get("upstream_inference_cost") if self.is_byok else None
        usage = structs.replace(usage, charged=self.cost, charged_upstream=upstream)
        of_tokens = [details[name] for name in _TOKEN_COSTS if name in details]
        if (
            len(of_tokens) == 2
            and self.cost - sum(of_tokens) > _LEAST_FEE
            and not (usage.web_searches or upstream)
        ):
            return structs.replace(usage, unpriced="its charge includes a fee for a tool or a plugin")
        return usage


C = TypeVar("C", bound=Counts)


def usage_reader(shape: type[C], read: Callable[[C], Usage]) -> Callable[[bytes | msgspec.Raw], Usage]:
    """From a usage object's JSON to a Usage. One that is malformed, or not wholly understood, is unpriced."""
    decode = msgspec.json.Decoder(shape).decode

    def read_json(raw: bytes | msgspec.Raw) -> Usage:
        try:
            return read(decode(raw))
        except msgspec.ValidationError:
            unread: list[str] = []
        try:
            usage = read(
                msgspec.convert(_known(msgspec.json.decode(raw), shape, unread), shape, strict=False)
            )
        except msgspec.ValidationError as error:
            return Usage(unpriced=f"its usage is malformed ({error})")
        if unread:
            return with_unread(usage, unread[0])
        return usage

    return read_json


def with_unread(usage: Usage, key: str) -> Usage:
    """Unpriced, because of a count under a key that no reader knows."""
    return structs.replace(usage, unpriced=f"it reports a count in {key!r}, which has no rate")


def tokens(
    given: int | None,
    read: int | None,
    write: int | None,
    write_long: int | None,
    output: int | None,
    reasoning: int | None = None,
    *,
    inclusive: bool,
) -> Usage:
    """`given` is the input count, and `inclusive` says whether it holds the cached tokens."""
    cached = (read or 0) + (write or 0) + (write_long or 0)
    if given == 0 and not cached and not output:
        return Usage(unpriced=ALL_ZEROS)
    if given is None:
        return Usage(None, None, read, write, write_long, output, reasoning)
    if not inclusive:
        additive = read is not None or write is not None
        return Usage(given + cached, given, read, write, write_long, output, reasoning, additive)
    if cached <= given:
        return Usage(given, given - cached, read, write, write_long, output, reasoning)
    fresh = max(given - max(read or 0, cached - (read or 0)), 0)
    why = "its cache reads and writes add up to more than its prompt"
    return Usage(given, fresh, read, write, write_long, output, reasoning, unpriced=why)


def with_total(usage: Usage, total: int | None) -> Usage:
    """With the output that only a row's own total shows: xAI and Gemini count reasoning beside the output.

    A total may also exceed its parts because it counts the cached tokens on top of the input.
    """
    if not total or usage.prompt is None or usage.output is None:
        return usage
    excess = total - usage.prompt - usage.output
    if excess <= 0:
        return usage
    read, written, reasoning = usage.read or 0, usage.written or 0, usage.reasoning or 0
    if excess != reasoning:
        on_top = (cached for cached in (read + written, read, written) if excess - cached in (0, reasoning))
        excess -= next(on_top, 0)
    return structs.replace(usage, output=usage.output + excess)


def tier_name(word: str | None) -> str | None:
    """None for each provider's word for its standard tier."""
    return None if word in _STANDARD_TIERS else word


@lru_cache(64)
def terms(speed: str | None, tier: str | None, geography: str | None) -> tuple[str | None, str | None]:
    """The tier and the region, from Anthropic's three words for them."""
    anywhere = geography in (None, "", "global", "not_available")
    return tier_name(speed) or tier_name(tier), None if anywhere else geography


def first(*counts: int | None) -> int | None:
    """One count that producers report under several names."""
    for count in counts:
        if count is not None:
            return count
    return None


def _known(value: Any, shape: type[Counts], unread: list[str]) -> Any:
    """`value` without the keys that `shape` lacks. Those that hold a count are added to `unread`."""
    if isinstance(value, list):
        return [_known(item, shape, unread) for item in value]
    if not isinstance(value, dict):
        return value
    fields = _fields(shape)
    unread.extend(key for key, item in value.items() if key not in fields and _holds_count(key, item))
    return {
        key: _known(item, inner, unread) if (inner := fields[key]) else item
        for key, item in value.items()
        if key in fields and item is not None
    }


@cache
def _fields(shape: type[Counts]) -> dict[str, type[Counts] | None]:
    """Each key of a shape, with the shape inside it if it has one."""
    return {field.encode_name: _shape_in(field.type) for field in structs.fields(shape)}


def _shape_in(kind: Any) -> type[Counts] | None:
    if isinstance(kind, type) and issubclass(kind, Counts):
        return kind
    return next(filter(None, map(_shape_in, get_args(kind))), None)


def _holds_count(key: str, value: Any) -> bool:
    if isinstance(value, dict):
        return any(_holds_count(inner, item) for inner, item in value.items())
    if isinstance(value, list):
        return any(_holds_count(key, item) for item in value)
    return isinstance(value, int | float) and value != 0 and key.lower().endswith(_COUNT_SUFFIXES)


def with_terms_of(usage: Usage, sent: Usage) -> Usage:
    """A framework's counts, with what only the provider's own usage says of their price.

    That includes any reasoning which the framework left out of the output.
    """
    return structs.replace(
        usage,
        output=usage.output if usage.output is None else max(usage.output, sent.output or 0),
        tier=usage.tier or sent.tier,
        region=usage.region or sent.region,
        web_searches=sent.web_searches,
        file_searches=sent.file_searches,
        charged=sent.charged,
        charged_upstream=sent.charged_upstream,
        unpriced=usage.unpriced or sent.unpriced,
    )
