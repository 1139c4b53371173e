"""Merging records from elsewhere into a store."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from byheart.kinds import kind_named
from byheart.merge.versions import reconcile
from byheart.records import Record, derived_id

if TYPE_CHECKING:
    from byheart.stores import Source, Store


@dataclass(frozen=True, slots=True)
class Change:
    old: Record | None
    new: Record

    @property
    def erases(self) -> bool:
        return self.new.erased and self.old is not None and not self.old.erased

    @property
    def moves(self) -> bool:
        return self.old is not None and self.old.space != self.new.space

    @property
    def may_close_ring(self) -> bool:
        """Whether it is a note that was made to supersede others after it had been saved."""
        new = self.new
        return new.kind == "memory" and not new.erased and '"superseded others"' in new.body


def absorb(
    store: "Store", records: Sequence[Record], *, dry_run: bool = False
) -> tuple[list[Change], list[str]]:
    """What these records changed, and the places that may still hold a copy of what they erased.

    Absorbing them again changes nothing, so after a Conflict just call it again.
    """
    stored: dict[str, Record] = {}
    held: dict[str, Record] = {}
    waiting = list(records)
    while waiting:
        stored |= store.get({record.id for record in waiting} - stored.keys())
        displaced = []
        for record in waiting:
            current = held.get(record.id) or stored.get(record.id)
            if current and _are_namesakes(current, record):
                held[record.id], other = sorted((current, record), key=lambda r: r.ancestry.root)
                displaced += [] if is_displaced(other) else [replace(other, id=_own_id(other))]
            else:
                held[record.id] = reconcile(current, record) if current else record
        waiting = displaced
    changes = [
        Change(old, replace(new, parent=old.revision if old else None))
        for id, new in held.items()
        if (old := stored.get(id)) is None or old.revision != new.revision
    ]
    # A store without transactions must keep the displaced before their place is taken.
    changes.sort(
        key=lambda change: change.old is not None and _are_namesakes(change.old, change.new)
    )
    if dry_run or not changes:
        return changes, []
    if any(change.erases for change in changes):
        return changes, store.erase([change.new for change in changes])
    store.write([change.new for change in changes])
    return changes, []


def giving_way(new: Record) -> Record:
    """A new numbered record, such that a namesake all but surely keeps the number."""
    return replace(new, revision=f"ffff{new.revision[4:]}")


def is_displaced(record: Record) -> bool:
    """Whether it has the id that a numbered record gets when it yields to a namesake."""
    return record.id == _own_id(record)


def every_record(
    source: "Source",
    cursor: str | None = None,
    space: str | None = None,
    kinds: Sequence[str] | None = None,
) -> Iterator[Record]:
    """All that changed after the cursor, tombstones too, in one space or in all."""
    while True:
        changes = source.changes(space, kinds, cursor)
        yield from changes.records
        if not changes.more:
            return
        cursor = changes.cursor


def _own_id(record: Record) -> str:
    return derived_id(record.kind, record.ancestry.root)


def _are_namesakes(one: Record, other: Record) -> bool:
    return kind_named(one.kind).numbered and one.ancestry.root != other.ancestry.root
