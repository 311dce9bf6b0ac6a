"""The Agent SDK's messages: `claude -p` with JSON output, and the GitHub action's execution file.

Its replies have true input counts but placeholder outputs, and leave out helper calls. Each result has the
session's running totals for each model, which make up the rest.
"""

from typing import Any

from msgspec import Raw, Struct, structs

from harness.core.usage import TokenSum, Usage
from harness.logs.batch import digest
from harness.logs.call import UNSUMMED, LoggedCall
from harness.logs.collector import Collector
from harness.logs.readers.base import Format, UnknownKind, decoder
from harness.logs.readers.claude_code import Claude, Message, ModelUsage, is_a_reply, task_of, tasks_started
from harness.logs.running import Snapshot
from harness.logs.sub_agents import SubAgentTask
from harness.logs.sums import same_model
from harness.support.times import log_time
from harness.wire.replies import read_usage

_KINDS = ("assistant", "user", "result", "system", "stream_event")


class _ToolResult(Struct):
    resolvedModel: Any = None
    usage: Raw = Raw()


class _Row(Struct):
    type: str
    session_id: str
    sessionId: Any = None
    subtype: Any = None
    error_status: Any = None
    retry_delay_ms: Any = None
    uuid: str | None = None
    parent_tool_use_id: str | None = None
    subagent_type: Any = None
    task_description: Any = None
    timestamp: Any = None
    model: str | None = None
    message: Message | str | None = None
    tool_use_result: _ToolResult | str | list[Raw] | None = None
    usage: Raw = Raw()
    modelUsage: dict[str, ModelUsage] | None = None

    def is_surely_the_sdks(self) -> bool:
        if self.sessionId:  # some rows of a transcript have both spellings
            return False
        if self.type in ("assistant", "user"):
            return bool(self.message and not self.usage)
        if self.type in ("system", "result"):
            return bool(self.subtype)
        return self.type == "stream_event" and bool(self.uuid)


_decode = decoder(_Row)


class _Session(Struct):
    waiting: list[tuple[LoggedCall, bytes, bytes]] = []  # replies that no result has followed yet
    sub_agents: list[tuple[Any, Usage | None]] = []  # their models and last calls, likewise
    tasks: dict[str, SubAgentTask] = {}  # by the id of the use of the tool that started each sub-agent
    model: str | None = None  # of the main loop
    near: float | None = None

    def seen(self, model: str) -> TokenSum:
        """The input of a model's calls since the last result. A call's rows all have the same counts."""
        calls = [*self.sub_agents, *((call.model, call.usage) for call, _, _ in self.waiting)]
        inputs = {
            (usage.fresh or 0, usage.read or 0, usage.write or 0, usage.write_long)
            for name, usage in calls
            if usage and usage.write_long is not None and isinstance(name, str) and same_model(name, model)
        }
        return TokenSum(*map(sum, zip(*inputs, strict=True)))


class AgentSdk(Claude):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._sessions: dict[str, _Session] = {}

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely such a message, sparing it the table. False for any other."""
        row = _decode(text)
        if is_own := row.is_surely_the_sdks():
            self._read(row, text)
        return is_own

    def read(self, text: bytes) -> None:
        row = _decode(text)
        if row.type not in _KINDS:
            raise UnknownKind
        self._read(row, text)

    def _read(self, row: _Row, text: bytes) -> None:
        if (session := self._sessions.get(row.session_id)) is None:
            session = self._sessions[row.session_id] = _Session()
        session.near = log_time(row.timestamp) or session.near
        session.model = session.model or row.model
        if row.type == "assistant" and isinstance(row.message, Message) and is_a_reply(row.message):
            self._reply(session, row, row.message, text)
        elif isinstance(result := row.tool_use_result, _ToolResult):  # a sub-agent's last call
            session.sub_agents.append((result.resolvedModel, read_usage(result.usage)))
        elif row.subtype == "api_retry" and not row.error_status:
            self.broke_off(row.session_id, row.retry_delay_ms, session.near)
        elif row.type == "result":
            self._result(session, row, text)

    def _reply(self, session: _Session, row: _Row, message: Message, text: bytes) -> None:
        usage, agent = bytes(message.usage), row.parent_tool_use_id
        call = self.call(message, usage, row.timestamp, row.session_id, agent)
        call.line = self.collector.line
        if agent:
            task = task_of(row.subagent_type, row.task_description).completed_by(session.tasks.get(agent))
            call.role = task.role
            # Some gateways use a tool's id again in each session.
            self.collected.mentions.add_task(f"{row.session_id} {agent}", task)
        session.tasks.update(tasks_started(text))
        session.waiting.append((call, usage, text))

    def _result(self, session: _Session, row: _Row, text: bytes) -> None:
        turn = read_usage(row.usage) or Usage()
        totals = {model: usage.total() for model, usage in (row.modelUsage or {}).items()}
        if not any(total.prompt for total in totals.values()):
            return self._add_turn(session, row, turn, text)
        place = LoggedCall(review=row.session_id, id=row.uuid or f"{digest(text):x}", near=session.near)
        main = max(
            totals, key=lambda name: (name == session.model, totals[name].written, totals[name].prompt)
        )
        seen = {model: session.seen(model) for model in totals}
        self.collected.snapshots.append(
            Snapshot(row=self.placed(place, text), totals=totals, own=turn, main=main, seen=seen)
        )
        return self._release(session, summed=True)

    def _add_turn(self, session: _Session, row: _Row, turn: Usage, text: bytes) -> None:
        """A result with no totals: after a crash, or from a version that gave only the main loop's usage."""
        if turn.prompt and not session.waiting:
            why = "its result has no `modelUsage`, so any sub-agents and helper calls are missing"
            for part, usage in enumerate((structs.replace(turn, summed=True), Usage(unpriced=why))):
                call = LoggedCall(
                    usage, session.model, review=row.session_id, near=session.near, requests=None
                )
                call.id, call.id_kind = row.uuid and f"{row.uuid} {part}", "row"
                self.add(call, text)

    def _release(self, session: _Session, *, summed: bool) -> None:
        for call, usage, text in session.waiting:
            call.near, call.scopes = session.near, () if summed else (UNSUMMED,)
            self.add_with_iterations(call, text, usage)
        session.waiting, session.sub_agents = [], []

    def close(self) -> None:
        for session in self._sessions.values():
            self._release(session, summed=False)
