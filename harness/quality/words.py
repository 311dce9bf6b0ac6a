"""The words that say what a finding is about, without those that any finding of that bot would have."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from unicodedata import normalize

import Stemmer

Words = frozenset[str]

WHOLE = "#"  # in front of an identifier that is also counted by its parts

_CHARACTERS = 4_000  # a finding makes its point well within these
_TEMPLATE_SHARE, _TEMPLATE_FINDINGS = 0.6, 10

_GRAMMAR = """
    a all also an and any are as at be because been being both but by can could did do does e each eg else etc
    even for from g had has have how i ie if in instead into is it its may might must no not of on only or our
    s should since so such t than that the their then there these they this those to via was we were what when
    where which while who why will with without would you your
"""
_IN_ANY_REVIEW = """
    allow allowing allows behavior behaviour cause caused causes causing code consider currently ensure
    function issue issues lead leading leads likely make makes making method new now possible potential
    potentially rather result resulting results risk still use used uses using
"""
_SEVERITIES = "blocker critical high important low major medium minor nit nitpick severity p0 p1 p2 p3 p4"
_IGNORED = frozenset(f"{_GRAMMAR} {_IN_ANY_REVIEW} {_SEVERITIES}".split())

_HEADINGS = (
    r"bug|category|confidence|correctness|description|details?|error|evidence|example|explanation"
    r"|failure scenario|file|finding|(?:how to |suggested |proposed )?fix|impact|info|issue|location|logic"
    r"|maintainability|note|performance|priority|problem|recommendation|refactor suggestion|security|style"
    r"|suggestion|summary|syntax|warning|why(?: (?:it|this) matters)?"
)
# These words are left out only where they stand alone as a heading or a tag.
_HEADING = re.compile(
    rf"(?:^|[\[(*_.|\u2014])[^\w\n]{{0,8}}(?:(?:possible|potential) )?(?:{_HEADINGS}) ?(?=[:\])*|]|_\B|$)",
    re.IGNORECASE | re.MULTILINE,
)
_LINE_NUMBERS = re.compile(r"\b(?:[Ll]ines? ?|L)\d+(?: ?[-\u2013] ?L?\d+)?\b")
_SUFFIXES = "c|cc|cpp|cs|css|go|h|hpp|html|java|js|jsx|kt|md|php|py|rb|rs|scala|sh|sql|swift|ts|tsx|vue|ya?ml"
_PATH = re.compile(
    rf"://|\w[/\\][\w.-]{{1,80}}\.[A-Za-z]\w{{0,9}}(?![\w(])|\.\w+:\d|\w\.(?:{_SUFFIXES})(?![\w(])"
)
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts that put no space between words
_TOKEN = re.compile(rf"[{_UNSPACED}]+|[^\s{_UNSPACED}]+")
_UNSPACED_RUN = re.compile(rf"[{_UNSPACED}]{{2,}}")
_PART = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")


def words_of(text: str) -> Words:
    """Stemmed, with identifiers both split and whole, and with no path, line number, tag or heading."""
    text = _LINE_NUMBERS.sub(" ", _HEADING.sub(" ", normalize("NFKC", text[:_CHARACTERS])))
    return frozenset().union(*map(_token_words, text.split() if text.isascii() else _TOKEN.findall(text)))


def template_words(findings: Iterable[Words]) -> Words:
    """What one bot puts in most of its findings, whatever they are about: its own headings and footer."""
    distinct = set(findings) - {frozenset()}
    if len(distinct) < _TEMPLATE_FINDINGS:
        return frozenset()
    counts = Counter(word for words in distinct for word in words)
    return frozenset(word for word, count in counts.items() if count > _TEMPLATE_SHARE * len(distinct))


@lru_cache(maxsize=200_000)
def _token_words(token: str) -> tuple[str, ...]:
    if _PATH.search(token):
        return ()
    if _UNSPACED_RUN.fullmatch(token):
        return tuple(token[at : at + 2] for at in range(len(token) - 1))
    stem = Stemmer.Stemmer("english", 0).stemWord  # one for each use, since threads cannot share one
    words = []
    for name in re.findall(r"\w+", token):
        if name.lower() not in _IGNORED:
            parts = [part.lower() for part in _PART.findall(name)]
            words += [stem(part) for part in parts if part not in _IGNORED]
            words += [WHOLE + "".join(parts)] if len(parts) > 1 else []
    return tuple(words)
