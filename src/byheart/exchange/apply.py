"""The one way to apply records that arrive: by sync, import, migrate, a mirror or a store's client.

An arriving erasure removes what it names and what quotes that, and nothing else. So a deleted
project stays for as long as it holds something that its deleter never saw.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial

from byheart.errors import IndexBehind
from byheart.exchange import joining
from byheart.memory.context import Context
from byheart.memory.copies import known_copies
from byheart.memory.forgetting import erase_attached, erase_contents, erase_memories, is_readable
from byheart.memory.quoting import quotations
from byheart.memory.stored import Stored
from byheart.memory.succession import break_rings
from byheart.memory.transactions import atomically
from byheart.merge import Change, absorb
from byheart.merge.erasures import (
    cited_by,
    episodes_quoting,
    holds_text_of,
    is_deletion,
    is_episode,
    memories_in,
    quoting_erased,
    revived,
    survivors,
)
from byheart.projects import Project
from byheart.records import Record, project_of
from byheart.stores import Store
from byheart.work.numbering import renumber

IDS_NAMED = 20


class Arrival:
    """Call `apply` with each batch of records, then `finish`.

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
        self._deleted = joining.deleted_projects(self._engine.store) if dry_run else set()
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
        records = [one for one in records if not (one.erased and self.deletions.get(one.id) is one)]

        def merge() -> list[Change]:
            # Quotations first: they are found by the text that the tombstones take away.
            planned, _ = absorb(store, [one for one in records if one.erased], dry_run=True)
            self._erase_quotations(planned)
            self._keep_confined_projects(records)
            changes, copies = absorb(store, records, dry_run=self._dry_run)
            if not self._dry_run and any(change.erases for change in changes):
                self._name_copies(copies)
            return changes

        changes = atomically(self._engine, merge)
        if self._dry_run:  # what it would have erased by now, it does not erase or change again
            changes = [one for one in changes if one.new.id not in self._erased]
        living = {one.id: one for one in records if one.kind == "memory" and not one.erased}
        unchanged = living.keys() - {change.new.id for change in changes}
        self._outdated += [living[id] for id, one in store.get(unchanged).items() if one.erased]
        self._note(changes)
        return changes

    def follow(self, changes: Sequence[Change]) -> None:
        """In place of `apply`, for changes that have been written as they came."""
        for change in changes:
            if change.old and change.old.kind == "project" and not change.old.erased:
                self._projects[change.old.id] = change.old.read(Project)
        atomically(self._engine, partial(self._erase_quotations, changes))
        self._note(changes)

    def erase_quotations_of(self, ids: Collection[str]) -> None:
        """Of memories whose tombstones are stored already."""
        tombstones = [one for one in self._engine.store.get(ids).values() if one.erased]
        atomically(self._engine, lambda: self._erase(quotations(self._context, tombstones)))

    def finish(self, changed: Iterable[str] = ()) -> None:
        """`changed` names spaces that changed by another way than `apply`."""
        self._spaces.update(changed)
        self.finish_erasures()
        if self._dry_run:
            return
        context, engine = self._context, self._engine
        joining.join_twins(context, self._before)
        joining.follow_merges(context, self._before, self._spaces)
        break_rings(context, self._superseding)
        for project in engine.projects.all():
            renumber(engine, project.id)
        spaces = [space for space in context.every_space() if space in self._spaces]
        for space in spaces:
            with suppress(IndexBehind):  # it goes on in the background
                engine.indexes[space].unembedded_count()  # now, and not during the next recall
        engine.backlog.wake(spaces)

    def finish_erasures(self) -> None:
        """Erase the quotations that arrived late, and delete the projects that are left empty."""
        atomically(self._engine, self._erase_late_quotations)
        if self.quoting:
            hidden = len(self.quoting) - IDS_NAMED
            ids = ", ".join(self.quoting[:IDS_NAMED]) + f" and {hidden:,} more" * (hidden > 0)
            done = "Would also be erased" if self._dry_run else "Also erased"
            self._context.notice(f"{done}, since they held text that was forgotten: {ids}.")
        touched = {*self.deletions, *map(project_of, self._spaces)}
        deleted = joining.deleted_projects(self._engine.store, self.deletions)
        for id in filter(self._context.may_see, sorted(deleted & touched)):
            atomically(self._engine, partial(self._delete_or_keep, id))

    def _erase_quotations(self, changes: Sequence[Change]) -> None:
        named = [one.old for one in changes if one.erases and one.old and one.old.kind == "memory"]
        if named := [one for one in named if self._context.may_see(one.space)]:
            readable = list(filter(is_readable, named))
            self._erase(quotations(self._context, readable), beside=readable)

    def _erase_late_quotations(self) -> None:
        """A summary or a merged note may arrive after, or before, the tombstone of its source."""
        stored = memories_in(self._engine.store, sorted(set(self._episodes.values())))
        episodes = self._unwritten.values() if self._dry_run else stored
        arrived = (one for one in episodes if one.id in self._episodes)
        self._erase(
            {
                one.id: Stored.read(one)
                for one in episodes_quoting(self._outdated, arrived)
                if self._context.may_see(one.space)
            }
        )
        late = {one.id for one, _ in quoting_erased(self._engine.store, self._citing.values())}
        while True:
            if self._dry_run:
                late |= set(filter(self._quotes_erased, self._citing))
                doomed = {id: Stored.read(self._citing[id]) for id in late - self._erased.keys()}
            else:
                doomed = self._context.load(sorted(late - self._erased.keys()))
            if not doomed:
                return
            self._erase(doomed | quotations(self._context, [one.record for one in doomed.values()]))

    def _quotes_erased(self, id: str) -> bool:
        record, erased = self._citing[id], self._erased
        return any(one in erased and holds_text_of(record, erased[one]) for one in cited_by(record))

    def _erase(self, doomed: dict[str, Stored], beside: Sequence[Record] = ()) -> None:
        doomed = {id: one for id, one in doomed.items() if id not in self._erased}
        if doomed and not self._dry_run:
            going = {record.id: Stored.read(record) for record in beside}
            self._name_copies(erase_memories(self._context, doomed, going))
        self.quoting += doomed
        self._erased |= {id: one.record.tombstone() for id, one in doomed.items()}

    def _note(self, changes: Sequence[Change]) -> None:
        left = set()
        for change in changes:
            old, new = change.old, change.new
            self._spaces.update(one.space for one in (old, new) if one)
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
        erased = [one.new for one in changes if one.erases and one.new.kind == "memory"]
        atomically(self._engine, partial(erase_attached, self._context, erased))
        for space in left:  # an index reads new records by itself, but keeps the words of old ones
            self._engine.indexes[space].purge()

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
                planned, _ = absorb(store, records, dry_run=True)
                if left := survivors(store, entry.id, [change.new for change in planned]):
                    absorb(store, [revived([entry], project)])
                    tell_of_survivors(self._context, project, left)

    def _delete_or_keep(self, id: str) -> None:
        store = self._engine.store
        entries = (store.get([id]).get(id), self._unwritten.get(id), self.deletions.get(id))
        versions = [one for one in entries if one]
        changes, _ = absorb(store, versions, dry_run=True)
        if not versions or not (changes[0].new if changes else versions[0]).erased:
            return  # the deletion is one that this project has outlived already
        unwritten = [*self._unwritten.values(), *self._erased.values()] if self._dry_run else []
        if left := survivors(store, id, unwritten):
            project = self._projects.get(id) or joining.stand_in(self._context, id)
            if not self._dry_run:
                absorb(store, [revived(versions, project)])
            tell_of_survivors(self._context, project, left)
        elif not self._dry_run:
            erase_contents(self._context, id)
            if changes:
                self._name_copies(absorb(store, versions)[1])
        if changes and not left and id in self._projects:
            done = "would be" if self._dry_run else "was"
            name = self._projects[id].name
            self._context.notice(f"The project {name} {done} erased, as it was deleted elsewhere.")

    def _name_copies(self, copies: Sequence[str]) -> None:
        known = known_copies(self._engine.settings.home)
        if places := self._context.copies_told([*copies, *known]):
            self._context.notice(f"What was erased may remain in: {'; '.join(places)}.")


def tell_of_survivors(context: Context, project: Project, records: Iterable[Record]) -> None:
    """Counts only what the caller may see, and says nothing if that is nothing."""
    counts = Counter(
        Stored.read(record).memory.form if record.kind == "memory" else record.kind
        for record in records
        if record.private_to in (None, context.caller.owner)
    )
    if held := ", ".join(f"{kind} {count:,}" for kind, count in sorted(counts.items())):
        context.notice(
            f"The project {project.name} was deleted, but it stays, with what its deleter never "
            f"saw: {held}. To erase that too, run "
            f"`byheart forget --project-data --project {project.id}`."
        )
