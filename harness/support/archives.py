"""The members of a zip or tar archive."""

import io
import zlib
from collections.abc import Iterator
from typing import IO

from harness.core import limits
from harness.core.errors import HarnessError
from harness.support.files import ChunkReader, UnreadableFile

_ZIP = b"PK\x03\x04"


def is_archive(head: bytes) -> bool:
    """From its first bytes, decompressed."""
    return head.startswith(_ZIP) or head[257:262] == b"ustar"


def archive_members(chunks: Iterator[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Each regular file's path and content, good until the next is asked for. Nothing is unpacked."""
    import tarfile
    import zipfile

    stream = io.BufferedReader(ChunkReader(chunks))
    try:
        members = (
            _zip_members(stream, name) if stream.peek(len(_ZIP)).startswith(_ZIP) else _tar_members(stream)
        )
        for number, member in enumerate(members):
            if number == limits.LOG_FILES:
                raise HarnessError(f"{name}: over the limit of {limits.LOG_FILES:,} files. Name fewer.")
            yield member
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, RuntimeError, ValueError, EOFError) as error:
        raise UnreadableFile(name, str(error), partway=True) from error


def _tar_members(stream: IO[bytes]) -> Iterator[tuple[str, IO[bytes]]]:
    import tarfile

    with tarfile.open(fileobj=stream, mode="r|") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield member.name, file


def _zip_members(stream: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
    """Its directory is at its end, so it is copied to where that can be sought."""
    import shutil
    import tempfile
    import zipfile

    with tempfile.SpooledTemporaryFile(limits.DOCUMENT_BYTES) as copy:
        shutil.copyfileobj(stream, copy)
        packed = copy.tell()
        with zipfile.ZipFile(copy) as archive:
            size = sum(member.file_size for member in archive.infolist())
            if size > min(max(limits.DOCUMENT_BYTES, limits.EXPANSION * packed), limits.STREAM_BYTES):
                raise HarnessError(f"{name}: expands past the limit. Unpack it first.")
            for member in archive.infolist():
                if not member.is_dir():
                    with archive.open(member) as file:
                        yield member.filename, file
