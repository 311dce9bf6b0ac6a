"""The forwarding relay in front of a mock server, with no bot's process."""

import os
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import httpx2

from harness.commands.compare.spending import spending
from harness.ledger.comparison import ComparisonHeader, ComparisonLedger, StoredVariant
from harness.ledger.store import writing
from harness.live.gate import Live
from harness.prices.book import load_book
from harness.relay.call_log import CallLog, ReviewKey
from harness.relay.environment import mask_of
from harness.relay.forwarding import Forwarder
from harness.relay.hosts import Allowed
from harness.relay.server import serving
from harness.relay.upstream import Routing, Upstream

SECRET = "the-secret-of-one-review"
MARKED = {"cache_control": {"type": "ephemeral"}}
SYSTEM = "".join(f"Rule {n} is to look closely. " for n in range(900))
FORMS = {"messages": "anthropic", "chat": "openai", "responses": "openai", "gemini": "gemini"}


def call(form, turns=("Review it.",), stream=False, marker=MARKED, **more):
    """What `client.post` takes. `turns` are the user's and the model's in turn."""
    dialogue = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
    bearer = {"authorization": f"Bearer {SECRET}"}
    if form == "gemini":
        contents = [{"role": ("user", "model")[n % 2], "parts": [{"text": t}]} for n, t in enumerate(turns)]
        action = "streamGenerateContent?alt=sse&" if stream else "generateContent?"
        body = {"systemInstruction": {"parts": [{"text": SYSTEM}]}, "contents": contents}
        return {"url": f"/gemini/v1beta/models/gemini-3.8-flash:{action}key={SECRET}", "json": body}
    if form == "messages":
        dialogue[-1]["content"] = [{"type": "text", "text": turns[-1], **marker}]
        body = {"model": "claude-sonnet-5-6", "max_tokens": 500, "messages": dialogue}
        body["system"] = [{"type": "text", "text": SYSTEM, **marker}]
        url, headers = (
            "/anthropic/v1/messages?beta=true",
            {"x-api-key": SECRET, "anthropic-version": "2023-06-01"},
        )
    elif form == "chat":
        body = {"model": "gpt-5.4", "messages": [{"role": "system", "content": SYSTEM}, *dialogue]}
        url, headers = "/openai/v1/chat/completions", bearer
    else:
        body = {"model": "gpt-6.2-sol", "instructions": SYSTEM, "input": dialogue}
        url, headers = "/openai/v1/responses", bearer
    return {"url": url, "headers": headers, "json": body | {"stream": stream} | more}


class ForwardedRun(NamedTuple):
    upstream: Upstream
    log: CallLog

    @property
    def spending(self):
        return spending(self.log.ledger)

    @contextmanager
    def review(self):
        """A client as a bot has it, and the review's responder."""
        forwarder = Forwarder(ReviewKey(1, "0", "a"), SECRET, self.upstream, self.log, 30)
        with (
            serving(forwarder.respond, Allowed(())) as relay,
            httpx2.Client(base_url=relay.address, verify=False, trust_env=False) as client,
        ):
            yield client, forwarder
        forwarder.close(5, threading.Event())


@contextmanager
def forwarding(url, cap="100", folder=Path()):
    """The provider's key must be in the environment."""
    live = Live(approve_transmission=True, approve_cost=cap, base_url=url)
    about = {"format": 3, "tool": "", "command": "compare", "basis": "live", "source": "", "prices": ""}
    variants = (StoredVariant(name="today"),)
    header = ComparisonHeader(**about, at=datetime.now(UTC), prices_checked=None, variants=variants)
    upstream = Upstream(load_book(), live, Routing())
    with writing(folder, durable=True) as writer:
        writer.append(header)
        yield ForwardedRun(
            upstream, CallLog(ComparisonLedger(header), writer, live.cap, upstream.book, mask_of(os.environ))
        )
    upstream.close()
