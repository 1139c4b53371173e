"""Changes notes: edit, confirm, supersede, merge, archive, retag, and undo."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from byheart.domain import facets
from byheart.domain.records import SUMMARY_TAG, Memory, Record, Tombstone, Version
from byheart.errors import IndexBehind, InvalidInput
from byheart.memory.anchors.notes import Anchoring, renew_anchors
from byheart.memory.context import Context
from byheart.memory.drafts import draft, join_tags, mask_value, sanitize
from byheart.memory.history import (
    as_successor,
    check_replaceable,
    current_version,
    inherit_labels,
    replaced_on,
    successors,
)
from byheart.memory.stored import (
    UNDONE,
    Fields,
    StoredMemory,
    atomically,
    editable_fields,
    refuse_lost_update,
    refuse_team_notes,
)
from byheart.memory.write import SaveResult, remember
from byheart.search import UNARCHIVED, Filter

BATCH = 500


def archive(
    context: Context,
    ids: Collection[str],
    reason: str | None = None,
    *,
    only_if: Callable[[StoredMemory], bool] = lambda _: True,
) -> list[StoredMemory]:
    """Archive memories, and return them without the unknown and the already archived.

    `only_if` sees each memory as it is at the moment of writing, such as one pinned meanwhile.
    """
    change, now = f"archived: {reason}" if reason else "archived", context.now.astimezone(UTC)
    return change_each(
        context,
        ids,
        lambda old: not old.memory.archived_at and only_if(old),
        lambda old: old.changed(change, now, archived_at=now),
    )


def restore(context: Context, ids: Collection[str]) -> list[StoredMemory]:
    """Take memories out of the archive, and return those that were in it."""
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
    is_due: Callable[[StoredMemory], bool],
    change: Callable[[StoredMemory], StoredMemory],
) -> list[StoredMemory]:
    """Apply `change` to each of these memories that `is_due`, in batches. Returns them."""
    refuse_team_notes(ids)
    waiting, done = list(dict.fromkeys(ids)), []

    def write() -> list[StoredMemory]:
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


_SUPERSEDED_OTHERS = "superseded others"


def edit(
    context: Context,
    id: str,
    change: str = "edited",
    *,
    seen: Fields | None = None,
    derive: Callable[[Memory], Fields] | None = None,
    **fields: Any,
) -> StoredMemory:
    """Change a note's fields, keep the earlier values in its history, and anchor new text.

    `derive` gives the fields that depend on the note as it is when it is written, made safe.
    """
    given = sanitize(context, fields)

    def write() -> tuple[StoredMemory, Anchoring | None]:
        old, renewal = _require_writable(context, id), None
        safe = {**given, **(derive(old.memory) if derive else {})}
        restated = old.memory.model_copy(update=safe)
        refuse_lost_update(seen, editable_fields(old.memory), editable_fields(restated))
        if change == "confirmed" or restated.text != old.memory.text:
            renewal = renew_anchors(context, old, restated)
        renewed_anchors = {"anchors": renewal.drafts[0].memory.anchors} if renewal else {}
        new = old.changed(change, context.now.astimezone(UTC), **(safe | renewed_anchors))
        context.engine.store.write([new.record])
        kept = editable_fields(new.memory)["guards"]
        if ended := [guard for guard in editable_fields(restated)["guards"] if guard not in kept]:
            context.notice(f"Guards follow the note's text, so these are off: {', '.join(ended)}.")
        return new, renewal

    edited, renewal = atomically(context.engine, write)
    if renewal:
        renewal.finish_in_background(context, [edited])
        context.engine.embed_queue.wake([edited.space])
    if change in ("edited", "confirmed") and successors(context, edited.record):
        context.notice("It is superseded, so only its history changed. `history` shows by what.")
    return edited


def confirm(context: Context, id: str, beside: Sequence[str] = ()) -> StoredMemory:
    """Record that a note holds with the code as it is, and together with those `beside` it."""
    others = [context.require(other).id for other in beside if other != id]
    note = context.require(id).memory
    distinct_from = tuple(dict.fromkeys([*note.distinct_from, *others]))
    created_at = min(note.created_at, context.now.astimezone(UTC))  # a clock may have been ahead
    return edit(context, id, "confirmed", distinct_from=distinct_from, created_at=created_at)


def supersede(context: Context, ids: Sequence[str], by: str) -> StoredMemory:
    """Retire notes in favour of one that is saved already, which takes over their labels."""

    def write() -> StoredMemory:
        new = _require_writable(context, by)
        if by in ids:
            raise InvalidInput("A note cannot supersede itself. Name the other note in `by`.")
        if new.memory.archived_at or successors(context, new.record):
            raise InvalidInput(
                f"{by} is archived or superseded itself. Name a current note in `by`."
            )
        old = [note.memory for note in check_replaceable(context, ids, new)]
        retired = tuple(dict.fromkeys([*new.memory.supersedes, *ids]))
        fields = inherit_labels(old, new.memory) | {"supersedes": retired}
        changed = new.changed(_SUPERSEDED_OTHERS, context.now.astimezone(UTC), **fields)
        context.engine.store.write([changed.record])
        return changed

    return atomically(context.engine, write)


def merge(
    context: Context, ids: Sequence[str], content: str | None, seen: Fields | None = None
) -> SaveResult:
    """One new note in place of these. Without `content`, it has the text of each, oldest first."""
    notes = sorted(map(context.require, dict.fromkeys(ids)), key=lambda note: note.age_order)
    if len(notes) < 2:
        raise InvalidInput("A merge needs two notes or more. Name another in `ids`.")
    if content:  # `seen` has each note's text by its id
        texts = {note.id: note.memory.content for note in notes}
        refuse_lost_update(seen, texts, dict.fromkeys(texts, mask_value(context, content)))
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
    kept = given if content else tuple(anchor for note in notes for anchor in note.memory.anchors)
    new = as_successor(context, new.with_fields(anchors=tuple(dict.fromkeys(kept))))
    return remember(context, new)


def undo(context: Context, id: str, at: datetime | None = None) -> tuple[StoredMemory, str]:
    """Reverse the latest change to a note. Returns the note, and what was undone.

    With `at`, only if that change was made then.
    """

    def write() -> tuple[StoredMemory, str]:
        note = _require_writable(context, id)
        last = next(reversed(note.standing_changes()), None)
        later = successors(context, note.record)
        changed_at = last.until if last else note.memory.created_at
        replaced_at = replaced_on(later[-1], id) if later else None
        is_replaced = replaced_at is not None and (last is None or replaced_at >= changed_at)
        if at and at != (replaced_at if is_replaced else changed_at):
            raise InvalidInput(f"{id} has changed since, so nothing was undone. See `history`.")
        if is_replaced:
            _refuse_within_chain(context, note, later)
            context.engine.store.write([_without(context, successor, id) for successor in later])
            return note, "superseded"
        if last:
            new = _revert(context, note, last)
        elif note.memory.supersedes:
            new = _withdraw(context, note)
        else:
            raise InvalidInput(
                f"{id} has no change to undo. To remove it, use `archive` or `forget`."
            )
        context.engine.store.write([new.record])
        return new, last.change if last else _SUPERSEDED_OTHERS

    note, undone = atomically(context.engine, write)
    context.engine.embed_queue.wake([note.space])
    return note, undone


def _refuse_within_chain(context: Context, note: StoredMemory, later: Sequence[Record]) -> None:
    """Freeing a note whose replacement was replaced would leave two versions current."""
    latest = current_version(context, note)
    if latest and latest.id not in (note.id, *(successor.id for successor in later)):
        raise InvalidInput(
            f"{note.id} has changed since: its replacement was superseded too, so nothing was "
            f"undone. Go back step by step, starting with `undo` on {latest.id}."
        )


def _revert(context: Context, note: StoredMemory, change: Version) -> StoredMemory:
    earlier = Memory.model_validate(dict(note.memory) | change.fields)
    fields = {name: getattr(earlier, name) for name in change.fields}
    return note.changed(UNDONE, context.now.astimezone(UTC), **fields)


def _without(context: Context, successor: Record, id: str) -> Record:
    """The successor's next revision, which no longer supersedes `id`."""
    if successor.erased:
        tombstone = successor.read(Tombstone)
        others = tuple(other for other in tombstone.supersedes if other != id)
        return successor.tombstone(tombstone.model_copy(update={"supersedes": others}))
    note = StoredMemory.read(successor)
    was_written_for_it = note.superseding_since(id) == note.memory.created_at
    if was_written_for_it and not successors(context, successor):
        return _withdraw(context, note).record
    others = tuple(other for other in note.memory.supersedes if other != id)
    last = next(reversed(note.standing_changes()), None)
    if last and last.change == _SUPERSEDED_OTHERS and last.fields.get("supersedes") == [*others]:
        return _revert(context, note, last).record  # which gives back what it took over
    return note.changed("withdrawn", context.now.astimezone(UTC), supersedes=others).record


