"""Rows that sum other rows. A sum is never added to its calls: only what it holds beyond them is kept."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from msgspec import structs

from harness.core.usage import TokenSum, Usage
from harness.logs.entry import Entry

UNITEMISED = "not itemised"  # stands for the agent of what only a sum shows


class _Amount(TokenSum, gc=False):
    searches: int = 0
    calls: int = 0
    unended: int = 0
    longest: int = 0

    def add(self, usage: Usage) -> None:
        read, write, write_long = usage.read or 0, usage.write or 0, usage.write_long or 0
        fresh = (usage.prompt or 0) - read - write - write_long
        self.add_tokens(TokenSum(fresh, read, write, write_long, usage.output or 0))
        self.searches += usage.web_searches
        self.calls += 1
        self.unended += usage.output is None
        self.longest = max(self.longest, usage.prompt or 0)

    def join(self, other: "_Amount") -> "_Amount":
        joined = _Amount(*map(sum, zip(structs.astuple(self), structs.astuple(other), strict=True)))
        joined.longest = max(self.longest, other.longest)
        return joined


class Sums:
    def __init__(self, sums: Callable[[], Iterator[Entry]], calls: Iterable[Entry]) -> None:
        """`sums` gives them afresh each time. `calls` is read only if there are any."""
        self._sums = sums
        self._rest: list[Entry] = []  # of the scopes that have both
        self._holders: dict[tuple[int, str | None], Entry] = {}  # by the scope and model of the calls held
        summed = {entry.scope for entry in sums()} - {0}
        seen: dict[int, dict[str | None, _Amount]] = defaultdict(lambda: defaultdict(_Amount))
        for entry in calls if summed else ():
            if entry.scope in summed and entry.call.usage:
                seen[entry.scope][entry.call.model].add(entry.call.usage)
        both: dict[int, list[Entry]] = defaultdict(list)
        for entry in sums() if seen else ():
            if entry.scope in seen:
                both[entry.scope].append(entry)
        for scope, entries in both.items():
            self._reconcile(scope, entries, seen[scope])
        self._reconciled = set(both)

    def cover(self, entry: Entry) -> None:
        """Give a call what its sum knows: that its output is counted, and the id that was billed."""
        if holder := self._holders.get((entry.scope, entry.call.model)):
            entry.covered = entry.early_output is not None
            if holder.of_one_model:
                entry.call.model = holder.call.model or entry.call.model

    def __iter__(self) -> Iterator[Entry]:
        return chain(self._rest, (entry for entry in self._sums() if entry.scope not in self._reconciled))

    def _reconcile(self, scope: int, entries: list[Entry], seen: dict[str | None, _Amount]) -> None:
        groups: dict[str | None, list[Entry]] = {}
        for entry in entries:
            groups.setdefault(entry.call.model if entry.of_one_model else None, []).append(entry)
        totals = {name: _Amount() for name in groups}
        for name, group in groups.items():
            for entry in group:
                totals[name].add(entry.call.usage or Usage())
        held = {name: _Amount() for name in groups}
        models: dict[str | None, list[str | None]] = {name: [] for name in groups}
        # Sums and replies may spell a model differently. Those that match by name are placed first.
        for model in sorted(seen, key=lambda model: not _namesakes(model, groups)):
            unheld = {
                name: totals[name].prompt - held[name].prompt for name in _namesakes(model, groups) or groups
            }
            name = max(unheld, key=lambda name: unheld[name])
            if _namesakes(model, groups) or unheld[name] >= seen[model].prompt:
                held[name] = held[name].join(seen[model])
                models[name].append(model)
        for name, group in groups.items():
            if not held[name].calls:
                self._rest += group
            elif held[name].prompt <= totals[name].prompt:  # otherwise it is an earlier total, and says less
                self._holders |= {(scope, model): group[-1] for model in models[name]}
                self._rest += _beyond(group, totals[name], held[name])


def _namesakes(model: str | None, names: Iterable[str | None]) -> list[str | None]:
    """The sums that are of this model, by their names. One with no name is of every model."""
    if model in names:
        return [model]
    return [name for name in names if name is None or (model and same_model(model, name))]


def same_model(in_reply: str, in_sum: str) -> bool:
    """A reply may add the snapshot's date. A sum may add a cloud's prefix, or the size of the window."""
    return in_reply in in_sum or in_sum.partition("[")[0] in in_reply


def _beyond(group: list[Entry], total: _Amount, held: _Amount) -> list[Entry]:
    """What the sums hold and their calls do not."""
    last = group[-1]
    usage = last.call.usage or Usage()
    prompt, output = total.prompt - held.prompt, max(total.output - held.output, 0)
    if not prompt and not output:
        return []
    read = min(max(total.read - held.read, 0), prompt)
    written = min(max(total.written - held.written, 0), prompt - read)
    long = min(max(total.write_long - held.write_long, 0), written)
    last.call.usage = structs.replace(
        usage,
        prompt=prompt,
        fresh=prompt - read - written,
        read=None if usage.read is None and prompt else read,
        write=None if usage.write is None and prompt else written - long,
        write_long=None if usage.write_long is None else long,
        output=output,
        reasoning=None,
        web_searches=max(total.searches - held.searches, 0),
        summed=True,
    )
    counts = [entry.requests for entry in group]
    last.requests = None if None in counts else max(sum(filter(None, counts)) - held.calls, 1)
    last.call.role = last.call.role or UNITEMISED
    last.longest = held.longest if held.unended else 0
    return [last]
