"""Findings in a review that is written as text or Markdown.

A finding is a list item, heading or line that cites a line of the change, or that leads with one of its
files. Whatever is nested under it belongs to it. Two other layouts are common, and are read as meant:

    ### The cache key has no tenant        ### app/cache.py
    **File:** `app/cache.py:12`            - Line 12: the key has no tenant.
    Two tenants share an entry.            - Line 40: nothing ever expires.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from harness.quality.citations import LINES
from harness.quality.findings import BotFinding, is_severity, resolve

_LINE_CHARACTERS, _MENTIONS, _DEPTH = 4_000, 10, 32
# A line in bold is one too, perhaps with a place after it.
_HEADING = re.compile(r"(#{1,6})\s|(?:\d+[.)] )?\*\*[^*]+(?:\*\*:?|(?<!:)\*\* (?:[-\u2014] )?\S+:\d\S*)$")
_ITEM = re.compile(r"(?:[-*+\u2022]|\d{1,4}[.)])\s+")
_FENCE = re.compile(r"```|~~~")
_FOLDERS = re.compile(r"[^\s`'\"(<\[*|,=]*")  # matched backwards, from a file's name
_SEPARATOR = re.compile(r"[`*\"'\])]*(?:\s*[:|(\u2013\u2014]|\s+-+\s)")
_LINE_ALONE = re.compile(r"\b(?:[Ll]ines?[:*` ]{1,6}|L)(\d{1,9})(?:\s*[-\u2013]\s*L?(\d{1,9}))?\b")
_LABELS = re.compile(r"\b(?:at|files?|in|lines?|location|path|where)\b|[\W\d_]+", re.IGNORECASE)
_TAGS = re.compile(r"\[[^\]]{1,20}\]|\([^)]{1,20}\)|\*\*\w{1,20}:?\*\*")
_SEVERITY = re.compile(r"(?:^|[\[(*|:\u2014-]\s*)(\w+)(?=\s*[\])*|:\u2014]|\s+-|$)", re.MULTILINE)


@dataclass
class _Node:
    depth: int  # headings are below zero, and the rest count their indentation
    lines: list[str]
    is_item: bool = False
    children: list["_Node"] = field(default_factory=list)

    def text(self) -> str:
        return "\n".join([*self.lines, *(child.text() for child in self.children)])


class _Mention(NamedTuple):
    file: str
    line: int | None
    last_line: int | None
    old: bool
    alone: bool  # its line says nothing else


class _Reader:
    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
        self._by_name: dict[str, list[str]] = {}
        for path in sorted(paths, key=len, reverse=True):
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)
        names = "|".join(map(re.escape, sorted(self._by_name, key=len, reverse=True)))
        self._mention = re.compile(rf"(?<![\w.-])({names})(?![\w/-]|\.\w)(?:{LINES})?")

    def outline(self, text: str) -> _Node:
        open_nodes, fenced, after_blank = [_Node(-10, [])], False, True
        for raw in text.expandtabs(4).splitlines():
            line, last = raw.strip()[:_LINE_CHARACTERS], open_nodes[-1]
            indent = len(raw) - len(raw.lstrip())
            fenced ^= bool(_FENCE.match(line)) and line.count("```") != 2
            if fenced or not line or _FENCE.fullmatch(line):  # quoted code cites nothing
                after_blank = True
                continue
            heading, item = None if indent else _HEADING.match(line), _ITEM.match(line)
            follows = not after_blank and last.depth >= 0 and not (self.place(line) and indent <= last.depth)
            if not (heading or item) and (follows or (last.is_item and indent > last.depth)):
                last.lines.append(line)
            else:
                depth = len(heading[1] or "#" * 7) - 9 if heading else indent
                while open_nodes[-1].depth >= depth or len(open_nodes) > _DEPTH:
                    open_nodes.pop()
                node = _Node(depth, [line[item.end() :] if item else line.lstrip("# ")], bool(item))
                open_nodes[-1].children.append(node)
                open_nodes.append(node)
            after_blank = False
        return open_nodes[0]

    def place(self, line: str) -> _Mention | None:
        """The first that the line cites with a line number, or the file that it leads with."""
        leading = None
        for match in islice(self._mention.finditer(line), _MENTIONS):
            start, file = self._file(line, match.start(), match.end(1))
            if file is None:
                continue
            before, after = line[:start], line[match.end() :]
            alone = len(after) < 100 and not _LABELS.sub("", before + after)
            leads = not _LABELS.sub("", _TAGS.sub("", before)) and (alone or _SEPARATOR.match(after))
            if match[2]:
                numbers = re.findall(r"\d+", match[2].partition(",")[0])
                return _Mention(file, int(numbers[0]), int(numbers[-1]), bool(match[3]), alone)
            if leads and not leading:
                leading = _Mention(file, None, None, False, alone)
        return leading

    def _file(self, line: str, name_start: int, end: int) -> tuple[int, str | None]:
        """Where the path that ends with this file name starts, and which file of the change it is."""
        whole = (path for path in self._by_name[line[name_start:end]] if line.endswith(path, 0, end))
        start = end - len(next(whole, line[name_start:end]))  # a path of the change may hold spaces
        if folders := _FOLDERS.match(line[:start][::-1]):
            start -= folders.end() if folders[0].startswith(("/", "\\")) else 0
        file = resolve(line[start:end], self._paths)
        return start, file if file in self._paths else None

    def findings(self, node: _Node, file: str | None = None) -> Iterator[BotFinding]:
        """`file` is the one that a heading above names."""
        own = self._own_place(node)
        labels = [p for child in node.children if (p := self._own_place(child)) and self._is_label(child)]
        if own and own.alone and own.line is None and any(map(_starts_a_finding, node.children)):
            yield from self._among(node.children, own.file)
        elif own and not self._is_bare(node):
            yield _finding(node.text(), own)
        elif file and node.lines and (node.is_item or _LINE_ALONE.search(node.lines[0])):
            yield _finding(node.text(), _Mention(file, None, None, False, False))
        elif node.lines and len(labels) == 1 and self._is_title(node):
            yield _finding(node.text(), labels[0])
        else:
            yield from self._among(node.children, file)

    def _among(self, nodes: list[_Node], file: str | None) -> Iterator[BotFinding]:
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            own = self._own_place(node)
            if own and own.line is not None and self._is_bare(node):  # its words are in the next paragraph
                explained = following and not following.is_item and not self._own_place(following)
                yield _finding(following.text() if following and explained else "", own)
            else:
                yield from self.findings(node, file)

    def _own_place(self, node: _Node) -> _Mention | None:
        return next(filter(None, map(self.place, node.lines)), None)

    def _is_label(self, node: _Node) -> bool:
        return any(place.alone for place in map(self.place, node.lines) if place)

    def _is_bare(self, node: _Node) -> bool:
        return len(node.lines) == 1 and not node.children and self._is_label(node)

    def _is_title(self, node: _Node) -> bool:
        """A list of the files that were reviewed has a title too, but it gives no line and says no more."""
        places = [place for place in map(self._own_place, node.children) if place]
        return any(place.line for place in places) or bool(_LINE_ALONE.search(node.text()))


def _starts_a_finding(node: _Node) -> bool:
    return node.is_item or bool(_LINE_ALONE.search(node.lines[0]))


def _finding(text: str, place: _Mention) -> BotFinding:
    line, last = place.line, place.last_line
    if line is None and (given := _LINE_ALONE.search(text)):
        line, last = int(given[1]), int(given[2] or given[1])
    severity = next(filter(is_severity, _SEVERITY.findall(text[:_LINE_CHARACTERS])), "")
    return BotFinding(
        text=text,
        file=place.file,
        line=line,
        last_line=last,
        side="old" if place.old else "new",
        severity=severity,
    )


def findings_in_text(text: str, paths: Collection[str]) -> Iterator[BotFinding]:
    """`paths` are the change's files."""
    if paths:
        reader = _Reader(paths)
        yield from reader.findings(reader.outline(text))
