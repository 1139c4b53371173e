"""Imported issues, tasks, status and sessions. Each is written once, and never over one here."""

from typing import Any

from byheart.errors import InvalidInput
from byheart.exchange.importing.pipeline import Run
from byheart.memory.context import Context
from byheart.memory.drafts import made_safe
from byheart.projects.session import Session
from byheart.records import Record, derived_id
from byheart.sessions.roster import roster_of
from byheart.work import status
from byheart.work.board import for_writing
from byheart.work.items import Issue, Task
from byheart.work.ledger import Ledger
from byheart.work.texts import CONTENT_CHARACTERS, safe_feature, safe_text, safe_title


def add_item(run: Run, project: str, key: str, item: Issue | Task) -> str:
    """An issue keeps its number if that is free. Returns the id of the item's record."""
    context = _context(run, project)
    board, kind = for_writing(context), "issue" if isinstance(item, Issue) else "task"
    ledger: Ledger[Any] = board.issues if isinstance(item, Issue) else board.tasks
    id = derived_id(kind, board.space, run.source(key))
    safe: dict[str, Any] = {
        "title": safe_title(context, item.title),
        "feature_id": safe_feature(context, item.feature_id),
    }
    if isinstance(item, Issue):
        safe["content"] = safe_text(context, "content", item.content, CONTENT_CHARACTERS)

    def step() -> None:
        ledger.catch_up()
        if id in ledger.records:
            run.report.unchanged += 1
            return
        if item.number < 1 or ledger.id_of(item.number) in ledger.records:
            safe["number"] = next(ledger.free_numbers())
            if item.number > 0:
                context.notice("Some issues have a new number, since theirs was taken here.")
        if not run.dry_run:
            body = item.model_copy(update=safe)
            record = Record.create(id, kind, board.space, context.caller.owner, body)
            context.engine.store.write([record])
        run.report.added += 1

    board.atomically(step)
    return id


def under(run: Run, project: str, parent_id: str | None) -> dict[str, Any]:
    """The fields that make a task the child of the one with this record, or of its parent."""
    tasks = for_writing(_context(run, project)).tasks
    tasks.catch_up()
    if (named := tasks.bodies.get(parent_id or "")) is None:
        return {}
    number = named.parent or named.number
    return {"parent": number, "parent_root": tasks.root_of(number)}


def add_status(run: Run, project: str, fields: dict[str, Any]) -> None:
    context = _context(run, project)
    for_writing(context)
    if status.read(context)[0]:
        run.report.unchanged += 1
        return
    if not run.dry_run:
        status.update(context, fields)
    run.report.added += 1


def add_session(run: Run, project: str | None, session: Session) -> None:
    context, scope = run.place(project)
    safe = made_safe(context, {"session": session.id, "title": session.name})
    if scope == "project" and not run.dry_run:
        roster = roster_of(context.engine, context.require_project().id)
        if not roster.get(safe["session"]):
            named = session.model_copy(update={"id": safe["session"], "name": safe["title"]})
            roster.save([named], context.caller.owner)


def _context(run: Run, project: str) -> Context:
    context, scope = run.place(project)
    if scope == "user":
        raise InvalidInput("project: work belongs to a project. Import again with --project.")
    return context
