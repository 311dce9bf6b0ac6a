"""The way to half, or to another target, and how it is told."""

import re
from decimal import Decimal
from pathlib import Path

import pytest

from harness import api
from tests.commands.advise import team
from tests.commands.advise.team import advise, finding, name
from tests.commands.advise.test_advise import call
from tests.commands.advise.test_overlong import sized
from tests.commands.advise.test_report import gpt
from tests.support import jsonl, write

# Four roles cost a quarter each. Output is a fifth of every call, and Sonnet costs half of what Opus does.
ROLES = ("logic", "twin", "style", "lead")
FOUND = [*team.findings(), *(finding(name(n), "style", "low", n + 2) for n in range(40))]
DROP, STYLE, OUTPUT = "drop=twin", "model=claude-sonnet-5-6@style", "output=0.5"


@pytest.mark.parametrize(
    ("target", "levers", "share", "reached"),
    [
        ("25%", [DROP], "0.25", True),
        ("0.3", [DROP, STYLE], "0.375", True),
        ("40%", [DROP, STYLE, OUTPUT], "0.4375", True),
        ("50%", [DROP, "model=claude-sonnet-5-6"], "0.625", True),  # less output is no longer needed
        ("65%", [DROP, OUTPUT, "model=claude-sonnet-5-6"], "0.6625", True),
        ("90%", [DROP, OUTPUT, "model=claude-sonnet-5-6"], "0.6625", False),
    ],
)
def test_steps_are_taken_in_order_until_the_target_is_reached(cli, target, levers, share, reached):
    data = advise(cli, team.log(roles=ROLES), FOUND, "--target", target, "--json").json
    way = data["target"]
    assert (way["levers"], way["reached"]) == (levers, reached)
    assert Decimal(way["saving"]) == Decimal(data["total"]) * Decimal(share)
    again = cli("advise", "log.jsonl", "--json", *(f"--try={lever}" for lever in levers)).json
    assert again["tried"]["saving"] == way["saving"]


def test_a_target_out_of_reach_says_how_near_it_gets(cli):
    said = advise(cli, team.log(roles=ROLES), FOUND, "--target", "90%").said
    assert "fall short of 90% less. The nearest way saves $1.06 (66%" in said


def test_the_flex_tier_comes_before_any_change_to_the_answers(cli):
    ran = cli("advise", jsonl("log.jsonl", map(gpt, range(30))))
    assert (
        "Ship now, for 50%" in ran.said and "Test first" not in ran.said and "harness compare" not in ran.said
    )
    assert cli("advise", "log.jsonl", "--json").json["target"]["levers"] == ["tier=flex"]


def test_roles_that_back_each_other_up_are_not_both_weakened(cli):
    found = [finding(name(n), "twin style", "high", n + 2) for n in range(40)] + team.findings(twin="")
    data = advise(cli, team.log(roles=ROLES), found, "--target", "30%", "--json").json
    assert sorted(team.drops(data)) == ["style", "twin"]
    first, second = data["target"]["levers"]
    assert (first.partition("=")[0], second) == ("drop", OUTPUT)


def test_only_the_roles_whose_calls_fit_move_to_a_cheaper_model(cli):
    rows = [
        sized(n, tokens, agent) for n in range(30) for agent, tokens in [("all", 300_000), ("docs", 200_000)]
    ]
    way = cli("advise", jsonl("log.jsonl", rows), "--target", "95%", "--json").json["target"]
    assert [lever for lever in way["levers"] if "mini" in lever] == ["model=gpt-5.4-mini@docs"]


def test_half_of_a_bill_that_is_partly_unknown_is_not_called_reached(cli):
    rows = team.log() + team.log(roles=["other"], model="no-such-model")
    ran = cli("advise", jsonl("log.jsonl", rows))
    assert "Of the cost that is known, the way to half" in ran.said and "--cost-per-review" not in ran.said
    assert cli("advise", "log.jsonl", "--json").json["target"]["reached"] is None


def test_a_log_with_nothing_to_replay_has_no_saving(cli):
    way = cli("advise", jsonl("log.jsonl", team.log(model="no-such-model")), "--json").json["target"]
    assert (way["levers"], way["saving"], way["reached"]) == ([], None, False)


