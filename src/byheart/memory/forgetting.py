"""Erasure: a memory goes with its vectors, its place in the index and what quotes it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC
from itertools import islice

from pydantic import ValidationError

from byheart.kinds import ATTACHED_KINDS
from byheart.memory.context import Context
from byheart.memory.copies import known_copies
from byheart.memory.quoting import with_copies
from byheart.memory.stored import Stored
from byheart.memory.succession import successors
from byheart.memory.transactions import atomically
from byheart.merge import every_record
from byheart.merge.erasures import parts_of
from byheart.projects import Project
from byheart.projects.project import Retired
from byheart.records import (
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
    retired: dict[str, str] = field(default_factory=dict)
    """The text, by id, of the notes that the erased ones had replaced, which stay as history."""


def forget(context: Context, ids: Collection[str]) -> Erasure:
    engine = context.engine

    def erase() -> Erasure:
        _blank_unreadable(context, ids)
        named = context.load(ids)
        for space in {stored.space for stored in named.values()}:
            context.check_writable(space)
        doomed = with_copies(context, named)
        retired = _retired_by(context, named, doomed)
        copies = _with_known(context, erase_memories(context, doomed)) if doomed else []
        missing = [id for id in dict.fromkeys(ids) if id not in named]
        quoting = [id for id in doomed if id not in named]
        return Erasure(list(named), missing, copies, quoting, retired)

    return atomically(engine, erase)


def erase_memories(
    context: Context, doomed: Mapping[str, Stored], going: Mapping[str, Stored] | None = None
) -> list[str]:
    """Erase exactly these, and return the store's copies beyond reach.

    `going` are memories that the caller is about to erase by other means.
    """
    everything = {**(going or {}), **doomed}
    tombstones = [
        one.record.tombstone(_remains(context, one, everything)) for one in doomed.values()
    ]
    copies = context.engine.store.erase(tombstones + _attached_tombstones(context, tombstones))
    for space in {stored.space for stored in doomed.values()}:
        context.engine.indexes[space].purge()
    return copies


def erase_attached(context: Context, memories: Collection[Record]) -> None:
    """The vectors, uses and links that outlive these erased memories."""
    ids = [attached_id(kind, memory.id) for memory in memories for kind in ATTACHED_KINDS]
    attached = context.engine.store.get(ids).values() if ids else ()
    if living := [record.tombstone() for record in attached if not record.erased]:
        context.engine.store.erase(living)


def is_readable(record: Record) -> bool:
    try:
        record.read(Remains if record.erased else Memory)
    except ValidationError:
        return False
    return True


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
        if record.kind == "memory" and context.may_see(record.space) and not is_readable(record):
            context.check_writable(record.space)
            blanked.append(replace(record, body="{}", lineage="", erased=False).revised(blank))
    if blanked:
        context.engine.store.write(blanked)


def _with_known(context: Context, copies: list[str]) -> list[str]:
    known = known_copies(context.engine.settings.home) if context.caller.folder else []
    return context.copies_told([*copies, *known])


def _retired_by(
    context: Context, named: Mapping[str, Stored], doomed: Collection[str]
) -> dict[str, str]:
    """The text, by id, of the notes that these replaced, and that those replaced in turn."""
    retired, seen = {}, set(named)
    records = [one.record for one in named.values()]
    while ids := sorted({id for one in records for id in one.read(Remains).supersedes} - seen):
        seen.update(ids)
        found = context.engine.store.get(ids).values()
        records = [one for one in found if one.kind == "memory" and context.may_see(one.space)]
        for record in records:
            if not record.erased and record.id not in doomed:
                retired[record.id] = Stored.read(record).memory.text
    return retired


def _remains(context: Context, stored: Stored, doomed: Mapping[str, Stored]) -> Tombstone:
    memory = stored.memory
    # When a merged note goes because one of its parts does, the other parts hold again.
    freed = {id for id in parts_of(memory) if id not in doomed}
    if freed and _stays_replaced(context, stored, doomed):
        freed = set()
    retired = tuple(id for id in memory.supersedes if id not in freed)
    since = {id: stored.superseding_since(id) for id in retired}
    return Tombstone(supersedes=retired, source=memory.source, replaced=since)


def _stays_replaced(context: Context, note: Stored, doomed: Mapping[str, Stored]) -> bool:
    """Whether anything took its place but merges that are erased with it."""
    waiting, seen = [note.record], {note.id}
    while waiting:
        for later in successors(context, record := waiting.pop()):
            if later.id not in doomed or record.id not in parts_of(doomed[later.id].memory):
                return True
            if later.id not in seen:
                seen.add(later.id)
                waiting.append(later)
    return False


def _attached_tombstones(context: Context, memories: Collection[Record]) -> list[Record]:
    attached = {
        attached_id(kind, memory.id): (kind, memory)
        for memory in memories
        for kind in ATTACHED_KINDS
    }
    existing, tombstones = context.engine.store.get(attached), []
    for id, (kind, memory) in attached.items():
        if record := existing.get(id):
            tombstones.append(record.tombstone())
        else:  # so that a vector or link that is being made just now cannot land afterwards
            blank = Record.create(id, kind, memory.space, memory.owner, Body())
            tombstones.append(replace(blank, erased=True))
    return tombstones
