"""A store that reads from the mirror, and writes to the database first whenever it can."""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from byheart.domain.kinds import WRITTEN_BY_PEOPLE
from byheart.domain.records import Record
from byheart.errors import Conflict, NotAllowed, StoreError, StoreUnreachable
from byheart.mirror import CALL_SECONDS
from byheart.mirror.file import MirrorFile, PendingTask, State
from byheart.mirror.link import DatabaseLink, SyncWorker
from byheart.mirror.owners import mirror_path
from byheart.mirror.sharing import Sharing, is_derived, needs_database
from byheart.mirror.transfers import Transfers, drop_departed_records
from byheart.settings import Settings
from byheart.stores import Changes, Health

RETRY_REFUSED_SECONDS = 300
_INDEX_TASKS = ("purge", "rebuild")


@dataclass(frozen=True, slots=True)
class Outbox:
    waiting: int
    refused: dict[str, str]
    """The database's reason, by id."""

    def refusal(self) -> str | None:
        if not self.refused:
            return None
        id, reason = next(iter(self.refused.items()))
        return (
            f"The database refused {_changes(len(self.refused))}, kept on this machine and "
            f"offered again later. The first is {id}: {reason}"
        )


class MirroredStore:
    def __init__(
        self, settings: Settings, clean_index: Callable[[PendingTask, str], None], *, everyone: bool
    ) -> None:
        """It does not connect yet. `clean_index` is told which spaces lost text to a teammate."""
        self.link = DatabaseLink(settings.store_with_token)
        self.file = MirrorFile(mirror_path(settings, everyone=everyone))
        self.identity = self.file.identity
        self.sharing = Sharing(settings, self.file, everyone=everyone)
        self._transfers = Transfers(self.link, self.file, self.sharing, settings.owner)
        self._worker = SyncWorker(self.link, self._round, self.file.path.with_name("silent"))
        self._clean_index = clean_index
        self._owner = settings.owner
        self._retry_refused_at = 0.0
        self._has_refused = False
        self._reported_refusals: set[str] = set()
        self.has_tasks = False
        """Whether the last round left tasks in the file that only a call can do."""

    def catch_up(self, seconds: float = CALL_SECONDS, *, patient: bool = False) -> bool:
        """Whether the mirror and the database are in sync. An outage raises nothing."""
        return self._worker.catch_up(seconds, patient=patient)

    @property
    def is_down(self) -> bool:
        return self._worker.is_down

    def shortfall(self) -> str:
        """What a reply says when they are not in sync."""
        if self.is_down and self.file.position().cursor is None:
            text = "The database cannot be reached, and this machine has no copy of it yet."
        elif self.is_down:
            text = "The database cannot be reached, so this machine's copy was used."
        else:
            text = "This machine is still catching up with the database, so notes may be missing."
        waiting = self.file.count(WRITTEN_BY_PEOPLE, "waiting")
        return f"{text} Saved here, and still to be sent: {_changes(waiting)}." if waiting else text

    def describe_loss(self) -> list[str]:
        """What to say once its file turns out to be gone. It can be read while it is open."""
        lost = self.file.count(WRITTEN_BY_PEOPLE, "waiting", "refused", "withheld")
        text = f"{self.file.path} was deleted or moved, with {_changes(lost)} that only it held."
        return [text] if lost else []

    def new_refusal(self) -> str | None:
        if self._has_refused and (outbox := self.outbox()).refused.keys() - self._reported_refusals:
            self._reported_refusals.update(outbox.refused)
            return outbox.refusal()
        return None

    def outbox(self) -> Outbox:
        kinds = WRITTEN_BY_PEOPLE
        return Outbox(self.file.count(kinds, "waiting"), self.file.refusals(kinds))

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        return self.file.get(ids)

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        return self.file.changes(space, kinds, cursor, limit)

    def write(self, records: Sequence[Record]) -> None:
        self._save(records, erasing=False)

    def erase(self, tombstones: Sequence[Record]) -> list[str]:
        # Episodes first, or their note's tombstone would arrive and erase them under our feet.
        withheld = self.sharing.withheld(tombstones)
        copies = self._save(
            [record for record in tombstones if record.id in withheld], erasing=True
        )
        copies += self._save(
            [record for record in tombstones if record.id not in withheld], erasing=True
        )
        ids = [record.id for record in tombstones]
        if "waiting" in self.file.states(ids).values():
            self._worker.catch_up(CALL_SECONDS)
        if not {"waiting", "refused"}.isdisjoint(self.file.states(ids).values()):
            copies.append(f"{self.link.location}, until this erasure has reached it")
        return copies

    def health(self, *, thorough: bool = False) -> Health:
        """Only a thorough check makes the first contact, so that an outage stops no start."""
        own = self.file.health(thorough=thorough)
        problems, size, warnings = own.problems, own.size_bytes, own.warnings
        try:
            if thorough:
                self._worker.catch_up(CALL_SECONDS, patient=True)
            if self.is_down and (thorough or self.link.is_down):
                cause = self.link.outage or f"{self.link.location} does not answer."
                problems.append(f"{self.shortfall()} {cause}")
            elif self._worker.has_reached:
                theirs = self.link.health(thorough=thorough)
                problems, size = problems + theirs.problems, theirs.size_bytes
                warnings = warnings + theirs.warnings
        except StoreError as error:
            problems.append(str(error))
        if thorough and (refusal := self.outbox().refusal()):
            problems.append(refusal)
        return Health(self.link.location, size, problems, warnings)

    def is_detached(self) -> bool:
        return self.file.is_detached()

    def close(self) -> None:
        self._worker.close()
        self.file.close()

    def _round(self) -> Iterator[None]:
        """Changes come in before any go out: that is how another database is noticed in time."""
        is_first = not self._retry_refused_at
        while True:
            more = self._transfers.pull()
            yield
            if more:
                continue
            position = self.file.position()
            if is_first and position.rules != self.sharing.rules:
                is_first = False
                self.file.offer_withheld(self.sharing.rules)
            elif position.has_refused and time.monotonic() > self._retry_refused_at:
                self._retry_refused_at = time.monotonic() + RETRY_REFUSED_SECONDS
                self.file.offer_refused()
            elif position.has_waiting:
                self._transfers.replay()
            else:
                break
        if not position.has_refused:
            self._retry_refused_at = time.monotonic() + RETRY_REFUSED_SECONDS
        self._has_refused = position.has_refused
        for _, task, space in self.file.pending_tasks() if position.has_tasks else []:
            if task == "settle":
                drop_departed_records(self.link, self.file, space, self._owner)
        self._run_index_tasks(self.file.pending_tasks() if position.has_tasks else [])

    def _run_index_tasks(self, tasks: list[tuple[int, PendingTask, str]]) -> None:
        self.has_tasks = any(task not in _INDEX_TASKS for _, task, _ in tasks)
        for number, task, space in tasks:
            if task in _INDEX_TASKS:
                self._clean_index(task, space)
                self.file.finish_tasks([number])

    def _save(self, records: Sequence[Record], *, erasing: bool) -> list[str]:
        """Send each record to the database if it may and can go now, else keep it in the outbox.

        Returns the places that may still hold what was erased.
        """
        if not records:
            return []
        ids, withheld = [record.id for record in records], self.sharing.withheld(records)
        states = self.file.states(ids)
        # An earlier version that still waits must reach the database before this one.
        is_queued = any(states[id] == "waiting" for id in states.keys() - withheld)
        if len(withheld) < len(set(ids)) and (is_queued or not self._worker.has_reached):
            self._worker.catch_up(CALL_SECONDS)
            states = self.file.states(ids)
        own = self.sharing.own_vectors(records, states)
        local: dict[str, State] = {}
        for record in records:
            if record.id in withheld:  # a tombstone may have an earlier version to follow
                local[record.id] = "waiting" if record.erased else "withheld"
            elif record.id in own or (states.get(record.id) == "own" and is_derived(record)):
                local[record.id] = "own"
            elif record.id in states:  # the database lacks its parent, and would refuse it
                local[record.id] = "waiting"
        shared = [record for record in records if record.id not in withheld]
        direct, copies = [record for record in records if record.id not in local], None
        exclusive = next(filter(needs_database, shared), None)
        if exclusive and self.is_down and not self.link.outage:  # it may be merely slow
            self._worker.catch_up(CALL_SECONDS, patient=True)
        state: State = "waiting"
        try:
            if direct and self._worker.has_reached and not self.is_down:
                copies = self._send(direct, erasing)
        except StoreUnreachable:  # it may have arrived all the same, which the replay will see
            pass
        except NotAllowed:  # a caller who may only read still keeps vectors and usage
            if not all(map(is_derived, direct)):
                raise
            state = "own"
        if copies is None:  # nothing was sent
            if exclusive:
                raise self._refusal(exclusive)
            local |= {record.id: state for record in direct}
        copies = copies or []
        if kept := [record for record in records if record.id in local]:
            copies += self.file.keep(kept, local, erasing=erasing)
        if any(
            record.kind == "project" and states.get(record.id) == "withheld" for record in shared
        ):
            self._worker.catch_up(CALL_SECONDS)  # it must arrive before its first note
            if self.sharing.sends_episodes:  # which were kept back with it
                self.file.offer_withheld(self.sharing.rules)
        if "waiting" in local.values() and not self.is_down:
            self._worker.wake()
        return copies

    def _send(self, records: Sequence[Record], erasing: bool) -> list[str]:
        try:
            copies = self.link.erase(records) if erasing else []
            if not erasing:
                self.link.write(records)
        except Conflict:
            with suppress(StoreUnreachable):  # the next try goes to the outbox
                self._transfers.refresh([record.id for record in records])
            raise
        return copies + self._transfers.confirm(records)

    def _refusal(self, record: Record) -> StoreUnreachable:
        need = "Numbering a new issue"
        step = "Repeat the call when it is back, which doubles nothing. Until then, save a note."
        if record.kind == "ledger":
            need, step = "Consolidation, like any change to its schedule,", "Try again later."
        return StoreUnreachable(f"{need} needs the database, which cannot be reached. {step}")


def unsent_in(path: Path) -> int:
    """How many changes are unsent in a mirror that the settings do not lead to."""
    with closing(MirrorFile(path)) as file:
        return file.count(WRITTEN_BY_PEOPLE, "waiting", "refused")


def _changes(count: int) -> str:
    return f"{count:,} change{'s' * (count != 1)}"
