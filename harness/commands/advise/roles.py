"""What each role of a bot costs and finds, and which of them it could do without."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from decimal import Decimal
from itertools import filterfalse
from typing import NamedTuple

from msgspec import Struct, structs

from harness.commands.advise.distinct import DistinctFinding
from harness.commands.advise.role_costs import NO_CALLS, RoleSpend
from harness.commands.advise.role_names import is_for_security, key_of, leads_or_verifies
from harness.core.assumptions import DEFAULT_MAX_LOSS

FEWEST_PULL_REQUESTS = 30  # in ten, a useful security role often shows no finding of its own
# Of all findings. With the rest of compare's margin left for chance, the bot can pass without them.
MOST_OWN_SHARE = DEFAULT_MAX_LOSS / 2
_MOST_FAILING = 0.05  # of a role's reviews; past that, what it finds says little of what it could find
_UNRATED = "the findings have no severities"
NO_SEVERITY = "some findings that no other role made have no severity"
NO_ROLE = "the findings that name no role might be lost too"
_TOO_FEW = f"it takes {FEWEST_PULL_REQUESTS} pull requests to tell what a role finds"


class RoleWorth(Struct, frozen=True, kw_only=True):
    """Over the reviews that both the log and the findings cover."""

    role: str  # as the log names it
    name_in_findings: str
    spend: RoleSpend
    findings: int
    serious: int
    sole: int  # that no other role made
    sole_serious: int
    is_rated: bool  # False: none of its findings has a severity, so any may be serious
    why_keep: str = ""  # empty: dropping it is worth a test

    @property
    def cost(self) -> Decimal | None:
        return self.spend.cost


class _Kind(NamedTuple):
    """Findings that count alike."""

    roles: frozenset[str]  # empty: it names none
    is_serious: bool
    is_rated: bool

    @property
    def finders(self) -> frozenset[str]:
        """A lead or a verifier that shares the credit only repeated what another role found."""
        return frozenset(filterfalse(leads_or_verifies, self.roles)) or self.roles


class OwnFindings(NamedTuple):
    findings: int
    serious: int


class RoleWorths:
    def __init__(self, spends: Mapping[str, RoleSpend], findings: Sequence[DistinctFinding]) -> None:
        """`spends` has the log's roles."""
        named = Counter((one.finding.roles, one.finding.level) for one in findings)
        examples = {(one.finding.roles, one.finding.level): one for one in reversed(findings)}
        spellings = {key_of(role): role for role in spends}
        exact = {role.lower(): role for role in spends}
        self._names_in_findings: dict[str, str] = {}
        self._kinds = Counter[_Kind]()
        self._examples: dict[_Kind, DistinctFinding] = {}
        for (names, level), count in named.items():
            roles = [exact.get(name) or spellings.setdefault(key_of(name), name) for name in names]
            self._names_in_findings |= dict(zip(roles, names, strict=True))
            kind = _Kind(frozenset(roles), level in ("critical", "high"), level is not None)
            self._kinds[kind] += count
            self._examples.setdefault(kind, examples[names, level])
        self.findings = len(findings)
        self.unattributed = self._count(kind for kind in self._kinds if not kind.roles)
        self.is_rated = any(kind.is_rated for kind in self._kinds)
        roles = [*spends, *self._names_in_findings] if self._names_in_findings else []
        worths = [self._worth(role, spends.get(role, NO_CALLS)) for role in dict.fromkeys(roles)]
        self.worths = sorted(worths, key=lambda worth: -worth.spend.low)  # the most expensive first

    @property
    def lacks(self) -> str:
        """Why no role at all can be judged."""
        if not self.is_rated:
            return _UNRATED
        return "" if any(w.spend.pull_requests >= FEWEST_PULL_REQUESTS for w in self.worths) else _TOO_FEW

    @property
    def droppable(self) -> list[RoleWorth]:
        """Each on its own: two that back each other up cannot both go."""
        return [worth for worth in self.worths if not worth.why_keep]

    def for_a_cheaper_model(self, dropped: Collection[str]) -> list[str]:
        """Roles such that every serious finding is still made by one that stays as it is."""
        chosen: list[str] = []
        for worth in self.worths:
            is_free = worth.role not in dropped and not self._why_untouched(worth)
            if is_free and not self.may_lose_serious({*dropped, *chosen, worth.role}):
                chosen.append(worth.role)
        return chosen

    def may_lose_serious(self, roles: Set[str]) -> bool:
        return any(map(_may_be_serious, self._only_by(roles)))

    def made_by(self, roles: Set[str]) -> int:
        return self._count(kind for kind in self._kinds if kind.roles & roles)

    def own(self, roles: Set[str], gone: Set[str] = frozenset()) -> OwnFindings:
        """Their findings that no other role made, but for those `gone`, and how many of them are serious."""
        kinds = [kind for kind in self._only_by(roles | gone) if kind.finders & roles]
        return OwnFindings(self._count(kinds), self._count(kind for kind in kinds if kind.is_serious))

    def to_label(self, worth: RoleWorth) -> tuple[int, DistinctFinding]:
        """How many findings keep a role for NO_SEVERITY or NO_ROLE, and the first of them."""
        if worth.why_keep == NO_SEVERITY:
            kinds = [kind for kind in self._only_by({worth.role}) if kind.roles and not kind.is_rated]
        else:
            unnamed = self._only_by(set())
            kinds = list(filter(_may_be_serious, unnamed)) or unnamed
        return self._count(kinds), self._examples[kinds[0]]

    def _count(self, kinds: Iterable[_Kind]) -> int:
        return sum(self._kinds[kind] for kind in kinds)

    def _only_by(self, roles: Set[str]) -> list[_Kind]:
        """A finding that names no role may be theirs, so it counts."""
        return [kind for kind in self._kinds if kind.finders <= roles]

    def _worth(self, role: str, spend: RoleSpend) -> RoleWorth:
        made = [kind for kind in self._kinds if role in kind.roles]
        own = self.own({role})
        worth = RoleWorth(
            role=role,
            name_in_findings=self._names_in_findings.get(role, role),
            spend=spend,
            findings=self._count(made),
            serious=self._count(kind for kind in made if kind.is_serious),
            sole=own.findings,
            sole_serious=own.serious,
            is_rated=any(kind.is_rated for kind in made) if made else self.is_rated,
        )
        return structs.replace(worth, why_keep=self._why_keep(worth))

    def _why_keep(self, worth: RoleWorth) -> str:
        if worth.sole_serious:
            return "some serious findings are made by no other role"
        if why := self._why_untouched(worth):
            return why
        at_risk = self._only_by({worth.role})
        if worth.sole >= MOST_OWN_SHARE * self.findings:
            return (
                f"a drop would lose too many findings to pass a test ({MOST_OWN_SHARE:.1%} of all, or more)"
            )
        if any(not kind.is_rated for kind in at_risk if kind.roles):
            return NO_SEVERITY
        if any(map(_may_be_serious, at_risk)) or self._count(at_risk) >= MOST_OWN_SHARE * self.findings:
            return NO_ROLE
        return ""

    def _why_untouched(self, worth: RoleWorth) -> str:
        """Why its findings are no ground for any change to it."""
        role, spend = worth.role, worth.spend
        reasons = {
            "the log has no such calls, so the cost is unknown": not spend.reviews,
            "a role with no findings may merge or verify the others'": not worth.findings,
            "security flaws are rare, so a log may not show what such a role catches": is_for_security(role),
            "the other roles depend on one that leads or verifies": leads_or_verifies(role),
            "a role whose calls fail has not shown what it can find": (
                spend.failed_reviews > _MOST_FAILING * spend.reviews
            ),
            _UNRATED: not self.is_rated,
            _TOO_FEW: spend.pull_requests < FEWEST_PULL_REQUESTS,
        }
        return next((reason for reason, holds in reasons.items() if holds), "")


def _may_be_serious(kind: _Kind) -> bool:
    return kind.is_serious or not kind.is_rated


def by_reason(worths: Iterable[RoleWorth]) -> dict[str, list[str]]:
    """The roles that are kept for each reason."""
    roles = defaultdict(list)
    for worth in worths:
        if worth.why_keep:
            roles[worth.why_keep].append(worth.role)
    return roles
