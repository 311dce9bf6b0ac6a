"""Rules for the source that no linter holds."""

import ast
from collections import defaultdict

from tests.support import ROOT


def test_a_public_type_name_has_one_meaning():
    homes = defaultdict(list)
    for path in (ROOT / "harness").rglob("*.py"):
        for node in ast.parse(path.read_text("utf-8")).body:
            target = node.targets[0] if isinstance(node, ast.Assign) else None
            name = node.name if isinstance(node, ast.ClassDef) else getattr(target, "id", "")
            if name[:1].isupper() and not name.isupper():
                homes[name].append(path.name)
    assert len(homes) > 100
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}
