"""The changes that can be made to a bot, written `NAME=VALUE@SCOPE`.

A lever is one row here, and one in each of `commands/advise/levers.py` and `commands/forecast/levers.py`,
which play it on a log and on a scenario. Where one of those cannot, its row here says why.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Literal

from msgspec import Struct

from harness.core.assumptions import SUMMARY_TOKENS
from harness.core.errors import HarnessError, choose, suggestion
from harness.support.text import shorten

Need = Literal["outputs", "cache rules", "conversations", "times", "pull requests", "review times"]


class LeverKind(Struct, frozen=True, kw_only=True):
    action: str  # what to do, in a few words
    action_if_more: str = ""  # for a value with a plus sign
    action_if_one: str = ""
    action_if_scoped: str = "{action} for {targets}"
    problems: Mapping[str, str] = {}  # what is wrong today, by value; "" stands for any
    keeps_answers: bool  # the model is sent the same text
    values: str  # a regular expression
    example: str
    tried: tuple[str, ...] = ()  # unasked. Without them, each command chooses values that suit the bot
    verbatim: bool = False  # its value is a name or a pattern, kept as typed
    names_model: bool = False
    names_agents: bool = False  # its value is its scope
    adds_up: bool = False  # a second value comes on top of the first
    whole_bot_only: bool = False  # it takes no scope
    not_on_logs: str = ""  # why a log cannot show what it saves
    not_on_scenarios: str = ""
    not_on_fits: str = ""  # why a scenario that was fitted to a log cannot
    needs: tuple[Need, ...] = ()  # of a log
    planned: Literal["for each role", "for the whole bot"] | None = None  # it costs next to no time
    setting: str = "see the provider's guide to prompt caching"  # where no producer has its own
    waits: Mapping[str, str] = {}  # by value, how much later the answers come
    assumes: str = ""
    assumes_if_undated: str = ""
    prices_output: bool = False  # so an unknown output widens its range
    idle: str = "it applies to no call"  # why it may change nothing
    hope: str = ""  # where a log cannot promise it; {most} is the top of its range
    caches_history: bool = False  # what it saves is what an uncached history costs
    skips_reviews: bool = False  # whole ones, which `compare` cannot test


_TOKENS = r"[1-9]\d{0,8}"
_SECONDS = {"s": 1, "m": 60, "h": 3600}
_CHAINS: tuple[Need, ...] = ("cache rules", "conversations")
_NO_CHANGES = "a log does not say which change a review was of. Use harness forecast"
_EXPIRES = "The cache expires between calls, so the same tokens are written again."
_NEVER_WAITS = "Calls seldom wait long enough to need the long lifetime, and its writes cost more."
LEVERS = {
    "ttl": LeverKind(
        action="Set the cache lifetime to {value}",
        problems={"1h": _EXPIRES, "12h": _EXPIRES, "": _NEVER_WAITS},
        keeps_answers=True,
        values="5m|30m|1h|12h",
        example="ttl=5m or ttl=1h",
        tried=("5m", "1h", "30m", "12h"),
        not_on_fits="the best lifetime depends on pauses that only the log holds. Use harness advise",
        needs=(*_CHAINS, "times"),
        planned="for each role",
        idle="those calls have that lifetime already, or their model does not offer it",
    ),
    "cache": LeverKind(
        action="Cache the whole conversation",
        problems={"": "Each turn pays full price for the history again."},
        keeps_answers=True,
        values="on",
        example="cache=on",
        tried=("on",),
        needs=_CHAINS,
        planned="for each role",
        assumes_if_undated="the log has no times, so each turn is taken to come before the cache expires",
        idle="every conversation is cached already, or its provider caches without being asked",
        caches_history=True,
    ),
    "stagger": LeverKind(
        action="Let one parallel agent go first",
        problems={"": "Requests that are sent together cannot read what the others cache."},
        keeps_answers=True,
        values="on",
        example="stagger=on",
        tried=("on",),
        whole_bot_only=True,
        needs=(*_CHAINS, "times"),
        planned="for the whole bot",
        setting="put the shared text first in every prompt, with a cache breakpoint after it, and start the"
        " other agents once the first has begun to answer",
        idle="no agents start together",
        hope="If the agents' prompts share text, such as the diff, putting it first could save up to {most}"
        " (stagger=on). The log does not show whether they do.",
    ),
    "prefix": LeverKind(
        action="Keep the start of the prompt the same",
        problems={
            "": "Some prompts are never read from the cache, as when their start changes on each call."
        },
        keeps_answers=False,
        values="stable",
        example="prefix=stable",
        tried=("stable",),
        not_on_scenarios="a scenario's prompts never change from call to call. Use harness advise",
        needs=("cache rules",),
        setting="run harness check on two requests, to see where they differ",
        idle="every prompt is read from the cache",
        hope="Some prompts are never read from the cache, as when their start changes on each call. Fixing"
        " that would save up to {most}; harness check shows where two requests differ.",
    ),
    "tier": LeverKind(
        action="Use the {value} tier",
        problems={"": "You pay for an immediate answer, which a review may not need."},
        keeps_answers=True,
        values="flex|batch",
        example="tier=flex or tier=batch",
        tried=("flex", "batch"),
        setting='send service_tier: "{value}"',
        waits={
            "flex": "answers are slower, and may be refused at busy times",
            "batch": "answers take up to 24 hours",
        },
        prices_output=True,
        idle="no model here has that tier, or every call is part of a tool loop, which a batch cannot hold",
    ),
    "model": LeverKind(
        action="Use {value}",
        action_if_scoped="Move {targets} to {value}",
        problems={"": "The new model has lower rates."},
        keeps_answers=False,
        values=r"\S+",
        example="model=claude-haiku-4-5",
        verbatim=True,
        names_model=True,
        setting='send model: "{value}"',
        prices_output=True,
        idle="those calls use it already",
    ),
    "drop": LeverKind(
        action="Stop running {value}",
        keeps_answers=False,
        values=r".*[^,\s].*",
        example="drop=docs or drop=docs,style",
        verbatim=True,
        names_agents=True,
        adds_up=True,
        whole_bot_only=True,
        setting="take {value} out of the bot",
        assumes="this assumes that no other agent picks up its work",
        prices_output=True,
    ),
    "output": LeverKind(
        action="Ask for {share} of the output",
        problems={"": "Output, reasoning included, is the most expensive kind of token."},
        keeps_answers=False,
        values=r"\d(\.\d{1,6})?|\.\d{1,6}",
        example="a factor under 10, such as output=0.5",
        tried=("0.5",),
        needs=("outputs",),
        setting="ask for a lower reasoning effort",
        assumes="only a test shows how much less a lower effort writes",
        prices_output=True,
    ),
    "preamble": LeverKind(
        action="Cut {size} tokens of system prompt and tools",
        action_if_more="Add {size} tokens of system prompt and tools",
        problems={"": "They are sent again with every call."},
        keeps_answers=False,
        values=f"[-+]{_TOKENS}",
        example="preamble=-5000",
        tried=("-5000",),
        needs=("cache rules",),
        setting="remove unused tools, and shorten the system prompt",
        idle="no system prompt is that long",
    ),
    "turn_tokens": LeverKind(
        action="Cap tool results at {size} tokens a turn",
        problems={"": "A long tool result is paid for again on every later turn."},
        keeps_answers=False,
        values=_TOKENS,
        example="turn_tokens=4000",
        tried=("4000",),
        needs=_CHAINS,
        setting="cut what a turn's tools return to {value} tokens",
        assumes="this assumes that the agent does not ask for what was cut",
        idle="no turn adds that much",
    ),
    "compact": LeverKind(
        action="Summarise a history at {size} tokens",
        problems={"": "A long history is paid for again on every turn."},
        keeps_answers=False,
        values=_TOKENS,
        example="compact=150000",
        tried=("150000",),
        not_on_fits="only the longest conversations reach the limit, and a fit keeps just their mean. Use"
        " harness advise",
        needs=_CHAINS,
        setting="have the agent summarise its history on reaching {value} tokens",
        assumes=f"each summary is taken to be {SUMMARY_TOKENS:,} tokens",
        idle="no history grows that long",
    ),
    "skip_authors": LeverKind(
        action="Skip changes by {value}",
        keeps_answers=False,
        values=r".+",
        example="skip_authors=dependabot*",
        verbatim=True,
        adds_up=True,
        whole_bot_only=True,
        not_on_logs=_NO_CHANGES,
        idle="no reviewed change has that author",
    ),
    "skip_paths": LeverKind(
        action="Skip {value}",
        keeps_answers=False,
        values=r".+",
        example="skip_paths=/docs/",
        verbatim=True,
        adds_up=True,
        whole_bot_only=True,
        not_on_logs=_NO_CHANGES,
        idle="no reviewed change has such a file",
    ),
    "route": LeverKind(
        action="One reviewer for up to {size} lines",
        keeps_answers=False,
        values=f"max_lines:{_TOKENS}",
        example="route=max_lines:10",
        tried=("max_lines:10",),
        whole_bot_only=True,
        not_on_logs=_NO_CHANGES,
        idle="the bot has one reviewer or routes by size already, or no change is known to be that small",
    ),
    "wait": LeverKind(
        action="Wait {value} before each review",
        problems={"": "A review is paid for although another push follows within minutes."},
        keeps_answers=True,
        values=r"[1-9]\d{0,4}[smh]",
        example="wait=10m",
        tried=("10m",),
        whole_bot_only=True,
        not_on_scenarios="a scenario does not say when pushes come. Use harness advise",
        needs=("pull requests", "review times"),
        waits={"": "the same final code is reviewed, but later"},
        idle="no review is followed that soon by another of its pull request",
        skips_reviews=True,
    ),
    "reviews_per_change": LeverKind(
        action="Review a pull request at most {size} times",
        action_if_one="Review only the first push",
        keeps_answers=False,
        values=r"[1-9]\d{0,2}",
        example="reviews_per_change=1",
        tried=("1",),
        whole_bot_only=True,
        needs=("pull requests",),
        assumes="later pushes get no review",
        idle="no change is reviewed more often than that",
        skips_reviews=True,
    ),
}
# Vertex puts an `@` and a date in a model's own name.
_FORM = re.compile(r"(?P<name>[^=]*)=(?P<value>[^@]*(?:@\d{8}\b)?)(?:@(?P<scope>.+))?", re.DOTALL)
_COMMA = re.compile(r"(?<!\\),")  # one that is part of a name has a backslash before it


def scope_of(names: Iterable[str]) -> str:
    return ",".join(name.replace(",", "\\,") for name in names)


class Lever(Struct, frozen=True):
    name: str
    value: str
    scope: str | None = None  # agents, roles or models, with commas between. None: the whole bot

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
        return self.kind.waits.get(self.value) or self.kind.waits.get("", "")

    @property
    def seconds(self) -> int | None:
        """Its value, if that is a length of time."""
        length = re.fullmatch(r"(\d{1,9})([smh])", self.value, re.ASCII)
        return int(length[1]) * _SECONDS[length[2]] if length else None

    @property
    def targets(self) -> list[str]:
        """The agents, roles or models that it is for. Empty: the whole bot."""
        names = self.value if self.kind.names_agents else self.scope or ""
        return [name.replace("\\,", ",").strip() for name in _COMMA.split(names) if name.strip()]

    @property
    def action(self) -> str:
        """What to do, for a reader."""
        number = 0 if self.kind.verbatim else float(re.sub(r"[^\d.]", "", self.value) or 0)
        wording = self.kind.action
        if self.value.startswith("+"):
            wording = self.kind.action_if_more or wording
        elif self.value == "1":
            wording = self.kind.action_if_one or wording
        action = wording.format(value=self.value, size=f"{number:,.0f}", share=f"{number:.0%}")
        scoped = self.kind.action_if_scoped if self.scope else "{action}"
        return scoped.format(action=action, targets=", ".join(self.targets), value=self.value)

    @property
    def problem(self) -> str:
        return self.kind.problems.get(self.value) or self.kind.problems.get("", "")


def read_lever(text: str) -> Lever:
    form = _FORM.fullmatch(text.strip())
    if form is None:
        raise HarnessError(
            f"--try {text}: write a change as NAME=VALUE or NAME=VALUE@AGENT, such as ttl=1h. Its name is one"
            f" of: {', '.join(LEVERS)}."
        )
    name = form["name"].strip().lower()
    if name == "effort":
        raise HarnessError(f"--try {text}: give the share of the output that is left, such as output=0.5.")
    kind = choose("change", form["name"], LEVERS)
    value, scope = form["value"], form["scope"]
    if kind.whole_bot_only and scope and not kind.verbatim:
        raise HarnessError(f"--try {text}: {name} is for the whole bot. Leave out @{scope}.")
    if kind.whole_bot_only and scope:  # an author's address, or a path such as @types/
        value, scope = f"{value}@{scope}", None
    if not kind.verbatim:
        value = re.sub(r"(?<=\d)[,_](?=\d{3}\b)", "", value.lower())
    if not re.fullmatch(kind.values, value.strip(), re.ASCII):
        raise HarnessError(f"--try {text}: {name} cannot be {form['value']!r}. Write {kind.example}.")
    lever = Lever(name, value.strip(), scope and scope.strip())
    if scope and not lever.targets:
        raise HarnessError(f"--try {text}: name an agent, a role or a model after the @.")
    return lever


def read_levers(texts: Iterable[str]) -> list[Lever]:
    """Levers to be pulled together."""
    levers = list(dict.fromkeys(map(read_lever, texts)))
    taken: dict[tuple[str, str], Lever] = {}
    for lever in (lever for lever in levers if not lever.kind.adds_up):
        for target in lever.targets or [""]:
            if (other := taken.setdefault((lever.name, target), lever)).value != lever.value:
                raise HarnessError(
                    f"--try {lever}: changes are tried together, and this one undoes {other}. Try one at a"
                    " time, or give each its own @AGENT."
                )
    return levers


def require_targets(lever: Lever, matches: Callable[[str], bool], names: Iterable[str]) -> None:
    """`matches` says whether the bot has anything of some name, and `names` are those to suggest."""
    if stray := next((target for target in lever.targets if not matches(target)), None):
        known = dict.fromkeys(names)
        raise HarnessError(
            f"--try {lever}: the bot has no agent, role or model {stray!r}.{suggestion(stray, known)} Choose"
            f" from: {shorten(', '.join(known), 300)}."
        )
