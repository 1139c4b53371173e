"""Merges records into a store, and finds the quotations that an erasure reaches."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

from byheart.domain.kinds import WRITTEN_BY_PEOPLE, kind_named
from byheart.domain.merge import conflicts_of, reconcile
from byheart.domain.records import Body, Memory, Record, derived_id, project_of

if TYPE_CHECKING:
    from byheart.stores import RecordSource, Store


@dataclass(frozen=True, slots=True)
class Change:
    old: Record | None
    new: Record

    @property
    def erases(self) -> bool:
        return self.new.erased and self.old is not None and not self.old.erased

    @property
    def erases_work(self) -> bool:
        """Whether it erases an issue or a task."""
        return self.erases and kind_named(self.new.kind).numbered

    @property
    def moves(self) -> bool:
        return self.old is not None and self.old.space != self.new.space

    @property
    def may_close_ring(self) -> bool:
        """Whether it is a note that was made to supersede others after it had been saved."""
        new = self.new
        return new.kind == "memory" and not new.erased and '"superseded others"' in new.body


def merge_into(
    store: "Store", records: Sequence[Record], *, dry_run: bool = False
) -> tuple[list[Change], list[str]]:
    """Merge records. Returns the changes, and the places that may still hold erased text.

    Merging them again changes nothing, so after a Conflict just call it again.
    """
    stored: dict[str, Record] = {}
    merged: dict[str, Record] = {}
    waiting = list(records)
    while waiting:
        stored |= store.get({record.id for record in waiting} - stored.keys())
        displaced = []
        for record in waiting:
            current = merged.get(record.id) or stored.get(record.id)
            if current and _share_a_number(current, record):
                merged[record.id], other = sorted((current, record), key=lambda r: r.ancestry.root)
                displaced += [] if is_displaced(other) else [replace(other, id=_own_id(other))]
            else:
                merged[record.id] = reconcile(current, record) if current else record
        waiting = displaced
    changes = [
        Change(old, replace(new, parent=old.revision if old else None))
        for id, new in merged.items()
        if (old := stored.get(id)) is None or old.revision != new.revision
    ]
    # A store without transactions must write the displaced record before its id is taken.
    changes.sort(
        key=lambda change: change.old is not None and _share_a_number(change.old, change.new)
    )
    if dry_run or not changes:
        return changes, []
    if any(change.erases for change in changes):
        return changes, store.erase([change.new for change in changes])
    store.write([change.new for change in changes])
    return changes, []


def giving_way(new: Record) -> Record:
    """The new numbered record, marked to lose its number if another record has taken it too."""
    return replace(new, revision=f"ffff{new.revision[4:]}")


def is_displaced(record: Record) -> bool:
    """Whether it lost its number to another record, and so has an id of its own."""
    return record.id == _own_id(record)


def every_record(
    source: "RecordSource",
    cursor: str | None = None,
    space: str | None = None,
    kinds: Sequence[str] | None = None,
) -> Iterator[Record]:
    """The records that changed after the cursor, tombstones too, in one space or in all."""
    while True:
        changes = source.changes(space, kinds, cursor)
        yield from changes.records
        if not changes.more:
            return
        cursor = changes.cursor


def _own_id(record: Record) -> str:
    return derived_id(record.kind, record.ancestry.root)


def _share_a_number(one: Record, other: Record) -> bool:
    return kind_named(one.kind).numbered and one.ancestry.root != other.ancestry.root


SHORTEST_QUOTATION = 12
"""A shorter text stands in many episodes by chance."""
_FEW_WORDINGS = 200
"""Up to here, looking for each in turn is quicker than one pass that looks for all."""


def is_episode(record: Record) -> bool:
    return record.space.startswith("episodes:")


def is_deletion(record: Record) -> bool:
    """Whether it is the tombstone of a project that was deleted, and not merged into another."""
    return (
        record.kind == "project"
        and record.erased
        and not json.loads(record.body).get("merged_into")
    )


def parts_of(memory: Memory) -> list[str]:
    """The notes that were merged into it."""
    retired = set(memory.supersedes)
    return [id for id in memory.cites if id in retired]


def cited_by(record: Record) -> tuple[str, ...]:
    if record.kind != "memory" or record.erased or '"cites"' not in record.body:
        return ()
    return record.read(Memory).cites


def holds_text_of(citing: Record, cited: Record) -> bool:
    """A summary or a merged note holds all that it cites. A note holds only part of its episode."""
    return not is_episode(cited) or citing.read(Memory).form == "summary"


def quoting_erased(
    source: "RecordSource", records: Iterable[Record]
) -> list[tuple[Record, Record]]:
    """The records that hold the text of an erased memory, each with that memory's tombstone."""
    citations = [(record, id) for record in records for id in cited_by(record)]
    cited = source.get({id for _, id in citations}) if citations else {}
    return [
        (record, cited[id])
        for record, id in citations
        if id in cited and cited[id].erased and holds_text_of(record, cited[id])
    ]


