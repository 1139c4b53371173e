"""Erasure: a memory goes with its vectors, its place in the index and what quotes it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.memory.transactions import atomically
from byheart.records import ATTACHED_KINDS, Body, Record, Remains, attached_id


@dataclass(frozen=True, slots=True)
class Erasure:
    erased: list[str]
    not_found: list[str]
    copies: list[str]
    """Places beyond reach that may still hold the text."""


def forget(context: Context, ids: Collection[str]) -> Erasure:
    engine = context.engine

    def erase() -> Erasure:
        doomed = context.load(ids)
        spaces = {stored.space for stored in doomed.values()}
        for space in spaces:
            context.check_writable(space)
        copies = engine.store.erase(_tombstones(context, doomed.values())) if doomed else []
        for space in spaces:
            engine.indexes[space].purge()
        return Erasure(list(doomed), [id for id in dict.fromkeys(ids) if id not in doomed], copies)

    return atomically(engine, erase)


def _tombstones(context: Context, doomed: Collection[Stored]) -> list[Record]:
    attached = {
        attached_id(kind, stored.id): (kind, stored.record)
        for stored in doomed
        for kind in ATTACHED_KINDS
    }
    existing = context.engine.store.get(attached)
    tombstones = [
        stored.record.tombstone(
            Remains(supersedes=stored.memory.supersedes, source=stored.memory.source)
        )
        for stored in doomed
    ]
    for id, (kind, memory) in attached.items():
        if record := existing.get(id):
            tombstones.append(record.tombstone())
        else:  # so that a vector or link that is being made just now cannot land afterwards
            blank = Record.create(id, kind, memory.space, memory.owner, Body())
            tombstones.append(replace(blank, erased=True))
    return tombstones
