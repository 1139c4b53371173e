"""The sessions of a project, and finding one by its id or its folder."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Literal

from byheart.domain import facets
from byheart.domain.records import Record
from byheart.domain.sessions import KIND, Session, main_id, record_id
from byheart.errors import InvalidInput, NotAllowed, NotFound
from byheart.history.turns import Activity, open_turn_log
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.projects import Project
from byheart.search import CURRENT, Filter
from byheart.stores import Follower

Status = Literal["active", "inactive", "archived", "merged"]


class ProjectSessions(Follower[Session]):
    """One project's sessions, held in memory and kept in sync with the store."""

    def __init__(self, engine: Engine, project_id: str) -> None:
        super().__init__(engine.store, project_id, KIND, Session)
        self._engine = engine
        self._main_id = main_id(project_id)
        self.project_id = project_id
        self._sessions: dict[str, Session] = {}
        self._merged_into: dict[str | None, set[str]] = defaultdict(set)
        self._in_order: list[Session] = []
        """The longest idle first, and the main session last."""
        self._latest: dict[str, Session] | None = None

    def on_change(self, id: str, old: Session | None, new: Session | None) -> None:
        self._latest = None
        if old:
            del self._sessions[old.id]
            self._merged_into[old.merged_into].discard(old.id)
            del self._in_order[bisect_left(self._in_order, self._rank(old), key=self._rank)]
        if new:
            self._sessions[new.id] = new
            self._merged_into[new.merged_into].add(new.id)
            insort(self._in_order, new, key=self._rank)

    def get(self, id: str) -> Session | None:
        """The session of this id, or the one that it was merged into."""
        with self.lock:
            seen, session = {id}, self._sessions.get(id)
            while session and (next_id := session.merged_into) and next_id not in seen:
                seen.add(next_id)
                session = self._sessions.get(next_id, session)
            return session

    def working_dir(self, session: Session, owner: str) -> str | None:
        """The session's folder, or if a teammate started it, this person's own checkout."""
        record = self.records.get(record_id(self.project_id, session.id))
        if record is None or record.owner == owner:
            return session.working_dir
        project = self._engine.projects.get(self.project_id)
        return project.canonical_path if project else None

    def all(self) -> list[Session]:
        """The main session, then the most recently active."""
        with self.lock:
            return self._in_order[::-1]

    def active(self, now: datetime) -> list[Session]:
        return [
            session
            for session in self._most_recent().values()
            if self.status(session, now) == "active"
        ]

    def resumable(self, now: datetime) -> list[Session]:
        """Neither merged nor archived. The archived ones are the longest idle."""
        unmerged = [session for session in self.all() if not session.merged_into]
        return unmerged[
            : bisect_left(unmerged, True, key=lambda session: self._is_archived(session, now))
        ]

    def last_active(self) -> list[datetime]:
        """The latest of these is the latest of all."""
        with self.lock:
            return [session.last_active for session in self._in_order[-2:]]

    def own_ids(self, id: str) -> list[str]:
        """The id, and those of the sessions merged into it."""
        with self.lock:
            ids = [id]
            for known in ids:
                ids += sorted(self._merged_into.get(known, set()) - {id})
            return ids

    def ancestors(self, session: Session) -> list[Session]:
        """The nearest first."""
        line = [session]
        while (id := line[-1].parent) and (parent := self.get(id)) and parent not in line:
            line.append(parent)
        return line[1:]

    def visible_ids(self, session: Session) -> list[str]:
        """The session's own ids, and those of its ancestors."""
        above = self.ancestors(session) if self._engine.settings.session_hierarchy else []
        return [id for visible in (session, *above) for id in self.own_ids(visible.id)]

    def status(self, session: Session, now: datetime) -> Status:
        settings, idle = self._engine.settings, now - session.last_active
        if session.merged_into:
            return "merged"
        if session.id == self._main_id:
            return "active"
        if self._is_archived(session, now):
            return "archived"
        is_active = idle < settings.session_timeout and session.id in self._most_recent()
        return "active" if is_active else "inactive"

    def save(self, sessions: Sequence[Session], owner: str) -> None:
        """Call under `lock`, after `catch_up`, so that a concurrent write is a Conflict."""
        records = []
        for session in sessions:
            id = record_id(self.project_id, session.id)
            known = self.records.get(id)
            new = Record.create(id, KIND, self.project_id, owner, session)
            records.append(known.revised(session) if known else new)
        self._engine.store.write(records)
        self.catch_up()

    def _is_archived(self, session: Session, now: datetime) -> bool:
        settings = self._engine.settings
        is_idle = now - session.last_active >= settings.inactive_threshold
        return is_idle and settings.auto_cleanup_inactive and session.id != self._main_id

    def _most_recent(self) -> dict[str, Session]:
        with self.lock:
            if self._latest is None:
                unmerged = (
                    session for session in reversed(self._in_order) if not session.merged_into
                )
                most = self._engine.settings.max_sessions_per_project
                self._latest = {session.id: session for session in islice(unmerged, most)}
            return self._latest

    def _rank(self, session: Session) -> tuple[bool, datetime, str]:
        return session.id == self._main_id, session.last_active, session.id


