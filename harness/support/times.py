"""Times as logs and spreadsheets write them, to seconds since 1970. A time with no zone is UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

_NUMBER = re.compile(r"\d{9,19}(?:[.,]\d+)?")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")
_DAY_AND_CLOCK = re.compile(
    r"(\d{1,4}[./-]\d\d?[./-]\d{1,4}),? ([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
    r"(?: ?([aApP])[mM])?"
)
_HTTP_DATE = re.compile(r"\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT")
_LAST = 32_503_680_000  # the year 3000: a larger number is in milliseconds or finer
DAY = 86_400
WEEK = 7 * DAY
MONTH = 365.25 * DAY / 12
FIRST_LOG = 10**9  # September 2001


def day_comes_first(texts: Iterable[str]) -> bool | None:
    """For dates such as 03/04/2026, what their column shows. None when nothing in it settles the order."""
    for text in texts:
        if match := _DAY_AND_MONTH.match(text.strip()):
            if match[2] == "." or int(match[1]) > 12:
                return True
            if int(match[3]) > 12:
                return False
    return None


def may_be_either_order(text: str) -> bool:
    return bool(_DAY_AND_MONTH.match(text)) and day_comes_first([text]) is None


def read_time(value: Any, day_first: bool | None = None) -> float:
    """Raises ValueError, with a reason that a user can act on."""
    if isinstance(value, str):
        value = value.strip()
        is_number = len(value) > 8 and value[4] != "-" and (value.isdecimal() or _NUMBER.fullmatch(value))
        value = float(value.replace(",", ".")) if is_number else _read_date(value, day_first)
    elif not isinstance(value, int | float):
        raise ValueError("is not a time")
    if not 0 <= value < _LAST * 10**9:
        raise ValueError("is not a time between 1970 and 3000")
    while value >= _LAST:
        value /= 1000
    return float(value)


def log_time(value: Any) -> float | None:
    """The time of a log's row. None for anything else that a key such as `time` may hold, a latency say."""
    try:
        # By far the commonest form.
        if type(value) is str and len(value) > 4 and value[-1] == "Z" and value[4] == "-":
            seconds = datetime.fromisoformat(value).timestamp()
        else:
            seconds = read_time(value) if value else 0
    except ValueError:
        return None
    return seconds if FIRST_LOG <= seconds < _LAST else None


def _read_date(text: str, day_first: bool | None) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if plain := _DAY_AND_CLOCK.fullmatch(text):  # a column has few days, and the general parser is slow
            hours, minutes, seconds = int(plain[2]), int(plain[3]), float(plain[4] or 0)
            hours = hours % 12 + 12 * (plain[5] in "pP") if plain[5] and hours <= 12 else hours
            return _read_day(plain[1], day_first) + 3600 * hours + 60 * minutes + seconds
        http = _HTTP_DATE.fullmatch(text)  # common in logs, and the general parser is slow
        moment = _read_http_date(text) if http else _read_spelling(text, day_first)
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if seconds >= _LAST:
        raise ValueError("is not a time between 1970 and 3000")
    return seconds


@lru_cache(4096)
def _read_day(text: str, day_first: bool | None) -> float:
    return _read_spelling(text, day_first).replace(tzinfo=UTC).timestamp()


def _read_http_date(text: str) -> datetime:
    from email.utils import parsedate_to_datetime

    return parsedate_to_datetime(text)


def _read_spelling(text: str, day_first: bool | None) -> datetime:
    from dateutil import parser

    match = _DAY_AND_MONTH.match(text)
    day_first = day_comes_first([text]) if day_first is None else day_first
    if match and day_first is None and int(match[1]) != int(match[3]):
        raise ValueError("could be day first or month first; write it as 2026-12-31")
    with suppress(ValueError, ArithmeticError):
        # The parser fills what is missing from a default, so two defaults show whether the date is whole.
        one, other = (
            parser.parse(
                text[:100],
                default=datetime(2000 + n, 1 + n, 1 + n),
                dayfirst=bool(match and day_first),
                tzinfos=_zone,
            )
            for n in (0, 4)
        )
        if one == other:
            return one
    raise ValueError("is not a time; write it as 2026-12-31T09:30:00Z, or as seconds since 1970")


def _zone(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        raise ValueError("an abbreviation does not settle a time zone")
    return offset
