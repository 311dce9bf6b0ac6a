"""A file's requests, played as they start, and what one review then costs."""

from collections.abc import Collection, Sequence
from decimal import Decimal

from harness.bot.series import SERIES
from harness.cache.request import CountedRequest, lay_out
from harness.commands.check.answers import Assumed, Like
from harness.commands.check.retries import without_retries
from harness.commands.check.simulate import (
    RequestPlayer,
    SimulatedCalls,
    as_known,
    as_recorded,
    cost_of_misses,
    in_series,
    reviews_in,
    total,
)
from harness.core.errors import HarnessError
from harness.prices.offers import Offer
from harness.wire.sent import ParsedRequest

RECORDED = "recorded"


class Playback:
    """A file's requests, as they start."""

    def __init__(
        self,
        source: str,
        given: Sequence[tuple[ParsedRequest, Offer]],
        series: str | None,
        like: Like | None,
    ) -> None:
        requests = without_retries(given)
        self.retries = len(given) - len(requests)
        self.incomplete = next(filter(None, (sent.incomplete for sent, _ in requests)), None)
        self.source, self.laid = source, lay_out(requests)
        self._requests, self._series, self._like = requests, series, like
        self.assumed = Assumed(self.laid, like)
        player, recorded = RequestPlayer(self.laid, self.assumed.output_tokens), as_recorded(self.laid)
        self.series = RECORDED if recorded else series or "warm"
        self.overruled = bool(recorded and series)
        self.warm = self.played = player.play(in_series(self.laid, SERIES["warm"]))
        if recorded:
            self.played = player.play(recorded)
        elif self.series != "warm":
            self.played = player.play(
                in_series(self.laid, SERIES[self.series]), cold=SERIES[self.series].cold
            )
        in_order = sorted(self.laid, key=lambda request: request.number)
        self.calls = [as_known(request, self.played[request]) for request in in_order]
        self.unknown = next((call.cost.why for call in self.calls if call.cost.usd is None), None)

    def without(self, turns: Collection[CountedRequest]) -> "Playback":
        """As if these had not been sent."""
        numbers = {request.number for request in self.laid if request in turns}
        kept = [request for number, request in enumerate(self._requests, 1) if number not in numbers]
        return Playback(self.source, kept, self._series, self._like) if numbers else self

    def per_review(self, played: SimulatedCalls) -> Decimal | None:
        cost = None if self.unknown or self.incomplete else total(played)
        return None if cost is None else cost / reviews_in(played)

    @property
    def cost(self) -> Decimal | None:
        return self.per_review(self.played)

    @property
    def expected_cost(self) -> Decimal | None:
        """At the usual hit rate."""
        if (cost := self.cost) is None:
            return None
        missed = cost_of_misses(self.played, lambda request: self.assumed.hit_rate(request).mid)
        return cost + missed / reviews_in(self.played)

    def known_cost(self, flag: str) -> Decimal:
        if (cost := self.cost) is None:
            raise HarnessError(
                f"{flag} cannot be checked, since a cost in {self.source} is unknown: {self.unknown}. Give a"
                f" missing rate with --prices FILE, or drop {flag}."
            )
        return cost
