"""The loopback server that a bot talks to.

It is a provider for the requests addressed to it, and a proxy that refuses all others. What a provider's
request is answered with is the responder's business.
"""

import io
import select
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from harness.core import limits
from harness.relay.exchange import BotRequest, Responder, Response, refusal
from harness.relay.hosts import Allowed
from harness.relay.routes import route

_LOOPBACK = "127.0.0.1"
_CONNECT_SECONDS = 30
_CHUNK = 1 << 16
_NOT_PASSED_ON = (
    "connection",
    "proxy-connection",
    "proxy-authorization",
    "content-length",
    "content-encoding",
    "transfer-encoding",
)
_TOO_LARGE = f"a body is over the limit of {limits.LINE_CHARACTERS // limits.MB} MB"


@dataclass(frozen=True)
class Relay:
    """A running server, and what it has turned away without asking the responder, each once and in order."""

    address: str
    refused_hosts: dict[str, None] = field(default_factory=dict)
    unreadable: dict[str, None] = field(default_factory=dict)  # each request's method, and what was wrong
    websockets: dict[str, None] = field(default_factory=dict)  # their paths


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024  # a bot's whole fan-out arrives at once

    def __init__(self, respond: Responder, allowed: Allowed) -> None:
        super().__init__((_LOOPBACK, 0), _Handler)
        self.respond, self.allowed = respond, allowed
        self.relay = Relay(f"http://{_LOOPBACK}:{self.server_port}")

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a bot may hang up when it likes
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle_any(self) -> None:
        try:
            host, port = self._destination()
            data = self._decompressed(self._body())
        except ValueError as error:
            self.close_connection = True
            self.server.relay.unreadable[f"{self.command} ({error})"] = None
            self._send(refusal(400, str(error)))
            return
        own = (host, port) == (_LOOPBACK, self.server.server_port)
        if own and self.command == "CONNECT":
            # Node tunnels even plain HTTP; its requests follow on this socket.
            self._open_tunnel()
            self.close_connection = False
        elif own:
            self._send(self._answer(data))
        elif self.server.allowed(host, port) and self._may_pass():
            self._pass_on(host, port, data)
        else:
            name = host if port in (80, 443) else f"{host}:{port}"
            self.server.relay.refused_hosts[name] = None
            self._send(refusal(403, f"{self.command} to {name} is refused"))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_CONNECT = handle_any

    def _may_pass(self) -> bool:
        """A model call never does, since a gateway on this machine may pay for it outside the cap."""
        if self.command in ("CONNECT", "GET", "HEAD"):
            return True
        asked = route(BotRequest(self.command, urlsplit(self.path).path, "", self.headers, b""))
        return self.server.allowed.may_post and asked is None

    def _answer(self, data: bytes) -> Response:
        url = urlsplit(self.path)
        if self.headers.get("Upgrade", "").lower() == "websocket":
            self.server.relay.websockets[url.path] = None
            return refusal(426, "WebSockets are not served")  # at this status, Codex turns to HTTP at once
        return self.server.respond(BotRequest(self.command, url.path, url.query, self.headers, data))

    def _destination(self) -> tuple[str, int]:
        if self.path.startswith("/"):
            return _LOOPBACK, self.server.server_port
        url = urlsplit(f"//{self.path}" if self.command == "CONNECT" else self.path)
        return url.hostname or "", url.port or (80 if url.scheme == "http" else 443)

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self._read(int(self.headers.get("Content-Length", 0)), 0)
        data = bytearray()
        while size := int(self.rfile.readline(_CHUNK).partition(b";")[0], 16):
            data += self._read(size, len(data))
            self.rfile.readline(_CHUNK)
        self.rfile.readline(_CHUNK)
        return bytes(data)

    def _read(self, size: int, so_far: int) -> bytes:
        if not 0 <= size <= limits.LINE_CHARACTERS - so_far:
            raise ValueError(_TOO_LARGE)
        return self.rfile.read(size)

    def _decompressed(self, data: bytes) -> bytes:
        if not self.headers.get("Content-Encoding"):
            return data
        from xopen import xopen

        try:
            with xopen(io.BytesIO(data), "rb", threads=0) as file:
                data = file.read(limits.LINE_CHARACTERS + 1)
        except Exception as error:  # each compression library has errors of its own
            raise ValueError("its body cannot be decompressed") from error
        if len(data) > limits.LINE_CHARACTERS:
            raise ValueError(_TOO_LARGE)
        return data

    def _send(self, response: Response) -> None:
        if isinstance(response.body, bytes):
            self._send_head(response, "Content-Length", str(len(response.body)))
            if self.command != "HEAD":
                self.wfile.write(response.body)
            return
        with closing(response.body) as chunks:
            first = next(chunks, b"")  # a generator that never started would skip its `finally`
            self._send_head(response, "Transfer-Encoding", "chunked")
            for chunk in filter(None, chain([first], chunks)):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _send_head(self, response: Response, *length: str) -> None:
        self.send_response_only(response.status)
        for name, value in (("Content-Type", response.type), length, *response.headers):
            self.send_header(name, value)
        self.end_headers()

    def _open_tunnel(self) -> None:
        self.send_response_only(200)
        self.end_headers()

    def _pass_on(self, host: str, port: int, data: bytes) -> None:
        """A tunnel is opaque. Of plain HTTP, one request goes on, and a GET without its body."""
        self.close_connection = True
        try:
            remote = socket.create_connection((host, port), _CONNECT_SECONDS)
        except OSError as error:
            return self._send(refusal(502, f"{host} cannot be reached: {error}"))
        with remote:
            if self.command == "CONNECT":
                self._open_tunnel()
                return _pump({self.connection: remote, remote: self.connection})
            target = urlsplit(self.path)._replace(scheme="", netloc="").geturl() or "/"
            headers = [
                f"{name}: {text}" for name, text in self.headers.items() if name.lower() not in _NOT_PASSED_ON
            ]
            body = b"" if self.command in ("GET", "HEAD") else data
            headers.append(f"Content-Length: {len(body)}")
            lines = [f"{self.command} {target} HTTP/1.1", *headers, "Connection: close", "", ""]
            remote.sendall("\r\n".join(lines).encode("latin-1") + body)
            return _pump({remote: self.connection})

    def log_message(self, format: str, *args: Any) -> None:
        """An address may hold a key."""


def _pump(routes: dict[socket.socket, socket.socket]) -> None:
    while True:
        for source in select.select(list(routes), [], [])[0]:
            if not (data := source.recv(_CHUNK)):
                return
            routes[source].sendall(data)


@contextmanager
def serving(respond: Responder, allowed: Allowed) -> Iterator[Relay]:
    with _Server(respond, allowed) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.relay
        finally:
            server.shutdown()
