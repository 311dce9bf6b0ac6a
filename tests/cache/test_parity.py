"""The cache model against the stand-ins, which were written apart from it: every read and write agrees."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.cache.model import Cache
from harness.core.prompt import Segment
from harness.prices.book import load_book
from harness.prices.offers import resolve
from harness.wire.bodies import request_body
from tests.standins import StandIn
from tests.standins.call import Call

FRAME = 3  # tokens that a stand-in puts before each message, and after the last


def prompt_of(offer, diff, role):
    """Texts that differ from their first character, at four characters a token, as the stand-ins count."""
    marker = "long" if offer.long else "short"
    return (
        Segment("rules", 5000, "json" * 5000, "system", marker),
        Segment(diff, 3000, diff * 12_000, "user", marker),
        Segment(role, 40, role * 160),
    )


def framed(prompt, body):
    rules, diff, role = prompt
    messages = len(body.get("messages") or body["input"]) + ("system" in body)
    between = Segment("user", FRAME), diff, *[Segment("user", FRAME)] * (messages - 2)
    return Segment("system", FRAME), rules, *between, role, Segment("", FRAME)


@pytest.mark.parametrize(
    ("provider", "model", "ttl"),
    [
        ("anthropic", "claude-sonnet-5", "5m"),
        ("anthropic", "claude-opus-4-6", "1h"),
        ("openai", "gpt-5.6-sol", "30m"),
        ("openai", "gpt-6.2-sol", "12h"),
        ("openai", "gpt-4o", "5m"),
        ("copilot", "claude-sonnet-5", "5m"),
        ("openrouter", "claude-sonnet-5", "1h"),
        ("openrouter", "gpt-5.6-sol", "30m"),
        ("gemini", "gemini-3.8-flash", "5m"),
        ("gemini", "gemini-4-hydrogen", "5m"),
        ("deepseek", "deepseek-flash", "5m"),
        ("local", "tiny", "5m"),
    ],
)
@settings(max_examples=8)
@given(steps=st.lists(st.tuples(st.sampled_from("ab"), st.booleans()), min_size=3, max_size=6))
def test_each_read_and_write_is_predicted_across_expiries(provider, model, ttl, steps):
    offer = resolve(load_book(), model, provider, lifetime=ttl)
    server, cache, now = StandIn(provider, clock=lambda: now), Cache(offer.model.cache), 0
    for number, (diff, expired) in enumerate([("a", False), ("a", False), ("a", False), ("a", True), *steps]):
        now += offer.lifetime_seconds + 1 if expired else 10
        prompt = prompt_of(offer, diff, chr(ord("c") + number))
        body = request_body(offer, prompt, 100, findings=True)
        call = Call(provider, offer.api, {}, body)
        theirs, store = server.cache.look_up(call, server.cache.upstream(call, number))
        store()
        ours = cache.serve(framed(prompt, body), now, now + 1, now + 2)
        assert ours == (theirs.prompt, theirs.read, theirs.short_write, theirs.long_write)
        assert number > 3 or bool(theirs.read) == (number == 2 or (number == 1 and provider != "deepseek"))
