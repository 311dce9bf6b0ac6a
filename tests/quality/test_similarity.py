from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from harness.quality.findings import BotFinding, prepared
from harness.quality.similarity import THRESHOLD, pair_up, without_copies
from harness.quality.words import WordWeights, template_words, words_of

PLAIN = WordWeights()


def review(*findings):
    return prepared(BotFinding(**dict(zip(("text", "file", "line"), f, strict=False))) for f in findings)


def test_words_are_stemmed_and_identifiers_count_split_and_whole():
    assert words_of("`getUserId` retries leaked") == {"get", "user", "id", "#getuserid", "retri", "leak"}
    assert words_of("get_user_id") == words_of("GetUserID")


def test_paths_and_line_numbers_are_no_evidence():
    (finding,) = review(("src/app/cache.py:12-14 (line 12): stale tenant, 12 and 30", "cache.py", 12))
    assert finding.words == {"stale", "tenant", "and", "30"}


def test_a_word_weighs_less_the_more_other_changes_hold_it():
    changes = [
        [words_of(text)] for text in ("bitte leak", "bitte leak", "bitte race", "bitte null", "bitte lock")
    ]
    weights = WordWeights(changes)
    assert [weights[word] for word in ("bitt", "leak", "race", "unseen")] == [0.05, 0.75, 1, 1]


def test_another_languages_common_words_match_nothing():
    nouns = ["Rabatt", "Steuer", "Konto", "Lager", "Paket", "Kunde", "Preis", "Datum", "Menge", "Karte"]
    findings = review(*((f"Bitte beachten Sie, dass hier der Wert {noun} nicht stimmt",) for noun in nouns))
    weights = WordWeights([each.words] for each in findings)
    assert pair_up(findings[:1], findings[1:2], PLAIN) == {0: 0}
    assert pair_up(findings[:1], findings[:1], weights) == {0: 0}
    template = template_words(each.words for each in findings)
    one, other = ([structs.replace(each, words=each.words - template)] for each in findings[:2])
    assert pair_up(one, other, weights) == {}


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
    assert bool(pair_up(review(one), review(other), PLAIN)) == same


def test_the_same_place_makes_up_for_few_shared_words():
    one = "refund skips owner check entirely"
    other = "refund amount rounds toward zero"  # one word of five: a cosine of 0.2
    assert pair_up(review((one, "a.py", 3)), review((other, "a.py", 5)), PLAIN)
    assert not pair_up(review((one, "a.py", 3)), review((other, "a.py", 50)), PLAIN)


def test_only_near_copies_count_once():
    findings = review(
        ("The refund skips the owner check",),
        ("Refunds skip owner checks entirely",),
        ("The refund amount is rounded down",),
    )
    assert without_copies(findings, PLAIN) == [findings[0], findings[2]]


def test_copies_merge_only_at_one_place_and_keep_their_roles_and_the_graver_severity():
    def at(line, role, severity):
        return BotFinding(
            text="Raw input reaches SQL", file="a.py", line=line, roles=(role,), severity=severity
        )

    merged = without_copies(
        prepared([at(3, "db", "low"), at(4, "security", "high"), at(90, "db", "")]), PLAIN
    )
    assert [(each.line, each.roles, each.level) for each in merged] == [
        (3, ("db", "security"), "high"),
        (90, ("db",), None),
    ]


TEXTS = st.lists(st.sampled_from(["leak", "race", "tenant", "null", "retry", "lock"]), min_size=1).map(
    " ".join
)


@given(st.lists(TEXTS, max_size=6), st.lists(TEXTS, max_size=6))
def test_the_pairing_is_one_to_one_and_a_review_matches_itself(texts, others):
    one, other = review(*zip(texts)), review(*zip(others))
    pairs = pair_up(one, other, PLAIN)
    assert len(set(pairs.values())) == len(pairs)
    assert all(one[a].words & other[b].words for a, b in pairs.items())
    assert len(pair_up(one, one, PLAIN)) == len(one)


def test_real_bots_are_matched_much_as_judges_match_them(shared):
    """The threshold was tuned on this data. `python -m benchmarks matching` holds some of it out."""
    from benchmarks.matching import agreement, martian

    found = agreement([(each, THRESHOLD) for each in martian()])
    assert found.by_label >= 0.885
    assert fmean(map(abs, found.recall_errors.values())) <= 3
    assert max(found.recall_errors.values()) <= 8
