"""The one rule for what may leave this machine.

- A project with a folder that is confined or off goes only into an export.
- Episodes go into an export, and to a database if `share_episodes` is set.
- A project or a rule that only hooks made goes into an export and a sync file. It reaches no
  database and no teammate until the user saves it.

An export is a file that the user asked for, and sync joins one person's own machines.
"""

from collections.abc import Callable, Collection, Iterable, Sequence

from byheart.domain.kinds import ATTACHED_KINDS
from byheart.domain.records import (
    CAPTURED_RULE,
    Memory,
    Record,
    TombstoneFields,
    owner_of_space,
    project_of,
)
from byheart.projects.policies import CLOSED, Policies, Restrictions
from byheart.projects.project import Project, Retired
from byheart.projects.registry import Projects
from byheart.settings import Settings
from byheart.stores import Store
from byheart.stores.merge import every_record


class Privacy:
    def __init__(
        self, settings: Settings, store: Store, projects: Projects, *, everyone: bool = False
    ) -> None:
        """With `everyone`, this machine is a server, whose database is its own."""
        self._settings = settings
        self._store = store
        self._projects = projects
        self.sends_episodes = settings.share_episodes or everyone
        self.policies = Policies(settings)

    def confined_projects(
        self, among: Collection[str] | None = None, unsaved: Iterable[Project] = ()
    ) -> set[str]:
        """The ids, former ones too, of the projects with any folder that is confined or off."""
        if not self.policies.restricts_anything:
            return set()
        known = [*self._projects.all(), *unsaved]
        if among is not None:
            asked = [project for project in known if any(id in among for id in _ids(project))]
            known = _with_twins(asked, known)
        confined = [project for project in known if self.policies.of_project(project) & CLOSED]
        for folder in self.policies.closed_folders():  # perhaps a clone that is not on record
            confined += filter(None, [self._projects.resolve(folder, create=False)])
        return {id for project in _with_twins(confined, known) for id in _ids(project)}

    def hidden_projects(self, owner: str) -> set[str]:
        """The projects that only hooks made here, which a server does not show to this person."""
        if owner == self._settings.owner:
            return set()
        return {project.id for project in self._projects.all() if project.captured_only}

    def withheld(
        self, records: Sequence[Record], sent: Callable[[set[str]], set[str]] = lambda _: set()
    ) -> set[str]:
        """The ids of those that may not go to a database.

        `sent` tells which of some captured rules it has already, so that their edits follow them.
        """
        unsaved = [
            record.read(Project)
            for record in records
            if record.kind == "project" and not record.erased
        ]
        confined = self.confined_projects(set(filter(None, map(_project_id, records))), unsaved)
        captured = self._captured_rules(records)
        captured -= sent(captured) if captured else set()
        erased_in = {project_of(record.space) or "" for record in records if record.erased}
        entries = self._store.get(erased_in).values() if erased_in else ()
        unshared = {entry.id for entry in entries if _is_captured_project(entry)}
        return {
            record.id
            for record in records
            if _project_id(record) in confined
            or _note_id(record) in captured
            or _is_captured_project(record)
            or (record.erased and project_of(record.space) in unshared)
            or self._is_private_episode(record)
        }

    def mark_saved_projects(self) -> None:
        """After an import or a sync: the user may have saved in a project on another machine."""
        for project in self._projects.all():
            if project.captured_only:
                records = every_record(self._store, None, project.id, ("memory", "issue", "task"))
                own = (record for record in records if record.owner == self._settings.owner)
                if any(map(_was_saved_on_purpose, own)):
                    self._projects.mark_chosen(project.id)

    def may_write(self, restrictions: Restrictions) -> bool:
        return self._settings.has_local_copy or not restrictions & CLOSED

    def may_capture(self, restrictions: Restrictions, project: Project | None) -> bool:
        if restrictions & {"no-capture", "off"}:
            return False
        is_shared = self._settings.share_episodes and project and not project.captured_only
        return self._settings.has_local_copy or bool(is_shared and not restrictions)

    @property
    def may_capture_rules(self) -> bool:
        return self._settings.has_local_copy

    def _is_private_episode(self, record: Record) -> bool:
        space = record.space
        if not space.startswith("episodes:") or owner_of_space(space) != self._settings.owner:
            return False
        project = self.sends_episodes and self._projects.get(project_of(space) or "")
        return not self.sends_episodes or bool(project and project.captured_only)

    def _captured_rules(self, records: Sequence[Record]) -> set[str]:
        """Among these, and among the notes that they are attached to."""
        notes = {record.id: record for record in records if record.kind == "memory"}
        others = {
            _note_id(record) for record in records if record.kind in ATTACHED_KINDS
        } - notes.keys()
        notes |= self._store.get(others) if others else {}
        return {id for id, note in notes.items() if is_captured_rule(note)}


def is_captured_rule(record: Record) -> bool:
    """Whether a hook took this note from the user's words, and nobody has chosen to save it."""
    is_likely = record.kind == "memory" and f'"{CAPTURED_RULE}_' in record.body
    return is_likely and record.read(TombstoneFields).is_captured_rule


def as_kept(project: Project, survivors: Iterable[Record], owner: str) -> Project:
    """A deleted project that stays only for what this person's hooks made is not shared again."""
    is_captured = all(
        record.owner == owner and (is_captured_rule(record) or record.space.startswith("episodes:"))
        for record in survivors
    )
    return project.model_copy(update={"captured_only": True}) if is_captured else project


def _was_saved_on_purpose(record: Record) -> bool:
    if record.erased or is_captured_rule(record):
        return False
    return record.kind != "memory" or record.read(Memory).form != "summary"


def _is_captured_project(record: Record) -> bool:
    if record.kind != "project":
        return False
    return (record.read(Retired) if record.erased else record.read(Project)).captured_only


def _with_twins(projects: list[Project], known: list[Project]) -> list[Project]:
    """Another machine may know the same repository under another id."""
    ids = {project.id for project in projects}
    remotes = {remote for project in projects for remote in project.remotes}
    return projects + [
        project for project in known if project.id not in ids and project.remotes & remotes
    ]


def _ids(project: Project) -> tuple[str, ...]:
    return project.id, *project.former_ids


def _project_id(record: Record) -> str | None:
    return record.id if record.kind == "project" else project_of(record.space)


def _note_id(record: Record) -> str:
    return record.id.partition(":")[2] if record.kind in ATTACHED_KINDS else record.id
