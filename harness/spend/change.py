"""Why the bill moved between two periods.

A period's bill is a product of six factors: calls, prompt tokens a call, output tokens a call, each model's
share of those tokens, the share of each model's prompt that is fresh, read or written, and the rates. A
factor's part of the change is its effect averaged over every order of changing them (its Shapley value),
so the parts add up, and no order is favoured.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import product
from math import comb, exp, sqrt
from typing import NamedTuple

from msgspec import field

from harness.billing.price import Tariff
from harness.core.money import ZERO, decimal
from harness.core.usage import TokenSum
from harness.spend.subtotals import Subtotal
from harness.support.stats import mean_interval

CAUSES = ("calls", "prompt_size", "output_size", "cache", "model", "rates")
_OUTPUT = 4  # its place among the buckets of a TokenSum
_PLACES = 12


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


class DaySpan(NamedTuple):
    days: range  # since 1970
    models: dict[str, Mix]
    whole: Mix


class ReviewCosts(NamedTuple):
    """The mean cost of a review on each side of a change."""

    before: Decimal
    after: Decimal
    reviews: tuple[int, int]
    complete: bool  # False: some costs are unknown, so these are the least that the means can be
    saved: tuple[float, float] | None  # the 95% interval of the share saved. None: too few reviews
    reviews_per_month: float | None = None  # None: the log has no whole week

    @property
    def saving_per_month(self) -> Decimal | None:
        pace = self.reviews_per_month
        return None if pace is None else round((self.before - self.after) * decimal(pace), _PLACES)

    @property
    def beyond_chance(self) -> bool | None:
        return self.saved and not self.saved[0] <= 0 <= self.saved[1]


def review_costs(before: Sequence[Subtotal], after: Sequence[Subtotal]) -> ReviewCosts | None:
    """None unless both sides have a review.

    Costs have a long tail, so the first few reviews after a change mostly look cheaper and more alike than
    they are. The interval is therefore for the ratio of the means, with a relative spread from both sides.
    """
    if not before or not after:
        return None
    sides, count, saved = (before, after), len(before) + len(after), None
    old, new = means = [round(sum((line.low for line in side), ZERO) / len(side), _PLACES) for side in sides]
    if old and new and count > 3:
        shares = [float(line.low / mean) for side, mean in zip(sides, means, strict=True) for line in side]
        pooled = mean_interval(shares)
        of_one = ((pooled.high or 1) - pooled.mean) * sqrt(count * (count - 1) / (count - 2))
        error, ratio = exp(of_one * sqrt(1 / len(before) + 1 / len(after))), float(new / old)
        saved = round(1 - ratio * error, 6), round(1 - ratio / error, 6)
    complete = not any(line.unresolved for side in sides for line in side)
    return ReviewCosts(old, new, (len(before), len(after)), complete, saved)


class Comparison(NamedTuple):
    before: DaySpan
    after: DaySpan  # as many days
    causes: dict[str, Decimal]
    began: int | None  # the day on which the main cause set in
    day: int | None = None  # of the change that the user asked about
    per_review: ReviewCosts | None = None

    @property
    def has_same_weekdays(self) -> bool:
        return (self.after.days.start - self.before.days.start) % 7 == 0

    @property
    def change(self) -> Decimal:
        return self.after.whole.cost - self.before.whole.cost

    @property
    def main_cause(self) -> str | None:
        return _main_cause(self.causes)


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


def compare(mixes: Mapping[tuple[int, str], Mix], earlier: range, later: range) -> Comparison | None:
    """Two periods of as many days. None if either has no priced call."""
    before, after = _day_span(mixes, earlier), _day_span(mixes, later)
    if not before.whole.calls or not after.whole.calls:
        return None
    known = [before.models, after.models]
    old, new = _factors(before, known[::-1]), _factors(after, known)
    causes = {
        name: round(Decimal(part.numerator) / part.denominator, _PLACES) for name, part in _shapley(old, new)
    }
    main = _main_cause(causes)
    if main is None:
        return Comparison(before, after, causes, None)
    causes[main] += after.whole.cost - before.whole.cost - sum(causes.values())  # what rounding lost
    return Comparison(before, after, causes, _onset(mixes, before, after, main, causes[main] > 0))


def _main_cause(causes: Mapping[str, Decimal]) -> str | None:
    """The largest of those that pull the way that the bill went."""
    way = -1 if sum(causes.values()) < 0 else 1
    return max(causes, key=lambda name: way * causes[name]) if any(causes.values()) else None


def _day_span(mixes: Mapping[tuple[int, str], Mix], days: range) -> DaySpan:
    span = DaySpan(days, defaultdict(Mix), Mix())
    for (day, name), mix in mixes.items():
        if day in days:
            span.models[name].add(mix)
            span.whole.add(mix)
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


def _shapley(old: _Factors, new: _Factors) -> Iterable[tuple[str, Fraction]]:
    size = len(CAUSES)
    costs = {
        changed: _Factors._make((old, new)[side][index] for index, side in enumerate(changed)).cost()
        for changed in product((0, 1), repeat=size)
    }
    for index, name in enumerate(CAUSES):
        steps = (
            (costs[(*changed[:index], 1, *changed[index + 1 :])] - cost)
            / (size * comb(size - 1, sum(changed)))
            for changed, cost in costs.items()
            if not changed[index]
        )
        yield name, sum(steps, Fraction())


def _onset(
    mixes: Mapping[tuple[int, str], Mix], before: DaySpan, after: DaySpan, cause: str, rose: bool
) -> int:
    """The day from which one step, up or down, best fits the cause's daily course."""
    by_day: dict[int, dict[tuple[int, str], Mix]] = defaultdict(dict)
    for key, mix in mixes.items():
        by_day[key[0]][key] = mix
    compared, shift = [*before.days, *after.days], after.days.start - before.days.start
    days = {day: _day_span(by_day[day], range(day, day + 1)) for day in compared if day in by_day}
    calls = {day: days[day].whole.calls if day in days else 0 for day in compared}
    if cause == "calls" and shift % 7 == 0:
        fits = _steps_by_weekday(calls, after.days, shift)
    elif cause == "calls":
        fits = _steps_in_level(calls, dict.fromkeys(calls, 1))
    else:
        # What the earlier period would have cost with this one factor as it was on each day.
        known = [before.models, after.models]
        base = _factors(before, known[::-1])
        factors = {day: getattr(_factors(span, known), cause) for day, span in days.items()}
        levels = {day: float(base._replace(**{cause: factors[day]}).cost()) for day in days}
        fits = _steps_in_level(levels, calls)
    return (max if rose else min)(fits, key=lambda day: fits[day])


def _steps_by_weekday(calls: Mapping[int, int], later: range, shift: int) -> dict[int, float]:
    """Each day is set against its like in the earlier period, so that a weekend is no step."""
    excess, fits = 0, {}
    for day in reversed(later):
        excess += calls[day] - calls[day - shift]
        fits[day] = excess * abs(excess) / (later.stop - day)
    return fits


def _steps_in_level(levels: Mapping[int, float], weights: Mapping[int, int]) -> dict[int, float]:
    """How much of the variance a step on each day explains, with the step's sign."""
    weight = sum(weights[day] for day in levels)
    total = sum(weights[day] * level for day, level in levels.items())
    early, early_total, fits = 0, 0.0, {}
    for day, level in levels.items():
        if early:
            step = (total - early_total) / (weight - early) - early_total / early
            fits[day] = step * abs(step) * early * (weight - early)
        early, early_total = early + weights[day], early_total + weights[day] * level
    return fits
