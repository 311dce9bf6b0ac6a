"""The HTTP server: routes, keys, the request log and faults on the wire."""

import contextlib
import gzip
import json
import socket
import socketserver
import ssl
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.standins.answers import Answer, compose
from tests.standins.bill import RATES, cost
from tests.standins.cache import Cache, Tokens
from tests.standins.call import Call
from tests.standins.errors import FAILURES, Response, Stream, error
from tests.standins.replies import NANO_AIU_PER_USD, new_id, reply
from tests.standins.routes import BASE_PATHS, listing, route, token_count
from tests.standins.rules import COPILOT_CAP, objection
from tests.standins.streams import events

FLAWS = {"bad-json", "cut-off", "cut-prompt", "echo-key-200", "empty", "no-usage", "priority", "refusal"}
FAULTS = {*FAILURES, *FLAWS, "cut-stream", "trickle"}
TRICKLED_BYTES = 30
GATEWAYS = ("copilot", "openrouter")


@dataclass
class Request:
    path: str
    headers: dict
    body: object  # None if it was not JSON
    status: int | None = None  # None until answered, and for a dropped request
    call: Call | None = None  # None unless it asks a model for a reply
    # The rest is None unless it was billed.
    reply_id: str | None = None
    usage: dict | None = None  # as the reply gave it
    tokens: Tokens | None = None
    answer: Answer | None = None
    cost: Decimal | None = None  # None too for a model that has no rates


