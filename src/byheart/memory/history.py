"""Which note superseded which, and a note's dated history."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from byheart.domain.records import Memory, Record, Tombstone
from byheart.errors import InvalidInput, NotFound
from byheart.memory.context import Context
from byheart.memory.drafts import Draft, join_tags
from byheart.memory.stored import (
    PROPOSAL_TAG,
    Fields,
    StoredMemory,
    atomically,
    editable_fields,
    refuse_lost_update,
    refuse_team_notes,
)
from byheart.memory.triggers import current_triggers, inherited_triggers

_INHERITED = ("type", "subtree", "importance")
_ABOUT_ONE_NOTE = ("temporary", PROPOSAL_TAG)
"""Tags that would have a note archived or offered to the team, which its writer did not ask."""


def superseded_among(context: Context, notes: Iterable[StoredMemory]) -> set[str]:
    """The ids of those notes that another supersedes."""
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
    return [newer for newer in records if on is None or replaced_on(newer, record.id) <= on]


def replaced_on(successor: Record, id: str) -> datetime:
    if successor.erased:
        return successor.read(Tombstone).replaced_on(id)
    return StoredMemory.read(successor).superseding_since(id)


def current_version(
    context: Context, note: StoredMemory, on: datetime | None = None
) -> StoredMemory | None:
    """The end of the note's chain of replacements. None if that was forgotten."""
    seen, waiting, ends = {note.id: note.record}, [note.record], []
    while waiting:
        later = successors(context, record := waiting.pop(), on)
        if not later:
            ends.append(record)
        waiting += [record for record in later if record.id not in seen]
        seen |= {record.id: record for record in later}
    # Two machines can each supersede the other's note, which leaves a ring with no end.
    living = [StoredMemory.read(record) for record in ends or seen.values() if not record.erased]
    return max(living, key=lambda stored: stored.age_order, default=None)


def break_rings(context: Context, ids: Iterable[str]) -> None:
    """Two machines can each supersede the other's note, which hides both. The newer holds again."""
    for id in sorted(ids):
        while freed := atomically(context.engine, partial(_break_ring, context, id)):
            context.notice(
                f"Notes superseded each other on two machines, so {freed} holds again. "
                f"`byheart history {freed}` shows them."
            )


def _break_ring(context: Context, id: str) -> str | None:
    """Returns the note that was freed. Every machine that meets a ring chooses the same one."""
    ring = _ring_through(context, id)
    # A note that was written to replace another stays its replacement.
    links = [
        (StoredMemory.read(old), StoredMemory.read(new))
        for old, new in zip(ring, [*ring[1:], *ring[:1]], strict=True)
        if not (old.erased or new.erased)
        if replaced_on(new, old.id) != StoredMemory.read(new).memory.created_at
    ]
    if not links:
        return None
    old, new = max(links, key=lambda link: (link[0].age_order, link[0].id))
    others = tuple(other for other in new.memory.supersedes if other != old.id)
    changed = new.changed("withdrawn", context.now.astimezone(UTC), supersedes=others)
    context.engine.store.write([changed.record])
    return old.id


def _ring_through(context: Context, id: str) -> list[Record]:
    """Notes or tombstones of which each is superseded by the next, and the last by the first."""
    paths, seen = [[note.record] for note in context.load([id]).values()], set[str]()
    while paths:
        path = paths.pop()
        for record in sorted(successors(context, path[-1]), key=lambda record: record.id):
            if record.id == id:
                return path
            if record.id not in seen:
                seen.add(record.id)
                paths.append([*path, record])
    return []


def as_successor(context: Context, new: Draft, seen: Fields | None = None) -> Draft:
    """The draft in the place of what it supersedes, with what carries over from that.

    `seen` is the old note as the draft's writer read it. A tag seen and left out is dropped.
    """
    memory = new.memory
    old = [note.memory for note in check_replaceable(context, memory.supersedes, new)]
    stated, carried = memory.model_fields_set, inherit_labels(old, memory)
    if seen and isinstance(seen.get("tags"), list):
        removed = [tag for tag in old[-1].tags if tag in seen["tags"] and tag not in memory.tags]
        carried["tags"] = tuple(tag for tag in carried["tags"] if tag not in removed)
    elif not memory.tags:
        carried["tags"] = join_tags(*(earlier.tags for earlier in old))
    for name in _INHERITED:
        carried[name] = getattr(memory if name in stated else old[-1], name)
    if "pinned" in stated:
        carried["pinned"] = memory.pinned
    before = editable_fields(old[-1])
    refuse_lost_update(seen, before, before | {"content": memory.content})
    # Only what the writer stated is set, so that a repeated note keeps its own type.
    stated = stated | (carried.keys() - set(_INHERITED))
    return Draft(new.space, Memory.model_construct(stated, **(dict(memory) | carried)))


def inherit_labels(old: Sequence[Memory], new: Memory) -> dict[str, Any]:
    """The tags, triggers and pin of `new`, once it has taken over those of the `old` notes."""
    tags = [tag for earlier in old for tag in earlier.tags if tag.casefold() not in _ABOUT_ONE_NOTE]
    inherited = [
        trigger
        for earlier in old
        for trigger in inherited_triggers(new.text, earlier.triggers, earlier.text)
    ]
    fields: dict[str, Any] = {
        "tags": join_tags(new.tags, tags),
        "triggers": current_triggers(new.text, [*new.triggers, *inherited]),
    }
    return fields | ({"pinned": True} if any(earlier.pinned for earlier in old) else {})


