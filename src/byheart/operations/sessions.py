"""Operations that start, find, list and merge sessions."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from byheart.errors import NotFound
from byheart.memory.context import Context
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Unlisted
from byheart.operations.session_views import ProjectView, SessionView
from byheart.projects.session import ChildType, Session
from byheart.sessions import chunks, finding, keeping, legacy
from byheart.sessions.finding import Open
from byheart.sessions.roster import Roster, roster_of

Limit = Annotated[int, Field(ge=1, le=1000), Unlisted]
Offset = Annotated[int, Field(ge=0)]


class SessionInfo(SessionView, Result):
    project: ProjectView

    @classmethod
    def opened(cls, opened: Open) -> Self:
        project = ProjectView.of(opened.context, opened.project)
        return cls.of(opened.context, opened.roster, opened.session, project=project)

    def text(self) -> str:
        return self.line()


class Sessions(Result):
    project_id: str | None
    sessions: list[SessionView]
    total: int

    @classmethod
    def of(
        cls, context: Context, choose: Callable[[Roster], list[Session]], offset: int, limit: int
    ) -> Self:
        if context.project is None:
            return cls(project_id=None, sessions=[], total=0)
        roster = roster_of(context.engine, context.project.id)
        shown = choose(roster)
        if (end := offset + limit) < len(shown):
            context.notice(f"{len(shown) - end:,} more, from offset {end}.")
        views = [SessionView.of(context, roster, one) for one in shown[offset:end]]
        return cls(project_id=roster.project_id, sessions=views, total=len(shown))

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
    def of(cls, opened: Open, held: list[chunks.Weighed]) -> Self:
        session, zone = opened.session, opened.context.caller.zone
        last = max([session.last_active, *(one.used_at for one in held)])
        return cls(
            session_id=session.id,
            chunk_count=len(held),
            memory_usage=sum(one.size for one in held),
            average_relevance=chunks.average_relevance(held),
            created_at=session.created_at.astimezone(zone),
            last_activity=last.astimezone(zone),
        )

    def text(self) -> str:
        return "\n".join(f"{name}: {value}" for name, value in self if name != "notices")


@operation("sessions", idempotent=True)
def get_or_create_project_session(context: Context, working_dir: str | None = None) -> SessionInfo:
    """Detect the project of a folder, by default the current one, and return its main session."""
    opened = keeping.main_session(finding.at_folder(context, "working_dir", working_dir))
    context.session_key = opened.key
    return SessionInfo.opened(opened)


@operation("sessions", idempotent=True)
def resolve_session(context: Context, session_id_or_path: str) -> SessionInfo:
    """Find a session by its id, by a folder, or by an old AIMem id, whose file is brought in."""
    return SessionInfo.opened(legacy.resolve(context, session_id_or_path))


@operation("sessions", read_only=True)
def get_session_info(context: Context, session_id: str) -> SessionInfo:
    """Show a session and its project."""
    return SessionInfo.opened(finding.require(context, session_id))


@operation("sessions", read_only=True)
def list_project_sessions(
    context: Context,
    project_id: Annotated[str, Field(description="Id, name or folder")],
    include_inactive: bool = False,
    offset: Offset = 0,
    limit: Limit = 100,
) -> Sessions:
    """List a project's sessions: the main one, then the most recently active."""
    context = finding.within(context, project_id)
    if context.project is None:
        raise NotFound(
            f"project_id: there is no project {project_id!r:.80}. "
            "get_or_create_project_session gives its id."
        )
    if include_inactive:
        return Sessions.of(context, Roster.all, offset, limit)
    return Sessions.of(context, lambda roster: roster.active(context.now), offset, limit)


@operation("sessions", idempotent=True)
def create_feature_session(
    context: Context, parent_session_id: str, feature_name: str, type: ChildType = "feature"
) -> SessionInfo:
    """Start a child session for one piece of work. It sees its parent's memories."""
    parent = finding.require(context, parent_session_id)
    return SessionInfo.opened(keeping.child_of(parent, type, feature_name))


@operation("sessions", read_only=True)
def discover_related_sessions(
    context: Context, working_dir: str, offset: Offset = 0, limit: Limit = 100
) -> Sessions:
    """Find the sessions of a folder's project, from any clone, to resume or merge."""
    context = finding.at_folder(context, "working_dir", working_dir)
    return Sessions.of(context, lambda roster: roster.resumable(context.now), offset, limit)


@operation("sessions", idempotent=True)
def merge_sessions(context: Context, session_id: str, into: str) -> SessionInfo:
    """Give one session's memories and children to another. Its id then means the other."""
    source, target = finding.require(context, session_id), finding.require(context, into)
    return SessionInfo.opened(keeping.merge(source, target))


@operation("sessions", read_only=True)
def summarize_session(context: Context, session_id: str) -> SessionSummary:
    """Count a session's chunks, their bytes and their average relevance."""
    opened = finding.require(context, session_id)
    return SessionSummary.of(opened, chunks.held_in(opened))
