"""Seeded inputs. Diffs are cut from Python's own library, which the product was not tuned on."""

import json
import random
import re
import sysconfig
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from uuid import UUID

START = 1_760_000_000


@cache
def _sources() -> list[tuple[str, list[str]]]:
    root = Path(sysconfig.get_path("stdlib"))
    files = sorted(file for file in root.rglob("*.py") if "site-packages" not in file.parts)
    texts = ((str(file.relative_to(root)), file.read_text("ascii", "ignore")) for file in files)
    return [(name, text.split("\n")) for name, text in texts if len(text) > 2000]


def diff(size: int, draw: random.Random) -> str:
    parts = []
    while size > 0:
        name, lines = draw.choice(_sources())
        first = draw.randrange(len(lines))
        body = [
            draw.choice("  ++-") + line + "\n" for line in lines[first : first + min(size // 30 + 3, 400)]
        ]
        old, new = (sum(line[0] != sign for line in body) for sign in "+-")
        head = (
            f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -{first + 1},{old}"
            f" +{first + 1},{new} @@\n"
        )
        parts.append(head + "".join(body))
        size -= len(parts[-1])
    return "".join(parts)


def one_diff(path: Path, size: int) -> Path:
    path.write_text(diff(size, random.Random(size)))
    return path


def history(path: Path, changes: int, size: int) -> Path:
    draw = random.Random(changes)
    with path.open("w") as file:
        for number in range(changes):
            file.write(f"commit {number:040x} {START - number * 20_000}\n\n")
            file.write(diff(int(draw.uniform(0.1, 1.9) * size / changes), draw))
    return path


def traffic(path: Path, changes: int) -> Path:
    draw = random.Random(changes)
    rows = (f"{START + number * 600},{int(draw.lognormvariate(7.5, 1.4)) + 1}\n" for number in range(changes))
    path.write_text("time,tokens\n" + "".join(rows))
    return path


def replies(path: Path, rows: int) -> Path:
    """Messages replies of about 1 KB: one write, then four reads."""
    draw = random.Random(rows)
    with path.open("w") as file:
        for number in range(rows):
            shared = random.Random(number // 5).randrange(2000, 40_000)
            read, written = (shared, 0) if number % 5 else (0, shared)
            findings = [
                {"file": "app.py", "line": draw.randrange(900), "issue": "It retries for ever. " * 4}
            ] * 4
            usage = {
                "input_tokens": draw.randrange(20, 90),
                "cache_creation_input_tokens": written,
                "cache_read_input_tokens": read,
                "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0},
                "output_tokens": draw.randrange(100, 2000),
                "service_tier": "standard",
            }
            reply = {
                "id": f"msg_{number:024x}",
                "type": "message",
                "role": "assistant",
                "model": "claude-sonnet-4-6",
            }
            reply |= {"content": [{"type": "text", "text": json.dumps({"findings": findings})}]}
            file.write(
                json.dumps(reply | {"stop_reason": "end_turn", "stop_sequence": None, "usage": usage}) + "\n"
            )
    return path


def transcripts(folder: Path, size: int, *, one_file: bool = False, dense: bool = False) -> Path:
    """Claude Code sessions in the proportions of public ones: 2.5 rows a reply, and tool results in 60% of
    the bytes. No reply is in two files. `folder` can be ccusage's CLAUDE_CONFIG_DIR.

    `dense`: with short answers and results, so that a call comes every 4 KB.
    """
    draw, project = random.Random(size), folder / "projects" / "bot"
    project.mkdir(parents=True)
    texts = [json.dumps("\n".join(lines)[: int(draw.lognormvariate(7.4, 1.1))]) for _, lines in _sources()]
    texts = [json.dumps(json.loads(text)[:150]) for text in texts] if dense else texts
    session = 0
    while size > 0:
        session += 1
        with (project / f"{0 if one_file else session}.jsonl").open("a") as file:
            size -= file.write("".join(_session(session, texts, draw, 8 if dense else 30)))
    return folder


def _session(number: int, texts: list[str], draw: random.Random, sentences: int) -> Iterator[str]:
    def row(**fields: object) -> str:
        at = datetime.fromtimestamp(START + number * 3600 + turn * 9, UTC)
        ids = {"uuid": str(UUID(int=draw.getrandbits(128))), "timestamp": f"{at:%Y-%m-%dT%H:%M:%S}.000Z"}
        whose = {"userType": "external", "cwd": "/repo", "sessionId": str(UUID(int=number))}
        head = {"parentUuid": str(UUID(int=draw.getrandbits(128))), "isSidechain": False}
        whole = head | fields | ids | whose | {"version": "2.1.179", "gitBranch": "main"}
        return json.dumps(whole, separators=(",", ":")) + "\n"

    cached = 0
    for turn in range(draw.randrange(10, 140)):
        written = draw.randrange(200, 2500) if turn else 20_000
        counts = {
            "input_tokens": draw.randrange(1, 9),
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": cached,
            "output_tokens": draw.randrange(80, 2000),
            "cache_creation": {"ephemeral_1h_input_tokens": written, "ephemeral_5m_input_tokens": 0},
        }
        usage = counts | {
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
            "inference_geo": "not_available",
            "iterations": [counts | {"type": "message"}],
            "speed": "standard",
        }
        cached += written
        reply = {"model": "claude-opus-4-7", "id": f"msg_{number:012x}{turn:012x}", "type": "message"}
        for _ in range(draw.choice((2, 3)) if sentences > 10 else 2):
            said = {
                "role": "assistant",
                "content": [{"type": "text", "text": "It retries for ever. " * sentences}],
            }
            message = reply | said | {"stop_reason": "tool_use", "stop_sequence": None, "usage": usage}
            yield row(message=message, requestId=f"req_{number:012x}{turn:012x}", type="assistant")
        result = {"role": "user", "content": [{"type": "tool_result", "content": "TEXT"}]}
        yield row(type="user", message=result, toolUseResult={"stdout": "TEXT"}).replace(
            '"TEXT"', draw.choice(texts)
        )


def repeated(sample: Path, path: Path, size: int) -> tuple[Path, int]:
    """Copies of a log, each with ids of its own, and how many there are. A document becomes rows."""
    text = sample.read_text()
    if sample.suffix == ".json":
        document = json.loads(text)
        text = "".join(
            json.dumps(row) + "\n" for row in (document if isinstance(document, list) else [document])
        )
    ids = r'"(?!model|provider)(?:\w*(?:_id|Id|ID)|id|uuid)": ?"|response.id", "value": {"stringValue": "'
    parts = re.split(f"({ids})", text)
    copies = size // len(text)
    with path.open("w") as file:
        for copy in range(copies):
            file.write("".join(part + f"{copy:x}-" * (index % 2) for index, part in enumerate(parts)))
    return path, copies
