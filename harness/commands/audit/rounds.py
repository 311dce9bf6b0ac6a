"""Pull requests and their rounds: in a sentence, in tables and as JSON."""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from harness.logs.pull_requests import HOW_TO_NAME
from harness.render.blocks import Block, Table, section
from harness.render.words import NONE, count, percent
from harness.spend.bill import Audit
from harness.spend.rounds import Reviews, together
from harness.summary.bill import spend_text
from harness.support.text import plural

_LISTED = 10  # rounds or pull requests. A table shows the rest as one row


def how_to_name(result: Audit) -> str | None:
    """For a bot's log that names no pull request. One review has no rounds, and a ledger's are no pushes."""
    is_from_a_bot = bool(result.lines.get("model")) and result.formats != ["ledger"]
    if result.rounds or "pr" in result.by or not is_from_a_bot or len(result.reviews) == 1:
        return None
    return HOW_TO_NAME


def rounds_sentence(result: Audit) -> str | None:
    if result.rounds is None:
        return how_to_name(result)
    pull_requests = plural(len(result.rounds.pull_requests), "pull request")
    again = result.rounds.re_reviews
    if not again.count:
        return f"There are no re-reviews on the log's {pull_requests}."
    extent = f"{plural(again.count, 'review')} after the first, on {pull_requests} in all"
    if again.spend.is_unknown:
        return f"The cost of re-reviews is unknown ({extent})."
    cost = spend_text(result, again.spend)
    if again.spend.unresolved:
        cost = f"at least {cost}"
    whole = "the known spend" if result.totals.unresolved else "the spend"
    return f"Re-reviews cost {cost}, or {_share(result, again)} of {whole} ({extent})."


def rounds_sections(result: Audit) -> list[Block]:
    if result.rounds is None:
        return []
    rounds = _first_and_rest({str(number): one for number, one in result.rounds.rounds.items()}, "later")
    if result.rounds.others.spend.calls:
        rounds.append(("no pull request", result.rounds.others))
    pull_requests = _first_and_rest(result.rounds.pull_requests, "more")
    return [
        *section("Spend by round of review", _table(result, "round", rounds)),
        *section("The most expensive pull requests", _table(result, "pull request", pull_requests)),
    ]


def _first_and_rest(lines: Mapping[str, Reviews], others: str) -> list[tuple[str, Reviews]]:
    if len(lines) <= _LISTED + 1:
        return list(lines.items())
    rest = together(islice(lines.values(), _LISTED, None))
    return [*islice(lines.items(), _LISTED), (f"{len(lines) - _LISTED:,} {others}", rest)]


def _table(result: Audit, name: str, lines: list[tuple[str, Reviews]]) -> Table:
    is_floor = any(reviews.spend.unresolved for _, reviews in lines)
    rows = [
        [value, count(reviews.count), spend_text(result, reviews.spend), _share(result, reviews)]
        for value, reviews in lines
    ]
    return Table([name, "reviews", "at least" if is_floor else "spend", "share"], rows)


def _share(result: Audit, reviews: Reviews) -> str:
    if reviews.spend.is_unknown or not result.totals.low:
        return NONE
    return percent(reviews.spend.low / result.totals.low)


def rounds_data(result: Audit) -> dict[str, Any]:
    rounds = result.rounds
    if rounds is None:
        unknown = dict.fromkeys(["pull_requests", "re_reviews", "no_pull_request"])
        return unknown | {"by_round": [], "dearest_pull_requests": []}
    return {
        "pull_requests": len(rounds.pull_requests),
        "re_reviews": _data(rounds.re_reviews),
        "no_pull_request": _data(rounds.others),
        "by_round": [{"value": str(number), **_data(one)} for number, one in rounds.rounds.items()],
        "dearest_pull_requests": [
            {"value": name, **_data(one)} for name, one in islice(rounds.pull_requests.items(), _LISTED)
        ],
    }


def _data(reviews: Reviews) -> dict[str, Any]:
    return {"reviews": reviews.count, "total": reviews.spend.total, "low": reviews.spend.low}
