"""One review bot in each library, written as their guides show. None knows of harness, or names an address.

Three reviewers share guidelines and a diff, and may read a file. The first goes alone, so that the others can
read what it cached. A coordinator with its own instructions then merges their findings.

Usage: review_bots.py LIBRARY healthy|timestamp whole|streamed
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

LIBRARY, HEALTH, DELIVERY = sys.argv[1:]
STREAM = DELIVERY == "streamed"
DIFF = Path("change.diff").read_text()
GUIDE = "".join(f"Rule {n}: keep each function short, named and tested.\n" for n in range(150))
ROLES = ["Look for leaks.", "Find missing tests.", "Consider only speed."]
MERGE = "You merge the findings of several reviewers."
MARK = {"cache_control": {"type": "ephemeral"}}
PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
READ = {"name": "read_file", "description": "Read a file."}


class Finding(BaseModel):
    file: str
    line: int
    severity: Literal["high", "low"]
    message: str


class Review(BaseModel):
    findings: list[Finding]


def guide():
    return f"Now: {datetime.now().isoformat()}\n{GUIDE}" if HEALTH == "timestamp" else GUIDE


def read_file(path: str) -> str:
    """Read a file."""
    return f"The whole of {path}.\n" + "def handler(request):\n    return request.body\n" * 200


def with_anthropic():
    import anthropic

    client = anthropic.Anthropic()

    def ask(system, content, **more):
        messages = [{"role": "user", "content": content}]
        while True:
            options = {"model": "claude-sonnet-5", "max_tokens": 8000, "output_format": Review, **more}
            if STREAM:
                with client.messages.stream(system=system, messages=messages, **options) as stream:
                    reply = stream.get_final_message()
            else:
                reply = client.messages.parse(system=system, messages=messages, **options)
            if reply.stop_reason != "tool_use":
                return reply.parsed_output
            call = reply.content[-1]
            result = {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": read_file(**call.input),
                **MARK,
            }
            messages += [
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": [result]},
            ]

    def review(role):
        content = [{"type": "text", "text": DIFF, **MARK}, {"type": "text", "text": role}]
        return ask(guide(), content, tools=[READ | {"input_schema": PATH}])

    return review, lambda findings: ask(MERGE, findings)


def with_openai():
    import openai

    client = openai.OpenAI()

    def ask(instructions, items, **more):
        while True:
            options = {"model": "gpt-5.4", "instructions": instructions, "text_format": Review, **more}
            if STREAM:
                with client.responses.stream(input=items, **options) as stream:
                    reply = stream.get_final_response()
            else:
                reply = client.responses.parse(input=items, **options)
            if (call := reply.output[-1]).type != "function_call":
                return reply.output_parsed
            output = read_file(**json.loads(call.arguments))
            items = [
                *items,
                call,
                {"type": "function_call_output", "call_id": call.call_id, "output": output},
            ]

    def review(role):
        tools = [READ | {"type": "function", "parameters": PATH}]
        return ask(guide(), [{"role": "user", "content": f"{DIFF}\n{role}"}], tools=tools)

    return review, lambda findings: ask(MERGE, findings)


def with_litellm(model):
    import litellm

    def ask(system, content, **more):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": content}]
        while True:
            reply = litellm.completion(model, messages, response_format=Review, stream=STREAM, **more)
            message = (litellm.stream_chunk_builder(list(reply)) if STREAM else reply).choices[0].message
            if not message.tool_calls:
                return Review.model_validate_json(message.content)
            call = message.tool_calls[0]
            output = read_file(**json.loads(call.function.arguments))
            messages += [message.model_dump(), {"role": "tool", "tool_call_id": call.id, "content": output}]

    def review(role):
        mark = MARK if "claude" in model else {}
        content = [{"type": "text", "text": DIFF, **mark}, {"type": "text", "text": role}]
        return ask(guide(), content, tools=[{"type": "function", "function": READ | {"parameters": PATH}}])

    return review, lambda findings: ask(MERGE, findings)


def with_pydantic_ai(model):
    from pydantic_ai import Agent, CachePoint

    def ask(instructions, prompt, **more):
        agent = Agent(model, instructions=instructions, output_type=Review, **more)
        return agent.run_stream_sync(prompt).get_output() if STREAM else agent.run_sync(prompt).output

    def review(role):
        return ask(guide(), [DIFF, CachePoint(), role], tools=[read_file])

    return review, lambda findings: ask(MERGE, findings)


name, _, model = LIBRARY.partition(" ")
review, merge = globals()[f"with_{name}"](*filter(None, [model]))
with ThreadPoolExecutor() as pool:
    reviews = [review(ROLES[0]), *pool.map(review, ROLES[1:])]
findings = [finding.model_dump() for each in reviews for finding in each.findings]
assert [finding["file"] for finding in findings] == ["app.py"] * 3
print(merge(json.dumps(findings)))
