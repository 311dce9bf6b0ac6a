"""The price before the money, posted comments, and next steps that work as printed."""

import json
import shlex
from decimal import Decimal

import pytest

from harness.commands.compare.words import about
from tests.commands.compare.conftest import BIG, LEAK, RACE, SMALL, bot, both_models, golden, history
from tests.quality.comments import comment
from tests.support import commit, git, write


@pytest.fixture
def equal(server):
    server.script = lambda _: json.dumps([LEAK, RACE])


def test_a_rehearsal_gives_the_price_the_chance_and_the_cheaper_way(cli, server):
    flags = "compare", bot(BIG), f"{bot(BIG)} #", *history(4), "--cost-per-review", 2
    ran = cli(*flags, "--approve-cost", 19, "--json")
    # A change costs three reviews, so the cap allows three. y is 9 / 170.
    plan = ran.json["plan"]
    assert (plan["changes"], round(Decimal(plan["cost"])), round(plan["chance"], 4)) == (3, 18, 0.0028)
    said = cli(*flags).said
    assert "should cost about $24" in said and "only a screen" in said and "--reference comments.json" in said
    assert server.requests == []


def follow(cli, flags, data):
    return cli(*flags, *shlex.split(data["next_steps"][0]["typed"])).json


def test_the_step_after_the_cap_finishes_the_run(cli, server, approved, equal):
    server.output_tokens = 1000
    flags = "compare", *both_models(), *golden(4), *approved("0.08"), "--concurrency", 1
    first = cli(*flags).json
    assert (
        first["changes"] == 1
        and "3 changes of the plan remain. That would cost about $0.12" in first["next_steps"][0]["text"]
    )
    assert (follow(cli, flags, first)["changes"], len(server.billed)) == (4, 8)


def test_the_step_after_a_tiny_cap_has_room_for_bots_that_never_ran(cli, server, approved, equal):
    server.output_tokens = 1000
    flags = "compare", bot(BIG), f"{bot(BIG)} #", *golden(4), *approved("0.06"), "--concurrency", 1
    first = cli(*flags).json
    assert len(server.billed) == 1
    assert f"about {about(4 * 2 * server.bill)}" in first["next_steps"][0]["text"]


def test_the_cap_is_an_end_at_which_a_variant_may_pass(cli, server, approved, equal):
    server.output_tokens = 1000
    flags = "compare", *both_models(), *golden(6), *approved("0.18"), "--concurrency", 1, "--max-loss", 0.9
    ran = cli(*flags)
    # t is 4.541 for 1% and four changes, and the spread is the root of 0.9 * 0.1.
    assert (ran.json["changes"], ran.json["recommended"], ran.code) == (4, SMALL, 3)
    assert ran.json["variants"][1]["kept_low"] == pytest.approx(1 - 4.541 * 0.3 / 2, abs=0.001)


def test_more_changes_need_approval(cli, server, approved):
    flags = "compare", *both_models(), *golden(2)
    ran = cli(*flags, "--last", 2, "--resume", cli(*flags, *approved(), "--last", 1).json["run_dir"])
    assert (ran.code, len(server.requests), "--approve-transmission" in ran.err) == (1, 2, True)


@pytest.mark.parametrize(("other", "chance"), [(BIG, 0.9), (SMALL, 0.3)])
def test_another_model_has_a_low_chance_against_a_rerun(cli, other, chance):
    flags = "compare", bot(BIG), f"{bot(other)} #", *history(5), "--max-loss", 0.9, "--json"
    assert cli(*flags).json["plan"]["chance"] == chance


def test_an_extension_does_not_pass_the_historys_length(cli, server, approved, equal):
    flags = "compare", *both_models(), *golden(4), *approved(), "--last", 2
    first = cli(*flags).json
    assert "only 2 more" in first["next_steps"][0]["text"] and "--last 4 " in first["next_steps"][0]["typed"]
    second = follow(cli, flags, first)
    assert (second["changes"], second["next_steps"][0]["typed"]) == (4, "")


def test_listed_changes_are_extended_through_their_file(cli, server, approved, equal):
    write("changes", "HEAD\nHEAD~1\n")
    flags = "compare", *both_models(), *history(3), "--changes", "changes", *approved()
    first = cli(*flags).json
    assert first["next_steps"][0]["text"].startswith("Add 148 changes to the file of --changes.")
    write("changes", "HEAD\nHEAD~1\nHEAD~2\n")
    assert follow(cli, flags, first)["changes"] == 3


def pull_request(number, *, merged=True):
    git("checkout", "-qb", f"pull-{number}")
    commit({"app.py": f"draft = {number}\n"}, at=100 * number)
    pushed = git("rev-parse", "HEAD").decode().strip()
    git("checkout", "-q", "main")
    if merged:
        git("merge", "-q", "--no-ff", "-m", "Join", f"pull-{number}", at=100 * number + 1)
    return pushed


def test_posted_comments_are_the_reference_and_choose_the_changes(cli, server, approved):
    commit({"app.py": "start\n"})
    commits = [pull_request(1), pull_request(2), pull_request(3, merged=False), "4" * 40]
    rows = [
        comment(f"![high](x.svg)\n\n{each['issue']}", number, sha, original_line=each["line"])
        for number, sha in enumerate(commits, 1)
        for each in (LEAK, RACE)
    ]
    reference = "--reference", write("comments.json", json.dumps(rows))
    data = cli("compare", *both_models(), "--repo", "repo", *reference, *approved()).json
    small = data["variants"][1]
    assert (data["reference"], data["changes"], len(server.billed), small["kept"]) == ("posted", 2, 4, 0.5)
    assert {each["case"] for each in small["missed"]} == {sha[:12] for sha in commits[:2]}
    assert [small["groups"][0][key] for key in ("kind", "variant", "today")] == ["serious", 2, 4]
    assert list(data["left_out"].values()) == [1, 1]
    assert f"git fetch origin {'4' * 40}" in [step["typed"] for step in data["next_steps"]]
    assert (
        cli("compare", "--resume", data["run_dir"], *reference, "--json").json["variants"] == data["variants"]
    )

    listed = "--changes", write("changes", commits[2])
    assert (
        cli("compare", *both_models(), "--repo", "repo", *reference, *listed, "--json").json["planned"] == 1
    )
    as_a_run = cli("compare", "comments.json", bot(BIG), "--repo", "repo", "--reference", bot(BIG))
    assert (as_a_run.code, "as --reference" in as_a_run.err) == (1, True)


def test_an_export_with_no_comment_points_to_the_second_run(cli):
    ran = cli("compare", *both_models(), *history(1), "--reference", write("comments.json", "[]\n"))
    assert (ran.code, "needs the second run" in ran.err) == (1, True)
