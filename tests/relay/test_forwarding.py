import json
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import product

import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.relay.cold_cache import cost_from_cold
from harness.wire.streams import EventSplitter
from tests.relay.forwarded import FORMS, SECRET, call
from tests.standins import StandIn


def agents(client, form, change, **options):
    """Two agents of three turns each, which share a system prompt and a diff."""
    diff = f"{change} " + "A line of the diff. " * 700
    for role in ("Look for bugs.", "Look for leaks."):
        turns = [f"{diff}{role}"]
        for turn in range(3):
            assert client.post(**call(form, turns, **options)).status_code == 200
            turns += ["Reading on.", f"{role} {turn} " + "A line of a file. " * 300]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_the_bill_is_exact_and_a_second_run_gets_no_discount(relayed, form, stream):
    bills, costs = [], []
    with relayed(form) as (server, run):
        for _ in range(2):
            with run.review() as (client, review):
                agents(client, form, "one", stream=stream)
            bills.append(server.bill - sum(bills))
            costs.append(cost_from_cold(review.calls).usd)
            assert review.unrecovered() is None
    assert run.spending == (server.bill, 0, 0)
    assert bills[1] < bills[0] * Decimal("0.6")
    # The first review really did begin with an empty cache.
    assert costs == [pytest.approx(bills[0], rel=Decimal("0.02"))] * 2
    assert all(SECRET not in request.path + json.dumps(request.headers) for request in server.requests)


def test_a_long_lived_entry_is_priced_as_one(relayed):
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    with relayed("messages") as (server, run):
        for _ in range(2):
            with run.review() as (client, review):
                client.post(**call("messages", marker=hour, stream=True))
    assert server.billed[0].tokens.long_write and run.spending.spent == server.bill
    assert cost_from_cold(review.calls).usd == server.billed[0].cost


def test_calls_sent_together_cannot_read_each_other(relayed):
    """A gateway's first call goes alone, so here the other two do read what it wrote."""
    with (
        relayed("messages", latency=0.3) as (server, run),
        run.review() as (client, review),
        ThreadPoolExecutor(3) as pool,
    ):
        list(pool.map(lambda _: client.post(**call("messages")), range(3)))
    assert [bool(request.tokens.read) for request in server.billed] == [False, True, True]
    assert cost_from_cold(review.calls).usd == 3 * server.billed[0].cost


@pytest.mark.parametrize("asked", [False, True])
def test_a_chat_streams_usage_is_shown_only_to_a_bot_that_asked(relayed, asked):
    options = {"stream_options": {"include_usage": True}} if asked else {}
    with relayed("chat") as (server, run), run.review() as (client, _):
        text = client.post(**call("chat", stream=True, **options)).text
    assert ("usage" in text, text.endswith("\n\ndata: [DONE]\n\n")) == (asked, True)
    assert (
        server.requests[0].body == call("chat", stream=True, stream_options={"include_usage": True})["json"]
    )


@pytest.mark.parametrize("form", FORMS)
def test_no_event_is_held_back_and_a_bot_that_hangs_up_is_still_billed(relayed, form):
    heard, waits = threading.Event(), []
    hold = lambda number: number == 1 and waits.append(heard.wait(5))  # noqa: E731
    with relayed(form, before_event=hold) as (server, run), run.review() as (client, _):
        with client.stream("POST", **call(form, stream=True)) as reply:
            next(line for line in reply.iter_lines() if line.startswith("data:"))
        heard.set()
    assert (waits, run.spending) == ([True], (server.bill, 0, 0))


def test_errors_reach_the_bot_as_sent_and_a_retry_makes_them_good(relayed):
    with (
        relayed("messages", faults=["429-slow", None, "529"]) as (server, run),
        run.review() as (client, review),
    ):
        sent = call("messages")
        sent["headers"] |= {"anthropic-beta": "x", "connection": "keep-alive, x-hop", "x-hop": "1"}
        limited = client.post(**sent)
        assert (limited.status_code, limited.headers["retry-after"]) == (429, "1")
        assert limited.json()["error"]["message"] == "Rate limit reached."
        assert review.unrecovered().error == "rate_limit"
        client.post(**sent)
        assert review.unrecovered() is None
        client.post(**call("messages", ["One agent's work."]))
        client.post(**call("messages", ["Another agent's work."]))
        assert "529" in review.unrecovered().why
    assert [each.call.status for each in run.log.ledger.calls.values()] == [429, 200, 529, 200]
    seen = server.requests[0]
    assert (seen.path, seen.headers["anthropic-beta"], "x-hop" in seen.headers) == (
        "/v1/messages?beta=true",
        "x",
        False,
    )


