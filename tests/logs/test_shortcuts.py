"""The quick ways through a log give what the plain ones do."""

import random
from decimal import Decimal

import pytest

from harness.commands.audit.data import audit_data
from harness.commands.audit.job import audit
from harness.logs.rows import RowReader
from tests.commands.audit.test_audit import chat, message
from tests.support import jsonl, write

STRAYS = [
    message("msg_1", 1_000, 0, 0, 10, timestamp="2026-12-15T09:30:00Z", content="", role="assistant"),
    chat("chatcmpl-1", 1_000, 0, 10),
    {"type": "message", "timestamp": "2026-12-15T09:30:00Z", "content": "", "tokens_in": 9, "tokens_out": 9},
    {"type": "turn.paused", "usage": {"input_tokens": 5}},
]


def test_a_reader_that_takes_the_next_row_unasked_takes_no_other_formats(shared, monkeypatch):
    strays = jsonl("strays", STRAYS).read_text()
    for sample in sorted([*(shared / "logs").glob("*.jsonl"), *(shared / "logs").glob("*.sse")]):
        for number, stray in enumerate(strays.splitlines()):
            write(f"logs/{sample.stem}-{number}.jsonl", f"{sample.read_text()}\n{stray}\n")
    quick = audit_data(audit("logs", model="gpt-5.2"))
    monkeypatch.setattr(RowReader, "_skim", property(lambda _: None, lambda *_: None), raising=False)
    assert quick == audit_data(audit("logs", model="gpt-5.2"))


@pytest.mark.parametrize("seed", range(5))
def test_sums_that_are_priced_together_cost_what_each_does_alone(seed):
    """Past 200,000 tokens a sum of the `tiered` model has only bounds."""
    draw = random.Random(seed)
    rows, low, high, calls = [], 0, 0, 0
    for number in range(40):
        model, prompt = draw.choice(["plain", "tiered"]), draw.randrange(150_000, 250_000)
        output, requests = draw.randrange(1, 9_000), draw.randrange(2, 9)
        counts = {"api": {"totalRequests": requests}, "tokens": {"prompt": prompt, "candidates": output}}
        rows.append({"session_id": f"s{number}", "response": "", "stats": {"models": {model: counts}}})
        is_long = model == "tiered" and prompt > 200_000
        low += prompt * 10 + output * 50
        high += prompt * 20 + output * 75 if is_long else prompt * 10 + output * 50
        calls += requests
    found = audit(jsonl("log.jsonl", rows), prices="book.yaml")
    assert (found.totals.low, found.totals.high) == (Decimal(low) / 2_000_000, Decimal(high) / 2_000_000)
    assert sum(review.low for review in found.reviews.values()) == found.totals.low
    assert sum(review.calls for review in found.reviews.values()) == found.totals.attempts == calls
