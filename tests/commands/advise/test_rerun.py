"""The replay against the cache model, played call by call, and against recorded agents."""

import random
from decimal import Decimal

import pytest

from benchmarks.advise import plain_rule_error, recorded_sources, replayed
from harness.billing.price import price, tariff
from harness.cache.model import Cache
from harness.commands.advise.log_replay import replay_of
from harness.commands.advise.re_reviews import ReReviews
from harness.commands.advise.savings import Savings
from harness.core.prompt import Segment
from harness.core.usage import Usage
from harness.levers.table import read_lever
from harness.logs.pull_requests import PullRequests
from harness.prices.book import load_book
from harness.spend.chains import Conversation, Turn
from tests.support import jsonl

START = 1_795_000_000


# The replay sums steady turns without the cache model. Here every turn goes through it, with all its text.
BOOK = load_book(None)
NO_RE_REVIEWS = ReReviews([], PullRequests())


def played(seed, model, ttl, preamble=0, cap=10**9, shares=False):
    draw, requests = random.Random(seed), []
    marker = {"5m": "short", "1h": "long", None: None}[ttl]
    for number in range(draw.randint(2, 7)):
        at = START + draw.uniform(0, 9000)
        opening = Segment("preamble" if shares else f"preamble {number}", 7000 + preamble, marker=marker)
        history = [Segment(f"change {number}", draw.choice([draw.randint(1, 9000), 95_000]))]
        for turn in range(draw.randint(1, 12)):
            prompt = opening, *history[:-1], Segment(history[-1].id, history[-1].tokens, marker=marker)
            requests.append((at, number, prompt))
            at += draw.choice([3, 20, 140, 200, 400, 2000, 4000])
            history.append(Segment(f"turn {number} {turn}", min(draw.randint(60, 6000), cap)))
    offer, turns, cost = BOOK.model(model), {}, Decimal(0)
    cache = Cache(offer.cache)
    for at, number, prompt in sorted(requests, key=lambda request: request[0]):
        size, read, write, long = cache.serve(prompt, at, at, at)
        cost += price(Usage(size, size - read - write - long, read, write, long, 50), offer).usd
        turn = Turn(
            model=offer,
            at=at,
            prompt=size,
            read=read,
            write=write,
            write_long=long,
            output=50,
            rates=tariff(offer),
        )
        turns.setdefault(number, []).append(turn)
    return [Conversation(f"r{n}", "lead", "lead", some) for n, some in turns.items()], cost


CHANGES = [
    ({"ttl": "5m"}, "ttl=1h", {"ttl": "1h"}),
    ({"ttl": "1h"}, "ttl=5m", {"ttl": "5m"}),
    ({"ttl": None}, "cache=on", {"ttl": "5m"}),
    ({"ttl": None}, "cache=on ttl=1h", {"ttl": "1h"}),
    ({"ttl": "1h"}, "model=claude-haiku-5-5", {"model": "claude-haiku-5-5"}),  # dearer past 100,000 tokens
    ({"ttl": "5m"}, "preamble=-5000 turn_tokens=2000", {"preamble": -5000, "cap": 2000}),
    ({"ttl": "5m", "model": "gpt-5.4"}, "model=gpt-4o turn_tokens=900", {"model": "gpt-4o", "cap": 900}),
    ({"ttl": "5m", "model": "gpt-5.4"}, "model=gpt-5.6-sol", {"model": "gpt-5.6-sol"}),
]


def saved(seed, today, levers, change, shares):
    today = {"model": "claude-opus-5-6", "shares": shares} | today
    conversations, before = played(seed, **today)
    savings = Savings(replay_of(conversations), BOOK, None, NO_RE_REVIEWS)
    return (
        savings,
        savings.of(tuple(map(read_lever, levers.split()))),
        before - played(seed, **today | change)[1],
    )


@pytest.mark.parametrize(("today", "levers", "change"), CHANGES)
def test_with_nothing_shared_the_replay_equals_the_cache_model(today, levers, change):
    for seed in range(40):
        savings, saving, truth = saved(seed, today, levers, change, shares=False)
        assert (savings.fit.predicted, savings.of(()).amount) == (savings.fit.observed, 0), seed
        assert saving.amount == truth, seed


@pytest.mark.parametrize(("today", "levers", "change"), CHANGES[:4])
def test_with_a_shared_preamble_the_truth_lies_in_the_range(today, levers, change):
    for seed in range(60):
        _, saving, truth = saved(seed, today, levers, change, shares=True)
        assert saving.low <= truth <= saving.high, seed


def test_on_recorded_agents_the_replay_is_at_least_as_close_as_the_plain_rule(shared):
    sources = recorded_sources(shared)
    for name in ("chkit, Claude", "entire-skills, Claude", "entire-skills, Codex", "review-bench, Claude"):
        result = replayed(sources[name], jsonl("calls.jsonl", []))
        assert abs(result.replay.error) <= abs(plain_rule_error(sources[name])) + Decimal("1e-9"), name
        assert abs(result.replay.error) < 0.025, name


def role_first(seed):
    """Agents start together, each prompt with its own role, so that none shares anything with another."""
    draw, model, requests = random.Random(seed), BOOK.model("claude-opus-5-6"), []
    marker, sizes = draw.choice(["short", "long"]), [6000 + draw.randint(0, 2) for _ in range(3)]
    at = START
    for review in range(25):
        at += draw.expovariate(1 / {"short": 300, "long": 3000}[marker])
        for role, size in enumerate(sizes):
            prompt, when = (Segment(f"role {role}", size, marker=marker),), at + draw.random()
            for turn in range(draw.randint(1, 4) * (role == 0 or draw.random() < 0.8)):
                prompt = (*prompt, Segment(f"{review} {role} {turn}", draw.randint(500, 4000), marker=marker))
                requests.append((when, f"r{review}", f"a{role}", prompt))
                when += draw.uniform(5, 90)
    cache, turns = Cache(model.cache), {}
    for when, review, role, prompt in sorted(requests, key=lambda request: request[0]):
        counts = dict(
            zip(("prompt", "read", "write", "write_long"), cache.serve(prompt, when, when, when), strict=True)
        )
        turns.setdefault((review, role), []).append(
            Turn(model=model, at=when, output=50, rates=tariff(model), **counts)
        )
    return [Conversation(review, role, role, some) for (review, role), some in turns.items()]


def test_stagger_is_never_promised_to_agents_that_share_nothing():
    for seed in range(60):
        saving = Savings(replay_of(role_first(seed)), BOOK, None, NO_RE_REVIEWS).of(
            (read_lever("stagger=on"),)
        )
        assert saving.low <= saving.amount == 0, seed
