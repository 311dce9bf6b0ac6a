"""An agent's later turns. Each adds as much as the last, so once they settle their sums have a closed form.

A property test holds these sums equal to playing every call.
"""

from functools import lru_cache

from msgspec import structs

from harness.bot.review_plan import Request, Template
from harness.core.prompt import Prompt, Segment, size
from harness.core.usage import TokenSum


class PlayedTurns(TokenSum, kw_only=True, gc=False):
    """The sums of `count` turns of one agent, which all have the same rates."""

    request: Request
    turn: int  # the first of them, from 0
    count: int
    start: float
    seconds: float
    longest: int  # prompt


class TurnSchedule:
    """The turns of any agent of one role. Its output is spread over them."""

    def __init__(self, template: Template, *, cold: bool) -> None:
        point, offer = template.point, template.role.offer
        rules, (each, spare) = offer.model.cache, divmod(point.output, point.turns)
        self.turns, self._growth = point.turns, point.growth
        self._rules, self._long, self._cold = rules, offer.long, cold
        # Before each turn, and after the last.
        self.outputs = [each * turn + min(turn, spare) for turn in range(point.turns + 1)]
        self.starts = [
            point.first_token_seconds * turn + output / point.tokens_per_second
            for turn, output in enumerate(self.outputs)
        ]
        in_time = self.starts[1] < rules.lifetime_seconds and rules.look_back > 1
        self._settles_at = rules.sightings - 1 if in_time else point.turns
        self._least = max(rules.minimum, rules.uncached_tail)
        self._limits, rates = [], template.rates and template.rates.rates  # prompts over which rates change
        while rates and rates.above_tokens:
            self._limits.append(rates.above_tokens)
            rates = rates.above

    def prompt(self, request: Request, turn: int) -> Prompt:
        """The marker at the prompt's end, if there is one, moves on with each turn."""
        *before, closing = request.prompt
        added = [Segment(f"turn {number}", self._growth) for number in range(1, turn)]
        last = Segment(f"turn {turn}", self._growth, marker=closing.marker)
        return (*before, structs.replace(closing, marker=None), *added, last)

    def is_steady(self, request: Request, turn: int) -> bool:
        """Whether each turn after this one finds just what the turn before it stored."""
        first = size(request.prompt)
        return turn >= self._settles_at and (
            first + turn * self._growth >= self._least
            or first + (self.turns - 1) * self._growth < self._rules.minimum
        )

    def finish(self, played: list[PlayedTurns]) -> None:
        """Add all the turns after the last played, which is steady. Those at its rates join it."""
        run = played[-1]
        growth, stored = self._growth, run.read + run.write + run.write_long
        opening, first = run.prompt - run.turn * growth, run.turn + 1  # turn 0's prompt, and the next turn
        for limit in self._limits if growth else ():
            end = (limit - opening) // growth + 1  # the first turn over it
            if run.turn < end < self.turns:
                self._extend(run, first, end, opening, stored)
                start, first = run.start + run.seconds, end
                run = PlayedTurns(request=run.request, turn=end, count=0, start=start, seconds=0, longest=0)
                played.append(run)
        self._extend(run, first, self.turns, opening, stored)

    def _extend(self, run: PlayedTurns, first: int, end: int, opening: int, stored: int) -> None:
        """By the turns from `first` up to `end`. `stored` is what the steady turn left in the cache."""
        rules, growth, count = self._rules, self._growth, end - first
        prompt = opening + first * growth
        prompts = count * prompt + growth * count * (count - 1) // 2
        read = written = 0
        if rules.kind == "breakpoint":
            if stored and run.request.prompt[-1].marker:
                read, written = prompts - growth * count, growth * count
            else:  # only the shared text is marked, or nothing
                read = stored * count
            if self._cold:
                read, written = 0, read + written
        elif not (self._cold or rules.kind == "unknown" or prompt < rules.minimum):
            unread = max(growth, rules.uncached_tail)
            read = (
                prompts
                - unread * count
                - _remainders((prompt - unread) % rules.block, growth, count, rules.block)
            )
        run.count += count
        run.seconds = self.starts[end] - self.starts[run.turn]
        run.longest = opening + (end - 1) * growth
        run.fresh += prompts - read - written
        run.read += read
        if self._long:
            run.write_long += written
        else:
            run.write += written
        run.output += self.outputs[end] - self.outputs[first]


@lru_cache(8192)
def _remainders(first: int, step: int, count: int, block: int) -> int:
    return sum((first + step * turn) % block for turn in range(count))
