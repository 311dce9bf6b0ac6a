"""Which pull request a review is of, and which of its rounds.

A review's pull request is what `--field pr=KEY` names, or else what stands before the last `@` of its id.
Nothing else in a log tells. A pull request's rounds are its reviews, in the order of their first calls.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

HOW_TO_NAME = (
    "The log names no pull requests, so it cannot show what re-reviews cost. Log each review's id as"
    " PR@COMMIT, such as 812@4f2a9c1, or add --field pr=KEY."
)
# What Python, JavaScript and Go put in a text for a pull request that there is not.
_NO_PULL_REQUEST = frozenset(("", "none", "null", "undefined", "<nil>"))


class Round(NamedTuple):
    pull_request: str
    number: int  # the first review of a pull request is round 1


def split_review(review: str) -> tuple[str | None, str]:
    """The pull request and the commit in an id such as `812@4f2a9c1`. Any other id is all commit."""
    pull_request, _, commit = review.rpartition("@")
    return _if_any(pull_request), commit


def _if_any(pull_request: str) -> str | None:
    number = pull_request.rpartition("#")[2]  # as in acme/shop#812
    return None if number.lower() in _NO_PULL_REQUEST else pull_request


class PullRequests:
    """The pull requests of one log's reviews."""

    def __init__(self, mapped: Mapping[str, str] | None = None, earlier: Iterable[str | None] = ()) -> None:
        """`mapped` has each review's value of `--field pr`, where that is given.

        `earlier` are the reviews from before `--since`, after which the rounds keep their numbers.
        """
        self._mapped = mapped
        self._earlier = Counter(map(self.of, earlier))

    def of(self, review: str | None) -> str | None:
        """None for a review of no pull request, such as a nightly one."""
        if review is None:
            return None
        if self._mapped is not None:
            return _if_any(self._mapped.get(review, ""))
        return split_review(review)[0]

    def rounds(self, starts: Mapping[str, float]) -> dict[str, Round]:
        """The round of each review that has a pull request, in order of time.

        `starts` has the time of each review's first call. Reviews that start together go by their ids.
        """
        seen = self._earlier.copy()
        rounds = {}
        named = [(start, review, own) for review, start in starts.items() if (own := self.of(review))]
        for _, review, pull_request in sorted(named):
            number = seen[pull_request] = seen.get(pull_request, 0) + 1
            rounds[review] = Round(pull_request, number)
        return rounds
