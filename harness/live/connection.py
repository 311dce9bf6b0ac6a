"""How a provider is reached, through a company's proxy and certificates, and what a failure there means."""

import os
import ssl
from collections.abc import Iterator
from typing import Any
from urllib.request import getproxies

import httpx2
import socksio

from harness.core.errors import HarnessError
from harness.live.exchange import Exchange

# All that sending can raise. httpx2 lets a SOCKS proxy's bad answer through as socksio's own error.
FAULTS = (httpx2.HTTPError, httpx2.InvalidURL, httpx2.StreamError, socksio.SOCKSError, ssl.SSLError)

_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout)


def is_secure(url: str) -> bool:
    return url.lower().startswith("https:")


def client_options(*, secure: bool) -> dict[str, Any]:
    """For httpx2's clients."""
    return {
        "follow_redirects": False,
        "trust_env": secure,  # a proxy would read plain HTTP, where HTTPS only tunnels through it
        "limits": httpx2.Limits(max_connections=None),
    }


def require_usable_network(url: str) -> None:
    """Finds a mistake in the settings before anything is sent. No address is shown: it may hold a login."""
    if not is_secure(url):
        return
    for variable, address in _proxies("https", "http", "all"):
        try:
            httpx2.Proxy(address if "://" in address else f"http://{address}")
        except (ValueError, httpx2.InvalidURL) as error:
            raise HarnessError(
                f"{variable} is no address of a proxy that harness can use. Start it with http://, https://,"
                " socks5:// or socks5h://, or unset it."
            ) from error
    if os.environ.get("SSL_CERT_FILE"):
        try:
            httpx2.create_ssl_context()
        except OSError as error:
            raise HarnessError(
                f"SSL_CERT_FILE names a file that cannot be read as certificates ({error.strerror}). Name a"
                " PEM file, or unset it."
            ) from error


def failed_exchange(error: BaseException, url: str) -> Exchange:
    """What one of FAULTS comes to. Its text may still hold a key."""
    said = str(error) or type(error).__name__
    proxy = next((variable for variable, _ in _proxies("https", "all")), None) if is_secure(url) else None
    if certificate := _bad_certificate(error):
        why = (
            f"its certificate is not trusted ({certificate.verify_message}); set SSL_CERT_FILE to a PEM file"
            " that holds your company's root certificate"
        )
        return Exchange(body=why, fault="network")
    if isinstance(error, httpx2.ProxyError | socksio.SOCKSError):
        why = f"the proxy refused the connection ({said}); check {proxy}, or add the host to NO_PROXY"
        return Exchange(body=why, fault="network")
    if isinstance(error, _NEVER_SENT):
        through = f", and the proxy in {proxy}" if proxy else ""
        return Exchange(
            body=f"could not connect ({said}); check that the server is up{through}", fault="unsent"
        )
    return Exchange(body=f"the connection broke ({said})", fault="dropped")


def _proxies(*schemes: str) -> Iterator[tuple[str, str]]:
    """Each variable that is set, with its value. The lower-case one wins."""
    given = getproxies()
    for scheme in filter(given.get, schemes):
        name = f"{scheme}_proxy"
        yield name if os.environ.get(name) else name.upper(), given[scheme]


def _bad_certificate(error: BaseException | None) -> ssl.SSLCertVerificationError | None:
    while error is not None and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error
