"""How well real reviews are read, against their model-labelled findings.

reader_answers.jsonl holds what a large model answered when it was shown only the reader's requests. A mock
server replays those answers here. They must be made anew whenever the instructions change.
"""

import json
import os
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measure import SHARED, row, table, verdict
from harness.commands.compare.reader import ReviewReader
from harness.commands.compare.reader_request import signed_request
from harness.ledger.comparison import ReviewEnded
from harness.quality.bot_output import BotOutput, OutputContext, read_output
from harness.quality.reading import numbered
from harness.quality.severity import level_of

REVIEWS = SHARED / "review-texts"
_ANSWERS = Path(__file__).with_name("reader_answers.jsonl")


class _Read(NamedTuple):
    first_line: int
    last_line: int
    severity: str


def reading_counts(folder: Path) -> Counter[str]:
    """Of the findings that were read, labelled, both, rated and rated alike, and of the prompts' tokens."""
    from harness.relay.admission import admit_request
    from tests.relay.forwarded import SECRET, call, forwarding
    from tests.standins import StandIn

    answers = {
        each["review"]: each["answer"] for each in map(json.loads, _ANSWERS.read_text("utf-8").splitlines())
    }
    by_request: dict[str, str] = {}
    counts = Counter[str]()
    with StandIn("anthropic", script=lambda sent: by_request[sent.body["messages"][0]["content"]]) as server:
        os.environ["ANTHROPIC_API_KEY"] = server.key
        with forwarding(server.url, folder=folder) as run:
            todays = signed_request("/anthropic/v1/messages", call("messages")["json"], SECRET, "messages")
            reader = ReviewReader(
                run.log,
                run.upstream,
                "0",
                [admit_request(todays, SECRET, run.upstream)[1]],
                threading.Event(),
            )
            for number, labelled in enumerate(json.loads((REVIEWS / "labels.json").read_text("utf-8")), 1):
                text = (REVIEWS / labelled["name"]).read_text("utf-8")
                output = read_output(text, OutputContext(lambda _: True))
                if output.kind == "free_text":
                    answer = answers[labelled["name"]]
                    by_request[numbered(output.free_text)] = json.dumps(answer)
                    review = ReviewEnded(
                        number=number, reviewer="0", change="", ending="to_read", digest=str(number)
                    )
                    review = reader.read(review, output.free_text, [])
                    pairs = zip(answer["findings"], review.findings, strict=False)
                    found = [_Read(at["first_line"], at["last_line"], each.severity) for at, each in pairs]
                    counts.update(places=review.places, taken=review.places_taken, free_text=1)
                else:
                    found = _located(output, text)
                counts += _agreement(found, labelled["findings"])
        counts["prompt_tokens"] = sum(request.usage["input_tokens"] for request in server.billed)
    return counts


def _located(output: BotOutput, text: str) -> list[_Read]:
    """Each finding of an exact form, at the line of the file that holds its longest line's start."""
    located = []
    for finding in output.findings:
        start = json.dumps(max(finding.text.splitlines(), key=len)[:20], ensure_ascii=False)[1:-1]
        at = text.count("\n", 0, text.index(start)) + 1
        located.append(_Read(at, at, finding.severity))
    return located


def _agreement(found: Sequence[_Read], labels: Sequence[Any]) -> Counter[str]:
    """One to one, where their lines overlap."""
    counts, free = Counter(read=len(found), labelled=len(labels)), list(found)
    for label in labels:
        first, last = label["lines"]
        if match := next(
            (each for each in free if each.first_line <= last and first <= each.last_line), None
        ):
            free.remove(match)
            counts["both"] += 1
            if label["serious"] is not None:
                counts["rated"] += 1
                counts["rated_alike"] += label["serious"] == (
                    level_of(match.severity) in ("critical", "high")
                )
    return counts


def reading(work: Path) -> None:
    if not REVIEWS.is_dir():
        return
    counts = reading_counts(work)
    table("Reading 25 real reviews", "measure", "findings", "share", "target")
    for name, part, whole in (
        ("precision", "both", "read"),
        ("recall", "both", "labelled"),
        ("serious or not, where the review rates", "rated_alike", "rated"),
    ):
        share = counts[part] / counts[whole]
        row(name, f"{counts[part]} of {counts[whole]}", f"{share:.2f}", verdict(share, least=0.9))
    row("cited places that are in a finding", f"{counts['taken']} of {counts['places']}", "", "")
    row("prompt tokens for a review", "", counts["prompt_tokens"] // counts["free_text"], "")
