"""The audit of what a real bot wrote equals the mock server's bill, or is a floor that names the gap.

Each test audits the bot's output, then its own folder, untouched, then both, which must count no call twice.
"""

import contextlib
import json
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.real import agents, reviews
from tests.real.agents import scripted_model, task
from tests.real.reviews import EMPTY_LIST, small_change
from tests.standins import StandIn
from tests.support import write

pytestmark = pytest.mark.live

SONNET, HAIKU, SOL, FLASH = "claude-sonnet-5-6", "claude-haiku-5-5", "gpt-6.2-sol", "gemini-3.8-flash"
OPENCODE_MODEL = "claude-sonnet-4-6"
CLAUDE_FORMS = {
    "json": "--output-format json",
    "verbose-json": "--output-format json --verbose",
    "stream-json": "--output-format stream-json --verbose",
    "partial-messages": "--output-format stream-json --verbose --include-partial-messages",
}
STREAMED = CLAUDE_FORMS["stream-json"].split()


class Floor(NamedTuple):
    """Calls are missing that another file holds, or that failed: there is no total."""

    logged: list
    named: str  # on the screen


class Unlogged(NamedTuple):
    """The bot logs some calls nowhere, so a total can be only that of the rest."""

    logged: list
    named: str
    shows: bool = True  # whether the log shows that such a call was made


class Trial:
    """Runs bots on one change against one mock server, and holds audits to its bill."""

    def __init__(self, rig, cli, cleanup):
        self.rig, self.cli, self.cleanup = rig, cli, cleanup
        self.repo, self.outputs, self.errors = small_change(), [], []

    def serve(self, provider, steps, faults=(), **model):
        script = scripted_model(steps, self.repo, **model)
        self.server = self.cleanup.enter_context(
            StandIn(provider, strict=False, script=script, faults=faults)
        )
        self.rig.point_at(self.server)

    def run(self, *command, env=()):
        ran = self.rig.run(*command, cwd=self.repo, env=env)
        assert ran.code == 0, ran.said[-3000:]
        self.outputs.append(write(f"stdout-{len(self.outputs)}.json", ran.out))
        return [json.loads(line) for line in ran.out.splitlines() if line.startswith('{"')]

    def claude(self, *arguments):
        return self.run("claude", "-p", "--model", SONNET, *arguments)

    def codex(self, *arguments):
        return self.run(
            "codex", "exec", "-c", f'openai_base_url="{self.server.url}"', "-m", SOL, "--json", *arguments
        )

    def gemini(self, *arguments):
        return self.run("gemini", "--skip-trust", *arguments)

    def opencode(self, *arguments):
        command = "opencode", "run", "--format", "json", "-m", f"anthropic/{OPENCODE_MODEL}"
        return self.run(*command, *arguments, env={"ANTHROPIC_BASE_URL": f"{self.server.url}/v1"})

    def export(self, session):
        return write(
            f"exports/{session}.json", self.rig.run("opencode", "export", session, cwd=self.repo).out
        )

    @property
    def models(self):
        return [request.call.model for request in self.server.billed]

    def calls_to(self, model):
        return [request for request in self.server.billed if request.call.model == model]

    def audit(self, *arguments, gap=None, reviews=None):
        """Note each way in which the audit is wrong, so that one failure does not hide the next."""
        ran, screen = self.cli("audit", *arguments, "--json"), self.cli("audit", *arguments).said
        total, low, high = (ran.json[name] and Decimal(ran.json[name]) for name in ("total", "low", "high"))
        bill = self.server.bill
        logged = sum(request.cost for request in gap.logged) if gap else bill
        checks = {f"the floor is {logged}": low == logged}
        if reviews:
            checks[f"there are {reviews} reviews"] = ran.json["reviews"] == reviews
        if gap:
            assert logged < bill, "the bot no longer leaves this gap"
            checks[f"the screen says {gap.named!r}"] = gap.named in screen
        else:
            checks["the total is the bill, with exit 0"] = (total, ran.code) == (bill, 0)
        if isinstance(gap, Floor):
            checks["there is no total, with exit 3"] = (total, ran.code) == (None, 3)
            checks["the range holds the bill"] = high is None or high >= bill
        if isinstance(gap, Unlogged) and gap.shows:
            checks["the screen says 'Total of the logged calls'"] = "Total of the logged calls" in screen
            checks["`high` is not that total"] = high is None or high > logged
        if untrue := [claim for claim, holds in checks.items() if not holds]:
            names = " ".join(Path(argument).name for argument in arguments)
            self.errors.append(
                f"audit {names}: total {total}, low {low}, high {high}. Untrue: {'; '.join(untrue)}."
            )

    def audit_all(self, folder, **expected):
        for paths in self.outputs, [folder], [*self.outputs, folder]:
            self.audit(*paths, **expected)

    def verify(self):
        if self.errors:
            pytest.fail(
                "\n".join([f"The mock server billed {self.server.bill}.", *self.errors]), pytrace=False
            )


