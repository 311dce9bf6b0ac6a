"""Which role of a log a finding means, by the name that it gives or by the opening of a posted comment."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache

from harness.quality.severity import is_only_a_rating
from harness.spend.chains import Conversation

NameKey = tuple[str, ...]

_WORD = re.compile(r"[^\W_]+")
# These say that something is an agent, and not which one.
_FILLER = frozenset(("agent", "subagent", "review", "reviewer", "specialist"))
# Brackets, emphasis, a tag, a heading's mark, a colon, a bar, a dot or a dash.
_AROUND_A_LABEL = re.compile(r"[\[\]()*#:|\n\u00b7\u2022\u2013\u2014]|<[^<>]*>|(?<!\w)_|_(?!\w)| - ")
_BETWEEN_NAMES = re.compile(r"[,/+&]| and ")
_LONGEST_LABEL = 100  # characters; more is a sentence
_INSIDE_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z])")
_GUARDS = re.compile(
    r"secur|vuln|auth(?!or(?!i[sz]))|owasp|exploit|secret|crypto|inject|threat|pentest"
    r"|(?:\b|app|info)sec\b|\b(?:cve|sast|xss|csrf)\b"
)
_LEADS = re.compile(r"\b(?:lead|leader|main|judge|merger?)\b|verif|validator|orchestrat|coordinator|aggregat")
# Such a sub-agent names the role whose work it checks, as in `Verify security findings`.
_CHECKS_ANOTHER = re.compile(
    r"\b(?:verifier|validator)\b|\b(?:verify|validate|confirm|merge|judge)\b.*\b(?:finding|issue|comment)s?\b",
    re.IGNORECASE,
)


@lru_cache(maxsize=10_000)
def key_of(name: str) -> NameKey:
    """The same for `API contract review`, `api-contract` and a plugin's `toolkit:api_contract-reviewer`."""
    words = _WORD.findall(name.rpartition(":")[2].casefold()) or [name]
    return tuple([word for word in words if word not in _FILLER] or words)


def is_for_security(role: str) -> bool:
    return bool(_GUARDS.search(_in_words(role)))


@lru_cache(maxsize=10_000)
def leads_or_verifies(role: str) -> bool:
    return bool(_LEADS.search(_in_words(role)))


def _in_words(role: str) -> str:
    return " ".join(key_of(_INSIDE_CAMEL_CASE.sub(" ", role).replace(":", " ")))


def labels_in(opening: str) -> list[list[str]]:
    """The names in each part of a comment's opening that stands apart, as `[security, tests]` does."""
    parts = [part for part in _AROUND_A_LABEL.split(opening) if 0 < len(part) <= _LONGEST_LABEL]
    return [[name.strip().lower() for name in _BETWEEN_NAMES.split(part) if name.strip()] for part in parts]


def roles_in(opening: str, known: Collection[NameKey]) -> tuple[str, ...]:
    """Only a label of nothing but roles and ratings counts, so `Missing tests` does not name `tests`."""
    roles = []
    for names in labels_in(opening):
        if all(key_of(name) in known or is_only_a_rating(name) for name in names):
            roles += [name for name in names if key_of(name) in known]
    return tuple(dict.fromkeys(roles))


def name_generic_agents(conversations: Sequence[Conversation], roles: Iterable[str]) -> dict[str, str]:
    """Give each generic sub-agent the one of `roles` that stands in its description.

    Returns the role that each such description became.
    """
    described = [conversation for conversation in conversations if conversation.is_described]
    if not described:
        return {}
    typed = {conversation.role for conversation in conversations if not conversation.is_described}
    spellings = {key_of(role): role for role in roles if not is_only_a_rating(role)}
    spellings |= {key_of(role): role for role in typed if role and key_of(role) in spellings}
    renamed = {}
    for description in {conversation.role or "" for conversation in described}:
        if key := _only_name_in(description, spellings):
            renamed[description] = spellings[key]
    for conversation in described:
        conversation.role = renamed.get(conversation.role or "", conversation.role)
    return renamed


def _only_name_in(description: str, known: Collection[NameKey]) -> NameKey | None:
    """`api contract` wins over `api`. A description with two roles side by side is neither's."""
    if _CHECKS_ANOTHER.search(description):
        known = [key for key in known if leads_or_verifies(" ".join(key))]
    words = key_of(description.replace(":", " "))
    found = _phrases(words) & set(known)
    longest = max(found, key=len, default=None)
    return longest if longest and found <= _phrases(longest) else None


def _phrases(words: NameKey) -> set[NameKey]:
    return {words[start:end] for end in range(len(words) + 1) for start in range(end)}