def _withdraw(context: Context, replacement: StoredMemory) -> StoredMemory:
    """What it replaced holds again, and it goes to the archive."""
    now = context.now.astimezone(UTC)
    return replacement.changed("withdrawn", now, supersedes=(), archived_at=now)


def _require_writable(context: Context, id: str) -> StoredMemory:
    note = context.require(id)
    context.check_writable(note.space)
    return note


_NO_SUMMARIES = UNARCHIVED.allowing(facets.ARCHIVED)
"""Consolidation writes their tags."""


class TagCounts(NamedTuple):
    """How many memories have each tag."""

    current: Counter[str]
    archived: Counter[str]
    superseded: Counter[str]
    """Without the archived ones."""
    total: Counter[str]


def tag_counts(context: Context, spaces: Sequence[str]) -> TagCounts:
    def among(filter: Filter) -> Counter[str]:
        indexes = (context.engine.indexes[space] for space in spaces)
        return sum((Counter(index.tags(filter)) for index in indexes), Counter())

    # Each tag that is found costs a read, and retired memories have few.
    totals = among(_NO_SUMMARIES)
    archived = among(UNARCHIVED.having(facets.ARCHIVED))
    superseded = among(replace(UNARCHIVED, superseded=True))
    return TagCounts(totals - archived - superseded, archived, superseded, totals)


