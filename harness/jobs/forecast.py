"""What will my repository cost a month, and which design should I ship?"""

from collections import Counter as Tallies
from collections.abc import Sequence
from decimal import Decimal
from functools import cache
from itertools import product
from math import isfinite
from pathlib import Path

from msgspec import Struct, structs

from harness.formats.text import plural
from harness.formats.times import read_time
from harness.inputs.excludes import Excludes
from harness.inputs.history import History
from harness.jobs.bot import Bot, load, pick, price_notes, require_fit, require_prices
from harness.jobs.progress import Event, Progress, quiet
from harness.jobs.sizes import Sized, measure
from harness.prices.endpoints import other_lifetime
from harness.records.assumptions import Point
from harness.records.cores import spread
from harness.records.errors import HarnessError
from harness.records.money import decimal
from harness.records.prompt import Change
from harness.records.setup import Setup
from harness.review.modes import MODES
from harness.review.series import SERIES
from harness.scoring.intervals import percentile
from harness.simulation.months import Pace, pace, swing
from harness.simulation.play import Design
from harness.simulation.size_rule import SizeRule, best_rule
from harness.simulation.traffic import UNIT, Arrival, Trace, largest_diff, trace
from harness.simulation.verdict import Ranking, Upset, find_upset, rank
from harness.tokens.counter import counter_for

DEFAULT_LAST = 500
_UPSET_CHANGES = 1000  # the most recent, on which the winner is tried at the edges of the assumptions
_SHARE_CALLS = 5_000
_MICRO = Decimal("1e-6")


class Monthly(Struct, frozen=True):
    low: Decimal | None = None
    mid: Decimal | None = None
    high: Decimal | None = None


class Projection(Struct, frozen=True):
    design: Design
    total: Decimal  # the window at the middle sizes, with every read that the rules allow
    expected: Decimal  # the same at the middle hit rate
    per_month: Monthly
    median: tuple[Decimal, float]  # one review's dollars and seconds
    p95: tuple[Decimal, float]
    costs: Sequence[int]  # of each reviewed change's review, in traffic.UNIT


class Forecast(Struct, frozen=True, kw_only=True):
    source: str
    planned: bool  # the changes come from a traffic plan
    prices: str
    setups: list[Setup]  # one for each model, then the same with the other cache lifetime
    models: int
    changes: list[Sized]
    reviewed: list[Sized]  # those with something left to review
    too_large: list[Sized]
    below_cache_minimum: int
    pace: Pace
    changes_per_month: float | None
    projections: dict[Design, Projection]  # cheapest first
    ranking: Ranking | None
    upset: Upset | None
    rule: SizeRule | None
    rule_saves: Decimal | None  # over the window, against the winner
    skipped_cost: Decimal | None  # what reviewing the excluded files would add to the winner's window
    paths: list[tuple[str, Decimal]]  # the dearest under the winner, over the window
    notes: list[str]
    exit_code: int = 0

    def monthly(self, window: Decimal) -> Decimal | None:
        return _monthly(window, self.changes_per_month, len(self.changes))


