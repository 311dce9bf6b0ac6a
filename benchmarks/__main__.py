"""`python -m benchmarks [GROUP...]`, of commands, forecast, turns, audit, advise, check, live, compare,
matching, reading and verdicts."""

import compileall
import json
import os
import platform
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.advise import advise
from benchmarks.audit import audit
from benchmarks.check import check
from benchmarks.compare import compare
from benchmarks.matching import matching
from benchmarks.measure import (
    RACE,
    ROOT,
    SHARED,
    api,
    harness,
    peer,
    python,
    race,
    row,
    same,
    table,
    verdict,
)
from benchmarks.reading import reading
from benchmarks.verdicts import verdicts


def _timed(
    unit: float, size: str, arguments: list[object], call: str | None, most: float | None = None
) -> None:
    ours = harness(*arguments, times=7 if most else 2)
    ratio, inside = ours.seconds / unit, f"{api(call):.2f} s" if call else ""
    goal = verdict(ratio, most=most) if most else ""
    row(
        arguments[0],
        size,
        f"{ours.seconds:.2f} s",
        f"{ratio:.2f}",
        f"{ours.megabytes:.0f} MB",
        inside,
        goal,
    )


def commands(work: Path) -> None:
    unit = python("-c", "import openai", times=7).seconds
    table(
        f"Each command, against {unit:.2f} s for importing openai",
        "command",
        "input",
        "process",
        "ratio",
        "peak memory",
        "Python API",
        "target",
    )

    timed = partial(_timed, unit)
    timed("", ["--help"], None, 0.3)
    timed("", ["prices"], "prices()", 0.3)
    timed("the default", ["run"], "run()", 2.5)
    for size in (5_000, 50_000, 500_000):
        diff, sent = inputs.one_diff(work / f"{size}.diff", size), work / f"{size}.jsonl"
        harness("run", "--diff", diff, "--mode", "cache", "--dump-requests", sent, times=1)
        timed(f"{size // 1000} KB diff", ["run", "--diff", diff], f"run(diff={str(diff)!r})")
        timed(
            f"five requests of {size // 1000} KB",
            ["check", sent],
            f"check({str(sent)!r})",
            2.5 if size == 50_000 else None,
        )
    for rows in (10, 10_000, 100_000):
        log = inputs.replies(work / f"{rows}.log", rows)
        timed(f"{rows:,} rows", ["audit", log], f"audit([{str(log)!r}])", 0.4 if rows == 10 else None)
    for changes in (50, 500, 5000):
        log = inputs.history(work / f"{changes}.history", changes, changes * 10_000)
        timed(
            f"{changes:,} changes of 10 KB",
            ["forecast", log, "--last", changes],
            f"forecast({str(log)!r}, last={changes})",
        )
    timed("100 points", ["sweep"], "sweep()")
    wide = ["reviewers=1:26", "diff_tokens=100:100000:50"]
    timed("1,300 points", ["sweep", "--vary", wide[0], "--vary", wide[1]], f"sweep({wide})")
    timed("simulated", ["calibrate"], "calibrate()")
    timed("12 cases, simulated", ["bench"], "bench()")
    if SHARED.is_dir():
        timed("45 cases, simulated", ["bench", SHARED / "reviews"], f"bench({str(SHARED / 'reviews')!r})")
    for repeat in (1, 10):
        folder = harness("run", "--repeat", repeat, "--out", work, "--json", times=1).json["run_dir"]
        timed(f"{34 * repeat} calls", ["report", folder], f"report({folder!r})")


