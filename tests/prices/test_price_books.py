"""The large book: names, tiers, regions and fees, and building one from genai-prices."""

import json
import lzma
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from importlib import metadata
from pathlib import Path

import genai_prices
import msgspec
import pytest
import yaml
from genai_prices import data as listed
from genai_prices import types
from hypothesis import given
from hypothesis import strategies as st

from harness.billing.price import price, quantities, tariff_for
from harness.core.errors import HarnessError
from harness.core.usage import Usage
from harness.prices.book import load_book
from harness.prices.convert import build
from harness.prices.facts import Model
from harness.prices.offers import repriced, resolve
from harness.prices.override import with_cache
from harness.wire.replies import read_reply
from tests.support import ROOT, write

VERSION = "2027-01-02.2"
BOOK = load_book(VERSION)
CHECKED = datetime(2027, 1, 2, tzinfo=UTC)
same_release = pytest.mark.skipif(
    f"genai-prices {metadata.version('genai-prices')}" != BOOK.built.built_from,
    reason="the book was built from another release of genai-prices",
)


def used(fresh=100_000, read=0, write=0, output=0, **more):
    return Usage(fresh + read + write, fresh, read, write, 0, output, **more)


@pytest.mark.parametrize(
    ("name", "provider", "input_rate"),
    [
        ("claude-opus-4-5-20251101", None, "5"),
        ("claude-sonnet-4-20250514", None, "3"),
        ("gpt-4o-2024-05-13", None, "5"),  # dearer than the other snapshots
        ("claude-opus-4-6[1m]", None, "5"),
        ("global.anthropic.claude-haiku-4-5-20251001-v1:0", None, "1"),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", None, "1.1"),
        ("anthropic.claude-sonnet-4-6", None, "3.3"),
        ("us.anthropic.claude-opus-4-6-v1[1m]", None, "5.5"),
        ("us-gov.anthropic.claude-sonnet-5", None, "2.4"),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", None, "3"),  # from before regions cost more
        ("arn:aws:bedrock:us-east-1:111122223333:inference-profile/global.openai.gpt-6.1-sol", None, "2"),
        ("arn:aws:bedrock:us-east-1::foundation-model/anthropic.claude-sonnet-5", None, "2.2"),
        ("bedrock/converse/us.anthropic.claude-sonnet-5", None, "2.2"),
        ("bedrock/us-gov-west-1/anthropic.claude-sonnet-5", None, "2.4"),
        ("us.amazon.nova-lite-v1:0", "aws.bedrock", "0.06"),
        ("claude-haiku-4-5@20251001", None, "1"),
        ("vertex_ai/claude-sonnet-5@default", None, "2"),
        ("projects/p/locations/us-east5/publishers/anthropic/models/claude-sonnet-5", None, "2.2"),
        ("gemini-2.5-pro", "gcp.vertex_ai", "1.25"),
        ("models/gemini-3.8-flash", None, "1.5"),
        ("azure/gpt-6.1-sol-2026-09-29", None, "2"),
        ("azure/eu/gpt-6.1-sol", None, "2.4"),
        ("deepseek/deepseek-v4-pro", None, "1.32"),
        ("deepseek/deepseek-v4-pro", "openrouter", "1.416"),
        ("openrouter/deepseek/deepseek-v4-pro", None, "1.416"),
        ("deepseek/deepseek-v4.1-flash", None, "0.21"),
        ("openrouter/anthropic/claude-sonnet-4.6", "openrouter", "3"),
        ("moonshot/kimi-k2.5", None, "0.6"),
        ("gpt-4o", "github-copilot", "0"),
        ("groq/llama-3.3-70b-versatile", None, "0.59"),
        ("gpt-5.4", "our-own-proxy", "2.5"),
    ],
)
def test_a_name_finds_its_sellers_rate(name, provider, input_rate):
    model = BOOK.find(name, provider)
    assert model.rates.input == Decimal(input_rate)
    # `report --prices` finds a ledger's model again by the name stored there.
    assert BOOK.find(model.name).rates == model.rates


