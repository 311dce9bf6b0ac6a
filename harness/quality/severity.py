"""The four levels of severity, from the words and signs that bots use for them."""

import re
from functools import lru_cache
from typing import Literal

SeverityLevel = Literal["critical", "high", "medium", "low"]

_RED, _ORANGE, _YELLOW, _PURPLE = "\U0001f534", "\U0001f7e0", "\U0001f7e1", "\U0001f7e3"
_WORDS: dict[SeverityLevel, str] = {
    "critical": "critical blocker fatal urgent highest veryhigh p0",
    "high": f"high major important error serious severe blocking must p1 {_RED}",
    "medium": f"medium moderate warning should p2 {_ORANGE}",
    "low": "low lowest minor nit nitpick trivial info note optional nonblocking preexisting p3 p4"
    f" {_YELLOW} {_PURPLE}",
}
_LEVELS = {word: level for level, words in _WORDS.items() for word in words.split()}
_BESIDE_A_RATING = frozenset(("severity", "priority", "badge", "risk", "fix", "issue"))
_JOINED = re.compile(r"\b(non|pre|very(?=.high))[-_ ]")
_WORD = re.compile(r"[a-z0-9]+")
_SIGN = re.compile(f"[{_RED}{_ORANGE}{_YELLOW}{_PURPLE}]")


@lru_cache(maxsize=10_000)
def level_of(rating: str) -> SeverityLevel | None:
    """A word comes before a coloured circle. A bare number is none, since bots count both up and down."""
    words = _WORD.findall(_JOINED.sub(r"\1", rating.lower()))
    spellings = (each for word in words for each in (word, word.removesuffix("s")))
    return next((_LEVELS[word] for word in (*spellings, *_SIGN.findall(rating)) if word in _LEVELS), None)


@lru_cache(maxsize=10_000)
def is_only_a_rating(label: str) -> bool:
    """Such as `High severity` or `P1 Badge`, but not `Error handling`."""
    words = _WORD.findall(_JOINED.sub(r"\1", label.lower()))
    others = [word for word in words if level_of(word) is None]
    return level_of(label) is not None and _BESIDE_A_RATING.issuperset(others)


def rank_of(level: SeverityLevel | None) -> int:
    """The most severe is first. One with no rating comes after the medium ones."""
    return ("critical", "high", "medium", None, "low").index(level)
