"""The rig keeps a bot in, and each real bot can review a change against our mock servers."""

import json
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.real import reviews
from tests.real.reviews import EMPTY_LIST, small_change
from tests.standins import StandIn

pytestmark = pytest.mark.live

LOOK_AROUND = """
import json, os
routes = open("/proc/self/net/route").readlines()[1:]
print(json.dumps([os.readlink("/proc/self/ns/net"), routes, dict(os.environ)]))
"""


@pytest.fixture
def outside():
    """A thread that was started before the rig, and so is not in its namespace."""
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        yield pool


def test_a_command_has_no_route_out_and_none_of_our_environment(outside, rig, monkeypatch):
    monkeypatch.setenv("A_USERS_SETTING", "private")
    namespace, routes, environment = rig.run(sys.executable, "-c", LOOK_AROUND).json
    assert (
        namespace == rig.namespace != str(outside.submit(Path("/proc/thread-self/ns/net").readlink).result())
    )
    assert routes == []
    assert "A_USERS_SETTING" not in environment
    assert environment["HOME"] == str(rig.home) != str(Path.home())
    with (
        outside.submit(socket.create_server, ("127.0.0.1", 0)).result() as ours,
        pytest.raises(ConnectionError),
    ):
        socket.create_connection(ours.getsockname())


def test_a_thread_outside_the_namespace_starts_nothing(outside, rig):
    with pytest.raises(RuntimeError, match="outside the rig's network namespace"):
        outside.submit(rig.run, "touch", "started").result()
    assert not Path("started").exists()


def test_pr_agent_reports_what_the_model_found(rig):
    small_change()
    with StandIn("openai", strict=False, script=lambda _: reviews.for_pr_agent([EMPTY_LIST])) as server:
        rig.point_at(server)
        settings = {"CONFIG__MODEL": "gpt-5.4", "CONFIG__FALLBACK_MODELS": "[]"}
        ran = rig.shell("pr-agent --diff-file change.diff --json-output found.json review", env=settings)
    assert Path("found.json").exists(), ran.said
    (found,) = json.loads(Path("found.json").read_text())["review"]["key_issues_to_review"]
    assert (found["issue_header"], len(server.billed)) == (EMPTY_LIST.title, 1)
