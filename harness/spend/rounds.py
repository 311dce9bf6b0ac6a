"""What first reviews and re-reviews cost."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec import Struct, field

from harness.logs.pull_requests import Round
from harness.spend.subtotals import Subtotal


class Reviews(Struct, gc=False):
    """Some reviews, and their spend."""

    count: int = 0
    spend: Subtotal = field(default_factory=Subtotal)

    def add(self, spend: Subtotal, count: int = 1) -> None:
        self.count += count
        self.spend.add(spend)


def together(parts: Iterable[Reviews]) -> Reviews:
    whole = Reviews()
    for part in parts:
        whole.add(part.spend, part.count)
    return whole


class RoundSpend(NamedTuple):
    pull_requests: dict[str, Reviews]  # the most expensive first
    rounds: dict[int, Reviews]  # in order
    others: Reviews  # those of no pull request

    @property
    def re_reviews(self) -> Reviews:
        return together(reviews for number, reviews in self.rounds.items() if number > 1)


def spend_by_round(reviews: Mapping[str | None, Subtotal], rounds: Mapping[str, Round]) -> RoundSpend | None:
    """None where no review has a pull request. Calls of no review are among the `others`."""
    if not rounds:
        return None
    pull_requests: dict[str, Reviews] = defaultdict(Reviews)
    by_number: dict[int, Reviews] = defaultdict(Reviews)
    others = Reviews()
    for name, spend in reviews.items():
        if name is None:
            others.add(spend, count=0)
        elif name in rounds:
            pull_requests[rounds[name].pull_request].add(spend)
            by_number[rounds[name].number].add(spend)
        else:
            others.add(spend)
    ranked = sorted(pull_requests.items(), key=lambda pair: (-pair[1].spend.low, pair[0]))
    return RoundSpend(dict(ranked), dict(sorted(by_number.items())), others)
