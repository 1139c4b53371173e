"""Where the work stands: one record for each owner and worktree, so agents do not collide."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC
from typing import Any

from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.projects.git import readable
from byheart.records import Record, derived_id
from byheart.work.board import for_reading, for_writing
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


def update(context: Context, given: Mapping[str, Any]) -> Status:
    """Change the given fields and keep the rest. A block's reason ends with the block."""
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
    id = status_id(board.space, owner, fields["tree"])

    def step() -> Status:
        board.statuses.catch_up()
        old, stored = board.statuses.bodies.get(id), board.statuses.records.get(id)
        new = old.model_copy(update=fields) if old else Status(**fields)
        record = (
            stored.revised(new) if stored else Record.create(id, "status", board.space, owner, new)
        )
        context.engine.store.write([replace(record, erased=False)])
        return new

    return board.atomically(step)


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
