"""The calls of one review as they ended, and which of the failed ones the bot got over."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.billing.price import Others
from harness.core.call import Call
from harness.prices.facts import Model
from harness.prices.offers import Offer
from harness.relay.model_request import ModelRequest, OpeningTexts
from harness.wire.errors import ErrorKind


class SettledCall(NamedTuple):
    request: ModelRequest
    offer: Offer
    call: Call
    others: Others
    error: ErrorKind | None
    conversation: OpeningTexts
    # On the monotonic clock. A call is sent when the bot sends it, however long it then waits for room.
    sent_at: float
    answered_at: float | None  # when its reply began

    @property
    def model(self) -> Model:
        """The one that answered."""
        return self.others.get(self.call.answered_by or "", self.offer.model)


class FailedCall(NamedTuple):
    """One that the provider failed, or that the relay refused."""

    error: ErrorKind
    why: str
    conversation: OpeningTexts | None  # None: the bot must send something else, such as a shorter prompt
    at: float

    @property
    def is_the_providers(self) -> bool:
        return self.error in ("rate_limit", "outage")


def failure_of(settled: SettledCall) -> FailedCall:
    assert settled.error
    if settled.error == "text":
        return FailedCall("text", settled.call.detail, None, settled.answered_at or settled.sent_at)
    # From when it was sent, since a bot may give up on a slow call and retry before it fails.
    return FailedCall(settled.error, settled.call.detail, settled.conversation, settled.sent_at)


def retry_of(failed: FailedCall, calls: Sequence[SettledCall]) -> SettledCall | None:
    """The first later call of its conversation that succeeded. `calls` are in the order sent.

    It need not be a copy. After a broken stream, Claude Code and Codex keep what had come and go on, and
    Claude Code adds a note in the middle of its first message.
    """
    later = (each for each in calls if each.sent_at > failed.at and each.error is None)
    return next(
        (each for each in later if _holds(each.conversation, failed.conversation or frozenset())), None
    )


def _holds(later: OpeningTexts, earlier: OpeningTexts) -> bool:
    """Whether each earlier text is still there, perhaps with more after it."""
    return all(any(text.startswith(start) for text in later) for start in earlier - later)


def unrecovered(failures: Sequence[FailedCall], calls: Sequence[SettledCall]) -> FailedCall | None:
    """The failure that decides how the review ended: the bot's own if there is one, since running the review
    again would only repeat it."""
    left = [failed for failed in reversed(failures) if retry_of(failed, calls) is None]
    return min(left, key=lambda failed: failed.is_the_providers, default=None)
