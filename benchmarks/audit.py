"""`audit` beside its peers. SESSIONS may list real homes of Claude Code or Codex, as PATH lists folders."""

import json
import os
import platform
import shutil
import subprocess
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import inputs, team_logs
from benchmarks.measure import (
    RACE,
    ROOT,
    SHARED,
    Timed,
    harness,
    peer,
    python,
    quickest,
    race,
    row,
    run,
    same,
    table,
    verdict,
)

CCUSAGE = "@ccusage/ccusage-linux-x64@20.0.24"
GIGABYTE, MILLION = 10**9, 10**6
AGENTS = {"claude": "Claude Code", "codex": "Codex"}


def audit(work: Path) -> None:
    transcripts(work)
    formats(work)
    readers(work)
    replies(work)
    scale(work)


def transcripts(work: Path) -> None:
    columns = "harness", "ccusage", "times faster", "target", "memory", "ccusage's"
    table("Audit of agents' sessions", "input", *columns)
    if sys.platform != "linux" or platform.machine() != "x86_64" or not shutil.which("npm"):
        print("Not measured: ccusage's binary needs npm, and Linux on x86-64.")
        return
    subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", work, CCUSAGE], check=True)
    binary = work / "node_modules" / CCUSAGE.rpartition("@")[0] / "bin/ccusage"
    binary.chmod(0o755)
    for folder in filter(None, os.environ.get("SESSIONS", "").split(os.pathsep)):
        agent = "claude" if Path(folder, "projects").is_dir() else "codex"
        size = sum(file.stat().st_size for file in Path(folder).rglob("*.jsonl"))
        least = 0.3 if agent == "codex" else 1.6 if size > GIGABYTE / 2 else 0.75
        _beside_ccusage(f"Real, {AGENTS[agent]}, {size / 1e6:,.0f} MB", binary, agent, Path(folder), least)
    made = work / "made"
    for name, agent, make, least in (
        ("1 GB, a call in 10 KB", "claude", partial(inputs.transcripts, made, GIGABYTE), 1),
        ("the same in one file", "claude", partial(inputs.transcripts, made, GIGABYTE, one_file=True), 1),
        ("400 MB, a call in 4 KB", "claude", partial(inputs.transcripts, made, 4 * 10**8, dense=True), 0.6),
        ("200 MB, a call in 8 KB", "codex", partial(team_logs.rollouts, made, 2 * 10**8), 0.3),
    ):
        data, totals = _beside_ccusage(f"Generated, {AGENTS[agent]}, {name}", binary, agent, make(), least)
        same("The output", data["tokens"]["output"], totals["outputTokens"])
        same(
            "The total",
            round(float(data["total"]), 2),
            round(totals.get("totalCost") or totals["costUSD"], 2),
        )
        shutil.rmtree(made)


def _beside_ccusage(name: str, binary: Path, agent: str, home: Path, least: float) -> tuple[Any, Any]:
    logs = home / ("projects" if agent == "claude" else "sessions")
    commands = (
        [sys.executable, "-m", "harness", "audit", logs, "--json"],
        [binary, agent, "monthly", "-O", "--json"],
    )
    env = {"HOME": str(binary.parent), "PYTHONPATH": str(ROOT)}
    env |= {"CLAUDE_CONFIG_DIR": str(home), "CODEX_HOME": str(home)}
    # In turn, so that noise hits both.
    runs = [[run(command, env, sampled=not number) for command in commands] for number in range(8)]
    ours, theirs = map(quickest, zip(*runs, strict=True))
    ratio = theirs.seconds / ours.seconds
    times = f"{ours.seconds:.2f} s", f"{theirs.seconds:.2f} s", f"{ratio:.2f}", verdict(ratio, least=least)
    row(name, *times, f"{ours.megabytes:.0f} MB", f"{theirs.megabytes:.0f} MB")
    return ours.json, theirs.json["totals"]


