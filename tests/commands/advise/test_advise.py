"""`advise` on small logs, with answers worked out by hand.

The test book's `plain` costs, in dollars a million: fresh 5, read 0.5, write 6.25, long write 10, output 25.
"""

import json
import random
from decimal import Decimal
from pathlib import Path

import pytest

from harness import api
from harness.levers.table import Lever, read_lever
from tests.support import TEST_BOOK, jsonl, write

START = 1_790_000_000
BOOK = f"""{TEST_BOOK}
  small:
    maker: anthropic
    tokenizer: o200k_base
    cache: {{kind: breakpoint, minimum: 16000, long_lifetime_seconds: 3600}}
    rates: {{input: 1, read: 0.1, write: 1.25, write_long: 2, output: 5}}
    tiers: {{batch: 0.5}}
  wordy:
    maker: anthropic
    tokenizer: o200k_base
    token_factor: 1.5
    cache: {{kind: breakpoint, minimum: 4096, long_lifetime_seconds: 3600}}
    rates: {{input: 5, read: 0.5, write: 6.25, write_long: 10, output: 25}}
  automatic:
    cache: {{kind: prefix, block: 128, lifetime_seconds: 1800}}
    rates: {{input: 2, read: 0.2, output: 10}}
    tiers: {{flex: 0.5, batch: 0.5}}
  halved:
    maker: anthropic
    tokenizer: o200k_base
    cache: {{kind: breakpoint, minimum: 4096, long_lifetime_seconds: 3600}}
    rates: {{input: 5, read: 0.5, write: 6.25, write_long: 10, output: 25}}
    tiers: {{flex: 0.5}}
    earlier:
      - before: 2026-12-01
        rates: {{input: 10, read: 1, write: 12.5, write_long: 20, output: 50}}
        tiers: {{flex: 0.5}}
"""
MILLION = Decimal(1_000_000)


def call(at, fresh=0, read=0, write=0, long=0, output=100, agent="lead", review="r1", model="plain", **more):
    usage = {
        "input_tokens": fresh,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": write + long,
        "cache_creation": {"ephemeral_5m_input_tokens": write, "ephemeral_1h_input_tokens": long},
        "output_tokens": output,
    }
    time = None if at is None else START + at
    row = {"timestamp": time, "review": review, "agent": agent, "model": model, "usage": usage}
    return (
        {key: value for key, value in row.items() if value is not None} | {"stop_reason": "end_turn"} | more
    )


def quick(count=4, at=0, kind="write", **labels):
    """10,000 tokens, and 1,000 more every ten seconds."""
    later = [call(at + 10 * n, read=9000 + 1000 * n, **{kind: 1000}, **labels) for n in range(1, count)]
    return [call(at, **{kind: 10_000}, **labels), *later]


def slow(count=4, at=0, **labels):
    """The same every ten minutes, so that each turn finds its history gone."""
    return [call(at + 600 * n, write=10_000 + 1000 * n, **labels) for n in range(count)]


def uncached(count=4, at=0, **labels):
    return [
        call(None if at is None else at + 10 * n, fresh=10_000 + 1000 * n, **labels) for n in range(count)
    ]


@pytest.fixture
def advise(cli):
    def run(rows, *flags):
        return cli("advise", jsonl("log.jsonl", rows), "--prices", write("book.yaml", BOOK), *flags)

    return run


@pytest.fixture
def tried(advise):
    def saving(rows, *levers):
        amount = advise(rows, "--json", *(f"--try={lever}" for lever in levers)).json["tried"]["saving"]
        return amount and Decimal(amount) * MILLION

    return saving


def found(data, lever, scope=None):
    return next((one for one in data["advice"] if (one["lever"], one["scope"]) == (lever, scope)), None)


def micro(amount):
    return Decimal(amount) * MILLION


def test_an_hour_pays_where_turns_wait(advise):
    data = advise(slow(), "--json").json
    # Today 46,000 written. With an hour, 13,000 written for longer and 33,000 read.
    assert micro(data["plan"]["saving"]) == 46_000 * 6.25 - (13_000 * 10 + 33_000 * 0.5)
    assert data["plan"]["levers"] == ["ttl=1h"]
    assert micro(data["replay"]["observed"]) == micro(data["replay"]["predicted"]) == 46_000 * 6.25
    assert [(c["cause"], c["source"], micro(c["cost"])) for c in data["causes"]] == [
        ("expired", "inferred", 33_000 * 5.75)
    ]
    assert [(m["line"], m["tokens"]) for m in data["misses"]] == [(4, 12_000), (3, 11_000), (2, 10_000)]
    assert (data["per_month"], found(data, "ttl")["per_month"]) == (None, None)


