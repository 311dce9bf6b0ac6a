"""What will my repository cost a month, and which design should I ship?"""

from collections.abc import Iterable, Sequence
from math import isfinite
from pathlib import Path

from harness.bot.context_window import require_context_space
from harness.bot.modes import MODES
from harness.bot.series import SERIES
from harness.changes.excludes import Excludes
from harness.changes.history import History
from harness.changes.sizes import measure
from harness.commands.forecast.adviser import ScenarioAdviser
from harness.commands.forecast.designs import Forecast, forecast_of
from harness.commands.forecast.other_bots import other_bots
from harness.commands.forecast.window import Window
from harness.core.errors import HarnessError
from harness.fit.load import Bot, load, modes_for, pick, setups_of
from harness.levers.table import read_levers
from harness.prices.book import Book
from harness.scenario.change import skipped_paths
from harness.simulate.first_prompt import first_prompt_notes, is_from_logs
from harness.summary.notes import setup_notes
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many, plural
from harness.support.times import read_time

DEFAULT_LAST = 500


def forecast(
    path: str | Path = ".",
    bot: Bot = Bot(),
    *,
    levers: str | Iterable[str] = (),
    models: Sequence[str] = (),
    mode: str = "all",
    series: str = "all",
    last: int | None = None,
    since: str | None = None,
    exclude: Sequence[str] = (),
    default_excludes: bool = True,
    changes_per_month: float | None = None,
    out: str | Path = "runs",
    progress: Progress = quiet,
) -> Forecast:
    """Play every design over a history, offline. With neither `last` nor `since`, the last 500 changes.

    `levers` are your own to try together, written as `--try` takes them.
    """
    models, asked = one_or_many(models), read_levers(one_or_many(levers))
    modes, schedules = pick("mode", mode, MODES), pick("series", series, SERIES)
    _check_counts(last, changes_per_month)
    start = None if since is None else _read_since(since)
    builder = load(bot, out=Path(out), for_a_month=True)
    for lever in asked:
        if lever.kind.names_model:
            builder.book.model(lever.value)  # a mistake is better found before a history is read
    setups = setups_of(builder, bot, models)
    modes, notes = modes_for(setups[0].whole, modes)
    for setup in setups:
        require_context_space(setup, modes)
    last = DEFAULT_LAST if last is None and since is None else last
    history = History(
        path, Excludes(skipped_paths(builder.scenario, exclude), defaults=default_excludes), last, start
    )
    changes = measure(history, builder.counters, progress)
    windows = [Window(setup, changes, history.pace(), changes_per_month) for setup in setups]
    notes += first_prompt_notes(setups[0].pipelines, windows[0].diff_share, "the history's mean diff")
    if not windows[0].reviewed:
        raise HarnessError(
            f"{history.name}: none of the window's {plural(len(changes), 'change')} has anything to review. "
            "Widen it with --last or --since, or exclude less."
        )
    described = bot.scenario is not None or is_from_logs(setups[0])
    return forecast_of(
        windows,
        modes,
        schedules,
        ScenarioAdviser(windows, builder, models[0] if models else bot.model, asked),
        progress,
        source=history.name,
        planned=history.planned,
        prices=builder.book.version,
        other_bots=[] if described else other_bots(windows[0], builder.book),
        notes=[*history.notes, *notes, *forecast_notes(windows, modes, builder.book)],
    )


def _check_counts(last: int | None, changes_per_month: float | None) -> None:
    if last is not None and last < 1:
        raise HarnessError("--last must be 1 or more.")
    if changes_per_month is not None and not (isfinite(changes_per_month) and 0 < changes_per_month <= 1e9):
        raise HarnessError("--changes-per-month must be above 0 and at most 1,000,000,000.")


def _read_since(since: str) -> float:
    try:
        return read_time(since)
    except ValueError as error:
        raise HarnessError(f"--since {since!r} {error}.") from error


def forecast_notes(windows: Sequence[Window], modes: Sequence[str], book: Book) -> list[str]:
    setup, changes = windows[0].setup, windows[0].changes
    notes = setup_notes([window.setup for window in windows], modes, book)
    unnamed = any(change.files is None for change in changes)
    if unnamed and (setup.skip_paths or any(route.conditional for route in setup.routes)):
        notes.append(
            "These changes have no known lines or paths, so no route or skipped path applies: everything"
            " runs."
        )
    if unnamed and setup.chunk_tokens:
        notes.append("With no files to cut between, a large diff is cut into equal pieces.")
    if setup.skip_authors and (unknown := sum(change.author is None for change in changes)):
        notes.append(f"The author of {plural(unknown, 'change')} is unknown, so none of them is skipped.")
    return notes
