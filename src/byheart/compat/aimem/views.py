"""Projects, sessions and chunks as callers see them. Times are in the caller's zone."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from byheart.domain.sessions import Session, SessionType
from byheart.memory.context import Context
from byheart.memory.search import SearchHit
from byheart.operations.views import ResultPart
from byheart.projects import Project
from byheart.projects.detection import ProjectType
from byheart.sessions import lifecycle
from byheart.sessions.lifecycle import Importance, WeighedChunk
from byheart.sessions.lookup import ProjectSessions, Status, live, roster_of

GLANCE_KEPT_SECONDS = 60

_Glance = tuple[str | None, str | None]


def language_and_framework(context: Context, project: Project) -> _Glance:
    """A remote caller never makes this machine read a folder."""
    settings, path = context.engine.settings, project.canonical_path
    if not (settings.language_detection and path and context.caller.folder):
        return None, None
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return None, None
    glances: dict[str, tuple[float, _Glance]] = context.services.folder_glances
    if path not in glances or glances[path][0] < time.monotonic():
        from byheart.scan.survey import detect_language

        seen = detect_language(
            Path(path), ignore=settings.ignore_patterns, below=settings.deep_scan
        )
        glances[path] = time.monotonic() + GLANCE_KEPT_SECONDS, seen
    return glances[path][1]


def last_activity(context: Context, project: Project) -> datetime:
    moments = roster_of(context, project.id).last_active()
    newest = context.engine.indexes[project.id].select(live(), limit=1)
    moments += [datetime.fromtimestamp(seconds, UTC) for _, seconds in newest]
    return max(moments, default=project.created_at)


class ProjectView(ResultPart):
    id: str
    name: str
    canonical_path: str | None
    type: ProjectType
    git_root: str | None
    git_remote: str | None
    language: str | None
    framework: str | None
    workspace_markers: tuple[str, ...]
    created_at: datetime
    last_active: datetime
    status: Literal["active", "inactive"]

    @classmethod
    def of(cls, context: Context, project: Project, **more: Any) -> Self:
        engine, zone = context.engine, context.caller.zone
        language, framework = language_and_framework(context, project)
        last_active = last_activity(context, project)
        is_active = context.now - last_active < engine.settings.inactive_threshold
        derived = {
            "language": language,
            "framework": framework,
            "created_at": project.created_at.astimezone(zone),
            "last_active": last_active.astimezone(zone),
            "status": "active" if is_active else "inactive",
        }
        return cls.model_validate(vars(context.shown(project)) | derived | more)


class SessionView(ResultPart):
    id: str
    session_id: str
    """The same, under the name by which other tools take it."""
    project_id: str
    name: str
    type: SessionType
    parent_session_id: str | None
    merged_into: str | None
    created_at: datetime
    last_active: datetime
    status: Status
    working_dir: str | None
    metadata: dict[str, str]

    @classmethod
    def of(cls, context: Context, roster: ProjectSessions, session: Session, **more: Any) -> Self:
        zone, folder = context.caller.zone, roster.working_dir(session, context.caller.owner)
        return cls(
            id=session.id,
            session_id=session.id,
            project_id=roster.project_id,
            name=session.name,
            type=session.type,
            parent_session_id=session.parent,
            merged_into=session.merged_into,
            created_at=session.created_at.astimezone(zone),
            last_active=session.last_active.astimezone(zone),
            status=roster.status(session, context.now),
            working_dir=folder if context.caller.sees_paths else None,
            metadata=session.metadata,
            **more,
        )

    def line(self) -> str:
        name = "" if self.name == self.id else self.name
        parent = f"child of {self.parent_session_id}" if self.parent_session_id else ""
        state = f"merged into {self.merged_into}" if self.merged_into else self.status
        parts = [self.id, f"{self.last_active:%Y-%m-%d %H:%M}", state, name, parent]
        return "  ".join(filter(None, parts))


class Chunk(ResultPart):
    id: str
    session_id: str | None
    content: str
    """At most `chunk_size` bytes: of a longer memory, the part that matched."""
    summary: str
    relevance: float
    score: float | None
    """How well it fits the query, from 0 to 1."""
    timestamp: datetime
    ttl: datetime
    """From when `cleanup_session` by `ttl` may archive it. It never expires by itself."""
    importance: Importance
    truncated: bool
    marks: list[str]

    @classmethod
    def of(cls, context: Context, weighed: WeighedChunk, found: SearchHit | None = None) -> Self:
        memory, settings, zone = weighed.stored.memory, context.engine.settings, context.caller.zone
        match = found.match if found else None
        content = _window(memory.text, match.span if match else (0, 0), settings.chunk_size)
        return cls(
            id=weighed.stored.id,
            session_id=memory.session,
            content=content,
            summary=lifecycle.summary_of(content),
            relevance=weighed.relevance,
            score=round(match.confidence, 3) if match else None,
            timestamp=memory.created_at.astimezone(zone),
            ttl=(memory.updated_at + settings.ttl_default).astimezone(zone),
            importance=lifecycle.importance_of(weighed.stored),
            truncated=len(content) < len(memory.text),
            marks=found.marks if found else [],
        )

    @classmethod
    def each(cls, context: Context, found: list[SearchHit]) -> list[Self]:
        weighed = lifecycle.weigh_chunks(context, [one.stored for one in found])
        return [cls.of(context, *pair) for pair in zip(weighed, found, strict=True)]


def _window(text: str, span: tuple[int, int], size: int) -> str:
    """At most `size` bytes, around the span."""
    data = text.encode()
    start, end = (len(text[:at].encode()) for at in span)
    start = max(0, min(start - max(size - (end - start), 0) // 2, len(data) - size))
    return data[start : start + size].decode(errors="ignore")
