"""Token counts and prompt caches.

A prompt is rendered as one string in which every 4 characters are a token, so that a prefix of the
string is a prefix of the tokens. Entries expire by the stand-in's `clock`, if it has one.
"""

import bisect
import json
from collections import defaultdict
from dataclasses import dataclass

from tests.standins.turns import as_text

WIDTH = 4
ROLE_TOKENS = 3
CLAUDE_LOOK_BACK = 20
GEMINI_4_UNCACHED_TAIL = 2050
MINIMUMS = (
    (("claude-opus-4-5", "claude-opus-4-6", "claude-haiku-4-5"), 4096),
    (("claude-opus-4-7", "gemini-2-5"), 2048),
    (("claude-fable", "claude-opus-5-", "claude-sonnet-5-", "claude-haiku-5"), 512),
    (("gemini",), 4096),
    (("deepseek",), 0),
)
# Seconds, short and long. Where a range is documented, its low end.
LIFETIMES = {
    "claude": (300, 3600),
    "gpt-breakpoints": (1800, 43_200),
    "gpt-blocks": (300, 300),
    "gemini": (180, 180),
    "deepseek": (7200, 7200),
    "local": (86_400, 86_400),
}
SETTINGS = ("tool_choice", "parallel_tool_calls", "prompt_cache_key", "user_id", "speed")
GENERATION = ("output_config", "thinking", "reasoning", "reasoning_effort", "text", "verbosity")


@dataclass(frozen=True)
class Tokens:
    prompt: int
    read: int = 0
    short_write: int = 0
    long_write: int = 0

    @property
    def write(self):
        return self.short_write + self.long_write

    @property
    def fresh(self):
        # OpenRouter reports a Gemini write as a read too.
        overlap = self.read + self.write > self.prompt
        return self.prompt - self.read - (0 if overlap else self.write)


class Prompt:
    def __init__(self, call):
        self.rendered = ""
        self.part_ends, self.message_ends = [], []
        self.markers = {}  # position -> whether it asks for the long lifetime
        options = call.body.get("prompt_cache_options", {})
        for tool in call.tools.values():
            if not tool.get("defer_loading"):
                self.append(as_text(tool))
                self.part_ends.append(self.length)
                self.mark(call, tool.get("cache_control"), options)
        for message in call.messages:
            self.append(message["role"].ljust(ROLE_TOKENS * WIDTH))
            for part in message["content"]:
                self.append(part["text"])
                self.part_ends.append(self.length)
                self.mark(call, part.get("cache_control") or part.get("prompt_cache_breakpoint"), options)
            self.message_ends.append(self.length)
            self.mark(call, message.get("copilot_cache_control"), options)
        if call.family == "gpt-breakpoints" and options.get("mode") != "explicit":
            self.mark(call, {"mode": "implicit"}, options)
        self.mark(call, call.body.get("cache_control"), options)
        self.append("assistant".ljust(ROLE_TOKENS * WIDTH))

    @property
    def length(self):
        return len(self.rendered) // WIDTH

    def append(self, text):
        self.rendered += text + "\0" * (-len(text) % WIDTH)

    def mark(self, call, marker, options):
        if marker:
            # A gateway translates a marker for another maker's model, but not its lifetime.
            long = "1h" if call.family == "claude" else "12h"
            self.markers.setdefault(self.length, marker.get("ttl", options.get("ttl")) == long)

    def prefix(self, tokens):
        return self.rendered[: tokens * WIDTH]

    def shared_with(self, other):
        return bisect.bisect(
            range(1, self.length + 1), False, key=lambda n: not other.startswith(self.prefix(n))
        )


