from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.quality.findings import BotFinding, prepared
from harness.quality.similarity import THRESHOLD, pair_up, without_copies
from harness.quality.words import template_words, words_of


def review(*findings):
    return prepared(BotFinding(**dict(zip(("text", "file", "line"), f, strict=False))) for f in findings)


def test_words_are_stemmed_and_identifiers_count_split_and_whole():
    assert words_of("The `getUserId` retries leaked") == {"get", "user", "id", "#getuserid", "retri", "leak"}
    assert words_of("get_user_id") == words_of("GetUserID")


def test_paths_lines_tags_and_headings_are_no_evidence():
    text = "[P1] **Possible Bug:** src/app/cache.py:12-14 (line 12) — high — {}\n**Suggested fix:** {}"
    assert words_of(text.format("Stale tenant", "expire")) == {"stale", "tenant", "expir"}
    assert "error" in words_of("The error is swallowed")


def test_a_bots_own_template_is_learnt_from_its_findings():
    footer = "React with thumbs if this helped."
    texts = [f"topic{letter} breaks{letter}. {footer}" for letter in "abcdefghijkl"]
    assert template_words(map(words_of, texts)) == words_of(footer)
    assert template_words(map(words_of, texts[:1] * 12)) == set()


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (("Refunds skip the owner check", "a.py", 3), ("No check of a refund's owner", "b.py", 90), True),
        (("Refunds skip the owner check", "a.py", 3), ("The loop is quadratic", "a.py", 3), False),
        (("", "a.py", 3), ("The loop is quadratic", "a.py", 4), True),
        (("", "a.py", 3), ("The loop is quadratic", "a.py", 5), False),
        (("", "/ci/1/src/a.py", 3), ("", "src/a.py", 3), True),
        (("", "lib/src/a.py", 3), ("", "src/a.py", 3), False),
        (("缓存键没有包含租户",), ("缓存键缺少租户",), True),
        (("缓存键没有包含租户",), ("循环的复杂度太高",), False),
    ],
)
def test_words_decide_and_without_them_the_place(one, other, same):
    assert bool(pair_up(review(one), review(other))) == same


def test_the_same_place_makes_up_for_few_shared_words():
    one = "refund skips owner check entirely"
    other = "refund amount rounds toward zero"  # one word of five: a cosine of 0.2
    assert pair_up(review((one, "a.py", 3)), review((other, "a.py", 5)))
    assert not pair_up(review((one, "a.py", 3)), review((other, "a.py", 50)))


def test_only_near_copies_count_once():
    findings = review(
        ("The refund skips the owner check",),
        ("Refunds skip owner checks entirely",),
        ("The refund amount is rounded down",),
    )
    assert without_copies(findings) == [findings[0], findings[2]]


TEXTS = st.lists(st.sampled_from(["leak", "race", "tenant", "null", "retry", "lock"]), min_size=1).map(
    " ".join
)


@given(st.lists(TEXTS, max_size=6), st.lists(TEXTS, max_size=6))
def test_the_pairing_is_one_to_one_and_a_review_matches_itself(texts, others):
    one, other = review(*zip(texts)), review(*zip(others))
    pairs = pair_up(one, other)
    assert len(set(pairs.values())) == len(pairs)
    assert all(one[a].words & other[b].words for a, b in pairs.items())
    assert len(pair_up(one, one)) == len(one)


def test_real_bots_are_matched_much_as_judges_match_them(shared):
    """The threshold was tuned on this data. `python -m benchmarks matching` holds some of it out."""
    from benchmarks.matching import agreement, martian

    found = agreement([(each, THRESHOLD) for each in martian()])
    assert found.by_label >= 0.88
    assert fmean(map(abs, found.recall_errors.values())) <= 3
    assert max(found.recall_errors.values()) <= 8
