"""The tasks of a feature, which its issues and its `tasks.md` follow."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from operator import attrgetter
from typing import get_args

from byheart.domain.work import IssueStatus, Task, TaskStatus
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.stored import Fields, changed_fields, refuse_lost_update
from byheart.stores.merge import giving_way
from byheart.work import specs
from byheart.work.board import (
    TASKS_AT_ONCE,
    Board,
    for_reading,
    for_writing,
    new_timestamps,
    safe_feature,
    safe_title,
    with_changes,
)


@dataclass(frozen=True, slots=True)
class PlannedTask:
    title: str
    sort_order: int | None = None
    """Without one, it comes after the tasks that the feature has."""
    children: Sequence["PlannedTask"] = ()


def create(
    context: Context, feature_id: str, plan: Sequence[PlannedTask]
) -> tuple[list[Task], int, int]:
    """The tasks of the plan, how many were made, and how many the feature had already."""
    total = sum(1 + len(planned.children) for planned in plan)
    if total > TASKS_AT_ONCE:
        raise InvalidInput(
            f"`tasks` holds {total:,}, past the limit of {TASKS_AT_ONCE:,}. Send fewer."
        )
    feature, plan = safe_feature(context, feature_id), _safe_plan(context, plan, "tasks")
    board = for_writing(context)
    # Parents are written first: until then, another writer may take the numbers that children name.
    parents, made = _add(context, board, feature, [(None, planned) for planned in plan])
    children = [
        (parent.number, child)
        for parent, planned in zip(parents, plan, strict=True)
        for child in planned.children
    ]
    subtasks, more = _add(context, board, feature, children)
    if made := made + more:
        _align_issues(context, board, feature, only=("completed",))
    return list({task.number: task for task in parents + subtasks}.values()), made, total - made


def update(
    context: Context,
    number: int,
    status: TaskStatus | None,
    title: str | None,
    seen: Fields | None = None,
) -> tuple[Task, list[str]]:
    """The task, and the files in which its checkbox changed."""
    board = for_reading(context)
    given = {"status": status, "title": None if title is None else safe_title(context, title)}
    fields = {name: value for name, value in changed_fields(given, seen).items() if value}

    def step() -> tuple[Task, Task]:
        board.tasks.refuse_renumbered(number)
        old = board.tasks.require(number)
        if old.archived_at:
            raise InvalidInput(f"Task {number} is archived. Create it again to reopen it.")
        new = with_changes(context, old, **fields)
        refuse_lost_update(seen, dict(old), dict(new))
        board.tasks.revise([new])
        return old, new

    old, new = board.atomically(step)
    if "status" not in fields:
        return new, []
    _align_issues(context, board, new.feature_id)
    return new, _align_checkbox(context, board, new, old.title)


def delete(context: Context, number: int) -> int:
    """Erase a task with its children. Returns how many."""
    board = for_reading(context)

    def step() -> list[Task]:
        board.tasks.refuse_renumbered(number)
        task = board.tasks.require(number)
        children = [other for other in board.tasks.all(task.feature_id) if other.parent == number]
        for copy in context.redact_locations(board.tasks.erase([*children, task])):
            context.notice(f"A copy may remain in {copy}.")
        context.services.journal.erase_work_texts(context.require_project().id)
        return [task, *children]

    erased = board.atomically(step)
    _align_issues(context, board, erased[0].feature_id)
    return len(erased)


def archive(context: Context, feature_id: str) -> int:
    board, feature = for_reading(context), safe_feature(context, feature_id)
    now = context.now.astimezone(UTC)

    def step() -> int:
        tasks = board.tasks.current(feature)
        board.tasks.revise([with_changes(context, task, archived_at=now) for task in tasks])
        return len(tasks)

    return board.atomically(step)


def restore(context: Context, feature_id: str, archived_at: datetime | None = None) -> int:
    """Bring back the feature's tasks that were archived then, or else last. Returns how many.

    A task that was created again meanwhile stays in the archive, with its steps.
    """
    board, feature = for_reading(context), safe_feature(context, feature_id)

    def step() -> int:
        tasks = board.tasks.all(feature)
        taken = {(task.parent, task.title.casefold()) for task in tasks if not task.archived_at}
        repeated = {
            task.number
            for task in tasks
            if task.archived_at and (task.parent, task.title.casefold()) in taken
        }
        free = [task for task in tasks if repeated.isdisjoint((task.number, task.parent))]
        when = archived_at or max(filter(None, (task.archived_at for task in free)), default=None)
        due = [task for task in free if when and task.archived_at == when]
        board.tasks.revise([with_changes(context, task, archived_at=None) for task in due])
        return len(due)

    return board.atomically(step)


def move_down(context: Context, number: int) -> Task:
    """Swap a task with the next one that has the same parent."""
    board = for_reading(context)

    def step() -> Task:
        board.tasks.refuse_renumbered(number)
        task = board.tasks.require(number)
        current = in_order(board.tasks.current(task.feature_id))
        siblings = [other for other in current if other.parent == task.parent]
        if task not in siblings[:-1]:
            raise InvalidInput(f"Task {number} is last or archived, so it cannot move down.")
        place = siblings.index(task)
        siblings.insert(place + 1, siblings.pop(place))
        board.tasks.revise(
            [
                with_changes(context, other, sort_order=order)
                for order, other in enumerate(siblings, 1)
                if other.sort_order != order
            ]
        )
        return board.tasks.require(number)

    return board.atomically(step)


def listing(context: Context, feature_id: str | None, *, archived: bool) -> list[Task]:
    """The tasks of one feature, or of all."""
    tasks = for_reading(context).tasks.all(feature_id and safe_feature(context, feature_id))
    return [task for task in tasks if (task.archived_at is not None) == archived]


def families(
    tasks: Collection[Task], status: TaskStatus | None = None
) -> list[tuple[Task, list[Task]]]:
    """Each task with its children, by `sort_order` and then by age.

    With a status, only tasks that have it, and their parents.
    """
    numbers = {task.number for task in tasks}
    parents: list[Task] = []
    children: dict[int, list[Task]] = {}
    for task in sorted(tasks, key=attrgetter("feature_id", "sort_order", "number")):
        if task.parent is None or task.parent not in numbers:
            parents.append(task)
        elif status in (None, task.status):
            children.setdefault(task.parent, []).append(task)
    return [
        (parent, children.get(parent.number, []))
        for parent in parents
        if status in (None, parent.status) or parent.number in children
    ]


def in_order(tasks: Collection[Task]) -> list[Task]:
    return [task for parent, children in families(tasks) for task in (parent, *children)]


def feature_status(tasks: Collection[Task]) -> IssueStatus:
    if all(task.is_done for task in tasks):
        return "completed"
    return "pending" if all(task.status == "pending" for task in tasks) else "in_progress"


def _safe_plan(context: Context, plan: Sequence[PlannedTask], field: str) -> list[PlannedTask]:
    return [
        replace(
            planned,
            title=safe_title(context, planned.title, f"{field}.{place}.title"),
            children=_safe_plan(context, planned.children, f"{field}.{place}.children"),
        )
        for place, planned in enumerate(plan)
    ]


def _add(
    context: Context, board: Board, feature: str, wanted: Sequence[tuple[int | None, PlannedTask]]
) -> tuple[list[Task], int]:
    """The task for each parent and plan, and how many of them this call made."""
    sent: set[str] = set()  # a store without transactions may keep part of a write that fails

    def step() -> tuple[list[Task], int]:
        current = board.tasks.current(feature)
        known = {(task.parent, task.title.casefold()): task for task in current}
        kept = sum(board.tasks.record(task).revision in sent for task in current) if sent else 0
        numbers, records, tasks = board.tasks.free_numbers(), [], []
        last = max((task.sort_order for task in current), default=0)
        for parent, planned in wanted:
            if (key := (parent, planned.title.casefold())) not in known:
                known[key] = Task(
                    number=next(numbers),
                    title=planned.title,
                    feature_id=feature,
                    sort_order=last if planned.sort_order is None else planned.sort_order,
                    parent=parent,
                    parent_root=board.tasks.root_of(parent) if parent else "",
                    **new_timestamps(context),
                )
                records.append(board.tasks.new_record(known[key], context.caller.owner))
            tasks.append(known[key])
        if records and (mirror := context.engine.mirror) and mirror.is_down:
            records = list(map(giving_way, records))
            context.notice(
                "The database is offline, so these tasks may be renumbered when it is back."
            )
        if records:
            sent.update(record.revision for record in records)
            context.engine.store.write(records)
            board.tasks.catch_up()  # so that it notices if a merge takes one of these numbers
        return tasks, kept + len(records)

    return board.atomically(step) if wanted else ([], 0)


def _align_issues(
    context: Context, board: Board, feature: str, only: Collection[str] = get_args(IssueStatus)
) -> None:
    """Give the feature's issues the status of its tasks.

    It checks again after each write, since another agent may have changed a task meanwhile.
    """

    def step() -> bool:
        issues = [issue for issue in board.issues.current(feature) if issue.status in only]
        if not issues or not (tasks := board.tasks.current(feature)):
            return False
        status = feature_status(tasks)
        outdated = [
            with_changes(context, issue, status=status)
            for issue in issues
            if issue.status != status
        ]
        board.issues.revise(outdated)
        return bool(outdated)

    while board.atomically(step):
        only = get_args(IssueStatus)


def _align_checkbox(context: Context, board: Board, task: Task, old_title: str) -> list[str]:
    """Tick or clear the task's checkbox, and return the files that changed.

    It checks again after each write, since another agent may have changed the task meanwhile.
    """
    files = specs.task_files(context, task.feature_id)
    touched: set[str] = set()
    written = None
    while files:
        tasks = board.tasks.current(task.feature_id)
        latest = next((other for other in tasks if other.number == task.number), None)
        if latest is None or latest.status == written:
            break
        namesakes = [other.number for other in in_order(tasks) if other.title == latest.title]
        place = (namesakes.index(task.number), len(namesakes))
        touched.update(specs.mark(context, files, latest, old_title, place))
        written = latest.status
    return sorted(touched)
