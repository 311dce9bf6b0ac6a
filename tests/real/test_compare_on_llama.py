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
print(__import__("json").dumps({"findings": [{"issue": said}]}))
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


MARKDOWN_BOT = """
import sys, zlib
from openai import OpenAI

kept, diff = int(sys.argv[1]), open(sys.argv[2]).read()
messages = [{"role": "user", "content": "Hi " * 99 * kept}]
OpenAI().chat.completions.create(model="tiny", messages=messages, max_tokens=1)
print("# Review\\nThanks for this change, which is easy to follow.")
for number in range(kept):
    name = f"load{zlib.crc32(diff.encode()) % 1000}x{number}"
    print(f"## {name} leaks\\nIn app.py:{10 * number + 1}, {name} never closes its handle.")
"""


def test_a_poor_reader_cannot_pass_a_worse_bot(cli, monkeypatch):
    """The variant makes one of today's four findings."""
    monkeypatch.setattr("harness.commands.compare.reader_request._LOCAL_OUTPUT_TOKENS", 100)
    write("bot.py", MARKDOWN_BOT)
    command = f"{sys.executable} {{here}}/bot.py {{kept}} {{diff}}"
    with serve() as url:
        local = "--provider", "local", "--base-url", url, "--price-as", "gpt-5.4", "--approve-transmission"
        ran = cli("compare", "-L", "kept", "4,1", command, "--repo", BUNDLED, *local, "--json")
    rows = ledger_rows(ran.json["run_dir"])
    read = {row["number"] for row in rows if row["record"] == "start" and row["reviewer"] == "reader"}
    outcomes = [row["call"]["outcome"] for row in rows if row["record"] == "end" and row["number"] in read]
    assert set(outcomes) == {"pass"} and ran.json["reader"]["model"] == "tiny"
    assert (ran.code, ran.json["recommended"], "--reader" in ran.json["halted"]) == (3, None, True)
