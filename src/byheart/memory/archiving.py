"""Putting memories aside, and back. Nothing is lost: both are entries in a memory's history."""

from collections.abc import Callable, Collection
from datetime import UTC

from byheart.memory.context import Context
from byheart.memory.shared import refuse_team_notes
from byheart.memory.stored import Stored
from byheart.memory.transactions import atomically

BATCH = 500


def archive(
    context: Context,
    ids: Collection[str],
    reason: str | None = None,
    *,
    only_if: Callable[[Stored], bool] = lambda _: True,
) -> list[Stored]:
    """Returns those that it archived, leaving out the unknown and the already archived.

    `only_if` sees each memory as it is at the moment of writing, such as one pinned meanwhile.
    """
    change, now = f"archived: {reason}" if reason else "archived", context.now.astimezone(UTC)
    return change_each(
        context,
        ids,
        lambda old: not old.memory.archived_at and only_if(old),
        lambda old: old.changed(change, now, archived_at=now),
    )


def restore(context: Context, ids: Collection[str]) -> list[Stored]:
    """Returns those that it restored, leaving out the unknown and those not in the archive."""
    now = context.now.astimezone(UTC)
    return change_each(
        context,
        ids,
        lambda old: old.memory.archived_at is not None,
        lambda old: old.changed("restored", now, archived_at=None),
    )


def change_each(
    context: Context,
    ids: Collection[str],
    is_due: Callable[[Stored], bool],
    change: Callable[[Stored], Stored],
) -> list[Stored]:
    refuse_team_notes(ids)
    waiting, done = list(dict.fromkeys(ids)), []

    def write() -> list[Stored]:
        changed = [change(old) for old in context.load(batch).values() if is_due(old)]
        for space in {stored.space for stored in changed}:
            context.check_writable(space)
        if changed:
            context.engine.store.write([stored.record for stored in changed])
        return changed

    for start in range(0, len(waiting), BATCH):
        batch = waiting[start : start + BATCH]
        done += atomically(context.engine, write)
    return done
