"""The server, the bot's environment and its process, whatever answers the requests."""

import gzip
import os
import signal
import sys
import threading

import httpx2
import pytest

from harness.api import HarnessError
from harness.relay.environment import DUMMY_KEY, environment
from harness.relay.exchange import Response
from harness.relay.hosts import Allowed
from harness.relay.process import run_bot
from harness.relay.server import serving
from tests.support import process

NOWHERE = Allowed([])


def echo(request):
    said = f"{request.method} {request.path} {request.query} {request.headers['X-KEY']} ".encode()
    return Response(201, "text/plain", said + request.body, [("request-id", "7")])


@pytest.mark.parametrize(
    ("body", "encoding"), [(b"hello", {}), (gzip.compress(b"hello", mtime=0), {"content-encoding": "gzip"})]
)
def test_the_responder_gets_the_whole_request_and_decides_the_reply(body, encoding):
    with serving(echo, NOWHERE) as relay:
        reply = httpx2.post(
            f"{relay.address}/a%3Ab?beta=true", content=body, headers={"x-key": "k"} | encoding
        )
    assert (reply.status_code, reply.headers["request-id"]) == (201, "7")
    assert reply.text == "POST /a%3Ab beta=true k hello"


@pytest.mark.parametrize(
    ("body", "why"),
    [
        pytest.param(gzip.compress(b"hello" * 99)[:-9], "cannot be decompressed", id="cut"),
        pytest.param(gzip.compress(bytes(1_000_000), 1) * 33, "over the limit of 32 MB", id="large"),
    ],
)
def test_a_compressed_body_that_is_cut_or_too_large_is_refused(body, why):
    with serving(echo, NOWHERE) as relay:
        reply = httpx2.post(relay.address, content=body, headers={"content-encoding": "gzip"})
    (listed,) = relay.unreadable
    assert (reply.status_code, why in listed) == (400, True)


def test_a_websocket_is_told_to_use_http():
    with serving(echo, NOWHERE) as relay:
        reply = httpx2.get(f"{relay.address}/openai/v1/responses", headers={"Upgrade": "WebSocket"})
    assert (reply.status_code, list(relay.websockets)) == (426, ["/openai/v1/responses"])


def test_a_stream_reaches_the_bot_as_it_comes_and_is_closed_when_the_bot_hangs_up():
    heard, closed = threading.Event(), threading.Event()

    def chunks():
        try:
            yield b"first"
            heard.wait(10)
            while True:
                yield b"more"
        finally:
            closed.set()

    with serving(lambda _: Response(200, "text/event-stream", chunks()), NOWHERE) as relay:
        with httpx2.stream("POST", relay.address) as reply:
            assert next(reply.iter_bytes()) == b"first"
        heard.set()
        assert closed.wait(10)


@pytest.mark.parametrize(
    "host",
    [
        *("api.anthropic.com", "API.OpenAI.com.:443", "eu.api.openai.com", "mtls-us.api.openai.com"),
        *("bedrock-runtime.us-east-1.amazonaws.com", "bedrock-mantle.eu-west-1.api.aws"),
        *("aws-external-anthropic.us-west-2.api.aws", "claude.googleapis.com", "eu.openrouter.ai"),
        *("us-east5-aiplatform.googleapis.com", "aiplatform.eu.rep.googleapis.com", "shop.openai.azure.us"),
        *("shop.services.ai.azure.com", "westus.api.cognitive.microsoft.com", "us-east-1.api.x.ai"),
    ],
)
def test_a_providers_host_cannot_be_allowed(host):
    with pytest.raises(HarnessError, match="serves models"):
        Allowed([host])


def test_other_hosts_of_the_same_companies_can_be():
    hosts = ["dev.azure.com", "storage.googleapis.com", "s3.amazonaws.com", "api.github.com", "shop.ghe.com"]
    assert sorted(Allowed(hosts).names) == sorted(hosts)


def seen(variables, *allowed):
    given = environment(variables, "http://127.0.0.1:1", Allowed(allowed), key="ours")
    return {name: given.get(name) for name in variables}


