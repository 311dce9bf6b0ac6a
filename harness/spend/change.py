"""Why the bill moved between two periods.

A period's bill is a product of six factors: calls, prompt tokens a call, output tokens a call, each model's
share of those tokens, the share of each model's prompt that is fresh, read or written, and the rates. A
factor's part of the change is its effect averaged over every order of changing them (its Shapley value),
so the parts add up, and no order is favoured. The calls are in turn the reviews times the calls in one,
and are split between those two in the same way.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import product
from math import comb, sqrt
from typing import NamedTuple

from msgspec import field

from harness.billing.price import Tariff
from harness.core.money import ZERO
from harness.core.usage import TokenSum
from harness.spend.subtotals import Subtotal
from harness.support.stats import t_quantile

CAUSES = ("calls", "prompt_size", "output_size", "cache", "model", "rates")
# Calls of unknown cost, as a share of all, that are too few to account for a change worth reporting.
NEGLIGIBLE = 0.01
# The part of a change in spend that a shift in such calls may account for, while its causes are still named.
_MOST_UNEXPLAINED = 0.25
_OUTPUT = 4  # its place among the buckets of a TokenSum
_PLACES = 12
# How often noise alone may pass for a step, over all the days that are tried.
_FALSE_STEPS = 0.01
# In variances of a day, how much better the best day must fit than the next. It is then e times as likely.
_LEAD = 2
# What a step in traffic must explain, however even the other days: two standard errors of random arrivals.
_LEAST_IN_TRAFFIC = 2

# A cost for each choice of factors: 0 where one is as it was, and 1 where it has changed.
_Costs = dict[tuple[int, ...], Fraction]


class Mix(TokenSum, kw_only=True):
    """The priced calls of one model."""

    calls: int = 0
    dollars: list[Decimal] = field(default_factory=lambda: [ZERO] * 5)
    fees: Decimal = ZERO
    listed: Sequence[Decimal] = (ZERO,) * 5  # its rates, for a kind of token that it never used

    def add_priced(self, calls: int, counts: Sequence[int], rates: Tariff) -> None:
        listed = rates.input, rates.read, rates.write, rates.write_long, rates.output
        dollars = [rate * count for rate, count in zip(listed, counts, strict=False)]
        fees = rates.split(*counts).fees if any(counts[5:]) else ZERO
        self._add_calls(calls, counts, dollars, fees, listed)

    def add_charged(self, calls: int, counts: Sequence[int], charge: Decimal) -> None:
        """A provider's charge does not say which tokens it is for, so it is spread evenly."""
        each = round(charge / max(sum(counts[:5]), 1), 18)
        dollars = [each * count for count in counts[:5]]
        self._add_calls(calls, counts, dollars, charge - sum(dollars), (each,) * 5)

    def _add_calls(
        self,
        calls: int,
        counts: Sequence[int],
        dollars: list[Decimal],
        fees: Decimal,
        listed: Sequence[Decimal],
    ) -> None:
        other = Mix(calls=calls, dollars=dollars, fees=fees, listed=listed)
        other.add_tokens(TokenSum(*counts[:5]))
        self.add(other)

    def add(self, other: "Mix") -> None:
        self.calls += other.calls
        self.fees += other.fees
        self.listed = other.listed
        self.add_tokens(other)
        for kind in range(5):
            self.dollars[kind] += other.dollars[kind]

    @property
    def cost(self) -> Decimal:
        return sum(self.dollars, self.fees)

    @property
    def cached_share(self) -> float:
        return self.read / self.prompt if self.prompt else 0

    @property
    def long_share(self) -> float:
        """Of the writes."""
        return self.write_long / self.written if self.written else 0


class Day(NamedTuple):
    """A UTC day of a log."""

    spend: Subtotal  # of all its calls, priced or not
    reviews: Sequence[str | None]  # the pull request of each review that began on it


class Days(NamedTuple):
    """A log's days, each under its number since 1970."""

    mixes: Mapping[tuple[int, str], Mix]  # by day and model
    days: Mapping[int, Day]


