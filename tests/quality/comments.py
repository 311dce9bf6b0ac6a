"""Review comments as GitHub's API gives them."""

SHA = "a" * 40


def comment(body="The key has no tenant.", pull=1, commit=SHA, login="shopbot[bot]", kind="Bot", **more):
    return {
        "body": body,
        "path": "app.py",
        "line": None,
        "original_line": 7,
        "commit_id": "f" * 40,
        "original_commit_id": commit,
        "pull_request_url": f"https://api.github.com/repos/shop/app/pulls/{pull}",
        "user": {"login": login, "type": kind},
        "created_at": "2026-12-01T10:00:00Z",
    } | more
