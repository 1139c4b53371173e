"""Keeps an index's tables level with the store. Any number of processes may do so at once."""

import logging
import math
import threading
import time
from contextlib import suppress

import numpy as np
from xxhash import xxh3_64_intdigest

from byheart.embedding import Model
from byheart.errors import ByheartError, CursorLost, IndexBehind
from byheart.search.encodings import Scheme
from byheart.search.entries import ROW, key_of, make_entry, stamp_of
from byheart.search.feed import KINDS, changed_memories
from byheart.search.postgres import conditions, tables
from byheart.search.postgres.database import Database, Outdated
from byheart.search.postgres.graph import GraphBuilder, lacks_graph
from byheart.search.postgres.tables import SHAPE, UNUSED, State, Tables, hash_array, signed
from byheart.search.postgres.writing import remove, write_page
from byheart.search.terms import TERMS_VERSION
from byheart.stores.base import Changes

PATIENCE_SECONDS = 30
"""How long a call indexes before it leaves the rest to the background, and fails."""
PAGE_RECORDS = 8192
_PATIENCE_WHEN_BEHIND_SECONDS = 1
_DEARER_IN_A_GRAPH = 8
"""Adding a passage to a graph costs so many times its share of building a new one."""
_WORTH_ANALYSING = 1000
_UNUSED_DAYS = 30
_ROW_LAYOUT = str(ROW.descr)

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, database: Database, model: Model, space: str) -> None:
        self._database = database
        self._model = model
        self._space = space
        self._space_key = signed(key_of(space))
        self._scheme: Scheme | None = None
        self._graph = GraphBuilder(database)
        self._lock = threading.Lock()
        self._quiet: tuple[str | None, str | None] = (None, None)
        """From the first cursor to the second, nothing changed in this space."""
        self._run_start: int | None = None
        """The passages that the index had when it was last level."""
        self._worker: threading.Thread | None = None
        self._closing = False
        self._state = UNUSED
        """As it was last read."""
        self.level_state: State | None = None
        """As it was when it last held everything."""

    @property
    def scheme(self) -> Scheme | None:
        self._scheme = self._scheme or Scheme.if_known(self._model)
        return self._scheme

    def level(self) -> State:
        """The index, once it holds all that was written before this call."""
        is_behind = self._worker is not None and self._worker.is_alive()
        seconds = _PATIENCE_WHEN_BEHIND_SECONDS if is_behind else PATIENCE_SECONDS
        if state := self._catch_up(time.monotonic() + seconds):
            return state
        self._go_on_behind()
        raise IndexBehind(
            f"The index in {self._database.store.address} is still being filled: it has "
            f"{self._state.memories:,} memories of this project or scope. "
            "Try again later, or run `byheart index`, which waits for it."
        )

    def build(self, until: float) -> bool:
        """Work, or wait for the graph, until that time. Returns whether all is done."""
        while (state := self._catch_up(until)) and lacks_graph(state):
            with self._lock:
                failure, self._graph.failure = self._graph.failure, None
                if failure:
                    raise self._database.failure(failure, "Mend that and try again")
                self._graph.tend(state, eagerly=True)
            if time.monotonic() >= until:
                return False
            time.sleep(0.2)
        return state is not None

    def drop(self) -> None:
        """Those of other models too: no feed tells them of memories that left the space."""
        self._drop(f"space = {self._space_key}")

    def drop_outdated(self) -> None:
        """This space's other indexes that no erasure can reach, or that nobody uses any more."""
        unused = f"written < now() - interval '{_UNUSED_DAYS} days'"
        self._drop(f"{self._others()} AND (shape <> {SHAPE} OR {unused})")

    def close(self) -> None:
        self._closing = True
        if self._worker:
            self._worker.join()
        with self._lock:
            self._graph.close()
        self._closing = False

    def _drop(self, which: str) -> None:
        with suppress(Outdated):  # there are none at all
            self._database.run(lambda connection: tables.drop(connection, which), long=True)

    def _own(self) -> str:
        return f"space = {self._space_key} AND layout = {self._layout()}"

    def _others(self) -> str:
        return f"space = {self._space_key} AND layout <> {self._layout()}"

    def _states(self, which: str) -> list[State]:
        return self._database.run(lambda connection: tables.read_states(connection, which))

    def _layout(self) -> int:
        layout = f"{tables.FORMAT} {TERMS_VERSION} {_ROW_LAYOUT} {self.scheme}"
        return signed(xxh3_64_intdigest(layout.encode()))

    def _catch_up(self, until: float) -> State | None:
        while self._lock.acquire(timeout=min(max(until - time.monotonic(), 0), 3600)):
            try:
                if state := self._step():
                    return state
            except Outdated:  # its tables were dropped, by another process or by hand
                if self._state is not UNUSED:
                    self._drop(f"id = {self._state.id}")
            finally:
                self._lock.release()
            if self._closing or time.monotonic() >= until:
                break
        return None

    def _go_on_behind(self) -> None:
        def work() -> None:
            try:
                self._catch_up(math.inf)
            except ByheartError as error:  # the next call meets it too, and says so
                log.warning("Indexing stopped: %s", error)

        if not (self._worker and self._worker.is_alive()):
            self._worker = threading.Thread(target=work, name="indexer", daemon=True)
            self._worker.start()

    def _step(self) -> State | None:
        """Index one page of changes. Returns the state if that was the last."""
        if (state := self._read_state()) is not UNUSED and not state.has_tables:
            raise Outdated
        since, until = self._quiet
        cursor = until if since == state.cursor else state.cursor
        try:
            changes = self._database.store.changes(self._space, KINDS, cursor, PAGE_RECORDS)
        except CursorLost:
            self._quiet = (None, None)
            if cursor == state.cursor:  # the tables are of another history than the records
                raise Outdated from None
            return None
        if changes.records and state is UNUSED:
            state = self._create()
            if state is UNUSED or state.cursor:  # another process dropped it, or was first
                return None
        if not changes.records:
            self._quiet = (state.cursor, changes.cursor)
        elif self._write(state, changes) and (written := self._read_state()).id == state.id:
            state = written
        else:  # another process was first, or has begun the index anew
            return None
        if changes.more:
            return None
        self._settle(state)
        self.level_state = state
        return state

    def _read_state(self) -> State:
        try:
            self._state = next(iter(self._states(self._own())), UNUSED)
        except Outdated:  # not even the list of indexes is there
            self._state = UNUSED
            self._database.set_up()
        return self._state

    def _create(self) -> State:
        naming = self._space_key, self._layout()
        self._database.set_up()
        self._database.run(lambda connection: tables.create(connection, *naming), long=True)
        return self._read_state()

    def _write(self, state: State, changes: Changes) -> bool:
        """Returns False if another process moved the cursor first."""
        database, scheme = self._database, self.scheme
        if self._run_start is None:
            self._run_start = state.passages
        pairs = changed_memories(database.store, changes.records)
        keys = [key_of(memory.id) for memory, _ in pairs]
        stamps = database.read(lambda one: _stamps(Tables(one, state), keys))
        due = [pair for pair in pairs if stamps.get(key_of(pair[0].id)) != stamp_of(*pair)]
        entries = [make_entry(*pair, scheme) for pair in due if pair[0].space == self._space]
        added = state.passages - self._run_start + len(entries)
        if state.has_graph and added > max(conditions.SCANNED, state.passages / _DEARER_IN_A_GRAPH):
            database.run(lambda one: Tables(one, state).run("DROP INDEX IF EXISTS @graph"))
        if erased := [key_of(memory.id) for memory, _ in due if memory.erased]:
            self._erase_from_others(erased)
        replaced = [key_of(memory.id) for memory, _ in due]
        return database.run(
            lambda one: write_page(
                Tables(one, state), self._model, changes.cursor, replaced, entries
            ),
            long=True,
        )

    def _erase_from_others(self, keys: list[int]) -> None:
        """No process may be running on their models, to see the tombstones."""
        for other in self._states(f"{self._others()} AND shape = {SHAPE}"):
            with suppress(Outdated):
                self._database.run(
                    lambda one: remove(Tables(one, other), self._model, keys),  # noqa: B023
                    long=True,
                )

    def _settle(self, state: State) -> None:
        start, self._run_start = self._run_start, None
        if start is not None and state.passages - start > max(_WORTH_ANALYSING, start / 4):
            statement = "ANALYZE (SKIP_LOCKED) @passages, @terms, @postings, @successions"
            self._database.run(lambda one: Tables(one, state).run(statement), long=True)
        self._graph.tend(state)


def _stamps(index: Tables, keys: list[int]) -> dict[int, int]:
    held = index.column(
        f"SELECT fields FROM @passages WHERE key = ANY({hash_array(keys)}) AND part = 0"
    )
    rows = np.frombuffer(b"".join(held), ROW)
    return dict(zip(rows["key"].tolist(), rows["stamp"].tolist(), strict=True))
