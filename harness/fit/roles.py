"""A group of agents as a scenario's role: its model, its settings and its sizes, each with its band."""

from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from math import ceil
from statistics import fmean

from harness.billing.price import tariff
from harness.bot.defaults import usual_cap
from harness.core import limits
from harness.core.assumptions import Band
from harness.core.errors import HarnessError
from harness.fit.agents import Work, agents_total
from harness.fit.groups import Group
from harness.prices import forms
from harness.prices.book import Book
from harness.prices.facts import Model
from harness.prices.offers import Offer, other_lifetime, resolve
from harness.scenario.assume import RANGES
from harness.scenario.build import TIERS
from harness.spend.shortfall import TYPICAL_OUTPUT
from harness.support.stats import ratio_interval

OUTPUT = "review_output_tokens"
_TURN_SIZES = 8
_OUTPUT_A_TURN = Band(200, TYPICAL_OUTPUT, 1500)  # a guess; recorded agents wrote about 600
# Each size is a ratio of sums over reviews, and takes its band from that ratio's interval.
_RATIOS: dict[str, Callable[[Work], tuple[int, int]]] = {
    "preamble_tokens": lambda work: (work.first, work.agents),
    "turns": lambda work: (work.calls, work.agents),
    "tokens_per_turn": lambda work: (work.peak - work.first, work.calls - work.agents),
    OUTPUT: lambda work: (work.output, work.agents),
    "hit_rate": lambda work: (work.read, work.prompt),
}


@dataclass(eq=False)
class FittedRole:
    group: Group
    name: str
    offer: Offer
    reviews: int  # in the whole log
    copies: int  # roles that it is written as
    stage: str = ""
    sizes: dict[str, float] = field(default_factory=dict)  # the middles of what was measured
    first_reads: list[int] = field(default_factory=list)  # of first calls that no sibling wrote for

    @property
    def names(self) -> list[str]:
        return [self.name, *(f"{self.name} #{number}" for number in range(2, self.copies + 1))]

    def each(self, amount: float) -> float:
        """One role's share of a sum over the log."""
        return amount / (self.reviews * self.copies)

    def size_up(self) -> None:
        """Cost is convex in turns, so the mean agent's would give too little.

        These turns and this growth keep both the sum of the prompts and the longest one.
        """
        work = self.group.work
        first, prompt = self.each(work.first), self.each(work.prompt)
        turns = min(work.even_turns, limits.TURNS)
        self.sizes = {"preamble_tokens": first if turns > 1 else prompt, "turns": turns}
        if turns > 1:
            growth = 2 * (prompt - turns * first) / (turns * (turns - 1))
            self.sizes["tokens_per_turn"] = max(growth, self.each(work.peak - work.first) / turns / 2)
        if self.group.knows_output:
            self.sizes[OUTPUT] = self.each(work.output * work.calls / work.answered)

    @property
    def bands(self) -> dict[str, Band]:
        bands = {name: Band(*(size * end for end in self._widths[name])) for name, size in self.sizes.items()}
        work = self.group.work
        if OUTPUT not in bands and work.calls > work.agents:
            least = self.each(work.output + work.placeholders)
            bands[OUTPUT] = Band(*(max(self.each(work.calls) * end, least) for end in _OUTPUT_A_TURN))
        return {name: _rounded(name, band) for name, band in bands.items()}

    @property
    def measured(self) -> list[str]:
        guessed = ("turns", "tokens_per_turn") if self.is_inferred else ()
        return [name for name in self.sizes if name not in guessed]

    @property
    def is_inferred(self) -> bool:
        return self.group.work.inferred > self.group.work.agents / 2

    @property
    def caches_history(self) -> bool:
        work = self.group.work
        needs_breakpoints = self.offer.model.cache.kind == "breakpoint"
        return not needs_breakpoints or (bool(work.read or work.written) and work.uncached <= work.prompt / 2)

    @property
    def cached_prefix(self) -> int:
        """The start of the prompt that is all that is cached, or else that earlier reviews leave cached."""
        if not self.caches_history:
            return round(self.each(self.group.work.cached_start))
        reads = list(filter(None, self.first_reads))
        return round(fmean(reads) * self.each(self.group.work.agents)) if reads else 0

    @property
    def warm_share(self) -> float:
        found = self.each(self.group.work.agents) * fmean(self.first_reads or [0])
        return round(min(found / self.cached_prefix, 1), 3) if self.cached_prefix else 0

    @cached_property
    def turn_sizes(self) -> list[int]:
        """The mean turn in each of several equal parts of what growth costs, from the smallest turns up."""
        turns = sorted(turn for agent in self.group.agents for turn in agent.growth)
        costs = list(accumulate((size * weight for size, weight in turns), initial=0))
        weights = list(accumulate((weight for _, weight in turns), initial=0))

        def weight_within(cost: float) -> float:
            whole = min(bisect_right(costs, cost), len(turns)) - 1
            return weights[whole] + (cost - costs[whole]) / turns[whole][0]

        part = costs[-1] / _TURN_SIZES
        ends = [weight_within(part * number) for number in range(_TURN_SIZES + 1)] if turns else []
        return [round(part / (more - less)) for less, more in pairwise(ends)]

    @property
    def settings(self) -> dict[str, object]:
        offer, work, bands = self.offer, self.group.work, self.bands
        settings: dict[str, object] = {"model": offer.model.name}
        if (long := other_lifetime(offer)) and work.write_long > work.write:
            settings["cache_ttl"] = long.lifetime
        if (tier := self.group.lead.tier) in TIERS and tariff(offer.model, None, tier):
            settings["tier"] = tier
        if not self.caches_history and bands["turns"].high > 1:
            settings["cache_turns"] = False
        if OUTPUT in bands and (longest := ceil(bands[OUTPUT].high / bands["turns"].mid)) > usual_cap(offer):
            settings["max_output_tokens"] = longest
        return settings

    @cached_property
    def _widths(self) -> dict[str, Band]:
        """The 95% interval of each mean, within what was seen, as shares of that mean."""
        works = [agents_total(agents) for agents in self.group.reviews.values()]
        widths = {}
        for name, ratio in _RATIOS.items():
            tops, bottoms = zip(*map(ratio, works), strict=True)
            found = ratio_interval(tops, bottoms)
            if found is None or found.low is None or found.high is None or not found.mean:
                widths[name] = Band(1, 1, 1)
                continue
            seen = [top / bottom for top, bottom in zip(tops, bottoms, strict=True) if bottom]
            low, high = max(found.low, min(seen)) / found.mean, min(found.high, max(seen)) / found.mean
            widths[name] = Band(min(low, 1), 1, max(high, 1))
        return widths


def _rounded(name: str, band: Band) -> Band:
    floor, ceiling = RANGES[name]
    return Band(*(round(min(max(end, floor), ceiling), 4 if name == "hit_rate" else None) for end in band))


def offer_for(book: Book, model: Model) -> Offer:
    """A cloud's model is simulated as its maker's."""
    cloud = forms.hosted(model.name.lower(), model.host)
    for name in filter(None, (model.name, cloud and cloud.model, model.name.rpartition("/")[2])):
        with suppress(HarnessError):
            return resolve(book, name)
    raise HarnessError(
        f"{model.name!r} is sold by {model.host or model.maker}, which a scenario cannot name as its"
        " provider. Give the model a `maker` in your own price book, and pass that with --prices."
    )
