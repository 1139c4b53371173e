"""Erasure: a memory goes with its vectors, its place in the index and what quotes it."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC
from itertools import islice

from pydantic import ValidationError

from byheart.memory.context import Context
from byheart.memory.copies import known_copies
from byheart.memory.quoting import with_copies
from byheart.memory.stored import Stored
from byheart.memory.succession import successors
from byheart.memory.transactions import atomically
from byheart.merge import every_record
from byheart.projects import Project
from byheart.projects.project import Retired
from byheart.records import (
    ATTACHED_KINDS,
    Body,
    Memory,
    Record,
    Remains,
    Tombstone,
    attached_id,
    project_of,
)

ERASED_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Erasure:
    erased: list[str]
    not_found: list[str]
    copies: list[str]
    """Places beyond reach that may still hold the text."""
    quoting: list[str] = field(default_factory=list)
    """Other memories that were erased because they held the text."""
    retired: list[str] = field(default_factory=list)
    """The notes that the erased ones had replaced, which stay as history."""


def forget(context: Context, ids: Collection[str]) -> Erasure:
    engine = context.engine

    def erase() -> Erasure:
        _blank_unreadable(context, ids)
        named = context.load(ids)
        for space in {stored.space for stored in named.values()}:
            context.check_writable(space)
        doomed = with_copies(context, named)
        remains = {id: _remains(context, stored, doomed) for id, stored in doomed.items()}
        copies = engine.store.erase(_tombstones(context, doomed, remains)) if doomed else []
        for space in {stored.space for stored in doomed.values()}:
            engine.indexes[space].purge()
        copies = _with_known(context, copies) if doomed else []
        retired = context.load([id for left in remains.values() for id in left.supersedes])
        missing = [id for id in dict.fromkeys(ids) if id not in named]
        quoting = [id for id in doomed if id not in named]
        return Erasure(list(named), missing, copies, quoting, list(retired))

    return atomically(engine, erase)


def project_contents(context: Context, project: Project) -> Counter[str]:
    """How many records of each kind the project has. Memories count by their form."""
    return Counter(
        Stored.read(record).memory.form if record.kind == "memory" else record.kind
        for record in _records_of(context, project.id)
        if not record.erased and record.kind not in ATTACHED_KINDS
        if context.caller.operator or context.may_see(record.space)
    )


def forget_project(context: Context, project: Project) -> list[str]:
    """Erase every record of the project, then its entry. Returns the copies beyond reach."""
    engine = context.engine

    def erase() -> list[str]:
        erase_contents(context, project.id)
        # Last, so that an interrupted deletion can be run again.
        entry = engine.store.get([project.id])[project.id]
        tombstone = entry.tombstone(Retired(captured_only=project.captured_only))
        return _with_known(context, engine.store.erase([tombstone]))

    return atomically(engine, erase)


def erase_contents(context: Context, project_id: str) -> None:
    records, spaces = _records_of(context, project_id), set[str]()
    while page := list(islice(records, ERASED_AT_ONCE)):
        spaces.update(record.space for record in page)
        if living := [record.tombstone() for record in page if not record.erased]:
            context.engine.store.erase(living)
    for space in spaces:
        context.engine.indexes[space].purge()


def _records_of(context: Context, project_id: str) -> Iterator[Record]:
    """Reads the whole store, since nothing else tells who has episodes in the project."""
    records = every_record(context.engine.store)
    return (record for record in records if project_of(record.space) == project_id)


def _blank_unreadable(context: Context, ids: Collection[str]) -> None:
    """A damaged memory stops every read of its space. Made readable, it is erased as any other."""
    now = context.now.astimezone(UTC)
    blank, blanked = Memory(content="", created_at=now, updated_at=now), []
    for record in context.engine.store.get(ids).values():
        if record.kind == "memory" and context.may_see(record.space):
            try:
                record.read(Remains if record.erased else Memory)
            except ValidationError:
                context.check_writable(record.space)
                blanked.append(replace(record, body="{}", lineage="", erased=False).revised(blank))
    if blanked:
        context.engine.store.write(blanked)


def _with_known(context: Context, copies: list[str]) -> list[str]:
    known = known_copies(context.engine.settings.home) if context.caller.folder else []
    return context.copies_told([*copies, *known])


def _remains(context: Context, stored: Stored, doomed: Collection[str]) -> Tombstone:
    memory = stored.memory
    # When a merged note goes because one of its parts does, the other parts hold again.
    parts = set(memory.cites) & set(memory.supersedes)
    freed = parts - set(doomed) if parts and not successors(context, stored.record) else set()
    retired = tuple(id for id in memory.supersedes if id not in freed)
    since = {id: stored.superseding_since(id) for id in retired}
    return Tombstone(supersedes=retired, source=memory.source, replaced=since)


def _tombstones(
    context: Context, doomed: dict[str, Stored], remains: dict[str, Tombstone]
) -> list[Record]:
    attached = {
        attached_id(kind, stored.id): (kind, stored.record)
        for stored in doomed.values()
        for kind in ATTACHED_KINDS
    }
    existing = context.engine.store.get(attached)
    tombstones = [stored.record.tombstone(remains[id]) for id, stored in doomed.items()]
    for id, (kind, memory) in attached.items():
        if record := existing.get(id):
            tombstones.append(record.tombstone())
        else:  # so that a vector or link that is being made just now cannot land afterwards
            blank = Record.create(id, kind, memory.space, memory.owner, Body())
            tombstones.append(replace(blank, erased=True))
    return tombstones
