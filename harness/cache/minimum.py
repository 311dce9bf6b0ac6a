"""Bisection for the size at which an endpoint starts to cache.

A hit is proof; a miss may be bad luck. So the largest miss is tried again before it is believed,
and if it then hits, the search goes on below it with more tries for each size.
"""

from collections.abc import Generator
from math import ceil, gcd

from msgspec import Struct

from harness.core.usage import Usage
from harness.prices.facts import CacheRules

_ROUND = 512  # documented minimums are multiples of this, so those are tried first
_RESOLUTION = 8
_SLACK = 16  # how far our idea of a prefix's size may be from the provider's
_CONFIRMATIONS = 2
MOST_PROBES = 60
_ODD_EXTRA = 159  # the largest probe is no multiple of a likely block, so that rounding shows


class Threshold(Struct):
    """The minimum lies from `low` to `high` tokens."""

    low: int = 0
    high: int | None = None  # None: nothing was cached
    block: int | None = None
    flaky: bool = False  # a size that can be cached missed at least once
    reported: bool = False  # whether any reply had a cache count
    settled: bool = False  # whether the search ran to its end


def search(found: Threshold, rules: CacheRules, up_to: int, tail_tokens: int) -> Generator[int, Usage, None]:
    """Yield the number of one-token words to share, and receive that call's usage. Fills in `found`."""
    yield from _Search(found, rules, tail_tokens).run(up_to + _ODD_EXTRA)


class _Search:
    """Sizes are in the provider's tokens: its prompt count less the tail that follows the prefix."""

    def __init__(self, found: Threshold, rules: CacheRules, tail_tokens: int) -> None:
        self._found, self._rules, self._tail = found, rules, tail_tokens
        self._prompts: dict[int, int] = {}  # for each number of words, the provider's prompt count
        self._cached: dict[int, int] = {}  # for those that hit, the tokens read or written
        self._missed: list[int] = []
        self._calls = 0
        self._shows_writes = False

    def run(self, top: int) -> Generator[int, Usage, None]:
        found, first_hit = self._found, self._rules.sightings + 1
        if not (yield from self._probe(top, first_hit + _CONFIRMATIONS)):
            found.low, found.settled = top, True
            return
        found.flaky = self._calls > first_hit
        # One call does where the write count shows, or where any prefix of the first probe can be read.
        tries = 1 if self._shows_writes or self._rules.kind in ("prefix", "best_effort") else first_hit
        while self._calls < MOST_PROBES and not found.settled:
            low, high = self._bracket()
            size = _next_size(low, high)
            if size is not None and (words := self._words(size)) not in (*self._cached, *self._missed):
                if not (yield from self._probe(words, tries)):
                    self._missed.append(words)
            # Not the very size: a repeat also shares the framing after the prefix, and so is longer.
            elif self._missed and (yield from self._probe(self._words(low - _SLACK), _CONFIRMATIONS)):
                found.flaky, tries = True, tries + 1
                self._missed.clear()  # none of them can be trusted now
            else:
                found.settled = True
        low, high = self._bracket()
        while (block := gcd(*self._cached.values())) > 1 and self._calls < MOST_PROBES:
            # Three quarters into a block: a finer block than we think would read some of that.
            size = ceil(high / block) * block + min(ceil(0.75 * block), block - 1)
            yield from self._probe(self._words(size), tries + 1)
            if gcd(*self._cached.values()) == block:
                break
        least = min(self._cached.values())
        found.high = least if low - _SLACK < least <= high + _SLACK else high
        found.low = min(low + 1 - _SLACK * found.flaky, found.high) if self._missed else 0
        found.block = gcd(*self._cached.values())

    def _bracket(self) -> tuple[int, int]:
        """The largest size that missed, and the smallest that hit."""
        low = max((self._prompts[words] - self._tail for words in self._missed), default=0)
        return low, min(self._prompts[words] - self._tail for words in self._cached)

    def _probe(self, words: int, tries: int) -> Generator[int, Usage, bool]:
        """Whether the prefix was cached on any try."""
        for _ in range(tries):
            usage = yield words
            self._calls += 1
            prompt = self._prompts[words] = usage.prompt or 0
            self._found.reported |= usage.read is not None
            self._shows_writes |= bool(usage.written)
            cached = (usage.read or 0) + (usage.written or 0)
            # A chat template's first tokens hit on any local server; they are not the prefix.
            if cached > words // 4:
                # A cache that is exact to the token shows where the prefix ends better than our count does.
                exact = self._shows_writes or gcd(cached, *self._cached.values()) == 1
                if exact and 0 <= prompt - cached <= self._tail + _SLACK:
                    self._tail = prompt - cached
                self._cached[words] = cached
                return True
        return False

    def _words(self, size: int) -> int:
        """How many words make a prefix of this size in the provider's own tokens."""
        fewest, most = min(self._prompts), max(self._prompts)
        if most > fewest:
            per_word = (self._prompts[most] - self._prompts[fewest]) / (most - fewest)
        else:
            per_word = 1 if abs(self._prompts[most] - most) < 8 * _SLACK else self._prompts[most] / most
        nearest = min(self._prompts, key=lambda words: abs(self._prompts[words] - self._tail - size))
        words = nearest + round(
            (size - self._prompts[nearest] + self._tail) / (per_word if per_word > 0 else 1)
        )
        return min(max(words, 1), 2 * most)


def _next_size(low: int, high: int) -> int | None:
    if rounds := range((low // _ROUND + 1) * _ROUND, high, _ROUND):
        return rounds[(len(rounds) - 1) // 2]
    if high % _ROUND == 0 and low < high - 1:
        return high - 1
    return (low + high) // 2 if high - low > _RESOLUTION else None
