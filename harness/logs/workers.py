"""Reading many files, or one large one, on every core."""

from collections.abc import Sequence
from functools import partial
from itertools import chain, groupby

from harness.core import limits
from harness.logs import attempts
from harness.logs.files import Piece, Source, batches
from harness.logs.merge import Asked, Harvest, OrderMatters, too_many_calls
from harness.logs.rows import PieceReader, Remains
from harness.support.files import STDIN, join_blocks, read_blocks
from harness.support.jsonl import json_rows, plain_lines, starts_plain
from harness.support.progress import Event, Progress
from harness.support.table import any_header, find_header
from harness.support.workers import spread

_WORTH_WORKERS = 8 * limits.MB


Read = tuple[Harvest, list[Remains]]


def read_sources(sources: Sequence[Source], asked: Asked, progress: Progress) -> Read:
    """All the calls, and what else each piece held."""
    found, remains = Harvest(), list[Remains]()
    work = batches(sources, cut=True)
    whole = _read_all(work, asked, progress, found, remains)
    _read_all(batches(whole, cut=False, first=sum(map(len, work))), asked, progress, found, remains)
    return found, remains


def _read_all(
    work: list[list[Piece]], asked: Asked, progress: Progress, found: Harvest, remains: list[Remains]
) -> list[Source]:
    """Returns the files that turned out not to be readable in pieces."""
    sources = {piece.source for batch in work for piece in batch}
    many = sum(source.size for source in sources) > _WORTH_WORKERS and all(s.path != STDIN for s in sources)
    results = zip(work, spread(partial(_read_batch, asked=asked), work, worth_it=many), strict=True)
    whole, done = [], 0
    for source, group in groupby(results, key=lambda pair: pair[0][0].source):
        of_file, others, apart = Harvest(), [], True
        for _, result in group:
            apart = apart and result is not None
            if result and apart:
                of_file.absorb(result[0])
                others += result[1]
            if found.size + of_file.size > limits.LOG_CALLS:
                raise too_many_calls(source.name)
            progress(Event("step", "Reading logs", done := done + 1, len(work)))
        if apart:
            found.absorb(of_file)
            remains += others
        else:
            whole.append(source)
    return whole


def _read_batch(batch: list[Piece], asked: Asked) -> Read | None:
    found = Harvest()
    try:
        return found, [_read_piece(piece, found, asked) for piece in batch]
    except OrderMatters:
        return None


def _read_piece(piece: Piece, found: Harvest, asked: Asked) -> Remains:
    reader, source = PieceReader(piece, found, asked), piece.source
    if piece.span or (source.size and starts_plain(source.path)):
        return reader.read_json(plain_lines(source.path, piece.span))
    blocks = read_blocks(source.path)
    first = next(blocks, "")
    blocks = chain([first], blocks)
    named_csv = source.path.lower().endswith((".csv", ".tsv"))
    if first.strip() and (named_csv or first.lstrip()[0] not in "{["):
        if not reader.maps_counts and find_header(first, attempts.COLUMNS[:2]):
            table = attempts.read_attempts(join_blocks(blocks, source.name), source.name, asked.by)
            return Remains(piece, known=True, attempts=table)
        if named_csv or (any_header(first) and '{"' not in first.replace('{""', "")):
            return reader.read_table(join_blocks(blocks, source.name))
    return reader.read_json(
        (line, text.encode(errors="replace")) for line, text in json_rows(blocks, source.name)
    )
