"""The way to half, or to another target: the safe plan, then one step after another until it is reached."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from decimal import Decimal
from heapq import nlargest
from typing import NamedTuple

from msgspec import Struct

from harness.billing.switching import is_worth_a_switch
from harness.commands.advise.adviser import LogAdviser
from harness.commands.advise.counts import bills
from harness.commands.advise.roles import RoleWorths
from harness.commands.advise.savings import Levers, Savings
from harness.levers.saving import Advice, Saving
from harness.levers.table import Lever, scope_of
from harness.prices.cheaper import cheaper_models

HALF = 0.5
_FLEX = Lever("tier", "flex")
_LESS_OUTPUT = Lever("output", "0.5")
_MODELS = 3  # the most expensive of a log's; each costs a replay or two


class TargetStep(NamedTuple):
    advice: Advice  # its saving is what it adds to the steps before it
    so_far: Saving  # together with those


class Target(Struct, frozen=True, kw_only=True):
    share: float  # of the bill, to be saved
    plan: Levers  # the cache settings, if they are worth making
    steps: list[TargetStep]  # after those
    saving: Saving  # of all of it together
    safe_saving: Saving  # of the part that keeps the answers
    reached: bool | None  # None: only on the known part of the bill

    @property
    def levers(self) -> Levers:
        return (*self.plan, *(step.advice.lever for step in self.steps))

    @property
    def to_test(self) -> list[Lever]:
        return [lever for lever in self.levers if not lever.keeps_answers]


class Goal(NamedTuple):
    share: float
    bill: Decimal  # the least that it can be
    unknown: Decimal | None  # the most that it can be over that; None: nothing bounds it

    def is_met(self, saving: Decimal) -> bool:
        return saving > 0 and saving >= Decimal(str(self.share)) * self.bill

    def verdict(self, saving: Decimal) -> bool | None:
        if not self.is_met(saving):
            return False
        if self.unknown is not None and self._replace(bill=self.bill + self.unknown).is_met(saving):
            return True
        return None


class _Calls(NamedTuple):
    """Those of one role to one of today's models."""

    role: str | None
    model: str


_Move = Mapping[_Calls, str]  # the new model for each


class _Choice(NamedTuple):
    levers: Levers  # other than of models
    models: _Move

    def after(self, step: Lever | _Move) -> "_Choice":
        if isinstance(step, Lever):
            return self._replace(levers=(*self.levers, step))
        return self._replace(models={**self.models, **step})


