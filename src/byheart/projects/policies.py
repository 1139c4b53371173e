"""What the `folders` setting forbids in a folder, and in a project.

Restrictions add up from the file system's root down, and only `on` lifts them. A folder that is
renamed or moved keeps the restrictions of the paths at which it was seen.
"""

import json
import os
import sys
import threading
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from byheart.domain.records import ORIGIN
from byheart.errors import InvalidInput
from byheart.projects import stamps
from byheart.projects.detection import DetectionRules, Workspace, detect
from byheart.projects.project import Checkout, Project
from byheart.runtime.files import explained
from byheart.settings import Policy, Settings

IGNORES_CASE = sys.platform in ("darwin", "win32")
HISTORY_FILE = "restricted-folders.jsonl"

Restrictions = frozenset[Policy]
UNRESTRICTED: Restrictions = frozenset()
CLOSED: Restrictions = frozenset({"confined", "off"})
"""Either keeps a project on this machine."""

_Relation = Literal["was at", "contains", "used at"]
"""`contains` is for a working tree with a restricted subfolder or linked worktree.

`used at` is for a project, by its id, with a folder that its own record must not name.
"""


def path_key(path: Path) -> tuple[str, ...]:
    """A key that is equal for two spellings of one path."""
    if IGNORES_CASE:
        return tuple(unicodedata.normalize("NFC", part).casefold() for part in path.parts)
    return path.parts


def strictest(restrictions: Collection[Policy]) -> Policy:
    order: tuple[Policy, ...] = ("off", "confined", "no-capture")
    return next((policy for policy in order if policy in restrictions), "on")


