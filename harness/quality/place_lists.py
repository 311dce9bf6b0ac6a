"""Text whose every line starts with `path:line`, as linters print it."""

import re
from collections.abc import Callable

from harness.quality.findings import BotFinding
from harness.quality.severity import is_only_a_rating

_LINE = re.compile(
    r"\s*(?:(?:[-*+\u2022]|\d{1,4}[.)])\s+)?[`*]{0,3}"
    r"(?P<file>[^\s:`*][^:`*]{0,300}):(?P<first>\d{1,9})(?:-(?P<last>\d{1,9})|:\d{1,9})?[`*]{0,3}"
    r"[\s:,|\u2013\u2014-]+(?P<text>.*\w.*)"
)
# `[high]`, `(P1)`, `**nit**`, or a word or two before a colon or a dash.
_LEADING_TAG = re.compile(
    r"(?:\*{0,2}\[(?P<named>[^\]]{1,30})\]|\(([^)]{1,30})\)|\*\*([^*]{1,30})\*\*"
    r"|([\w -]{1,20}?)(?=:| [\u2013\u2014|-] ))"
    r"[\s*:|\u2013\u2014-]*"
)
_TRAILING_TAG = re.compile(r"[\[(]([\w :-]{1,30})[\])]\.?$")
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_MOST_TAGS = 3


def findings_in_list(text: str, is_file: Callable[[str], bool]) -> list[BotFinding] | None:
    """None unless every line is one. Some line must name a real file, so that a traceback or a log is not."""
    fenced = _FENCED.fullmatch(text)
    findings = []
    for line in filter(str.strip, (fenced[1] if fenced else text).splitlines()):
        match = _LINE.fullmatch(line.rstrip())
        if match is None or (" " in match["file"] and not is_file(match["file"])):
            return None
        findings.append(_finding(match))
    return findings if any(is_file(finding.file or "") for finding in findings) else None


def _finding(match: re.Match[str]) -> BotFinding:
    text, severity, roles = match["text"], "", []
    for _ in range(_MOST_TAGS):
        tag = _LEADING_TAG.match(text)
        label = next(filter(None, tag.groups())).strip(": ") if tag else ""
        if tag and is_only_a_rating(label):
            severity = severity or label
        elif tag and tag["named"]:
            roles.append(label.lower())
        else:
            break
        text = text[tag.end() :]
    if (last := _TRAILING_TAG.search(text[-40:])) and is_only_a_rating(last[1]):
        severity = severity or last[1]
    return BotFinding(
        text=text,
        file=match["file"],
        line=int(match["first"]),
        last_line=int(match["last"] or match["first"]),
        severity=severity,
        roles=tuple(roles),
    )
