"""The bot must be the one that runs in the user's CI, and the report says where it is not."""

import json
from pathlib import Path

import pytest

from harness.core.call import PLACEHOLDER
from tests.commands.compare.conftest import BIG, LEAK, SMALL, bot, both_models, golden, history
from tests.support import commit, git, write


def test_a_finding_excuses_an_exit_status_and_nothing_else_does(cli, server, approved):
    server.script = lambda call: json.dumps([LEAK] if call.model == BIG else [])
    data = cli("compare", *both_models(f"{bot()}; exit 1"), *golden(1), *approved()).json
    assert [(each["findings_per_change"], each["why_failed"]) for each in data["variants"]] == [
        (1, []),
        (0, ["it exited with status 1"]),
    ]


def test_a_variant_whose_every_review_failed_is_not_said_to_save(cli, server, approved):
    data = cli("compare", bot(BIG), f"{bot(SMALL)} >/dev/null; exit 7", *golden(2), *approved()).json
    assert (data["variants"][1]["failures"], "would save" in data["decision"]) == (2, False)


def test_what_the_bot_was_refused_is_named_until_it_is_allowed(cli, server, approved):
    index = f"http://localhost:{server.origin.rpartition(':')[2]}/index"
    flags = "compare", *both_models(f"curl -s -d q {index} >/dev/null; {bot()}"), *golden(1)
    assert "The bot was refused localhost" in cli(*flags).said
    ran = cli(*flags, *approved())
    assert "localhost" in ran.json["refused"][0] and len(server.requests) == 2
    assert "was refused localhost" in Path("runs/compare.md").read_text().partition("|")[0]
    assert cli(*flags, *approved(), "--allow-host", "localhost").json["refused"] == []
    assert [request.path for request in server.requests].count("/index") == 4  # two are the rehearsal's


def test_a_missing_submodule_comes_with_its_own_remedy(cli):
    repository = history(0)
    Path("repo/libs/gone").mkdir(parents=True)
    git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},libs/gone")
    git("commit", "-qm", "Add a library")
    commit({"app.py": "2"}, at=1)
    said = cli("compare", *both_models(), *repository).said
    assert "refused the submodule libs/gone" in said and "git submodule update --init" in said
    assert "--allow-host" not in said


def test_stale_settings_are_named_and_bot_file_brings_todays(cli, server, approved):
    repository = history(1)
    write("changes", "HEAD^")
    commit({".shopbot/rules": "today's"}, at=10**6)
    flags = (
        "compare",
        *both_models(f"cat .shopbot/rules >>{{here}}/seen; {bot()}"),
        *repository,
        "--changes",
        "changes",
    )
    assert "old commits: .shopbot" in cli(*flags).said and Path("seen").read_text() == ""
    ran = cli(*flags, "--bot-file", ".shopbot/**", *approved())
    assert ".shopbot" not in ran.out and Path("seen").read_text() == "today's" * 5
    assert "other --bot-file" in cli(*flags, "--bot-file", "x", "--resume", ran.json["run_dir"]).err


def test_a_bot_that_answers_from_its_own_cache_stops_the_run(cli, server, approved):
    cached = (
        f"kept={{here}}/$(cksum <{{diff}} | tr -d ' '); grep -qs leaks $kept || {bot()} >$kept; cat $kept"
    )
    ran = cli("compare", *both_models(cached), *golden(9), *approved(), "--concurrency", 1)
    assert (ran.code, ran.json["recommended"], len(server.billed)) == (3, None, 1)
    assert ran.json["variants"][1]["per_review"] is None and "a cache of its own" in ran.json["halted"]


@pytest.mark.parametrize("findings", [[LEAK | {"issue": PLACEHOLDER}], []])
def test_so_does_one_that_kept_the_rehearsals_made_up_answer(cli, server, approved, findings):
    finding = json.dumps(findings)
    cached = (
        f"if [ -e {{here}}/{{model}} ]; then echo '{finding}'; else touch {{here}}/{{model}}; {bot()}; fi"
    )
    ran = cli("compare", *both_models(cached), *golden(2), *approved())
    assert (ran.code, server.requests, "a cache of its own" in ran.json["halted"]) == (3, [], True)
    assert ran.json["changes"] == 0


def test_a_resume_stops_if_the_bot_was_edited_to_another_model(cli, server, approved):
    write("model", SMALL)
    flags = (
        "compare",
        bot(BIG),
        bot("$(cat {here}/model)"),
        *golden(4),
        *approved(),
        "--concurrency",
        1,
        "--last",
    )
    resume = "--resume", cli(*flags, 2).json["run_dir"]
    write("model", "claude-haiku-4-5")
    ran = cli(*flags, 4, *resume)
    assert (ran.code, ran.json["recommended"], f"no longer calls {SMALL}" in ran.json["halted"]) == (
        3,
        None,
        True,
    )
    write("model", SMALL)
    data = cli(*flags, 4, *resume).json
    assert (data["halted"], data["changes"], data["variants"][1]["models"]) == (None, 4, [SMALL])
