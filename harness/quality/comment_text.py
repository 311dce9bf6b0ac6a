"""A comment's own words, and the severity that its opening gives.

Most of what a bot posts is not about the defect: suggested code, folded analysis, badges and a footer. Left
in, those make unrelated comments match.
"""

import re

from msgspec import structs

from harness.quality.findings import BotFinding
from harness.quality.severity import is_only_a_rating, level_of

_CHARACTERS = 20_000  # of a comment; the rest is not looked at
_FENCED = re.compile(r"^[ \t>]*(`{3,}|~{3,})[^\n`]*\n.*?(?:^[ \t>]*\1[ \t]*$|\Z)", re.MULTILINE | re.DOTALL)
_HIDDEN = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_DETAILS = re.compile(r"<(/?)details\b[^<>]*>", re.IGNORECASE)
_IMAGE = re.compile(r"!\[([^\]\n]{0,100})\]\([^)\n]*\)|<img\b[^<>]*?(?:alt=\"([^\"]*)\"[^<>]*)?>")
_SMALL_PRINT = re.compile(r"<(sub|sup|small|picture)>.{0,1000}?</\1>", re.DOTALL)
_LINK = re.compile(r"\[([^\]\n]{0,300})\]\([^)\n]*\)")
_TAG = re.compile(r"</?[a-z][\w-]*(?:\s+[\w-]+=(?:\"[^\"]*\"|'[^']*'))*\s*/?>")
_FOOTER = re.compile(r"\n\s*(?:-{3,}|\*{3,}|_{3,})\s*\n(?:(?!\n---).){0,400}\Z", re.DOTALL)
_ROW_OF_LABELS = re.compile(r"\A_[^_\n]{1,60}_(?: \| _[^_\n]{1,60}_){0,5}\s*\n")  # as CodeRabbit opens
_ASKS_FOR_A_REACTION = re.compile(r"^.*(?:\U0001f44d|\U0001f44e).*$", re.MULTILINE)
_HEADING = re.compile(r"\W*|#.*|\W*\*\*[^*]*\*\*\W*")  # as a whole line
_LABELS = (
    re.compile(r"(?<!\w)[\[(]([^\])\n]{1,40})[\])]"),  # in brackets, as a badge's text is
    re.compile(r"(?<![^\W_])_([^_\n]{1,40})_"),
    re.compile(r"\*{1,2}([^*\n]{1,40})\*"),
    re.compile(r"(?:^|\])\W*([\w -]{1,30}):", re.MULTILINE),
    re.compile(r"\b(?:severity|priority)\W{0,3}:\W{0,4}(\w+)", re.IGNORECASE),
)
_LEADING_LABELS = re.compile(
    r"^(?:\W{0,8}(?:\[[^\]\n]{1,40}\]|\*\*[^*\n]{1,40}\*\*|_[^_\n]{1,40}_|[\w -]{1,30}:)){1,3} ?\w*",
    re.MULTILINE,
)
_MARKDOWN = re.compile(r"```|~~~|<details|<!--|!\[")
_INLINE_CODE = re.compile(r"`[^`\n]*`")
_OPENING_LINES = 3
_FEWEST_CHARACTERS = 12  # with less left, the comment was all folded or all code


def stripped(body: str) -> str:
    body = _HIDDEN.sub("", body[:_CHARACTERS].replace("\r\n", "\n"))
    no_code = _ROW_OF_LABELS.sub("", _FENCED.sub("", body).lstrip())
    for text in (_outside_details(no_code), no_code, body):
        words = _without_markup(text)
        if len(words) >= _FEWEST_CHARACTERS:
            break
    return words


def opening_of(body: str) -> str:
    """Its first few lines, with each badge as its text in brackets."""
    text = _IMAGE.sub(lambda image: f"[{image[1] or image[2] or ''}]", _HIDDEN.sub("", body[:_CHARACTERS]))
    lines = [line.strip() for line in _FENCED.sub("", text).splitlines() if line.strip()]
    return "\n".join(lines[:_OPENING_LINES])


def severity_in(opening: str) -> str:
    """A label that is a rating and nothing more, or else a coloured circle at the very start."""
    prose = _INLINE_CODE.sub("", opening)
    labels = (label for form in _LABELS for label in form.findall(prose))
    rating = next(filter(is_only_a_rating, labels), opening[:1])
    return level_of(rating) or ""


def as_comment(finding: BotFinding) -> BotFinding:
    """A finding from JSON, whose text may be a whole comment that is ready to post.

    Only a label that starts a line rates it, since plain text holds many brackets.
    """
    if not finding.severity:
        labels = _LEADING_LABELS.findall(opening_of(finding.text)) or [finding.text[:1]]
        finding = structs.replace(finding, severity=severity_in("\n".join(labels)))
    if _MARKDOWN.search(finding.text):
        finding = structs.replace(finding, text=stripped(finding.text) or finding.text)
    return finding


def _outside_details(text: str) -> str:
    kept, depth, at = [], 0, 0
    for tag in _DETAILS.finditer(text):
        if not depth:
            kept.append(text[at : tag.start()])
        depth, at = max(depth + (-1 if tag[1] else 1), 0), tag.end()
    return "".join([*kept, "" if depth else text[at:]])


def _without_footer(text: str) -> str:
    """What follows a rule under a mere heading is the comment itself."""
    above = _FOOTER.sub("", text)
    return text if all(map(_HEADING.fullmatch, above.splitlines())) else above


def _without_markup(text: str) -> str:
    text = _SMALL_PRINT.sub("", _without_footer(_IMAGE.sub("", text).strip()))
    text = _ASKS_FOR_A_REACTION.sub("", _TAG.sub(" ", _LINK.sub(r"\1", text)))
    return "\n".join(line.strip() for line in text.splitlines() if re.search(r"\w", line))
