"""The variables that a sweep can vary, and their ranges as users type them."""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from harness.core import limits
from harness.core.errors import HarnessError, choose

_STEPS = 13


class Variable(NamedTuple):
    usual: str  # the range when none is given
    least: float
    most: float
    whole: bool = True


VARIABLES = {
    "diff_tokens": Variable("100:100000", 1, 10**7),
    "reviewers": Variable("1:10", 1, limits.ROLES),
    "hit_rate": Variable("0:1:11", 0, 1, whole=False),
    "digest_tokens": Variable("200:8000", 1, 10**6),
    "output_tokens": Variable("100:4000", 1, 10**6),
    "gap_seconds": Variable("0:600", 0, 10**7, whole=False),
    "turns": Variable("1:40:14", 1, limits.TURNS),
    "tokens_per_turn": Variable("0:12000", 0, 10**6),
    "preamble_tokens": Variable("0:60000", 0, 10**6),
}


class Axis(NamedTuple):
    name: str
    values: list[float]

    @property
    def logarithmic(self) -> bool:
        return _spans_decades(self.values[0], self.values[-1])


def read_axes(vary: Sequence[str], usual: Sequence[str]) -> tuple[list[Axis], dict[str, float]]:
    """The one or two ranges, which are the `usual` ones if none is given, and the values held fixed."""
    given = [_axis(text) for text in vary]
    axes = [axis for axis in given if len(axis.values) > 1]
    held = {axis.name: axis.values[0] for axis in given if len(axis.values) == 1}
    axes = axes or [_axis(name) for name in usual if name not in held]
    if not 1 <= len(axes) <= 2 or len({axis.name for axis in given}) < len(given):
        raise HarnessError("--vary takes one or two ranges, and each variable once.")
    if prod(len(axis.values) for axis in axes) > limits.SWEEP_POINTS:
        raise HarnessError(f"The sweep is over the limit of {limits.SWEEP_POINTS:,} points. Use fewer steps.")
    return axes, held


def _spans_decades(low: float, high: float) -> bool:
    return low > 0 and high / low > 100


def _axis(text: str) -> Axis:
    typed, _, span = text.partition("=")
    name = typed.strip().lower().replace("-", "_")
    variable = choose("variable", name, VARIABLES)
    span = span or variable.usual
    try:
        numbers = [float(part) for part in re.split("[:,]", span)]
    except ValueError:
        numbers = []
    ends, steps = (numbers[:2], numbers[2:]) if ":" in span else (numbers, [])
    if not ends or len(steps) > 1 or not all(variable.least <= end <= variable.most for end in ends):
        raise HarnessError(
            f"--vary {text}: give numbers from {variable.least:g} to {variable.most:,.10g}, "
            f"as in {name}={variable.usual} or {name}=A,B,C."
        )
    if ":" in span and not steps and _spans_decades(*sorted(ends)):
        rounds = (digit * 10.0**power for power in range(-9, 8) for digit in (1, 2, 5))
        ends += [value for value in rounds if min(ends) < value < max(ends)]
    elif ":" in span:
        low, high = sorted(ends)
        count = (
            steps[0] if steps else high - low + 1 if variable.whole and high - low < 2 * _STEPS else _STEPS
        )
        if not 1 <= count <= limits.SWEEP_POINTS:
            raise HarnessError(f"--vary {text}: the limit is 1 to {limits.SWEEP_POINTS:,} steps.")
        shares = [step / max(int(count) - 1, 1) for step in range(int(count))]
        ends = [
            low * (high / low) ** s if _spans_decades(low, high) else low + (high - low) * s for s in shares
        ]
    return Axis(name, sorted({round(value) if variable.whole else round(value, 9) for value in ends}))
