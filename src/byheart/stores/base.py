"""What every store offers, and a reader that follows its changes. A store holds no policy."""

import threading
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol

from byheart.domain.records import B, Record
from byheart.errors import CursorLost

_lock = threading.Lock()
_requests = 0


def count_request() -> None:
    global _requests
    with _lock:
        _requests += 1


def requests_made() -> int:
    """The requests to stores so far. A read or write counts once, even if it fails."""
    return _requests


@dataclass(frozen=True, slots=True)
class Changes:
    """A page of a store's change feed."""

    records: list[Record]
    """The latest version of each changed record, tombstones too, in the order of change."""
    cursor: str
    more: bool


@dataclass(frozen=True, slots=True)
class Health:
    location: str
    size_bytes: int
    problems: list[str]
    warnings: list[str] = field(default_factory=list)
    """What is worth knowing, though the store can be used."""


class RecordSource(Protocol):
    """Records to read: all that an index needs."""

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        """The records that exist, tombstones too, by id."""

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        """What changed after `cursor`, or everything for None. So too for `space` and `kinds`.

        Raises CursorLost if the cursor is from another history.
        """


class Store(RecordSource, Protocol):
    """Safe for many threads and processes. Failures raise StoreError."""

    identity: str
    """Tells this store from others, for naming what is derived from it."""

    def write(self, records: Sequence[Record]) -> None:
        """Write each record if the stored revision is its parent. Durable on return.

        Writing the same revision again does nothing. Raises Conflict otherwise.
        """

    def erase(self, tombstones: Sequence[Record]) -> list[str]:
        """Write tombstones, and remove what they replace from the store's own files.

        Returns the places that may still hold a copy.
        """

    def health(self, *, thorough: bool = False) -> Health: ...

    def is_detached(self) -> bool:
        """Whether the store was deleted or replaced since it was opened, and must be reopened."""

    def close(self) -> None: ...


class Follower(Generic[B]):
    """An in-memory copy of the records of one kind in one space.

    Call `catch_up` before reading. Threads that share one hold `lock` while they iterate.
    """

    def __init__(self, source: RecordSource, space: str, kind: str, model: type[B]) -> None:
        self._source = source
        self._space = space
        self._kind = kind
        self._model = model
        self._cursor: str | None = None
        self.lock = threading.RLock()
        self.records: dict[str, Record] = {}
        """By id, tombstones too."""
        self.bodies: dict[str, B] = {}
        """By id, without what was erased."""
        self.version = 0
        """Rises with every change, so that what is derived from the bodies can be kept."""

    def catch_up(self) -> bool:
        """Returns whether anything changed."""
        with self.lock:
            before = self.version
            while self._read_page():
                pass
            return self.version != before

    def _read_page(self) -> bool:
        try:
            changes = self._source.changes(self._space, (self._kind,), self._cursor)
        except CursorLost:
            self._cursor = None
            self.version += 1
            for id in list(self.records):
                self._replace(id, None)
            return True
        for record in changes.records:
            self.version += 1
            self._replace(record.id, record)
        self._cursor = changes.cursor
        return changes.more

    def _replace(self, id: str, record: Record | None) -> None:
        old = self.bodies.get(id)
        new = record.read(self._model) if record and not record.erased else None
        if record:
            self.records[id] = record
        else:
            del self.records[id]
        if new is None:
            self.bodies.pop(id, None)
        else:
            self.bodies[id] = new
        self.on_change(id, old, new)

    def on_change(self, id: str, old: B | None, new: B | None) -> None:
        """Called for each change, so that a subclass can keep its own look-ups in sync."""
