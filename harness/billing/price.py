"""From tokens to dollars. Nothing here rounds: many calls cost less than a cent."""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, structs

from harness.core.call import Call
from harness.core.money import ZERO, Cost, total_cost
from harness.core.usage import NOTHING, Usage
from harness.prices.facts import Model, Rates, Tiers

if TYPE_CHECKING:
    from harness.prices.offers import Offer  # it loads YAML, which an audit does without

_PER_TOKEN = Decimal("1e-6")
_PER_SEARCH = Decimal("1e-3")
# What providers say when nothing special applied.
_STANDARD = frozenset({"", "standard", "default", "auto", "on_demand"})
_ANYWHERE = frozenset({"", "global", "not_available"})


Others = Mapping[str, Model]  # the models that a reply names beside the one requested, by its names for them
NO_OTHERS: Others = {}


class BilledPart(NamedTuple):
    model: Model
    usage: Usage | None
    role: str | None = None  # of a side call


class Split(Struct, frozen=True, gc=False):
    """Dollars by kind of charge, and what the same calls would cost with no cache."""

    fresh: Decimal = ZERO
    read: Decimal = ZERO
    write: Decimal = ZERO
    output: Decimal = ZERO
    uncached: Decimal = ZERO
    fees: Decimal = ZERO  # for searches

    @property
    def total(self) -> Decimal:
        return self.fresh + self.read + self.write + self.output + self.fees

    def __add__(self, other: "Split") -> "Split":
        return Split(
            self.fresh + other.fresh,
            self.read + other.read,
            self.write + other.write,
            self.output + other.output,
            self.uncached + other.uncached,
            self.fees + other.fees,
        )

    def __truediv__(self, count: int) -> "Split":
        return Split(*(part / count for part in structs.astuple(self)))


class Tariff:
    """Dollars per token for one model at one time, on one service tier and in one region."""

    __slots__ = (
        "_above",
        "_factor",
        "_limit",
        "bills_writes",
        "file_search",
        "input",
        "output",
        "rates",
        "read",
        "web_search",
        "write",
        "write_long",
    )

    def __init__(
        self, rates: Rates, factor: Decimal, web_search: Decimal = ZERO, file_search: Decimal = ZERO
    ) -> None:
        def per_token(rate: Decimal | None) -> Decimal:
            return (rates.input if rate is None else rate) * factor * _PER_TOKEN

        self.rates, self._factor = rates, factor
        self.input, self.output = per_token(rates.input), per_token(rates.output)
        self.read = per_token(rates.read)
        self.write, self.write_long = per_token(rates.write), per_token(rates.write_long)
        self.bills_writes = self.write != self.input
        self.web_search, self.file_search = web_search, file_search  # per thousand
        self._limit = rates.above_tokens or 0
        self._above = Tariff(rates.above, factor, web_search, file_search) if rates.above else None

    def tier(self, prompt_tokens: int) -> "Tariff":
        """The rates for a request with a prompt this long, cached tokens included."""
        return self._above.tier(prompt_tokens) if self._above and prompt_tokens > self._limit else self

    def times(self, factor: Decimal) -> "Tariff":
        """With every token's rate scaled."""
        return _tariff(self.rates, self._factor * factor, self.web_search, self.file_search)

    def sized(self, usage: Usage) -> "Tariff":
        """The rates for this usage's prompt. A sum of requests says nothing of how long each was."""
        return self if usage.summed else self.tier(usage.prompt or 0)

    def split(
        self,
        fresh: int,
        read: int,
        write: int,
        write_long: int,
        output: int,
        web_searches: int = 0,
        file_searches: int = 0,
    ) -> Split:
        fees = ZERO
        if web_searches or file_searches:
            fees = (self.web_search * web_searches + self.file_search * file_searches) * _PER_SEARCH
        out = self.output * output
        written = self.write * write + self.write_long * write_long if write or write_long else ZERO
        uncached = self.input * (fresh + read + write + write_long) + out + fees
        return Split(self.input * fresh, self.read * read, written, out, uncached, fees)

    def write_rate(self, long: bool) -> Decimal:
        return self.write_long if long else self.write


