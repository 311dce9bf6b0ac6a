"""One finding of any bot, and which file of a change it names."""

import re
from collections.abc import Collection, Iterable

from msgspec import Struct, structs

from harness.core.change import Side
from harness.quality.severity import SeverityLevel, level_of
from harness.quality.words import Words, words_of

_ABSOLUTE = re.compile(r"/|[A-Za-z]:/|\.\./|~/")


class BotFinding(Struct, frozen=True, kw_only=True, gc=False):
    text: str = ""
    file: str | None = None
    line: int | None = None
    last_line: int | None = None  # None: it names one line
    side: Side = "new"
    severity: str = ""  # in the bot's own word
    roles: tuple[str, ...] = ()  # of the reviewers that made it, in lower case
    words: Words = frozenset()  # filled in by `prepared`

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""

    @property
    def level(self) -> SeverityLevel | None:
        return level_of(self.severity)

    @property
    def is_serious(self) -> bool:
        return self.level in ("critical", "high")


def prepared(findings: Iterable[BotFinding], paths: Collection[str] = ()) -> list[BotFinding]:
    """Ready to be matched: with their words, and with their files named as the change names them."""
    return [
        structs.replace(
            finding, words=_own_words(finding), file=finding.file and resolve(finding.file, paths)
        )
        for finding in findings
    ]


def _own_words(finding: BotFinding) -> Words:
    words = words_of(finding.text)
    own_lines = {str(finding.line), str(finding.last_line)}
    return words if words.isdisjoint(own_lines) else words - own_lines


def resolve(file: str, paths: Collection[str]) -> str:
    """The one of `paths` that a bot means by `file`. If there is none, `file` in its plain spelling."""
    if file in paths:
        return file
    file = file.strip().replace("\\", "/").removeprefix("file://").removeprefix("./")
    if file in paths or not paths:
        return file
    if file[:2] in ("a/", "b/") and file[2:] in paths:
        return file[2:]
    if _ABSOLUTE.match(file):
        return max((path for path in paths if file.endswith(f"/{path}")), key=len, default=file)
    longer = [path for path in paths if path.endswith(f"/{file}")]
    return longer[0] if len(longer) == 1 else file


def same_file(one: str, other: str) -> bool:
    """Saved findings come with no change to resolve them against, so one may be absolute, or both."""
    if one == other:
        return True
    absolute = [path for path in (one, other) if _ABSOLUTE.match(path)]
    if len(absolute) == 2:  # each under a checkout of its own
        return one.rpartition("/")[2] == other.rpartition("/")[2]
    return bool(absolute) and (one.endswith(f"/{other}") or other.endswith(f"/{one}"))
