"""What does the cheaper design miss?"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness.bot.modes import MODES
from harness.bot.series import SERIES
from harness.commands.bench.cases import case_run
from harness.commands.bench.scores import Bench, score_file, score_run
from harness.core.errors import HarnessError, choose
from harness.fit.load import Bot, as_it_began, load, modes_for, pick, setups_of
from harness.ledger.heading import HeaderBuilder, fingerprint
from harness.ledger.resume import require_same_run
from harness.ledger.store import find_run, open_run
from harness.live.gate import Live
from harness.live.session import record_run
from harness.quality.golden import BUNDLED, read_set
from harness.quality.golden import sign as sign_cases
from harness.quality.saved import read_saved
from harness.scenario.today import today_of
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many

DEFAULT_MODES = "naive,cache,librarian"


def bench(
    cases: str | Path | None = None,
    bot: Bot = Bot(),
    live: Live = Live(),
    *,
    models: Sequence[str] = (),
    mode: str = DEFAULT_MODES,
    series: str = "warm",
    only: Sequence[str] = (),
    tolerance: int | None = None,
    findings: str | Path | None = None,
    resume: str | Path | None = None,
    out: str | Path = "runs",
    progress: Progress = quiet,
) -> Bench:
    """Run the modes over a golden set, the bundled one by default, or score another bot's `findings`."""
    models, only = one_or_many(models), one_or_many(only)
    if tolerance is not None and tolerance < 0:
        raise HarnessError("--tolerance must be 0 or more lines.")
    golden = read_set(Path(cases or BUNDLED), only)
    if findings is not None:
        if live.approve_transmission or resume is not None:
            raise HarnessError(
                "--findings scores a file and sends nothing. Drop --approve-transmission and --resume."
            )
        known = read_set(golden.folder).cases if only else golden.cases
        return score_file(golden, read_saved(findings, {case.id for case in known}), tolerance)

    modes, schedule = pick("mode", mode, MODES), choose("series", series, {name: name for name in SERIES})
    folder = None if resume is None else find_run(resume, Path(out))
    earlier = folder and open_run(folder, "bench")
    builder, sent = (
        load(as_it_began(bot, earlier) if earlier else bot, live.base_url, Path(out)),
        live.approve_transmission,
    )
    setups = [setup.as_sent() if sent else setup for setup in setups_of(builder, bot, models)]
    modes, notes = modes_for(setups[0].whole, modes)
    rehearsals, changes, diffs, subjects = case_run(
        setups, builder.counters, golden.cases, modes, schedule, sent=sent
    )
    header = HeaderBuilder("bench", builder.book, rehearsals, live=sent).header(
        [setup.whole for setup in setups],
        changes,
        source=golden.folder.name,
        notes=(*setups[0].notes, *notes),
        fingerprint=fingerprint(rehearsals),
    )
    if folder and earlier:
        require_same_run(folder, earlier, header, rehearsals)
    today = partial(today_of, builder, next(iter(models), bot.model), diffs, subjects)
    return score_run(
        golden,
        tolerance,
        *record_run(header, builder.book, rehearsals, live, Path(out), progress, today=today, resume=folder),
    )


def sign(cases: str | Path, person: str, only: Sequence[str] = ()) -> list[str]:
    """Record that a person has checked these cases as they now are. Returns their ids."""
    only = one_or_many(only)
    if not person.strip():
        raise HarnessError("--sign needs the name of the person who checked the labels.")
    golden = read_set(Path(cases), only)
    sign_cases(golden, person.strip())
    return [case.id for case in golden.cases]
