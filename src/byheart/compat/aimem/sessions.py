"""AIMem's tools that start, find, list and merge sessions."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field

from byheart.compat.aimem.views import (
    SessionView,
    WeighedChunk,
    average_relevance,
    held_in,
)
from byheart.domain.sessions import ChildType, Session, main_id
from byheart.errors import InvalidInput, NotFound
from byheart.history.resuming import is_running
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, draft
from byheart.memory.write import remember_silently
from byheart.operations.arguments import Unlisted
from byheart.operations.projects import ProjectView
from byheart.operations.registry import Command, Result, operation
from byheart.projects.names import is_path
from byheart.sessions import lifecycle, lookup
from byheart.sessions.lookup import (
    ProjectSessions,
    SessionHandle,
    at_folder,
    find,
    sessions_of,
    unknown_session,
)

if TYPE_CHECKING:
    from byheart.importers.aimem import AimemFile


BATCH = 500


def resolve(context: Context, wanted: str) -> SessionHandle:
    """A session's id, else a folder, else the id in an old file's name."""
    found, file = find(context, wanted), _legacy_file(context, wanted)
    if found and not (file and file.name not in found.session.metadata):
        return lifecycle.touch_session(found)
    here = context.caller.folder
    if not found and (is_path(wanted) or (here and os.path.isdir(here / wanted))):  # noqa: PTH112
        return lifecycle.main_session(at_folder(context, "session_id_or_path", wanted))
    if file is None:
        raise unknown_session(wanted)
    return _import_legacy(
        found or lifecycle.main_session(at_folder(context, "project", None)), wanted, file
    )


def _legacy_file(context: Context, id: str) -> Path | None:
    if context.caller.folder is None or is_path(id) or not context.engine.settings.legacy_migration:
        return None
    file = Path.home() / ".aimem" / f"aimem_{id}.db"
    return file if os.path.isfile(file) else None  # noqa: PTH113 (Path raises for a long name)


def _import_legacy(opened: SessionHandle, legacy_id: str, path: Path) -> SessionHandle:
    from byheart.importers.aimem import AimemFile

    context, file = opened.context, AimemFile(path)
    drafts, actions = _drafts(opened, file), Counter[str]()
    while batch := list(islice(drafts, BATCH)):
        actions.update(saved.action for saved in remember_silently(context, batch))
    context.notice(f"Brought in {actions['created']:,} chunks from {path}, which is unchanged.")
    lifecycle.start(context, legacy_id, merged_into=opened.session.id)
    if file.problems:
        context.notice(
            f"{len(file.problems):,} rows were left out ({'; '.join(file.problems[:3])}). "
            "Correct them, and resolve this id again."
        )
        return opened
    return lifecycle.change_session(
        opened, metadata={**opened.session.metadata, path.name: "migrated"}
    )


def _drafts(opened: SessionHandle, file: "AimemFile") -> Iterator[Draft]:
    for chunk in file.chunks():
        try:
            fields = chunk.memory_fields()
            yield draft(opened.context, chunk.content, session=opened.session.id, **fields)
        except InvalidInput as error:
            file.problems.append(f"context_chunks {chunk.id:.80}, {error}")


Limit = Annotated[int, Field(ge=1, le=1000), Unlisted]
Offset = Annotated[int, Field(ge=0)]


class SessionInfo(SessionView, Result):
    project: ProjectView

    @classmethod
    def opened(cls, opened: SessionHandle) -> Self:
        project = ProjectView.of(opened.context, opened.project)
        return cls.of(opened.context, opened.project_sessions, opened.session, project=project)

    def text(self) -> str:
        return self.line()


class Sessions(Result):
    project_id: str | None
    sessions: list[SessionView]
    total: int

    @classmethod
    def of(
        cls,
        context: Context,
        choose: Callable[[ProjectSessions], list[Session]],
        offset: int,
        limit: int,
        *,
        only_running: bool = False,
    ) -> Self:
        """The stored sessions that `choose` picks, and the caller's conversations."""
        if context.project is None:
            return cls(project_id=None, sessions=[], total=0)
        project_sessions = sessions_of(context, context.project.id)
        shown = choose(project_sessions) + [
            session
            for session in lookup.list_conversations(context, project_sessions)
            if not only_running or is_running(lookup.turns_of(context, session.id)[-1], context.now)
        ]
        main = main_id(context.project.id)
        shown.sort(key=lambda session: (session.id == main, session.last_active), reverse=True)
        if (end := offset + limit) < len(shown):
            context.notice(f"{len(shown) - end:,} more, from offset {end}.")
        views = [
            SessionView.of(context, project_sessions, session) for session in shown[offset:end]
        ]
        return cls(project_id=project_sessions.project_id, sessions=views, total=len(shown))

    def text(self) -> str:
        return "\n".join(session.line() for session in self.sessions) or "No sessions."


