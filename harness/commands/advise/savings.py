"""What levers would have saved on a log: the replay's tokens, priced, with a range."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import reduce
from itertools import chain, product
from typing import NamedTuple

from harness.commands.advise.counts import Bill, bills
from harness.commands.advise.effects import LeverEffect
from harness.commands.advise.levers import ON_LOG, effect_on
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.replay_pass import Outlook
from harness.commands.advise.runs_of_turns import STEADY_SECONDS
from harness.core.money import ZERO, decimal
from harness.levers.saving import LeverPlan, Saving
from harness.levers.table import LEVERS, Lever
from harness.prices.book import Book
from harness.support.workers import spread

SCOPES = 12  # the dearest agents get advice of their own
_UNIT = Decimal("1e-9")  # of estimates, which no rate makes exact
_TOKENIZER_ERROR = Decimal("0.1")  # how far one text's ratio between two tokenizers strays from the usual
_WORTH_WORKERS = 30_000  # calls
_FOR_EACH_ROLE = sorted(name for name, kind in LEVERS.items() if kind.planned == "for each role")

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
    def exact_share(self) -> float | None:
        return self.exact / self.calls if self.calls else None


class Gain(NamedTuple):
    """One role's part in a trial."""

    outlooks: tuple[Decimal, ...]  # the likely one first
    hidden: Decimal
    margin: Decimal


class LeverTrial(NamedTuple):
    gains: dict[str | None, Gain]
    applied: set[Lever]
    overlong: int


class Savings:
    def __init__(self, replay: LogReplay, book: Book, months: Decimal | None) -> None:
        """`months` is how long the log is, if long enough to say what a month costs."""
        self.replay, self.book, self._months = replay, book, months
        self._roles = [group.role for group in replay.groups]
        self.today = bills(replay.observed, self._roles)
        self.fits = _fits(replay)
        self.fit = reduce(ReplayFit.plus, self.fits.values(), ReplayFit(ZERO, ZERO, 0, 0))
        self._error, self._late_misses = abs(self.fit.error or ZERO), _late_miss_rate(replay)
        self._trials: dict[Levers, LeverTrial] = {}
        named = sorted(filter(None, self.today), key=lambda role: self.today[role].cost, reverse=True)
        self.scopes = named[:SCOPES] if len(self.today) > 1 else []

    def effects(self, levers: Levers) -> list[LeverEffect]:
        """On each group."""
        return [effect_on(group, levers, self.book) for group in self.replay.groups]

    def a_month(self, amount: Decimal) -> Decimal | None:
        return self._months and (amount / self._months).quantize(_UNIT)

    def prepare(self, wanted: Iterable[Levers]) -> None:
        """Play these on every core."""
        missing = [levers for levers in dict.fromkeys(wanted) if levers not in self._trials]
        large = sum(len(conversation.turns) for conversation in self.replay.conversations) > _WORTH_WORKERS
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
        effects = self.effects(levers)
        likely = self.replay.play(effects, "likely")
        others: list[Outlook] = ["worst", "best"]
        plays = [
            likely,
            *(self.replay.play(effects, outlook) for outlook in others if outlook in likely.doubts),
        ]
        priced = [bills(play.sums, self._roles) for play in plays]
        applied = {lever for effect in effects for lever in effect.applied}
        retokenized = {role for role, effect in zip(self._roles, effects, strict=True) if effect.factor != 1}
        gains = {}
        for role, before in self.today.items():
            after = priced[0][role]
            margin = self._margin(applied, before, after) + _TOKENIZER_ERROR * after.cost * (
                role in retokenized
            )
            outlooks = tuple(before.cost - one[role].cost for one in priced)
            gains[role] = Gain(outlooks, before.hidden - after.hidden, margin)
        return LeverTrial(gains, applied, likely.overlong)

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
        """At a tie, the earlier and simpler."""
        sure = [levers for levers in options if not levers or self.of(levers).low > 0]
        return max(sure, key=lambda levers: self.of(levers).amount, default=())

    def _for_each_role(self, options: Sequence[Levers]) -> Levers:
        chosen: list[Lever] = []
        for role in self.scopes:
            sure = [levers for levers in options if not levers or self.share_of(levers, role).low > 0]
            best = max(sure, key=lambda levers: self.share_of(levers, role).amount)
            chosen += [scoped(lever, role) for lever in best]
        plan = tuple(chosen)
        for name in _FOR_EACH_ROLE:
            if len(values := {lever.value for lever in plan if lever.name == name}) == 1:
                whole = (Lever(name, values.pop()), *(lever for lever in plan if lever.name != name))
                plan = whole if self.of(whole).amount >= self.of(plan).amount else plan
        return tuple(sorted(plan, key=lambda lever: lever.name))


def scoped(lever: Lever, scope: str) -> Lever:
    return Lever(lever.name, lever.value, scope)


def _fits(replay: LogReplay) -> dict[str, ReplayFit]:
    """By model, dearest first."""
    names = [group.model.name for group in replay.groups]
    calls, exact = dict.fromkeys(names, 0), dict.fromkeys(names, 0)
    for run in replay.runs:
        if run.conversation.simulated:
            name, predicted = names[run.group], not run.is_given
            calls[name] += len(run.turns) - 1 + predicted
            exact[name] += sum([turn.hit == 1 for turn in run.turns[1:]])
            exact[name] += predicted and run.turns[0].read == run.predicted
    observed, predicted_by = bills(replay.observed, names), bills(replay.predicted, names)
    fits = {
        name: ReplayFit(observed[name].input, predicted_by[name].input, calls[name], exact[name])
        for name in calls
    }
    return dict(sorted(fits.items(), key=lambda pair: pair[1].observed, reverse=True))


def _late_miss_rate(replay: LogReplay) -> Decimal:
    """The share of the tokens that should have been read after a pause, and were not."""
    late = [
        run for run in replay.runs if run.opening == "later" and run.resumes and run.pause > STEADY_SECONDS
    ]
    missed = sum(max(run.allowed - run.turns[0].read, 0) for run in late)
    return decimal(missed / sum(run.allowed for run in late)) if missed else ZERO
