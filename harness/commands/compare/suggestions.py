"""What to do after a run that has not settled the question. Each step works as printed, and has its price."""

import shlex
from collections import Counter
from contextlib import suppress
from decimal import Decimal
from math import ceil
from pathlib import Path

from msgspec import structs

from harness.commands.compare.bots import TODAY
from harness.commands.compare.planned_changes import more_changes
from harness.commands.compare.result import Compared, Suggestion
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.so_far import ReviewsSoFar
from harness.commands.compare.spending import spending
from harness.commands.compare.tasks import ScoreRun
from harness.commands.compare.words import about
from harness.commands.compare.workload import Workload
from harness.core.errors import HarnessError
from harness.core.money import ZERO
from harness.support.text import plural

_ADD = "Repeat the command with this added."
_ROOM = Decimal("1.2")  # over the estimate, since reviews differ in cost


def suggestions(result: Compared, run: ScoreRun, so_far: ReviewsSoFar) -> list[Suggestion]:
    resume = f"--resume {shlex.quote(str(run.folder))}"
    if so_far.has_guessed_findings:
        said = f"A model can read the saved reviews again, for about a cent each. {_ADD} It needs approval."
        return [Suggestion(said, resume)]
    variant = _worth_more_changes(result)
    if result.halted:
        is_capped = run.ledger.closed and run.ledger.closed.capped
        if not is_capped:
            return [Suggestion(f"To go on: {_ADD} No finished review is paid for again.", resume)]
        more = len(so_far.remaining) - (variant.changes if variant else 0)
        return [_priced(f"{plural(more, 'change')} of the plan remain.", resume, more, result, run)]
    if variant:
        return [_extension(variant, resume, result, run)]
    if not result.withheld and any(each.verdict == "differs" for each in _cheaper(result)):
        said = (
            "Only labels can say whose findings are better. List the real defects of these changes in a"
            f" file, as rows with `case`, `file` and `issue`. {_ADD} No finished review is paid for again."
        )
        return [Suggestion(said, f"{resume} --reference labels.jsonl")]
    return []


def _cheaper(result: Compared) -> list[VariantScore]:
    """Than the recommended one, or than today's bot. One of unknown cost may be."""
    best = next((each for each in result.variants if each.name == result.recommended), result.variants[0])
    least = best.saving_share or ZERO
    return [each for each in result.variants[1:] if each.saving_share is None or each.saving_share > least]


def _worth_more_changes(result: Compared) -> VariantScore | None:
    undecided = (each for each in _cheaper(result) if each.changes_needed)
    return max(undecided, key=lambda each: each.saving_share or ZERO, default=None)


def _extension(variant: VariantScore, resume: str, result: Compared, run: ScoreRun) -> Suggestion:
    wanted, planned = (variant.changes_needed or 0) - variant.changes, len(run.ledger.changes)
    more = _changes_available(run, wanted)
    if any(change.listed_as for change in run.ledger.changes.values()) and more < wanted:
        said = f"Add {plural(wanted - more, 'change')} to the file of --changes."
        return _priced(said, f"{resume} --last {planned + wanted}", wanted, result, run)
    if not more:
        return Suggestion(f"There are no more changes to review, and about {wanted:,} more are needed.")
    said = f"{plural(more, 'more change')} should decide it."
    if more < wanted:
        said = (
            f"About {wanted:,} more changes are needed. The history has only {more:,} more, which may not be"
            " enough."
        )
    return _priced(said, f"{resume} --last {planned + more}", more, result, run)


def _changes_available(run: ScoreRun, wanted: int) -> int:
    inputs = structs.replace(run.inputs, last=len(run.ledger.changes) + wanted)
    if not inputs.changes and any(change.listed_as for change in run.ledger.changes.values()):
        return 0
    with suppress(HarnessError):  # the repository is gone, or is a shallow clone
        return len(more_changes(inputs, run.bots, Workload(Path(inputs.repo or ".")), run.ledger).changes)
    return 0


def _priced(said: str, flags: str, changes: int, result: Compared, run: ScoreRun) -> Suggestion:
    ledger = run.ledger
    cost = changes * _cost_per_change(result, run)
    reservation = max((call.began.reserved for call in ledger.calls.values()), default=ZERO)
    if not reservation:
        return Suggestion(f"{said} {_ADD}", flags)
    if not cost:
        return Suggestion(f"{said} No review has shown its cost yet. {_ADD} Raise --approve-cost too.", flags)
    cap = max(ceil(ledger.held + cost * _ROOM + reservation), ceil(ledger.starts[-1].cap or ZERO))
    said = f"{said} That would cost about {about(cost)} (estimated), or less if the run ends early. {_ADD}"
    return Suggestion(said, f"{flags} --approve-cost {cap}")


def _cost_per_change(result: Compared, run: ScoreRun) -> Decimal:
    """The billed reviews of today's bot, the reference and each variant that may go on, reading included.

    One that has not finished a review is taken to cost as much as the most expensive that has.
    """
    ledger, bots = run.ledger, run.bots
    going_on = [each for each, score in zip(bots.variants, result.variants, strict=True) if not score.stopped]
    reviews = Counter(review.reviewer for review in ledger.reviews.values())
    to_pay = {TODAY, bots.reference, *going_on}.intersection(bots.runners)
    costs = {}
    for reviewer in to_pay & reviews.keys():
        numbers = {review.number for review in ledger.reviews.values() if review.reviewer == reviewer}
        calls = [call for call in ledger.calls.values() if call.began.review in numbers]
        costs[reviewer] = (spending(ledger, calls).spent or ZERO) / reviews[reviewer]
    highest = max(costs.values(), default=ZERO)
    return sum((costs.get(reviewer, highest) for reviewer in to_pay), ZERO)
