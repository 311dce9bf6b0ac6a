"""`--like LOGS`: the bot that was fitted to them, or its sizes laid on the user's own."""

from dataclasses import replace
from pathlib import Path

from harness.core.errors import HarnessError
from harness.fit.logs import fit
from harness.logs.read import read_log
from harness.prices.book import Book
from harness.scenario.declared import USUAL_STAGE, DeclaredRole, DeclaredStage, Scenario, Settings, lead_stage
from harness.scenario.file import read_scenario


def fitted_scenario(logs: str | Path, book: Book, *, for_a_month: bool) -> Scenario:
    try:
        found = fit(read_log(logs, book), [logs], for_a_month=for_a_month)
    except HarnessError as error:
        raise HarnessError(f"--like: {error} To read logs with flags, use `harness init --like`.") from error
    return replace(read_scenario(found.text, found.source), notes=tuple(found.notes))


def with_fitted_stages(own: Scenario, fitted: Scenario) -> Scenario:
    """A scenario that describes no roles of its own takes the log's. What it does say still holds."""
    if own.stages != (USUAL_STAGE,) or own.routes:
        return own
    today = own.today if own.today.place else fitted.today
    stages = tuple(
        replace(stage, roles=tuple(_under(role, own.settings) for role in stage.roles))
        for stage in fitted.stages
    )
    return replace(own, stages=stages, today=today, settings=fitted.settings | own.settings)


def _under(role: DeclaredRole, top: Settings) -> DeclaredRole:
    given = {
        key: value for key, value in role.settings.given.items() if key == "model" or key not in top.given
    }
    return replace(role, settings=replace(role.settings, given=given))


def with_fitted_sizes(own: Scenario, fitted: Scenario) -> Scenario:
    """Each role takes its namesake's. A reviewer with none takes those of the log's most numerous role."""
    roles = [role for stage in fitted.stages for role in stage.roles]
    sizes = {role.name.lower(): role.settings.assume for role in roles}
    usual = max(sizes.values(), key=list(sizes.values()).count)
    reviewers = lead_stage(own.stages)

    def sized(stage: DeclaredStage, role: DeclaredRole) -> DeclaredRole:
        found = sizes.get(role.name.lower()) or sizes.get(stage.name.lower())
        if found is None and stage is not reviewers:
            return role
        return replace(
            role, settings=role.settings | Settings(assume=fitted.settings.assume | (found or usual))
        )

    stages = tuple(replace(s, roles=tuple(sized(s, role) for role in s.roles)) for s in own.stages)
    return replace(own, stages=stages, notes=fitted.notes)
