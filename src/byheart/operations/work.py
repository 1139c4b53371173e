"""Operations on status, issues and tasks."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field

from byheart.domain.work import Issue, IssueStatus, Status, Task, TaskStatus
from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.operations.arguments import Arguments, Seen, Unlisted, Unsplit
from byheart.operations.registry import Command, Result, operation, tell_of_outbox
from byheart.operations.views import ResultPart
from byheart.work import issues, tasks
from byheart.work.board import for_reading
from byheart.work.status import (
    all_statuses,
    elsewhere_lines,
    issue_line,
    open_work,
    read_status,
    status_lines,
    update_status,
)

WORKTREES_SHOWN = 3


class StateChange(Arguments):
    is_blocked: bool | None = None
    block_reason: str | None = None
    current_task: str | None = None
    next_step: str | None = None
    progress: Annotated[list[str] | None, Unsplit] = None
    recent_changes: Annotated[list[str] | None, Unsplit] = None
    pending: Annotated[list[str] | None, Unsplit] = None


class StatusView(ResultPart):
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
    state: StatusView
    open_work: list[str]
    other_worktrees: list[str] = []
    summary: list[str] = Field(exclude=True)

    def text(self) -> str:
        if self.action == "updated":
            return "status updated"
        lines = self.summary or ["No status is saved for this worktree."]
        open_work = ["Open:", *self.open_work] if self.open_work else []
        return "\n".join([*lines, *self.other_worktrees, *open_work])


class WorktreeState(StatusView):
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
        return _answer(context, "updated", update_status(context, changes, seen=seen), [])
    tell_of_outbox(context)
    return _answer(context, "read", *read_status(context))


@operation(None, read_only=True)
def list_statuses(
    context: Context,
    limit: Annotated[int, Field(ge=1, le=1000)] = 20,
    offset: Annotated[int, Field(ge=0)] = 0,
) -> Statuses:
    """List your status in each worktree of the project, newest first."""
    saved = all_statuses(context)
    page = saved[offset : offset + limit]
    return Statuses(
        statuses=[WorktreeState.of(context, state) for state in page],
        total=len(saved),
        summary=elsewhere_lines(context, page),
    )


@operation(None, idempotent=True)
def edit_status(
    context: Context,
    worktree: Annotated[str, Field(description="As list_statuses gives it")],
    state: StateChange,
    seen: Seen = None,
) -> StatusEdited:
    """Change the status that is saved for any of your worktrees."""
    saved = next((state for state in all_statuses(context) if state.tree == worktree), None)
    if saved is None:
        raise NotFound("`worktree` has no status. `list_statuses` shows those that have.")
    return StatusEdited.of(context, update_status(context, _changes(state), saved, seen))


def _changes(state: StateChange | None) -> dict[str, object]:
    return state.model_dump(exclude_none=True) if state else {}


def _answer(
    context: Context, action: Literal["read", "updated"], own: Status | None, others: list[Status]
) -> StatusAnswer:
    work, state, summary = open_work(context), StatusView(), []
    if own:
        saved_at = own.updated_at.astimezone(context.caller.zone)
        state = StatusView(**{**dict(own), "updated_at": saved_at})
        summary = status_lines(own)
        summary += [f"saved {saved_at:%Y-%m-%d %H:%M}"] if summary else []
    state.progress = state.progress or work
    return StatusAnswer(
        action=action,
        state=state,
        open_work=work,
        other_worktrees=elsewhere_lines(context, others)[:WORKTREES_SHOWN],
        summary=summary,
    )


T = TypeVar("T")


class Paged(Arguments):
    """The arguments of `list`, which agents learn from its answer when they need them."""

    archived: Annotated[bool, Unlisted] = Field(False, description="List the archive instead")
    limit: Annotated[int, Unlisted] = Field(50, ge=1, le=1000, description="How many to list")
    offset: Annotated[int, Unlisted] = Field(0, ge=0, description="How many to skip")

    def page(self, items: list[T]) -> tuple[list[T], int | None]:
        end = self.offset + self.limit
        return items[self.offset : end], end if end < len(items) else None


class WorkPage(Result):
    success: bool = True
    total: int
    next_offset: int | None = None

    def listed(self, lines: list[str], kind: str) -> str:
        if self.next_offset:
            lines = [*lines, f"{self.total:,} in all. For more, pass offset={self.next_offset}."]
        return "\n".join(lines) or (f"{self.total:,} in all." if self.total else f"No {kind}.")


class IssueCall(Paged):
    action: Literal["create", "update", "archive", "list", "delete"]
    issue_id: int | None = None
    title: str | None = None
    status: IssueStatus | None = None
    content: str | None = None
    feature_id: str | None = None
    seen: Seen = None


class IssueView(ResultPart):
    issue_id: int
    title: str
    status: IssueStatus
    date: date
    feature_id: str
    archived: bool
    updated_at: datetime
    content: str | None = None
    """Left out of a list of many."""

    @classmethod
    def of(cls, context: Context, issue: Issue, *, whole: bool = True, **more: Any) -> Self:
        return cls(
            issue_id=issue.number,
            title=issue.title,
            status=issue.status,
            date=issue.created_at.astimezone(context.caller.zone).date(),
            feature_id=issue.feature_id,
            archived=bool(issue.archived_at),
            updated_at=issue.updated_at.astimezone(context.caller.zone),
            content=issue.content if whole else None,
            **more,
        )

    def entry(self) -> str:
        status = f"{self.status}, archived" if self.archived else self.status
        line = issue_line(self.issue_id, status, self.title, self.feature_id)
        return line if self.content is None else f"{line}\n{self.date}\n{self.content}".rstrip()


class IssueChanged(IssueView, Result):
    success: bool = True
    action: Literal["created", "reused", "updated", "archived", "restored", "deleted"]
    tasks_archived: int = 0

    def text(self) -> str:
        remark = {"reused": ", which is open with this title", "updated": f" ({self.status})"}
        also = f" and {self.tasks_archived} tasks" if self.tasks_archived else ""
        return f"{self.action} #{self.issue_id}{remark.get(self.action, '')}{also}"


class Issues(WorkPage):
    issues: list[IssueView]

    def text(self) -> str:
        return self.listed([issue.entry() for issue in self.issues], "issues")


@operation(
    "core",
    destructive=True,
    idempotent=True,
    reads=lambda call: call.action == "list",
    commands=[
        Command(
            "track",
            summary="Create, update, archive, list or delete issues.",
            omit="action issue_id",
            spell={"feature_id": "--feature"},
            help={
                "title": "A short name for it",
                "content": "The details, or - to read them from standard input",
                "feature_id": "The feature whose tasks it follows",
            },
        )
    ],
)
def track(context: Context, call: IssueCall) -> IssueChanged | Issues:
    """Log bugs and follow-ups that outlast this conversation; archive when done."""
    if call.action == "list":
        return _list_issues(context, call)
    given = call.model_dump(include={"title", "status", "content", "feature_id"}, exclude_none=True)
    if call.action == "create":
        _require(call.title, "title", call.action)
        issue, is_new = issues.create(context, **given)
        return IssueChanged.of(context, issue, action="created" if is_new else "reused")
    number = _require(call.issue_id, "issue_id", call.action)
    if call.action == "archive":
        issue, count = issues.archive(context, number, call.seen, **given)
        return IssueChanged.of(context, issue, action="archived", tasks_archived=count)
    if call.action == "delete":
        return IssueChanged.of(context, issues.delete(context, number), action="deleted")
    if not given:
        raise InvalidInput(
            "There is nothing to update. Give `title`, `status`, `content` or `feature_id`."
        )
    issue = issues.update(context, number, call.seen, **given)
    return IssueChanged.of(context, issue, action="updated")


@operation(None, idempotent=True)
def restore_issue(context: Context, issue_id: int) -> IssueChanged:
    """Take an issue out of the archive, with the tasks that were archived with it."""
    return IssueChanged.of(context, issues.restore(context, issue_id), action="restored")


def _list_issues(context: Context, call: IssueCall) -> Issues:
    if call.issue_id is not None:
        issue = for_reading(context).issues.require(call.issue_id)
        return Issues(issues=[IssueView.of(context, issue)], total=1)
    found = issues.listing(context, call.status, call.feature_id, archived=call.archived)
    shown, next_offset = call.page(found)
    views = [IssueView.of(context, issue, whole=False) for issue in shown]
    return Issues(issues=views, total=len(found), next_offset=next_offset)


_OrItsTitle = BeforeValidator(lambda given: {"title": given} if isinstance(given, str) else given)


class NewSubtask(Arguments):
    title: str
    sort_order: Annotated[int | None, Unlisted] = None


class NewTask(NewSubtask):
    children: Annotated[list[Annotated[NewSubtask, _OrItsTitle]], Unsplit] = []

    def planned(self) -> tasks.PlannedTask:
        children = [tasks.PlannedTask(child.title, child.sort_order) for child in self.children]
        return tasks.PlannedTask(self.title, self.sort_order, children)


class TaskCall(Paged):
    action: Literal["batch_create", "update", "list", "delete", "archive"]
    feature_id: str | None = None
    tasks: Annotated[list[Annotated[NewTask, _OrItsTitle]], Unsplit] = []
    task_id: int | None = None
    status: TaskStatus | None = None
    title: str | None = None
    seen: Seen = None


class SubtaskView(ResultPart):
    task_id: int
    title: str
    status: TaskStatus
    sort_order: int

    @classmethod
    def of(cls, task: Task, **more: Any) -> Self:
        return cls(
            task_id=task.number,
            title=task.title,
            status=task.status,
            sort_order=task.sort_order,
            **more,
        )

    def entry(self) -> str:
        return f"[{self.task_id}] {self.status} {self.title}"


class TaskView(SubtaskView):
    feature_id: str
    children: list[SubtaskView]


class Tasks(WorkPage):
    tasks: list[TaskView]

    def lines(self) -> list[str]:
        lines, feature = [], None
        for task in self.tasks:
            if task.feature_id != feature:
                lines.append(f"feature {(feature := task.feature_id)}")
            lines += [task.entry(), *(f"  {child.entry()}" for child in task.children)]
        return lines

    def text(self) -> str:
        return self.listed(self.lines(), "tasks")


class TasksCreated(Tasks):
    created: int
    skipped: int

    def text(self) -> str:
        return "\n".join([f"created {self.created}, skipped {self.skipped}", *self.lines()[1:]])


class TaskUpdated(SubtaskView, Result):
    success: bool = True
    feature_id: str
    files: list[str]
    """Those in which its checkbox changed."""

    def text(self) -> str:
        return ", also in ".join([f"updated [{self.task_id}] ({self.status})", *self.files])


class TaskCount(Result):
    success: bool = True
    action: Literal["deleted", "archived", "restored"]
    count: int

    def text(self) -> str:
        return f"{self.action} {self.count}"


@operation(
    "core",
    destructive=True,
    idempotent=True,
    reads=lambda call: call.action == "list",
    commands=[
        Command(
            "task",
            summary="Plan a feature's tasks, and update them along with its tasks.md.",
            omit="action feature_id tasks task_id",
            help={"title": "A new title"},
        )
    ],
)
def task(context: Context, call: TaskCall) -> TasksCreated | Tasks | TaskUpdated | TaskCount:
    """Plan a feature as steps, and update each as you go. Ticks its tasks.md."""
    if call.action == "list":
        found = tasks.listing(context, call.feature_id or None, archived=call.archived)
        families = tasks.families(found, call.status)
        shown, next_offset = call.page(families)
        return Tasks(tasks=_views(shown), total=len(families), next_offset=next_offset)
    if call.action in ("update", "delete"):
        number = _require(call.task_id, "task_id", call.action)
        if call.action == "delete":
            return TaskCount(action="deleted", count=tasks.delete(context, number))
        _require(call.status or call.title, "status or title", call.action)
        updated, files = tasks.update(context, number, call.status, call.title, call.seen)
        return TaskUpdated.of(updated, feature_id=updated.feature_id, files=files)
    feature = _require((call.feature_id or "").strip() or None, "feature_id", call.action)
    if call.action == "archive":
        return TaskCount(action="archived", count=tasks.archive(context, feature))
    plan = [new.planned() for new in _require(call.tasks or None, "tasks", call.action)]
    wanted, created, skipped = tasks.create(context, feature, plan)
    views = _views(tasks.families(wanted))
    return TasksCreated(tasks=views, total=len(views), created=created, skipped=skipped)


@operation(None)
def restore_tasks(context: Context, feature_id: str) -> TaskCount:
    """Bring back the tasks of a feature that were archived last."""
    return TaskCount(action="restored", count=tasks.restore(context, feature_id))


@operation(None)
def move_task_down(context: Context, task_id: int) -> TaskUpdated:
    """Swap a task with the one after it."""
    moved = tasks.move_down(context, task_id)
    return TaskUpdated.of(moved, feature_id=moved.feature_id, files=[])


def _views(families: list[tuple[Task, list[Task]]]) -> list[TaskView]:
    return [
        TaskView.of(parent, feature_id=parent.feature_id, children=list(map(SubtaskView.of, own)))
        for parent, own in families
    ]


def _require(value: T | None, name: str, action: str) -> T:
    if value is None:
        raise InvalidInput(f"`{name}` is required to {action.replace('_', ' ')}.")
    return value
