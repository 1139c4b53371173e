"""The one way to apply records that arrive: by sync, import, migrate, a mirror or a store's client.

An arriving erasure removes what it names and what quotes that, and nothing else. So a deleted
project stays for as long as it holds something that its deleter never saw.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from functools import partial

from byheart.domain.records import REGISTRY, Record, episode_space, project_of
from byheart.errors import IndexBehind
from byheart.memory.context import Context
from byheart.memory.copies import known_copies
from byheart.memory.erase import (
    erase_attached,
    erase_contents,
    erase_memories,
    is_readable,
    quotations,
)
from byheart.memory.history import break_rings
from byheart.memory.stored import StoredMemory, atomically
from byheart.projects import Project
from byheart.projects.names import fold_name
from byheart.projects.project import Retired
from byheart.sessions.project_merge import merge_projects, move_contents
from byheart.stores import RecordSource, Store
from byheart.stores.merge import (
    Change,
    cited_by,
    episodes_quoting,
    every_record,
    holds_text_of,
    is_deletion,
    is_episode,
    memories_in,
    merge_into,
    quoting_erased,
    revive,
    survivors,
)
from byheart.work.board import renumber


def merge_same_remote(context: Context, before: Collection[str]) -> None:
    """Merge new projects with known ones of the same git remote. The same name gets a notice."""
    projects = context.engine.projects
    context.engine.privacy.mark_saved_projects()
    known = [project for project in projects.all() if context.access.may_see(project.id)]
    if not (arrived := [project for project in known if project.id not in before]):
        return
    confined = context.engine.privacy.confined_projects()
    own = [project for project in known if project.id in before and project.id not in confined]
    for new in arrived:
        same = next((old for old in own if old.remotes == new.remotes != set()), None)
        if same and (current := projects.get(same.id)) and current.id != new.id:
            # By id, so that two machines that do this at once do the same.
            target, source = sorted((current, new), key=lambda project: project.id)
            merge_projects(context, source, target)
            continue
        for old in own:
            if fold_name(old.name) == fold_name(new.name) and not (old.remotes and new.remotes):
                context.notice(
                    f"Two projects are now called {new.name}. If they are one, run "
                    f"`byheart project merge {new.id} {old.id}`."
                )


def follow_merges(
    context: Context, before: Mapping[str, Project], changed: Collection[str]
) -> None:
    """Move what a merged project still holds into the project that it was merged into."""
    store = context.engine.store
    entries = {record.id: record for record in every_record(store, space=REGISTRY)}
    for id in sorted(entries):
        if not entries[id].erased or not context.access.may_see(id):
            continue
        chain = _merge_chain(id, entries)
        if chain[-1] in chain[:-1] and id in before:
            # Each machine merged its project into the other's, so one must stay.
            entries[id] = revive([entries[id]], before[id])
            store.write([entries[id]])
    for id in sorted(entries):
        if not _merged_into(entries[id]) or not context.access.may_see(id):
            continue
        last = entries.get(_merge_chain(id, entries)[-1])
        spaces = (id, episode_space(context.caller.owner, id))
        is_due = not set(spaces).isdisjoint(changed) or any(
            not record.erased for space in spaces for record in every_record(store, space=space)
        )
        # A target that has not arrived yet is waited for.
        if is_due and last and not last.erased and context.access.may_see(last.id):
            move_contents(context, id, last.id)


def deleted_projects(store: RecordSource, deleting: Collection[str] = ()) -> set[str]:
    """The projects that were or are being deleted, and those merged into them."""
    entries = {record.id: record for record in every_record(store, space=REGISTRY)}
    ended = {*deleting, *(id for id, entry in entries.items() if is_deletion(entry))}
    return ended | {id for id in entries if _merge_chain(id, entries)[-1] in ended}


def placeholder_project(context: Context, id: str) -> Project:
    """An entry for a deleted project that still holds something, when its own is lost."""
    return Project(id=id, name=f"recovered-{id[2:]}", created_at=context.now.astimezone(UTC))


def _merge_chain(id: str, entries: Mapping[str, Record]) -> list[str]:
    """The project, and those that it was merged into in turn. A cycle ends with a repeat."""
    ids = [id]
    while ids[-1] not in ids[:-1] and (entry := entries.get(ids[-1])):
        if not (target := _merged_into(entry)):
            break
        ids.append(target)
    return ids


def _merged_into(entry: Record) -> str | None:
    return entry.read(Retired).merged_into if entry.erased else None


IDS_NAMED = 20


class Arrival:
    """Merges arriving records into the store. Call `apply` with each batch, then `finish`.

    Every step can be done again, so a run that was cut short is finished by the next.
    """

    def __init__(self, context: Context, *, dry_run: bool = False) -> None:
        self._context, self._engine, self._dry_run = context, context.engine, dry_run
        self._before = {project.id: project for project in self._engine.projects.all()}
        self._projects = dict(self._before)
        """Each as it was last seen alive, here or among what arrived."""
        self._spaces: set[str] = set()
        self._erased: dict[str, Record] = {}
        self._unwritten: dict[str, Record] = {}
        """What a dry run would have written, as far as it bears on an erasure."""
        self._deleted = deleted_projects(self._engine.store) if dry_run else set()
        self._outdated: list[Record] = []
        """Memories that arrived alive and are erased here. Their episodes may arrive too."""
        self._episodes: dict[str, str] = {}
        """The space of each episode that arrived, by id."""
        self._citing: dict[str, Record] = {}
        """The arrived memories that cite others, whose tombstones may yet follow."""
        self._superseding: set[str] = set()
        self.quoting: list[str] = []
        """The memories that no tombstone named, and that were erased for the text they held."""
        self.deletions: dict[str, Record] = {}
        """Projects' tombstones, which wait for `finish`: only then is it known what is left."""

    def apply(self, records: Sequence[Record], store: Store | None = None) -> list[Change]:
        """Merge them into the engine's store, or this one. Returns what they changed."""
        store = store or self._engine.store
        for record in records:
            if is_deletion(record) and record.id in self._before:
                self.deletions[record.id] = record
            elif record.kind == "project" and not record.erased:
                self._projects[record.id] = record.read(Project)
        records = [
            record
            for record in records
            if not (record.erased and self.deletions.get(record.id) is record)
        ]

        def merge() -> list[Change]:
            # Quotations first: they are found by the text that the tombstones take away.
            planned, _ = merge_into(
                store, [record for record in records if record.erased], dry_run=True
            )
            self._erase_quotations(planned)
            self._keep_confined_projects(records)
            changes, copies = merge_into(store, records, dry_run=self._dry_run)
            if not self._dry_run and any(change.erases for change in changes):
                self._report_copies(copies)
            return changes

        changes = atomically(self._engine, merge)
        if self._dry_run:  # what it would have erased by now, it does not erase or change again
            changes = [change for change in changes if change.new.id not in self._erased]
        living = {
            record.id: record for record in records if record.kind == "memory" and not record.erased
        }
        unchanged = living.keys() - {change.new.id for change in changes}
        self._outdated += [
            living[id] for id, record in store.get(unchanged).items() if record.erased
        ]
        self._record_changes(changes)
        return changes

    def follow(self, changes: Sequence[Change]) -> None:
        """In place of `apply`, for changes that have been written as they came."""
        for change in changes:
            if change.old and change.old.kind == "project" and not change.old.erased:
                self._projects[change.old.id] = change.old.read(Project)
        atomically(self._engine, partial(self._erase_quotations, changes))
        self._record_changes(changes)

    def erase_quotations_of(self, ids: Collection[str]) -> None:
        """Of memories whose tombstones are stored already."""
        tombstones = [record for record in self._engine.store.get(ids).values() if record.erased]
        atomically(self._engine, lambda: self._erase(quotations(self._context, tombstones)))

    def finish(self, changed: Iterable[str] = ()) -> None:
        """`changed` names spaces that changed by another way than `apply`."""
        self._spaces.update(changed)
        self.finish_erasures()
        if self._dry_run:
            return
        context, engine = self._context, self._engine
        merge_same_remote(context, self._before)
        follow_merges(context, self._before, self._spaces)
        break_rings(context, self._superseding)
        for project in engine.projects.all():
            renumber(context, project.id)
        spaces = [space for space in context.every_space() if space in self._spaces]
        for space in spaces:
            with suppress(IndexBehind):  # it goes on in the background
                engine.indexes[space].unembedded_count()  # now, and not during the next recall
        engine.embed_queue.wake(spaces)

    def finish_erasures(self) -> None:
        """Erase the quotations that arrived late, and delete the projects that are left empty."""
        atomically(self._engine, self._erase_late_quotations)
        if self.quoting:
            hidden = len(self.quoting) - IDS_NAMED
            ids = ", ".join(self.quoting[:IDS_NAMED]) + f" and {hidden:,} more" * (hidden > 0)
            done = "Would also be erased" if self._dry_run else "Also erased"
            self._context.notice(f"{done}, since they held text that was forgotten: {ids}.")
        touched = {*self.deletions, *map(project_of, self._spaces)}
        deleted = deleted_projects(self._engine.store, self.deletions)
        for id in filter(self._context.access.may_see, sorted(deleted & touched)):
            atomically(self._engine, partial(self._delete_or_keep, id))

    def _erase_quotations(self, changes: Sequence[Change]) -> None:
        named = [
            change.old
            for change in changes
            if change.erases and change.old and change.old.kind == "memory"
        ]
        if named := [record for record in named if self._context.access.may_see(record.space)]:
            readable = list(filter(is_readable, named))
            self._erase(quotations(self._context, readable), beside=readable)

    def _erase_late_quotations(self) -> None:
        """A summary or a merged note may arrive after, or before, the tombstone of its source."""
        stored = memories_in(self._engine.store, sorted(set(self._episodes.values())))
        episodes = self._unwritten.values() if self._dry_run else stored
        arrived = (record for record in episodes if record.id in self._episodes)
        self._erase(
            {
                record.id: StoredMemory.read(record)
                for record in episodes_quoting(self._outdated, arrived)
                if self._context.access.may_see(record.space)
            }
        )
        late = {
            record.id for record, _ in quoting_erased(self._engine.store, self._citing.values())
        }
        while True:
            if self._dry_run:
                late |= set(filter(self._quotes_erased, self._citing))
                to_erase = {
                    id: StoredMemory.read(self._citing[id]) for id in late - self._erased.keys()
                }
            else:
                to_erase = self._context.load(sorted(late - self._erased.keys()))
            if not to_erase:
                return
            self._erase(
                to_erase
                | quotations(self._context, [record.record for record in to_erase.values()])
            )

    def _quotes_erased(self, id: str) -> bool:
        record, erased = self._citing[id], self._erased
        return any(
            cited in erased and holds_text_of(record, erased[cited]) for cited in cited_by(record)
        )

    def _erase(self, to_erase: dict[str, StoredMemory], beside: Sequence[Record] = ()) -> None:
        to_erase = {id: record for id, record in to_erase.items() if id not in self._erased}
        if to_erase and not self._dry_run:
            going = {record.id: StoredMemory.read(record) for record in beside}
            self._report_copies(erase_memories(self._context, to_erase, going))
        self.quoting += to_erase
        self._erased |= {id: record.record.tombstone() for id, record in to_erase.items()}

    def _record_changes(self, changes: Sequence[Change]) -> None:
        left = set()
        for change in changes:
            old, new = change.old, change.new
            self._spaces.update(record.space for record in (old, new) if record)
            if new.kind == "project" and new.erased:
                self._spaces.add(new.id)
            if new.erased and (self._dry_run or change.erases):
                self._erased[new.id] = new
            elif self._dry_run and self._bears_on_erasure(new):
                self._unwritten[new.id] = new
            if new.kind == "memory" and is_episode(new) and not new.erased:
                self._episodes[new.id] = new.space
            if change.may_close_ring:
                self._superseding.add(new.id)
            if cited_by(new):
                self._citing[new.id] = new
            if old and old.kind == "memory" and (change.erases or change.moves):
                left.add(old.space)
        if self._dry_run:
            return
        for space in {change.new.space for change in changes if change.erases_work}:
            self._context.services.journal.erase_work_texts(space)
        erased = [change.new for change in changes if change.erases and change.new.kind == "memory"]
        atomically(self._engine, partial(erase_attached, self._context, erased))
        for space in left:  # an index reads new records by itself, but keeps the words of old ones
            self._engine.purge(space)

    def _bears_on_erasure(self, record: Record) -> bool:
        if record.kind == "project" or (is_episode(record) and self._outdated):
            return True
        return (id := project_of(record.space)) in self._deleted or id in self.deletions

    def _keep_confined_projects(self, records: Sequence[Record]) -> None:
        """Before the records are written: a tombstone has no folders, so it confines nothing."""
        store, privacy = self._engine.store, self._engine.privacy
        if self._dry_run or not (self._engine.mirror and privacy.policies.restricts_anything):
            return
        ids = self._projects.keys() & {project_of(record.space) or "" for record in records}
        for entry in filter(is_deletion, store.get(ids).values()):
            project = self._projects[entry.id]
            if entry.id in privacy.confined_projects([entry.id], [project]):
                planned, _ = merge_into(store, records, dry_run=True)
                if left := survivors(store, entry.id, [change.new for change in planned]):
                    merge_into(store, [revive([entry], project)])
                    tell_of_survivors(self._context, project, left)

    def _delete_or_keep(self, id: str) -> None:
        store = self._engine.store
        entries = (store.get([id]).get(id), self._unwritten.get(id), self.deletions.get(id))
        versions = [record for record in entries if record]
        changes, _ = merge_into(store, versions, dry_run=True)
        if not versions or not (changes[0].new if changes else versions[0]).erased:
            return  # the deletion is one that this project has outlived already
        unwritten = [*self._unwritten.values(), *self._erased.values()] if self._dry_run else []
        if left := survivors(store, id, unwritten):
            project = self._projects.get(id) or placeholder_project(self._context, id)
            if not self._dry_run:
                merge_into(store, [revive(versions, project)])
            tell_of_survivors(self._context, project, left)
        elif not self._dry_run:
            erase_contents(self._context, id)
            if changes:
                self._report_copies(merge_into(store, versions)[1])
        if changes and not left and id in self._projects:
            name = self._projects[id].name
            self._context.notice(
                f"The project {name} would be erased, as it was deleted elsewhere."
                if self._dry_run
                else f"The project {name} was erased, as it was deleted elsewhere."
            )

    def _report_copies(self, copies: Sequence[str]) -> None:
        known = known_copies(self._engine.settings.home)
        if places := self._context.redact_locations([*copies, *known]):
            self._context.notice(f"What was erased may remain in: {'; '.join(places)}.")


def tell_of_survivors(context: Context, project: Project, records: Iterable[Record]) -> None:
    """Counts only what the caller may see, and says nothing if that is nothing."""
    counts = Counter(
        StoredMemory.read(record).memory.form if record.kind == "memory" else record.kind
        for record in records
        if context.access.may_read(record)
    )
    if held := ", ".join(f"{kind} {count:,}" for kind, count in sorted(counts.items())):
        context.notice(
            f"The project {project.name} was deleted, but it stays, with what its deleter never "
            f"saw: {held}. To erase that too, run "
            f"`byheart forget --project-data --project {project.id}`."
        )
