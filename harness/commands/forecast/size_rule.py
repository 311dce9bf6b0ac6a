"""The best rule of the form "under N tokens use this design, from there on that one"."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, permutations
from typing import NamedTuple

from harness.bot.modes import Design


class SizeRule(NamedTuple):
    tokens: int
    under: Design
    above: Design


def best_rule(sizes: Sequence[int], costs: Mapping[Design, Sequence[int]]) -> SizeRule | None:
    """None when no rule beats the best single design."""
    order = sorted(range(len(sizes)), key=sizes.__getitem__)
    cuts = [place for place in range(1, len(order)) if sizes[order[place - 1]] < sizes[order[place]]]
    running = {
        design: list(accumulate((each[index] for index in order), initial=0))
        for design, each in costs.items()
    }
    best, rule = min((sums[-1] for sums in running.values()), default=0), None
    for under, above in permutations(running, 2) if cuts else ():
        small, large = running[under], running[above]
        cost, cut = min((small[cut] + large[-1] - large[cut], cut) for cut in cuts)
        if cost < best:
            best, rule = cost, SizeRule(sizes[order[cut]], under, above)
    return rule