@pytest.mark.parametrize(
    "name",
    [
        "claude-opus-4-60",
        "claude-opus-4-6-fast",
        "claude-opus-4-6-20261399",
        "us.anthropic.claude-opus-4-60-v1:0",
        "claude-opus-4-60@20260205",
        "my-claude-opus-4-6",
        "somebody/claude-opus-4-6",
        "ollama/gpt-5.4",
        "groq/gpt-5.4",
        "gpt-4o-2025-01-01",  # its snapshots differ in price, so a new one has none
        "gpt-5.4-turbo",
        "azure/our-deployment",
        "azure/deepseek-flash",
        "azure/apac/gpt-5.4",
        "arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/abc123",
        pytest.param("groq/" * 2000, id="endless-prefixes"),
    ],
)
def test_a_lookalike_stays_unpriced(name):
    assert BOOK.find(name) is None


def test_every_name_of_the_last_book_means_the_same_model():
    for spelling, name in load_book("2027-01-02").names.items():
        assert BOOK.find(spelling).name == name


@pytest.mark.parametrize(
    ("name", "usage", "expected"),
    [
        ("claude-sonnet-4-6", used(read=100_000, write=100_000, output=10_000, tier="batch"), "0.4275"),
        ("claude-opus-5-6", used(output=10_000, tier="fast"), "1.2"),
        ("claude-opus-5-6", used(read=100_000, tier="batch", region="us"), "0.231"),
        ("claude-opus-5-6", used(tier="standard", region="global"), "0.4"),
        ("claude-opus-5-6", used(tier="batch", web_searches=3), "0.23"),  # a fee is not halved
        ("gpt-5.2", used(web_searches=1, file_searches=2), "0.19"),
        ("gpt-5.2", used(read=100_000, tier="flex"), "0.09625"),
        ("gpt-5.5", used(tier="priority"), "1.25"),
        ("gpt-4o", used(tier="priority"), "0.425"),
        ("gpt-6.2-sol", used(300_000, tier="priority"), "2.4"),  # on top of the long-prompt rate
        ("gemini-3.1-pro-preview", used(read=100_000, tier="flex"), "0.12"),  # reads stay at full price
        ("google/gemini-2.5-flash", used(tier="provisioned"), "0.03"),
        ("us.anthropic.claude-sonnet-5", used(tier="batch"), "0.11"),
        ("azure/eu/gpt-4o", used(tier="batch"), "0.1375"),  # a tier with rates of its own
        ("gpt-5.2", used(900_000, summed=True), "1.575"),  # it has no long-prompt rate
        ("gpt-5.4", used(272_000, summed=True), "0.68"),
        ("claude-sonnet-4-5", used(900_000, summed=True), "2.7"),  # no one request can pass 200,000
    ],
)
def test_tiers_regions_fees_and_sums(name, usage, expected):
    assert price(usage, BOOK.model(name)).usd == Decimal(expected)


@pytest.mark.parametrize(
    ("name", "usage", "reason"),
    [
        ("claude-opus-5-6", used(tier="priority"), "'priority' service tier"),  # a commitment
        ("claude-sonnet-5-6", used(tier="fast"), "'fast' service tier"),
        ("gpt-6.3-astra", used(tier="flex"), "'flex' service tier"),
        ("gemini-2.5-flash", used(tier="provisioned"), "'provisioned' service tier"),
        ("us.anthropic.claude-sonnet-5", used(tier="provisioned"), "'provisioned' service tier"),
        ("claude-haiku-4-5", used(region="us"), "'us' region"),
        ("gpt-4o", used(read=2048, tier="batch"), "no read rate"),
        ("deepseek-flash", used(web_searches=1), "no web_search fee"),
        ("claude-sonnet-4-5[1m]", used(900_000, summed=True), "sums several requests"),
    ],
)
def test_a_rate_that_the_book_lacks_is_never_the_standard_one(name, usage, reason):
    cost = price(usage, BOOK.model(name))
    assert cost.usd is None
    assert reason in cost.why


