import hashlib
import json
from datetime import UTC, datetime
from decimal import Decimal

import msgspec
import pytest

from harness.billing.price import price
from harness.core.errors import HarnessError
from harness.core.usage import Usage
from harness.prices.book import load_book
from harness.wire.replies import Envelope, read_usage
from tests.support import ROOT, TEST_BOOK, write


def cost(raw, model="plain"):
    return price(read_usage(json.dumps(raw).encode()), load_book(write("book.yaml", TEST_BOOK)).model(model))


def chat(prompt, read, write, output, **more):
    details = {"cached_tokens": read, "cache_write_tokens": write}
    return {"prompt_tokens": prompt, "completion_tokens": output, "prompt_tokens_details": details, **more}


def messages(fresh, read, write, output, **more):
    counts = {"input_tokens": fresh, "cache_read_input_tokens": read, "cache_creation_input_tokens": write}
    return counts | {"output_tokens": output, **more}


def test_every_recorded_usage_object_is_read_as_expected(shared):
    lines = (shared / "usage/samples.jsonl").read_text().splitlines()
    assert len(lines) > 50
    for line in lines:
        row, usage = (
            json.loads(line, parse_float=Decimal),
            msgspec.json.decode(line, type=Envelope).read_usage(),
        )
        read = usage.fresh, usage.read, usage.write, usage.write_long, usage.output, usage.reasoning
        assert read == tuple(row["expect"].values()), row["id"]
        assert usage.charged == row.get("provider_cost_usd"), row["id"]


