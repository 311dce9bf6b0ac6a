"""The reviews of a log that a wait, or a cap on a pull request's rounds, would have skipped."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from math import inf
from typing import NamedTuple

from harness.levers.table import Lever
from harness.logs.pull_requests import PullRequests
from harness.spend.chains import Conversation


class _Review(NamedTuple):
    name: str
    round: int
    start: float  # of its first call; 0 in a log with no times
    end: float  # of its last


class ReReviews:
    def __init__(self, conversations: Iterable[Conversation], pull_requests: PullRequests) -> None:
        times: dict[str, list[float]] = defaultdict(list)
        for one in conversations:
            if one.review and one.pull_request:
                times[one.review] += filter(None, (one.turns[0].time, one.turns[-1].time))
        self.is_dated = any(times.values())
        # Among dated reviews, one with no time has no known round. With no times at all, the order tells.
        starts = {name: min(some, default=0) for name, some in times.items() if some or not self.is_dated}
        self._rounds: dict[str, list[_Review]] = defaultdict(list)  # by pull request
        for name, (pull_request, number) in pull_requests.rounds(starts).items():
            self._rounds[pull_request].append(
                _Review(name, number, starts[name], max(times[name], default=0))
            )

    @property
    def has_pull_requests(self) -> bool:
        return bool(self._rounds)

    def skipped(self, levers: Sequence[Lever], *, at_least: bool = False) -> set[str]:
        """A cap counts the reviews that the wait leaves.

        A push may have answered the review before it, and would then have come later. `at_least` skips only
        those that were overtaken while they ran, since their findings cannot have caused the push.
        """
        wait = next((lever.seconds for lever in levers if lever.name == "wait"), None)
        cap = next((int(lever.value) for lever in levers if lever.name == "reviews_per_change"), inf)
        skipped: set[str] = set()
        if wait is None and cap == inf:
            return skipped
        for rounds in self._rounds.values():
            for review, following in pairwise(rounds if self.is_dated else ()):
                is_overtaken = wait is not None and following.start - review.start <= wait
                if is_overtaken and (following.start < review.end or not at_least):
                    skipped.add(review.name)
            left = [review for review in rounds if review.name not in skipped]
            skipped.update(review.name for number, review in enumerate(left, rounds[0].round) if number > cap)
        return skipped
