"""How a pass settles what a log cannot tell."""

from typing import Literal, NamedTuple

Outlook = Literal["likely", "worst", "best"]


class Uncertain(NamedTuple):
    """A count of tokens or seconds under each outlook. None: as the likely one."""

    likely: int
    worst: int | None = None
    best: int | None = None


class Doubts:
    """One pass's outlook, and the others that would have given other sums."""

    def __init__(self, outlook: Outlook) -> None:
        self.outlook = outlook
        self.others: set[Outlook] = set()

    def note(self, outlook: Outlook) -> bool:
        """Note that something differs under that outlook, and say whether it is this pass's."""
        self.others.add(outlook)
        return outlook == self.outlook

    def settle(self, likely: int, worst: int | None = None, best: int | None = None) -> int:
        """The value for this pass."""
        value = likely
        if worst is not None and worst != likely and self.note("worst"):
            value = worst
        if best is not None and best != likely and self.note("best"):
            value = best
        return value