@pytest.mark.parametrize(
    ("raw", "model", "expected"),
    [
        pytest.param(chat(10_000, 9_000, 0, 100), "plain", "0.012", id="cached-tokens-are-billed-once"),
        pytest.param(messages(1_000, 9_000, 0, 100), "plain", "0.012", id="the-same-call-in-messages-form"),
        pytest.param(messages(10, 0, 10_000, 100), "plain", "0.06505", id="write-premium"),
        pytest.param(
            messages(
                0,
                0,
                300,
                0,
                cache_creation={"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200},
            ),
            "plain",
            "0.002625",
            id="each-lifetime-at-its-rate",
        ),
        pytest.param(
            chat(1_000, 0, 0, 300, completion_tokens_details={"reasoning_tokens": 300}),
            "plain",
            "0.0125",
            id="reasoning-is-inside-output",
        ),
        pytest.param(messages(50_000, 150_000, 0, 1_000), "tiered", "0.35", id="at-the-tier"),
        pytest.param(messages(50_001, 150_000, 0, 1_000), "tiered", "0.68751", id="over-the-tier"),
        pytest.param(messages(50_001, 150_000, 0, 1_000), "plain", "0.350005", id="no-such-tier"),
        pytest.param(
            {"prompt_tokens": 1_000, "completion_tokens": 200}, "plain", "0.01", id="too-short-to-have-cached"
        ),
        pytest.param(
            chat(100, 0, 0, 0, draft_tokens=0, tokens_per_second=9.5),
            "plain",
            "0.0005",
            id="harmless-extra-fields",
        ),
    ],
)
def test_exact_costs(raw, model, expected):
    assert cost(raw, model).usd == Decimal(expected)


@pytest.mark.parametrize(
    "raw",
    [
        None,
        {},
        {"prompt_tokens": 10},
        {"prompt_tokens": -1, "completion_tokens": 1},
        {"prompt_tokens": 9_000, "completion_tokens": 1},
        messages(9, 0, 0, 1, service_tier="priority"),
        messages(9, 0, 0, 1, speed="fast"),
        messages(9, 0, 0, 1, inference_geo="us"),
        messages(9, 0, 0, 1, server_tool_use={"web_search_requests": 1}),
        messages(9, 0, 0, 1, citation_tokens=40),
        chat(9, 0, 0, 1, completion_tokens_details={"hologram_tokens": 1}),
        chat(9, 10, 0, 1),
    ],
)
def test_what_cannot_be_priced_is_unknown_with_a_reason(raw):
    unknown = cost(raw)
    assert unknown.usd is None
    assert unknown.why


def test_a_missing_write_count_gives_bounds():
    unknown = cost(chat(10_000, 9_000, None, 100))
    # At most, the other 1,000 tokens were written for an hour, at 10 and not 5.
    assert (unknown.usd, unknown.low, unknown.high) == (None, Decimal("0.012"), Decimal("0.017"))


@pytest.mark.parametrize(
    ("model", "when", "expected"),
    [
        ("gpt-5.6-sol", "2026-08-20T23:59", "0.5"),
        ("gpt-5.6-sol", "2026-08-21T00:00", "0.4"),
        ("gpt-5.6-sol", "2026-11-30T23:59", "0.4"),
        ("gpt-5.6-sol", "2026-12-01T00:00", "0.5"),
        ("gemini-3.8-flash", "2026-12-31T12:00", "0.075"),
        ("deepseek-flash", "2026-12-31T03:59", "0.03"),
        ("deepseek-flash", "2026-12-31T04:00", "0.015"),
        ("deepseek-flash", "2027-01-02T02:00", "0.015"),  # a Saturday
    ],
)
def test_rates_in_force_at_the_time(model, when, expected):
    at = datetime.fromisoformat(when).replace(tzinfo=UTC)
    assert price(Usage(100_000, 100_000, 0, 0, 0, 0), load_book().model(model), at).usd == Decimal(expected)


@pytest.mark.parametrize("version", ["2027-01-02", "2027-01-02.1", "2027-01-02.2"])
def test_the_book_agrees_with_the_fact_sheet(shared, version):
    rows = [
        line.split("|")[1:8]
        for line in (shared / "providers.md").read_text().partition("## 7.")[2].splitlines()
        if line.startswith("| `")
    ]
    book = load_book(version)
    assert len(rows) == 20
    for name, *listed, minimum in rows:
        model = book.model(name.strip(" `"))
        rates = model.rates
        long = rates.write_long if model.maker == "anthropic" else None  # OpenAI's is in the sheet's notes
        assert [rates.input, rates.read, rates.write, long, rates.output] == [
            None if "-" in cell else Decimal(cell) for cell in listed
        ]
        assert minimum.strip().startswith(f"{model.cache.minimum:,}") or not model.cache.confirmed


def test_released_books_are_never_edited():
    digests = {
        path.stem: hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        for path in (ROOT / "pricing").glob("*20*")
    }
    assert digests == {
        "2027-01-02.2": "572a5009c0572b9a",
        "2027-01-02.1": "0e2ae1aad1046c75",
        "2027-01-02": "0c72d1f5a3f1bc6d",
        "published-2026-05": "f4a9d5caefd30c4f",
    }


@pytest.mark.parametrize(
    "name", ["claude-opus-4.6", "anthropic/claude-opus-4.6", "Claude-Opus-4-6", "claude-opus-4-6-20260205"]
)
def test_aliases(name):
    assert load_book().model(name).name == "claude-opus-4-6"


def test_a_near_name_is_refused_with_a_suggestion():
    with pytest.raises(HarnessError, match="Did you mean 'claude-opus-4-6'"):
        load_book().model("claude-opus-4-60")


def test_a_users_book_extends_a_bundled_one_and_its_rates_hold_at_all_times():
    book = load_book(
        write("mine.yaml", "extends: 2027-01-02\nmodels:\n  gpt-5.6-sol:\n    rates: {input: 1, output: 2}\n")
    )
    assert price(
        Usage(10**5, 10**5, 0, 0, 0, 0), book.model("gpt-5.6-sol"), datetime(2026, 9, 1, tzinfo=UTC)
    ).usd == Decimal("0.1")
    assert book.model("gpt-4o-2024-08-06").rates.read == Decimal("1.25")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "models:\n  m:\n    rates: {input: 1, outptu: 2}\n",
            "book.yaml:3: unknown key 'outptu'. Did you mean 'output'",
        ),
        ("models:\n  m:\n    rates: {input: -1, output: 2}\n", "book.yaml:3: .* from 0"),
        ("models:\n  m: {rates: {input: 1, output: 2}}\n  m: {}\n", "book.yaml:3: 'm' is given twice"),
        ("models:\n  m: {context: 5}\n", "book.yaml:2: 'm' has no `rates`"),
    ],
)
def test_a_bad_book_names_the_line(text, message):
    with pytest.raises(HarnessError, match=message):
        load_book(write("book.yaml", text))


def test_an_old_book_is_called_old_and_a_fresh_one_is_not(cli):
    assert "over 90" in cli("prices", "--prices", "published-2026-05").err
    assert cli("prices", "--prices", write("book.yaml", TEST_BOOK)).err == ""
