"""A scenario's `assume`, at any level."""

from math import isfinite
from typing import Annotated, Any

from msgspec import Meta

from harness.core import limits
from harness.core.assumptions import OF_A_CHANGE, Assumptions, Band
from harness.core.errors import suggestion
from harness.prices.facts import Count, Fact, Positive
from harness.support.config import Document

# The least and the most that each assumption can be.
RANGES = {
    "review_output_tokens": (0, 1e6),
    "digest_share": (0, 1),
    "hit_rate": (0, 1),
    "first_token_seconds": (0, 1e5),
    "output_tokens_per_second": (0.01, 1e6),
    "gap_seconds": (0, 1e7),
    "turns": (1, limits.TURNS),
    "tokens_per_turn": (0, 1e6),
    "preamble_tokens": (0, 1e6),
    "answer_tokens": (0, 1e6),
    "findings": (0, limits.ROLES),
    "reviews_per_change": (1, 1e3),
    "re_review_share": (0, 1),
}
# These have one value, and no range.
_FROM_A_FIT: dict[str, Any] = {
    "cached_prefix_tokens": Count,
    "warm_share": Annotated[float, Meta(ge=0, le=1)],
    "stands_for": Annotated[float, Meta(gt=0, le=1e6)],
    "turn_sizes": tuple[Positive, ...],
}
_OTHER_KEYS = ("digest_tokens", "measured", "measured_in", *_FROM_A_FIT)


class _DigestTokens(Fact, frozen=True):
    min: Count | None = None
    max: Count | None = None


def read_assumptions(document: Document, given: dict[str, Any], *path: str) -> dict[str, Any]:
    """Only the keys that are given, as `Assumptions` takes them. `path` leads to their holder."""
    values: dict[str, Any] = {}
    for name, value in given.items():
        place = *path, "assume", name
        if name == "digest_tokens":
            values |= _digest_bounds(document, value, place)
        elif name in _FROM_A_FIT:
            values[name] = document.convert(value, _FROM_A_FIT[name], *place)
        elif name == "measured":
            values[name] = _measured(document, value, place)
        elif name == "measured_in":
            values[name] = document.convert(value, str, *place)
        elif name not in RANGES:
            raise document.error(f"unknown key {name!r}.{suggestion(name, [*RANGES, *_OTHER_KEYS])}", *place)
        elif path and name in OF_A_CHANGE:
            raise document.error(
                f"{name} is about a whole change. Move it to the `assume` at the top.", *place
            )
        else:
            values[name] = _band(document, name, value, place)
    return values


def _band(document: Document, name: str, value: Any, place: tuple[str, ...]) -> Band:
    numbers = document.convert(value if isinstance(value, list) else [value] * 3, list[float], *place)
    floor, ceiling = RANGES[name]
    if len(numbers) != 3 or numbers != sorted(numbers):
        raise document.error(f"{name} must be one number, or [low, mid, high] in rising order.", *place)
    if not all(isfinite(number) and floor <= number <= ceiling for number in numbers):
        raise document.error(f"{name} must be from {floor:g} to {ceiling:,.0f}.", *place)
    return Band(*numbers)


def _measured(document: Document, value: Any, place: tuple[str, ...]) -> tuple[str, ...]:
    names = document.convert(value, list[str], *place)
    if stray := next((name for name in names if name not in RANGES), None):
        raise document.error(
            f"{stray!r} is no assumption.{suggestion(stray, RANGES) or ' Remove it.'}", *place
        )
    return tuple(names)


def _digest_bounds(document: Document, value: Any, place: tuple[str, ...]) -> dict[str, int]:
    both = value if isinstance(value, dict) else {"min": value, "max": value}
    size, usual = document.convert(both, _DigestTokens, *place), Assumptions()
    most = max(usual.digest_max, size.min or 0) if size.max is None else size.max
    least = min(usual.digest_min, most) if size.min is None else size.min
    if least > most:
        raise document.error("`min` is above `max`. Swap them.", *place)
    return {"digest_min": least, "digest_max": most}
