"""What a bot printed for one change: findings in an exact form, text for a model to read, or a failure.

The rules are strict. A rule that guesses at free text takes praise for findings, and that passes worse bots.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from harness.known_bots.find import KNOWN_BOTS
from harness.known_bots.record import Printed
from harness.quality.findings import BotFinding
from harness.quality.json_failure import failure_in
from harness.quality.json_findings import NotExact, findings_in_json
from harness.quality.json_in_text import JsonInText, split_json, unfolded
from harness.quality.place_lists import findings_in_list
from harness.support.text import shorten
from harness.wire.parts import first_present

MOST_FINDINGS = 1_000  # in one review
CITED_PLACE = re.compile(r"(?<![\w./-])[\w./-]{1,200}\.[A-Za-z]\w{0,9}(?::|#L)\d{1,9}")

# `findings` may be none of them. `error` is the bot's own word that it failed.
OutputKind = Literal["findings", "free_text", "unreadable", "error"]

_NAMED_FILE = re.compile(r"\w{2}\.[A-Za-z]\w{0,9}\b|\w/\w")
_LEAD_IN = re.compile(r"[^\n]{0,200}(?::|\.\.\.|\u2026)")  # such as "Here are the findings:"
_ESCAPE_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_MOST_LINES = 100_000
_SIGN_OFF_CHARACTERS = 300


class BotOutput(NamedTuple):
    kind: OutputKind
    findings: tuple[BotFinding, ...] = ()
    why: str = ""  # it is unreadable, or an error
    free_text: str = ""  # out of any envelope


class OutputContext(NamedTuple):
    is_file: Callable[[str], bool]  # of the repository under review
    lists_all: bool = False  # a known bot's requests show that it prints every finding in its own list


def read_output(text: str, context: OutputContext) -> BotOutput:
    text = _ESCAPE_CODE.sub("", text).strip()
    if not text:
        return BotOutput("unreadable", why="it wrote nothing")
    if text.count("\n") > _MOST_LINES:
        return BotOutput("unreadable", why=f"it has over the limit of {_MOST_LINES:,} lines")
    json = split_json(text)
    printed = _in_envelope(json.values)
    output = _from_envelope(printed, context) if printed else _read(text, json, context)
    if len(output.findings) > MOST_FINDINGS:
        return BotOutput("unreadable", why=f"it has over the limit of {MOST_FINDINGS:,} findings")
    return output


def _read(text: str, json: JsonInText, context: OutputContext) -> BotOutput:
    if json.broken:
        return BotOutput("unreadable", why=f"its JSON is broken ({json.broken})")
    if any(text in bot.failure_words for bot in KNOWN_BOTS):
        return _error(text)
    is_all_json = bool(json.values) and (not json.around or _is_lead_in(json.around))
    findings = _in_json(json.values) if is_all_json else _in_text(text, context)
    if is_all_json and not findings:
        if any(CITED_PLACE.search(prose) for prose in _top_texts(json.values)):  # they may be in its `body`
            findings = None
        failures = (failure_in(value, may_hold_findings=findings is None) for value in json.values)
        if failure := next(filter(None, failures), None):
            return _error(failure)
    if findings is None:
        return BotOutput("free_text", free_text=unfolded(text, json.spans))
    return BotOutput("findings", tuple(findings))


def _is_lead_in(text: str) -> bool:
    return bool(_LEAD_IN.fullmatch(text)) and not _NAMED_FILE.search(text)


def _top_texts(values: Sequence[Any]) -> list[str]:
    return [
        each for value in values if isinstance(value, dict) for each in value.values() if type(each) is str
    ]


def _in_json(values: Sequence[Any]) -> list[BotFinding] | None:
    try:
        return [finding for value in values for finding in findings_in_json(value)]
    except NotExact:
        return None


def _in_text(text: str, context: OutputContext) -> list[BotFinding] | None:
    for bot in KNOWN_BOTS:
        if text in bot.clean_words:
            return []
        if listed := bot.own_list(text):
            return _in_json([{"findings": listed}])
    if context.lists_all and "\n" not in text and not CITED_PLACE.search(text):  # only its verdict
        return []
    return findings_in_list(text, context.is_file)


def _in_envelope(values: Sequence[Any]) -> Printed | None:
    flat = (each for value in values for each in (value if isinstance(value, list) else [value]))
    events = [event for event in flat if isinstance(event, dict)]
    return next(filter(None, (bot.envelope(events) for bot in KNOWN_BOTS)), None) if events else None


def _from_envelope(printed: Printed, context: OutputContext) -> BotOutput:
    if printed.error:
        return _error(printed.error)
    if printed.structured is not None and (findings := _in_json([printed.structured])) is not None:
        failure = None if findings else failure_in(printed.structured)
        return _error(failure) if failure else BotOutput("findings", tuple(findings))
    texts = [each.strip() for each in printed.messages if isinstance(each, str) and each.strip()]
    if not texts:
        return BotOutput("unreadable", why="its answer is empty")
    return _from_messages(list(reversed(dict.fromkeys(reversed(texts)))), context)


def _from_messages(messages: list[str], context: OutputContext) -> BotOutput:
    """The review is the last message that is one, or that names a file. A sign-off does not hide it."""
    for place in reversed(range(len(messages))):
        text, later = messages[place], messages[place + 1 :]
        output = _read(text, split_json(text), context)
        if output.kind == "free_text" and not _NAMED_FILE.search(text):
            continue
        if output.kind != "free_text" and all(len(each) <= _SIGN_OFF_CHARACTERS for each in later):
            return output
        return BotOutput("free_text", free_text="\n\n".join([output.free_text or text, *later]))
    longest = messages.index(max(messages, key=len))
    return BotOutput("free_text", free_text="\n\n".join(messages[longest:]))


def _error(said: Any) -> BotOutput:
    text = first_present(said, "message", "data.message") or said
    text = "; ".join(map(str, text)) if isinstance(text, list) else str(text)
    return BotOutput("error", why=f"it reported an error: {shorten(' '.join(text.split()), 200)}")
