"""One call: who makes it, in which project and folder, and what it may see."""

import os
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from byheart.domain.records import derived_id, episode_space, project_of, user_space
from byheart.errors import InvalidInput, NotAllowed, NotFound
from byheart.memory.stored import (
    CHECK_SECONDS,
    StoredMemory,
    refuse_team_notes,
)
from byheart.projects import Project, Workspace
from byheart.projects.access import Access
from byheart.projects.identity import find_diverged_clones
from byheart.projects.names import check_name, is_id, is_path, project_called
from byheart.projects.policies import Restrictions, strictest
from byheart.projects.project import Checkout
from byheart.settings import Policy
from byheart.text.secrets import mask_secrets

if TYPE_CHECKING:
    from byheart.app import Services

Scope = Literal["project", "user"]
Reach = Literal["project", "user", "all"]

_NAME_ONE = "Give its name as `project`, or add `?project=NAME` to the server's URL."


@dataclass(frozen=True)
class Caller:
    """Who makes a call, from where, and with which rights."""

    owner: str
    folder: Path | None = None
    """Where the caller works. None for a remote caller, who may name no path on this machine."""
    project: str | Path | None = None
    """A name, id or folder, where the project is not the one that `folder` is in."""
    zone: tzinfo = UTC
    conversation: str | None = None
    may_write: bool = True
    allowed_projects: frozenset[str] | None = None
    """Project ids. None allows all."""
    closed_projects: frozenset[str] = frozenset()
    """Those that stay on this machine, whatever is allowed."""
    operator: bool = True
    """Whether the caller runs this installation. The holder of a named token does not."""
    sees_paths: bool = True
    """Whether answers may name this machine's files and folders."""
    reads_checkouts: bool = False
    """Whether a caller without a folder may read the one in which the owner uses the project."""
    dry_run: bool = False
    """Whether a new project is only made up, and not registered."""