def test_a_sum_that_may_hide_a_long_prompt_lies_between_the_two_rates():
    cost = price(used(400_000, output=10_000, summed=True), BOOK.model("gpt-5.4"))
    assert (cost.usd, cost.low, cost.high) == (None, Decimal("1.15"), Decimal("2.225"))


def test_a_search_costs_the_same_with_no_cache():
    usage = used(0, read=100_000, web_searches=2)
    split = tariff_for(usage, BOOK.model("gpt-5.2")).split(*quantities(usage))
    assert (split.fees, split.total, split.uncached) == (Decimal("0.02"), Decimal("0.0375"), Decimal("0.195"))


def test_an_announced_change_applies_from_its_day():
    model, usage = BOOK.model("gpt-6.2-sol"), used(tier="ultrafast")
    days = None, datetime(2027, 2, 28, tzinfo=UTC), datetime(2027, 3, 1, tzinfo=UTC)
    assert [price(usage, model, day).usd for day in days] == [Decimal("0.6"), Decimal("0.6"), Decimal("1.2")]


counts = st.integers(0, 200_000)


@given(
    st.lists(
        st.builds(
            used,
            counts,
            counts,
            counts,
            counts,
            tier=st.sampled_from([None, "batch"]),
            web_searches=st.integers(0, 3),
        )
    )
)
def test_pricing_sums_by_tariff_equals_pricing_each_call(usages):
    model, sums = BOOK.model("gpt-6.2-sol"), {}
    for usage in usages:
        sums.setdefault(tariff_for(usage, model), []).append(quantities(usage))
    total = sum(rates.split(*map(sum, zip(*rows, strict=True))).total for rates, rows in sums.items())
    assert total == sum(price(usage, model).usd for usage in usages)


def test_every_model_comes_back_whole_from_a_ledger():
    for model in BOOK.models.values():
        assert msgspec.json.decode(msgspec.json.encode(model), type=Model) == model


def test_every_claude_and_gpt_that_can_be_read_from_a_cache_has_its_rules_and_tokenizer():
    models = [
        model
        for name, model in BOOK.models.items()
        if name.startswith(("claude-", "gpt-4.", "gpt-4o", "gpt-5", "gpt-6")) and model.rates.read
    ]
    assert len(models) > 80
    assert [m.name for m in models if m.cache.kind == "unknown" or not m.tokenizer] == []
    minimums = {
        "claude-opus-4-5": 4096,
        "claude-opus-4-7": 2048,
        "claude-sonnet-4-5": 1024,
        "claude-opus-5": 512,
    }
    assert {name: BOOK.model(name).cache.minimum for name in minimums} == minimums
    lifetimes = {"gpt-4o": 300, "gpt-5.2": 1800, "gpt-5.3-codex": 1800, "gpt-5.4": 1800, "gpt-5.5": 1800}
    assert {name: BOOK.model(name).cache.lifetime_seconds for name in lifetimes} == lifetimes


