"""Losses that a well-known bot causes by how it is built, which its user cannot change.

Such a bot decides its tools, its cache key, where its breakpoints go, and what it adds to the user's prompt.
The user decides the model, the effort, when conversations start, whether caching is on, and what the prompt
says.
"""

import re

from harness.cache import prefix
from harness.commands.check.overlap import Overlap
from harness.commands.check.problems import Problem
from harness.known_bots.claude_code import is_billing_block
from harness.known_bots.find import bot_behind
from harness.known_bots.record import KnownBot

_LITTLE = 0.05  # of a prompt


def bot_to_blame(problem: Problem, overlap: Overlap) -> KnownBot | None:
    bot = bot_behind(overlap.request.sent)
    if bot is None or bot != bot_behind(overlap.earlier.sent):
        return None
    return bot if _is_built_in(problem, overlap, bot) else None


def _is_built_in(problem: Problem, overlap: Overlap, bot: KnownBot) -> bool:
    request = overlap.request
    if request.parent:  # each of them caches its history, unless that is switched off
        return problem.cause == "past_look_back"
    if "key" in overlap.changed_settings and not overlap.across_models:  # so no other fix would save anything
        return True
    if problem.looks_like in prefix.ACCIDENTS:
        return False
    match problem.cause:
        case "marker_missing":  # caching is on, or a breakpoint would have nothing to store
            return bool(request.stored and overlap.earlier.stored) or overlap.alike < request.rules.minimum
        case "prefix_differs":
            avoidable = is_billing_block(request.sent.parts[overlap.fork.part])  # a variable switches it off
            return not avoidable and _users_tokens(overlap, bot) < _LITTLE * request.tokens
    return problem.cause in bot.own_losses


def _users_tokens(overlap: Overlap, bot: KnownBot) -> float:
    """Of the shared text after the difference, how much the user wrote and could move."""
    parts = overlap.request.sent.parts[overlap.fork.part :]
    # A system prompt that differs is the user's, unless its tools differ too, as a built-in agent's do.
    own_system = "tools" not in overlap.changed_settings
    return sum(
        tokens * _users_share(part.text, bot)
        for place, (part, tokens) in enumerate(zip(parts, overlap.stranded_by_part, strict=False))
        if part.speaker == "user" or (place == 0 and own_system)
    )


def _users_share(text: str, bot: KnownBot) -> float:
    if re.match(bot.own_text, text):
        return 0
    if bot.own_ending and bot.own_ending in text:
        return text.index(bot.own_ending) / len(text)
    return 1
