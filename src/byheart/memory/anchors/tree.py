"""A working tree, as far as anchors may see it: nothing outside it, ignored or secret."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from byheart.memory.anchors.source import SourceFile
from byheart.projects.git import exclude_files
from byheart.projects.ignoring import IgnoreRules, is_ignored
from byheart.runtime.files import stable_stamp

LARGEST_FILE_BYTES = 1_000_000
_PRIVATE = re.compile(
    r"""\.env(?:rc|[._-].*)?|.*\.(?:env|pem|key|p12|pfx|tfvars|tfstate)|id_(?:rsa|dsa|ecdsa|ed25519)
      |\.(?:npmrc|netrc|pypirc|pgpass|git-credentials|dev\.vars)|credentials|secrets?\.(?:ya?ml|json|toml)
      |\.(?:git|hg|svn|ssh|venv|tox|byheart)|node_modules|__pycache__""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)

Pace = Callable[[], None]
"""Called before each step of a search. It may wait, or raise OutOfTime."""
Stamp = tuple[int, int, int]


class OutOfTime(Exception):
    """The search is too long for a caller to wait for."""


def unhurried() -> None:
    """The pace of a search without a deadline: it never raises OutOfTime."""


class WorkingTree:
    """Reads and lists the files under one root."""

    def __init__(self, root: Path) -> None:
        self.root = os.path.realpath(root)
        self._prefix = self.root + os.sep

    def stamp(self, path: str) -> Stamp | None:
        """Changes with the file. None while it is so new that another change might not show."""
        try:
            status = os.stat(self._prefix + path)  # noqa: PTH116
        except (OSError, ValueError):
            return (0, 0, 0)
        changed = stable_stamp(status)
        return None if changed is None else (status.st_ino, status.st_size, changed)

    def read(self, path: str) -> SourceFile | None:
        """The file under its real path. None unless it is text that anchors may read."""
        joined = os.path.join(self.root, path)  # noqa: PTH118
        if "\0" in path or not os.path.isfile(joined):  # noqa: PTH113
            return None
        real = os.path.realpath(joined)
        if not real.startswith(self._prefix):
            return None
        inside = real.removeprefix(self._prefix).replace(os.sep, "/")
        if _PRIVATE.fullmatch(path.rpartition("/")[2]) or self.is_ignored(inside):
            return None
        data = self.peek(inside)
        return None if data is None else _source(inside, data)

    def has(self, path: str) -> bool:
        """Whether a file is there, with no link on the way. It may be one that is never read."""
        joined = self._prefix + path.replace("/", os.sep)
        return os.path.isfile(joined) and os.path.realpath(joined) == joined  # noqa: PTH113

    def peek(self, path: str) -> bytes | None:
        """The bytes of one of `paths()`, only to tell whether it is worth a `read`."""
        flags = os.O_RDONLY | sum(
            getattr(os, f"O_{f}", 0) for f in ("NOFOLLOW", "NONBLOCK", "BINARY")
        )
        try:
            descriptor = os.open(self._prefix + path, flags)
        except OSError:
            return None
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or status.st_size > LARGEST_FILE_BYTES:
                return None
            data = os.read(descriptor, status.st_size)
        finally:
            os.close(descriptor)
        return None if b"\0" in data else data

    def paths(self, pace: Pace) -> Iterator[str]:
        """The files outside ignored folders and other checkouts. Symlinks are not followed."""
        waiting: list[tuple[str, list[IgnoreRules] | None]] = [("", None)]
        while waiting:
            folder, rules = waiting.pop()
            try:
                with os.scandir(self._prefix + folder) as listing:
                    entries = {entry.name: entry for entry in listing}
            except OSError:
                continue
            if folder and (".git" in entries or "pyvenv.cfg" in entries):
                continue
            for name in sorted(entries):
                pace()
                if _PRIVATE.fullmatch(name):
                    continue
                if entries[name].is_file(follow_symlinks=False):
                    yield folder + name
                elif entries[name].is_dir(follow_symlinks=False):
                    rules = self._standing_rules() if rules is None else rules
                    inner = rules + self._rules_in(folder) if ".gitignore" in entries else rules
                    if not is_ignored(inner, f"{folder}{name}/", f"{name}/"):
                        waiting.append((f"{folder}{name}/", inner))

    def is_ignored(self, path: str) -> bool:
        rules, folder, names = self._standing_rules(), "", path.split("/")
        for depth, name in enumerate(names, 1):
            rules += self._rules_in(folder)
            folder += (entry := name + "/" * (depth < len(names)))
            if _PRIVATE.fullmatch(name) or is_ignored(rules, folder, entry):
                return True
        return False

    def _rules_in(self, folder: str) -> list[IgnoreRules]:
        data = self.peek(f"{folder}.gitignore")
        return [_rules(folder, data)] if data else []

    def _standing_rules(self) -> list[IgnoreRules]:
        """What git ignores by the user's own settings, and by those of this clone."""
        rules = []
        for file in _exclude_files(self.root, Path.home()):
            with suppress(OSError):
                rules.append(_rules("", file.read_bytes()))
        return rules


@lru_cache(maxsize=16)
def _exclude_files(root: str, home: Path) -> list[Path]:
    return exclude_files(Path(root), home)


@lru_cache(maxsize=32)
def _source(path: str, data: bytes) -> SourceFile:
    return SourceFile(
        path, data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    )


@lru_cache(maxsize=256)
def _rules(folder: str, data: bytes) -> IgnoreRules:
    return IgnoreRules(folder, data.decode("utf-8-sig", "replace").splitlines())