def forecast(
    path: str | Path = ".",
    bot: Bot = Bot(),
    *,
    models: Sequence[str] = (),
    mode: str = "all",
    series: str = "all",
    last: int | None = None,
    since: str | None = None,
    exclude: Sequence[str] = (),
    default_excludes: bool = True,
    changes_per_month: float | None = None,
    out: str | Path = "runs",
    progress: Progress = quiet,
) -> Forecast:
    """Play every design over a history, offline. With neither `last` nor `since`, the last 500 changes."""
    modes, schedules = pick("mode", mode, MODES), pick("series", series, SERIES)
    if last is not None and last < 1:
        raise HarnessError("--last must be 1 or more.")
    if changes_per_month is not None and not (isfinite(changes_per_month) and 0 < changes_per_month <= 1e9):
        raise HarnessError("--changes-per-month must be above 0 and at most 1,000,000,000.")
    try:
        start = None if since is None else read_time(since)
    except ValueError as error:
        raise HarnessError(f"--since {since!r} {error}.") from error
    loaded = load(bot, out=Path(out))
    setups = loaded.setups(models)
    for setup, name in product(setups, modes):
        require_prices(setup)
        require_fit(setup, name, Change("", 1, 1), "Even with an empty diff")
    last = DEFAULT_LAST if last is None and since is None else last
    history = History(path, Excludes(exclude, defaults=default_excludes), last, start)
    counters = list(dict.fromkeys(counter_for(e.model) for s in setups for e in (s.reviewer, s.librarian)))
    changes = measure(history, counters, last, progress)
    reviewed = [change for change in changes if change.tokens[0]]
    if not reviewed:
        raise HarnessError(
            f"{history.name}: none of the window's {plural(len(changes), 'change')} has anything to review. "
            "Widen it with --last or --since, or exclude less."
        )

    count = len(setups)
    designs = [
        Design(name, schedule, index) for index, name, schedule in product(range(count), modes, schedules)
    ]
    for index, setup in enumerate(setups[:count]):
        if other := other_lifetime(setup.reviewer):
            designs += [
                d._replace(setup=len(setups)) for d in designs if d.setup == index and MODES[d.mode].marks
            ]
            setups.append(structs.replace(setup, reviewer=other))
    columns = [[counters.index(counter_for(e.model)) for e in (s.reviewer, s.librarian)] for s in setups]
    model = _Model(setups, columns, changes, reviewed, changes_per_month)
    projections = {}
    worth_it = len(reviewed) * len(designs) > _SHARE_CALLS
    for projection in spread(model.project, designs, worth_it=worth_it):
        projections[projection.design] = projection
        progress(Event("step", "Simulating designs", len(projections), len(designs)))
    projections = dict(sorted(projections.items(), key=lambda item: (item[1].expected, item[1].median[1])))

    # Each design competes at its better cache lifetime.
    contenders: dict[tuple[str, str, str], Projection] = {}
    for design, projection in projections.items():
        contenders.setdefault(
            (design.mode, design.series, setups[design.setup].reviewer.model.name), projection
        )
    ranking = rank({p.design: (p.expected, p.median[1]) for p in contenders.values()})
    winner = projections[ranking.winner] if ranking else None
    shortlist = (ranking.winner, *ranking.rivals) if ranking else ()
    rule = best_rule([change.tokens[0] for change in reviewed], {d: projections[d].costs for d in shortlist})
    saves = winner.expected - model.under_rule(rule) if winner and rule else None
    kit, minimum = setups[0].kit, setups[0].reviewer.model.cache.minimum
    before_diff = sum(segment.tokens for segment in kit.opening) + kit.wrapper_tokens
    return Forecast(
        source=history.name,
        planned=history.planned,
        prices=loaded.book.version,
        setups=setups,
        models=count,
        changes=changes,
        reviewed=reviewed,
        too_large=model.too_large(),
        below_cache_minimum=sum(before_diff + change.tokens[0] < minimum for change in reviewed),
        pace=model.pace,
        changes_per_month=model.per_month,
        projections=projections,
        ranking=ranking,
        upset=model.upset(ranking) if ranking else None,
        rule=rule if saves and saves > 0 else None,
        rule_saves=saves if saves and saves > 0 else None,
        skipped_cost=model.skipped_cost(winner) if winner else None,
        paths=model.dearest_paths(winner) if winner else [],
        notes=history.notes + price_notes(setups[:count], loaded.book.version, loaded.book.checked),
    )


def _monthly(window: Decimal, per_month: float | None, changes: int) -> Decimal | None:
    return None if per_month is None else (window * decimal(per_month) / changes).quantize(_MICRO)


