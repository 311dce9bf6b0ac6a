"""`capture`. The mock server meets the real SDKs in this process, and the command meets small scripts."""

import json
import os
import resource
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Literal

import httpx2
import pydantic
import pytest
import yaml

from harness.api import capture, check
from harness.known_bots.find import bots_in
from harness.relay.answers import Script
from harness.relay.hosts import Allowed
from harness.relay.recording import Options, Recording
from harness.relay.schema_example import example
from harness.relay.server import serving
from harness.relay.setup_advice import TIKTOKEN_HOST, setup_advice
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
def recording(*allowed, call_tools=(), reads=False, quiet=0.001):
    kept = Recording(Options(Script(call_tools, reads), 50, quiet))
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


def test_no_key_or_token_of_a_body_is_saved_and_the_rest_is():
    def body(n):
        signed = f"https://files.example.invalid/a.png?X-Amz-Signature=SECRET{n}&e=SECRET"
        prose = (
            "Clone https://x-access-token:SECRETSECRET@git.example.invalid/a, see https://a.invalid/?page=2&"
            f"access_token=SECRETSECRET. Use SECRET-from-a-file, sk-ant-api03-{'SECRET' * 5} or"
            f" ghp_{'SECRET' * 6}."
        )
        image = {"type": "image", "source": {"type": "url", "url": signed}}
        schema = {
            "type": "object",
            "properties": {"api_key": {"type": "string"}, "headers": {"type": "object"}},
        }
        server = {"type": "url", "url": f"https://u:SECRET@mcp.example.invalid/s/{'SECRET' * 4}/mcp?k=SECRET"}
        return {
            "messages": [{"role": "user", "content": [{"type": "text", "text": prose}, image]}],
            "mcp_servers": [server | {"authorization_token": "SECRET"}],
            "tools": [{"type": "mcp", "headers": {"X-Own": "SECRET"}}, {"name": "a", "input_schema": schema}],
            "api_key": "SECRET",
            "litellm_params": {"aws_secret_access_key": "SECRET"},
            "prompt_cache_key": "review-7",
        }

    with recording() as (kept, address):
        for n in (1, 1, 2):
            httpx2.post(
                f"{address}/anthropic/v1/messages", json=body(n), headers={"x-api-key": "SECRET-from-a-file"}
            )
    first, same, other = (json.loads(row)["body"] for row in kept.rows)
    assert "SECRET" not in json.dumps([first, other])
    assert first == same != other  # or a cache would seem to hit where it does not
    assert (first["tools"][1], first["prompt_cache_key"]) == (body(1)["tools"][1], "review-7")
    assert all(
        text in json.dumps(first) for text in ("mcp.example.invalid/s/", "?page=2&", "git.example.invalid/a")
    )


def test_history_that_the_provider_keeps_is_saved_whole():
    tools = [{"type": "function", "name": "read_file", "parameters": tool("")["input_schema"]}]
    with recording(reads=True) as (kept, address):
        create = partial(openai_client(address).responses.create, model="gpt-5.4", tools=tools)
        reply = create(input=ASK[0]["content"] * 40)
        while (item := reply.output[0]).type == "function_call":
            result = {"type": "function_call_output", "call_id": item.call_id, "output": "a file"}
            reply = create(previous_response_id=reply.id, input=[result])
    result = check(write("r.jsonl", b"".join(kept.rows)))
    assert [(call.turn, call.usage.read > 0) for call in result.calls] == [(1, False), (2, True), (3, True)]
    assert result.cost > 0


def test_a_thread_is_saved_whole_too():
    with recording(reads=True) as (kept, address):
        body = {"model": "claude-sonnet-5-6", "max_tokens": 9, "tools": [tool("read_file")]}
        thread, messages = {"type": "create"}, ASK
        for _ in range(2):
            sent = body | {"thread": thread, "messages": messages}
            reply = httpx2.post(f"{address}/anthropic/v1/messages", json=sent).json()
            thread = {"type": "continue", "previous_message_id": reply["id"]}
            result = {"type": "tool_result", "tool_use_id": reply["content"][0]["id"], "content": "a file"}
            messages = [{"role": "user", "content": [result]}]
    roles = [[turn["role"] for turn in json.loads(row)["body"]["messages"]] for row in kept.rows]
    assert roles == [["user"], ["user", "assistant", "user"]]
    assert check(write("r.jsonl", b"".join(kept.rows))).cost > 0


def test_a_custom_tool_in_a_namespace_is_called_in_its_own_form():
    tools = [{"type": "namespace", "name": "functions", "tools": [{"type": "custom", "name": "exec"}]}]
    items = [{"type": "additional_tools", "role": "developer", "tools": tools}, *ASK]
    with recording(call_tools=("exec",)) as (_, address):
        *_, last = openai_client(address).responses.create(model="gpt-6.1-sol", input=items, stream=True)
    (item,) = last.response.output
    assert (item.type, item.name, item.namespace) == ("custom_tool_call", "exec", "functions")


def test_pr_agent_gets_a_review_in_its_own_format():
    system = {"role": "system", "content": "Give a YAML object equivalent to type $PRReview."}
    messages = [system, {"role": "user", "content": "The diff:\n## File: 'src/pay.py'\n"}]
    with recording() as (_, address):
        reply = openai_client(address).chat.completions.create(model="gpt-5.4", messages=messages)
    (issue,) = yaml.safe_load(reply.choices[0].message.content)["review"]["key_issues_to_review"]
    assert issue["relevant_file"] == "src/pay.py"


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

