"""`capture`. The recorder meets the real SDKs in this process, and the command meets small scripts."""

import json
import os
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal

import httpx2
import pydantic
import pytest

from harness.api import capture, check
from harness.relay.hosts import Allowed
from harness.relay.recording import Options, Recording
from harness.relay.schema_example import example
from harness.relay.server import serving
from tests.support import diff_text, write


class Finding(pydantic.BaseModel):
    file: str
    line: int = pydantic.Field(ge=1)
    severity: Literal["high", "low"]
    confidence: float = pydantic.Field(gt=0, le=100)
    note: str | None


class Review(pydantic.BaseModel):
    findings: list[Finding]


class Awkward(pydantic.BaseModel):
    open_share: float = pydantic.Field(gt=0, lt=1)
    negative: int = pydantic.Field(lt=0)
    fives: int = pydantic.Field(ge=7, multiple_of=5)
    long: str = pydantic.Field(min_length=50)
    short: str = pydantic.Field(max_length=3)
    three: list[bool] = pydantic.Field(min_length=3)
    pair: tuple[int, str]
    link: pydantic.AnyUrl
    when: pydantic.AwareDatetime
    counts: dict[str, int]
    children: list["Awkward"]
    parent: "Awkward | None"


@pytest.mark.parametrize("model", [Review, Awkward])
def test_an_example_fits_its_schema(model):
    assert model.model_validate_json(json.dumps(example(model.model_json_schema())), strict=True)


@contextmanager
def recording(*allowed, call_tools=(), quiet=0.001):
    kept = Recording(Options(call_tools, None, 50, quiet))
    with serving(kept.respond, Allowed(allowed)) as relay:
        kept.refused = relay.refused_hosts
        yield kept, relay.address


ASK = [{"role": "user", "content": diff_text(3, "src/pay.py")}]


def through_messages(address, stream):
    import anthropic

    api = anthropic.Anthropic(base_url=f"{address}/anthropic", api_key="k").messages
    options = {"model": "claude-sonnet-5", "max_tokens": 99, "messages": ASK, "output_format": Review}
    if not stream:
        return api.parse(**options).parsed_output
    with api.stream(**options) as events:
        return events.get_final_message().parsed_output


def openai_client(address):
    import openai

    return openai.OpenAI(base_url=f"{address}/openai/v1", api_key="k")


def through_chat(address, stream):
    api = openai_client(address).chat.completions
    options = {"model": "gpt-5.4", "messages": ASK, "response_format": Review}
    if not stream:
        return api.parse(**options).choices[0].message.parsed
    with api.stream(**options) as events:
        return events.get_final_completion().choices[0].message.parsed


def through_responses(address, stream):
    api, options = openai_client(address).responses, {"model": "gpt-5.4", "input": ASK, "text_format": Review}
    if not stream:
        return api.parse(**options).output_parsed
    with api.stream(**options) as events:
        return events.get_final_response().output_parsed


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ask", [through_messages, through_chat, through_responses])
def test_each_sdk_gets_one_finding_in_the_diff(ask, stream):
    with recording() as (kept, address):
        (finding,) = ask(address, stream).findings
    assert (finding.file, finding.severity, finding.confidence) == ("src/pay.py", "high", 100)
    (row,) = map(json.loads, kept.rows)
    assert (row["api"], bool(row["body"].get("stream"))) == (ask.__name__.removeprefix("through_"), stream)


def test_each_sdk_can_list_the_models_and_ask_about_one():
    import anthropic

    with recording() as (kept, address):
        claude = anthropic.Anthropic(base_url=f"{address}/anthropic", api_key="k")
        for models in (claude.models, openai_client(address).models):
            assert {"claude-sonnet-5", "gpt-5.4"} <= {model.id for model in models.list()}
            assert models.retrieve("our/own").id == "our/own"
    assert (kept.rows, kept.unanswered) == ([], {})


def tool(name):
    return {"name": name, "input_schema": {"type": "object", "properties": {"path": {"type": "string"}}}}


CALLED = [
    *ASK,
    {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "read", "input": {}}]},
]


