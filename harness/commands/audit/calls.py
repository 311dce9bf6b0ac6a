"""`--calls`: one priced row for each call, as CSV. It is streamed, so it suits a log of any size."""

import csv
import io
import os
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache, partial
from pathlib import Path

from harness.core import limits
from harness.core.call import Basis
from harness.core.errors import HarnessError
from harness.core.money import exact
from harness.core.usage import Usage
from harness.logs.call import LoggedCall
from harness.logs.log import Log
from harness.render.files import csv_text
from harness.spend.pricing import Pricer
from harness.support.files import display, read_chunks

_HEADER = (
    b"id,time,review,agent,role,model,tier,calls,fresh_input,cache_read,cache_write,cache_write_long,output,"
    b"reasoning,cost,low,basis\r\n"
)
_NO_USAGE = Usage()


def check_target(path: Path) -> None:
    """Before a gigabyte is read. Only an earlier export is replaced, so that a slip cannot cost a log."""
    if path.is_dir() or not path.parent.is_dir():
        raise HarnessError(f"--calls {display(path)}: name a file in a folder that exists.")
    if path.exists() and not _is_export(path):
        raise HarnessError(
            f"--calls {display(path)}: that file holds something else. Name another, or remove it."
        )


def _is_export(path: Path) -> bool:
    head = next(read_chunks(path, limits.STREAM_BYTES), None) if path.is_file() else b""
    return head is None or head.startswith(_HEADER)


def write_calls(log: Log, pricer: Pricer, basis: Basis, path: Path) -> None:
    """The file is replaced whole or not at all."""
    from xopen import xopen

    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with xopen(draft, "wb", threads=0) as file:
            file.write(_HEADER)
            file.writelines(log.map(partial(_rows, pricer, basis), finely=True))
        draft.replace(path)
    except OSError as error:
        raise HarnessError(f"--calls {display(path)}: cannot be written: {error.strerror}.") from error
    finally:
        draft.unlink(missing_ok=True)


def _rows(pricer: Pricer, basis: Basis, batches: Iterable[list[LoggedCall]]) -> bytes:
    text, safe = io.StringIO(), lru_cache(10_000)(csv_text)
    write = csv.writer(text).writerow
    for call in (call for calls in batches for call in calls):
        usage, cost, time = call.usage or _NO_USAGE, pricer.cost(call), call.time
        paid = None if cost.usd is None else exact(cost.usd)
        labels = call.review, call.agent, call.role, call.book_model.name, usage.tier
        write(
            (
                call.id and csv_text(call.id),
                time and datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds"),
                *[label and safe(label) for label in labels],
                call.requests,
                *(usage.fresh, usage.read, usage.write, usage.write_long, usage.output, usage.reasoning),
                *(paid, paid or exact(cost.low), basis),
            )
        )
    return text.getvalue().encode(errors="replace")
