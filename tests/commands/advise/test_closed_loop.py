"""The whole way, against a mock with a cache of its own: advice, the change, another week, and the proof."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.standins import StandIn
from tests.support import jsonl

MONDAY = 1_796_601_600  # 2026-12-07
WEEK = 7 * 86_400


def text(seed, tokens):
    """The mock counts four characters as a token."""
    return (f"{seed} " * tokens * 2)[: tokens * 4]


@dataclass(frozen=True)
class Bot:
    """Two agents call a tool a few times on each change, and a third merges their answers."""

    model: str = "claude-opus-5-6"
    ttl: str = "5m"
    caches: tuple = ("system", "change", "turns")
    pauses: tuple = (5, 30)
    together: bool = False
    tier: str = "default"
    agents: tuple = ("security", "tests")
    system_tokens: int = 3000
    dated_system: bool = False  # it starts with the time
    turns: int = 4
    output: int = 200
    longest_result: int = 10**9
    compact_at: int = 10**9

    def body(self, now, change, task, history):
        def marker(place):
            return {"cache_control": {"type": "ephemeral", "ttl": self.ttl}} if place in self.caches else {}

        system = (f"{now:.0f}" if self.dated_system else "0" * 10) + text("Review.", self.system_tokens)
        later = [{"role": ("assistant", "user")[n % 2], "content": said} for n, said in enumerate(history)]
        if self.model.startswith("gpt"):
            opening = [{"role": "system", "content": system}, {"role": "user", "content": change + task}]
            return {"model": self.model, "messages": opening + later, "service_tier": self.tier}
        first = [{"type": "text", "text": change} | marker("change"), {"type": "text", "text": task}]
        return {
            "model": self.model,
            "max_tokens": 9000,
            "system": [{"type": "text", "text": system} | marker("system")],
            "messages": [{"role": "user", "content": first}, *later],
        } | marker("turns")


class Week:
    """A review on each working day. Any week has the same sizes, and text of its own."""

    def __init__(self, bot, number):
        self.bot, self.log, self.now = bot, [], 0
        self.server = StandIn(
            "openai" if bot.model.startswith("gpt") else "anthropic", clock=lambda: self.now, serve_tiers=True
        )
        with self.server:
            for day in range(5):
                self.now = MONDAY + number * WEEK + day * 86_400 + 9 * 3600
                self.review(f"pr-{number}-{day}", random.Random(day))

    def review(self, name, draw):
        bot, change = self.bot, text(name, draw.randint(1000, 2500))
        histories, sizes = {agent: [] for agent in bot.agents}, {}
        for turn in range(bot.turns):
            asked = [
                (name, agent, bot.body(self.now, change, agent, had)) for agent, had in histories.items()
            ]
            sizes = dict(zip(histories, self.send(asked, at_once=bot.together and not turn), strict=True))
            results = {agent: min(draw.randint(300, 3500), bot.longest_result) for agent in Bot.agents}
            for (_, agent, body), size in zip(asked, sizes.values(), strict=True):
                if size >= bot.compact_at and turn < bot.turns - 1:
                    self.ask(name, agent, body, output=4000)
                    histories[agent] = [text(f"{agent} {turn} so far", 3993), "Next"]
                histories[agent] += [text(agent, bot.output), text(f"{agent} {turn}", results[agent])]
            self.now += draw.choice(bot.pauses)
        answers = "".join(text(agent, bot.output) for agent in bot.agents)
        self.ask(name, "merge", replace(bot, caches=()).body(self.now, answers, "Merge.", []))

    def send(self, asked, at_once):
        if not at_once:
            return [self.ask(*one) for one in asked]
        # No answer begins until both requests have been looked up in the cache.
        both = threading.Barrier(len(asked), timeout=10)
        self.server.answer = lambda *_: str(both.wait())
        with ThreadPoolExecutor() as pool:
            sizes = list(pool.map(lambda one: self.ask(*one), asked))
        self.server.answer = None
        return sizes

    def ask(self, review, agent, body, output=None):
        """Returns the prompt's tokens."""
        server, is_claude = self.server, "system" in body
        server.output_tokens = output or self.bot.output
        headers = {"Authorization": f"Bearer {server.key}", "anthropic-version": "2023-06-01"}
        with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
            connection.request(
                "POST", "/v1/messages" if is_claude else "/v1/chat/completions", json.dumps(body), headers
            )
            reply = json.load(connection.getresponse())
        labels = {"timestamp": self.now, "review": review, "agent": agent}
        self.log.append(
            labels | {"response": reply | {"id": f"{review}-{len(self.log)}-{id(reply)}", "created": None}}
        )
        return sum(n for key, n in reply["usage"].items() if key.endswith(("input_tokens", "prompt_tokens")))


@cache
def log_of(bot, week):
    return Week(bot, week).log


