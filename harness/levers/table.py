"""The changes that can be made to a bot, written `NAME=VALUE@SCOPE`, and what one is found to save."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from harness.core.errors import HarnessError, choose


class LeverKind(NamedTuple):
    keeps_answers: bool  # the model sees the same text
    changes: str
    values: str  # a regular expression
    example: str
    tried: tuple[str, ...] = ()  # by default. Which models are worth trying depends on the bot


_TOKENS = r"[1-9]\d{0,8}"
LEVERS = {
    "ttl": LeverKind(True, "the cache's lifetime", "5m|30m|1h|12h", "ttl=5m or ttl=1h", ("5m", "1h")),
    "cache": LeverKind(True, "conversations that set no markers now do", "on", "cache=on", ("on",)),
    "stagger": LeverKind(
        True, "agents that start together wait for the first one's shared prefix", "on", "stagger=on", ("on",)
    ),
    "tail": LeverKind(True, "a marker that stays put follows its conversation", "cached", "tail=cached"),
    "prefix": LeverKind(False, "a prefix that is never read stops changing", "stable", "prefix=stable"),
    "tier": LeverKind(True, "the rates", "flex|batch", "tier=flex or tier=batch", ("flex", "batch")),
    "model": LeverKind(False, "rates, cache rules and tokenizer", r"\S+", "model=claude-haiku-4-5"),
    "output": LeverKind(
        False,
        "output, as a lower effort would, and the history that it grows",
        r"\d(\.\d{1,6})?|\.\d{1,6}",
        "a factor under 10, such as output=0.5",
        ("0.5",),
    ),
    "preamble": LeverKind(
        False, "tokens off the start of every prompt", f"[-+]{_TOKENS}", "preamble=-5000", ("-5000",)
    ),
    "turn_tokens": LeverKind(
        False,
        "a cap on what one turn adds, as trimming tool results would",
        _TOKENS,
        "turn_tokens=4000",
        ("4000",),
    ),
    "compact": LeverKind(
        False,
        "a history is summarised on reaching this size, and the summary is paid for",
        _TOKENS,
        "compact=150000",
        ("150000",),
    ),
}
PLANNED = ("ttl", "cache", "stagger")  # they keep answers, and cost next to no time
WAITS = {"flex": "slower, and may be refused when busy", "batch": "answers take up to 24 hours"}

# Vertex puts an `@` and a date in a model's own name.
_FORM = re.compile(r"(?P<name>[^=]*)=(?P<value>[^@]*(?:@\d{8}\b)?)(?:@(?P<scope>.+))?", re.DOTALL)


class Lever(Struct, frozen=True):
    name: str
    value: str
    scope: str | None = None  # one agent, role or model. None: the whole bot

    def __str__(self) -> str:
        return f"{self.name}={self.value}" + (f"@{self.scope}" if self.scope else "")

    @property
    def keeps_answers(self) -> bool:
        """A change that is not in the table, such as skipping a path, does not."""
        return self.name in LEVERS and LEVERS[self.name].keeps_answers


def read_lever(text: str) -> Lever:
    form = _FORM.fullmatch(text.strip())
    if form is None:
        raise HarnessError(
            f"--try {text}: write a lever as NAME=VALUE or NAME=VALUE@SCOPE, such as ttl=1h. Its name is one"
            f" of: {', '.join(LEVERS)}."
        )
    kind, name, value = choose("lever", form["name"], LEVERS), form["name"].strip().lower(), form["value"]
    if name != "model":
        value = re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", value.lower()) if name != "output" else value
    if not re.fullmatch(kind.values, value.strip(), re.ASCII):
        raise HarnessError(f"--try {text}: {name} cannot be {form['value']!r}. Write {kind.example}.")
    return Lever(name, value.strip(), form["scope"] and form["scope"].strip())


def read_levers(texts: Iterable[str]) -> list[Lever]:
    """Levers to be pulled together."""
    levers: dict[tuple[str, str | None], Lever] = {}
    for lever in map(read_lever, texts):
        if levers.setdefault((lever.name, lever.scope), lever) != lever:
            raise HarnessError(
                f"--try {lever}: levers are tried together, and this one undoes"
                f" {levers[lever.name, lever.scope]}. Try one at a time, or give each its own @SCOPE."
            )
    return list(levers.values())


def usual_levers() -> list[Lever]:
    return [Lever(name, value) for name, kind in LEVERS.items() for value in kind.tried]