@pytest.fixture
def trial(rig, cli):
    with contextlib.ExitStack() as cleanup:
        yield Trial(rig, cli, cleanup)


@pytest.mark.parametrize("form", CLAUDE_FORMS)
def test_claude_code_with_a_sub_agents_sub_agent(trial, rig, form):
    trial.serve("anthropic", agents.claude_steps, faults=["529"])
    trial.claude(*CLAUDE_FORMS[form].split(), task(2))
    assert trial.models == [SONNET] * 2 + [HAIKU] * 5 + [SONNET]
    trial.audit_all(rig.home / ".claude", reviews=1)
    trial.verify()


def test_claude_code_with_a_sub_agent_in_the_background(trial, rig):
    trial.serve("anthropic", agents.claude_background_steps)
    trial.claude(*STREAMED, task(1))
    assert len(trial.calls_to(HAIKU)) == 2
    trial.audit_all(rig.home / ".claude", reviews=1)
    trial.verify()


def test_claude_codes_own_review_cached_for_an_hour(trial, rig):
    trial.serve("anthropic", agents.claude_steps, answer=reviews.for_claude([EMPTY_LIST]))
    rig.env["ENABLE_PROMPT_CACHING_1H"] = "1"
    (result,) = trial.claude("--output-format", "json", "/code-review main...HEAD")
    assert EMPTY_LIST.title in result["result"]
    assert trial.server.billed[0].tokens.long_write
    trial.audit_all(rig.home / ".claude", reviews=1)
    trial.verify()


def test_claude_code_compacted_resumed_and_forked(trial, rig):
    trial.serve("anthropic", agents.claude_steps)
    trial.claude(*STREAMED, task(1))
    assert any(row.get("subtype") == "compact_boundary" for row in trial.claude(*STREAMED, "-c", "/compact"))
    trial.claude(*STREAMED, "-c", task(0))
    trial.audit_all(rig.home / ".claude", reviews=1)
    # A fork's totals start from its parent's, and only the transcripts say whose fork it is.
    trial.claude(*STREAMED, "-c", "--fork-session", task(0))
    trial.audit(rig.home / ".claude")
    trial.audit(*trial.outputs, rig.home / ".claude")
    trial.verify()


@pytest.mark.parametrize("steps", [agents.codex_steps, agents.codex_forking_steps])
def test_codex_with_a_sub_agents_sub_agent(trial, rig, steps):
    trial.serve("openai", steps, faults=["500"])
    rows = trial.codex(task(2))
    threads = [request.headers["thread-id"] for request in trial.server.billed]
    assert len(set(threads)) == 3
    own = [request for request in trial.server.billed if request.headers["thread-id"] == rows[0]["thread_id"]]
    trial.audit(*trial.outputs, "--model", SOL, gap=Floor(own, "sub-agent"))
    trial.audit(rig.home / ".codex", reviews=1)
    trial.audit(*trial.outputs, rig.home / ".codex", "--model", SOL, reviews=1)
    trial.verify()


