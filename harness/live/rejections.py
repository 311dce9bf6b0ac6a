"""Which requests would be turned away like one that just was, so that they are not sent."""

from harness.live.outcome import Interpretation
from harness.prices.offers import Offer

_Target = tuple[str, str, str | None]  # a provider, a model and an effort


def _target(offer: Offer) -> _Target:
    return offer.provider.name, offer.wire_name, offer.effort


class Rejections:
    def __init__(self) -> None:
        self._accounts: set[str] = set()
        self._models: set[_Target] = set()
        self._markers: set[_Target] = set()
        self._working: set[_Target] = set()  # answered since their last unexplained rejection

    def note(self, offer: Offer, result: Interpretation, *, connected: bool) -> None:
        target = _target(offer)
        if result.error == "account" or not connected:
            self._accounts.add(offer.provider.name)
        elif result.error == "markers":
            self._markers.add(target)
        elif result.error == "request" and target in self._working:
            self._working.remove(target)  # others like it got through, so it takes a second to be sure
        elif result.error in ("access", "model", "request"):
            self._models.add(target)
        elif result.reply.stop and result.failure != "provider":
            self._working.add(target)

    def foreseen(self, offer: Offer, *, marked: bool) -> bool:
        target = _target(offer)
        return (
            offer.provider.name in self._accounts
            or target in self._models
            or (marked and target in self._markers)
        )
