"""The connection to the database, and the background thread that keeps the mirror in sync."""

import logging
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from byheart.domain.records import Record
from byheart.errors import ByheartError, StoreError, StoreUnreachable
from byheart.stores import Changes, Health, Store, open_store
from byheart.stores.addresses import describe_location

SILENCE_SECONDS = 3.0
"""A database that takes longer over one request is treated as down until it answers."""
SHORT_WAIT_SECONDS = 0.25
"""How long a call waits when an answer is unlikely."""


class DatabaseLink:
    """The remote store, with a record of whether it answers."""

    def __init__(self, url: str) -> None:
        self._store = open_store(url)
        self.identity = self.location = describe_location(url)
        self._asked_at: dict[int, float] = {}
        self.outage: StoreUnreachable | None = None
        """What the latest request raised."""
        self.fails_slowly = False

    @property
    def is_down(self) -> bool:
        return self.outage is not None or self.seconds_left() <= 0

    def seconds_left(self) -> float:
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
            outage, self.fails_slowly = error, time.monotonic() - started > SHORT_WAIT_SECONDS
            raise
        finally:
            self.outage = outage
            del self._asked_at[thread]


IDLE_SECONDS = 60
"""A teammate's erasure reaches a machine that makes no calls this soon."""
FIRST_RETRY_SECONDS = 0.5
LAST_RETRY_SECONDS = 15
SILENCE_KEPT_SECONDS = 30
CLOSE_SECONDS = 10

log = logging.getLogger(__name__)


class SyncWorker:
    """Runs rounds of sync on request and at intervals. Closing waits for no dead database."""

    def __init__(
        self, link: DatabaseLink, steps: Callable[[], Iterator[None]], silence: Path
    ) -> None:
        """`steps` is one round. The file `silence` spares the next command a wait in vain."""
        self._link = link
        self._steps = steps
        self._silence = silence
        self._state = threading.Condition()
        self._asked = self._answered = 0
        self._thread: threading.Thread | None = None
        self._closed = False
        self._round_began = math.inf
        self._failure: ByheartError | None = None
        self._was_silent = _is_recent(silence)
        self.has_reached = False
        """Whether the latest round found the database to be the one that is mirrored."""

    @property
    def is_down(self) -> bool:
        return self._was_silent or self._link.is_down

    def wake(self) -> int:
        with self._state:
            if self._thread is None and not self._closed:
                self._thread = threading.Thread(target=self._work, name="mirror", daemon=True)
                self._thread.start()
            self._asked += 1
            self._state.notify_all()
            return self._asked

    def catch_up(self, seconds: float, *, patient: bool = False) -> bool:
        """Whether a whole round ended in time. Raises what is wrong, other than an outage.

        A patient caller has no use for the mirror alone, and waits for the store's own time-out.
        """
        started, link = time.monotonic(), self._link
        with self._state:
            ticket = self.wake()
            if patient:
                self._state.wait_for(lambda: self._answered >= ticket or self._closed)
            while self._answered < ticket:
                if self._closed:
                    return False
                waited = time.monotonic() - started
                # Calls during one long round share their wait, instead of each having its own.
                allowed = max(seconds - max(0, started - self._round_began), SHORT_WAIT_SECONDS)
                left = min(min(seconds, allowed) - waited, link.seconds_left())
                if self.is_down:  # only a quick refusal is worth asking again
                    left = min(left, 0 if link.fails_slowly else SHORT_WAIT_SECONDS - waited)
                if left <= 0:
                    if link.seconds_left() <= 0 or (link.outage and link.fails_slowly):
                        with suppress(OSError):  # a full disk must not fail a read
                            self._silence.touch(mode=0o600)
                    return False
                self._state.wait(left)
            if self._failure and not isinstance(self._failure, StoreUnreachable):
                raise type(self._failure)(*self._failure.args)
            return self._failure is None

    def close(self) -> None:
        with self._state:
            self._closed = True
            self._state.notify_all()
        if self._thread is None:
            self._link.close()
            return
        give_up = time.monotonic() + CLOSE_SECONDS
        while self._thread.is_alive() and not self.is_down and time.monotonic() < give_up:
            self._thread.join(SHORT_WAIT_SECONDS)

    def _work(self) -> None:
        pause = retry = FIRST_RETRY_SECONDS
        while ticket := self._next_ticket(pause):
            self._round_began = time.monotonic()
            failure = self._round()
            with self._state:
                self._answered, self._failure, self._round_began = ticket, failure, math.inf
                self._state.notify_all()
            if isinstance(failure, StoreUnreachable):
                pause, retry = retry, min(retry * 2, LAST_RETRY_SECONDS)
            else:
                pause, retry = IDLE_SECONDS, FIRST_RETRY_SECONDS
        self._link.close()

    def _next_ticket(self, pause: float) -> int:
        with self._state:
            self._state.wait_for(lambda: self._closed or self._asked > self._answered, pause)
            return 0 if self._closed else self._asked

    def _round(self) -> ByheartError | None:
        try:
            for _ in self._steps():
                if not self.has_reached or self._was_silent:
                    self._silence.unlink(missing_ok=True)
                self.has_reached, self._was_silent = True, False
                if self._closed:
                    return StoreUnreachable("The store was closed.")
        except ByheartError as error:
            self.has_reached = self._was_silent = False
            return error
        except Exception as error:  # or every later call would wait for a thread that is gone
            log.exception("Catching up with the database failed")
            self.has_reached = False
            return StoreError(f"Catching up failed with {type(error).__name__}. See resident.log.")
        return None


def _is_recent(file: Path) -> bool:
    try:
        return time.time() - file.stat().st_mtime < SILENCE_KEPT_SECONDS
    except FileNotFoundError:
        return False
