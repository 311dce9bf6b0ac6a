"""A bot in words: its stages, its models and what was assumed of them."""

from collections.abc import Sequence
from typing import Any

from harness.bot.stages import Role
from harness.core.assumptions import Assumptions, Band, exactly
from harness.render.blocks import Block, Bullets, Report, Table, Text, Title, section
from harness.render.words import number, value_text
from harness.support.text import plural

_HOW_TO_MEASURE = "To measure them, make a live run with --repeat 3, then pass its folder as --like RUN."
_IDLE = {
    "gap_seconds": 0,
    "tokens_per_turn": 0,
    "turns": 1,
    "preamble_tokens": 0,
    "reviews_per_change": 1,
    "re_review_share": 1,
}
_OF_LATER_STAGES = ("answer_tokens", "findings")
_TELLING = ("turns", "preamble_tokens", "tokens_per_turn", "review_output_tokens")


def _stages(roles: Sequence[Role]) -> dict[str, list[Role]]:
    stages: dict[str, list[Role]] = {}
    for role in roles:
        stages.setdefault(role.stage, []).append(role)
    return stages


def shape_text(roles: Sequence[Role]) -> str:
    stages = _stages(roles)
    if len(stages) == 1:
        return plural(len(roles), "reviewer")
    return f"{len(stages)} stages ({', '.join(stages)})"


def models_text(roles: Sequence[Role], librarian: Role | None = None) -> str:
    models = dict.fromkeys(f"{role.offer.model.name} at {role.offer.provider.name}" for role in roles)
    names = {role.offer.model.name for role in roles}
    digest = (
        f", digest by {librarian.offer.model.name}"
        if librarian and librarian.offer.model.name not in names
        else ""
    )
    return ", ".join(models) + digest


def assumptions_data(assume: Assumptions) -> dict[str, Any]:
    data: dict[str, Any] = {name: list(band) for name, band in assume.bands.items()}
    return data | {
        "digest_tokens": {"min": assume.digest_min, "max": assume.digest_max},
        "measured": assume.measured,
        "measured_in": assume.measured_in,
    }


def roles_data(roles: Sequence[Role]) -> list[dict[str, Any]]:
    return [
        {
            "stage": role.stage,
            "role": role.name,
            "model": role.offer.model.name,
            "provider": role.offer.provider.name,
        }
        | {
            "effort": role.offer.effort,
            "tier": role.offer.tier or "standard",
            "cache_ttl": role.offer.lifetime,
        }
        | {"max_output_tokens": role.output_cap, "assumptions": assumptions_data(role.assume)}
        for role in roles
    ]


def _band_text(band: Band) -> str:
    return number(band.mid) + (
        f" ({number(band.low)} to {number(band.high)})" if band.low != band.high else ""
    )


def _in_use(lead: Role, roles: Sequence[Role]) -> dict[str, Band]:
    unused = _OF_LATER_STAGES if len(_stages(roles)) == 1 else ()
    return {name: band for name, band in lead.assume.bands.items() if name not in unused}


def _alike(lead: Role, roles: Sequence[Role]) -> bool:
    return all((role.assume, role.offer) == (lead.assume, lead.offer) for role in roles)


def assumptions_text(lead: Role, roles: Sequence[Role]) -> Text:
    """The short form, for a terminal."""
    bands, assume = _in_use(lead, roles), lead.assume
    listed = [
        value_text(name, band.mid, (band.low, band.high) if band.low != band.high else None)
        for name, band in bands.items()
        if band != exactly(_IDLE.get(name, -1))
    ]
    listed.append(f"a digest has {assume.digest_min:,} to {assume.digest_max:,} tokens")
    whose = "" if _alike(lead, roles) else f" for {lead.name} (the report has each role's)"
    return Text(f"Assumed{whose}: {'; '.join(listed)}. {_provenance(lead)}", "faint")


def assumptions_section(lead: Role, roles: Sequence[Role]) -> list[Block]:
    assume, alike = lead.assume, _alike(lead, roles)
    rows = [
        [
            value_text(name, band.mid),
            name,
            "measured" if name in assume.measured else "assumed",
            *map(number, band[::2]),
        ]
        for name, band in _in_use(lead, roles).items()
    ]
    digest = f"{assume.digest_min:,}", f"{assume.digest_max:,}"
    rows.append(["the digest's size has limits", "digest_tokens", "assumed", *digest])
    table = Table(
        ["assumption" if alike else f"assumption for {lead.name}", "key", "basis", "low", "high"], rows, 3
    )
    return section("Assumptions", table, *([] if alike else [_roles_table(roles)]), Text(_provenance(lead)))


def _roles_table(roles: Sequence[Role]) -> Table:
    rows = [
        [
            role.stage,
            role.name,
            " ".join(filter(None, (role.offer.model.name, role.offer.effort, role.offer.tier))),
        ]
        + [_band_text(role.assume.bands[name]) for name in _TELLING]
        for role in roles
    ]
    return Table(["stage", "role", "model", "turns", "system and tools", "tokens a turn", "output"], rows, 3)


def _provenance(lead: Role) -> str:
    assume, cap = lead.assume, lead.output_cap
    over = assume.review_output_tokens.high > cap * assume.turns.high
    capped = f" No answer is longer than the cap of {cap:,} tokens." if over else ""
    if assume.measured_in:
        names = [name for name in assume.measured if name in assume.bands]
        return f"Measured in {assume.measured_in}: {', '.join(names)}. The rest are guesses.{capped}"
    return f"These are guesses.{'' if lead.uses_tools else f' {_HOW_TO_MEASURE}'}{capped}"


def not_reviewed_report(data: dict[str, Any], notes: list[str]) -> Report:
    blocks: list[Block] = [
        Title("Not reviewed. Nothing was sent."),
        Bullets(notes),
    ]
    return Report(data, blocks, page=blocks)
