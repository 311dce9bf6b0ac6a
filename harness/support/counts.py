"""Named counts that add up."""

from typing import Self

from msgspec import Struct, structs


class Counters(Struct):
    """Each field of a subclass is a number."""

    def add(self, other: Self) -> None:
        for name, more in structs.asdict(other).items():
            setattr(self, name, getattr(self, name) + more)