class Policies:
    """Looks up the restrictions that hold for a call or a project."""

    def __init__(self, settings: Settings) -> None:
        self._detection = DetectionRules.of(settings)
        self._history = _History(settings.home / HISTORY_FILE)
        self._rules: dict[tuple[str, ...], set[Policy]] = {}
        self._folders: list[Path] = []
        self._restricted: list[Path] = []
        for folder, given in settings.folders.items():
            policies = {given} if isinstance(given, str) else set(given)
            self._rules.setdefault(path_key(real := folder.resolve()), set()).update(policies)
            self._folders.append(real)
            if policies - {"on"}:
                self._restricted.append(real)
        self._recorded: set[Path] = set()
        self._catch_up()

    @property
    def restricts_anything(self) -> bool:
        return bool(self._restricted)

    def of_call(
        self, folder: Path | None, workspace: Workspace | None, project: Project | None, owner: str
    ) -> Restrictions:
        """The restrictions of the caller's folder, its working tree and the project's folder."""
        if not self._restricted:
            return UNRESTRICTED
        self._catch_up()
        copies = project.checkouts if project else ()
        own = [
            checkout
            for checkout in copies
            if checkout.owner in (None, owner) or checkout.origin == ORIGIN
        ]
        gone = [Path(checkout.path) for checkout in own if not _is_present(checkout)]
        folder = folder and folder.resolve()
        held = self._at(folder) if folder else UNRESTRICTED
        main = Path(project.canonical_path) if project and project.canonical_path else None
        # Skipped if the working tree is that folder, or is what that folder was moved to.
        if main and not (workspace and (main in gone or main == workspace.main_root)):
            held |= self._at(main.resolve(), () if workspace else gone)
        if workspace:
            root, main_root = workspace.root, workspace.main_root
            self._record_tree(workspace, gone)
            held |= self._at(main_root, gone)
            if root not in (folder, main_root):
                held |= self._at(root)
            # A linked worktree's subfolder has the policy of the same one in the main tree.
            if folder and root != main_root and folder.is_relative_to(root):
                held |= self._at(main_root / folder.relative_to(root))
        return held

    def of_project(self, project: Project) -> Restrictions:
        """The restrictions of any of its checkouts, their subfolders and their worktrees."""
        if not self._restricted:
            return UNRESTRICTED
        self._catch_up()
        places = {checkout: self._find(checkout) for checkout in project.checkouts}
        present = {root: copy for copy, root in places.items() if root}
        moved = [copy for copy, root in places.items() if root != Path(copy.path)]
        former = [path for checkout in moved for path in self._paths_of(checkout)]
        found = [] if present else [self._by_path(path) for path in former]
        for id in (project.id, *project.former_ids):
            found += map(self._at, self._history.paths(id, "used at"))
        for root, copy in present.items():
            parts = self._history.paths(copy.folder_stamp, "contains")
            inside = [path for path in parts if path.is_relative_to(root)]
            found += map(self._by_path, inside)  # which `on` for the root does not lift
            found.append(self._at(root, [*former, *(parts - set(inside))]))
        return UNRESTRICTED.union(*found)

    def record_use(self, project: Project, folder: Path) -> None:
        """On this machine only, so that a policy which is set later covers what hooks kept."""
        self._history.catch_up()
        self._history.add(project.id, "used at", {folder})

    def former_paths(self, folder: Path) -> set[Path]:
        """The restricted paths that it had before it or a parent moved, and that are now empty."""
        return {path for path in self._spellings(folder) if not path.exists()}

    def closed_folders(self) -> list[Path]:
        """The folders that the setting names, that exist, and that are confined or off."""
        return [path for path in self._restricted if self._by_path(path) & CLOSED and path.is_dir()]

    def _find(self, copy: Checkout) -> Path | None:
        """Where a checkout is now. One that moved is looked for in folders that have a policy."""
        path, stamp = Path(copy.path), copy.folder_stamp
        if _is_present(copy):
            return path.resolve()
        for folder in self._folders if copy.origin == ORIGIN else ():
            below = (
                folder.joinpath(*path.parts[depth:]) for depth in range(1, len(path.parts) + 1)
            )
            found = next((path for path in below if stamps.is_at(path, stamp)), None)
            if found := found or stamps.child_with(folder, stamp):
                self._record(found, "was at", [found])
                return found
        return None

    def _paths_of(self, copy: Checkout) -> Iterator[Path]:
        yield Path(copy.path)
        yield from self._history.paths(copy.folder_stamp, "was at")
        yield from self._history.paths(copy.folder_stamp, "contains")

    def _at(self, folder: Path, former: Iterable[Path] = ()) -> Restrictions:
        return UNRESTRICTED.union(*map(self._by_path, self._spellings(folder, former)))

    def _spellings(self, folder: Path, former: Iterable[Path] = ()) -> set[Path]:
        """A folder's path, and its paths before it or a parent moved, unless `on` was set since."""
        paths, earlier = {folder}, set(former)
        for parent in (folder, *folder.parents):
            if "on" in self._rules.get(path_key(parent), ()):
                break
            with suppress(OSError):  # a folder that is gone is known by its path alone
                earlier |= self._history.paths(stamps.stamp(parent), "was at")
            paths.update(path / folder.relative_to(parent) for path in earlier)
            earlier = set()
        return paths

    def _by_path(self, path: Path) -> Restrictions:
        held, key = set[Policy](), path_key(path)
        for depth in range(len(key), 0, -1):
            held.update(self._rules.get(key[:depth], ()))
            if "on" in held:
                break
        return frozenset(held - {"on"})

    def _record_tree(self, workspace: Workspace, former: Iterable[Path]) -> None:
        root, main_root = workspace.root, workspace.main_root
        self._record(main_root, "was at", self._spellings(main_root, former))
        if root != main_root:
            self._record(root, "was at", paths := self._spellings(root))
            self._record(main_root, "contains", paths)

    def _catch_up(self) -> None:
        """Read what other processes recorded, and record restricted folders that have appeared."""
        if self._restricted:
            self._history.catch_up()
        for folder in self._restricted:
            if folder not in self._recorded and os.access(folder, os.R_OK) and folder.is_dir():
                self._record(folder, "was at", [folder])
                try:
                    tree = detect(folder, self._detection)
                except InvalidInput:  # calls in that tree report it, and other projects go on
                    continue
                if tree and tree.main_root != folder:
                    self._record(tree.main_root, "contains", [folder])
                self._recorded.add(folder)

    def _record(self, folder: Path, relation: _Relation, paths: Iterable[Path]) -> None:
        if (restricted := set(filter(self._by_path, paths))) and folder.is_dir():
            self._history.add(stamps.stamp(folder), relation, restricted)


class _History:
    """The restricted paths of each folder, by its stamp. Every process appends to one file."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._size = 0
        self._paths: dict[tuple[str, str], frozenset[Path]] = {}

    def catch_up(self) -> None:
        with self._lock, explained("read", self._file):
            size = self._file.stat().st_size if self._file.exists() else 0
            if size != self._size:
                self._size, self._paths = size, self._read() if size else {}

    def paths(self, stamp: str, relation: _Relation) -> frozenset[Path]:
        return self._paths.get((stamp, relation), frozenset())

    def add(self, stamp: str, relation: _Relation, paths: set[Path]) -> None:
        if new := paths - self.paths(stamp, relation):
            # The line break comes first, so that a line that was cut short spoils no other.
            lines = "".join(f"\n{json.dumps([stamp, relation, str(path)])}" for path in new)
            with explained("write", self._file):
                self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._file.touch(0o600)
                with self._file.open("a", encoding="utf-8") as file:
                    file.write(lines)
            self.catch_up()

    def _read(self) -> dict[tuple[str, str], frozenset[Path]]:
        found: dict[tuple[str, str], frozenset[Path]] = {}
        for line in self._file.read_bytes().splitlines():
            with suppress(ValueError):  # still being written, or cut short by a kill
                stamp, relation, path = json.loads(line)
                found[stamp, relation] = found.get((stamp, relation), frozenset()) | {Path(path)}
        return found


def _is_present(copy: Checkout) -> bool:
    return stamps.is_at(Path(copy.path), copy.folder_stamp)
