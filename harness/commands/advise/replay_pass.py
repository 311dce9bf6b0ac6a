"""One pass of logged traffic through the cache model, a run of turns at a time. See log_replay.py."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from harness.billing.price import Tariff
from harness.cache.model import Cache
from harness.commands.advise.counts import TurnCounts, as_logged, by_rates, no_sums
from harness.commands.advise.effects import LeverEffect, reshaped
from harness.commands.advise.runs_of_turns import PricedConversation, TurnRun, next_read
from harness.core.assumptions import SUMMARY_TOKENS
from harness.core.prompt import Lifetime, Prompt, Segment
from harness.prices.facts import CacheRules
from harness.spend.chains import FRAMING, Turn
from harness.spend.pricing import rates_on

Outlook = Literal["likely", "worst", "best"]

_SLACK = 30  # seconds. A lifetime runs from a request's start, and most logs time its reply
_BATCH_HITS = 0.3  # the low end of what Anthropic documents for a batch
_REREAD = 8_000  # tokens. After a summary, recorded agents go on from 12,000 over their first prompt
_NO_DIAGNOSIS = (None, "unavailable", "previous_message_not_found")


class _ChangedRun(Struct, gc=False):
    """A run as the levers leave it, in the tokens of its new model."""

    rules: CacheRules
    long: bool
    shared: tuple[tuple[str, int], ...]
    prompts: list[int]
    stored: list[int]
    history: int  # how much of the first prompt the conversation has stored before
    summarised: Sequence[int] = ()  # the turns that follow a summary


def is_diagnosed(turn: Turn) -> bool:
    return turn.miss not in _NO_DIAGNOSIS


class ReplayPass:
    def __init__(self, effects: Sequence[LeverEffect], outlook: Outlook) -> None:
        self.sums = no_sums()
        self.doubts: set[Outlook] = set()  # the outlooks that would give other sums
        self._effects, self._outlook = effects, outlook
        self._reads_stand = not any(effect.moves_reads for effect in effects)
        self._caches: dict[tuple[str, bool], Cache] = {}
        self._tariffs: dict[tuple[int, float | None, Tariff], Tariff | None] = {}
        self._ends: dict[int, tuple[int, int]] = {}  # by run: its last prompt, and what that stored
        self._leaders_allowed: dict[int, int] = {}  # by the id of a conversation

    def predict(self, run: TurnRun) -> None:
        """Play it by the rules alone, and note on it what they allow."""
        effect = self._effects[run.group]
        if not run.conversation.simulated:
            return self._pass_through(run, effect, run.turns)
        conversation, first = run.conversation, run.turns[0]
        is_single = len(conversation.turns) == 1
        if is_single:
            changed = _ChangedRun(
                effect.rules, run.long, conversation.shared, [first.prompt], [first.stored], 0
            )
        else:
            changed = self._changed_run(run, effect, whole=True)
        run.allowed, run.resumes = self._serve(run, effect, changed)
        if run.before is None and conversation.leader:
            run.races = min(run.allowed, conversation.sure_of_siblings) > self._leaders_allowed.get(
                id(conversation.leader), 0
            )
        elif run.before is None:
            self._leaders_allowed[id(conversation)] = run.allowed
        if is_single:
            return self._count_as_logged(run, effect)
        return self._count(run, effect, changed, [run.predicted, *_steady_reads(changed)])

    def play(self, run: TurnRun) -> None:
        """Unless its effect recounts them, its steady turns are left for the caller to add as they were."""
        effect, first = self._effects[run.group], run.turns[0]
        if effect.dropped:
            return None
        if not run.conversation.simulated:
            return self._pass_through(run, effect, run.turns if effect.recounts else [first])
        if effect.stable and run.conversation.unstable:
            self.doubts.add("best")
        changed = self._changed_run(run, effect, whole=effect.recounts)
        read = (
            first.read
            if self._reads_stand
            else min(self._first_read(run, effect, changed), changed.stored[0])
        )
        if effect.tier == "batch" and first.tier != "batch":
            read = self._settle_doubt(read, worst=int(read * _BATCH_HITS))
        if not effect.recounts and read == first.read:
            return self._count_as_logged(run, effect)
        reads = [read, *_steady_reads(changed)] if effect.recounts else [read]
        if len(reads) > 1 and not self._is_stabilised(run.conversation, effect):
            later = zip(run.turns[1:], reads[1:], changed.stored[1:], strict=True)
            reads[1:] = [n if turn.hit == 1 else min(round(n * turn.hit), most) for turn, n, most in later]
        return self._count(run, effect, changed, reads)

    def _count_as_logged(self, run: TurnRun, effect: LeverEffect) -> None:
        """Its first turn."""
        first = run.turns[0]
        self.sums[run.group, first.rates.tier(first.prompt)].add_turn(first, effect.long)

    def _settle_doubt(self, likely: int, worst: int | None = None, best: int | None = None) -> int:
        """The value for this pass's outlook. It notes which other outlooks would differ."""
        if worst is not None and worst != likely:
            self.doubts.add("worst")
        if best is not None and best != likely:
            self.doubts.add("best")
        other = worst if self._outlook == "worst" else best if self._outlook == "best" else None
        return likely if other is None else other

    def _is_stabilised(self, conversation: PricedConversation, effect: LeverEffect) -> bool:
        """That a prefix changes, and can be stopped from changing, is only ever a hope."""
        return effect.stable and conversation.unstable and self._outlook == "best"

    def _changed_run(self, run: TurnRun, effect: LeverEffect, *, whole: bool) -> _ChangedRun:
        """Unless `whole`, of its first and last turns only."""
        conversation, rules = run.conversation, effect.rules
        turns = run.turns if whole else [run.turns[0], run.turns[-1]]
        size, history = self._ends.pop(run.before.number) if run.before else (0, 0)
        summarised: Sequence[int] = ()
        if effect.reshapes or (run.before and size != max(run.before.turns[-1].prompt + effect.preamble, 1)):
            sizes, summarised = self._reshape(run, effect, size)
            sizes = sizes if whole else [sizes[0], sizes[-1]]
        else:
            sizes = [turn.prompt for turn in turns]
            sizes = [max(size + effect.preamble, 1) for size in sizes] if effect.preamble else sizes
        prompts = sizes if effect.factor == 1 else [round(size * effect.factor) or 1 for size in sizes]
        stored = _stored(conversation, turns, prompts, effect, rules)
        if run.continues:
            self._ends[run.number] = sizes[-1], stored[-1]
        shared = tuple([(name, n) for name, size in conversation.shared if (n := _moved_start(size, effect))])
        hopeful = (
            conversation.possible
            and not shared
            and (effect.marks_all or (effect.long and not conversation.long))
        )
        if hopeful and not conversation.unstable:
            self.doubts.add("best")
            if self._outlook == "best":
                shared = ((f"possibly of {conversation.role}", _moved_start(conversation.possible, effect)),)
        if run.opening == "shrank":
            history = min(history, _moved(turns[0].read, run, effect, prompts[0]))
        if summarised and summarised[0] == 0:
            history = 0
        long = run.long if effect.long is None else effect.long
        return _ChangedRun(rules, long, shared, prompts, stored, history, summarised)

    def _reshape(self, run: TurnRun, effect: LeverEffect, size: int) -> tuple[list[int], list[int]]:
        summary = SUMMARY_TOKENS + _REREAD * (self._outlook == "worst")
        sizes, summarised = reshaped(run, effect, size, summary, self._outlook == "best")
        if summarised:
            self.doubts.add("worst")
        if effect.output != 1 and any(turn.hidden_output for turn in run.turns):
            self.doubts.add("best")
        return sizes, summarised

    def _serve(self, run: TurnRun, effect: LeverEffect, changed: _ChangedRun) -> tuple[int, bool]:
        """What the rules let its first turn read, and whether that includes its own history."""
        if not (changed.shared or run.before or run.continues):  # it neither finds nor leaves anything
            return 0, False
        conversation, start = run.conversation, run.start
        key = effect.model.name, conversation.dated
        cache = self._caches.get(key) or self._caches.setdefault(key, Cache(changed.rules))
        cache.forget_before(start - _SLACK)
        shared_long = conversation.long if effect.long is None else effect.long
        own = [(f"h{run.before.number}", changed.history)] if run.before else []
        # Where only breakpoints store, its own text matters to nobody unless the conversation goes on.
        if run.before or run.continues or changed.rules.kind != "breakpoint":
            own.append((f"n{run.number}", changed.stored[0]))
        asked = start
        relived = run.before and effect.long is not None and changed.long != run.before.long
        if relived and abs(run.pause - changed.rules.lifetime(changed.long)) <= _SLACK:
            asked += self._settle_doubt(0, worst=_SLACK, best=-_SLACK)
        prompt = _prompt(changed, shared_long, own, changed.stored[0])
        if own and changed.prompts[0] > changed.stored[0]:
            prompt = (*prompt, Segment("", changed.prompts[0] - changed.stored[0]))
        read = cache.serve(prompt, asked, start, start, 0, run.end)[1] if changed.stored[0] else 0
        if run.continues and changed.stored[-1]:
            # One segment stands for the whole history from here on, so that prompts stay short.
            left = _prompt(changed, shared_long, [(f"h{run.number}", changed.stored[-1])], changed.stored[-1])
            cache.serve(left, start, start, start, 0, run.end)
        return read, read > (changed.shared[-1][1] if changed.shared else 0)

    def _first_read(self, run: TurnRun, effect: LeverEffect, changed: _ChangedRun) -> int:
        """What the rules allow, corrected by whatever the log shows that they did not explain."""
        conversation, first = run.conversation, run.turns[0]
        read, resumes_now = self._serve(run, effect, changed)
        shortfall_today = run.allowed - first.read  # against the first pass, which had no lever
        seen = _moved(first.read, run, effect, changed.prompts[0])
        staggered = effect.stagger and conversation.leader is not None and run.before is None
        stabilised = self._is_stabilised(conversation, effect)
        prefix_changed = conversation.unstable or is_diagnosed(first)
        # To have missed a shared prefix says nothing of a history that only the lever keeps alive.
        history_kept_by_lever = resumes_now and not run.resumes
        missed = shortfall_today > 0 and not history_kept_by_lever
        if (prefix_changed or missed) and not stabilised:
            waited_for = _moved_start(conversation.sure_of_siblings, effect) * (staggered and run.races)
            read = min(read, max(seen, waited_for))
        if shortfall_today < 0 and run.resumes:
            read = seen if resumes_now else read
        elif shortfall_today < 0 and seen > read:
            read = self._from_outside(run, effect, changed, seen, read)
        if run.before is None:
            sure = _moved_start(max(conversation.sure, conversation.sure_of_siblings * staggered), effect)
            hope = self._best_chance(run, effect, changed, staggered, stabilised)
            read = self._settle_doubt(read, worst=min(read, max(seen, sure)), best=max(read, hope))
        return read

    def _from_outside(
        self, run: TurnRun, effect: LeverEffect, changed: _ChangedRun, seen: int, allowed: int
    ) -> int:
        """A read of what no logged call had left. Nothing says how old that was, nor on whose model."""
        same_model = effect.model is run.turns[0].model
        if changed.rules.kind == "unknown" or (
            seen < changed.rules.minimum and (effect.preamble or not same_model)
        ):
            return allowed
        long = run.conversation.long if effect.long is None else effect.long
        if changed.rules.lifetime(long) < run.turns[0].model.cache.lifetime(run.conversation.long):
            return self._settle_doubt(allowed, best=seen)
        return seen if same_model else self._settle_doubt(seen, worst=allowed)

    def _best_chance(
        self, run: TurnRun, effect: LeverEffect, changed: _ChangedRun, staggered: bool, stabilised: bool
    ) -> int:
        """The most that a first call might read of prefixes that nobody was seen to share."""
        conversation, most = run.conversation, 0
        lifetime = changed.rules.lifetime(changed.long)
        for tokens, age, sibling in conversation.chances:
            if sibling and conversation.leader:
                freed = staggered
            else:
                freed = (
                    effect.marks_all
                    or stabilised
                    or (age > conversation.lifetime and not conversation.unstable)
                )
            if freed and age <= lifetime:
                most = max(most, _moved_start(tokens, effect))
        return most if most >= changed.rules.minimum else 0

    def _count(self, run: TurnRun, effect: LeverEffect, changed: _ChangedRun, reads: list[int]) -> None:
        """Add as many turns as there are `reads`."""
        prompts, turns = changed.prompts[: len(reads)], run.turns[: len(reads)]
        base, marked = self._tariff(run, effect), changed.rules.kind == "breakpoint"
        for rates, part in by_rates(base, prompts):
            logged, read = as_logged(turns[part]), sum(reads[part])
            written = sum(changed.stored[part]) - read if marked else 0
            was = logged.written
            long = (
                written * logged.write_long // was if was and effect.long is None else written * changed.long
            )
            counts = TurnCounts(sum(prompts[part]) - read - written, read, written - long, long)
            self.sums[run.group, rates].add(_with_output(counts, logged, effect))
        for place in changed.summarised:
            self._count_summary(run, effect, changed, place, base)

    def _count_summary(
        self, run: TurnRun, effect: LeverEffect, changed: _ChangedRun, place: int, base: Tariff
    ) -> None:
        """It is asked for at once, with the history that has just been stored."""
        prompt = changed.prompts[place - 1] if place else round((effect.compact or 0) * effect.factor)
        stored = changed.stored[place - 1] if place else prompt * bool(changed.stored[0])
        read = 0 if run.conversation.unstable else next_read(changed.rules, stored, prompt)
        self.sums[run.group, base.tier(prompt)].add(TurnCounts(prompt - read, read, output=SUMMARY_TOKENS))

    def _pass_through(self, run: TurnRun, effect: LeverEffect, turns: list[Turn]) -> None:
        """A sum, or calls whose cache has no known rules: each token stays in its bucket."""
        base = self._tariff(run, effect)
        for turn in turns:
            logged, prompt = as_logged([turn]), round(turn.prompt * effect.factor)
            cached = [round(n * effect.factor) for n in (logged.read, logged.write, logged.write_long)]
            if effect.model is not turn.model and effect.rules.kind == "unknown":
                cached = [0, 0, 0]
            rates = base.tier(prompt)
            if turn.summed and rates is not base:  # a sum does not say how long its prompts were
                if effect.model is not turn.model:
                    self.doubts.add("worst")
                if effect.model is turn.model or self._outlook != "worst":
                    rates = base
            counts = _with_output(TurnCounts(prompt - sum(cached), *cached), logged, effect)
            self.sums[run.group, rates].add(counts, effect.long)

    def _tariff(self, run: TurnRun, effect: LeverEffect) -> Tariff:
        turn = run.turns[0]
        logged: Tariff = turn.rates
        if effect.model is turn.model and effect.tier == turn.tier:
            return logged
        key = run.group, turn.time and turn.time // 3600, logged
        if key not in self._tariffs:
            self._tariffs[key] = rates_on(turn, effect.model, effect.tier, effect.region)
        return self._tariffs[key] or logged


