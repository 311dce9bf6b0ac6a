"""Which of the environment's values are secrets, and hiding them in text."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping

import msgspec

KEY, SECRET = "[key]", "[secret]"
# Anything shorter is a placeholder or a setting, and hiding it would mangle ordinary text.
SHORTEST_SECRET = 8

_SECRET_WORD = re.compile(
    r"\b(\w*(KEY|TOKEN|SECRET|PASSWORD|PASSWD)|SECRETS|PASS|PASSPHRASE|CREDENTIALS?|PAT|JWT|DSN|COOKIE"
    r"|AUTH|AUTHORIZATION|WEBHOOK)\b|\w PWD$"
)
# These say where a secret is kept or how it is used, and are none themselves.
_ABOUT_A_SECRET = re.compile(r"\b(FILE|PATH|DIR|SOCK|NAME|TYPE|METHOD|LIMIT)$|^GIT CONFIG KEY \d+$")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_JSON_STRING_OR_NUMBER = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*')
_FIELD_NAME = re.compile(r'"[a-z_]+"')
_BACKSLASHES = r"\\{1,8}"  # JSON inside JSON doubles them, up to three deep
_LONGEST_ESCAPE = 13  # characters that one of a secret's may become
_SHORT_ESCAPES = {"\n": "n", "\r": "r", "\t": "t", "/": "/", '"': '"', "\\": r"\\"}


def words_of(name: str) -> str:
    """PR-Agent reads GITHUB__USER_TOKEN and github.user_token, and an action gets INPUT_GITHUB-TOKEN."""
    return " ".join(re.findall("[A-Z0-9]+", name.upper()))


def is_secret_name(name: str) -> bool:
    words = words_of(name)
    return bool(_SECRET_WORD.search(words)) and not _ABOUT_A_SECRET.search(words)


def secrets_in(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        yield from _PASSWORD_IN_URL.findall(value)
        if is_secret_name(name):
            yield from with_bare_token(value)


def with_bare_token(value: str) -> set[str]:
    """A header's value, and its token without `Bearer`."""
    value = value.strip()
    return {value, re.sub(r"(?i)^(\S+: *)?(bearer|basic|token) +", "", value)}


class Mask:
    """Replaces secrets wherever they stand, also when JSON, a URL or HTML has escaped their characters."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self._given = {old: new for old, new in replacements.items() if len(old) >= SHORTEST_SECRET}
        self._secrets = sorted(self._given, key=len, reverse=True)  # one may hold another
        either = "|".join(f"({''.join(map(_spellings, secret))})" for secret in self._secrets)
        self._pattern = re.compile(either or "(?!)")
        self.longest = _LONGEST_ESCAPE * max(map(len, self._secrets), default=0)

    @classmethod
    def of(cls, keys: Iterable[str], others: Iterable[str] = ()) -> "Mask":
        return cls(dict.fromkeys(others, SECRET) | dict.fromkeys(keys, KEY))

    def plain(self, text: str) -> str:
        return self._pattern.sub(lambda found: self._given[self._secrets[(found.lastindex or 1) - 1]], text)

    def data(self, data: bytes) -> bytes:
        """For secrets in ASCII, as every key is."""
        return self.plain(data.decode("latin-1")).encode("latin-1")

    def text(self, text: str) -> str:
        """JSON and JSON Lines stay valid."""
        if not self._pattern.search(text):
            return text
        if _is_json(text):
            return _JSON_STRING_OR_NUMBER.sub(self._in_json, text)
        lines = text.split("\n")
        if all(_is_json(line) for line in lines if line.strip()):
            return "\n".join(map(self.text, lines))
        return self.plain(text)

    def _in_json(self, found: re.Match[str]) -> str:
        string, colon = found.groups("")
        if not self._pattern.search(string or found[0]):
            return found[0]
        if not string:
            return "0"
        if colon and _FIELD_NAME.fullmatch(string):  # a password may be a plain word, such as `severity`
            return found[0]
        return json.dumps(self.text(json.loads(string))) + colon


class StreamMask:
    """Hides keys in chunks that may end anywhere. No key holds a space, so only a last word has to wait."""

    def __init__(self, mask: Mask) -> None:
        self._mask, self._rest = mask, b""

    def feed(self, chunk: bytes) -> bytes:
        data = self._mask.data(self._rest + chunk)
        after_space = 1 + max(data.rfind(b"\n"), data.rfind(b"\r"), data.rfind(b" "))
        safe = max(after_space, len(data) - self._mask.longest)
        self._rest = data[safe:]
        return data[:safe]

    def finish(self) -> bytes:
        rest, self._rest = self._rest, b""
        return rest


def _spellings(character: str) -> str:
    code = ord(character)
    forms = [
        re.escape(character),
        f"{_BACKSLASHES}u(?i:{code:04x})",
        f"%(?i:{code:02x})",
        f"&#(?i:{code}|x{code:x});",
    ]
    if character in _SHORT_ESCAPES:
        forms.insert(0, _BACKSLASHES + _SHORT_ESCAPES[character])
    return f"(?:{'|'.join(forms)})"


def _is_json(text: str) -> bool:
    try:
        return isinstance(msgspec.json.decode(text), dict | list)
    except (msgspec.MsgspecError, RecursionError, UnicodeError):
        return False
