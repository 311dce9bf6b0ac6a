"""The variants as the user typed them: commands with placeholders, or files of saved findings."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.support.text import one_or_many, plural

PLACEHOLDERS = ("diff", "base", "head", "findings", "here")
MOST_VARIANTS = 20

_PLACEHOLDER = re.compile(r"(?<!\$)\{([\w-]+)\}")
_FINDINGS_FILE = re.compile(r"\.(?:jsonl|ndjson|json)(?:\.\w{2,3})?$", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"[\w.=/:{}@+-]{1,40}")
_SECRET = re.compile(r"key|token|secret|password|sk-|AIza", re.IGNORECASE)

Parameters = Mapping[str, str | Sequence[str]]


class BotVariant(NamedTuple):
    name: str
    text: str  # a shell command, or the path of a file

    @property
    def is_file(self) -> bool:
        # `cat found.jsonl` is a command, and so is a file that is not there if it has a space.
        return bool(_FINDINGS_FILE.search(self.text)) and (os.path.exists(self.text) or " " not in self.text)

    @property
    def digest(self) -> str | None:
        return None if self.is_file else hashlib.sha256(os.fsencode(self.text)).hexdigest()[:16]

    def uses(self, placeholder: str) -> bool:
        return placeholder in _PLACEHOLDER.findall(self.text)


def filled(text: str, values: Mapping[str, str]) -> str:
    """In one pass, and leaving `${...}` and all other braces alone."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)


def expand(arguments: Sequence[str], parameters: Parameters) -> list[BotVariant]:
    """One variant for each argument, and for each value of the parameters that it uses."""
    lists = {name: _values(name, given, arguments) for name, given in parameters.items()}
    variants = []
    for argument, label in zip(arguments, _labels(arguments), strict=True):
        if not argument.strip():
            raise HarnessError("A variant is empty. Give a shell command in quotes, or a .jsonl file.")
        used = [name for name in lists if name in _PLACEHOLDER.findall(argument)]
        for values in product(*(lists[name] for name in used)):
            name = " ".join(filter(None, values))
            name = name if name and len(arguments) == 1 else f"{label} {name}".strip()
            variants.append(BotVariant(name, filled(argument, dict(zip(used, values, strict=True)))))
            if len(variants) > MOST_VARIANTS:
                raise HarnessError(
                    f"That is over the limit of {MOST_VARIANTS} variants. Compare fewer at once."
                )
    return variants


def final_names(usual: Sequence[str], given: Sequence[str]) -> list[str]:
    """`given` come from --name, in order. No two are left alike."""
    if len(usual) < 2:
        raise HarnessError(
            "Give today's bot and at least one variant: two commands or .jsonl files, or one command with"
            " -L NAME a,b. `harness compare sample` shows a result."
        )
    if len(given) == 1 and "," in given[0]:
        given = given[0].split(",")
    if len(given) > len(usual):
        raise HarnessError(
            f"--name is given {len(given)} times, for {plural(len(usual), 'variant')}. Drop some."
        )
    names: list[str] = []
    for index, name in enumerate(usual):
        name = (given[index].strip() if index < len(given) else "") or name
        while name in names:
            name = f"{name} ({index + 1})"
        names.append(name)
    return names


def require_runnable(variant: BotVariant) -> None:
    for word in _words(variant.text):
        if not os.path.isabs(word) and ("/" in word or Path(word).suffix) and os.path.isfile(word):
            name = word.removeprefix("./")
            raise HarnessError(
                f"{variant.name}: the command names {word}, but it runs in a checkout of an old commit. Write"
                f" {{here}}/{name} for today's file, or $PWD/{name} for the old commit's."
            )


def _words(command: str) -> Iterator[str]:
    """With the values of `--flag=value` and `NAME=value`, and the words of an inner `sh -c`."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:  # the shell knows more forms than shlex, and the rehearsal shows a real mistake
        words = command.split()
    for before, word in pairwise(["", *words]):
        yield from _words(word) if before == "-c" else [word.rpartition("=")[2]]


def _values(name: str, given: str | Sequence[str], arguments: Sequence[str]) -> list[str]:
    if name in PLACEHOLDERS:
        raise HarnessError(f"-L {name}: {{{name}}} is filled in by harness. Choose another name.")
    if not any(name in _PLACEHOLDER.findall(argument) for argument in arguments):
        raise HarnessError(
            f"-L {name}: no command has {{{name}}}, so its values would change nothing. Add it."
        )
    values = given.split(",") if isinstance(given, str) else map(str, one_or_many(given))
    return [value.strip() for value in values]


def _labels(arguments: Sequence[str]) -> list[str]:
    """A file's name, or the few words that set a command apart. A prompt or a key never becomes a name."""
    commands = [argument.split() for argument in arguments if not BotVariant("", argument).is_file]
    common = set.intersection(*map(set, commands)) if commands else set()
    files = [Path(argument).name for argument in arguments]
    labels = []
    for number, argument in enumerate(arguments, 1):
        if BotVariant("", argument).is_file:
            own = files.count(Path(argument).name) == 1
            labels.append(_FINDINGS_FILE.sub("", Path(argument).name if own else argument))
            continue
        words = [word for word in argument.split() if word not in common]
        plain = (
            0 < len(words) <= 2 and all(map(_PLAIN_NAME.fullmatch, words)) and not _SECRET.search(argument)
        )
        named = " ".join(_PLACEHOLDER.sub("", word.rpartition("/")[2]) for word in words).strip()
        labels.append(named if plain and named else "today" if number == 1 else f"variant {number}")
    return labels
