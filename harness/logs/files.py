"""From the paths that the user names to the parts of files that workers read."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from harness.core import limits
from harness.core.errors import HarnessError
from harness.logs.copies import later_copies
from harness.support.bundled import SAMPLE_LOG
from harness.support.files import STDIN, display
from harness.support.jsonl import line_spans, starts_plain

SAMPLE = "sample"  # names the bundled log, unless a file does
MEMBERS = 1 << 20  # numbers are kept free after each part's, for the members of an archive

# A rotated or compressed log keeps its kind inside its name: bot.jsonl.1, bot.jsonl-20261201.gz
_LOG_NAME = re.compile(r"\.(?:jsonl?|ndjson|sse|log|csv|tsv)(?![a-z])")
# Code and prose quote rows and counts, and hold no call.
_ORDINARY_SUFFIXES = (
    "adoc bash bat c cc cfg cjs clj conf cpp cs css cts dart diff ex exs go gradle h hpp hs htm html ini"
    " ipynb j2 java jinja js jsx kt lock lua m map md mdx mjs mts patch php pl proto ps1 py pyc pyi r rb"
    " rs rst scala scss sh snap sql svelte svg swift tex tf toml ts tsx vue xml yaml yml zig zsh"
)
_ORDINARY = frozenset(_ORDINARY_SUFFIXES.split())
_AIDER_HISTORY = ".aider.chat.history"
# Installed code, and what agents keep of prompts, tools' results and the files that they edit.
_CODE = ".git .hg .hypothesis .mypy_cache .ruff_cache __pycache__ node_modules site-packages"
_KEPT = "file-history paste-cache shell-snapshots shell_snapshots tool-output tool-outputs tool-results"
_NO_LOGS = frozenset(f"{_CODE} {_KEPT}".split())
_TASK_BYTES = 8 * limits.MB
_QUICKER = 6  # comparing two files, against reading one


class Source(NamedTuple):
    path: str
    name: str
    size: int  # 0 for a pipe
    named: bool  # by the user, and not only found in a folder
    unreadable: str | None = None  # why, for a folder or a link that cannot be followed
    later: str | None = None  # the path of a larger file that opens as it does


class FilePart(NamedTuple):
    number: int
    source: Source
    span: tuple[int, int] | None = None  # of bytes, where it is not the whole file


def has_log_name(name: str) -> bool:
    return bool(_LOG_NAME.search(os.path.basename(name).lower()))


def may_hold_calls(path: str) -> bool:
    """Going by its path under a folder, or in an archive."""
    *folders, name = path.lower().split("/")
    ordinary = name.rpartition(".")[2] in _ORDINARY and "." in name and _AIDER_HISTORY not in name
    return not ordinary and _NO_LOGS.isdisjoint(folders)


def find_sources(paths: Iterable[str | Path]) -> list[Source]:
    """Each file once, however often it is named or linked to, and in an order that theirs does not change."""
    sources: dict[object, Source] = {}
    walked: set[tuple[int, int]] = set()
    for given in sorted(map(str, paths), key=_natural):
        if given == SAMPLE and not os.path.exists(given):
            sources[SAMPLE] = Source(str(SAMPLE_LOG), SAMPLE_LOG.name, SAMPLE_LOG.stat().st_size, True)
            continue
        folder = given != STDIN and os.path.isdir(given)
        for path, unreadable in _walk(given, walked) if folder else [(given, None)]:
            status = os.stat(path) if path != STDIN and os.path.isfile(path) else None
            identity = (status.st_dev, status.st_ino) if status and status.st_ino else path
            if identity not in sources or not (folder or sources[identity].named):
                size = status.st_size if status else 0
                sources[identity] = Source(path, display(path), size, not folder, unreadable)
            if len(sources) > limits.LOG_FILES:
                raise HarnessError(
                    f"{display(given)}: over the limit of {limits.LOG_FILES:,} files. Name fewer."
                )
    if not sources:
        raise HarnessError(f"{', '.join(map(display, paths))}: holds no log. Name the log itself.")
    later = later_copies((source.path, source.size) for source in sources.values())
    return [source._replace(later=later.get(source.path)) for source in sources.values()]


def _natural(name: str) -> list[str]:
    """So that part-2 comes before part-10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _walk(top: str, walked: set[tuple[int, int]]) -> Iterator[tuple[str, str | None]]:
    """Each file, or each place that cannot be read with the cause. Links are followed, but never twice."""
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            status = os.stat(folder)
            if status.st_ino and (status.st_dev, status.st_ino) in walked:
                continue
            walked.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(folder), key=lambda entry: _natural(entry.name))
        except OSError as error:
            yield folder, f"the folder cannot be read: {error.strerror}"
            continue
        folders = []
        for entry in entries:
            if entry.is_symlink() and not os.path.exists(entry.path):
                yield from [(entry.path, "it is a link to nothing")] if has_log_name(entry.name) else []
            elif entry.is_dir():
                folders += [entry.path] if entry.name.lower() not in _NO_LOGS else []
            elif entry.is_file() and may_hold_calls(entry.name):
                yield entry.path, None
        waiting += reversed(folders)


def tasks(sources: Sequence[Source], *, cut: bool, first: int = 0) -> list[list[FilePart]]:
    """Work of about even size: small files go together, and a large one of plain lines may be `cut`."""
    made: list[list[FilePart]] = []
    numbers, size = count(first * MEMBERS, MEMBERS), _TASK_BYTES
    for source in sources:
        if source.size > limits.STREAM_BYTES and (source.named or has_log_name(source.name)):
            raise HarnessError(
                f"{source.name}: over the limit of {limits.STREAM_BYTES // limits.MB:,} MB. Split it."
            )
        if cut and source.size > 4 * _TASK_BYTES and not source.later and starts_plain(source.path):
            made += [[FilePart(next(numbers), source, span)] for span in line_spans(source.path, _TASK_BYTES)]
            size = _TASK_BYTES
            continue
        if size >= _TASK_BYTES:
            made.append([])
            size = 0
        made[-1].append(FilePart(next(numbers), source))
        size += source.size // _QUICKER if source.later else source.size
    return made
