"""Calls packed small, since a later row may correct any earlier one and so all are kept until the end."""

from array import array
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Raw, msgpack
from xxhash import xxh3_64_intdigest

from harness.logs.call import LoggedCall

NO_ID = 0

_pack = msgpack.Encoder().encode
_unpack = msgpack.Decoder(list[LoggedCall]).decode
_split = msgpack.Decoder(list[Raw]).decode
unpack_one = msgpack.Decoder(LoggedCall).decode


def digest(text: str | bytes) -> int:
    """The same in every process, which `hash` is not."""
    return xxh3_64_intdigest(text if isinstance(text, bytes) else text.encode(errors="replace"))


class Batch(NamedTuple):
    packed: bytes
    ids: "array[int]"  # a digest of each call's id

    def calls(self) -> list[LoggedCall]:
        return _unpack(self.packed)

    def rows(self) -> list[Raw]:
        """Each call, still packed."""
        return _split(self.packed)

    def amended(self, changes: Mapping[int, bytes | None]) -> "Batch":
        """With the calls at these places replaced by packed ones, or taken out."""
        kept = [place for place in range(len(self.ids)) if changes.get(place, True)]
        rows = self.rows()
        calls = [Raw(new) if (new := changes.get(place)) else rows[place] for place in kept]
        return Batch(_tight(calls), array("Q", [self.ids[place] for place in kept]))


def pack(calls: Sequence[LoggedCall]) -> Batch:
    ids = [xxh3_64_intdigest(call.id.encode()) if call.id else NO_ID for call in calls]
    return Batch(_tight(calls), array("Q", ids))


def pack_one(call: LoggedCall) -> bytes:
    return _tight(call)


def _tight(value: object) -> bytes:
    """Copied, since the encoder leaves spare bytes in its result."""
    return bytes(memoryview(_pack(value)))
