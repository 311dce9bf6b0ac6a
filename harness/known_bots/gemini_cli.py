"""Google's Gemini CLI."""

from collections.abc import Iterator
from pathlib import Path

from harness.known_bots.record import Detour, JsonEvent, KnownBot, Printed, ReviewCommand, Surroundings
from harness.known_bots.settings_files import is_on, settings_in
from harness.wire.parts import at
from harness.wire.sent import ParsedRequest

_SIGN_IN = "security.auth.selectedType"
_VERTEX = "GOOGLE_GENAI_USE_VERTEXAI"


def _sent(request: ParsedRequest) -> bool:
    contexts = (part.text for part in request.parts[:3] if part.text.startswith("<session_context>"))
    return request.form == "gemini" and any("This is the Gemini CLI" in text for text in contexts)


def _detours(around: Surroundings) -> Iterator[Detour]:
    """The last file that names a way to sign in decides."""
    home = Path(around.variables.get("GEMINI_CLI_HOME") or around.home)
    files = home / ".gemini/settings.json", around.folder / ".gemini/settings.json"
    ways = [
        (file, at(settings_in(file), _SIGN_IN)) for file in (*files, Path("/etc/gemini-cli/settings.json"))
    ]
    file, way = next((each for each in reversed(ways) if each[1]), (None, None))
    if way not in (None, "gemini-api-key", "gateway"):
        yield Detour(_SIGN_IN, str(file), is_cloud=way == "vertex-ai")
    elif way is None and is_on(around.variables.get(_VERTEX)):
        yield Detour(_VERTEX, "its environment", is_cloud=True)


def _envelope(events: list[JsonEvent]) -> Printed | None:
    if len(events) == 1 and isinstance(events[0].get("response"), str):
        alone = events[0].keys() <= {"session_id", "response", "stats", "error", "warnings"}
        return Printed([events[0]["response"]], error=events[0].get("error")) if alone else None
    if not (events and events[0].get("type") == "init" and "session_id" in events[0]):
        return None
    messages = [""]  # as `-o stream-json` gives them: in pieces, with a new one after each tool
    for event in events:
        if event.get("type") == "message" and event.get("role") == "assistant":
            messages[-1] += str(event.get("content") or "")
        elif event.get("type") == "tool_use":
            messages.append("")
    return Printed(messages, error=events[-1].get("error") if events[-1].get("type") == "result" else None)


GEMINI_CLI = KnownBot(
    name="Gemini CLI",
    program="gemini",
    sent=_sent,
    log_formats=("gemini-cli",),
    review=ReviewCommand(
        'gemini --skip-trust -p "Review this diff. Give the file and line of each finding."'
        " -m MODEL -o json < {diff}"
    ),
    setup=(
        'Gemini CLI needs --skip-trust, and {"security": {"auth": {"selectedType": "gemini-api-key"}}} in'
        " ~/.gemini/settings.json."
    ),
    files=(".gemini", "GEMINI.md"),
    detours=_detours,
    side_hosts=("play.googleapis.com",),
    lever_settings={
        "model": "pass -m {value}",
        "output": "lower the model's thinkingLevel under modelConfigs in settings.json",
        "preamble": "shorten GEMINI.md, and name fewer tools under tools.core in settings.json",
        "turn_tokens": "set tools.truncateToolOutputThreshold to {characters} in settings.json",
        "compact": "set model.compressionThreshold in settings.json to {value} over the context window",
    },
    envelope=_envelope,
)
