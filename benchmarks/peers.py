"""The same jobs done with other tools. Run as `python -m benchmarks.peers NAME ARGUMENT...`."""

import csv
import json
import lzma
import os
import re
import sys
import time
from collections.abc import Iterator
from typing import Any


def _diffs(path: str) -> list[str]:
    with (lzma.open if path.endswith(".xz") else open)(path, "rt") as file:
        return [diff for diff in re.split(r"(?m)^commit [0-9a-f]{40} \d+\n\n?", file.read()) if diff]


def _rows(path: str) -> Iterator[Any]:
    with open(path) as file:
        yield from map(json.loads, file)


def ctok_loop(path: str) -> int:
    import ctok

    return sum(ctok.token_count(diff, "4.8") - 6 for diff in _diffs(path))  # less the message's frame


def tiktoken_loop(path: str) -> int:
    import tiktoken

    encoding = tiktoken.get_encoding("o200k_base")
    return sum(len(encoding.encode_ordinary(diff)) for diff in _diffs(path))


def json_loop(path: str) -> int:
    return sum(1 for _ in _rows(path))


def csv_loop(path: str) -> int:
    """Tokens by model."""
    totals: dict[str, int] = {}
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            counts = (int(row[name]) for name in ("in", "hits", "stored", "out"))
            totals[row["llm"]] = totals.get(row["llm"], 0) + sum(counts)
    return sum(totals.values())


def genai_prices(path: str) -> Any:
    from genai_prices import extract_usage

    return sum(extract_usage(row, provider_id="anthropic").calc_price().total_price for row in _rows(path))


def genai_price_once() -> float:
    """Seconds to price one call."""
    from genai_prices import Usage, calc_price

    usage, times = Usage(input_tokens=16_000, cache_read_tokens=15_000, output_tokens=800), 5000
    calc_price(usage, "claude-sonnet-5-6", provider_id="anthropic")
    began = time.perf_counter()
    for _ in range(times):
        calc_price(usage, "claude-sonnet-5-6", provider_id="anthropic")
    return (time.perf_counter() - began) / times


def cacheeconomics_prices(path: str) -> float:
    """Its price function alone, which leaves output out."""
    from cacheeconomics import cost

    return sum(
        cost.price(cost.Usage.from_anthropic(r["usage"]), r["model"], "anthropic/direct").usd
        for r in _rows(path)
    )


def litellm(path: str) -> float:
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    from litellm import cost_per_token

    total = 0.0
    for row in _rows(path):
        usage = row["usage"]
        cached = {name: usage[name] for name in ("cache_read_input_tokens", "cache_creation_input_tokens")}
        prompt = usage["input_tokens"] + sum(cached.values())
        total += sum(
            cost_per_token(
                row["model"], prompt, usage["output_tokens"], custom_llm_provider="anthropic", **cached
            )
        )
    return total


def calls_in_turn(url: str, key: str, path: str) -> int:
    import openai

    client = openai.OpenAI(base_url=url, api_key=key, max_retries=0)
    return sum(bool(client.chat.completions.create(**body).usage) for body in _rows(path))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
