"""Each call once, whoever logged it. Nothing here depends on the order of the files.

Rows with one id are copies of a call, as far as `same_id.py` says. So are calls that have no reply id to tell
them apart, if they are in different files and agree in model, counts and time. Copies pool what each knows: a
gateway's row may have the region, and the bot's the review.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from msgspec import Raw, Struct, msgpack, structs

from harness.core.usage import Usage
from harness.logs.batch import NO_ID, Batch, pack_one, unpack_one
from harness.logs.call import SUB_AGENT, LoggedCall, finality
from harness.logs.collected import Collected
from harness.logs.inventory import Places
from harness.logs.same_id import ANSWER_SECONDS, TWIN_SECONDS, calls_with_one_id
from harness.prices.facts import Model
from harness.prices.forms import plain_name

_NEIGHBOURS = 8
_UNITS = ("review", "session", "thread", "conversation", "run", "trace", "")  # best first
_MAY_REPEAT = "it has the counts of a call in another file, and no id or time says whether they are one call"

_Place = tuple[int, int]  # a batch, and a call in it
_Copy = tuple[_Place, LoggedCall]
FindModel = Callable[[str | None, str | None], Model | None]


class _Sizes(Struct, array_like=True, gc=False):
    """The start of a packed Usage."""

    prompt: int | None = None
    fresh: Raw = Raw()
    read: Raw = Raw()
    write: Raw = Raw()
    write_long: Raw = Raw()
    output: int | None = None


class _Opening(Struct, array_like=True, gc=False):
    """The start of a packed LoggedCall."""

    usage: _Sizes | None = None


_openings = msgpack.Decoder(list[_Opening]).decode


def best_units(units: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Each format, with its best word for what stands in for a review."""
    return dict(sorted(units, key=lambda pair: (pair[0], -_UNITS.index(pair[1]))))


class Merged(NamedTuple):
    rows: int  # that repeated a call
    kin: set[frozenset[str]]  # sessions that share calls, as a fork and its parent do


def merge_copies(collected: Collected, find: FindModel, places: Places) -> Merged:
    """Leave each call once in the batches, which are replaced one by one so that memory does not double."""
    return _Merger(collected, find, places).merge()


