"""A well-known bot whose own settings would send it round harness is not started."""

import json
from pathlib import Path

import pytest

from harness.core.errors import HarnessError
from harness.known_bots.find import bot_behind, require_no_detour
from harness.known_bots.record import Surroundings
from harness.wire.sent import read_request
from tests.support import write

CLAUDE = "claude -p hi"
CODEX = 'codex exec -c openai_base_url="$OPENAI_BASE_URL" review'


def env(**variables):
    return json.dumps({"env": variables})


def refusal(command, files=(), variables=(), serves_clouds=False):
    for name, text in dict(files).items():
        write(name, text)
    around = Surroundings(command, {"HOME": str(Path("me").resolve()), **dict(variables)}, Path("repo"))
    try:
        require_no_detour(around, serves_clouds=serves_clouds)
    except HarnessError as error:
        return str(error)
    return None


@pytest.mark.parametrize(
    ("command", "files", "named"),
    [
        (CLAUDE, {"me/.claude/settings.json": env(NO_PROXY="*")}, "NO_PROXY in env in"),
        (CLAUDE, {"repo/.claude/settings.json": env(ANTHROPIC_BASE_URL="http://gw")}, "ANTHROPIC_BASE_URL"),
        (CLAUDE, {"repo/.claude/settings.local.json": env(CLAUDE_CODE_USE_BEDROCK="1")}, "USE_BEDROCK"),
        (f"{CLAUDE} --settings '{env(HTTPS_PROXY='')}'", {}, "HTTPS_PROXY in env in --settings"),
        (f"ANTHROPIC_BASE_URL=http://gw {CLAUDE}", {}, "ANTHROPIC_BASE_URL in the command"),
        ("sh run.sh", {"run.sh": CLAUDE, "me/.claude.json": env(no_proxy="gw")}, "no_proxy"),
        (CODEX, {"me/.codex/config.toml": 'model_provider = "azure"'}, "model_provider in"),
        (CODEX, {"me/.codex/.env": "NO_PROXY=gw"}, "NO_PROXY in"),
        ("codex exec", {"me/.codex/config.toml": 'openai_base_url = "http://gw"'}, "openai_base_url in"),
        (
            "gemini -p hi",
            {"me/.gemini/settings.json": '{"security": {"auth": {"selectedType": "oauth-personal"}}}'},
            "security.auth.selectedType",
        ),
        (
            "opencode run -m openai/gpt-5.4",
            {"repo/opencode.jsonc": '// ours\n{provider: {openai: {options: {baseURL: "http://gw"}}}}'},
            "provider.openai.options.baseURL",
        ),
        (
            "opencode run",
            {"repo/opencode.json": '{"provider": {"openai": {"options": {"baseURL": "http://gw"}}}}'},
            "provider.openai.options.baseURL",
        ),
        (f"CLAUDE_CONFIG_DIR=~/ci {CLAUDE}", {"me/ci/settings.json": env(NO_PROXY="*")}, "NO_PROXY"),
        (f'CODEX_HOME="$HOME/ci" {CODEX}', {"me/ci/.env": "NO_PROXY=gw"}, "NO_PROXY"),
        ("pr-agent review", {"repo/.pr_agent.toml": '[openai]\napi_base = "http://gw"'}, "openai.api_base"),
    ],
)
def test_the_setting_is_named(command, files, named):
    assert named in refusal(command, files)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        (CLAUDE, {"me/.claude/settings.json": env(CLAUDE_CODE_USE_BEDROCK="0", EDITOR="vi")}),
        (f"{CLAUDE} --setting-sources project", {"me/.claude/settings.json": env(NO_PROXY="*")}),
        ("python bot.py --model claude-opus-5-6", {"me/.claude/settings.json": env(NO_PROXY="*")}),
        (CODEX, {"me/.codex/config.toml": 'openai_base_url = "http://gw"'}),
        (r'codex exec -c openai_base_url="\"$OPENAI_BASE_URL\"" review', {}),
        (CLAUDE, {"me/.claude/settings.json": "{broken"}),
    ],
)
def test_a_setting_that_does_not_apply_stops_nothing(command, files):
    assert refusal(command, files) is None


def test_a_cloud_is_a_detour_only_where_harness_cannot_serve_it():
    bedrock = {"CLAUDE_CODE_USE_BEDROCK": "1"}
    assert "compare saved findings" in refusal(CLAUDE, variables=bedrock)
    assert refusal(CLAUDE, variables=bedrock, serves_clouds=True) is None


def test_capture_does_not_start_it(cli):
    write(".claude/settings.json", env(NO_PROXY="*"))
    ran = cli("capture", "r.jsonl", "--", "sh", "-c", "touch started; claude -p hi")
    assert (ran.code, "NO_PROXY" in ran.said, Path("started").exists()) == (1, True, False)


def test_a_bot_is_not_told_by_its_prompts_opening_words():
    body = {
        "system": "You are Claude Code, Anthropic's official CLI.",
        "messages": [{"role": "user", "content": "a"}],
    }
    assert bot_behind(read_request(body, 1)) is None
    own = {"metadata": {"user_id": '{"device_id": "1", "account_uuid": ""}'}}
    assert bot_behind(read_request(body | own, 1)).name == "Claude Code"
