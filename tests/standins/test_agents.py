"""What agents need of the mock servers: streams, tool turns, a bill, token counts and listings.

The makers' own SDKs put the streams together again, so that our reading of their events is not the only one.
"""

import contextlib
import gzip
import http.client
import json
from decimal import Decimal
from threading import Event
from urllib.parse import urlsplit

import anthropic
import openai
import pytest

from tests.standins import Reply, StandIn, ToolCall
from tests.standins.test_standins import MARKER, PREFIX, SHARED, chat, claude, responses

READ = ToolCall("read", {"path": "app.py"})
GEMINI = "/v1beta/models/gemini-3.8-flash"


def reads_then_answers(call):
    return f"{call.model} saw {call.tool_results[0]}" if call.tool_results else Reply("Looking.", [READ])


@contextlib.contextmanager
def sent(server, path, body=None, headers=()):
    key = {
        "Authorization": f"Bearer {server.key}",
        "x-goog-api-key": server.key,
        "anthropic-version": "2023-06-01",
    }
    data = json.dumps(body) if isinstance(body, dict) else body
    with contextlib.closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=5)) as connection:
        connection.request("GET" if body is None else "POST", path, data, key | dict(headers))
        yield connection.getresponse()


def data_of(server, path, body=None, headers=()):
    with sent(server, path, body, headers) as response:
        text = response.read().decode()
    rows = [line[6:] for line in text.splitlines() if line.startswith("data: {")]
    return [json.loads(row) for row in rows or [text]]


def anthropic_client(server):
    return anthropic.Anthropic(base_url=server.url, api_key=server.key, max_retries=0)


def openai_client(server):
    return openai.OpenAI(base_url=server.url, api_key=server.key, max_retries=0)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_tool_turn_in_the_messages_form(streamed):
    def ask(body):
        if not streamed:
            return client.messages.create(**body)
        with client.messages.stream(**body) as stream:
            return stream.get_final_message()

    with (
        StandIn("anthropic", strict=False, script=reads_then_answers) as server,
        anthropic_client(server) as client,
    ):
        body = claude()
        first = ask(body)
        used = first.content[-1]
        result = {"type": "tool_result", "tool_use_id": used.id, "content": "x = 1", **MARKER}
        body["messages"] += [
            {"role": "assistant", "content": first.content},
            {"role": "user", "content": [result]},
        ]
        second = ask(body)
    assert (first.stop_reason, used.name, used.input) == ("tool_use", "read", {"path": "app.py"})
    assert second.content[-1].text == "claude-sonnet-5 saw x = 1"
    assert (second.usage.cache_read_input_tokens, second.usage.input_tokens, second.usage.output_tokens) == (
        PREFIX,
        3,
        50,
    )
    # 3 fresh tokens at $2 a million, 2,003 written at $2.50 and 50 of output at $10.
    assert server.billed[0].cost == Decimal("0.0055135")


@pytest.mark.parametrize("streamed", [False, True])
def test_a_tool_turn_in_the_chat_form(streamed):
    def ask(body):
        if not streamed:
            return client.chat.completions.create(**body)
        with client.chat.completions.stream(**body, stream_options={"include_usage": True}) as stream:
            return stream.get_final_completion()

    with (
        StandIn("openai", strict=False, script=reads_then_answers) as server,
        openai_client(server) as client,
    ):
        body = chat("gpt-5.4")
        said = ask(body).choices[0].message
        (used,) = said.tool_calls
        body["messages"] += [said.to_dict(), {"role": "tool", "tool_call_id": used.id, "content": "x = 1"}]
        second = ask(body)
    assert (used.function.name, json.loads(used.function.arguments)) == ("read", {"path": "app.py"})
    assert second.choices[0].message.content == "gpt-5.4 saw x = 1"
    assert second.usage.prompt_tokens_details.cached_tokens == 1920
    fresh = 2006 + second.usage.prompt_tokens - 1920
    assert server.bill * 10**6 == fresh * Decimal("2.5") + 1920 * Decimal("0.25") + 100 * 15


@pytest.mark.parametrize("streamed", [False, True])
def test_a_tool_turn_in_the_responses_form(streamed):
    def ask(body):
        if not streamed:
            return client.responses.create(**body)
        with client.responses.stream(**body) as stream:
            written = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
            assert written == stream.get_final_response().output_text
            return stream.get_final_response()

    with (
        StandIn("openai", strict=False, script=reads_then_answers) as server,
        openai_client(server) as client,
    ):
        body = responses("gpt-6.2-sol")
        first = ask(body)
        used = first.output[-1]
        result = {"type": "function_call_output", "call_id": used.call_id, "output": "x = 1"}
        second = ask(body | {"input": [*body["input"], *(item.to_dict() for item in first.output), result]})
    assert (used.name, json.loads(used.arguments)) == ("read", {"path": "app.py"})
    assert second.output_text == "gpt-6.2-sol saw x = 1"
    assert second.usage.input_tokens_details.cached_tokens == PREFIX
    assert server.billed[0].cost == Decimal("0.0055135")


