"""`advise`: its error on recorded agents, and its speed beside `audit` and kvleak, and with findings."""

import hashlib
import json
import lzma
import os
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from decimal import Decimal
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import inputs
from benchmarks.measure import RACE, SHARED, harness, python, race, row, same, table, verdict
from harness import api
from harness.billing.price import price
from harness.commands.advise.job import Advised
from harness.core.usage import Usage
from harness.prices.book import load_book

Row = dict[str, Any]
_FIELDS = {name: name for name in ("fresh", "read", "output", "agent", "role")} | {
    "write": "write_5m",
    "write_long": "write_1h",
    "time": "at",
    "review": "session",
}
_ROLES = ("security", "tests", "perf", "docs", "api")
_ROUNDS = 3  # of each pull request
_EVERY_LEVER = "cache=on stagger=on ttl=5m model=claude-haiku-5-5 output=0.5 preamble=-5000 turn_tokens=2000"


def advise(work: Path) -> None:
    accuracy(work)
    speed(work)
    speed_on_single_calls(work)
    speed_with_findings(work)


def recorded_sources(shared: Path) -> dict[str, list[Row]]:
    sources = defaultdict(list)
    with lzma.open(shared / "agents/calls.jsonl.xz") as lines:
        for call in map(json.loads, lines):
            more = {"write_5m": call["write"] - call["write_1h"], "role": "sub" if call["agent"] else "lead"}
            sources[f"{call['source']}, {'Claude' if _is_claude(call) else 'Codex'}"].append(call | more)
    return dict(sorted(sources.items()))


def replayed(calls: list[Row], file: Path, *levers: str) -> Advised:
    file.write_text("".join(json.dumps(call) + "\n" for call in calls))
    # With both ends given, the whole log is replayed, whatever changed within it.
    return api.advise(file, fields=_FIELDS, levers=levers, since="2020-01-01", until="2999-01-01")


def _is_claude(call: Row) -> bool:
    return bool(call["model"].startswith("claude"))


def plain_rule_error(calls: list[Row]) -> Decimal:
    """A turn reads what the one before had cached, if in time. First and shrunken turns are as logged."""
    book, latest = load_book(None), {}
    observed = predicted = Decimal(0)
    for call in sorted(calls, key=lambda call: call["index"]):
        marked, prompt = call["read"] + call["write"], call["fresh"] + call["read"] + call["write"]
        before, at, cached, lifetime = latest.get((call["session"], call["agent"]), (None, 0, 0, 300))
        read = call["read"] if before is None or prompt < before else cached * (call["at"] - at <= lifetime)
        if _is_claude(call):
            lifetime = (3600 if call["write_1h"] else 300) if call["write"] else lifetime
            read = min(read, marked)
            written, cached = marked - read, marked
        else:
            lifetime, written, cached = 1800, 0, prompt // 128 * 128
        latest[call["session"], call["agent"]] = prompt, call["at"], cached, lifetime
        long = written * (lifetime == 3600)
        offer = book.model(call["model"]), datetime.fromtimestamp(call["at"], UTC)
        logged = Usage(prompt, call["fresh"], call["read"], call["write_5m"], call["write_1h"], 0)
        observed += price(logged, *offer).usd or 0
        predicted += (
            price(Usage(prompt, prompt - read - written, read, written - long, long, 0), *offer).usd or 0
        )
    return predicted / observed - 1


def accuracy(work: Path) -> None:
    columns = (
        "source",
        "calls",
        "input cost",
        "replay",
        "plain rule",
        "reads exact",
        "plan",
        "saves",
        "goal, %",
    )
    table("The replay's error on recorded agents", *columns)
    if not SHARED.is_dir():
        print("Not measured: the recorded calls are absent.")
        return
    for name, calls in recorded_sources(SHARED).items():
        result = replayed(calls, work / "calls.jsonl")
        fit, plan = result.replay, result.plan
        errors = f"{fit.error:+.1%}", f"{plain_rule_error(calls):+.1%}", f"{fit.exact_share:.0%}"
        advice = " ".join(f"`{lever}`" for lever in plan.levers), f"{plan.saving.amount / fit.observed:.1%}"
        goal = verdict(abs(float(fit.error or 0)) * 100, most=2)
        row(name, f"{result.calls:,}", f"${fit.observed:,.2f}", *errors, *advice, goal)


def speed(work: Path) -> None:
    table("Advice on a gigabyte of Claude Code transcripts", *RACE)
    folder = inputs.transcripts(work / ".claude", 10**9)
    levers = [f"--try={lever}" for lever in _EVERY_LEVER.split()]
    # In turn, so that noise hits both.
    runs = [
        (harness("advise", folder, *levers, times=1), harness("audit", folder, times=1)) for _ in range(4)
    ]
    ours, audit = map(min, zip(*runs, strict=True))
    race("advise, every lever", ours, "harness audit", audit, 0.25)
    with patch.dict(os.environ, {"HOME": str(work)}, clear=True):  # so that it finds no one's real sessions
        theirs = python("-m", "kvleak", "whatif", "--since", "2020-01-01", times=2)
    race("advise, every lever", ours, "kvleak whatif", theirs, 2)
    row("its memory, MB", "", f"{ours.megabytes:.0f} MB", "", "", "", verdict(ours.megabytes, most=1000))


