"""`cache=on`, as predicted from a log with no caching, against llama.cpp's own reads."""

import pytest
from openai import OpenAI

from harness import api
from tests.real.llama import serve
from tests.support import jsonl, write

pytestmark = pytest.mark.live

# Each request switches the cache, as a marker does. Only a read is free, so a saving counts reads.
BOOK = """
version: test
checked: 2999-01-01
models:
  tiny:
    cache: {kind: breakpoint, minimum: 0}
    rates: {input: 1, read: 0, write: 1, output: 0}
"""


def run_bot(url, cache):
    """Two agents in turn, each with a tool whose results fill its history."""
    client = OpenAI(base_url=url, api_key="none", max_retries=0)
    for agent in ("Security", "Tests"):
        messages = [{"role": "system", "content": f"{agent} is your concern. " * 12}]
        for turn in range(5):
            result = "".join(f"line {n} of file {turn}: total += {n * turn}\n" for n in range(3 + turn))
            messages.append({"role": "user", "content": f"The tool returned:\n{result}What next?"})
            reply = client.chat.completions.create(
                model="tiny", messages=messages, max_tokens=12, extra_body={"cache_prompt": cache}
            )
            messages.append({"role": "assistant", "content": reply.choices[0].message.content})
            usage = reply.usage
            read = usage.prompt_tokens_details.cached_tokens
            counts = {
                "prompt": usage.prompt_tokens,
                "read": read,
                "write": 0,
                "output": usage.completion_tokens,
            }
            yield {"at": reply.created, "review": "one", "agent": agent} | counts


def test_predicted_reads_are_within_10_percent_of_the_servers():
    with serve() as url:
        cold, warm = list(run_bot(url, cache=False)), list(run_bot(url, cache=True))
    fields = {name: name for name in ("prompt", "read", "write", "output", "review", "agent")} | {
        "time": "at"
    }
    advised = api.advise(
        jsonl("bot.jsonl", cold), model="tiny", prices=write("book.yaml", BOOK), fields=fields
    )
    predicted, measured = float(advised.plan.saving.amount) * 1e6, sum(call["read"] for call in warm)
    print(f"Predicted {predicted:,.0f} tokens read, and measured {measured:,}.")
    assert (sum(call["read"] for call in cold), list(map(str, advised.plan.levers))) == (0, ["cache=on"])
    assert predicted == pytest.approx(measured, rel=0.1)
