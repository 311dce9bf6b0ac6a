"""The parts of the page that show findings: by group, those that were missed, and those that are new."""

from collections.abc import Sequence
from math import ceil

from harness.commands.compare.decision import count_of
from harness.commands.compare.matches import Located
from harness.commands.compare.result import Compared
from harness.commands.compare.rule import GroupScore
from harness.commands.compare.scores import VariantScore
from harness.commands.compare.words import finding_line
from harness.render.blocks import Block, Bullets, Table, Text, section
from harness.render.words import percent
from harness.support.text import plural

_LISTED = 5  # findings of each kind, for each variant
_MOST_SERIOUS_LISTED = 10
_EXAMPLE_LISTED = 10


def variant_sections(variant: VariantScore, result: Compared) -> list[Block]:
    return [*_groups(variant, result), *_missed(variant, result), *_new(variant, result)]


def example_section(result: Compared) -> list[Block]:
    if not result.example:
        return []
    how = "by rule, from its exact form"
    if result.reader and result.reader.reviews:
        how = f"by {result.reader.model} where it is free text"
    said = (
        f"These are the findings in {result.variants[0].name}'s review of {result.example[0].change}, as"
        f" read {how}."
    )
    lines = [finding_line(finding) for _, finding in result.example[:_EXAMPLE_LISTED]]
    return section("How a review was read", Text(said), Bullets(lines))


def _groups(variant: VariantScore, result: Compared) -> list[Block]:
    rows = [_group_row(group) for group in variant.groups if group.today or group.variant]
    if not rows:
        return []
    said = f"How many of {result.reference_description} each bot made."
    if result.reference == "rerun":
        said = (
            f"How many of {result.variants[0].name}'s findings each bot found again, as the mean for its two"
            " runs."
        )
    table = Table(
        ["findings", "result", "kept", "needs", variant.name, result.variants[0].name], rows, left=2
    )
    return section(f"What {variant.name} keeps, by group", Text(said), table)


def _group_row(group: GroupScore) -> list[str]:
    names = {
        "role": f"role {group.name}",
        "unknown_rating": f"rated {group.name}",
        "large": "in large changes",
        "rated": f"also rated {group.name}",
        "placed": "all, at the same place",
        "explained": f"{group.name}, explained alike",
    }
    name = names.get(group.kind, group.kind)
    counts = [f"{count:,.1f}".removesuffix(".0") for count in (group.variant, group.today)]
    if not group.needed:
        return [name, "too few", "", "", *counts]
    shares = [percent(count / group.today) for count in (group.variant, group.needed)]
    return [name, "holds" if group.holds else "too low", *shares, *counts]


def _missed(variant: VariantScore, result: Compared) -> list[Block]:
    if not variant.missed:
        return []
    today = result.variants[0].name
    made = (
        f"both runs of {today} made"
        if result.reference == "rerun"
        else f"{today} and the reference both made"
    )
    serious = sum(each.finding.is_serious for each in variant.missed)
    said = (
        f"In {plural(variant.changes, 'change')}, {variant.name} missed"
        f" {plural(len(variant.missed), 'finding')} that {made}"
    )
    said += f", {serious:,} of them serious." if variant.group("serious") else "."
    most = _LISTED if variant.stopped else min(max(serious, _LISTED), _MOST_SERIOUS_LISTED)
    listed = _listed(variant.missed, most)
    return section(f"What {variant.name} missed", Text(f"{_noise(variant, result)} {said}"), *listed)


def _noise(variant: VariantScore, result: Compared) -> str:
    group, today = variant.group("serious"), result.variants[0].name
    if group is None or not group.reference:
        return "An unchanged bot misses some findings too, from one run to the next."
    whose = f"one run of {today}" if result.reference == "rerun" else "the reference"
    todays, own = (ceil(group.reference) - ceil(made) for made in (group.today, group.variant))
    return (
        f"An unchanged bot misses findings too. Of the {count_of(group.reference)} serious findings in"
        f" {whose}, {today} itself misses {todays}, and {variant.name} misses {own}."
    )


def _new(variant: VariantScore, result: Compared) -> list[Block]:
    if not variant.new:
        return []
    today = result.variants[0].name
    others = f"neither run of {today} made" if result.reference == "rerun" else f"{today} did not"
    said = f"It made {plural(len(variant.new), 'finding')} that {others}. They may be right or wrong."
    return section(f"What only {variant.name} found", Text(said), *_listed(variant.new, _LISTED))


def _listed(findings: Sequence[Located], most: int) -> list[Block]:
    blocks: list[Block] = [Bullets([finding_line(finding, change) for change, finding in findings[:most]])]
    if len(findings) > most:
        which = f"{most} most severe" if any(finding.level for _, finding in findings) else f"first {most}"
        blocks.append(Text(f"These are the {which}. compare.json lists them all.", "faint"))
    return blocks
