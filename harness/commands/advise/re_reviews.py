"""The reviews of a log that a wait, or a cap on a pull request's rounds, would have skipped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import inf, nextafter
from typing import NamedTuple

from harness.commands.advise.outlook import Outlook
from harness.levers.table import Lever
from harness.logs.pull_requests import PullRequests
from harness.spend.chains import Conversation


class _Review(NamedTuple):
    name: str
    round: int
    start: float  # of its first call; with no time, just after the review before it in the log
    end: float  # of its last; 0: it has no time


class ReReviews:
    def __init__(self, conversations: Iterable[Conversation], pull_requests: PullRequests) -> None:
        times: dict[str, list[float]] = defaultdict(list)
        for one in conversations:
            if one.review and one.pull_request:
                times[one.review] += filter(None, (one.turns[0].time, one.turns[-1].time))
        self.is_dated = any(times.values())
        # With no times at all, the log's order is all that there is, and is not doubted.
        self.undated = sum(not some for some in times.values()) if self.is_dated else 0
        starts, start = {}, 0.0
        for name, some in times.items():
            starts[name] = start = min(some, default=nextafter(start, inf))
        self._rounds: dict[str, list[_Review]] = defaultdict(list)  # by pull request
        for name, (pull_request, number) in pull_requests.rounds(starts).items():
            self._rounds[pull_request].append(
                _Review(name, number, starts[name], max(times[name], default=0))
            )

    @property
    def has_pull_requests(self) -> bool:
        return bool(self._rounds)

    def skipped(self, levers: Sequence[Lever], outlook: Outlook = "likely") -> set[str]:
        """A cap counts the reviews that the wait leaves.

        A review with no time may have come at any point. At worst it is not skipped and has no part in
        skipping another, and at best any review of its pull request is skipped.
        """
        wait = next((lever.seconds for lever in levers if lever.name == "wait"), None)
        cap = next((int(lever.value) for lever in levers if lever.name == "reviews_per_change"), inf)
        skipped: set[str] = set()
        if wait is None and cap == inf:
            return skipped
        for rounds in self._rounds.values():
            placed = [review for review in rounds if review.end or not self.is_dated]
            may_skip = rounds[-1].round > cap or (wait and len(rounds) > 1)
            if outlook == "best" and len(placed) < len(rounds) and may_skip:
                skipped.update(review.name for review in rounds)
            if wait and self.is_dated:
                skipped.update(_overtaken(placed, wait, outlook))
            counted = placed if outlook == "worst" else rounds
            left = [review for review in counted if review.name not in skipped]
            skipped.update(review.name for number, review in enumerate(left, rounds[0].round) if number > cap)
        return skipped


def _overtaken(rounds: Sequence[_Review], wait: int, outlook: Outlook) -> Iterator[str]:
    """A push may have answered the review before it, and would then have come later.

    So at worst they are only those overtaken while they ran, whose findings cannot have caused the push.
    """
    for review, following in pairwise(rounds):
        if following.start - review.start <= wait and (following.start < review.end or outlook != "worst"):
            yield review.name
