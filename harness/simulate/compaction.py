"""Agents whose history is summarised on reaching a size. Each is played as several conversations in turn."""

from functools import lru_cache
from itertools import zip_longest

from msgspec import structs

from harness.bot.conduct import Waves, advance
from harness.bot.review_plan import Request, Template
from harness.core.assumptions import SUMMARY_TOKENS
from harness.core.prompt import Segment, size
from harness.simulate.review import Simulator
from harness.simulate.turns import PlayedTurns


class Compacting(Simulator):
    def play(self, waves: Waves, clock: float = 0.0) -> list[PlayedTurns]:
        return super().play(self._in_legs(waves), clock)

    def _in_legs(self, waves: Waves) -> Waves:
        wave = next(waves, None)
        while wave:
            first, *later = zip_longest(*map(_legs, wave))
            answers = yield list(first)
            for leg in later:
                yield list(filter(None, leg))
            wave = advance(waves, answers)
        return None


def _legs(request: Request) -> list[Request]:
    """The prompt that reaches the limit is sent for a summary, which then follows the first prompt."""
    template, point, first = request.template, request.template.point, size(request.prompt)
    limit = template.role.compact_at or 0
    if first + SUMMARY_TOKENS >= limit or first + (point.turns - 1) * point.growth < limit:
        return [request]
    *opening, closing = request.prompt
    legs, prompt, done = [], request.prompt, 0
    while done < point.turns:
        fitting = -((size(prompt) - limit) // point.growth)
        end = min(done + fitting, point.turns)
        legs.append(structs.replace(request, template=_leg(template, done, end), prompt=prompt))
        prompt = (*opening, Segment(f"summary of {request.agent} at {end}", SUMMARY_TOKENS), closing)
        done = end
    return legs


@lru_cache(4096)
def _leg(template: Template, first: int, end: int) -> Template:
    """Those turns and, unless they are the last, the call that summarises them."""
    point = template.point
    summaries = int(end < point.turns)
    output = (
        point.output * end // point.turns - point.output * first // point.turns + summaries * SUMMARY_TOKENS
    )
    return structs.replace(
        template, point=structs.replace(point, turns=end - first + summaries, output=output)
    )
