"""The well-known review bots: how to tell each, and what it needs in order to run against our server."""

import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from harness.relay.schema_example import PLACEHOLDER
from harness.wire.parts import Part
from harness.wire.sent import ParsedRequest

_BILLING_BLOCK = "x-anthropic-billing-header:"
_OPENING = 200  # the characters of a system prompt in which a bot names itself


class KnownBot(NamedTuple):
    name: str
    program: str
    introduction: str  # a pattern for the start of its system prompts
    setup: str  # what to do when it sends no request
    side_hosts: tuple[str, ...]  # which it tries for other things than a model's answer, and can do without
    telltale: str | None = None  # a host by which it shows itself when a script starts it
    own_text: str = r"\s*<"  # a pattern for the start of a user message that the bot wrote itself
    review: Callable[[str], str] | None = None  # a reply that it can parse, with a finding in this file


def _pr_agent_reply(path: str) -> str:
    """With what `review`, `describe` and `improve` each look for. JSON is YAML too."""
    issue = {"relevant_file": path, "issue_header": "Possible Bug", "issue_content": PLACEHOLDER}
    review = {"key_issues_to_review": [issue | {"start_line": 1, "end_line": 1}], "security_concerns": "No"}
    description = {"type": ["Other"], "title": PLACEHOLDER, "description": PLACEHOLDER, "pr_files": []}
    suggestion = {
        **dict.fromkeys(("existing_code", "suggestion_content", "one_sentence_summary", "why"), PLACEHOLDER),
        **dict.fromkeys(("relevant_lines_start", "relevant_lines_end", "suggestion_score"), 9),
        "relevant_file": path,
        "improved_code": "pass",
        "label": "possible issue",
    }
    return json.dumps({"review": review, **description, "code_suggestions": [suggestion]})


CLAUDE_CODE = KnownBot(
    name="Claude Code",
    program="claude",
    introduction=r"You are (Claude Code, Anthropic's|a Claude agent, built on Anthropic's Claude Agent SDK)",
    setup="Claude Code needs -p, and no ANTHROPIC_BASE_URL under env in its settings.json, which beats ours.",
    side_hosts=("api.anthropic.com",),
    own_text=r"\s*<|Review target:",
)
CODEX = KnownBot(
    name="Codex",
    program="codex",
    introduction=r"# Review guidelines:\s+You are acting as a reviewer|You are Codex\b",
    setup=(
        "Codex ignores OPENAI_BASE_URL, so pass it on through a shell:"
        " sh -c 'codex exec -c openai_base_url=\"$OPENAI_BASE_URL\" ...'"
    ),
    side_hosts=("chatgpt.com", "github.com", "api.github.com"),
    telltale="chatgpt.com",
)
PR_AGENT = KnownBot(
    name="PR-Agent",
    program="pr-agent",
    introduction=r"You are (PR-Reviewer\b|an AI language model specialized in reviewing and evaluating)",
    setup=(
        "PR-Agent, like any bot that counts tokens with tiktoken, needs TIKTOKEN_CACHE_DIR. Set it to the"
        " folder litellm/litellm_core_utils/tokenizers among the bot's packages. PR-Agent also sends nothing"
        " for a change that has no source file."
    ),
    side_hosts=(),
    telltale="openaipublic.blob.core.windows.net",
    own_text="",
    review=_pr_agent_reply,
)
GEMINI_CLI = KnownBot(
    name="Gemini CLI",
    program="gemini",
    introduction=r"You are Gemini CLI\b",
    setup=(
        'Gemini CLI needs --skip-trust, and {"security": {"auth": {"selectedType": "gemini-api-key"}}} in'
        " ~/.gemini/settings.json."
    ),
    side_hosts=("play.googleapis.com",),
)
OPENCODE = KnownBot(
    name="OpenCode",
    program="opencode",
    introduction=r"You are [\w ]{0,30}(?i:OpenCode)\b|You are a title generator\. You output ONLY",
    setup=(
        "OpenCode needs -m anthropic/MODEL or -m openai/MODEL. For any other provider, set its"
        ' options.baseURL in opencode.json, such as to "{env:GOOGLE_GEMINI_BASE_URL}/v1beta", and its'
        " options.apiKey."
    ),
    side_hosts=("registry.npmjs.org", "models.opencode.ai"),
    telltale="models.opencode.ai",
    own_text=r"\s*<|You are a code reviewer\. Your job is",
)
KNOWN_BOTS = (CLAUDE_CODE, CODEX, PR_AGENT, GEMINI_CLI, OPENCODE)


def bot_behind(sent: ParsedRequest) -> KnownBot | None:
    openings = [part.text[:_OPENING].lstrip() for part in sent.parts[:2] if part.speaker == "system"]
    return next((bot for bot in KNOWN_BOTS for text in openings if re.match(bot.introduction, text)), None)


def bots_in(command: Sequence[str], refused_hosts: Collection[str] = ()) -> list[KnownBot]:
    """Those that a command names, inside a shell's line too, or that a host which it tried gives away."""
    line = " ".join(command).replace("pr_agent.cli", PR_AGENT.program)
    return [
        bot
        for bot in KNOWN_BOTS
        if bot.telltale in refused_hosts or re.search(rf"(^|[\s/;&|(]){bot.program}(@\S+)?(\s|$)", line)
    ]


def is_billing_block(part: Part) -> bool:
    """Claude Code opens its system prompt with one, which differs from conversation to conversation."""
    return part.speaker == "system" and part.text.startswith(_BILLING_BLOCK)
