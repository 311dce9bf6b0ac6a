"""One genai-prices model's rates, as a book dates them."""

from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from msgspec import structs

from harness.prices.facts import KINDS_OF_TOKEN, Fee, Model, Peak, RatePeriod, Rates, Tiers

_UNITS = {
    "input": "input_mtok",
    "read": "cache_read_mtok",
    "write": "cache_write_mtok",
    "write_long": "cache_write_1h_mtok",
    "output": "output_mtok",
}
_FEES: dict[Fee, str] = {"web_search": "web_searches_kcount", "file_search": "storage_searches_kcount"}
# Charges that a usage cannot count, so that a price without them would be too low.
_UNCOUNTED = ("requests_kcount", "output_reasoning_mtok", "output_citation_mtok")
_TIER_KEYS = ("service_tier", "processing", "speed")

Prices = dict[str, Any]  # by genai-prices' unit: a Decimal, or its TieredPrices


class UnfitError(Exception):
    """Prices of a shape that a book cannot hold."""


class Timeline:
    """genai-prices lists prices with a start date or a daily window each, and the last that applies wins."""

    def __init__(self, listed: Any) -> None:
        self._dated: list[tuple[date, Prices]] = []
        self._windows: list[tuple[Any, Prices]] = []
        steps = listed.prices if isinstance(listed.prices, list) else None
        for constraint, prices in (
            [(s.constraint, s.prices) for s in steps] if steps else [(None, listed.prices)]
        ):
            if hasattr(constraint, "start_time"):
                self._windows.append((constraint, _given(prices)))
                continue
            if self._windows:  # hours that a later price ended: keep the full price of that time
                self._dated[-1] = self._dated[-1][0], self._windows[-1][1]
                self._windows = []
            self._dated.append((_start(constraint), _given(prices)))
        if "embed" in listed.id:  # it writes no tokens, so none is listed
            self._dated = [
                (day, {"output_mtok": Decimal(0)} | prices) for day, prices in self._dated if prices
            ] or self._dated
        self._variants: dict[str, list[tuple[date, Prices]]] = {}
        for variant in listed.price_variants or ():
            (key, word), *others = variant.when.items()
            if key in _TIER_KEYS and not others and _given(variant.prices):
                self._variants.setdefault(word, []).append(
                    (_start(variant.constraint), _given(variant.prices))
                )

    @property
    def free(self) -> bool:
        return not any(prices for _, prices in self._dated)

    @property
    def priced_by_token(self) -> bool:
        return all(
            "input_mtok" in prices and "output_mtok" in prices and not prices.keys() & _UNCOUNTED
            for _, prices in self._dated
        )

    def changes(self) -> list[date]:
        # A tier's first date is when it was looked up, not when it began.
        variants = [day for steps in self._variants.values() for day in sorted(d for d, _ in steps)[1:]]
        return sorted({date.min, *(day for day, _ in self._dated), *variants})

    def rates(self, day: date) -> Rates:
        return _rates(self._standard(day))

    def fees(self, day: date) -> dict[Fee, Decimal]:
        prices = self._standard(day)
        return {fee: prices[unit] for fee, unit in _FEES.items() if unit in prices}

    def tiers(self, day: date, *, unlisted_hold: bool) -> Tiers:
        """`unlisted_hold`: a kind of token that a tier does not list costs its standard rate."""
        tiers: Tiers = {}
        for word, steps in self._variants.items():
            known = max(day, min(start for start, _ in steps))
            standard = self._standard(known)
            listed = next(prices for start, prices in steps if start <= known)
            prices = standard | listed if unlisted_hold else listed
            if not {"input_mtok", "output_mtok"} <= prices.keys():
                continue
            if (factor := _factor(_rates(prices), _rates(standard))) is not None:
                tiers[word] = factor
            elif _rates(standard) == self.rates(day):
                tiers[word] = _rates(prices)
        return tiers

    def peak(self, weekdays: tuple[int, ...]) -> Peak | None:
        """With daily windows, the dated prices are those outside them."""
        if not self._windows:
            return None
        hours = [hour for w, _ in self._windows for hour in range(w.start_time.hour, w.end_time.hour)]
        factor = _factor(_rates(self._dated[-1][1]), _rates(self._windows[-1][1]))
        if factor is None or any(w.start_time.minute or w.start_time >= w.end_time for w, _ in self._windows):
            raise UnfitError("its hourly prices are not whole hours at one factor")
        return Peak(tuple(hours), weekdays, factor)

    def _standard(self, day: date) -> Prices:
        return next((prices for start, prices in reversed(self._dated) if start <= day), self._dated[0][1])


def with_periods(model: Model, steps: Mapping[date, RatePeriod], today: date) -> Model:
    """The model with today's rates, and the others before and after. `steps` is by the day each begins."""
    periods: list[RatePeriod] = []
    for since, step in steps.items():
        if periods and structs.replace(periods[-1], since=step.since) == step:
            continue
        if periods:
            periods[-1] = structs.replace(periods[-1], before=since)
        periods.append(structs.replace(step, since=since))
    now = next(period for period in periods if period.since <= today < period.before)
    return structs.replace(
        model,
        rates=now.rates,
        tiers=now.tiers,
        earlier=tuple(period for period in periods if period.before <= today),
        later=tuple(period for period in periods if period.since > today),
    )


def _start(constraint: Any) -> date:
    if constraint is not None and list(vars(constraint)) != ["start_date"]:
        raise UnfitError("a price has a condition other than its first day")
    start: date = constraint.start_date if constraint else date.min
    return start


def _given(prices: Any) -> Prices:
    return {unit: price for unit, price in vars(prices).items() if price is not None and unit[0] != "_"}


def _rates(prices: Prices, over: int = 0) -> Rates:
    """The rates for a prompt just over this length, with those for longer ones inside."""
    given: dict[str, Any] = {}
    longer = []
    for kind, unit in _UNITS.items():
        price = prices.get(unit)
        given[kind] = getattr(price, "base", price)
        for step in getattr(price, "tiers", ()):
            if step.start <= over:
                given[kind] = step.price
            else:
                longer.append(step.start)
    if given["write"] is not None and given["write"] < given["input"]:
        given["write"] = None  # a fee for storing an explicit cache, not the price of a written token
    if not longer:
        return Rates(**given)
    return Rates(**given, above_tokens=min(longer), above=_rates(prices, min(longer)))


def _factor(rates: Rates, standard: Rates) -> Decimal | None:
    """The one number that gives `rates` from the standard ones, if there is one."""
    if not standard.input or (rates.read is None) != (standard.read is None):
        return None
    factor = round(rates.input / standard.input, 4).normalize()
    return factor if agrees(rates, standard.times(factor)) else None


def agrees(partial: Rates, whole: Rates) -> bool:
    """Whether every rate that `partial` gives is the one in `whole`."""
    if any(getattr(partial, kind) not in (None, getattr(whole, kind)) for kind in KINDS_OF_TOKEN):
        return False
    if partial.above is None:
        return True
    return (
        whole.above is not None
        and partial.above_tokens == whole.above_tokens
        and agrees(partial.above, whole.above)
    )