@pytest.mark.parametrize(
    ("form", "fault"),
    [
        *product(FORMS, ["cut-stream", "no-usage"]),
        *product(["chat", "responses"], ["error-in-200"]),
    ],
)
def test_a_call_with_no_usage_keeps_its_reservation(relayed, form, fault):
    with relayed(form, faults=[fault]) as (server, run), run.review() as (client, review):
        if fault == "cut-stream":
            with pytest.raises(httpx2.RemoteProtocolError):
                client.post(**call(form, stream=True))
        else:
            client.post(**call(form, stream=True))
    (sent,) = run.log.ledger.calls.values()
    assert run.spending.unknown == 1
    assert run.spending.spent <= server.bill < sent.held == sent.began.reserved
    assert bool(review.unrecovered()) == (fault != "no-usage")
    # Only Anthropic reports the prompt's tokens before the answer.
    assert (cost_from_cold(review.calls).usd is None) != ((form, fault) == ("messages", "cut-stream"))


def test_only_this_reviews_model_requests_are_forwarded(relayed):
    with relayed("messages") as (server, run), run.review() as (client, _):
        sent = call("messages")
        free = [
            client.get("/anthropic/v1/models", headers=sent["headers"]),
            client.post(**sent | {"url": "/anthropic/v1/messages/count_tokens"}),
        ]
        refused = [
            client.post(**sent | {"headers": {"x-api-key": "another"}}),
            client.post(**sent | {"url": "/anthropic/v1/messages/batches"}),
            client.post(**sent | {"url": "/anthropic/v1/sessions/1/messages"}),
            client.get("/anthropic/v1/models/%2E%2E/files", headers=sent["headers"]),
            client.post(**call("messages", model="claude-unheard-of")),
            client.post(**call("messages", inference_geo="mars")),
            client.post(**call("chat")),  # its key is not for the --base-url that Anthropic's went to
        ]
    assert [reply.status_code for reply in free + refused] == [200, 200, 401, 404, 404, 404, 400, 400, 400]
    assert (len(server.requests), run.log.ledger.calls) == (2, {})


def test_no_redirect_is_followed(relayed):
    with StandIn("anthropic") as elsewhere:
        options = {"faults": ["redirect"], "redirect_to": f"{elsewhere.url}/v1/messages"}
        with relayed("messages", **options) as (_, run), run.review() as (client, _):
            moved = client.post(**call("messages"), follow_redirects=True)
    assert (moved.status_code, elsewhere.requests) == (307, [])


def test_a_call_waits_for_room_and_at_the_cap_gets_a_400(relayed):
    """With no output cap in the request, gpt-5.4 may write 128,000 tokens at $15 a million: $1.92."""
    with relayed("chat", cap="3.4", latency=0.02, output_tokens=30_000) as (server, run):
        with run.review() as (client, review), ThreadPoolExecutor(8) as pool:
            statuses = sorted(pool.map(lambda _: client.post(**call("chat")).status_code, range(8)))
        assert (statuses, review.waited > 0) == ([200] * 4 + [400] * 4, True)  # each costs about $0.45
    assert run.spending.spent == server.bill < Decimal("3.4")


@given(st.lists(st.sampled_from([b"data: 1\n\n", b"a\r\nb\r\n\r\n", b": x\n\n"])), st.integers(1, 9))
def test_events_are_the_same_wherever_the_chunks_end(events, size):
    data, splitter = b"".join(events), EventSplitter()
    assert [e for at in range(0, len(data), size) for e in splitter.feed(data[at : at + size])] == events
