import json
import sys
import tempfile
from pathlib import Path

import pytest

from tests.standins import StandIn
from tests.support import commit, diff_text, write

BIG, SMALL = "claude-opus-5-6", "claude-sonnet-5-6"
BOT = f"{sys.executable} -S -E {Path(__file__).with_name('bot.py')}"
LEAK = {"file": "app.py", "line": 1, "issue": "The handle leaks when parsing fails."}
RACE = {"file": "app.py", "line": 9, "issue": "Two workers race for one counter."}


def bot(model="{model}", *flags):
    return " ".join([BOT, model, "{diff}", *flags])


def both_models(command=None):
    return "-L", "model", f"{BIG},{SMALL}", command or bot()


def history(changes):
    for number in range(changes + 1):
        commit({"app.py": f"value = {number}\n"}, at=number * 86_400)
    return "--repo", "repo"


def golden(cases):
    """Quicker than a repository, and with its labels no second run is needed."""
    for number in range(cases):
        write(f"set/c{number}/change.diff", diff_text(10 + number))
        labels = [
            {"file": f["file"], "line_start": f["line"], "line_end": f["line"], "note": f["issue"]}
            for f in (LEAK, RACE)
        ]
        write(f"set/c{number}/labels.json", json.dumps({"findings": labels}))
    return "--repo", "set"


@pytest.fixture
def server():
    """Its big model finds two things, and its small one the first of them."""
    with StandIn(
        "anthropic", script=lambda call: json.dumps([LEAK, RACE][: 1 + (call.model == BIG)])
    ) as mock:
        yield mock


@pytest.fixture
def approved(server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
    return lambda cap="20": (
        "--approve-transmission",
        "--approve-cost",
        cap,
        "--base-url",
        server.url,
        "--json",
    )


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The folder in which reviews are made."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder
