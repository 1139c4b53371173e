"""The registry of a store's projects, with a cache of which folder belongs to which."""

import itertools
import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self, TypeVar

from byheart.domain.records import ANYONE, REGISTRY, SOLE_OWNER, Record, derived_id
from byheart.errors import Conflict, InvalidInput, NotFound
from byheart.projects import names
from byheart.projects.detection import DEFAULT_RULES, DetectionRules, Workspace, detect
from byheart.projects.git import readable
from byheart.projects.identity import ObservedTree, as_seen_by, own_folder
from byheart.projects.project import Project, Retired
from byheart.stores import Follower, Store

_FileState = tuple[int, int, int] | None


@dataclass(frozen=True, slots=True)
class _Watch:
    """The files whose change, or the time whose passing, makes a cached detection stale."""

    paths: tuple[str, ...]
    states: list[_FileState]
    until: float

    @classmethod
    def over(cls, folder: Path, workspace: Workspace | None, seconds: float) -> Self:
        paths = [folder]
        if workspace:
            real = folder.resolve()
            for parent in (real, *real.parents):
                paths.append(parent / ".git")
                if workspace.repository and parent == workspace.root:
                    paths.append(workspace.repository.folder / "config")
                    break
        watched = tuple(map(str, paths))
        return cls(watched, list(map(_state, watched)), time.monotonic() + seconds)

    def holds(self) -> bool:
        return time.monotonic() < self.until and list(map(_state, self.paths)) == self.states


def _state(path: str) -> _FileState:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path costs more than the call)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


KIND = "project"
_WRITE_ATTEMPTS = 50

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class _Detected:
    project_id: str | None
    registered: bool
    watch: _Watch
    workspace: Workspace | None


