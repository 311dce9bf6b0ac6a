"""Reading a scenario file. Every mistake gets its line."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from harness.bot.modes import COMBINED, DIGEST, MODES, Design
from harness.bot.prompts import ROLES
from harness.bot.series import SERIES
from harness.bot.stages import DIFF, Writes
from harness.changes.excludes import Excludes
from harness.core import limits
from harness.core.errors import HarnessError, choose
from harness.prices.facts import Count, Fact, Positive
from harness.scenario.assume import RANGES, read_assumptions
from harness.scenario.declared import (
    LIBRARIAN,
    ROLE,
    ROUTE,
    STAGE,
    TOP,
    USUAL_STAGE,
    DeclaredRole,
    DeclaredRoute,
    DeclaredStage,
    Given,
    Scenario,
    Settings,
)
from harness.support.bundled import SCENARIOS
from harness.support.config import Document
from harness.support.files import read_text
from harness.support.text import one_or_many

DEFAULT = "payments"
_ANSWERS: dict[str, Writes] = {"findings": "findings", "text": "text", "digest": "digest"}

_Names = list[str] | str | None
_Roles = dict[str, Any] | list[Any] | str | None


class _Settings(Fact, frozen=True):
    model: str | None = None
    provider: str | None = None
    effort: str | None = None
    tier: str | None = None
    max_output_tokens: Positive | None = None
    cache_ttl: str | None = None
    cache_turns: bool | None = None
    assume: dict[str, Any] | None = None


class _Role(_Settings, frozen=True):
    brief: str | None = None


class _Stage(_Role, frozen=True):
    roles: _Roles = None
    each: str | None = None
    reads: _Names = None
    answer: str | None = None


class _Route(_Settings, frozen=True):
    name: str | None = None
    paths: _Names = None
    max_lines: Count | None = None
    max_files: Count | None = None
    roles: _Names = None
    stages: _Names = None


class _Skip(Fact, frozen=True):
    authors: _Names = None
    paths: _Names = None


class _File(_Settings, frozen=True):
    diff: str | None = None
    librarian_model: str | None = None
    roles: _Roles = None
    context: _Names = None
    today: str | None = None
    skip: _Skip | None = None
    chunk_tokens: Positive | None = None
    stages: dict[str, Any] | None = None
    routes: list[Any] | None = None


_Holder = TypeVar("_Holder", bound=_Settings)


def load_scenario(which: str | Path) -> Scenario:
    """A file, or the name of a bundled scenario."""
    path = Path(which)
    if not path.is_file() and not path.suffix:
        bundled = {file.stem: file for file in sorted(SCENARIOS.glob("*.yaml"))}
        path = choose("scenario", str(which), bundled)
    return read_scenario(read_text(path, limits.CONFIG_BYTES), str(path), path.parent)


def read_scenario(text: str, name: str, folder: Path = Path()) -> Scenario:
    return _Reader(Document(text, name), folder).scenario()


def built_in_role(name: str) -> DeclaredRole:
    return DeclaredRole(name.strip().lower(), choose("built-in role", name, ROLES))


def _listed(names: _Names) -> tuple[str, ...]:
    """`a, b` is a list typed without its brackets."""
    return (
        tuple(filter(None, map(str.strip, names.split(","))))
        if isinstance(names, str)
        else tuple(names or ())
    )


class _Reader:
    def __init__(self, document: Document, folder: Path) -> None:
        self._document, self._folder = document, folder

    @contextmanager
    def _at(self, *path: str) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            raise self._document.error(str(error), *path) from error

    def _given(self, value: Any, depth: int, *path: str) -> Given:
        return Given(value, self._document.place(*path), depth)

    def _read(self, data: Any, shape: type[_Holder], *path: str) -> _Holder:
        """A key that belongs one level down is no misspelling."""
        for key in data if isinstance(data, dict) else ():
            home = "assume" if key in RANGES else "roles" if key in ROLES else None
            if home in shape.__struct_fields__:
                raise self._document.error(f"{key!r} belongs under `{home}`. Move it there.", *path, key)
        return self._document.convert(data, shape, *path)

    def scenario(self) -> Scenario:
        file = self._read(self._document.data, _File)
        stages, skip = self._stages(file), file.skip or _Skip()
        scenario = Scenario(
            diff=self._folder / file.diff if file.diff else None,
            settings=self._settings(file, TOP),
            stages=stages,
            routes=self._routes(file.routes or [], stages),
            context=self._context(one_or_many(() if file.context is None else file.context)),
            skip_authors=_listed(skip.authors),
            skip_paths=self._patterns(skip.paths, "skip", "paths"),
            chunk_tokens=file.chunk_tokens,
        )
        if file.librarian_model is not None:
            scenario = replace(
                scenario, librarian_model=self._given(file.librarian_model, LIBRARIAN, "librarian_model")
            )
        return scenario if file.today is None else replace(scenario, today=self._today(file.today))

    def _settings(self, holder: _Settings, depth: int, *path: str) -> Settings:
        values = {key: getattr(holder, key) for key in _Settings.__struct_fields__ if key != "assume"}
        given = {
            key: self._given(value, depth, *path, key) for key, value in values.items() if value is not None
        }
        return Settings(given, read_assumptions(self._document, holder.assume or {}, *path))

    def _today(self, typed: str) -> Given:
        mode, _, series = typed.strip().lower().partition("/")
        with self._at("today"):
            choose("mode", mode, MODES)
            choose("series", series or "parallel", SERIES)
        return self._given(Design(mode.strip(), series.strip() or "parallel"), TOP, "today")

    def _patterns(self, patterns: _Names, *path: str) -> tuple[str, ...]:
        with self._at(*path):
            Excludes(_listed(patterns), defaults=False)
        return _listed(patterns)

    def _context(self, names: Sequence[str]) -> str:
        texts, size = [], 0
        for name in names:
            with self._at("context"):
                texts.append(read_text(self._folder / name, limits.DIFF_BYTES).replace("\r\n", "\n"))
                if (size := size + len(texts[-1])) > limits.DIFF_BYTES:
                    raise HarnessError(f"over the limit of {limits.DIFF_BYTES // limits.MB} MB. Share less.")
        return "\n".join(texts)

    def _stages(self, file: _File) -> tuple[DeclaredStage, ...]:
        if file.stages is None:
            return (
                USUAL_STAGE if file.roles is None else replace(USUAL_STAGE, roles=self._roles(file.roles)),
            )
        if file.roles is not None:
            raise self._document.error("with `stages`, roles belong to a stage. Move them into one.", "roles")
        if not 1 <= len(file.stages) <= limits.STAGES:
            raise self._document.error(
                f"there are {len(file.stages):,} stages, and the limit is 1 to {limits.STAGES}.", "stages"
            )
        written = {name: self._read(data or {}, _Stage, "stages", name) for name, data in file.stages.items()}
        # What comes before the reviewers prepares for them, and has no findings to give.
        preparing = next(
            (place for place, stage in enumerate(written.values()) if stage.roles is not None), 0
        )
        stages: list[DeclaredStage] = []
        for place, (name, stage) in enumerate(written.items()):
            if late := next((read for read in _listed(stage.reads) if read in list(written)[place:]), None):
                raise self._document.error(
                    f"{name} reads {late}, which has not answered yet. Stages run in the order written: read"
                    " an earlier one.",
                    *("stages", name, "reads"),
                )
            stages.append(self._stage(name, stage, stages, "text" if place < preparing else "findings"))
        return tuple(stages)

    def _stage(self, name: str, stage: _Stage, earlier: list[DeclaredStage], usual: Writes) -> DeclaredStage:
        path = "stages", name
        if name.strip().lower() in (DIFF, ""):
            raise self._document.error(f"the stage name {name!r} is taken. Choose another.", *path)
        if stage.roles is not None and stage.brief is not None:
            raise self._document.error(
                "a stage with roles has no brief of its own. Give each role one.", *path, "brief"
            )
        with self._at(*path, "reads"):
            sources = [DIFF, *(other.name for other in earlier)]
            reads = (DIFF,) if stage.reads is None else _known("thing to read", stage.reads, sources)
        with self._at(*path, "answer"):
            writes = choose("answer", stage.answer or usual, _ANSWERS)
        with self._at(*path, "each"):
            each_finding = stage.each is not None and choose("`each`", stage.each, {"finding": True})
            if each_finding and (not earlier or earlier[-1].writes != "findings"):
                raise HarnessError(
                    "`each: finding` needs a stage before it that answers with findings. Add one."
                )
        if not reads and not each_finding:
            raise self._document.error(
                f"the stage reads nothing. List {DIFF} or an earlier stage.", *path, "reads"
            )
        alone = DeclaredRole(name, (stage.brief or "").strip())
        roles = (alone,) if stage.roles is None else self._roles(stage.roles, *path)
        return DeclaredStage(
            name,
            roles,
            stage.roles is not None,
            reads,
            each_finding,
            writes,
            self._settings(stage, STAGE, *path),
        )

    def _roles(self, wanted: dict[str, Any] | list[Any] | str, *holder: str) -> tuple[DeclaredRole, ...]:
        path = *holder, "roles"
        if isinstance(wanted, str):  # as --roles takes them
            wanted = wanted.split(",")
        if not 1 <= len(wanted) <= limits.ROLES:
            raise self._document.error(
                f"There are {len(wanted):,} roles, and the limit is 1 to {limits.ROLES}.", *path
            )
        roles: dict[str, DeclaredRole] = {}
        for name in wanted:
            if not isinstance(name, str):
                raise self._document.error(
                    "a list of roles holds only names. Write each role as `name: brief`, without a dash.",
                    *path,
                )
            role = self._role(name, wanted[name] if isinstance(wanted, dict) else None, *path, name)
            if role.name in roles:
                raise self._document.error(f"{role.name!r} is given twice. Keep one.", *path, name)
            if role.name in (DIGEST, COMBINED, ""):
                raise self._document.error(
                    f"The role name {role.name!r} is taken. Choose another.", *path, name
                )
            roles[role.name] = role
        return tuple(roles.values())

    def _role(self, name: str, data: Any, *path: str) -> DeclaredRole:
        """A role with no brief of its own is one of the built-in five."""
        written = _Role(brief=data) if isinstance(data, str) else self._read(data or {}, _Role, *path)
        try:
            role = DeclaredRole(name, written.brief) if written.brief else built_in_role(name)
        except HarnessError as error:
            raise self._document.error(f"{error} A role of your own needs a `brief`.", *path) from error
        return replace(role, settings=self._settings(written, ROLE, *path))

    def _routes(self, written: list[Any], stages: Sequence[DeclaredStage]) -> tuple[DeclaredRoute, ...]:
        routes = tuple(self._route(data, number, stages) for number, data in enumerate(written))
        for number, route in enumerate(routes[:-1]):
            if (route.paths, route.max_lines, route.max_files) == (None, None, None):
                raise self._document.error(
                    "this route has no condition, so no later one is ever taken. Move it to the end.",
                    "routes",
                    str(number),
                )
        return routes

    def _route(self, data: Any, number: int, stages: Sequence[DeclaredStage]) -> DeclaredRoute:
        path = "routes", str(number)
        route = self._read(data or {}, _Route, *path)
        with self._at(*path, "stages"):
            kept = None if route.stages is None else _known("stage", route.stages, [s.name for s in stages])
        with self._at(*path, "roles"):
            offered = [
                role.name for s in stages if s.panel and (kept is None or s.name in kept) for role in s.roles
            ]
            roles = None if route.roles is None else _known("role", route.roles, offered)
        if () in (kept, roles):
            raise self._document.error("the route would run nothing. Name something, or use `skip`.", *path)
        paths = None if route.paths is None else self._patterns(route.paths, *path, "paths")
        name = route.name or f"route {number + 1}"
        return DeclaredRoute(
            name, paths, route.max_lines, route.max_files, roles, kept, self._settings(route, ROUTE, *path)
        )


def _known(what: str, names: _Names, known: Collection[str]) -> tuple[str, ...]:
    table = {name.lower(): name for name in known}
    return tuple(
        dict.fromkeys(name if name in known else choose(what, name, table) for name in _listed(names))
    )
