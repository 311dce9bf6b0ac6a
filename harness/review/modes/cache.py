from harness.records.prompt import Call, Change, Kit, Stages
from harness.review.prompts import material


def cache(kit: Kit, change: Change) -> Stages:
    """Everything shared comes first, with a marker after the context and another after the diff."""
    shared = kit.marked_opening + material(kit, "diff", change.id, change.tokens, change.text, marker=True)
    yield [Call(role, (*shared, closing), shared=len(shared)) for role, closing in kit.closings.items()]