def test_five_minutes_pay_where_they_do_not(advise, tried):
    assert advise(quick(kind="long"), "--json").json["plan"]["levers"] == ["ttl=5m"]
    assert tried(quick(kind="long"), "ttl=5m") == 13_000 * 3.75
    assert tried(quick(), "ttl=1h") == -13_000 * 3.75


def test_each_agent_gets_the_lifetime_that_suits_it(advise, tried):
    rows = slow() + quick(kind="long", agent="docs", at=100) + quick(agent="tests", at=200)
    plan = advise(rows, "--json").json["plan"]
    assert sorted(plan["levers"]) == ["ttl=1h@lead", "ttl=5m@docs"]
    assert micro(plan["saving"]) == tried(rows, *plan["levers"]) == 141_000 + 13_000 * 3.75


def test_savings_do_not_add(advise):
    rows = [call(600 * n, fresh=10_000 + 1000 * n) for n in range(4)]
    data = advise(rows, "--json").json
    assert micro(found(data, "cache")["saving"]) == -46_000 * 1.25
    assert data["plan"]["levers"] == ["cache=on", "ttl=1h"]
    assert micro(data["plan"]["saving"]) == 46_000 * 5 - (13_000 * 10 + 33_000 * 0.5)


def test_caching_that_is_off_is_noticed_but_not_advised_for_single_calls(advise):
    singles = [call(5000 * n, fresh=9000 + 7 * n, agent="title", review=f"s{n}") for n in range(1, 4)]
    data = advise(uncached() + singles, "--json").json
    assert data["plan"]["levers"] == ["cache=on@lead"]
    assert micro(data["plan"]["saving"]) == 46_000 * 5 - (13_000 * 6.25 + 33_000 * 0.5)
    assert (data["causes"][0]["cause"], data["causes"][0]["cost"]) == ("never_on", data["plan"]["saving"])


def test_cache_counts_that_are_not_reported_are_not_zero(advise):
    rows = [
        row | {"usage": {"prompt_tokens": 10_000 + 1000 * n, "completion_tokens": 9}}
        for n, row in enumerate(uncached())
    ]
    ran = advise(rows, "--json", "--try", "cache=on")
    assert (ran.code, ran.json["advice"], ran.json["tried"]["saving"]) == (3, [], None)
    assert ran.json["replay"]["observed"] is None


def test_a_breakpoint_that_stays_put_leaves_the_history_uncached(advise):
    rows = [call(0, 2000, write=8000), *(call(10 * n, 2000 + 1000 * n, read=8000) for n in range(1, 4))]
    data = advise(rows, "--json").json
    today = 8000 * 6.25 + 24_000 * 0.5 + 14_000 * 5
    assert micro(data["plan"]["saving"]) == today - (13_000 * 6.25 + 33_000 * 0.5)
    assert (data["plan"]["levers"], data["causes"][0]["cause"]) == (["cache=on"], "tail")


@pytest.mark.parametrize("model", ["plain", "automatic"])
def test_a_prefix_that_is_never_read_is_a_range_and_stays_out_of_the_plan(advise, model):
    kind = "write" if model == "plain" else "fresh"
    rows = [call(at, **{kind: 10_240 + 1024 * n}, model=model) for n, at in enumerate([0, 10, 20, 620, 1220])]
    data = advise(rows, "--json").json
    hope = found(data, "prefix")
    assert (data["plan"]["levers"], found(data, "cache"), data["causes"][0]["cause"]) == ([], None, "prefix")
    assert micro(hope["low"]) <= micro(hope["saving"]) == 0 < (10_240 + 11_264) * 1.8 <= micro(hope["high"])
    assert "harness check" in advise(rows).said


def test_a_miss_that_no_rule_explains_stays_in_both_and_shows_as_error(advise, tried):
    rows = quick(5, kind="long")
    rows[2] = call(20, long=12_000)
    data = advise(rows, "--json").json
    assert micro(data["replay"]["observed"]) - micro(data["replay"]["predicted"]) == 11_000 * 9.5
    assert (data["replay"]["exact_share"], data["causes"][0]["cause"]) == (0.75, "unexplained")
    assert tried(rows, "ttl=5m") == 25_000 * 3.75


def test_a_saving_within_its_own_error_is_too_close_to_call(advise):
    # An hour spares one rewrite of 10,000, and costs more on 15,020. One miss puts the rules 6% out.
    rows = [call(0, write=10_000), call(600, write=11_000), call(610, read=8000, write=4000)]
    rows += [call(630 + n, read=12_000 + n, write=1) for n in range(20)]
    data = advise(rows, "--json").json
    assert micro(found(data, "ttl")["saving"]) == 10_000 * 5.75 - 15_020 * 3.75
    assert (found(data, "ttl")["too_close"], data["plan"]["levers"]) == (True, [])
    assert "too close to call" in advise(rows).said


def test_a_read_after_the_lifetime_is_not_saved_twice(tried):
    rows = [call(0, write=10_000), call(320, read=10_000, write=1000)]
    assert tried(rows, "ttl=1h") == -11_000 * 3.75


@pytest.mark.parametrize(
    ("reason", "cause"), [("tools_changed", "prefix"), ("messages_changed", "rewritten")]
)
def test_the_providers_own_reason_beats_ours_and_no_lifetime_mends_it(advise, tried, reason, cause):
    rows = [
        call(0, write=10_000),
        call(600, write=11_000, diagnostics={"cache_miss_reason": {"type": reason}}),
    ]
    assert [(c["cause"], c["source"]) for c in advise(rows, "--json").json["causes"]] == [(cause, "reported")]
    assert tried(rows, "ttl=1h") == -21_000 * 3.75


def test_other_causes_are_inferred(advise):
    rows = [*quick(2), call(20, read=5000, write=2000), call(30, write=17_000, model="small")]
    rows += [call(0, 2000, agent="tiny"), call(10, 3000, agent="tiny")]
    causes = {c["cause"]: micro(c["cost"]) for c in advise(rows, "--json").json["causes"]}
    assert causes == {"rewritten": 2000 * 5.75, "model": 7000 * Decimal("1.15"), "minimum": 2000 * 4.5}


def preamble_readers(gap):
    """One call a review. The first writes the 8,000 tokens that the others read."""
    later = [call(gap * n, 500 + n, read=8000, review=f"r{n}") for n in range(1, 5)]
    return [call(0, 500, long=8000, review="r0"), *later]


def test_a_first_read_survives_only_a_lifetime_and_a_model_that_allow_it(tried):
    assert tried(preamble_readers(60), "ttl=5m") == 8000 * 3.75
    assert tried(preamble_readers(1200), "ttl=5m") == 8000 * 3.75 - 32_000 * 5.75
    today = 8000 * 10 + 32_000 * 0.5 + 2510 * 5 + 500 * 25
    assert tried(preamble_readers(60), "model=small") == today - (42_510 * 1 + 500 * 5)  # under its minimum


def test_a_first_read_of_unknown_age_gives_a_range(advise):
    rows = [call(0, read=8000, long=2000), call(10, read=10_000, long=1000)]
    advice = found(advise(rows, "--json").json, "ttl")
    assert [micro(advice[end]) for end in ("low", "high")] == [3000 * 3.75 - 8000 * 5.75, 3000 * 3.75]


def ends(advice):
    return [micro(advice[end]) for end in ("low", "saving", "high")]


def test_a_pause_close_to_the_lifetime_may_fall_on_either_side(advise):
    rows = [call(0, long=10_000), call(290, read=10_000, long=1000)]
    hit = 11_000 * 3.75
    assert ends(found(advise(rows, "--json").json, "ttl")) == [hit - 10_000 * 5.75, hit, hit]


def test_no_lifetime_mends_a_prefix_that_changes(tried):
    rows = [call(at, write=10_000 + 1000 * n) for n, at in enumerate([0, 10, 20, 620])]
    assert tried(rows, "ttl=1h") == -46_000 * 3.75


def test_markers_on_the_same_token_make_sharing_likely_but_not_sure(advise):
    rows = [call(1200 * n, 500 + n, write=8000, review=f"r{n}") for n in range(4)]
    data = advise(rows, "--json").json
    assert ends(found(data, "ttl"))[:2] == [-32_000 * 3.75, 24_000 * 5.75 - 8000 * 3.75]
    assert data["plan"]["levers"] == []


