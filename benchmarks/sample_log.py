"""Make the log and the findings that `harness advise sample` reads: `python -m benchmarks.sample_log`.

Every call is invented. A lead agent hands a change to three reviewers, waits for them and for the tests, and
posts a summary. The reviewers' sizes follow those of recorded ones.
"""

import gzip
import json
import random
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any, NamedTuple

from harness.cache.model import Cache
from harness.core.prompt import Lifetime, Prompt, Segment
from harness.prices.book import load_book
from harness.support.bundled import SAMPLE_FINDINGS, SAMPLE_LOG

START = datetime(2026, 11, 30, tzinfo=UTC).timestamp()
DAYS = 19
MODELS = {"lead": "claude-opus-5-6", "security": "claude-opus-5-6"}
OTHERS = "claude-sonnet-5-6"
FIRST_REVIEW = 101
SAME_PULL_REQUEST = 4000  # seconds
# Who makes a finding, the chance of one in a review, and its severity.
FINDERS = [
    (["security"], 0.15, "high"),
    (["security"], 0.2, "medium"),
    (["security", "tests"], 0.2, "high"),
    (["tests"], 0.6, "medium"),
    (["tests", "docs"], 0.3, "low"),
    (["docs"], 0.04, "low"),
]
DEFECTS = [
    ("app/billing.py", "A refund can be larger than the payment."),
    ("app/session.py", "Signing out leaves the old cookie valid."),
    ("app/importer.py", "A row with no date stops the whole import."),
    ("app/orders.py", "Cancelling twice returns the stock twice."),
    ("app/archive.py", "An entry's path can leave the target folder."),
    ("app/retry.py", "The delay is given in seconds and used as milliseconds."),
    ("app/feed.py", "The cursor repeats the last item of each page."),
    ("app/settings.py", "The default differs from the one in the help text."),
]


class Request(NamedTuple):
    at: float
    review: int
    agent: str
    prompt: Prompt
    output: int


def _turns(
    draw: random.Random, review: int, agent: str, at: float, pauses: list[float], marker: Lifetime | None
) -> Iterator[Request]:
    opening = Segment(f"instructions of {agent}", 18_000 if agent == "lead" else 9_000, marker=marker)
    history = [Segment(f"change {review}", int(random.Random(review).lognormvariate(8.8, 0.7)))]
    for turn, pause in enumerate(pauses):
        at += pause
        *earlier, last = history
        output = int(draw.lognormvariate(5.8, 0.6))
        prompt = opening, *earlier, Segment(last.id, last.tokens, marker=marker), Segment("", 3)
        yield Request(at, review, agent, prompt, output)
        history.append(Segment(f"{review} {agent} {turn}", output + int(draw.lognormvariate(7.4, 0.9))))


def _review(draw: random.Random, review: int, at: float) -> Iterator[Request]:
    def quick(count: int) -> list[float]:
        return [draw.uniform(4, 20) for _ in range(count)]

    waits = [
        *quick(4),
        draw.uniform(330, 700),
        *quick(2),
        draw.uniform(240, 900),
        *quick(1),
        draw.uniform(90, 600),
    ]
    yield from _turns(draw, review, "lead", at, waits, "short")
    for agent in ("security", "tests", "docs"):
        yield from _turns(
            draw, review, agent, at + 90, quick(draw.randint(4, 8)), None if agent == "tests" else "short"
        )


def rows() -> Iterator[dict[str, Any]]:
    draw, book = random.Random(13), load_book(None)
    days = [
        day for day in range(DAYS) for _ in range(draw.randint(3, 6) if day % 7 < 5 else draw.randint(0, 1))
    ]
    starts = sorted(START + day * 86_400 + draw.uniform(9, 18) * 3600 for day in days)
    requests = [
        request for review, at in enumerate(starts, FIRST_REVIEW) for request in _review(draw, review, at)
    ]
    names = _names(starts)
    caches = {name: Cache(book.model(name).cache) for name in (*MODELS.values(), OTHERS)}
    for at, review, agent, prompt, output in sorted(requests, key=lambda request: request.at):
        model = MODELS.get(agent, OTHERS)
        size, read, write, _ = caches[model].serve(prompt, at, at + 1, at + 3)
        usage = {
            "input_tokens": size - read - write,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": write,
            "cache_creation": {"ephemeral_5m_input_tokens": write, "ephemeral_1h_input_tokens": 0},
            "output_tokens": output,
        }
        labels = {"timestamp": round(at, 1), "review": names[review], "agent": agent}
        yield labels | {"model": model, "stop_reason": "end_turn", "usage": usage}


def _names(starts: list[float]) -> dict[int, str]:
    """A review that comes soon after another is of a later push to the same pull request."""
    draw, names, pull_request = random.Random(1), {}, 700
    for review, (before, at) in enumerate(pairwise([0.0, *starts]), FIRST_REVIEW):
        pull_request += at - before > SAME_PULL_REQUEST
        names[review] = f"{pull_request}@{draw.getrandbits(28):07x}"
    return names


def findings(reviews: Iterable[str]) -> Iterator[dict[str, Any]]:
    """A finding that is not fixed is made again in the next round."""
    draw = random.Random(2)
    for _, rounds in groupby(reviews, lambda review: review.partition("@")[0]):
        still_open: list[dict[str, Any]] = []
        unused = draw.sample(DEFECTS, len(DEFECTS))
        for review in rounds:
            for roles, chance, severity in FINDERS:
                if unused and draw.random() < chance:
                    file, issue = unused.pop()
                    place = {"file": file, "line": draw.randint(10, 200)}
                    still_open.append(place | {"issue": issue, "severity": severity, "roles": roles})
            yield from ({"case": review} | finding for finding in still_open or [{}])
            still_open = [finding for finding in still_open if draw.random() < 0.5]


def _save(file: Path, rows: Iterable[dict[str, Any]]) -> None:
    file.write_bytes(gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode(), mtime=0))


if __name__ == "__main__":
    calls = list(rows())
    _save(SAMPLE_LOG, calls)
    _save(SAMPLE_FINDINGS, findings(dict.fromkeys(call["review"] for call in calls)))
