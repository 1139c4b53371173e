"""Creating, changing and listing a project's issues."""

from datetime import UTC
from operator import attrgetter
from typing import Any

from byheart.domain.work import Issue, IssueStatus
from byheart.memory.context import Context
from byheart.memory.stored import Fields, changed_fields, refuse_lost_update
from byheart.work import tasks
from byheart.work.board import (
    CONTENT_CHARACTERS,
    for_reading,
    for_writing,
    new_timestamps,
    safe_feature,
    safe_text,
    safe_title,
    with_changes,
)


def create(context: Context, **given: Any) -> tuple[Issue, bool]:
    """The issue, and whether it is new. An open one with this title takes what else was given."""
    fields = _safe(context, given)
    board = for_writing(context)

    def step() -> tuple[Issue, bool]:
        if old := next(
            (issue for issue in board.issues.with_title(fields["title"]) if issue.is_open), None
        ):
            merged = _merge(context, old, fields)
            board.issues.revise([] if merged is old else [merged])
            return merged, False
        new = Issue(number=next(board.issues.free_numbers()), **new_timestamps(context), **fields)
        context.engine.store.write([board.issues.new_record(new, context.caller.owner)])
        return new, True

    return board.atomically(step)


def update(context: Context, number: int, seen: Fields | None = None, **given: Any) -> Issue:
    """Opening an archived issue again takes it out of the archive, with its tasks."""
    fields = _safe(context, changed_fields(given, seen))
    if fields.get("status") in ("pending", "in_progress"):
        fields["archived_at"] = None
    return _change(context, number, fields, seen)


def archive(
    context: Context, number: int, seen: Fields | None = None, **given: Any
) -> tuple[Issue, int]:
    """The issue, and how many tasks went with it because it was their feature's last."""
    fields = _safe(context, changed_fields(given, seen))
    issue = _change(context, number, fields | {"archived_at": context.now.astimezone(UTC)}, seen)
    if not issue.feature_id or for_reading(context).issues.current(issue.feature_id):
        return issue, 0
    return issue, tasks.archive(context, issue.feature_id)


def restore(context: Context, number: int) -> Issue:
    """Take an issue out of the archive, with its tasks, and leave its status as it is."""
    return _change(context, number, {"archived_at": None}, None)


def delete(context: Context, number: int) -> Issue:
    board = for_reading(context)

    def step() -> Issue:
        issue = board.issues.require(number)
        for copy in context.redact_locations(board.issues.erase([issue])):
            context.notice(f"A copy may remain in {copy}.")
        context.services.journal.erase_work_texts(context.require_project().id)
        return issue

    return board.atomically(step)


def listing(
    context: Context, status: IssueStatus | None, feature_id: str | None, *, archived: bool
) -> list[Issue]:
    """The issues that match, newest first."""
    feature = safe_feature(context, feature_id) if feature_id else None
    found = [
        issue
        for issue in for_reading(context).issues.all(feature)
        if (issue.archived_at is not None) == archived and status in (None, issue.status)
    ]
    return sorted(found, key=attrgetter("number"), reverse=True)


def _change(context: Context, number: int, fields: Fields, seen: Fields | None) -> Issue:
    board = for_reading(context)

    def step() -> tuple[Issue, Issue]:
        issue = with_changes(context, old := board.issues.require(number), **fields)
        refuse_lost_update(seen, dict(old), dict(issue))
        board.issues.revise([issue])
        return old, issue

    old, issue = board.atomically(step)
    if old.feature_id and old.archived_at and not issue.archived_at:
        tasks.restore(context, old.feature_id, old.archived_at)
    return issue


def _merge(context: Context, old: Issue, fields: dict[str, Any]) -> Issue:
    """The open issue with what a repeated `create` adds. The same object if that is nothing."""
    changes = {name: fields[name] for name in ("status", "feature_id") if fields.get(name)}
    if (content := fields.get("content", "")) not in old.content:
        both = f"{old.content}\n\n{content}".lstrip("\n")
        changes["content"] = safe_text(context, "content", both, CONTENT_CHARACTERS)
    is_same = all(getattr(old, name) == value for name, value in changes.items())
    return old if is_same else with_changes(context, old, **changes)


def _safe(context: Context, given: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in given.items() if value is not None}
    if "title" in fields:
        fields["title"] = safe_title(context, fields["title"])
    if "content" in fields:
        fields["content"] = safe_text(context, "content", fields["content"], CONTENT_CHARACTERS)
    if "feature_id" in fields:
        fields["feature_id"] = safe_feature(context, fields["feature_id"])
    return fields
