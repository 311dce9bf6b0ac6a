"""A small team's log and findings. Each role makes one call a review, so costs can be worked out by hand."""

import hashlib
import json

from tests.commands.advise.test_advise import call
from tests.support import jsonl, write

HOUR = 3600
ROLES = ("logic", "twin", "lead")
CALL_COST = 2000 * 4 + 100 * 20  # millionths of a dollar, on Claude Opus 5.6
ISSUES = [
    "The discount is applied twice when a coupon is retried.",
    "An expired token still grants access.",
    "Dates lose their time zone in the spreadsheet.",
    "A failed job stays locked for ever.",
    "Paging skips the last result.",
    "The temporary file is never closed.",
    "Rounding each row makes the total drift.",
    "Unsubscribed people receive the weekly digest.",
]


def commit(pull_request, round_=1):
    return hashlib.sha1(f"{pull_request} {round_}".encode()).hexdigest()


def name(pull_request, round_=1):
    return f"{pull_request}@{commit(pull_request, round_)[:8]}"


def review(review_id, at, roles=ROLES, model="claude-opus-5-6", **more):
    return [call(at, 2000, agent=role, review=review_id, model=model, **more) for role in roles]


def log(pull_requests=40, roles=ROLES, **more):
    return [row for n in range(pull_requests) for row in review(name(n), n * HOUR, roles, **more)]


def finding(case, roles, severity="medium", number=0, **more):
    place = {"file": f"shop/part{number}.py", "line": 10, "issue": ISSUES[number % len(ISSUES)]}
    return {"case": case, "roles": roles.split(), "severity": severity} | place | more


def findings(pull_requests=40, twin="twin"):
    """`twin` finds only what `logic` finds too."""
    return [
        row
        for n in range(pull_requests)
        for row in (finding(name(n), "logic", "high", n), finding(name(n), f"logic {twin}", "high", n + 1))
    ]


def comment(pull_request, body, round_=1, path="shop/a.py", login="review-bot[bot]"):
    return {
        "body": body,
        "path": path,
        "original_line": 10,
        "original_commit_id": commit(pull_request, round_),
        "pull_request_url": f"https://api.github.com/repos/acme/shop/pulls/{pull_request}",
        "user": {"login": login, "type": "Bot"},
    }


def advise(cli, rows, found, *flags):
    is_posted = found and "body" in found[0]
    file = write("comments.json", json.dumps(found)) if is_posted else jsonl("findings.jsonl", found)
    return cli("advise", jsonl("log.jsonl", rows), "--findings", file, *flags)


def by_role(data):
    return {row["role"]: row for row in data["roles"]}


def counts(row):
    return row["findings"], row["serious"], row["sole"], row["sole_serious"]


def drops(data):
    return [one["value"] for one in data["advice"] if one["lever"] == "drop"]
