"""What readers find in some parts of a log. Each worker hands one back, and those of several add up."""

from collections.abc import Sequence
from math import inf

from msgspec import Struct, field

from harness.logs.batch import Batch, pack
from harness.logs.call import LoggedCall
from harness.logs.mentions import Mentions
from harness.logs.running import Snapshot
from harness.support.counts import Counters


class RowCounts(Counters):
    """The rows that a report must account for, though they are no call, or are read on an assumption."""

    merged: int = 0  # they repeat a call
    skipped: int = 0  # they count no tokens
    unbilled: int = 0  # requests that no provider billed
    made_up: int = 0  # replies that harness itself made up
    no_region: int = 0  # replies from Bedrock
    no_lifetime: int = 0  # running totals that do not say how long their writes were cached
    exclusive_spans: int = 0  # their input counts are read as leaving the cached tokens out


class CallIndex(Struct):
    """What is known of the packed calls without unpacking them."""

    models: set[tuple[str | None, str | None]] = set()  # each with its provider
    renamed: set[tuple[str | None, str | None, str]] = set()  # and with another name, which was requested
    names: set[str | None] = set()  # of agents and roles
    earliest: float = inf
    review_ends: dict[str | None, float] = {}
    pull_requests: dict[str, str] = {}  # by review, its value of `--field pr`
    # Whether any call is so.
    lacks_reply_id: bool = False
    lacks_any_id: bool = False
    lacks_read_count: bool = False
    has_placeholder: bool = False
    has_forks_copy: bool = False

    @staticmethod
    def of(calls: Sequence[LoggedCall]) -> "CallIndex":
        earliest, ends = inf, dict[str | None, float]()
        for call in calls:
            if time := call.at or call.near:
                if time < earliest:
                    earliest = time
                if time > ends.get(call.review, 0):
                    ends[call.review] = time
        unidentified = [call for call in calls if not call.id or call.id_kind == "row"]
        kinds = {(call.model, call.provider, call.requested, call.agent, call.role) for call in calls}
        return CallIndex(
            models={(model, provider) for model, provider, _, _, _ in kinds},
            renamed={(model, provider, requested) for model, provider, requested, _, _ in kinds if requested},
            names={name for _, _, _, agent, role in kinds for name in (agent, role)},
            earliest=earliest,
            review_ends=ends,
            pull_requests={call.review: call.pr for call in calls if call.pr and call.review},
            lacks_reply_id=bool(unidentified),
            lacks_any_id=any(not call.id for call in unidentified),
            lacks_read_count=None in {call.usage.read for call in calls if call.usage},
            has_placeholder={call.early_output for call in calls} != {None},
            has_forks_copy=any(call.copied for call in unidentified),
        )

    def absorb(self, other: "CallIndex") -> None:
        self.models |= other.models
        self.renamed |= other.renamed
        self.names |= other.names
        self.earliest = min(self.earliest, other.earliest)
        ours, theirs = self.review_ends, other.review_ends
        in_both = {review: max(ours[review], theirs[review]) for review in theirs.keys() & ours.keys()}
        ours.update(theirs)
        ours.update(in_both)
        self.pull_requests |= other.pull_requests
        self.lacks_reply_id |= other.lacks_reply_id
        self.lacks_any_id |= other.lacks_any_id
        self.lacks_read_count |= other.lacks_read_count
        self.has_placeholder |= other.has_placeholder
        self.has_forks_copy |= other.has_forks_copy


class HeldSpans(Struct):
    """Spans wait, packed, until the whole log is in and their traces can be put together."""

    buckets: dict[int, list[bytes]] = {}  # by a number that all those of one trace share
    count: int = 0
    exclusive: set[str] = set()  # the sources whose input counts leave cached tokens out

    def absorb(self, other: "HeldSpans") -> None:
        for number, packed in other.buckets.items():
            self.buckets.setdefault(number, []).extend(packed)
        self.count += other.count
        self.exclusive |= other.exclusive


class Collected(Struct):
    batches: list[Batch] = []
    index: CallIndex = field(default_factory=CallIndex)
    sums: list[LoggedCall] = []  # of several with one id and model, the largest stands
    snapshots: list[Snapshot] = []
    spans: HeldSpans = field(default_factory=HeldSpans)
    mentions: Mentions = field(default_factory=Mentions)
    rows: RowCounts = field(default_factory=RowCounts)
    units: set[tuple[str, str]] = set()  # each format, with each word for what stood in for a review in it
    fields: set[str] = set()  # of the user's paths, those that some row has

    @property
    def size(self) -> int:
        return sum(len(batch.ids) for batch in self.batches) + len(self.sums) + self.spans.count

    def keep(self, calls: Sequence[LoggedCall]) -> None:
        if calls:
            self.batches.append(pack(calls))
            self.index.absorb(CallIndex.of(calls))

    def absorb(self, other: "Collected") -> None:
        self.batches += other.batches
        self.index.absorb(other.index)
        self.sums += other.sums
        self.snapshots += other.snapshots
        self.spans.absorb(other.spans)
        self.mentions.absorb(other.mentions)
        self.rows.add(other.rows)
        self.units |= other.units
        self.fields |= other.fields
