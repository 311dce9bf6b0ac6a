"""Claude Code's running totals, turned into sums that do not overlap.

The totals of a session begin again after `/clear`, and in older versions with each process. A resumed or
forked session goes on from those that it was saved with. So each snapshot of them counts only for what it
adds to the snapshot that it went on from, in whichever file that is.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from msgspec import Struct, structs

from harness.core.usage import TokenSum, Usage
from harness.logs.call import LoggedCall


class ModelTotal(TokenSum, gc=False):
    """Its writes are all under `write`, unless it has `lifetimes`."""

    searches: int = 0
    stated: float = 0.0
    lifetimes: bool = False

    @property
    def inputs(self) -> tuple[int, int, int]:
        return self.fresh, self.read, self.written


class Snapshot(Struct, kw_only=True, gc=False):
    row: LoggedCall  # its session, time, place and labels
    totals: dict[str, ModelTotal]
    own: Usage  # what the main loop is known to have added since the snapshot before
    main: str  # the model of the main loop
    # By model, the calls that were seen since then. They show the lifetimes that older totals lack.
    seen: dict[str, TokenSum] = {}
    started: float | None = None  # when the totals began, where they say
    forked_from: str | None = None

    @property
    def prompt(self) -> int:
        return sum(total.prompt for total in self.totals.values())

    @property
    def session(self) -> str:
        return next(iter(self.row.summed_in), "")


class Increments:
    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        self._snapshots = _distinct(snapshots)
        self.repeats = len(snapshots) - len(self._snapshots)
        self.without_lifetime = 0
        self._sessions: dict[str, list[Snapshot]] = defaultdict(list)
        self._by_inputs: dict[tuple[str, tuple[int, int, int]], list[Snapshot]] = defaultdict(list)
        self._by_start: dict[float | None, list[Snapshot]] = defaultdict(list)
        for snapshot in self._snapshots:
            self._sessions[snapshot.session].append(snapshot)
            self._by_start[snapshot.started].append(snapshot)
            for model, total in snapshot.totals.items():
                self._by_inputs[model, total.inputs].append(snapshot)
        self._previous: dict[int, Snapshot] = {}  # in the same session and file
        for snapshots in self._sessions.values():
            for before, after in pairwise(sorted(snapshots, key=lambda one: (one.row.part, one.row.line))):
                if before.row.part == after.row.part:
                    self._previous[id(after)] = before

    def sums(self) -> list[LoggedCall]:
        """One for each model of a session, each time that its totals began."""
        beginnings: dict[int, int] = {}
        sums: dict[tuple[str, int, str], tuple[Snapshot, ModelTotal]] = {}
        for snapshot in self._snapshots:
            base = self._base(snapshot)
            beginning = beginnings[id(snapshot)] = beginnings.get(id(base), id(snapshot))
            for model, added in self._added(snapshot, base):
                if earlier := sums.get(key := (snapshot.session, beginning, model)):
                    added.add_tokens(earlier[1])
                    added.searches += earlier[1].searches
                    added.stated += earlier[1].stated
                sums[key] = snapshot, added
        return [
            _as_sum(snapshot, model, total)
            for (*_, model), (snapshot, total) in sums.items()
            if any(total.buckets)
        ]

    def _base(self, snapshot: Snapshot) -> Snapshot | None:
        """The snapshot that it went on from."""
        previous = self._previous.get(id(snapshot))
        if previous and not _leads_to(previous, snapshot):  # the totals began again, or went back
            return self._exact_base(snapshot)
        own = [
            one
            for one in self._sessions[snapshot.session]
            if one is previous or one.row.part != snapshot.row.part
        ]
        base = (None if previous else self._exact_base(snapshot)) or _largest_before(snapshot, own)
        if base or not snapshot.started:
            return base
        family = (
            one for one in self._by_start[snapshot.started] if snapshot.forked_from in (None, one.session)
        )
        return _largest_before(snapshot, family)

    def _exact_base(self, snapshot: Snapshot) -> Snapshot | None:
        """One of any session that differs from it by just the calls of its own turn."""
        own, main = snapshot.own, snapshot.totals[snapshot.main]
        for added in (
            snapshot.seen.get(snapshot.main),
            TokenSum(own.fresh or 0, own.read or 0, own.written or 0),
        ):
            if added and added.prompt:
                before = main.fresh - added.fresh, main.read - added.read, main.written - added.written
                alike = self._by_inputs.get((snapshot.main, before), ())
                if base := next((one for one in alike if _leads_to(one, snapshot)), None):
                    return base
        return None

    def _added(self, snapshot: Snapshot, base: Snapshot | None) -> Iterator[tuple[str, ModelTotal]]:
        for model, now in snapshot.totals.items():
            before = (base.totals.get(model) if base else None) or ModelTotal(lifetimes=True)
            written, long = now.written - before.written, now.write_long - before.write_long
            if not (now.lifetimes and before.lifetimes):
                told, long = _told_lifetimes(snapshot, model)
                self.without_lifetime += told < written
            long = max(min(long, written), 0)
            yield (
                model,
                ModelTotal(
                    fresh=now.fresh - before.fresh,
                    read=now.read - before.read,
                    write=written - long,
                    write_long=long,
                    output=now.output - before.output,
                    searches=max(now.searches - before.searches, 0),
                    stated=now.stated - before.stated,
                ),
            )


def _distinct(snapshots: Iterable[Snapshot]) -> list[Snapshot]:
    """Smallest first.

    A session's transcript and its output both end with the same totals, and so do the results of turns that
    waited for a sub-agent. Equal totals are two only where each is all its own turn's.
    """
    by_totals: dict[object, dict[str | None, Snapshot]] = defaultdict(dict)
    for snapshot in snapshots:
        totals = sorted((model, *total.inputs, total.output) for model, total in snapshot.totals.items())
        whole = snapshot.own.prompt == snapshot.totals[snapshot.main].prompt
        key = snapshot.row.id and (snapshot.row.id if whole else "shared")
        by_totals[snapshot.session, *totals].setdefault(key, snapshot)
    kept: list[Snapshot] = []
    for alike in by_totals.values():
        saved = alike.pop(None, None)  # the transcript's, which has no id
        for result in alike.values():
            if saved:
                result.started, result.forked_from = saved.started, saved.forked_from
                result.row.near = result.row.near or saved.row.near
        kept += list(alike.values()) or filter(None, [saved])
    return sorted(kept, key=lambda one: (one.prompt, one.row.time or 0, one.session))


def _largest_before(snapshot: Snapshot, others: Iterable[Snapshot]) -> Snapshot | None:
    """`others` are in order of size."""
    return next((one for one in reversed(list(others)) if _leads_to(one, snapshot)), None)


def _leads_to(earlier: Snapshot, later: Snapshot) -> bool:
    """Whether the later totals hold the earlier ones, and their own turn's calls besides."""
    if earlier.prompt + max(later.own.prompt or 0, 1) > later.prompt:
        return False
    pairs = ((before, later.totals.get(model, ModelTotal())) for model, before in earlier.totals.items())
    return all(
        was <= now
        for before, after in pairs
        for was, now in zip((*before.inputs, before.output), (*after.inputs, after.output), strict=True)
    )


def _told_lifetimes(snapshot: Snapshot, model: str) -> tuple[int, int]:
    """Of a model's new writes, how many have a lifetime in some row, and how many of those are long."""
    seen, own = snapshot.seen.get(model, TokenSum()), snapshot.own
    of_turn = (
        (own.written or 0, own.write_long)
        if model == snapshot.main and own.write_long is not None
        else (0, 0)
    )
    return max((seen.written, seen.write_long), of_turn)


def _as_sum(snapshot: Snapshot, model: str, total: ModelTotal) -> LoggedCall:
    terms = snapshot.own if model == snapshot.main else Usage()
    usage = Usage(
        total.prompt,
        *total.buckets,
        additive=True,
        tier=terms.tier,
        region=terms.region,
        web_searches=total.searches,
        summed=True,
    )
    return structs.replace(
        snapshot.row, usage=usage, model=model, id=None, stated=total.stated or None, requests=None
    )
