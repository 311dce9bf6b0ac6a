"""A call as a log holds it."""

from typing import Any, Literal

from msgspec import Struct

from harness.core.call import Outcome
from harness.core.usage import Usage

MAIN, SUB_AGENT = "main", "sub-agent"
UNSUMMED = "-"  # the scope of a call that no sum can hold

# Whose id a call has. Some relays give every `reply` the same one; see same_id.py. Copies of a `sure reply`
# may differ in all but its counts. A `row` id is the log's own, so another log knows the call by another.
IdKind = Literal["reply", "sure reply", "row"]


class LoggedCall(Struct, array_like=True, omit_defaults=True, gc=False):
    """One call, or one sum of calls. Millions are packed as arrays, so the rarer fields come last."""

    usage: Usage | None = None
    model: str | None = None  # as the log names it
    at: float | None = None
    outcome: Outcome | None = None
    review: str | None = None  # or the session, thread or trace that stands in for one
    agent: str | None = None  # one conversation of that review
    role: str | None = None  # what the agent is for
    id: str | None = None
    format: str = ""
    part: int = 0  # the number of the part of a file that holds it
    line: int = 0  # in that part
    provider: str | None = None  # in the log's own word
    id_kind: IdKind = "reply"
    early_output: int | None = None  # a placeholder logged before the answer ended; its output is then None
    stated: float | None = None  # its cost, as the program that wrote the log reckons it
    scopes: tuple[str, ...] = ()  # the threads or traces whose sums include it; with none, its review's do
    groups: tuple[str | None, ...] = ()  # its value of each field that the user groups by
    seconds: float | None = None  # from `at` to its end
    near: float | None = None  # for a call with no time of its own, that of a row nearby
    miss: str | None = None  # the provider's own reason for a cache miss
    requests: int | None = 1  # how many calls a sum holds; None: it does not say
    unbilled: bool = False
    copied: bool = False  # into a fork, from the session that made it
    until: float | None = None  # of a sum: when the session went on with calls that it does not hold
    doubt: str | None = None  # why it may be counted elsewhere already
    requested: str | None = None  # the model that was asked for, where the reply has another name
    of_one_model: bool = True  # False for a sum of the calls to every model
    pr: str | None = None  # its value of `--field pr`

    # Filled in once the whole log has been read.
    book_model: Any = None  # the book's Model; one with no rates has the reason in its note
    covered: bool = False  # its output is unknown, but is counted in a sum
    longest: int = 0  # of a sum: the longest prompt among the calls whose output it holds
    task: Any = None  # if it is from a ledger

    @property
    def time(self) -> float | None:
        """Good for its day and its rates. Only `at` is good for the gaps between calls."""
        return self.at or self.near

    @property
    def is_unended(self) -> bool:
        """Only a placeholder tells of its output."""
        return self.early_output is not None and not self.covered

    @property
    def summed_in(self) -> tuple[str, ...]:
        return self.scopes or ((self.review,) if self.review else ())


def finality(call: LoggedCall) -> tuple[bool, bool, int]:
    """Of several rows for one call, that for which this is greatest has its final counts."""
    usage = call.usage
    if usage is None or usage.prompt is None:
        return False, False, 0
    return True, call.early_output is None, usage.output or call.early_output or 0
