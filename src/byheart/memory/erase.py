"""Erasure: a memory goes with its vectors, its place in the index and what quotes it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC
from itertools import islice

from pydantic import ValidationError

from byheart.domain import facets
from byheart.domain.kinds import ATTACHED_KINDS
from byheart.domain.records import (
    Body,
    Memory,
    Record,
    Tombstone,
    TombstoneFields,
    attached_id,
    episode_space,
    project_of,
    user_space,
)
from byheart.memory.context import Context
from byheart.memory.copies import known_copies
from byheart.memory.history import successors
from byheart.memory.stored import StoredMemory, atomically
from byheart.projects import Project
from byheart.projects.project import Retired
from byheart.search import Filter
from byheart.stores.merge import (
    episodes_quoting,
    every_record,
    holds_text_of,
    is_episode,
    memories_in,
    parts_of,
    survivors,
)

_FACETS_AT_ONCE = 500


def with_copies(context: Context, named: dict[str, StoredMemory]) -> dict[str, StoredMemory]:
    """All that forgetting these erases: themselves, their merged parts, and what quotes any."""
    doomed, parts = dict(named), list(named.values())
    while parts := [part for part in _parts(context, parts) if part.id not in doomed]:
        doomed |= {part.id: part for part in parts}
    records = [note.record for note in doomed.values()]
    episodes = {record.id: record for record in records if is_episode(record)}
    taken = {
        note.id: note
        for note in _citing(context, episodes.values())
        if not episodes.keys().isdisjoint(_first_cited(note))
    }
    # The other episodes that say what a taken note says were not named, and stay.
    derived = _made_from(context, [note.record for note in taken.values()])
    return doomed | taken | derived | quotations(context, records)


def quotations(context: Context, records: Collection[Record]) -> dict[str, StoredMemory]:
    """The episodes, summaries and merged notes that hold the text of these memories.

    What these were made of is not among them. Of a tombstone, only what cites it can be found.
    """
    notes = [record for record in records if not record.erased and not is_episode(record)]
    episodes = memories_in(context.engine.store, _episode_spaces(context, notes))
    found = list(episodes_quoting(notes, episodes))
    quoting = {record.id: StoredMemory.read(record) for record in found} | _made_from(
        context, [*records, *found]
    )
    for record in records:
        quoting.pop(record.id, None)
    return quoting


def _made_from(context: Context, records: Iterable[Record]) -> dict[str, StoredMemory]:
    found: dict[str, StoredMemory] = {}
    cited = {record.id: record for record in records}
    while citing := {
        note.id: note
        for note in _citing(context, cited.values())
        if note.id not in found
        if any(id in cited and holds_text_of(note.record, cited[id]) for id in note.memory.cites)
    }:
        found |= citing
        cited = {id: note.record for id, note in citing.items()}
    return found


def _parts(context: Context, notes: Iterable[StoredMemory]) -> Iterator[StoredMemory]:
    """The notes that were merged into these."""
    for note in notes:
        ids = parts_of(note.memory)
        for part in context.load(ids).values() if ids else ():
            # In another project, its writer may have had no right to erase.
            if project_of(note.space) in (None, project_of(part.space)):
                yield part


def _first_cited(note: StoredMemory) -> Collection[str]:
    """What it was taken from, without the episodes that only said it again."""
    for version in sorted(note.memory.history, key=lambda version: version.until):
        if version.change == "repeated" and isinstance(cites := version.fields.get("cites"), list):
            return cites
    return note.memory.cites


def _citing(context: Context, cited: Collection[Record]) -> Iterable[StoredMemory]:
    if not cited:
        return ()
    wanted, ids = [facets.cites(note.id) for note in cited], list[str]()
    owner, projects = context.caller.owner, _projects(context, cited)
    spaces = [user_space(owner), *projects, *(episode_space(owner, id) for id in projects)]
    for space in filter(context.access.may_see, spaces):
        for start in range(0, len(wanted), _FACETS_AT_ONCE):
            citing = Filter().having_any(wanted[start : start + _FACETS_AT_ONCE])
            ids += [id for id, _ in context.engine.indexes[space].select(citing)]
    return context.load(ids).values()


def _episode_spaces(context: Context, notes: Collection[Record]) -> list[str]:
    spaces = [episode_space(context.caller.owner, id) for id in _projects(context, notes)]
    if any(project_of(note.space) is None for note in notes):
        spaces += [space for space in context.every_space() if space.startswith("episodes:")]
    return list(filter(context.access.may_see, dict.fromkeys(spaces)))


def _projects(context: Context, records: Iterable[Record]) -> list[str]:
    """The records' projects and those merged into them, whose records may not have moved yet."""
    ids = {id for record in records if (id := project_of(record.space))}
    known = filter(None, map(context.engine.projects.get, ids))
    return sorted(ids.union(*((project.id, *project.former_ids) for project in known)))


