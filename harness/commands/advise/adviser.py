"""Which levers are worth trying on a log, and what to say of each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

from harness.commands.advise.levers import ON_LOG, in_scope
from harness.commands.advise.runs_of_turns import CallGroup
from harness.commands.advise.savings import Savings, scoped
from harness.core.money import ZERO
from harness.levers.saving import Advice, Saving
from harness.levers.settings import setting
from harness.levers.table import LEVERS, Lever
from harness.support.text import plural


class Tried(NamedTuple):
    levers: Sequence[Lever]
    saving: Saving | None  # None: the log cannot tell
    notes: list[str]


class LogAdviser:
    def __init__(self, savings: Savings) -> None:
        self._savings, self._replay = savings, savings.replay
        self._calls = Counter[int]()  # by group
        self.placeholders = Counter[int]()
        for run in self._replay.runs:
            self._calls[run.group] += len(run.turns)
            self.placeholders[run.group] += sum([t.output is None and not t.covered for t in run.turns])

    def candidates(self) -> Iterator[Lever]:
        """The whole-bot levers that can change something here, and that the log can price."""
        savings = self._savings
        for name, row in ON_LOG.items() if self._replay.conversations else ():
            usual = [Lever(name, value) for value in LEVERS[name].tried]
            for lever in row.suggest(usual, self._replay, savings.book):
                if any(effect.applied for effect in savings.effects((lever,))) and not self.why_unknown(
                    lever
                ):
                    yield lever

    def _groups(self, lever: Lever) -> dict[int, CallGroup]:
        return {n: g for n, g in enumerate(self._replay.groups) if in_scope(lever, g, self._savings.book)}

    def why_unknown(self, lever: Lever) -> str | None:
        """Why the log cannot show what it would save."""
        groups, needs = self._groups(lever), lever.kind.needs
        simulated = [group for group in groups.values() if group.simulated]
        if lever.kind.not_on_logs:
            return lever.kind.not_on_logs
        if not groups:
            return "no call has a known input cost"
        if "outputs" in needs and all(self.placeholders[n] == self._calls[n] for n in groups):
            return "every output count is a placeholder"
        if "cache rules" in needs and not simulated:
            return "the log holds only sums, or models whose cache rules are unknown"
        if "conversations" in needs and not any(group.chained for group in simulated):
            return "the log does not show which calls are one conversation; add --field agent=KEY"
        if "times" in needs and not any(group.dated and group.chained for group in simulated):
            return "the log has no times; add --field time=KEY"
        return None

    def forgone(self, levers: Sequence[Lever]) -> dict[str, Decimal]:
        """By cause of misses, what the lever that cures it saves the roles that it suits."""
        savings = self._savings
        return {
            lever.kind.cures: sum(
                (max(savings.share_of((lever,), role).amount, ZERO) for role in savings.today), ZERO
            )
            for lever in levers
            if lever.kind.cures
        }

    def alone(self, lever: Lever) -> Saving:
        if lever.scope in self._savings.scopes:
            return self._savings.for_role(Lever(lever.name, lever.value), lever.scope)
        return self._savings.of((lever,))

    def advice(self, levers: Sequence[Lever]) -> list[Advice]:
        """For the whole bot, and for each of its dearest agents where that is not the same thing."""
        savings, parts = self._savings, []
        for lever in levers:
            touched = [role for role in savings.today if _matters(savings.share_of((lever,), role))]
            if len(touched) > 1 and lever.scope is None:
                parts += [(lever, role) for role in savings.scopes if role in touched]
        savings.prepare((scoped(*part),) for part in parts if savings.needs_own_trial(*part))
        found = [(lever, savings.of((lever,))) for lever in levers]
        found += [(scoped(*part), savings.for_role(*part)) for part in parts]
        return [self.describe(lever, saving) for lever, saving in found if _matters(saving)]

    def describe(self, lever: Lever, saving: Saving) -> Advice:
        effects = self._savings.effects((lever,))
        groups = {n: g for n, g in self._groups(lever).items() if effects[n].applied} or self._groups(lever)
        usual = groups[max(groups, key=self._calls.__getitem__)]
        role = lever.scope if lever.scope == usual.role else None
        caveats = filter(None, self._caveats(lever, groups))
        return Advice(
            lever, saving, setting(lever, role, usual.format, usual.model.maker), "; ".join(caveats)
        )

    def _caveats(self, lever: Lever, groups: dict[int, CallGroup]) -> Iterator[str]:
        placeholders = sum(self.placeholders[number] for number in groups)
        kind = lever.kind
        yield lever.wait
        yield kind.warning or (
            "" if kind.keeps_answers else "it changes answers, so measure it with `harness bench`"
        )
        yield kind.assumes
        if not all(group.dated for group in groups.values()):
            yield kind.assumes_if_undated
        if kind.prices_output and placeholders:
            yield f"the unknown output of {plural(placeholders, 'call')} is only in its range"
        on_other_model = kind.names_model and lever.scope not in self._savings.scopes
        if on_other_model and (overlong := self._savings.trial((lever,)).overlong):
            yield f"{plural(overlong, 'prompt')} would not fit that model"

    def tried(self, levers: Sequence[Lever]) -> Tried:
        trial, notes, known = self._savings.trial(tuple(levers)), [], True
        for lever in levers:
            if why := self.why_unknown(lever):
                notes.append(f"{lever} cannot be priced: {why}.")
                known = False
            elif lever not in trial.applied:
                notes.append(f"{lever} changes nothing: {lever.kind.idle}.")
            else:
                advice = self.describe(lever, self._savings.of(tuple(levers)))
                notes.append(f"{lever}: {'; '.join(filter(None, [advice.setting, advice.caveat]))}.")
        return Tried(levers, self._savings.of(tuple(levers)) if known else None, notes)


def _matters(saving: Saving) -> bool:
    return bool(saving.amount or saving.low or saving.high)
