"""The provider's side of the relay: where a bot's request goes, with which key, and at what price."""

import re
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from harness.core.errors import HarnessError, choose
from harness.live.gate import Live, Permit, admit_provider
from harness.live.login import Login
from harness.prices.book import Book
from harness.prices.offers import Offer, resolve
from harness.prices.providers import Provider, providers
from harness.relay.environment import as_token, redirections
from harness.relay.exchange import BotRequest
from harness.relay.hosts import Allowed
from harness.support.secrets import Mask

if TYPE_CHECKING:
    import httpx2

# Nothing else is forwarded, so the key cannot be used for files, batches or the account.
_PATH = re.compile(
    r"/[a-z]+(?P<form>/anthropic)?(?:/v1(?=/v1))?(?P<version>/v1(?:alpha|beta)?)?(?P<openai>/openai)?(?P<endpoint>"
    r"/messages(?:/count_tokens)?|/chat/completions|/responses(?:/input_tokens)?|/models(?:/\w[\w.:@-]*)?)/?"
)
_VERSIONED = re.compile(r"/v1(?:alpha|beta)?(?:/openai)?$")
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_HOP_BY_HOP = (
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te"),
    *("trailer", "transfer-encoding", "upgrade", "expect", "host"),
    *("content-length", "content-encoding", "accept-encoding"),  # bodies pass through decompressed
)
_CONNECT_SECONDS = 30


class Destination(NamedTuple):
    provider: Provider
    url: str  # without the query
    permit: Permit


def end_to_end(headers: Iterable[tuple[str, str]], *also: str) -> list[tuple[str, str]]:
    """Without those that are for one connection only, nor the `also`."""
    headers = list(headers)
    named = ",".join(value for name, value in headers if name.lower() == "connection")
    dropped = {*_HOP_BY_HOP, *also, *(name.strip().lower() for name in named.split(","))}
    return [(name, value) for name, value in headers if name.lower() not in dropped]


def carries(request: BotRequest, secret: str) -> bool:
    keys = (request.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS)
    return not {secret, as_token(secret)}.isdisjoint(keys) or f"key={secret}" in request.query.split("&")


def is_forwarded(request: BotRequest) -> bool:
    return bool(_PATH.fullmatch(unquote(request.path)))


def _signed(request: BotRequest, login: Login) -> dict[str, str]:
    """The real key in each header where the bot put what stood in for it, but never in the address."""
    if not login.key:
        return {"authorization": f"Bearer {login.token}"} if login.token else {}
    signed = {}
    for name in [name for name in _KEY_HEADERS if name in request.headers] or ["x-goog-api-key"]:
        is_token = request.headers.get(name, "").endswith(as_token(""))
        real = login.token if is_token and login.token else login.key
        signed[name] = f"Bearer {real}" if name == "authorization" else real
    return signed


class Routing(NamedTuple):
    """The flags that say who serves a bot's calls, at what price, and where else the bot may go."""

    provider: str | None = None  # None: the one that the bot calls
    price_as: str | None = None
    allow_hosts: Sequence[str] = ()


class Upstream:
    """Several threads use it at once."""

    def __init__(self, book: Book, live: Live, routing: Routing) -> None:
        self.book, self._live, self._price_as = book, live, routing.price_as
        self._provider = choose("provider", routing.provider, providers()) if routing.provider else None
        self.allowed = Allowed(routing.allow_hosts, may_post=True)
        self._offers: dict[tuple[str, str], Offer] = {}
        self._permits: dict[str, Permit] = {}
        self._clients: dict[bool, httpx2.Client] = {}
        self._lock = threading.Lock()
        self.keys = Mask.of(())  # hides the real keys that have been sent

    def provider(self, seller: str) -> Provider:
        if seller not in providers():
            raise HarnessError(
                f"The bot calls {seller}, to which harness cannot forward. Run the variants yourself, and"
                " compare their saved findings."
            )
        return self._provider or providers()[seller]

    def offer(self, seller: str, model: str) -> Offer:
        """Raises HarnessError for a model that has no price."""
        provider = self.provider(seller)
        if (provider.name, model) not in self._offers:
            # A rehearsal cannot be given --base-url, so it takes the gateway that the bot uses today.
            usual = (
                None if self._live.approve_transmission else next(iter(redirections(provider).values()), None)
            )
            self._offers[provider.name, model] = resolve(
                self.book,
                model,
                provider.name,
                base_url=self._live.base_url or usual,
                price_as=self._price_as,
            )
        return self._offers[provider.name, model]

    def permit(self, provider: Provider) -> Permit:
        with self._lock:
            if provider.name not in self._permits:
                named = [*self._permits, provider.name]
                self._permits[provider.name] = admit_provider(
                    self._live, provider, named, redirections(provider)
                )
                self.keys = Mask.of(key for permit in self._permits.values() for key in permit.keys)
            return self._permits[provider.name]

    def destination(self, seller: str, request: BotRequest) -> Destination:
        provider, path = self.provider(seller), _PATH.fullmatch(unquote(request.path))
        permit = self.permit(provider)
        assert path
        base, endpoint = (self._live.base_url or provider.base_url or "").rstrip("/"), path["endpoint"]
        root = _VERSIONED.sub("", base)
        if endpoint.startswith("/messages") or seller == "anthropic":
            own_form = path["form"] or "" if not root.endswith("/anthropic") else ""
            base = f"{root}{own_form}/v1"
        elif seller == "gemini":
            compatible = path["openai"] or endpoint == "/chat/completions"
            base = root + (path["version"] or "/v1beta") + ("/openai" if compatible else "")
        return Destination(provider, base + endpoint, permit)

    def send(self, to: Destination, request: BotRequest, body: bytes, seconds: float) -> "httpx2.Response":
        """Returns when the reply begins. Raises httpx2.HTTPError."""
        import httpx2

        login = to.permit.logins[to.provider.name]
        own = {name.lower(): value for name, value in (_signed(request, login) | login.headers).items()}
        headers = end_to_end(request.headers.items(), *_KEY_HEADERS, *own)
        query = "&".join(pair for pair in request.query.split("&") if not pair.startswith("key="))
        outgoing = httpx2.Request(
            request.method,
            f"{to.url}?{query}" if query else to.url,
            headers=[
                (name.encode("latin-1"), value.encode("latin-1"))
                for name, value in (*headers, *own.items(), ("Accept-Encoding", "identity"))
            ],
            content=body,
            extensions={"timeout": httpx2.Timeout(seconds, connect=_CONNECT_SECONDS).as_dict()},
        )
        return self._client(to.url).send(outgoing, stream=True)

    def _client(self, url: str) -> "httpx2.Client":
        import httpx2

        from harness.live.connection import client_options, is_secure

        secure = is_secure(url)
        with self._lock:
            if secure not in self._clients:
                self._clients[secure] = httpx2.Client(**client_options(secure=secure))
            return self._clients[secure]

    def close(self) -> None:
        for client in self._clients.values():
            client.close()
