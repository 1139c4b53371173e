"""The files of a project that git would not ignore."""

import math
import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.projects.detection import enclosing_folders
from byheart.projects.git import readable, repository_at
from byheart.projects.ignoring import IgnoreRules, is_ignored

FILES = 500_000
FILE_BYTES = 1_000_000
NEVER = (".git", ".hg/", ".svn/", "__pycache__/", "*.dist-info/", "*.egg-info/", ".DS_Store")


class ScanTree:
    """A listing of the files to scan, with a reader for them."""

    def __init__(self, root: Path, ignore: Sequence[str], enough: float = math.inf) -> None:
        """Shallow files come first, and no more folders are opened once there are `enough`."""
        self.root = root
        self._enough = enough
        self.gaps: list[str] = []
        self.files: list[str] = []
        self.dotenvs: list[str] = []
        """Example `.env` files. A real one is never listed or opened."""
        self._top, rules = self._inherited()
        self._walk(IgnoreRules("", [*NEVER, *ignore]), rules)
        self.files.sort()
        self._names = set(self.files)

    def __contains__(self, file: str) -> bool:
        return file in self._names

    def first(self, *files: str) -> str | None:
        return next((file for file in files if file in self), None)

    def read(self, file: str) -> str:
        """The start of a file, as text."""
        try:
            with (self.root / file).open(encoding="utf-8-sig", errors="replace") as opened:
                return opened.read(FILE_BYTES)
        except OSError as error:
            self.gaps.append(f"Cannot read {file}: {error.strerror}.")
            return ""

    def _inherited(self) -> tuple[str, list[IgnoreRules]]:
        """The root's path within its repository, and the rules of the folders above it."""
        above = enclosing_folders(self.root)  # a dotfiles repository often ignores all below it
        for depth, top in enumerate(above):
            if repository := repository_at(top):
                sources = [(top, repository.folder / "info" / "exclude")]
                sources += [
                    (parent, parent / ".gitignore") for parent in reversed(above[1 : depth + 1])
                ]
                rules = [
                    IgnoreRules(_prefix(folder, top), self.read(str(file)).splitlines())
                    for folder, file in sources
                    if file.is_file()
                ]
                return _prefix(self.root, top), rules
        return "", []

    def _walk(self, unwanted: IgnoreRules, inherited: list[IgnoreRules]) -> None:
        waiting = deque([("", inherited)])
        while waiting:
            folder, rules = waiting.popleft()
            entries = self._entries(folder)
            if folder and "pyvenv.cfg" in entries:
                continue
            if entries.get(".gitignore") is False:
                lines = self.read(f"{folder}.gitignore").splitlines()
                rules = [*rules, IgnoreRules(self._top + folder, lines)]
            for name, is_folder in entries.items():
                name += "/" if is_folder else ""
                path = folder + name
                if unwanted.ignores(path, name) or is_ignored(rules, self._top + path, name):
                    continue
                if is_folder:
                    waiting.append((path, rules))
                elif not (name.startswith(".env") or name.endswith(".env")):
                    self.files.append(path)
                elif {"example", "sample", "template", "dist"} & set(name.split(".")):
                    self.dotenvs.append(path)
            if len(self.files) >= self._enough:
                break
            if len(self.files) > FILES:
                raise InvalidInput(
                    f"{readable(self.root)} holds more than {FILES:,} files. Scan a part of it."
                )

    def _entries(self, folder: str) -> dict[str, bool]:
        """Whether each is a folder. Links, pipes and names that are not text are left out."""
        try:
            with os.scandir(self.root / folder) as entries:
                return {
                    entry.name: is_folder
                    for entry in entries
                    if entry.name.isprintable()
                    and (
                        (is_folder := entry.is_dir(follow_symlinks=False))
                        or entry.is_file(follow_symlinks=False)
                    )
                }
        except OSError as error:
            self.gaps.append(f"Cannot read {folder or './'}: {error.strerror}.")
            return {}


def _prefix(folder: Path, top: Path) -> str:
    return "".join(f"{part}/" for part in folder.relative_to(top).parts)
