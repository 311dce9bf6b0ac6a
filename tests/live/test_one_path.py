"""Money, keys and company networks, through both callers: `run` with an SDK, and the relay with a bot."""

import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import pytest
import trustme

from tests.relay.forwarded import call, forwarding
from tests.standins import StandIn
from tests.standins.errors import Response, error
from tests.support import a_diff, ledger_rows

SONNET, OPUS = "claude-sonnet-5-6", "claude-opus-5-6"  # at 2/10 and 4/20
USAGE = {"input_tokens": 20_000, "output_tokens": 1_000}
USAGE |= {"cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}


class Paid(NamedTuple):
    ends: list  # the ledger's records of the calls that ended
    said: str  # all that was shown, saved or passed to the bot
    audited: dict

    @property
    def costs(self):
        return [(usd := end["call"]["cost"].get("usd")) and Decimal(usd) for end in self.ends]

    @property
    def held(self):
        return sum(Decimal(end["held"]) for end in self.ends)


def with_run(cli, server, cap):
    model = SONNET if server.provider == "anthropic" else "gpt-5.4"
    flags = "--mode", "naive", "--roles", "tests", "--model", model, "--max-attempts", 1
    approval = "--approve-transmission", "--base-url", server.url, *(["--approve-cost", cap] if cap else [])
    ran = cli("run", "--diff", a_diff(20), *flags, *approval)
    return next(Path("runs").glob("*-run-*"), None), ran.said


def with_relay(cli, server, cap):
    folder = Path("runs/relayed")
    folder.mkdir(parents=True)
    with forwarding(server.url, cap, folder) as run, run.review() as (client, _):
        reply = client.post(**call("messages" if server.provider == "anthropic" else "chat"))
    return folder, f"{reply.headers.multi_items()} {reply.text}"


@pytest.fixture(params=[with_run, with_relay])
def pay(request, cli, monkeypatch):
    """Make one call."""

    def one_call(server, cap="20", variable=None):
        monkeypatch.setenv(variable or f"{server.provider.upper()}_API_KEY", server.key)
        folder, said = request.param(cli, server, cap)
        if folder is None:
            return Paid([], said, {})
        saved = "".join(file.read_text() for file in Path("runs").rglob("*.*") if file.is_file())
        ends = [row for row in ledger_rows(folder) if row["record"] == "end"]
        return Paid(ends, said + saved, cli("audit", folder / "ledger.jsonl", "--json").json)

    return one_call


def answer(model, usage=USAGE):
    content = [{"type": "text", "text": '{"findings": [], "verdict": "approve"}'}]
    body = {"type": "message", "model": model, "content": content, "stop_reason": "end_turn", "usage": usage}
    return Response(200, body)


ADVISOR = USAGE | {"type": "advisor_message", "model": OPUS}
DECLINED = USAGE | {"type": "message", "model": SONNET, "output_tokens": 100}
FALLBACK = USAGE | {"type": "fallback_message", "model": OPUS}


@pytest.mark.parametrize(
    ("reply", "cost"),
    [
        (answer(SONNET), "0.05"),
        (answer(f"{SONNET}-20261201"), "0.05"),
        (answer(OPUS), "0.1"),
        (answer("team-reviewer"), "0.05"),
        (answer(SONNET, USAGE | {"iterations": [ADVISOR, USAGE | {"type": "message"}]}), "0.15"),
        (answer(SONNET, USAGE | {"iterations": [DECLINED, FALLBACK]}), "0.141"),
    ],
)
def test_a_call_is_priced_as_the_model_that_answered(pay, reply, cost):
    with StandIn("anthropic", faults=[reply]) as server:
        paid = pay(server)
    assert [*paid.costs, paid.held, Decimal(paid.audited["total"])] == [Decimal(cost)] * 3
    other = {"0.1": OPUS, "0.141": OPUS}.get(cost) or ("team" in reply.body["model"] and "team-reviewer")
    assert paid.ends[0]["call"].get("answered_by", False) == other


def test_a_side_call_to_a_model_with_no_price_leaves_a_floor(pay):
    steps = [ADVISOR | {"model": "claude-unheard-of"}, USAGE | {"type": "message"}]
    with StandIn("anthropic", faults=[answer(SONNET, USAGE | {"iterations": steps})]) as server:
        paid = pay(server)
    assert (paid.costs, paid.audited["total"], paid.audited["low"]) == ([None], None, "0.05")


@pytest.mark.parametrize(
    ("provider", "fault", "free", "assumed"),
    [
        ("openai", "429", True, True),
        ("openai", "quota", True, True),
        ("openai", error("openai", 400, "No."), True, True),
        ("openai", "503", False, False),
        ("openai", "drop", False, False),
        ("anthropic", "429", True, False),
        ("anthropic", "529", True, False),
        ("anthropic", "html", False, False),
    ],
)
def test_a_call_that_was_turned_away_holds_none_of_the_cap_and_an_outage_all_it_might(
    pay, provider, fault, free, assumed
):
    with StandIn(provider, faults=[fault]) as server:
        paid = pay(server)
    assert (paid.costs, paid.held == 0) == ([0 if free else None], free)
    assert ("turned away 1 call" in json.dumps(paid.audited["notes"])) == assumed


def test_a_paid_model_is_not_sent_without_a_cap(pay):
    with StandIn("anthropic") as server:
        paid = pay(server, cap=None)
    assert (server.requests, "Add --approve-cost USD" in paid.said) == ([], True)


@pytest.mark.parametrize("spelling", ["sk/A1B2C3D4", "sk\\/A1B2C3D4", "sk\\u002fA1B2C3D4", "sk%2FA1B2C3D4"])
def test_a_key_that_the_provider_echoes_goes_nowhere(pay, spelling):
    body = f'{{"error": {{"type": "invalid_request_error", "message": "Bad key {spelling}."}}}}'
    with StandIn("anthropic", key="sk/A1B2C3D4", faults=[Response(400, body, {"x-key": spelling})]) as server:
        said = pay(server).said
    assert ("Bad key [key]." in said, "A1B2C3D4" in said) == (True, False)


def test_plain_http_goes_through_no_proxy(pay, monkeypatch):
    with StandIn("anthropic") as proxy, StandIn("anthropic") as server:
        for name in ("HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.origin)
        pay(server)
    assert (len(server.billed), proxy.requests) == (1, [])


def test_a_gateways_token_is_enough_and_its_headers_reach_it(pay, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: reviews\r\nX-Gateway-Key: Bearer G7H8J9K0L1\n")
    with StandIn("anthropic", faults=[error("anthropic", 400, "Unknown G7H8J9K0L1.")]) as server:
        said = pay(server, variable="ANTHROPIC_AUTH_TOKEN").said
    sent = server.requests[0].headers
    assert (sent["authorization"], "x-api-key" in sent) == (f"Bearer {server.key}", False)
    assert (sent["x-team"], sent["x-gateway-key"]) == ("reviews", "Bearer G7H8J9K0L1")
    assert ("Unknown [key]." in said, "G7H8J9K0L1" in said) == (True, False)


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def secure(authority, monkeypatch):
    """A server whose certificate only a company's own root vouches for."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("root.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "root.pem")
    with StandIn("anthropic", tls=context) as server:
        yield server


class Socks(socketserver.BaseRequestHandler):
    """SOCKS5 with no login, to a port on loopback."""

    def handle(self):
        self.request.recv(300)
        self.request.sendall(self.server.greeting)
        if not (asked := self.request.recv(300)):
            return
        self.server.ports.append(int.from_bytes(asked[-2:]))
        with socket.create_connection(("127.0.0.1", self.server.ports[-1])) as remote:
            self.request.sendall(b"\5\0\0\1" + bytes(6))
            other = {self.request: remote, remote: self.request}
            while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                other[source].sendall(data)


@contextmanager
def socks_proxy(monkeypatch, greeting=b"\5\0"):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks) as proxy:
        proxy.ports, proxy.greeting, proxy.daemon_threads = [], greeting, True
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{proxy.server_address[1]}")
        yield proxy
        proxy.shutdown()


def test_a_socks_proxy_and_a_companys_root_certificate_work(pay, secure, monkeypatch):
    with socks_proxy(monkeypatch) as proxy:
        paid = pay(secure)
    assert (paid.costs, proxy.ports) == ([secure.bill], [secure.http.server_address[1]])


def test_a_proxy_that_speaks_no_socks_is_named(pay, secure, monkeypatch):
    with socks_proxy(monkeypatch, b"HTTP/1.1 400 Bad Request\r\n\r\n"):
        paid = pay(secure)
    assert (paid.costs, "check ALL_PROXY" in paid.said) == ([0], True)


@pytest.mark.parametrize(
    ("variable", "value", "advice"),
    [
        ("SSL_CERT_FILE", "", "set SSL_CERT_FILE to a PEM file"),
        ("SSL_CERT_FILE", "missing.pem", "SSL_CERT_FILE names a file that cannot be read"),
        ("https_proxy", "socks4://me:hunter2hunter2@127.0.0.1:1", "https_proxy is no address of a proxy"),
        ("ANTHROPIC_CUSTOM_HEADERS", "hunter2hunter2", "ANTHROPIC_CUSTOM_HEADERS: line 1 is no header"),
    ],
)
def test_a_wrong_setting_is_named(pay, secure, monkeypatch, variable, value, advice):
    monkeypatch.setenv(variable, value)
    paid = pay(secure)
    assert (advice in paid.said, "hunter2" in paid.said, paid.held, secure.requests) == (True, False, 0, [])


def test_a_secret_in_the_diff_is_not_sent(cli, live, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "that thing")
    with StandIn("anthropic") as server:
        cli("run", "--diff", a_diff(3), "--mode", "naive", "--roles", "tests", *live(server))
    assert json.dumps(server.requests[0].body).count("the value of [secret] is") == 3


def test_a_model_that_costs_more_than_the_one_requested_raises_later_reservations(cli, live):
    # A Sonnet call reserves about $0.043, and Opus's answer costs about $0.083. After two, a third that was
    # reserved at Sonnet's rates would fit in $0.22, and then pass it.
    Path("short.yaml").write_text("assume: {review_output_tokens: 10}")
    flags = "--diff", a_diff(3), "--scenario", "short.yaml", "--mode", "naive", "--series", "warm", "--json"
    flags += "--max-output-tokens", 4000
    with StandIn("anthropic", serves={SONNET: OPUS}, output_tokens=4000) as server:
        ran = cli("run", *flags, *live(server, "0.22"))
    assert (len(server.billed), ran.json["results"][0]["stopped"]) == (2, "budget")
    assert f"{OPUS} answered 2 of the 2 calls to {SONNET}" in ran.json["notes"][0]
    repriced = cli("report", "--prices", "2027-01-02.1", "--json").json
    assert sum(Decimal(each["cost"]) for each in repriced["results"][0]["calls"]) == server.bill
