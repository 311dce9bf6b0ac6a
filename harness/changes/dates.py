"""A history's dates, with those that cannot be right replaced by a neighbour's."""

import time
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

from harness.changes.pace import LONE
from harness.support.times import DAY, WEEK


def runs_backwards(times: Sequence[float], *, usually: bool) -> bool:
    """Whether the newest comes first."""
    lean = sum((one > following) - (one < following) for one, following in pairwise(times))
    return lean > 0 if lean else usually


def mend(times: Sequence[float], *, commits: bool) -> list[float]:
    """`times` are oldest first. One that is over a week out of order takes the date before it.

    Rows and files, unlike commits, need be in no order and may lie in the future. They are mended only
    if all but one in a hundred are in order.
    """
    trusted = _longest_ascent(times)
    if not commits and (len(times) < 20 or len(times) - len(trusted) > max(len(times) // 100, 1)):
        return list(times)
    if commits:  # nothing follows the newest to show that it is out of order, but the clock can
        past = bisect_right(trusted, time.time() + DAY, key=times.__getitem__)
        if past and len(trusted) - past <= LONE:
            trusted = trusted[:past]
    mended = list(times)
    for before, after in pairwise([-1, *trusted, len(times)]):
        for place in range(before + 1, after):
            earliest = times[before if before >= 0 else after]
            latest = times[after if after < len(times) else before]
            if not earliest - WEEK <= times[place] <= latest + WEEK:
                mended[place] = earliest
    return mended


def _longest_ascent(times: Sequence[float]) -> Sequence[int]:
    """The places of the most dates that are in order, by patience sorting."""
    if all(one <= following for one, following in pairwise(times)):
        return range(len(times))
    ends: list[int] = []  # for each length, where the ascent with the earliest last date ends
    previous = []
    for place, value in enumerate(times):
        length = bisect_right(ends, value, key=times.__getitem__)
        previous.append(ends[length - 1] if length else -1)
        ends[length : length + 1] = [place]
    ascent = [ends[-1]]
    while previous[ascent[-1]] >= 0:
        ascent.append(previous[ascent[-1]])
    return ascent[::-1]
