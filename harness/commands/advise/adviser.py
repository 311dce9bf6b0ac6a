"""Which levers are worth trying on a log, and what to say of each."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from heapq import nlargest

from msgspec import structs

from harness.commands.advise.counts import bills
from harness.commands.advise.evidence import Evidence
from harness.commands.advise.grounds import ground_for
from harness.commands.advise.levers import ON_LOG, in_scope
from harness.commands.advise.runs_of_turns import CallGroup
from harness.commands.advise.savings import Levers, Savings, scoped
from harness.known_bots.find import BOT_OF_LOG
from harness.known_bots.record import Setting
from harness.levers.report import how_to, sentences, skipped_text, unpriced, without_effect
from harness.levers.saving import Advice, LeverPlan, Saving, Skipped, Tried
from harness.levers.settings import for_a_generic_agent, setting
from harness.levers.table import LEVERS, Lever, Need, scope_of
from harness.support.text import plural

_OWN_TRIALS = 2  # levers that are shown for one role although that takes a replay of its own
_ONLY_THE_START = (
    "Today only the start of the prompt is cached, so each turn pays full price for the history."
)

_NO_TIMES = "the log has no times; add --field time=KEY"
_LACKS: dict[Need, str] = {
    "outputs": "the log does not hold the output counts",
    "cache rules": "the log holds only totals, or models whose cache rules are unknown",
    "conversations": "the log does not show which calls are one conversation; add --field agent=KEY",
    "times": _NO_TIMES,
    "pull requests": "the log names no pull requests; log each review as PR@COMMIT, or add --field pr=KEY",
    "review times": _NO_TIMES,
}


class LogAdviser:
    def __init__(self, savings: Savings, evidence: Evidence | None) -> None:
        self._evidence = evidence
        self._savings, self._replay = savings, savings.replay
        self._calls = Counter[int]()  # by group
        self.placeholders = Counter[int]()
        by_group = bills(self._replay.observed, range(len(self._replay.groups)))
        self._costs = {number: by_group[number].cost for number in range(len(self._replay.groups))}
        for run in self._replay.runs:
            self._calls[run.group] += len(run.turns)
            self.placeholders[run.group] += sum([t.output is None and not t.covered for t in run.turns])

    def candidates(self) -> Iterator[Lever]:
        """The whole-bot levers that change something here, that the log can price and the user can set."""
        for name, row in ON_LOG.items() if self._replay.conversations else ():
            usual = [Lever(name, value) for value in LEVERS[name].tried]
            for lever in row.suggest(usual, self._replay, self._savings.book):
                if self.can_be_set(lever):
                    yield lever
        for worth in self._evidence.roles.droppable if self._evidence else ():
            if self.can_be_set(drop := Lever("drop", scope_of([worth.role]))):
                yield drop

    def can_be_set(self, lever: Lever) -> bool:
        if not self._changed_groups(lever) or self.why_unknown(lever):
            return False
        return _setting(lever, self.main_group(lever)) is not None

    def _changed_groups(self, lever: Lever) -> dict[int, CallGroup]:
        effects = self._savings.effects((lever,))
        return {number: group for number, group in enumerate(self._replay.groups) if effects[number].applied}

    def main_group(self, lever: Lever) -> CallGroup:
        """The most expensive of those that it changes, whose settings therefore matter most."""
        groups = self._changed_groups(lever) or self._groups(lever)
        return groups[max(groups, key=self._costs.__getitem__)]

    def lead_group(self) -> CallGroup:
        """The most expensive of a program's main agent, or else of all."""
        groups = self._replay.groups
        return groups[max(self._costs, key=lambda n: (groups[n].role == "main", self._costs[n]))]

    def _groups(self, lever: Lever) -> dict[int, CallGroup]:
        return {n: g for n, g in enumerate(self._replay.groups) if in_scope(lever, g, self._savings.book)}

    def why_unknown(self, lever: Lever) -> str | None:
        """Why the log cannot show what it would save."""
        groups = self._groups(lever)
        if lever.kind.not_on_logs:
            return lever.kind.not_on_logs
        if not groups:
            return "no call has a known input cost"
        simulated = [group for group in groups.values() if group.simulated]
        has: dict[Need, bool] = {
            "outputs": any(self.placeholders[number] < self._calls[number] for number in groups),
            "cache rules": bool(simulated),
            "conversations": any(group.chained for group in simulated),
            "times": any(group.dated and group.chained for group in simulated),
            "pull requests": self._savings.re_reviews.has_pull_requests,
            "review times": self._savings.re_reviews.is_dated,
        }
        return next((_LACKS[need] for need in lever.kind.needs if not has[need]), None)

    def uncached_histories(self, levers: Sequence[Lever]) -> dict[str | None, Decimal]:
        """What they cost each role, going by the lever that caches them."""
        savings = self._savings
        curing = [lever for lever in levers if lever.kind.caches_history]
        return {role: savings.share_of((lever,), role).amount for lever in curing for role in savings.today}

    def steps(self, plan: LeverPlan) -> list[Advice]:
        """One for each change, however many agents it is for."""
        scopes: dict[Lever, list[str]] = defaultdict(list)
        for lever in plan.levers:
            scopes[Lever(lever.name, lever.value)] += filter(None, [lever.scope])
        levers = [Lever(one.name, one.value, ",".join(names) or None) for one, names in scopes.items()]
        steps = [
            self.describe(lever, plan.saving if len(levers) == 1 else self._alone(lever)) for lever in levers
        ]
        return sorted(steps, key=lambda step: -step.saving.amount)

    def _alone(self, lever: Lever) -> Saving:
        if lever.scope in self._savings.scopes:
            return self._savings.for_role(Lever(lever.name, lever.value), lever.scope)
        return self._savings.of((lever,))

    def advice(self, levers: Sequence[Lever]) -> list[Advice]:
        """For the whole bot, and for each of its most expensive agents where that is not the same thing."""
        savings = self._savings
        shares: dict[tuple[Lever, str], Decimal] = {}
        for lever in (lever for lever in levers if lever.scope is None and not lever.kind.whole_bot_only):
            own = {role: savings.share_of((lever,), role) for role in savings.today}
            if len(touched := [role for role in own if _matters(own[role])]) > 1:
                shares |= {(lever, role): own[role].amount for role in savings.scopes if role in touched}
        parts = [part for part in shares if not savings.needs_own_trial(*part)]
        costly = [part for part in shares if shares[part] > 0 and savings.needs_own_trial(*part)]
        largest = nlargest(_OWN_TRIALS, costly, key=shares.__getitem__)
        savings.prepare((scoped(*part),) for part in largest)
        found = [(lever, savings.of((lever,))) for lever in levers]
        found += [(scoped(*part), savings.for_role(*part)) for part in shares if part in (*parts, *largest)]
        possible = [(lever, saving) for lever, saving in found if not savings.overlong((lever,))]
        return [self.describe(lever, saving) for lever, saving in possible if _matters(saving)]

    def describe(self, lever: Lever, saving: Saving, together: Sequence[Lever] = ()) -> Advice:
        """`together` are all the levers that are pulled, where it is not the only one."""
        groups, main = self._changed_groups(lever) or self._groups(lever), self.main_group(lever)
        # Each role that it names may have a setting of its own.
        named = [group for group in groups.values() if group.role in lever.targets] or [main]
        found = dict.fromkeys(filter(None, (_setting(lever, group) for group in named)))
        text = ", and ".join(one.text for one in found)
        advice = Advice(
            lever,
            saving,
            text or f"{BOT_OF_LOG[main.format].name} has no setting for this",
            caveat="; ".join(filter(None, self._caveats(lever, groups))),
            finding=_ONLY_THE_START if lever.kind.caches_history and main.leaves_tail else "",
            setting_caveat="; ".join(dict.fromkeys(one.caveat for one in found if one.caveat)),
            skipped=self._skipped((lever,)),
            only_for=self._only_models_with(lever, groups),
        )
        if lever.kind.names_model or lever.kind.names_agents:
            return self._with_roles(advice, tuple(together) or (lever,))
        return advice

    def _only_models_with(self, lever: Lever, changed: dict[int, CallGroup]) -> list[str]:
        """Those that a tier is for, where others have none and would refuse the setting."""
        models = {group.model.name for group in changed.values()}
        is_for_all = all(group.model.name in models for group in self._groups(lever).values())
        return [] if is_for_all or lever.name != "tier" else sorted(models)

    def _with_roles(self, advice: Advice, together: Levers) -> Advice:
        """Which roles it moves or drops, and what only they found."""
        lever = advice.lever
        changed, others, dropped = [], [], set()
        for group, effect in zip(self._replay.groups, self._savings.effects(together), strict=True):
            if effect.dropped and group.role:
                dropped.add(group.role)
            if lever in effect.applied and effect.dropped == lever.kind.names_agents:
                changed.append(group)
            elif not effect.dropped:
                others.append(group)
        ground, serious = "", set()
        if self._evidence:
            roles = self._evidence.roles
            ground = ground_for(lever, roles, {group.role for group in changed if group.role}, dropped)
            serious = {worth.role for worth in roles.worths if worth.sole_serious}
        changed.sort(key=lambda group: (group.role not in serious, group.role is None, group.role or ""))
        moved = _names_of(changed, others) if lever.kind.names_model else []
        return structs.replace(advice, moved=moved, ground=ground)

    def _skipped(self, levers: Sequence[Lever]) -> Skipped | None:
        skipped, evidence = self._savings.skipped(tuple(levers)), self._evidence
        if not skipped:
            return None
        reviews = skipped & self._replay.reviews
        uncovered = len(reviews - evidence.reviews) if evidence else len(reviews)
        if evidence is None or uncovered == len(reviews):
            return Skipped(len(reviews), None, None, uncovered)
        lost = evidence.only_in(reviews)
        serious = sum(one.finding.is_serious for one in lost)
        return Skipped(len(reviews), len(lost), serious if evidence.roles.is_rated else None, uncovered)

    def _caveats(self, lever: Lever, groups: dict[int, CallGroup]) -> Iterator[str]:
        placeholders = sum(self.placeholders[number] for number in groups)
        kind = lever.kind
        yield lever.wait
        yield kind.assumes
        if not all(group.dated for group in groups.values()):
            yield kind.assumes_if_undated
        if kind.skips_reviews and (undated := self._savings.re_reviews.undated):
            yield f"the range allows for {plural(undated, 'review')} with no time"
        if kind.prices_output and placeholders:
            yield f"the output of {plural(placeholders, 'call')} is unknown, so it may save more"

    def too_long(self, levers: Sequence[Lever]) -> list[str]:
        """Why some of these are not offered."""
        found = (self._savings.overlong((lever,)) for lever in levers if lever.kind.names_model)
        return [
            f"{overlong}, so no change that sends them there is offered." for overlong in found if overlong
        ]

    def tried(self, levers: Sequence[Lever]) -> Tried:
        trial, saving = self._savings.trial(tuple(levers)), self._savings.of(tuple(levers))
        unknown = {lever: why for lever in levers if (why := self.why_unknown(lever))}
        if overlong := self._savings.overlong(tuple(levers)):
            why = f"{overlong}. Limit it to other agents with @A,B, or add compact=TOKENS"
            unknown |= {lever: why for lever in levers if self._moves_to(lever, overlong.model, levers)}

        def note(lever: Lever) -> str:
            if lever in unknown:
                return unpriced(lever, unknown[lever])
            if lever not in trial.applied:
                return without_effect(lever)
            return how_to(self.describe(lever, saving, levers))

        if unknown:
            return Tried(levers, None, list(map(note, levers)))
        skipped = self._skipped(levers)
        notes = [*map(note, levers), sentences(skipped_text(skipped))]
        return Tried(levers, saving, list(filter(None, notes)), skipped)

    def _moves_to(self, lever: Lever, model: str, together: Sequence[Lever]) -> bool:
        moved = [effect for effect in self._savings.effects(tuple(together)) if effect.model.name == model]
        return lever.kind.names_model and any(lever in effect.applied for effect in moved)


def _names_of(moved: Sequence[CallGroup], others: Sequence[CallGroup]) -> list[str]:
    """Their roles, with today's model where that does not tell them from the others."""
    if not others and not any(group.role for group in moved):
        return []
    split = {group.role for group in others}
    names = []
    for group in moved:
        if group.role is None:
            names.append(f"today's {'other ' if moved[0].role else ''}{group.model.name} calls")
        elif group.role in split:
            names.append(f"{group.role}'s {group.model.name} calls")
        else:
            names.append(group.role)
    return list(dict.fromkeys(names))


def _setting(lever: Lever, group: CallGroup) -> Setting | None:
    found = setting(lever, group.role if lever.targets else None, group.format, group.model.maker)
    if found and group.is_described and group.role in lever.targets:
        return for_a_generic_agent(lever, found)
    return found


def _matters(saving: Saving) -> bool:
    return bool(saving.amount or saving.low or saving.high)
