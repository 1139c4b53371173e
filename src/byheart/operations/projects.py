"""Operations that list, add, rename, merge and scan projects."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from byheart.domain.importance import Importance
from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.memory.drafts import mask_value
from byheart.operations.registry import Command, Result, operation
from byheart.operations.views import ResultPart
from byheart.projects import Project
from byheart.projects.detection import ProjectType
from byheart.projects.names import check_name, is_id, is_path
from byheart.runtime.files import expand_home
from byheart.scan.facts import AREAS, Area
from byheart.scan.notes import Outcome, scan_into
from byheart.search import CURRENT
from byheart.sessions import lifecycle, lookup, project_merge
from byheart.sessions.lookup import (
    sessions_of,
)

LANGUAGE_CACHE_SECONDS = 60
_LanguageAndFramework = tuple[str | None, str | None]


def language_and_framework(context: Context, project: Project) -> _LanguageAndFramework:
    """Detected from the project's folder and cached, though never for a remote caller."""
    settings, path = context.engine.settings, project.canonical_path
    if not (settings.language_detection and path and context.caller.folder):
        return None, None
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return None, None
    cache: dict[str, tuple[float, _LanguageAndFramework]] = context.services.folder_glances
    if path not in cache or cache[path][0] < time.monotonic():
        from byheart.scan.survey import detect_language

        seen = detect_language(
            Path(path), ignore=settings.ignore_patterns, below=settings.deep_scan
        )
        cache[path] = time.monotonic() + LANGUAGE_CACHE_SECONDS, seen
    return cache[path][1]


def last_activity(context: Context, project: Project) -> datetime:
    moments = sessions_of(context, project.id).last_active()
    newest = context.engine.indexes[project.id].select(CURRENT, limit=1)
    moments += [datetime.fromtimestamp(seconds, UTC) for _, seconds in newest]
    return max(moments, default=project.created_at)


class ProjectView(ResultPart):
    """A project as callers see it. Times are in the caller's zone."""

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
        return cls.model_validate(vars(context.redact_project(project)) | derived | more)


class ProjectInfo(ProjectView, Result):
    memories: int

    @classmethod
    def counted(cls, context: Context, project: Project) -> "ProjectInfo":
        count = context.engine.indexes[project.id].count(CURRENT)
        return cls.of(context, project, memories=count)

    def text(self) -> str:
        count = f"{self.memories:,} {'memory' if self.memories == 1 else 'memories'}"
        parts = [self.id, self.name, count, self.language, self.canonical_path or "no folder"]
        return "  ".join(filter(None, parts))


class AddedProject(ProjectInfo):
    created: bool
    """False if a project answered to the name already."""


class ProjectList(Result):
    projects: list[ProjectInfo]

    def text(self) -> str:
        return "\n".join(project.text() for project in self.projects) or "No projects yet."


@operation("manage", read_only=True, commands=[Command("project list", omit="project")])
def list_projects(context: Context) -> ProjectList:
    """List the projects, oldest first."""
    known = [
        project for project in context.engine.projects.all() if context.access.may_see(project.id)
    ]
    return ProjectList(projects=[ProjectInfo.counted(context, project) for project in known])


@operation("manage", idempotent=True, commands=[Command("project add", "name", omit="project")])
def add_project(context: Context, name: str) -> AddedProject:
    """Add a project that has only a name. The first folder of that name joins it."""
    if is_path(name) or is_id(name):
        raise InvalidInput("`name` would be read as a folder or an id. Choose another.")
    named = context.as_caller(project=check_name(name))
    created = named.project is None
    return AddedProject(
        **dict(ProjectInfo.counted(context, named.require_project())), created=created
    )


@operation("manage", idempotent=True, commands=[Command("project rename", "name")])
def rename_project(context: Context, name: str) -> ProjectInfo:
    """Give a project another name. It still answers to the old one."""
    renamed = context.engine.projects.rename(
        _require_project(context).id, mask_value(context, name)
    )
    return ProjectInfo.counted(context, renamed)


@operation(
    "manage",
    destructive=True,
    slow=True,
    commands=[
        Command(
            "project merge",
            "source into",
            "Move all of the project SOURCE into INTO. Each is a folder, a name or an id.",
            omit="project",
        )
    ],
)
def merge_projects(context: Context, source: str, into: str) -> ProjectInfo:
    """Move one project's memories, sessions and work into another. This cannot be undone."""
    old, kept = (_require_project(lookup.within(context, name)) for name in (source, into))
    moved = project_merge.merge_projects(context, old, kept)
    context.notice(f"Moved {moved:,} from {old.name}, whose name and folders now mean {kept.name}.")
    return ProjectInfo.counted(context, context.engine.projects.get(kept.id) or kept)


def _require_project(context: Context) -> Project:
    if context.project is None:
        wanted = context.caller.project or context.caller.folder
        raise NotFound(f"There is no project {wanted!s:.200}. `byheart project list` shows them.")
    return context.project


class ScanNote(ResultPart):
    topic: str
    outcome: Outcome
    id: str | None


class Scanned(Result):
    session_id: str
    count: int
    """The notes that now describe the project, whether new, updated or unchanged."""
    notes: list[ScanNote]

    def text(self) -> str:
        lines = (f"{note.outcome:9} {note.id or '-':14} {note.topic}" for note in self.notes)
        return "\n".join(lines) or "The scan found nothing to note."


class ScannedInFull(Scanned):
    analysis: dict[str, str]
    """The text of each topic."""

    def text(self) -> str:
        return "\n\n".join([*self.analysis.values(), super().text()])


@operation("sessions", idempotent=True, needs_tree=True, slow=True)
def auto_store_project(
    context: Context,
    project_path: str,
    session_id: str | None = None,
    focus_areas: list[Area] | None = None,
    importance_threshold: Importance = "medium",
    silent: bool = True,
) -> Scanned:
    """Scan a project and store notes on its languages, commands, layout, endpoints and schema.

    A second scan updates them. Default focus: architecture, api and database.
    """
    folder = Path(context.caller.folder or "", expand_home(project_path))
    if not project_path.strip() or not os.path.isdir(folder):  # noqa: PTH112
        raise InvalidInput(f"There is no folder {project_path!r:.200}. Correct `project_path`.")
    folder = folder.resolve()
    lookup.within(context, folder)  # the folder's own policy may forbid it
    context = lifecycle.home_of(
        context, session_id, None if context.caller.project else str(folder)
    )
    opened = lifecycle.named_or_main(context, session_id)
    noted = scan_into(opened, folder, focus_areas or AREAS[:3], importance_threshold)
    notes = [
        ScanNote(topic=note.topic, outcome=note.outcome, id=note.stored.id if note.stored else None)
        for note in noted
    ]
    current = {
        note.topic: note.stored.memory.content
        for note in noted
        if note.stored and not note.stored.memory.archived_at
    }
    result = Scanned(session_id=opened.session.id, count=len(current), notes=notes)
    return result if silent else ScannedInFull(**dict(result), analysis=current)
