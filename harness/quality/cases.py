"""A golden case, and the checks that a set must pass before anything is sent."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from harness.core.change import Side
from harness.core.diff import Section, lines
from harness.quality.findings import BotFinding
from harness.quality.labels import Labels
from harness.quality.words import WordWeights

Place = tuple[str, Side, int]


@dataclass(frozen=True)
class Case:
    id: str
    folder: str
    text: str
    sections: list[Section]
    labels: Labels
    weights: WordWeights = field(default_factory=WordWeights, compare=False)  # by its whole set's labels

    @property
    def by_bug(self) -> bool:
        """All the labels of a Defects4J case describe one bug."""
        return str(self.labels.source.get("dataset", "")).lower() == "defects4j"

    @cached_property
    def paths(self) -> set[str]:
        return {section.path for section in self.sections}

    @cached_property
    def labels_as_findings(self) -> list[BotFinding]:
        return [label.as_finding for label in self.labels.findings]

    @cached_property
    def places(self) -> dict[Place, bool]:
        """Every line that the diff shows, and whether it is a changed one."""
        shown: dict[Place, bool] = {}
        for section in self.sections:
            for line in lines(section):
                if line.sign != "-":
                    shown[section.path, "new", line.new] = line.sign == "+"
                if line.sign != "+":
                    shown[section.path, "old", line.old] = line.sign == "-"
        return shown

    @property
    def expectations(self) -> tuple[list[tuple[str, str, int, int]], list[str]]:
        spans = sorted(
            (label.file, str(label.side), label.line_start, label.line_end) for label in self.labels.findings
        )
        return spans, sorted(set(self.labels.allowed_verdicts or ()))

    @cached_property
    def digest(self) -> str:
        """Of all that a signature vouches for."""
        vouched = self.text, self.labels.findings, self.labels.allowed_verdicts
        return hashlib.sha256(msgspec.json.encode(vouched)).hexdigest()

    @property
    def signed(self) -> bool:
        labels = self.labels
        return labels.status == "signed" and bool(labels.signed_by) and labels.signed_digest == self.digest


def integrity_problems(cases: Sequence[Case]) -> list[str]:
    problems = []
    ids: dict[str, Case] = {}
    diffs: dict[str, Case] = {}
    for case in cases:
        if (twin := ids.setdefault(case.id.lower(), case)) is not case:
            problems.append(
                f"{case.folder}: its id {case.id!r} is a duplicate of {twin.folder}'s. Rename one."
            )
        if (twin := diffs.setdefault(case.text.strip(), case)).expectations != case.expectations:
            problems.append(
                f"{case.folder}: has the same diff as {twin.folder}, with different expectations. Keep one."
            )
        if case.labels.allowed_verdicts == []:
            problems.append(f"{case.folder}: allows no verdict. List at least one, or leave the key out.")
        for number, label in enumerate(case.labels.findings, 1):
            span = range(label.line_start, label.line_end + 1)
            if not span or not all((label.file, label.side, line) in case.places for line in span):
                problems.append(
                    f"{case.folder}: label {number}, {label.file}:{label.line_start}-{label.line_end}"
                    f" ({label.side}), is outside its diff. Correct its file, lines or side."
                )
    return problems