class _Model:
    """The window's changes, ready to be played by any design."""

    def __init__(
        self,
        setups: list[Setup],
        columns: list[list[int]],
        changes: list[Sized],
        reviewed: list[Sized],
        per_month: float | None,
    ) -> None:
        self._setups, self._columns, self._changes, self._reviewed = setups, columns, changes, reviewed
        self._assume = setups[0].assume
        self._times = [change.time for change in reviewed]
        self.pace = pace([change.time for change in changes])
        self.per_month = per_month or self.pace.per_month

    def _trace(
        self, design: Design, point: Point, changes: Sequence[Sized], *, skipped: bool = False
    ) -> Trace:
        own, librarian = self._columns[design.setup]
        arrivals = [
            Arrival(
                c.time,
                c.tokens[own] + skipped * c.skipped[own],
                c.tokens[librarian] + skipped * c.skipped[librarian],
            )
            for c in changes
        ]
        return trace(self._setups[design.setup], design, point, arrivals)

    def project(self, design: Design) -> Projection:
        middle = self._assume.middle
        played = self._trace(design, middle, self._reviewed)
        expected = played.total(middle)
        ends = [expected]
        if self.per_month is not None:
            points = (self._assume.extreme(dear=dear) for dear in (False, True))
            ends += [self._trace(design, point, self._reviewed).total(point) for point in points]
        quiet_month, busy_month = map(decimal, swing(self._times, played.costs, self.pace.months))
        windows = min(ends) * quiet_month, expected, max(ends) * busy_month
        median, p95 = (
            (
                played.costs[percentile(played.costs, share)] * UNIT,
                round(played.seconds[percentile(played.seconds, share)], 3),
            )
            for share in (0.5, 0.95)
        )
        per_month = Monthly(*(_monthly(window, self.per_month, len(self._changes)) for window in windows))
        return Projection(
            design, played.total(middle.but(hit_rate=1)), expected, per_month, median, p95, played.costs
        )

    def upset(self, ranking: Ranking) -> Upset | None:
        @cache
        def played(design: Design, point: Point) -> Trace:
            return self._trace(design, point, self._reviewed[-_UPSET_CHANGES:])

        def cost(design: Design, point: Point) -> Decimal:
            return played(design, point.but(hit_rate=1)).total(point)

        return find_upset(ranking.winner, ranking.rivals, self._assume, self._assume.middle, cost)

    def under_rule(self, rule: SizeRule) -> Decimal:
        """Played again, since each design's cache now sees only its own changes."""
        middle = self._assume.middle
        small = [change for change in self._reviewed if change.tokens[0] < rule.tokens]
        large = [change for change in self._reviewed if change.tokens[0] >= rule.tokens]
        return self._trace(rule.under, middle, small).total(middle) + self._trace(
            rule.above, middle, large
        ).total(middle)

    def skipped_cost(self, winner: Projection) -> Decimal:
        if not any(change.skipped[0] for change in self._changes):
            return Decimal(0)
        middle = self._assume.middle
        changes = [change for change in self._changes if change.tokens[0] or change.skipped[0]]
        return self._trace(winner.design, middle, changes, skipped=True).total(middle) - winner.expected

    def too_large(self) -> list[Sized]:
        limits = [
            limit
            for setup, columns in zip(self._setups, self._columns, strict=True)
            for limit in zip(columns, largest_diff(setup, self._assume.middle), strict=True)
        ]
        smallest = min(most for _, most in limits)
        large = (change for change in self._reviewed if max(change.tokens) > smallest)
        return [change for change in large if any(change.tokens[column] > most for column, most in limits)]

    def dearest_paths(self, winner: Projection) -> list[tuple[str, Decimal]]:
        """A change's cost is shared among its files by their size."""
        units: Tallies[str] = Tallies()
        for change, cost in zip(self._reviewed, winner.costs, strict=True):
            whole = sum(size for _, size in change.paths)
            for path, size in change.paths:
                units[path] += cost * size // whole
        reviews = decimal(self._assume.middle.reviews_per_change)
        return [(path, cost * UNIT * reviews) for path, cost in units.most_common(10)]
