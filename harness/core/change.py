"""A change under review, as sizes."""

from math import ceil
from typing import Literal

from msgspec import Struct

Side = Literal["new", "old"]  # of a diff


class FileSize(Struct, frozen=True, gc=False):
    path: str
    characters: int
    lines: int  # added and removed


class ChangeSize(Struct, frozen=True, gc=False):
    id: str
    time: float | None
    author: str | None  # as "Name <email>"
    tokens: tuple[int, ...]  # by each counter, after exclusions
    skipped: tuple[int, ...]
    files: tuple[FileSize, ...] | None  # those kept, in the diff's order. A traffic plan names none.
    sampled: bool  # so large that its count is scaled up from a sample
    subject: str | None = None  # of its commit or mailed patch

    @property
    def name(self) -> str:
        return f'"{self.subject}" ({self.id})' if self.subject else self.id


class Change(Struct, frozen=True, gc=False):
    """What a pipeline's agents read of a change."""

    id: str
    tokens: tuple[int, ...]  # by each counter
    text: str = ""  # empty when it will not be sent
    chunks: "tuple[Change, ...]" = ()  # none unless it is cut into chunks

    def scaled(self, factor: float) -> "Change":
        """That share of it. Pieces keep about their size, so there are fewer of them."""
        tokens = tuple(round(count * factor) for count in self.tokens)
        count = ceil(len(self.chunks) * factor)
        each = tuple(round(total / max(count, 1)) for total in tokens)
        chunks = tuple(Change(chunk.id, each) for chunk in self.chunks[:count])
        return Change(self.id, tokens, chunks=chunks if count > 1 else ())
