"""The page that `advise` writes. A manager can read it: settings and commands come last, in one section."""

import re
from collections.abc import Sequence

from harness.commands.advise.checks import basis_notes, causes_section
from harness.commands.advise.job import Advised
from harness.commands.advise.next_step import closing
from harness.commands.advise.role_report import findings_problems, roles_section
from harness.commands.advise.way_report import WayChange, hopes, no_plan, parts_of_the_way, way_chart
from harness.levers.report import SavingWords, action_of, sentences, skipped_text
from harness.levers.saving import Advice
from harness.render.blocks import Block, Bullets, Text, section

_STEP_WIDTH = 600  # a page has room to name every role that a step moves
# A flag, a command, a key or a lever.
_FOR_AN_ENGINEER = re.compile(r"(?<!\w)--\w|\bharness \w|\w=\w|`")


def advice_page(result: Advised, words: SavingWords, opening: Sequence[Block]) -> list[Block]:
    way = parts_of_the_way(result, words)
    re_reviews = result.focus.re_reviews
    others = [one for one in result.focus.options if one.lever not in result.target.levers]
    notes = [*findings_problems(result), *hopes(result, words), *basis_notes(result)]
    if result.target.levers and not result.target.plan:
        notes.insert(0, no_plan(result, words))
    technical = [note for note in notes if _FOR_AN_ENGINEER.search(note)]
    named = [change.advice for changes in way.values() for change in changes]
    settings = [*(result.tried.notes if result.tried else ()), *map(_setting, [*named, *re_reviews, *others])]

    blocks = [*opening, way_chart(result)]
    for heading, changes in way.items():
        blocks += section(heading, Bullets([_explained(change) for change in changes]))
    blocks += roles_section(result)
    if re_reviews:
        alone = Text("These are no part of the steps above. Each is priced alone, against today's bill.")
        blocks += section("Fewer re-reviews", alone, Bullets([_skipping(one, words) for one in re_reviews]))
    blocks += section("Other changes, each priced alone", words.short_table(others))
    blocks += causes_section(result)
    blocks += section("What this rests on", Bullets([note for note in notes if note not in technical]))
    return blocks + section("Settings and commands", Bullets([*settings, *technical]), *closing(result))


def _explained(change: WayChange) -> str:
    advice = change.advice
    problem = advice.ground or advice.finding or advice.lever.problem
    return sentences(action_of(advice, _STEP_WIDTH), problem, change.saves, advice.caveat)


def _skipping(advice: Advice, words: SavingWords) -> str:
    saves = f"that {words.verdict(advice.saving)}"
    return sentences(advice.lever.action, saves, advice.caveat, skipped_text(advice.skipped))


def _setting(advice: Advice) -> str:
    return f"{action_of(advice)} ({advice.lever}). {sentences(advice.setting, advice.setting_caveat)}"
