"""Keeps an index's tables and HNSW graph in sync with the store, from any number of processes."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, pairwise

import numpy as np
from psycopg.pq import DiagnosticField
from xxhash import xxh3_64_intdigest

from byheart.embedding import Model
from byheart.errors import CursorLost, IndexBehind, StoreError
from byheart.runtime.background import Worker
from byheart.search.arrays import Array
from byheart.search.encodings import Scheme
from byheart.search.entries import KINDS, ROW, Entry, changed_memories, key_of, make_entry, stamp_of
from byheart.search.local.segments import LARGEST_COUNT
from byheart.search.postgres import tables
from byheart.search.postgres.tables import (
    BITS,
    BLOCK_BITS,
    LOCK,
    POSTING,
    SHAPE,
    UNUSED,
    Database,
    IndexState,
    Outdated,
    Tables,
    array_of,
    hash_array,
    signed,
    sketches,
    unsigned,
)
from byheart.search.terms import TERMS_VERSION
from byheart.stores.base import Changes
from byheart.stores.postgres import TimedConnection

_OPTIONS = "m = 16, ef_construction = 64"
_KILOBYTES_A_PASSAGE = 1.25
_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


def lacks_graph(state: IndexState) -> bool:
    return state.passages > tables.SCANNED and not state.has_graph


class GraphBuilder:
    """Has the server build the HNSW graph, which goes on even if this process ends."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._building: TimedConnection | None = None
        self._tried_at = -math.inf
        self.failure: str | None = None
        """Why the last build that this process asked for ended early."""

    def poll_or_start(self, state: IndexState, *, eagerly: bool = False) -> None:
        """Callers hold a lock."""
        if self._building and state.has_graph:
            self.close()
        elif self._building:
            self._try(self._poll)
        elif lacks_graph(state) and (eagerly or time.monotonic() > self._tried_at + _RETRY_SECONDS):
            self._tried_at, self.failure = time.monotonic(), None
            self._try(lambda: self._start(state))

    def close(self) -> None:
        if self._building:
            self._building.close()
        self._building, self._tried_at = None, -math.inf

    def _try(self, step: Callable[[], None]) -> None:
        """A search is right without the graph, so this must not fail it."""
        try:
            self._database.store.attempt("index", step)
        except StoreError as error:
            self._record_failure(str(error))

    def _record_failure(self, failure: str) -> None:
        self.failure = failure
        log.warning("Searches stay slow, since their graph was not built: %s", failure)

    def _start(self, state: IndexState) -> None:
        schema = self._database.extension_schema
        connection = self._building = self._database.store.pool.connect()
        tables = Tables(connection, state)
        try:
            if connection.is_pooled:  # the lock and the settings would stay with its other clients
                raise StoreError(
                    "The graph cannot be built through a pooler. Run `byheart index` once with "
                    "the server's direct URL in `BYHEART_STORE`."
                )
            [(is_ours, has_graph)] = tables.rows(
                f"""SELECT pg_try_advisory_lock({LOCK}, '@passages'::regclass::oid::integer),
                (SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('@graph'))"""
            )
            if not is_ours or has_graph:
                connection.close()
                self._building = None
                return
            # It is many times quicker in memory. Workers would need that much shared memory.
            tables.run(f"""
                SELECT set_config('maintenance_work_mem', greatest(
                    pg_size_bytes(current_setting('maintenance_work_mem')) / 1024,
                    least(
                        pg_size_bytes(current_setting('effective_cache_size')) / 2048,
                        {int(state.passages * _KILOBYTES_A_PASSAGE)}
                    )
                )::text, false);
                SET max_parallel_maintenance_workers = 0; DROP INDEX IF EXISTS @graph;
                SET statement_timeout = 0; SET lock_timeout = 0;
                SET client_connection_check_interval = 0; SET client_min_messages = error;
                SET idle_session_timeout = '5s'""")
            statement = f"""CREATE INDEX CONCURRENTLY {tables.sql("@graph ON @passages")}
                USING hnsw (sketch {schema}.bit_hamming_ops) WITH ({_OPTIONS})"""
            connection.pgconn.send_query(statement.encode())
        except BaseException:
            connection.close()
            self._building = None
            raise

    def _poll(self) -> None:
        assert self._building
        connection, self._building = self._building, None
        connection.pgconn.consume_input()
        if connection.pgconn.is_busy():
            self._building = connection
            return
        result = connection.pgconn.get_result()
        if result and (message := result.error_field(DiagnosticField.MESSAGE_PRIMARY)):
            self._record_failure(message.decode())
        connection.close()


