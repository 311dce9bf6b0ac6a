"""What levers would have saved on a log: the replay's tokens, priced, with a range."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import reduce
from itertools import chain, product
from typing import NamedTuple

from harness.billing.switching import is_worth_a_switch
from harness.commands.advise.counts import Bill, bills
from harness.commands.advise.effects import LeverEffect
from harness.commands.advise.levers import ON_LOG, effect_on
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.outlook import Outlook
from harness.commands.advise.overlong import Overlong, find_overlong
from harness.commands.advise.re_reviews import ReReviews
from harness.commands.advise.replay_pass import ReplayPass
from harness.commands.advise.runs_of_turns import STEADY_SECONDS
from harness.core.money import ZERO, decimal
from harness.levers.saving import LeverPlan, Saving
from harness.levers.table import LEVERS, Lever, scope_of
from harness.prices.book import Book
from harness.support.stats import ratio_interval
from harness.support.workers import spread

SCOPES = 12  # the most expensive agents get advice of their own
_UNIT = Decimal("1e-9")  # of estimates, which no rate makes exact
_TOKENIZER_ERROR = Decimal("0.1")  # how far one text's ratio between two tokenizers strays from the usual
_FAR_OFF = Decimal("0.15")
_WORTH_WORKERS, _RUN_COST = 30_000, 12  # in calls; a run's first turn goes through the cache model
_FOR_EACH_ROLE = sorted(name for name, kind in LEVERS.items() if kind.planned == "for each role")

_OUTLOOKS: tuple[Outlook, ...] = ("likely", "worst", "best")

Levers = tuple[Lever, ...]


class ReplayFit(NamedTuple):
    """The input cost that the rules alone predict for the traffic as it was, beside the observed."""

    observed: Decimal
    predicted: Decimal
    calls: int  # whose read was predicted, and not taken from the log
    exact: int

    def plus(self, other: "ReplayFit") -> "ReplayFit":
        dollars = self.observed + other.observed, self.predicted + other.predicted
        return ReplayFit(*dollars, self.calls + other.calls, self.exact + other.exact)

    @property
    def error(self) -> Decimal | None:
        return self.predicted / self.observed - 1 if self.observed and self.calls else None

    @property
    def is_far_off(self) -> bool:
        """Then something that no rule knows of decides what is read, and may be worth fixing."""
        return abs(self.error or ZERO) > _FAR_OFF

    @property
    def exact_share(self) -> float | None:
        return self.exact / self.calls if self.calls else None


class Gain(NamedTuple):
    """One role's part in a trial."""

    outlooks: tuple[Decimal, ...]  # the likely one first
    hidden: Decimal  # what the log does not show, which moves one end of the range
    margin: Decimal


_NO_GAIN = Gain((ZERO,) * len(_OUTLOOKS), ZERO, ZERO)


class LeverTrial(NamedTuple):
    gains: dict[str | None, Gain]
    applied: set[Lever]


