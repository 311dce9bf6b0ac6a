"""Claude Code's transcripts. Each block of a reply is a row, and they all repeat its id and usage."""

import re
from collections import deque
from typing import Any

import msgspec
from msgspec import Raw, Struct
from xxhash import xxh3_64_intdigest

from harness.core.usage import Usage
from harness.logs.call import MAIN, SUB_AGENT, LoggedCall
from harness.logs.collector import Collector
from harness.logs.fields import label, lookup
from harness.logs.mentions import BROKEN, COMPACTION
from harness.logs.readers.base import Format, Reader, UnknownKind, decoder, outcome, stated_cost, unended
from harness.logs.readers.formats import TRANSCRIPT_KINDS
from harness.logs.readers.replies import BEDROCK_ID
from harness.logs.running import ModelTotal, Snapshot
from harness.logs.sub_agents import SubAgentTask
from harness.prices.facts import Count
from harness.support.times import log_time
from harness.wire.messages import Diagnostics, read_usage

_NOT_A_MODEL = "<synthetic>"  # Claude Code's own messages, such as the notice of an error
_TOOL_RESULT = b'"message":{"role":"user"'
_TASK_TOOLS = ("Agent", "Task")  # that start a sub-agent; `Task` is the older name
_KEPT_ROWS = 64  # more than the blocks of one reply, which the sub-agents that it starts follow
_HEAD, _TAIL = 600, 1500
_AGENT_FILE = re.compile(r"agent-([\w-]+)\.meta\.json")


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: Raw = Raw()
    diagnostics: Diagnostics | None = None


class ModelUsage(Struct, rename="camel", gc=False):
    """A session's running totals for one model."""

    input_tokens: Count = 0
    output_tokens: Count = 0
    cache_read_input_tokens: Count = 0
    cache_creation_input_tokens: Count = 0
    cacheCreationEphemeral1hInputTokens: Count | None = None
    web_search_requests: Count = 0
    costUSD: Any = None

    def total(self) -> ModelTotal:
        written = self.cache_creation_input_tokens
        long = min(self.cacheCreationEphemeral1hInputTokens or 0, written)
        return ModelTotal(
            fresh=self.input_tokens,
            read=self.cache_read_input_tokens,
            write=written - long,
            write_long=long,
            output=self.output_tokens,
            searches=self.web_search_requests,
            stated=stated_cost(self.costUSD) or 0,
            lifetimes=self.cacheCreationEphemeral1hInputTokens is not None,
        )


class _Relayed(Struct, gc=False):
    type: Any = None
    timestamp: Any = None
    message: Message | str | None = None


class _Progress(Struct, gc=False):
    agentId: str | None = None
    message: _Relayed | str | None = None


class _ToolResult(Struct, gc=False):
    agentId: Any = None
    agentType: Any = None
    description: Any = None
    totalToolUseCount: Any = None


class _Row(Struct, gc=False):
    type: str | None = None
    subtype: str | None = None
    sessionId: str | None = None
    requestSessionId: str | None = None  # of a reply that a fork copied
    agentId: str | None = None
    isSidechain: bool | None = None
    timestamp: Any = None
    costUSD: Any = None
    message: Message | str | None = None
    data: _Progress | None = None
    parentToolUseID: Any = None  # of a sub-agent's progress
    toolUseResult: _ToolResult | str | list[Raw] | None = None
    compactMetadata: dict[str, Any] | None = None


class _CostState(Struct, gc=False):
    startTime: Any = None
    modelUsage: dict[str, ModelUsage] = {}


class _AgentFile(Struct, gc=False):
    agentType: str
    description: Any = None


class _Block(Struct, gc=False):
    id: Any = None
    name: Any = None
    input: Any = None
    tool_use_id: Any = None


class _Content(Struct, gc=False):
    content: list[_Block | str] | str | None = None


class _Said(Struct, gc=False):
    message: _Content | str | None = None