class SessionSummary(Result):
    session_id: str
    chunk_count: int
    memory_usage: int
    """In bytes."""
    average_relevance: float
    created_at: datetime
    last_activity: datetime

    @classmethod
    def of(cls, opened: SessionHandle, held: list[WeighedChunk]) -> Self:
        session, zone = opened.session, opened.context.caller.zone
        last = max([session.last_active, *(chunk.used_at for chunk in held)])
        return cls(
            session_id=session.id,
            chunk_count=len(held),
            memory_usage=sum(chunk.size for chunk in held),
            average_relevance=average_relevance(held),
            created_at=session.created_at.astimezone(zone),
            last_activity=last.astimezone(zone),
        )

    def text(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self if name != "notices")


@operation("sessions", idempotent=True)
def get_or_create_project_session(context: Context, working_dir: str | None = None) -> SessionInfo:
    """Detect the project of a folder, by default the current one, and return its main session."""
    opened = lifecycle.main_session(lookup.at_folder(context, "working_dir", working_dir))
    context.session_key = opened.key
    return SessionInfo.opened(opened)


@operation(
    "sessions",
    idempotent=True,
    commands=[
        Command(
            "session resolve", "session_id_or_path", spell={"session_id_or_path": "ID_OR_FOLDER"}
        )
    ],
)
def resolve_session(context: Context, session_id_or_path: str) -> SessionInfo:
    """Find a session by its id, by a folder, or by an old AIMem id, whose file is brought in."""
    return SessionInfo.opened(resolve(context, session_id_or_path))


@operation("sessions", read_only=True)
def get_session_info(context: Context, session_id: str) -> SessionInfo:
    """Show a session and its project."""
    return SessionInfo.opened(lookup.require(context, session_id))


@operation(
    "sessions",
    read_only=True,
    commands=[
        Command(
            "session list",
            summary="List this project's sessions.",
            omit="project_id limit",
            spell={"include_inactive": "-a --all"},
            help={"include_inactive": "Also idle and merged ones"},
        )
    ],
)
def list_project_sessions(
    context: Context,
    project_id: Annotated[str, Field(description="Id, name or folder")],
    include_inactive: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Sessions:
    """List a project's sessions: the main one, then the most recently active."""
    context = lookup.within(context, project_id)
    if context.project is None:
        raise NotFound(
            f"There is no project {project_id!r:.80}. "
            "`get_or_create_project_session` gives the `project_id`."
        )
    if include_inactive:
        return Sessions.of(context, ProjectSessions.all, offset, limit)
    return Sessions.of(
        context,
        lambda project_sessions: project_sessions.active(context.now),
        offset,
        limit,
        only_running=True,
    )


@operation(
    "sessions",
    idempotent=True,
    commands=[
        Command(
            "session start",
            "feature_name",
            omit="parent_session_id",
            spell={"feature_name": "NAME"},
            help={"type": "The kind of work"},
        )
    ],
)
def create_feature_session(
    context: Context, parent_session_id: str, feature_name: str, type: ChildType = "feature"
) -> SessionInfo:
    """Start a child session for one piece of work. It sees its parent's memories."""
    parent = lookup.require(context, parent_session_id)
    return SessionInfo.opened(lifecycle.child_of(parent, type, feature_name))


@operation("sessions", read_only=True)
def discover_related_sessions(
    context: Context, working_dir: str, offset: Offset = 0, limit: Limit = 100
) -> Sessions:
    """Find the sessions of a folder's project, from any clone, to resume or merge."""
    context = lookup.at_folder(context, "working_dir", working_dir)
    return Sessions.of(
        context, lambda project_sessions: project_sessions.resumable(context.now), offset, limit
    )


@operation(
    "sessions",
    idempotent=True,
    commands=[Command("session merge", "session_id into", spell={"session_id": "SOURCE"})],
)
def merge_sessions(context: Context, session_id: str, into: str) -> SessionInfo:
    """Give one session's memories and children to another. Its id then means the other."""
    source, target = lookup.require(context, session_id), lookup.require(context, into)
    return SessionInfo.opened(lifecycle.merge(source, target))


@operation(
    "sessions",
    read_only=True,
    commands=[Command("session show", "session_id", spell={"session_id": "ID"})],
)
def summarize_session(context: Context, session_id: str) -> SessionSummary:
    """Count a session's chunks, their bytes and their average relevance."""
    opened = lookup.require(context, session_id)
    return SessionSummary.of(opened, held_in(opened))
