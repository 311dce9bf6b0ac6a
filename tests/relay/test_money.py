"""What the relay reserves for a bot's call, and what errors do to a review and to its cost."""

from decimal import Decimal

import httpx2
import pytest

from harness.relay.cold_cache import cost_from_cold
from tests.relay.forwarded import FORMS, call
from tests.standins.errors import Response, Stream, error
from tests.standins.streams import event

HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
THREAD = {"type": "continue", "previous_message_id": "msg_1"}


@pytest.mark.parametrize(
    ("form", "asked", "prompt", "prompt_rate", "for_output"),
    [
        ("chat", {"max_completion_tokens": 1000}, None, "2.5", "0.015"),
        ("chat", {"max_completion_tokens": 1000, "n": 3}, None, "2.5", "0.045"),
        ("chat", {"max_completion_tokens": 1000, "service_tier": "priority"}, None, "5", "0.03"),
        ("messages", {}, None, "2.5", "0.005"),
        ("messages", {"marker": HOUR}, None, "4", "0.005"),
        ("messages", {"fallbacks": [{"model": "claude-opus-5-6"}]}, None, "7.5", "0.015"),
        # History that the server holds may fill the window.
        ("messages", {"thread": THREAD}, 1_000_000, "2.5", "0.005"),
        ("responses", {"model": "gpt-5.2", "previous_response_id": "resp_1"}, 272_000, "1.75", "1.792"),
    ],
)
def test_the_reservation_is_the_worst_case(relayed, form, asked, prompt, prompt_rate, for_output):
    """No token is shorter than a byte, and a provider may add 300."""
    with relayed(form) as (_, run), run.review() as (client, _):
        sent = client.post(**call(form, **asked)).request
    (reserved,) = (each.began.reserved for each in run.log.ledger.calls.values())
    tokens = prompt or len(sent.content) + 300
    assert reserved == tokens * Decimal(prompt_rate) / 10**6 + Decimal(for_output)


def test_a_request_whose_answer_would_come_later_is_not_sent(relayed):
    with relayed("responses") as (server, run), run.review() as (client, review):
        refused = client.post(**call("responses", background=True))
    assert (refused.status_code, server.requests, "`background`" in review.unrecovered().why) == (
        400,
        [],
        True,
    )


def test_a_gateways_charge_is_a_reviews_cost(relayed):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 0}}
    reply = {"choices": [{"finish_reason": "stop"}], "usage": usage | {"cost": 0.25}}  # $0.004 at list prices
    with relayed("chat", faults=[Response(200, reply)]) as (_, run), run.review() as (client, review):
        client.post(**call("chat"))
    assert (cost_from_cold(review.calls).usd, run.spending.spent) == (Decimal("0.25"), Decimal("0.25"))


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("form", "asked", "served"),
    [
        ("messages", "claude-sonnet-5-6", "claude-opus-5-6"),
        ("chat", "gpt-5.4", "gpt-5.4-mini"),
        ("responses", "gpt-6.2-sol", "gpt-6-luna"),
        ("gemini", "gemini-3.8-flash", "gemini-3.5-flash-lite"),
    ],
)
def test_every_api_is_priced_as_the_model_that_answered(relayed, form, asked, served, stream):
    with relayed(form, serves={asked: served}) as (server, run), run.review() as (client, review):
        client.post(**call(form, stream=stream))
    assert (server.billed[0].call.model, cost_from_cold(review.calls).usd) == (served, server.bill)


OPENINGS = {
    "messages": {"type": "message_start", "message": {"usage": {"input_tokens": 900, "output_tokens": 1}}},
    "chat": {"choices": [{"delta": {"role": "assistant", "content": ""}}]},
    "responses": {"type": "response.created", "response": {"instructions": [{"content": "Look."}]}},
    "gemini": {"usageMetadata": {"promptTokenCount": 900}},
}
OUTPUTS = {
    "messages": {"type": "content_block_start", "content_block": {"type": "text", "text": ""}},
    "chat": {"choices": [{"delta": {"content": "The"}}]},
    "responses": {"type": "response.output_text.delta", "delta": "The"},
    "gemini": {"candidates": [{"content": {"parts": [{"text": "The"}]}}]},
}


def failing_stream(form, status, message="No.", *, after_output=False):
    body = error(FORMS[form], status, message).body
    last = body[0] if form == "gemini" else body
    if form == "responses":
        last = {"type": "response.failed", "response": {"status": "failed", **body}}
    return Stream([event(each) for each in (OPENINGS[form], *[OUTPUTS[form]] * after_output, last)])


