"""What a role gets where the scenario is silent. It depends on the model."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from harness.core.assumptions import Assumptions, Band
from harness.prices.book import load_book
from harness.prices.offers import Offer
from harness.prices.providers import Provider, providers

# Reasoning counts against the cap. At 4,096, a quarter of thinking reviewers' answers were cut off.
_CAP, _THINKING_CAP = 4000, 16_000
_THINKING_OUTPUT = Band(1500, 4000, 12_000)
# Guesses, as the range is: where each effort lies from its low end (-1) to its high end (1).
_EFFORTS = {"minimal": -1, "low": -1, "high": 0.5, "xhigh": 0.75, "max": 1}
# docs/scenarios.md gives the recordings behind these.
_HIT_RATES = {
    "breakpoint": Band(0.95, 1, 1),
    "prefix": Band(0.6, 0.85, 1),
    "learned": Band(0.7, 0.95, 1),
    "best_effort": Band(0, 0.7, 1),
}
_BATCH_HIT_RATE = Band(0.3, 0.64, 0.98)


def thinks(offer: Offer) -> bool:
    if offer.effort == "none":
        return False
    if offer.effort and _is_among(offer, _maker(offer).thinks_with_effort):
        return True
    # Thinking is no matter of price, so an older book or a contract's need not say.
    model = (
        offer.model
        if offer.model.thinks is not None or offer.provider.local
        else load_book().find(offer.model.name)
    )
    return bool(model and model.thinks)


def takes_effort(offer: Offer) -> bool:
    return not _is_among(offer, _maker(offer).effortless)


def usual_cap(offer: Offer) -> int:
    return _THINKING_CAP if thinks(offer) else _CAP


def usual_assumptions(offer: Offer) -> Assumptions:
    plain = Assumptions()
    kind = "breakpoint" if offer.provider.local else offer.model.cache.kind  # one server routes nothing
    output = _THINKING_OUTPUT if thinks(offer) else plain.review_output_tokens
    return Assumptions(
        review_output_tokens=_at_effort(output, offer.effort),
        hit_rate=_BATCH_HIT_RATE if offer.tier == "batch" else _HIT_RATES.get(kind, plain.hit_rate),
    )


def _at_effort(output: Band, effort: str | None) -> Band:
    place = _EFFORTS.get(effort or "", 0)
    reach = output.high - output.mid if place > 0 else output.mid - output.low
    return output._replace(mid=output.mid + place * reach)


def _maker(offer: Offer) -> Provider:
    return providers().get(offer.model.maker, offer.provider)


def _is_among(offer: Offer, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(offer.model.name, pattern) for pattern in patterns)