class TargetSearch:
    def __init__(
        self, savings: Savings, adviser: LogAdviser, roles: RoleWorths | None, offered: Collection[Lever]
    ) -> None:
        """`offered` are the whole-bot levers that the log can price. With none, the way ends at the plan."""
        self._savings, self._adviser, self._offered = savings, adviser, offered
        groups = savings.replay.groups
        self._bills = bills(
            savings.replay.observed, [_Calls(group.role, group.model.name) for group in groups]
        )
        drops = [lever for lever in offered if lever.name == "drop"]
        self._drop = max(drops, key=lambda lever: self._saved((lever,)), default=None)
        self._dropped = self._drop.targets if self._drop else []
        self._backed_up = roles.for_a_cheaper_model(self._dropped) if roles else []

    def way(self, plan: Sequence[Lever], goal: Goal) -> Target:
        start = tuple(plan) if is_worth_a_switch(self._saved(tuple(plan)), goal.bill) else ()
        choice, levers = _Choice(start, {}), start
        for step in self._steps() if self._offered else ():
            if goal.is_met(self._saved(levers)):
                break
            extended = self._levers(choice.after(step))
            if self._is_better(extended, levers, goal.bill):
                choice, levers = choice.after(step), extended
        # How much less a lower effort writes is a guess, so the way does not rest on it without need.
        rest = tuple(lever for lever in levers if lever != _LESS_OUTPUT)
        if goal.is_met(self._saved(levers)) and goal.is_met(self._saved(rest)):
            levers = rest
        return Target(
            share=goal.share,
            plan=start,
            steps=[self._last_step(levers[:end]) for end in range(len(start) + 1, len(levers) + 1)],
            saving=self._savings.of(levers),
            safe_saving=self._savings.of(tuple(lever for lever in levers if lever.keeps_answers)),
            reached=goal.verdict(self._saved(levers)),
        )

    def _saved(self, levers: Levers) -> Decimal:
        return self._savings.of(levers).amount

    def _is_better(self, extended: Levers, levers: Levers, bill: Decimal) -> bool:
        if not all(self._adviser.can_be_set(lever) for lever in extended if lever not in levers):
            return False
        before, after = self._savings.of(levers), self._savings.of(extended)
        return after.low > before.low and is_worth_a_switch(after.amount - before.amount, bill)

    def _steps(self) -> Iterator[Lever | _Move]:
        """From the least risk to the findings to the most."""
        if _FLEX in self._offered:
            yield _FLEX
        if self._drop:
            yield self._drop
        yield from self._moves([calls for calls in self._bills if calls.role in self._backed_up])
        if _LESS_OUTPUT in self._offered:
            yield _LESS_OUTPUT
        yield from self._moves([calls for calls in self._bills if calls.role not in self._backed_up])

    def _moves(self, movable: Sequence[_Calls]) -> Iterator[_Move]:
        """First to the newest of each model's own class, and then to the class below."""
        models = {group.model.name: group.model for group in self._savings.replay.groups}
        spent: dict[str, Decimal] = defaultdict(Decimal)
        for calls in movable:
            if calls.role not in self._dropped:
                spent[calls.model] += self._bills[calls].cost
        costliest = nlargest(_MODELS, spent, key=spent.__getitem__)
        cheaper = {old: cheaper_models(self._savings.book, models[old]) for old in costliest}
        newest = [(old, new) for old, names in cheaper.items() for new in names[:-1]]
        below = [(old, new) for old, names in cheaper.items() for new in names[-1:]]
        for old, new in [*newest, *below]:
            overlong = self._savings.overlong((self._for_all(old, new),))
            unfit = overlong.roles if overlong else ()
            yield {calls: new for calls in movable if calls.model == old and calls.role not in unfit}

    def _for_all(self, old: str, new: str) -> Lever:
        has_one_model = all(calls.model == old for calls in self._bills)
        return Lever("model", new, None if has_one_model else old)

    def _levers(self, choice: _Choice) -> Levers:
        """In the order of the steps. No two of them move the same calls."""
        dropped = self._dropped if self._drop in choice.levers else []
        running = [calls for calls in self._bills if calls.role not in dropped]
        moved: dict[tuple[str, str], set[str | None]] = defaultdict(set)  # the roles, by old and new model
        for calls in running:
            if calls in choice.models:
                moved[calls.model, choice.models[calls]].add(calls.role)
        early, late = [], []
        for (old, new), roles in moved.items():
            is_for_all = roles == {calls.role for calls in running if calls.model == old}
            # A role's lever moves all of its calls, so one that also uses another model cannot be named.
            named = sorted(filter(None, roles - {calls.role for calls in running if calls.model != old}))
            if named and roles <= set(self._backed_up):
                early.append(Lever("model", new, scope_of(named)))
            elif is_for_all:
                late.append(self._for_all(old, new))
            elif named:
                late.append(Lever("model", new, scope_of(named)))
        output = [lever for lever in choice.levers if lever == _LESS_OUTPUT]
        return (*(lever for lever in choice.levers if lever not in output), *early, *output, *late)

    def _last_step(self, levers: Levers) -> TargetStep:
        so_far = self._savings.of(levers)
        added = so_far.amount - self._saved(levers[:-1])
        saving = Saving(added, added, added, self._savings.a_month(added))
        return TargetStep(self._adviser.describe(levers[-1], saving, levers), so_far)
