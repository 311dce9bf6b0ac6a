"""The screen says which roles a step touches, what it may lose, and what is missing from the input."""

import random
from pathlib import Path

import pytest

from harness.levers.report import listed
from harness.render.blocks import Bullets, Report, Title
from harness.render.files import save
from tests.commands.advise import team
from tests.commands.advise.team import advise, comment, finding, name
from tests.commands.advise.test_advise import micro
from tests.commands.advise.test_re_reviews import REVIEW_COST, rounds
from tests.support import jsonl

SONNET = "claude-sonnet-5-6"


def on_two_models():
    return team.log() + team.log(roles=["security", "style"], model=SONNET)


def test_each_model_step_names_its_roles_and_their_own_serious_findings(cli):
    found = [*team.findings(), *(finding(name(n), "security", "critical", n + 2) for n in range(3))]
    said = advise(cli, on_two_models(), found, "--target", "95%", "--out", "out").said
    for text in (said, Path("out/advise.md").read_text()):
        assert (
            f"Move logic, lead to {SONNET}. They alone made 40 serious findings (80 serious without twin)"
            in text
        )
        assert "Move security, style to claude-haiku-5-5. They alone made 3 serious findings." in text
    assert "Move claude" not in said
    assert "All of these steps (recommended)" in Path("out/advise-plan.svg").read_text()
    assert "| cost in the log's period |" in Path("out/advise.md").read_text()


@pytest.mark.parametrize(
    ("roles", "moves"),
    [
        (["lead"], [f"lead's claude-opus-5-6 calls to {SONNET}", f"lead's {SONNET} calls to claude-haiku"]),
        ([None], [f"today's claude-opus-5-6 calls to {SONNET}", f"today's {SONNET} calls to claude-haiku"]),
    ],
)
def test_two_moves_are_no_chain_where_no_role_tells_them_apart(cli, roles, moves):
    rows = team.log(roles=roles) + team.log(roles=roles, model=SONNET)
    said = cli("advise", jsonl("log.jsonl", rows), "--target", "95%").said
    assert all(f"Move {move}" in said for move in moves)


def test_a_long_list_counts_the_names_that_it_leaves_out():
    assert listed(["logic", "security", "style", "documentation"], 26) == "logic, security and 2 more"


def test_a_cut_table_keeps_roles_with_own_serious_findings_or_an_unknown_cost(cli):
    rows = team.log(roles=["logic", "twin", *(f"part{n}" for n in range(14))]) + team.log(2, ["rare"])
    found = [*team.findings(), finding(name(0), "rare", "high", 4), finding(name(0), "ghost", "low", 5)]
    lines = advise(cli, rows, found).out.splitlines()
    assert len(lines) <= 30 and any(" of 18 roles" in line for line in lines)
    assert {"logic", "rare", "ghost"} <= {line.split()[0] for line in lines if line}


def test_a_wait_has_one_verdict_and_says_what_only_the_skipped_reviews_found(cli):
    rows = [row for n in range(10) for row in rounds(n * 9000, n * 9000 + 60, pull_request=n)]
    found = [finding(name(1), "twin", "high", 0), finding(name(2), "twin", "low", 1)]
    found.append(finding(name(9, 2), "twin", "low", 2))  # so that the file covers the last day too
    for flags in ([], ["--try", "wait=10m"]):
        said = advise(cli, rows, found, *flags).said
        assert said.count("is too close to call: it saves from $0.00 to $0.300") == 1
        assert "The 10 skipped reviews alone made 2 findings, 1 serious." in said


@pytest.mark.parametrize(
    ("drops", "lost", "may_lose"),
    [
        (["logic"], "It alone made 40 findings, 40 serious.", False),
        (["twin"], "Other roles made all 40 of its findings too.", True),
        (["logic,twin"], "They alone made 80 findings, 80 serious.", False),
        (["logic", "twin"], "of its findings too (40 serious without logic).", False),
    ],
)
def test_a_drop_that_you_try_says_what_it_loses(cli, drops, lost, may_lose):
    said = advise(cli, team.log(), team.findings(), *(f"--try=drop={drop}" for drop in drops)).said
    assert lost in said and ("--may-lose" in said) == may_lose