@pytest.mark.parametrize(
    ("asked", "more", "called"),
    [
        ((), {}, None),
        ((), {"tool_choice": {"type": "any"}}, None),
        ((), {"tool_choice": {"type": "tool", "name": "post"}}, "post"),
        ((), {"tools": [tool("post"), tool("final_result")]}, "final_result"),
        (("read",), {}, "read"),
        (("read",), {"messages": CALLED}, None),
        (("read", "read"), {"messages": CALLED}, "read"),
        (("read",), {"tool_choice": {"type": "none"}}, None),
        (("read",), {"tools": [tool("post")]}, None),
    ],
)
def test_it_calls_no_tool_unasked(asked, more, called):
    body = {"model": "m", "messages": ASK, "tools": [tool("post"), tool("read")]} | more
    with recording(call_tools=asked) as (_, address):
        (block,) = httpx2.post(f"{address}/anthropic/v1/messages", json=body).json()["content"]
    assert (block.get("name"), block.get("input")) == (called, called and {"path": "src/pay.py"})


@pytest.mark.parametrize(
    ("path", "body", "saved"),
    [
        (
            "/gemini/v1beta/models/gemini-3.8-flash:generateContent?key=secret",
            {"contents": [{"parts": [{"text": "a"}]}]},
            {"api": "gemini", "model": "gemini-3.8-flash"},
        ),
        (
            "/bedrock/model/us.anthropic.claude-haiku-4-5-20251001-v1%3A0/converse",
            {"messages": [{"role": "user", "content": [{"text": "a"}]}]},
            {
                "api": "converse",
                "model": "us.anthropic.claude-haiku-4-5-20251001-v1:0",
                "provider": "bedrock",
            },
        ),
        (
            "/azure/openai/deployments/gpt-5.4/chat/completions?api-version=1",
            {"messages": ASK},
            {"api": "chat", "model": "gpt-5.4", "provider": "azure"},
        ),
    ],
)
def test_it_saves_the_body_and_the_model_from_the_url_and_no_header(path, body, saved):
    with recording() as (kept, address):
        chunked = iter([json.dumps(body)[:9].encode(), json.dumps(body)[9:].encode()])
        assert httpx2.post(address + path, content=chunked, headers={"x-api-key": "secret"}).is_success
    assert list(map(json.loads, kept.rows)) == [saved | {"wave": 1, "body": body}]
    assert check(write("r.jsonl", kept.rows[0])).cost > 0


def test_a_tool_servers_token_is_not_saved():
    servers = [{"type": "url", "url": "https://example.invalid", "authorization_token": "secret"}]
    with recording() as (kept, address):
        httpx2.post(f"{address}/anthropic/v1/messages", json={"messages": ASK, "mcp_servers": servers})
    assert (b"example.invalid" in kept.rows[0], b"secret" in kept.rows[0]) == (True, False)


def test_requests_that_do_not_wait_for_each_other_are_one_wave():
    with recording(quiet=0.3) as (kept, address), httpx2.Client() as http, ThreadPoolExecutor(3) as pool:

        def post(_):
            return http.post(f"{address}/openai/v1/chat/completions", json={"messages": ASK})

        post(0)
        list(pool.map(post, range(3)))
    assert [json.loads(row)["wave"] for row in kept.rows] == [1, 2, 2, 2]


@pytest.fixture
def other_host():
    """A server on loopback that stands for a code host. It lists the requests that reach it."""
    reached = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reached.append(f"{self.command} {self.path}")
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"a diff")

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", reached
        server.shutdown()


def tunnel(address, target, request=b""):
    with socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2]))) as connection:
        connection.sendall(f"CONNECT {target} HTTP/1.1\r\n\r\n".encode())
        if b" 200 " not in (opening := connection.recv(999)):
            return opening
        connection.sendall(request)
        return connection.makefile("rb").read()


def test_another_host_is_refused_and_named(other_host):
    host, reached = other_host
    with recording() as (kept, address), httpx2.Client(proxy=address) as http:
        assert http.get(f"http://{host}/diff").status_code == 403
        assert http.post(f"http://{host}/v1/chat/completions", json={"messages": ASK}).status_code == 403
        assert b" 403 " in tunnel(address, "example.invalid:443")
    assert (list(kept.refused), reached, kept.rows) == ([host, "example.invalid"], [], [])


def test_an_allowed_host_can_be_read_and_a_plain_post_to_it_is_still_refused(other_host):
    host, reached = other_host
    with recording(host) as (_, address), httpx2.Client(proxy=address) as http:
        assert http.get(f"http://{host}/diff?n=1").text == "a diff"
        assert http.post(f"http://{host}/comments", json={}).status_code == 403
        assert tunnel(address, host, b"GET /tunnelled HTTP/1.0\r\n\r\n").endswith(b"a diff")
    assert reached == ["GET /diff?n=1", "GET /tunnelled"]


