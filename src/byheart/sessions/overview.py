"""What is said of a project beyond its own record."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.projects import Project
from byheart.sessions.finding import live
from byheart.sessions.roster import roster_of

GLANCE_KEPT_SECONDS = 60

_Glance = tuple[str | None, str | None]


def language_and_framework(context: Context, project: Project) -> _Glance:
    """A remote caller never makes this machine read a folder."""
    settings, path = context.engine.settings, project.canonical_path
    if not (settings.language_detection and path and context.caller.folder):
        return None, None
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return None, None
    glances = context.engine.part(_glances)
    if path not in glances or glances[path][0] < time.monotonic():
        from byheart.projects.scan import glance

        seen = glance(Path(path), ignore=settings.ignore_patterns, below=settings.deep_scan)
        glances[path] = time.monotonic() + GLANCE_KEPT_SECONDS, seen
    return glances[path][1]


def last_active(engine: Engine, project: Project) -> datetime:
    moments = roster_of(engine, project.id).last_active()
    newest = engine.indexes[project.id].select(live(), limit=1)
    moments += [datetime.fromtimestamp(seconds, UTC) for _, seconds in newest]
    return max(moments, default=project.created_at)


def _glances(engine: Engine) -> dict[str, tuple[float, _Glance]]:
    return {}