@dataclass(eq=False)
class StandIn:
    """One provider on a loopback port, for the length of a `with` block. Options may change meanwhile."""

    provider: str
    _: KW_ONLY
    key: str = "sk-standin-0123456789abcdef"
    strict: bool = True  # False lets in fields that shapes.py lacks, as real bots and tool turns need
    minimum: int | None = None  # None: the model's documented one
    block: int | None = None  # None: the model's documented one; breakpoints are always exact
    latency: float = 0
    clock: Callable = lambda: 0  # seconds; by default time stands still, and nothing expires
    caching: bool = True
    report_cache: bool = True
    miss_every: int | None = None
    output_tokens: int = 50  # includes reasoning; a smaller cap cuts the answer off
    answer: Callable | None = None  # from the request's body to the reply's text
    script: Callable | None = None  # from the `Call` to the reply's text, or to a `Reply`
    before_event: Callable = lambda number: None  # may wait, to pace a stream
    rates: dict = field(default_factory=RATES.copy)
    charge: float | Callable | None = None  # USD a call, or a function of the token counts by kind
    serve_tiers: bool = False  # or every call gets the standard tier, whatever it asks for
    strip_controls: bool = False
    workspace: str | None = None  # the key serves several, so a request must name this one
    faults: Sequence | Callable = ()  # for model calls: names, or whole responses
    redirect_to: str | None = None
    serves: dict = field(default_factory=dict)  # the model that answers for each that is asked for
    tls: ssl.SSLContext | None = None

    def __post_init__(self):
        self.requests = []
        self.calls_received = 0
        self.cache = Cache(self)
        self.lock = threading.Lock()
        self.stopping = threading.Event()

    def __enter__(self):
        self.stopping.clear()
        self.http = Server(self)
        self.origin = f"http{'s' if self.tls else ''}://127.0.0.1:{self.http.server_address[1]}"
        self.url = self.origin + BASE_PATHS[self.provider]
        self.thread = threading.Thread(target=self.accept, daemon=True)
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        # A last connection wakes the accepting thread at once, where shutdown() would wait for a poll.
        with socket.create_connection(self.http.server_address):
            self.thread.join()
        self.http.server_close()
        if self.http.crashes:
            raise self.http.crashes[0]

    @property
    def billed(self):
        """The requests that cost money, in order of arrival."""
        return [request for request in self.requests if request.tokens]

    @property
    def bill(self):
        if unpriced := {request.call.model for request in self.billed if request.cost is None}:
            raise LookupError(f"No rates for {sorted(unpriced)}. Add them to the server's `rates`.")
        return sum((request.cost for request in self.billed), Decimal(0))

    def accept(self):
        while not self.stopping.is_set():
            self.http.handle_request()

    def receive(self, request):
        """Log the request; return its index among the model calls, and its fault."""
        with self.lock:
            self.requests.append(request)
            if request.call is None:
                return None, None
            index, self.calls_received = self.calls_received, self.calls_received + 1
            if callable(self.faults):
                fault = self.faults(index, request.body)
            else:
                fault, *self.faults = self.faults or [None]
        if fault is not None and not isinstance(fault, Response | Stream) and fault not in FAULTS:
            raise ValueError(f"Unknown fault {fault!r}; choose from {sorted(FAULTS)}.")
        if fault == "redirect" and not self.redirect_to:
            raise ValueError("The redirect fault needs redirect_to.")
        return index, fault

    def serve(self, request):
        """Return the request's response, or None to hang up, and its fault."""
        purpose, api = route(self.provider, request.path)
        call = Call(self.provider, api, request.headers, request.body, request.path)
        if self.serves and purpose == "call":
            call = call.on_model(self.serves.get(call.model, call.model))
        if self.strip_controls:
            call = call.without_controls()
        if "upgrade" in request.headers:
            self.receive(request)
            return Response(426, "WebSockets are not served.", {"Content-Type": "text/plain"}), None
        request.call = call if purpose == "call" else None
        index, fault = self.receive(request)
        response = self.refuse(call) or self.respond(purpose, call, request, index, fault)
        if api == "gemini" and isinstance(response, Response) and isinstance(response.body, list):
            response = replace(
                response, body=response.body[0]
            )  # only its OpenAI form wraps an error in a list
        return response, fault

    def respond(self, purpose, call, request, index, fault):
        if purpose == "listing":
            return Response(200, listing(call, self.rates))
        if purpose == "count":
            return Response(
                200, token_count(replace(call, body=call.body.get("generateContentRequest", call.body)))
            )
        if problem := objection(call, self.strict):
            plain = Response(400, problem, {"Content-Type": "text/plain"})
            return plain if problem == COPILOT_CAP else error(self.provider, 400, problem)
        if isinstance(fault, Response | Stream):
            return fault
        if fault in FAILURES:
            self.stopping.wait(self.latency)
            return FAILURES[fault](call, self)
        with self.lock:
            upstream = self.cache.upstream(call, index)
            tokens, store = self.cache.look_up(call, upstream)
        self.stopping.wait(self.latency)
        answer = compose(call, fault, self)
        body = reply(call, answer, tokens, upstream, fault, self)
        # Stored before the reply leaves, or the client's next request could overtake the write.
        with self.lock:
            store()
        request.reply_id = body.get("id") or body["responseId"]
        request.usage = body.get("usage") or body.get("usageMetadata")
        request.cost = (
            gateway_charge(body) if self.provider in GATEWAYS else cost(call, tokens, answer, self.rates)
        )
        request.answer, request.tokens = answer, tokens
        headers = {"request-id" if self.provider == "anthropic" else "x-request-id": new_id("req_")}
        if not call.streamed:
            return None if fault == "cut-stream" else Response(200, body, headers)
        sent = events(call, body)
        return (
            Stream(sent[: len(sent) // 2], False, headers)
            if fault == "cut-stream"
            else Stream(sent, True, headers)
        )

    def refuse(self, call):
        if call.api is None:
            return error(self.provider, 404, f"No route for {call.path}")
        sent = call.headers.get("authorization", "").removeprefix("Bearer ")
        if call.api == "messages":
            sent = call.headers.get("x-api-key", sent)
        if call.api == "gemini":
            sent = (
                call.headers.get("x-goog-api-key") or parse_qs(urlsplit(call.path).query).get("key", [""])[0]
            )
        if sent != self.key and self.provider != "local":
            return error(self.provider, 401, f"Incorrect API key provided: {sent}")
        if self.workspace and call.headers.get("anthropic-workspace-id") != self.workspace:
            return error(self.provider, 400, "anthropic-workspace-id is required for this key")
        return None


def gateway_charge(body):
    if "copilot_usage" in body:
        return Decimal(body["copilot_usage"]["total_nano_aiu"]) / NANO_AIU_PER_USD
    return Decimal(str(body["usage"]["cost"])) if "usage" in body else None


class Server(ThreadingHTTPServer):
    # The default of 5 makes a wide fan-out wait a second for a TCP retransmission.
    request_queue_size = 256

    def __init__(self, standin):
        self.standin = standin
        self.connections = set()
        self.crashes = []
        super().__init__(("127.0.0.1", 0), Handler)

    def server_bind(self):
        # HTTPServer's own looks the host name up, which can take seconds.
        socketserver.TCPServer.server_bind(self)

    def process_request(self, request, client_address):
        if tls := self.standin.tls:
            request = tls.wrap_socket(request, server_side=True, do_handshake_on_connect=False)
        self.connections.add(request)
        super().process_request(request, client_address)

    def server_close(self):
        super().server_close()
        for connection in self.connections:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request, client_address):
        # A client may hang up. Anything else is a bug in the test, and must not pass for a dropped call.
        if not isinstance(sys.exception(), OSError):
            self.crashes.append(sys.exception())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        standin = self.server.standin
        try:
            body = json.loads(self.read_body())
        except ValueError:
            body = None
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        response, fault = standin.serve(request)
        if response is None:
            self.close_connection = True
            return
        request.status = response.status
        if isinstance(response, Stream):
            self.stream(response)
        else:
            self.send(response, TRICKLED_BYTES if fault == "trickle" else 0)

    def do_GET(self):
        self.do_POST()

    def read_body(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Transfer-Encoding") == "chunked":
            while size := int(self.rfile.readline(), 16):
                data += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        return gzip.decompress(data) if self.headers.get("Content-Encoding") == "gzip" else data

    def send_head(self, response, headers):
        self.send_response(response.status)
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()

    def send(self, response, slow_bytes):
        payload = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        self.send_head(response, {"Content-Type": "application/json", "Content-Length": len(payload)})
        for position in range(slow_bytes):
            self.wfile.write(payload[position : position + 1])
            self.server.standin.stopping.wait(0.1)
        self.wfile.write(payload[slow_bytes:])

    def stream(self, response):
        self.send_head(response, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for number, event in enumerate(map(str.encode, response.events)):
            self.server.standin.before_event(number)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
        if response.whole:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

    def log_message(self, *_):
        pass
