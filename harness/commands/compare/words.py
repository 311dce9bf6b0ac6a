"""What a run says while it goes on, and the sentences that its report shares."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from statistics import median_low

from harness.commands.compare.result import RehearsedCommand
from harness.commands.compare.reviewers import Asked
from harness.commands.compare.scores import Scores, Standard
from harness.commands.compare.spending import spending
from harness.core.money import ZERO, dollars, exact, sum_if_known
from harness.ledger.comparison import ComparisonLedger, ReviewEnded
from harness.support.text import plural


def asked_text(asked: Iterable[Asked]) -> str:
    def effort(word: str | None) -> str:
        return "" if word is None else f" ({word})" if " " in word else f" ({word} effort)"

    return ", ".join(f"{each.model}{effort(each.effort)}" for each in asked)


def twins_warning(one: str, other: str) -> str:
    return (
        f"{one} and {other} send the same model, effort and prompt size. If they are meant to differ, the bot"
        " may be ignoring the setting."
    )


def floor_of(commands: Sequence[RehearsedCommand], changes: int) -> Decimal | None:
    each = sum_if_known([command.floor for command in commands])
    return None if each is None else each * changes


def safe_cap(reviews: int, reservation: Decimal) -> str:
    reserve = dollars(reservation)
    return f"A safe cap is {reviews:,} times what a review costs today, plus a reserve of {reserve}."


def plan_lines(
    commands: Sequence[RehearsedCommand], reviews: int, cap: Decimal | None, held: Decimal
) -> list[str]:
    asked = {command.name: asked_text(command.asked) for command in commands}
    lines = [f"{name} asks for {models}." for name, models in asked.items() if name.split()[0] != models]
    lines.append(f"Plan: {plural(reviews, 'review')}.")
    reservation = max(command.reservation for command in commands)
    if cap is not None and reservation:
        used = f", of which {dollars(held)} is already used" if held else ""
        lines.append(
            f"Cap: ${exact(cap)}{used}. Each call's worst case is reserved first, so about the last"
            f" {dollars(reservation)} of the cap cannot be spent."
        )
    return lines


def review_line(name: str, review: ReviewEnded) -> str:
    said = {
        "findings": plural(len(review.findings), "finding"),
        "prose": "a clean review, in prose",
        "cut": "cut short, since the run is stopping",
    }.get(review.ending, f"failed: {review.why}")
    cost = "" if review.cost is None else f", {dollars(review.cost)}"
    return f"{name} on {review.change}: {said}{cost}, {review.seconds:,.0f} s"


def outlook(ledger: ComparisonLedger, scores: Scores, standard: Standard) -> str:
    compared, planned = set(scores.changes), len(ledger.changes)
    spent = spending(ledger, (call for call in ledger.calls.values() if call.began.change in compared)).spent
    whole = (spent or ZERO) * planned / len(compared)
    said = f"After {plural(len(compared), 'change')}:"
    if whole:
        cap = ledger.sittings[-1].cap
        said += f" all {planned:,} should cost about {dollars(whole)} (estimated)"
        said += ", which is over the cap." if cap is not None and whole > cap else "."
    else:
        said += " no cost is known."
    if any(variant.unreadable for variant in scores.variants):
        name = next(variant.name for variant in scores.variants if variant.unreadable)
        return f"{said} {name} has written only text that cites no place, so its output may be unreadable."
    needs = [n for share in scores.kept if share and (n := share.changes_for_an_equal(standard.error))]
    if not needs:
        return f"{said} So far there are too few matching findings to say how many changes this bot needs."
    return f"{said} An equally good variant needs about {median_low(needs):,} changes to pass."


def scores_warnings(scores: Scores) -> list[str]:
    """What may make the whole result wrong."""
    warnings = [twins_warning(*pair) for pair in scores.twins]
    for variant in scores.variants:
        if variant.unreadable:
            warnings.append(
                f"{variant.name} wrote only text that cites no place in the change, so its output may be"
                " unreadable. Have it write JSON findings, or a file and line for each."
            )
        warnings += (
            f"In {plural(count, 'review')}, {variant.name} fell back to another model when its calls to"
            f" {model} failed."
            for model, count in variant.fell_back_from.items()
        )
        if variant.failures:
            warnings.append(
                f"{variant.failures:,} of {plural(variant.changes, 'review')} by {variant.name} failed, and"
                f" so found nothing: {variant.why_failed[0]}."
            )
    return warnings


def scores_notes(scores: Scores) -> list[str]:
    notes = []
    prose = (each for each in scores.variants if each.clean_in_prose and not each.unreadable)
    if counts := [f"{each.clean_in_prose:,} by {each.name}" for each in prose]:
        notes.append(f"Reviews with no finding that we could read count as clean: {', '.join(counts)}.")
    if scores.uncosted:
        notes.append(
            f"The cost of a review leaves out {plural(scores.uncosted, 'change')} on which a call reported"
            " no usage."
        )
    return notes
