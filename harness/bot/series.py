"""A series decides when the calls of a stage start."""

from typing import Literal, NamedTuple

from harness.bot.review_plan import Request


class Series(NamedTuple):
    alone: Literal["all", "leaders", "none"]  # which calls go one at a time
    expects: Literal["warm", "cold"] | None  # what the guard holds its calls to

    @property
    def cold(self) -> bool:
        return self.expects == "cold"

    def waves(self, stage: list[Request]) -> list[list[Request]]:
        """Calls in a wave start together."""
        if self.alone == "all":
            return [[request] for request in stage]
        waves = _behind_leaders(stage) if self.alone == "leaders" else [stage]
        return [wave for wave in waves if wave]


def _behind_leaders(stage: list[Request]) -> list[list[Request]]:
    """Agents that could share a prefix have as many leaders as their cache must see before it hits."""
    first: list[Request] = []
    second: list[Request] = []
    rest: list[Request] = []
    seen: dict[tuple[int, int], int] = {}
    for request in stage:
        group = request.template.scope, request.chunk
        before = seen[group] = seen.get(group, -1) + 1
        leads = before < request.template.role.offer.model.cache.sightings
        (rest if not leads else second if before else first).append(request)
    return [first, second, rest]


SERIES = {
    "warm": Series("all", "warm"),
    "staggered": Series("leaders", "warm"),
    "parallel": Series("none", None),
    "cold": Series("all", "cold"),
}