class _Merger:
    def __init__(self, collected: Collected, find: FindModel, places: Places) -> None:
        self._batches, self._index, self._find = collected.batches, collected.index, find
        self._file_of = {part: file for part, (file, _) in places.items()}
        self._units = {format: _UNITS.index(unit) for format, unit in best_units(collected.units).items()}
        self._kin: set[frozenset[str]] = set()

    def merge(self) -> Merged:
        rows = self._settle([batch.ids for batch in self._batches], _same_id)
        if self._ids_may_miss_copies():
            rows += self._settle([self._size_keys(batch) for batch in self._batches], self._same_counts)
        return Merged(rows, self._kin)

    def _ids_may_miss_copies(self) -> bool:
        """A call with no reply id may be in another program's log; with no id at all, in any file or fork."""
        index = self._index
        if index.lacks_reply_id and len(self._units) > 1:
            return True
        return index.lacks_any_id and (index.has_forks_copy or len(set(self._file_of.values())) > 1)

    def _size_keys(self, batch: Batch) -> list[int]:
        if self._index.has_placeholder:  # then equal calls may differ in their output
            return [(one.usage and one.usage.prompt) or -1 for one in _openings(batch.packed)]
        return [
            hash((one.usage.prompt or 0, one.usage.output or 0)) if one.usage else -1
            for one in _openings(batch.packed)
        ]

    def _settle(
        self, keys: Sequence[Sequence[int]], sets: Callable[[list[_Copy]], Iterable[list[_Copy]]]
    ) -> int:
        """Merge calls that share a key, and return how many went.

        `sets` gives those that are one call, or that it has changed.
        """
        batches, changes = self._batches, defaultdict[int, dict[int, bytes | None]](dict)
        merged = 0
        for alike in _sharing_a_key(batches, keys):
            for copies in sets(alike):
                (batch, place), *others = sorted(place for place, _ in copies)
                changes[batch][place] = pack_one(self._pooled([call for _, call in copies]))
                for batch, place in others:
                    changes[batch][place] = None
                merged += len(others)
        while changes:
            batch, changed = changes.popitem()
            batches[batch] = batches[batch].amended(changed)
        return merged

    def _same_counts(self, alike: list[_Copy]) -> Iterator[list[_Copy]]:
        """One to one, the nearest in time first. A call that may or may not be a copy is marked."""
        if len({self._origin(call) for _, call in alike}) < 2:
            return
        alike.sort(key=lambda copy: (copy[1].time or 0, self._preference(copy[1])))
        calls = [call for _, call in alike]
        sets = [[place] for place in range(len(calls))]  # by place, those taken to be one call with it
        for sure, one, other in self._pairs(calls):
            ours, theirs = sets[one], sets[other]
            if ours is not theirs and all(self._may_repeat(calls[a], calls[b]) for a in ours for b in theirs):
                for place in (
                    () if sure else max(ours, theirs, key=lambda own: self._preference(calls[own[0]]))
                ):
                    calls[place].doubt = _MAY_REPEAT
                ours += theirs
                for place in theirs:
                    sets[place] = ours
        for places in {id(places): places for places in sets}.values():
            yield from ([alike[place]] for place in places if calls[place].doubt)
            if len(certain := [alike[place] for place in places if not calls[place].doubt]) > 1:
                yield certain

    def _pairs(self, calls: Sequence[LoggedCall]) -> list[tuple[bool, int, int]]:
        """Those that may be one call, with whether they surely are. `calls` are in order of time."""
        pairs = []
        for one, other in _neighbours(calls, [self._origin(call) for call in calls]):
            first, second = calls[one], calls[other]
            if self._may_repeat(first, second) and (is_sure := _timing(first, second)) is not None:
                apart = second.time - first.time if first.time and second.time else 0
                pairs.append((not (is_sure and _agree(first, second)), apart, one, other))
        return [(not unsure, one, other) for unsure, _, one, other in sorted(pairs)]

    def _origin(self, call: LoggedCall) -> Hashable:
        return self._file_of[call.part], call.format, call.copied and call.summed_in

    def _may_repeat(self, one: LoggedCall, other: LoggedCall) -> bool:
        ours, theirs = one.usage or Usage(), other.usage or Usage()
        if self._origin(one) == self._origin(other) or ours.prompt != theirs.prompt:
            return False
        if not _equal_if_known(ours.output, theirs.output) or not self._same_model(one, other):
            return False
        if one.format != other.format:
            own_ids = not all(call.id and call.id_kind != "row" for call in (one, other))
            return own_ids and bool(ours.prompt) and self._file_of[one.part] != self._file_of[other.part]
        labelled_alike = (one.review, one.agent, one.role) == (other.review, other.agent, other.role)
        return (
            not (one.id and other.id)
            and _agree(one, other)
            and (labelled_alike or one.copied or other.copied)
        )

    def _same_model(self, one: LoggedCall, other: LoggedCall) -> bool:
        """A row that names none may be of any."""
        if one.model is None or other.model is None or plain_name(one.model) == plain_name(other.model):
            return True
        model = self._find(one.model, None)
        return model is not None and model == self._find(other.model, None)

    def _preference(self, call: LoggedCall) -> tuple[object, ...]:
        """Least for the copy whose labels stand: a fork or a resumed session ends after its parent."""
        return (
            self._units[call.format] if call.review else len(_UNITS),
            call.agent is None,
            call.copied,
            call.format,
            self._index.review_ends.get(call.review, 0),
            call.review or "",
            call.agent in (None, SUB_AGENT),
            call.agent or "",
            call.time or float("inf"),
        )

    def _pooled(self, copies: list[LoggedCall]) -> LoggedCall:
        first = copies[0]
        if all(structs.replace(copy, part=first.part, line=first.line) == first for copy in copies[1:]):
            return first
        copies.sort(key=self._preference)
        call, final = copies[0], max(copies, key=_detail)
        named = max(copies, key=self._naming)
        scopes = {copy.format: copy.summed_in for copy in reversed(copies)}
        if kin := {copy.review for copy in copies if copy.format == call.format and copy.review} - {
            call.review
        }:
            self._kin.add(frozenset((*kin, call.review or "")))
        filled = {
            name: next((value for copy in copies if (value := getattr(copy, name)) is not None), None)
            for name in ("review", "agent", "role", "at", "near", "miss", "stated", "pr")
        }
        placed = final if (final.format, final.review) == (call.format, call.review) else call
        return structs.replace(
            call,
            **filled,
            part=placed.part,
            line=placed.line,
            usage=final.usage and _with_terms(final.usage, [copy.usage for copy in copies if copy.usage]),
            early_output=final.early_output,
            unbilled=final.unbilled,
            outcome=final.outcome or next(filter(None, (copy.outcome for copy in copies)), None),
            model=named.model,
            provider=named.provider,
            id=next(filter(None, (copy.id for copy in sorted(copies, key=_has_own_id))), None),
            id_kind=min(copies, key=_has_own_id).id_kind,
            scopes=tuple(sorted({scope for own in scopes.values() for scope in own}))
            if len(scopes) > 1
            else call.scopes,
            groups=tuple(
                next(filter(None, values), None)
                for values in zip(*filter(None, (copy.groups for copy in copies)), strict=True)
            ),
        )

    def _naming(self, call: LoggedCall) -> tuple[bool, bool, bool]:
        """Greatest for the name that says most of the price: a cloud's id has the region."""
        model = self._find(call.model, call.provider)
        return model is not None, bool(model and model.host), call.model is not None


