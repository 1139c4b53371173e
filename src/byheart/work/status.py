"""The status of each worktree, and a short overview of it and of open work."""

import heapq
from dataclasses import replace
from datetime import UTC
from typing import Any

from byheart.domain.records import Record, derived_id
from byheart.domain.work import Issue, Status, Task
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.stored import Fields, changed_fields, refuse_lost_update
from byheart.projects.git import readable
from byheart.text.strings import clip
from byheart.work.board import (
    STATUS_CHARACTERS,
    STATUS_LINES,
    Board,
    for_reading,
    for_writing,
    safe_line,
)
from byheart.work.tasks import in_order


def read_status(context: Context) -> tuple[Status | None, list[Status]]:
    """This worktree's status, and the same owner's in other worktrees, newest first."""
    board = for_reading(context)
    statuses, own = board.statuses, status_id(board.space, context.caller.owner, _tree(context))
    with statuses.lock:
        statuses.catch_up()
        others = [
            status
            for id, status in statuses.bodies.items()
            if id != own and statuses.records[id].owner == context.caller.owner
        ]
        others.sort(key=lambda status: status.updated_at, reverse=True)
        return statuses.bodies.get(own), others


def all_statuses(context: Context) -> list[Status]:
    """The owner's status in each worktree, newest first."""
    own, others = read_status(context)
    return sorted(
        [own, *others] if own else others, key=lambda status: status.updated_at, reverse=True
    )


def update_status(
    context: Context, given: Fields, saved: Status | None = None, seen: Fields | None = None
) -> Status:
    """Change the given fields and keep the rest. A block's reason ends with the block.

    It is the status of the caller's worktree, unless one that is `saved` is named.
    """
    given = changed_fields(given, seen)
    fields = {name: _safe(context, f"state.{name}", value) for name, value in given.items()}
    if fields.get("is_blocked") is False:
        fields.setdefault("block_reason", "")
    board, owner, tree = for_writing(context), context.caller.owner, context.working_tree
    fields |= {
        "updated_at": context.now.astimezone(UTC),
        "tree": _tree(context),
        "folder_name": safe_line(context, "project", readable(tree.name), STATUS_CHARACTERS)
        if tree
        else "",
    }
    if saved:
        fields |= {"tree": saved.tree, "folder_name": saved.folder_name}

    def step() -> Status:
        old = saved_status(board, owner, fields["tree"])
        new = old.model_copy(update=fields) if old else Status(**fields)
        refuse_lost_update(seen, dict(old or new), dict(new))
        context.engine.store.write([status_record(board, owner, new)])
        return new

    return board.atomically(step)


def saved_status(board: Board, owner: str, tree: str) -> Status | None:
    board.statuses.catch_up()
    return board.statuses.bodies.get(status_id(board.space, owner, tree))


def status_record(board: Board, owner: str, status: Status) -> Record:
    """The record that replaces the status read last, or its tombstone."""
    id = status_id(board.space, owner, status.tree)
    if stored := board.statuses.records.get(id):
        return replace(stored.revised(status), erased=False)
    return Record.create(id, "status", board.space, owner, status)


def status_id(space: str, owner: str, tree: str) -> str:
    return derived_id("status", space, owner, tree)


def _tree(context: Context) -> str:
    """The worktree's stamp, which survives a rename and never passes to a later worktree."""
    return context.workspace.stamp if context.workspace else ""


def _safe(context: Context, field: str, value: Any) -> Any:
    if isinstance(value, str):
        return safe_line(context, field, value, STATUS_CHARACTERS)
    if isinstance(value, list):
        if len(value) > STATUS_LINES:
            raise InvalidInput(
                f"`{field}` is past the limit of {STATUS_LINES} entries. Keep fewer."
            )
        return tuple(filter(None, (_safe(context, field, line) for line in value)))
    return value


ISSUES_SHOWN = 5
FEATURES_SHOWN = 3
TITLE_SHOWN = 100


def status_lines(status: Status) -> list[str]:
    parts = {
        "BLOCKED": (status.block_reason or "no reason given") if status.is_blocked else "",
        "block reason": "" if status.is_blocked else status.block_reason,
        "task": status.current_task,
        "next": status.next_step,
        "pending": "; ".join(status.pending),
        "progress": "; ".join(status.progress),
        "changes": "; ".join(status.recent_changes),
    }
    return [f"{label}: {text}" for label, text in parts.items() if text]


def elsewhere_lines(context: Context, others: list[Status]) -> list[str]:
    """The gist of each status that says something."""
    lines = []
    for status in others:
        if gist := "; ".join(map(clip_title, status_lines(status)[:2])):
            where = f"In worktree {status.folder_name}" if status.folder_name else "Elsewhere"
            lines.append(
                f"{where}, {status.updated_at.astimezone(context.caller.zone):%Y-%m-%d}: {gist}"
            )
    return lines


def issue_line(number: int, status: str, title: str, feature_id: str) -> str:
    return f"#{number} {status} {title}" + (f" (feature {feature_id})" if feature_id else "")


def open_work(context: Context) -> list[str]:
    """Issues in progress, then the newest; and the next task of the features touched last."""
    board = for_reading(context)
    return board.issues.summary(_issue_lines) + board.tasks.summary(_feature_lines)


def clip_title(text: str) -> str:
    return clip(text, TITLE_SHOWN)


def _issue_lines(issues: list[Issue]) -> list[str]:
    waiting = [issue for issue in issues if issue.is_open]
    first = heapq.nlargest(ISSUES_SHOWN, waiting, lambda i: (i.status == "in_progress", i.number))
    lines = [issue_line(i.number, i.status, clip_title(i.title), i.feature_id) for i in first]
    hidden = len(waiting) - len(first)
    return [*lines, f"{hidden:,} more open issues: track list"] if hidden else lines


def _feature_lines(tasks: list[Task]) -> list[str]:
    features: dict[str, list[Task]] = {}
    for task in tasks:
        if not task.archived_at:
            features.setdefault(task.feature_id, []).append(task)
    unfinished = [own for own in features.values() if not all(task.is_done for task in own)]
    latest = heapq.nlargest(FEATURES_SHOWN, unfinished, lambda own: max(t.updated_at for t in own))
    lines = list(map(_feature_line, latest))
    hidden = len(unfinished) - len(latest)
    return [*lines, f"{hidden:,} more unfinished features: task list"] if hidden else lines


def _feature_line(tasks: list[Task]) -> str:
    left = [task for task in in_order(tasks) if not task.is_done]
    waiting_parents = {task.parent for task in left}
    ready = [task for task in left if task.number not in waiting_parents]
    first = min(ready, key=lambda task: task.status != "in_progress")
    done = f"{len(tasks) - len(left)}/{len(tasks)} tasks done"
    return f"feature {first.feature_id}: {done}, next [{first.number}] {clip_title(first.title)}"
