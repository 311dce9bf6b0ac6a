"""Where the data that ships with the package lies."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds the data inside the package; a checkout holds it beside the package.
_DATA = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent

PRICING = _DATA / "pricing"
SCENARIOS = _DATA / "scenarios"
SAMPLE_LOG = SCENARIOS / "made-up-log.jsonl.gz"
SAMPLE_FINDINGS = SCENARIOS / "made-up-log-findings.jsonl.gz"
