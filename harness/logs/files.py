"""From the paths that the user names to the parts that workers read."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from harness.core import limits
from harness.core.errors import HarnessError
from harness.support.bundled import SAMPLE_LOG
from harness.support.files import STDIN, display
from harness.support.jsonl import line_spans, starts_plain

SAMPLE = "sample"  # names the bundled log, unless a file does
_KINDS = (".jsonl", ".json", ".ndjson", ".sse", ".log", ".csv", ".tsv")
_BATCH_BYTES = 16 * limits.MB


class Source(NamedTuple):
    path: str
    name: str
    size: int  # 0 for a pipe
    named: bool  # by the user, and not only found in a folder


class FilePart(NamedTuple):
    number: int
    source: Source
    span: tuple[int, int] | None = None  # of bytes, where it is not the whole file


def find_sources(paths: Iterable[str | Path]) -> list[Source]:
    """Each file once, however often it is named or linked to."""
    sources: dict[object, Source] = {}
    for given in map(str, paths):
        if given == SAMPLE and not os.path.exists(given):
            sources[SAMPLE] = Source(str(SAMPLE_LOG), SAMPLE_LOG.name, SAMPLE_LOG.stat().st_size, True)
            continue
        folder = given != STDIN and os.path.isdir(given)
        inside = list(_walk(given)) if folder else [given]
        if not inside:
            raise HarnessError(f"{display(given)}: holds no {', '.join(_KINDS)} file. Name the log itself.")
        for path in inside:
            status = os.stat(path) if path != STDIN and os.path.isfile(path) else None
            identity = (status.st_dev, status.st_ino) if status and status.st_ino else path
            if identity not in sources or not (folder or sources[identity].named):
                sources[identity] = Source(path, display(path), status.st_size if status else 0, not folder)
        if len(sources) > limits.LOG_FILES:
            raise HarnessError(f"{display(given)}: over the limit of {limits.LOG_FILES:,} files. Name fewer.")
    return list(sources.values())


def _walk(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if name not in (".git", "node_modules"))
        for name in sorted(names):
            path = os.path.join(parent, name)
            # A rotated or compressed log keeps its kind inside its name: bot.jsonl.1, bot.log.2026-12-01.gz
            suffixes = {f".{part}" for part in name.lower().split(".")[1:]}
            if suffixes.intersection(_KINDS) and os.path.isfile(path):
                yield path


def batches(sources: Sequence[Source], *, cut: bool, first: int = 0) -> list[list[FilePart]]:
    """Work of about even size: small files go together, and a large one of plain lines may be `cut`."""
    made: list[list[FilePart]] = []
    numbers, size = count(first), _BATCH_BYTES
    for source in sources:
        if source.size > limits.STREAM_BYTES:
            raise HarnessError(
                f"{source.name}: over the limit of {limits.STREAM_BYTES // limits.MB:,} MB. Split it."
            )
        if cut and source.size > 2 * _BATCH_BYTES and starts_plain(source.path):
            made += [
                [FilePart(next(numbers), source, span)] for span in line_spans(source.path, _BATCH_BYTES)
            ]
            size = _BATCH_BYTES
            continue
        if size >= _BATCH_BYTES:
            made.append([])
            size = 0
        made[-1].append(FilePart(next(numbers), source))
        size += source.size
    return made
