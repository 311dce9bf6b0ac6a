"""What a bot's owner should change, going by its log, and how far to trust that."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from harness.commands.advise.levers import in_scope, lifetimes
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.misses import CauseTotal, CostlyMiss, find_misses
from harness.commands.advise.runs_of_turns import CallGroup
from harness.commands.advise.savings import ReplayFit, Savings, scoped
from harness.core.errors import HarnessError, suggestion
from harness.core.money import ZERO
from harness.levers.saving import Advice, LeverPlan, Saving, ranked
from harness.levers.settings import setting
from harness.levers.table import PLANNED, WAITS, Lever, usual_levers
from harness.logs.read import Log
from harness.prices.book import Book
from harness.prices.cheaper import cheaper_model
from harness.simulate.compaction import SUMMARY_TOKENS
from harness.spend.bill import UNDATED_SHARE, Audit, audit_log
from harness.spend.chains import Conversation
from harness.spend.conversations import conversations
from harness.support.text import plural, shorten
from harness.support.times import DAY

CACHE, TAIL, PREFIX = Lever("cache", "on"), Lever("tail", "cached"), Lever("prefix", "stable")
_NEED_CHAINS = ("ttl", "cache", "stagger", "tail", "turn_tokens", "compact")
_NEED_TIMES = ("ttl", "stagger")


class Tried(NamedTuple):
    levers: Sequence[Lever]
    saving: Saving | None  # None: the log cannot tell
    notes: list[str]


class Advised(Struct, frozen=True, kw_only=True):
    audit: Audit  # the bill, as `audit` gives it
    days: float | None  # from its first call to its last
    months: Decimal | None  # how many its bill would pay for, at the pace of its last whole weeks
    per_month: Decimal | None  # the least that the whole bill comes to
    calls: int  # that were replayed
    unknown_outputs: int  # of those
    replay: ReplayFit
    models: dict[str, ReplayFit]
    causes: list[CauseTotal]
    misses: list[CostlyMiss]  # the dearest
    advice: list[Advice]
    plan: LeverPlan
    steps: list[Advice]  # the plan's levers, each with what it saves alone
    tried: Tried | None
    notes: list[str]

    @property
    def bill(self) -> Decimal:
        """The total, or the least that it can be."""
        return self.audit.totals.low or ZERO

    @property
    def exit_code(self) -> int:
        return self.audit.exit_code


def advise_on(log: Log, asked: Sequence[Lever]) -> Advised:
    audit = audit_log(log, (), compare_from=None, min_hit_rate=None, assume_no_writes=False, compared=False)
    found = conversations(log)
    replay = LogReplay(found, log.book.find, {lever.scope for lever in asked if lever.scope})
    for lever in asked:
        _check(lever, replay, log.book)
    days = _days(found)
    months = (audit.totals.low or ZERO) / audit.month.low if audit.month and audit.month.low else None
    savings = Savings(replay, months)
    adviser = _Adviser(savings)
    levers = [lever for lever in adviser.candidates(log.book) if not adviser.why_unknown(lever)]
    savings.prepare([*((lever,) for lever in levers), tuple(asked)])
    plan = savings.best_plan([lever for lever in levers if lever.name in PLANNED])
    forgone = {"never_on": adviser.gain(CACHE, levers), "tail": adviser.gain(TAIL, levers)}
    causes, misses = find_misses(replay, forgone)
    return Advised(
        audit=audit,
        days=days,
        months=months,
        per_month=savings.a_month(audit.totals.low or ZERO) if replay.conversations else None,
        calls=sum(len(conversation.turns) for conversation in replay.conversations),
        unknown_outputs=adviser.placeholders.total(),
        replay=savings.fit,
        models=savings.fits,
        causes=causes,
        misses=misses,
        advice=ranked(adviser.advice(levers)),
        plan=plan,
        steps=[adviser.describe(lever, adviser.alone(lever)) for lever in plan.levers],
        tried=adviser.tried(asked) if asked else None,
        notes=list(_limits(found, replay)),
    )


def _check(lever: Lever, replay: LogReplay, book: Book) -> None:
    if lever.name == "model" and book.model(lever.value).rates is None:
        raise HarnessError(f"--try {lever}: that model has no price. Add one with --prices FILE.")
    if replay.groups and not any(in_scope(lever, group, book.find) for group in replay.groups):
        names = dict.fromkeys(name for g in replay.groups for name in (g.role, g.model.name) if name)
        raise HarnessError(
            f"--try {lever}: no priced call has that agent, role or model."
            f"{suggestion(lever.scope or '', names)} Choose from: {shorten(', '.join(names), 300)}."
        )


def _days(found: Sequence[Conversation]) -> float | None:
    times = [turn.time for conversation in found for turn in conversation.turns]
    dated = [time for time in times if time]
    return (max(dated) - min(dated)) / DAY if len(dated) > (1 - UNDATED_SHARE) * len(times) else None


class _Adviser:
    def __init__(self, savings: Savings) -> None:
        self._savings, self._replay = savings, savings.replay
        self._calls = Counter[int]()  # by group
        self.placeholders = Counter[int]()
        for run in self._replay.runs:
            self._calls[run.group] += len(run.turns)
            self.placeholders[run.group] += sum([t.output is None and not t.covered for t in run.turns])

    def candidates(self, book: Book) -> Iterator[Lever]:
        """The whole-bot levers that can change something here."""
        replay = self._replay
        if not replay.conversations:
            return
        yield from self._lifetimes()
        for lever in [*usual_levers(), TAIL, PREFIX]:
            if _is_worth_trying(lever, replay) and any(effect.applied for effect in replay.effects([lever])):
                yield lever
        dearest, *others = self._savings.fits
        model = next(group.model for group in replay.groups if group.model.name == dearest)
        if cheaper := cheaper_model(book, model):
            yield Lever("model", cheaper.name, dearest if others else None)

    def _lifetimes(self) -> list[Lever]:
        """Each lifetime that some call does not already have."""
        found: set[str] = set()
        for (number, _), counts in self._replay.observed.items():
            group = self._replay.groups[number]
            if names := lifetimes(group.model):
                found |= {names[0]} if counts.write_long else set()
                found |= {names[1]} if counts.write or group.unmarked else set()
        return [Lever("ttl", name) for name in sorted(found)]

    def _groups(self, lever: Lever) -> dict[int, CallGroup]:
        return {n: g for n, g in enumerate(self._replay.groups) if in_scope(lever, g, self._replay.find)}

    def why_unknown(self, lever: Lever) -> str | None:
        """Why the log cannot show what it would save."""
        groups = self._groups(lever)
        simulated = [group for group in groups.values() if group.simulated]
        if not groups:
            return "no call has a known input cost"
        if lever.name == "output" and all(self.placeholders[n] == self._calls[n] for n in groups):
            return "every output count is a placeholder"
        if lever.name in (*_NEED_CHAINS, "preamble", "prefix") and not simulated:
            return "the log holds only sums, or models whose cache rules are unknown"
        if lever.name in _NEED_CHAINS and not any(group.chained for group in simulated):
            return "the log does not show which calls are one conversation; add --field agent=KEY"
        if lever.name in _NEED_TIMES and not any(group.dated and group.chained for group in simulated):
            return "the log has no times; add --field time=KEY"
        return None

    def gain(self, lever: Lever, among: Sequence[Lever]) -> Decimal:
        """What it saves the roles that it suits."""
        roles = self._savings.today if lever in among else ()
        return sum((max(self._savings.share_of((lever,), role).amount, ZERO) for role in roles), ZERO)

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
        effects = self._replay.effects([lever])
        groups = {n: g for n, g in self._groups(lever).items() if effects[n].applied} or self._groups(lever)
        usual = groups[max(groups, key=self._calls.__getitem__)]
        role = lever.scope if lever.scope == usual.role else None
        caveats = self._caveats(lever, groups)
        return Advice(
            lever, saving, setting(lever, role, usual.format, usual.model.maker), "; ".join(caveats)
        )

    def _caveats(self, lever: Lever, groups: dict[int, CallGroup]) -> Iterator[str]:
        placeholders = sum(self.placeholders[number] for number in groups)
        if lever.name == "tier":
            yield WAITS[lever.value]
        if lever.name == "prefix":
            yield "its cache is never read, as when a prompt's start changes on every call"
        elif not lever.keeps_answers:
            yield "it changes answers, so measure it with `harness bench`"
        if lever.name == "compact":
            yield f"each summary is taken to be {SUMMARY_TOKENS:,} tokens"
        if lever.name in ("cache", "tail") and not all(group.dated for group in groups.values()):
            yield "with no times, each turn is taken to come within the cache's lifetime"
        if lever.name in ("model", "tier", "output") and placeholders:
            yield f"the unknown output of {plural(placeholders, 'call')} is only in its range"
        if lever.name == "model" and lever.scope not in self._savings.scopes:
            overlong = self._savings.trial((lever,)).overlong
            yield from [f"{plural(overlong, 'prompt')} would not fit that model"] if overlong else []

    def tried(self, levers: Sequence[Lever]) -> Tried:
        trial, notes, known = self._savings.trial(tuple(levers)), [], True
        for lever in levers:
            if why := self.why_unknown(lever):
                notes.append(f"{lever} cannot be priced: {why}.")
                known = False
            elif lever not in trial.applied:
                notes.append(f"{lever} changes nothing: {_IDLE.get(lever.name, 'it applies to no call')}.")
            else:
                advice = self.describe(lever, self._savings.of(tuple(levers)))
                notes.append(f"{lever}: {'; '.join(filter(None, [advice.setting, advice.caveat]))}.")
        return Tried(levers, self._savings.of(tuple(levers)) if known else None, notes)


_IDLE = {
    "ttl": "no model here sells that lifetime",
    "cache": "every conversation already sets markers, or its provider needs none",
    "tail": "no conversation leaves a tail behind its marker",
    "tier": "no call can move to that tier, and a batch cannot hold calls that a loop waits on",
    "turn_tokens": "no conversation has a second turn",
    "compact": "no conversation has a second turn",
    "model": "those calls already use it",
}


def _is_worth_trying(lever: Lever, replay: LogReplay) -> bool:
    match lever.name:
        case "stagger":
            return any(conversation.leader for conversation in replay.conversations)
        case "prefix":
            return any(conversation.unstable for conversation in replay.conversations)
        case "preamble":  # it is only worth asking of a long first prompt
            return median(conversation.turns[0].prompt for conversation in replay.conversations) > -2 * int(
                lever.value
            )
        case "compact":
            return any(run.turns[-1].prompt >= int(lever.value) for run in replay.runs)
    return lever.name != "ttl"  # which lifetimes there are depends on the model


def _matters(saving: Saving) -> bool:
    return bool(saving.amount or saving.low or saving.high)


def _limits(found: Sequence[Conversation], replay: LogReplay) -> Iterator[str]:
    """What the replay leaves out."""
    counts = Counter[str]()
    for run in replay.runs:
        conversation, calls = run.conversation, len(run.turns)
        if run.turns[0].summed:
            counts["sums"] += calls
        elif not conversation.simulated:
            counts["no rules"] += calls
        elif not conversation.logged.chained:
            counts["unchained"] += calls
        elif not conversation.dated:
            counts["undated"] += calls
    unpriced = sum(len(one.turns) for one in found) - sum(
        len(conversation.turns) for conversation in replay.conversations
    )
    if unpriced:
        yield f"Not replayed: {plural(unpriced, 'call')} whose input has no known price."
    if counts["unchained"]:
        yield (
            f"{plural(counts['unchained'], 'call')} cannot be chained into conversations, so no cache lever"
            " is tried on them. Name their agent with --field agent=KEY."
        )
    if counts["undated"]:
        yield f"No ttl or stagger is tried on {plural(counts['undated'], 'call')} with no time."
    if counts["sums"]:
        yield f"No cache lever is tried on {plural(counts['sums'], 'sum')} of calls."
    if counts["no rules"]:
        yield f"No cache lever is tried on {plural(counts['no rules'], 'call')} with unknown cache rules."
