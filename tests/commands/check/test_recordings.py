"""`check` against what providers really reported."""

from statistics import median

import pytest

from benchmarks.recordings import cold_sequences, counts, exchanges, p90
from tests.support import needs_ctok

pytestmark = needs_ctok


@pytest.fixture(scope="module")
def recorded(shared):
    return exchanges(shared)


@pytest.fixture(scope="module")
def held_out(recorded):
    return [each for each in counts(recorded) if each.held_out]


@pytest.fixture(scope="module")
def sequences(recorded):
    return cold_sequences(recorded)


@pytest.mark.parametrize("family", ["Claude", "GPT"])
def test_counts_on_recordings_that_the_overheads_were_not_fitted_to(held_out, family):
    own = [each for each in held_out if each.family == family]
    for tools in (True, False):
        group = [each for each in own if each.tools == tools]
        assert len(group) >= 50
        assert median(each.count_error for each in group) < 10
    assert p90([each.count_share for each in own if each.reported["prompt"] > 1000]) < 0.02


@pytest.mark.parametrize(("repeats", "calls"), [(True, 108), (False, 19)])
def test_every_read_and_write_of_claudes_is_predicted_with_no_alarm(sequences, repeats, calls):
    own = [each for each in sequences if each.family == "Claude" and each.repeats == repeats]
    assert len(own) == calls
    assert [each.sequence for each in own if each.alarm or not each.read_is_right] == []
    assert [each.predicted.written for each in own] == [
        pytest.approx(each.reported["write"], rel=0.05, abs=20) for each in own
    ]


@pytest.mark.parametrize(("family", "right"), [("GPT", 37), ("DeepSeek", 49), ("Gemini", 6)])
def test_the_other_providers_reads(sequences, family, right):
    assert sum(each.read_is_right for each in sequences if each.family == family) >= right
