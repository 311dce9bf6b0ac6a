import pytest

from tests.standins import StandIn


@pytest.mark.parametrize("minimum", [1024, 4096, 2345])
@pytest.mark.parametrize(
    ("provider", "model"), [("anthropic", "claude-sonnet-5"), ("openai", "gpt-5.6-sol"), ("local", "tiny")]
)
def test_it_finds_the_minimum_of_an_exact_cache_in_about_a_dozen_calls(cli, live, provider, model, minimum):
    with StandIn(provider, minimum=minimum) as server:
        ran = cli("calibrate", "--model", model, "--up-to", 8192, *live(server), "--json")
    found = ran.json["minimum"]
    assert (ran.code, ran.json["block"], ran.json["flaky"]) == (0, 1, False)
    assert found["low"] <= minimum <= found["high"] <= found["low"] + 8
    assert len(server.requests) <= 15


@pytest.mark.parametrize(
    ("provider", "model", "minimum", "block"),
    [
        ("openai", "gpt-4o", 1024, 128),
        ("openai", "gpt-4o", 4096, 64),
        ("deepseek", "deepseek-flash", 1536, 128),
    ],
)
def test_it_finds_the_block(cli, live, provider, model, minimum, block):
    with StandIn(provider, minimum=minimum, block=block) as server:
        data = cli("calibrate", "--model", model, *live(server), "--json").json
    assert (data["minimum"]["high"], data["block"]) == (minimum, block)


@pytest.mark.parametrize("every", [2, 3, 5])
def test_a_cache_that_sometimes_misses_gives_a_range_that_holds_the_truth(cli, live, every):
    with StandIn("openai", minimum=2048, miss_every=every) as server:
        found = cli("calibrate", "--model", "gpt-4o", *live(server), "--json").json["minimum"]
    assert 1900 < found["low"] <= 2048 <= found["high"] < 2200


def test_the_override_is_a_book_that_changes_the_simulation(cli, live):
    with StandIn("anthropic", minimum=4096) as server:
        override = cli("calibrate", *live(server), "--json").json["override"]
    small = "run", "--scenario", "small-change", "--model", "claude-sonnet-5-6", "--mode", "cache"
    assert (cli(*small).code, cli(*small, "--prices", override).code) == (0, 2)


def test_no_cache_gives_no_override(cli, live):
    with StandIn("openai", caching=False) as server:
        ran = cli("calibrate", "--model", "gpt-4o", *live(server), "--json")
    assert (ran.code, ran.json["override"], ran.json["minimum"]["high"]) == (3, None, None)


def test_it_is_simulated_until_approved(cli):
    data = cli("calibrate", "--model", "claude-opus-4-6", "--json").json
    assert (data["basis"], data["minimum"]) == ("simulated", {"low": 4096, "high": 4096})
