"""The screen and the page of `compare`."""

import re
import shlex
from collections.abc import Sequence

from harness.commands.compare.data import compare_data
from harness.commands.compare.decision import (
    about,
    decision,
    lower_bound,
    margin,
    other_findings,
    upper_bound,
)
from harness.commands.compare.matches import Located
from harness.commands.compare.result import Compared
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.words import asked_text, floor_of, safe_cap
from harness.core.money import ZERO, dollars
from harness.render.blocks import Block, Bullets, Chart, Command, Report, Table, Text, Title, section
from harness.render.words import first_few, percent
from harness.support.text import plural, shorten
from harness.support.times import MONTH, WEEK

_LISTED = 5  # findings of each kind, for each variant
_FINDING_CHARACTERS = 160


def compare_report(result: Compared) -> Report:
    if result.rehearsed:
        return _rehearsal_report(result)
    said = decision(result)
    top: list[Block] = [Title(_title(result)), Text(_basis(result), "faint")]
    top += [Text(result.halted, "alarm")] if result.halted else []
    top += [Text(said, "strong"), *(Text(each, "alarm") for each in result.substitutions)]
    top += [*map(Text, other_findings(result.variants))]
    table: list[Block] = [_table(result), Text(_key(result), "faint")] if result.changes else []
    models, cost = _models(result), _cost(result)
    summary: list[Block] = [
        *top,
        *_next_step(result),
        *table,
        Bullets([*models, *result.warnings, *cost, *first_few(result.notes, 3)]),
    ]
    findings = [block for variant in result.variants[1:] for block in _findings(variant, result)]
    page: list[Block] = [
        *top,
        *_chart(result),
        *map(_verdict_first, table),
        *section("Read this first", Bullets(result.warnings)),
        *section("What to do next", *_next_step(result)),
        *section("What this comparison cost", *map(Text, cost)),
        *findings,
        *section("The models that each variant called", Bullets(models)),
        *section("How it was measured", Bullets([*_method(result), *result.notes])),
    ]
    return Report(compare_data(result, said), summary, [*findings, Bullets(result.notes)], page)


def _title(result: Compared) -> str:
    today, *others = (variant.name for variant in result.variants)
    against = " and ".join(others) if len(others) <= 2 else plural(len(others), "variant")
    bot = f"Reviews of {result.source}" if result.source else "Review bot"
    return f"{'Sample review bot' if result.made_up else bot}: {today} against {against}"


def _basis(result: Compared) -> str:
    changes = plural(result.changes, "change")
    if result.made_up:
        return f"The findings and costs of these {changes} are made up, to show what a result looks like."
    if result.basis == "recorded":
        return f"Measured from saved findings, on {changes}."
    of = f" of the {result.planned:,} planned" if result.changes < result.planned else ""
    return (
        f"Measured on {changes}{of}, on {result.day}. Costs are estimated from real token counts, as"
        " if each review began with an empty cache."
    )


def _table(result: Compared) -> Table:
    def row(variant: VariantScore) -> list[str]:
        today = variant is result.variants[0]
        verdict = variant.verdict or ("" if today else "none")
        return [
            f"{variant.name} (today)" if today and variant.name != "today" else variant.name,
            dollars(variant.per_review),
            f"{variant.findings_per_change or 0:.1f}",
            "" if variant.kept is None else percent(variant.kept),
            lower_bound(variant.kept_low),
            verdict,
        ]

    return Table(
        ["variant", "cost", "findings", "kept", "at least", "verdict"], list(map(row, result.variants))
    )


def _verdict_first(block: Block) -> Block:
    """On a phone the last columns are out of sight."""
    if not isinstance(block, Table):
        return block
    columns, *rows = ([name, verdict, *figures] for name, *figures, verdict in (block.columns, *block.rows))
    return Table(columns, rows, left=2)


def _key(result: Compared) -> str:
    stopped = "".join(
        f" {each.name} was stopped after {plural(each.changes, 'change')}, since it was sure to lose."
        for each in result.variants
        if each.stopped and each.changes < result.changes
    )
    pace = result.changes_per_month
    month = f" A month is taken as {pace:,.0f} reviews (--changes-per-month)." if pace else ""
    return (
        "Cost and findings are for one review. To pass (keeps), a variant must be sure to catch at least"
        f" {margin(result)} as much as today's bot.{stopped}{month}"
    )