ERASED_AT_ONCE = 1000


@dataclass(frozen=True, slots=True)
class Erasure:
    """What `forget` erased, and what it could not reach."""

    erased: list[str]
    not_found: list[str]
    copies: list[str]
    """Places beyond reach that may still hold the text."""
    quoting: list[str] = field(default_factory=list)
    """Other memories that were erased because they held the text."""
    retired: dict[str, str] = field(default_factory=dict)
    """The text, by id, of the notes that the erased ones had replaced, which stay as history."""


def forget(context: Context, ids: Collection[str]) -> Erasure:
    """Erase these memories, with every other that holds their text."""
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
    context: Context,
    doomed: Mapping[str, StoredMemory],
    going: Mapping[str, StoredMemory] | None = None,
) -> list[str]:
    """Erase exactly these, and return the store's copies beyond reach.

    `going` are memories that the caller is about to erase by other means.
    """
    everything = {**(going or {}), **doomed}
    tombstones = [
        note.record.tombstone(_tombstone_body(context, note, everything))
        for note in doomed.values()
    ]
    episodes = (note for note in doomed.values() if note.memory.form == "episode")
    if lessons := [episode for episode in episodes if {"slip", "fix"} & {*episode.memory.tags}]:
        context.services.work_eraser.remove_failures(lessons)
    copies = context.engine.store.erase(tombstones + _attached_tombstones(context, tombstones))
    for space in {stored.space for stored in doomed.values()}:
        context.engine.purge(space)
    return copies


def erase_attached(context: Context, memories: Collection[Record]) -> None:
    """The vectors, uses and links that outlive these erased memories."""
    ids = [attached_id(kind, memory.id) for memory in memories for kind in ATTACHED_KINDS]
    attached = context.engine.store.get(ids).values() if ids else ()
    if living := [record.tombstone() for record in attached if not record.erased]:
        context.engine.store.erase(living)


def is_readable(record: Record) -> bool:
    try:
        record.read(TombstoneFields if record.erased else Memory)
    except ValidationError:
        return False
    return True


def project_contents(context: Context, project: Project) -> Counter[str]:
    """How many records of each kind the project has. Memories count by their form."""
    return Counter(
        StoredMemory.read(record).memory.form if record.kind == "memory" else record.kind
        for record in _records_of(context, project.id)
        if not record.erased and record.kind not in ATTACHED_KINDS
        if _may_erase(context, record)
    )


def forget_project(context: Context, project: Project) -> list[str]:
    """Erase every record of the project, then its entry. Returns the copies beyond reach.

    What is a teammate's alone stays, with the entry, unless the caller is the operator.
    """
    engine = context.engine

    def erase() -> list[str]:
        if any(not _may_erase(context, record) for record in survivors(engine.store, project.id)):
            _erase_own_contents(context, project.id)
            context.notice(
                f"The project {project.name} stays listed, for what is private to others."
            )
            return _with_known(context, [])
        erase_contents(context, project.id)
        # Last, so that an interrupted deletion can be run again.
        entry = engine.store.get([project.id])[project.id]
        tombstone = entry.tombstone(Retired(captured_only=project.captured_only))
        return _with_known(context, engine.store.erase([tombstone]))

    return atomically(engine, erase)


def erase_contents(context: Context, project_id: str) -> None:
    _erase_records(context, project_id, _records_of(context, project_id))


