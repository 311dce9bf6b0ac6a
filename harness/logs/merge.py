"""What readers find in a stretch of a log, with each call once."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct

from harness.core import limits
from harness.core.call import Outcome
from harness.core.errors import HarnessError
from harness.logs.entry import Entry
from harness.logs.fields import LABELS, OWN, label, lookup
from harness.logs.files import FilePart
from harness.support.times import log_time

# A later row may correct any earlier one, so every call is kept until the end, packed small: with how final
# its counts are, and with the number of its part, which gives its file and first line.
Packed = tuple[int, int, Entry]
_pack = msgspec.msgpack.Encoder().encode
_peek = msgspec.msgpack.Decoder(tuple[int, int, Raw]).decode
unpack = msgspec.msgpack.Decoder(Packed).decode
_CHECK_EVERY = 10_000
_HAS_USAGE, _ENDED = 1 << 50, 1 << 51

SourceRow = bytes | Raw | Mapping[str, Any]  # the row that a call came from, for the user's fields


def too_many_calls(name: str) -> HarnessError:
    return HarnessError(f"{name}: over the limit of {limits.LOG_CALLS:,} calls. Split the log.")


class OrderMatters(Exception):
    """A row depends on those before it, so its file cannot be read in parts."""


class ReadOptions(NamedTuple):
    fields: Mapping[str, str]
    by: Sequence[str]
    seen: set[int]  # fingerprints of rows; each worker fills its own copy, from one batch to the next


class CollectedCalls(Struct):
    """What a worker hands back. Those of several add up."""

    calls: dict[int, bytes] = {}  # by identity
    sums: dict[int, bytes] = {}
    counts: Counter[str] = msgspec.field(default_factory=Counter)  # of rows: merged, skipped and so on
    formats: dict[str, str] = {}  # each with its word for what stands in for a review
    fields: set[str] = set()  # of the user's paths, those that some row has
    agents: dict[str, tuple[str | None, float | None]] = {}  # that a row tells of: each one's role and time
    agents_seen: set[str] = set()  # those with calls of their own
    compactions: set[float | None] = set()  # when a history was summarised by a call that was not logged
    latest: float = 0.0

    @property
    def size(self) -> int:
        return len(self.calls) + len(self.sums)

    def absorb(self, other: "CollectedCalls") -> None:
        for ours, theirs in ((self.calls, other.calls), (self.sums, other.sums)):
            for key in ours.keys() & theirs.keys():
                self.counts["merged"] += 1
                if _peek(ours[key])[0] >= _peek(theirs[key])[0]:
                    del theirs[key]
            ours.update(theirs)
        self.counts.update(other.counts)
        self.formats |= other.formats
        self.fields |= other.fields
        self.agents |= other.agents
        self.agents_seen |= other.agents_seen
        self.compactions |= other.compactions
        self.latest = max(self.latest, other.latest)


class Collector:
    """Takes the calls of one part of a file."""

    def __init__(self, collected: CollectedCalls, file_part: FilePart, options: ReadOptions) -> None:
        fields, by, seen = options
        # A part may yet be thrown away, and its file read whole.
        self.seen = set() if file_part.span else seen
        self.collected, self.fields, self.by, self.line = collected, fields, by, 0
        self.entries = 0
        self._file_part, self._name, self._whole = (
            file_part.number,
            file_part.source.name,
            file_part.span is None,
        )
        self._overrides = {name: path for name, path in fields.items() if name in (*LABELS, "time")}
        self.needs_records = bool(by or self._overrides)
        self._unended: dict[Hashable, tuple[int, int | None, Outcome | None]] = {}  # key, prompt and outcome

    def needs_order(self) -> None:
        if not self._whole:
            raise OrderMatters

    def add(self, entry: Entry, record: SourceRow, reply: Hashable = None, *, unique: bool = False) -> None:
        """`reply` is the reply's id. Unless it is known to be `unique`, the model and prompt must agree too:
        some relays give every reply the same id.
        """
        call, usage = entry.call, entry.call.usage
        ended = usage is not None and entry.early_output is None
        if reply is None:
            key = hash((self._file_part, self.entries))
        elif unique:
            key = hash(reply)
        else:
            prompt, read = (usage.prompt, usage.read) if usage else (None, None)
            key = hash((reply, call.model and call.model.rpartition("/")[2], prompt, read))
            if earlier := self._unended.pop(reply, None):
                call.outcome = call.outcome or earlier[2]
                # An early snapshot may lack the usage, or divide the prompt differently.
                replaced = earlier[0] != key and (not earlier[1] or (ended and earlier[1] == prompt))
                if replaced and earlier[0] in self.collected.calls:
                    del self.collected.calls[earlier[0]]
                    self.collected.counts["merged"] += 1
            if not ended:
                self._unended[reply] = key, prompt, call.outcome
        output = (usage.output or entry.early_output or 0) if usage else 0
        self._keep(
            self.collected.calls, key, _ENDED * ended + _HAS_USAGE * bool(usage) + output, entry, record
        )

    def add_sum(self, entry: Entry, record: SourceRow, identity: Hashable) -> None:
        """Of several sums with one identity, the largest stands."""
        usage = entry.call.usage
        size = (usage.prompt or 0) + (usage.output or 0) if usage else 0
        self._keep(self.collected.sums, hash(identity), size, entry, record)

    def _keep(self, kept: dict[int, bytes], key: int, rank: int, entry: Entry, record: SourceRow) -> None:
        collected = self.collected
        self.entries += 1
        if self.entries % _CHECK_EVERY == 0 and collected.size > limits.LOG_CALLS:
            raise too_many_calls(self._name)
        if key in kept:
            collected.counts["merged"] += 1
            if _peek(kept[key])[0] >= rank:
                return
        entry.line = entry.line or self.line
        if self.needs_records:
            self._apply_fields(entry, record)
        if (time := entry.call.at or entry.near) and time > collected.latest:
            collected.latest = time
        # Copied, since the encoder leaves spare bytes in its result.
        kept[key] = bytes(memoryview(_pack((rank, self._file_part, entry))))

    def _apply_fields(self, entry: Entry, record: SourceRow) -> None:
        own = ("model", "day", *(name for name in OWN if name in self.by and getattr(entry.call, name)))
        if not self._overrides and all(name in own for name in self.by):
            return  # the row need not be decoded
        row = record if isinstance(record, Mapping) else msgspec.json.decode(record)
        for name, path in self._overrides.items():
            if (value := lookup(row, path)) is not None:
                self.collected.fields.add(path)
            if name == "time":
                entry.call.at = entry.call.at if entry.format == "mapped" else log_time(value)
            elif name == "provider":
                entry.provider = label(value)
            elif value is not None or name != "model":
                setattr(entry.call, name, label(value))
        if "agent" in self._overrides and "role" not in self._overrides:
            entry.call.role = None  # the producer's own word would hide the user's in the split by agent
        entry.groups = tuple(
            None if path in own or path in self._overrides else label(lookup(row, path)) for path in self.by
        )