class DaySpan(NamedTuple):
    days: range  # since 1970
    models: dict[str, Mix]
    whole: Mix
    spend: Subtotal  # of all its calls, priced or not
    reviews: list[str | None]  # the pull request of each

    @property
    def unpriced_share(self) -> float:
        """Of its calls, those of unknown cost that are in no mix."""
        return min(self.spend.calls - self.whole.calls, self.spend.unresolved) / self.spend.calls

    @property
    def unresolved_share(self) -> float:
        """Those, and the calls whose output is only a placeholder."""
        return self.spend.unresolved / self.spend.calls

    @property
    def calls_per_review(self) -> Fraction:
        return _ratio(self.whole.calls, len(self.reviews))

    @property
    def pull_requests(self) -> int:
        return len(set(self.reviews) - {None})


class Comparison(NamedTuple):
    before: DaySpan
    after: DaySpan  # as many days
    causes: dict[str, Decimal] | None  # None: calls of unknown cost could account for the change
    of_calls: dict[str, Decimal] | None = None  # that cause in its two parts, where the log names reviews
    began: int | None = None  # the day on which the main cause set in, if a step is clear
    day: int | None = None  # of the change that the user asked about

    @property
    def has_same_weekdays(self) -> bool:
        return (self.after.days.start - self.before.days.start) % 7 == 0

    @property
    def is_complete(self) -> bool:
        return not (self.before.spend.unresolved or self.after.spend.unresolved)

    @property
    def change(self) -> Decimal:
        return self.after.whole.cost - self.before.whole.cost

    @property
    def parts(self) -> dict[str, Decimal]:
        """The causes, with the calls in their two parts where those are known."""
        causes = self.causes or {}
        if self.of_calls is None:
            return causes
        return self.of_calls | {name: part for name, part in causes.items() if name != "calls"}

    @property
    def main_part(self) -> str | None:
        return _main_cause(self.parts)

    @property
    def main_cause(self) -> str | None:
        """The one of CAUSES that holds the main part."""
        return "calls" if self.main_part in (self.of_calls or ()) else self.main_part


class _Factors(NamedTuple):
    """In the order of CAUSES."""

    calls: Fraction
    prompt_size: Fraction
    output_size: Fraction
    cache: dict[str, list[Fraction]]  # each model's shares of its prompt
    model: dict[str, tuple[Fraction, Fraction]]  # each model's shares of the prompts and of the output
    rates: tuple[dict[str, list[Fraction]], Fraction]  # and the fees of a call

    def cost(self) -> Fraction:
        rates, each = self.rates
        for name, (of_prompts, of_output) in self.model.items():
            blended = sum(share * rate for share, rate in zip(self.cache[name], rates[name], strict=False))
            each += (
                self.prompt_size * of_prompts * blended + self.output_size * of_output * rates[name][_OUTPUT]
            )
        return self.calls * each


class _Fits(NamedTuple):
    """How well a step on each day fits a daily figure."""

    explained: dict[int, float]  # sums of squares, with the sign of the step
    whole: float  # the sum of squares with no step
    least: float = 0


def compare(log: Days, earlier: range, later: range) -> Comparison | None:
    """Two periods of as many days. None if either has no call, or neither a priced one."""
    before, after = _day_span(log, earlier), _day_span(log, later)
    is_told = (span.whole.calls or span.spend.unresolved for span in (before, after))
    if not all(is_told) or not (before.whole.calls or after.whole.calls):
        return None
    if not _can_be_compared(before, after):
        return Comparison(before, after, None)
    known = [before.models, after.models]
    of_a_call = _costs_of_a_call(_factors(before, known[::-1]), _factors(after, known))
    costs = _times_calls(of_a_call, before.whole.calls, after.whole.calls)
    causes = {name: _rounded(_shapley(costs, index)) for index, name in enumerate(CAUSES)}
    if main := _main_cause(causes):
        causes[main] += after.whole.cost - before.whole.cost - sum(causes.values())  # what rounding lost
    comparison = Comparison(before, after, causes)
    if before.reviews and after.reviews:
        of_reviews = _rounded(_effect_of_reviews(before, after, of_a_call))
        of_calls = {"reviews": of_reviews, "calls_per_review": causes["calls"] - of_reviews}
        comparison = comparison._replace(of_calls=of_calls)
    if part := comparison.main_part:
        return comparison._replace(began=_onset(log, before, after, part, comparison.parts[part] > 0))
    return comparison


