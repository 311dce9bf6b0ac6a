"""How much a variant keeps, and its bounds at a given chance of error.

Each change gives two numbers: how many of the reference's findings the variant made, and how many today's bot
made. `kept` is the ratio of their sums, and its bounds come from a paired t interval with the change as the
unit. The spread that a sample shows can mislead: a variant that drops one review in seven may drop none of
twelve, and look perfectly steady. So the variance is at least what it would be if the allowed share of whole
reviews were lost. Lost reviews also skew the sample, which makes a plain t bound too bold, so the bound on
the side of the long tail is moved out by Johnson's correction. `python -m benchmarks verdicts` measures how
often all this errs.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean
from typing import NamedTuple

from harness.support.stats import t_quantile

LEAST_LOSS = 0.01  # with no floor at all, two equal reviews would prove that nothing is ever lost


class Kept(NamedTuple):
    share: float
    spread: float  # of one change, as a share of what today's bot matches in the mean one
    skew: float
    changes: int

    def bounds(self, error: float) -> tuple[float, float] | None:
        """Each is one-sided. One change gives none."""
        if self.changes < 2:
            return None
        t, root = t_quantile(error, self.changes - 1), sqrt(self.changes)
        shift = self.skew * (2 * t * t + 1) / (6 * root)
        down, up = ((t + max(side * shift, 0)) * self.spread / root for side in (-1, 1))
        return max(self.share - down, 0), self.share + up


def kept(variant: Sequence[float], today: Sequence[float], max_loss: float) -> Kept | None:
    """From the matches with the reference in each change. None if today's bot has none."""
    if not any(today):
        return None
    share, count = sum(variant) / sum(today), len(today)
    residuals = [v - share * t for v, t in zip(variant, today, strict=True)]
    seen = sum(r * r for r in residuals) / max(count - 1, 1)
    loss = max(max_loss, LEAST_LOSS)
    floor = loss * (1 - loss) * fmean([t * t for t in today])
    spread = sqrt(max(seen, floor))
    return Kept(share, spread / fmean(today), fmean([r * r * r for r in residuals]) / spread**3, count)


def surely_positive(values: Sequence[float]) -> bool:
    """Whether their mean is above zero, with 95% confidence."""
    if len(values) < 2:
        return False
    mean = fmean(values)
    variance = sum((value - mean) ** 2 for value in values) / (len(values) - 1)
    return mean > t_quantile(0.05, len(values) - 1) * sqrt(variance / len(values))
