"""What `capture` recorded, as text and JSON."""

import shlex

from harness.commands.capture.result import Capture
from harness.render.blocks import Block, Bullets, Report, Text, Title
from harness.support.text import plural

_NOTICE = "Recorded: a mock server made up every reply, and forwarded no model request."
_NOT_A_SANDBOX = (
    "A program that ignores the base-URL and proxy variables is not stopped, and steps that depend on a real"
    " reply are not recorded."
)


def capture_report(result: Capture) -> Report:
    bots = " and ".join(bot.name for bot in result.bots) or "the bot"
    saved = f"Saved {plural(result.requests, 'request')} to {', '.join(result.models)} in {result.path}."
    called = f"The mock server called {', '.join(result.called_tools)}, to see the later turns."
    summary: list[Block] = [
        Title(f"The requests that {bots} sent"),
        Text(_NOTICE, "faint"),
        Text(saved, "strong") if result.complete else Text(f"INCOMPLETE. {saved}", "alarm"),
        Bullets([*result.gaps, *([called] if result.called_tools else [])]),
        Text(_NOT_A_SANDBOX, "faint"),
        Text(f"Next: harness check {shlex.quote(str(result.path))}"),
    ]
    data = {
        "basis": "recorded",
        "notice": _NOTICE,
        "file": str(result.path),
        "coverage": "complete" if result.complete else "incomplete",
        "requests": result.requests,
        "waves": result.waves,
        "models": result.models,
        "ending": result.ending,
        "refused_hosts": result.refused_hosts,
        "called_tools": result.called_tools,
        "uncalled_tools": result.uncalled_tools,
        "unanswered": result.unanswered,
        "notes": [*result.gaps, _NOT_A_SANDBOX],
    }
    return Report(data, summary)
