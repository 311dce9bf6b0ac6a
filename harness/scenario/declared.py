"""A scenario as its file declares it. Nothing here has met a price book yet."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from harness.bot.modes import Design
from harness.bot.prompts import ROLES
from harness.bot.stages import DIFF, Writes
from harness.core.errors import HarnessError

# How near to a role a setting stands. `--model` takes the top's place.
TOP, MODEL_FLAG, STAGE, ROLE, ROUTE, FLAG, LIBRARIAN = range(7)


class Given(NamedTuple):
    value: Any
    place: str  # a file and line, or nothing for a flag
    depth: int

    def error(self, problem: object) -> HarnessError:
        return HarnessError(f"{self.place}: {problem}" if self.place else str(problem))


@dataclass(frozen=True, slots=True)
class Settings:
    """The keys that may stand at the top, in a stage, in a role or in a route."""

    given: dict[str, Given] = field(default_factory=dict)
    assume: dict[str, Any] = field(default_factory=dict)

    def __or__(self, nearer: "Settings") -> "Settings":
        return Settings(self.given | nearer.given, self.assume | nearer.assume)

    def value(self, key: str, default: Any = None) -> Any:
        return self.given[key].value if key in self.given else default


@dataclass(frozen=True, slots=True)
class DeclaredRole:
    name: str
    brief: str
    settings: Settings = field(default_factory=Settings)


@dataclass(frozen=True, slots=True)
class DeclaredStage:
    name: str
    roles: tuple[DeclaredRole, ...]  # a stage that lists none has one, named as it is
    panel: bool = True
    reads: tuple[str, ...] = (DIFF,)
    each_finding: bool = False
    writes: Writes = "findings"
    settings: Settings = field(default_factory=Settings)


def lead_stage(stages: Sequence[DeclaredStage]) -> DeclaredStage:
    """The reviewers: the first stage with roles, or else the first."""
    return next((stage for stage in stages if stage.panel), stages[0])


@dataclass(frozen=True, slots=True)
class DeclaredRoute:
    name: str
    paths: tuple[str, ...] | None
    max_lines: int | None
    max_files: int | None
    roles: tuple[str, ...] | None
    stages: tuple[str, ...] | None
    settings: Settings


USUAL_STAGE = DeclaredStage("review", tuple(DeclaredRole(name, brief) for name, brief in ROLES.items()))


@dataclass(frozen=True, slots=True)
class Scenario:
    diff: Path | None = None
    settings: Settings = field(default_factory=Settings)
    librarian_model: Given | None = None
    stages: tuple[DeclaredStage, ...] = (USUAL_STAGE,)
    routes: tuple[DeclaredRoute, ...] = ()
    context: str = ""
    today: Given = Given(Design("naive", "parallel"), "", TOP)  # noqa: RUF009 (a named tuple is immutable)
    skip_authors: tuple[str, ...] = ()
    skip_paths: tuple[str, ...] = ()
    chunk_tokens: int | None = None
    notes: tuple[str, ...] = ()  # for every report on it
