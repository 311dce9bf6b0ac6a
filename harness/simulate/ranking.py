"""Naming a winner, and finding out whether it still wins at the edges of the assumptions."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import product

from msgspec import Struct

from harness.billing.expected import Load, MissingRate, expected
from harness.bot.modes import MODES, Design
from harness.bot.series import SERIES
from harness.core.assumptions import CHEAP, DEAR, MIDDLE, OF_A_CHANGE, Assumptions, Band, BandEnd, Trial

_NEARLY = Decimal("1.005")
_CORNER_BANDS = 6  # each doubles the trials


class Upset(Struct, frozen=True):
    """Values inside the bands at which another design is cheaper than the winner."""

    rival: Design
    trial: Trial
    values: dict[str, float]  # in that trial, of the first role that is unsure of each


class Ranking(Struct, frozen=True):
    winner: Design
    runner_up: Design | None
    rivals: tuple[Design, ...]
    faithful: Design | None  # the best design that changes nothing for reviewers


def can_win(design: Design) -> bool:
    """The combined mode is a floor and the cold series a ceiling: neither is a design to ship."""
    return not MODES[design.mode].floor and not SERIES[design.series].cold


def rank(costs: Mapping[Design, tuple[Decimal, float]], unfit: Collection[Design] = ()) -> Ranking | None:
    """`costs` holds dollars and seconds. Of a mode's series that cost about the same, the quickest wins."""
    ordered = sorted((d for d in costs if not MODES[d.mode].floor and d not in unfit), key=costs.__getitem__)
    if not ordered:
        return None
    modes: dict[tuple[str, int], list[Design]] = {}
    for design in [design for design in ordered if can_win(design)] or ordered:
        modes.setdefault((design.mode, design.setup), []).append(design)
    near = ([d for d in series if costs[d][0] <= costs[series[0]][0] * _NEARLY] for series in modes.values())
    winner, *rivals = best = sorted(
        (min(series, key=lambda d: costs[d][1]) for series in near), key=costs.__getitem__
    )
    # Other series of the winner's own mode are its rivals only when nothing else ran.
    rivals = rivals or [design for design in ordered if design != winner and costs[design] >= costs[winner]]
    faithful = next((design for design in best if not MODES[design.mode].loses), None)
    return Ranking(winner, rivals[0] if rivals else None, tuple(rivals), faithful)


def unsure(assumptions: Iterable[Assumptions]) -> dict[str, Band]:
    """The bands that have a width and can change the order of designs."""
    bands: dict[str, Band] = {}
    for assume in assumptions:
        for name, band in assume.bands.items():
            if band.low != band.high and name not in OF_A_CHANGE:
                bands.setdefault(name, band)
    return bands


def values_in(trial: Trial, bands: Mapping[str, Band]) -> dict[str, float]:
    return {name: bands[name].at(choice) for name, choice in trial.items() if name in bands}


def find_upset(
    ranking: Ranking,
    bands: Mapping[str, Band],
    cost: Callable[[Design, Trial], Decimal],
    base: Trial = MIDDLE,
) -> Upset | None:
    """Try each assumption alone at each of its values, then every corner of those that matter most."""

    def closest(trial: Trial) -> tuple[Decimal, Design]:
        """The cheapest rival, and how much more it costs than the winner."""
        rival = min(ranking.rivals, key=lambda design: cost(design, {**base, **trial}))
        return cost(rival, {**base, **trial}) - cost(ranking.winner, {**base, **trial}), rival

    def upset(trial: Trial) -> Upset | None:
        margin, rival = closest(trial)
        if margin >= 0:
            return None
        for name in list(trial):  # keep only the values that the upset needs
            fewer = {other: end for other, end in trial.items() if other != name}
            if fewer and (found := closest(fewer))[0] < 0 and found[1] == rival:
                trial = fewer
        return Upset(rival, {**base, **trial}, values_in(trial, bands))

    if not ranking.rivals:
        return None
    ends: tuple[BandEnd, ...] = ("mid", "low", "high")
    alone = [
        {n: end} for n, band in bands.items() for end in ends if band.at(end) != band.at(base.get(n, "mid"))
    ]
    if found := next(filter(None, map(upset, alone)), None):
        return found
    weighty = sorted(bands, key=lambda name: min(closest({name: end})[0] for end in ends[1:]))[:_CORNER_BANDS]
    names = [name for name in bands if name in weighty]
    corners = (dict(zip(names, corner, strict=True)) for corner in product(ends[1:], repeat=len(names)))
    return next(filter(None, map(upset, corners)), None) if names else None


def telling_trials(
    designs: Sequence[Design],
    play: Callable[[Design, Trial], tuple[list[Load], float]],
    bands: Mapping[str, Band],
    unfit: Collection[Design] = (),
    base: Trial = MIDDLE,
) -> tuple[dict[str, Trial], dict[str, dict[str, float]]]:
    """By name, the trials that a run's report needs, and the values of all but the middle one."""

    def cost(design: Design, trial: Trial) -> Decimal:
        return expected(play(design, trial)[0], trial.get("hit_rate", "mid"))

    try:
        ranking = rank({design: (cost(design, base), play(design, base)[1]) for design in designs}, unfit)
        upset = ranking and find_upset(ranking, bands, cost, base)
    except MissingRate:
        upset = None
    trials = {"middle": base, "cheap": CHEAP, "dear": DEAR}
    values = {name: values_in(trials[name], bands) for name in ("cheap", "dear")}
    if upset:
        return trials | {"upset": upset.trial}, {"upset": upset.values} | values
    return trials, values
