"""One pass of logged traffic through the cache model, a run of turns at a time. See log_replay.py.

A pass changes nothing that it is given. It adds up the tokens that each run would be billed for.
"""

from collections.abc import Sequence

from harness.billing.price import Tariff
from harness.commands.advise.changed_run import ChangedRun, RunChanger
from harness.commands.advise.counts import TurnCounts, as_logged, by_rates, no_sums
from harness.commands.advise.effects import LeverEffect
from harness.commands.advise.first_read import first_read
from harness.commands.advise.outlook import Doubts, Outlook
from harness.commands.advise.pass_caches import PassCaches
from harness.commands.advise.runs_of_turns import RunToday, TurnRun, next_read
from harness.core.assumptions import SUMMARY_TOKENS
from harness.spend.chains import Turn
from harness.spend.pricing import rates_on

_BATCH_HITS = 0.3  # the low end of what Anthropic documents for a batch


class ReplayPass:
    def __init__(self, effects: Sequence[LeverEffect], outlook: Outlook) -> None:
        """`effects` has one for each group."""
        self.sums = no_sums()
        self.doubts = Doubts(outlook)
        self._effects = effects
        self._moves_reads = any(effect.moves_reads for effect in effects)
        self._changer = RunChanger(self.doubts)
        self._caches = PassCaches(self.doubts)
        self._tariffs: dict[tuple[int, float | None, Tariff], Tariff | None] = {}

    def predict(self, run: TurnRun) -> int:
        """Play it by the rules alone, in a pass with no lever. Returns what they let its first turn read."""
        conversation, effect, first = run.conversation, self._effects[run.group], run.turns[0]
        if not conversation.simulated:
            self._pass_through(run, effect, run.turns)
            return 0
        if len(conversation.turns) == 1:  # the quick way, since a log may have millions
            self._count_first_as_logged(run, effect)
            alone = ChangedRun(run, effect, run.long, conversation.shared, [first.prompt], [first.stored], 0)
            return self._caches.serve(alone)
        changed = self._changer.changed(run, effect, whole=True, unstable=False)
        allowed = self._caches.serve(changed)
        self._count(changed, [run.predicted_read(allowed), *changed.steady_reads()])
        return allowed

    def play(self, run: TurnRun, today: RunToday) -> None:
        """Unless its effect recounts them, its steady turns are left for the caller to add as they were."""
        effect, first = self._effects[run.group], run.turns[0]
        if effect.dropped:
            return
        if not run.conversation.simulated:
            self._pass_through(run, effect, run.turns if effect.recounts else [first])
            return
        # That a prefix can be stopped from changing is only ever a hope.
        stabilised = effect.stable and today.unstable and self.doubts.note("best")
        changed = self._changer.changed(run, effect, whole=effect.recounts, unstable=today.unstable)
        read = self._first_read(changed, today, stabilised)
        if effect.recounts:
            self._count(changed, [read, *_later_reads(changed, stabilised)])
        elif read == first.read:
            self._count_first_as_logged(run, effect)
        else:
            self._count(changed, [read])
        for place in changed.summarised:
            self._count_summary(changed, place, today.unstable)

    def _first_read(self, changed: ChangedRun, today: RunToday, stabilised: bool) -> int:
        first = changed.run.turns[0]
        read = first.read
        if self._moves_reads:
            read = first_read(changed, today, self._caches.serve(changed), self.doubts, stabilised=stabilised)
            read = min(read, changed.stored[0])
        if changed.effect.tier == "batch" and first.tier != "batch":
            return self.doubts.settle(read, worst=int(read * _BATCH_HITS))
        return read

    def _count_first_as_logged(self, run: TurnRun, effect: LeverEffect) -> None:
        first = run.turns[0]
        self.sums[run.group, first.rates.tier(first.prompt)].add_turn(first, effect.long)

    def _count(self, changed: ChangedRun, reads: list[int]) -> None:
        """Add as many turns as there are `reads`."""
        run, effect = changed.run, changed.effect
        prompts, turns = changed.prompts[: len(reads)], run.turns[: len(reads)]
        for rates, part in by_rates(self._tariff(run, effect), prompts):
            logged, read = as_logged(turns[part]), sum(reads[part])
            written = sum(changed.stored[part]) - read if effect.rules.kind == "breakpoint" else 0
            if logged.written and effect.long is None:  # the lifetimes keep their logged shares
                written_long = written * logged.write_long // logged.written
            else:
                written_long = written if changed.long else 0
            fresh = sum(prompts[part]) - read - written
            counts = TurnCounts(fresh, read, written - written_long, written_long)
            self.sums[run.group, rates].add(_with_output(counts, logged, effect))

    def _count_summary(self, changed: ChangedRun, place: int, unstable: bool) -> None:
        """It is asked for at once, with the history that has just been stored."""
        run, effect = changed.run, changed.effect
        if place:
            prompt, stored = changed.prompts[place - 1], changed.stored[place - 1]
        else:
            prompt = round((effect.compact or 0) * effect.factor)
            stored = prompt if changed.stored[0] else 0
        read = 0 if unstable else next_read(effect.rules, stored, prompt)
        counts = TurnCounts(prompt - read, read, output=SUMMARY_TOKENS)
        self.sums[run.group, self._tariff(run, effect).tier(prompt)].add(counts)

    def _pass_through(self, run: TurnRun, effect: LeverEffect, turns: list[Turn]) -> None:
        """A sum, or calls whose cache has no known rules: each token stays in its bucket."""
        base = self._tariff(run, effect)
        for turn in turns:
            logged, prompt = as_logged([turn]), round(turn.prompt * effect.factor)
            cached = [round(n * effect.factor) for n in (logged.read, logged.write, logged.write_long)]
            has_new_model = effect.model is not turn.model
            if has_new_model and effect.rules.kind == "unknown":
                cached = [0, 0, 0]
            rates = base.tier(prompt)
            if turn.summed and rates is not base:
                # A sum does not say how long its prompts were. At worst, a new model bills them all as long.
                is_billed_long = has_new_model and self.doubts.note("worst")
                rates = rates if is_billed_long else base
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


def _later_reads(changed: ChangedRun, stabilised: bool) -> list[int]:
    """Each turn after the first gets the same share of what the rules allow as it got in the log."""
    if len(changed.prompts) == 1:
        return []
    allowed = changed.steady_reads()
    if stabilised:
        return allowed
    later = zip(changed.run.turns[1:], allowed, changed.stored[1:], strict=True)
    return [read if turn.hit == 1 else min(round(read * turn.hit), most) for turn, read, most in later]


def _with_output(counts: TurnCounts, logged: TurnCounts, effect: LeverEffect) -> TurnCounts:
    scale = effect.factor * effect.output
    counts.output, counts.hidden_output = round(logged.output * scale), round(logged.hidden_output * scale)
    return counts