class Context:
    """One call: its caller, time, project, access and notices."""

    def __init__(
        self,
        services: "Services",
        caller: Caller,
        progress: Callable[[float], object] | None = None,
    ) -> None:
        """Get one from `App.call`, or for a sub-call from `as_caller`."""
        self.services = services
        self.engine = services.engine
        self.caller = caller
        self.progress = progress
        """Is told the share of a long call that is done."""
        self.notices: list[str] = []
        """What the answer must say beside its result."""
        self.session_key: str | None = None
        """The record of the session that the call turned out to be about, for its counters."""
        self.cached_spaces: dict[tuple[Scope, bool, bool], str] | None = None
        """Set by a bulk write, so that `space_for_writing` finds each space only once."""

    @cached_property
    def now(self) -> datetime:
        """The time of the call, in the caller's zone."""
        return self.engine.clock().astimezone(self.caller.zone)

    @cached_property
    def project(self) -> Project | None:
        """The caller's project, if there is one and it is known. Reading registers nothing."""
        return self._resolve(create=False)

    @cached_property
    def workspace(self) -> Workspace | None:
        """The checkout that the call names, else the caller's own, else the project's first."""
        folder, named, projects = self.caller.folder, self.caller.project, self.engine.projects
        if folder is None:
            return None
        if named and (isinstance(named, Path) or is_path(named)):
            return projects.workspace(named, base=folder)
        if named and not (self.project and projects.resolve(folder, create=False) == self.project):
            path = self.project and self.project.canonical_path
            return projects.workspace(path) if path and Path(path).is_dir() else None
        return projects.workspace(folder, base=folder)

    @property
    def working_tree(self) -> Path | None:
        """The root of that checkout. None for a remote caller."""
        return self.workspace.root if self.workspace else None

    @cached_property
    def diverged_clones(self) -> list[Checkout]:
        """The project's clones here that have another remote than the caller's.

        A renamed repository and one started from a template look alike. So such clones go on
        sharing the notes that they had, and keep new ones apart until their remotes agree.
        """
        if not (self.project and self.workspace):
            return []
        return [
            clone
            for clone in find_diverged_clones(self.project, self.workspace)
            if (other := self.engine.projects.resolve(Path(clone.path), create=False))
            and other.id == self.project.id
        ]

    @cached_property
    def _registered_checkout(self) -> Workspace | None:
        return self.engine.projects.checkout(self.project.id) if self.project else None

    @property
    def checkout(self) -> Workspace | None:
        """Where notes are checked against the code, and team notes are read. Never for writing."""
        return self._registered_checkout if self.caller.reads_checkouts else self.workspace

    @cached_property
    def restrictions(self) -> Restrictions:
        """The restrictions on the caller's folder and on its project's own."""
        policies, caller = self.engine.privacy.policies, self.caller
        if not policies.restricts_anything:
            return frozenset()
        return policies.of_call(caller.folder, self.workspace, self.project, caller.owner)

    @property
    def policy(self) -> Policy:
        """The strictest of them."""
        return strictest(self.restrictions)

    @cached_property
    def access(self) -> Access:
        caller = self.caller
        return Access(
            caller.owner,
            caller.allowed_projects,
            caller.closed_projects,
            frozenset(self.engine.privacy.hidden_projects(caller.owner)),
            self.engine.settings.owner,
        )

    def as_caller(self, **changes: Any) -> "Context":
        """A part of this call, with these fields of its `Caller` changed. Notices are shared."""
        inner = Context(self.services, replace(self.caller, **changes), self.progress)
        inner.notices = self.notices
        return inner

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)

    def authorise(self, *, writes: bool) -> None:
        """Refuse a call that the caller's rights or the folder's policy forbid."""
        if self.policy == "off":
            raise NotAllowed("byheart is off for this folder. See `folders` in config.toml.")
        if writes and not self.caller.may_write:
            raise NotAllowed("This caller may only read. Ask for the right to write.")
        if writes and not self.engine.privacy.may_write(self.restrictions):
            raise NotAllowed(
                'This folder is confined, and with `index = "postgres"` nothing stays on this '
                "machine. Use another store here, or change the folder's policy."
            )

    def require_operator(self, what: str) -> None:
        if not self.caller.operator:
            raise NotAllowed(f"{what} affects the whole server, so only its operator may do it.")

    def require_every_project(self, what: str) -> None:
        if self.caller.allowed_projects is not None:
            raise NotAllowed(f"{what} cover every project, and this caller is limited to some.")

    def redact_errors(self, problems: Iterable[str]) -> list[str]:
        """A remote caller gets a general text, since these may name files or the database."""
        texts = list(problems)
        if texts and not self.caller.sees_paths:
            return ["The server has a problem, which `byheart doctor` shows its operator."]
        return texts

    def redact_locations(self, places: Iterable[str]) -> list[str]:
        """The places where erased text may remain. A remote caller gets a general text."""
        named = list(dict.fromkeys(places))
        return ["the server's backups and logs"] if named and not self.caller.sees_paths else named

    def redact_project(self, project: Project) -> Project:
        if self.caller.sees_paths:
            return project
        places = ("canonical_path", "git_root", "git_remote")  # a remote may be a folder
        return project.model_copy(update=dict.fromkeys(places))

    def require_project(self, *, captured: bool = False) -> Project:
        """The caller's project, registered if it is new, with its folder and remote as they are.

        `captured` is for a write that the user did not ask for, which shares nothing.
        """
        if self.caller.dry_run and self.project:
            return self.project
        if self.caller.dry_run and (place := self.caller.project or self.working_tree):
            return Project(
                id=derived_id("p", "dry run", str(place)), name="new", created_at=self.now
            )
        if self.project is None or self.policy == "confined":  # so that sync knows the folder
            self.project = self._resolve(create=True, captured=captured)
        elif self.caller.folder and not (captured and self._would_share(self.project)):
            with suppress(NotAllowed):  # one who may only read still has a user scope
                self.project = self._resolve(create=True, captured=captured)
        elif self.caller.folder and self.workspace:
            self.engine.privacy.policies.record_use(self.project, self.workspace.main_root)
        if self.project and self.project.captured_only and not captured:
            self.project = self.engine.projects.mark_chosen(self.project.id)
        if self.project is None and self.caller.folder is None:
            raise InvalidInput(f"No project is open. {_NAME_ONE} Or use `scope=user`.")
        if self.project is None:
            raise InvalidInput(
                "No project is open, since the home folder and / are not projects. Give "
                "`project` (a folder or a name), or `scope=user` for a note that holds everywhere."
            )
        return self.project

    def _would_share(self, project: Project) -> bool:
        """Whether recording the caller's folder would tell a team of it, or join it to a name."""
        is_public = self.engine.projects.is_shared or not project.checkouts
        return is_public and not project.captured_only

    def space_for_writing(
        self, scope: Scope, *, episode: bool = False, captured: bool = False
    ) -> str:
        cache = {} if self.cached_spaces is None else self.cached_spaces
        if (key := (scope, episode, captured)) not in cache:
            cache[key] = self._find_space(*key)
        return cache[key]

    def _find_space(self, scope: Scope, episode: bool, captured: bool) -> str:
        if scope == "user":
            self.check_writable(space := user_space(self.caller.owner))
            return space
        project_id = self.require_project(captured=captured or episode).id
        return episode_space(self.caller.owner, project_id) if episode else project_id

    def check_writable(self, space: str) -> None:
        if project_of(space) is None and self.policy == "confined":
            raise NotAllowed(
                "This folder is confined, so nothing can be saved outside its project. "
                "Use `scope=project`."
            )

    def spaces(self, reach: Reach = "all", *, episodes: bool = False) -> list[str]:
        """What a read covers: this project and the user's own scope, never another project."""
        spaces = []
        if reach != "user" and self.project:
            spaces.append(self.project.id)
            if episodes:
                spaces.append(episode_space(self.caller.owner, self.project.id))
        elif reach != "user" and self.caller.project:
            self.notice(f"Nothing has been saved in the project {self.caller.project} yet.")
        elif reach != "user" and self.lacks_project and len(self.every_space()) > 1:
            self.explain_lack_of_project()
        if reach != "project":
            spaces.append(user_space(self.caller.owner))
        return spaces

    @property
    def lacks_project(self) -> bool:
        """Whether the caller names no project, and is in no folder that could become one."""
        caller = self.caller
        return not (self.project or caller.project or (caller.folder and self.workspace))

    def explain_lack_of_project(self) -> None:
        if self.caller.folder is None:
            self.notice(f"No project is open, so no project's notes were read. {_NAME_ONE}")
        else:
            self.notice(
                "No project is open, since the home folder and / are not projects. Give "
                "`project` (a folder or a name), or start in the project's folder."
            )

    def every_space(self) -> list[str]:
        """Every space that the caller may see, for upkeep across projects."""
        owner = self.caller.owner
        spaces = [user_space(owner)]
        for project in self.engine.projects.all():
            spaces += [project.id, episode_space(owner, project.id)]
        return list(filter(self.access.may_see, spaces))

    def load(self, ids: Collection[str]) -> dict[str, StoredMemory]:
        """The memories among these ids that exist and that the caller may see, in order."""
        records = self.engine.store.get(ids) if ids else {}
        return {
            id: StoredMemory.read(record)
            for id in ids
            if (record := records.get(id))
            and record.kind == "memory"
            and not record.erased
            and self.access.may_see(record.space)
            and self.access.may_read(record)
        }

    @cached_property
    def team_deadline(self) -> float:
        """By `time.monotonic`: when this call stops waiting for the checks of team notes."""
        return time.monotonic() + CHECK_SECONDS

    def require(self, id: str) -> StoredMemory:
        if found := self.load([id]):
            return found[id]
        refuse_team_notes([id])
        raise NotFound(f"There is no memory {id!r}. Find its id with `recall`.")

    def _resolve(self, *, create: bool, captured: bool = False) -> Project | None:
        caller = self.caller
        wanted = caller.project or caller.folder
        if wanted is None:
            return None
        if caller.folder is None and (isinstance(wanted, Path) or is_path(wanted)):
            raise NotAllowed(
                "A remote caller cannot name a folder. Give `project` a name or an id."
            )
        if create and isinstance(wanted, str) and not is_path(wanted) and mask_secrets(wanted)[1]:
            raise InvalidInput(
                "`project` looks like a secret, so it is not stored. Use another name."
            )
        limited, projects = caller.allowed_projects, self.engine.projects
        create = create and limited is None
        if caller.folder and not caller.project:
            project, self.workspace = projects.locate(
                caller.folder, create=create, captured=captured
            )
        elif caller.folder or is_id(str(wanted)):
            project = projects.resolve(wanted, base=caller.folder, create=create, captured=captured)
        else:  # among those that it may see, so that a remote caller never learns of a namesake
            own = {known.id: known for known in projects.all() if self.access.may_see(known.id)}
            if found := project_called(
                check_name(str(wanted)), list(own.values()), self.redact_project
            ):
                return own[found.id]
            project = None
            if limited is None:
                project = projects.resolve(wanted, create=create, captured=captured)
        if (
            project
            and project.id in (hidden := self.access.hidden_projects)
            and self.access.may_join(project.id)
        ):
            if not create:
                return None
            self.access = replace(self.access, hidden_projects=hidden - {project.id})
        if not (self.access.may_see(project.id) if project else limited is None):
            raise NotAllowed("This caller has no access to that project. Give another `project`.")
        return project


LONGEST_PATH = 1000


def in_tree(context: Context, path: str = ".") -> str | None:
    """The path from the root of the working tree, which is itself "". None if it is outside."""
    root, folder = context.working_tree, context.caller.folder
    if root is None or folder is None or "\0" in path or len(path) > LONGEST_PATH:
        return None
    whole = Path(os.path.realpath(folder / path))
    try:
        return "/".join(whole.relative_to(root).parts)
    except ValueError:
        return None


def within(path: str | None, subtree: str) -> bool:
    return path is not None and f"{path}/".startswith(f"{subtree}/")


def ancestors(path: str) -> list[str]:
    """The path and each folder above it."""
    parts = path.split("/") if path else []
    return ["/".join(parts[: end + 1]) for end in range(len(parts))]


def subtree_named(context: Context, folder: str) -> str | None:
    """A folder, absolute or from the root of the working tree, as a note keeps it."""
    path = in_tree(context, folder) if Path(folder).is_absolute() else folder.replace("\\", "/")
    if path is None or ".." in path.split("/"):
        raise InvalidInput("`subtree` is outside the project. Give a folder such as packages/api.")
    return "/".join(part for part in path.split("/") if part not in ("", ".", "**")) or None
