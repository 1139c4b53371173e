"""Recognising a working tree as a known project, by its remote, its history or its folder."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from byheart.domain.records import ORIGIN, derived_id
from byheart.projects import git, stamps
from byheart.projects.detection import Workspace, enclosing_folders
from byheart.projects.git import readable
from byheart.projects.project import Checkout, Project, is_redacted

CHECKOUTS_KEPT = 200
CLONE_TAG = "byheart-clone"

# Folders that hold unrelated projects: a session in one of them must not join all that is below.
_COLLECTIONS = frozenset(
    {"code", "desktop", "dev", "developer", "documents", "downloads", "git", "github", "projects"}
    | {"repos", "source", "src", "tmp", "work", "workspace", "workspaces"}
)

Rule = Callable[[Project, Checkout], bool]


class ObservedTree:
    """A working tree as it is now, to be compared with the checkouts on record."""

    def __init__(self, workspace: Workspace, owner: str | None = None) -> None:
        self.workspace = workspace
        self.repository = repository = workspace.repository
        self.remote = repository.remote if repository else None
        self.orphaned = repository is not None and repository.stamp is None
        self.root = workspace.root if self.orphaned else workspace.main_root
        self.name = readable(self.root.name).removesuffix(".git") or "repository"
        self.here = Checkout(
            origin=ORIGIN,
            path=readable(self.root),
            folder_stamp=stamps.stamp(self.root),
            git_stamp=repository.stamp if repository else None,
            remote=self.remote.key if self.remote else None,
            owner=owner,
        )

    @cached_property
    def root_commit(self) -> str | None:
        return git.root_commit(self.repository) if self.repository else None

    def seed(self) -> str:
        """What a new project's id is derived from: the same wherever it is first seen."""
        here = self.here
        if here.git_stamp:
            return here.remote or self.root_commit or here.git_stamp
        return here.folder_stamp

    def recognise(self, projects: Sequence[Project]) -> Project | None:
        """The project that the strongest evidence points to, and the oldest of equals."""
        known = [(project, checkout) for project in projects for checkout in project.checkouts]
        for rule in self._repository_rules() if self.here.git_stamp else self._folder_rules():
            for project, checkout in known:
                if rule(project, checkout):
                    return project
        return None

    def enclosing_project(self, projects: Sequence[Project]) -> Project | None:
        """For a plain folder, the project of a parent folder in which the user has saved."""
        if self.workspace.type == "directory":
            projects = [project for project in projects if not project.captured_only]
            for parent in enclosing_folders(self.root)[1:]:
                if parent.name.lower() in _COLLECTIONS:
                    continue
                around = ObservedTree(Workspace(parent, (), stamps.stamp(parent)))
                if project := around.recognise(projects):
                    return project
        return None

    def record_in(self, project: Project) -> Project:
        """The project with this tree among its checkouts. The same object if nothing changes."""
        here = self.here
        if not here.git_stamp and project.type == "git" and project.checkouts:
            return project  # a tree that has lost its repository says less than is known
        same = [seen for seen in project.checkouts if self._is_same_copy(seen)]
        if here.git_stamp and not here.remote:
            commit = next((seen.root_commit for seen in same if seen.root_commit), None)
            here = here.model_copy(update={"root_commit": commit or self.root_commit})
        # Earlier paths stay, since linked worktrees go on pointing at them.
        checkouts = [
            here.model_copy(update={"path": seen.path}) if seen in same else seen
            for seen in project.checkouts
            if here.git_stamp or seen not in same
        ]
        if here not in checkouts:
            checkouts.append(here)
        changes: dict[str, object] = {"checkouts": tuple(checkouts[-CHECKOUTS_KEPT:])}
        if self._describes(project):
            changes |= {
                "type": self.workspace.type,
                "canonical_path": here.path,
                "git_root": here.path if self.repository else None,
                "git_remote": self.remote.url if self.remote else None,
            }
            if self.root == self.workspace.root or not project.checkouts:
                changes["workspace_markers"] = self.workspace.markers
        noted = project.model_copy(update=changes)
        return project if noted == project else noted

    def _describes(self, project: Project) -> bool:
        """Whether the project's details come from this tree.

        Only one checkout supplies them, or clones would keep overwriting each other.
        """
        main = [seen for seen in project.checkouts if seen.path == project.canonical_path]
        return not any(
            not self._is_same_copy(seen)
            and (seen.origin != ORIGIN or is_redacted(seen.path) or _is_present(seen))
            for seen in main
        )

    def _is_same_copy(self, seen: Checkout) -> bool:
        if seen.owner and self.here.owner and seen.owner != self.here.owner:
            return False
        if seen.git_stamp:
            return seen.git_stamp == self.here.git_stamp
        return seen.folder_stamp == self.here.folder_stamp or _is_at(seen, self.here.path)

    def _repository_rules(self) -> Iterator[Rule]:
        """The tests by which a checkout is this repository, the strongest first."""
        here, address = self.here, self.here.address
        proven = stamps.is_proof(here.git_stamp or "")

        def same_repository(seen: Checkout) -> bool:
            return seen.git_stamp == here.git_stamp and (
                proven or seen.root_commit is None or seen.root_commit == self.root_commit
            )

        def same_source(seen: Checkout) -> bool:
            is_same = seen.address == address and bool(seen.remote or here.remote)
            return is_same and (not seen.remote or _remote_now(seen) == seen.remote)

        def no_other_remote(project: Project) -> bool:
            remotes = {seen.remote for seen in project.checkouts} - {None, here.remote}
            return not remotes - {git.local_key(here.git_stamp or "")}

        # Nothing has changed, except perhaps the path.
        yield lambda _, seen: same_repository(seen) and seen.remote == here.remote
        # A first remote, or `git init` in a known folder.
        yield (
            lambda project, seen: (
                not seen.remote
                and (
                    same_repository(seen)
                    if seen.git_stamp
                    else seen.folder_stamp == here.folder_stamp
                )
                and no_other_remote(project)
            )
        )
        # Another clone. A project that began with this remote goes before one that took it later.
        yield lambda project, seen: same_source(seen) and project.began_as == address
        yield lambda _, seen: same_source(seen)
        # The remote was changed or removed in place.
        yield (
            lambda project, seen: (
                same_repository(seen)
                and bool(seen.remote)
                and proven
                and not _has_left_its_original(project, seen)
            )
        )
        # A clone of a known repository that took this remote since it was last seen.
        if here.remote:
            yield (
                lambda project, seen: (
                    _remote_now(seen) == here.remote
                    and not (seen.remote and _has_left_its_original(project, seen))
                    and (not seen.remote or stamps.is_proof(seen.git_stamp or ""))
                )
            )
        # A repository without a remote, moved to another disk or machine.
        yield (
            lambda project, seen: (
                seen.root_commit is not None
                and no_other_remote(project)
                and not any(map(_is_present, project.checkouts))
                and seen.root_commit == self.root_commit
            )
        )

    def _folder_rules(self) -> Iterator[Rule]:
        """The tests by which a checkout is this folder, the strongest first."""
        here = self.here
        yield lambda _, seen: seen.folder_stamp == here.folder_stamp
        if self.orphaned:
            linked_to = readable(self.workspace.main_root)
            yield lambda _, seen: bool(seen.git_stamp) and _is_at(seen, linked_to)
        # A folder restored to its path, unless the known one was only renamed.
        yield (
            lambda _, seen: (
                not seen.git_stamp
                and _is_at(seen, here.path)
                and not stamps.child_with(self.root.parent, seen.folder_stamp)
            )
        )