class Cache:
    """Not thread-safe: the server holds its lock around every use."""

    def __init__(self, options):
        self.options = options
        self.entries = defaultdict(dict)  # for each identity, each entry's [last use, lifetime]
        self.upstreams = {}
        self.hits = 0

    def upstream(self, call, index):
        if call.provider != "openrouter":
            return None
        if order := call.body.get("provider", {}).get("order"):
            return order[0]
        body = call.body
        session = body.get("session_id") or call.headers.get("x-session-id") or body.get("prompt_cache_key")
        return self.upstreams.setdefault(session or index, f"Upstream {len(self.upstreams) + 1}")

    def look_up(self, call, upstream):
        """Return the call's tokens, and a function that makes what it wrote readable."""
        prompt = Prompt(call)
        # llama.cpp enforces a schema while sampling and keeps it out of the prompt.
        fields = SETTINGS if call.family == "local" else (*SETTINGS, *GENERATION, "response_format")
        settings = {name: call.body.get(name) for name in fields}
        if thinking := settings.get("thinking"):  # how thinking is shown is no part of the prompt
            settings["thinking"] = thinking | {"display": None}
        identity = json.dumps([upstream, call.model_id, settings])
        now = self.options.clock()
        stored = self.entries[identity]
        for entry in [entry for entry, (used, lifetime) in stored.items() if now - used > lifetime]:
            del stored[entry]
        keyless = (
            call.provider == "copilot" and call.api == "responses" and "prompt_cache_key" not in call.body
        )
        if not self.options.caching or keyless or call.body.get("cache_prompt") is False:
            tokens, written = Tokens(prompt.length), {}
        elif call.family in ("claude", "gpt-breakpoints") or (call.family == "gemini" and prompt.markers):
            tokens, written = self.at_breakpoints(call, prompt, stored, now)
        else:
            tokens, written = self.by_prefix(call, prompt, stored), {prompt.rendered: False}

        def store():
            for entry, long in written.items():
                stored[entry] = [now, stored[entry][1] if entry in stored else self.lifetime(call, long)]

        return tokens, store

    def at_breakpoints(self, call, prompt, stored, now):
        markers = [end for end in prompt.markers if end >= self.minimum(call)]
        markers = markers[-1:] if call.family == "gemini" else markers
        candidates = list(markers)
        if call.family == "claude":
            for marker in markers:
                candidates += [end for end in prompt.part_ends if end <= marker][-CLAUDE_LOOK_BACK:]
        elif call.body.get("prompt_cache_options", {}).get("mode") != "explicit":
            candidates += prompt.message_ends
        read = self.unless_missed(max((end for end in candidates if prompt.prefix(end) in stored), default=0))
        if read:
            stored[prompt.prefix(read)][0] = now
        long_end = max([read, *(end for end in markers if prompt.markers[end])])
        end = max([read, *markers])
        reported_read = end if call.family == "gemini" else read
        tokens = Tokens(prompt.length, reported_read, end - long_end, long_end - read)
        return tokens, {prompt.prefix(marker): prompt.markers[marker] for marker in markers[-4:]}

    def by_prefix(self, call, prompt, stored):
        shared = sorted((prompt.shared_with(entry) for entry in stored), reverse=True)
        if call.family == "deepseek":
            # Only a whole earlier request, or a prefix that two of them had, has become a unit.
            shared = shared[1:] + [
                len(entry) // WIDTH for entry in stored if prompt.rendered.startswith(entry)
            ]
        read = max(shared, default=0)
        if read < self.minimum(call):
            return Tokens(prompt.length)
        tail = GEMINI_4_UNCACHED_TAIL if call.model.startswith("gemini-4") else 1
        read = max(0, min(read, prompt.length - tail))
        return Tokens(prompt.length, self.unless_missed(read - read % self.block(call)))

    def unless_missed(self, read):
        self.hits += bool(read)
        return 0 if self.options.miss_every and self.hits % self.options.miss_every == 0 else read

    def minimum(self, call):
        if self.options.minimum is not None:
            return self.options.minimum
        if call.family == "local":
            return 0
        return next(
            (size for names, size in MINIMUMS if call.model.replace(".", "-").startswith(names)), 1024
        )

    def lifetime(self, call, long):
        if call.family == "gpt-blocks" and call.gpt_version >= (5, 2):
            return 1800  # the default retention is 24h, which typically lasts 30 minutes
        return LIFETIMES[call.family][long]

    def block(self, call):
        if call.family == "gpt-blocks" and call.gpt_version == (5, 5):
            return self.options.block or 2048
        return self.options.block or (128 if call.family in ("gpt-blocks", "deepseek") else 1)
