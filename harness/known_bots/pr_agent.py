"""PR-Agent."""

import json
import re
from collections.abc import Iterator

from harness.core.call import PLACEHOLDER
from harness.known_bots.record import Detour, JsonEvent, KnownBot, Printed, Surroundings, prompt_holds
from harness.known_bots.settings_files import settings_in
from harness.wire.parts import at

_SETTINGS = ".pr_agent.toml"
# Not "No check of the owner is made", which is one.
_NO_CONCERN = re.compile(
    r"(?:no|none|false|n/a|)\W*|no[,.:\n].*|no (?:\w+ )?security (?:concern|issue|vuln).*", re.I | re.S
)


def _detours(around: Surroundings) -> Iterator[Detour]:
    file = around.folder / _SETTINGS
    for table, settings in settings_in(file).items():
        if at(settings, "api_base"):
            yield Detour(f"{table}.api_base", str(file))


def _envelope(events: list[JsonEvent]) -> Printed | None:
    review = events[0].get("review") if len(events) == 1 else None
    if not (isinstance(review, dict) and review.keys() & {"key_issues_to_review", "security_concerns"}):
        return None
    concern = str(review.get("security_concerns") or "").strip()
    security = [] if _NO_CONCERN.fullmatch(concern) else [{"issue": concern, "severity": "high"}]
    return Printed([], {"findings": review.get("key_issues_to_review") or [], "issues": security})


def _made_up_review(path: str) -> str:
    """With what `review`, `describe` and `improve` each look for. JSON is YAML too."""
    issue = {"relevant_file": path, "issue_header": "Possible Bug", "issue_content": PLACEHOLDER}
    review = {"key_issues_to_review": [issue | {"start_line": 1, "end_line": 1}], "security_concerns": "No"}
    description = {"type": ["Other"], "title": PLACEHOLDER, "description": PLACEHOLDER, "pr_files": []}
    suggestion = {
        **dict.fromkeys(("existing_code", "suggestion_content", "one_sentence_summary", "why"), PLACEHOLDER),
        **dict.fromkeys(("relevant_lines_start", "relevant_lines_end", "suggestion_score"), 9),
        "relevant_file": path,
        "improved_code": "pass",
        "label": "possible issue",
    }
    return json.dumps({"review": review, **description, "code_suggestions": [suggestion]})


PR_AGENT = KnownBot(
    name="PR-Agent",
    program=r"pr-agent|pr_agent\.cli",
    sent=lambda request: prompt_holds(request, "equivalent to type $PR"),  # as it names each answer's schema
    setup="PR-Agent sends nothing for a change that has no source file.",
    files=(_SETTINGS,),
    detours=_detours,
    made_up_review=_made_up_review,
    envelope=_envelope,
    own_text="",
)
