"""One play of logged traffic through the cache model, a stretch at a time.

What a log cannot tell is settled by the outlook. The likely one gives a saving, and the others its range.
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from harness.billing.price import Tariff, tariff
from harness.cache.model import Cache
from harness.commands.advise.counts import TurnCounts, as_logged, by_rates, no_sums
from harness.commands.advise.levers import Edit, reshaped
from harness.commands.advise.runs_of_turns import Stretch, Track, next_read
from harness.core.prompt import Lifetime, Prompt, Segment
from harness.prices.facts import CacheRules
from harness.simulate.compaction import SUMMARY_TOKENS
from harness.spend.chains import Turn

Outlook = Literal["likely", "worst", "best"]

_SLACK = 30  # seconds. A lifetime runs from a request's start, and most logs time its reply
_BATCH_HITS = 0.3  # the low end of what Anthropic documents for a batch
_REREAD = 8_000  # tokens. After a summary, recorded agents go on from 12,000 over their first prompt
_NO_DIAGNOSIS = (None, "unavailable", "previous_message_not_found")


class _Shape(Struct, gc=False):
    """A stretch as the levers leave it, in the tokens of its new model."""

    rules: CacheRules
    long: bool
    shared: list[tuple[str, int]]
    prompts: list[int]
    stored: list[int]
    history: int  # how much of the first prompt the conversation has stored before
    summarised: Sequence[int] = ()  # the turns that follow a summary


def is_diagnosed(turn: Turn) -> bool:
    return turn.miss not in _NO_DIAGNOSIS


class Player:
    def __init__(self, edits: Sequence[Edit], outlook: Outlook) -> None:
        self.sums = no_sums()
        self.doubts: set[Outlook] = set()  # the outlooks that would give other sums
        self.overlong = 0  # prompts that their new model cannot take
        self._edits, self._outlook = edits, outlook
        self._reads_stand = all(edit.only_reprices for edit in edits)
        self._caches: dict[tuple[str, bool], Cache] = {}
        self._tariffs: dict[tuple[int, float | None], Tariff | None] = {}
        self._ends: dict[int, tuple[int, int]] = {}  # by stretch: its last prompt, and what that stored

    def predict(self, stretch: Stretch) -> None:
        """Play it by the rules alone, and note on it what they allow."""
        edit = self._edits[stretch.group]
        if not stretch.track.simulated:
            return self._pass_through(stretch, edit, stretch.turns)
        shape = self._shape(stretch, edit, whole=True)
        stretch.allowed, stretch.resumes = self._serve(stretch, edit, shape)
        reads = [stretch.predicted, *_steady_reads(shape)]
        return self._count(stretch, edit, shape, reads)

    def play(self, stretch: Stretch) -> None:
        """Unless its edit recounts them, its steady turns are left for the caller to add as they were."""
        edit, first = self._edits[stretch.group], stretch.turns[0]
        if not stretch.track.simulated:
            return self._pass_through(stretch, edit, stretch.turns if edit.recounts else [first])
        shape = self._shape(stretch, edit, whole=edit.recounts)
        read = (
            first.read if self._reads_stand else min(self._first_read(stretch, edit, shape), shape.stored[0])
        )
        if edit.tier == "batch" and first.tier != "batch":
            read = self._either(read, worst=int(read * _BATCH_HITS))
        if not edit.recounts and read == first.read:
            key = stretch.group, first.rates.tier(first.prompt)
            return self.sums[key].add(as_logged([first]), edit.long)
        reads = [read, *_steady_reads(shape)] if edit.recounts else [read]
        if len(reads) > 1 and not self._is_mended(stretch.track, edit):
            later = zip(stretch.turns[1:], reads[1:], shape.stored[1:], strict=True)
            reads[1:] = [n if turn.hit == 1 else min(round(n * turn.hit), most) for turn, n, most in later]
        return self._count(stretch, edit, shape, reads)

    def _either(self, likely: int, worst: int | None = None, best: int | None = None) -> int:
        if worst is not None and worst != likely:
            self.doubts.add("worst")
        if best is not None and best != likely:
            self.doubts.add("best")
        other = worst if self._outlook == "worst" else best if self._outlook == "best" else None
        return likely if other is None else other

    def _is_mended(self, track: Track, edit: Edit) -> bool:
        """That a prefix changes, and can be stopped from changing, is only ever a hope."""
        return edit.stable and track.unstable and bool(self._either(0, best=1))

    def _shape(self, stretch: Stretch, edit: Edit, *, whole: bool) -> _Shape:
        """Unless `whole`, of its first and last turns only."""
        track, rules = stretch.track, edit.rules
        turns = stretch.turns if whole else [stretch.turns[0], stretch.turns[-1]]
        size, history = self._ends.pop(stretch.before.number) if stretch.before else (0, 0)
        summarised: Sequence[int] = ()
        if edit.reshapes or (
            stretch.before and size != max(stretch.before.turns[-1].prompt + edit.preamble, 1)
        ):
            sizes, summarised = self._reshape(stretch, edit, size)
            sizes = sizes if whole else [sizes[0], sizes[-1]]
        else:
            sizes = [turn.prompt for turn in turns]
            sizes = [max(size + edit.preamble, 1) for size in sizes] if edit.preamble else sizes
        prompts = sizes if edit.factor == 1 else [round(size * edit.factor) or 1 for size in sizes]
        stored = _stored(track, turns, prompts, edit, rules)
        if stretch.continues:
            self._ends[stretch.number] = sizes[-1], stored[-1]
        shared = [(name, n) for name, tokens in track.shared if (n := _moved_start(tokens, edit))]
        hopeful = track.possible and not shared and (edit.marks_all or (edit.long and not track.long))
        if hopeful and not track.unstable and self._either(0, best=1):
            shared = [(f"possibly of {track.role}", _moved_start(track.possible, edit))]
        if stretch.opening == "shrank":
            history = min(history, _moved(turns[0].read, stretch, edit, prompts[0]))
        if summarised and summarised[0] == 0:
            history = 0
        long = stretch.long if edit.long is None else edit.long
        return _Shape(rules, long, shared, prompts, stored, history, summarised)

    def _reshape(self, stretch: Stretch, edit: Edit, size: int) -> tuple[list[int], list[int]]:
        summary = SUMMARY_TOKENS + _REREAD * (self._outlook == "worst")
        sizes, summarised = reshaped(stretch, edit, size, summary, self._outlook == "best")
        if summarised:
            self.doubts.add("worst")
        if edit.output != 1 and any(turn.hidden_output for turn in stretch.turns):
            self.doubts.add("best")
        return sizes, summarised

    def _serve(self, stretch: Stretch, edit: Edit, shape: _Shape) -> tuple[int, bool]:
        """What the rules let its first turn read, and whether that includes its own history."""
        track, start = stretch.track, stretch.start
        key = edit.model.name, track.dated
        cache = self._caches.get(key) or self._caches.setdefault(key, Cache(shape.rules))
        cache.forget_before(start - _SLACK)
        shared_long = track.long if edit.long is None else edit.long
        history = [(f"h{stretch.before.number}", shape.history)] if stretch.before else []
        asked = start
        relived = stretch.before and edit.long is not None and shape.long != stretch.before.long
        if relived and abs(stretch.pause - shape.rules.lifetime(shape.long)) <= _SLACK:
            asked += self._either(0, worst=_SLACK, best=-_SLACK)
        prompt = _prompt(
            shape, shared_long, [*history, (f"n{stretch.number}", shape.stored[0])], shape.stored[0]
        )
        if shape.prompts[0] > shape.stored[0]:
            prompt = (*prompt, Segment("", shape.prompts[0] - shape.stored[0]))
        read = cache.serve(prompt, asked, start, start, 0, stretch.end)[1] if shape.stored[0] else 0
        if stretch.continues and shape.stored[-1]:
            # One segment stands for the whole history from here on, so that prompts stay short.
            left = _prompt(shape, shared_long, [(f"h{stretch.number}", shape.stored[-1])], shape.stored[-1])
            cache.serve(left, start, start, start, 0, stretch.end)
        return read, read > (shape.shared[-1][1] if shape.shared else 0)

    def _first_read(self, stretch: Stretch, edit: Edit, shape: _Shape) -> int:
        """What the rules allow, corrected by whatever the log shows that they did not explain."""
        track, first = stretch.track, stretch.turns[0]
        read, resumes = self._serve(stretch, edit, shape)
        seen = _moved(first.read, stretch, edit, shape.prompts[0])
        staggered = edit.stagger and track.leader is not None and stretch.before is None
        mended = self._is_mended(track, edit)
        changed = track.unstable or is_diagnosed(first)
        # To have missed a shared prefix says nothing of its own history, which had expired.
        missed = first.read < stretch.allowed and (stretch.resumes or not resumes)
        if (changed or missed) and not (mended or staggered):
            read = min(read, seen)
        if first.read > stretch.allowed and stretch.resumes:
            read = seen if resumes else read
        elif first.read > stretch.allowed and seen > read:
            read = self._from_outside(stretch, edit, shape, seen, read)
        if stretch.before is None:
            sure = _moved_start(max(track.sure, track.sure_of_siblings * staggered), edit)
            hope = self._best_chance(stretch, edit, shape, staggered, mended)
            read = self._either(read, worst=min(read, max(seen, sure)), best=max(read, hope))
        return read

    def _from_outside(self, stretch: Stretch, edit: Edit, shape: _Shape, seen: int, allowed: int) -> int:
        """A read of what no logged call had left. Nothing says how old that was, nor on whose model."""
        same_model = edit.model is stretch.turns[0].model
        if shape.rules.kind == "unknown" or (
            seen < shape.rules.minimum and (edit.preamble or not same_model)
        ):
            return allowed
        long = stretch.track.long if edit.long is None else edit.long
        if shape.rules.lifetime(long) < stretch.turns[0].model.cache.lifetime(stretch.track.long):
            return self._either(allowed, best=seen)
        return seen if same_model else self._either(seen, worst=allowed)

    def _best_chance(self, stretch: Stretch, edit: Edit, shape: _Shape, staggered: bool, mended: bool) -> int:
        """The most that a first call might read of prefixes that nobody was seen to share."""
        track, most = stretch.track, 0
        lifetime = shape.rules.lifetime(shape.long)
        for tokens, age, sibling in track.chances:
            if sibling and track.leader:
                freed = staggered
            else:
                freed = edit.marks_all or mended or (age > track.lifetime and not track.unstable)
            if freed and age <= lifetime:
                most = max(most, _moved_start(tokens, edit))
        return most if most >= shape.rules.minimum else 0

    def _count(self, stretch: Stretch, edit: Edit, shape: _Shape, reads: list[int]) -> None:
        """Add as many turns as there are `reads`."""
        prompts, turns = shape.prompts[: len(reads)], stretch.turns[: len(reads)]
        base, marked = self._tariff(stretch, edit), shape.rules.kind == "breakpoint"
        for rates, part in by_rates(base, prompts):
            logged, read = as_logged(turns[part]), sum(reads[part])
            written = sum(shape.stored[part]) - read if marked else 0
            was = logged.write + logged.write_long
            long = written * logged.write_long // was if was and edit.long is None else written * shape.long
            counts = TurnCounts(sum(prompts[part]) - read - written, read, written - long, long)
            self.sums[stretch.group, rates].add(_with_output(counts, logged, edit))
        for place in shape.summarised:
            self._count_summary(stretch, edit, shape, place, base)
        if edit.model is not turns[0].model and (most := edit.model.max_input or edit.model.context):
            self.overlong += sum([prompt > most for prompt in prompts]) if max(prompts) > most else 0

    def _count_summary(self, stretch: Stretch, edit: Edit, shape: _Shape, place: int, base: Tariff) -> None:
        """It is asked for at once, with the history that has just been stored."""
        prompt = shape.prompts[place - 1] if place else round((edit.compact or 0) * edit.factor)
        stored = shape.stored[place - 1] if place else prompt * bool(shape.stored[0])
        read = 0 if stretch.track.unstable else next_read(shape.rules, stored, prompt)
        self.sums[stretch.group, base.tier(prompt)].add(
            TurnCounts(prompt - read, read, output=SUMMARY_TOKENS)
        )

    def _pass_through(self, stretch: Stretch, edit: Edit, turns: list[Turn]) -> None:
        """A sum, or calls whose cache has no known rules: each token stays in its bucket."""
        base = self._tariff(stretch, edit)
        for turn in turns:
            logged, prompt = as_logged([turn]), round(turn.prompt * edit.factor)
            cached = [round(n * edit.factor) for n in (logged.read, logged.write, logged.write_long)]
            if edit.model is not turn.model and edit.rules.kind == "unknown":
                cached = [0, 0, 0]
            rates = base.tier(prompt)
            if turn.summed and rates is not base and not self._either(0, worst=edit.model is not turn.model):
                rates = base  # a sum does not say how long its prompts were
            counts = _with_output(TurnCounts(prompt - sum(cached), *cached), logged, edit)
            self.sums[stretch.group, rates].add(counts, edit.long)

    def _tariff(self, stretch: Stretch, edit: Edit) -> Tariff:
        turn = stretch.turns[0]
        logged: Tariff = turn.rates
        if edit.model is turn.model and edit.tier == turn.tier:
            return logged
        key = stretch.group, turn.time and turn.time // 3600
        if key not in self._tariffs:
            at = datetime.fromtimestamp(turn.time, UTC) if turn.time else None
            # A model or tier that was not sold then is priced as it is now.
            terms = edit.tier, edit.region
            self._tariffs[key] = tariff(edit.model, at, *terms) or tariff(edit.model, None, *terms)
        return self._tariffs[key] or logged


def _moved_start(tokens: int, edit: Edit) -> int:
    """Where a place in the first prompt comes to lie."""
    return tokens and round(max(tokens + edit.preamble, 0) * edit.factor)


def _moved(tokens: int, stretch: Stretch, edit: Edit, prompt: int) -> int:
    """Where a place in a stretch's first prompt comes to lie, now that it has this size."""
    opening, logged = stretch.track.turns[0].prompt, stretch.turns[0].prompt
    if tokens <= opening or logged <= opening:
        return min(_moved_start(tokens, edit), prompt)
    start = min(_moved_start(opening, edit), prompt)
    return start + (prompt - start) * (tokens - opening) // (logged - opening)


