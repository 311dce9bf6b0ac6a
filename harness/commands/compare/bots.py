"""The bots of a comparison: today's, its variants and the reference, each a command or a file."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.commands.compare.reviewers import Reference, ReferenceKind, Reviewer
from harness.commands.compare.variants import BotVariant
from harness.ledger.comparison import RERUN
from harness.quality.posted import PostedComments

TODAY = "0"
# The ledger's words for references that nothing is run for.
FILE = "file"
LABELS = "labels"
POSTED = "posted"


@dataclass(frozen=True)
class Bots:
    """They go by the ledger's words for them: a variant's number, `rerun`, or a reference's digest."""

    names: list[str]  # of the variants, with today's first
    saved: Mapping[str, Reviewer]  # the variants that are files
    commands: Mapping[str, BotVariant]  # none where a run is only scored again
    reference: str
    given: Reference | None = None  # its findings, unless it is a command
    posted: PostedComments | None = None

    @property
    def variants(self) -> list[str]:
        return [str(number) for number in range(len(self.names))]

    @property
    def digests(self) -> list[str | None]:
        return [self.commands[each].digest if each in self.commands else None for each in self.variants]

    @property
    def runners(self) -> list[str]:
        """Those that are commands, in the order in which they review a change."""
        today, *others = self.variants
        everyone = [today, *([] if self.given else [self.reference]), *others]
        return [reviewer for reviewer in everyone if reviewer not in self.saved]

    def name(self, reviewer: str) -> str:
        if reviewer.isdecimal():
            return self.names[int(reviewer)]
        return f"{self.names[0]} (second run)" if reviewer == RERUN else "the reference"

    def command(self, reviewer: str) -> BotVariant:
        return self.commands[reviewer]._replace(name=self.name(reviewer))

    @property
    def reference_kind(self) -> ReferenceKind:
        if self.given:
            return self.given.kind
        return "rerun" if self.reference == RERUN else "given"

    @property
    def reference_description(self) -> str:
        if self.given:
            return self.given.description
        return (
            f"a second run of {self.names[0]}" if self.reference == RERUN else "the reference bot's findings"
        )
