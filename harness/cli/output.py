"""What reaches the terminal: results on standard output; progress and alarms on standard error."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.render.blocks import Report, Text
from harness.support.progress import Event, Progress
from harness.support.text import defuse, printable


def warn(text: str) -> None:
    print(defuse(printable(text)), file=sys.stderr, flush=True)


def say(text: str) -> None:
    """A reader that has seen enough, such as `head`, must not change the exit code."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def emit(report: Report, *, json: bool, verbose: bool, saved: Sequence[Path] = ()) -> None:
    if json:
        from harness.render.files import to_json

        say(to_json(report.data) + "\n")
    else:
        from harness.render.terminal import one_screen, render

        names = [*map(str, saved[:1]), *(path.suffix for path in saved[1:])]  # they differ only in that
        files = [Text(f"Wrote {', '.join(names)}", "faint")] if saved else []
        text = render([*report.summary, *(report.detail if verbose else ()), *files, *report.closing])
        say(one_screen(text) if report.closing else text)
    for alarm in report.alarms:
        warn(alarm)


@contextmanager
def progress() -> Iterator[Progress]:
    """The plan and each live call as lines, and offline work as a bar if someone is watching."""
    bar = None

    def report(event: Event) -> None:
        nonlocal bar
        if event.kind != "step":
            warn(f"[{event.done}] {event.text}" if event.kind == "call" else event.text)
        elif sys.stderr.isatty():
            if bar is None:
                from rich.console import Console
                from rich.progress import Progress as Bar

                # No refresh thread: workers are forked only while there is none.
                bar = Bar(console=Console(stderr=True), transient=True, auto_refresh=False)
                bar.add_task("", total=None)
                bar.start()
            bar.update(
                bar.task_ids[0], description=event.text, completed=event.done, total=event.total, refresh=True
            )

    try:
        yield report
    finally:
        if bar is not None:
            bar.stop()
