"""How much a variant keeps, and how sure that is.

Each change gives two numbers: how many of the reference's findings the variant made, and how many today's bot
made. `kept` is the ratio of their sums, and its bounds come from a paired t interval with the change as the
unit. The spread that a sample shows can mislead: a variant that drops one review in seven may drop none of
twelve, and look perfectly steady. So the variance is at least what it would be if the allowed share of whole
reviews were lost. Lost reviews also skew the sample, which makes a plain t bound too bold, so the bound on
the side of the long tail is moved out by Johnson's correction. `python -m benchmarks verdicts` measures how
often all this errs.
"""

from collections.abc import Sequence
from math import ceil, sqrt
from statistics import NormalDist, fmean
from typing import Literal, NamedTuple

from harness.support.stats import t_quantile

KeptVerdict = Literal["keeps", "loses", "undecided"]

DEFAULT_MAX_LOSS = 0.15
_PLANNED_ERROR, _OTHER_ERROR = 0.04, 0.01
_STOP_ERROR, _STOP_CHANGES = 0.001, 20
_LEAST_LOSS = 0.01  # with no floor at all, two equal reviews would prove that nothing is ever lost
_MOST_CHANGES = 100_000
_POWER = 0.75


def allowed_error(variants: int, unplanned_looks: int = 0) -> float:
    """Each look at the result is a chance to pass by luck, so all the looks and variants share 5%."""
    return (_OTHER_ERROR / 2**unplanned_looks if unplanned_looks else _PLANNED_ERROR) / max(variants, 1)


class Kept(NamedTuple):
    share: float
    spread: float  # of one change, as a share of what today's bot matches in the mean one
    skew: float
    changes: int
    max_loss: float

    def bounds(self, error: float) -> tuple[float, float] | None:
        """Each is one-sided. One change gives none."""
        if self.changes < 2:
            return None
        t, root = t_quantile(error, self.changes - 1), sqrt(self.changes)
        shift = self.skew * (2 * t * t + 1) / (6 * root)
        down, up = ((t + max(side * shift, 0)) * self.spread / root for side in (-1, 1))
        return max(self.share - down, 0), self.share + up

    def verdict(self, error: float) -> KeptVerdict:
        if bounds := self.bounds(error):
            if bounds[0] >= 1 - self.max_loss:
                return "keeps"
            if bounds[1] < 1 - self.max_loss:
                return "loses"
        return "undecided"

    @property
    def is_hopeless(self) -> bool:
        """So sure to lose that more reviews would be a waste."""
        return self.changes >= _STOP_CHANGES and self.verdict(_STOP_ERROR) == "loses"

    def changes_needed(self, error: float) -> int | None:
        """About how many in all would decide it, if it goes on as it has. None if it is at the margin."""
        needed = self._changes_to_show(abs(self.share - (1 - self.max_loss)), error, 0.5)
        if needed is None:
            return None
        needed = max(needed, self.changes + 1)
        while self._replace(changes=needed).verdict(error) == "undecided":
            needed += needed // 20 + 1
        return needed

    def changes_for_an_equal(self, error: float) -> int | None:
        """About how many a variant that is as good as today's needs, to pass three times in four."""
        return self._changes_to_show(self.max_loss, error, _POWER)

    def _changes_to_show(self, gap: float, error: float, power: float) -> int | None:
        sure, likely = (NormalDist().inv_cdf(chance) for chance in (1 - error, power))
        if gap * sqrt(_MOST_CHANGES) <= (sure + likely) * self.spread:
            return None
        return ceil(((sure + likely) * self.spread / gap) ** 2 + sure**2 / 2)  # the last term turns z into t


def kept(variant: Sequence[float], today: Sequence[float], max_loss: float) -> Kept | None:
    """From the matches with the reference in each change. None if today's bot has none."""
    if not any(today):
        return None
    share, count = sum(variant) / sum(today), len(today)
    residuals = [v - share * t for v, t in zip(variant, today, strict=True)]
    seen = sum(r * r for r in residuals) / max(count - 1, 1)
    loss = max(max_loss, _LEAST_LOSS)
    floor = loss * (1 - loss) * fmean([t * t for t in today])
    spread = sqrt(max(seen, floor))
    return Kept(
        share, spread / fmean(today), fmean([r * r * r for r in residuals]) / spread**3, count, max_loss
    )


def surely_positive(values: Sequence[float]) -> bool:
    """Whether their mean is above zero, with 95% confidence."""
    if len(values) < 2:
        return False
    mean = fmean(values)
    variance = sum((value - mean) ** 2 for value in values) / (len(values) - 1)
    return mean > t_quantile(0.05, len(values) - 1) * sqrt(variance / len(values))