class Savings:
    def __init__(
        self,
        replay: LogReplay,
        book: Book,
        months: Decimal | None,
        re_reviews: ReReviews,
        *,
        sampled: bool = False,
    ) -> None:
        """`months` is how many the log's bill would pay for. `sampled`: a long log may be played in part."""
        self._parts = replay.sample() if sampled else [replay]
        self.calls_played = sum(part.calls for part in self._parts)
        self.replay, self.book, self._months = replay, book, months
        self.re_reviews = re_reviews
        self._skipped: dict[tuple[Levers, Outlook], set[str]] = {}
        self._roles = [group.role for group in replay.groups]
        self.today = bills(replay.observed, self._roles)
        self.fits = _fits(replay)
        self.fit = reduce(ReplayFit.plus, self.fits.values(), ReplayFit(ZERO, ZERO, 0, 0))
        self._error, self._late_misses = abs(self.fit.error or ZERO), _late_miss_rate(replay)
        self._trials: dict[Levers, LeverTrial] = {}
        self._overlong: dict[Levers, Overlong | None] = {}
        named = sorted(filter(None, self.today), key=lambda role: self.today[role].cost, reverse=True)
        self.scopes = named[:SCOPES] if len(self.today) > 1 else []

    @property
    def is_sampled(self) -> bool:
        return self.calls_played < self.replay.calls

    def effects(self, levers: Levers) -> list[LeverEffect]:
        """On each group."""
        return self._effects_on(self.replay, levers)

    def _effects_on(self, replay: LogReplay, levers: Levers) -> list[LeverEffect]:
        active = [lever for lever in levers if not lever.kind.skips_reviews or self.skipped((lever,), "best")]
        return [effect_on(group, active, self.book) for group in replay.groups]

    def skipped(self, levers: Levers, outlook: Outlook = "likely") -> set[str]:
        """The reviews that would not be made."""
        key = tuple(lever for lever in levers if lever.kind.skips_reviews), outlook
        if key not in self._skipped:
            self._skipped[key] = self.re_reviews.skipped(*key)
        return self._skipped[key]

    def overlong(self, levers: Levers) -> Overlong | None:
        """The calls that would be rejected, and so save nothing that can be had."""
        if levers not in self._overlong:
            self._overlong[levers] = find_overlong(self.replay, self.effects(levers))
        return self._overlong[levers]

    def a_month(self, amount: Decimal) -> Decimal | None:
        return self._months and (amount / self._months).quantize(_UNIT)

    def prepare(self, wanted: Iterable[Levers]) -> None:
        """Play these on every core."""
        missing = [levers for levers in dict.fromkeys(wanted) if levers not in self._trials]
        large = self.calls_played + _RUN_COST * sum(len(part.runs) for part in self._parts) > _WORTH_WORKERS
        self._trials.update(zip(missing, list(spread(self._try, missing, worth_it=large)), strict=True))

    def trial(self, levers: Levers) -> LeverTrial:
        if levers not in self._trials:
            self._trials[levers] = self._try(levers)
        return self._trials[levers]

    def of(self, levers: Levers) -> Saving:
        return self._saving(self.trial(levers).gains.values())

    def share_of(self, levers: Levers, role: str | None) -> Saving:
        """What one role gains when they are pulled for all."""
        return self._saving([self.trial(levers).gains[role]])

    def for_role(self, lever: Lever, role: str) -> Saving:
        """When it is pulled for that role alone."""
        if self.needs_own_trial(lever, role):
            return self.of((scoped(lever, role),))
        return self.share_of((lever,), role)

    def needs_own_trial(self, lever: Lever, role: str) -> bool:
        return ON_LOG[lever.name].moves_shared and self.replay.sharing_with({role}) != {role}

    def _saving(self, gains: Iterable[Gain]) -> Saving:
        gains = list(gains)
        totals = [sum(outlook, ZERO) for outlook in zip(*(gain.outlooks for gain in gains), strict=True)]
        amount = totals[0] if totals else ZERO
        hidden, margin = sum((g.hidden for g in gains), ZERO), sum((g.margin for g in gains), ZERO)
        low = min(totals, default=ZERO) + min(hidden, ZERO) - margin.quantize(_UNIT)
        high = max(totals, default=ZERO) + max(hidden, ZERO) + margin.quantize(_UNIT)
        return Saving(amount, low, high, self.a_month(amount))

    def _try(self, levers: Levers) -> LeverTrial:
        if not self.is_sampled:
            return self._try_on(self.replay, levers)
        effects, trials = self.effects(levers), [self._try_on(part, levers) for part in self._parts]
        costs = [bills(part.observed, [group.role for group in part.groups]) for part in self._parts]
        touched = {role for role, effect in zip(self._roles, effects, strict=True) if effect.applied}
        gains = {
            role: _scaled(
                [trial.gains.get(role, _NO_GAIN) for trial in trials],
                [cost[role].cost for cost in costs],
                bill.cost,
                is_touched=role in touched,
            )
            for role, bill in self.today.items()
        }
        return LeverTrial(gains, {lever for effect in effects for lever in effect.applied})

    def _try_on(self, replay: LogReplay, levers: Levers) -> LeverTrial:
        effects = self._effects_on(replay, levers)
        roles = [group.role for group in replay.groups]
        priced = [bills(played.sums, roles) for played in self._passes(replay, levers, effects)]
        applied = {lever for effect in effects for lever in effect.applied}
        retokenized = {role for role, effect in zip(roles, effects, strict=True) if effect.factor != 1}
        passes_on_less = len(self.today) > 1 and any(ON_LOG[one.name].shortens_answers for one in applied)
        gains = {}
        for role, before in bills(replay.observed, roles).items():
            after = priced[0][role]
            margin = self._margin(applied, before, after)
            margin += _TOKENIZER_ERROR * after.cost * (role in retokenized)
            hidden = before.hidden - after.hidden + (before.passed_on - after.passed_on) * passes_on_less
            gains[role] = Gain(tuple(before.cost - one[role].cost for one in priced), hidden, margin)
        return LeverTrial(gains, applied)

    def _passes(self, replay: LogReplay, levers: Levers, effects: Sequence[LeverEffect]) -> list[ReplayPass]:
        """One for each outlook. The likely one stands for any that would not differ from it."""
        skipped = self.skipped(levers)
        passes = [likely := replay.play(effects, "likely", skipped)]
        for outlook in _OUTLOOKS[1:]:
            own = self.skipped(levers, outlook)
            differs = outlook in likely.doubts.others or own != skipped
            passes.append(replay.play(effects, outlook, own) if differs else likely)
        return passes

    def _margin(self, levers: set[Lever], before: Bill, after: Bill) -> Decimal:
        """The rules' error on this log, on the input that the levers save and on the reads that they move."""
        rows = [ON_LOG[lever.name] for lever in levers]
        if all(row.only_rates for row in rows):
            return ZERO
        moved = abs(before.at_stake - after.at_stake) if all(one.keeps_answers for one in levers) else ZERO
        # Entries are lost early far more often after a pause, and those are the reads that a lifetime buys.
        gained_late = any(row.buys_late_reads for row in rows) and after.at_stake > before.at_stake
        on_reads = max(self._error, self._late_misses) if gained_late else self._error
        return min(self._error, Decimal("0.5")) * abs(before.input - after.input) + on_reads * moved

    def best_plan(self, levers: Sequence[Lever]) -> LeverPlan:
        """Of these whole-bot levers, the combination that surely saves most, with a scope where it must."""
        by_name = [[(), *((lever,) for lever in levers if lever.name == name)] for name in _FOR_EACH_ROLE]
        options: list[Levers] = [tuple(chain(*choice)) for choice in product(*by_name)]
        self.prepare(options)
        best = self._surest([*options, self._for_each_role(options)])
        for lever in (lever for lever in levers if lever.kind.planned == "for the whole bot"):
            added = [(*option, lever) for option in dict.fromkeys([best, ()])]
            best = self._surest([best, *(one for one in added if self.of(one).low > self.of(best).low)])
        return LeverPlan(list(best), self.of(best))

    def _surest(self, options: Sequence[Levers]) -> Levers:
        sure = {levers: self.of(levers).amount for levers in options if levers and self.of(levers).low > 0}
        return _simplest(sure, sum((bill.cost for bill in self.today.values()), ZERO))

    def _for_each_role(self, options: Sequence[Levers]) -> Levers:
        chosen: list[Lever] = []
        for role in self.scopes:
            sure = [levers for levers in options if levers and self.share_of(levers, role).low > 0]
            best = _simplest({one: self.share_of(one, role).amount for one in sure}, self.today[role].cost)
            chosen += [scoped(lever, role) for lever in best]
        plan = tuple(chosen)
        for name in _FOR_EACH_ROLE:
            if len(values := {lever.value for lever in plan if lever.name == name}) == 1:
                whole = (Lever(name, values.pop()), *(lever for lever in plan if lever.name != name))
                plan = whole if self.of(whole).amount >= self.of(plan).amount else plan
        return tuple(sorted(plan, key=lambda lever: lever.name))