@pytest.mark.parametrize(
    ("name", "provider", "sent_to", "wire_name", "input_rate"),
    [
        ("deepseek-flash", "openrouter", "openrouter", "deepseek/deepseek-v4.1-flash", "0.21"),
        ("deepseek/deepseek-flash", "openrouter", "openrouter", "deepseek/deepseek-v4.1-flash", "0.21"),
        ("deepseek/deepseek-v4.1-flash", "deepseek", "deepseek", "deepseek-flash", "0.3"),
        ("kimi-k2.5", None, "openrouter", "moonshotai/kimi-k2.5", "0.532"),
        ("openrouter/anthropic/claude-sonnet-4.6", None, "openrouter", "anthropic/claude-sonnet-4.6", "3"),
        ("anthropic/claude-sonnet-4-5-20250929", None, "anthropic", "claude-sonnet-4-5-20250929", "3"),
        ("claude-opus-4-6[1m]", None, "anthropic", "claude-opus-4-6", "5"),
        ("gpt-5.2-codex", None, "openai", "gpt-5.2-codex", "1.75"),  # not gpt-5.2, whose price it shares
    ],
)
def test_an_offer_has_its_providers_id_and_rates(name, provider, sent_to, wire_name, input_rate):
    offer = resolve(BOOK, name, provider)
    assert (offer.provider.name, offer.wire_name) == (sent_to, wire_name)
    assert offer.model.rates.input == repriced(offer, BOOK).model.rates.input == Decimal(input_rate)


@pytest.mark.parametrize(
    "name", ["us.anthropic.claude-sonnet-5", "claude-haiku-4-5@20251001", "azure/gpt-5.4"]
)
def test_a_clouds_id_is_not_sent_to_the_maker_unasked(name):
    with pytest.raises(HarnessError, match="Name one with --provider"):
        resolve(BOOK, name)


def test_a_gateway_that_does_not_list_a_model_gets_no_borrowed_rate():
    with pytest.raises(HarnessError, match="no rates for 'deepseek-reasoner' at openrouter"):
        resolve(BOOK, "deepseek-reasoner", "openrouter")


def test_a_regional_address_has_its_regions_rates():
    offer = resolve(BOOK, "gpt-5.4", base_url="https://eu.api.openai.com/v1")
    assert offer.model.rates.input == repriced(offer, BOOK).model.rates.input == Decimal("2.75")
    with pytest.raises(HarnessError, match="in the region of"):
        resolve(BOOK, "gpt-5.4", base_url="https://jp.api.openai.com/v1")


def test_a_model_with_no_cache_rules_has_unknown_ones_and_gets_no_markers():
    rates = "maker: anthropic, rates: {input: 1, read: 0.1, output: 2}"
    book = load_book(
        write("mine.yaml", f"models:\n  bare: {{{rates}}}\n  told: {{{rates}, cache: {{minimum: 9}}}}")
    )
    bare, told = resolve(book, "bare"), resolve(book, "told")
    assert (bare.model.cache.kind, bare.controls) == ("unknown", ())
    assert (told.model.cache.kind, told.controls) == ("breakpoint", ("cache_control",))


def test_a_users_rates_hold_at_every_seller_and_carry_factors_but_not_list_prices():
    entries = "  gpt-4o: {rates: {input: 1, output: 2}}\n  claude-sonnet-5: {rates: {input: 1, output: 2}}"
    book = load_book(write("mine.yaml", f"extends: {VERSION}\nmodels:\n{entries}"))
    assert book.find("gpt-4o", "copilot").rates.input == 1
    assert book.find("us.anthropic.claude-sonnet-5").rates.input == Decimal("1.1")
    assert price(used(tier="priority"), book.model("gpt-4o")).usd == Decimal("0.17")
    assert price(used(tier="batch"), book.model("gpt-4o")).usd is None


def test_every_model_of_the_recorded_agents_is_priced(shared):
    with lzma.open(shared / "agents/calls.jsonl.xz") as rows:
        names = {msgspec.json.decode(row)["model"] for row in rows}
    assert len(names) == 14
    assert [name for name in names if BOOK.find(name) is None] == []


