"""What `capture` recorded, as text and JSON."""

import shlex

from harness.commands.capture.result import Capture
from harness.render.blocks import Block, Bullets, Report, Text, Title
from harness.support.text import plural

_NOTICE = "Recorded: the recorder made up every reply, and forwarded no model request."
_NOT_A_SANDBOX = (
    "A program that ignores the base-URL and proxy variables is not stopped, and a stage that needs a real"
    " answer is not reached."
)


def capture_report(result: Capture) -> Report:
    requests, waves = plural(result.requests, "request"), plural(result.waves, "wave")
    saved = f"{requests} to {', '.join(result.models)}, in {waves}."
    summary: list[Block] = [
        Title(_NOTICE),
        Text(f"Wrote {result.path}: {saved}", "strong")
        if result.complete
        else Text(f"INCOMPLETE. Wrote {result.path}: {saved}", "alarm"),
        Bullets(result.gaps),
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
        "uncalled_tools": result.uncalled_tools,
        "unanswered": result.unanswered,
        "notes": [*result.gaps, _NOT_A_SANDBOX],
    }
    return Report(data, summary)
