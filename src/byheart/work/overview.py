"""Status and open work in a few short lines, for `status` and the briefing."""

import heapq

from byheart.clipping import clipped
from byheart.memory.context import Context
from byheart.work.board import for_reading
from byheart.work.items import Issue, Status, Task
from byheart.work.tasks import in_order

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
        if gist := "; ".join(map(shortened, status_lines(status)[:2])):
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


def shortened(text: str) -> str:
    return clipped(text, TITLE_SHOWN)


def _issue_lines(issues: list[Issue]) -> list[str]:
    waiting = [issue for issue in issues if issue.is_open]
    first = heapq.nlargest(ISSUES_SHOWN, waiting, lambda i: (i.status == "in_progress", i.number))
    lines = [issue_line(i.number, i.status, shortened(i.title), i.feature_id) for i in first]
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
    return f"feature {first.feature_id}: {done}, next [{first.number}] {shortened(first.title)}"
