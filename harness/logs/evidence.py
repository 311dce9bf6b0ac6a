"""Whether something that no reader understands counts tokens that were used."""

import re

_NUMBER = rb'"?[1-9]\d*(?:\.0)?"?\s*[,}]'
_KEY = re.compile(rb'(?:tok|usage)[\w. -]{0,40}"\s*:\s*(?:%b|(\{[^{}]{0,400}))' % _NUMBER)
_USED = re.compile(
    rb"^(?:n_?|num_?)?tok(?:ens?|s)?$|(?:^|[^a-z])(?:in|out)(?:$|[^a-z]|tok)|tok[a-z]*(?:in|out)$"
    rb"|input|output|prompt|completion|total|used|cache|read|write|reason|thought|think|candidate|sent|received"
)
_LIMIT = re.compile(rb"max|budget|limit|remaining|context|threshold|estimat|_id|per_|^(?:pre|post)_?tok")
_INNER = re.compile(rb'"([\w. -]{1,40})"\s*:\s*%b' % _NUMBER)
_PLAIN_NAMES = [
    re.compile(rb'"(?:%b)"\s*:\s*[1-9]' % names) for names in (b"in|input|prompt", b"out|output|completion")
]
_SMALL = 100_000  # bytes. A vocabulary or a price list has those plain names too
# OpenTelemetry's logs and metrics keep a count's name as a value.
_NAMED_IN_VALUE = re.compile(rb'"(?:key|name)"\s*:\s*"[\w.]*(?:(?:input|prompt)_tokens|token[._]usage)"')
# In torn JSON, a dump of a Python object, key=value text, or what Aider and Codex print.
_IN_TEXT = re.compile(
    rb"(?:(?:input|prompt)[_ ]?token(?:s|_?count)|tokens_?in)\\*[\"']?\s*[:=]\s*\\*[\"']?[1-9]"
    rb'|"(?:tokens|usage_?details)\\*"\s*:\s*\{[^{}]{0,200}?input\\*"\s*:\s*\d|gen_ai\.usage\.input|token_count\.prompt"'
    rb"|\bTokens: [\d.,]+[km]? sent|\btokens used:?\s+[1-9]",
    re.IGNORECASE,
)


def counts_tokens(row: bytes) -> bool:
    """Of JSON. A quote inside a text is escaped, so what a prompt or an answer says is not evidence."""
    lower = row.lower()  # a search that ignores case is several times slower
    for match in _KEY.finditer(lower):
        key = lower[lower.rfind(b'"', 0, match.start()) + 1 : lower.find(b'"', match.start())]
        inner = _INNER.findall(match[1] + b"}") if match[1] else [key]
        if not _LIMIT.search(key) and any(_USED.search(name) and not _LIMIT.search(name) for name in inner):
            return True
    plain = (
        len(row) < _SMALL and all(names.search(row) for names in _PLAIN_NAMES) and b'"cost":{"in' not in row
    )
    return plain or bool(_NAMED_IN_VALUE.search(row))


def calls_in_text(text: bytes) -> int:
    """About how many calls any text tells of."""
    return len(_IN_TEXT.findall(text))
