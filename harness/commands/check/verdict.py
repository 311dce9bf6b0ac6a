"""The verdict on a file of requests."""

from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct, structs

from harness.bot.series import SERIES
from harness.cache.request import CountedRequest, lay_out
from harness.commands.check.answers import Assumed, Like
from harness.commands.check.baseline import Baseline, growth
from harness.commands.check.losses import (
    SMALL_SHARE,
    Loss,
    idle_markers,
    is_small,
    layout_losses,
    reviews_in,
    timing_losses,
)
from harness.commands.check.overlap import Overlap, overlaps
from harness.commands.check.problems import Problem, rejections
from harness.commands.check.simulate import (
    RequestPlayer,
    SimulatedCalls,
    as_known,
    as_recorded,
    cost_of_misses,
    in_series,
    mended,
    request_usage,
    total,
)
from harness.core.assumptions import Band
from harness.core.call import Call
from harness.core.errors import HarnessError
from harness.core.money import dollars
from harness.prices.book import Book, age_warning
from harness.prices.offers import Offer
from harness.tokens.counter import counter_for
from harness.wire.sent import ParsedRequest

RECORDED = "recorded"
_NEAR_MINIMUM = 0.05
_STARTS = {
    "warm": "go one after another",
    "staggered": "wait for the first that shares their prefix",
    "parallel": "start together, and each turn after the one before",
    "cold": "read nothing from another conversation",
    RECORDED: "overlap as the file records",
}


class Gates(NamedTuple):
    max_cost: Decimal | None
    max_increase: Decimal | None
    allowed: Collection[str]  # causes that are only notes
    reviews_per_month: Decimal | None


class Check(Struct, frozen=True, kw_only=True):
    source: str
    prices: str
    offers: list[Offer]
    series: str
    calls: list[Call]  # in the file's order
    reviews: int
    prefix_tokens: int  # the longest that two conversations share
    cost: Decimal | None  # of one review, if every read that the rules allow happens
    expected_cost: Decimal | None  # at the usual hit rate
    mended_cost: Decimal | None
    hit_rate: Band | None  # where reads are best effort
    baseline: Baseline | None
    problems: list[Problem]
    tolerated: list[tuple[Problem, str]]  # losses that do not fail it, each with the reason
    notes: list[str]

    @property
    def offer(self) -> Offer:
        return self.offers[0]

    @property
    def requests(self) -> int:
        return len(self.calls)

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def exit_code(self) -> int:
        return 0 if self.ok else 2


class Playback:
    """A file's requests, as they start."""

    def __init__(
        self,
        source: str,
        requests: Sequence[tuple[ParsedRequest, Offer]],
        series: str | None,
        like: Like | None,
    ) -> None:
        self.source, self.laid = source, lay_out(requests)
        self.assumed = Assumed(self.laid, like)
        player, recorded = RequestPlayer(self.laid, self.assumed.output_tokens), as_recorded(self.laid)
        self.series = RECORDED if recorded else series or "warm"
        self.overruled = bool(recorded and series)
        self.warm = self.played = player.play(in_series(self.laid, SERIES["warm"]))
        if recorded:
            self.played = player.play(recorded)
        elif self.series != "warm":
            self.played = player.play(
                in_series(self.laid, SERIES[self.series]), cold=SERIES[self.series].cold
            )
        in_order = sorted(self.laid, key=lambda request: request.number)
        self.calls = [as_known(request, self.played[request]) for request in in_order]
        self.unknown = next((call.cost.why for call in self.calls if call.cost.usd is None), None)

    def per_review(self, played: SimulatedCalls) -> Decimal | None:
        cost = None if self.unknown else total(played)
        return None if cost is None else cost / reviews_in(played)

    @property
    def cost(self) -> Decimal | None:
        return self.per_review(self.played)

    @property
    def expected_cost(self) -> Decimal | None:
        """At the usual hit rate."""
        if (cost := self.cost) is None:
            return None
        missed = cost_of_misses(self.played, lambda request: self.assumed.hit_rate(request).mid)
        return cost + missed / reviews_in(self.played)

    def known_cost(self, flag: str) -> Decimal:
        if (cost := self.cost) is None:
            raise HarnessError(
                f"{flag} cannot be checked, since a cost in {self.source} is unknown: {self.unknown}. Give a"
                f" missing rate with --prices FILE, or drop {flag}."
            )
        return cost


