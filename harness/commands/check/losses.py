"""What a file of requests loses to the cache: each cause with its price, as a problem or as a note."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from msgspec import structs

from harness.cache.request import CountedRequest
from harness.commands.check.overlap import FEW_TOKENS, Overlap, Sharing
from harness.commands.check.problems import Problem, causes, problem_in, under_minimum
from harness.commands.check.simulate import SimulatedCalls, mended, request_usage, total

SMALL_SHARE = Decimal("0.01")  # of the review


class Loss(NamedTuple):
    problem: Problem
    tokens: int  # paid for again
    excuse: str | None = None  # why it is only a note, whatever its size
    misses: Sequence[Overlap] = ()
    unwritten: Collection[CountedRequest] = ()


def layout_losses(found: Sequence[Overlap], played: SimulatedCalls) -> list[Loss]:
    """`played` has the requests one at a time, so that what is lost is owed to what they hold."""
    reads = {request: request_usage(call).read or 0 for request, call in played.items()}
    sharing = Sharing(found, reads)
    groups: defaultdict[tuple[object, ...], list[tuple[Problem, Overlap]]] = defaultdict(list)
    for overlap in filter(sharing.missed, found):
        for problem in causes(overlap, reads[overlap.request]):
            excuse = _excuse(problem, overlap, sharing)
            groups[problem.cause, problem.looks_like, excuse].append((problem, overlap))
    losses = (_loss(members, sharing, played) for members in groups.values())
    return [loss for loss in losses if _costs_something(loss)]


def _loss(members: list[tuple[Problem, Overlap]], sharing: Sharing, played: SimulatedCalls) -> Loss:
    """One problem for all the misses of one kind, worded for the first."""
    (problem, first), misses = members[0], [overlap for _, overlap in members]
    problem = structs.replace(problem, requests=tuple(dict.fromkeys(p.request or 0 for p, _ in members)))
    excuse = _excuse(problem, first, sharing)
    if first.across_models:  # another model gives other answers, so only the writes are lost
        idle = {one for miss in misses for one in (miss.request, miss.earlier) if sharing.idle(one)}
        loss = Loss(
            problem, sum(request_usage(played[one]).written or 0 for one in idle), excuse, unwritten=idle
        )
    else:
        misses = list(filter(sharing.could_read, misses))
        tokens = sum(miss.readable - (request_usage(played[miss.request]).read or 0) for miss in misses)
        loss = Loss(problem, tokens, excuse, misses)
    return _with_price(loss, played, mended(played, loss.misses, loss.unwritten))


def _costs_something(loss: Loss) -> bool:
    return loss.tokens > 0 if loss.problem.per_review is None else loss.problem.per_review > 0


def _excuse(problem: Problem, overlap: Overlap, sharing: Sharing) -> str | None:
    request = overlap.request
    if problem.cause == "under_minimum":
        if not (request.asked or request.sent.settings["key"] or request.offer.provider.caches_unmarked):
            return "it does not ask for caching"
        if request.parent or not (sharing.idle(request) and sharing.idle(overlap.earlier)):
            return "longer prompts cache"
    elif overlap.slight if overlap.across_models else sharing.by_design(overlap):
        return "it looks like another stage or review"
    return None


def _with_price(loss: Loss, played: SimulatedCalls, better: SimulatedCalls) -> Loss:
    cost, least = total(played), total(better)
    lost = None if cost is None or least is None else (cost - least) / reviews_in(played)
    return loss._replace(problem=structs.replace(loss.problem, per_review=lost))


def reviews_in(played: SimulatedCalls) -> int:
    return len({call.review for call in played.values()})


def timing_losses(played: SimulatedCalls, one_at_a_time: SimulatedCalls) -> Iterator[Loss]:
    lost = {
        request: tokens
        for request, call in one_at_a_time.items()
        if (tokens := (request_usage(call).read or 0) - (request_usage(played[request]).read or 0))
        >= FEW_TOKENS
    }
    if lost:
        request = next(iter(lost))
        message = f"starts before what it shares is stored, so it pays for {lost[request]:,} tokens again."
        leaders = "the first two requests have" if request.rules.sightings > 1 else "the first request has"
        until = "begun to answer" if request.rules.kind == "breakpoint" else "ended"
        problem = problem_in(
            request, "started_together", message, f"Hold the others back until {leaders} {until}."
        )
        problem = structs.replace(problem, requests=tuple(request.number for request in lost))
        yield _with_price(Loss(problem, sum(lost.values())), played, one_at_a_time)


def idle_markers(played: SimulatedCalls) -> Iterator[Loss]:
    """Where caching is asked for and nothing at all is stored, though no text is repeated."""
    marked = [request for request in played if request.asked and request.rules.kind == "breakpoint"]
    if marked and nothing_cached(played):
        request = max(marked, key=lambda request: request.ends[request.asked[-1][0]])
        problem = under_minimum(request, request.ends[request.asked[-1][0]])
        yield Loss(problem, 0, None if request.uncounted is None else "not all of it can be counted")


def nothing_cached(played: SimulatedCalls) -> bool:
    return not any(usage.read or usage.written for usage in map(request_usage, played.values()))


def is_small(loss: Loss, played: SimulatedCalls) -> bool:
    """By its price, or else by its tokens. Asking for a cache and getting none is never small."""
    if loss.problem.cause == "under_minimum" and nothing_cached(played):
        return False
    cost, lost = total(played), loss.problem.per_review
    if cost is None or lost is None:
        return loss.tokens < SMALL_SHARE * sum(request.tokens for request in played)
    return lost * reviews_in(played) < SMALL_SHARE * cost