def _moved_start(tokens: int, effect: LeverEffect) -> int:
    """Where a place in the first prompt comes to lie."""
    return tokens and round(max(tokens + effect.preamble, 0) * effect.factor)


def _moved(tokens: int, run: TurnRun, effect: LeverEffect, prompt: int) -> int:
    """Where a place in a run's first prompt comes to lie, now that it has this size."""
    opening, logged = run.conversation.turns[0].prompt, run.turns[0].prompt
    if tokens <= opening or logged <= opening:
        return min(_moved_start(tokens, effect), prompt)
    start = min(_moved_start(opening, effect), prompt)
    return start + (prompt - start) * (tokens - opening) // (logged - opening)


def _stored(
    conversation: PricedConversation,
    turns: list[Turn],
    prompts: list[int],
    effect: LeverEffect,
    rules: CacheRules,
) -> list[int]:
    if rules.kind == "unknown":
        return [0] * len(turns)
    if effect.marks_all or rules.kind != "breakpoint":
        return [prompt if prompt >= rules.minimum else 0 for prompt in prompts]
    marks = [turn.read + turn.write + turn.write_long for turn in turns]
    if (
        not (effect.reshapes or effect.preamble or effect.model is not turns[0].model)
        and prompts[0] == turns[0].prompt
    ):
        return marks
    # A breakpoint well inside the first prompt stays at its text. Any other stays as far from the end.
    opening, factor = conversation.turns[0].prompt, effect.factor
    moved = [
        _moved_start(mark, effect)
        if mark < min(opening, turn.prompt - FRAMING)
        else prompt - round((turn.prompt - mark) * factor)
        for turn, mark, prompt in zip(turns, marks, prompts, strict=True)
    ]
    return [
        mark if rules.minimum <= mark <= prompt else 0 for mark, prompt in zip(moved, prompts, strict=True)
    ]


