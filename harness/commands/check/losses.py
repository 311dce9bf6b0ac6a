"""What a file of requests loses to the cache: each cause with its price, as a problem or as a note."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec import structs

from harness.cache.request import CountedRequest
from harness.commands.check.exemptions import SMALL_SHARE, Circumstances, Occurrence, exemption
from harness.commands.check.history import with_history_kept
from harness.commands.check.overlap import FEW_TOKENS, Overlap, Sharing, overlaps
from harness.commands.check.own_design import bot_to_blame
from harness.commands.check.playback import Playback
from harness.commands.check.problems import (
    Problem,
    causes,
    history_rewritten,
    started_together,
    under_minimum,
)
from harness.commands.check.simulate import SimulatedCalls, mended, request_usage, reviews_in, total


class Loss(NamedTuple):
    """All the occurrences of one kind, worded for the first."""

    problem: Problem
    occurrences: Sequence[Occurrence]
    tokens: int  # paid for again
    misses: Sequence[Overlap] = ()
    unwritten: Collection[CountedRequest] = ()

    @property
    def first(self) -> Occurrence:
        return self.occurrences[0]


class Losses:
    """Those owed to what requests hold are found with the requests played one at a time, and those owed to
    when they start by comparing that with how they really start."""

    def __init__(self, playback: Playback) -> None:
        self._warm, self._played = playback.warm, playback.played
        self._cold = playback.series == "cold"  # a what-if, and nobody's mistake
        self._reads = {request: request_usage(call).read or 0 for request, call in self._warm.items()}
        self.overlaps = overlaps(playback.laid)
        self._sharing = Sharing(self.overlaps, self._reads)
        self.found = self._grouped(self._in_layout(), self._kind) or list(self._idle_markers())
        self.found += self._grouped(() if self._cold else self._in_timing(), self._kind)

    def split(self, loss: Loss, by: Callable[[Occurrence], Hashable]) -> list[Loss]:
        return [loss] if len(set(map(by, loss.occurrences))) == 1 else self._grouped(loss.occurrences, by)

    def exemption(self, loss: Loss, allowed: Collection[str], *, is_unseen: bool = False) -> str | None:
        is_allowed = loss.problem.cause in allowed
        return exemption(
            Circumstances(loss.first, self._sharing, is_allowed, self._is_small(loss), is_unseen)
        )

    def _kind(self, occurrence: Occurrence) -> Hashable:
        problem = occurrence.problem
        return problem.cause, problem.looks_like, exemption(Circumstances(occurrence, self._sharing))

    def _is_small(self, loss: Loss) -> bool:
        """By its price, or else by its tokens. Asking for a cache and getting none is never small."""
        if loss.problem.cause == "under_minimum" and _nothing_cached(self._played):
            return False
        cost, lost = total(self._played), loss.problem.per_review
        if cost is None or lost is None:
            return loss.tokens < SMALL_SHARE * sum(request.tokens for request in self._played)
        return lost * reviews_in(self._played) < SMALL_SHARE * cost

    def without(self, losses: Sequence[Loss]) -> SimulatedCalls:
        """The calls, if these were fixed."""
        held_back = any(loss.problem.cause == "started_together" for loss in losses)
        trimmed = (
            o.request for loss in losses for o in loss.occurrences if o.problem.cause == "history_rewritten"
        )
        calls = mended(
            self._warm if held_back else self._played,
            [miss for loss in losses for miss in loss.misses if not self._cold],
            {request for loss in losses for request in loss.unwritten},
        )
        return with_history_kept(calls, trimmed)

    def _in_layout(self) -> Iterator[Occurrence]:
        rewritten = [o for o in self.overlaps if o.rewrites_history and o.request.rules.kind != "unknown"]
        kept = with_history_kept(self._warm, (overlap.request for overlap in rewritten))
        for overlap in self.overlaps:
            request = overlap.request
            if overlap.rewrites_history:
                if kept[request] is not self._warm[request]:
                    yield Occurrence(history_rewritten(overlap), request, overlap)
            elif self._sharing.missed(overlap):
                for problem in causes(overlap, self._reads[request]):
                    yield _occurrence(problem, overlap)

    def _in_timing(self) -> Iterator[Occurrence]:
        for request in self._warm:
            if (tokens := self._lost_by_timing(request)) >= FEW_TOKENS:
                yield Occurrence(started_together(request, tokens), request)

    def _lost_by_timing(self, request: CountedRequest) -> int:
        return self._reads[request] - (request_usage(self._played[request]).read or 0)

    def _idle_markers(self) -> Iterator[Loss]:
        """Where caching is asked for and nothing at all is stored, though no text is repeated."""
        marked = [request for request in self._warm if request.asked and request.rules.kind == "breakpoint"]
        if marked and _nothing_cached(self._warm):
            request = max(marked, key=lambda request: request.ends[request.asked[-1][0]])
            problem = under_minimum(request, request.ends[request.asked[-1][0]])
            yield Loss(problem, [Occurrence(problem, request)], 0)

    def _grouped(self, occurrences: Iterable[Occurrence], by: Callable[[Occurrence], Hashable]) -> list[Loss]:
        groups: defaultdict[Hashable, list[Occurrence]] = defaultdict(list)
        for occurrence in occurrences:
            groups[by(occurrence)].append(occurrence)
        return list(filter(_costs_something, map(self._priced, groups.values())))

    def _priced(self, occurrences: list[Occurrence]) -> Loss:
        numbers = tuple(dict.fromkeys(each.problem.request or 0 for each in occurrences))
        loss = Loss(structs.replace(occurrences[0].problem, requests=numbers), occurrences, 0)
        warm, sharing = self._warm, self._sharing
        requests = [each.request for each in occurrences]
        misses = [each.overlap for each in occurrences if each.overlap]
        if loss.problem.cause == "started_together":
            loss = loss._replace(tokens=sum(map(self._lost_by_timing, requests)))
            return _with_price(loss, self._played, self._played | {one: warm[one] for one in requests})
        if loss.problem.cause == "history_rewritten":
            loss = loss._replace(tokens=sum(miss.readable - self._reads[miss.request] for miss in misses))
            return _with_price(loss, warm, with_history_kept(warm, requests))
        if misses[0].across_models:  # another model gives other answers, so only the writes are lost
            idle = {one for miss in misses for one in (miss.request, miss.earlier) if sharing.idle(one)}
            loss = loss._replace(
                tokens=sum(request_usage(warm[one]).written or 0 for one in idle), unwritten=idle
            )
        else:
            misses = list(filter(sharing.could_read, misses))
            tokens = sum(miss.readable - self._reads[miss.request] for miss in misses)
            loss = loss._replace(tokens=tokens, misses=misses)
        return _with_price(loss, warm, mended(warm, loss.misses, loss.unwritten))


def _occurrence(problem: Problem, overlap: Overlap) -> Occurrence:
    if bot := bot_to_blame(problem, overlap):
        problem = structs.replace(problem, fix=f"There is none, since {bot.name} is built that way.")
    return Occurrence(problem, overlap.request, overlap, bot)


def _costs_something(loss: Loss) -> bool:
    return loss.tokens > 0 if loss.problem.per_review is None else loss.problem.per_review > 0


def _with_price(loss: Loss, played: SimulatedCalls, better: SimulatedCalls) -> Loss:
    cost, least = total(played), total(better)
    lost = None if cost is None or least is None else (cost - least) / reviews_in(played)
    return loss._replace(problem=structs.replace(loss.problem, per_review=lost))


def _nothing_cached(played: SimulatedCalls) -> bool:
    return not any(usage.read or usage.written for usage in map(request_usage, played.values()))
