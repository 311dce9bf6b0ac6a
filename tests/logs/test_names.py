"""Names that differ only in letter case, surrounding space or Unicode form are one agent or role."""

import pytest

from tests.commands.audit.test_audit import BOOK
from tests.commands.audit.test_change import review, weekdays
from tests.support import jsonl


@pytest.mark.parametrize("key", ["agent", "role"])
@pytest.mark.parametrize(
    ("spellings", "name"),
    [
        (["Perf", "perf", "PERF"], "perf"),
        ([" Perf", "PERF\t", "Perf\u00a0"], "Perf"),
        (["se\u0301curite\u0301", "S\u00c9CURIT\u00c9", "S\u00e9curit\u00e9"], "s\u00e9curit\u00e9"),
    ],
)
def test_spellings_are_one_role_in_any_order_of_files(cli, key, spellings, name):
    files = [
        jsonl(f"{day}.jsonl", review(day, 10, **{key: spelling}))
        for day, spelling in enumerate([*spellings, "API"])
    ]
    for ordered in (files, files[::-1]):
        data = cli("audit", *ordered, "--by", key, *BOOK).json
        for lines in (data["by_agent"], data["groups"][key]):
            assert [(line["value"], line["total"]) for line in lines] == [(name, "0.3"), ("API", "0.1")]


def test_a_new_spelling_is_no_change_to_the_bot_and_is_dropped_with_the_old(cli):
    def advised(later, *flags):
        rows = [row | {"agent": "perf"} for row in weekdays(range(14), 10)]
        rows += [row | {"agent": later} for row in weekdays(range(14, 28), 10)]
        rows += [row | {"agent": "logic"} for row in weekdays(range(28), 20)]
        return cli("advise", jsonl("log.jsonl", rows), *flags, *BOOK).json

    data = advised("PERF", "--try", "drop=perf")
    assert (data["change"], data["tried"]["saving"]) == (None, "4")  # 40 reviews at 10 cents
    assert advised("speed")["change"]