def test_with_mixed_lifetimes_a_preamble_outlives_its_history(advise, tried):
    rows = [call(0, write=2000, long=8000), call(600, read=8000, write=3000)]
    replay = advise(rows, "--json").json["replay"]
    assert (replay["predicted"], replay["exact_share"]) == (replay["observed"], 1)
    assert tried(rows, "ttl=1h") == 2000 * 5.75 - 3000 * 3.75


def test_a_batch_may_lose_its_hits_and_cannot_hold_what_a_loop_waits_on(advise, tried):
    rows = [
        call(0, write=20_000, output=0, model="small"),
        call(60, read=20_000, output=0, model="small", review="r2"),
    ]
    today = 20_000 * 1.25 + 2000
    assert ends(found(advise(rows, "--json").json, "tier")) == [(today - 16_100) / 2, today / 2, today / 2]
    assert tried([*quick(), call(15, 1000, model="small", agent="helper")], "tier=batch") == 0


def test_calls_that_start_together_are_not_turns_however_they_grow(advise):
    rows = [call(60 * (n // 5), 10_000 + 2000 * (n % 5), agent=None, review=None) for n in range(20)]
    assert found(advise(rows, "--json").json, "cache")["saving"].startswith("-")


def test_a_longer_life_keeps_a_preamble_for_the_next_review(advise):
    times = [0, 60, 1260, 2460, 2520]
    rows = [
        call(at, 500 + n, **{"read" if n in (1, 4) else "write": 8000}, review=f"r{n}")
        for n, at in enumerate(times)
    ]
    plan = advise(rows, "--json").json["plan"]
    assert (plan["levers"], micro(plan["saving"])) == (["ttl=1h"], 16_000 * 5.75 - 8000 * 3.75)


def test_what_siblings_share_is_not_taken_to_be_shared_between_reviews(tried):
    rows = [
        call(
            1200 * review + 40 * n,
            100,
            **{"read" if n else "write": 20_000},
            agent=f"a{n}",
            review=f"r{review}",
        )
        for review in range(3)
        for n in range(3)
    ]
    assert tried(rows, "ttl=1h") == -60_000 * 3.75


def test_an_agent_that_writes_for_its_siblings_has_no_changing_prefix(advise):
    rows = [
        call(100 * review + 12 * n, 100, agent=f"a{n}", review=f"r{review}", **{kind: 9000 + 77 * review})
        for review in range(4)
        for n, kind in enumerate(["write", "read"])
    ]
    assert found(advise(rows, "--json").json, "prefix") is None


def test_stagger_is_sure_only_where_a_sibling_read_the_prefix(advise):
    together = [call(0, write=20_000 + 10 * n, agent=f"a{n}") for n in range(3)]
    data = advise(together, "--json").json
    unsure = found(data, "stagger")
    assert (micro(unsure["low"]), micro(unsure["high"]), data["plan"]["levers"]) == (0, 40_000 * 5.75, [])
    data = advise([*together, call(60, read=19_000, write=900, agent="verify")], "--json").json
    assert (data["plan"]["levers"], micro(data["plan"]["saving"])) == (["stagger=on"], 38_000 * 5.75)
    assert (data["causes"][0]["cause"], data["causes"][0]["calls"]) == ("siblings", 2)


def test_a_log_that_names_no_agent_is_chained_by_what_each_call_read(tried):
    other = [call(5, long=30_000), call(15, read=30_000, long=500), call(900, read=30_500, long=500)]
    rows = [
        {k: v for k, v in row.items() if k not in ("agent", "review")} for row in quick(kind="long") + other
    ]
    assert tried(rows, "ttl=5m") == 44_000 * 3.75 - 30_500 * 5.75


def test_with_no_reads_only_plain_growth_is_a_conversation(advise):
    anonymous = {"agent": None, "review": None}
    one_by_one = [row for n in range(4) for row in uncached(at=100 * n, **anonymous)]
    assert micro(advise(one_by_one, "--json").json["plan"]["saving"]) == 4 * 132_250
    siblings = [call(60 * n, fresh=20_000 + 12 * n, output=400, **anonymous) for n in range(12)]
    assert advise(siblings, "--json").json["plan"]["levers"] == []
    sizes = [9, 31, 14, 52, 20, 11, 44, 60, 17, 25, 8, 39]
    ran = advise([call(60 * n, fresh=1000 * size, **anonymous) for n, size in enumerate(sizes)], "--json")
    assert {one["lever"] for one in ran.json["advice"]} <= {"model", "output", "preamble"}
    assert "--field agent=" in ran.json["notes"][0]


def test_one_row_with_no_time_does_not_unsort_the_rest(tried):
    rows = [*reversed(slow(review=None)), call(None, write=5000, review=None, model="tiered")]
    assert tried(rows, "ttl=1h") == 141_000


def test_a_host_that_caches_with_no_markers_is_not_told_to_set_them(advise):
    rows = [call(10 * n, 1024 if n else 10_240, read=n and 9216 + 1024 * n) for n in range(5)]
    data = advise(rows, "--json").json
    assert (data["replay"]["exact_share"], data["causes"], found(data, "cache")) == (1, [], None)


def test_a_log_with_no_times_gets_no_ttl_or_stagger(advise, tried):
    rows = uncached(at=None) + uncached(at=None, agent="docs")
    data = advise(rows, "--json").json
    assert (data["plan"]["levers"], found(data, "ttl"), found(data, "stagger")) == (["cache=on"], None, None)
    assert tried(rows, "ttl=1h") is None


@pytest.mark.parametrize(
    ("lever", "saving"),
    [
        ("model=small", 13_000 * 6.25 + 33_000 * 0.5 + 400 * 25 - (46_000 * 1 + 400 * 5)),
        ("model=automatic", 97_750 + 400 * 25 - (13_232 * 2 + 32_768 * 0.2 + 400 * 10)),
        ("model=wordy", -(97_750 + 400 * 25) / 2),
        ("output=0.5", 200 * 25 + 150 * 6.25 + 150 * 0.5),
        ("preamble=-5000", 5000 * 6.25 + 15_000 * 0.5),
        ("turn_tokens=400", 1800 * 6.25 + 1800 * 0.5),
        ("compact=150000", 0),
        ("tier=batch", 0),
    ],
)
def test_levers_that_change_sizes_or_rates(tried, lever, saving):
    assert float(tried(quick(), lever)) == pytest.approx(saving, abs=1e-6)


def test_a_summary_is_paid_for(tried):
    rows = [call(0, write=10_000), call(10, read=10_000, write=90_000), call(20, read=100_000, write=1000)]
    # The summary reads 100,000 and answers with 4,000. The last turn then writes 15,000 afresh.
    assert tried(rows, "compact=50000") == 1000 * 6.25 - 4000 * 25 - 15_000 * 6.25


def test_tiers_have_a_price_in_time_and_a_loop_gets_no_batch(advise):
    rows = [call(10 * n, 500 + 200 * n, model="automatic") for n in range(2)]
    rows += [call(9000, 1000, model="automatic", agent="title", review="r2")]
    data = advise(rows, "--json").json
    flex, batch = (next(one for one in data["advice"] if one["value"] == tier) for tier in ("flex", "batch"))
    assert (micro(flex["saving"]), micro(batch["saving"])) == (2200 + 300 * 5, 1000 + 100 * 5)
    assert "24 hours" in batch["caveat"]
    assert data["plan"]["levers"] == []


def test_placeholder_outputs_do_not_stop_advice_and_are_not_zero(advise, tried):
    rows = [row | {"stop_reason": None, "type": "message"} for row in slow(output=1)]
    ran = advise(rows, "--json", "--try", "model=small")
    data = ran.json
    assert (ran.code, data["total"], micro(data["plan"]["saving"])) == (3, None, 141_000)
    assert (found(data, "output"), tried(rows, "output=0.5")) == (None, None)
    assert micro(data["tried"]["high"]) - micro(data["tried"]["saving"]) >= 3 * 999 * 20
    assert "at least" in advise(rows).said


def test_a_week_of_log_gives_a_month(advise):
    rows = slow() + slow(at=14 * 86_400 - 1800, review="r2")
    data = advise(rows, "--json").json
    assert float(data["plan"]["per_month"]) == pytest.approx(0.141 * 365.25 / 12 / 14)  # one a fortnight


def test_a_month_is_of_whole_weeks_whatever_came_long_before(advise):
    weekdays = [day for day in range(19) if day % 7 < 5]
    rows = [call(day * 86_400, fresh=1500, review=f"r{day}") for day in (-200, *weekdays)]
    per_month = float(advise(rows, "--json").json["per_month"])
    assert per_month == pytest.approx(5 * 0.01 * 365.25 / 12 / 7)  # a cent on each of five days a week


def test_a_bot_with_nothing_to_gain_or_too_little_log_is_told_so(advise):
    assert "nothing to gain" in advise(quick(25)).said
    assert "too short to tell what" in advise(quick(2)).said
    assert "too short to tell whether" in advise(slow()).said
    ran = advise([])
    assert (ran.code, "No data" in ran.said) == (3, True)


@pytest.mark.parametrize(
    ("levers", "said"),
    [
        (["1h"], "NAME=VALUE"),
        (["tll=1h"], "Did you mean 'ttl'"),
        (["ttl=2h"], "Write ttl=5m or ttl=1h"),
        (["preamble=5000"], "preamble=-5000"),
        (["output=nan"], "output=0.5"),
        (["model=smal"], "smal"),
        (["ttl=1h@leed"], "Did you mean 'lead'"),
        (["ttl=1h", "ttl=5m"], "undoes"),
    ],
)
def test_a_bad_lever_is_one_clear_error(advise, levers, said):
    ran = advise(quick(), *(f"--try={lever}" for lever in levers))
    assert (ran.code, ran.out, said in ran.err, ran.err.count("\n")) == (1, "", True, 1)


def test_a_lever_is_read_as_people_write_it():
    assert read_lever(" Compact=150,000@lead") == Lever("compact", "150000", "lead")
    assert read_lever("model=claude-haiku-4-5@20251001@a@b") == Lever(
        "model", "claude-haiku-4-5@20251001", "a@b"
    )


def test_any_counts_at_all_give_ordered_ranges_and_a_lever_that_changes_nothing_saves_nothing():
    draw, book = random.Random(5), write("book.yaml", BOOK)
    idle = ["output=1", "turn_tokens=999999999", "compact=999999999"]
    levers = ["ttl=1h", "cache=on", "stagger=on", "prefix=stable", "tier=batch", "output=0"]
    levers += ["model=automatic", "preamble=-9000", "turn_tokens=1", "compact=20000"]
    for _ in range(60):
        rows = [
            call(
                draw.choice([None, *[draw.choice([1, 30, 900]) * n] * 30]),
                *(draw.choice([0, 0, 3, 5000, draw.randrange(40_000)]) for _ in range(4)),
                agent=draw.choice(["lead", "lead", "docs", None]),
                review=draw.choice(["r1", "r1", None]),
                model=draw.choice(["plain"] * 6 + ["small", "automatic", "tiered", "unheard-of"]),
            )
            for n in range(draw.randint(1, 25))
        ]
        log = jsonl("log.jsonl", rows)
        unchanged = api.advise(log, prices=book, levers=idle).tried.saving
        assert unchanged is None or unchanged.amount == 0, rows
        result = api.advise(log, prices=book, levers=draw.sample(levers, 3))
        for saving in filter(None, [result.tried.saving, *(one.saving for one in result.advice)]):
            assert saving.low <= saving.amount <= min(saving.high, result.bill), rows
        assert result.plan.saving.low >= 0


def test_the_sample_is_labelled_as_made_up_wherever_it_is_shown(cli):
    ran = cli("advise", "sample", "--out", "out")
    data = json.loads(Path("out/advise.json").read_text())
    assert (ran.code, data["basis"], data["days"] > 14) == (0, "simulated", True)
    assert data["plan"]["levers"] == [str(lever) for lever in api.advise("sample").plan.levers] != []
    assert len(ran.out.splitlines()) <= 30
    files = [Path("out", name).read_text() for name in ("advise.md", "advise.html", "advise-plan.svg")]
    for shown in (ran.said, data["notice"], cli("audit", "sample").said, *files):
        assert "made up" in shown.replace("\\", "").replace("-", " ")
    assert cli("audit", "sample", jsonl("real.jsonl", quick())).code == 1


def test_audit_says_when_its_model_changed_nothing(cli):
    rows = quick(model="claude-opus-4-6")
    assert "advise LOGS --try model=gpt-4o" in cli("audit", jsonl("a.jsonl", rows), "--model", "gpt-4o").said
    assert "--try" not in cli("audit", jsonl("b.jsonl", quick(model=None)), "--model", "claude-opus-4-6").said


def test_claude_code_is_told_its_own_settings(cli):
    def transcript(rows, **more):
        return [
            {"type": "assistant", "sessionId": "s", "timestamp": row["timestamp"], **more}
            | {"message": row | {"id": f"msg_{row['timestamp']}", "model": "claude-opus-4-6"}}
            for row in rows
        ]

    rows = transcript(slow()) + transcript(quick(kind="long", at=101), agentId="a1")
    assert sorted(cli("advise", jsonl("t.jsonl", rows), "--json").json["plan"]["settings"]) == [
        "set CLAUDE_CODE_PROMPT_CACHE_TTL=1h",
        "set CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL=5m",
    ]


def test_every_sample_log_has_the_audits_bill_and_fits_a_screen(cli, shared):
    for name, expected in json.loads((shared / "logs/expected.json").read_text()).items():
        flags = [shared / "logs" / name, *expected.get("args", ())]
        advised, audited = (cli(command, *flags, "--json") for command in ("advise", "audit"))
        assert (advised.code, advised.json["total"]) == (audited.code, audited.json["total"]), name
        assert len(cli("advise", *flags).out.splitlines()) < 30, name


def test_a_call_keeps_the_rates_of_its_day_whatever_the_lever(advise, tried):
    # In September `halved` cost twice what it does now, and twice what `plain` does.
    then = 13_000 * 12.5 + 33_000 * 1
    assert micro(advise(quick(model="halved"), "--json").json["replay"]["observed"]) == then
    assert tried(quick(model="halved"), "ttl=1h") == -13_000 * 7.5
    assert tried(quick(model="halved"), "tier=flex") == (then + 400 * 50) / 2
    assert tried(quick(), "model=halved") == -(then + 400 * 50) / 2


def test_a_miss_on_a_one_hour_cache_is_written_again_for_an_hour(advise):
    data = advise([call(0, long=10_000), call(10, long=11_000)], "--json").json
    assert [micro(miss["cost"]) for miss in data["misses"]] == [10_000 * (10 - 0.5)]


def test_another_tokenizer_widens_the_range_by_a_tenth_of_the_new_cost(advise):
    found = advise([call(0, fresh=10_000)], "--json", "--try=model=wordy").json["tried"]
    before, after = 10_000 * 5 + 100 * 25, 15_000 * 5 + 150 * 25
    assert [micro(found[end]) for end in ("low", "saving", "high")] == [
        before - after - after / 10,
        before - after,
        before - after + after / 10,
    ]


def routed(name, share):
    """Four turns of a model that OpenRouter lists at $0.60 in and $2.50 out, charged a share of that."""
    for turn in range(4):
        prompt = 20_000 + 3000 * turn
        counts = {
            "prompt_tokens": prompt,
            "completion_tokens": 2000,
            "prompt_tokens_details": {"cached_tokens": 0},
        }
        usage = counts | {"cost": round((prompt * 0.6 + 2000 * 2.5) * share / 1e6, 9)}
        labels = {"created": START + 20 * turn, "review": "r1", "agent": name}
        yield {
            "model": "moonshotai/kimi-k2-thinking",
            "choices": [{"finish_reason": "stop"}],
            "usage": usage,
        } | labels


def test_savings_and_a_fit_start_from_what_a_gateway_charged(cli):
    log = jsonl("log.jsonl", [*routed("cheap", 0.25), *routed("dear", 0.5)])
    listed = 98_000 * 0.6 + 8000 * 2.5
    data = cli("advise", log, "--json", "--try", "model=gpt-5.4-nano@cheap").json
    assert micro(data["total"]) == listed * 0.75
    assert micro(data["replay"]["observed"]) == 98_000 * 0.6 * 0.75
    # The other model is at its list price, $0.20 in and $1.25 out, and still reads nothing.
    assert micro(data["tried"]["saving"]) == listed * 0.25 - (98_000 * 0.2 + 8000 * 1.25)
    assert "a review cost $0.0591 on average" in cli("init", "bot.yaml", "--like", log).said


def test_a_call_that_may_be_outside_the_period_is_neither_billed_nor_replayed(advise):
    data = advise(quick() + uncached(at=None, agent="undated"), "--json", "--since", "2026-01-01").json
    assert micro(data["replay"]["observed"]) == 13_000 * 6.25 + 33_000 * 0.5
