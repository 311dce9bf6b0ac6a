"""Whole runs that meet a provider's errors, a gateway or a full disk, with secrets about."""

import json
import os
import stat
from decimal import Decimal
from pathlib import Path

import pytest

from harness.commands.compare.costs import variant_cost
from harness.commands.compare.reviewers import Reviewer, VariantReview
from tests.commands.compare.conftest import BIG, LEAK, SMALL, bot, both_models, golden, history
from tests.standins.errors import Response, error
from tests.support import git, write


def written():
    return "".join(path.read_text() for path in Path("runs").rglob("*") if path.is_file())


def test_when_the_credit_runs_out_the_run_stops_and_a_resume_repairs_it(cli, server, approved):
    """The bot reports every error as a clean review."""
    spent = error("anthropic", 400, "Your credit balance is too low to access the Anthropic API.")
    server.faults = lambda index, _: spent if index >= 3 else None
    flags = "compare", *both_models(), *golden(4), *approved(), "--concurrency", 1
    ran = cli(*flags)
    assert (ran.code, len(server.requests), "credit balance" in ran.json["halted"]) == (3, 4, True)
    server.faults = ()
    data = cli(*flags, "--resume", ran.json["run_dir"]).json
    assert [(each["failures"], each["findings_per_change"]) for each in data["variants"]] == [(0, 2), (0, 1)]
    assert (data["changes"], len(server.billed), Decimal(data["spent"])) == (4, 8, server.bill)


def test_a_variant_that_another_model_answered_for_is_flagged_and_saves_nothing(cli, server, approved):
    server.serves = {SMALL: BIG}
    ran = cli("compare", *both_models(), *golden(1), *approved())
    assert Decimal(ran.json["variants"][1]["saving"]) == pytest.approx(0, abs=Decimal("0.00001"))
    opening = Path("runs/compare.md").read_text().partition("|")[0]
    assert f"{BIG} answered 1 of the 1 call to {SMALL}" in opening


def test_a_cap_that_a_gateways_charge_passes_is_reported(cli, server, approved):
    usage = {"input_tokens": 900, "output_tokens": 50, "cost": 3}
    server.faults = [Response(200, {"content": [{"text": "[]"}], "stop_reason": "end_turn", "usage": usage})]
    ran = cli("compare", *both_models(), *golden(2), *approved("2"), "--concurrency", 1)
    assert (ran.code, len(server.requests)) == (3, 1)
    assert ran.json["halted"].startswith("The cap of $2 was passed: the calls took $3.00.")


@pytest.mark.parametrize(("changes", "has_a_cost"), [(9, False), (10, True)])
def test_a_review_of_unknown_cost_is_left_out_only_if_that_is_a_tenth_at_most(changes, has_a_cost):
    reviews = {str(n): VariantReview([], Decimal(2) if n else None) for n in range(changes)}
    today, cheaper = (Reviewer(name, reviews, runs=True) for name in ("today", "cheaper"))
    assert variant_cost(cheaper, today, list(reviews)).per_review == (2 if has_a_cost else None)


def test_what_todays_failed_calls_may_have_cost_is_no_reason_to_switch(cli, server, approved):
    """Both run one model. Only today's bot meets an outage, once in each review, and tries again."""
    flags = *golden(4), *approved(), "--max-loss", 0.9
    failed = set()

    def first_try_of_today(_, request):
        text = json.dumps(request["messages"])
        is_first = "today" in text and text not in failed
        failed.add(text)
        return error("anthropic", 503, "Unavailable.") if is_first else None

    server.faults = first_try_of_today
    review = bot(BIG).replace("{diff}", "marked")
    command = f"(cat {{diff}}; echo {{who}}) >marked; {review} | grep leaks || {review}"
    data = cli("compare", "-L", "who", "today,equal", command, *flags).json
    variant = data["variants"][1]
    assert (variant["verdict"], float(variant["saving_share"]) > 0.2) == ("keeps", True)
    assert data["recommended"] == "today" and "what those cost is unknown" in data["decision"]


@pytest.mark.parametrize(("status", "calls", "outlook"), [(429, 4, "about"), (503, 8, "at least")])
def test_only_a_failed_call_that_may_be_billed_counts(cli, server, approved, status, calls, outlook):
    server.faults = lambda index, _: None if index % 2 else error("anthropic", status, "Try later.")
    retrying = f"{bot()} | grep leaks || {bot()}"
    ran = cli("compare", *both_models(retrying), *golden(4), *approved(), "--concurrency", 1)
    assert ran.json["variants"][0]["asked"][0]["calls"] == calls
    assert f"After 2 changes: the run should cost {outlook} $" in ran.err


