"""Which of a log's agents are one role of the bot, and which roles are one stage."""

from collections import Counter as Tallies
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from statistics import median
from typing import TypeVar

from harness.core import limits
from harness.core.money import ZERO
from harness.fit.agents import Agent, Work, agents_total

_SIBLINGS = 1.25  # first prompts that differ by no more than this may be the same text
_MOSTLY = 0.8  # of the calls, whose output must be known for the rest to be taken as like it

K = TypeVar("K", bound=Hashable)


@dataclass(eq=False)
class Group:
    """Agents that the scenario has as one role, or as several alike."""

    role: str | None  # None: the log names none, or they have many
    agents: list[Agent]
    strays: list[Agent] = field(default_factory=list)  # too rare for a role: only their cost is kept

    @cached_property
    def work(self) -> Work:
        strays = agents_total(self.strays)
        return agents_total(self.agents) + Work(input_cost=strays.input_cost, output_cost=strays.output_cost)

    @cached_property
    def lead(self) -> Agent:
        """One of those on the model and tier that cost most."""
        alike = bucketed(self.agents, lambda agent: (agent.model.name, agent.tier))
        return max(alike.values(), key=_weight)[0]

    @cached_property
    def reviews(self) -> dict[object, list[Agent]]:
        return bucketed(self.agents, lambda agent: agent.review)

    @property
    def knows_output(self) -> bool:
        return self.work.answered >= _MOSTLY * self.work.calls

    def is_like(self, other: "Group") -> bool:
        """Their agents begin on one model with prompts of about one size."""
        small, large = sorted(group.work.first / group.work.agents for group in (self, other))
        return self.lead.model.name == other.lead.model.name and large <= small * _SIBLINGS


def bucketed(agents: Iterable[Agent], key: Callable[[Agent], K]) -> dict[K, list[Agent]]:
    buckets: dict[K, list[Agent]] = {}
    for agent in agents:
        buckets.setdefault(key(agent), []).append(agent)
    return buckets


def groups_of(agents: Sequence[Agent], reviews: int) -> list[Group]:
    """The dearest first. A scenario runs each role in every review, so rare agents are taken together."""
    groups: list[Group] = []

    def gather(left: Iterable[Agent], key: Callable[[Agent], Hashable]) -> list[Agent]:
        rare = []
        for alike in sorted(bucketed(left, key).values(), key=_weight, reverse=True):
            if len(alike) > reviews / 2 and len(groups) < limits.STAGES:
                roles = {agent.role for agent in alike}
                groups.append(Group(roles.pop() if len(roles) == 1 else None, alike))
            else:
                rare += alike
        return rare

    left = gather(agents, lambda agent: (agent.role, agent.model.name))
    costliest = {group.role: group for group in reversed(groups)}
    for agent in left:  # the same role, on another model
        if agent.role in costliest:
            costliest[agent.role].agents.append(agent)
    left = gather((agent for agent in left if agent.role not in costliest), lambda agent: agent.role)
    left = gather(gather(left, lambda agent: agent.model.name), lambda agent: None)
    groups.sort(key=lambda group: _weight(group.agents), reverse=True)
    groups[0].strays = left
    return groups


def _weight(agents: Sequence[Agent]) -> tuple[Decimal, int]:
    return sum((agent.work.cost for agent in agents), ZERO), len(agents)


def stages_of(groups: Sequence[Group], agents: Sequence[Agent]) -> list[list[Group]]:
    """In the order in which they usually start. Roles that are alike, or run at once, share a stage."""
    places: dict[int, int] = {}
    for alike in bucketed(agents, lambda agent: agent.review).values():
        ordered = sorted(alike, key=lambda agent: agent.span[0] if agent.span else 0)
        places |= {id(agent): place for place, agent in enumerate(ordered)}
    stages: list[list[Group]] = []
    for group in sorted(groups, key=lambda group: median(places[id(agent)] for agent in group.agents)):
        if stages and any(group.is_like(other) or _overlap(group, other) for other in stages[-1]):
            stages[-1].append(group)
        else:
            stages.append([group])
    return stages


def _overlap(later: Group, earlier: Group) -> bool:
    """Whether it usually starts before the earlier one has ended."""
    votes: Tallies[bool] = Tallies()
    for review, agents in later.reviews.items():
        starts = [agent.span[0] for agent in agents if agent.span]
        ends = [agent.span[1] for agent in earlier.reviews.get(review, ()) if agent.span]
        if starts and ends:
            votes[min(starts) <= max(ends)] += 1
    return votes[True] > votes[False]
