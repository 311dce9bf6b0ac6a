"""The account that `advise` gives: the way to the target, what stands beside it, and how far to trust it."""

from collections.abc import Iterator, Sequence

from msgspec import Struct, structs

from harness.commands.advise.checks import basis_text, check_sections, fit_sentence, misses_sentence
from harness.commands.advise.data import advice_notice, advise_data
from harness.commands.advise.job import Advised
from harness.commands.advise.next_step import closing
from harness.commands.advise.page import advice_page
from harness.commands.advise.role_report import (
    findings_problems,
    labels_to_fix,
    role_notes,
    roles_section,
    roles_table,
    why_none_is_dropped,
)
from harness.commands.advise.way_report import (
    WayChange,
    beside_the_way,
    bill_sentence,
    hopes,
    no_plan,
    parts_of_the_way,
    way_in_brief,
    way_sentence,
)
from harness.levers.report import SavingWords, action_of, advice_data, sentences
from harness.logs.pull_requests import HOW_TO_NAME
from harness.render.blocks import Block, Bullets, Report, Text, Title, section
from harness.render.screen import SCREEN_LINES, screen_height, spaced
from harness.summary.bill import headline, subject

_LINES = SCREEN_LINES - 1  # the last is for naming the files written
_FEWEST_ROLES = 2
_MOST_ROLES = 12
_TO_JUDGE_ROLES = (
    "To see which roles earn their cost, add --findings FILE: saved findings, or posted comments."
)


class _Layout(Struct, frozen=True):
    """How much a screen shows."""

    is_brief: bool = True  # it leaves out what is wrong today, and how to make a change that needs a test
    roles: int = 0
    re_reviews: int = 0
    options: int = 0
    notes: int = 1


# What is added while there is room, the most useful first.
_EXTRAS: tuple[dict[str, int], ...] = (
    {"notes": 2},
    {"re_reviews": 2},
    {"is_brief": False},
    {"options": 2},
    {"notes": 3},
    {"options": 4},
    *({"notes": count} for count in range(4, 9)),
)


def advise_report(result: Advised) -> Report:
    opening: list[Block] = [
        Title(f"Advice on {subject(result.audit)}"),
        Text(f"{advice_notice(result)} Prices: {result.audit.prices}.", "faint"),
    ]
    if not result.calls:
        nothing = [*opening, Text(headline(result.audit), "strong"), Text(_nothing_to_replay(result))]
        return Report(advise_data(result), nothing, page=nothing)
    words = SavingWords(result.bill, result.months)
    way = way_sentence(result, words)
    tried = words.tried(result.tried) if result.tried else ""
    page = advice_page(
        result, words, [*opening, Text(sentences(bill_sentence(result), way, tried), "strong")]
    )
    opening.append(Text(f"{bill_sentence(result)} {tried or way}", "strong"))
    opening += [Text(problem, "alarm") for problem in findings_problems(result)]
    last = closing(result)
    screen = _fitted(result, words, opening, last)
    rows = [advice_data(advice) for advice in result.advice]
    return Report(advise_data(result), screen, _detail(result, words), page, (), rows, last)


def _nothing_to_replay(result: Advised) -> str:
    why = next(iter(result.audit.reasons), None)
    return "There is nothing to replay" + (f": {why}. harness audit lists what is missing." if why else ".")


def _detail(result: Advised, words: SavingWords) -> list[Block]:
    for_the_bot = [one for one in result.advice if result.is_for_the_bot(one)]
    for_one = [one for one in result.advice if not result.is_for_the_bot(one)]
    return [
        *roles_section(result),
        *words.sections(for_the_bot),
        *section("The same changes for one agent", words.table(for_one)),
        *check_sections(result),
    ]


def _fitted(
    result: Advised, words: SavingWords, opening: Sequence[Block], last: Sequence[Block]
) -> list[Block]:
    """The answer, and as much of what supports it as one screen holds."""

    def fits(layout: _Layout, *, with_blank_lines: bool) -> bool:
        blocks = [*opening, *_body(result, words, layout), *last]
        if with_blank_lines:
            return screen_height(blocks) <= _LINES - 1
        return screen_height(blocks) - sum(is_apart for is_apart, _ in spaced(blocks)) <= _LINES

    layout = _Layout()
    # Blank lines give way on a full screen, which is better than to lose what was asked for.
    for addition in () if result.tried else _asked_for(result):
        if fits(fuller := structs.replace(layout, **addition), with_blank_lines=False):
            layout = fuller
    for addition in _EXTRAS:
        if fits(fuller := structs.replace(layout, **addition), with_blank_lines=True):
            layout = fuller
    return [*opening, *_body(result, words, layout)]


def _asked_for(result: Advised) -> Iterator[dict[str, int]]:
    """Additions to the barest screen, the most useful first."""
    yield {"re_reviews": 1}
    has_role_note = any(role_notes(result)) and not any(labels_to_fix(result))
    if why_none_is_dropped(result) or result.too_long or has_role_note:
        yield {"notes": 2}
    if not result.audit.made_up:  # the sample's findings come unasked
        yield from ({"roles": rows} for rows in range(_FEWEST_ROLES, _MOST_ROLES + 1))


def _body(result: Advised, words: SavingWords, layout: _Layout) -> list[Block]:
    blocks: list[Block] = []
    if result.tried:
        blocks.append(Bullets([*result.tried.notes, way_in_brief(result, words)]))
    else:
        for heading, changes in parts_of_the_way(result, words).items():
            blocks += section(heading, Bullets([_step(change, words, layout.is_brief) for change in changes]))
    shown = () if result.tried else result.target.levers
    options = [one for one in result.focus.options if one.lever not in shown]
    # The closing command tests nothing that the screen does not offer.
    tested = set(result.compare.levers if result.compare else ()) - set(result.target.levers)
    tested -= set(result.tried.levers if result.tried else ())
    options = [one for place, one in enumerate(options) if place < layout.options or one.lever in tested]
    tables = [
        roles_table(result, layout.roles),
        words.short_table(options),
    ]
    notes = [
        *beside_the_way(result, words)[: layout.re_reviews],
        *labels_to_fix(result),
        *_notes(result, words)[: layout.notes],
    ]
    return [*blocks, *(table for table in tables if table.rows), Bullets(notes)]


def _step(change: WayChange, words: SavingWords, is_brief: bool) -> str:
    advice = change.advice
    if not is_brief:
        return words.explained(advice, saves=change.saves)
    action = action_of(advice)
    if advice.lever.keeps_answers:
        return sentences(action, advice.setting, advice.caveats, change.saves)
    return sentences(action, advice.ground, change.saves)


def _notes(result: Advised, words: SavingWords) -> list[str]:
    """The most important first."""
    target, audit = result.target, result.audit
    notes = [basis_text(result), why_none_is_dropped(result), *result.too_long, *role_notes(result)]
    if target.levers and not target.plan and not result.tried:
        notes.append(no_plan(result, words))
    if result.evidence is None and len(audit.agents) > 1:
        notes.append(_TO_JUDGE_ROLES)
    notes += [*hopes(result, words), fit_sentence(result.replay)]
    notes += [*result.notes, *([] if audit.made_up else audit.notes)][:2]
    if audit.reviews and not result.has_pull_requests:
        notes.append(HOW_TO_NAME)
    return list(dict.fromkeys(filter(None, [*notes, misses_sentence(result)])))
