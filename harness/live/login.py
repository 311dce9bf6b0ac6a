"""What signs a request in at one provider, from the variables that its SDK reads."""

import os
import re
from dataclasses import dataclass, field

from harness.core.errors import HarnessError
from harness.prices.providers import Provider
from harness.support.secrets import is_secret_name, with_bare_token

_HEADER = re.compile(r"([\w!#$%&'*+.^`|~-]+)\s*:\s*([ -~]*)", re.ASCII)


@dataclass(frozen=True, slots=True)
class Login:
    key: str | None = field(repr=False)
    token: str | None = field(repr=False)  # a gateway's, which always goes as a bearer token
    headers: dict[str, str] = field(repr=False)  # to add to every request

    @property
    def secrets(self) -> set[str]:
        named = (value for name, value in self.headers.items() if is_secret_name(name))
        in_headers = {secret for value in named for secret in with_bare_token(value)}
        return {*filter(None, [self.key, self.token]), *in_headers}


def read_login(provider: Provider) -> Login:
    key, token = _variable(provider.key_variable), _variable(provider.token_variable)
    if not (key or token or provider.local):
        instead = f", or a gateway's token in {provider.token_variable}" if provider.token_variable else ""
        raise HarnessError(
            f"{provider.key_variable} is not set. Export your {provider.name} key in it{instead}."
        )
    named = {header: _variable(variable) for header, variable in provider.header_variables.items()}
    headers = provider.headers | {header: value for header, value in named.items() if value}
    return Login(key, token, headers | custom_headers(provider))


def custom_headers(provider: Provider) -> dict[str, str]:
    """One `Name: value` on each line."""
    name, headers = provider.custom_headers_variable, {}
    lines = os.environ.get(name, "").split("\n") if name else []
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _HEADER.fullmatch(line):
            headers[found[1]] = found[2]
        elif line:  # never shown, since it may hold a key
            raise HarnessError(f"{name}: line {number} is no header. Write `Name: value` on each line.")
    return headers


def _variable(name: str | None) -> str | None:
    value = os.environ.get(name, "").strip() if name else ""
    if not re.fullmatch("[!-~]*", value):
        raise HarnessError(f"{name} holds spaces or characters that no key or id has. Export it again.")
    return value or None
