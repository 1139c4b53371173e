"""Which note replaced which. A note names what it supersedes, and the rest follows from that."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, merged_tags
from byheart.memory.shared import refuse_team_notes
from byheart.memory.stored import Stored
from byheart.memory.triggers import current_triggers
from byheart.records import Record, Tombstone


def superseded_among(context: Context, notes: Iterable[Stored]) -> set[str]:
    by_space = defaultdict(list)
    for note in notes:
        by_space[note.space].append(note.id)
    indexes = context.engine.indexes
    return {id for space, ids in by_space.items() for id in indexes[space].superseded(ids)}


def successors(context: Context, record: Record, on: datetime | None = None) -> list[Record]:
    """The notes and tombstones that supersede this one, or did so on a date. Oldest first."""
    index = context.engine.indexes[record.space]
    found = index.source.get(ids := index.successors(record.id))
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


def replacing(context: Context, new: Draft) -> Draft:
    """The draft in the place of what it supersedes: what it does not state carries over."""
    memory = new.memory
    old = [note.memory for note in check_replaceable(context, memory.supersedes, new)]
    triggers = memory.triggers
    if all(trigger.derived for trigger in triggers):
        kept = (current_triggers(memory.text, one.triggers, one.text) for one in old)
        triggers = current_triggers(memory.text, [trigger for some in kept for trigger in some])
    inherited = {
        "type": old[-1].type,
        "subtree": old[-1].subtree,
        "importance": old[-1].importance,
        "pinned": any(one.pinned for one in old),
    }
    return new.with_fields(
        tags=memory.tags or merged_tags(*(one.tags for one in old)),
        triggers=triggers,
        **{name: value for name, value in inherited.items() if name not in memory.model_fields_set},
    )


def check_replaceable(context: Context, ids: Iterable[str], new: Draft | Stored) -> list[Stored]:
    """The notes that `new` is to supersede. Refuses any that it cannot, but not a retry."""
    notes = []
    for id in ids:
        old = context.load([id]).get(id)
        if old is None:
            refuse_team_notes([id], "supersedes")
            raise NotFound(f"supersedes: there is no memory {id!r:.80}. Find its id with recall.")
        if old.space != new.space:
            raise InvalidInput(
                f"supersedes: {id} is in another scope or project, or is an episode. "
                "Save the replacement where that note is, or archive that note."
            )
        heir = current_version(context, old) if successors(context, old.record) else None
        if heir and heir.memory.text != new.memory.text:
            raise InvalidInput(
                f"supersedes: {id} was already replaced by {heir.id}. "
                "Read that note, and supersede it if it is wrong too."
            )
        notes.append(old)
    return notes
