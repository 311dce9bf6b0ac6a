"""A mode rearranges a pipeline. A new one is a function here and a row in the table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from msgspec import structs

from harness.bot.stages import DIFF, Layout, Pipeline, Stage
from harness.core.assumptions import Band

DIGEST = "digest"
COMBINED = "combined"


class Design(NamedTuple):
    """A mode and a series, on one of a job's setups."""

    mode: str
    series: str
    setup: int = 0


class Mode(NamedTuple):
    arrange: Callable[[Pipeline], Pipeline]
    objection: Callable[[Pipeline], str | None] = lambda _: None  # why it cannot rearrange this pipeline
    unfit: Callable[[Pipeline], str | None] = lambda _: None  # why it is shown, and never recommended
    loses: str | None = None  # how it changes what reviewers see
    floor: bool = False  # shown for comparison, and never named the winner
    marks: bool = False  # has siblings share a prefix, behind the provider's cache controls


def briefs(panel: Stage | None) -> str:
    return "".join(f"- {role.name}: {role.brief.strip()}\n" for role in panel.roles) if panel else ""


def _laid_out(pipeline: Pipeline, layout: Layout) -> Pipeline:
    stages = (
        structs.replace(stage, layout=layout) if stage.panel or stage.each_finding else stage
        for stage in pipeline.stages
    )
    return replace(pipeline, stages=tuple(stages))


def _naive(pipeline: Pipeline) -> Pipeline:
    """Each agent's own text comes first, so siblings share no prefix."""
    return _laid_out(pipeline, "own_first")


def _cache(pipeline: Pipeline) -> Pipeline:
    """Everything shared comes first, with a marker after the context and another after the diff."""
    return _laid_out(pipeline, "marked")


def _librarian(pipeline: Pipeline) -> Pipeline:
    """One call digests the diff for all roles, and the reviewers read only the digest."""
    pipeline = _naive(pipeline)
    panel, taken = pipeline.panel, {stage.name for stage in pipeline.stages}
    assert panel is not None
    name = DIGEST if DIGEST not in taken else f"{DIGEST} for {panel.name}"
    digest = Stage(name, (structs.replace(pipeline.librarian, name=name, stage=name),), chunked=True)
    reads = tuple(name if source == DIFF else source for source in panel.reads)
    return pipeline.with_stage(
        panel, digest, structs.replace(panel, reads=reads, chunked=False, layout="shared_first")
    )


def _combined(pipeline: Pipeline) -> Pipeline:
    """One agent plays every role, and writes as much as all of them would."""
    pipeline = _naive(pipeline)
    panel = pipeline.panel
    assert panel is not None
    means = {
        name: Band(*map(fmean, zip(*(role.assume.bands[name] for role in panel.roles), strict=True)))
        for name in ("review_output_tokens", "answer_tokens", "turns", "tokens_per_turn", "preamble_tokens")
    }
    role = structs.replace(
        panel.roles[0],
        name=COMBINED,
        brief=f"Review it once for each of these roles, in one answer:\n{briefs(panel)}",
        max_output_tokens=max(role.max_output_tokens for role in panel.roles),
        assume=structs.replace(panel.roles[0].assume, **means),
        weight=len(panel.roles),
    )
    return pipeline.with_stage(
        panel, structs.replace(panel, roles=(role,), panel=False, layout="shared_first")
    )


def _no_diff_to_digest(pipeline: Pipeline) -> str | None:
    panel = pipeline.panel
    if panel is None:
        return "no stage has roles"
    return None if DIFF in panel.reads and not panel.each_finding else "its reviewers do not review the diff"


def _no_one_model(pipeline: Pipeline) -> str | None:
    if pipeline.panel is None:
        return "no stage has roles"
    return (
        "its roles differ in model" if len({r.offer.model.name for r in pipeline.panel.roles}) > 1 else None
    )


def _would_open_the_files(pipeline: Pipeline) -> str | None:
    tools = pipeline.panel and any(role.uses_tools for role in pipeline.panel.roles)
    return "reviewers with tools would open the files anyway" if tools else None


MODES = {
    "naive": Mode(_naive),
    "cache": Mode(_cache, marks=True),
    "librarian": Mode(
        _librarian, _no_diff_to_digest, _would_open_the_files, loses="reviewers read a digest, not the diff"
    ),
    "combined": Mode(_combined, _no_one_model, loses="one call plays every role", floor=True),
}


def designs_of(
    modes: Sequence[str], series: Sequence[str], setup: int = 0, *, thrifty: bool = False
) -> list[Design]:
    """If `thrifty`, no cold series of a mode that sets no markers: live, it would pay twice for one
    answer."""
    return [
        Design(mode, name, setup)
        for mode in modes
        for name in series
        if not (thrifty and name == "cold" and not MODES[mode].marks)
    ]


def arranged(pipeline: Pipeline, mode: str) -> Pipeline:
    """A route that the mode cannot rearrange runs as it is."""
    return MODES["naive" if MODES[mode].objection(pipeline) else mode].arrange(pipeline)
