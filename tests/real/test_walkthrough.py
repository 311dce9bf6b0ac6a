"""The walk-through's commands run on the example bot against a mock server, and print what the page shows."""

import json
import os
import random
import re
import runpy
import shlex
import shutil
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.standins import Reply, StandIn
from tests.support import ROOT, commit, git, needs_ctok, not_printed

pytestmark = pytest.mark.live

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"
FINDS = {OPUS: 0.85, SONNET: 0.85, HAIKU: 0.35}  # each model's chance of reporting a defect
DEFECTS = {
    "security": ["The query is built from unescaped input", "Nothing checks who owns this order"],
    "tests": ["The refund branch has no test", "This assertion can never fail"],
    "performance": ["A database read happens inside the loop", "The whole table is loaded into memory"],
}
MONDAY = datetime(2026, 11, 30, 9, tzinfo=UTC)
STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)


def model():
    """It reports each of a change's defects by chance, and differently each time that it is asked."""
    asked = Counter()

    def answer(call):
        (file,), role = re.findall(r"\+\+\+ b/(\S+)", call.text), re.search(r"change for (\w+)", call.text)[1]
        asked[call.model, file, role] += 1
        draw = random.Random(f"{call.model} {file} {role} {asked[call.model, file, role]}")
        first = 40 * list(DEFECTS).index(role) + 10
        findings = [
            {"file": file, "line": first + 20 * number, "issue": issue}
            for number, issue in enumerate(DEFECTS[role])
            if draw.random() < FINDS[call.model]
        ]
        size = random.Random(f"{file} {role}").randrange(2_000, 6_000)
        return Reply(text=json.dumps({"findings": findings}), output_tokens=size)

    return answer


def history(changes):
    draw = random.Random(0)
    for number in range(changes + 1):
        lines = (f"total_{number}_{n} = price_of(order, line={n})\n" for n in range(draw.randrange(150, 900)))
        commit({f"shop/part_{number}.py": "".join(lines)}, at=3_600 * number)


def work(monkeypatch, server, name, days):
    """Twelve reviews a weekday. Each has its own line in the diff, so that none reads another's cache."""
    bot = runpy.run_path("bot.py")
    with monkeypatch.context() as patch:
        patch.setenv("BOT_LOG", "calls.jsonl")
        patch.setenv("ANTHROPIC_BASE_URL", server.url)
        for day in (day for day in days if day % 7 < 5):
            for number in range(12):
                at = (MONDAY + timedelta(days=day, minutes=40 * number)).timestamp()
                patch.setattr("time.time", lambda at=at: at)
                diff = git("show", "--format=", f"HEAD~{(12 * day + number) % 60}", folder=".").decode()
                bot["review"](name, f"{at}\n{diff}")


@needs_ctok
def test_the_walk_through(cli, monkeypatch):
    history(60)
    os.rename("repo", "shop")
    monkeypatch.chdir("shop")
    shutil.copy(ROOT / "examples/bot.py", "bot.py")
    Path("usual.diff").write_bytes(git("show", "--format=", folder="."))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    steps = STEP.findall((ROOT / "docs/walkthrough.md").read_text().replace("\\\n", ""))
    assert len(steps) >= 7
    with StandIn("anthropic", script=model()) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        work(monkeypatch, server, OPUS, range(14))
        for command, shown in steps:
            _, *words = shlex.split(command)
            if "--compare" in words:
                work(monkeypatch, server, SONNET, range(14, 17))
            if "--approve-transmission" in words:
                server.script = model()
                words += ["--base-url", server.url, "--concurrency", 1]  # so that the draws keep their order
            ran = cli(*words)
            print(f"$ {command}\n{ran.out}")  # with -s, for the page
            assert ran.code == (2 if "FAILED" in shown else 0), ran.said
            assert not_printed(shown, ran) == []
    assert f"Switch to {SONNET}" in Path("runs/compare.md").read_text()
    assert "<img" in Path("runs/compare.html").read_text()