def ask(path="/chat/completions", model="gpt-5.4"):
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": "a"}]}).encode()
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
        (
            "ask(); attempt(ask, '/embeddings?key=secret')",
            [],
            1,
            "could not answer POST /openai/v1/embeddings.",
        ),
        ("ask()", ["--call-tool", "reed"], 1, "No request offered the tool reed"),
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


EARLIER = '{"api": "chat", "model": "m", "wave": 1, "body": {}}\n'


@pytest.mark.parametrize(
    ("line", "setting"),
    [
        ("codex exec review", "-c openai_base_url="),
        ("cd . && ./bin/gemini -p hi", "gemini-api-key"),
        ("python -m pr_agent.cli review", "no source file"),
        ("opencode run", "-m anthropic/MODEL"),
        ("claude hi", "needs -p"),
        (
            "my-bot --model claude-sonnet-5",
            "sh -c 'LLM_API_BASE=$OPENAI_BASE_URL LLM_API_KEY=$OPENAI_API_KEY",
        ),
    ],
)
def test_with_no_request_it_names_the_setting_that_the_bot_needs(cli, line, setting):
    ran = cli("capture", "r.jsonl", "--", "true", line)
    assert (ran.code, setting in ran.said) == (1, True)


def test_a_bot_that_is_refused_tiktokens_vocabulary_is_told_the_setting():
    refused = setup_advice([], ["example.invalid", TIKTOKEN_HOST], has_shell=True)
    assert "Set TIKTOKEN_CACHE_DIR" in refused
    assert "TIKTOKEN" not in setup_advice([], ["example.invalid"], has_shell=True)


def test_a_script_that_starts_a_known_bot_is_told_by_the_host_that_it_tried():
    assert [bot.name for bot in bots_in("./review.sh", ["chatgpt.com", "example.invalid"])] == ["Codex"]


def test_a_bot_that_never_returns_a_tool_result_is_not_sent_to_read_for_ever():
    body = {"model": "m", "messages": ASK, "tools": [tool("read_file")]}
    with recording(reads=True) as (kept, address), httpx2.Client() as http:
        while http.post(f"{address}/anthropic/v1/messages", json=body).json()["stop_reason"] == "tool_use":
            pass
    assert (len(kept.rows), kept.full.is_set()) == (26, False)


def test_a_bot_that_waits_for_its_own_provider_is_not_waited_for(cli, monkeypatch, other_host):
    host, _ = other_host
    monkeypatch.setattr("harness.commands.capture.job._PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr("harness.relay.setup_advice.serves_models", lambda name: name == "127.0.0.1")
    ran = captured(cli, f"attempt(urllib.request.urlopen, 'http://{host}/v1'); time.sleep(60)")
    assert (ran.code, f"It tried to reach {host} directly" in ran.said) == (1, True)


def test_the_file_is_private_and_replaces_only_an_earlier_capture(cli):
    write("r.jsonl", EARLIER).chmod(0o644)
    assert captured(cli, "ask()").code == 0
    assert (Path("r.jsonl").stat().st_mode & 0o777, "gpt-5.4" in Path("r.jsonl").read_text()) == (0o600, True)
    for text in ("print('my bot')", EARLIER + '{"usage": {}}'):
        write("r.jsonl", text)
        ran = captured(cli, "open('ran', 'w'); ask()")
        assert (ran.code, "is not an earlier capture" in ran.said) == (1, True)
        assert (Path("r.jsonl").read_text(), Path("ran").exists()) == (text, False)


def test_a_full_disk_leaves_the_earlier_capture_and_no_other_file(cli):
    write("r.jsonl", EARLIER)
    command = bot("ask()")
    with files_of_at_most(20):
        ran = cli("capture", "r.jsonl", "--overlap-ms", 1, "--", *command)
    assert (ran.code, "cannot be written" in ran.said) == (1, True)
    assert (Path("r.jsonl").read_text(), sorted(os.listdir())) == (EARLIER, ["bot.py", "r.jsonl"])


def test_init_leaves_no_file_on_a_full_disk(cli):
    with files_of_at_most(0):
        ran = cli("init")
    assert (ran.code, "cannot be written" in ran.said, os.listdir()) == (1, True, [])


@contextmanager
def files_of_at_most(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_the_same_prompt_to_another_model_points_to_the_answer_flag(cli):
    ran = captured(cli, "ask(model='gpt-6.1-sol'); time.sleep(0.01); ask(model='gpt-6-luna')")
    assert (ran.code, "probably because it could not parse the made-up reply" in ran.said) == (0, True)
    assert "--answer FILE" in ran.said


def test_no_request_is_an_error_and_leaves_the_file_alone(cli):
    write("r.jsonl", EARLIER)
    ran = captured(cli, "attempt(urllib.request.urlopen, 'https://example.invalid/v1/messages')")
    assert (ran.code, Path("r.jsonl").read_text()) == (1, EARLIER)
    assert "It was not allowed to reach example.invalid." in ran.said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["r.jsonl"], "Give the bot's command"),
        (["r.jsonl", "--", "./absent"], "./absent cannot be run"),
        (["absent/r.jsonl", "--", "true"], "cannot be written"),
        (["r.jsonl", "--max-requests", 0, "--", "true"], "--max-requests must be from 1"),
        (["r.jsonl", "--allow-host", "https://example.invalid/a", "--", "true"], "a host's name alone"),
        (["r.jsonl", "--call-tool", "none", "--call-tool", "read", "--", "true"], "cannot go with another"),
    ],
)
def test_bad_input(cli, arguments, said):
    ran = cli("capture", *arguments)
    assert (ran.code, said in ran.said) == (1, True)
