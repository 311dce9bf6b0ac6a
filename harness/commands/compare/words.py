"""Phrases that a run's screen and its report share."""

import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from harness.commands.compare.reviewers import Asked
from harness.core.money import dollars
from harness.quality.findings import BotFinding
from harness.quality.severity import is_only_a_rating
from harness.support.text import shorten

SUBMODULE = "the submodule"  # before its path, among what a bot was refused

_FINDING_CHARACTERS = 160
_MOST_NAMED = 6
# Where a text may give its severity: at its start, or in brackets after its title.
_TAGS = (re.compile(r"\A\W*(\w+)\W*?(?:[:|\]\u2014-]|\s\s)"), re.compile(r" \((\w+)\)$", re.MULTILINE))


def about(amount: Decimal) -> str:
    return dollars(amount, places=0 if abs(amount) >= 10 else None)


def asked_text(asked: Iterable[Asked]) -> str:
    return ", ".join(f"{each.model}{_effort_text(each.effort)}" for each in asked)


def _effort_text(effort: str | None) -> str:
    if effort is None:
        return ""
    return f" ({effort})" if " " in effort else f" ({effort} effort)"


def named(things: Sequence[str]) -> str:
    """The first few of them."""
    listed = ", ".join(things[:_MOST_NAMED])
    return f"{listed} and {len(things) - _MOST_NAMED:,} more" if things[_MOST_NAMED:] else listed


def refused_text(refused: Sequence[str]) -> str | None:
    if not refused:
        return None
    sentences = [f"The bot was refused {named(refused)}, so it may review otherwise than it does in your CI."]
    if not all(each.startswith(SUBMODULE) for each in refused):
        sentences.append("--allow-host lets it reach a host.")
    if any(each.startswith(SUBMODULE) for each in refused):
        sentences.append("To give it a submodule, run `git submodule update --init --recursive`.")
    return " ".join(sentences)


def stale_text(files: Sequence[str]) -> str | None:
    if not files:
        return None
    return (
        f"These have changed since the old commits: {named(files)}. If the bot reads its settings there,"
        " give it today's with --bot-file."
    )


def finding_line(finding: BotFinding, change: str | None = None) -> str:
    """Its severity, its words and its place, each once, though its text may have them all."""
    words = _own_words(finding)
    if len(words) > _FINDING_CHARACTERS:
        start = words[:_FINDING_CHARACTERS]
        words = f"{start.rpartition(' ')[0] or start}..."
    if finding.severity:
        words = f"{shorten(finding.severity, 20).capitalize()}: {words}"
    where = [*finding.roles, finding.place, change and f"change {change}"]
    return f"{words} ({', '.join(filter(None, where))})".removesuffix("()").strip()


def _own_words(finding: BotFinding) -> str:
    text = re.sub(r"`+|\*\*", "", finding.text[:2000])
    if finding.file:
        place = rf"(?:\s[-\u2014]\s)?(?:File: )?{re.escape(finding.file)}:\d+(?:-\d+)?"
        text = re.sub(place, "", text, count=1)
    roles = "|".join(map(re.escape, finding.roles))
    text = re.sub(r"\A[#\s]*\d+[.)] +", "", text)  # a list's number
    # Labels whose value is shown apart, or was just taken out.
    text = re.sub(rf"(?im)\b(?:location|where|file|reviewer|role|agent): *(?:{roles})? *(?:\| *|$)", "", text)
    for tag in _TAGS:
        text = tag.sub(lambda found: "" if is_only_a_rating(found[1]) else found[0], text, count=1)
    text = text.lstrip(" \n#*:|\u2014-")
    return " ".join(re.sub(r"(?<=\w) *\n\s*", ". ", text.strip()).split())