def sessions_of(context: Context, project_id: str) -> ProjectSessions:
    """The project's sessions, in sync with the store."""
    by_project = context.services.project_sessions
    if project_id not in by_project:
        by_project.setdefault(project_id, ProjectSessions(context.engine, project_id))
    by_project[project_id].catch_up()
    return by_project[project_id]


def turns_of(context: Context, session_id: str) -> list[Activity]:
    """The caller's own turns in a session of their project, oldest first."""
    return log.in_session(session_id) if (log := open_turn_log(context)) else []


def list_conversations(context: Context, stored: ProjectSessions) -> list[Session]:
    """The sessions that only the caller's turns tell of, the most recently active first.

    They have no record in the project, which a team would see.
    """
    sessions = log.sessions() if (log := open_turn_log(context)) else []
    return [_as_session(turns) for turns in sessions if not stored.get(turns[0].session)]


def _as_session(turns: list[Activity]) -> Session:
    """A session made of turns.

    It holds none of their words, since a merge stores it in the project.
    """
    first, last = turns[0], turns[-1]
    return Session(
        id=first.session,
        name=first.session,
        type="feature",
        created_at=first.started_at,
        last_active=last.active_at,
        working_dir=last.worktree or None,
    )


@dataclass(frozen=True, slots=True)
class SessionHandle:
    """A session, with the context in which its own project is the current one."""

    context: Context
    project: Project
    project_sessions: ProjectSessions
    session: Session

    @property
    def key(self) -> str:
        return record_id(self.project.id, self.session.id)

    @property
    def is_conversation(self) -> bool:
        """Whether only the caller's turns tell of it."""
        return self.project_sessions.get(self.session.id) is None

    def own(self) -> Filter:
        """A filter for the session's own memories."""
        return CURRENT.having_any(
            map(facets.session, self.project_sessions.own_ids(self.session.id))
        )

    def visible(self) -> Filter:
        """A filter for its own memories, its ancestors', and the project's notes."""
        sessions = map(facets.session, self.project_sessions.visible_ids(self.session))
        return CURRENT.having_any([*sessions, facets.form("note")])


def within(context: Context, project: str | Path) -> Context:
    """The same call in another project, whose policy applies too."""
    if context.project and context.project.id == project:
        return context
    inner = context.as_caller(project=project)
    inner.authorise(writes=False)
    return inner


def at_folder(context: Context, field: str, folder: str | None) -> Context:
    """The same call in the project of `folder`, or else in the current one."""
    if folder and context.caller.folder is None:
        raise NotAllowed(f"A remote caller cannot give a folder as `{field}`. Give `project`.")
    if folder:
        return within(context, Path(folder))
    if not (context.engine.settings.session_auto_detection or context.caller.project):
        raise InvalidInput(f"`{field}` is required while `session_auto_detection` is off.")
    return context


def find_all(context: Context, id: str) -> list[SessionHandle]:
    """The sessions of this id in the project that the caller named, or else in any."""
    engine, here = context.engine, context.project
    if context.caller.project:
        return list(filter(None, [_in_project(context, id)]))
    keys = {
        record_id(project.id, id): project
        for project in engine.projects.all()
        if context.access.may_see(project.id)
    }
    projects = [keys[key] for key in engine.store.get(keys)]
    projects.sort(key=lambda project: project != here)
    contexts = (
        context if project == here else context.as_caller(project=project.id)
        for project in projects
    )
    return list(
        filter(None, (_in_project(inner, id) for inner in contexts if inner.policy != "off"))
    )


def find(context: Context, id: str) -> SessionHandle | None:
    """The current project's session of this id, or else the only one."""
    found = _in_project(context, id)
    if found is None:
        elsewhere = find_all(context, id)
        if len(elsewhere) > 1:
            names = ", ".join(handle.project.name for handle in elsewhere[:10])
            raise InvalidInput(
                f"`session_id` is used in several projects ({names}). Give `project`."
            )
        found = next(iter(elsewhere), None)
    if found:
        context.session_key = found.key
    return found


def require(context: Context, id: str) -> SessionHandle:
    if found := find(context, id):
        return found
    raise unknown_session(id)


def unknown_session(id: str) -> NotFound:
    return NotFound(
        f"There is no session {id!r:.80}. Find its id with `list_project_sessions`, "
        "or start it with `store_context`."
    )


def _in_project(context: Context, id: str) -> SessionHandle | None:
    if (project := context.project) is None:
        return None
    project_sessions = sessions_of(context, project.id)
    session = project_sessions.get(id)
    if session is None and (turns := turns_of(context, id)):
        session = _as_session(turns)
    return SessionHandle(context, project, project_sessions, session) if session else None
