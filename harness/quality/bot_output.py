"""What a bot printed for one change: findings, a clean review, or a sign that the review failed."""

import json
import re
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any, Literal, NamedTuple

from harness.quality.findings import BotFinding
from harness.quality.json_findings import NotFindings, findings_in_json
from harness.quality.text_findings import findings_in_text
from harness.support.text import shorten
from harness.wire.parts import first_present

MOST_FINDINGS = 1_000  # in one review

# `findings` may be an empty list of them. `prose` is text that cites no place: a clean review, or one in a
# form that we cannot read. `error` is the bot's own word that it failed.
OutputKind = Literal["findings", "prose", "unreadable", "error"]

# Not `[P1]` or `[INFO]`, and not a link.
_JSON_START = re.compile(r"^[ \t]*(?:```(?:json)?[ \t]*)?(\{\s*[\"}]|\[\s*[{\"\]]|[{\[]\s*\Z)", re.MULTILINE)
_FENCED_WHOLE = re.compile(r"```(?:markdown|md|text)?\n(.*)\n```", re.DOTALL)
_ESCAPE_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_BROKEN_TRIES, _MOST_LINES = 20, 100_000


class BotOutput(NamedTuple):
    kind: OutputKind
    findings: tuple[BotFinding, ...] = ()
    why: str = ""  # it is unreadable, or an error


def read_output(text: str, paths: Collection[str]) -> BotOutput:
    """`paths` are the change's files."""
    try:
        return _read(_ESCAPE_CODE.sub("", text).strip(), paths, enveloped=False)
    except NotFindings as error:
        return BotOutput("unreadable", why=str(error))


def _read(text: str, paths: Collection[str], *, enveloped: bool) -> BotOutput:
    if not text:
        return BotOutput("unreadable", why="its answer is empty" if enveloped else "it wrote nothing")
    if text.count("\n") > _MOST_LINES:
        return BotOutput("unreadable", why=f"it has over the limit of {_MOST_LINES:,} lines")
    values, prose, broken = _split(text)
    if not enveloped and not broken and (opened := _open_envelope(values, paths)):
        return opened
    lists = _lists_of_findings(values, quoted=bool(prose.strip("`json \n")))
    listed = [finding for findings in lists for finding in findings]
    if listed and not broken and (any(f.file for f in listed) or not _in_text(prose, paths)):
        return _found(listed)
    if in_text := _in_text(prose, paths):  # any JSON is then a quotation in one of them
        return _found(in_text)
    if broken:
        return BotOutput("unreadable", why=f"its JSON is broken ({broken})")
    if errors := [value["error"] for value in values if isinstance(value, dict) and value.get("error")]:
        return _error(errors[0])
    return BotOutput("findings" if lists else "prose")


def _split(text: str) -> tuple[list[Any], str, str | None]:
    """The JSON values that start a line, the text around them, and why the first broken value is so."""
    decode = json.JSONDecoder(strict=False).raw_decode
    faults: list[str] = []
    values, around, kept, at = [], [], 0, 0
    while len(faults) < _BROKEN_TRIES and (match := _JSON_START.search(text, at)):
        try:
            value, at = decode(text, match.start(1))
        except (ValueError, RecursionError) as error:
            faults.append(getattr(error, "msg", "it is too deep or too long").removesuffix(" at").lower())
            if not text[: match.start(1)].strip("`json \n"):  # it is all JSON, so none of it is a quotation
                return [], "", faults[0]
            at = match.end()
        else:
            values.append(value)
            around.append(text[kept : match.start(1)])
            kept = at
    return values, "".join([*around, text[kept:]]), next(iter(faults), None)


def _lists_of_findings(values: list[Any], *, quoted: bool) -> list[list[BotFinding]]:
    lists = []
    for value in values:
        try:
            found = findings_in_json(value)
        except NotFindings:
            if not quoted:
                raise
        else:
            lists += [] if found is None else [found]
    return lists


def _in_text(text: str, paths: Collection[str]) -> list[BotFinding]:
    if (whole := _FENCED_WHOLE.fullmatch(text)) and "```" not in whole[1]:
        text = whole[1]
    return list(islice(findings_in_text(text, paths), MOST_FINDINGS + 1))


def _found(findings: list[BotFinding]) -> BotOutput:
    if len(findings) > MOST_FINDINGS:
        return BotOutput("unreadable", why=f"it has over the limit of {MOST_FINDINGS:,} findings")
    return BotOutput("findings", tuple(findings))


def _open_envelope(values: list[Any], paths: Collection[str]) -> BotOutput | None:
    """The answer inside what Claude Code, Codex, OpenCode or Gemini CLI print when asked for JSON."""
    flat = (each for value in values for each in (value if isinstance(value, list) else [value]))
    events = [event for event in flat if isinstance(event, dict)]

    def of_type(*types: str) -> list[dict[str, Any]]:
        return [event for event in events if event.get("type") in types]

    def answer(texts: Iterable[Any]) -> BotOutput:
        last = next(reversed([text for text in texts if isinstance(text, str) and text.strip()]), "")
        return _read(last.strip(), paths, enveloped=True)

    if results := [event for event in of_type("result") if "subtype" in event or "result" in event]:
        last = results[-1]
        if last.get("is_error") or str(last.get("result")).startswith("API Error"):
            return _error(last.get("result") or last.get("errors") or last.get("subtype"))
        if (structured := findings_in_json(last.get("structured_output"))) is not None:
            return _found(structured)
        return answer([last.get("result")])
    if of_type("thread.started", "item.completed"):
        if failed := of_type("turn.failed"):
            return _error(failed[-1].get("error"))
        items = [event["item"] for event in of_type("item.completed") if isinstance(event.get("item"), dict)]
        return answer(item.get("text") for item in items if item.get("type") == "agent_message")
    if any("sessionID" in event for event in events):
        if events[-1].get("type") == "error":
            return _error(events[-1].get("error"))
        return answer(e["part"].get("text") for e in of_type("text") if isinstance(e.get("part"), dict))
    if len(events) == 1 and isinstance(events[0].get("response"), str):
        return _error(events[0]["error"]) if events[0].get("error") else answer([events[0]["response"]])
    return None


def _error(said: Any) -> BotOutput:
    text = first_present(said, "message", "data.message") or said
    text = "; ".join(map(str, text)) if isinstance(text, list) else str(text)
    return BotOutput("error", why=f"it reported an error: {shorten(' '.join(text.split()), 200)}")
