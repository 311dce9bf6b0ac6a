"""Which places of a diff a digest points its readers to."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

_NUMBERS = r"L?\d{1,9}(?:\s*[-\u2013]\s*L?\d{1,9})?"
# What follows a file's name. Its groups are the lines, and whether they are on the old side.
_LINES = (
    rf"[`*\"']*(?::\s*|#|,?\s+\(?(?:at |on )?lines? )((?:{_NUMBERS})(?:,\s*{_NUMBERS})*)[`*)]*(\s*\(old\))?"
)


class Citation(NamedTuple):
    first: int
    last: int
    old: bool


def citations(digest: str, paths: Collection[str]) -> dict[str, list[Citation]]:
    """The files that the digest names, by path or by an unambiguous file name, with the lines it gives."""
    names = Counter(path.rpartition("/")[2] for path in paths)
    cited = {}
    for path in paths:
        name = path.rpartition("/")[2]
        if not name or name not in digest:
            continue
        spellings = [path, name] if names[name] == 1 else [path]
        named = "|".join(map(re.escape, spellings))
        mention = rf"(?<![\w./-])(?:[ab]/|\./)?(?:{named})(?![\w/-]|\.\w)(?:{_LINES})?"
        if mentions := re.findall(mention, digest):
            cited[path] = [
                Citation(int(numbers[0]), int(numbers[-1]), bool(old))
                for spans, old in mentions
                for span in spans.split(",")
                if (numbers := re.findall(r"\d+", span))
            ]
    return cited
