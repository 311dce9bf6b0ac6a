"""One diff as a bot meets it: what is left out, which route it takes, and its pieces."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from harness.bot.setup import Setup
from harness.bot.stages import Pipeline
from harness.changes.diff import Diff, leave_out, read_diff, read_git
from harness.changes.git import Repository
from harness.core.change import Change, ChangeSize, FileSize
from harness.core.diff import summarise
from harness.core.errors import HarnessError
from harness.prices.facts import Model
from harness.scenario.declared import Scenario
from harness.scenario.file import DEFAULT, load_scenario
from harness.simulate.first_prompt import first_prompt_notes, fit_diff_in_first_prompts
from harness.support.text import one_or_many
from harness.tokens.counter import Counter, counter_for


class ReviewedChange(NamedTuple):
    sized: ChangeSize
    pipeline: Pipeline
    change: Change

    @property
    def tokens(self) -> int:
        return self.change.tokens[self.pipeline.lead.column]

    @property
    def notes(self) -> list[str]:
        route, chunks = self.pipeline.route, self.change.chunks
        notes = (
            [f"The change takes {route if route.startswith('route ') else f'the route {route}'}."]
            if route
            else []
        )
        notes += first_prompt_notes(
            [self.pipeline], self.tokens / max(self.sized.tokens[self.pipeline.lead.column], 1), "this diff"
        )
        return notes + ([f"The diff is cut into {len(chunks)} pieces."] if chunks else [])


def diff_for(
    scenario: Scenario,
    diff: str | Path | None,
    git: str | None,
    exclude: Sequence[str],
    *,
    default_excludes: bool,
) -> Diff:
    """The change that the flags or the scenario name, without the files that the bot skips."""
    if diff is not None and git is not None:
        raise HarnessError("--diff and --git each name the change. Give one.")
    if git is not None:
        whole = read_git(git, Repository(Path()), with_author=bool(scenario.skip_authors))
    elif path := diff or scenario.diff:
        whole = read_diff(path, None if diff else f"{Path(path).parent.name}/{Path(path).name}".lstrip("/"))
    else:
        whole = read_diff(load_scenario(DEFAULT).diff or "", f"the bundled {DEFAULT} change")
    return leave_out(whole, skipped_paths(scenario, exclude), defaults=default_excludes and git is not None)


def skip_notes(setup: Setup, diff: Diff) -> list[str]:
    """Why the change is not reviewed, if it is not."""
    if setup.skips(diff.author):
        return [f"The scenario skips changes by {diff.author}."]
    return [] if diff.sections else ["Every file of the change is excluded."]


def skipped_paths(scenario: Scenario, exclude: Sequence[str]) -> list[str]:
    return [*scenario.skip_paths, *one_or_many(exclude)]


def reviewed_change(
    setup: Setup, counters: Sequence[Counter], diff: Diff, identity: str, *, sent: bool = False
) -> ReviewedChange:
    """A chunk's tokens are its share of the whole, as in a forecast, unless it will be `sent`."""
    changed = zip(diff.sections, map(summarise, diff.sections), strict=True)
    files = tuple(
        FileSize(section.path, len(section.text), file.added + file.removed) for section, file in changed
    )
    tokens = _count(setup, counters, diff.text)
    sized = ChangeSize(identity, None, diff.author, tokens, (0,) * len(tokens), files, False)
    change = setup.change(sized, identity)
    chunks = []
    for chunk, cut in zip(change.chunks, setup.cuts(sized), strict=False):
        text = "".join(section.text for section in diff.sections[cut.start : cut.stop])
        chunks.append(Change(chunk.id, _count(setup, counters, text) if sent else chunk.tokens, text))
    change = structs.replace(change, text=diff.text, chunks=tuple(chunks))
    roomy, share = fit_diff_in_first_prompts(setup, tokens)
    return ReviewedChange(sized, roomy.pipeline(files), change if share == 1 else change.scaled(share))


def _count(setup: Setup, counters: Sequence[Counter], text: str) -> tuple[int, ...]:
    context = max(role.offer.model.context or len(text) for role in setup.roles)
    # No tokenizer here counts much under the quick o200k: what that finds too long needs no better count.
    if setup.chunk_tokens is None and len(text) > context:
        least = counter_for(Model(tokenizer="estimate")).count(text)
        if least > context:
            return (least,) * len(counters)
    return tuple(counter.count(text) for counter in counters)
