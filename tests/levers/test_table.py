"""A lever is one row of the table and its two implementations."""

import pytest

from harness.commands.advise.levers import ON_LOG
from harness.commands.forecast.levers import ON_SCENARIO
from harness.levers.table import LEVERS, read_lever


@pytest.mark.parametrize("name", sorted({*LEVERS, *ON_LOG, *ON_SCENARIO}))
def test_a_lever_is_played_on_logs_and_on_scenarios_or_says_why_not(name):
    kind = LEVERS[name]
    assert (name in ON_LOG) is not bool(kind.not_on_logs)
    assert (name in ON_SCENARIO) is not bool(kind.not_on_scenarios)


def test_the_usual_values_and_the_examples_can_be_typed():
    for name, kind in LEVERS.items():
        for text in (*(f"{name}={value}" for value in kind.tried), kind.example.split()[-1]):
            assert str(read_lever(text)) == text


def test_a_lever_that_a_log_cannot_play_says_why(cli):
    tried = cli("advise", "sample", "--try", "skip_paths=/docs/", "--json").json["tried"]
    assert tried["saving"] is None
    assert "a log does not say which change a review was of" in tried["notes"][0]