def _next_step(result: Compared) -> list[Block]:
    if result.halted or not result.run_dir:
        return []
    resume = f"--resume {shlex.quote(str(result.run_dir))}"
    if any(each.finds_different_things for each in result.variants):
        said = (
            "Labels, or a third bot on another model, would settle it. Repeat the command with this added. No"
            " finished review is paid for again."
        )
        return [Text(said), Command([f"{resume} --reference 'COMMAND or FILE'"])]
    best = (
        next(each for each in result.variants if each.name == result.recommended)
        if result.recommended
        else None
    )
    cheaper = (each for each in result.variants if (each.saving or 0) > ((best and best.saving) or 0))
    if needs := [each.changes_needed for each in cheaper if each.changes_needed]:
        more = (result.spent or ZERO) * (min(needs) - result.changes) / result.changes
        cost = f" That is an estimated {about(more)} more, so raise --approve-cost too." if more else ""
        said = f"If you have that many changes, repeat the command with this added.{cost}"
        return [Text(said), Command([f"{resume} --last {min(needs) + result.planned - result.changes}"])]
    return []


def _models(result: Compared) -> list[str]:
    def said(variant: VariantScore) -> str:
        if len(variant.asked) == 1:
            return asked_text(variant.asked)
        return ", and ".join(
            f"{asked_text([each])} in {plural(n, 'call')}" for each, n in variant.asked.items()
        )

    if all(said(variant) == variant.name for variant in result.variants):
        return ["Each variant asked only for the model that it is named after."]
    return [f"{variant.name} asked for {said(variant)}." for variant in result.variants if variant.asked]


def _cost(result: Compared) -> list[str]:
    if result.basis != "live":
        return []
    if result.spent is None:
        return ["The models were local, so nothing was billed."]
    said = f"The comparison was billed {'at least ' * bool(result.unknown_calls)}{dollars(result.spent)}"
    chosen = next((each for each in result.variants if each.name == result.recommended), None)
    if chosen and chosen.per_month:
        weeks = float(result.spent / chosen.per_month) * MONTH / WEEK
        said += f", which the saving repays in {f'{weeks:,.1f} weeks' if weeks >= 0.1 else 'under a day'}"
    elif chosen and chosen.saving:
        said += f", which the saving repays in {plural(round(result.spent / chosen.saving), 'review')}"
    unknown = (
        f" The cost of {plural(result.unknown_calls, 'call')} is unknown." if result.unknown_calls else ""
    )
    return [f"{said}.{unknown}"]


def _findings(variant: VariantScore, result: Compared) -> list[Block]:
    today, rerun = result.variants[0].name, result.reference == "rerun"
    blocks: list[Block] = []
    if variant.missed:
        made = f"both runs of {today} made" if rerun else f"{today} made, and the reference confirms"
        noise = "An unchanged bot may miss some findings too, from one run to the next."
        if rerun and variant.misses and variant.misses[1]:
            own, second = map(percent, variant.misses)
            noise = (
                f"An unchanged bot misses some findings too. A second run of {today} misses {second} of the"
                f" first run's findings, and {variant.name} misses {own}."
            )
        missed = f"{variant.name} missed {plural(len(variant.missed), 'finding')} that {made}"
        said = f"{noise} In {plural(variant.changes, 'change')}, {missed}."
        blocks += section(f"What {variant.name} missed", Text(said), *_listed(variant.missed))
    if variant.new:
        others = f"neither run of {today} made" if rerun else f"{today} did not"
        said = f"It made {plural(len(variant.new), 'finding')} that {others}. They may be right or wrong."
        blocks += section(f"What only {variant.name} found", Text(said), *_listed(variant.new))
    return blocks


def _listed(findings: Sequence[Located]) -> list[Block]:
    rated = any(finding.severity for _, finding in findings)
    more = f"These are the {f'{_LISTED} most severe' if rated else f'first {_LISTED}'}."
    more += " compare.json lists them all."
    return [
        Bullets(list(map(_line, findings[:_LISTED]))),
        *([Text(more, "faint")] if findings[_LISTED:] else []),
    ]