_decode, _cost_state, _agent_file = decoder(_Row), decoder(_CostState), decoder(_AgentFile)
_said = decoder(_Said)


def _blocks(text: bytes) -> list[_Block]:
    """The content of a row's message, which is otherwise skipped unread."""
    message = _said(text).message
    if not isinstance(message, _Content) or not isinstance(message.content, list):
        return []
    return [block for block in message.content if isinstance(block, _Block)]


def task_of(kind: Any, description: Any) -> SubAgentTask:
    if isinstance(description, str):
        description = " ".join(description.split())
    return SubAgentTask(label(kind or None), label(description or None))


def tasks_started(text: bytes) -> dict[str, SubAgentTask]:
    """The sub-agents that a reply starts, by the id of its use of the tool."""
    if b'"prompt"' not in text:
        return {}
    return {
        str(block.id): task_of(block.input.get("subagent_type"), block.input.get("description"))
        for block in _blocks(text)
        if block.name in _TASK_TOOLS and isinstance(block.input, dict)
    }


class Claude(Reader):
    """What the transcripts and the Agent SDK's messages share."""

    def call(
        self, message: Message, usage: bytes, at: Any, session: str | None, agent: str | None
    ) -> LoggedCall:
        call = LoggedCall(
            read_usage(usage) if len(usage) > len("null") else None,
            message.model,
            log_time(at),
            outcome(message.stop_reason),
            session,
            agent or MAIN,
            SUB_AGENT if agent else MAIN,
            message.id,
        )
        if message.id and message.id.startswith(BEDROCK_ID):
            self.collected.rows.no_region += 1
        if message.diagnostics:
            call.miss = message.diagnostics.miss()
        return unended(call) if message.stop_reason is None else call

    def broke_off(self, session: str | None, wait: Any, at: Any) -> None:
        """A request that got no status may have been billed. Its random `wait` tells it from the others."""
        key = session, round(wait) if isinstance(wait, int | float) else str(at)
        self.collector.unlogged(key, log_time(at), None, BROKEN)


def is_a_reply(message: Message) -> bool:
    return message.model != _NOT_A_MODEL


