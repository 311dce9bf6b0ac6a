"""The `harness compare` command that tests a change to the answers, on the bot that wrote the log."""

import re
from collections.abc import Mapping, Sequence
from shlex import quote
from typing import NamedTuple

from harness.commands.advise.runs_of_turns import CallGroup
from harness.levers.settings import PROGRAM_OF, look_up, slots
from harness.levers.table import Lever


class _Review(NamedTuple):
    """How one bot is asked for a review. The keys are as in levers/settings.py."""

    command: str  # MODEL and OPTIONS are filled in
    options: Mapping[str, str] = {}
    variables: Mapping[str, str] = {}  # of the environment
    efforts: str = ""  # today's first, which a log does not show


_REVIEWS = {
    "Claude Code": _Review(
        'claude -p "/code-review {base}...{head}" --model MODEL --output-format json'
        " --no-session-persistence OPTIONS",
        options={
            "output": "--effort {value}",
            "drop@sub-agent": "--disallowedTools Agent",
            "drop@main": "",
            "drop@": '--disallowedTools "Agent({role})"',
        },
        variables={
            "model@sub-agent": "CLAUDE_CODE_SUBAGENT_MODEL={value}",
            "turn_tokens": "CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS={value}"
            " BASH_MAX_OUTPUT_LENGTH={characters}",
            "compact": "CLAUDE_CODE_AUTO_COMPACT_WINDOW={value}",
        },
        efforts="high,medium,low",
    ),
    "Codex": _Review(
        'CODEX_API_KEY=$OPENAI_API_KEY codex exec -c openai_base_url="\\"$OPENAI_BASE_URL\\"" OPTIONS review'
        " --base main -m MODEL",
        options={
            "output": "-c model_reasoning_effort={value}",
            "turn_tokens": "-c tool_output_token_limit={value}",
            "compact": "-c model_auto_compact_token_limit={value}",
        },
        efforts="high,medium,low",
    ),
    "Gemini CLI": _Review('gemini --skip-trust -p "Review this diff" -m MODEL -o json < {diff}'),
    "OpenCode": _Review(
        "opencode run --command review main --format json -m PROVIDER/MODEL OPTIONS",
        options={"output": "--variant {value}"},
        efforts="high,medium,low",
    ),
}
_OWN_BOT = "python {here}/bot.py {diff}"
_CHANGED = "THE SAME COMMAND, WITH THE CHANGE"
_PROVIDERS = {"gemini": "google", "bedrock": "amazon-bedrock", "copilot": "github-copilot"}  # to OpenCode
_PLAIN = re.compile(r"\w[\w.:/@-]*", re.ASCII)  # compare puts a value into a shell command as it is


class CompareCommand(NamedTuple):
    levers: Sequence[Lever]
    program: str | None  # None: the command for the bot is only an example
    parts: list[str]
    to_fill: str  # what the user must still put in, in brackets

    def __str__(self) -> str:
        return " ".join(self.parts)


def compare_command(changes: Mapping[Lever, CallGroup], main: CallGroup, *, together: bool) -> CompareCommand:
    """`changes` has the calls that each lever is mainly for, and `main` the bot's most expensive.

    Unless they go `together`, the levers are other values of one setting.
    """
    (lever, group), *others = changes.items()
    program = PROGRAM_OF.get(group.format)
    review = _REVIEWS[program] if program else None
    own = "" if review else " (put in your bot's command)"
    if not (together and others):
        if lever.kind.names_model:
            values = ",".join(_plain(name) for name in (group.model.name, *(one.value for one in changes)))
            varied = Lever(lever.name, "{model}", lever.scope)
            line = _line(review, main, {varied: group}) if review else f"MODEL={{model}} {_OWN_BOT}"
            if line:
                return CompareCommand(
                    list(changes), program, [f"harness compare -L model {values}", quote(line)], own
                )
        elif review and lever.name == "output" and review.efforts:
            line = _line(review, group, {Lever(lever.name, "{effort}"): group})
            parts = [f"harness compare -L effort {review.efforts}", quote(line or "")]
            return CompareCommand([lever], program, parts, " (start the list at today's effort)")
    today = _line(review, main, {}) if review else _OWN_BOT
    changed = review and _line(review, main, changes)
    parts = ["harness compare", quote(today or ""), quote(changed or _CHANGED)]
    return CompareCommand(
        list(changes), program, parts, own or ("" if changed else " (put in the second command)")
    )


def _line(review: _Review, main: CallGroup, changes: Mapping[Lever, CallGroup]) -> str | None:
    """None if some change cannot be made on the command line."""
    model, options, variables = _plain(main.model.name), [], []
    for lever, group in changes.items():
        role = group.role if lever.targets else None
        value = "low" if lever.name == "output" and lever.value != "{effort}" else lever.value
        said = slots(
            Lever(lever.name, value if value in ("{model}", "{effort}") else _plain(value)),
            role and _plain(role),
        )
        if len(lever.targets) > 1:
            return None
        if variable := look_up(review.variables, lever, role):
            variables.append(variable.format(**said))
        elif option := look_up(review.options, lever, role):
            options.append(option.format(**said))
        elif lever.kind.names_model and group.role == main.role:
            model = str(said["value"])
        else:
            return None
    seller = main.model.host or main.model.maker
    words = {
        "MODEL": model,
        "PROVIDER": _plain(_PROVIDERS.get(seller, seller)),
        " OPTIONS": "".join(f" {one}" for one in options),
    }
    return " ".join([*variables, re.sub("|".join(words), lambda found: words[found[0]], review.command)])


def _plain(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else "NAME"
