"""The rules of one `.gitignore`."""

import re
from collections.abc import Iterable
from contextlib import suppress

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern


class Rules:
    """Asked about each entry of a walk, so a rule need not match what is below an entry."""

    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self._skip = len(folder)
        self._rules: list[tuple[bool, bool, re.Pattern[str]]] = []
        for line in lines:
            with suppress(ValueError, re.error):  # git passes over a malformed rule too
                self._add(line)
        # Most entries match nothing, which two expressions can say for all rules at once.
        self._any_name, self._any_path = (
            re.compile("|".join(rule.pattern for on, _, rule in self._rules if on == kind) or "$^")
            for kind in (True, False)
        )

    def ignores(self, path: str, name: str) -> bool | None:
        """None if no rule applies. A folder's path and name end in a slash."""
        path = path[self._skip :]
        if self._any_name.fullmatch(name) or self._any_path.fullmatch(path):
            for on_name, ignored, rule in reversed(self._rules):
                if rule.fullmatch(name if on_name else path):
                    return ignored
        return None

    def _add(self, line: str) -> None:
        if not line.strip() or line.startswith("#"):
            return
        glob = line.removeprefix("!")
        on_name = "/" not in glob.rstrip().rstrip("/")
        if glob.rstrip().endswith("/**"):
            glob = glob.rstrip() + "/*"
        expression, _ = GitIgnoreSpecPattern.pattern_to_regex(f"/{glob}" if on_name else glob)
        if expression:
            rule = re.compile(expression.replace("?P<ps_d>", "?:"))
            self._rules.append((on_name, not line.startswith("!"), rule))