def test_recorded_replies_name_priced_models_and_cost_what_openrouter_charged(shared):
    with lzma.open(shared / "exchanges/exchanges.jsonl.xz") as lines:
        rows = [
            row
            for row in map(json.loads, lines)
            if row["status"] == 200 and isinstance(row["response"], dict)
        ]
    found, agreed = [], []
    for row in rows:
        model = BOOK.find(row["response"].get("model") or row["model"], row["provider"])
        found.append(model is not None)
        reply = read_reply(json.dumps(row["response"])) if row["provider"] == "openrouter" else None
        if model and reply and reply.usage and reply.usage.charged is not None:
            cost = price(reply.usage, model, datetime.fromisoformat(row["at"]) if "at" in row else None).usd
            agreed.append(cost is not None and not reply.usage.charge_differs(cost))
    assert sum(found) / len(found) > 0.99
    # Most of the rest paid for OpenRouter's own tools, or ran on an open model's dearer host.
    assert sum(agreed) / len(agreed) > 0.92


@same_release
def test_the_bundled_book_is_what_the_converter_gives():
    assert build(CHECKED.date(), VERSION).text() == (ROOT / f"pricing/{VERSION}.json").read_text()


@same_release
@pytest.mark.parametrize(
    ("seller", "ours"),
    [
        ("anthropic", None),
        ("openai", None),
        ("google", None),
        ("x-ai", None),
        ("groq", "groq"),
        ("together", "together"),
    ],
)
def test_costs_agree_with_genai_prices_own_arithmetic(seller, ours):
    compared = 0
    for theirs in next(p for p in listed.providers if p.id == seller).models:
        model = BOOK.find(theirs.id, ours)
        if (
            model is None
            or (seller == "google" and not theirs.id.startswith("gemini"))
            or not theirs.is_match(theirs.id)
        ):
            continue
        for days, fresh in ((0, 5_000), (0, 300_000), (60, 5_000), (400, 300_000)):
            at, read = CHECKED - timedelta(days), 4096 if model.rates.read else 0
            cost = price(used(fresh, read, output=700), model, at).usd
            usage = genai_prices.Usage(input_tokens=fresh + read, cache_read_tokens=read, output_tokens=700)
            if cost is not None:
                assert cost == theirs.get_prices(at).calc_price(usage)["total_price"], (theirs.id, at)
                compared += 1
    assert compared > 40


def newer(monkeypatch, *models):
    """The installed genai-prices, as if a release listed only these models of Anthropic's."""
    anthropic = types.Provider(id="anthropic", name="Anthropic", api_pattern="", models=list(models))
    monkeypatch.setattr(listed, "providers", [anthropic])


def claude(name, *steps):
    def rates(dollars):
        unit = Decimal(dollars)
        return types.ModelPrice(
            input_mtok=unit, cache_read_mtok=unit / 10, cache_write_mtok=unit * 2, output_mtok=unit * 5
        )

    prices = [types.ConditionalPrice(constraint, prices=rates(dollars)) for constraint, dollars in steps]
    return types.ModelInfo(id=name, match=types.ClauseStartsWith(name), prices=prices)


def test_update_gives_a_book_with_new_models_and_prices_and_changes_no_default(cli, monkeypatch):
    cut = types.StartDateConstraint(date(2026, 6, 1))
    newer(monkeypatch, claude("claude-opus-9", (None, 7)), claude("claude-opus-4-6", (None, 5), (cut, 3)))
    update = cli("prices", "--update", "--json").json
    assert (update["added"], update["changed"]) == (["claude-opus-9"], ["claude-opus-4-6"])

    book = load_book(update["path"])
    assert (book.model("claude-opus-9").cache.kind, book.find("claude-opus-90")) == ("breakpoint", None)
    days = datetime(2026, 5, 31, tzinfo=UTC), None
    assert [price(used(), book.model("claude-opus-4-6"), day).usd for day in days] == [
        Decimal("0.5"),
        Decimal("0.3"),
    ]
    ran = cli("run", "--mode", "cache", "--model", "claude-opus-9", "--prices", update["path"], "--json")
    assert (ran.code, ran.json["prices"]) == (0, update["version"])
    assert load_book().find("claude-opus-9") is None


