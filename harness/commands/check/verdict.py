"""The verdict on a file of requests."""

from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from msgspec import Struct, structs

from harness.cache.request import CountedRequest
from harness.commands.check.baseline import Baseline, growth
from harness.commands.check.exemptions import Occurrence
from harness.commands.check.existing import Existing
from harness.commands.check.losses import Loss, Losses
from harness.commands.check.notes import notes, unseen_repeats, unseen_sub_agents, unseen_turns
from harness.commands.check.overlap import Overlap
from harness.commands.check.pairing import Pairing
from harness.commands.check.playback import Playback
from harness.commands.check.problems import Problem, rejections
from harness.commands.check.simulate import request_usage, reviews_in
from harness.core.assumptions import Band
from harness.core.call import Call
from harness.core.money import dollars, exact
from harness.prices.book import Book, age_warning
from harness.prices.offers import Offer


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
    existing: list[Problem]  # those that the baseline has too
    tolerated: list[tuple[Problem, str]]  # losses that do not fail it, each with the reason
    unseen_turns: str | None  # a sentence, where tools are offered and no turn after a call is in the file
    unseen_sub_agents: str | None  # a sentence, where a tool could start some and none ran
    unseen_repeats: str | None  # a sentence, where more copies were taken for retries than in the baseline
    incomplete: str | None  # a sentence, where a capture that the verdict needs lacks requests
    notes: list[str]

    @property
    def offer(self) -> Offer:
        return self.offers[0]

    @property
    def requests(self) -> int:
        return len(self.calls)

    @property
    def ok(self) -> bool:
        return not (self.problems or self.incomplete)

    @property
    def exit_code(self) -> int:
        if self.problems:
            return 2
        return 3 if self.incomplete else 0


class _Sorted(NamedTuple):
    failing: list[Loss]
    existing: list[Loss]
    tolerated: list[tuple[Problem, str]]


def judge_requests(now: Playback, before: Playback | None, gates: Gates, book: Book) -> Check:
    losses, known, baseline, compared = Losses(now), None, None, None
    if before:
        pairing = Pairing(before.laid, now.laid)
        scale = Fraction(reviews_in(now.played), reviews_in(before.played))
        known = Existing(_unexcused(Losses(before), gates), _unexcused(losses, gates), pairing, scale)
        compared = before.without(pairing.extra_turns), now.without(pairing.extra_turns)
        baseline = _baseline(*compared, len(pairing.extra_turns))
    failing, existing, tolerated = _sort(losses, known, gates)
    problems = [*_rejected(now.laid), *(loss.problem for loss in failing)]
    incomplete = _incomplete(now, before if gates.max_increase is not None else None)
    if not incomplete:
        problems += _over_limits(now, compared, gates)
    best = losses.without([loss for loss in (*failing, *existing) if not loss.first.blamed])
    odds = (now.assumed.hit_rate(request) for request, call in now.played.items() if request_usage(call).read)
    return Check(
        source=now.source,
        prices=book.version,
        offers=list({request.cache_name: request.offer for request in now.laid}.values()),
        series=now.series,
        calls=now.calls,
        reviews=reviews_in(now.played),
        prefix_tokens=_prefix_tokens(losses.overlaps),
        cost=now.cost,
        expected_cost=now.expected_cost,
        mended_cost=now.per_review(best),
        hit_rate=min((band for band in odds if band.mid < 1), key=lambda band: band.mid, default=None),
        baseline=baseline,
        problems=[_monthly(problem, gates) for problem in problems],
        existing=[_monthly(loss.problem, gates) for loss in existing],
        tolerated=[(_monthly(problem, gates), why) for problem, why in tolerated],
        unseen_turns=unseen_turns(now.laid),
        unseen_sub_agents=unseen_sub_agents(now.laid),
        unseen_repeats=unseen_repeats(now, before),
        incomplete=incomplete,
        notes=[*notes(now, losses.overlaps), *filter(None, [age_warning(book.version, book.checked)])],
    )


def _incomplete(*needed: Playback | None) -> str | None:
    for playback in needed:
        if playback and playback.incomplete:
            return f"{playback.source} lacks some requests, since {playback.incomplete}. Capture it again."
    return None


def _sort(losses: Losses, known: Existing | None, gates: Gates) -> _Sorted:
    result = _Sorted([], [], [])
    for whole in losses.found:
        against = known if _counts(whole, losses, gates) else None
        for loss in losses.split(whole, against.standing) if against else [whole]:
            standing = against.standing(loss.first) if against else "new"
            if standing == "existing":
                result.existing.append(loss)
            elif why := losses.exemption(loss, gates.allowed, is_unseen=standing == "unseen"):
                result.tolerated.append((loss.problem, why))
            elif standing == "more":
                message = f"{loss.problem.message} The baseline has this problem in fewer requests."
                result.failing.append(loss._replace(problem=structs.replace(loss.problem, message=message)))
            else:
                result.failing.append(loss)
    return result


def _counts(loss: Loss, losses: Losses, gates: Gates) -> bool:
    """Whether it is a problem at all, be it the user's or a known bot's."""
    return loss.first.blamed is not None or losses.exemption(loss, gates.allowed) is None


def _unexcused(losses: Losses, gates: Gates) -> list[Occurrence]:
    return [each for loss in losses.found if _counts(loss, losses, gates) for each in loss.occurrences]


def _rejected(laid: Sequence[CountedRequest]) -> list[Problem]:
    by_cause: dict[str, Problem] = {}
    for problem in (problem for request in laid for problem in rejections(request)):
        if first := by_cause.get(problem.cause):
            problem = structs.replace(first, requests=first.requests + problem.requests)
        by_cause[problem.cause] = problem
    return list(by_cause.values())


def _baseline(before: Playback, now: Playback, left_out: int) -> Baseline:
    increase = now.cost / before.cost - 1 if before.cost and now.cost is not None else None
    return Baseline(
        before.source, before.cost, now.cost, left_out, increase, growth(before.played, now.played)
    )


def _over_limits(
    now: Playback, compared: tuple[Playback, Playback] | None, gates: Gates
) -> Iterator[Problem]:
    """`compared` holds the baseline and the file, each with only the turns that both have."""
    if gates.max_cost is not None and (cost := now.known_cost("--max-cost")) > gates.max_cost:
        message = f"One review would cost about {dollars(cost)}, over --max-cost {dollars(gates.max_cost)}."
        fix = "Fix any other problem, send less, or raise --max-cost."
        yield Problem(cause="over_max_cost", message=message, fix=fix, per_review=cost - gates.max_cost)
    if compared and gates.max_increase is not None:
        old, new = (playback.known_cost("--max-increase") for playback in compared)
        if new > old * (1 + gates.max_increase):
            message = (
                f"One review would cost about {dollars(new)}, up from {dollars(old)}. The limit is a rise"
                f" of {exact(gates.max_increase * 100)}% (--max-increase)."
            )
            fix = "Undo what grew, or raise --max-increase if the rise is meant."
            yield Problem(cause="over_max_increase", message=message, fix=fix, per_review=new - old)


def _monthly(problem: Problem, gates: Gates) -> Problem:
    if problem.per_review is None or gates.reviews_per_month is None:
        return problem
    return structs.replace(problem, per_month=problem.per_review * gates.reviews_per_month)


def _prefix_tokens(found: Sequence[Overlap]) -> int:
    siblings = (overlap for overlap in found if not overlap.request.parent and not overlap.across_models)
    return max((overlap.alike for overlap in siblings), default=0)
