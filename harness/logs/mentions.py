"""What rows tell of other calls: sub-agents, and calls that their program never logs."""

from typing import NamedTuple

from msgspec import Struct

from harness.logs.sub_agents import SubAgentTask

COMPACTION = "compaction"
TITLE = "call for a title"
HELPER = "call to the router or for a summary"
BROKEN = "request that broke off"
# The program makes these by default, and leaves no sign of them.
ASSUMED = frozenset({TITLE, HELPER})
# The usual tokens of the prompt and of the answer. A compaction's are the medians of 146 of Claude Code's.
USUAL_TOKENS = {COMPACTION: (157_000, 2_800), TITLE: (600, 20), HELPER: (2_000, 100)}


class Mention(NamedTuple):
    """A sub-agent, or a call that was not logged, that a row tells of."""

    part: int
    line: int
    at: float | None
    scope: str | None
    calls: int | None = None  # about how many it made
    source: str = ""  # the file that would hold them, or what kind of call it is
    tokens: tuple[int, int] | None = None  # of its prompt and answer, where it is unlike the other calls


class Mentions(Struct):
    sub_agents: dict[str, Mention] = {}
    with_a_log: set[str] = set()  # the sessions and sub-agents whose own rows were read
    parents: dict[str, str] = {}  # the session that started each sub-agent's
    tasks: dict[str, SubAgentTask] = {}  # by sub-agent
    unlogged: dict[object, Mention] = {}  # calls that their program never logs, such as compactions

    def add_task(self, agent: str, task: SubAgentTask) -> None:
        self.tasks[agent] = task.completed_by(self.tasks.get(agent))

    def absorb(self, other: "Mentions") -> None:
        self.sub_agents |= other.sub_agents
        self.with_a_log |= other.with_a_log
        self.parents |= other.parents
        self.unlogged |= other.unlogged
        for agent, task in other.tasks.items():
            self.add_task(agent, task)

    def roots(self) -> dict[str, str]:
        """For each sub-agent's session, the one that the user started."""
        return {child: self._root(child) for child in self.parents}

    def _root(self, session: str) -> str:
        for _ in self.parents:  # a damaged log may go round in a circle
            if session not in self.parents:
                break
            session = self.parents[session]
        return session

    def sub_agents_with_no_log(self) -> list[Mention]:
        return [self.sub_agents[agent] for agent in sorted(self.sub_agents.keys() - self.with_a_log)]