def _can_be_compared(before: DaySpan, after: DaySpan) -> bool:
    """More calls with no price would read as fewer calls, and more placeholders as less output."""
    if not before.whole.calls or not after.whole.calls:
        return False
    shift = max(
        abs(after.unpriced_share - before.unpriced_share),
        abs(after.unresolved_share - before.unresolved_share),
    )
    lower, higher = sorted([before.whole.cost, after.whole.cost])
    change = float(1 - lower / higher) if higher else 0
    return shift <= max(NEGLIGIBLE, _MOST_UNEXPLAINED * change)


def _effect_of_reviews(before: DaySpan, after: DaySpan, of_a_call: _Costs) -> Fraction:
    """The calls that the change in the number of reviews accounts for, at what one more call costs."""
    one_call = _shapley(_times_calls(of_a_call, 0, 1), CAUSES.index("calls"))
    calls_per_review = (before.calls_per_review + after.calls_per_review) / 2
    return (len(after.reviews) - len(before.reviews)) * calls_per_review * one_call


def _rounded(part: Fraction) -> Decimal:
    return round(Decimal(part.numerator) / part.denominator, _PLACES)


def _main_cause(causes: Mapping[str, Decimal]) -> str | None:
    """The largest of those that pull the way that the bill went."""
    way = -1 if sum(causes.values()) < 0 else 1
    return max(causes, key=lambda name: way * causes[name]) if any(causes.values()) else None


def _day_span(log: Days, days: range) -> DaySpan:
    span = DaySpan(days, defaultdict(Mix), Mix(), Subtotal(), [])
    for (day, name), mix in log.mixes.items():
        if day in days:
            span.models[name].add(mix)
            span.whole.add(mix)
    for day in days:
        if day in log.days:
            span.spend.add(log.days[day].spend)
            span.reviews.extend(log.days[day].reviews)
    return span


def _factors(span: DaySpan, others: Sequence[Mapping[str, Mix]]) -> _Factors:
    """A model that the span did not use caches as its others did, and costs what it did in `others`."""
    whole, cache, shares, rates = span.whole, {}, {}, {}
    for name in {name for models in others for name in models}:
        own = span.models.get(name, Mix())
        like = own if own.prompt else whole
        cache[name] = [_ratio(count, like.prompt) for count in like.buckets[:_OUTPUT]]
        shares[name] = _ratio(own.prompt, whole.prompt), _ratio(own.output, whole.output)
        seen = [own, *(models[name] for models in others if name in models)]
        rates[name] = [_rate(seen, kind) for kind in range(5)]
    sizes = _ratio(whole.prompt, whole.calls), _ratio(whole.output, whole.calls)
    return _Factors(Fraction(whole.calls), *sizes, cache, shares, (rates, Fraction(whole.fees) / whole.calls))


def _ratio(part: int, whole: int) -> Fraction:
    return Fraction(part, whole or 1)


def _rate(mixes: Sequence[Mix], kind: int) -> Fraction:
    paid = next((mix for mix in mixes if mix.buckets[kind]), None)
    return Fraction(paid.dollars[kind]) / paid.buckets[kind] if paid else Fraction(mixes[-1].listed[kind])


def _costs_of_a_call(old: _Factors, new: _Factors) -> _Costs:
    """For each choice of the factors other than the calls, what one call costs once those have changed."""
    pairs = list(zip(old, new, strict=True))[1:]
    return {
        changed: _Factors._make([1, *(pair[side] for pair, side in zip(pairs, changed, strict=True))]).cost()
        for changed in product((0, 1), repeat=len(pairs))
    }


