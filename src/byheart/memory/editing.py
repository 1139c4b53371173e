"""Changing notes: editing, confirming, superseding, merging, and undoing any of those."""

from collections.abc import Callable, Sequence
from datetime import UTC
from typing import Any

from byheart.errors import InvalidInput
from byheart.memory import writing
from byheart.memory.anchoring import Anchored, renewed
from byheart.memory.context import Context
from byheart.memory.drafts import draft, made_safe, masked
from byheart.memory.stored import UNDONE, Stored, editable_fields
from byheart.memory.succession import (
    carried_over,
    check_replaceable,
    replaced_on,
    replacing,
    successors,
)
from byheart.memory.transactions import atomically
from byheart.memory.updates import Fields, refuse_lost_update
from byheart.records import Memory, Record, Tombstone, Version

_SUPERSEDED_OTHERS = "superseded others"


def edit(
    context: Context,
    id: str,
    change: str = "edited",
    *,
    seen: Fields | None = None,
    derive: Callable[[Memory], Fields] | None = None,
    **fields: Any,
) -> Stored:
    """The earlier values stay in the note's history. New text is anchored to today's code.

    `derive` gives the fields that depend on the note as it is when it is written, made safe.
    """
    given = made_safe(context, fields)

    def write() -> tuple[Stored, Anchored | None]:
        old, renewal = _writable(context, id), None
        safe = {**given, **(derive(old.memory) if derive else {})}
        restated = old.memory.model_copy(update=safe)
        refuse_lost_update(seen, editable_fields(old.memory), editable_fields(restated))
        if change == "confirmed" or restated.text != old.memory.text:
            renewal = renewed(context, old, restated)
        renewed_anchors = {"anchors": renewal.drafts[0].memory.anchors} if renewal else {}
        new = old.changed(change, context.now.astimezone(UTC), **(safe | renewed_anchors))
        context.engine.store.write([new.record])
        kept = editable_fields(new.memory)["guards"]
        if ended := [one for one in editable_fields(restated)["guards"] if one not in kept]:
            context.notice(f"Guards follow the note's text, so these are off: {', '.join(ended)}.")
        return new, renewal

    edited, renewal = atomically(context.engine, write)
    if renewal:
        renewal.finish_behind(context, [edited])
        context.engine.backlog.wake([edited.space])
    if change in ("edited", "confirmed") and successors(context, edited.record):
        context.notice("It is superseded, so only its history changed. `history` shows by what.")
    return edited


def confirm(context: Context, id: str, beside: Sequence[str] = ()) -> Stored:
    """The note holds with the code as it is now, and together with the notes `beside` it."""
    others = [context.require(other).id for other in beside if other != id]
    note = context.require(id).memory
    distinct_from = tuple(dict.fromkeys([*note.distinct_from, *others]))
    created_at = min(note.created_at, context.now.astimezone(UTC))  # a clock may have been ahead
    return edit(context, id, "confirmed", distinct_from=distinct_from, created_at=created_at)


def supersede(context: Context, ids: Sequence[str], by: str) -> Stored:
    """Retire notes in favour of one that is saved already, which takes over their labels."""

    def write() -> Stored:
        new = _writable(context, by)
        if by in ids:
            raise InvalidInput("by: a note cannot supersede itself. Name the other note.")
        if new.memory.archived_at or successors(context, new.record):
            raise InvalidInput(f"by: {by} is archived or superseded itself. Name a current note.")
        old = [note.memory for note in check_replaceable(context, ids, new)]
        retired = tuple(dict.fromkeys([*new.memory.supersedes, *ids]))
        fields = carried_over(old, new.memory) | {"supersedes": retired}
        changed = new.changed(_SUPERSEDED_OTHERS, context.now.astimezone(UTC), **fields)
        context.engine.store.write([changed.record])
        return changed

    return atomically(context.engine, write)


def merge(
    context: Context, ids: Sequence[str], content: str | None, seen: Fields | None = None
) -> writing.Saved:
    """One new note in place of these. Without `content`, it has the text of each, oldest first."""
    notes = sorted(map(context.require, dict.fromkeys(ids)), key=lambda note: note.age_order)
    if len(notes) < 2:
        raise InvalidInput("ids: a merge needs two notes or more. Name another.")
    if content:  # `seen` has each note's text by its id
        texts = {note.id: note.memory.content for note in notes}
        refuse_lost_update(seen, texts, dict.fromkeys(texts, masked(context, content)))
    joined = "\n\n".join(dict.fromkeys(note.memory.text for note in notes))
    merged = tuple(note.id for note in notes)
    given = tuple(anchor for note in notes for anchor in note.memory.anchors if anchor.given)
    new = draft(
        context,
        content or joined,
        scope=notes[-1].scope,
        supersedes=merged,
        cites=merged,
    )
    # Joined text was not read again, so what was stale in it stays stale.
    kept = given if content else tuple(one for note in notes for one in note.memory.anchors)
    new = replacing(context, new.with_fields(anchors=tuple(dict.fromkeys(kept))))
    return writing.remember(context, new)


def undo(context: Context, id: str) -> tuple[Stored, str]:
    """Reverse the latest change to a note. Returns the note, and what was undone."""

    def write() -> tuple[Stored, str]:
        note = _writable(context, id)
        last = next(reversed(note.standing_changes()), None)
        later = successors(context, note.record)
        if later and (last is None or replaced_on(later[-1], id) >= last.until):
            context.engine.store.write([_without(context, one, id) for one in later])
            return note, "superseded"
        if last:
            new = _reverted(context, note, last)
        elif note.memory.supersedes:
            new = _withdrawn(context, note)
        else:
            raise InvalidInput(
                f"id: {id} has no change to undo. To remove it, archive or forget it."
            )
        context.engine.store.write([new.record])
        return new, last.change if last else _SUPERSEDED_OTHERS

    note, undone = atomically(context.engine, write)
    context.engine.backlog.wake([note.space])
    return note, undone


def _reverted(context: Context, note: Stored, change: Version) -> Stored:
    earlier = Memory.model_validate(dict(note.memory) | change.fields)
    fields = {name: getattr(earlier, name) for name in change.fields}
    return note.changed(UNDONE, context.now.astimezone(UTC), **fields)


def _without(context: Context, successor: Record, id: str) -> Record:
    """The successor's next revision, which no longer supersedes `id`."""
    if successor.erased:
        remains = successor.read(Tombstone)
        others = tuple(one for one in remains.supersedes if one != id)
        return successor.tombstone(remains.model_copy(update={"supersedes": others}))
    note = Stored.read(successor)
    was_written_for_it = note.superseding_since(id) == note.memory.created_at
    if was_written_for_it and not successors(context, successor):
        return _withdrawn(context, note).record
    others = tuple(one for one in note.memory.supersedes if one != id)
    last = next(reversed(note.standing_changes()), None)
    if last and last.change == _SUPERSEDED_OTHERS and last.fields.get("supersedes") == [*others]:
        return _reverted(context, note, last).record  # which gives back what it took over
    return note.changed("withdrawn", context.now.astimezone(UTC), supersedes=others).record


def _withdrawn(context: Context, replacement: Stored) -> Stored:
    """What it replaced holds again, and it goes to the archive."""
    now = context.now.astimezone(UTC)
    return replacement.changed("withdrawn", now, supersedes=(), archived_at=now)


def _writable(context: Context, id: str) -> Stored:
    note = context.require(id)
    context.check_writable(note.space)
    return note
