"""Seeded inputs. Diffs are cut from Python's own library, which the product was not tuned on."""

import json
import random
import sysconfig
from functools import cache
from pathlib import Path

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