def episodes_quoting(memories: Iterable[Record], episodes: Iterable[Record]) -> Iterator[Record]:
    """The episodes that these notes were taken from, or that repeat their words.

    An agent's note does not name the turn that asked for it, so every episode is read.
    """
    cited: dict[str | None, set[str]] = defaultdict(set)
    wordings: dict[str | None, set[str]] = defaultdict(set)
    for record in memories:
        if (memory := record.read(Memory)).form == "note":
            cited[project_of(record.space)].update(memory.cites)
            wordings[project_of(record.space)].update(_wordings(record, memory))
    finders = {project: _finder(texts) for project, texts in wordings.items()}
    for record in episodes if finders else ():
        if not record.erased and (scopes := finders.keys() & {None, project_of(record.space)}):
            text = _normalise(record.read(Memory).text)
            if any(record.id in cited[scope] or finders[scope](text) for scope in scopes):
                yield record


def memories_in(source: "RecordSource", spaces: Iterable[str]) -> Iterator[Record]:
    for space in spaces:
        yield from every_record(source, space=space, kinds=("memory",))


def survivors(
    source: "RecordSource", project_id: str, unwritten: Iterable[Record] = ()
) -> list[Record]:
    """The live records that people wrote in a project, once `unwritten` is stored too."""
    newer = {record.id: record for record in unwritten}
    stored = (
        record for record in every_record(source, kinds=WRITTEN_BY_PEOPLE) if record.id not in newer
    )
    records = {
        record.id: record
        for record in chain(stored, newer.values())
        if record.kind in WRITTEN_BY_PEOPLE and project_of(record.space) == project_id
    }
    gone = {id for id, record in records.items() if record.erased}
    citations = [
        (record, id) for record in records.values() for id in cited_by(record) if id in records
    ]
    quotes = [(record.id, id) for record, id in citations if holds_text_of(record, records[id])]
    while more := {quoting for quoting, quoted in quotes if quoted in gone} - gone:
        gone |= more
    return [record for id, record in records.items() if id not in gone]


def revive(versions: Sequence[Record], body: Body) -> Record:
    """A live version that descends from all of these, including the tombstone among them."""
    last = versions[0]
    for version in versions[1:]:
        last = replace(
            reconcile(last, version), lineage=last.ancestry.joined(version.ancestry).text()
        )
    return replace(last.revised(body), erased=False)


def _wordings(record: Record, note: Memory) -> set[str]:
    earlier = (version.fields.get("content", "") for version in note.history)
    texts = (note.content, *earlier, *conflicts_of(record).get("content", ()))
    plain = {_normalise(str(text)).rstrip(".!") for text in texts}
    return {text for text in plain if len(text) >= SHORTEST_QUOTATION}


def _finder(wordings: set[str]) -> Callable[[str], bool]:
    """Tells whether a text holds any of them, in a time that does not grow with their number."""
    lengths: dict[str, set[int]] = defaultdict(set)
    for wording in wordings:
        lengths[wording[:SHORTEST_QUOTATION]].add(len(wording))

    def holds_any(text: str) -> bool:
        if len(wordings) <= _FEW_WORDINGS:
            return any(wording in text for wording in wordings)
        return any(
            text[start : start + length] in wordings
            for start in range(len(text))
            for length in lengths.get(text[start : start + SHORTEST_QUOTATION], ())
        )

    return holds_any


def _normalise(text: str) -> str:
    return " ".join(text.casefold().split())
