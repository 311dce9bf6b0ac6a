"""Where does the winner change?"""

from collections.abc import Sequence
from pathlib import Path

from harness.bot.context_window import require_context_space
from harness.bot.modes import MODES, designs_of
from harness.bot.series import SERIES
from harness.changes.diff import left_out_notes
from harness.commands.sweep.axes import read_axes
from harness.commands.sweep.points import Sweep, Sweeper
from harness.fit.load import Bot, load, modes_for, pick
from harness.scenario.change import diff_for, reviewed_change, skip_notes
from harness.summary.notes import setup_notes
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many


def sweep(
    vary: Sequence[str] = (),
    bot: Bot = Bot(),
    *,
    mode: str = "all",
    series: str = "warm",
    diff: str | Path | None = None,
    git: str | None = None,
    exclude: Sequence[str] = (),
    default_excludes: bool = True,
    out: str | Path = "runs",
    progress: Progress = quiet,
) -> Sweep:
    """Each of `vary` is NAME, NAME=FROM:TO, NAME=FROM:TO:STEPS or NAME=A,B,C. NAME=A fixes it at A."""
    vary = one_or_many(vary)
    modes, schedules = pick("mode", mode, MODES), pick("series", series, SERIES)
    builder = load(bot, out=Path(out))
    setup, version = builder.setup(bot.model), builder.book.version
    axes, held = read_axes(vary, ("reviewers" if setup.whole.panel else "turns", "diff_tokens"))
    modes, notes = modes_for(setup.whole, modes)
    require_context_space(setup, modes)
    read = diff_for(builder.scenario, diff, git, exclude, default_excludes=default_excludes)
    designs = designs_of(modes, schedules)
    notes += left_out_notes([file.path for file in read.left_out]) + setup_notes([setup], modes, builder.book)
    if skipped := skip_notes(setup, read):
        return Sweep(version, setup, setup.whole, {}, axes, designs, [], [], skipped + notes, read.left_out)
    sweeper = Sweeper(setup, reviewed_change(setup, builder.counters, read, "diff"), designs, axes, held)
    points, evens = sweeper.points(progress), list(sweeper.break_evens())
    return Sweep(
        version,
        setup,
        sweeper.pipeline,
        sweeper.fixed,
        axes,
        designs,
        points,
        evens,
        sweeper.notes + notes,
        read.left_out,
    )
