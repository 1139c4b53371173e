"""Moves records between the database and the mirror. Every step can be repeated, or cut short.

A record leaves the outbox only when that very version is read back from the database, together
with a cursor that would notice if the database lost it again.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from byheart.domain.kinds import ATTACHED_KINDS, kind_named
from byheart.domain.records import (
    REGISTRY,
    Record,
    TombstoneFields,
    attached_id,
    episode_space,
    project_of,
)
from byheart.errors import (
    ByheartError,
    Conflict,
    CursorLost,
    NotAllowed,
    StoreError,
    StoreUnreachable,
)
from byheart.mirror.file import MirrorFile, PendingTask, Position, State
from byheart.mirror.link import DatabaseLink
from byheart.mirror.sharing import Sharing
from byheart.projects import Project
from byheart.projects.privacy import as_kept
from byheart.projects.project import Retired
from byheart.stores.merge import (
    Change,
    episodes_quoting,
    every_record,
    is_deletion,
    is_displaced,
    is_episode,
    memories_in,
    merge_into,
    quoting_erased,
    revive,
    survivors,
)

LEAVING_PAGE = 1000


def drop_departed_records(
    link: DatabaseLink, file: MirrorFile, project_id: str, owner: str
) -> None:
    """Call when the two are in sync. No erasure would ever reach these copies.

    They leave no tombstone, which would erase the notes themselves if they came within reach.
    """
    entry = file.get([project_id]).get(project_id)
    if not (entry and entry.erased and entry.read(Retired).merged_into):
        return
    for space in (project_id, episode_space(owner, project_id)):
        ids = iter([record.id for record in every_record(file, space=space)])
        while page := set(islice(ids, LEAVING_PAGE)):
            if departed := page - file.made_here(page) - link.get(page).keys():
                file.drop(departed, space, entry.id)


PAGE = 256


class Transfers:
    """Pulls the database's changes, and replays the outbox."""

    def __init__(self, link: DatabaseLink, file: MirrorFile, sharing: Sharing, owner: str) -> None:
        self._owner = owner
        self._link = link
        self._file = file
        self._sharing = sharing

    def pull(self, also: Collection[str] = ()) -> bool:
        """Take one page of changes, and the records of these ids. Returns whether more wait."""
        while True:
            since = self._file.position()
            with suppress(Conflict):
                # Before the changes, whose cursor then vouches that nothing was restored.
                named = self._link.get(also) if also else {}
                try:
                    page = self._link.changes(None, None, since.cursor, PAGE)
                except CursorLost:
                    self._start_resync(since)
                    return True
                if named or page.records or page.cursor != since.cursor:
                    self._take(since, page.cursor, [*named.values(), *page.records])
                return page.more

    def confirm(self, sent: Sequence[Record]) -> list[str]:
        """Bring what the database has just accepted into the mirror, come what may.

        Returns the places that may still hold what was erased.
        """
        copies, missing = [], {record.id: record for record in sent}
        since = self._file.position()
        with suppress(StoreError):  # the outbox covers it, and the next catch-up reports it
            page = self._link.changes(None, None, since.cursor, len(sent) + PAGE)
            copies = self._take(since, page.cursor, page.records)
            for record in filter(self._sharing.may_hold, page.records):
                missing.pop(record.id, None)
        while missing:
            with suppress(Conflict):
                changes, _ = merge_into(self._file, list(missing.values()), dry_run=True)
                records = [change.new for change in changes]
                states = dict.fromkeys((record.id for record in records), _WAITING)
                erasing = any(change.erases for change in changes)
                return copies + self._file.keep(records, states, erasing=erasing)
        return copies

    def refresh(self, ids: Collection[str]) -> None:
        """After a conflict, so that the next try starts from what the database holds."""
        while self.pull(ids):
            pass
        held = self._file.get(ids)
        if lacking := held.keys() - self._link.get(held).keys() if held else ():
            self._file.offer(lacking)

    def replay(self) -> None:
        """Send the oldest page of the outbox."""
        records = self._file.waiting(PAGE)
        private = self._sharing.withheld(records)
        there = self._link.get(
            [record.id for record in records if record.erased or record.id not in private]
        )
        if self._withdraw_deletion(records, there):
            return
        # An erasure follows its record into the database, even if such records now stay here.
        withheld = {
            record.id for record in records if record.id in private and record.id not in there
        }
        # A merge does not: teammates would lose the project to one that never arrives.
        withheld |= {record.id for record in records if record.id in private and _is_merged(record)}
        self._file.mark([record for record in records if record.id in withheld], "withheld")
        foreign = {id for id, record in there.items() if not self._sharing.may_hold(record)}
        reason = "Its id is that of somebody else's record."
        self._refuse([record for record in records if record.id in foreign - withheld], reason, ())
        sent = [
            record for record in records if record.id not in withheld and record.id not in foreign
        ]
        self._send(sent, there.keys())
        while self.pull():
            pass
        if unseen := self._still_waiting(sent):
            self.pull([record.id for record in unseen])
            self._refuse(self._still_waiting(unseen), "The database did not keep it.", there.keys())

    def _withdraw_deletion(self, records: Sequence[Record], there: Mapping[str, Record]) -> bool:
        """Keep a project that was deleted here while teammates went on writing in it."""
        for ours in filter(is_deletion, records):
            if (
                (theirs := there.get(ours.id))
                and not theirs.erased
                and survivors(self._file, ours.id)
            ):
                entry = revive([ours, theirs], theirs.read(Project))
                with suppress(Conflict):  # the next replay starts from the newer version
                    self._file.revive(replace(entry, parent=ours.revision))
                return True
        return False

    def _send(self, records: Sequence[Record], there: Collection[str]) -> None:
        """Halves a page that is refused, until the records to blame stand alone."""
        while records:
            try:
                merge_into(self._link, records)
                return
            except Conflict:
                continue
            except StoreUnreachable:
                raise
            except ByheartError as error:
                if (half := len(records) // 2) == 0:
                    self._refuse(records, str(error), there)
                    if isinstance(error, NotAllowed):  # resending is left to those who may write
                        self._file.withdraw(records[0])
                    return
            self._send(records[:half], there)
            records = records[half:]

    def _refuse(self, records: Sequence[Record], reason: str, there: Collection[str]) -> None:
        moot = {record.id for record in records if record.erased and record.id not in there}
        self._file.mark([record for record in records if record.id in moot], "withheld")
        self._file.mark([record for record in records if record.id not in moot], "refused", reason)

    def _still_waiting(self, records: Sequence[Record]) -> list[Record]:
        states = self._file.states([record.id for record in records])
        return [record for record in records if states.get(record.id) == "waiting"]

    def _take(self, since: Position, cursor: str, records: Sequence[Record]) -> list[str]:
        """The database's version replaces the mirror's, unless the mirror has edits of its own."""
        arrived = {record.id: record for record in records if self._sharing.may_hold(record)}
        # In this order, so that an edit made in between makes the write fail.
        held, states = self._file.get(arrived), self._file.states(arrived)
        # A note that was private here reached the database another way, so its erasure follows it.
        kept_back = [held[id] for id, state in states.items() if state == "withheld" and id in held]
        if due := [record for record in kept_back if _erases_note(record, arrived[record.id])]:
            self._file.mark(due, _WAITING)
            states |= {record.id: _WAITING for record in due}
        # A merge may move an item to another id, under which it may also be in this page.
        items = {record.id for record in _numbered(arrived.values())}
        contested = {*states, *(() if items.isdisjoint(states) else items)}
        changes, to_merge = [], []
        for id, new in arrived.items():
            if (old := held.get(id)) and old.revision == new.revision:
                continue
            if id not in contested:
                changes.append(Change(old, replace(new, parent=old.revision if old else None)))
            elif not old or (states.get(id), new.kind) != ("own", "encoding") or _ends(old, new):
                to_merge.append(new)
        merged, _ = merge_into(self._file, to_merge, dry_run=True)
        merged += self._quoting_episodes([*changes, *merged])
        kept = self._kept_projects([*changes, *merged])
        merged = [*(change for change in merged if change.new.id not in kept), *kept.values()]
        own = {change.new.id for change in merged}
        changes = [*(change for change in changes if change.new.id not in own), *merged]
        # Only an item that was made in the database under its number's id is sure to be alone.
        crowding = [
            record
            for record in _numbered(arrived.values())
            if record.id in contested or is_displaced(record)
        ]
        tasks = {*_tasks_after(changes)}
        tasks.update(("settle", record.space) for record in crowding)
        tasks.update(("settle", id) for id in self._merged_away(changes))
        tasks.update(("tell of survivors", id) for id in kept)
        late = quoting_erased(self._file, [change.new for change in changes])
        tasks.update(("erase quotations", tombstone.id) for _, tombstone in late)
        return self._file.take(
            since,
            cursor,
            [change.new for change in changes],
            states={change.new.id: _state_after(change, states) for change in merged}
            | dict.fromkeys(kept, _WAITING),
            confirmed=[arrived[id] for id in contested],
            tasks=tasks,
            erasing=any(change.erases for change in changes),
        )

    def _merged_away(self, changes: Sequence[Change]) -> list[str]:
        """The projects that get new records, although this machine has merged them into others."""
        ids = {project_of(change.new.space) or "" for change in changes if not change.new.erased}
        entries = self._file.get(ids).values()
        return [entry.id for entry in entries if _is_merged(entry)]

    def _quoting_episodes(self, changes: Sequence[Change]) -> list[Change]:
        """The erasures of episodes that quote an erased note.

        They are found by the erased text, which no task may keep, so they go in one commit.
        """
        erased = [change.old for change in changes if change.erases and change.old]
        if not (notes := [old for old in erased if old.kind == "memory" and not is_episode(old)]):
            return []
        projects = {project_of(note.space) for note in notes}
        if None in projects:  # a note of the user's scope may be quoted in any project
            projects = {entry.id for entry in every_record(self._file, space=REGISTRY)}
        spaces = [episode_space(self._owner, id) for id in projects if id]
        changing = {change.new.id for change in changes}
        quoting = {record.id for record in episodes_quoting(notes, memories_in(self._file, spaces))}
        quoting -= changing
        ids = {*quoting, *(attached_id(kind, id) for id in quoting for kind in ATTACHED_KINDS)}
        return [
            Change(
                record,
                record.tombstone(TombstoneFields(source=record.read(TombstoneFields).source)),
            )
            for record in self._file.get(ids - changing).values()
            if not record.erased
        ]

    def _kept_projects(self, changes: Sequence[Change]) -> dict[str, Change]:
        """A change to replace each deletion of a project that holds what its deleter never saw."""
        unwritten, kept = [change.new for change in changes], {}
        for old, new in ((change.old, change.new) for change in changes if change.erases):
            if old and is_deletion(new) and (left := survivors(self._file, old.id, unwritten)):
                entry = revive([old, new], as_kept(old.read(Project), left, self._owner))
                kept[old.id] = Change(old, replace(entry, parent=old.revision))
        return kept

    def _start_resync(self, since: Position) -> None:
        if not (self._holds_nothing_else() or self._has_common_past()):
            mirror = self._file.path
            raise StoreError(
                f"{self._link.location} now holds another memory than the one that this machine "
                "knew there, so nothing was exchanged. If the address is wrong, correct it. To "
                f"use the new one, run `byheart stop` and move the folder {mirror.parent} away. "
                f"`byheart migrate` can then bring in its {mirror.name}."
            )
        self._file.offer_everything(since)

    def _holds_nothing_else(self) -> bool:
        """Whether the database was emptied, even if this machine has written to it since."""
        return all(
            (ours := self._file.get([theirs.id]).get(theirs.id))
            and ours.ancestry.root == theirs.ancestry.root
            for theirs in every_record(self._link)
        )

    def _has_common_past(self) -> bool:
        """Two databases can derive the same id, but never the same first revision."""
        ours = (record for record in every_record(self._file) if not _is_vector(record))
        is_blank = True
        while page := {record.id: record for record in islice(ours, PAGE)}:
            shared = page.keys() - self._file.states(page).keys()
            is_blank &= not shared
            for id, theirs in self._link.get(shared).items():
                if theirs.ancestry.root == page[id].ancestry.root:
                    return True
        return is_blank


_WAITING: State = "waiting"


def _state_after(merged: Change, states: Mapping[str, State]) -> State:
    return _WAITING if merged.erases else states.get(merged.new.id, _WAITING)


def _erases_note(own: Record, arrived: Record) -> bool:
    return own.erased and not arrived.erased and own.kind in ("memory", *ATTACHED_KINDS)


def _is_merged(record: Record) -> bool:
    return record.kind == "project" and record.erased and not is_deletion(record)


def _is_vector(record: Record) -> bool:
    return record.kind == "encoding"


def _ends(own: Record, arrived: Record) -> bool:
    return arrived.erased or arrived.space != own.space


def _numbered(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if kind_named(record.kind).numbered)


def _tasks_after(changes: Sequence[Change]) -> Iterator[tuple[PendingTask, str]]:
    for change in changes:
        old = change.old
        if change.may_close_ring:
            yield "break ring", change.new.id
        if change.erases_work:
            yield "erase work texts", change.new.space
        if old and old.kind == "project" and change.erases:
            yield "settle", old.id
        elif old and old.kind == "memory" and (change.moves or change.erases):
            yield ("rebuild" if change.moves else "purge"), old.space
            if change.erases:
                yield "erase quotations", old.id
