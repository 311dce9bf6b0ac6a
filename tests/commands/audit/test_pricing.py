"""Groups of calls cost what their calls do, and our price is set beside the producer's own."""

import random
from collections import defaultdict
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import audit
from harness.logs.read import read_log
from harness.prices.book import load_book
from harness.spend.pricing import Pricer
from tests.commands.audit.test_audit import BOOK, chat
from tests.logs.test_logs import turn
from tests.support import TEST_BOOK, jsonl, write


@pytest.fixture(autouse=True)
def book(isolated):
    write("book.yaml", TEST_BOOK)


def any_reply(draw, number):
    prompt = draw.choice([900, 1_024, 5_000, 200_000, 200_001, 272_001, 300_000])
    row = chat(
        str(number), prompt, draw.choice([0, 800]), draw.randrange(50), draw.choice(["stop", "stop", None])
    )
    details = row["usage"]["prompt_tokens_details"]
    details["cache_write_tokens"] = draw.choice([0, 100, None])
    details["cached_tokens"] = draw.choice([details["cached_tokens"]] * 3 + [None])
    if draw.random() < 0.2:
        row["usage"]["cost"] = draw.choice([0.25, 0.5])
    if draw.random() < 0.1:  # a router bills some calls at list price, and others at their server's own
        routed = chat(str(number), 1_000, 0, 0) | {"model": "openrouter/amazon/ergo-1.0", "review": "a"}
        return routed | {"usage": routed["usage"] | {"cost": draw.choice([0.001, 0.003])}}
    hour = draw.choice([3, 9, 17])
    model = draw.choice(["gpt-5.4", "gpt-6.2-sol", "claude-sonnet-4-5", "deepseek-v4-pro", "unheard-of"])
    return row | {"model": model, "review": draw.choice("ab"), "timestamp": f"2026-12-15T{hour:02}:00:00Z"}


@settings(max_examples=8)
@given(seed=st.integers(0, 10**6))
def test_calls_priced_in_groups_cost_what_they_do_one_by_one(seed):
    draw, book = random.Random(seed), load_book()
    log = jsonl("log.jsonl", [any_reply(draw, number) for number in range(600)])
    known, low, unresolved = (defaultdict(int) for _ in range(3))
    for call in read_log(log, book):
        cost = Pricer().cost(call)
        for name in (call.review, call.book_model.name):
            known[name] += cost.usd or 0
            low[name] += cost.low if cost.usd is None else cost.usd
            unresolved[name] += cost.usd is None
    found = audit(log)
    assert found.by_charge.calls == sum(Pricer().charge(call) is not None for call in read_log(log, book))
    lines = found.reviews | found.lines["model"]
    assert {name: (line.known, line.low, line.unresolved) for name, line in lines.items()} == {
        name: (known[name], low[name], unresolved[name]) for name in known
    }


def stated(read_rate, factor=1):
    """Ours is $0.005 for the input, $0.0025 for the output and $0.0005 for each thousand tokens read."""
    return [
        turn(str(n), 1_000, 10_000 * n, 0, 100, costUSD=factor * (0.0075 + 0.01 * n * read_rate))
        for n in (1, 2, 5)
    ]


@pytest.mark.parametrize(
    ("rows", "theirs", "where"),
    [
        (stated(0.5), "0.0625", None),
        (stated(0.5, 1.019), "0.0636875", None),
        (stated(0.5, 0.9), "0.05625", "is in plain."),
        (stated(5), "0.4225", "is in the cache reads of plain."),
    ],
)
def test_the_producers_own_cost_is_told_when_it_is_over_two_percent_off(cli, rows, theirs, where):
    data = cli("audit", jsonl("log.jsonl", [*rows, turn("unstated", 1_000, 0, 0, 0)]), *BOOK).json
    assert data["producer_cost"] == {"calls": 3, "theirs": theirs, "ours": "0.0625"}
    assert Decimal(data["total"]) == Decimal("0.0675")
    said = cli("audit", "log.jsonl", *BOOK[:2]).said
    assert (where in said) if where else ("own cost" not in said)