def _may_erase(context: Context, record: Record) -> bool:
    access = context.access
    return context.caller.operator or (access.may_see(record.space) and access.may_read(record))


def _erase_own_contents(context: Context, project_id: str) -> None:
    """All but what is private to others, and the vectors, uses and links of that."""
    spared = {
        attached_id(kind, record.id)
        for record in _records_of(context, project_id)
        if not _may_erase(context, record)
        for kind in ATTACHED_KINDS
    }
    own = (record for record in _records_of(context, project_id) if _may_erase(context, record))
    _erase_records(context, project_id, (record for record in own if record.id not in spared))


def _erase_records(context: Context, project_id: str, records: Iterator[Record]) -> None:
    spaces = set[str]()
    while page := list(islice(records, ERASED_AT_ONCE)):
        spaces.update(record.space for record in page)
        if living := [record.tombstone() for record in page if not record.erased]:
            context.engine.store.erase(living)
    for space in spaces:
        context.engine.purge(space)
    context.services.journal.erase_project_texts(project_id)


def _records_of(context: Context, project_id: str) -> Iterator[Record]:
    """Reads the whole store, since nothing else tells who has episodes in the project."""
    records = every_record(context.engine.store)
    return (record for record in records if project_of(record.space) == project_id)


def _blank_unreadable(context: Context, ids: Collection[str]) -> None:
    """A damaged memory stops every read of its space. Made readable, it is erased as any other."""
    now = context.now.astimezone(UTC)
    blank, blanked = Memory(content="", created_at=now, updated_at=now), []
    for record in context.engine.store.get(ids).values():
        if (
            record.kind == "memory"
            and context.access.may_see(record.space)
            and not is_readable(record)
        ):
            context.check_writable(record.space)
            blanked.append(replace(record, body="{}", lineage="", erased=False).revised(blank))
    if blanked:
        context.engine.store.write(blanked)


def _with_known(context: Context, copies: list[str]) -> list[str]:
    known = known_copies(context.engine.settings.home) if context.caller.folder else []
    return context.redact_locations([*copies, *known])


def _retired_by(
    context: Context, named: Mapping[str, StoredMemory], doomed: Collection[str]
) -> dict[str, str]:
    """The text, by id, of the notes that these replaced, and that those replaced in turn."""
    retired, seen = {}, set(named)
    records = [note.record for note in named.values()]
    while ids := sorted(
        {id for record in records for id in record.read(TombstoneFields).supersedes} - seen
    ):
        seen.update(ids)
        found = context.engine.store.get(ids).values()
        records = [
            record
            for record in found
            if record.kind == "memory" and context.access.may_see(record.space)
        ]
        for record in records:
            if not record.erased and record.id not in doomed:
                retired[record.id] = StoredMemory.read(record).memory.text
    return retired


def _tombstone_body(
    context: Context, stored: StoredMemory, doomed: Mapping[str, StoredMemory]
) -> Tombstone:
    memory = stored.memory
    # When a merged note goes because one of its parts does, the other parts hold again.
    freed = {id for id in parts_of(memory) if id not in doomed}
    if freed and _stays_replaced(context, stored, doomed):
        freed = set()
    retired = tuple(id for id in memory.supersedes if id not in freed)
    since = {id: stored.superseding_since(id) for id in retired}
    return Tombstone(supersedes=retired, source=memory.source, replaced=since)


def _stays_replaced(
    context: Context, note: StoredMemory, doomed: Mapping[str, StoredMemory]
) -> bool:
    """Whether anything took its place but merges that are erased with it."""
    waiting, seen = [note.record], {note.id}
    while waiting:
        for later in successors(context, record := waiting.pop()):
            # Teammates never get it, so for them nothing would replace the parts.
            if context.engine.privacy.withheld([later]):
                continue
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
        if kind != "turn" or is_episode(memory)
    }
    existing, tombstones = context.engine.store.get(attached), []
    for id, (kind, memory) in attached.items():
        if record := existing.get(id):
            tombstones.append(record.tombstone())
        else:  # so that a vector or link that is being made just now cannot land afterwards
            blank = Record.create(id, kind, memory.space, memory.owner, Body())
            tombstones.append(replace(blank, erased=True))
    return tombstones
