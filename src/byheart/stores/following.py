"""The records of one kind in one space, held in memory and caught up from the store."""

import threading
from typing import Generic

from byheart.errors import CursorLost
from byheart.records import B, Record
from byheart.stores.base import Source


class Follower(Generic[B]):
    """Call `catch_up` before reading. Threads that share one hold `lock` while they iterate."""

    def __init__(self, source: Source, space: str, kind: str, model: type[B]) -> None:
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
        """For a subclass that keeps its own look-ups in step."""