def formats(work: Path) -> None:
    columns = "harness", "its CPU", "peak memory", "bare loop", "its CPU", "ratio", "target"
    table("Audit of a million rows, against a loop that only parses them", "input", *columns)
    log = team_logs.table(work / "calls.csv", MILLION)
    ours = harness("audit", log, *(f"--field={pair}" for pair in team_logs.CSV_FIELDS.split()), "--json")
    theirs = peer("csv_loop", log, times=3)
    same("Tokens", sum(ours.json["tokens"].values()), int(theirs.out))
    _beside_loop("A mapped CSV, by CPU", ours, "csv", theirs, ours.cpu_seconds / theirs.cpu_seconds, 5)
    log = team_logs.spans(work / "spans.jsonl", MILLION)
    ours, theirs = harness("audit", log, "--json"), peer("json_loop", log, times=3)
    _beside_loop("OpenTelemetry spans, by time", ours, "json.loads", theirs, ours.seconds / theirs.seconds, 3)


def _beside_loop(name: str, ours: Timed, loop: str, theirs: Timed, ratio: float, most: float) -> None:
    own = f"{ours.seconds:.1f} s", f"{ours.cpu_seconds:.1f} s", f"{ours.megabytes:.0f} MB"
    row(name, *own, loop, f"{theirs.cpu_seconds:.1f} s", f"{ratio:.1f}", verdict(ratio, most=most))


def scale(work: Path) -> None:
    table(
        "Audit of a large team's month", "calls", "reviews", "time", "peak memory", "with --calls", "target"
    )
    for calls in (MILLION, 10 * MILLION):
        folder = team_logs.replies(work / f"{calls}", calls)
        ours = harness("audit", folder, "--json", times=1)
        same("Calls", ours.json["calls"], calls)
        rows = harness("audit", folder, "--calls", work / "calls.csv.gz", times=1)
        peak = max(ours.megabytes, rows.megabytes)
        times = f"{ours.seconds:.1f} s", f"{peak:,.0f} MB", f"{rows.seconds:.1f} s"
        row(f"{calls:,}", f"{ours.json['reviews']:,}", *times, verdict(peak, most=4_000))
        shutil.rmtree(folder)


def readers(work: Path) -> None:
    if not SHARED.is_dir():
        return
    table(
        "Audit of 50 MB in each format",
        "sample, repeated with new ids",
        "records",
        "time",
        "MB/s",
        "MB/s of CPU",
        "target",
        "peak memory",
    )
    for name, expected in json.loads((SHARED / "logs/expected.json").read_text()).items():
        log, copies = inputs.repeated(SHARED / "logs" / name, work / "repeated.jsonl", 50_000_000)
        ours = harness("audit", log, *expected.get("args", ()), "--json", times=2)
        same(name, Decimal(ours.json["total"]), copies * Decimal(expected["total"]))
        by_cpu = 50 / ours.cpu_seconds
        speed = (
            f"{ours.seconds:.2f} s",
            f"{50 / ours.seconds:.0f}",
            f"{by_cpu:.0f}",
            verdict(by_cpu, least=15),
        )
        row(name.partition(".")[0], f"{ours.json['records']:,}", *speed, f"{ours.megabytes:.0f} MB")


def replies(work: Path) -> None:
    table("Audit of 200,000 Messages replies", *RACE)
    log = inputs.replies(work / "replies.log", 200_000)
    ours = harness("audit", log, "--json", times=5)
    for name in ("genai_prices", "litellm"):
        theirs = peer(name, log)
        same(
            f"The total of {name}",
            round(Decimal(ours.json["total"]), 4),
            round(Decimal(theirs.out.split()[-1]), 4),
        )
        race("audit", ours, name.replace("_", "-"), theirs, 10)
    flags = (
        "--target-id",
        "anthropic/direct",
        "--on-date",
        "2027-01-02",
        "--allow-unreconciled",
        "--format",
        "json",
    )
    race(
        "audit",
        ours,
        "cacheeconomics analyze",
        python("-m", "cacheeconomics", "analyze", log, *flags, times=1),
        10,
    )
    race("audit", ours, "a loop over its price function, input only", peer("cacheeconomics_prices", log))
    race("audit", ours, "a bare json.loads loop", peer("json_loop", log, times=5), 0.5)
