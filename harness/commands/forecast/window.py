"""Each design's cost over a window of changes, and over a month."""

from collections import Counter as Tallies
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, partial
from statistics import fmean
from typing import NamedTuple

from msgspec import Struct, structs

from harness.billing.expected import Load, expected, expected_if_known
from harness.bot.context_window import cut_to_fit
from harness.bot.modes import Design
from harness.bot.review_plan import review_plan_for
from harness.bot.setup import Setup
from harness.changes.pace import Pace, swing
from harness.commands.forecast.traffic import UNIT, Arrival, trace
from harness.core.assumptions import CHEAP, DEAR, MIDDLE, OF_A_CHANGE, BandEnd, Trial
from harness.core.change import ChangeSize
from harness.core.money import ZERO, decimal
from harness.prices.facts import Model
from harness.simulate.first_prompt import fit_diff_in_first_prompts, is_from_logs
from harness.support.stats import median_and_p95

_MICRO = Decimal("1e-6")
_FEW = 20

SAMPLE = 1000  # at other than the middle assumptions, the latest reviewed changes stand for a longer window


class PlayedTokens(NamedTuple):
    """Of played reviews. They can be priced at any hit rate."""

    first: list[Load]
    again: list[Load]  # of one re-review of each change
    more: Decimal  # re-reviews of a change

    def cost(self, hit_rate: BandEnd | float = "mid") -> Decimal:
        return expected(self.first, hit_rate) + self.more * expected(self.again, hit_rate)


class Monthly(Struct, frozen=True):
    low: Decimal | None = None
    mid: Decimal | None = None
    high: Decimal | None = None


class Projection(Struct, frozen=True):
    design: Design
    total: Decimal  # the window at the middle sizes, with every read that the rules allow
    expected: Decimal  # the same at the middle hit rate
    per_review: Decimal  # the mean, re-reviews included
    per_month: Monthly
    median: tuple[Decimal, float]  # a first review's dollars and seconds
    p95: tuple[Decimal, float]
    costs: Sequence[int]  # of each reviewed change's first review, in traffic.UNIT