_tariff = cache(Tariff)


def tariff(
    model: Model, at: datetime | None = None, tier: str | None = None, region: str | None = None
) -> Tariff | None:
    """The rates in force, or None where the book has none. With no time, the book's current peak rates."""
    rates, tiers, factor = _in_force(model, at)
    if tier and tier.lower() not in _STANDARD:
        on_tier = tiers.get(tier.lower())
        if isinstance(on_tier, Decimal):
            factor *= on_tier
        else:
            rates = on_tier
    if region and region.lower() not in _ANYWHERE:
        if region.lower() not in model.regions:
            return None
        factor *= model.regions[region.lower()]
    if rates is None:
        return None
    return _tariff(rates, factor, model.fees.get("web_search", ZERO), model.fees.get("file_search", ZERO))


def _in_force(model: Model, at: datetime | None) -> tuple[Rates | None, Tiers, Decimal]:
    """The standard rates at a time, the service tiers beside them, and the off-peak factor."""
    rates, tiers, factor, peak = model.rates, model.tiers, Decimal(1), model.peak
    if at is not None and rates is not None:
        at = at.astimezone(UTC)
        for period in model.earlier + model.later:
            if period.since <= at.date() < period.before:
                rates, tiers, peak = period.rates, period.tiers, peak if period.off_peak else None
        if peak and not (at.hour in peak.hours and at.weekday() in peak.weekdays):
            factor = peak.off_peak_factor
    return rates, tiers, factor


def tariff_for(usage: Usage, model: Model, at: datetime | None = None) -> Tariff | None:
    """The rates that bill this usage. Equal rates are one object, so that usages can be summed by it."""
    rates = tariff(model, at, usage.tier, usage.region)
    return rates and rates.sized(usage)


def gap(usage: Usage, model: Model, rates: Tariff, *, assume_no_writes: bool = False) -> str | None:  # noqa: C901
    """Why this usage has no exact price at `rates`, which are its `tariff_for`. None if it has one."""
    if usage.unpriced:
        return usage.unpriced
    if usage.prompt is None or usage.output is None:
        return f"it reports no {'prompt' if usage.prompt is None else 'output'} count"
    if (usage.web_searches or usage.file_searches) and (fee := _missing_fee(usage, model)):
        return f"it reports searches, and the price book has no {fee} fee for {model.name}"
    if usage.summed and _longest(usage, model, rates) is not rates:
        return (
            f"it sums several requests, and {model.name} costs more for any with over"
            f" {rates.rates.above_tokens:,} prompt tokens"
        )
    if usage.read and rates.rates.read is None:
        return f"it read the cache, and the price book has no read rate for {model.name}"
    if usage.write_long and rates.bills_writes and rates.rates.write_long is None:
        return f"it wrote long-lived entries, and the price book has no write_long rate for {model.name}"
    if usage.read is not None and usage.write is not None:
        return None
    if usage.prompt < model.cache.minimum and model.cache.confirmed and not usage.additive:
        return None  # too short to have been read or written
    if usage.read is None and (usage.additive or rates.read != rates.input):
        return "it reports no cache-read count"
    if usage.write is None and rates.bills_writes and not assume_no_writes:
        return f"it reports no cache-write count, and {model.name} bills writes"
    return None


def _missing_fee(usage: Usage, model: Model) -> str | None:
    if usage.web_searches and "web_search" not in model.fees:
        return "web_search"
    return "file_search" if usage.file_searches and "file_search" not in model.fees else None


def _longest(usage: Usage, model: Model, rates: Tariff) -> Tariff:
    """The rates for the longest request that a sum can hold."""
    prompt = usage.prompt or 0
    return rates.tier(min(prompt, model.max_input or model.context or prompt))


