"""The flags that describe a bot, laid over its scenario."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from harness.bot.modes import MODES
from harness.bot.setup import Setup
from harness.bot.stages import Pipeline
from harness.core.errors import HarnessError, choose
from harness.ledger.reading import Ledger
from harness.prices.book import Book, load_book, versions
from harness.scenario.build import Builder
from harness.scenario.declared import FLAG, LIBRARIAN, Given, Scenario, Settings, lead_stage
from harness.scenario.file import built_in_role, load_scenario
from harness.scenario.measured import measured_run, names_logs

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class Bot:
    """The review bot. Each value overrides the scenario's at every level, but `model` only at the top."""

    scenario: str | Path | None = None
    provider: str | None = None
    model: str | None = None
    librarian_model: str | None = None
    roles: str | None = None  # the scenario's names or built-in ones, with commas between
    effort: str | None = None
    cache_ttl: str | None = None
    max_output_tokens: int | None = None
    prices: str | Path | None = None
    price_as: str | None = None
    like: str | Path | None = None  # a live run, or a bot's logs, to take the assumptions from


def load(
    bot: Bot, base_url: str | None = None, out: Path = Path("runs"), *, for_a_month: bool = False
) -> Builder:
    """`for_a_month`: of a log, only the weeks that make its month are fitted."""
    scenario = Scenario() if bot.scenario is None else load_scenario(bot.scenario)
    if bot.max_output_tokens is not None and bot.max_output_tokens < 1:
        raise HarnessError("--max-output-tokens must be 1 or more.")
    book, measured = load_book(bot.prices), None
    if bot.like is not None and names_logs(bot.like, out):
        scenario = _like_logs(scenario, bot, bot.like, book, for_a_month)
    else:
        scenario = _with_flags(scenario, bot)
        measured = None if bot.like is None else measured_run(bot.like, out)
    flags = {key: getattr(bot, key) for key in ("provider", "effort", "cache_ttl", "max_output_tokens")}
    settings = Settings({key: Given(value, "", FLAG) for key, value in flags.items() if value is not None})
    return Builder(book, scenario, settings, base_url, bot.price_as, measured)


def _like_logs(own: Scenario, bot: Bot, logs: str | Path, book: Book, for_a_month: bool) -> Scenario:
    from harness.fit import like as like_logs  # the readers of logs are slow to import

    fitted = like_logs.fitted_scenario(logs, book, for_a_month=for_a_month)
    return like_logs.with_fitted_sizes(_with_flags(like_logs.with_fitted_stages(own, fitted), bot), fitted)


def _with_flags(scenario: Scenario, bot: Bot) -> Scenario:
    if bot.librarian_model is not None:
        scenario = replace(scenario, librarian_model=Given(bot.librarian_model, "", LIBRARIAN))
    return scenario if bot.roles is None else _with_roles(scenario, bot.roles.split(","))


def as_it_began(bot: Bot, earlier: Ledger) -> Bot:
    """A resumed run keeps the defaults that it began with, whatever they are now."""
    header = earlier.header
    if bot.prices is None and header.prices in versions():
        bot = replace(bot, prices=header.prices)
    caps = {role.max_output_tokens for role in header.roles}
    return (
        replace(bot, max_output_tokens=caps.pop())
        if bot.max_output_tokens is None and len(caps) == 1
        else bot
    )


def setups_of(builder: Builder, bot: Bot, models: Sequence[str] = ()) -> list[Setup]:
    """One for each model that is compared."""
    return [builder.setup(model) for model in dict.fromkeys(models)] or [builder.setup(bot.model)]


def _with_roles(scenario: Scenario, names: list[str]) -> Scenario:
    lead = lead_stage(scenario.stages)
    if not lead.panel:
        raise HarnessError("--roles picks the reviewers, and no stage of this scenario has roles. Drop it.")
    own = {role.name.lower(): role for role in lead.roles}
    picked = dict.fromkeys(name.strip().lower() for name in names)
    roles = tuple(own.get(name) or built_in_role(name) for name in picked)
    return replace(
        scenario, stages=tuple(replace(s, roles=roles) if s is lead else s for s in scenario.stages)
    )


def pick(what: str, typed: str, table: Mapping[str, T]) -> list[str]:
    """Names with commas between, or `all`."""
    choices = {name: [name] for name in table} | {"all": list(table)}
    return list(dict.fromkeys(name for word in typed.split(",") for name in choose(what, word, choices)))


def modes_for(pipeline: Pipeline, modes: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that can rearrange the pipeline, and a note on each of the others."""
    objections = {mode: why for mode in modes if (why := MODES[mode].objection(pipeline))}
    notes = [f"The {mode} mode is left out, since {why}." for mode, why in objections.items()]
    if len(objections) == len(modes):
        raise HarnessError(f"{' '.join(notes)} Choose another --mode.")
    return [mode for mode in modes if mode not in objections], notes