def _simplest(amounts: Mapping[Levers, Decimal], bill: Decimal) -> Levers:
    """The fewest changes that save about as much as any: one more must be worth making."""
    most = max(amounts.values(), default=ZERO)
    near = [levers for levers, amount in amounts.items() if not is_worth_a_switch(most - amount, bill)]
    return min(
        near, key=lambda some: (len({(one.name, one.value) for one in some}), -amounts[some]), default=()
    )


def _scaled(gains: Sequence[Gain], costs: Sequence[Decimal], whole: Decimal, *, is_touched: bool) -> Gain:
    """From stretches that cost so much to the whole log. The 95% interval of the sample joins the margin."""
    share = ratio_interval([float(gain.outlooks[0]) for gain in gains], list(map(float, costs)))
    if share is None:  # the sample lacks this role
        return _NO_GAIN._replace(margin=whole * is_touched)

    def total(amounts: Iterable[Decimal]) -> Decimal:
        return (sum(amounts, ZERO) * whole / sum(costs)).quantize(_UNIT)

    return Gain(
        tuple(map(total, zip(*(gain.outlooks for gain in gains), strict=True))),
        total(gain.hidden for gain in gains),
        total(gain.margin for gain in gains) + whole * decimal(round((share.high or 0) - share.mean, 9)),
    )


def scoped(lever: Lever, role: str) -> Lever:
    return Lever(lever.name, lever.value, scope_of([role]))


def _fits(replay: LogReplay) -> dict[str, ReplayFit]:
    """By model, the most expensive first."""
    names = [group.model.name for group in replay.groups]
    calls, exact = dict.fromkeys(names, 0), dict.fromkeys(names, 0)
    for run in replay.runs:
        if run.conversation.simulated:
            name, predicted = names[run.group], not run.is_given
            calls[name] += len(run.turns) - 1 + predicted
            exact[name] += sum([turn.hit == 1 for turn in run.turns[1:]])
            exact[name] += predicted and run.turns[0].read == run.predicted_read(
                replay.today[run.number].allowed
            )
    observed, predicted_by = bills(replay.observed, names), bills(replay.predicted, names)
    fits = {
        name: ReplayFit(observed[name].input, predicted_by[name].input, calls[name], exact[name])
        for name in calls
    }
    return dict(sorted(fits.items(), key=lambda pair: pair[1].observed, reverse=True))


def _late_miss_rate(replay: LogReplay) -> Decimal:
    """The share of the tokens that should have been read after a pause, and were not."""
    allowed = missed = 0
    for run in replay.runs:
        today = replay.today[run.number]
        if run.opening == "later" and today.resumes and run.pause > STEADY_SECONDS:
            allowed += today.allowed
            missed += max(today.allowed - run.turns[0].read, 0)
    return decimal(missed / allowed) if missed else ZERO