def _sharing_a_key(batches: Sequence[Batch], keys: Sequence[Sequence[int]]) -> Iterator[list[_Copy]]:
    """Calls stay packed until the last of those with their key is reached."""
    seen: set[int] = set()
    repeated: set[int] = set()
    for own in keys:
        distinct = set(own)
        repeated |= distinct & seen
        if len(distinct) < len(own):
            repeated.update(key for key, count in Counter(own).items() if count > 1)
        seen |= distinct
    del seen
    repeated.discard(NO_ID)
    due = Counter(key for own in (keys if repeated else ()) for key in filter(repeated.__contains__, own))
    del repeated
    waiting: dict[int, list[tuple[int, int, Raw]]] = defaultdict(list)
    for number, own in enumerate(keys if due else ()):
        places = list(compress(range(len(own)), map(due.__contains__, own)))
        rows = batches[number].rows() if places else []
        for place in places:
            (copies := waiting[key := own[place]]).append((number, place, rows[place]))
            if len(copies) == due[key]:
                yield [((batch, at), unpack_one(row)) for batch, at, row in waiting.pop(key)]


def _neighbours(calls: Sequence[LoggedCall], origins: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Pairs of places, of different origins, that are near in time or of which one has none.

    The nth call of an origin is set beside the few around the nth of another, so that a great many calls
    which are all alike take no more than linear time.
    """
    by_origin: dict[Hashable, list[int]] = defaultdict(list)
    for place, origin in enumerate(origins):
        by_origin[origin].append(place)
    pairs: set[tuple[int, int]] = set()
    lists = list(by_origin.values())
    for number, ours in enumerate(lists):
        for theirs in lists[number + 1 : number + 1 + _NEIGHBOURS]:
            pairs.update((min(pair), max(pair)) for pair in zip(ours, theirs, strict=False))
    for place in range(len(calls)):
        pairs.update((place, other) for other in range(place + 1, min(place + 1 + _NEIGHBOURS, len(calls))))
    for one, other in pairs:
        early, late = calls[one].time, calls[other].time
        if not early or not late or late - early <= ANSWER_SECONDS + (calls[one].seconds or 0):
            yield one, other


def _same_id(alike: list[_Copy]) -> Iterator[list[_Copy]]:
    """`alike` share the digest of their id."""
    places = {id(call): place for place, call in alike}
    by_id: dict[str | None, list[LoggedCall]] = defaultdict(list)
    for _, call in alike:
        by_id[call.id].append(call)
    for rows in by_id.values():
        for copies in calls_with_one_id(rows):
            if len(copies) > 1 or copies[0].doubt:
                yield [(places[id(call)], call) for call in copies]


def _timing(first: LoggedCall, second: LoggedCall) -> bool | None:
    """Whether the times of two rows, in order, make them surely one call. None if they rule that out.

    One program gives a call one time. Two that are seconds apart may as well be two workers'.
    """
    if not first.time or not second.time:
        return False
    apart = second.time - first.time
    is_close = apart <= TWIN_SECONDS + (first.seconds or 0)
    if first.format == second.format:
        return not apart if is_close else None
    if is_close:
        return True
    return False if first.seconds is None else None


def _has_own_id(call: LoggedCall) -> tuple[bool, bool]:
    return not call.id, call.id_kind == "row"


def _equal_if_known(one: int | None, other: int | None) -> bool:
    return one is None or other is None or one == other


def _agree(one: LoggedCall, other: LoggedCall) -> bool:
    """On how the prompt divides."""
    ours, theirs = one.usage or Usage(), other.usage or Usage()
    return _equal_if_known(ours.read, theirs.read) and _equal_if_known(ours.written, theirs.written)


def _detail(call: LoggedCall) -> tuple[object, ...]:
    """Greatest for the copy whose counts stand. A layer that is blind to the cache gives it zeros."""
    usage, (counted, ended, output) = call.usage or Usage(), finality(call)
    cached = bool(usage.read or usage.written)
    known = 3 - (usage.read, usage.write, usage.write_long).count(None)
    return (
        counted,
        ended,
        cached,
        output,
        usage.write_long or 0,
        known,
        usage.prompt or 0,
        call.usage is not None,
    )


def _with_terms(usage: Usage, copies: Sequence[Usage]) -> Usage:
    """With all that any copy says of the price."""
    if all(copy == usage for copy in copies):
        return usage
    said = {
        name: value
        for name in (
            "tier",
            "region",
            "web_searches",
            "file_searches",
            "charged",
            "charged_upstream",
            "reasoning",
        )
        if not getattr(usage, name)
        and (value := next(filter(None, (getattr(copy, name) for copy in copies)), None))
    }
    return structs.replace(usage, **said)
