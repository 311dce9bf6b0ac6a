"""One view of a request, whichever of the three APIs carried it."""

import copy
import re
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Call:
    provider: str
    api: str
    headers: dict
    body: dict

    @property
    def model(self):
        return self.body["model"].rpartition("/")[2]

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
        return next((self.body[field] for field in CAP_FIELDS if field in self.body), None)

    @property
    def format(self):
        holder = self.body.get("output_config") or self.body.get("text") or {}
        found = holder.get("format") or self.body.get("response_format") or {}
        return found | found.get("json_schema", {})

    @property
    def messages(self):
        """Every turn, the system text first, each with its content as a list of parts."""
        turns = self.body.get("messages") or self.body.get("input") or []
        if isinstance(turns, str):
            turns = [{"role": "user", "content": turns}]
        if system := self.body.get("system") or self.body.get("instructions"):
            turns = [{"role": "system", "content": system}, *turns]
        return [
            turn | {"content": [{"text": turn["content"]}]} if isinstance(turn["content"], str) else turn
            for turn in turns
        ]

    @property
    def parts(self):
        return [part for message in self.messages for part in message["content"]]

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.parts)

    def without_controls(self):
        headers = {name: value for name, value in self.headers.items() if name != "x-session-id"}
        body = copy.deepcopy(self.body)
        for node in objects_in(body):
            for name in CONTROLS:
                node.pop(name, None)
        return Call(self.provider, self.api, headers, body)


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)