@pytest.mark.parametrize(("roles", "lack"), [("", "no known role"), ("twin", "no severity")])
def test_a_finding_that_blocks_a_drop_is_named(cli, roles, lack):
    harmless = finding(name(2), roles, "low", 5)
    said = advise(cli, team.log(), [harmless, *team.findings(), finding(name(3), roles, "", 77)]).said
    assert (
        f"1 finding with {lack} blocks the drop of twin. Label it: shop/part77.py:10 in review {name(3)}."
        in said
    )
    assert "blocks" not in advise(cli, team.log(), [harmless, *team.findings()]).said


def test_a_role_that_the_log_lacks_is_said_with_the_nearest_name(cli):
    said = advise(cli, team.log(roles=["logic", "perf", "lead"]), team.findings(twin="performance")).said
    assert "The findings name performance, which the log lacks. Its nearest: perf." in said


def test_undated_calls_are_the_reason_for_no_month(cli):
    rows = team.log(300) + [row for n in range(10) for row in team.review(name(400 + n), None)]
    assert "no monthly figure, since 30 calls have no time" in cli("advise", jsonl("log.jsonl", rows)).said


@pytest.mark.parametrize("levers", ["reviews_per_change=1", "reviews_per_change=2", "wait=10m"])
def test_the_range_holds_the_truth_where_some_reviews_have_no_time(cli, levers):
    def tried(starts):
        rows = [row for n, some in enumerate(starts) for row in rounds(*some, pull_request=n)]
        return cli("advise", jsonl("log.jsonl", rows), "--try", levers, "--json").json["tried"]

    draw = random.Random(3)
    starts = [sorted(draw.sample(range(1, 3000), draw.randint(1, 5))) for _ in range(12)]
    truth = micro(tried(starts)["saving"])
    result = tried([[None if draw.random() < 0.3 else at for at in some] for some in starts])
    assert micro(result["low"]) < truth < micro(result["high"])
    assert "with no time" in result["notes"][0]
    if levers != "wait=10m":
        skipped = sum(max(len(some) - int(levers[-1]), 0) for some in starts)
        assert micro(result["saving"]) == skipped * REVIEW_COST


def test_a_role_on_a_model_with_no_price_is_named(cli):
    log = jsonl("log.jsonl", team.log() + team.log(roles=["perf"], model="acme-9"))
    assert "No price is known for calls to acme-9 (by perf)." in cli("advise", log).said
    for lever in ("drop=perf", "drop=twin,perf", "output=0.5@acme-9"):
        ran = cli("advise", log, "--try", lever)
        assert ran.code == 1 and "no price is known for calls to acme-9 (by perf)" in ran.err


def test_a_bot_on_two_models_is_not_tested_as_one_on_a_single_model(cli):
    command = cli("advise", jsonl("log.jsonl", on_two_models()), "--target", "30%", "--json").json["compare"]
    assert "-L model" not in command and "THE SAME, WITH THE CHANGES" in command


@pytest.mark.parametrize(
    ("posted", "why"),
    [
        (comment(99, "[twin] It is slow."), "none of the file's pull requests is in the log"),
        (comment(1, "[twin] It is slow.", round_=2), "they share pull requests, but no commit"),
    ],
)
def test_comments_that_cannot_be_joined_say_why_and_are_no_reference(cli, posted, why):
    said = advise(cli, team.log(), [posted]).said
    assert why in said and "harness compare" in said
    assert "--reference" not in said and "PR@COMMIT" not in said


def test_a_setting_is_code_on_the_page_and_the_words_around_it_are_not():
    code = 'concurrency: {group: "${{ a.b }}", on: [x]}'
    page = [Title("Advice"), Bullets([f"Give it `{code}`, and then `sleep 600`.", "Not `<b>`, but `this`."])]
    save(Report({}, [], page=page), "page", Path("out"), everything=True)
    markdown, html = (Path(f"out/page.{kind}").read_text() for kind in ("md", "html"))
    assert f"- Give it `{code}`, and then `sleep 600`.\n- Not \\`&lt;b&gt;\\`, but `this`." in markdown
    assert "on: [x]}</code>, and then <code>sleep 600</code>." in html
    assert "Not `&lt;b&gt;`, but <code>this</code>." in html
