"""The status of a worktree."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field

from byheart.errors import NotFound
from byheart.memory.context import Context
from byheart.operations.arguments import Arguments
from byheart.operations.mirroring import tell_of_outbox
from byheart.operations.parts import Part
from byheart.operations.registry import Result, operation
from byheart.operations.schemas import Seen, Unsplit
from byheart.work import overview
from byheart.work import status as statuses
from byheart.work.items import Status

WORKTREES_SHOWN = 3


class StateChange(Arguments):
    is_blocked: bool | None = None
    block_reason: str | None = None
    current_task: str | None = None
    next_step: str | None = None
    progress: Annotated[list[str] | None, Unsplit] = None
    recent_changes: Annotated[list[str] | None, Unsplit] = None
    pending: Annotated[list[str] | None, Unsplit] = None


class State(Part):
    is_blocked: bool = False
    block_reason: str = ""
    current_task: str = ""
    next_step: str = ""
    progress: list[str] = []
    recent_changes: list[str] = []
    pending: list[str] = []
    updated_at: datetime | None = None


class StatusAnswer(Result):
    success: bool = True
    action: Literal["read", "updated"]
    state: State
    open_work: list[str]
    other_worktrees: list[str] = []
    summary: list[str] = Field(exclude=True)

    def text(self) -> str:
        if self.action == "updated":
            return "status updated"
        lines = self.summary or ["No status is saved for this worktree."]
        open_work = ["Open:", *self.open_work] if self.open_work else []
        return "\n".join([*lines, *self.other_worktrees, *open_work])


class WorktreeState(State):
    worktree: str
    folder_name: str

    @classmethod
    def of(cls, context: Context, saved: Status) -> Self:
        saved_at = saved.updated_at.astimezone(context.caller.zone)
        return cls(**{**dict(saved), "updated_at": saved_at, "worktree": saved.tree})


class StatusEdited(WorktreeState, Result):
    def text(self) -> str:
        return "status updated"


class Statuses(Result):
    statuses: list[WorktreeState]
    total: int
    summary: list[str] = Field(exclude=True)

    def text(self) -> str:
        return "\n".join(self.summary) or "No status is saved."


@operation("core", idempotent=True, reads=lambda given: not _changes(given.state))
def status(context: Context, state: StateChange | None = None, seen: Seen = None) -> StatusAnswer:
    """Read on resuming work in this worktree. Set fields when you pause or are blocked."""
    if changes := _changes(state):
        return _answer(context, "updated", statuses.update(context, changes, seen=seen), [])
    tell_of_outbox(context)
    return _answer(context, "read", *statuses.read(context))


@operation(None, read_only=True)
def list_statuses(
    context: Context,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> Statuses:
    """List your status in each worktree of the project, newest first."""
    saved = statuses.everywhere(context)
    page = saved[offset : offset + limit]
    return Statuses(
        statuses=[WorktreeState.of(context, one) for one in page],
        total=len(saved),
        summary=overview.elsewhere_lines(context, page),
    )


@operation(None, idempotent=True)
def edit_status(
    context: Context,
    worktree: Annotated[str, Field(description="As list_statuses gives it")],
    state: StateChange,
    seen: Seen = None,
) -> StatusEdited:
    """Change the status that is saved for any of your worktrees."""
    saved = next((one for one in statuses.everywhere(context) if one.tree == worktree), None)
    if saved is None:
        raise NotFound("worktree: has no status. list_statuses shows those that have.")
    return StatusEdited.of(context, statuses.update(context, _changes(state), saved, seen))


def _changes(state: StateChange | None) -> dict[str, object]:
    return state.model_dump(exclude_none=True) if state else {}


def _answer(
    context: Context, action: Literal["read", "updated"], own: Status | None, others: list[Status]
) -> StatusAnswer:
    open_work, state, summary = overview.open_work(context), State(), []
    if own:
        saved_at = own.updated_at.astimezone(context.caller.zone)
        state = State(**{**dict(own), "updated_at": saved_at})
        summary = overview.status_lines(own)
        summary += [f"saved {saved_at:%Y-%m-%d %H:%M}"] if summary else []
    state.progress = state.progress or open_work
    return StatusAnswer(
        action=action,
        state=state,
        open_work=open_work,
        other_worktrees=overview.elsewhere_lines(context, others)[:WORKTREES_SHOWN],
        summary=summary,
    )