def forecast(work: Path) -> None:
    table("Forecast", *RACE)
    claude = {"500 changes, 5 MB, Claude": inputs.history(work / "small.history", 500, 5_000_000)}
    if SHARED.is_dir():
        claude["flask-500, Claude"] = SHARED / "histories/flask-500.log.xz"
        os.environ.setdefault("TIKTOKEN_CACHE_DIR", str(SHARED / "tiktoken"))
    for job, log in claude.items() if sys.version_info >= (3, 12) else ():
        theirs = peer("ctok_loop", log)
        same(
            job,
            harness("forecast", log, "--no-default-excludes", "--json", times=1).json["diff_tokens"],
            int(theirs.out),
        )
        race(job, harness("forecast", log), "ctok", theirs, 4)
    log = inputs.history(work / "large.history", 1000, 100_000_000)
    ours, theirs = (
        harness("forecast", log, "--last", 1000, "--model", "gpt-5.4", "--json"),
        peer("tiktoken_loop", log),
    )
    same("OpenAI tokens", ours.json["diff_tokens"] + ours.json["excluded"]["tokens"], int(theirs.out))
    race("1,000 changes, 100 MB, OpenAI", ours, "tiktoken", theirs, 2)

    table("Forecast at scale", "measure", "value", "target")
    small, large = (
        harness("forecast", inputs.traffic(work / f"{n}.csv", n), "--last", n, times=1)
        for n in (10_000, 100_000)
    )
    growth = large.seconds / small.seconds
    row(
        "100,000 planned changes against 10,000",
        f"{large.seconds:.1f} s / {small.seconds:.1f} s = {growth:.1f}",
        verdict(growth, most=11),
    )
    row("peak memory for 100,000", f"{large.megabytes:.0f} MB", verdict(large.megabytes, most=500))
    each, theirs_each = _simulated_call(), float(peer("genai_price_once").out)
    share = each / theirs_each
    row(
        "one simulated call against genai-prices pricing one",
        f"{each * 1e6:.1f} us / {theirs_each * 1e6:.0f} us = {share:.3f}",
        verdict(share, most=0.1),
    )


def _simulated_call() -> float:
    """Seconds on one core, with every size distinct so that no result is reused."""
    from harness.bot.modes import Design
    from harness.commands.forecast.traffic import Arrival, trace
    from harness.core.change import Change
    from harness.fit.load import Bot, load

    pipeline = load(Bot()).setup().whole
    arrivals = [Arrival(n * 600, pipeline, Change(str(n), (1000 + n,))) for n in range(5000)]
    calls = {"naive": 5, "cache": 5, "librarian": 6, "combined": 1}
    began = time.perf_counter()
    for mode in calls:
        trace(Design(mode, "warm"), {}, arrivals, each=True)
    return (time.perf_counter() - began) / (len(arrivals) * sum(calls.values()))


def turns(work: Path) -> None:
    table("A forecast with 40 turns against one with 1", "input", "1 turn", "40 turns", "ratio", "target")
    for count in (1, 40):
        (work / f"{count}.yaml").write_text(f"assume: {{turns: {count}, tokens_per_turn: 3000}}")
    jobs = {
        "500 changes, 5 MB": [inputs.history(work / "small.history", 500, 5_000_000)],
        "10,000 planned changes": [inputs.traffic(work / "plan.csv", 10_000), "--last", 10_000],
    }
    jobs["the same, on gpt-5.4"] = [*jobs["10,000 planned changes"], "--model", "gpt-5.4"]
    for job, flags in jobs.items():
        one, forty = (
            harness("forecast", *flags, "--scenario", work / f"{n}.yaml", times=2).seconds for n in (1, 40)
        )
        row(job, f"{one:.2f} s", f"{forty:.2f} s", f"{forty / one:.2f}", verdict(forty / one, most=2))


def live(work: Path) -> None:
    from tests.standins import StandIn

    table("Live, on a loopback server with 1 s of latency", *RACE)
    with StandIn("openai", latency=1) as server:
        os.environ["OPENAI_API_KEY"] = server.key
        flags = "--model", "gpt-4o", "--base-url", server.url, "--approve-transmission", "--approve-cost", 5
        ours = harness("run", "--mode", "naive,cache,librarian", "--series", "warm", *flags, times=2)
        sent = work / "sent.jsonl"
        sent.write_text("".join(json.dumps(request.body) + "\n" for request in server.requests[:16]))
        theirs = peer("calls_in_turn", server.url, server.key, sent)
    same("Calls", len(server.requests), 3 * 16)
    race("three modes' warm series", ours, "the same 16 calls in turn", theirs, 2)


if __name__ == "__main__":
    every = (commands, forecast, turns, audit, advise, check, live, compare, matching, reading, verdicts)
    groups = {group.__name__: group for group in every}
    print(f"Python {platform.python_version()} on {os.cpu_count()} {platform.machine()} cores")
    compileall.compile_dir(ROOT / "harness", quiet=1)  # as an installer would
    for name in sys.argv[1:] or groups:
        with tempfile.TemporaryDirectory() as folder:
            groups[name](Path(folder))
