"""Made-up replies, against the SDKs' own types and the fields that recorded replies have."""

import json
import lzma
from collections import Counter, defaultdict

import pydantic
import pytest

from harness.relay.answers import MadeUpAnswer
from harness.relay.made_up import model_reply
from harness.relay.routes import ModelCall
from harness.wire.parts import read_tool
from harness.wire.sent import read_request

TOOL = read_tool(
    read_request(
        {"messages": [{"role": "user", "content": "a"}], "tools": [{"name": "read", "input_schema": {}}]}, 0
    ).tools[0]
)
ANSWERS = [MadeUpAnswer("Fine."), MadeUpAnswer(tool=TOOL, arguments={"path": "a.py"})]


def reply(form, answer, streamed=False):
    body = model_reply(ModelCall("any", form, None, None), answer, "m", 1, streamed=streamed).body.decode()
    if not streamed:
        return json.loads(body)
    return [json.loads(line[6:]) for line in body.splitlines() if line.startswith("data: {")]


def sdk_types(form):
    if form == "messages":
        from anthropic.types import Message, RawMessageStreamEvent

        return Message, RawMessageStreamEvent
    if form == "chat":
        from openai.types.chat import ChatCompletion, ChatCompletionChunk

        return ChatCompletion, ChatCompletionChunk
    from openai.types.responses import Response, ResponseStreamEvent

    return Response, ResponseStreamEvent


@pytest.mark.parametrize("answer", ANSWERS, ids=["text", "tool"])
@pytest.mark.parametrize("form", ["messages", "chat", "responses"])
def test_each_reply_and_event_is_valid_for_its_sdk(form, answer):
    whole, event = sdk_types(form)
    assert whole.model_validate(reply(form, answer)).usage
    assert len(pydantic.TypeAdapter(list[event]).validate_python(reply(form, answer, streamed=True))) > 1


def test_a_message_has_every_field_that_the_sdk_knows():
    from anthropic.types import Message, Usage

    made_up = reply("messages", ANSWERS[0])
    assert (Message.model_fields.keys() - made_up, Usage.model_fields.keys() - made_up["usage"]) == (
        set(),
        set(),
    )


def paths(value, prefix=""):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield prefix + key
        yield from paths(inner, f"{prefix}{key}.")


def test_it_has_each_count_that_most_real_replies_have(shared):
    makers = {"messages": "anthropic", "chat": "openai", "responses": "openai"}
    seen, replies = defaultdict(Counter), Counter()
    with lzma.open(shared / "exchanges/exchanges.jsonl.xz") as rows:
        for row in map(json.loads, rows):
            if row["status"] == 200 and makers.get(row["api"]) == row["provider"]:
                seen[row["api"]].update(path for path in paths(row["response"]) if path.startswith("usage"))
                replies[row["api"]] += 1
    assert replies.keys() == makers.keys()
    for form, counts in seen.items():
        usual = {path for path, count in counts.items() if count > replies[form] / 2}
        assert usual - set(paths(reply(form, ANSWERS[0]))) == set(), form
