"""What the findings say for or against dropping some roles, or moving them to another model."""

from collections.abc import Set

from harness.commands.advise.roles import RoleWorths
from harness.levers.report import findings_text, listed
from harness.levers.table import Lever
from harness.support.text import plural


def ground_for(lever: Lever, roles: RoleWorths, changed: Set[str], dropped: Set[str]) -> str:
    """`changed` are the roles that the lever is for, and `dropped` those that go at the same time."""
    made = roles.made_by(changed)
    if not made or (lever.kind.names_model and not roles.is_rated):
        return ""
    they, their = ("it", "its") if len(changed) == 1 else ("they", "their")
    own, serious = roles.own(changed)
    serious_after = roles.own(changed, dropped).serious
    if not lever.kind.names_model:
        said = f"{they} alone made {findings_text(own, serious if roles.is_rated else None)}"
        if not own:
            said = f"other roles made all {made:,} of {their} findings too"
    elif serious_after:
        said = f"{they} alone made {plural(serious, 'serious finding')}"
    elif roles.may_lose_serious(changed | dropped):
        said = f"none of {their} own findings is rated serious"
    else:
        said = f"{they} found nothing serious that other roles missed"
    if serious_after > serious:
        said += f" ({serious_after:,} serious without {listed(sorted(dropped - changed))})"
    return said