def report_carried_over(context: Context, ids: Sequence[str], new: StoredMemory) -> None:
    """Say which of the superseded notes' labels `new` has, and which guards it has not."""
    notes = [note.memory for note in context.load(ids).values()]
    old, has = list(map(editable_fields, notes)), editable_fields(new.memory)
    kept = ["the pin"] if new.memory.pinned and any(note.pinned for note in notes) else []
    for name in ("tags", "triggers", "guards"):
        if values := dict.fromkeys(
            value for earlier in old for value in earlier[name] if value in has[name]
        ):
            kept.append(f"{name} {', '.join(values)}")
    if kept:
        context.notice(f"Carried over to {new.id}: {'; '.join(kept)}.")
    for guard in (
        guard for earlier in old for guard in earlier["guards"] if guard not in has["guards"]
    ):
        context.notice(f"The guard {guard} is off, because {new.id} reverses it.")


def check_replaceable(
    context: Context, ids: Iterable[str], new: Draft | StoredMemory
) -> list[StoredMemory]:
    """The notes that `new` is to supersede. Refuses any that it cannot, but not a retry."""
    notes = []
    for id in ids:
        old = context.load([id]).get(id)
        if old is None:
            refuse_team_notes([id], "supersedes")
            raise NotFound(
                f"There is no memory {id!r:.80} to supersede. Find its id with `recall`."
            )
        if old.space != new.space:
            raise InvalidInput(
                f"{id} cannot be superseded: it is in another scope or project, or is an episode. "
                "Save the replacement where that note is, or archive that note."
            )
        latest = current_version(context, old) if successors(context, old.record) else None
        if latest and latest.memory.text != new.memory.text:
            raise InvalidInput(
                f"{id} was already replaced by {latest.id}. "
                "Read that note, and supersede it if it is wrong too."
            )
        notes.append(old)
    return notes


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """One dated change to a note."""

    at: datetime
    id: str
    change: str
    content: str | None = None
    """The note's text from then on, if this event gave it a new one."""
    values: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """The other fields that it changed, each as it was before and after."""
    is_next_undo: bool = False
    """Whether this is the latest change that still stands. `undo` with its `id` reverses it."""


def timeline(context: Context, note: StoredMemory) -> list[HistoryEntry]:
    """The changes to a note and to those that it replaced or was replaced by, oldest first."""
    related, events, waiting = {note.id: note}, list[HistoryEntry](), [note]
    while waiting:
        one = waiting.pop()
        later = successors(context, one.record)
        events += [
            HistoryEntry(
                replaced_on(record, one.id), one.id, "superseded by a note since forgotten"
            )
            for record in later
            if record.erased
        ]
        earlier = [id for version in one.memory.history for id in _named(version.fields)]
        ids = [*one.memory.supersedes, *earlier, *(record.id for record in later)]
        found = context.load([id for id in ids if id not in related])
        related |= found
        waiting += found.values()
    in_order = sorted(related.values(), key=lambda note: note.memory.sequence)
    own = [event for note in in_order for event in _changes(note)]
    entries = sorted([*own, *events], key=lambda event: event.at)
    undoable = {(_undoable_at(context, note), note.id) for note in in_order}
    for place in reversed(range(len(entries))):
        if (entries[place].at, entries[place].id) in undoable:
            entries[place] = replace(entries[place], is_next_undo=True)
            break
    return entries


def _undoable_at(context: Context, note: StoredMemory) -> datetime | None:
    """The time of the note's own entry that `undo` would reverse."""
    last = next(reversed(note.standing_changes()), None)
    if later := successors(context, note.record):
        replaced = replaced_on(later[-1], note.id)
        if last is None or replaced >= last.until:
            # The entry for a supersession is the successor's, unless that was forgotten.
            return replaced if later[-1].erased else None
    if last:
        return last.until
    return note.memory.created_at if note.memory.supersedes else None


def _changes(note: StoredMemory) -> Iterator[HistoryEntry]:
    """Walks back from the present, since each version keeps what a change replaced."""
    memory, events = note.memory, []
    content, supersedes = memory.content, list(memory.supersedes)
    after = memory
    for version in reversed(memory.history):
        fields = version.fields
        before = Memory.model_validate(dict(after, history=()) | fields)
        values, after = _changed_values(before, after), before
        detail = [name for name in fields if name not in ("content", "archived_at", "triggers")]
        if "supersedes" in fields:
            detail = sorted(set(supersedes) ^ set(_named(fields)))
            supersedes = _named(fields)
        is_plain = not detail or version.change in ("confirmed", "pinned", "unpinned")
        change = version.change if is_plain else f"{version.change} ({', '.join(detail)})"
        text = content if "content" in fields else None
        events.append(HistoryEntry(version.until, note.id, change, text, values))
        content = str(fields.get("content", content))
    origin = "merged from" if supersedes and set(supersedes) <= set(memory.cites) else "supersedes"
    created = f"{origin} {', '.join(supersedes)}" if supersedes else "created"
    yield HistoryEntry(memory.created_at, note.id, created, content)
    yield from reversed(events)


def _changed_values(before: Memory, after: Memory) -> dict[str, tuple[Any, Any]]:
    old, new = (editable_fields(note) | {"pinned": note.pinned} for note in (before, after))
    return {
        name: (old[name], new[name]) for name in old if name != "content" and old[name] != new[name]
    }


def _named(fields: dict[str, object]) -> list[str]:
    ids = fields.get("supersedes")
    return ids if isinstance(ids, list) else []
