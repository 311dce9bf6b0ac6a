"""The shared cases: inputs that once gave a wrong answer, each with the right one."""

import json
from decimal import Decimal
from functools import reduce

import pytest


def holds(got, wanted):
    if isinstance(wanted, dict) and "one_of" in wanted:
        return any(holds(got, one) for one in wanted["one_of"])
    if None in (got, wanted) or isinstance(wanted, bool):
        return got is wanted
    ends = wanted if isinstance(wanted, dict) else {"min": wanted, "max": wanted}
    return Decimal(str(ends.get("min", "-inf"))) <= Decimal(str(got)) <= Decimal(str(ends.get("max", "inf")))


def at(data, path):
    return reduce(
        lambda node, key: node and node[int(key) if isinstance(node, list) else key], path.split("."), data
    )


@pytest.mark.parametrize("command", ["advise", "audit", "check"])
def test_every_case_holds(cli, shared, monkeypatch, tmp_path, command):
    monkeypatch.chdir(shared / "cases")
    cases = [
        case for case in json.loads((shared / "cases/cases.json").read_text()) if case["args"][0] == command
    ]
    assert cases
    for case in cases:
        data = cli(*case["args"], *(["--out", tmp_path] if command == "bench" else []), "--json").json
        for path, wanted in case["expect"].items():
            assert holds(at(data, path), wanted), (case["name"], path, at(data, path), wanted)
