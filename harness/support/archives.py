"""The members of a zip or tar archive."""

import io
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

from harness.core import limits
from harness.core.errors import HarnessError
from harness.support.files import ChunkReader, UnreadableFile

_ZIP = b"PK\x03\x04"
_CHUNK = 1 << 18  # bytes


def is_archive(head: bytes) -> bool:
    """From its first bytes, decompressed."""
    return head.startswith(_ZIP) or head[257:262] == b"ustar"


def archive_members(chunks: Iterator[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Each regular file's path and content, good until the next is asked for. Nothing is unpacked."""
    head = next(chunks, b"")
    chunks = chain([head], chunks)
    with _faults_of(name):
        members = _zip_members(chunks, name) if head.startswith(_ZIP) else _tar_members(chunks, name)
        for number, (path, file) in enumerate(members):
            if number == limits.LOG_FILES:
                raise HarnessError(f"{name}: over the limit of {limits.LOG_FILES:,} files. Name fewer.")
            yield path, io.BufferedReader(ChunkReader(_content(file, name)))


@contextmanager
def _faults_of(name: str) -> Iterator[None]:
    import tarfile
    import zipfile

    try:
        yield
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError) as error:
        raise UnreadableFile(name, str(error), partway=True) from error


def _content(member: IO[bytes], name: str) -> Iterator[bytes]:
    with _faults_of(name):
        while chunk := member.read(_CHUNK):
            yield chunk


def _tar_members(chunks: Iterator[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """tarfile takes a header that is missing, cut or damaged for the end, so the end is checked here."""
    import tarfile

    size = content = 0  # bytes so far, and up to the last that is not zero

    def measured() -> Iterator[bytes]:
        nonlocal size, content
        for chunk in chunks:
            if used := len(chunk.rstrip(b"\0")):
                content = size + used
            size += len(chunk)
            yield chunk

    rest = measured()
    with tarfile.open(fileobj=io.BufferedReader(ChunkReader(rest)), mode="r|") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file
        end = archive.offset
    deque(rest, maxlen=0)
    if size < end + tarfile.BLOCKSIZE:
        raise UnreadableFile(name, "the archive is cut off, so files may be missing", partway=True)
    if content > end:
        raise UnreadableFile(name, "the archive is damaged, or has another joined to it", partway=True)


def _zip_members(chunks: Iterator[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Its directory is at its end, so it is copied to where that can be sought."""
    import tempfile
    import zipfile

    with tempfile.SpooledTemporaryFile(limits.DOCUMENT_BYTES) as copy:
        for chunk in chunks:
            copy.write(chunk)
        packed = copy.tell()
        with zipfile.ZipFile(copy) as archive:
            # zipfile takes the last directory that it finds, which may be that of a zip inside a cut one.
            if min((member.header_offset for member in archive.infolist()), default=0):
                raise UnreadableFile(
                    name, "the archive is cut off, or has another joined to it", partway=True
                )
            size = sum(member.file_size for member in archive.infolist())
            if size > min(max(limits.DOCUMENT_BYTES, limits.EXPANSION * packed), limits.STREAM_BYTES):
                raise HarnessError(f"{name}: expands past the limit. Unpack it first.")
            for member in archive.infolist():
                if not member.is_dir():
                    with archive.open(member) as file:
                        yield member.filename, file
