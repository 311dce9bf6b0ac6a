import json

import pytest

from harness.core.errors import HarnessError
from harness.quality.comment_text import severity_in, stripped
from harness.quality.posted import holds_posted_comments, read_posted
from tests.quality.comments import SHA, comment
from tests.support import write

ONE, TWO = comment(id=1), comment("It goes stale.", pull=2, commit="b" * 40, id=2)


def read(value, login=None):
    return read_posted(
        write("comments.json", value if isinstance(value, str | bytes) else json.dumps(value)), login
    )


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(json.dumps([ONE, TWO]), id="one-array"),
        pytest.param(json.dumps([ONE]) + json.dumps([TWO]), id="an-array-for-each-page"),
        pytest.param(json.dumps([[ONE], [TWO, ONE]], indent=2), id="slurped-with-a-repeat"),
        pytest.param(f"{json.dumps(ONE)}\r\n{json.dumps(TWO)}\r\n", id="json-lines"),
        pytest.param(json.dumps([ONE, TWO]).encode("utf-16"), id="saved-by-powershell"),
    ],
)
def test_each_form_that_gh_writes(text):
    reviews = read(text).reviews
    assert holds_posted_comments("comments.json")
    assert [(each.pull_request, each.commit, len(each.comments)) for each in reviews] == [
        (1, SHA, 1),
        (2, "b" * 40, 1),
    ]
    assert reviews[0].comments[0].finding.place == "app.py:7"


def test_only_the_bots_own_threads_in_the_first_round_are_its_review():
    later = comment("A nit.", commit="c" * 40, created_at="2026-12-02T10:00:00Z")
    others = [comment("Agreed.", login="ann", kind="User"), comment("Fixed now.", in_reply_to_id=1)]
    posted = read([later, ONE, *others, comment(user=None)])
    assert [[each.finding.text for each in review.comments] for review in posted.first_rounds] == [
        [ONE["body"]]
    ]
    assert len(posted.reviews) == 2


@pytest.mark.parametrize(
    ("opening", "level"),
    [
        ("![high](https://example.com/high-priority.svg)\n\n", "high"),
        ("**<sub><sub>![P0 Badge](https://example.com/p0)</sub></sub>**\n\n", "critical"),
        ("_\u26a0\ufe0f Potential issue_ | _\U0001f7e1 Minor_\n\n", "low"),
        ("### A stale key\n\n**Medium Severity**\n\n", "medium"),
        ("\U0001f534 ", "high"),
        ("[logic] **Severity:** High\n", "high"),
        ("**Error handling:** ", None),
    ],
)
def test_the_severity_is_read_before_all_but_the_prose_is_stripped(opening, level):
    rest = (
        "\n```suggestion\nfenced\n```\n<details><summary>folded</summary><details>folded</details></details>"
    )
    footer = "\n<!-- hidden -->\n\n---\nfooter of the bot"
    finding = read([comment(f"{opening}The key has no tenant.{rest}{footer}")]).reviews[0].comments[0].finding
    assert finding.level == level and finding.text.endswith("The key has no tenant.")
    assert not any(
        word in finding.text for word in ("fenced", "folded", "hidden", "footer", "example.com", "Potential")
    )


@pytest.mark.parametrize(
    ("value", "login", "cause"),
    [
        ([ONE, {"message": "API rate limit exceeded"}], None, "item 2 is a page that failed"),
        (json.dumps([ONE, TWO])[:-30], None, "cut short"),
        (
            [ONE, comment(login="lint[bot]")],
            None,
            r"shopbot\[bot\] \(1\), lint\[bot\] \(1\). Choose one with --bot",
        ),
        ([comment(login="ann", kind="User")], None, "no inline comment by a bot.*--bot LOGIN: ann"),
        ([ONE], "shopbut", "Did you mean"),
        ([{"body": "A summary.", "issue_url": "x"}], None, "needs the second run"),
        ([{"body": "Cut down.", "path": "app.py"}], None, "no --jq"),
    ],
)
def test_a_file_that_cannot_be_the_reference_is_refused(value, login, cause):
    with pytest.raises(HarnessError, match=cause):
        read(value, login)


def test_a_login_is_chosen_in_any_case_and_without_its_suffix():
    assert read([ONE, comment(login="lint[bot]")], "ShopBot").login == "shopbot[bot]"


@pytest.mark.parametrize(
    "body", ["on_error_callback is never set.", "log(error) drops the stack.", "`catch (error)` hides it."]
)
def test_a_name_in_the_code_is_no_rating(body):
    assert severity_in(body) == ""


@pytest.mark.parametrize("heading", ["### ShopBot review: high severity", "**ShopBot found a problem**"])
def test_a_rule_under_a_heading_starts_no_footer(heading):
    assert stripped(f"{heading}\n\n---\n\nThe key has no tenant.").endswith("The key has no tenant.")
    whole = f"{heading}\n\n---\n\nThe key has no tenant.\n\n---\nMade by ShopBot"
    assert stripped(whole).endswith("The key has no tenant.")
