"""What we say in a model's place."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from harness.core.call import PLACEHOLDER
from harness.known_bots.find import bot_behind
from harness.relay.schema_example import example, names_a_file
from harness.relay.source_files import SourceFiles, changed_files
from harness.wire.parts import Tool, read_tool
from harness.wire.sent import ParsedRequest

# pydantic-ai, LiteLLM and Claude's agent SDK take a structured answer through these. They do not act.
_ANSWER_TOOL = re.compile(r"final_result(_\w+)?|json_tool_call|StructuredOutput")
READING_TOOLS = (
    *("read_file", "readFile", "ReadFile", "read_text_file", "view_file", "get_file"),
    *("Read", "read", "view"),  # Claude Code's, OpenCode's and Copilot CLI's
)
_READS = 2  # the request after the second shows whether the result of the first was cached


class Script(NamedTuple):
    """How to answer. By default no tool that acts is called."""

    call_tools: tuple[str, ...] = ()  # each once in a conversation. TOOL=NAME starts the sub-agent NAME
    reads: bool = False  # call a tool of READING_TOOLS twice instead
    files: SourceFiles | None = None  # for a tool's arguments
    free_text: str | None = None  # the reply to a request that has no schema


class MadeUpAnswer(NamedTuple):
    text: str = ""
    tool: Tool | None = None
    arguments: Any = None


def offered(sent: ParsedRequest) -> dict[str, Tool]:
    tools = (read_tool(part) for part in (*sent.tools, *sent.parts) if part.kind == "tool")
    return {tool.name: tool for tool in tools if tool.type != "namespace"}


def working_tools(sent: ParsedRequest) -> list[str]:
    """Those whose call would lead to another turn."""
    if sent.forced or _forbids_tools(sent):
        return []
    return [name for name in offered(sent) if not _ANSWER_TOOL.fullmatch(name)]


def answer(sent: ParsedRequest, script: Script, called: Sequence[str] = ()) -> MadeUpAnswer:
    """`called` are the tools that we have called in this conversation, which its history may have dropped."""
    texts = [part.text for part in sent.parts if part.kind == "text"]
    changed = [path for text in texts for path in changed_files(text)]
    path, tools = next(iter(changed), None), offered(sent)
    in_history = Counter(part.text.partition(" ")[0] for part in sent.parts if part.kind == "call")
    done = in_history | Counter(called)
    names = working_tools(sent)
    if PLACEHOLDER in (part.text for part in sent.parts if part.speaker == "user" and part.kind == "text"):
        names = [name for name in names if name in READING_TOOLS]  # a sub-agent of ours must not start more
    if wanted := _next_call(names, script, done):
        name, _, agent = wanted.partition("=")
        file = script.files.choose(changed, done.total()) if script.files else path
        arguments = _arguments(tools[name], file, script.files) | _naming(tools[name], agent)
        return MadeUpAnswer(tool=tools[name], arguments=arguments)
    carriers = (name for name in tools if _ANSWER_TOOL.fullmatch(name) and not _forbids_tools(sent))
    if carrier := sent.forced if sent.forced in tools else next(carriers, None):
        return MadeUpAnswer(tool=tools[carrier], arguments=example(_object(tools[carrier]), path))
    if sent.schema is not None:
        return MadeUpAnswer(json.dumps(example(sent.schema, path)))
    if script.free_text is not None:
        return MadeUpAnswer(script.free_text)
    if (bot := bot_behind(sent)) and bot.made_up_review:
        return MadeUpAnswer(bot.made_up_review(path or "unknown"))
    if sent.settings["schema"] or any("JSON" in text for text in texts):
        finding = {"file": path or "unknown", "line": 1, "severity": "high", "message": PLACEHOLDER}
        return MadeUpAnswer(json.dumps({"findings": [finding], "summary": PLACEHOLDER}))
    return MadeUpAnswer(f"One finding, in {path or 'the change'} at line 1. {PLACEHOLDER}")


def _forbids_tools(sent: ParsedRequest) -> bool:
    return any("none" in choice.lower() for choice in sent.settings["choice"].values())


def _next_call(names: list[str], script: Script, done: Counter[str]) -> str | None:
    reader = [name for name in READING_TOOLS if name in names][:1]
    passed = Counter[str]()
    for wanted in reader * _READS if script.reads else script.call_tools:
        name = tool_of(wanted)
        passed[name] += 1
        if name in names and passed[name] > done[name]:
            return wanted
    return None


def tool_of(wanted: str) -> str:
    return wanted.partition("=")[0]


def _naming(tool: Tool, agent: str) -> dict[str, str]:
    """The argument that chooses a sub-agent, such as `subagent_type` or `agent_name`."""
    schema = _object(tool)
    choosing = [name for name in schema.get("properties", {}) if "agent" in name.lower()]
    return dict.fromkeys((choosing or schema.get("required", []))[:1], agent) if agent else {}


def _object(tool: Tool) -> dict[str, Any]:
    return {"type": "object"} | (tool.schema or {})


def _arguments(tool: Tool, file: str | None, files: SourceFiles | None) -> Any:
    """Only the required ones, since a made-up option, such as a page range, makes the call fail."""
    schema = _object(tool)
    properties = schema.get("properties", {})
    places = [name for name in properties if names_a_file(name)]
    # Where it requires nothing, its handler most likely still needs the file.
    required = schema.get("required") or places[:1]
    if file and files and any("absolute" in json.dumps([n, properties[n]]).lower() for n in places):
        file = str(files.folder / file)
    values = example(schema | {"required": required}, file, required_only=True)
    if file and tool.name in READING_TOOLS and not places:
        # Its file is called something else, such as `name`.
        values |= dict.fromkeys([name for name in values if values[name] == PLACEHOLDER][:1], file)
    return values
