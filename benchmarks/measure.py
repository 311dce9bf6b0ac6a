"""Timing whole processes, and printing what was found as rows of a Markdown table."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"

# Started from a small process of its own, since a child's peak memory begins at its parent's.
_TIMER = """
import os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:])
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
_SAMPLE_SECONDS = 0.03
_FLOOR = 3  # the exit code of a result that is not whole


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float  # of the process and its workers
    megabytes: float  # their peak together; that of the largest where /proc is missing
    out: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def run(command: Sequence[object], env: Mapping[str, str], *, sampled: bool) -> Timed:
    """Only a `sampled` run counts its workers' memory, and that slows it a little."""
    timer = [sys.executable, "-S", "-c", _TIMER, *map(str, command)]
    with tempfile.TemporaryDirectory() as folder:
        out, err, together = Path(folder, ".out"), Path(folder, ".err"), 0.0
        with out.open("w") as said, err.open("w") as errors:
            process = subprocess.Popen(timer, cwd=folder, env=env, stdout=said, stderr=errors)
        while sampled and process.poll() is None:
            with suppress(OSError):  # one of them has just ended
                together = max(together, _megabytes_below(process.pid))
            time.sleep(_SAMPLE_SECONDS)
        if process.wait() not in (0, _FLOOR):
            raise RuntimeError(f"{command} ended with {process.returncode}:\n{err.read_text()[-2000:]}")
        seconds, cpu, largest = map(float, err.read_text().splitlines()[-1].split())
        largest /= 1e6 if sys.platform == "darwin" else 1e3
        return Timed(seconds, cpu, max(largest, together), out.read_text())


def _megabytes_below(parent: int) -> float:
    """Of all its descendants, with the pages that they share counted once."""
    total = 0.0
    for child in Path(f"/proc/{parent}/task/{parent}/children").read_text().split():
        sizes = re.findall(r"^Pss: +(\d+)", Path(f"/proc/{child}/smaps_rollup").read_text(), re.MULTILINE)
        total += sum(map(int, sizes)) / 1e3 + _megabytes_below(int(child))
    return total


def quickest(runs: Sequence[Timed]) -> Timed:
    """Other work on the machine only ever adds time."""
    return min(runs)._replace(megabytes=max(one.megabytes for one in runs))


def python(*arguments: object, times: int = 3) -> Timed:
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    return quickest([run([sys.executable, *arguments], env, sampled=not number) for number in range(times)])


def harness(*arguments: object, times: int = 3) -> Timed:
    return python("-m", "harness", *arguments, times=times)


def peer(*arguments: object, times: int = 1) -> Timed:
    return python("-m", "benchmarks.peers", *arguments, times=times)


def api(call: str) -> float:
    """Seconds for the first call in a process that has already imported the API."""
    timed = (
        f"import time; from harness.api import *; t = time.perf_counter(); {call}; print(time.perf_counter()"
        " - t)"
    )
    return min(float(python("-c", timed, times=1).out) for _ in range(2))


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def verdict(value: float, *, least: float | None = None, most: float | None = None) -> str:
    met = value >= least if least is not None else most is not None and value <= most
    return (
        f"{f'at least {least:g}' if least is not None else f'at most {most:g}'}: {'met' if met else 'MISSED'}"
    )


RACE = ("job", "harness", "peak memory", "peer", "peer's time", "times faster", "target")


def race(job: str, ours: Timed, name: str, theirs: Timed, least: float | None = None) -> None:
    ratio = theirs.seconds / ours.seconds
    goal = verdict(ratio, least=least) if least else ""
    row(
        job,
        f"{ours.seconds:.2f} s",
        f"{ours.megabytes:.0f} MB",
        name,
        f"{theirs.seconds:.2f} s",
        f"{ratio:.1f}",
        goal,
    )


def same(what: str, ours: object, theirs: object) -> None:
    if ours != theirs:
        raise SystemExit(f"{what}: harness gives {ours}, and the peer {theirs}.")
