"""Team notes as records in memory, which an index follows as it does a store."""

import threading
from collections.abc import Collection, Iterable

from byheart.records import Record
from byheart.stores.base import Changes


class Shelf:
    def __init__(self) -> None:
        self._records: dict[str, Record] = {}
        self._changed: list[str] = []
        self._unembedded: dict[str, Record] = {}
        self._lock = threading.Lock()

    def put(self, records: Iterable[Record]) -> None:
        with self._lock:
            for record in records:
                old = self._records.get(record.id)
                if old is None or old.revision != record.revision:
                    self._records[record.id] = record
                    self._changed.append(record.id)
                    self._unembedded.pop(record.id, None)
                    if not record.erased:
                        self._unembedded[record.id] = record

    def unembedded(self) -> list[Record]:
        with self._lock:
            return list(self._unembedded.values())

    def attach(self, record: Record, encoding: Record) -> None:
        """Unless the note changed while its vectors were made."""
        with self._lock:
            if self._unembedded.get(record.id) is record:
                del self._unembedded[record.id]
                self._records[encoding.id] = encoding
                self._changed.append(encoding.id)

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        return {id: record for id in ids if (record := self._records.get(id))}

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        """It holds one space, and only the kinds that an index reads."""
        with self._lock:
            start = int(cursor or 0)
            ids = self._changed[start : start + limit]
            end = start + len(ids)
            return Changes(list(self.get(ids).values()), str(end), end < len(self._changed))
