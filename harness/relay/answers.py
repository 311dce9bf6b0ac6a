"""What the recorder says in a model's place."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from harness.relay.schema_example import PLACEHOLDER, example
from harness.wire.parts import Tool, read_tool
from harness.wire.sent import ParsedRequest

# pydantic-ai, LiteLLM and Claude's agent SDK take a structured answer through these. They do not act.
_ANSWER_TOOL = re.compile(r"final_result(_\w+)?|json_tool_call|StructuredOutput")
_CHANGED_FILE = re.compile(r"^\+\+\+ b/(\S+)", re.MULTILINE)


class MadeUpAnswer(NamedTuple):
    text: str = ""
    tool: str | None = None
    arguments: Any = None


def offered(sent: ParsedRequest) -> dict[str, Tool]:
    return {tool.name: tool for tool in map(read_tool, sent.tools)}


def carries_answer(name: str) -> bool:
    return bool(_ANSWER_TOOL.fullmatch(name))


def answer(sent: ParsedRequest, call_tools: tuple[str, ...], free_text: str | None) -> MadeUpAnswer:
    """It calls each of `call_tools` once in a conversation, and otherwise only a tool for the answer."""
    texts = [part.text for part in sent.parts if part.kind == "text"]
    path = next((found[1] for text in texts if (found := _CHANGED_FILE.search(text))), None)
    tools = offered(sent)
    if name := _tool_to_call(sent, list(tools), call_tools):
        return MadeUpAnswer(
            tool=name, arguments=example({"type": "object"} | (tools[name].schema or {}), path)
        )
    if sent.schema is not None:
        return MadeUpAnswer(json.dumps(example(sent.schema, path)))
    if free_text is not None:
        return MadeUpAnswer(free_text)
    if sent.settings["schema"] or any("JSON" in text for text in texts):
        finding = {"file": path or "unknown", "line": 1, "severity": "high", "message": PLACEHOLDER}
        return MadeUpAnswer(json.dumps({"findings": [finding], "summary": PLACEHOLDER}))
    return MadeUpAnswer(f"One finding, in {path or 'the change'} at line 1. {PLACEHOLDER}")


def _tool_to_call(sent: ParsedRequest, names: list[str], call_tools: tuple[str, ...]) -> str | None:
    if sent.forced in names:
        return sent.forced
    if any("none" in choice.lower() for choice in sent.settings["choice"].values()):
        return None
    called = Counter(part.text.partition(" ")[0] for part in sent.parts if part.kind == "call")
    # Where the provider holds the history, a result is the only sign of an earlier call.
    if not (sent.continues and any(part.kind == "result" for part in sent.parts)):
        for name in Counter(call_tools) - called:
            if name in names:
                return name
    return next(filter(carries_answer, names), None)
