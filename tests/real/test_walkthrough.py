"""The walk-through's commands run on the example bot against a mock server, and print what the page shows."""

import json
import os
import random
import re
import runpy
import shlex
import shutil
import string
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.quality.comments import comment
from tests.standins import Reply, StandIn
from tests.support import ROOT, commit, git, needs_ctok, not_printed

pytestmark = pytest.mark.live

OPUS = "claude-opus-5-6"
CHEAPER = "adversarial=off", "tests=claude-sonnet-5-6"
# Each role's defects: the line, the severity, and the words. The adversarial role repeats another's.
DEFECTS = {
    "security": [(10, "critical", "builds its query from unescaped input")],
    "correctness": [(30, "high", "charges twice when it is retried"), (50, "medium", "rounds cents away")],
    "adversarial": [(30, "high", "charges twice when it is retried")],
    "tests": [
        (70, "low", "has no test of an empty basket"),
        (90, "low", "has an assertion that cannot fail"),
    ],
}
FINDS = {"security": 0.9, "correctness": 0.9, "adversarial": 0.8, "tests": 0.9}  # the chance of each
OUTPUT_TOKENS = {"security": 1_200, "correctness": 1_500, "adversarial": 6_000, "tests": 4_500}
PULL_REQUESTS = 80
MONDAY = datetime(2026, 11, 30, 9, tzinfo=UTC)
STEP = re.compile(r"^\$ (harness .*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)


def model():
    """It reports each of a change's defects by chance, and differently each time that it is asked."""
    asked = Counter()

    def answer(call):
        (file,), role = (
            re.findall(r"\+\+\+ b/(\S+)", call.text),
            re.search(r"the (\w+) reviewer", call.text)[1],
        )
        asked[file, role] += 1
        findings = []
        for line, severity, words in DEFECTS[role]:
            if random.Random(f"{file} {line} {asked[file, role]}").random() < FINDS[role]:
                name = "".join(random.Random(f"{file} {line}").choices(string.ascii_lowercase, k=8))
                findings.append(
                    {"file": file, "line": line, "severity": severity, "issue": f"`{name}` {words}."}
                )
        size = round(OUTPUT_TOKENS[role] * random.Random(f"{file} {role}").uniform(0.7, 1.3))
        return Reply(text=json.dumps({"findings": findings}), output_tokens=size)

    return answer


def merged_pull_requests():
    """The first pushed commit of each."""
    draw, pushed = random.Random(0), []
    commit({"README.md": "A shop.\n"})
    for number in range(PULL_REQUESTS):
        lines = (f"total_{number}_{n} = price_of(order, line={n})\n" for n in range(draw.randrange(150, 900)))
        git("checkout", "-q", "--detach")
        commit({f"shop/part{number}.py": "".join(lines)}, at=3_600 * number)
        pushed.append(git("rev-parse", "HEAD").decode().strip())
        git("checkout", "-q", "main")
        git(
            "merge", "-q", "--no-ff", "-m", f"Merge pull request #{number + 1}", pushed[-1], at=3_600 * number
        )
    return pushed


def work(monkeypatch, pushed, days, *settings):
    """Eight pull requests a weekday, of which every second is pushed again. Returns the comments."""
    bot, comments = runpy.run_path("bot.py"), []
    for place, day in enumerate(day for day in days if day % 7 < 5):
        for slot in range(8):
            number = 8 * (place + days[0] // 7 * 5) + slot
            first = pushed[number % PULL_REQUESTS]
            diff = git("show", "--format=", first, folder=".").decode()
            for round_, sha in enumerate([first, first[::-1]][: 1 + slot % 2]):
                at = MONDAY + timedelta(days=day, minutes=60 * slot + 20 * round_)
                with monkeypatch.context() as patch:
                    patch.setenv("BOT_LOG", "calls.jsonl")
                    patch.setenv("REVIEW_ID", f"{number + 1}@{sha[:7]}")
                    patch.setattr("time.time", at.timestamp)
                    found = bot["review"](
                        OPUS, f"{at}\n{diff}", *settings
                    )  # so that none reads another's cache
                comments += [posted(finding, number + 1, sha, at) for finding in found]
    return comments


def posted(finding, number, sha, at):
    body = f"[{finding['role']}] **{finding['severity']}**: {finding['issue']}"
    return comment(
        body, number, sha, path=finding["file"], original_line=finding["line"], created_at=at.isoformat()
    )


@needs_ctok
def test_the_walk_through(cli, monkeypatch):
    pushed = merged_pull_requests()
    os.rename("repo", "shop")
    monkeypatch.chdir("shop")
    shutil.copy(ROOT / "examples/bot.py", "bot.py")
    Path("usual.diff").write_bytes(git("show", "--format=", pushed[0], folder="."))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    steps = STEP.findall((ROOT / "docs/walkthrough.md").read_text().replace("\\\n", ""))
    assert len(steps) >= 7
    with StandIn("anthropic", script=model()) as server:
        monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        Path("comments.json").write_text(json.dumps(work(monkeypatch, pushed, range(14))))
        for command, shown in steps:
            _, *words = shlex.split(command)
            if "--compare" in words:
                work(monkeypatch, pushed, range(14, 19), *CHEAPER)
            if "--approve-transmission" in words:
                words += ["--base-url", server.url, "--concurrency", 1]  # so that the draws keep their order
            ran = cli(*words)
            print(f"$ {command}\n{ran.out}")  # with -s, for the page
            assert ran.code == (2 if "FAILED" in shown else 0), ran.said
            assert not_printed(shown, ran) == []
    assert "Switch to cheaper" in Path("runs/compare.md").read_text()
    assert "<img" in Path("runs/compare.html").read_text()
