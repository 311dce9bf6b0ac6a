"""What a sub-agent of Claude Code's is for."""

from typing import NamedTuple

from harness.logs.call import SUB_AGENT

# The type that a sub-agent gets when the lead asks for none. It says nothing of the work.
_GENERIC = "general-purpose"


class SubAgentTask(NamedTuple):
    """What some row says of a sub-agent."""

    type: str | None = None
    description: str | None = None  # the few words in which the lead named its work

    def completed_by(self, other: "SubAgentTask | None") -> "SubAgentTask":
        if other is None:
            return self
        return SubAgentTask(self.type or other.type, self.description or other.description)

    @property
    def is_named_by_description(self) -> bool:
        return bool(self.description) and self.type in (None, _GENERIC)

    @property
    def role(self) -> str:
        name = self.description if self.is_named_by_description else self.type
        return name or SUB_AGENT
