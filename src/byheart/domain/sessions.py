"""A session: a named thread of work in one project."""

import hashlib
from datetime import datetime
from typing import Literal

from byheart.domain.records import Body, derived_id

KIND = "session"

ChildType = Literal["feature", "debug", "experiment"]
SessionType = Literal["main", "feature", "debug", "experiment"]


class Session(Body):
    """The body of a record of kind `session`, in its project's space."""

    id: str
    """As callers spell it, and as `Memory.session` holds it."""
    name: str
    type: SessionType
    created_at: datetime
    last_active: datetime
    parent: str | None = None
    merged_into: str | None = None
    working_dir: str | None = None
    metadata: dict[str, str] = {}


def record_id(project_id: str, session_id: str) -> str:
    return derived_id(KIND, project_id, session_id)


def main_id(project_id: str) -> str:
    return f"{_digest(project_id)}-main"


def child_id(project_id: str, parent_id: str, type: ChildType, name: str) -> str:
    """Processes that start the same session derive the same id."""
    return f"{_digest(project_id)}-{type}-{_digest(parent_id, name)}"


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]
