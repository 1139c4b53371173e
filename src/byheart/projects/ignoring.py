"""Matching paths against the rules of `.gitignore` files."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

import regex

MATCH_SECONDS = 0.1

log = logging.getLogger(__name__)


class IgnoreRules:
    """One file's rules. A walk asks about each entry, so no rule need match below an entry."""

    def __init__(self, folder: str, lines: Iterable[str]) -> None:
        self._skip = len(folder)
        self._rules: list[tuple[bool, bool, regex.Pattern[str]]] = []
        self._timed_out = False
        for line in lines:
            with suppress(ValueError, regex.error):  # git passes over a malformed rule too
                self._add(line)
        # Most entries match nothing, which two expressions can say for all rules at once.
        # Unlike `re`, `regex` lets the joined rules repeat the name of a group.
        self._any_name, self._any_path = (
            regex.compile(
                "|".join(rule.pattern for on, _, rule in self._rules if on == kind) or "$^"
            )
            for kind in (True, False)
        )

    def ignores(self, path: str, name: str) -> bool | None:
        """Whether the entry is ignored, or None if no rule applies. A folder ends in a slash."""
        if not self._timed_out:
            try:
                return self._verdict(path[self._skip :], name)
            except TimeoutError:  # anyone can commit a rule such as *a*a*a*a*a*b
                log.warning("A .gitignore rule takes too long, so its folder is left unread.")
                self._timed_out = True
        return True

    def _verdict(self, path: str, name: str) -> bool | None:
        if _matches(self._any_name, name) or _matches(self._any_path, path):
            for on_name, ignored, rule in reversed(self._rules):
                if _matches(rule, name if on_name else path):
                    return ignored
        return None

    def _add(self, line: str) -> None:
        from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

        if not line.strip() or line.startswith("#"):
            return
        glob = line.removeprefix("!")
        on_name = "/" not in glob.rstrip().rstrip("/")
        if glob.rstrip().endswith("/**"):
            glob = glob.rstrip() + "/*"
        expression, _ = GitIgnoreSpecPattern.pattern_to_regex(f"/{glob}" if on_name else glob)
        if expression:
            rule = regex.compile(expression)
            self._rules.append((on_name, not line.startswith("!"), rule))


def is_ignored(rules: Sequence[IgnoreRules], path: str, name: str) -> bool:
    """`rules` run from the outermost folder inwards, and the nearest that applies decides."""
    for nearest in reversed(rules):
        if (verdict := nearest.ignores(path, name)) is not None:
            return verdict
    return False


def _matches(expression: regex.Pattern[str], text: str) -> bool:
    # The time-out counts every thread's work, so the others must not run meanwhile.
    return expression.fullmatch(text, concurrent=False, timeout=MATCH_SECONDS) is not None