def _prompt(changed: _ChangedRun, shared_long: bool, own: list[tuple[str, int]], stored: int) -> Prompt:
    """Its first `stored` tokens, with a marker after each shared prefix and at their end."""
    segments, done = _shared_start(changed.shared, shared_long, stored)
    for name, end in own:
        if done < end <= stored:
            marker: Lifetime | None = ("long" if changed.long else "short") if end == stored else None
            segments, done = (*segments, Segment(name, end - done, marker=marker)), end
    return segments


@lru_cache(256)
def _shared_start(shared: tuple[tuple[str, int], ...], long: bool, stored: int) -> tuple[Prompt, int]:
    """With its size. The agents of a review mostly have the same."""
    segments, done = [], 0
    for name, end in shared:
        if done < end <= stored:
            segments.append(Segment(name, end - done, marker="long" if long else "short"))
            done = end
    return tuple(segments), done


def _steady_reads(changed: _ChangedRun) -> list[int]:
    """Of each turn after the first."""
    reads = changed.stored[:-1]
    preamble = changed.shared[-1][1] if changed.shared else 0
    for place in changed.summarised:
        if place:
            reads[place - 1] = min(preamble, reads[place - 1]) if preamble >= changed.rules.minimum else 0
    if changed.rules.kind != "breakpoint":
        return [
            next_read(changed.rules, n, prompt) for n, prompt in zip(reads, changed.prompts[1:], strict=True)
        ]
    return list(map(min, reads, changed.stored[1:]))


def _with_output(counts: TurnCounts, logged: TurnCounts, effect: LeverEffect) -> TurnCounts:
    scale = effect.factor * effect.output
    counts.output, counts.hidden_output = round(logged.output * scale), round(logged.hidden_output * scale)
    return counts
