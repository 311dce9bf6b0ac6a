"""One comparison on a real llama.cpp server. So tiny a model shows only that the relay works."""

import sys
from decimal import Decimal

import pytest

from harness.quality.golden import BUNDLED
from tests.real.llama import serve
from tests.support import ledger_rows, write

pytestmark = pytest.mark.live

BOT = """
import sys
from openai import OpenAI

cap, diff = sys.argv[1:]
messages = [{"role": "user", "content": open(diff).read()[:2000] + "\\nName one defect of this change."}]
stream = OpenAI().chat.completions.create(model="tiny", messages=messages, max_tokens=int(cap), stream=True)
said = "".join(chunk.choices[0].delta.content or "" for chunk in stream)  # a usage chunk has no choice
print(__import__("json").dumps([{"issue": said}]))
"""


def test_a_streaming_bot_is_measured(cli):
    write("bot.py", BOT)
    command = f"{sys.executable} {{here}}/bot.py {{cap}} {{diff}}"
    with serve() as url:
        local = "--provider", "local", "--base-url", url, "--price-as", "gpt-5.4", "--approve-transmission"
        ran = cli("compare", "-L", "cap", "40,5", command, "--repo", BUNDLED, "--last", 2, *local, "--json")
    today, short = ran.json["variants"]
    usages = [row["call"]["usage"] for row in ledger_rows(ran.json["run_dir"]) if row["record"] == "end"]
    assert (ran.code, ran.json["changes"], today["failures"], short["failures"]) == (0, 2, 0, 0)
    assert [usage["output"] for usage in usages[1::2]] == [5, 5]
    # The server gave the second variant the first one's prompt from its cache, and the estimate does not.
    assert all(usage["read"] > 0.9 * usage["prompt"] for usage in usages[1::2])
    cold = sum(usage["prompt"] * Decimal("2.5") + 5 * 15 for usage in usages[1::2]) / 2 / 10**6
    assert (Decimal(short["per_review"]), ran.json["spent"]) == (cold, None)
