"""Reading many files, or one large one, on every core."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from harness.core import limits
from harness.logs.collected import Collected, HeldSpans
from harness.logs.collector import Collector, OrderMatters, ReadOptions, too_many_calls
from harness.logs.files import FilePart, Source, tasks
from harness.logs.gaps import PartContents
from harness.logs.opening import read_file_part
from harness.logs.traces import assemble
from harness.support.progress import Event, Progress
from harness.support.workers import spread, start_cost

_WORTH_WORKERS = 8 * limits.MB
_WORTH_WORKERS_SPANS = 10_000


def read_sources(
    sources: Sequence[Source], options: ReadOptions, progress: Progress
) -> tuple[Collected, list[PartContents]]:
    """All the calls, and what else each part of a file held."""
    collected, contents = Collected(), list[PartContents]()
    work = tasks(sources, cut=True)
    whole = _read_all(work, options, progress, collected, contents)
    _read_all(tasks(whole, cut=False, first=sum(map(len, work))), options, progress, collected, contents)
    spans, collected.spans = collected.spans, HeldSpans()
    buckets = [packed for _, packed in sorted(spans.buckets.items())]
    many = spans.count > _WORTH_WORKERS_SPANS * start_cost()
    for traces in spread(partial(assemble, spans.exclusive), buckets, worth_it=many, picklable=True):
        collected.absorb(traces)
    return collected, contents


def _read_all(
    work: list[list[FilePart]],
    options: ReadOptions,
    progress: Progress,
    collected: Collected,
    contents: list[PartContents],
) -> list[Source]:
    """Returns the files that turned out not to be readable in parts."""
    sources = {part.source for task in work for part in task}
    piped = any(source.named and not source.size for source in sources)  # only this process can read a pipe
    many = sum(source.size for source in sources) > _WORTH_WORKERS * start_cost() and not piped
    results = zip(
        work, spread(partial(_read_task, options), work, worth_it=many, picklable=True), strict=True
    )
    whole, done = [], 0
    for source, group in groupby(results, key=lambda pair: pair[0][0].source):
        of_file, others, apart = Collected(), [], True
        for _, result in group:
            apart = apart and result is not None
            if result and apart:
                of_file.absorb(result[0])
                others += result[1]
            if collected.size + of_file.size > limits.LOG_CALLS:
                raise too_many_calls(source.name)
            progress(Event("step", "Reading logs", done := done + 1, len(work)))
        if apart:
            collected.absorb(of_file)
            contents += others
        else:
            whole.append(source)
    return whole


def _read_task(options: ReadOptions, task: list[FilePart]) -> tuple[Collected, list[PartContents]] | None:
    collector = Collector(options)
    try:
        contents = [held for part in task for held in read_file_part(part, collector)]
    except OrderMatters:
        return None
    return collector.finish(), contents
