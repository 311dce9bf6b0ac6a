"""Each role's worth, in words, as a table and as a chart."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR

from harness.commands.advise.evidence import Evidence
from harness.commands.advise.job import Advised
from harness.commands.advise.roles import RoleWorth, by_reason
from harness.core.money import dollars
from harness.render.blocks import Block, Bullets, Chart, Table, Text, section
from harness.support.text import plural, shorten

_LISTED = 12  # roles, on a page
_NAME_WIDTH = 28
_NAMES_WIDTH = 120
_HOW_TO_JOIN = (
    "A saved finding's `case` must be a review's id. For posted comments, log that id as PR@COMMIT, such as"
    " 812@4f2a9c1."
)


def findings_problems(result: Advised) -> Iterator[str]:
    """Why the findings that were given say nothing of any role."""
    evidence = result.evidence
    if evidence is None:
        return
    if not evidence.reviews:
        why = _mismatch(result, evidence)
        yield f"The findings cannot be joined to the log's reviews: {why}. {_HOW_TO_JOIN}"
    elif not evidence.roles.findings:
        yield f"There is no finding in the {plural(len(evidence.reviews), 'review')} that the file covers."
    elif not result.roles:
        yield (
            "The findings name no role, so no role's worth is known. Give each saved finding a `role`, or"
            " open each comment with the name of a role in the log, such as [security]."
        )
    elif not result.audit.agents:
        yield "The log names no roles, so their costs are unknown. Add --field agent=KEY."


def _mismatch(result: Advised, evidence: Evidence) -> str:
    logged = next(iter(result.audit.reviews), None)
    if logged is None:
        return "the log names none"
    if evidence.unjoined:
        return f"the file has {shorten(evidence.unjoined[0], 60)}, and the log {shorten(logged, 60)}"
    if result.bot.change:
        return f"the file has none of those since {result.bot.change.day}"
    return "the file has no review that succeeded"


def role_notes(result: Advised) -> Iterator[str]:
    """What the roles' figures leave out."""
    evidence = result.evidence
    if evidence is None or not result.roles:
        return
    roles = evidence.roles
    if roles.unattributed:
        yield f"No role is named by {roles.unattributed:,} of the {plural(roles.findings, 'finding')}."
    if evidence.unjoined:
        yield f"The findings of {plural(len(evidence.unjoined), 'review')} that the log lacks are left out."
    if evidence.assumes_clean:
        yield "Within the days that the findings cover, a review with none is taken to have found nothing."


def roles_table(result: Advised, most: int = _LISTED) -> Table:
    evidence = result.evidence
    if evidence is None:
        return Table([], [])
    rows = []
    for worth in result.roles[:most]:
        serious = [
            f"{count:,}" if evidence.roles.is_rated else "?" for count in (worth.serious, worth.sole_serious)
        ]
        name = shorten(worth.role, _NAME_WIDTH)
        rows.append([name, _cost(worth), f"{worth.findings:,}", serious[0], f"{worth.sole:,}", serious[1]])
    heading = f"role, in {plural(len(evidence.reviews), 'review')}"
    if len(result.roles) > most:
        heading = f"{most} of {len(result.roles):,} roles"
    return Table([heading, "cost", "findings", "serious", "its own", "own serious"], rows)


def _cost(worth: RoleWorth) -> str:
    if worth.cost is not None:
        return dollars(worth.cost)
    return f"{dollars(worth.spend.low, rounding=ROUND_FLOOR)}+" if worth.spend.low else "unknown"


def why_none_is_dropped(result: Advised) -> str:
    """Where the findings are too few or too bare to judge any role."""
    if result.evidence and result.roles and result.evidence.roles.lacks:
        return f"No role is offered for a drop: {result.evidence.roles.lacks}."
    return ""


def roles_section(result: Advised) -> list[Block]:
    evidence = result.evidence
    if evidence is None or not result.roles:
        return []
    scope = plural(len(evidence.reviews), "review")
    if evidence.pull_requests:
        scope += f" of {plural(evidence.pull_requests, 'pull request')}"
    terms = (
        f"In {scope}, the bot made {plural(evidence.roles.findings, 'finding')}; one that it repeated on a"
        " pull request counts once. A finding is a role's own if no other role made it, and serious if it is"
        " rated critical or high."
    )
    if any(worth.cost is None and worth.spend.low for worth in result.roles[:_LISTED]):
        terms += " A + marks a cost of which a part is unknown."
    kept = [
        f"Keep {shorten(', '.join(roles), _NAMES_WIDTH)}: {reason}."
        for reason, roles in by_reason(result.roles[:_LISTED]).items()
    ]
    reasons = Bullets([*kept, *role_notes(result)])
    return section("What each role is worth", Text(terms), _chart(result), roles_table(result), reasons)


def _chart(result: Advised) -> Chart:
    title = "What each role cost, and the findings that it alone made"

    def draw() -> str:
        from harness.render.roles_chart import RoleBar, cost_against_findings

        bars = [
            RoleBar(
                worth.role,
                float(worth.spend.low),
                _cost(worth),
                worth.sole,
                worth.sole_serious,
                not worth.why_keep,
            )
            for worth in result.roles[:_LISTED]
        ]
        return cost_against_findings(f"{title}. {'Made up' if result.audit.made_up else 'Measured'}.", bars)

    return Chart("roles", title, draw)
