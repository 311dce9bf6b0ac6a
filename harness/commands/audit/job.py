"""What did my bot really spend, failures included, and why did that change?"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from harness.commands.audit.calls import check_target, write_calls
from harness.core.errors import HarnessError
from harness.logs.attempts import read_tasks
from harness.logs.period import When, read_moment
from harness.logs.read import read_log
from harness.prices.book import load_book
from harness.spend.bill import Audit, audit_attempts, audit_log, pricer_for
from harness.support.progress import Progress, quiet
from harness.support.text import one_or_many


def audit(
    logs: str | Path | Iterable[str | Path],
    *,
    model: str | None = None,
    prices: str | Path | None = None,
    by: str | Sequence[str] | None = None,
    fields: Mapping[str, str] | Iterable[str] = (),
    since: When | None = None,
    until: When | None = None,
    compare: When | None = None,
    tasks: str | Path | None = None,
    calls: str | Path | None = None,
    min_hit_rate: float | None = None,
    assume_no_writes: bool = False,
    progress: Progress = quiet,
) -> Audit:
    """Price logs, ledgers or a CSV of attempts, in files or folders. `-` is standard input.

    `calls` names a CSV to write, with one priced row for each call.
    """
    if min_hit_rate is not None and not 0 <= min_hit_rate <= 1:
        raise HarnessError("--min-hit-rate must be from 0 to 1, such as 0.8.")
    if calls is not None:
        check_target(Path(calls))
    groups = list(dict.fromkeys(one_or_many(by or ())))
    start = None if compare is None else read_moment("--compare", compare)
    log = read_log(
        logs,
        load_book(prices),
        model=model,
        fields=fields,
        by=groups,
        since=since,
        until=until,
        reprice_ledgers=prices is not None,
        progress=progress,
    )
    has_tokens = bool(log.formats or log.gaps)
    if log.attempts or (tasks is not None and not has_tokens):
        if has_tokens or min_hit_rate is not None or since or until or compare or calls:
            raise HarnessError(
                "A CSV of attempts has costs, but no tokens or times. Audit it apart from logs, with no"
                " --min-hit-rate, --since, --until, --compare or --calls."
            )
        return audit_attempts(log, None if tasks is None else read_tasks(tasks), groups)
    if tasks is not None:
        raise HarnessError("--tasks goes with a CSV of attempts; replies name no task. Drop it.")
    result = audit_log(
        log, groups, compare_from=start, min_hit_rate=min_hit_rate, assume_no_writes=assume_no_writes
    )
    if calls is not None:
        write_calls(log, pricer_for(log, assume_no_writes), result.basis, Path(calls))
    return result
