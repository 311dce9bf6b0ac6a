"""One view of a request, whichever of the four APIs carried it."""

import copy
import re
from dataclasses import dataclass, replace
from functools import cached_property

from tests.standins.turns import tools_of, turns_of

CAP_FIELDS = ("max_completion_tokens", "max_output_tokens", "max_tokens")
CONTROLS = {
    "cache_control",
    "cache_prompt",
    "copilot_cache_control",
    "prompt_cache_breakpoint",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "session_id",
}
BILLING_BLOCK = "x-anthropic-billing-header:"


@dataclass(frozen=True)
class Call:
    provider: str
    api: str  # messages, chat, responses or gemini
    headers: dict
    body: dict
    path: str = ""

    @property
    def model_id(self):
        """As it was sent, with any maker's prefix."""
        return re.search(r"models/([^:]+)", self.path)[1] if self.api == "gemini" else self.body["model"]

    @property
    def model(self):
        return self.model_id.rpartition("/")[2]

    @property
    def streamed(self):
        return ":streamGenerateContent" in self.path or self.body.get("stream") is True

    @property
    def gpt_version(self):
        found = re.match(r"gpt-(\d+)(?:\.(\d+))?", self.model)
        return (int(found[1]), int(found[2] or 0)) if found else (0, 0)

    @property
    def family(self):
        """Whose cache rules apply: a gateway follows the model's maker."""
        if self.provider in ("gemini", "deepseek", "local"):
            return self.provider
        if self.provider == "anthropic" or self.model.startswith("claude"):
            return "claude"
        if self.model.startswith(("gemini", "deepseek")):
            return self.model.partition("-")[0]
        return "gpt-breakpoints" if self.gpt_version >= (5, 6) else "gpt-blocks"

    @property
    def cap(self):
        if self.body.get("prompt_cache_options", {}).get("prewarm"):
            return 0
        if self.api == "gemini":
            return self.body.get("generationConfig", {}).get("maxOutputTokens")
        return next((self.body[field] for field in CAP_FIELDS if field in self.body), None)

    @property
    def effort(self):
        holder = self.body.get("output_config") or self.body.get("reasoning") or {}
        level = self.body.get("generationConfig", {}).get("thinkingConfig", {}).get("thinkingLevel", "")
        return holder.get("effort") or self.body.get("reasoning_effort") or level.lower() or None

    @property
    def format(self):
        holder = self.body.get("output_config") or self.body.get("text") or {}
        found = holder.get("format") or self.body.get("response_format") or {}
        return found | found.get("json_schema", {})

    @cached_property
    def tools(self):
        """Each tool's definition, by its name."""
        return tools_of(self.body)

    @cached_property
    def messages(self):
        """Every turn, the system text first, each with its content as a list of parts that have a `text`."""
        turns = turns_of(self.body)
        if self.provider == "anthropic" and turns and turns[0]["role"] == "system":
            # Anthropic's own endpoint takes Claude Code's billing block out before it caches or counts.
            kept = [part for part in turns[0]["content"] if not part["text"].startswith(BILLING_BLOCK)]
            turns[0] = turns[0] | {"content": kept}
        return turns

    @property
    def parts(self):
        return [part for message in self.messages for part in message["content"]]

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.parts)

    @property
    def tool_results(self):
        """What the tools have answered so far, oldest first."""
        return [part["text"] for part in self.parts if part.get("type") == "tool_result"]

    def on_model(self, model):
        """As a gateway passes it on."""
        if self.api == "gemini":
            return replace(self, path=self.path.replace(self.model, model))
        return replace(self, body=self.body | {"model": model})

    def without_controls(self):
        headers = {name: value for name, value in self.headers.items() if name != "x-session-id"}
        body = copy.deepcopy(self.body)
        for node in objects_in(body):
            for name in CONTROLS:
                node.pop(name, None)
        return replace(self, headers=headers, body=body)


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