def as_seen_by(owner: str, project: Project, creator: str) -> Project:
    """The project with this person's own folder, or with none: a teammate's would mislead."""
    own = [
        seen.path
        for seen in project.checkouts
        if (seen.owner or creator) == owner and (seen.origin == ORIGIN or _is_present(seen))
    ]
    if project.canonical_path is None or project.canonical_path in own:
        return project
    path = own[-1] if own else None
    git_root = path if project.git_root else None
    return project.model_copy(update={"canonical_path": path, "git_root": git_root})


def own_folder(owner: str, project: Project) -> Path | None:
    """This person's checkout, verified by its stamp, since a teammate can store any path."""
    own = [seen for seen in project.checkouts if seen.owner in (None, owner)]
    own.sort(key=lambda seen: seen.path != project.canonical_path)
    return next((Path(seen.path) for seen in own if _is_present(seen)), None)


def find_diverged_clones(project: Project, workspace: Workspace) -> list[Checkout]:
    """The project's other clones on this machine whose remote is not this one's any more."""
    if (repository := workspace.repository) is None or project.former_ids:  # merged on purpose
        return []
    remote = repository.remote.key if repository.remote else None
    others = [
        seen
        for seen in project.checkouts
        if seen.git_stamp not in (None, repository.stamp) and _is_present(seen)
    ]
    # A clone of a folder names that folder, and so follows it whatever its remote is.
    return [
        seen
        for seen in others
        if (other := _remote_now(seen)) != remote
        and not any((key or "").startswith("local:") for key in (remote, other))
    ]


def clone_tag(git_stamp: str | None) -> str:
    """The tag of a note that was saved in this clone while another had a different remote."""
    return derived_id(CLONE_TAG, git_stamp or "")


def _has_left_its_original(project: Project, clone: Checkout) -> bool:
    """Whether an earlier copy on this machine still has the remote that this one gave up."""
    first = next(seen for seen in project.checkouts if seen.git_stamp == clone.git_stamp)
    earlier = project.checkouts[: project.checkouts.index(first)]
    own = [seen for seen in earlier if seen.owner == clone.owner and _is_present(seen)]
    return any(_remote_now(seen) == clone.remote for seen in own)


def _is_at(seen: Checkout, path: str) -> bool:
    return seen.path == path and seen.origin == ORIGIN


def _is_present(seen: Checkout) -> bool:
    return stamps.is_at(Path(seen.path), seen.folder_stamp)


def _remote_now(seen: Checkout) -> str | None:
    """The remote of the checkout on disk, or else the one on record."""
    if not seen.git_stamp or not _is_present(seen):
        return seen.remote
    try:
        now = git.repository_at(Path(seen.path))
    except OSError:  # another project's unreadable files are no evidence about this one
        return seen.remote
    if not now or now.stamp != seen.git_stamp:
        return seen.remote
    return now.remote.key if now.remote else None
