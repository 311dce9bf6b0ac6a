"""The files that a review bot would skip."""

import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from harness.core.diff import Section
from harness.core.errors import HarnessError

DEFAULTS = (
    # Lock files
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "*.lock.hcl"),
    *("npm-shrinkwrap.json", "go.sum", "go.work.sum", "Package.resolved", "pylock.toml"),
    # Generated files
    *("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.snap", "*.generated.*", "*_generated.*"),
    *("*_pb2.py", "*_pb2.pyi", "*_pb2_grpc.py", "*.pb.go", "*.pb.cc", "*.pb.h", "*.g.dart", "*.designer.cs"),
    *("dist/", "generated/", "__generated__/"),
    # Vendored files
    *("vendor/", "vendored/", "_vendor/", "third_party/", "third-party/", "node_modules/"),
)


class Excludes:
    """Patterns follow .gitignore, so `!dist/` takes a default back."""

    def __init__(self, extra: Sequence[str], *, defaults: bool) -> None:
        extra = [extra] if isinstance(extra, str) else extra
        try:
            self._spec = GitIgnoreSpec.from_lines([*(DEFAULTS if defaults else ()), *extra], backend="simple")
        except (ValueError, re.error) as error:
            raise HarnessError(
                f"A path pattern is not valid: {error}. Write patterns as in .gitignore."
            ) from error
        self.has_defaults = defaults
        self._known: dict[str, bool] = {}

    def add_marked(self, paths: Iterable[str]) -> None:
        """Those that the repository marks as generated or vendored, which count as defaults."""
        if self.has_defaults:
            self._known |= {path: True for path in paths if self._spec.check_file(path).include is None}

    def matches(self, path: str) -> bool:
        if path not in self._known:
            self._known[path] = self._spec.match_file(path)
        return self._known[path]

    def skips(self, section: Section) -> bool:
        return self.matches(section.path) or (section.binary and self.has_defaults)
