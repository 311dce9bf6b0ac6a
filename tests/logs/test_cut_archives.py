"""An archive or a compressed file that is cut anywhere gives the whole bill, or no total."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from decimal import Decimal
from pathlib import Path

import pytest
from xopen import xopen

from harness.commands.audit.job import audit
from tests.logs.test_counted_once import CALL, by_the_bot, lines
from tests.support import jsonl, write

DAYS = [lines(by_the_bot(CALL._replace(id=f"msg_{day}{n}")) for n in range(2)) for day in "ab"]
WHOLE = 5 * CALL.cost  # with the file beside the archive


def tar(days=DAYS, form=tarfile.USTAR_FORMAT):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w", format=form) as archive:
        for number, text in enumerate(days):
            member = tarfile.TarInfo(f"{'long/' * 25}{number}.jsonl")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
        end = archive.offset + 1024
    return packed.getvalue()[:end]


def zipped():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for number, text in enumerate(DAYS):
            archive.writestr(f"{number}.jsonl", text)
    return packed.getvalue()


def total(name, content):
    jsonl("logs/beside.jsonl", [by_the_bot(CALL)])
    write(f"logs/{name}", content)
    return audit("logs", prices="book.yaml").totals.total


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("logs.tar", tar()),
        ("gnu.tar", tar(form=tarfile.GNU_FORMAT)),
        ("pax.tar", tar(form=tarfile.PAX_FORMAT)),
        ("logs.tgz", gzip.compress(tar())),
        ("logs.zip", zipped()),
        ("calls.jsonl.gz", gzip.compress(b"".join(DAYS))),
        ("calls.jsonl.xz", lzma.compress(b"".join(DAYS))),
        ("calls.jsonl.bz2", bz2.compress(b"".join(DAYS))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_cut_leaves_a_total_that_is_too_low(name, content):
    assert total(name, content) == WHOLE == Decimal("0.0375")
    cuts = {*range(512, len(content), 512), *range(3, len(content), len(content) // 12)}
    assert [cut for cut in sorted(cuts) if total(name, content[:cut]) not in (None, WHOLE)] == []


def test_a_damaged_header_or_a_second_archive_is_not_taken_for_the_end():
    whole, second = tar(), len(tar(DAYS[:1])) - 1024
    assert total("logs.tar", whole[:second] + b"?" + whole[second + 1 :]) is None
    assert total("logs.tar", tar(DAYS[:1]) + tar(DAYS[1:])) is None


def test_a_zip_inside_a_cut_one_is_not_taken_for_the_whole():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("earlier.zip", zipped())
        archive.writestr("later.jsonl", DAYS[0])
    whole = packed.getvalue()
    assert total("logs.zip", whole[: whole.index(b"later.jsonl") + 50]) is None


def test_a_damaged_zstd_file_leaves_no_total():
    with xopen("whole.zst", "wb", threads=0) as file:
        file.write(b"".join(DAYS))
    whole = Path("whole.zst").read_bytes()
    assert total("calls.jsonl.zst", whole) == WHOLE
    assert total("calls.jsonl.zst", whole[:-30] + whole) is None


def test_an_opencode_run_that_ends_inside_a_step_has_no_total(read):
    def event(kind, number, **more):
        part = {"id": f"{kind}-{number}", "sessionID": "s", "type": f"step-{kind}"} | more
        return {"type": f"step_{kind}", "sessionID": "s", "part": part}

    counts = {"input": 1_000, "output": 100, "cache": {"read": 0, "write": 0}}
    whole = [event("start", 1), event("finish", 1, tokens=counts, reason="tool-calls")]
    assert read(whole, "--model", "plain")["total"] == "0.0075"
    cut = read([*whole, event("start", 2)], "--model", "plain")
    assert (cut["total"], cut["low"]) == (None, "0.0075")
