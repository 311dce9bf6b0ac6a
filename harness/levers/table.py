"""The changes that can be made to a bot, written `NAME=VALUE@SCOPE`.

A lever is one row here, and one in each of `commands/advise/levers.py` and `commands/forecast/levers.py`,
which play it on a log and on a scenario. Where one of those cannot, its row here says why.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from harness.core.assumptions import SUMMARY_TOKENS
from harness.core.errors import HarnessError, choose

Need = Literal["outputs", "cache rules", "conversations", "times"]


class LeverKind(Struct, frozen=True, kw_only=True):
    meaning: str
    keeps_answers: bool  # the model is sent the same text
    values: str  # a regular expression
    example: str
    tried: tuple[str, ...] = ()  # unasked. Without them, each command chooses values that suit the bot
    verbatim: bool = False  # its value is a name or a pattern, kept as typed
    names_model: bool = False
    not_on_logs: str = ""  # why a log cannot show what it saves
    not_on_scenarios: str = ""
    needs: tuple[Need, ...] = ()  # of a log
    planned: Literal["for each role", "for the whole bot"] | None = None  # it costs next to no time
    setting: str = "see the provider's guide to prompt caching"  # where no producer has its own
    waits: Mapping[str, str] = {}  # by value, how much later the answers come
    warning: str = ""  # in place of the usual one, that it changes answers
    assumes: str = ""
    assumes_if_undated: str = ""
    prices_output: bool = False  # so an unknown output widens its range
    idle: str = "it applies to no call"  # why it may change nothing
    hope: str = ""  # where a log cannot promise it; {most} is the top of its range
    cures: str = ""  # the cause of misses that it takes away


_TOKENS = r"[1-9]\d{0,8}"
_CHAINS: tuple[Need, ...] = ("cache rules", "conversations")
_IN_TIME = "with no times, each turn is taken to come within the cache's lifetime"
_ONE_TURN = "no conversation has a second turn"
_NO_CHANGES = "a log does not say which change a review was of; `harness forecast` prices that"
LEVERS = {
    "ttl": LeverKind(
        meaning="the cache's lifetime",
        keeps_answers=True,
        values="5m|30m|1h|12h",
        example="ttl=5m or ttl=1h",
        tried=("5m", "1h"),
        needs=(*_CHAINS, "times"),
        planned="for each role",
        idle="no model here sells that lifetime",
    ),
    "cache": LeverKind(
        meaning="conversations that set no markers now do",
        keeps_answers=True,
        values="on",
        example="cache=on",
        tried=("on",),
        needs=_CHAINS,
        planned="for each role",
        assumes_if_undated=_IN_TIME,
        idle="every conversation already sets markers, or its provider needs none",
        cures="never_on",
    ),
    "stagger": LeverKind(
        meaning="agents that start together wait for the first one's shared prefix",
        keeps_answers=True,
        values="on",
        example="stagger=on",
        tried=("on",),
        needs=(*_CHAINS, "times"),
        planned="for the whole bot",
        setting="start one agent, and the rest once its answer has begun",
        hope="Agents start together. If their prompts begin alike, stagger=on saves up to {most}.",
    ),
    "tail": LeverKind(
        meaning="a marker that stays put follows its conversation",
        keeps_answers=True,
        values="cached",
        example="tail=cached",
        tried=("cached",),
        not_on_scenarios="a scenario's markers always follow its conversations; see cache=on",
        needs=_CHAINS,
        setting="put a marker on the last message of every request",
        assumes_if_undated=_IN_TIME,
        idle="no conversation leaves a tail behind its marker",
        cures="tail",
    ),
    "prefix": LeverKind(
        meaning="a prefix that is never read stops changing",
        keeps_answers=False,
        values="stable",
        example="prefix=stable",
        tried=("stable",),
        not_on_scenarios="a scenario's prompts never change from call to call",
        needs=("cache rules",),
        setting="run `harness check` on two requests, to see where they part",
        warning="its cache is never read, as when a prompt's start changes on every call",
        hope="Some prompts are never read back, as when their start changes: up to {most}.",
    ),
    "tier": LeverKind(
        meaning="the rates",
        keeps_answers=True,
        values="flex|batch",
        example="tier=flex or tier=batch",
        tried=("flex", "batch"),
        setting='send service_tier: "{value}"',
        waits={"flex": "slower, and may be refused when busy", "batch": "answers take up to 24 hours"},
        prices_output=True,
        idle="no call can move to that tier, and a batch cannot hold calls that a loop waits on",
    ),
    "model": LeverKind(
        meaning="rates, cache rules and tokenizer",
        keeps_answers=False,
        values=r"\S+",
        example="model=claude-haiku-4-5",
        verbatim=True,
        names_model=True,
        setting='send model: "{value}"',
        prices_output=True,
        idle="those calls already use it",
    ),
    "output": LeverKind(
        meaning="output, as a lower effort would, and the history that it grows",
        keeps_answers=False,
        values=r"\d(\.\d{1,6})?|\.\d{1,6}",
        example="a factor under 10, such as output=0.5",
        tried=("0.5",),
        needs=("outputs",),
        setting="ask for a lower effort",
        prices_output=True,
    ),
    "preamble": LeverKind(
        meaning="tokens off the start of every prompt",
        keeps_answers=False,
        values=f"[-+]{_TOKENS}",
        example="preamble=-5000",
        tried=("-5000",),
        needs=("cache rules",),
        setting="drop unused tools, and shorten the system prompt",
    ),
    "turn_tokens": LeverKind(
        meaning="a cap on what one turn adds, as trimming tool results would",
        keeps_answers=False,
        values=_TOKENS,
        example="turn_tokens=4000",
        tried=("4000",),
        needs=_CHAINS,
        setting="cut each turn's tool results to {value} tokens",
        idle=_ONE_TURN,
    ),
    "compact": LeverKind(
        meaning="a history is summarised on reaching this size, and the summary is paid for",
        keeps_answers=False,
        values=_TOKENS,
        example="compact=150000",
        tried=("150000",),
        needs=_CHAINS,
        setting="summarise a history on reaching {value} tokens",
        assumes=f"each summary is taken to be {SUMMARY_TOKENS:,} tokens",
        idle=_ONE_TURN,
    ),
    "skip_authors": LeverKind(
        meaning="changes by these authors get no review",
        keeps_answers=False,
        values=r".+",
        example="skip_authors=dependabot*",
        verbatim=True,
        not_on_logs=_NO_CHANGES,
    ),
    "skip_paths": LeverKind(
        meaning="nobody reviews these files",
        keeps_answers=False,
        values=r".+",
        example="skip_paths=/docs/",
        verbatim=True,
        not_on_logs=_NO_CHANGES,
    ),
    "route": LeverKind(
        meaning="only the first reviewer sees a change of so few lines",
        keeps_answers=False,
        values=f"max_lines:{_TOKENS}",
        example="route=max_lines:10",
        tried=("max_lines:10",),
        not_on_logs=_NO_CHANGES,
    ),
    "reviews_per_change": LeverKind(
        meaning="later pushes get no review",
        keeps_answers=False,
        values="1",
        example="reviews_per_change=1",
        tried=("1",),
        not_on_logs=_NO_CHANGES,
    ),
}
# Vertex puts an `@` and a date in a model's own name.
_FORM = re.compile(r"(?P<name>[^=]*)=(?P<value>[^@]*(?:@\d{8}\b)?)(?:@(?P<scope>.+))?", re.DOTALL)


class Lever(Struct, frozen=True):
    name: str
    value: str
    scope: str | None = None  # one agent, role or model. None: the whole bot

    def __str__(self) -> str:
        return f"{self.name}={self.value}" + (f"@{self.scope}" if self.scope else "")

    @property
    def kind(self) -> LeverKind:
        return LEVERS[self.name]

    @property
    def keeps_answers(self) -> bool:
        return self.kind.keeps_answers

    @property
    def wait(self) -> str:
        """How much later its answers come, if they do."""
        return self.kind.waits.get(self.value, "")


def read_lever(text: str) -> Lever:
    form = _FORM.fullmatch(text.strip())
    if form is None:
        raise HarnessError(
            f"--try {text}: write a lever as NAME=VALUE or NAME=VALUE@SCOPE, such as ttl=1h. Its name is one"
            f" of: {', '.join(LEVERS)}."
        )
    kind, name, value = choose("lever", form["name"], LEVERS), form["name"].strip().lower(), form["value"]
    if not kind.verbatim:
        value = re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", value.lower())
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
