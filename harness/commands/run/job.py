"""What does one review cost in each design, and does the cache really hit?"""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from harness.bot.conduct import example_bodies
from harness.bot.modes import MODES, designs_of
from harness.bot.series import SERIES
from harness.commands.run.findings import Findings, findings
from harness.core import limits
from harness.core.diff import summarise
from harness.core.errors import HarnessError
from harness.fit.load import Bot, load, modes_for, pick
from harness.ledger.heading import HeaderBuilder, stored_files
from harness.live.gate import Live
from harness.live.session import record_run
from harness.scenario.change import diff_for, reviewed_change, skip_notes
from harness.scenario.today import today_of
from harness.simulate.rehearsal import rehearsals_of
from harness.support.progress import Progress, quiet


def run(
    bot: Bot = Bot(),
    live: Live = Live(),
    *,
    mode: str = "all",
    series: str | None = None,
    diff: str | Path | None = None,
    git: str | None = None,
    exclude: Sequence[str] = (),
    default_excludes: bool = True,
    repeat: int = 1,
    soft_cache: bool = False,
    dump_requests: str | Path | None = None,
    out: str | Path = "runs",
    progress: Progress = quiet,
) -> Findings:
    """Simulate one review in each mode and series or, with `live` approval, measure it."""
    modes, schedules = pick("mode", mode, MODES), pick("series", series or "warm,cold", SERIES)
    if not 1 <= repeat <= limits.REPEATS:
        raise HarnessError(f"--repeat must be from 1 to {limits.REPEATS}.")
    if dump_requests is not None and len(modes) > 1:
        raise HarnessError("--dump-requests writes one review in one mode. Add, for example, --mode cache.")
    builder, sent = load(bot, live.base_url, Path(out)), live.approve_transmission
    read = diff_for(builder.scenario, diff, git, exclude, default_excludes=default_excludes)
    setup = builder.setup(bot.model).as_sent() if sent else builder.setup(bot.model)
    subject = reviewed_change(setup, builder.counters, read, "diff", sent=sent)
    modes, notes = modes_for(subject.pipeline, modes)
    if skipped := skip_notes(setup, read):  # a run of no reviews, which needs no key and no approval
        modes, live, sent = [], Live(), False

    designs = designs_of(modes, schedules, thrifty=sent and series is None)
    rehearsals = rehearsals_of(
        designs, subject.pipeline, subject.change, read.name, today=setup.today, repeat=repeat
    )
    if dump_requests is not None:
        bodies = example_bodies(rehearsals[0].review_plan, subject.change) if rehearsals else []
        Path(dump_requests).write_text("".join(json.dumps(body) + "\n" for body in bodies))
    header = HeaderBuilder("run", builder.book, rehearsals, live=sent).of_one_change(
        subject.pipeline,
        subject.change,
        skipped or [*setup.notes, *subject.notes, *notes],
        repeat=repeat,
        source=read.name,
        files=stored_files(map(summarise, read.sections)),
        left_out=stored_files(read.left_out),
        soft_cache=soft_cache,
    )
    today = partial(today_of, builder, bot.model, [read], [subject] if rehearsals else [])
    return findings(
        *record_run(
            header,
            builder.book,
            rehearsals,
            live,
            Path(out),
            progress,
            today=today,
            stop_on_miss=not soft_cache,
        )
    )