def test_a_gateway_in_the_environment_must_be_named(cli, server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", server.origin)  # so that nothing leaves, even if the check is broken
    monkeypatch.setenv("ANTHROPIC_API_KEY", server.key)
    monkeypatch.setenv("ANTHROPIC_API_BASE", server.url)
    ran = cli("compare", *both_models(), *golden(1), "--approve-transmission", "--approve-cost", 1)
    assert (ran.code, "ANTHROPIC_API_BASE is set" in ran.err, server.requests) == (1, True, [])


def test_the_bot_gets_no_real_key_token_or_git_folder(cli, server, approved, monkeypatch):
    token, repository = f"ghs_{'T' * 36}", history(1)
    variables = {
        "SHOPBOT_LOGIN": server.key,
        "SHOPBOT_HEADERS": json.dumps({"x-api-key": server.key}),
        "GITHUB_TOKEN": token,
        "REMOTE": f"https://x-access-token:{token}@github.com/shop/app",
        "GIT_DIR": str(Path("repo/.git").resolve()),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    cli("compare", *both_models(f"env >>{{here}}/seen; {bot()}"), *repository, *approved())
    seen = Path("seen").read_text()
    assert "REMOTE=https://x-access-token:harness-dummy-key@" in seen and len(server.billed) == 3
    assert [secret for secret in (server.key, token, "GIT_DIR") if secret in seen] == []


@pytest.mark.parametrize("ignored", ["", ".claude"])
def test_a_real_key_in_the_bots_own_settings_becomes_the_relays(cli, server, approved, ignored):
    repository = history(1)
    write("repo/.gitignore", ignored)
    write("repo/.claude/key", server.key)
    command = f"cat .claude/key >>{{here}}/seen; ANTHROPIC_API_KEY=$(cat .claude/key) {bot()}"
    cli("compare", *both_models(command), *repository, *approved())
    assert (len(server.billed), server.key in Path("seen").read_text()) == (3, False)


@pytest.mark.parametrize(
    ("lines", "quoted"),
    [
        ("'Starting up' 'No token for these' operations", "No token for these operations"),
        ("'Starting up' 'The token is missing'", "The token is missing"),
    ],
)
def test_a_crash_is_quoted_with_the_line_that_its_last_word_wrapped_from(cli, lines, quoted):
    ran = cli("compare", f"printf '%s\\n' {lines} >&2; exit 1", bot(SMALL), *golden(1))
    assert f'It said: "{quoted}"' in ran.err


def test_no_secret_that_a_bot_prints_is_saved_or_shown(cli, server, approved, monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", 'a"b/R8YH3KCV')
    Path("key").write_text(server.key)
    server.script = lambda _: json.dumps([LEAK | {"issue": 'It logs a"b/R8YH3KCV.'}])
    crash = f'{bot(SMALL)} >/dev/null; cat {{here}}/key; echo "$TRACKER_TOKEN $ANTHROPIC_API_KEY" >&2; exit 9'
    ran = cli("compare", bot(BIG), crash, *golden(1), *approved())
    everything = ran.out + ran.err + written()
    assert [each for each in ("R8YH3KCV", server.key, "harness-") if each in everything] == []
    assert 'It said: "[secret] [secret]"' in ran.err
    assert not any(each in json.dumps(server.requests[-1].body) for each in ("R8YH3KCV", server.key))
    outputs = sorted(Path(ran.json["run_dir"]).glob("outputs/*/*"))
    assert json.loads(outputs[0].read_text())[0]["issue"] == "It logs [secret]."
    assert "[key]" in [path.read_text() for path in outputs]


def test_a_runs_folder_is_private_and_git_ignores_it(cli, server, approved):
    repository = history(1)
    folder = Path(
        cli("compare", *both_models(), *repository, *approved(), "--out", "repo/runs").json["run_dir"]
    )
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert folder.name.encode() not in git("status", "--porcelain", "--untracked-files=all")


def test_a_bot_that_meets_a_full_disk_elsewhere_stops_the_run(cli):
    ran = cli(
        "compare", *both_models("echo '{model} {diff}: No space left on device' >&2; exit 1"), *golden(1)
    )
    assert (ran.code, "ran out of disk space" in ran.err) == (1, True)


def test_a_full_temporary_folder_is_no_failure_of_the_bots(cli, server, approved, monkeypatch, scratch):
    def statvfs(path, real=os.statvfs):
        full = len(server.requests) == 2 and Path(path).is_relative_to(scratch)
        return os.statvfs_result((*real(path)[:4], 0, *real(path)[5:])) if full else real(path)

    flags = "compare", *both_models(), *golden(2), *approved(), "--concurrency", 1
    with monkeypatch.context() as patch:
        patch.setattr(os, "statvfs", statvfs)
        ran = cli(*flags)
    assert (ran.code, "is full. Make room, or set TMPDIR" in ran.json["halted"]) == (3, True)
    data = cli(*flags, "--resume", ran.json["run_dir"]).json
    assert (data["changes"], [each["failures"] for each in data["variants"]]) == (2, [0, 0])
