"""The connection to the database, and what is known of its state."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from byheart.errors import StoreUnreachable
from byheart.records import Record
from byheart.stores import Changes, Health, Store, open_store
from byheart.stores.addresses import shown

SILENCE_SECONDS = 3.0
"""A database that takes longer over one request is treated as down until it answers."""
GLANCE_SECONDS = 0.25
"""How long a call waits when an answer is unlikely."""


class Link:
    def __init__(self, url: str) -> None:
        self._store = open_store(url)
        self.identity = self.location = shown(url)
        self._asked_at: dict[int, float] = {}
        self.outage: StoreUnreachable | None = None
        """What the latest request raised."""
        self.fails_slowly = False

    @property
    def is_down(self) -> bool:
        return self.outage is not None or self.patience() <= 0

    def patience(self) -> float:
        """The seconds until the oldest open request has taken too long."""
        now = time.monotonic()
        return min(list(self._asked_at.values()), default=now) + SILENCE_SECONDS - now

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        with self._request() as store:
            return store.get(ids)

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        with self._request() as store:
            return store.changes(space, kinds, cursor, limit)

    def write(self, records: Sequence[Record]) -> None:
        with self._request() as store:
            store.write(records)

    def erase(self, tombstones: Sequence[Record]) -> list[str]:
        with self._request() as store:
            return store.erase(tombstones)

    def health(self, *, thorough: bool = False) -> Health:
        return self._store.health(thorough=thorough)  # which may rightly take long

    def is_detached(self) -> bool:
        return False

    def close(self) -> None:
        self._store.close()

    @contextmanager
    def _request(self) -> Iterator[Store]:
        thread, outage = threading.get_ident(), None
        self._asked_at[thread] = started = time.monotonic()
        try:
            yield self._store
        except StoreUnreachable as error:
            outage, self.fails_slowly = error, time.monotonic() - started > GLANCE_SECONDS
            raise
        finally:
            self.outage = outage
            del self._asked_at[thread]