@pytest.mark.parametrize("form", FORMS)
def test_a_rate_limit_inside_a_200_is_free_only_before_any_output(relayed, form):
    faults = [failing_stream(form, 429), None, failing_stream(form, 429, after_output=True)]
    with relayed(form, faults=faults) as (server, run):
        with run.review() as (client, review):
            for _ in range(2):
                client.post(**call(form, stream=True))
        assert (review.unrecovered(), cost_from_cold(review.calls).usd) == (None, server.bill)
        assert (run.log.ledger.held, run.spending.unknown) == (server.bill, 0)
        with run.review() as (client, review):
            client.post(**call(form, stream=True))
    assert (review.unrecovered().error, run.spending.unknown) == ("outage", 1)


@pytest.mark.parametrize("form", FORMS)
def test_a_prompt_that_is_too_long_inside_a_200_is_the_bots_own_failure(relayed, form):
    faults = ["529", failing_stream(form, 400, "The prompt is too long."), "529"]
    with relayed(form, faults=faults) as (_, run), run.review() as (client, review):
        for role in ("Bugs.", "Leaks.", "Tests."):
            client.post(**call(form, [role], stream=True))
        assert review.unrecovered().is_the_providers is False
        client.post(**call(form, ["A shorter prompt."]))
        assert review.unrecovered().is_the_providers is True


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_stream_counts_as_what_it_used_or_else_as_its_retry(relayed, form):
    with (
        relayed(form, faults=["cut-stream"], caching=False) as (server, run),
        run.review() as (client, review),
    ):
        with pytest.raises(httpx2.RemoteProtocolError):
            client.post(**call(form, stream=True))
        client.post(**call(form, ["Another agent's work."]))
        assert review.unrecovered().error == "outage"
        client.post(**call(form, ["Review it.", "What had come.", "Go on."], stream=True))
    cut, other, retry = server.billed
    # Anthropic reported the prompt of the call that was cut, but not its 50 tokens out, at $10 a million.
    counted = cut.cost - Decimal("0.0005") if form == "messages" else retry.cost
    assert (review.unrecovered(), cost_from_cold(review.calls).usd) == (
        None,
        counted + other.cost + retry.cost,
    )


def test_history_that_the_server_holds_is_of_one_conversation(relayed):
    with relayed("messages", faults=[None, "529"]) as (_, run), run.review() as (client, review):
        first = client.post(**call("messages", thread={"type": "create"})).json()
        thread = THREAD | {"previous_message_id": first["id"]}
        client.post(**call("messages", ["Look again."], thread=thread))
        client.post(**call("messages", ["Another agent's work."], thread={"type": "create"}))
        assert review.unrecovered().error == "outage"
        client.post(**call("messages", ["Go on."], thread=thread))
    assert review.unrecovered() is None


@pytest.mark.parametrize("form", FORMS)
def test_once_the_credit_is_spent_no_review_sends_another_call(relayed, form):
    with relayed(form, faults=["quota"]) as (server, run):
        for _ in range(2):
            with run.review() as (client, review):
                client.post(**call(form))
            assert review.stopped_at
    assert (len(server.requests), run.log.ledger.held) == (1, 0)


@pytest.mark.parametrize("form", FORMS)
def test_a_key_in_a_stream_is_hidden_though_the_network_cuts_it(relayed, form):
    key = "sk/A1B2C3D4"
    whole = "".join(failing_stream(form, 500, f"Bad key {key}.").events).replace("/", "\\/")
    cut = whole.index("B2")
    with relayed(form, key=key, faults=[Stream([whole[:cut], whole[cut:]])]) as (server, run):
        server.before_event = lambda number: number and server.stopping.wait(0.05)
        with run.review() as (client, _):
            passed = client.post(**call(form, stream=True)).text
    assert passed == whole.replace("sk\\/A1B2C3D4", "[key]")
    assert [each.call.detail for each in run.log.ledger.calls.values()] == ["HTTP 200: Bad key [key]."]


def test_a_key_and_a_token_each_go_where_the_bot_put_them(relayed, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "the-gateways-token")
    sent = call("messages")
    sent["headers"]["authorization"] = f"Bearer {sent['headers']['x-api-key']}-token"
    with relayed("messages") as (server, run), run.review() as (client, _):
        client.post(**sent)
    headers = server.requests[0].headers
    assert (headers["x-api-key"], headers["authorization"]) == (server.key, "Bearer the-gateways-token")
