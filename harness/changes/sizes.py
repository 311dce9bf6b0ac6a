"""A history's changes, counted in batches so that its text is never held whole."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean, median_low

from msgspec import structs

from harness.changes.history import History, Pile, Uncounted
from harness.core.change import ChangeSize
from harness.support.progress import Event, Progress
from harness.tokens.counter import Counter

_BATCH_CHARACTERS = 12_000_000
_BATCH_ENTRIES = 5_000
_OPENING = 3  # an import often follows a first commit that holds only a README or a licence
_ENOUGH = 10  # changes, to tell an import from an early change that happens to be large


def measure(history: History, counters: Sequence[Counter], progress: Progress) -> list[ChangeSize]:
    """The window's changes, oldest first, without an initial import."""
    sized: list[ChangeSize] = []
    places: list[int] = []
    creations: dict[int, str] = {}  # by place, the changes that do little but add files
    for batch in _batches(history):
        sized += _sizes(batch, counters, history)
        places += [entry.place for entry in batch]
        creations |= {e.place: e.id for e in batch if e.created > 0.9 * e.kept.characters}
        progress(Event("step", "Counting tokens", len(sized), history.expected))
    for index, place in enumerate(places):
        if sized[index].time != history.times[place]:  # known to be wrong only once all were read
            sized[index] = structs.replace(sized[index], time=history.times[place])
    if history.backwards:
        sized.reverse()  # so that changes with equal times, or none, are oldest first too
    sized = sorted((c for c in sized if history.is_since(c.time)), key=lambda change: change.time or 0)
    window = sized[-history.last :] if history.last else sized
    if history.commits:
        oldest_first = range(len(history.times))[:: -1 if history.backwards else 1]
        for change in _imports(window, [creations.get(place) for place in oldest_first[:_OPENING]]):
            window.remove(change)
            history.notes.append(
                f"Left out {change.name}, an initial import of {change.tokens[0]:,} tokens: it will not"
                " recur."
            )
    return window


def _imports(window: list[ChangeSize], opening: list[str | None]) -> list[ChangeSize]:
    """Those of the history's first commits that add files, and are far larger than its usual change."""
    sizes = [change.tokens[0] for change in window if change.tokens[0]]
    later = [change.tokens[0] for change in window if change.tokens[0] and change.id not in opening]
    return [
        change
        for change in window
        if (change.id == opening[0] and change.tokens[0] > 5 * median_low(sizes))
        or (change.id in opening and len(sizes) > _ENOUGH and change.tokens[0] > 10 * fmean(later))
    ]


def _sizes(batch: list[Uncounted], counters: Sequence[Counter], history: History) -> Iterator[ChangeSize]:
    nothing = (0,) * len(counters)
    piles = [pile for entry in batch if entry.tokens is None for pile in (entry.kept, entry.skipped)]
    counts = zip(*(_count(counter, piles) for counter in counters), strict=True)
    for entry in batch:
        time = history.times[entry.place]
        if entry.tokens is None:
            sampled = entry.kept.sampled or entry.skipped.sampled
            kept, skipped, files = next(counts), next(counts), tuple(entry.files)
            yield ChangeSize(entry.id, time, entry.author, kept, skipped, files, sampled, entry.subject)
        else:
            yield ChangeSize(entry.id, time, None, (entry.tokens,) * len(counters), nothing, None, False)


def _count(counter: Counter, piles: Sequence[Pile]) -> list[int]:
    texts = ["".join(pile.parts) for pile in piles]
    counts = zip(piles, texts, counter.many(texts), strict=True)
    return [count * pile.characters // len(text) if pile.sampled else count for pile, text, count in counts]


def _batches(entries: Iterable[Uncounted]) -> Iterator[list[Uncounted]]:
    batch: list[Uncounted] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += entry.kept.characters + entry.skipped.characters
        if size > _BATCH_CHARACTERS or len(batch) >= _BATCH_ENTRIES:
            yield batch
            batch, size = [], 0
    yield batch
