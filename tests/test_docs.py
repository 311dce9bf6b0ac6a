"""The manual's `sh` and `python` blocks run, in a small repository. `console` blocks are for live runs."""

import re
import shlex
import subprocess

import pytest

from tests.support import ROOT, commit, diff_text, not_printed

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(sh|python)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_offline_commands_run(cli, monkeypatch, page):
    for day in range(3):
        commit({f"{day}.txt": diff_text(100 + day)}, at=day * 86_400)
    monkeypatch.chdir("repo")
    for _, language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            names = {}
            exec(block, names)
            for test in (value for name, value in names.items() if name.startswith("test_")):
                test()
            continue
        # The shell prepares the files; the commands run in this process, which is much quicker.
        setup, *commands = re.split(r"(?m)^ *harness ", block)
        subprocess.run(["bash", "-ec", setup], check=True)
        for command in commands:
            ran = cli(*shlex.split(command, comments=True))
            assert ran.code == 0, (command, ran.err)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or f"# {anchor}\n" in re.sub(r"(?<=\w) ", "-", path.read_text().lower())


@pytest.mark.parametrize(
    "command", ["audit sample", "advise sample", "compare sample", "audit sample --compare 2026-12-14"]
)
def test_the_readme_shows_what_the_commands_print(cli, command):
    shown = (ROOT / "README.md").read_text().partition(f"$ harness {command}\n")[2].partition("```")[0]
    assert len(shown) > 300
    assert not_printed(shown, cli(*command.split())) == []