def test_codexs_own_review_whose_output_reports_no_tokens(trial, rig):
    trial.serve("openai", agents.codex_steps, answer=reviews.for_codex([EMPTY_LIST], trial.repo))
    assert f"[P1] {EMPTY_LIST.title}" in json.dumps(trial.codex("review", "--base", "main"))
    trial.audit(*trial.outputs, "--model", SOL, gap=Floor([], "zero"))
    trial.audit(rig.home / ".codex", reviews=1)
    trial.audit(*trial.outputs, rig.home / ".codex", "--model", SOL, reviews=1)
    trial.verify()


def test_codex_resumed_forked_and_compacted(trial, rig):
    trial.serve("openai", agents.codex_steps)
    thread = trial.codex(task(0))[0]["thread_id"]
    trial.codex("resume", thread, task(0))
    trial.audit(*trial.outputs, "--model", SOL, reviews=1)
    # The output shows neither that a thread is a fork nor that it was compacted. The session files show both.
    trial.codex("fork", thread, task(0))
    trial.server.script = scripted_model(agents.codex_steps, trial.repo, first_reply=20_000)
    trial.codex("-c", "model_auto_compact_token_limit=30000", task(0))
    assert any("compaction_trigger" in request.call.text for request in trial.server.billed)
    trial.audit(rig.home / ".codex")
    trial.audit(*trial.outputs, rig.home / ".codex", "--model", SOL)
    trial.verify()


@pytest.mark.parametrize("form", ["json", "stream-json"])
def test_gemini_cli_with_a_sub_agent(trial, rig, form):
    trial.serve("gemini", agents.gemini_steps)
    trial.gemini("-m", FLASH, "-o", form, "-p", task(1))
    assert sum("complete_task" in request.call.tools for request in trial.server.billed) == 2
    trial.audit_all(rig.home / ".gemini", reviews=1)
    trial.verify()


def test_gemini_cli_routed_and_resumed(trial, rig):
    trial.serve("gemini", agents.gemini_steps)
    trial.gemini("-o", "json", "-p", task(0))
    trial.gemini("-m", FLASH, "-o", "json", "--resume", "latest", "-p", task(0))
    assert trial.models == ["gemini-3.5-flash-lite", *[FLASH] * 4]
    trial.audit(*trial.outputs, reviews=1)
    trial.audit(rig.home / ".gemini", gap=Unlogged(trial.calls_to(FLASH), "router", shows=False), reviews=1)
    trial.audit(*trial.outputs, rig.home / ".gemini", reviews=1)
    trial.verify()


def test_opencodes_own_review_then_a_fork(trial):
    trial.serve("anthropic", agents.opencode_steps)
    root = trial.opencode("--command", "review", "main")[0]["sessionID"]
    calls = trial.calls_to(OPENCODE_MODEL)
    assert len(trial.calls_to(HAIKU)) == 1  # the title
    (child,) = {request.headers["x-opencode-session-id"] for request in calls} - {root}
    own = [request for request in calls if request.headers["x-opencode-session-id"] == root]
    trial.audit(*trial.outputs, "--model", OPENCODE_MODEL, gap=Floor(own, "sub-agent"))
    trial.audit(trial.export(root), gap=Floor(own, child))
    trial.export(child)
    trial.audit("exports", gap=Unlogged(calls, "title"), reviews=1)
    trial.audit(*trial.outputs, "exports", "--model", OPENCODE_MODEL, gap=Unlogged(calls, "title"), reviews=1)
    trial.export(trial.opencode("--session", root, "--fork", task(0))[0]["sessionID"])
    trial.audit("exports", gap=Unlogged(trial.calls_to(OPENCODE_MODEL), "title"))
    trial.verify()
