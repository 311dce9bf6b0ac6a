"""What a simulation cannot know, as bands, and the trials that pick a value from each."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct, structs

BandEnd = Literal["low", "mid", "high"]
# By assumption: an end of each role's own band, or one value for all. Those not named take their middle.
Trial = Mapping[str, BandEnd | float]

MIDDLE: Trial = {}
# These belong to a whole change, not to a role, and multiply every design about alike.
OF_A_CHANGE = ("reviews_per_change", "re_review_share")
SUMMARY_TOKENS = 4000  # of a history that is compacted
DEFAULT_MAX_LOSS = 0.15  # the share of today's findings that a cheaper bot may lose
_MORE_IS_CHEAPER = ("hit_rate", "output_tokens_per_second")


class Band(NamedTuple):
    low: float
    mid: float
    high: float

    def at(self, choice: BandEnd | float) -> float:
        value: float = getattr(self, choice) if isinstance(choice, str) else choice
        return value


def exactly(value: float) -> Band:
    return Band(value, value, value)


class Assumptions(Struct, frozen=True):
    """The defaults are for a model that does not think, and whose cache always hits."""

    review_output_tokens: Band = Band(300, 800, 2500)
    digest_share: Band = Band(0.03, 0.06, 0.15)
    hit_rate: Band = exactly(1)
    first_token_seconds: Band = exactly(2)
    output_tokens_per_second: Band = exactly(50)
    gap_seconds: Band = exactly(0)
    turns: Band = exactly(1)
    tokens_per_turn: Band = exactly(0)
    preamble_tokens: Band = exactly(0)
    answer_tokens: Band = exactly(800)
    findings: Band = exactly(3)
    reviews_per_change: Band = exactly(1)
    re_review_share: Band = exactly(1)
    digest_min: int = 300
    digest_max: int = 4000
    cached_prefix_tokens: int = 0  # at the start of the preamble, with a cache breakpoint of their own
    warm_share: float = 0  # of reviews, which find those tokens cached by an earlier one
    stands_for: float = 1  # how many logged agents one role's sizes are the sum of, in a mean review
    turn_sizes: tuple[int, ...] = ()  # how uneven turns are: each size stands for an equal part of the growth
    measured: tuple[str, ...] = ()  # the names that were taken from real calls
    measured_in: str | None = None

    @property
    def bands(self) -> dict[str, Band]:
        return {name: value for name, value in structs.asdict(self).items() if isinstance(value, Band)}

    def value(self, name: str, trial: Trial) -> float:
        band: Band = getattr(self, name)
        return band.at(trial.get(name, "mid"))


CHEAP: Trial = {name: "high" if name in _MORE_IS_CHEAPER else "low" for name in Assumptions().bands}
DEAR: Trial = {name: "low" if name in _MORE_IS_CHEAPER else "high" for name in Assumptions().bands}
