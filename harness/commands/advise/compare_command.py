"""The `harness compare` command that tests a change to the answers, on the bot that wrote the log."""

import re
from collections.abc import Mapping, Sequence
from shlex import quote
from typing import NamedTuple

from harness.commands.advise.runs_of_turns import CallGroup
from harness.known_bots.find import BOT_OF_LOG
from harness.known_bots.record import ReviewCommand
from harness.levers.settings import look_up, slots
from harness.levers.table import Lever

_OWN_BOT = "python {here}/bot.py {diff}"
_OWN_BOT_ON_A_MODEL = "python {here}/bot.py --model {model} {diff}"
_EFFORTS = "high,medium,low"  # a log does not show which is today's
_CHANGED = "THE SAME, WITH THE CHANGES"
_PUT_IN_YOURS = " (put in your bot's command)"
_PROVIDERS = {"gemini": "google", "bedrock": "amazon-bedrock", "copilot": "github-copilot"}  # to OpenCode
_LINE = 74  # characters that fit on a screen, between an indent and a backslash
_PLAIN = re.compile(r"\w[\w.:/@-]*", re.ASCII)  # compare puts a value into a shell command as it is


class CompareCommand(NamedTuple):
    levers: Sequence[Lever]
    parts: list[str]
    to_fill: str  # what the user must still put in, in brackets

    def __str__(self) -> str:
        return " ".join(self.parts)

    def with_flags(self, flags: Mapping[str, Sequence[str]]) -> "CompareCommand":
        """Each flag is given once for each of its values."""
        lines = [""]
        for flag, values in flags.items():
            for text in (f"{flag} {quote(value)}" for value in values):
                if len(lines[-1] + text) >= _LINE:
                    lines.append("")
                lines[-1] = f"{lines[-1]} {text}".lstrip()
        first, *commands = self.parts
        return self._replace(parts=[first, *filter(None, lines), *commands])


def compare_command(changes: Mapping[Lever, CallGroup], main: CallGroup, *, together: bool) -> CompareCommand:
    """`changes` has the calls that each lever is mainly for, and `main` those of the bot's lead agent.

    Unless they go `together`, the levers are other values of one setting.
    """
    levers, (lever, group) = list(changes), next(iter(changes.items()))
    review = BOT_OF_LOG[group.format].review if group.format in BOT_OF_LOG else None
    is_one_setting = len(levers) == 1 or not together
    if is_one_setting and lever.kind.names_model:
        # One --model would move the whole bot, so with a scope its first value would not be today's bot.
        line = None if lever.scope else _OWN_BOT_ON_A_MODEL
        if review:
            line = _line(review, main, {lever: group}, "{model}")
        models = ",".join(map(_plain, [group.model.name, *(one.value for one in levers)]))
        if line:
            parts = [f"harness compare -L model {models}", quote(line)]
            return CompareCommand(levers, parts, "" if review else _PUT_IN_YOURS)
    if review is None:
        return CompareCommand(
            levers, ["harness compare", f"{quote(_OWN_BOT)} {quote(_CHANGED)}"], _PUT_IN_YOURS
        )
    if is_one_setting and lever.name == "output" and (line := _line(review, main, changes, "{effort}")):
        parts = [f"harness compare -L effort {_EFFORTS}", quote(line)]
        return CompareCommand(levers, parts, " (start the list at today's effort)")
    changed = _line(review, main, changes if together else {lever: group})
    parts = [
        "harness compare",
        quote(_filled(review, main, _plain(main.model.name), [])),
        quote(changed or _CHANGED),
    ]
    return CompareCommand(levers, parts, "" if changed else " (put in the second command)")


def _line(
    review: ReviewCommand, main: CallGroup, changes: Mapping[Lever, CallGroup], placeholder: str | None = None
) -> str | None:
    """None if some change cannot be made on the command line. A placeholder stands for the lever's value."""
    model, options, variables = _plain(main.model.name), [], []
    for lever, group in changes.items():
        role = group.role if lever.targets else None
        value = placeholder or ("low" if lever.name == "output" else _plain(lever.value))
        said = slots(Lever(lever.name, value), role and _plain(role))
        if len(lever.targets) > 1 or (group.is_described and group.role in lever.targets):
            return None
        if variable := look_up(review.variables, lever, role):
            variables.append(variable.format(**said))
        elif option := look_up(review.options, lever, role):
            options.append(option.format(**said))
        elif lever.kind.names_model and role in (None, main.role) and group.model.name == main.model.name:
            model = value
        else:
            return None
    return " ".join([*variables, _filled(review, main, model, options)])


def _filled(review: ReviewCommand, main: CallGroup, model: str, options: Sequence[str]) -> str:
    seller = main.model.host or main.model.maker
    words = {
        "MODEL": model,
        "PROVIDER": _plain(_PROVIDERS.get(seller, seller)),
        " OPTIONS": "".join(f" {option}" for option in options),
    }
    return re.sub("|".join(words), lambda found: words[found[0]], review.command)


def _plain(name: str) -> str:
    return name if _PLAIN.fullmatch(name) else "NAME"
