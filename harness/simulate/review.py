"""Play reviews against a cache on a virtual clock. This gives tokens; billing gives them a price."""

import heapq
from collections.abc import Iterable, Iterator

from msgspec import structs

from harness.billing.expected import Load
from harness.billing.price import price
from harness.bot.conduct import Answer, Waves, advance, assumed_answer, conduct
from harness.bot.review_plan import Request, ReviewPlan, Template
from harness.bot.series import Series
from harness.cache.guard import Watch
from harness.cache.model import Cache
from harness.core.call import Call
from harness.core.change import Change
from harness.core.prompt import Prompt
from harness.core.usage import TokenSum, Usage
from harness.simulate.turns import PlayedTurns, TurnSchedule

Loads = dict[tuple[int, int, object], Load]


class Simulator:
    """One series, with caches that start empty and last from one review to the next.

    If `quick`, a conversation's turns are summed once they settle, and not played one by one.
    """

    def __init__(self, series: Series, *, quick: bool = True) -> None:
        self._series, self._cold, self._quick = series, series.cold, quick
        self._caches: dict[tuple[str, str, bool], Cache] = {}
        self._cache_of: dict[Template, Cache] = {}
        self._schedules: dict[Template, TurnSchedule] = {}
        self._nonce = 0

    def review(self, review_plan: ReviewPlan, change: Change, start: float = 0.0) -> list[PlayedTurns]:
        for cache in self._caches.values():
            cache.forget_before(start)
        return self.play(conduct(review_plan, self._series, change), start)

    def play(self, waves: Waves, clock: float = 0.0) -> list[PlayedTurns]:
        played: list[PlayedTurns] = []
        wave = next(waves, None)
        while wave:
            answers, end = self._wave(wave, clock, played)
            clock = end + wave[0].template.point.gap_seconds
            wave = advance(waves, answers)
        return played

    def _wave(
        self, wave: list[Request], clock: float, played: list[PlayedTurns]
    ) -> tuple[list[Answer], float]:
        answers, end = [], clock
        # Next turns, soonest first: start, place in the wave, turn.
        waiting: list[tuple[float, int, int]] = []
        for place, request in enumerate(wave):
            answer, template = assumed_answer(request), request.template
            if template.point.turns > 1:
                last = self._turn(request, 0, clock, played)
            else:
                output = answer.tokens if template.role.writes == "digest" else template.point.output
                played.append(last := self._call(request, request.prompt, 0, clock, output))
            answers.append(Answer(usage=usage_of(last)) if template.role.writes == "probe" else answer)
            ended = last.start + last.seconds
            if last.turn + last.count < template.point.turns:
                heapq.heappush(waiting, (ended, place, 1))
            end = ended if ended > end else end
        while waiting:
            start, place, turn = heapq.heappop(waiting)
            last = self._turn(wave[place], turn, start, played)
            end = max(end, last.start + last.seconds)
            if last.turn + last.count < wave[place].template.point.turns:
                heapq.heappush(waiting, (last.start + last.seconds, place, turn + 1))
        return answers, end

    def _turn(self, request: Request, turn: int, start: float, played: list[PlayedTurns]) -> PlayedTurns:
        """Play one turn of a conversation and, if they are steady from there, all the rest."""
        schedule = self._schedules.get(request.template)
        if schedule is None:
            schedule = self._schedules[request.template] = TurnSchedule(request.template, cold=self._cold)
        prompt = schedule.prompt(request, turn) if turn else request.prompt
        steady = self._quick and schedule.is_steady(request, turn)
        last_use = start + schedule.starts[-2] - schedule.starts[turn] if steady else 0
        played.append(
            self._call(
                request, prompt, turn, start, schedule.outputs[turn + 1] - schedule.outputs[turn], last_use
            )
        )
        if steady:
            schedule.finish(played)
        return played[-1]

    def _call(
        self, request: Request, prompt: Prompt, turn: int, start: float, output: int, last_use: float = 0
    ) -> PlayedTurns:
        template = request.template
        point = template.point
        seconds = point.first_token_seconds + output / point.tokens_per_second
        self._nonce += self._cold
        cache = self._cache_of.get(template) or self._cache(template)
        tokens, read, write, write_long = cache.serve(
            prompt,
            start,
            start + point.first_token_seconds,
            start + seconds,
            template.scope + self._nonce,
            last_use,
        )
        assume = template.role.assume
        may_be_warm = assume.warm_share and not (turn or self._cold)
        if may_be_warm and assume.cached_prefix_tokens >= template.role.offer.model.cache.minimum:
            # On average, an earlier review left this much.
            warm = round(assume.warm_share * max(min(assume.cached_prefix_tokens, tokens) - read, 0))
            if write or write_long:
                warm = min(warm, write + write_long)
                write, write_long = max(write - warm, 0), write_long - max(warm - write, 0)
            read += warm
        return PlayedTurns(
            tokens - read - write - write_long,
            read,
            write,
            write_long,
            output,
            request=request,
            turn=turn,
            count=1,
            start=start,
            seconds=seconds,
            longest=tokens,
        )

    def _cache(self, template: Template) -> Cache:
        offer = template.role.offer
        rules = offer.model.cache
        unmarked_long = offer.long and rules.kind != "breakpoint"  # no marker to carry the lifetime
        key = offer.provider.name, offer.model.name, unmarked_long
        if key not in self._caches:
            self._caches[key] = Cache(
                structs.replace(rules, lifetime_seconds=offer.lifetime_seconds) if unmarked_long else rules
            )
        self._cache_of[template] = self._caches[key]
        return self._caches[key]


