"""Adding up one share of a log's calls. It runs in a worker."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum
from operator import attrgetter

from msgspec import structs

from harness.billing.price import Tariff, quantities
from harness.core.money import ZERO, Cost, decimal
from harness.core.usage import TokenSum, Usage
from harness.logs.call import LoggedCall
from harness.logs.fields import own_value
from harness.logs.inventory import Places
from harness.spend.alike import alike, as_one
from harness.spend.pricing import Pricer, billed_quantities
from harness.spend.producer import SAMPLE, ProducerCost, Sampled
from harness.spend.subtotals import PLACES, Reason, Subtotal
from harness.spend.sums import LISTED, Spend, keep_earliest
from harness.support.times import DAY

_LINES = 1 << 27  # more than a file can have
_review = attrgetter("review")


class _Tokens(TokenSum, gc=False):
    calls: int = 0


def add_up(by: Sequence[str], pricer: Pricer, places: Places, batches: Iterable[list[LoggedCall]]) -> Spend:
    adder = _Adder(by, pricer, places)
    for calls in batches:
        adder.add(calls)
    adder.spend.writes.prune()
    return adder.spend


def add_stated(spend: Spend, pricer: Pricer, calls: Sequence[LoggedCall]) -> None:
    """Set the producer's own cost of these calls, which are alike, beside ours."""
    one = as_one(calls)
    if one.usage and not one.is_unended and not one.covered and (rates := pricer.exact_rates(one)):
        model, theirs = one.book_model.name, decimal(round(fsum(call.stated or 0 for call in calls), 12))
        spend.stated.models[model].add(
            ProducerCost(len(calls), theirs, rates.split(*quantities(one.usage)).total)
        )
        samples = spend.stated.samples[model]
        samples += [
            Sampled(decimal(call.stated or 0), rates.split(*quantities(call.usage or Usage())))
            for call in calls[: SAMPLE - len(samples)]
        ]


