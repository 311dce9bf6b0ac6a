"""`capture` and `check` on five real bots, with the commands that the manual gives."""

import os
import re
import shutil
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from tests.support import ROOT, commit, git, write

pytestmark = pytest.mark.live

BOTS_PAGE, CHECK_PAGE = ((ROOT / "docs" / name).read_text() for name in ("bots.md", "check.md"))
CODE = "".join(f"def step_{n}(value):\n    return value + {n}\n\n\n" for n in range(150))
STAMP = 'echo "It is $(date +%T.%N)."'
# {bot} is the documented command. Codex is missing: it has no setting that stops a conversation from
# caching, and it gives each run a cache key of its own.
BROKEN = {
    "claude": ("DISABLE_PROMPT_CACHING=1 {bot}", "marker_missing"),
    "gemini": (f"for n in 1 2; do {STAMP} > ~/.gemini/GEMINI.md; {{bot}} < ../diff; done", "a timestamp"),
    "opencode": (f"for n in 1 2; do {STAMP} > AGENTS.md; {{bot}}; done", "a timestamp"),
    "pr-agent": (
        f"for n in 1 2; do PR_REVIEWER__EXTRA_INSTRUCTIONS=$({STAMP}) {{bot}} < ../diff; done",
        "a timestamp",
    ),
}
TURNS = {"claude": 3, "codex": 2, "gemini": 3, "opencode": 3, "pr-agent": 1}


@pytest.fixture
def shell(rig):
    """Runs a line in a repository that has a change, with `harness` on the path."""
    commit({"app.py": CODE, "lib.py": CODE, "other.py": CODE})
    git("checkout", "-q", "-b", "change")
    commit({"app.py": CODE.replace("+", "-"), "lib.py": CODE + "step_1(2)\n"}, at=60)
    write("diff", git("diff", "main"))
    write("bin/harness", f'#!/bin/sh\nexec "{sys.executable}" -m harness "$@"\n').chmod(0o755)
    rig.env["PATH"] += f":{Path('bin').resolve()}"
    return lambda line: rig.shell(line, cwd="repo")


def documented(bot):
    (line,) = re.findall(rf"^\$ (.*harness capture {bot}\.jsonl .*)", BOTS_PAGE, re.MULTILINE)
    return line


@pytest.mark.parametrize("bot", TURNS)
def test_it_has_a_cost_passes_alone_and_against_itself_and_fails_when_broken(cli, shell, bot):
    for name in ("base", "head"):
        ran = shell(documented(bot))
        assert (ran.code, "not allowed" in ran.out, "could not" in ran.out) == (0, False, False), ran.said
        shutil.move(f"repo/{bot}.jsonl", f"{name}.jsonl")
    alone = cli("check", "head.jsonl", "--json").json
    assert (alone["problems"], alone["later_turns_unseen"]) == ([], False)
    assert (Decimal(alone["cost"]) > 0, max(call["turn"] for call in alone["calls"])) == (True, TURNS[bot])
    assert all(call["cached_tokens"] for call in alone["calls"] if call["turn"] > 1)
    assert cli("check", "head.jsonl", "--baseline", "base.jsonl", "--max-increase", 0.01).code == 0

    if bot in BROKEN:
        script, cause = BROKEN[bot]
        write("broken.sh", script.format(bot=documented(bot).partition(" -- ")[2]))
        assert shell("harness capture ../broken.jsonl -- sh ../broken.sh").code == 0
        for baseline in ([], ["--baseline", "base.jsonl"]):
            ran = cli("check", "broken.jsonl", "--json", *baseline)
            named = [problem["looks_like"] or problem["cause"] for problem in ran.json["problems"]]
            assert (ran.code, cause in named) == (2, True)


def test_claude_codes_sub_agents_pass_with_its_telemetry_on(cli, rig, shell):
    del rig.env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    assert shell(documented("claude").replace(" -- ", " --call-tool Agent --call-tool Read -- ")).code == 0
    data = cli("check", "repo/claude.jsonl", "--json").json
    assert (data["ok"], [call["turn"] for call in data["calls"]].count(1)) == (True, 2)
    assert [loss["why"] for loss in data["tolerated"]] == ["Claude Code is built that way"]


PROJECT = """
[project]
name = "my-bot"
version = "1"
[tool.setuptools]
package-dir = {"" = "src"}
"""


def test_the_ci_recipe_fails_a_pull_request_that_changes_an_installed_bot(monkeypatch):
    """The bot is ours, and pip needs its registry, so this runs outside the rig."""
    steps = yaml.safe_load(re.search(r"```yaml\n(.*?)```", CHECK_PAGE, re.DOTALL)[1])["jobs"]["bill"]["steps"]
    assert steps[0]["with"]["ref"] == "${{ github.event.pull_request.base.sha }}"
    for step, style in zip(steps, ("cached", "system-only"), strict=False):
        files = {
            "pyproject.toml": PROJECT,
            "src/my_bot/agent.py": (ROOT / "tests/commands/capture/agent.py").read_text(),
            "src/my_bot/__main__.py": f"from my_bot.agent import *\nmain({style!r}, sys.argv[1])",
            "tests/usual.diff": "+++ b/app.py\n",
            "app.py": CODE,
        }
        commit(files)
        shutil.move("repo", step["with"]["path"])
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    _, capture, check = (step["run"] for step in steps if "run" in step)  # the first installs harness
    subprocess.run(["bash", "-ec", capture], check=True)
    checked = subprocess.run(["bash", "-ec", check], capture_output=True, text=True, check=False)
    assert (checked.returncode, "title=history_uncached" in checked.stdout) == (2, True)
