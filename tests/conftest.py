import json
import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from harness.cli.main import execute
from harness.prices.providers import providers

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"
_OWN_SETTINGS = ("OPENAI_", "ANTHROPIC_", "SSL_CERT_")


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def said(self):
        """Both streams, with the terminal's line wrapping undone."""
        return " ".join((self.out + self.err).split())


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a folder of its own, and none of the user's keys, redirections or certificates."""
    monkeypatch.chdir(tmp_path)
    keys = {provider.key_variable for provider in providers().values()}
    for name in list(os.environ):
        if name in keys or name.startswith(_OWN_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setattr("harness.live.engine._FIRST_PAUSE", 0.001)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public test data, ../shared, is absent")
    return SHARED


@pytest.fixture
def cli(capsys):
    def run(*arguments):
        code = execute([str(argument) for argument in arguments])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def live(monkeypatch):
    """The flags that approve a run against a stand-in, with its key exported."""

    def flags(server, cap="20"):
        paid = [] if server.provider == "local" or cap is None else ["--approve-cost", cap]
        if server.provider != "local":
            monkeypatch.setenv(providers()[server.provider].key_variable, server.key)
        return ["--provider", server.provider, "--base-url", server.url, "--approve-transmission", *paid]

    return flags


@pytest.fixture
def pauses(monkeypatch):
    """The waits that a run asks for, which are not sat through."""
    asked = []

    async def sleep(seconds):
        asked.append(seconds)

    monkeypatch.setattr("harness.live.engine.pause", sleep)
    return asked
