"""A bot's past comments on pull requests, as `gh api --paginate repos/OWNER/REPO/pulls/comments` saves them.

Depending on its version and flags, gh writes one array, an array for each page, an array of pages, or JSON
Lines. A page that failed is an object with a `message`, in what is otherwise valid JSON.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from harness.core import limits
from harness.core.errors import HarnessError, suggestion
from harness.quality.comment_text import opening_of, severity_in, stripped
from harness.quality.findings import BotFinding
from harness.support.files import display, read_blocks, read_text
from harness.support.text import shorten

EXPORT = "gh api --paginate repos/OWNER/REPO/pulls/comments"

_ITS_KEYS = re.compile(r'"(?:pull_request_url|pull_request_review_id|original_commit_id|diff_hunk)"\s*:')
_SPACE = re.compile(r"[\s,]*")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_NUMBER = re.compile(r"/pulls/(\d{1,9})$")
_LOGINS_LISTED = 10


class _User(Struct, frozen=True, gc=False):
    login: str = ""
    type: str = ""


class _Comment(Struct, frozen=True, gc=False):
    body: str
    path: str
    original_commit_id: str
    pull_request_url: str
    user: _User | None = None  # None: the account was deleted
    id: int | None = None
    in_reply_to_id: int | None = None
    created_at: str = ""
    original_line: int | None = None  # `line` and `commit_id` move with later pushes
    original_start_line: int | None = None
    side: str | None = None
    diff_hunk: str | None = None


class PostedFinding(NamedTuple):
    finding: BotFinding
    opening: str  # which may name a role
    hunk: str  # the part of the diff that GitHub shows above it


class PostedReview(NamedTuple):
    """The bot's comments on one commit."""

    pull_request: int
    commit: str
    at: str  # of its first comment, in ISO 8601
    comments: list[PostedFinding]


class PostedComments(NamedTuple):
    login: str
    reviews: list[PostedReview]  # oldest first

    @property
    def first_rounds(self) -> list[PostedReview]:
        """Most bots do not repeat themselves, so a later round's comments are not a whole review."""
        firsts: dict[int, PostedReview] = {}
        for review in self.reviews:
            firsts.setdefault(review.pull_request, review)
        return list(firsts.values())


def is_posted_comment(item: dict[str, Any]) -> bool:
    return "case" not in item and "body" in item and ("path" in item or "pull_request_url" in item)


def holds_posted_comments(path: str | Path) -> bool:
    start = next(read_blocks(path), "")[:100_000]
    is_cut_down = '"body"' in start and ('"path"' in start or '"issue_url"' in start)
    is_failed_page = start.lstrip("[ \r\n").startswith('{"message"')
    return '"case"' not in start[:1_000] and bool(_ITS_KEYS.search(start) or is_cut_down or is_failed_page)


def is_empty_export(path: str | Path) -> bool:
    """As gh saves a repository that has no inline comment."""
    return "".join(next(read_blocks(path), "").split()) in ("[]", "[[]]")


def read_posted(path: str | Path, login: str | None) -> PostedComments:
    name = display(path)
    items = enumerate(_items(read_text(path, limits.DOCUMENT_BYTES), name), 1)
    comments = [_comment(item, f"{name}: item {number:,}") for number, item in items]
    by_id = {number if each.id is None else str(each.id): each for number, each in enumerate(comments)}
    threads = [each for each in by_id.values() if each.in_reply_to_id is None and each.user]
    login = _chosen_login([each.user for each in threads if each.user], login, name)
    reviews: dict[tuple[str, str], PostedReview] = {}
    for each in sorted(threads, key=lambda each: (each.created_at, each.id or 0)):
        if each.user and each.user.login == login:
            key = each.pull_request_url, each.original_commit_id
            if key not in reviews:
                reviews[key] = PostedReview(int(key[0].rpartition("/")[2]), key[1], each.created_at, [])
            reviews[key].comments.append(_posted_finding(each))
    return PostedComments(login, list(reviews.values()))


def _items(text: str, name: str) -> Iterator[Any]:
    decode, at = json.JSONDecoder().raw_decode, 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decode(text, space.end())
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", 1)
            raise HarnessError(
                f"{name}:{line}: not valid JSON, or cut short, so comments may be missing. Save it again:"
                f" {EXPORT}"
            ) from error
        for page in value if isinstance(value, list) else [value]:
            yield from page if isinstance(page, list) else [page]


def _comment(item: Any, place: str) -> _Comment:
    if isinstance(item, dict) and "message" in item and "body" not in item:
        said = shorten(str(item["message"]), 200).rstrip(".")
        raise HarnessError(f"{place} is a page that failed ({said}), so comments are missing. Save it again.")
    if isinstance(item, dict) and "issue_url" in item:
        raise HarnessError(
            f"{place} is a comment on a whole pull request, and names no commit. A bot that posts one summary"
            " and no inline comments needs the second run, so drop --reference."
        )
    try:
        comment = msgspec.convert(item, _Comment)
    except msgspec.ValidationError as error:
        raise HarnessError(
            f"{place} is no whole comment: {error}. Save them with no --jq: {EXPORT}"
        ) from error
    if not (_COMMIT.fullmatch(comment.original_commit_id) and _NUMBER.search(comment.pull_request_url)):
        raise HarnessError(f"{place} names no commit or no pull request. Save it again: {EXPORT}")
    return comment


def _chosen_login(users: Sequence[_User], wanted: str | None, name: str) -> str:
    everyone = Counter(user.login for user in users)
    bots = Counter(user.login for user in users if user.type == "Bot")
    if wanted:
        spellings = wanted.lower(), f"{wanted.lower()}[bot]"
        if found := [login for spelling in spellings for login in everyone if login.lower() == spelling]:
            return found[0]
    elif len(bots) == 1:
        return next(iter(bots))
    listed = ", ".join(
        f"{login} ({n:,})" for login, n in islice((bots or everyone).most_common(), _LOGINS_LISTED)
    )
    summary_only = (
        "A bot that posts one summary and no inline comments needs the second run: drop --reference."
    )
    if wanted:
        hint = suggestion(wanted, everyone) or f" It has comments by {listed or 'nobody'}. {summary_only}"
        raise HarnessError(f"{name}: has no inline comment by --bot {wanted}.{hint}")
    if bots:
        raise HarnessError(f"{name}: has comments by several bots: {listed}. Choose one with --bot LOGIN.")
    choose = f" If yours posts as a user, choose it with --bot LOGIN: {listed}." if listed else ""
    raise HarnessError(f"{name}: has no inline comment by a bot.{choose} {summary_only}")


def _posted_finding(comment: _Comment) -> PostedFinding:
    opening = opening_of(comment.body)
    finding = BotFinding(
        text=stripped(comment.body),
        file=comment.path,
        line=comment.original_start_line or comment.original_line,
        last_line=comment.original_line,
        side="old" if comment.side == "LEFT" else "new",
        severity=severity_in(opening),
    )
    return PostedFinding(finding, opening, comment.diff_hunk or "")
