from decimal import Decimal

import pytest

from harness.cache.guard import Watch, judge
from harness.core.call import Call, Expectation
from harness.core.prompt import Segment
from harness.core.usage import Usage
from harness.prices.book import load_book
from harness.prices.offers import resolve


def judged(usage, state="warm", ours=(16_000, 16_050), model="claude-opus-4-6", idle=0):
    call = Call(model, usage, "pass", 1_798_884_000, agent="tests", expect=Expectation(state, *ours, idle))
    return judge(call, resolve(load_book("2027-01-02"), model))


def test_a_small_hit_fails_with_its_share_and_its_loss():
    miss = judged(Usage(16_050, 50, 4_200, 11_800, 0, 9))
    assert (miss.cause, miss.expected, miss.observed, miss.lost) == (
        "prefix_differs",
        16_000,
        4_200,
        Decimal("0.06785"),
    )
    assert "26.25%" in miss.message


@pytest.mark.parametrize(
    ("miss", "cause"),
    [
        (lambda: judged(Usage(16_050, read=12_800)), None),
        (lambda: judged(Usage(16_050, read=12_799)), "prefix_differs"),
        (lambda: judged(Usage(8_025, read=8_000)), None),  # our count was twice the provider's
        (lambda: judged(Usage(1_200, read=1_024), ours=(1_150, 1_200), model="gpt-4o"), None),
        (lambda: judged(Usage(16_050, read=0)), "no_read"),
        (lambda: judged(Usage(16_050, read=0), idle=301), "expired"),
        (lambda: judged(Usage(16_050)), "not_reported"),
        (lambda: judged(None), "not_reported"),
        (lambda: judged(Usage(4_000, read=0), ours=(3_950, 4_000)), "under_minimum"),
        (lambda: judged(Usage(16_050, read=3_200), "cold"), None),
        (lambda: judged(Usage(16_050, read=3_201), "cold"), "cold_read"),
    ],
)
def test_the_guards_causes(miss, cause):
    assert getattr(miss(), "cause", None) == cause


def test_a_call_is_warm_only_after_its_own_prefix_was_seen_in_its_own_scope():
    watch, prompt, other = (
        Watch("warm"),
        (Segment("a", 9), Segment("role", 1)),
        (Segment("b", 9), Segment("role", 1)),
    )
    for _ in range(2):  # the second is a retry
        watch.answered(0, prompt, 1, "first", start=5)
    assert watch.expectation(0, prompt, 1, 1, now=20) == Expectation("warm", 9, 10, 15)
    unseen = (1, prompt, 1, 1), (0, other, 1, 1), (0, prompt, 1, 2)
    assert [watch.expectation(*call, now=20) for call in unseen] == [None] * 3


def test_under_the_minimum_nothing_is_written_so_a_miss_loses_no_premium():
    miss = judged(Usage(4_000, 4_000, 0, 0, 0, 9), ours=(3_950, 4_000))
    assert miss.lost == 3_950 * (5 - Decimal("0.5")) / 10**6


def test_a_miss_on_a_one_hour_cache_loses_the_one_hour_write():
    usage, expect = Usage(16_050, 50, 0, 0, 16_000, 9), Expectation("warm", 16_000, 16_050)
    offer = resolve(load_book("2027-01-02"), "claude-opus-4-6", lifetime="1h")
    miss = judge(Call(offer.model.name, usage, "pass", 1_798_884_000, expect=expect), offer)
    assert miss.lost == 16_000 * (10 - Decimal("0.5")) / 10**6
