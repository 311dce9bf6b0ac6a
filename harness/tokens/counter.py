"""Choosing the counter for a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec

from harness.core.errors import HarnessError, suggestion
from harness.prices.facts import Model

_OPENAI = ("o200k_base", "cl100k_base")
# The estimate's median error against ctok, on text that it was not fitted to: see docs/accuracy.md.
_CLAUDE = {
    "claude-3.0": "2% off on code and 4% on prose",
    "claude-4.7": "3% off on code and 8% on prose",
    "claude-4.8": "3% off on code and 8% on prose",
}
_CHECKED_CLAUDE = "claude-3.0"
_EXACT_MARGIN, _FAMILY_MARGIN, _ESTIMATE_MARGIN = 1.05, 1.15, 1.5
_ESTIMATE_OVERCOUNT = 1.32


@dataclass(frozen=True, slots=True)
class Counter:
    weigh: Callable[[Sequence[str]], Sequence[float]]  # an estimate is left unrounded, so that parts add up
    label: str  # how it counts, for reports
    margin: float  # a count times this is safe to reserve money on
    overcount: float = 1  # the most by which it has been seen to count high
    lead_tokens: int = 3  # framing before a prompt's first text
    message_tokens: int = 4  # framing between two messages
    tail_tokens: int = 4  # framing after the last text

    def many(self, texts: Sequence[str]) -> list[int]:
        """Each text's tokens, without message framing."""
        return list(map(round, self.weigh(texts)))

    def count(self, text: str) -> int:
        return self.many([text])[0]

    def inner(self, text: str) -> int:
        """Text that more text follows. Claude's frame would swallow a last newline."""
        followed, follower = self.many([text + "a", "a"])
        return followed - follower

    def request(self, messages: Sequence[str]) -> int:
        framing = self.lead_tokens + self.message_tokens * (len(messages) - 1) + self.tail_tokens
        return sum(self.many(messages)) + framing


def counter_for(model: Model) -> Counter:
    tokenizer = model.tokenizer
    if tokenizer is None:
        from tiktoken.model import encoding_name_for_model

        try:
            tokenizer = encoding_name_for_model(model.name)
        except KeyError:
            tokenizer = "estimate"
        tokenizer = tokenizer if tokenizer in _OPENAI else "estimate"
    known = (*_OPENAI, *_CLAUDE, "estimate")
    if tokenizer not in known:
        raise HarnessError(
            f"The price book gives {model.name!r} the unknown tokenizer {tokenizer!r}."
            f"{suggestion(tokenizer, known)} Choose from: {', '.join(known)}."
        )
    return _counter(tokenizer, model.token_factor)


@cache
def _counter(tokenizer: str, factor: float) -> Counter:
    if tokenizer in _OPENAI:
        return Counter(
            partial(_weigh_openai, tokenizer, 1), f"counted exactly with {tokenizer}", _EXACT_MARGIN
        )
    if tokenizer == "estimate":
        scaled = "" if factor == 1 else f" times {factor:g}"
        label = f"estimated with the o200k_base tokenizer{scaled}, and the error is not measured"
        return Counter(partial(_weigh_openai, _OPENAI[0], factor), label, _ESTIMATE_MARGIN)
    family = tokenizer.removeprefix("claude-")
    claude = partial(Counter, lead_tokens=2, message_tokens=0, tail_tokens=6)
    if find_spec("ctok") is None:
        from harness.tokens.estimate import estimate_claude

        label = f"estimated, typically {_CLAUDE[tokenizer]} (Python 3.12 counts Claude's tokens with ctok)"
        return claude(partial(estimate_claude, family), label, _ESTIMATE_MARGIN, _ESTIMATE_OVERCOUNT)
    from harness.tokens.claude import ClaudeCounter

    if tokenizer == _CHECKED_CLAUDE:
        label = f"counted with ctok family {family}, which matches a recorded run exactly"
        return claude(ClaudeCounter(family), label, _EXACT_MARGIN)
    label = f"estimated, since few recordings confirm our counter for this model (ctok {family})"
    return claude(ClaudeCounter(family), label, _FAMILY_MARGIN)


def _weigh_openai(encoding: str, factor: float, texts: Sequence[str]) -> list[float]:
    import toktok

    return [count * factor for count in toktok.batch_count(texts, encoding)]
