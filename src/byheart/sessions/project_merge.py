"""Merging one project into another."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from byheart.domain.kinds import ATTACHED_KINDS
from byheart.domain.records import Record, TombstoneFields, episode_space, project_of
from byheart.domain.sessions import KIND, Session, main_id, record_id
from byheart.domain.work import Status
from byheart.errors import InvalidInput
from byheart.memory.context import Context
from byheart.memory.stored import atomically
from byheart.memory.write import id_for_source
from byheart.projects import Project
from byheart.sessions import lifecycle
from byheart.sessions.lookup import within
from byheart.stores.merge import every_record
from byheart.work.board import board_of, move_items
from byheart.work.status import saved_status, status_record

BATCH = 500


def merge_projects(context: Context, source: Project, target: Project) -> int:
    """Returns how many memories moved. Running it again finishes a merge that was cut short."""
    if source.id == target.id:
        raise InvalidInput(f"Both name the project {target.name}. Give two different ones.")
    context = within(context, target.id)
    lifecycle.main_session(context)
    moved = move_contents(context, source.id, target.id)
    context.engine.projects.merge(source.id, target.id)
    return moved + move_contents(context, source.id, target.id)  # what was written meanwhile


def move_contents(context: Context, source: str, target: str) -> int:
    engine, owner = context.engine, context.caller.owner
    in_use = {record.space for record in every_record(engine.store, kinds=("memory",))}
    others = sorted(space for space in in_use if project_of(space) == source)  # their episodes
    moved = 0
    for old in dict.fromkeys([source, episode_space(owner, source), *others]):
        new = old.replace(source, target, 1)
        moved += _move_all(context, old, ("memory",), partial(_memories, context, new))
        _move_all(context, old, ATTACHED_KINDS, partial(_moved, new))
        engine.indexes[old].rebuild()
        engine.purge(old)  # its files would keep words that are later erased
        engine.embed_queue.wake([new])
    _move_all(context, source, (KIND,), partial(_sessions, context, source, target))
    move_items(context, source, target)
    _move_all(context, source, ("status",), partial(_statuses, context, target))
    return moved


def _move_all(
    context: Context,
    space: str,
    kinds: tuple[str, ...],
    move: Callable[[list[Record]], Iterator[Record]],
) -> int:
    """Write what `move` makes of each batch of a space's records, and count those not erased."""
    store = context.engine.store
    cursor, more, moved = None, True, 0

    def step() -> None:
        nonlocal cursor, more, moved
        changes = store.changes(space, kinds, cursor, BATCH)
        store.write(list(move(changes.records)))
        cursor, more = changes.cursor, changes.more
        moved += sum(not record.erased for record in changes.records)

    while more:
        atomically(context.engine, step)
    return moved


def _moved(space: str, records: list[Record]) -> Iterator[Record]:
    return (record.moved(space) for record in records)


def _memories(context: Context, space: str, records: list[Record]) -> Iterator[Record]:
    """An id that follows from a source differs by space, so the new one is marked as taken."""
    yield from _moved(space, records)
    sourced = {
        id_for_source(space, source): (record.owner, TombstoneFields(source=source))
        for record in records
        if (source := record.read(TombstoneFields).source)
    }
    for id in sourced.keys() - context.engine.store.get(sourced).keys():
        yield replace(Record.create(id, "memory", space, *sourced[id]), erased=True)


def _sessions(
    context: Context, source: str, target: str, records: list[Record]
) -> Iterator[Record]:
    for record in records:
        if record.erased:
            continue
        session = record.read(Session)
        if session.id == main_id(source):
            session = session.model_copy(update={"merged_into": main_id(target)})
        if not context.engine.store.get([id := record_id(target, session.id)]):
            yield Record.create(id, KIND, target, record.owner, session)
        yield record.tombstone()


def _statuses(context: Context, target: str, records: list[Record]) -> Iterator[Record]:
    """Of two statuses for one worktree, the later stays."""
    board = board_of(context, target)
    for record in records:
        if record.erased:
            continue
        status = record.read(Status)
        existing = saved_status(board, record.owner, status.tree)
        if existing is None or existing.updated_at < status.updated_at:
            yield status_record(board, record.owner, status)
        yield record.tombstone()
