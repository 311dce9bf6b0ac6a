from harness.records.prompt import Call, Change, Kit, Stages
from harness.review.prompts import material


def naive(kit: Kit, change: Change) -> Stages:
    """The role comes first, so no two calls share a prefix."""
    rest = material(kit, "diff", change.id, change.tokens, change.text) + kit.ask
    yield [Call(role, opening + rest) for role, opening in kit.role_first.items()]
