"""Where readers put what they find, while one worker reads some parts of a log."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Raw

from harness.core import limits
from harness.core.call import MADE_UP
from harness.core.errors import HarnessError
from harness.logs.call import LoggedCall, finality
from harness.logs.collected import Collected
from harness.logs.fields import UserFields, label
from harness.logs.mentions import USUAL_TOKENS, Mention
from harness.logs.same_id import continues

# The row that a call came from, for the user's fields. None: its reader has applied them.
SourceRow = bytes | Raw | Mapping[str, Any] | None

# Calls that wait unpacked, so that the next rows can take them further.
_BATCH_CALLS = 4_000
# Fingerprints only save time, so past this many they are dropped to save memory.
_FINGERPRINTS = 500_000


def too_many_calls(name: str) -> HarnessError:
    return HarnessError(f"{name}: over the limit of {limits.LOG_CALLS:,} calls. Split the log.")


class OrderMatters(Exception):
    """A row depends on those before it, so its file cannot be read in parts."""


class ReadOptions(NamedTuple):
    fields: Mapping[str, str]
    by: Sequence[str]
    seen: set[int]  # fingerprints of rows; each worker fills its own copy, from one file to the next


class Collector:
    """Takes the calls of parts of files, one part after another."""

    def __init__(self, options: ReadOptions) -> None:
        self.collected = Collected()
        self.fields, self.by, self.seen = options
        self.name, self.part, self.line = "", 0, 0
        self._options, self._whole = options, True
        self._user_fields = UserFields(self.fields, self.by, found=self.collected.fields)
        self.needs_rows = self._user_fields.need_rows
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

    def placed(self, call: LoggedCall, row: SourceRow) -> LoggedCall:
        """The call, with its place and the user's fields."""
        call.part, call.line = self.part, call.line or self.line
        if self.needs_rows and row is not None:
            self._user_fields.apply(call, row)
        return call

    def add(self, call: LoggedCall, row: SourceRow) -> None:
        self.placed(call, row)
        place = len(self._calls)
        if call.id:
            if MADE_UP in call.id:
                self.collected.rows.made_up += 1
                return
            if call.id in self._latest and self._merged(call, self._latest[call.id]):
                self.collected.rows.merged += 1
                return
            self._latest[call.id] = place
        self._calls.append(call)
        if place + 1 >= _BATCH_CALLS:
            self._flush()
            if self.collected.size > limits.LOG_CALLS:
                raise too_many_calls(self.name)

    def _merged(self, call: LoggedCall, place: int) -> bool:
        """Merge a row that takes the one at `place` further, as a stream's chunks do. False for any other."""
        earlier = self._calls[place]
        if not continues(earlier, call):
            return False
        final, other = (call, earlier) if finality(call) > finality(earlier) else (earlier, call)
        final.outcome = final.outcome or other.outcome
        self._calls[place] = final
        return True

    def _flush(self) -> None:
        self.collected.keep(self._calls)
        self._calls, self._latest = [], {}
        if len(self.seen) > _FINGERPRINTS:
            self.seen.clear()

    def sub_agent(
        self, agent: str, at: float | None, parent: str | None, file: str, calls: int | None = None
    ) -> None:
        """Note that this row starts a sub-agent, whose calls would be in `file`."""
        told = Mention(self.part, self.line, at, parent, calls, label(file) or "")
        self.collected.mentions.sub_agents.setdefault(agent, told)

    def unlogged(self, key: object, at: float | None, scope: str | None, kind: str, prompt: int = 0) -> None:
        """Note a call that its program never logs. Copies of the row that tells of it have one `key`."""
        usual = USUAL_TOKENS.get(kind)
        told = Mention(self.part, self.line, at, scope, 1, kind, usual and (prompt or usual[0], usual[1]))
        self.collected.mentions.unlogged.setdefault(key or (self.part, self.line), told)
