"""What is taken from a model's answer about a review."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.quality.reading import numbered, read_answer

REVIEW = """## Security
1. **The key has no tenant** (app/cache.py:12)
```python
key = user.id
```

app/api.py:3 is fine."""


def answer(reviewed=True, **pointer):
    return json.dumps({"reviewed": reviewed, "findings": [{"first_line": 2, "last_line": 5} | pointer]})


def test_each_line_has_its_number():
    assert numbered("a\n\nb") == "1| a\n2| \n3| b"


def test_a_finding_is_the_reviews_own_lines_without_its_code():
    said = answer(file="app/cache.py", line=12, severity="high", role="Security", text="Invented.")
    read = read_answer(f"Here it is:\n```json\n{said}\n```", REVIEW)
    (finding,) = read.findings
    assert finding.text == "1. **The key has no tenant** (app/cache.py:12)"
    assert (finding.place, finding.severity, finding.roles) == ("app/cache.py:12", "high", ("security",))
    assert (read.places, read.places_taken) == (2, 1)


def test_a_file_line_or_role_that_the_review_lacks_is_dropped():
    (finding,) = read_answer(
        answer(file="app/pay.py", line=77, role="tests", severity="dire"), REVIEW
    ).findings
    assert (finding.file, finding.line, finding.roles, finding.severity) == (None, None, (), "")


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("What a thorough review!", "not one JSON object"),
        ('{"findings": []}', "another form"),
        (answer(last_line=8), "of a review that has 7"),
        (answer(first_line=0), "of a review that has 7"),
        (answer(first_line=6, last_line=6), "has no words"),
        (answer(reviewed=False), "says that there was no review"),
    ],
)
def test_an_answer_that_does_not_fit_is_refused(said, cause):
    with pytest.raises(ValueError, match=cause):
        read_answer(said, REVIEW)


@given(st.integers(-1, 9), st.integers(-1, 9), st.text(max_size=8))
def test_no_answer_can_add_a_word(first, last, extra):
    try:
        read = read_answer(answer(first_line=first, last_line=last, file=extra, role=extra), REVIEW)
    except ValueError:
        return
    (finding,) = read.findings
    assert all(word in REVIEW for word in finding.text.split())
    assert all(role in REVIEW.lower() for role in finding.roles)


def test_a_large_models_answers_on_real_reviews_are_taken_whole(shared, monkeypatch):
    from benchmarks.reading import reading_counts

    monkeypatch.setenv("ANTHROPIC_API_KEY", "to be replaced by the mock's")
    counts = reading_counts(Path())
    assert counts["both"] >= 0.9 * max(counts["read"], counts["labelled"]) > 0
    assert counts["rated_alike"] >= 0.9 * counts["rated"] > 0


def test_an_answer_of_no_findings_does_not_fit_a_review_that_rates_a_place_as_serious():
    nothing = '{"reviewed": true, "findings": []}'
    with pytest.raises(ValueError, match="line 2 rates a place as serious"):
        read_answer(nothing, "## Review\n- **critical** `app/cache.py:12`: the key has no tenant.")
    assert read_answer(nothing, "**Critical**: none.\n- app/cache.py:12 handles the error.").findings == []
