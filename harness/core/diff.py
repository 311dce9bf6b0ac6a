"""Unified diffs as people have them: from git, GNU diff, Mercurial, Subversion or Bazaar.

Reviewers read a diff as text, so hunk counts are only a hint. They settle the two places where
the lines alone are ambiguous: a mail signature, and changed lines that look like a file header.
"""

import codecs
import re
from collections.abc import Iterator

from msgspec import Struct

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_COLOURED = re.compile(r"\x1b\[[0-9;]*m(?:diff |--- )")
_CRLF_SAVED = re.compile(r"(?:diff --git |@@ -)[^\n]*?(\r?)\n")
_HEADER = re.compile(
    r"\n(?:diff --(?:git|cc|combined) |--- [^\n]*\n\+\+\+ [^\n]*\n@@|Binary files [^ \n]*/[^\n]*"
    r" differ(?=\n|$))"
)
_HUNK = re.compile(r"@@+ -(\d{1,9})(?:,(\d{1,9}))? (?:-\S+ )*\+(\d{1,9})(?:,(\d{1,9}))? @@")
_NAME_LINE = re.compile(r"^(---|\+\+\+|rename to|copy to) ([^\t\n]*)", re.MULTILINE)
_BINARY = re.compile(r"^(?:Binary files (?:.* and )?(.*) differ|GIT binary patch)$", re.MULTILINE)
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')
_SIGNATURE = re.compile(r"\n-- \n\d[^\n]*\n*$")
_PREFIX = re.compile(r"\w+://|[^/]*/")


class FileChange(Struct, frozen=True):
    path: str
    added: int
    removed: int
    binary: bool


class Section(Struct, frozen=True, gc=False):
    """One file's part of a diff."""

    path: str
    binary: bool
    text: str


class Line(Struct, frozen=True, gc=False):
    sign: str  # "+", "-" or " "
    old: int
    new: int


def clean(text: str) -> str:
    """Undo what a terminal or an editor did to a diff: colour and Windows line ends."""
    if "\x1b" in text and _COLOURED.search(text):
        text = _COLOUR.sub("", text)
    if "\r" not in text:
        return text
    if "\n" not in text:
        return text.replace("\r", "\n")
    header = _CRLF_SAVED.search(text)
    return text.replace("\r\n", "\n") if header and header[1] else text


def sections(text: str) -> list[Section]:
    """Split a cleaned diff by file. Text before the first file is dropped."""
    text = "\n" + text
    starts: list[int] = []
    awaiting_body = False
    for match in _HEADER.finditer(text):
        at = match.start() + 1
        is_git = text[at] == "d"
        if is_git or not (awaiting_body or (starts and _ends_a_hunk(text, starts[-1], at))):
            starts.append(at)
        awaiting_body = is_git
    return [_section(text[a:b]) for a, b in zip(starts, [*starts[1:], len(text)], strict=False)]


def summarise(section: Section) -> FileChange:
    signs = [line.sign for line in lines(section)]
    return FileChange(section.path, signs.count("+"), signs.count("-"), section.binary)


def changed_lines(hunks: str) -> int:
    """Lines added and removed, by their signs alone: far quicker than `summarise`."""
    signs = hunks.startswith(("+", "-")) + hunks.count("\n+") + hunks.count("\n-")
    return signs - bool(_SIGNATURE.search(hunks[-80:]))


def lines(section: Section) -> Iterator[Line]:
    """Each line of each hunk, with its number before and after the change."""
    old = new = old_end = new_end = 0
    inside = False
    rows = section.text.rstrip("\n").split("\n")
    for index, row in enumerate(rows):
        sign = row[:1].strip("\r") or " "
        if sign == "@":
            inside = True
            if header := _HUNK.match(row):
                old, new = int(header[1]), int(header[3])
                old_end, new_end = old + int(header[2] or 1), new + int(header[4] or 1)
        elif not inside or sign == "\\":
            continue
        elif old >= old_end and new >= new_end and (sign not in "+- " or _is_trailer(rows, index)):
            inside = False
        elif sign in "+- ":  # any other line inside a hunk was wrapped by a mailer
            yield Line(sign, old, new)
            old += sign != "+"
            new += sign != "-"


