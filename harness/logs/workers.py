"""Reading many files, or one large one, on every core."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, groupby

from harness.core import limits
from harness.logs import attempts
from harness.logs.files import FilePart, Source, batches
from harness.logs.merge import CollectedCalls, OrderMatters, ReadOptions, too_many_calls
from harness.logs.rows import PartContents, RowReader
from harness.support.files import STDIN, join_blocks, read_blocks
from harness.support.jsonl import json_rows, plain_lines, starts_plain
from harness.support.progress import Event, Progress
from harness.support.table import any_header, find_header
from harness.support.workers import spread

_WORTH_WORKERS = 8 * limits.MB


Read = tuple[CollectedCalls, list[PartContents]]


def read_sources(sources: Sequence[Source], options: ReadOptions, progress: Progress) -> Read:
    """All the calls, and what else each part held."""
    collected, contents = CollectedCalls(), list[PartContents]()
    work = batches(sources, cut=True)
    whole = _read_all(work, options, progress, collected, contents)
    _read_all(batches(whole, cut=False, first=sum(map(len, work))), options, progress, collected, contents)
    return collected, contents


def _read_all(
    work: list[list[FilePart]],
    options: ReadOptions,
    progress: Progress,
    collected: CollectedCalls,
    contents: list[PartContents],
) -> list[Source]:
    """Returns the files that turned out not to be readable in parts."""
    sources = {file_part.source for batch in work for file_part in batch}
    many = sum(source.size for source in sources) > _WORTH_WORKERS and all(s.path != STDIN for s in sources)
    results = zip(work, spread(partial(_read_batch, options=options), work, worth_it=many), strict=True)
    whole, done = [], 0
    for source, group in groupby(results, key=lambda pair: pair[0][0].source):
        of_file, others, apart = CollectedCalls(), [], True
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


def _read_batch(batch: list[FilePart], options: ReadOptions) -> Read | None:
    collected = CollectedCalls()
    try:
        return collected, [_read_file_part(file_part, collected, options) for file_part in batch]
    except OrderMatters:
        return None


def _read_file_part(file_part: FilePart, collected: CollectedCalls, options: ReadOptions) -> PartContents:
    reader, source = RowReader(file_part, collected, options), file_part.source
    if file_part.span or (source.size and starts_plain(source.path)):
        return reader.read_json(plain_lines(source.path, file_part.span))
    blocks = read_blocks(source.path)
    first = next(blocks, "")
    blocks = chain([first], blocks)
    named_csv = source.path.lower().endswith((".csv", ".tsv"))
    if first.strip() and (named_csv or first.lstrip()[0] not in "{["):
        if not reader.maps_counts and find_header(first, attempts.COLUMNS[:2]):
            table = attempts.read_attempts(join_blocks(blocks, source.name), source.name, options.by)
            return PartContents(file_part, known=True, attempts=table)
        if named_csv or (any_header(first) and '{"' not in first.replace('{""', "")):
            return reader.read_table(join_blocks(blocks, source.name))
    return reader.read_json(
        (line, text.encode(errors="replace")) for line, text in json_rows(blocks, source.name)
    )