# In binary, a bit string is its length followed by its bytes, so it travels as `bytea`.
_COPIED = "int4 int4 int8 int8 int8 float8 float8 text int8[] bytea bytea bytea int8[] bytea"
_BITS_HEADER = BITS.to_bytes(4)
# A client that freezes must not keep every other from reading. What a crash loses is derived again.
_WRITING = """SET LOCAL idle_in_transaction_session_timeout = '30s'; SET LOCAL lock_timeout = '50s';
    SET LOCAL synchronous_commit = off; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"""


def write_page(
    tables: Tables, model: Model, cursor: str, keys: Sequence[int], entries: Sequence[Entry]
) -> bool:
    """Put the entries in the place of what the keys name. False if another process was first."""
    with tables.connection.transaction():
        tables.run(_WRITING)
        claimed = tables.rows(
            "UPDATE byheart_indexes SET cursor = %s, written = DEFAULT "
            "WHERE id = %s AND cursor IS NOT DISTINCT FROM %s RETURNING next_number",
            *(cursor, tables.state.id, tables.state.cursor),
        )
        if claimed and (keys or entries):
            _replace(tables, model, claimed[0][0], keys, entries)
    return bool(claimed)


def remove(tables: Tables, model: Model, keys: Sequence[int]) -> None:
    """Take these memories out ahead of the index's cursor."""
    with tables.connection.transaction():
        tables.run(_WRITING)
        entry = f"SELECT next_number FROM byheart_indexes WHERE id = {tables.state.id} FOR UPDATE"
        for first in tables.column(entry):
            held = tables.column(f"SELECT key FROM @passages WHERE key = ANY({hash_array(keys)})")
            _replace(tables, model, first, list(map(unsigned, held)), [])