SLOW = (20, 500, 900)
CHANGES = [
    ("ttl=1h", Bot(pauses=SLOW), {"ttl": "1h"}),
    ("ttl=5m", Bot(ttl="1h"), {"ttl": "5m"}),
    ("cache=on@security,tests", Bot(caches=()), {"caches": ("turns",)}),
    ("cache=on@security,tests", Bot(caches=("system",)), {"caches": ("system", "turns")}),
    ("stagger=on", Bot(together=True), {"together": False}),
    ("prefix=stable", Bot(dated_system=True), {"dated_system": False}),
    ("tier=flex", Bot(model="gpt-5.4"), {"tier": "flex"}),
    ("model=claude-sonnet-5-6", Bot(), {"model": "claude-sonnet-5-6"}),
    ("model=gpt-5.4-mini", Bot(model="gpt-5.4"), {"model": "gpt-5.4-mini"}),
    ("drop=security", Bot(), {"agents": ("tests",)}),
    ("output=0.5", Bot(), {"output": 100}),
    ("preamble=-2000", Bot(), {"system_tokens": 1000}),
    ("turn_tokens=1206", Bot(), {"longest_result": 1000}),  # with the answer before it, and two roles' names
    ("compact=18000", Bot(caches=(), turns=12), {"compact_at": 18_000}),
    (
        "drop=tests ttl=1h model=claude-sonnet-5-6",
        Bot(pauses=SLOW),
        {"agents": ("security",), "ttl": "1h", "model": "claude-sonnet-5-6"},
    ),
]


@pytest.mark.parametrize(("levers", "bot", "change"), CHANGES, ids=[levers for levers, *_ in CHANGES])
def test_audit_reports_the_saving_that_advise_predicted(cli, levers, bot, change):
    before, after = (
        jsonl("before.jsonl", log_of(bot, 0)),
        jsonl("after.jsonl", log_of(replace(bot, **change), 1)),
    )
    advised = cli("advise", before, "--json", *(f"--try={lever}" for lever in levers.split())).json
    low, predicted, high = (
        float(advised["tried"][key]) / advised["reviews"] for key in ("low", "saving", "high")
    )
    proof = cli("audit", before, after, "--compare", "2026-12-14", "--json").json["comparison"]
    measured = float(proof["per_review"]["saving"])
    framing = abs(measured) / 500  # a few tokens at the end of each prompt, which no breakpoint covers
    assert measured > 0 and low - framing <= measured <= high + framing
    name = levers.partition("=")[0]
    if name in ("ttl", "cache", "tier", "model"):
        assert predicted == pytest.approx(measured, rel=0.05)
    if name in ("ttl", "cache"):
        assert advised["plan"]["levers"][0].partition("@")[0] == levers.partition("@")[0]
        again = cli("advise", before, after, "--json").json
        assert (again["change"]["day"], again["plan"]["levers"]) == ("2026-12-14", [])
    print(f"{levers}: predicted {predicted:.5f} ({low:.5f} to {high:.5f}), measured {measured:.5f}")


def test_a_predicted_loss_is_measured_too(cli):
    bot = Bot(pauses=SLOW, ttl="1h")
    before, after = jsonl("a.jsonl", log_of(bot, 1)), jsonl("b.jsonl", log_of(replace(bot, ttl="5m"), 0))
    advised = cli("advise", before, "--json", "--try", "ttl=5m").json
    measured = float(advised["total"]) - float(cli("audit", after, "--json").json["total"])
    assert float(advised["tried"]["saving"]) == pytest.approx(measured, rel=0.05)
    assert (measured < 0, advised["plan"]["levers"]) == (True, [])


# A scenario cannot hold a prompt whose start keeps changing.
@pytest.mark.parametrize("bot", list(dict.fromkeys(bot for _, bot, _ in CHANGES if not bot.dated_system)))
def test_a_forecast_like_the_log_agrees_with_its_advice(cli, bot):
    log = jsonl("log.jsonl", log_of(bot, 0))
    plan = jsonl("plan.csv", ["time,tokens", "2026-01-01,500", "2026-01-02,1500"])
    for levers in ([], ["drop=security", "preamble=-1000@tests,merge", "output=0.7", "turn_tokens=2000"]):
        flags = [*(f"--try={lever}" for lever in levers), "--json"]
        advised = cli("advise", log, *flags).json
        pace = "--changes-per-month", advised["month"]["reviews_per_month"]
        forecast = cli(
            "forecast", plan, "--like", log, *pace, "--mode", "naive", "--series", "parallel", *flags
        ).json
        assert float(forecast["today"]["per_month"]["mid"]) == pytest.approx(
            float(advised["per_month"]), rel=0.03
        )
        ours, theirs = (
            {
                (one.get("lever"), one.get("value"), one.get("scope")): one
                for one in ([data["tried"]] if levers else data["advice"])
            }
            for data in (advised, forecast)
        )
        both = ours.keys() & theirs.keys()
        assert len(both) >= (1 if levers else 2)
        scale = float(forecast["today"]["per_month"]["mid"]) / float(forecast["today"]["expected"])
        for key in both:
            saving, low, high = (float(theirs[key][end]) * scale for end in ("saving", "low", "high"))
            wanted = float(ours[key]["per_month"])
            assert saving == pytest.approx(wanted, rel=0.1) or low <= wanted <= high, (key, levers)
