"""What the model says: as the test scripts it, and as a fault or the request's cap changes it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tests.standins.call import objects_in

APPROVAL = '{"findings": [], "verdict": "approve"}'


@dataclass(frozen=True)
class ToolCall:
    name: str  # as in `Call.tools`
    arguments: dict | str  # text, for a custom tool of the Responses API


@dataclass(frozen=True)
class Reply:
    """What a script returns, where plain text will not do."""

    text: str = ""
    tools: Sequence[ToolCall] = ()
    output_tokens: int | None = None  # None: the server's


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str
    tools: Sequence[ToolCall]
    ending: str  # complete, tools, cut or refused
    output: int
    reasoning: int
    tier: str  # default, flex or priority


def compose(call, fault, options):
    said = (
        options.script(call) if options.script else options.answer(call.body) if options.answer else APPROVAL
    )
    said = Reply(said) if isinstance(said, str) else said
    text, ending = said.text, "tools" if said.tools else "complete"
    output = options.output_tokens if said.output_tokens is None else said.output_tokens
    if fault == "bad-json":
        text = 'Here is my review: {"findings": [oops'
    elif fault == "echo-key-200":
        text = leaking_review(call, options.key)
    if fault == "refusal":
        text, ending = "", "refused"
    elif fault in ("cut-off", "empty") or (call.cap is not None and call.cap < output):
        output, ending = output if call.cap is None else int(call.cap), "cut"
        text = text[: len(text) // 2] if output and fault != "empty" else ""
    asked = call.body.get("service_tier") if options.serve_tiers else None
    tier = {"flex": "flex", "priority": "priority", "fast": "priority"}.get(asked, "default")
    return Answer(
        text=text,
        tools=said.tools if ending == "tools" else (),
        ending=ending,
        output=output,
        reasoning=output if fault == "empty" else output * 2 // 5,
        tier="priority" if fault == "priority" else tier,
    )


def leaking_review(call, key):
    def allowed(name, usual):
        fields = (node[name] for node in objects_in(call.format) if isinstance(node.get(name), dict))
        choices = next(fields, {}).get("enum", [usual])
        return usual if usual in choices else choices[-1]

    changed = re.search(r"^\+\+\+ b/(\S+)\n@@ \S+ \+(\d+)", call.text, re.MULTILINE)
    finding = {
        "file": changed[1] if changed else "app.py",
        "line": int(changed[2]) if changed else 1,
        "side": allowed("side", "new"),
        "severity": allowed("severity", "high"),
        "issue": f"The key {key} is exposed.",
    }
    return json.dumps({"findings": [finding], "verdict": allowed("verdict", "request_changes")})
