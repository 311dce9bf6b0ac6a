"""Seeded logs of a large team's bot, as Codex, a spreadsheet, a tracer and the bot itself would keep them."""

import csv
import gzip
import json
import random
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import count, groupby, islice
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID

from benchmarks.inputs import START, diff

ROLES = ("coordinator", "security", "performance", "quality", "docs", "release", "compliance")
CSV_FIELDS = "time=when review=pr role=reviewer model=llm fresh=in read=hits write=stored output=out"
_SECONDS_APART = 20  # between reviews, at 131,000 a month


class TeamCall(NamedTuple):
    number: int
    review: int
    role: str
    model: str
    at: float
    fresh: int
    read: int
    write: int
    output: int

    @property
    def time(self) -> str:
        return f"{datetime.fromtimestamp(self.at, UTC):%Y-%m-%dT%H:%M:%S.%f}"[:-3] + "Z"


def team_calls(total: int) -> Iterator[TeamCall]:
    """Reviews of three to seven agents, who take up to 28 turns each: about 75 calls a review."""

    def endless() -> Iterator[TeamCall]:
        for review in count():
            for role in ROLES[: draw.randrange(3, 8)]:
                model, cached = "claude-opus-4-7" if role == ROLES[0] else "claude-sonnet-4-6", 0
                for turn in range(draw.randrange(2, 29)):
                    written = draw.randrange(200, 2_500) if turn else draw.randrange(9_000, 40_000)
                    at = START + review * _SECONDS_APART + turn * 9 + draw.random()
                    counts = draw.randrange(1, 9), cached, written, draw.randrange(80, 2_000)
                    yield TeamCall(next(numbers), review, role, model, at, *counts)
                    cached += written

    draw, numbers = random.Random(total), count()
    return islice(endless(), total)


def _line(row: object) -> str:
    return json.dumps(row, separators=(",", ":")) + "\n"


def table(path: Path, calls: int) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["when", "pr", "reviewer", "llm", "in", "hits", "stored", "out", "note"])
        writer.writerows(
            (call.time, call.review, call.role, call.model, *call[5:], "") for call in team_calls(calls)
        )
    return path


def replies(folder: Path, calls: int) -> Path:
    """The bot's own rows around each reply, with the text left out, in a gzipped file a day."""
    folder.mkdir()
    for day, rows in groupby(team_calls(calls), key=lambda call: call.review * _SECONDS_APART // 86_400):
        with gzip.open(folder / f"{day}.jsonl.gz", "wt", compresslevel=1) as file:
            file.writelines(
                f'{{"response":{{"id":"msg_{call.number:024x}","type":"message","model":"{call.model}",'
                f'"stop_reason":"tool_use","stop_sequence":null,"usage":{{"input_tokens":{call.fresh},'
                f'"cache_read_input_tokens":{call.read},"cache_creation_input_tokens":{call.write},'
                f'"output_tokens":{call.output},"server_tool_use":null,"service_tier":"standard"}}}},'
                f'"review":"pr-{call.review}","agent":"{call.role}","timestamp":{call.at:.3f}}}\n'
                for call in rows
            )
    return folder


def spans(path: Path, total: int) -> Path:
    """OTLP JSON, a review a line: a span for each agent, and one for each of its calls and tools."""
    with path.open("w") as file:
        for _, calls in groupby(team_calls(total), key=lambda call: call.review):
            own = [
                span
                for _, turns in groupby(calls, key=lambda call: call.role)
                for span in _spans(list(turns))
            ]
            scope = {"scope": {"name": "review-bot"}, "spans": own}
            file.write(_line({"resourceSpans": [{"resource": {"attributes": []}, "scopeSpans": [scope]}]}))
            if (total := total - len(own)) <= 0:
                break
    return path


def _spans(turns: list[TeamCall]) -> Iterator[dict[str, Any]]:
    def span(kind: str, call: TeamCall, parent: str | None, said: dict[str, Any]) -> dict[str, Any]:
        attributes = [
            {
                "key": f"gen_ai.{key}",
                "value": {"intValue" if type(value) is int else "stringValue": str(value)},
            }
            for key, value in ({"operation.name": kind} | said).items()
        ]
        return {
            "traceId": f"{call.review:032x}",
            "spanId": f"{len(kind):x}{call.number:015x}",
            "parentSpanId": parent,
            "name": kind,
            "kind": 3,
            "attributes": attributes,
            "status": {},
            "startTimeUnixNano": f"{call.at * 1e9:.0f}",
            "endTimeUnixNano": f"{(call.at + 8) * 1e9:.0f}",
        }

    agent = span("invoke_agent", turns[0], None, {"agent.name": turns[0].role})
    for call in turns:
        said = {
            "provider.name": "anthropic",
            "request.model": call.model,
            "response.model": call.model,
            "response.id": f"msg_{call.number:024x}",
            "response.finish_reasons": "tool_use",
            "usage.input_tokens": call.fresh + call.read + call.write,
            "usage.output_tokens": call.output,
            "usage.cache_read.input_tokens": call.read,
            "usage.cache_creation.input_tokens": call.write,
        }
        yield span("chat", call, agent["spanId"], said)
        yield span("execute_tool", call, agent["spanId"], {"tool.name": "read_file"})
    yield agent


def rollouts(home: Path, size: int) -> Path:
    """Codex sessions in the proportions of public ones: a call in 8 KB. `home` can be CODEX_HOME."""
    draw, folder = random.Random(size), home / "sessions"
    folder.mkdir(parents=True)
    texts = [diff(40_000, draw)[: int(draw.lognormvariate(7.5, 1.1))] for _ in range(300)]
    for _, calls in groupby(team_calls(size), key=lambda call: call.review):
        thread = str(UUID(int=draw.getrandbits(128)))
        size -= (folder / f"rollout-{thread}.jsonl").write_text(
            "".join(_rollout(thread, list(calls), texts, draw))
        )
        if size <= 0:
            return home
    return home


def _rollout(thread: str, calls: list[TeamCall], texts: list[str], draw: random.Random) -> Iterator[str]:
    def row(kind: str, **payload: object) -> str:
        return _line({"timestamp": call.time, "type": kind, "payload": payload})

    call, total = calls[0], dict[str, int]()
    yield row(
        "session_meta", id=thread, model_provider="openai", base_instructions={"text": "Review. " * 1_600}
    )
    yield row("turn_context", model="gpt-5.4", effort="medium", user_instructions="Be brief. " * 200)
    for call in calls:
        last = {"input_tokens": call.fresh + call.read + call.write, "cached_input_tokens": call.read}
        last |= {"output_tokens": call.output, "reasoning_output_tokens": call.output // 3}
        last["total_tokens"] = last["input_tokens"] + call.output
        total = {name: total.get(name, 0) + tokens for name, tokens in last.items()}
        yield row("response_item", type="reasoning", summary=[], content=None)
        yield row("response_item", type="message", role="assistant", content=[{"text": "It retries. " * 70}])
        yield row("response_item", type="function_call", name="exec", arguments='{"cmd":"cat app.py"}' * 9)
        info = {"total_token_usage": total, "last_token_usage": last, "model_context_window": 258_400}
        yield row("event_msg", type="token_count", info=info, rate_limits={"primary": None, "credits": None})
        yield row(
            "event_msg", type="exec_command_end", aggregated_output=draw.choice(texts)[:3_000], exit_code=0
        )
        yield row("response_item", type="function_call_output", output=draw.choice(texts))
