"""The bodies of work records. All live in their project's space, and their times are UTC."""

from datetime import datetime
from typing import Literal

from byheart.domain.records import Body

IssueStatus = Literal["pending", "in_progress", "completed"]
TaskStatus = Literal["pending", "in_progress", "completed", "skipped"]


class Erased(Body):
    """What the tombstone of an item keeps, so that its number is not given again."""

    number: int = 0


class WorkItem(Body):
    number: int
    """Counts from 1 in each project, for issues and for tasks."""
    title: str
    created_at: datetime
    updated_at: datetime
    archived_at: datetime | None = None
    feature_id: str = ""


class Issue(WorkItem):
    status: IssueStatus = "pending"
    content: str = ""

    @property
    def is_open(self) -> bool:
        return self.status != "completed" and not self.archived_at


class Task(WorkItem):
    status: TaskStatus = "pending"
    sort_order: int = 0
    parent: int | None = None
    parent_root: str = ""
    """The revision that created the parent, by which it is found if its number changes."""

    @property
    def is_done(self) -> bool:
        return self.status in ("completed", "skipped")


class Status(Body):
    """Where one owner's work stands in one worktree."""

    updated_at: datetime
    tree: str = ""
    """The stamp of the worktree. Empty for a caller who has none."""
    folder_name: str = ""
    is_blocked: bool = False
    block_reason: str = ""
    current_task: str = ""
    next_step: str = ""
    progress: tuple[str, ...] = ()
    recent_changes: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
