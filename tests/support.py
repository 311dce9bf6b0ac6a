"""Inputs that several test files build."""

import json
import os
import subprocess
import sys
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
needs_ctok = pytest.mark.skipif(find_spec("ctok") is None, reason="ctok needs Python 3.12")

# Dollars per million tokens: fresh 5, read 0.5, write 6.25, output 25.
TEST_BOOK = """
version: test
checked: 2999-01-01
models:
  plain:
    maker: anthropic
    tokenizer: o200k_base
    cache: {kind: breakpoint, minimum: 4096, long_lifetime_seconds: 3600}
    rates: {input: 5, read: 0.5, write: 6.25, write_long: 10, output: 25}
  tiered:
    rates: {input: 5, read: 0.5, write: 6.25, output: 25,
            above_tokens: 200000, above: {input: 10, read: 1, write: 12.5, output: 37.5}}
"""


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def jsonl(name, rows):
    return write(name, "".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))


def diff_text(lines, path="app.py"):
    """A new file of that many lines, about 44 characters each."""
    body = "".join(f"+the value of that thing is then {number:>4} again\n" for number in range(lines))
    return f"diff --git a/{path} b/{path}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{lines} @@\n{body}"


def a_diff(lines=150):
    return write("change.diff", diff_text(lines))


def calls(data, mode=None, series=None):
    results = [r for r in data["results"] if mode in (None, r["mode"]) and series in (None, r["series"])]
    return [call for result in results for call in result["calls"]]


def total(data, mode, series):
    return next(Decimal(r["total"]) for r in data["results"] if (r["mode"], r["series"]) == (mode, series))


def ledger_rows(folder):
    return [json.loads(line) for line in (Path(folder) / "ledger.jsonl").read_text().splitlines()]


def process(*arguments, **options):
    """The command as a process of its own."""
    command = [sys.executable, "-m", "harness", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, **pipes, **options)


def git(*arguments, at=0, folder="repo"):
    when = f"{1_700_000_000 + at} +0000"
    env = os.environ | {"GIT_AUTHOR_DATE": when, "GIT_COMMITTER_DATE": when, "GIT_CONFIG_GLOBAL": os.devnull}
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(
        ["git", "-C", folder, *identity, *arguments], env=env, check=True, capture_output=True
    ).stdout


def commit(files, at=0):
    if not Path("repo").exists():
        git("init", "-q", "-b", "main", "repo", folder=".")
    for name, text in files.items():
        write(f"repo/{name}", text)
    git("add", "-A")
    git("commit", "-q", "--allow-empty", "-m", "A change\n\n- with a bullet", at=at)


def not_printed(shown, ran):
    """The parts of a page's sample output that the command did not print, from its start and in that order.

    A line of dots separates them.
    """
    first, *parts = (" ".join(part.split()) for part in f"\n{shown}".split("\n...\n"))
    missing, rest = [first] * (not ran.said.startswith(first)), ran.said.removeprefix(first)
    for part in filter(None, parts):
        _, found, after = rest.partition(part)
        if found:
            rest = after
        else:
            missing.append(part)
    return missing
