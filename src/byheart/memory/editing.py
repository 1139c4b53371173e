"""Changing a memory in place. The earlier values stay in its history."""

from datetime import UTC
from typing import Any

from byheart.memory.context import Context
from byheart.memory.drafts import made_safe
from byheart.memory.stored import Stored
from byheart.memory.transactions import atomically


def edit(context: Context, id: str, change: str = "edited", **fields: Any) -> Stored:
    safe = made_safe(context, fields)

    def write() -> Stored:
        old = context.require(id)
        context.check_writable(old.space)
        new = old.changed(change, context.now.astimezone(UTC), **safe)
        context.engine.store.write([new.record])
        return new

    edited = atomically(context.engine, write)
    context.engine.backlog.wake([edited.space])
    return edited
