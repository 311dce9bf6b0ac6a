"""What is known of a well-known bot."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.wire.sent import ParsedRequest

JsonEvent = dict[str, Any]


class Setting(NamedTuple):
    text: str
    caveat: str = ""  # the versions that have it, or what overrides it


class ReviewCommand(NamedTuple):
    """How it is asked for a review. The keys are those of levers/settings.py."""

    command: str  # MODEL, PROVIDER and OPTIONS are filled in
    options: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}  # of the environment


class Printed(NamedTuple):
    """What is inside its envelope."""

    messages: list[Any]  # the texts that it wrote for the user, in order
    structured: Any = None  # an answer that it gave as data
    error: Any = None  # its own word that it failed


class Surroundings(NamedTuple):
    """Where a bot will run."""

    command: str
    variables: Mapping[str, str]
    folder: Path  # whose settings it will find

    @property
    def home(self) -> Path:
        return Path(self.variables.get("HOME") or Path.home())


class Detour(NamedTuple):
    """A setting of the bot's own that sends its requests somewhere other than to harness."""

    setting: str
    place: str
    is_cloud: bool = False  # it chooses a cloud's API, whose address still comes from harness


@dataclass(frozen=True, eq=False, kw_only=True)
class KnownBot:
    name: str
    program: str  # a pattern for its name in a command or a script
    # Whether it sent this request. Never told by the prompt's opening words, which other bots copy.
    sent: Callable[[ParsedRequest], bool]
    log_formats: tuple[str, ...] = ()

    # Running it.
    review: ReviewCommand | None = None
    setup: str  # what to do when it sends no request
    files: tuple[str, ...]  # in a repository, at any depth
    detours: Callable[[Surroundings], Iterable[Detour]]
    side_hosts: tuple[str, ...] = ()  # which it tries for other things than a review, and can do without
    telltale_host: str | None = None  # by which it shows itself when a script starts it
    made_up_review: Callable[[str], str] | None = (
        None  # a reply that it can parse, with a finding in this file
    )
    lever_settings: Mapping[str, str | Setting] = field(default_factory=dict)

    # Reading what it prints.
    envelope: Callable[[list[JsonEvent]], Printed | None] = lambda _: None  # None: these are not its events
    own_list: Callable[[str], list[JsonEvent] | None] = lambda _: None  # the findings in its own text form
    clean_words: tuple[str, ...] = ()  # all that it prints for a review with no finding
    failure_words: tuple[str, ...] = ()  # and for one that it could not make
    lists_all: Callable[[ParsedRequest], bool] = lambda _: (
        False
    )  # after this request, it has only its own form

    # For `check`. Its tools, cache key and breakpoints are its own design, and so is the text that it adds.
    own_losses: tuple[str, ...] = ("tools_differ", "marker_misplaced")
    own_text: str = r"\s*<"  # a pattern for the start of a user message that it wrote itself
    own_ending: str | None = None  # the first words of what it adds to a sub-agent's system prompt
    fix_for_shared_text: str | None = None
    fix_for_no_caching: str | None = None


def of_type(events: list[JsonEvent], *types: str) -> list[JsonEvent]:
    return [event for event in events if event.get("type") in types]


def prompt_holds(request: ParsedRequest, words: str) -> bool:
    """Only in what a program writes, since a diff may hold any words."""
    return any(words in part.text for part in request.parts if part.speaker == "system")