class _Adder:
    def __init__(self, by: Sequence[str], pricer: Pricer, places: Places) -> None:
        self.spend, self._by, self._pricer, self._places = Spend(by), by, pricer, places
        # An undated call has only its place in the log for a time, and comes before all the dated ones.
        self._starts = {part: (rank - len(places)) * _LINES for rank, part in enumerate(places)}
        # By rates, then whether outputs are placeholders and whether reads are reported; then by review.
        self._reviews: dict[tuple[Tariff, bool, bool], dict[str | None, _Tokens]] = {}

    def add(self, calls: list[LoggedCall]) -> None:
        spend = self.spend
        for call in calls if self._by else ():
            given, file = call.groups or [None] * len(self._by), self._places[call.part][0]
            call.groups = tuple(
                value or own_value(call, name, file) for name, value in zip(self._by, given, strict=True)
            )
        for group in alike(calls, self._pricer):
            self._add_group(group)
        self._settle_reviews()
        spend.keep_first_unpriced()

    def _add_group(self, group: list[LoggedCall]) -> None:
        spend, pricer, one = self.spend, self._pricer, as_one(group)
        cost, usage = pricer.cost(one), self._reported(group, one)
        line = _subtotal(group, cost, usage)
        day = int(one.time // DAY) if one.time else None
        for total in (
            spend.models[one.book_model.name],
            spend.days[day],
            spend.agents[one.role or one.agent],
        ):
            total.add(line)
        for name, value in zip(self._by, one.groups, strict=True):
            spend.groups[name][value].add(line)
        for call in group if one.task else ():
            spend.tally.add(call.task, call.outcome or "unknown", pricer.cost(call))
        if not one.task:
            spend.tally.add(None, one.outcome or "unknown", cost, line.calls)
        spend.counts.judged += one.outcome is not None
        spend.counts.uncounted_sums += one.requests is None
        if one.unbilled:
            spend.turned_away.update(map(_review, group))
        if usage:
            spend.tokens.add_usage(usage, line.calls)
            spend.tokens.early_output += one.early_output or 0 if one.is_unended else 0
        if cost.usd is None:
            places = [self._where(call) for call in group[:PLACES]]
            spend.reasons[cost.why or ""].add(Reason(list(places), line.calls, cost.low, cost.high))
            spend.unpriced += group[:LISTED]
        times = self._times(group, day)
        if one.usage and (rates := pricer.exact_rates(one)):
            self._add_priced(group, one, one.usage, rates, line.calls, day)
            if not one.usage.summed:
                spend.writes.add(one.book_model.name, rates, group, times)
        else:
            self._add_unpriced(group, one, cost, usage, line.calls, day)

    def _reported(self, group: Sequence[LoggedCall], one: LoggedCall) -> Usage | None:
        """The tokens of all these calls. None if they may not belong in the bill, or cannot be true."""
        if (usage := one.usage) is None or self._pricer.doubt(one):
            return None
        prompt = sum([call.usage.prompt or 0 for call in group if call.usage])
        return None if (usage.read or 0) > prompt > 0 else structs.replace(usage, prompt=prompt)

    def _times(self, group: Sequence[LoggedCall], day: int | None) -> list[float]:
        spend = self.spend
        if day is None:
            places = [float(self._starts[call.part] + call.line) for call in group]
            keep_earliest(spend.review_places, zip(map(_review, group), places, strict=True))
            return places
        times = [call.at or call.near or 0 for call in group]
        spend.earliest, spend.latest = min(spend.earliest, *times), max(spend.latest, *times)
        keep_earliest(spend.review_starts, zip(map(_review, group), times, strict=True))
        return times

    def _add_priced(
        self,
        group: list[LoggedCall],
        one: LoggedCall,
        usage: Usage,
        rates: Tariff,
        calls: int,
        day: int | None,
    ) -> None:
        spend, counts = self.spend, billed_quantities(one, usage)
        split = rates.split(*counts)
        spend.split += split
        spend.priced_tokens.add_tokens(TokenSum(*counts[:5]))
        spend.counts.priced += calls
        if day is not None:
            spend.mixes[day, one.book_model.name].add_priced(calls, counts, rates)
        if one.is_unended:
            spend.shortfall.unended += calls
            spend.shortfall.unended_rates += rates.output * calls
            spend.shortfall.unended_counted += split.output
        elif usage.output is not None and not usage.summed:
            spend.counts.ended += calls
            spend.counts.ended_output += usage.output
        if usage.write and usage.write_long is None and rates.rates.write_long is not None:
            spend.counts.no_lifetime += sum(1 for call in group if call.usage and call.usage.write)
        if usage.charged is not None and not one.is_unended:
            spend.charged.add(ProducerCost(calls, usage.charge or ZERO, split.total))
            spend.counts.charge_differs += sum(
                call.usage.charge_differs(self._pricer.cost(call).usd) for call in group if call.usage
            )
        elif stated := [call for call in group if call.stated]:
            add_stated(spend, self._pricer, stated)
        if len(group) == 1:
            self._add_by_review(group)
        else:
            self._add_tokens_by_review(group, (rates, one.is_unended, usage.read is not None))

    def _add_unpriced(
        self,
        group: list[LoggedCall],
        one: LoggedCall,
        cost: Cost,
        usage: Usage | None,
        calls: int,
        day: int | None,
    ) -> None:
        spend = self.spend
        if cost.usd is None:
            spend.shortfall.add_unknown(cost, calls, usage or Usage())
        elif one.usage and one.usage.charged is not None:
            spend.by_charge += cost.usd
            spend.counts.by_charge += calls
            if day is not None:
                spend.mixes[day, one.book_model.name].add_charged(calls, quantities(one.usage), cost.usd)
        self._add_by_review(group)

    def _add_by_review(self, group: Sequence[LoggedCall]) -> None:
        reviews: dict[str | None, list[LoggedCall]] = defaultdict(list)
        for call in group:
            reviews[call.review].append(call)
        for review, calls in reviews.items():
            one = as_one(calls)
            self.spend.reviews[review].add(
                _subtotal(calls, self._pricer.cost(one), self._reported(calls, one))
            )

    def _add_tokens_by_review(self, group: Sequence[LoggedCall], terms: tuple[Tariff, bool, bool]) -> None:
        """The quick way, since a review's agents and days are then priced together."""
        reviews, unended = self._reviews.setdefault(terms, defaultdict(_Tokens)), terms[1]
        for call in group:
            if usage := call.usage:
                tokens = reviews[call.review]
                tokens.calls += call.requests or 1
                tokens.fresh += usage.fresh or 0
                tokens.read += usage.read or 0
                tokens.write += usage.write or 0
                tokens.write_long += usage.write_long or 0
                tokens.output += (call.early_output if unended else usage.output) or 0

    def _settle_reviews(self) -> None:
        lines = self.spend.reviews
        for (rates, unended, has_read), reviews in self._reviews.items():
            for review, tokens in reviews.items():
                cost, line = rates.split(*tokens.buckets).total, lines[review]
                line.calls += tokens.calls
                line.low += cost
                if unended:
                    line.unresolved += tokens.calls
                    line.unresolved_prompt += tokens.prompt
                else:
                    line.known += cost
                if has_read:
                    line.read += tokens.read
                    line.prompt_with_read += tokens.prompt
        self._reviews.clear()

    def _where(self, call: LoggedCall) -> tuple[str, int]:
        file, before = self._places[call.part]
        return file, before + call.line


def _subtotal(group: Sequence[LoggedCall], cost: Cost, usage: Usage | None) -> Subtotal:
    """`cost` and `usage` are of all these calls together."""
    calls = sum([call.requests or 1 for call in group])
    line = Subtotal.of(cost, calls)
    if usage and usage.read is not None:
        line.read, line.prompt_with_read = usage.read, usage.prompt or 0
    if usage and cost.usd is None:
        line.unresolved_prompt = usage.prompt or 0
    return line