def judge_requests(now: Playback, before: Playback | None, gates: Gates, book: Book) -> Check:
    found = overlaps(now.laid)
    losses = layout_losses(found, now.warm) or list(idle_markers(now.warm))
    if now.series != "cold":  # which is a what-if, and nobody's mistake
        losses += timing_losses(now.played, now.warm)
    excused = [(loss, _excuse(loss, now.played, gates)) for loss in losses]
    failing = [loss for loss, excuse in excused if excuse is None]
    baseline = _baseline(before, now) if before else None
    problems = [*_rejected(now.laid), *(loss.problem for loss in failing), *_over_limits(now, before, gates)]
    best = mended(
        now.warm if any(loss.problem.cause == "started_together" for loss in failing) else now.played,
        [miss for loss in failing for miss in loss.misses if now.series != "cold"],
        {request for loss in failing for request in loss.unwritten},
    )
    odds = (now.assumed.hit_rate(request) for request, call in now.played.items() if request_usage(call).read)
    return Check(
        source=now.source,
        prices=book.version,
        offers=list({request.cache_name: request.offer for request in now.laid}.values()),
        series=now.series,
        calls=now.calls,
        reviews=reviews_in(now.played),
        prefix_tokens=_prefix_tokens(found),
        cost=now.cost,
        expected_cost=now.expected_cost,
        mended_cost=now.per_review(best),
        hit_rate=min((band for band in odds if band.mid < 1), key=lambda band: band.mid, default=None),
        baseline=baseline,
        problems=[_monthly(problem, gates) for problem in problems],
        tolerated=[(_monthly(loss.problem, gates), excuse) for loss, excuse in excused if excuse],
        notes=[*dict.fromkeys(_notes(now, found)), *filter(None, [age_warning(book.version, book.checked)])],
    )


def _excuse(loss: Loss, played: SimulatedCalls, gates: Gates) -> str | None:
    if loss.problem.cause in gates.allowed:
        return "--allow names it"
    return loss.excuse or (f"it is under {SMALL_SHARE:.0%} of the review" if is_small(loss, played) else None)


def _rejected(laid: Sequence[CountedRequest]) -> list[Problem]:
    by_cause: dict[str, Problem] = {}
    for problem in (problem for request in laid for problem in rejections(request)):
        if first := by_cause.get(problem.cause):
            problem = structs.replace(first, requests=first.requests + problem.requests)
        by_cause[problem.cause] = problem
    return list(by_cause.values())


def _baseline(before: Playback, now: Playback) -> Baseline:
    increase = now.cost / before.cost - 1 if before.cost and now.cost is not None else None
    return Baseline(before.source, before.cost, increase, growth(before.played, now.played))


def _over_limits(now: Playback, before: Playback | None, gates: Gates) -> Iterator[Problem]:
    if gates.max_cost is not None and (cost := now.known_cost("--max-cost")) > gates.max_cost:
        message = f"One review would cost about {dollars(cost)}, over --max-cost {dollars(gates.max_cost)}."
        fix = "Mend any other problem, send less, or raise --max-cost."
        yield Problem(cause="over_max_cost", message=message, fix=fix, per_review=cost - gates.max_cost)
    if before and gates.max_increase is not None:
        old, new = before.known_cost("--max-increase"), now.known_cost("--max-increase")
        if new > old * (1 + gates.max_increase):
            message = (
                f"One review would cost about {dollars(new)}, up from {dollars(old)} by more than"
                f" --max-increase {gates.max_increase}."
            )
            fix = "Mend any other problem, take back what grew, or raise --max-increase."
            yield Problem(cause="over_max_increase", message=message, fix=fix, per_review=new - old)


def _monthly(problem: Problem, gates: Gates) -> Problem:
    if problem.per_review is None or gates.reviews_per_month is None:
        return problem
    return structs.replace(problem, per_month=problem.per_review * gates.reviews_per_month)


def _prefix_tokens(found: Sequence[Overlap]) -> int:
    siblings = (overlap for overlap in found if not overlap.request.parent and not overlap.across_models)
    return max((overlap.alike for overlap in siblings), default=0)


def _notes(now: Playback, found: Sequence[Overlap]) -> Iterator[str]:
    low, *_, high = sorted([request_usage(call).output or 0 for call in now.calls] * 2)
    sizes = f"{low:,}" if low == high else f"{low:,} to {high:,}"
    yield f"Assumed: the requests {_STARTS[now.series]}, nothing expires, and each answer is {sizes} tokens."
    if now.overruled:
        yield "--series is not used, since the file records how they start."
    if now.unknown:
        yield f"The cost is unknown: {now.unknown}."
    for request in now.laid:
        offer = request.offer
        yield f"Tokens are {counter_for(offer.model).label}."
        if request.rules.kind == "unknown":
            yield f"{offer.model.name} has no known cache rules, so it is priced uncached and not checked."
        elif request.rules.kind != offer.model.cache.kind:
            yield f"{offer.provider.name} documents no marker for {offer.model.name}: measure that it hits."
        if request.sent.continues:
            yield "Requests whose history the provider keeps are not checked."
    if any(abs(o.tokens - o.request.rules.minimum) < _NEAR_MINIMUM * o.request.rules.minimum for o in found):
        yield f"A prefix is within {_NEAR_MINIMUM:.0%} of the minimum, so only a live run can be sure."
