"""Reading users' files: plain or compressed, whole or streamed, within the limits."""

import io
import lzma
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

from harness.core import limits
from harness.core.errors import HarnessError, suggestion
from harness.support.text import decode, decode_stream, printable

STDIN = "-"
_CHUNK = 1 << 20
_PACKED_CHUNK = 1 << 16


def display(path: str | Path) -> str:
    return "standard input" if str(path) == STDIN else printable(str(path))


class UnreadableFile(HarnessError):
    def __init__(self, name: str, cause: str, partway: bool = False) -> None:
        super().__init__(name, cause, partway)
        self.name, self.cause, self.partway = name, cause, partway

    def __str__(self) -> str:
        return f"{self.name}: cannot be read: {self.cause}. Check that it is a whole, readable file."


class ChunkReader(io.RawIOBase):
    """Chunks of bytes, as a file that is read once."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def read_text(path: str | Path, limit: int) -> str:
    return decode(b"".join(read_chunks(path, limit)))


def read_blocks(path: str | Path) -> Iterator[str]:
    return text_blocks(read_chunks(path, limits.STREAM_BYTES))


def text_blocks(chunks: Iterable[bytes]) -> Iterator[str]:
    """The text in blocks of whole lines, so that memory does not grow with the file."""
    pending: list[str] = []
    size = 0
    for text in decode_stream(chunks):
        head, newline, tail = text.rpartition("\n")
        if newline:
            yield "".join([*pending, head, newline])
            pending, size = [], 0
        pending.append(tail)
        size += len(tail)
        if size > limits.LINE_CHARACTERS:  # passed on in pieces, for the reader to join or refuse
            yield "".join(pending)
            pending, size = [], 0
    if size:
        yield "".join(pending)


def join_blocks(blocks: Iterable[str], name: str) -> str:
    """The rest of a file that has to be held whole."""
    texts, size = [], 0
    for block in blocks:
        texts.append(block)
        if (size := size + len(block)) > limits.DOCUMENT_BYTES:
            raise HarnessError(
                f"{name}: over the limit of {limits.DOCUMENT_BYTES // limits.MB} MB for its format. Split it."
            )
    return "".join(texts)


def read_chunks(path: str | Path, limit: int) -> Iterator[bytes]:
    name = display(path)
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == STDIN else open(path, "rb") as raw:
            yield from decompressed(raw, name, limit)
    except FileNotFoundError as error:
        near = [sibling.name for sibling in Path(path).parent.glob("*")]
        raise HarnessError(
            f"{name}: no such file.{suggestion(Path(path).name, near) or ' Check the path.'}"
        ) from error
    except (OSError, ValueError) as error:
        raise UnreadableFile(name, str(getattr(error, "strerror", None) or error)) from error


def decompressed(raw: IO[bytes], name: str, limit: int) -> Iterator[bytes]:
    from xopen import xopen

    if sys.version_info >= (3, 14):
        from compression.zstd import ZstdError
    else:
        from backports.zstd import ZstdError

    size = packed = 0

    def counted() -> Iterator[bytes]:
        nonlocal packed
        while chunk := raw.read(_PACKED_CHUNK):
            packed += len(chunk)
            yield chunk

    try:
        # Given a file with no name, xopen goes by the content: a download is often misnamed.
        with xopen(io.BufferedReader(ChunkReader(counted())), "rb", threads=0) as file:
            while chunk := file.read(_CHUNK):
                size += len(chunk)
                if size > limit:
                    raise HarnessError(
                        f"{name}: over the limit of {limit // limits.MB:,} MB. Split it or trim it."
                    )
                if size > limits.DOCUMENT_BYTES and size > limits.EXPANSION * packed:
                    raise HarnessError(
                        f"{name}: expands past the limit of {limits.EXPANSION} times. Decompress it first."
                    )
                yield chunk
    except (OSError, ValueError, EOFError, ImportError, lzma.LZMAError, zlib.error, ZstdError) as error:
        raise UnreadableFile(name, str(getattr(error, "strerror", None) or error), size > 0) from error
