"""Who takes part in a comparison that runs commands, and how they stand so far."""

from collections.abc import Mapping
from dataclasses import dataclass

from harness.commands.compare.matches import Reference
from harness.commands.compare.reviewers import (
    Reviewer,
    is_given_up,
    last_review,
    ran_reviewer,
    under_change_ids,
)
from harness.commands.compare.scores import Scores, Standard, score
from harness.commands.compare.variants import BotVariant
from harness.ledger.comparison import RERUN, ComparisonLedger

FILE, LABELS = "file", "labels"  # references that nothing is run for


@dataclass(frozen=True)
class Lineup:
    """Reviewers go by the ledger's words for them: a variant's number, `rerun`, or a reference's digest."""

    names: list[str]  # of the variants
    saved: Mapping[str, Reviewer]  # the variants that are files
    commands: Mapping[str, BotVariant]  # none where a run is only scored again
    reference: str
    given: Reference | None  # a file or a golden set

    @property
    def variants(self) -> list[str]:
        return [str(number) for number in range(len(self.names))]

    @property
    def digests(self) -> list[str | None]:
        return [self.commands[each].digest if each in self.commands else None for each in self.variants]

    @property
    def runners(self) -> list[str]:
        """In the order in which they review a change."""
        today, *others = self.variants
        everyone = [today, *([] if self.given else [self.reference]), *others]
        return [reviewer for reviewer in everyone if reviewer not in self.saved]

    def name(self, reviewer: str) -> str:
        if reviewer.isdecimal():
            return self.names[int(reviewer)]
        return f"{self.names[0]} (second run)" if reviewer == RERUN else "the reference"

    def is_dropped(self, ledger: ComparisonLedger, change: str) -> bool:
        """Whether it is left out for all, so that no more should be spent on it."""
        wanted = last_review(ledger, self.reference, change) if self.reference != RERUN else None
        return is_given_up(ledger, self.runners, change) or bool(
            wanted and wanted.ending in ("failed", "unreadable")
        )

    def due(self, ledger: ComparisonLedger, change: str) -> list[str]:
        if self.is_dropped(ledger, change):
            return []
        return [r for r in self.runners if r not in ledger.stopped and not last_review(ledger, r, change)]

    def reviewer(self, ledger: ComparisonLedger, reviewer: str) -> Reviewer:
        if reviewer in self.saved:
            saved = under_change_ids(self.saved[reviewer], ledger.changes.values())
            return Reviewer(self.name(reviewer), saved.reviews)
        return ran_reviewer(ledger, reviewer, self.name(reviewer))

    def reference_of(self, ledger: ComparisonLedger) -> Reference:
        if self.given:
            return self.given._replace(
                reviewer=under_change_ids(self.given.reviewer, ledger.changes.values())
            )
        reviewer = self.reviewer(ledger, self.reference)
        return Reference(
            "rerun" if self.reference == RERUN else "given", reviewer, self.reference_description
        )

    @property
    def reference_description(self) -> str:
        if self.given:
            return self.given.description
        return (
            f"a second run of {self.names[0]}" if self.reference == RERUN else "the reference bot's findings"
        )

    def scores(self, ledger: ComparisonLedger, standard: Standard) -> Scores:
        changes = [change for change in ledger.changes if not self.is_dropped(ledger, change)]
        reviewers = [self.reviewer(ledger, variant) for variant in self.variants]
        return score(reviewers, self.reference_of(ledger), changes, standard)
