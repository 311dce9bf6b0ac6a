"""What each role of a log cost in some of its reviews."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from decimal import Decimal
from typing import NamedTuple

from harness.commands.advise.log_replay import LogReplay
from harness.core.money import ZERO
from harness.logs.read import Log
from harness.logs.sums import UNITEMISED
from harness.spend.bill import Audit
from harness.spend.chains import Conversation


class RoleSpend(NamedTuple):
    low: Decimal  # the least that it can have cost
    is_complete: bool
    reviews: int
    pull_requests: int  # or reviews, in a log that names no pull request
    failed_reviews: int  # in which one of its calls failed

    @property
    def cost(self) -> Decimal | None:
        return self.low if self.is_complete else None


NO_CALLS = RoleSpend(ZERO, False, 0, 0, 0)


class RoleTrouble(NamedTuple):
    """What conversations do not show, since they hold only the calls that reported their tokens."""

    unresolved: set[str]  # roles with a call of unknown cost
    failures: set[tuple[str, str]]  # a role, and a review in which a call of its failed


def role_trouble(log: Log, audit: Audit, renamed: Mapping[str, str]) -> RoleTrouble:
    """`renamed` has the role that each generic sub-agent took."""
    unresolved = {renamed.get(role, role) for role, line in audit.agents.items() if line.unresolved}
    failures = set()
    for call in log if audit.totals.failed else ():
        role = call.role or call.agent
        if call.outcome == "fail" and role and call.review:
            failures.add((renamed.get(role, role), call.review))
    return RoleTrouble(unresolved, failures)


def role_spends(
    conversations: Sequence[Conversation], replay: LogReplay, reviews: Container[str], trouble: RoleTrouble
) -> dict[str, RoleSpend]:
    ran_in: dict[str, dict[str, str | None]] = defaultdict(dict)  # by role: each review, and its pull request
    incomplete = set(trouble.unresolved)
    for one in conversations:
        if one.role and one.role != UNITEMISED and one.review and one.review in reviews:
            ran_in[one.role][one.review] = one.pull_request
            if any(turn.output is None for turn in one.turns):  # even where a session's sum holds it
                incomplete.add(one.role)
    failed = Counter[str]()
    for role, review in trouble.failures:
        if review in reviews:
            ran_in[role].setdefault(review, None)
            failed[role] += 1
    costs = replay.costs_by_role(reviews)
    has_pull_requests = any(one.pull_request for one in conversations)
    return {
        role: RoleSpend(
            low=costs.get(role, ZERO),
            is_complete=role in costs and role not in incomplete,
            reviews=len(its),
            pull_requests=len(set(its.values()) - {None} if has_pull_requests else its),
            failed_reviews=failed[role],
        )
        for role, its in ran_in.items()
    }
