"""Advice against the truth: the change is made, and the same traffic is run again."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from decimal import Decimal
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from benchmarks.advise import plain_rule_error, recorded_sources, replayed
from harness import api
from harness.billing.price import price, tariff
from harness.cache.model import Cache
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.savings import Savings
from harness.core.prompt import Segment
from harness.core.usage import Usage
from harness.levers.table import read_lever
from harness.prices.book import load_book
from harness.spend.chains import Conversation, Turn
from tests.standins import StandIn
from tests.support import jsonl

START = 1_795_000_000


@dataclass(frozen=True)
class Bot:
    """Two agents with the same instructions call a tool a few times on each change."""

    pauses: tuple = (5, 30)
    ttl: str | None = "5m"
    model: str = "claude-opus-5-6"
    together: bool = False
    marks_change: bool = False

    def request(self, change, agent, results):
        marker = {"cache_control": {"type": "ephemeral", "ttl": self.ttl}} if self.ttl else {}
        shared = {"type": "text", "text": change} | (marker if self.marks_change else {})
        messages = [{"role": "user", "content": [shared, {"type": "text", "text": f"Look at {agent}."}]}]
        for result in results:
            messages += [
                {"role": "assistant", "content": "Read it. " * 22},
                {"role": "user", "content": result},
            ]
        system = [{"type": "text", "text": "Review the change with your tools. " * 130}]
        return {"model": self.model, "max_tokens": 999, "system": system, "messages": messages} | marker

    def run(self):
        """Its log."""
        draw, now, log = random.Random(7), [START], []
        with StandIn("anthropic", clock=lambda: now[0]) as server:

            def ask(review, agent, body):
                with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
                    headers = {"x-api-key": server.key, "anthropic-version": "2023-06-01"}
                    connection.request("POST", "/v1/messages", json.dumps(body), headers)
                    reply = json.load(connection.getresponse())
                log.append({"timestamp": now[0], "review": review, "agent": agent, "response": reply})

            for number in range(4):
                now[0] += draw.choice([60, 2000, 9000])
                review, change = f"pr-{number}", f"+line of change {number}\n" * draw.randint(500, 1200)
                results = {"security": [], "tests": []}
                for turn in range(5):
                    bodies = [
                        (review, agent, self.request(change, agent, had)) for agent, had in results.items()
                    ]
                    self.send(server, ask, bodies, at_once=self.together and not turn)
                    now[0] += draw.choice(self.pauses)
                    for agent, had in results.items():
                        had.append(f"{agent} read file {turn}. " * draw.randint(30, 300))
        return jsonl(f"{abs(hash(self))}.jsonl", log)

    def send(self, server, ask, bodies, at_once):
        if not at_once:
            return [ask(*body) for body in bodies]
        # No answer begins until both requests have been looked up in the cache.
        both = threading.Barrier(len(bodies), timeout=10)
        server.answer = lambda *_: str(both.wait())
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda body: ask(*body), bodies))
        server.answer = None
        return None


def closed_loop(bot, lever, **change):
    before = api.advise(bot.run(), levers=lever)
    return before, before.bill - api.audit(replace(bot, **change).run()).totals.total


@pytest.mark.parametrize(
    ("bot", "lever", "change"),
    [
        (Bot(pauses=(20, 500, 900)), "ttl=1h", {"ttl": "1h"}),
        (Bot(pauses=(20, 500, 900), marks_change=True), "ttl=1h", {"ttl": "1h"}),
        (Bot(ttl="1h"), "ttl=5m", {"ttl": "5m"}),
        (Bot(ttl=None), "cache=on", {"ttl": "5m"}),
        (Bot(pauses=(20, 500), marks_change=True), "model=claude-sonnet-5-6", {"model": "claude-sonnet-5-6"}),
    ],
)
def test_the_predicted_saving_is_within_5_percent_of_the_measured(bot, lever, change):
    advised, measured = closed_loop(bot, lever, **change)
    assert measured > 0
    assert advised.tried.saving.amount == pytest.approx(measured, rel=Decimal("0.05"))
    assert (lever in map(str, advised.plan.levers)) == (not lever.startswith("model"))


def test_a_predicted_loss_is_measured_too():
    advised, measured = closed_loop(
        Bot(pauses=(20, 500, 900), ttl="1h", marks_change=True), "ttl=5m", ttl="5m"
    )
    assert advised.tried.saving.amount == pytest.approx(measured, rel=Decimal("0.05"))
    assert (measured < 0, advised.plan.levers) == (True, [])


def test_what_stagger_saves_lies_in_its_range():
    advised, measured = closed_loop(Bot(together=True, marks_change=True), "stagger=on", together=False)
    saving = advised.tried.saving
    assert saving.low < measured <= saving.high < measured * Decimal("1.05")


# The replay sums steady turns without the cache model. Here every turn goes through it, with all its text.
BOOK = load_book(None)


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
    savings = Savings(LogReplay(conversations), BOOK, None)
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
