"""Where the work stands: one record for each owner and worktree, so agents do not collide."""

from dataclasses import replace
from datetime import UTC
from typing import Any

from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.updates import Fields, changed_fields, refuse_lost_update
from byheart.projects.git import readable
from byheart.records import Record, derived_id
from byheart.work.board import Board, for_reading, for_writing
from byheart.work.items import Status
from byheart.work.texts import STATUS_CHARACTERS, STATUS_LINES, safe_line


def read(context: Context) -> tuple[Status | None, list[Status]]:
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


def everywhere(context: Context) -> list[Status]:
    """The owner's status in each worktree, newest first."""
    own, others = read(context)
    return sorted([own, *others] if own else others, key=lambda one: one.updated_at, reverse=True)


def update(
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
    """It replaces the one that was read last, or that one's tombstone."""
    id = status_id(board.space, owner, status.tree)
    if stored := board.statuses.records.get(id):
        return replace(stored.revised(status), erased=False)
    return Record.create(id, "status", board.space, owner, status)


def status_id(space: str, owner: str, tree: str) -> str:
    return derived_id("status", space, owner, tree)


def _tree(context: Context) -> str:
    """A stamp follows its folder through a rename, and never passes to a later worktree."""
    return context.workspace.stamp if context.workspace else ""


def _safe(context: Context, field: str, value: Any) -> Any:
    if isinstance(value, str):
        return safe_line(context, field, value, STATUS_CHARACTERS)
    if isinstance(value, list):
        if len(value) > STATUS_LINES:
            raise InvalidInput(f"{field}: is past the limit of {STATUS_LINES} entries. Keep fewer.")
        return tuple(filter(None, (_safe(context, field, line) for line in value)))
    return value
