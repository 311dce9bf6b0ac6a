"""A review bot: its models, prompts and assumptions."""

from msgspec import Struct

from harness.records.assumptions import Assumptions
from harness.records.facts import Endpoint
from harness.records.prompt import Call, Kit


class Setup(Struct, frozen=True):
    reviewer: Endpoint
    librarian: Endpoint
    kit: Kit
    max_output_tokens: int
    assume: Assumptions
    counted: str = ""  # how tokens were counted, in words
    count_margin: float = 1.0  # what a count is multiplied by to reserve money

    def endpoint(self, call: Call) -> Endpoint:
        return self.librarian if call.kind == "digest" else self.reviewer

    def output_cap(self, call: Call) -> int:
        cap = self.max_output_tokens * call.weight
        return min(cap, self.endpoint(call).model.max_output or cap)