def test_every_providers_key_is_replaced_and_other_settings_are_not():
    keys = [
        *("ANTHROPIC_AWS_API_KEY", "ANTHROPIC_IDENTITY_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_KEY"),
        *("ANTHROPIC__KEY", "openai.key", "GOOGLE_GENAI_ACCESS_TOKEN", "AZURE_CLIENT_SECRET", "HF_TOKEN"),
        *("BEDROCK_MANTLE_API_KEY", "TOGETHERAI_API_KEY", "COPILOT_GITHUB_TOKEN", "AWS_SESSION_TOKEN"),
    ]
    assert set(seen(dict.fromkeys(keys, "real"), "api.github.com").values()) == {"ours"}
    assert seen({"REVIEWER": "sk-ant-api03-" + "x" * 30}) == {"REVIEWER": "ours"}
    others = dict.fromkeys(("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "AWS_REGION", "LINEAR_API_KEY", "PATH"), "5")
    assert seen(others | {"ANTHROPIC_AUTH_TOKEN": ""}) == others | {"ANTHROPIC_AUTH_TOKEN": ""}
    logins = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_WEB_IDENTITY_TOKEN_FILE", "OPENAI_CUSTOM_HEADERS")
    assert set(seen(dict.fromkeys(logins, "real")).values()) == {None}
    assert seen({"OPENAI__API_BASE": "real"}) == {"OPENAI__API_BASE": "http://127.0.0.1:1/openai/v1"}
    assert environment({}, "", NOWHERE)["CODEX_API_KEY"] == DUMMY_KEY


GITHUB = {"GITHUB_TOKEN": "a", "GH_TOKEN": "a", "GITHUB__USER_TOKEN": "a", "BOT": "ghs_" + "x" * 36}
GITLAB = {"CI_JOB_TOKEN": "a", "GITLAB__PERSONAL_ACCESS_TOKEN": "a"}
AZURE = {"SYSTEM_ACCESSTOKEN": "a", "AZURE_DEVOPS_EXT_PAT": "a"}


@pytest.mark.parametrize(
    ("allowed", "kept"),
    [
        ([], {}),
        (["packages.example"], {}),
        (["api.github.com"], GITHUB),
        (["code.shop.example:8443"], GITLAB),
        (["dev.azure.com", "gitlab.com"], AZURE | GITLAB),
    ],
)
def test_a_forges_token_is_a_dummy_unless_that_forge_is_allowed(allowed, kept):
    tokens = GITHUB | GITLAB | AZURE | {"BITBUCKET_APP_PASSWORD": "a", "GITEA_TOKEN": "a"}
    settings = {"CI_SERVER_URL": "https://code.shop.example:8443", "GITHUB_SHA": "abc"}
    assert seen(tokens | settings, *allowed) == dict.fromkeys(tokens, DUMMY_KEY) | kept | settings


def test_a_bot_runs_where_it_is_told_and_on_any_thread(tmp_path):
    ended = []
    with open("out", "wb") as out:
        options = {"env": {"A": "1"}, "seconds": 9, "stop": threading.Event(), "cwd": tmp_path.parent}
        command = ["/bin/sh", "-c", "echo $A; pwd; exit 4"]
        thread = threading.Thread(target=lambda: ended.append(run_bot(command, stdout=out, **options)))
        thread.start()
        thread.join()
    assert (ended, (tmp_path / "out").read_text().split()) == ([4], ["1", str(tmp_path.parent)])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_the_bot_too(number):
    os.mkfifo("held")
    bot = "held = open('held', 'w'); import os, time; os.fork(); time.sleep(60)"
    as_usual = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731 (the tests may run under nohup)
    with process("capture", "r.jsonl", "--", sys.executable, "-Sc", bot, preexec_fn=as_usual) as harness:
        with open("held") as pipe:
            harness.send_signal(number)
            assert pipe.read() == ""  # it ends only when no process holds the other end
        assert harness.wait() == 130