def test_a_price_under_a_condition_that_we_do_not_know_is_left_out(cli, monkeypatch):
    class OnHolidays:
        def __init__(self):
            self.country = "US"

    newer(monkeypatch, claude("claude-opus-9", (None, 7), (OnHolidays(), 1)))
    assert cli("prices", "--update", "--json").json["added"] == []


@pytest.mark.parametrize(("release", "cause"), [(None, "not installed"), ("0.3.9", "older than")])
def test_update_says_how_to_get_the_package(cli, monkeypatch, release, cause):
    def version(name):
        if release is None:
            raise metadata.PackageNotFoundError(name)
        return release

    monkeypatch.setattr(metadata, "version", version)
    ran = cli("prices", "--update")
    assert ran.code == 1
    assert cause in ran.said
    assert "pip install --upgrade genai-prices" in ran.said


def test_a_damaged_built_book_gets_one_clear_error(cli):
    whole = (ROOT / f"pricing/{VERSION}.json").read_text()
    for text in (whole[:5000], whole.replace('"input":', '"inptu":')):
        ran = cli("prices", "--prices", write("book.json", text))
        assert ran.code == 1
        assert "book.json" in ran.said
        assert "prices --update" in ran.said


@pytest.mark.parametrize("extends", [VERSION, "2027-01-02", "built.json"])
def test_an_override_keeps_the_whole_book_and_needs_no_other_file(extends):
    Path("built.json").write_bytes((ROOT / f"pricing/{VERSION}.json").read_bytes())
    book = load_book(
        write("mine.yaml", f"extends: {extends}\nmodels:\n  gpt-4o: {{rates: {{input: 1, output: 2}}}}")
    )
    text = with_cache(book, book.model("gpt-5.6-sol"), {"minimum": 77}, version="v", source="s")
    for name in ("built.json", "mine.yaml"):
        Path(name).unlink()
    override = load_book(write("override.yaml", text))
    changed = {name for name, model in book.models.items() if override.models[name] != model}
    assert changed == {"gpt-5.6-sol"}
    assert override.model("gpt-5.6-sol").cache.minimum == 77
    assert override.model("gpt-5.6-sol").earlier == book.model("gpt-5.6-sol").earlier
    assert extends == "built.json" or list(yaml.safe_load(text)["models"]) == ["gpt-5.6-sol", "gpt-4o"]


def test_the_list_is_short_and_leads_to_the_rest(cli):
    assert len(cli("prices").out.splitlines()) < 45
    assert len(cli("prices", "--json").json["models"]) > 1800
    assert "claude-opus-4-1" in cli("prices", "--search", "OPUS-4.1").out
    assert "Tier batch: times 0.5" in cli("prices", "--model", "claude-opus-4-1").out
    assert cli("prices", "--search", "no such thing").code == 1


@pytest.mark.parametrize(
    ("name", "provider", "day", "expected"),
    [
        ("gemini-4-hydrogen", "vertex_ai", 11, "1.5"),
        ("gemini-4-hydrogen", "vertex_ai", 12, "1.875"),
        ("gemini-4-hydrogen", None, 12, "1.5"),
        ("publishers/google/models/gemini-4-neon", None, 12, "3.75"),
        ("locations/us/publishers/google/models/gemini-4-neon", None, 12, "4.125"),
        ("litellm_proxy/vertex_ai/gemini-helium", None, 12, "1.875"),
    ],
)
def test_vertex_bills_gemini_4s_cache_writes_from_the_announced_day(name, provider, day, expected):
    written = Usage(10**6, 0, 0, 10**6, None, 0)
    at = datetime(2027, 1, day, tzinfo=UTC)
    assert price(written, BOOK.model(name, provider), at).usd == Decimal(expected)


@same_release
def test_a_book_built_after_an_announced_change_has_it_as_the_current_rate():
    model = load_book(write("later.json", build(datetime(2027, 6, 1).date()).text())).model(
        "copilot/mai-code-2"
    )
    assert (model.rates.output, model.earlier[-1].rates.output) == (5, Decimal("2.5"))
