"""Telling what a file is from its content, and getting it to the reader of rows."""

import re
from collections.abc import Iterator
from itertools import chain, count

from harness.core import limits
from harness.logs import attempts
from harness.logs.collector import Collector
from harness.logs.copies import is_start_of
from harness.logs.evidence import calls_in_text
from harness.logs.files import FilePart, Source, has_log_name, may_hold_calls
from harness.logs.gaps import PartContents
from harness.logs.rows import RowReader
from harness.support.archives import archive_members, is_archive
from harness.support.files import UnreadableFile, decompressed, join_blocks, read_chunks, text_blocks
from harness.support.jsonl import json_rows, plain_lines, starts_plain
from harness.support.table import any_header, find_header
from harness.support.text import decode, printable

_HEAD = 4096
# The bytes that it takes to tell each kind of file.
_TAR_HEADER = 512
_COMPRESSION_MARK = 6
_ARCHIVE_NAME = re.compile(r"\.(?:zip|tar|tgz|tar\.\w+)$", re.IGNORECASE)
_COMPRESSED_NAME = re.compile(r"\.(?:gz|xz|bz2|zst)$", re.IGNORECASE)
_OBJECT = re.compile(r'\{\s*"')
# Binary files that may hold calls: how each begins, what gives its counts away, and what to do.
_TABLES = {
    b"SQLite format 3": (
        re.compile(rb'"tokens":\{[^{}]{0,40}"input"|(?:input|prompt)_tokens[`" ]+(?:INT|int|BIGINT|bigint)'),
        "it is an SQLite database that counts tokens. Export its rows as JSON or CSV; for OpenCode, run"
        " `opencode export` on each session",
    ),
    b"PAR1": (
        re.compile(rb"(?i)tokens|usage"),
        "it is a Parquet file that counts tokens. Export it as JSON or CSV",
    ),
}
_SHEET = re.compile(r"(?:^|/)(?:xl/sharedStrings|xl/worksheets/[^/]+|content)\.xml$")


def read_file_part(part: FilePart, collector: Collector) -> Iterator[PartContents]:
    """One, or for an archive one more for each member."""
    source, contents = part.source, PartContents(part, unreadable=part.source.unreadable)
    if source.unreadable:
        yield contents
    elif source.later and is_start_of(source.path, source.later):
        contents.is_copy = True
        yield contents
    elif part.span or (source.size and starts_plain(source.path)):
        RowReader(contents, collector).read_json(plain_lines(source.path, part.span))
        yield contents
    else:
        yield from _read_stream(contents, read_chunks(source.path, limits.STREAM_BYTES), collector)


def _read_stream(
    contents: PartContents, chunks: Iterator[bytes], collector: Collector, *, nested: bool = False
) -> Iterator[PartContents]:
    source, members = contents.file_part.source, list[PartContents]()
    try:
        head = next(chunks, b"")
        chunks = chain([head], chunks)
        if is_archive(head) and nested:
            contents.unreadable = "it is an archive inside an archive. Unpack it"
        elif is_archive(head):
            _read_archive(contents, chunks, collector, members)
        elif _is_a_stump(source.name, head):
            contents.unreadable = (
                "it is too short to be what its name says, and may be cut off. Copy it again"
            )
        elif table := next((row for magic, row in _TABLES.items() if head.startswith(magic)), None):
            contents.unreadable = table[1] if source.named or any(map(table[0].search, chunks)) else None
        elif source.named or has_log_name(source.name) or "\0" not in decode(head[:_HEAD]):
            _read_text(contents, text_blocks(chunks), collector)
    except UnreadableFile as error:
        if source.named and not error.partway and not members:
            raise
        contents.unreadable = f"it cannot be read to its end: {error.cause}"
    yield contents
    yield from members


def _is_a_stump(name: str, head: bytes) -> bool:
    """Whether it was cut before the bytes that would show it to be an archive, or compressed."""
    if head.startswith((b"{", b"[")):
        return False
    if _ARCHIVE_NAME.search(name):
        return len(head) < _TAR_HEADER
    return 0 < len(head) < _COMPRESSION_MARK and bool(head.strip() and _COMPRESSED_NAME.search(name))


def _read_archive(
    contents: PartContents, chunks: Iterator[bytes], collector: Collector, members: list[PartContents]
) -> None:
    part, numbers = contents.file_part, count(contents.file_part.number + 1)
    for path, file in archive_members(chunks, part.source.name):
        name = f"{part.source.name}/{printable(path)}"
        if _SHEET.search(path):
            if any(b"token" in chunk.lower() for chunk in decompressed(file, name, limits.DOCUMENT_BYTES)):
                contents.unreadable = "it is a spreadsheet that counts tokens. Save it as CSV"
        elif may_hold_calls(path):
            member = PartContents(FilePart(next(numbers), Source(path, name, 0, False)))
            members += _read_stream(
                member, decompressed(file, name, limits.STREAM_BYTES), collector, nested=True
            )


def _read_text(contents: PartContents, blocks: Iterator[str], collector: Collector) -> None:
    source, reader = contents.file_part.source, RowReader(contents, collector)
    first = next(blocks, "")
    blocks = chain([first], blocks)
    named_csv = bool(re.search(r"\.[ct]sv(?![a-z])[^/]*$", source.name.lower()))
    if first.strip() and (named_csv or first.lstrip()[0] not in "{["):
        if not reader.maps_counts and find_header(first, attempts.COLUMNS[:2]):
            contents.attempts = attempts.read_attempts(
                join_blocks(blocks, source.name), source.name, collector.by
            )
            contents.formats.add("attempts")
            return
        if named_csv or _is_table(first):
            reader.read_table(first, blocks)
            return
    if not source.named and not _OBJECT.search(first):
        _search_prose(contents, blocks)
        return
    reader.read_json((line, text.encode(errors="replace")) for line, text in json_rows(blocks, source.name))


def _is_table(first: str) -> bool:
    return (
        bool(any_header(first)) and '{"' not in first.replace('{""', "") and not calls_in_text(first.encode())
    )


def _search_prose(contents: PartContents, blocks: Iterator[str]) -> None:
    """A program's output is a log only if it tells of tokens. Its other lines are then not listed."""
    line = 1
    for block in blocks:
        if calls := calls_in_text(block.encode(errors="replace")):
            why = (
                "it counts tokens in text that is not JSON. Log each call as a row of JSON, or move this file"
            )
            contents.damaged.append((line, why, calls))
        line += block.count("\n")
