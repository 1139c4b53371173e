"""From a session's id, or a folder, to the session and its project."""

from dataclasses import dataclass, replace
from pathlib import Path

from byheart.errors import InvalidInput, NotAllowed, NotFound
from byheart.memory.context import Context
from byheart.projects import Project
from byheart.projects.session import Session, record_id
from byheart.search import Filter
from byheart.sessions.roster import Roster, roster_of


@dataclass(frozen=True, slots=True)
class Open:
    """A session, with the context in which its own project is the current one."""

    context: Context
    project: Project
    roster: Roster
    session: Session

    @property
    def key(self) -> str:
        return record_id(self.project.id, self.session.id)

    def own(self, *facets: str) -> Filter:
        return live(labels(self.roster.own_ids(self.session.id)), all_of=facets)

    def visible(self) -> Filter:
        """Its own memories, its ancestors', and the project's notes."""
        return live((*labels(self.roster.visible_ids(self.session)), "form:note"))


def labels(session_ids: list[str]) -> tuple[str, ...]:
    return tuple(f"session:{id}" for id in session_ids)


def live(*any_of: tuple[str, ...], all_of: tuple[str, ...] = ()) -> Filter:
    groups = tuple(filter(None, any_of))
    return Filter(all_of, groups, none_of=("archived", "form:summary"), superseded=False)


def within(context: Context, project: str | Path) -> Context:
    """The same call in another project, whose policy applies too."""
    if context.project and context.project.id == project:
        return context
    inner = _elsewhere(context, project)
    inner.authorise(writes=False)
    return inner


def at_folder(context: Context, field: str, folder: str | None) -> Context:
    """The same call in the project of `folder`, or else in the current one."""
    if folder and context.caller.folder is None:
        raise NotAllowed(f"{field}: a remote caller names a project, not a folder. Pass `project`.")
    if folder:
        return within(context, Path(folder))
    if not (context.engine.settings.session_auto_detection or context.caller.project):
        raise InvalidInput(f"{field}: is required while `session_auto_detection` is off.")
    return context


def all_called(context: Context, id: str) -> list[Open]:
    """The sessions of this id in the project that the caller named, or else in any."""
    engine, here = context.engine, context.project
    if context.caller.project:
        return list(filter(None, [_in_project(context, id)]))
    keys = {record_id(one.id, id): one for one in engine.projects.all() if context.may_see(one.id)}
    projects = [keys[key] for key in engine.store.get(keys)]
    projects.sort(key=lambda project: project != here)
    contexts = (context if one == here else _elsewhere(context, one.id) for one in projects)
    return list(filter(None, (_in_project(one, id) for one in contexts if one.policy != "off")))


def find(context: Context, id: str) -> Open | None:
    """The current project's session of this id, or else the only one."""
    found = _in_project(context, id)
    if found is None:
        elsewhere = all_called(context, id)
        if len(elsewhere) > 1:
            names = ", ".join(one.project.name for one in elsewhere[:10])
            raise InvalidInput(
                f"session_id: is used in several projects ({names}). Pass `project`."
            )
        found = next(iter(elsewhere), None)
    if found:
        context.session_key = found.key
    return found


def require(context: Context, id: str) -> Open:
    if found := find(context, id):
        return found
    raise unknown(id)


def unknown(id: str) -> NotFound:
    return NotFound(
        f"There is no session {id!r:.80}. Find its id with list_project_sessions, "
        "or start it with store_context."
    )


def _in_project(context: Context, id: str) -> Open | None:
    if (project := context.project) is None:
        return None
    roster = roster_of(context.engine, project.id)
    session = roster.get(id)
    return Open(context, project, roster, session) if session else None


def _elsewhere(context: Context, project: str | Path) -> Context:
    inner = Context(context.engine, replace(context.caller, project=project))
    inner.notices = context.notices
    return inner