def _stored(track: Track, turns: list[Turn], prompts: list[int], edit: Edit, rules: CacheRules) -> list[int]:
    if rules.kind == "unknown":
        return [0] * len(turns)
    if edit.marks_all or rules.kind != "breakpoint":
        return [prompt if prompt >= rules.minimum else 0 for prompt in prompts]
    marks = [turn.read + turn.write + turn.write_long for turn in turns]
    if (
        not (edit.reshapes or edit.preamble or edit.model is not turns[0].model)
        and prompts[0] == turns[0].prompt
    ):
        return marks
    # A marker in the first prompt stays at its text. A later one stays as far from the end.
    opening, factor = track.turns[0].prompt, edit.factor
    moved = [
        _moved_start(mark, edit) if mark < opening else prompt - round((turn.prompt - mark) * factor)
        for turn, mark, prompt in zip(turns, marks, prompts, strict=True)
    ]
    return [
        mark if rules.minimum <= mark <= prompt else 0 for mark, prompt in zip(moved, prompts, strict=True)
    ]


def _prompt(shape: _Shape, shared_long: bool, own: list[tuple[str, int]], stored: int) -> Prompt:
    """Its first `stored` tokens, with a marker after each shared prefix and at their end."""
    segments, done = [], 0
    shared_marker: Lifetime = "long" if shared_long else "short"
    for name, end in shape.shared:
        if done < end <= stored:
            segments.append(Segment(name, end - done, marker=shared_marker))
            done = end
    for name, end in own:
        if done < end <= stored:
            marker: Lifetime | None = ("long" if shape.long else "short") if end == stored else None
            segments.append(Segment(name, end - done, marker=marker))
            done = end
    return tuple(segments)


def _steady_reads(shape: _Shape) -> list[int]:
    """Of each turn after the first."""
    reads = shape.stored[:-1]
    preamble = shape.shared[-1][1] if shape.shared else 0
    for place in shape.summarised:
        if place:
            reads[place - 1] = min(preamble, reads[place - 1]) if preamble >= shape.rules.minimum else 0
    if shape.rules.kind != "breakpoint":
        return [next_read(shape.rules, n, prompt) for n, prompt in zip(reads, shape.prompts[1:], strict=True)]
    return list(map(min, reads, shape.stored[1:]))


def _with_output(counts: TurnCounts, logged: TurnCounts, edit: Edit) -> TurnCounts:
    scale = edit.factor * edit.output
    counts.output, counts.hidden_output = round(logged.output * scale), round(logged.hidden_output * scale)
    return counts