def test_a_few_calls_show_no_way(cli):
    assert (
        "too short to tell"
        in cli("advise", jsonl("log.jsonl", [call(0, 9000, model="claude-opus-5-6")])).said
    )


@pytest.mark.parametrize("target", ["0", "100%", "50", "-5%", "nan", "half"])
def test_a_target_is_a_share_of_the_bill(cli, target):
    ran = cli("advise", "sample", "--target", target)
    assert ran.code == 1 and "--target" in ran.err


def test_the_test_starts_from_the_cost_that_the_safe_steps_leave():
    result = api.advise("sample")
    after_plan = (result.bill - result.plan.saving.amount) / 62
    assert f"--cost-per-review {after_plan:.3f} --may-lose docs " in str(result.compare)
    assert (result.target.reached, api.advise("sample", target=0.3).target.to_test) == (True, [])


def test_the_page_keeps_flags_for_its_last_section_and_says_nothing_twice(cli):
    cli("advise", "sample", "--try", "output=0.8", "--out", "out")
    story, _, settings = Path("out/advise.md").read_text().partition("## Settings and commands")
    assert "##" not in settings and "harness compare" in settings and "cache_control" in settings
    assert not re.search(r"--\w|harness |\w=\w|cache_control", story)
    bullets = [line for line in (story + settings).splitlines() if line.startswith("- ")]
    assert len(bullets) == len(set(bullets)) > 15
    assert all(story.count(action) == 1 for action in ("Stop running docs", "Cache the whole conversation"))


def test_many_roles_with_long_names_keep_to_one_screen(cli):
    roles = [
        "logic",
        "twin",
        *(f"reviewer-of-the-{word}-layer-number-{n}" for n in range(9) for word in "ab"),
    ]
    found = FOUND + [
        finding(name(n), role, "low", n + 9 + 50 * k) for n in range(40) for k, role in enumerate(roles[2:])
    ]
    ran = advise(cli, team.log(roles=roles), found, "--out", "out")
    assert len(ran.out.splitlines()) <= 30 and " of 21 roles" in ran.out


def test_of_two_roles_that_back_each_other_up_only_one_gets_a_cheaper_model(cli):
    backed = [finding(name(n), "twin style", "high", n + 2) for n in range(40)]
    own = [
        finding(name(n), role, "low", n + place)
        for n in range(40)
        for place, role in [(3, "twin"), (4, "style")]
    ]
    ran = advise(
        cli, team.log(roles=ROLES), team.findings(twin="") + backed + own, "--target", "20%", "--json"
    )
    assert ran.json["target"]["levers"] == ["model=claude-sonnet-5-6@twin", OUTPUT]


def test_a_step_that_may_lose_money_is_not_taken(cli):
    """The newer model is 5% cheaper by its own count of tokens, which may be 10% off."""
    book = """
version: test
checked: 2999-01-01
models:
  claude-opus-5: {maker: anthropic, rates: {input: 10, output: 50}}
  claude-opus-5-6: {maker: anthropic, token_factor: 1.9, rates: {input: 5, output: 25}}
  claude-sonnet-5-6: {maker: anthropic, rates: {input: 20, output: 100}}
"""
    log = jsonl("log.jsonl", team.log(model="claude-opus-5"))
    data = cli("advise", log, "--prices", write("book.yaml", book), "--json").json
    assert [one["too_close"] for one in data["advice"] if one["lever"] == "model" and not one["scope"]] == [
        True
    ]
    assert data["target"]["levers"] == [OUTPUT]


def test_a_tier_names_its_models_where_others_have_none(cli):
    alone = list(map(gpt, range(30)))
    assert "Use the flex tier (tier=flex)" in cli("advise", jsonl("log.jsonl", alone)).said
    mixed = jsonl("log.jsonl", alone + team.log(30))
    assert "Use the flex tier for gpt-5.4 (tier=flex)" in cli("advise", mixed).said


def test_no_cost_of_a_review_is_promised_while_a_role_has_no_price(cli):
    said = cli("advise", jsonl("log.jsonl", team.log() + team.log(roles=["new"], model="unlisted"))).said
    assert "once every call has a price" in said and "should show a review go" not in said
