"""The quick path for a conversation's turns, against playing every call."""

from collections import Counter

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.api import Bot
from harness.billing.expected import expected
from harness.bot.review_plan import review_plan_for
from harness.bot.series import SERIES
from harness.core.change import Change
from harness.fit.load import load
from harness.simulate.review import Simulator, loads_of, wall_seconds
from tests.support import write

RULES = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["breakpoint", "breakpoint", "prefix", "best_effort", "learned", "unknown"]),
        "minimum": st.sampled_from([0, 1024, 4096]),
        "block": st.sampled_from([1, 128]),
        "uncached_tail": st.sampled_from([0, 0, 2050]),
        "lifetime_seconds": st.sampled_from([20, 300]),
        "long_lifetime_seconds": st.just(3600),
    }
)
ROLE = st.fixed_dictionaries(
    {
        "cache_turns": st.booleans(),
        "cache_ttl": st.sampled_from(["5m", "1h"]),
        "assume": st.fixed_dictionaries(
            {
                "turns": st.sampled_from([1, 2, 3, 7, 40]),
                "tokens_per_turn": st.sampled_from([0, 77, 3001]),
                "preamble_tokens": st.sampled_from([0, 5000]),
                "review_output_tokens": st.sampled_from([5, 1003, 9000]),
            }
        ),
    }
)
RATES = {"input": 5, "read": 0.5, "write": 6.25, "write_long": 10, "output": 25}
ABOVE = {"above_tokens": 30_000, "above": {name: 2 * rate for name, rate in RATES.items()}}


@settings(max_examples=300)
@given(
    rules=RULES,
    roles=st.lists(ROLE, min_size=1, max_size=3),
    mode=st.sampled_from(["naive", "cache"]),
    series=st.sampled_from(list(SERIES)),
    changes=st.lists(
        st.tuples(st.sampled_from([10, 900, 20_000]), st.sampled_from([1, 15, 250, 400])),
        min_size=1,
        max_size=3,
    ),
)
def test_summed_turns_equal_played_ones(rules, roles, mode, series, changes):
    model = {"maker": "anthropic", "tokenizer": "o200k_base", "cache": rules, "rates": RATES | ABOVE}
    named = {f"r{n}": role | {"brief": f"Look at {n}."} for n, role in enumerate(roles)}
    scenario = {"model": "m", "roles": named, "assume": {"output_tokens_per_second": 64, "hit_rate": 0.9}}
    bot = Bot(
        scenario=write("s.yaml", yaml.dump(scenario)),
        prices=write("b.yaml", yaml.dump({"models": {"m": model}})),
    )
    review_plan = review_plan_for(load(bot).setup().whole, mode)
    quick, slow = (Simulator(SERIES[series], quick=quick) for quick in (True, False))
    clock = 0
    for number, (tokens, gap) in enumerate(changes):
        summed, played = (
            one.review(review_plan, Change(str(number), (tokens,)), clock) for one in (quick, slow)
        )
        assert len(played) == sum(role["assume"]["turns"] for role in roles)
        assert sums(summed) == sums(played)
        assert expected(loads_of(summed)) == expected(loads_of(played))
        assert wall_seconds(summed) == pytest.approx(wall_seconds(played))
        clock += wall_seconds(played) + gap


def sums(played):
    totals = Counter()
    for one in played:
        for field in ("count", "prompt", "read", "write", "write_long", "output"):
            totals[one.request.agent, field] += getattr(one, field)
    return totals


def test_forty_steady_turns_are_one_sum():
    write("s.yaml", "roles: [tests]\nassume: {turns: 40, tokens_per_turn: 2000}")
    review_plan = review_plan_for(load(Bot(scenario="s.yaml")).setup().whole, "naive")
    assert [one.count for one in Simulator(SERIES["warm"]).review(review_plan, Change("c", (5000,)))] == [40]
