"""What a bot's findings say of its roles, and of the reviews that it might skip."""

from collections.abc import Sequence, Set

from msgspec import Struct

from harness.commands.advise.distinct import DistinctFinding, distinct_findings
from harness.commands.advise.log_findings import JoinedFindings
from harness.commands.advise.log_replay import LogReplay
from harness.commands.advise.role_costs import RoleTrouble, role_spends
from harness.commands.advise.roles import RoleWorths
from harness.spend.chains import Conversation


class Evidence(Struct, frozen=True, kw_only=True):
    """Over the reviews of the bot as it is now that the findings cover."""

    reviews: Set[str]
    pull_requests: int
    findings: list[DistinctFinding]
    roles: RoleWorths
    unjoined: list[str]  # the file's reviews that the log lacks
    assumes_clean: bool  # a review of which the file says nothing is taken to have found nothing
    is_empty: bool  # the file has no review at all

    def only_in(self, reviews: Set[str]) -> list[DistinctFinding]:
        """What no other review of its pull request found."""
        return [one for one in self.findings if all(review in reviews for review in one.reviews)]


def evidence_of(
    joined: JoinedFindings, conversations: Sequence[Conversation], replay: LogReplay, trouble: RoleTrouble
) -> Evidence:
    pull_requests = {one.review: one.pull_request for one in conversations}
    by_review = {review: found for review, found in joined.by_review.items() if review in pull_requests}
    findings = distinct_findings(by_review, pull_requests.__getitem__)
    return Evidence(
        reviews=by_review.keys(),
        pull_requests=len({pull_requests[review] for review in by_review} - {None}),
        findings=findings,
        roles=RoleWorths(role_spends(conversations, replay, by_review, trouble), findings),
        unjoined=joined.unjoined,
        assumes_clean=joined.assumes_clean,
        is_empty=joined.is_empty,
    )
