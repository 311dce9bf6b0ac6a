"""Made-up findings of a bot at three efforts. `python -m benchmarks.sample_findings` bundles them."""

import gzip
import json
import random
from pathlib import Path
from typing import Any

from harness.support.bundled import SCENARIOS

_THINGS = (
    *("refund", "invoice", "coupon", "shipment", "basket", "payout", "voucher", "receipt", "address"),
    *("warehouse", "subscription", "wishlist", "supplier", "parcel", "tariff", "bundle", "catalog", "rating"),
)
# Each kind of defect, with its severity and role, in two wordings.
_DEFECTS = (
    (
        "critical",
        "security",
        "Any user can load the {} of another, with no owner check.",
        "No owner check when a user loads the {}.",
    ),
    (
        "critical",
        "security",
        "The {} search builds SQL from raw input.",
        "Raw input reaches the SQL of the {} search: injection.",
    ),
    (
        "high",
        "correctness",
        "A retry charges for the {} twice.",
        "The {} is charged twice when the request is retried.",
    ),
    (
        "high",
        "correctness",
        "Two workers race to update the {} without a lock.",
        "The {} update takes no lock, so workers race.",
    ),
    (
        "high",
        "correctness",
        "A missing {} raises KeyError and returns a 500.",
        "KeyError, and a 500, if the {} is missing.",
    ),
    (
        "medium",
        "correctness",
        "The {} total is rounded as a float, and loses cents.",
        "Float rounding loses cents in the {} total.",
    ),
    (
        "medium",
        "performance",
        "The cached {} goes stale after an edit.",
        "An edit leaves the {} stale in the cache.",
    ),
    (
        "medium",
        "performance",
        "The {} list runs one query for each row.",
        "One query for each row makes the {} list slow.",
    ),
    (
        "medium",
        "correctness",
        "The {} expiry compares local time with UTC.",
        "Local time is compared with UTC for {} expiry.",
    ),
    (
        "medium",
        "correctness",
        "The last page of the {} export is skipped.",
        "Paging skips the last page of the {} export.",
    ),
    (
        "low",
        "reliability",
        "A timeout in the {} webhook is swallowed silently.",
        "The {} webhook silently swallows timeouts.",
    ),
    ("low", "tests", "No test covers an empty {}.", "An empty {} is not covered by a test."),
)
# The share found, and the cost.
_EFFORTS = {"high": (1.0, 1.5), "rerun": (1.0, 1.5), "medium": (0.99, 0.78), "low": (0.42, 0.31)}


def made_up_findings(
    changes: int, bots: dict[str, tuple[float, float]], seed: int = 0
) -> dict[str, list[Any]]:
    """The rows of each bot's file, and of `labels`."""
    draw = random.Random(seed)
    files: dict[str, list[Any]] = {name: [] for name in (*bots, "labels")}
    for number in range(changes):
        case, size, count = f"PR-{1400 + number}", draw.lognormvariate(-0.08, 0.4), draw.randint(3, 10)
        defects = [
            (kind, thing, draw.randint(10, 300), draw.betavariate(1.2, 0.8))
            for kind, thing in zip(draw.sample(_DEFECTS, count), draw.sample(_THINGS, count), strict=True)
        ]
        for name, rows in files.items():
            share, cost = bots.get(name, (None, 0))
            rows.append(
                {"case": case} | ({"cost": round(cost * size * draw.uniform(0.9, 1.1), 4)} if cost else {})
            )
            for (severity, role, *wordings), thing, line, chance in defects:
                if share is None or draw.random() < chance * share:
                    place = {"file": f"shop/{thing}.py", "line": line + draw.randint(0, 2)}
                    rows.append(
                        {
                            "case": case,
                            **place,
                            "severity": severity,
                            "role": role,
                            "issue": draw.choice(wordings).format(thing),
                        }
                    )
    return files


def write_findings(folder: Path, files: dict[str, list[Any]]) -> None:
    folder.mkdir(exist_ok=True)
    for name, rows in files.items():
        text = "".join(json.dumps(row) + "\n" for row in rows)
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    sample = made_up_findings(60, _EFFORTS)
    write_findings(SCENARIOS / "made-up-findings", {name: sample[name] for name in _EFFORTS})