def _line(located: Located) -> str:
    """Its severity, its words and its place, each once, though its text may have them all."""
    change, finding = located
    text = re.sub(r"`+|\*\*", "", finding.text[:2000])
    if finding.file:
        text = re.sub(
            rf"(?:\s[-\u2014]\s)?(?:File: )?{re.escape(finding.file)}:\d+(?:-\d+)?", "", text, count=1
        )
    tag = re.escape(finding.severity) if finding.severity else "$"
    # A list's number, a severity after the title, and the label of the place that was just taken out.
    text = re.sub(rf"(?im)\A\d+[.)] +| \({tag}\)$|^(?:location|where|file): *$", "", text)
    text = re.sub(rf"^[\s:|\u2014-]*(?:\W?{tag}\b\W?[\s:|\u2014-]*)?", "", text)
    words = " ".join(re.sub(r"(?<=\w) *\n", ". ", text).split())
    if len(words) > _FINDING_CHARACTERS:
        words = f"{words[:_FINDING_CHARACTERS].rpartition(' ')[0] or words[:_FINDING_CHARACTERS]}..."
    level = f"{shorten(finding.severity, 20).capitalize()}: " if finding.severity else ""
    return f"{level}{words} ({', '.join(filter(None, [finding.place, f'change {change}']))})".strip()


def _method(result: Compared) -> list[str]:
    today = result.variants[0].name
    if result.reference == "rerun":
        kept = (
            f"{today} reviewed each change twice, since a bot does not repeat itself exactly. Kept is how"
            " often a variant matches those two runs, divided by how often they match each other."
        )
    else:
        kept = (
            f"Kept is how many of {result.reference_description} a variant makes, divided by how many"
            f" {today} makes."
        )
    return [
        f"{kept} It can pass 100%.",
        "Two findings are the same if their words overlap enough, with a bonus for the same place. No model"
        " judged them, and nobody checked whether they are right.",
        f"A variant that really keeps under {margin(result)} passes at most about one time in twenty, if that"
        " line was chosen before the run.",
        *([f"Calls are priced with price book {result.prices}."] if result.prices else []),
    ]


def _chart(result: Compared) -> list[Block]:
    from harness.render.tradeoff import Contender, tradeoff

    today, *others = result.variants
    choices = [
        Contender(
            each.name, float(each.per_review), each.kept, each.kept_low, each.kept_high, each.verdict or ""
        )
        for each in others
        if each.per_review is not None and each.kept is not None
    ]
    if not choices or today.per_review is None:
        return []
    name = today.name if today.name == "today" else f"{today.name} (today)"
    choices.append(Contender(name, float(today.per_review), 1, None, None, "today"))
    title = "Findings kept, with their bounds, against cost"
    bounds = (f"{c.name} keeps {lower_bound(c.low)} to {upper_bound(c.high)}." for c in choices if c.high)
    return [
        Chart("kept", " ".join([f"{title}.", *bounds]), lambda: tradeoff(title, choices, 1 - result.max_loss))
    ]


def _rehearsal_report(result: Compared) -> Report:
    reviews, floor = result.planned * len(result.rehearsed), floor_of(result.rehearsed, result.planned)
    reservation = max(command.reservation for command in result.rehearsed)
    said = f"Every command can be measured. A real run makes {plural(reviews, 'review')} of"
    said += f" {plural(result.planned, 'change')}"
    said += f", and costs at least {dollars(floor)}." if floor and reservation else "."
    rows = [[each.name, asked_text(each.asked), dollars(each.floor)] for each in result.rehearsed]
    blocks: list[Block] = [
        Title(_title(result)),
        Text(
            "Simulated: the replies were made up, and harness sent nothing. It cannot stop a bot that has a"
            " login of its own.",
            "faint",
        ),
        Text(said, "strong"),
        Table(["variant", "asks for", "a review, at least"], rows, left=2),
        Bullets(result.warnings),
    ]
    if reservation:
        step = (
            "That floor is only the first prompts, on the smallest change. An agent that reads files costs"
            " many times more. To measure, add --approve-transmission --approve-cost USD."
            f" {safe_cap(reviews, reservation)}"
        )
    else:
        step = "To measure, add --approve-transmission and the server's --base-url."
    return Report(compare_data(result, said), [*blocks, Text(step)], page=[*blocks, Text(step)])
