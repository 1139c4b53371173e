"""Takes one project's work into another, where it gets that project's next numbers."""

from collections.abc import Callable
from operator import attrgetter

from byheart.memory.context import Context
from byheart.work.board import Board, board_of
from byheart.work.items import Task
from byheart.work.ledger import Ledger, T
from byheart.work.status import saved_status, status_record


def move_work(context: Context, source_id: str, target_id: str) -> int:
    """Returns how many items moved. Each is copied before it is erased, so a retry is safe."""
    source, target = board_of(context.engine, source_id), board_of(context.engine, target_id)
    if source is target:
        return 0

    def on_both(step: Callable[[], int]) -> int:
        def locked() -> int:
            with target.locked():
                return step()

        return source.atomically(locked)

    return (
        on_both(lambda: _move(context, source.issues, target.issues))
        + on_both(lambda: _move(context, source.tasks, target.tasks))
        + on_both(lambda: _move_statuses(context, source, target))
    )


def _move(context: Context, old: Ledger[T], new: Ledger[T]) -> int:
    items = sorted(old.all(), key=attrgetter("number"))  # so parents come first
    copies = {copy.moved_from: copy for copy in new.all()}
    numbers: dict[int | None, int] = {}
    free = new.free_numbers()
    for item in items:
        record = old.record(item)
        if not (copy := copies.get(record.id)):
            parent = {"parent": numbers.get(item.parent)} if isinstance(item, Task) else {}
            copy = item.model_copy(update={"number": next(free), "moved_from": record.id, **parent})
            context.engine.store.write([new.new_record(copy, record.owner)])
        numbers[item.number] = copy.number
    if items:
        old.erase(items)
    return len(items)


def _move_statuses(context: Context, source: Board, target: Board) -> int:
    """Of two for one worktree, the later is kept."""
    source.statuses.catch_up()
    store, statuses = context.engine.store, dict(source.statuses.bodies)
    for id, status in statuses.items():
        record = source.statuses.records[id]
        rival = saved_status(target, record.owner, status.tree)
        if rival is None or rival.updated_at < status.updated_at:
            store.write([status_record(target, record.owner, status)])
        store.erase([record.tombstone()])
    return len(statuses)