class Projects:
    """Finds, creates, renames and merges projects. Safe for many threads and processes."""

    def __init__(self, store: Store, owner: str, rules: DetectionRules = DEFAULT_RULES) -> None:
        self._rules = rules
        self._store = store
        self._owner = owner
        self.is_shared = owner != SOLE_OWNER
        """Whether other people may read the projects' records."""
        self._lock = threading.Lock()
        self._known = Follower(store, REGISTRY, KIND, Project)
        self._records = self._known.records
        self._projects = self._known.bodies
        self._detected: dict[tuple[str | Path, Path | None], _Detected] = {}

    def resolve(
        self,
        folder_or_name: str | Path,
        *,
        base: Path | None = None,
        create: bool,
        captured: bool = False,
    ) -> Project | None:
        """The project of a folder (relative to `base`), an id or a name.

        None for the home folder and the root, and for what is unknown unless `create` is set.
        Without `create`, nothing is written. An unknown id is never created: that is NotFound.
        A new project is marked as `captured` if it is made for what a hook keeps.
        """
        with self._lock:
            self._catch_up()
            if isinstance(folder_or_name, str) and not names.is_path(folder_or_name):
                name = names.check_name(folder_or_name)
                project = self._retry_on_conflict(lambda: self._by_name(name, create, captured))
                return project and self._as_seen(project)
            return self._project_in(self._by_folder(folder_or_name, base, create, captured))

    def locate(
        self, folder: Path, *, create: bool, captured: bool = False
    ) -> tuple[Project | None, Workspace | None]:
        """`resolve` and `workspace` in one detection, for a caller's own folder."""
        with self._lock:
            self._catch_up()
            detected = self._by_folder(folder, folder, create, captured)
            return self._project_in(detected), detected.workspace

    def workspace(self, folder: str | Path, *, base: Path | None = None) -> Workspace | None:
        """The working tree of a folder's project. It registers nothing."""
        with self._lock:
            self._catch_up()
            return self._by_folder(folder, base, create=False).workspace

    def checkout(self, id: str) -> Workspace | None:
        """The working tree on this machine in which the owner has used a project."""
        with self._lock:
            self._catch_up()
            project = self._projects.get(id)
            if project and (folder := own_folder(self._owner, project)):
                detected = self._by_folder(folder, None, create=False)
                return detected.workspace if detected.project_id == id else None
            return None

    def get(self, id: str) -> Project | None:
        with self._lock:
            self._catch_up()
            return (project := self._by_id(id)) and self._as_seen(project)

    def all(self) -> list[Project]:
        """Every project, oldest first."""
        with self._lock:
            self._catch_up()
            return list(map(self._as_seen, self._oldest_first()))

    def rename(self, id: str, new_name: str) -> Project:
        """Rename a project. The old name still works, or an agent using it would start afresh."""
        name = names.check_name(new_name)
        if names.is_path(name) or names.is_id(name):
            raise InvalidInput("`name` would be read as a folder or an id. Choose another.")

        def write() -> Project:
            project = self._require(id)
            if any(
                other.id != project.id
                for other in names.projects_called(name, self._oldest_first())
            ):
                raise InvalidInput(f"Another project is called `{name}`. Merge the two.")
            former = tuple(dict.fromkeys((*project.former_names, project.name)))
            return self._save(project.model_copy(update={"name": name, "former_names": former}))

        with self._lock:
            self._catch_up()
            return self._as_seen(self._retry_on_conflict(write))

    def mark_chosen(self, id: str) -> Project:
        """Record that somebody has saved in a project that only hooks had written to."""

        def write() -> Project:
            project = self._require(id)
            chosen = project.model_copy(update={"captured_only": False})
            return self._save(chosen) if project.captured_only else project

        with self._lock:
            self._catch_up()
            return self._as_seen(self._retry_on_conflict(write))

    def merge(self, source_id: str, target_id: str) -> None:
        """The target takes over the source's folders, names and id. No memory moves here."""

        def write() -> None:
            source, target = self._require(source_id), self._require(target_id)
            if source.id != target.id:
                revised = self._records[target.id].revised(target.merge(source))
                remains = Retired(merged_into=target.id, captured_only=source.captured_only)
                retired = self._records[source.id].tombstone(remains)
                self._store.write([revised, retired])
                self._catch_up()

        with self._lock:
            self._catch_up()
            self._retry_on_conflict(write)

    def _project_in(self, detected: _Detected) -> Project | None:
        return self._as_seen(self._projects[detected.project_id]) if detected.project_id else None

    def _as_seen(self, project: Project) -> Project:
        if not self.is_shared:
            return project
        return as_seen_by(self._owner, project, self._records[project.id].owner)

    def _by_id(self, id: str) -> Project | None:
        successors = (project for project in self._projects.values() if id in project.former_ids)
        return self._projects.get(id) or next(successors, None)

    def _require(self, id: str) -> Project:
        if project := self._by_id(id):
            return project
        raise NotFound(f"No project has the id {id}. Give a folder or a name as `project`.")

    def _by_name(self, name: str, create: bool, captured: bool) -> Project | None:
        if names.is_id(name):
            return self._require(name) if create else self._by_id(name)
        project = names.project_called(name, self._oldest_first(), self._as_seen)
        if project is None and create:
            return self._save(self._new(name, f"name:{names.fold_name(name)}", captured))
        return project

    def _by_folder(
        self, given: str | Path, base: Path | None, create: bool, captured: bool = False
    ) -> _Detected:
        detected = self._detected.get((given, base))
        if detected and (detected.registered or not create) and detected.watch.holds():
            return detected
        folder = Path(given)
        if base and not str(given).startswith("~"):
            folder = base / folder
        workspace = detect(folder, self._rules)
        watch = _Watch.over(folder.expanduser(), workspace, self._rules.cache_seconds)
        project = self._by_workspace(workspace, create, captured) if workspace else None
        if project and workspace and workspace.type == "directory":  # it may be a subfolder
            paths = {checkout.path for checkout in project.checkouts}
            if top := next((up for up in workspace.root.parents if readable(up) in paths), None):
                workspace = detect(top, self._rules)
        if len(self._detected) >= self._rules.cache_size:
            self._detected.clear()
        detected = _Detected(project.id if project else None, create, watch, workspace)
        self._detected[given, base] = detected
        return detected

    def _by_workspace(self, workspace: Workspace, create: bool, captured: bool) -> Project | None:
        try:
            tree = ObservedTree(workspace, self._owner if self.is_shared else None)
            return self._retry_on_conflict(lambda: self._by_tree(tree, create, captured))
        except OSError as error:
            raise InvalidInput(f"Cannot read the project's folder: {error}. Try again.") from None

    def _by_tree(self, tree: ObservedTree, create: bool, captured: bool) -> Project | None:
        known = self._oldest_first()
        project = tree.recognise(known)
        if project is None and (around := tree.enclosing_project(known)):
            return around
        project = project or self._awaiting_folder(tree.name, known)
        if not create:
            return project
        noted = tree.record_in(project or self._new(tree.name, tree.seed(), captured))
        return project if noted is project else self._save(noted)

    def _awaiting_folder(self, name: str, known: list[Project]) -> Project | None:
        """The owner's own project that has this name, no folder yet, and no namesake."""
        owners = (self._owner, ANYONE)
        match names.projects_called(name, known):
            case [only] if not only.checkouts and self._records[only.id].owner in owners:
                return only
        return None

    def _new(self, name: str, seed: str, captured: bool) -> Project:
        """A new project. Its id is derived, so of two concurrent writers one finds the other's."""
        ids = (derived_id("p", seed, str(attempt)) for attempt in itertools.count())
        id = next(id for id in ids if id not in self._records)
        return Project(
            id=id, name=name, created_at=datetime.now(UTC), began_as=seed, captured_only=captured
        )

    def _save(self, project: Project) -> Project:
        if stored := self._records.get(project.id):
            record = stored.revised(project)
        else:
            record = Record.create(project.id, KIND, REGISTRY, self._owner, project)
        self._store.write([record])
        self._catch_up()
        return project

    def _retry_on_conflict(self, decide: Callable[[], T]) -> T:
        for _ in range(_WRITE_ATTEMPTS - 1):
            try:
                return decide()
            except Conflict:
                self._catch_up()
        return decide()

    def _oldest_first(self) -> list[Project]:
        return sorted(self._projects.values(), key=lambda project: (project.created_at, project.id))

    def _catch_up(self) -> None:
        if self._known.catch_up():
            self._detected.clear()