def with_lifetime(usage: Usage, *, long: bool) -> Usage:
    """`long`: the request asked for the long lifetime, so a write with no lifetime given was a long one."""
    if long and usage.write and usage.write_long is None:
        return structs.replace(usage, write=0, write_long=usage.write)
    return usage


def buckets(usage: Usage, long: bool = False) -> tuple[int, int, int, int, int]:
    """Fresh, read, write, long write and output."""
    if long:
        usage = with_lifetime(usage, long=True)
    return usage.fresh or 0, usage.read or 0, usage.write or 0, usage.write_long or 0, usage.output or 0


def quantities(usage: Usage, long: bool = False) -> tuple[int, int, int, int, int, int, int]:
    """All that is billed, as `Tariff.split` takes it: the buckets, web searches and file searches."""
    return *buckets(usage, long), usage.web_searches, usage.file_searches


def price(
    usage: Usage | None,
    model: Model,
    at: datetime | None = None,
    *,
    long: bool = False,
    assume_no_writes: bool = False,
) -> Cost:
    if model.rates is None:
        return Cost(why="a local model has no price")
    if usage is None:
        return Cost(why="it reports no usage")
    rates = tariff_for(usage, model, at)
    if rates is None:
        return Cost(why=_no_tariff(usage, model, at))
    why = gap(usage, model, rates, assume_no_writes=assume_no_writes)
    if why is None:
        return Cost(rates.split(*quantities(usage, long)).total)
    if usage.unpriced or usage.fresh is None or (usage.read and rates.rates.read is None):
        return Cost(why=why)

    # Any of the tokens counted as fresh may really have been read, or written, where that count is missing.
    costliest = _longest(usage, model, rates) if usage.summed else rates
    low, high = (one.split(*quantities(usage, long)).total for one in (rates, costliest))
    if usage.read is None and not usage.additive:
        low -= (rates.input - rates.read) * usage.fresh
    if usage.write is None and not assume_no_writes:
        high += (max(costliest.write, costliest.write_long) - costliest.input) * usage.fresh
    uncounted = usage.output is None or (usage.additive and None in (usage.read, usage.write))
    unrated = (usage.write_long and rates.rates.write_long is None) or _missing_fee(usage, model)
    return Cost(why=why, low=low, high=None if uncounted or unrated else high)


def _no_tariff(usage: Usage, model: Model, at: datetime | None) -> str:
    if tariff(model, at, usage.tier) is None:
        where = f"on the {usage.tier!r} service tier"
    else:
        where = f"in the {usage.region!r} region"
    return f"it ran {where}, for which the price book has no rate for {model.name}"


def billed_usage(call: Call) -> Usage | None:
    """A call's usage with what is certain filled in, though the provider did not report it."""
    usage = call.usage
    if call.unbilled:
        return NOTHING
    return structs.replace(usage, read=0) if usage and usage.read is None and call.unshared else usage


def billed_parts(call: Call, offer: "Offer", others: Others) -> list[BilledPart]:
    """The answer at the model that gave it, and then each side call at its own."""
    answering = others.get(call.answered_by or "", offer.model)
    parts = [BilledPart(answering, billed_usage(call))]
    for side in call.side_calls:
        if side.model is None or side.model in others:
            parts.append(BilledPart(others.get(side.model or "", answering), side.usage, side.role))
        else:
            why = f"the server also called {side.model}, which has no price"
            parts.append(BilledPart(answering, structs.replace(side.usage, unpriced=why), side.role))
    return parts


def call_cost(
    call: Call, offer: "Offer", others: Others = NO_OTHERS, *, assume_no_writes: bool = False
) -> Cost:
    return total_cost(
        [
            price(part.usage, part.model, call.moment, long=offer.long, assume_no_writes=assume_no_writes)
            for part in billed_parts(call, offer, others)
        ]
    )