def single_calls(file: Path, calls: int, design: str, name: Callable[[int], str] = "pr-{}".format) -> Path:
    """Four weeks of five reviewers that make one call each. `design` is uncached, parallel or staggered."""
    draw, at, system, rows = random.Random(1), 1_793_000_000.0, 6000, []
    for review in range(calls // 5):
        gap = draw.expovariate(calls / 5 / (28 * 86_400))
        at, shared = at + gap, system + int(draw.lognormvariate(8.5, 1))
        for place, agent in enumerate(_ROLES):
            follows = design == "staggered" and place > 0
            read = 0 if design == "uncached" else shared if follows else system * (gap < 300)
            written = 0 if design == "uncached" else shared - read
            usage = {
                "input_tokens": shared + 40 + 7 * place - read - written,
                "cache_read_input_tokens": read,
                "cache_creation_input_tokens": written,
                "output_tokens": int(draw.lognormvariate(6.5, 0.6)),
            }
            reply = {"id": f"msg_{review}_{place}", "model": "claude-opus-5-6", "stop_reason": "end_turn"}
            labels = {
                "timestamp": at + 8 * follows + draw.uniform(0, 3),
                "review": name(review),
                "agent": agent,
            }
            rows.append(json.dumps(labels | {"response": reply | {"usage": usage}}) + "\n")
    file.write_text("".join(rows))
    return file


def speed_on_single_calls(work: Path) -> None:
    table("Advice on agents that make one call each", *RACE)
    for calls, design in product((4000, 50_000, 200_000), ("uncached", "parallel", "staggered")):
        log = single_calls(work / "single.jsonl", calls, design)
        runs = [(harness("advise", log, times=1), harness("audit", log, times=1)) for _ in range(3)]
        ours, audit = map(min, zip(*runs, strict=True))
        race(f"{calls:,} calls, {design}", ours, "harness audit", audit, 0.25)


def _push(review: int) -> str:
    return f"{review // _ROUNDS}@{hashlib.sha1(str(review).encode()).hexdigest()}"


def _findings(reviews: int) -> Iterator[tuple[str, list[Row]]]:
    """Two or three a review, of 30 words each. Half are made again in the next round, a little reworded."""
    draw, still_open = random.Random(2), []
    words = ["".join(draw.choices("aeioubcdlmnrst", k=7)) for _ in range(5000)]
    for review in range(reviews):
        still_open = [one for one in still_open if review % _ROUNDS and draw.random() < 0.5]
        still_open = [one | {"issue": f"{one['issue'][40:]} {draw.choice(words)}"} for one in still_open]
        for _ in range(draw.randint(0, 3 + (review % _ROUNDS == 0))):
            place = {"file": f"src/part{draw.randint(1, 6)}.py", "line": draw.randint(1, 400)}
            labels = {"severity": draw.choice(["high", "medium", "low"]), "role": draw.choice(_ROLES)}
            still_open.append(place | labels | {"issue": " ".join(draw.choices(words, k=30))})
        yield _push(review), still_open


def findings_files(work: Path, reviews: int) -> dict[str, Path]:
    files = {"saved findings": work / "findings.jsonl", "posted comments": work / "comments.jsonl"}
    with files["saved findings"].open("w") as saved, files["posted comments"].open("w") as posted:
        for case, findings in _findings(reviews):
            number, commit = case.split("@")
            saved.writelines(json.dumps({"case": case} | finding) + "\n" for finding in findings or [{}])
            for finding in findings:
                comment = {
                    "body": f"[{finding['role']}] **{finding['severity']}**\n\n{finding['issue']}",
                    "path": finding["file"],
                    "original_line": finding["line"],
                    "original_commit_id": commit,
                    "pull_request_url": f"https://api.github.com/repos/acme/shop/pulls/{number}",
                    "user": {"login": "review[bot]", "type": "Bot"},
                }
                posted.write(json.dumps(comment) + "\n")
    return files


def speed_with_findings(work: Path) -> None:
    """In CPU time. Agents of one call make the least log for each finding, so this is a hard case."""
    table(
        "Advice with findings", "reviews", "findings", "CPU time", "without", "ratio", "peak memory", "goal"
    )
    for reviews in (10_000, 100_000):
        log = single_calls(work / "pushes.jsonl", reviews * len(_ROLES), "parallel", _push)
        without = harness("advise", log, "--json", times=1).cpu_seconds
        for kind, file in findings_files(work, reviews).items():
            ours = harness("advise", log, "--findings", file, "--json", times=1)
            same("The reviews that the findings cover", ours.json["findings"]["reviews"], reviews)
            ratio = ours.cpu_seconds / without
            times = f"{ours.cpu_seconds:.1f} s", f"{without:.1f} s", f"{ratio:.2f}"
            row(f"{reviews:,}", kind, *times, f"{ours.megabytes:.0f} MB", verdict(ratio, most=2))