def _times_calls(of_a_call: _Costs, before: int, after: int) -> _Costs:
    return {
        (side, *changed): calls * cost
        for side, calls in enumerate((before, after))
        for changed, cost in of_a_call.items()
    }


def _shapley(costs: _Costs, index: int) -> Fraction:
    """The part of the factor at this place in CAUSES."""
    size = len(CAUSES)
    steps = (
        (costs[(*changed[:index], 1, *changed[index + 1 :])] - cost) / (size * comb(size - 1, sum(changed)))
        for changed, cost in costs.items()
        if not changed[index]
    )
    return sum(steps, Fraction())


def _onset(log: Days, before: DaySpan, after: DaySpan, cause: str, rose: bool) -> int | None:
    """The day from which one step, up or down, best fits the cause's daily course, if that is clear."""
    by_day: dict[int, dict[tuple[int, str], Mix]] = defaultdict(dict)
    for key, mix in log.mixes.items():
        by_day[key[0]][key] = mix
    compared = [*before.days, *after.days]
    days = {day: _day_span(Days(by_day[day], log.days), range(day, day + 1)) for day in compared}
    calls = {day: span.whole.calls for day, span in days.items()}
    reviews = {day: len(span.reviews) for day, span in days.items()}
    if cause == "calls":
        fits = _steps_in_traffic(calls, before.days, after.days)
    elif cause == "reviews":
        fits = _steps_in_traffic(reviews, before.days, after.days)
    elif cause == "calls_per_review":
        levels = {day: float(span.calls_per_review) for day, span in days.items() if span.reviews}
        fits = _steps_in_level(levels, reviews)
    else:
        # What the earlier period would have cost with this one factor as it was on each day.
        known = [before.models, after.models]
        base = _factors(before, known[::-1])
        factors = {day: getattr(_factors(span, known), cause) for day, span in days.items() if calls[day]}
        levels = {day: float(base._replace(**{cause: factor}).cost()) for day, factor in factors.items()}
        fits = _steps_in_level(levels, calls)
    return _clear_day(fits, 1 if rose else -1)


def _clear_day(fits: _Fits, way: int) -> int | None:
    """The step must stand out from the noise that it leaves, and from a step on any other day."""
    ranked = sorted(((way * part, day) for day, part in fits.explained.items()), reverse=True)
    if len(ranked) < 2:
        return None
    (best, day), (second, _) = ranked[:2]
    freedom = len(ranked) - 1
    variance = max(fits.whole - best, 0) / freedom
    noise = variance * t_quantile(_FALSE_STEPS / len(ranked), freedom) ** 2
    is_clear = best > max(noise, fits.least) and best - second > _LEAD * variance
    return day if is_clear else None


def _steps_in_traffic(counts: Mapping[int, int], earlier: range, later: range) -> _Fits:
    """Each day is set against its like in the earlier period, if it has one, so that a weekend is no step."""
    shift = later.start - earlier.start
    if shift % 7:
        return _steps_in_level(counts, dict.fromkeys(counts, 1))
    # The square root of a count is about as noisy on a quiet day as on a busy one.
    rises = {day: sqrt(counts[day]) - sqrt(counts[day - shift]) for day in later}
    excess, fits = 0.0, {}
    for day in reversed(later):
        excess += rises[day]
        fits[day] = excess * abs(excess) / (later.stop - day)
    return _Fits(fits, sum(rise**2 for rise in rises.values()), _LEAST_IN_TRAFFIC)


def _steps_in_level(levels: Mapping[int, float], weights: Mapping[int, int]) -> _Fits:
    weight = sum(weights[day] for day in levels)
    total = sum(weights[day] * level for day, level in levels.items())
    early, early_total, fits = 0, 0.0, {}
    for day, level in levels.items():
        if early:
            step = (total - early_total) / (weight - early) - early_total / early
            fits[day] = step * abs(step) * early * (weight - early) / weight
        early, early_total = early + weights[day], early_total + weights[day] * level
    return _Fits(fits, sum(weights[day] * (level - total / weight) ** 2 for day, level in levels.items()))
