"""Reading a bot's own settings, to see where it would send its requests."""

import re
import shlex
import tomllib
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from harness.core import limits
from harness.core.errors import HarnessError
from harness.known_bots.record import Detour
from harness.support.files import read_text

# These take a request past harness's proxy, or to an address of their own.
_ADDRESS = re.compile(r"(?i)(?:NO|HTTPS?|ALL)_PROXY|\w*(?:BASE_URL|API_BASE|ENDPOINT_URL\w*|UNIX_SOCKET)")
_ASSIGNMENT = re.compile(r"""(?:^|[\s;&|('"])(\w+)=["'\\]*([^\s"'\\;&|)]*)""")


def settings_in(path: Path) -> dict[str, Any]:
    """A TOML file, or JSON that may have comments. A bot passes over one that is missing or broken."""
    try:
        text = read_text(path, limits.CONFIG_BYTES) if path.is_file() else "{}"
        return tomllib.loads(text) if path.suffix == ".toml" else json_settings(text)
    except (HarnessError, OSError, ValueError):
        return {}


def json_settings(text: str) -> dict[str, Any]:
    import json5

    try:
        settings = json5.loads(text)
    except (ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def assignments_in(text: str) -> dict[str, str]:
    """Each NAME=value of a command."""
    return dict(_ASSIGNMENT.findall(text))


def option_values(command: str, option: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        words = command.split()
    inner = [
        value for word in words if " " in word and word != command for value in option_values(word, option)
    ]
    apart = [value for word, value in pairwise(words) if word == option]
    return [*inner, *apart, *(word.partition("=")[2] for word in words if word.startswith(f"{option}="))]


def addresses_in(variables: Any, place: str) -> Iterator[Detour]:
    """A value that is made from another variable is taken to be made from ours."""
    for name, value in variables.items() if isinstance(variables, Mapping) else ():
        if _ADDRESS.fullmatch(name) and "$" not in str(value) and (value or "NO_" not in name.upper()):
            yield Detour(name, place)


def is_on(value: Any) -> bool:
    return str(value).strip().lower() in ("1", "true", "yes", "on")
