"""Someone else's requests, played through the cache model and priced: as they are, and as they could be."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import accumulate

from msgspec import structs

from harness.billing.misses import miss_cost
from harness.billing.price import price, tariff_for
from harness.bot.series import Series
from harness.cache.model import Cache
from harness.cache.request import CountedRequest, prompts, request_scope
from harness.commands.check.overlap import Overlap
from harness.core.call import Call
from harness.core.money import ZERO, Cost, sum_if_known
from harness.core.prompt import Prompt
from harness.core.usage import Usage

SimulatedCalls = dict[CountedRequest, Call]

_STEP = 1e-6  # seconds. Requests say nothing of how long they take, so no entry is left to expire


class RequestPlayer:
    def __init__(
        self, laid: Sequence[CountedRequest], output_tokens: Callable[[CountedRequest], int]
    ) -> None:
        self._laid = laid
        self._prompts = prompts(laid)
        self._outputs = {request: output_tokens(request) * request.sent.choices for request in laid}
        self._next_turns = {request.parent: request for request in laid}

    def play(self, steps: Mapping[CountedRequest, int], *, cold: bool = False) -> SimulatedCalls:
        """Requests of one step start together. When `cold`, a conversation reads only its own entries."""
        caches = {request.cache_name: Cache(request.rules) for request in self._laid}
        played = {}
        for request in sorted(self._laid, key=steps.__getitem__):
            cache, start, turns = caches[request.cache_name], steps[request] * _STEP, list(request.turns)
            times = start, start + _STEP / 4, start + _STEP / 2
            shared_by = hash((request_scope(request), turns[-1].number if cold else 0))
            tokens, read, write, long = cache.serve(self._prompts[request], *times, shared_by)
            if request.rules.kind == "learned" and (turn := self._next_turns.get(request)):
                cache.serve(self._with_answer(request, turn), *times, shared_by)
            sent, output = request.sent, self._outputs[request]
            usage = Usage(tokens, 0, read, write, long, output, tier=sent.tier, region=sent.region)
            call = Call(request.offer.model.name, review=sent.review, agent=str(turns[-1].number))
            played[request] = priced(request, structs.replace(call, turn=len(turns)), usage)
        return played

    def _with_answer(self, request: CountedRequest, turn: CountedRequest) -> Prompt:
        """DeepSeek also stores a request with its answer, which only the next turn shows."""
        end = len(request.blocks)
        while end < len(turn.blocks) and turn.blocks[end].speaker == "assistant":
            end += 1
        prompt = self._prompts[turn]
        ends = list(accumulate(segment.tokens for segment in prompt))
        return prompt[: bisect_left(ends, turn.before(min(end, len(turn.blocks)))) + 1]


def priced(request: CountedRequest, call: Call, usage: Usage) -> Call:
    fresh = (usage.prompt or 0) - (usage.read or 0) - (usage.written or 0)
    usage = structs.replace(usage, fresh=fresh)
    return structs.replace(call, usage=usage, cost=price(usage, request.offer.model))


def in_series(laid: Sequence[CountedRequest], series: Series) -> dict[CountedRequest, int]:
    """With no expiry, holding siblings back for a leader reads just what going one at a time does."""
    if series.alone != "none":
        return {request: step for step, request in enumerate(laid)}
    reviews = list(dict.fromkeys(request.sent.review for request in laid))
    return _after_parents(laid, lambda request: reviews.index(request.sent.review))


def as_recorded(laid: Sequence[CountedRequest]) -> dict[CountedRequest, int] | None:
    """None unless the file says which requests overlapped. Several captures may follow each other in it."""
    if any(request.sent.wave is None for request in laid):
        return None
    waves, step, last = {}, 0, None
    for request in sorted(laid, key=lambda request: request.number):
        wave = request.sent.review, request.sent.wave
        step += wave != last
        waves[request], last = step, wave
    return _after_parents(laid, waves.__getitem__)


def _after_parents(
    laid: Sequence[CountedRequest], wave: Callable[[CountedRequest], int]
) -> dict[CountedRequest, int]:
    steps: dict[CountedRequest, int] = {}
    for request in laid:
        steps[request] = max(wave(request) * len(laid), steps[request.parent] + 1 if request.parent else 0)
    return steps


def request_usage(call: Call) -> Usage:
    return call.usage or Usage()


def reviews_in(played: SimulatedCalls) -> int:
    return len({call.review for call in played.values()})


def total(played: SimulatedCalls) -> Decimal | None:
    """Of the tokens that could be counted. None where a rate is missing."""
    return sum_if_known([call.cost.usd for call in played.values()])


def mended(
    played: SimulatedCalls, misses: Iterable[Overlap], unwritten: Collection[CountedRequest] = ()
) -> SimulatedCalls:
    """As if each of these requests read all that it shares, and those `unwritten` stored nothing."""
    reads, stores = Counter[CountedRequest](), Counter[CountedRequest]()
    for miss in misses:
        reads[miss.request] = miss.readable
        if miss.earlier.rules.kind == "breakpoint":
            stores[miss.earlier] = max(stores[miss.earlier], min(miss.readable, miss.earlier.tokens))
    changed = {}
    for request in {*reads, *stores, *unwritten}:
        usage = request_usage(played[request])
        before = usage.read or 0
        read = max(before, reads[request])
        long_end = max(before + (usage.write_long or 0), read)
        end = max(before + (usage.written or 0), stores[request], long_end)
        if request in unwritten:
            long_end = end = read
        usage = structs.replace(usage, read=read, write=end - long_end, write_long=long_end - read)
        changed[request] = priced(request, played[request], usage)
    return played | changed


def cost_of_misses(played: SimulatedCalls, hit_rate: Callable[[CountedRequest], float]) -> Decimal:
    """What is added if only that share of each read happens."""
    added = ZERO
    for request, call in played.items():
        usage = request_usage(call)
        if (read := usage.read) and (rates := tariff_for(usage, request.offer.model)):
            lost = round(read * (1 - hit_rate(request)))
            # What is missed is stored again at the first breakpoint that covers the read.
            covering = (kept for block, kept in sorted(request.stored.items()) if request.ends[block] >= read)
            added += miss_cost(rates, request.rules, lost, long=next(covering, None) == "long")
    return added


def as_known(request: CountedRequest, call: Call) -> Call:
    """Without the counts that rest on a block which cannot be counted, or on cache rules that we lack."""
    usage = request_usage(call)
    if request.rules.kind == "unknown":
        call = structs.replace(call, usage=(usage := structs.replace(usage, read=None)))
    if request.uncounted is None:
        return call
    counted, read = request.before(request.uncounted), usage.read or 0
    usage = structs.replace(usage, prompt=None, fresh=None, read=usage.read if read <= counted else None)
    if read + (usage.written or 0) > counted:
        usage = structs.replace(usage, write=None, write_long=None)
    why = f"{request.blocks[request.uncounted].field} of request {request.number} cannot be counted"
    return structs.replace(call, usage=usage, cost=Cost(why=why, low=call.cost.usd or call.cost.low))
