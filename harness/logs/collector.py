"""What readers find in some parts of a log, before it is merged with the rest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw, Struct, field

from harness.core import limits
from harness.core.call import MADE_UP
from harness.core.errors import HarnessError
from harness.logs.batch import Batch, pack
from harness.logs.call import LoggedCall, finality
from harness.logs.fields import LABELS, OWN, label, lookup
from harness.logs.running import Snapshot
from harness.logs.same_id import continues
from harness.logs.sub_agents import Task
from harness.support.times import log_time

# The row that a call came from, for the user's fields. None: its reader has applied them.
SourceRow = bytes | Raw | Mapping[str, Any] | None

COMPACTION, TITLE, HELPER = "compaction", "call for a title", "call to the router or for a summary"
ASSUMED = frozenset({TITLE, HELPER})  # the program makes these by default, and leaves no sign of them
BROKEN = "request that broke off"
# The usual tokens of the prompt and of the answer. A compaction's are the medians of 146 of Claude Code's.
_USUAL_TOKENS = {COMPACTION: (157_000, 2_800), TITLE: (600, 20), HELPER: (2_000, 100)}

_BATCH_CALLS = 4_000
_FINGERPRINTS = 500_000


def too_many_calls(name: str) -> HarnessError:
    return HarnessError(f"{name}: over the limit of {limits.LOG_CALLS:,} calls. Split the log.")


class OrderMatters(Exception):
    """A row depends on those before it, so its file cannot be read in parts."""


class ReadOptions(NamedTuple):
    fields: Mapping[str, str]
    by: Sequence[str]
    seen: set[int]  # fingerprints of rows; each worker fills its own copy, from one file to the next


class Mention(NamedTuple):
    """A sub-agent, or a call that was not logged, that a row tells of."""

    part: int
    line: int
    at: float | None
    scope: str | None
    calls: int | None = None  # about how many it made
    source: str = ""  # the file that would hold them, or what kind of call it is
    tokens: tuple[int, int] | None = None  # of its prompt and answer, where it is unlike the other calls


class Collected(Struct):
    """What a worker hands back. Those of several add up."""

    batches: list[Batch] = []
    sums: list[LoggedCall] = []  # of several with one id and model, the largest stands
    snapshots: list[Snapshot] = []
    spans: dict[int, list[bytes]] = {}  # packed, by a number that all those of one trace share
    exclusive: set[str] = set()  # sources of spans whose input counts leave cached tokens out
    counts: Counter[str] = field(default_factory=Counter)  # of rows: merged, skipped and so on
    units: set[tuple[str, str]] = set()  # each format, with each word for what stood in for a review in it
    models: set[tuple[str | None, str | None]] = set()  # each with its provider
    renamed: set[tuple[str | None, str | None, str]] = set()  # and with another name, which was requested
    unidentified: set[tuple[str, bool]] = set()  # formats with calls that have no reply id; True: nor any id
    earliest: float = inf  # of the calls' times
    review_ends: dict[str | None, float] = {}
    pull_requests: dict[str, str] = {}  # by review, its value of `--field pr`
    fields: set[str] = set()  # of the user's paths, those that some row has
    parents: dict[str, str] = {}  # the session that started each sub-agent's
    tasks: dict[str, Task] = {}  # by sub-agent
    sub_agents: dict[str, Mention] = {}
    agents_seen: set[str] = set()  # those with a log of their own
    unlogged: dict[object, Mention] = {}  # calls that their producer never logs, such as compactions

    @property
    def size(self) -> int:
        return sum(len(batch.ids) for batch in self.batches) + len(self.sums) + self.counts["spans"]

    def keep(self, calls: Sequence[LoggedCall]) -> None:
        if not calls:
            return
        self.batches.append(pack(calls))
        self.models |= {(call.model, call.provider) for call in calls}
        self.renamed |= {(call.model, call.provider, call.requested) for call in calls if call.requested}
        self.unidentified |= {
            (call.format, not call.id) for call in calls if not call.id or call.id_kind == "row"
        }
        self.counts["placeholders"] += any(call.early_output is not None for call in calls)
        self.counts["no read count"] += any(call.usage and call.usage.read is None for call in calls)
        self.pull_requests |= {call.review: call.pr for call in calls if call.pr and call.review}
        ends = self.review_ends
        for call in calls:
            if time := call.at or call.near:
                if time > ends.get(call.review, 0):
                    ends[call.review] = time
                if time < self.earliest:
                    self.earliest = time

    def add_task(self, agent: str, task: Task) -> None:
        self.tasks[agent] = task.completed_by(self.tasks.get(agent))

    def absorb(self, other: "Collected") -> None:
        self.batches += other.batches
        self.sums += other.sums
        self.snapshots += other.snapshots
        for number, packed in other.spans.items():
            self.spans.setdefault(number, []).extend(packed)
        self.counts.update(other.counts)
        ends = self.review_ends
        ends |= other.review_ends | {
            review: max(ends[review], other.review_ends[review])
            for review in other.review_ends.keys() & ends.keys()
        }
        self.earliest = min(self.earliest, other.earliest)
        self.exclusive |= other.exclusive
        self.units |= other.units
        self.models |= other.models
        self.renamed |= other.renamed
        self.unidentified |= other.unidentified
        self.pull_requests |= other.pull_requests
        self.fields |= other.fields
        self.parents |= other.parents
        for agent, task in other.tasks.items():
            self.add_task(agent, task)
        self.sub_agents |= other.sub_agents
        self.agents_seen |= other.agents_seen
        self.unlogged |= other.unlogged


class Collector:
    """Takes the calls of parts of files, one part after another."""

    def __init__(self, options: ReadOptions) -> None:
        self.collected = Collected()
        self.fields, self.by, self.seen = options
        self.name, self.part, self.line = "", 0, 0
        self._options, self._whole = options, True
        self._overrides = {name: path for name, path in self.fields.items() if name in (*LABELS, "time")}
        self.needs_rows = bool(self.by or self._overrides)
        self._calls: list[LoggedCall] = []
        self._latest: dict[str, int] = {}  # by id, the place of the last call with it

    def begin(self, name: str, part: int, *, whole: bool) -> None:
        self.name, self.part, self.line, self._whole = name, part, 0, whole
        # A part of a file may yet be thrown away, and the file read whole.
        self.seen = self._options.seen if whole else set()
        self._latest = {}

    def finish(self) -> Collected:
        self._flush()
        return self.collected

    def needs_order(self) -> None:
        if not self._whole:
            raise OrderMatters

    def add(self, call: LoggedCall, row: SourceRow) -> None:
        """A row that only takes an earlier one further, as a stream's chunks do, is merged at once."""
        call.part, call.line = self.part, call.line or self.line
        if self.needs_rows and row is not None:
            self.apply_fields(call, row)
        calls = self._calls
        if call.id:
            if MADE_UP in call.id:
                self.collected.counts["made up"] += 1
                return
            place = self._latest.setdefault(call.id, len(calls))
            if place < len(calls):
                if continues(earlier := calls[place], call):
                    self.collected.counts["merged"] += 1
                    if finality(call) > finality(earlier):
                        calls[place], call.outcome = call, call.outcome or earlier.outcome
                    else:
                        earlier.outcome = earlier.outcome or call.outcome
                    return
                self._latest[call.id] = len(calls)
        calls.append(call)
        if len(calls) >= _BATCH_CALLS:
            self._flush()
            if self.collected.size > limits.LOG_CALLS:
                raise too_many_calls(self.name)

    def placed(self, call: LoggedCall, row: SourceRow) -> LoggedCall:
        """With its place and the user's fields, for a call that is not added yet."""
        call.part, call.line = self.part, call.line or self.line
        if self.needs_rows and row is not None:
            self.apply_fields(call, row)
        return call

    def mention(
        self, at: float | None, scope: str | None, calls: int | None = None, source: str = ""
    ) -> Mention:
        return Mention(self.part, self.line, at, scope, calls, source)

    def unlogged(self, key: object, at: float | None, scope: str | None, kind: str, prompt: int = 0) -> None:
        """A call that its producer never logs. Copies of the row that tells of it have one `key`."""
        usual = _USUAL_TOKENS.get(kind)
        told = Mention(self.part, self.line, at, scope, 1, kind, usual and (prompt or usual[0], usual[1]))
        self.collected.unlogged.setdefault(key or (self.part, self.line), told)

    def _flush(self) -> None:
        self.collected.keep(self._calls)
        self._calls, self._latest = [], {}
        if len(self.seen) > _FINGERPRINTS:  # they only save time
            self.seen.clear()

    def apply_fields(self, call: LoggedCall, source: bytes | Raw | Mapping[str, Any]) -> None:
        own = ("model", "day", *(name for name in OWN if name in self.by and getattr(call, name)))
        overrides = {} if call.format == "mapped" else self._overrides  # that reader has applied them
        if not overrides and all(name in own for name in self.by):
            return  # the row need not be decoded
        row = source if isinstance(source, Mapping) else msgspec.json.decode(source)
        if "review" in overrides:
            call.scopes = call.summed_in
        for name, path in overrides.items():
            if (value := lookup(row, path)) is not None:
                self.collected.fields.add(path)
            if name == "time":
                call.at = log_time(value)
            elif value is not None or name != "model":
                setattr(call, name, label(value))
        if "model" in overrides:
            call.requested = None
        if "agent" in overrides and "role" not in overrides:
            call.role = None  # the producer's own word would hide the user's in the split by agent
        call.groups = tuple(
            None if path in own or path in self._overrides else label(lookup(row, path)) for path in self.by
        )