class Transcripts(Claude):
    def __init__(self, format: Format, collector: Collector) -> None:
        super().__init__(format, collector)
        self._latest: Any = None  # the time of the last row that has one
        self._forked_from: str | None = None
        self._started: dict[
            str, SubAgentTask
        ] = {}  # older versions describe a sub-agent only where it is started
        self._replies: deque[bytes] = deque(maxlen=_KEPT_ROWS)  # not yet searched for those
        self._totals: Snapshot | None = None  # the last, until a call follows them

    def skim(self, text: bytes) -> bool:
        """Read a row that is surely of a transcript, sparing it the table. False for any other."""
        # Tool results are most of the bytes. One that ends with an output's count or file is a sub-agent's,
        # or has a reply stuck to its end by a missing newline.
        if len(text) > _TAIL and text.find(_TOOL_RESULT, 0, _HEAD) > 0 and text.rfind(b'"output', -_TAIL) < 0:
            return True
        row = _decode(text)
        if row.sessionId is None or row.type not in TRANSCRIPT_KINDS:
            return row.type == "file-history-snapshot"
        if row.type == "assistant":
            self._replies.append(text)
            self._reply(row, row.message, row.timestamp, row.agentId, text)
        else:
            self._note(row, text)
        return True

    def read(self, text: bytes) -> None:
        row = _decode(text)
        if row.type == "assistant":
            self._replies.append(text)
            self._reply(row, row.message, row.timestamp, row.agentId, text)
        elif row.type in TRANSCRIPT_KINDS:
            self._note(row, text)
        elif row.type is None and (named := _AGENT_FILE.search(self.collector.name)):
            said = _agent_file(text)
            self.collected.mentions.add_task(named[1], task_of(said.agentType, said.description))
        else:
            raise UnknownKind

    def _note(self, row: _Row, text: bytes) -> None:
        self._latest = row.timestamp or self._latest
        if row.data and type(relayed := row.data.message) is _Relayed and relayed.type == "assistant":
            self._reply(row, relayed.message, relayed.timestamp or row.timestamp, row.data.agentId, text)
            if row.data.agentId and (task := self._task(row.parentToolUseID)):
                self.collected.mentions.add_task(row.data.agentId, task)
        elif type(result := row.toolUseResult) is _ToolResult and isinstance(result.agentId, str):
            self._sub_agent(row, result, text)
        elif row.subtype == "compact_boundary":
            at, size = log_time(row.timestamp), (row.compactMetadata or {}).get("preTokens")
            self.collector.unlogged(at, at, row.sessionId, COMPACTION, size if type(size) is int else 0)
        elif row.subtype == "api_error" and not lookup(error := msgspec.json.decode(text), "error.status"):
            self.broke_off(row.sessionId, error.get("retryInMs"), row.timestamp)
        elif row.type == "cost-state":
            self._add_totals(row, _cost_state(text), text)

    def _sub_agent(self, row: _Row, result: _ToolResult, text: bytes) -> None:
        calls = result.totalToolUseCount + 1 if type(result.totalToolUseCount) is int else None
        file = f"{row.sessionId}/subagents/agent-{result.agentId}.jsonl"
        self.collector.sub_agent(result.agentId, log_time(row.timestamp), row.sessionId, file, calls)
        task = task_of(result.agentType, result.description)
        for block in _blocks(text):
            task = task.completed_by(self._task(block.tool_use_id))
        self.collected.mentions.add_task(result.agentId, task)

    def _task(self, tool_use: Any) -> SubAgentTask | None:
        """The replies are searched only now, since few of them start a sub-agent."""
        while self._replies:
            self._started.update(tasks_started(self._replies.pop()))
        return self._started.get(str(tool_use))

    def _add_totals(self, row: _Row, state: _CostState, text: bytes) -> None:
        totals = {model: usage.total() for model, usage in state.modelUsage.items()}
        if any(total.prompt for total in totals.values()):
            started = log_time(state.startTime)
            self._totals = Snapshot(
                row=self.placed(
                    LoggedCall(review=row.sessionId, near=log_time(self._latest) or started), text
                ),
                totals=totals,
                own=Usage(),
                main=max(totals, key=lambda model: totals[model].prompt),
                started=started,
                forked_from=self._forked_from,
            )
            self.collected.snapshots.append(self._totals)

    def _reply(
        self, row: _Row, message: Message | str | None, at: Any, agent: str | None, text: bytes
    ) -> None:
        if type(message) is not Message:
            message = Message()
        usage, self._latest = bytes(message.usage), at
        if message.model == _NOT_A_MODEL:
            return
        if self._totals:
            self._totals.row.until, self._totals = log_time(at), None
        if message.id:
            # Most rows say again what an earlier block did, or an earlier copy of the file.
            counts = xxh3_64_intdigest(usage)  # quicker than `hash`
            fingerprint = hash((message.id, message.model, message.stop_reason, counts, row.sessionId))
            if fingerprint in self.collector.seen:
                self.collected.rows.merged += 1
                return
            self.collector.seen.add(fingerprint)
        if agent:
            self.collected.mentions.with_a_log.add(agent)
        call = self.call(message, usage, at, row.sessionId, agent or (SUB_AGENT if row.isSidechain else None))
        if row.costUSD:
            call.stated = stated_cost(row.costUSD)
        if row.requestSessionId and row.requestSessionId != row.sessionId:
            call.copied, self._forked_from = True, row.requestSessionId
            # A reply that outlives a compaction is copied with its counts set to zero, all but the lifetimes.
            if call.usage and not (
                call.usage.fresh or call.usage.read or call.usage.output or call.early_output
            ):
                self.collected.rows.merged += 1
                return
        self.add_with_iterations(call, text, usage)
