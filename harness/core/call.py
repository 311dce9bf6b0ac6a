"""One request to a model and what came of it. Simulations and live runs both give this record."""

from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from harness.core.money import Cost
from harness.core.usage import Usage

Basis = Literal["simulated", "live", "recorded"]
Coverage = Literal["complete", "incomplete", "no_data"]
Outcome = Literal["pass", "fail", "unknown"]
Failure = Literal["schema", "refusal", "truncation", "timeout", "provider", "other"]

MADE_UP = "harness_made_up_"  # in the id of each reply that a bot gets from `capture` or a rehearsal
PLACEHOLDER = "Made up by harness capture."  # and in its text


class Expectation(Struct, frozen=True, omit_defaults=True):
    """What the guard holds a call to, in our own token counts."""

    state: Literal["warm", "cold"]
    shared_tokens: int
    prompt_tokens: int
    idle_seconds: float = 0.0  # since the start of the last call that used the prefix


class SideCall(Struct, frozen=True):
    """A request that the server made on the way to its answer, and bills apart."""

    role: str  # compaction, advisor or declined
    model: str | None  # None: the one that answered
    usage: Usage


class Call(Struct, gc=False):
    """None means that the record does not say."""

    model: str | None = None  # as its source names it
    usage: Usage | None = None
    outcome: Outcome | None = None
    at: float | None = None  # seconds since 1970; None when undated or simulated
    review: str | None = None  # all the calls for one push of one change
    agent: str | None = None  # one conversation of that review
    role: str | None = None  # what the agent is for; several agents may have one role
    unbilled: bool = False  # never sent, or turned away before any output

    stage: str | None = None
    turn: int = 1
    attempt: int = 1
    failure: Failure | None = None
    detail: str = ""
    offset: float = 0.0  # seconds after its review began
    seconds: float | None = None
    unshared: bool = False  # no earlier request began as it did, so it cannot have read the cache
    expect: Expectation | None = None
    status: int | None = None
    upstream: str | None = None  # who served it behind a gateway
    assumed_unbilled: bool = False  # it is `unbilled` since it was turned away, though no provider says so
    answered_by: str | None = None  # the reply's name for its model, where that is not the one requested
    side_calls: tuple[SideCall, ...] = ()
    text: str | None = None  # the model's answer
    cost: Cost = Cost(why="it has not been priced")

    @property
    def finished(self) -> bool:
        """The model answered, well or badly, so a resumed run does not ask again."""
        return self.outcome in ("pass", "fail") and self.failure != "provider"

    @property
    def moment(self) -> datetime | None:
        return None if self.at is None else datetime.fromtimestamp(self.at, UTC)
