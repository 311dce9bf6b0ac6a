"""Each role's worth, in words, as a table and as a chart."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR
from difflib import get_close_matches

from harness.commands.advise.evidence import Evidence
from harness.commands.advise.job import Advised
from harness.commands.advise.log_findings import pull_request_number
from harness.commands.advise.roles import NO_ROLE, NO_SEVERITY, RoleWorth, by_reason
from harness.core.money import dollars
from harness.levers.report import listed
from harness.render.blocks import Block, Bullets, Chart, Table, Text, section
from harness.support.text import plural, shorten

_LISTED = 12  # roles, on a page
_NAME_WIDTH = 28
_PLACE_WIDTH = 80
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
    if evidence.is_empty:
        yield "The findings file is empty, so no role's worth is known."
    elif not evidence.reviews:
        yield f"The findings cannot be joined to the log's reviews: {_mismatch(result, evidence)}"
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
        return f"the log names none. {_HOW_TO_JOIN}"
    if not evidence.unjoined:
        if result.bot.change:
            return f"the file has none of those since {result.bot.change.day}."
        return "every review in the file failed."
    examples = f"the file has {shorten(evidence.unjoined[0], 60)}, and the log {shorten(logged, 60)}"
    in_file = set(map(pull_request_number, evidence.unjoined)) - {""}
    in_log = set(map(pull_request_number, result.audit.reviews)) - {""}
    if not in_file or not in_log:
        return f"{examples}. {_HOW_TO_JOIN}"
    if in_file.isdisjoint(in_log):
        return "none of the file's pull requests is in the log. Take both from one repository and period."
    return f"they share pull requests, but no commit: {examples}. Log the head commit of each review."


def labels_to_fix(result: Advised) -> Iterator[str]:
    """Flaws in the findings that change the advice, and that the user can mend. Every screen has them."""
    if result.evidence is None or not result.audit.agents:
        return
    logged = {worth.role.lower(): worth.role for worth in result.roles if worth.spend.reviews}
    strays = [w.role for w in result.roles if not w.spend.reviews and w.role not in result.audit.agents]
    if strays and logged:
        nearest = [get_close_matches(role, logged, n=1, cutoff=0)[0] for role in strays[:_LISTED]]
        yield (
            f"The findings name {listed(strays)}, which the log lacks. Its nearest:"
            f" {listed([logged[name] for name in nearest])}. Give each role one name in both."
        )
    for reason, lack in ((NO_ROLE, "no known role"), (NO_SEVERITY, "no severity")):
        if kept := [worth for worth in result.roles if worth.why_keep == reason]:
            count, first = result.evidence.roles.to_label(kept[0])
            names = [worth.role for worth in (kept if reason == NO_ROLE else kept[:1])]
            place = shorten(first.finding.place or repr(first.finding.text), _PLACE_WIDTH)
            blocks, which = ("blocks", "it") if count == 1 else ("block", "them, starting with")
            yield (
                f"{plural(count, 'finding')} with {lack} {blocks} the drop of {listed(names)}. Label {which}:"
                f" {place} in review {shorten(first.reviews[0], _PLACE_WIDTH)}."
            )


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


def _shown(result: Advised, most: int = _LISTED) -> list[RoleWorth]:
    """The most expensive first. One with serious findings of its own, or an unknown cost, is cut last."""
    kept = sorted(result.roles, key=lambda worth: not worth.sole_serious and worth.cost is not None)[:most]
    return [worth for worth in result.roles if worth in kept]


def roles_table(result: Advised, most: int = _LISTED, cost: str = "cost") -> Table:
    evidence = result.evidence
    if evidence is None:
        return Table([], [])
    rows = []
    for worth in _shown(result, most):
        serious = [f"{count:,}" if worth.is_rated else "?" for count in (worth.serious, worth.sole_serious)]
        name = shorten(worth.role, _NAME_WIDTH)
        rows.append([name, _cost(worth), f"{worth.findings:,}", serious[0], f"{worth.sole:,}", serious[1]])
    heading = f"role, in {plural(len(evidence.reviews), 'review')}"
    if len(result.roles) > most:
        heading = f"{most} of {len(result.roles):,} roles"
    return Table([heading, cost, "findings", "serious", "its own", "own serious"], rows)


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
    if any(worth.cost is None and worth.spend.low for worth in _shown(result)):
        terms += " A + marks a cost of which a part is unknown."
    kept = [
        f"Keep running {shorten(', '.join(roles), _NAMES_WIDTH)}: {reason}."
        for reason, roles in by_reason(_shown(result)).items()
    ]
    reasons = Bullets([*kept, *labels_to_fix(result), *role_notes(result)])
    table = roles_table(result, cost="cost in the log's period")
    return section("What each role is worth", Text(terms), _chart(result), table, reasons)


def _chart(result: Advised) -> Chart:
    title = "What each role cost in the log's period, and the findings that it alone made"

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
            for worth in _shown(result)
        ]
        return cost_against_findings(f"{title}. {'Made up' if result.audit.made_up else 'Measured'}.", bars)

    return Chart("roles", title, draw)
