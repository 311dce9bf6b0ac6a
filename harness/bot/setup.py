"""A whole bot: which changes it skips, which pipeline each of the others gets, and how a diff is cut."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from math import ceil

from msgspec import structs

from harness.bot.modes import Design
from harness.bot.stages import Pipeline, Role
from harness.core.assumptions import Assumptions
from harness.core.change import Change, ChangeSize, FileSize
from harness.prices.offers import other_lifetime


@dataclass(frozen=True, slots=True)
class Route:
    pipeline: Pipeline
    touches: Callable[[str], bool] | None = None
    max_lines: int | None = None
    max_files: int | None = None

    @property
    def conditional(self) -> bool:
        return (self.touches, self.max_lines, self.max_files) != (None, None, None)

    def takes(self, files: Sequence[FileSize]) -> bool:
        return (
            (self.max_files is None or len(files) <= self.max_files)
            and (self.max_lines is None or sum(file.lines for file in files) <= self.max_lines)
            and (self.touches is None or any(self.touches(file.path) for file in files))
        )


@dataclass(frozen=True, eq=False, slots=True)
class Setup:
    whole: Pipeline  # for a change that no route takes
    assume: Assumptions  # those at the top, of which the re-reviews count
    today: Design
    routes: tuple[Route, ...] = ()
    skip_authors: tuple[str, ...] = ()
    skip_paths: tuple[str, ...] = ()
    chunk_tokens: int | None = None
    notes: tuple[str, ...] = ()

    @property
    def pipelines(self) -> list[Pipeline]:
        return [self.whole, *(route.pipeline for route in self.routes)]

    @property
    def roles(self) -> list[Role]:
        """Of every route, the librarians too."""
        return [role for pipeline in self.pipelines for role in pipeline.everyone]

    def with_pipelines(self, change: Callable[[Pipeline], Pipeline]) -> "Setup":
        routes = tuple(replace(route, pipeline=change(route.pipeline)) for route in self.routes)
        return replace(self, whole=change(self.whole), routes=routes)

    def with_roles(self, change: Callable[[Role], Role]) -> "Setup":
        return self.with_pipelines(lambda pipeline: pipeline.with_roles(change))

    def with_lifetime(self, *, long: bool) -> "Setup":
        """For every model that offers two."""
        offers = {
            id(role.offer): other
            for role in self.roles
            if role.offer.long != long and (other := other_lifetime(role.offer))
        }
        return self.with_roles(
            lambda role: structs.replace(role, offer=offers.get(id(role.offer), role.offer))
        )

    def with_other_lifetime(self) -> "Setup | None":
        lead = self.whole.lead.offer
        return self.with_lifetime(long=not lead.long) if other_lifetime(lead) else None

    def as_sent(self) -> "Setup":
        """A preamble has a size and no text, so a live run sends none."""
        if not any(role.assume.preamble_tokens.high for role in self.roles):
            return self
        sent = self.with_roles(lambda role: role.assuming(preamble_tokens=0))
        return replace(
            sent,
            notes=(*self.notes, "preamble_tokens is only simulated: this run did not send them."),
        )

    def skips(self, author: str | None) -> bool:
        """A pattern may match the name or the address. Its brackets are plain, as in `renovate[bot]`."""
        if author is None or not self.skip_authors:
            return False
        name, _, address = author.lower().partition(" <")
        patterns = (pattern.lower().replace("[", "[[]") for pattern in self.skip_authors)
        return any(fnmatchcase(text, pattern) for pattern in patterns for text in (name, address.rstrip(">")))

    def pipeline(self, files: Sequence[FileSize] | None) -> Pipeline:
        """That of the first route whose conditions all hold. Where they cannot be told, everything runs."""
        for route in self.routes:
            if files is None and route.conditional:
                break
            if route.takes(files or ()):
                return route.pipeline
        return self.whole

    def cuts(self, sized: ChangeSize) -> list[range]:
        """The files of each piece, in order. One file is never cut, however large."""
        tokens, files = sized.tokens[self.whole.lead.column], sized.files or ()
        if self.chunk_tokens is None or tokens <= self.chunk_tokens:
            return []
        most = self.chunk_tokens / tokens * sum(file.characters for file in files)
        starts, held = [0], 0
        for index, file in enumerate(files):
            if held and held + file.characters > most:
                starts, held = [*starts, index], 0
            held += file.characters
        return [range(start, end) for start, end in zip(starts, [*starts[1:], len(files)], strict=True)]

    def change(self, sized: ChangeSize, identity: str) -> Change:
        """Pieces share the tokens by their size. With no files to cut between, they are equal."""
        if sized.files is None:
            count = ceil(sized.tokens[self.whole.lead.column] / self.chunk_tokens) if self.chunk_tokens else 1
            sizes = [1] * count
        else:
            sizes = [
                sum(file.characters for file in sized.files[cut.start : cut.stop]) for cut in self.cuts(sized)
            ]
        if len(sizes) < 2:
            return Change(identity, sized.tokens)
        whole = sum(sizes)
        chunks = (
            Change(f"{identity} piece {number}", tuple(round(count * size / whole) for count in sized.tokens))
            for number, size in enumerate(sizes, 1)
        )
        return Change(identity, sized.tokens, chunks=tuple(chunks))