@pytest.mark.parametrize("method", ["generateContent", "streamGenerateContent?alt=sse"])
def test_a_tool_turn_in_the_gemini_form(method):
    def parts(chunks):
        return [part for chunk in chunks for part in chunk["candidates"][0]["content"]["parts"]]

    contents = [{"role": "user", "parts": [{"text": SHARED * 3}]}]
    with StandIn("gemini", strict=False, script=reads_then_answers) as server:
        first = data_of(server, f"{GEMINI}:{method}", {"contents": contents})
        result = {"functionResponse": {"name": "read", "response": {"output": "1"}}}
        contents += [{"role": "model", "parts": parts(first)}, {"role": "user", "parts": [result]}]
        second = data_of(server, f"{GEMINI}:{method}", {"contents": contents})
    assert parts(first)[-1]["functionCall"] == {"name": "read", "args": {"path": "app.py"}}
    assert "".join(part["text"] for part in parts(second)) == 'gemini-3.8-flash saw {"output": "1"}'
    counts = {
        "promptTokenCount": 6006,
        "candidatesTokenCount": 30,
        "thoughtsTokenCount": 20,
        "totalTokenCount": 6056,
    }
    assert first[-1]["usageMetadata"] == counts
    assert second[-1]["usageMetadata"]["cachedContentTokenCount"] == 6006
    assert server.billed[0].cost == Decimal("0.009384")  # 6,006 at $1.50 a million and 50 at $7.50


def test_a_chat_stream_is_billed_though_it_tells_its_usage_only_if_asked():
    with StandIn("openai") as server:
        chunks = data_of(server, "/v1/chat/completions", chat("gpt-5.4", stream=True))
    assert not any("usage" in chunk for chunk in chunks)
    assert server.bill == Decimal("0.005765")


def test_an_event_leaves_before_the_next_is_due():
    arrived, waits = Event(), []
    with (
        StandIn(
            "anthropic", before_event=lambda number: number == 1 and waits.append(arrived.wait(5))
        ) as server,
        sent(server, "/v1/messages", claude(stream=True)) as response,
    ):
        assert response.readline() == b"event: message_start\n"
        arrived.set()
        response.read()
    assert waits == [True]


def test_a_cut_stream_is_billed_and_an_error_is_not():
    with StandIn("anthropic", faults=["error-in-200", "cut-stream"]) as server:
        assert [row["type"] for row in data_of(server, "/v1/messages", claude(stream=True))] == ["error"]
        with pytest.raises(http.client.IncompleteRead):
            data_of(server, "/v1/messages", claude(stream=True))
    assert [request.cost for request in server.requests] == [None, Decimal("0.0055135")]


@pytest.mark.parametrize(
    ("body", "cost"),
    [
        (chat("gpt-5.4", service_tier="flex"), "0.0028825"),
        (chat("gpt-5.4", service_tier="fast"), "0.01153"),
        (chat("gpt-5.4", {"text": "word" * 299_994}), "1.501125"),  # 300,000 at $5 a million and 50 at $22.50
    ],
)
def test_the_bill_follows_the_tier_and_the_prompts_size(body, cost):
    with StandIn("openai", serve_tiers=True) as server:
        data_of(server, "/v1/chat/completions", body)
    assert server.bill == Decimal(cost)


def test_a_model_with_no_rates_leaves_no_bill():
    with StandIn("openai") as server:
        data_of(server, "/v1/chat/completions", chat("gpt-next"))
    with pytest.raises(LookupError, match="gpt-next"):
        _ = server.bill


@pytest.mark.parametrize(("provider", "read"), [("anthropic", PREFIX + 3), ("copilot", 0)])
def test_only_anthropic_takes_the_billing_block_out(provider, read):
    with StandIn(provider) as server:
        for version in "12":
            body = claude(system=f"x-anthropic-billing-header: cc_version={version};")
            (reply,) = data_of(server, "/v1/messages?beta=true", body, {"Copilot-Integration-Id": "test"})
    assert reply["usage"]["cache_read_input_tokens"] == read


def test_how_thinking_is_shown_does_not_void_the_cache():
    with StandIn("anthropic") as server:
        for display in "omitted", "summarized":
            data_of(server, "/v1/messages", claude(thinking={"type": "adaptive", "display": display}))
    assert [request.tokens.read for request in server.billed] == [0, PREFIX]


def test_counts_and_listings_are_free_and_take_no_fault():
    with StandIn("anthropic", faults=["500"]) as server, anthropic_client(server) as client:
        assert client.messages.count_tokens(**chat("claude-sonnet-5")).input_tokens == 2006
        assert "claude-sonnet-5" in [model.id for model in client.models.list()]
    assert (server.billed, server.faults) == ([], ["500"])
    with StandIn("openai") as server, openai_client(server) as client:
        assert client.responses.input_tokens.count(**responses("gpt-5.4")).input_tokens == 2006
        assert "gpt-5.4" in [model.id for model in client.models.list()]
        with sent(server, "/v1/responses", headers={"Upgrade": "websocket"}) as response:
            assert response.status == 426
    with StandIn("gemini") as server:
        contents = {"contents": [{"parts": [{"text": SHARED}]}]}
        assert data_of(server, f"{GEMINI}:countTokens", contents) == [{"totalTokens": 2006}]
        assert "models/gemini-3.8-flash" in [
            row["name"] for row in data_of(server, "/v1beta/models")[0]["models"]
        ]


def test_a_body_may_come_compressed_and_in_chunks():
    packed = gzip.compress(json.dumps(chat("gpt-5.4")).encode())
    with StandIn("openai") as server:
        data_of(server, "/v1/chat/completions", [packed[:9], packed[9:]], {"Content-Encoding": "gzip"})
    assert server.bill == Decimal("0.005765")
