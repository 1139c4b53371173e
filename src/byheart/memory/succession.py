"""Which note replaced which. A note names what it supersedes, and the rest follows from that."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.records import Record, Tombstone


def superseded_among(context: Context, notes: Iterable[Stored]) -> set[str]:
    by_space = defaultdict(list)
    for note in notes:
        by_space[note.space].append(note.id)
    indexes = context.engine.indexes
    return {id for space, ids in by_space.items() for id in indexes[space].superseded(ids)}


def successors(context: Context, record: Record, on: datetime | None = None) -> list[Record]:
    """The notes and tombstones that supersede this one, or did so on a date. Oldest first."""
    ids = context.engine.indexes[record.space].successors(record.id)
    found = context.engine.store.get(ids)
    records = [found[id] for id in ids if id in found]
    return [one for one in records if on is None or replaced_on(one, record.id) <= on]


def replaced_on(successor: Record, id: str) -> datetime:
    if successor.erased:
        return successor.read(Tombstone).replaced_on(id)
    return Stored.read(successor).superseding_since(id)


def current_version(context: Context, note: Stored, on: datetime | None = None) -> Stored | None:
    """The end of the note's chain of replacements. None if that was forgotten."""
    seen, waiting, ends = {note.id: note.record}, [note.record], []
    while waiting:
        later = successors(context, record := waiting.pop(), on)
        if not later:
            ends.append(record)
        waiting += [one for one in later if one.id not in seen]
        seen |= {one.id: one for one in later}
    # Two machines can each supersede the other's note, which leaves a ring with no end.
    living = [Stored.read(record) for record in ends or seen.values() if not record.erased]
    return max(living, key=lambda stored: stored.age_order, default=None)