def wall_seconds(played: list[PlayedTurns]) -> float:
    return max([one.start + one.seconds for one in played]) - played[0].start if played else 0


def add_loads(loads: Loads, played: Iterable[PlayedTurns], times: int = 1) -> Loads:
    """Prices are linear in tokens, so calls at the same rates are summed, to be priced once."""
    for one in played:
        role, rates = one.request.template.role, one.request.template.rates
        rates = rates and rates.tier(one.longest)
        key = id(role.offer), id(rates), role.assume.hit_rate
        load = loads.get(key)
        if load is None:
            load = loads[key] = Load(offer=role.offer, rates=rates, hit_rate=role.assume.hit_rate, longest=0)
        if one.longest > load.longest:
            load.longest = one.longest
        odds = one.request.odds
        load.add_tokens(one if odds == 1 else TokenSum(*(round(n * odds) for n in one.buckets)), times)
    return loads


def loads_of(played: Iterable[PlayedTurns]) -> list[Load]:
    return list(add_loads({}, played).values())


def usage_of(one: PlayedTurns) -> Usage:
    tier = one.request.template.role.offer.tier
    return Usage(one.prompt, *one.buckets, tier=tier)


def calls_of(played: list[PlayedTurns], series: Series) -> Iterator[Call]:
    """The records that a live run would leave, of a review whose every turn was played."""
    watch, wave_start = Watch(series.expects), 0.0
    unanswered: list[tuple[int, Prompt, int, str, float]] = []
    for one in played:
        request, role = one.request, one.request.template.role
        prefix = request.template.scope, request.prompt, request.shared
        if one.turn == 0 and one.start > wave_start:
            for earlier in unanswered:
                watch.answered(*earlier)
            unanswered, wave_start = [], one.start
        unanswered.append((*prefix, request.agent, one.start))
        yield Call(
            model=role.offer.model.name,
            usage=usage_of(one),
            outcome="pass",
            agent=request.agent,
            role=role.name,
            stage=role.stage,
            turn=one.turn + 1,
            offset=round(one.start, 3),
            seconds=round(one.seconds, 3),
            expect=None
            if one.turn
            else watch.expectation(*prefix, role.offer.model.cache.sightings, one.start),
            cost=price(usage_of(one), role.offer.model),
        )
