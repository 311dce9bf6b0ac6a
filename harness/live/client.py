"""One request through the provider's SDK, under one deadline for the whole body."""

import asyncio
import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from harness.live.connection import FAULTS, client_options, failed_exchange, is_secure
from harness.live.exchange import Exchange
from harness.live.gate import Permit
from harness.prices.offers import Offer
from harness.support.secrets import Mask

_PATHS = {"chat": "/chat/completions", "responses": "/responses", "messages": "/v1/messages"}
# The SDKs add headers from the environment, which may hold another provider's key. Only these go out.
_HEADERS = ("accept", "connection", "content-", "user-agent", "x-stainless-", "anthropic-version")
_ACCOUNT_HEADERS = ("openai-organization", "openai-project")
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d{1,9}(?:\.\d+)?)s"')  # Gemini gives it in the body


class Client:
    def __init__(self, permit: Permit, offer: Offer) -> None:
        assert offer.base_url is not None
        provider, self._url = offer.provider, offer.base_url
        self._login, self._keys = permit.logins[provider.name], Mask.of(permit.keys)
        own = offer.base_url == provider.base_url and provider.name == "openai"
        self._allowed = (*_HEADERS, *(_ACCOUNT_HEADERS if own else ()))
        hooks = {"request": [self._set_headers]}
        http = httpx2.AsyncClient(**client_options(secure=is_secure(self._url)), event_hooks=hooks)
        options: dict[str, Any] = {"api_key": "set by the hook", "base_url": offer.base_url}
        options |= {"http_client": http, "max_retries": 0, "timeout": None}
        self._sdk: Any
        if provider.api == "messages":
            import anthropic

            options["base_url"] = offer.base_url.rstrip("/").removesuffix("/v1")  # the path has it
            self._sdk = anthropic.AsyncAnthropic(**options, open_telemetry=False)
            self._rejected: Any = anthropic.APIStatusError
            self._broken: Any = anthropic.APIConnectionError
        else:
            import openai

            self._sdk = openai.AsyncOpenAI(**options)
            self._rejected, self._broken = openai.APIStatusError, openai.APIConnectionError

    async def send(self, api: str, body: dict[str, Any], deadline_ms: int) -> Exchange:
        try:
            # The SDK's own timeout is per read, so a trickled body would never end.
            async with asyncio.timeout(deadline_ms / 1000):
                response = await self._sdk.post(_PATHS[api], body=body, cast_to=httpx2.Response)
        except TimeoutError:
            return Exchange(body=f"timed out after {deadline_ms} ms", fault="timeout")
        except self._rejected as error:
            response = error.response
        except (self._broken, *FAULTS) as error:
            cause = error.__cause__ if isinstance(error, self._broken) and error.__cause__ else error
            return failed_exchange(cause, self._url)
        text = ""
        with suppress(httpx2.ResponseNotRead):  # the SDK gives up on some broken error bodies
            text = response.text
        return Exchange(response.status_code, self._keys.plain(text), _retry_after(response.headers, text))

    async def close(self) -> None:
        await self._sdk.close()

    async def _set_headers(self, request: httpx2.Request) -> None:
        for name in list(request.headers):
            if not name.lower().startswith(self._allowed):
                del request.headers[name]
        request.headers["Host"] = request.url.netloc.decode()
        if key := self._login.key or self._login.token:
            request.headers["Authorization"] = f"Bearer {key}"
        request.headers.update(self._login.headers)


def _retry_after(headers: httpx2.Headers, body: str) -> float | None:
    """The first delay above zero: Azure may send `retry-after-ms: 0` beside `retry-after: 1`."""
    delays = []
    with suppress(KeyError, ValueError):
        delays.append(float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        delays.append(float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        delays.append(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    delays += map(float, _RETRY_DELAY.findall(body))
    return next((delay for delay in delays if delay > 0), None)