@dataclass(eq=False)
class Window:
    """A history's changes as one bot sees them, ready to be played in any design."""

    declared: Setup
    changes: list[ChangeSize]
    pace: Pace
    per_month: float | None
    mean_diff: Sequence[float] = ()  # by counter. A copy with other changes keeps the history's own

    def __post_init__(self) -> None:
        self.per_month = self.per_month or self.pace.per_month
        self.reviewed = [c for c in self.changes if c.tokens[0] and not self.declared.skips(c.author)]
        sizes = zip(*(change.tokens for change in self.reviewed), strict=True)
        self.mean_diff = self.mean_diff or [fmean(column) for column in sizes]
        # Workers hand theirs back, so that none is played twice.
        self.sampled: dict[Hashable, PlayedTokens] = {}
        self.setup, self.diff_share = fit_diff_in_first_prompts(self.declared, self.mean_diff)

    @cached_property
    def arrivals(self) -> list[Arrival]:
        return self.arrivals_of(self.reviewed)

    def arrivals_of(self, changes: Iterable[ChangeSize]) -> list[Arrival]:
        setup = self.setup
        apart = is_from_logs(setup)  # its sizes already allow for what one review leaves cached for the next
        arrivals = [
            Arrival(
                None if apart else sized.time, setup.pipeline(sized.files), setup.change(sized, str(number))
            )
            for number, sized in enumerate(changes)
        ]
        return _scaled(arrivals, self.diff_share)

    def latest(self, count: int) -> "Window":
        """Only so many of the reviewed changes, and none of the others."""
        return replace(self, changes=self.reviewed[-count:])

    def a_month(self, window: Decimal) -> Decimal | None:
        if self.per_month is None:
            return None
        return (window * decimal(self.per_month) / len(self.changes)).quantize(_MICRO)

    def per_review(self, window: Decimal) -> Decimal:
        reviews = len(self.reviewed) * decimal(self.setup.assume.reviews_per_change.mid)
        return (window / reviews).quantize(UNIT)

    def cost(self, design: Design, arrivals: list[Arrival] | None = None) -> Decimal:
        """The expected cost of every review of the window, or of these arrivals."""
        return self.played(design, MIDDLE, self.arrivals if arrivals is None else arrivals).cost()

    def sample(self, design: Design, trial: Trial) -> PlayedTokens:
        """The latest SAMPLE changes, played once for all the trials that give a design the same tokens."""
        key = self._likeness(design, trial)
        if key not in self.sampled:
            self.sampled[key] = self.played(design, trial, self.arrivals[-SAMPLE:])
        return self.sampled[key]

    def costliest_model(self) -> Model:
        """As the bot runs today, going by a few changes."""
        loads = trace(self.setup.today, MIDDLE, self.arrivals[-_FEW:]).loads
        models = {load.offer.model.name: load.offer.model for load in loads}

        def cost(name: str) -> Decimal:
            return expected_if_known(load for load in loads if load.offer.model.name == name) or ZERO

        return models[max(models, key=cost)]

    def sample_cost(self, design: Design, trial: Trial) -> Decimal:
        return self.sample(design, trial).cost(trial.get("hit_rate", "mid"))

    def _likeness(self, design: Design, trial: Trial) -> Hashable:
        points = (
            t.point if t.role.writes == "digest" else structs.replace(t.point, digest_share=0)
            for pipeline in self.setup.pipelines
            for t in review_plan_for(pipeline, design.mode, trial).templates
        )
        return design, *points, *(self.setup.assume.value(name, trial) for name in OF_A_CHANGE)

    def played(
        self, design: Design, trial: Trial, arrivals: list[Arrival], first: list[Load] | None = None
    ) -> PlayedTokens:
        """Each change's review and its re-reviews, which take its route and find nothing of it cached."""
        assume = self.setup.assume
        share = assume.value("re_review_share", trial)
        more = decimal(assume.value("reviews_per_change", trial)) - 1
        play = partial(trace, design, trial)
        again = first = play(arrivals).loads if first is None else first
        if more and share != 1:
            again = play(_scaled(arrivals, share)).loads
        return PlayedTokens(first, again, more)

    def project(self, design: Design) -> Projection:
        played = trace(design, MIDDLE, self.arrivals, each=True)
        tokens = self.played(design, MIDDLE, self.arrivals, played.loads)
        if len(self.arrivals) <= SAMPLE:
            self.sampled[self._likeness(design, MIDDLE)] = tokens
        middle, by_rules = tokens.cost(), tokens.cost(1)
        ends = [middle]
        if self.per_month and (sampled := self.sample_cost(design, MIDDLE)):
            ends += [self.sample_cost(design, trial) * (middle / sampled) for trial in (CHEAP, DEAR)]
        times = [change.time for change in self.reviewed]
        quiet_month, busy_month = map(decimal, swing(times, played.costs, self.pace, self.per_month))
        median, p95 = (
            (round(cost) * UNIT, round(float(seconds), 3))
            for cost, seconds in zip(
                median_and_p95(played.costs), median_and_p95(played.seconds), strict=True
            )
        )
        per_month = Monthly(*map(self.a_month, (min(ends) * quiet_month, middle, max(ends) * busy_month)))
        return Projection(
            design, by_rules, middle, self.per_review(middle), per_month, median, p95, played.costs
        )

    def skipped_cost(self, winner: Projection) -> Decimal:
        """What reviewing the excluded files would add."""
        if not any(change.skipped[0] for change in self.changes):
            return ZERO
        whole = (
            structs.replace(change, tokens=tuple(map(sum, zip(change.tokens, change.skipped, strict=True))))
            for change in self.changes
            if (change.tokens[0] or change.skipped[0]) and not self.setup.skips(change.author)
        )
        return self.cost(winner.design, self.arrivals_of(whole)) - winner.expected

    def too_large(self, modes: Sequence[str]) -> set[int]:
        """The places, among the reviewed changes, of those that some mode cannot read whole."""
        review_plans = {p: [review_plan_for(p, mode) for mode in modes] for p in self.setup.pipelines}
        return {
            place
            for place, arrival in enumerate(self.arrivals)
            if any(
                cut_to_fit(review_plan, arrival.change) is not arrival.change
                for review_plan in review_plans[arrival.pipeline]
            )
        }

    def dearest_paths(self, winner: Projection) -> list[tuple[str, Decimal]]:
        """A change's cost is shared among its files by their size."""
        units: Tallies[str] = Tallies()
        for change, cost in zip(self.reviewed, winner.costs, strict=True):
            files = change.files or ()
            whole = sum(file.characters for file in files)
            for file in files:
                units[file.path] += cost * file.characters // whole
        all_reviews = winner.expected / sum(winner.costs) if any(winner.costs) else ZERO
        return [(path, (cost * all_reviews).quantize(UNIT)) for path, cost in units.most_common(10)]


def _scaled(arrivals: list[Arrival], share: float) -> list[Arrival]:
    if share == 1:
        return arrivals
    return [structs.replace(arrival, change=arrival.change.scaled(share)) for arrival in arrivals]
