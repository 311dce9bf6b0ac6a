"""A log that is saved again as it grows leaves files that are only the start of a later one.

Such a file holds nothing more, and its last row may be torn where the later one's is whole.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

_LEAST = 32_000  # bytes. A smaller file is quickly read, and may equal another by chance
_OPENING, _BLOCK = 1_000, 1 << 17


def later_copies(files: Iterable[tuple[str, int]]) -> dict[str, str]:
    """Of paths and their sizes: for each that opens as a larger one does, the next in size."""
    alike: dict[bytes, list[tuple[int, str]]] = defaultdict(list)
    for path, size in files:
        if size >= _LEAST:
            with suppress(OSError), open(path, "rb", buffering=0) as file:  # its reader will say why
                if (opening := file.read(_OPENING)).startswith(b'{"'):
                    alike[opening].append((size, path))
    ranked = (sorted(group, key=lambda pair: -pair[0]) for group in alike.values())
    return {path: later for group in ranked for (_, later), (_, path) in pairwise(group)}


def is_start_of(path: str, later: str) -> bool:
    ours, theirs = bytearray(_BLOCK), bytearray(_BLOCK)
    with open(path, "rb", buffering=0) as one, open(later, "rb", buffering=0) as other:
        while size := one.readinto(ours):
            if other.readinto(theirs) < size or not theirs.startswith(memoryview(ours)[:size]):
                return False
    return True
