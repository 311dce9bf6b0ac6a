"""The words of a finding, and how much each says about which finding it is."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import chain
from unicodedata import normalize

import Stemmer

Words = frozenset[str]

WHOLE = "#"  # in front of an identifier that is also counted by its parts

_CHARACTERS = 4_000  # a finding makes its point well within these
_WHOLE_IDENTIFIER = 0.5  # the weight of one, since its parts count as well
# A bot that says the very same thing on every change must still match itself.
_LEAST_WEIGHT = 0.05
_TEMPLATE_SHARE = 0.6  # of a bot's different findings
_TEMPLATE_FINDINGS = 10  # the fewest that can show a template
# A run of one or two changes cannot show which words are common, so these are taken to be.
_ALWAYS_COMMON = """
    a an and are as at be but by can for from has have if in is it no not of on or so that the this to when
    which will with critical high medium low major minor nit
"""
_LINE_NUMBERS = re.compile(r"[Ll](?<!\w.)(?:ines? ?|(?<=L))\d+(?: ?[-\u2013] ?L?\d+)?\b")
_SUFFIXES = "c|cc|cpp|cs|css|go|h|hpp|html|java|js|jsx|kt|md|php|py|rb|rs|scala|sh|sql|swift|ts|tsx|vue|ya?ml"
_PATH = re.compile(
    rf"://|\w[/\\][\w.-]{{1,80}}\.[A-Za-z]\w{{0,9}}(?![\w(])|\.\w+:\d|\w\.(?:{_SUFFIXES})(?![\w(])"
)
# Thai, Japanese and Chinese put no space between words, and Korean joins its endings to them.
_BY_PAIRS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
_TOKEN = re.compile(rf"[{_BY_PAIRS}]+|[^\s{_BY_PAIRS}]+")
_RUN_OF_PAIRS = re.compile(rf"[{_BY_PAIRS}]{{2,}}")
_PART = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")


def words_of(text: str) -> Words:
    """Stemmed, with identifiers both split and whole, and with no path or line number."""
    text = _LINE_NUMBERS.sub(" ", normalize("NFKC", text[:_CHARACTERS]))
    return _words_in(text.split() if text.isascii() else _TOKEN.findall(text))


@lru_cache(maxsize=1_000)  # each finding of a change is asked for several times
def prose_words(text: str, words: Words) -> Words:
    """Those of its `words` that explain something: no name from the code, and none of the commonest."""
    text = text[:_CHARACTERS]
    quoted = " ".join(text.split("`")[1::2]).split()
    names = filter(_is_a_name, text.split() if text.isascii() else _TOKEN.findall(text))
    return words.difference(_common_words(), *map(_token_words, chain(quoted, names)))


def _words_in(tokens: Iterable[str]) -> Words:
    # A copy of a finished set takes half the memory of one that has grown.
    return frozenset(set(chain.from_iterable(map(_token_words, tokens))))


@lru_cache(maxsize=200_000)
def _is_a_name(token: str) -> bool:
    return any(word[0] == WHOLE for word in _token_words(token))


@cache
def _common_words() -> Words:
    return words_of(_ALWAYS_COMMON)


class WordWeights(dict[str, float]):
    """A word that the run's other changes hold too says little: it is the language's, or the bot's habit."""

    def __init__(self, changes: Iterable[Iterable[Words]] = ()) -> None:
        """Each change comes as the words of all its findings, by whichever bot."""
        held = [words for findings in changes if (words := frozenset().union(*findings))]
        self._holders = Counter(chain.from_iterable(held))
        self._others = max(len(held) - 1, 1)
        self.update(dict.fromkeys(_common_words(), _LEAST_WEIGHT))

    def __missing__(self, word: str) -> float:
        share = max(self._holders[word] - 1, 0) / self._others
        weight = self[word] = max(1 - share, _LEAST_WEIGHT) * (_WHOLE_IDENTIFIER if word[0] == WHOLE else 1)
        return weight


def template_words(findings: Iterable[Words]) -> Words:
    """What one bot puts in most of its findings. At any weight, a long footer outweighs a short finding."""
    distinct = set(findings) - {frozenset()}
    if len(distinct) < _TEMPLATE_FINDINGS:
        return frozenset()
    counts = Counter(chain.from_iterable(distinct))
    return frozenset(word for word, count in counts.items() if count > _TEMPLATE_SHARE * len(distinct))


@lru_cache(maxsize=200_000)
def _token_words(token: str) -> tuple[str, ...]:
    if _PATH.search(token):
        return ()
    if _RUN_OF_PAIRS.fullmatch(token):
        return tuple(token[at : at + 2] for at in range(len(token) - 1))
    stem = Stemmer.Stemmer("english", 0).stemWord  # one for each use, since threads cannot share one
    words: list[str] = []
    for name in re.findall(r"\w+", token):
        parts = [part.lower() for part in _PART.findall(name)]
        words += map(stem, parts)
        if len(parts) > 1:
            words.append(WHOLE + "".join(parts))
    return tuple(words)