def _replace(
    tables: Tables, model: Model, first: int, keys: Sequence[int], entries: Sequence[Entry]
) -> None:
    gone = tables.rows(
        f"DELETE FROM @passages WHERE key = ANY({hash_array(keys)}) RETURNING number, fields, terms"
    )
    _replace_successions(tables, entries, keys)
    memories = [entry for entry in entries if not entry.rows[0].erased]
    rows = np.array([row for entry in memories for row in entry.rows], ROW)
    counted = [terms for entry in memories for terms in entry.terms]
    terms = np.fromiter(chain.from_iterable(counted), np.uint64).view(np.int64)
    sizes = np.array([len(row_terms) for row_terms in counted], np.intp)
    if memories:
        _copy_passages(tables, model, first, memories, rows, np.split(terms, sizes.cumsum()[:-1]))

    postings = np.empty(len(terms), POSTING)
    postings["number"] = np.arange(first, first + len(rows)).repeat(sizes)
    counts = np.fromiter(chain.from_iterable(row_terms.values() for row_terms in counted), np.int64)
    postings["count"] = counts.clip(max=LARGEST_COUNT)
    gone_terms = np.frombuffer(b"".join(row[2] for row in gone), "<i8")
    _count_terms(tables, terms, gone_terms)
    if len(gone_terms):
        numbers = np.array([row[0] for row in gone]).repeat([len(row[2]) // 8 for row in gone])
        kept_terms, kept = _take_blocks(tables, gone_terms, numbers)
        terms, postings = np.concatenate([kept_terms, terms]), np.concatenate([kept, postings])
    _append_postings(tables, terms, postings)

    changes = _totals(rows) - _totals(np.frombuffer(b"".join(row[1] for row in gone), ROW))
    tables.rows(
        """UPDATE byheart_indexes SET memories = memories + %s, unembedded = unembedded + %s,
            passages = passages + %s, length = length + %s, next_number = %s, version = DEFAULT
        WHERE id = %s""",
        *(*changes.tolist(), first + len(rows), tables.state.id),
    )


def _totals(rows: Array) -> Array:
    heads = rows["part"] == 0
    lacking = heads & (rows["scale"] == 0)
    return np.array([heads.sum(), lacking.sum(), len(rows), rows["length"].sum()], np.int64)


def _replace_successions(tables: Tables, entries: Sequence[Entry], keys: Sequence[int]) -> None:
    tables.run(f"DELETE FROM @successions WHERE key = ANY({hash_array(keys)})")
    links = [
        (signed(old), signed(head.key), entry.id, head.created, head.sequence)
        for entry in entries
        for head in entry.rows[:1]
        for old in set(entry.supersedes)
    ]
    if links:
        with tables.connection.cursor().copy(tables.sql("COPY @successions FROM STDIN")) as copy:
            for link in links:
                copy.write_row(link)


def _copy_passages(
    tables: Tables, model: Model, first: int, entries: list[Entry], rows: Array, terms: list[Array]
) -> None:
    vectors = [entry.vectors.passages for entry in entries if entry.vectors]
    scales = rows["scale"][rows["scale"] > 0, None]
    sketched = iter(sketches(model, np.concatenate(vectors) * scales) if vectors else ())
    fields, place = rows.view(np.uint8).reshape(len(rows), -1), 0
    statement = tables.sql("COPY @passages FROM STDIN (FORMAT binary)")
    with tables.connection.cursor().copy(statement) as copy:
        copy.set_types(_COPIED.split())
        for entry in entries:
            facets = [signed(label) for label in entry.labels if label != entry.rows[0].key]
            for row in entry.rows:
                sketch = vector = None
                if entry.vectors:
                    sketch = _BITS_HEADER + next(sketched).tobytes()
                    vector = entry.vectors.passages[row.part].tobytes()
                order = (signed(row.session), row.sequence, row.created, row.dated)
                tags = [] if row.part else list(map(signed, entry.tags))
                content = (fields[place].tobytes(), vector, tags, terms[place].tobytes())
                naming = (first + place, row.part, signed(row.key))
                copy.write_row((*naming, *order, entry.id, facets, sketch, *content))
                place += 1


def _count_terms(tables: Tables, added: Array, removed: Array) -> None:
    terms, places = np.unique(np.concatenate([added, removed]), return_inverse=True)
    changes = np.bincount(places, np.repeat([1, -1], [len(added), len(removed)])).astype(np.int64)
    terms, changes = terms[changes != 0], changes[changes != 0]
    tables.run(
        f"""INSERT INTO @terms AS held
        SELECT * FROM unnest({array_of(terms, "bigint")}, {array_of(changes)})
        ON CONFLICT (term) DO UPDATE SET passages = held.passages + excluded.passages;
        DELETE FROM @terms
        WHERE term = ANY({array_of(terms[changes < 0], "bigint")}) AND passages = 0"""
    )


def _take_blocks(tables: Tables, terms: Array, numbers: Array) -> tuple[Array, Array]:
    """Delete the blocks that hold these postings. Returns the other postings that they held."""
    pairs = np.unique(np.stack([terms, numbers >> BLOCK_BITS]), axis=1)
    blocks = tables.rows(
        f"""DELETE FROM @postings AS held
        USING unnest({array_of(pairs[0], "bigint")}, {array_of(pairs[1])}) AS gone (term, block)
        WHERE (held.term, held.block) = (gone.term, gone.block) RETURNING held.term, packed"""
    )
    postings = np.frombuffer(b"".join(packed for _, packed in blocks), POSTING)
    sizes = [len(packed) // POSTING.itemsize for _, packed in blocks]
    kept = ~np.isin(postings["number"], numbers)
    return np.array([term for term, _ in blocks], np.int64).repeat(sizes)[kept], postings[kept]


def _append_postings(tables: Tables, terms: Array, postings: Array) -> None:
    if not len(terms):
        return
    order = np.lexsort((postings["number"], terms))
    terms, postings = terms[order], postings[order]
    blocks = postings["number"] >> BLOCK_BITS
    opens = np.append(True, (terms[1:] != terms[:-1]) | (blocks[1:] != blocks[:-1])).nonzero()[0]
    packed, ends = postings.tobytes(), (np.append(opens, len(terms)) * POSTING.itemsize).tolist()
    tables.rows(
        f"""INSERT INTO @postings AS held
        SELECT * FROM unnest({array_of(terms[opens], "bigint")}, {array_of(blocks[opens])}, %b)
        ON CONFLICT (term, block) DO UPDATE SET packed = held.packed || excluded.packed""",
        [packed[start:end] for start, end in pairwise(ends)],
    )


PATIENCE_SECONDS = 30
"""How long a call indexes before it leaves the rest to the background, and fails."""
PAGE_RECORDS = 8192
_PATIENCE_WHILE_CATCHING_UP_SECONDS = 1
_GRAPH_INSERT_COST = 8
"""Adding a passage to a graph costs so many times its share of building a new one."""
_WORTH_ANALYSING = 1000
_UNUSED_DAYS = 30
_ROW_LAYOUT = str(ROW.descr)


class IndexFollower:
    """Applies the store's change feed to the tables of one space."""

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
        """The passages that the index had when it was last in sync."""
        self._worker = Worker("indexing")
        self._closing = False
        self._state = UNUSED
        """As it was last read."""
        self.synced_state: IndexState | None = None
        """As it was when it last held everything."""

    @property
    def scheme(self) -> Scheme | None:
        self._scheme = self._scheme or Scheme.if_known(self._model)
        return self._scheme

    def catch_up(self) -> IndexState:
        """The index's state, once it holds all that was written before this call."""
        is_catching_up = self._worker.busy
        seconds = _PATIENCE_WHILE_CATCHING_UP_SECONDS if is_catching_up else PATIENCE_SECONDS
        if state := self._index_until(time.monotonic() + seconds):
            return state
        self._continue_in_background()
        raise IndexBehind(
            f"The index in {self._database.store.address} is still being filled: it has "
            f"{self._state.memories:,} memories of this project or scope. "
            "Try again later, or run `byheart index`, which waits for it."
        )

    def build(self, until: float) -> bool:
        """Work, or wait for the graph, until that time. Returns whether all is done."""
        while (state := self._index_until(until)) and lacks_graph(state):
            with self._lock:
                failure, self._graph.failure = self._graph.failure, None
                if failure:
                    raise self._database.failure(failure, "Fix that and try again")
                self._graph.poll_or_start(state, eagerly=True)
            if time.monotonic() >= until:
                return False
            time.sleep(0.2)
        return state is not None

    def drop(self) -> None:
        """Drop the space's indexes for every model: no feed tells of memories that left it."""
        self._drop(f"space = {self._space_key}")

    def drop_outdated(self) -> None:
        """Drop the space's other indexes that erasures cannot reach, or that nobody uses."""
        unused = f"written < now() - interval '{_UNUSED_DAYS} days'"
        self._drop(f"{self._others()} AND (shape <> {SHAPE} OR {unused})")

    def close(self) -> None:
        self._closing = True
        self._worker.drain()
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

    def _states(self, which: str) -> list[IndexState]:
        return self._database.run(lambda connection: tables.read_states(connection, which))

    def _layout(self) -> int:
        layout = f"{tables.FORMAT} {TERMS_VERSION} {_ROW_LAYOUT} {self.scheme}"
        return signed(xxh3_64_intdigest(layout.encode()))

    def _index_until(self, until: float) -> IndexState | None:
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

    def _continue_in_background(self) -> None:
        if not self._worker.busy:
            self._worker.wake(lambda: self._index_until(math.inf))

    def _step(self) -> IndexState | None:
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
        self._after_catching_up(state)
        self.synced_state = state
        return state

    def _read_state(self) -> IndexState:
        try:
            self._state = next(iter(self._states(self._own())), UNUSED)
        except Outdated:  # not even the list of indexes is there
            self._state = UNUSED
            self._database.set_up()
        return self._state

    def _create(self) -> IndexState:
        naming = self._space_key, self._layout()
        self._database.set_up()
        self._database.run(lambda connection: tables.create(connection, *naming), long=True)
        return self._read_state()

    def _write(self, state: IndexState, changes: Changes) -> bool:
        """Returns False if another process moved the cursor first."""
        database, scheme = self._database, self.scheme
        if self._run_start is None:
            self._run_start = state.passages
        pairs = changed_memories(database.store, changes.records)
        keys = [key_of(memory.id) for memory, _ in pairs]
        stamps = database.read(lambda connection: _stamps(Tables(connection, state), keys))
        due = [pair for pair in pairs if stamps.get(key_of(pair[0].id)) != stamp_of(*pair)]
        entries = [make_entry(*pair, scheme) for pair in due if pair[0].space == self._space]
        added = state.passages - self._run_start + len(entries)
        if state.has_graph and added > max(tables.SCANNED, state.passages / _GRAPH_INSERT_COST):
            database.run(
                lambda connection: connection.transact(
                    Tables(connection, state).sql("DROP INDEX IF EXISTS @graph")
                )
            )
        if erased := [key_of(memory.id) for memory, _ in due if memory.erased]:
            self._erase_from_others(erased)
        replaced = [key_of(memory.id) for memory, _ in due]
        return database.run(
            lambda connection: write_page(
                Tables(connection, state), self._model, changes.cursor, replaced, entries
            ),
            long=True,
        )

    def _erase_from_others(self, keys: list[int]) -> None:
        """No process may be running on their models, to see the tombstones."""
        for other in self._states(f"{self._others()} AND shape = {SHAPE}"):
            with suppress(Outdated):
                self._database.run(
                    lambda connection: remove(Tables(connection, other), self._model, keys),  # noqa: B023
                    long=True,
                )

    def _after_catching_up(self, state: IndexState) -> None:
        start, self._run_start = self._run_start, None
        if start is not None and state.passages - start > max(_WORTH_ANALYSING, start / 4):
            statement = "ANALYZE (SKIP_LOCKED) @passages, @terms, @postings, @successions"
            self._database.run(
                lambda connection: Tables(connection, state).run(statement), long=True
            )
        self._graph.poll_or_start(state)


def _stamps(index: Tables, keys: list[int]) -> dict[int, int]:
    held = index.column(
        f"SELECT fields FROM @passages WHERE key = ANY({hash_array(keys)}) AND part = 0"
    )
    rows = np.frombuffer(b"".join(held), ROW)
    return dict(zip(rows["key"].tolist(), rows["stamp"].tolist(), strict=True))
