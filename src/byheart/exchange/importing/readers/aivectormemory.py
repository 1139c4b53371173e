"""AIVectorMemory: its database, or the export of its dashboard."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from byheart.errors import InvalidInput
from byheart.exchange.importing import work
from byheart.exchange.importing.documents import documents
from byheart.exchange.importing.fields import moment, text_of, texts_of
from byheart.exchange.importing.pipeline import Run
from byheart.exchange.importing.reading import Row, is_database
from byheart.work.items import Issue, Task

_ISSUE_PARTS = (
    *("description", "investigation", "root_cause", "solution"),
    *("files_changed", "test_result", "notes", "tags"),
)

T = TypeVar("T", Issue, Task)


def read(run: Run, path: Path) -> None:
    if not is_database(path):
        run.each(documents(run, path), partial(_memory, run))
        return
    with run.database(path, "session_state") as rows:
        for table in ("memories", "user_memories", "memories_archive"):
            run.each(rows(table), partial(_memory, run))
        run.each(rows("memory_relations"), partial(_relation, run))
        run.each(rows("session_state"), partial(_status, run))
        for table in ("issues", "issues_archive"):
            run.each(rows(table), partial(_issue, run))
        for table in ("tasks", "tasks_archive"):
            run.each(rows(table, "ORDER BY parent_id != 0, rowid"), partial(_task, run, {}))


def _memory(run: Run, row: Row) -> None:
    if "scope" not in row or row.get("project_dir") == "@user@":
        row["scope"] = "user"
    run.add_row(row, row.get("id"))


def _relation(run: Run, row: Row) -> None:
    """Its `supersedes` is a guess, so it only links."""
    run.relate(row["memory_id"], row["related_id"])


def _project(row: Row) -> str:
    return text_of(row.get("project_dir"), "project_dir")


def _status(run: Run, row: Row) -> None:
    fields: dict[str, Any] = {"is_blocked": bool(row.get("is_blocked"))}
    for name in ("block_reason", "current_task", "next_step"):
        fields[name] = text_of(row.get(name), name)
    for name in ("progress", "recent_changes", "pending"):
        fields[name] = texts_of(row.get(name))
    if any(fields.values()):
        work.add_status(run, _project(row), fields)


def _issue(run: Run, row: Row) -> None:
    parts = [text_of(row.get("content"), "content")]
    for name in _ISSUE_PARTS:
        if (text := text_of(row.get(name), name)) not in ("", "[]"):
            parts.append(f"{name.replace('_', ' ').capitalize()}: {text}")
    content, number = "\n\n".join(filter(None, parts)), row.get("issue_number") or 0
    issue = _item(Issue, row, run.now, number=number, content=content)
    work.add_item(run, _project(row), f"{number} {row.get('created_at')}", issue)


def _task(run: Run, records: dict[object, str], row: Row) -> None:
    project, id = _project(row), row.get("original_task_id") or row["id"]
    parent = work.under(run, project, records.get(row.get("parent_id")))
    task = _item(Task, row, run.now, number=0, sort_order=row.get("sort_order") or 0, **parent)
    records[id] = work.add_item(run, project, f"{id} {row.get('created_at')}", task)


def _item(model: type[T], row: Row, now: datetime, **fields: Any) -> T:
    fields |= {name: row[name] for name in ("title", "status", "feature_id") if row.get(name)}
    for name in ("created_at", "updated_at", "archived_at"):
        if row.get(name):
            fields[name] = moment(row[name], name, now)
    created = fields.setdefault("created_at", now)
    try:
        return model(**{"updated_at": fields.get("archived_at", created), **fields})
    except ValidationError as error:
        problem = error.errors()[0]
        raise InvalidInput(f"{problem['loc'][0]}: {problem['msg']}.") from None
