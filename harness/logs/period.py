"""The stretch of a log that the user asks about: `--since` and `--until`."""

import re
from datetime import date, datetime
from math import inf, isfinite
from typing import NamedTuple

from harness.core.errors import HarnessError
from harness.support.times import DAY, read_time

When = str | date | datetime
_DAYS = re.compile(r"(\d{1,5}) ?([dw])", re.IGNORECASE)


class Period(NamedTuple):
    """From `start` up to, but not at, `end`, in seconds since 1970."""

    start: float = -inf
    end: float = inf
    # Whether the log goes on outside it.
    has_earlier_calls: bool = False
    has_later_calls: bool = False

    @property
    def is_bounded(self) -> bool:
        return isfinite(self.start) or isfinite(self.end)

    def may_hold(self, time: float | None) -> bool:
        return time is None or self.start <= time < self.end


def period_of_log(since: When | None, until: When | None, earliest: float, latest: float) -> Period:
    """For a log whose calls run from `earliest` to `latest`."""
    period = read_period(since, until, latest)
    return period._replace(has_earlier_calls=earliest < period.start, has_later_calls=latest >= period.end)


def read_period(since: When | None, until: When | None, latest: float) -> Period:
    """A day is a whole UTC day, and is included. `7d` is the last seven of a log that ends at `latest`."""
    end = inf if until is None else read_moment("--until", until) + (0 if _has_time(until) else DAY)
    if since is None:
        return Period(end=end)
    if span := _DAYS.fullmatch(str(since).strip()):
        days = int(span[1]) * (7 if span[2].lower() == "w" else 1)
        return Period((min(latest, end - 1) // DAY + 1 - days) * DAY, end)
    start = read_moment("--since", since)
    if start >= end:
        raise HarnessError(f"--since {since} is after --until {until}. Swap them.")
    return Period(start, end)


def read_moment(flag: str, when: When) -> float:
    try:
        return read_time(str(when))
    except ValueError as error:
        days = ", or a number of days such as 7d" if flag == "--since" else ""
        raise HarnessError(f"{flag} {when}: give a day such as 2026-12-31{days}.") from error


def _has_time(when: When) -> bool:
    text = str(when).strip()
    return ":" in text or (text.isdigit() and len(text) > len("20261231"))