def retag(context: Context, spaces: Sequence[str], tags: Sequence[str], into: str | None) -> int:
    """Put `into`, or nothing, in place of these tags. Returns how many memories changed.

    Each keeps its earlier tags in its history. If it is interrupted, doing it again finishes it.
    """
    new = () if into is None else sanitize(context, {"tags": [into]})["tags"]
    named = {tag for tag in map(str.strip, tags) if tag}
    if not named or (into is not None and not new):
        raise InvalidInput("A tag is empty. Give its name.")
    if SUMMARY_TAG in new:
        raise InvalidInput(f"The tag {SUMMARY_TAG} marks summaries. Choose another name.")
    if not (old := named - set(new)):
        return 0
    filter = _NO_SUMMARIES.having_any(map(facets.tag, old))
    found = {space: context.engine.indexes[space].select(filter) for space in spaces}
    for space in (space for space, memories in found.items() if memories):
        context.check_writable(space)
    ids, now = [id for memories in found.values() for id, _ in memories], context.now

    def has_one(note: StoredMemory) -> bool:
        return not old.isdisjoint(note.memory.tags)

    def retagged(note: StoredMemory) -> StoredMemory:
        tags = join_tags(*(new if tag in old else (tag,) for tag in note.memory.tags))
        return note.changed("retagged", now.astimezone(UTC), tags=tags)

    changed = 0
    for start in range(0, len(ids), BATCH):
        context.engine.gate.wait_until_idle()
        changed += len(change_each(context, ids[start : start + BATCH], has_one, retagged))
        for space in spaces:
            with suppress(IndexBehind):  # indexed now, and not during the next recall
                context.engine.indexes[space].unembedded_count()
    return changed