def _is_trailer(rows: list[str], index: int) -> bool:
    """Whether a line past a hunk's stated end is a mail signature or a separator, not more of the hunk."""
    following = rows[index + 1][:1] if index + 1 < len(rows) else ""
    return rows[index] in ("-- ", "--", "---", "") and following not in ("+", "-", " ")


def _ends_a_hunk(text: str, start: int, at: int) -> bool:
    """Whether the `---` and `+++` at `at` are the last removed and added lines of the hunk above them."""
    hunk = text.rfind("\n@@ ", start, at) + 1
    header = _HUNK.match(text, hunk) if hunk and text[at] == "-" else None
    if header is None:
        return False
    signs = [row[:1] or " " for row in text[hunk:at].split("\n")[1:-1]]
    stated = int(header[2] or 1), int(header[4] or 1)
    context = signs.count(" ")
    return set(signs) <= set("+- \\") and stated == (
        context + signs.count("-") + 1,
        context + signs.count("+") + 1,
    )


def _section(text: str) -> Section:
    body = text.find("\n@@")
    head = text if body < 0 else text[:body]
    binary = _BINARY.search(head) if body < 0 else None
    names = {kind: _unquote(name) for kind, name in _NAME_LINE.findall(head)}
    if moved := names.get("rename to") or names.get("copy to"):
        path = moved
    elif text.startswith("diff --git "):
        path = _git_path(head.partition("\n")[0].removeprefix("diff --git "))
    elif text.startswith("diff --"):
        path = _unquote(head.partition("\n")[0].split(" ", 2)[2])
    elif binary:
        path = _without_prefix(binary[1] or "")
    else:
        path = _plain_path(names.get("---", ""), names.get("+++", ""))
    return Section(path, binary is not None, text)


def _git_path(names: str) -> str:
    """The path in `a/x b/x`, whatever the prefixes, where x may hold spaces."""
    names = names.rstrip(" \r")
    if quoted := _QUOTED.findall(names):
        old, new = _unquote(quoted[0]), _unquote(quoted[-1])
        return new if old == new and len(quoted) == 2 else _without_prefix(new)
    half = len(names) // 2
    # Prefixes differ in length by a few characters at most, so the dividing space is near the middle.
    for space in sorted(range(max(half - 32, 0), min(half + 32, len(names))), key=lambda at: abs(at - half)):
        if names[space] == " ":
            old, new = names[:space], names[space + 1 :]
            if old == new:
                return new
            if _without_prefix(old) == _without_prefix(new):
                return _without_prefix(new)
    return _without_prefix(names.rpartition(" ")[2])


def _plain_path(old: str, new: str) -> str:
    if old == new:
        return new.lstrip("/")
    if "/dev/null" in (old, new):
        return re.sub(r"^(?:[ab])?/", "", old if new == "/dev/null" else new)
    return _without_prefix(new) if old.partition("/")[0] != new.partition("/")[0] else new.lstrip("/")


def _without_prefix(name: str) -> str:
    prefix = _PREFIX.match(name)
    return name[prefix.end() :] if prefix else name


def _unquote(name: str) -> str:
    """Read git's C-style quoting, in which octal escapes are the bytes of UTF-8."""
    name = name.rstrip(" \r")
    if not _QUOTED.fullmatch(name):
        return name
    # Any escape that git does not write stays as typed.
    escaped = re.sub(
        r'\\(?:[0-3][0-7]{2}|[abfnrtv"\\])|(\\)', lambda m: m[0] * (2 if m[1] else 1), name[1:-1]
    )
    return codecs.decode(escaped.encode(), "unicode_escape").encode("latin-1").decode(errors="replace")