def test_a_tunnel_to_the_recorder_itself_is_served():
    request = b"POST /anthropic/v1/messages/count_tokens HTTP/1.0\r\nContent-Length: 8\r\n\r\n12345678"
    with recording() as (kept, address):
        assert b'"input_tokens": 2' in tunnel(address, address.removeprefix("http://"), request)
    assert kept.rows == []


BOT = """
import json, os, sys, time, urllib.request

def ask(path="/chat/completions"):
    body = json.dumps({"model": "gpt-5.4", "messages": [{"role": "user", "content": "a"}]}).encode()
    with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + path, body) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]

def attempt(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        pass
"""


def bot(script):
    return [sys.executable, "-S", str(write("bot.py", BOT + script))]


def captured(cli, script, *flags):
    return cli("capture", "r.jsonl", "--overlap-ms", 1, *flags, "--", *bot(script))


def test_the_bot_has_no_real_key_and_no_way_round_the_proxy(cli, monkeypatch, other_host):
    host, reached = other_host
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AWS_SECRET_ACCESS_KEY", "GROQ_API_KEY"):
        monkeypatch.setenv(name, "real-secret")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    script = f"""
ask()
json.dump(dict(os.environ), open("seen.json", "w"))
attempt(urllib.request.urlopen, "http://{host}/comments", b"made up")
"""
    ran = captured(cli, script, "--json")
    assert (ran.code, ran.json["requests"], ran.json["refused_hosts"], reached) == (0, 1, [host], [])
    assert "real-secret" not in json.loads(Path("seen.json").read_text()).values()
    assert "ignores the base-URL and proxy variables is not stopped" in ran.json["notes"][-1]
    assert cli("check", "r.jsonl").code == 0


def test_free_text_is_the_users_own():
    result = capture("r.jsonl", bot("assert ask() == '<ok/>'"), answer=write("a.txt", "<ok/>"), overlap_ms=1)
    assert (result.complete, result.models) == (True, ["gpt-5.4"])


@pytest.mark.parametrize(
    ("script", "flags", "requests", "said"),
    [
        ("ask(); sys.exit(4)", [], 1, "failed with status 4"),
        ("while True: attempt(ask)", ["--max-requests", 3], 3, "stopped at the limit on requests"),
        ("ask(); attempt(ask, '/embeddings?key=secret')", [], 1, "Not answered: POST /openai/v1/embeddings."),
        ("ask()", ["--call-tool", "reed"], 1, "No request let it call reed"),
    ],
)
def test_an_incomplete_capture_keeps_what_it_has_and_says_so(cli, script, flags, requests, said):
    ran = captured(cli, script, *flags)
    assert (ran.code, "INCOMPLETE" in ran.said, said in ran.said) == (3, True, True)
    assert len(Path("r.jsonl").read_text().splitlines()) == requests


def test_the_deadline_ends_the_command_and_its_children(cli):
    os.mkfifo("held")
    reader = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    ran = captured(cli, "held = open('held', 'w'); os.fork(); time.sleep(60)", "--timeout-ms", 700)
    assert (ran.code, "stopped at its deadline" in ran.said) == (1, True)
    os.set_blocking(reader, True)
    with open(reader) as pipe:
        assert pipe.read() == ""  # it ends only when no process holds the other end


def test_no_request_is_an_error_and_leaves_the_file_alone(cli):
    write("r.jsonl", "earlier")
    ran = captured(cli, "attempt(urllib.request.urlopen, 'https://example.invalid/v1/messages')")
    assert (ran.code, Path("r.jsonl").read_text()) == (1, "earlier")
    assert "sent the recorder no model request. Refused: example.invalid." in ran.said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["r.jsonl"], "Give the bot's command"),
        (["r.jsonl", "--", "./absent"], "./absent cannot be run"),
        (["absent/r.jsonl", "--", "true"], "cannot be written"),
        (["r.jsonl", "--max-requests", 0, "--", "true"], "--max-requests must be from 1"),
        (["r.jsonl", "--allow-host", "https://example.invalid/a", "--", "true"], "a host's name alone"),
    ],
)
def test_bad_input(cli, arguments, said):
    ran = cli("capture", *arguments)
    assert (ran.code, said in ran.said) == (1, True)
