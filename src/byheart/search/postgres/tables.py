"""The index's tables in PostgreSQL, the sketches in them, and filters as SQL conditions.

A sketch is a vector hashed to bits. An HNSW graph over sketches is a quarter of the size of one
over vectors, and fits every model.

Each space and model has its own tables, so a small project is never searched through a large one's
graph. The tables hold hashes and vectors, and no text. Statements contain only numbers, never what
a user wrote.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from hashlib import shake_128
from typing import Any, Self, TypeVar

import numpy as np
import psycopg
from psycopg import errors
from xxhash import xxh3_64_intdigest

from byheart.embedding import Model
from byheart.embedding.calibration import centres
from byheart.errors import StoreError
from byheart.search.arrays import Array, Floats
from byheart.search.entries import ROW, facet_hash, key_of
from byheart.search.queries import Filter
from byheart.stores.postgres import PostgresStore, TimedConnection

BITS = 1536


def sketches(model: Model, units: Floats) -> Array:
    """The sketch of each unit vector, as a row of bytes."""
    return np.packbits((units - centres(model).vector) @ _planes(units.shape[-1]) > 0, axis=-1)


def sketch_literal(model: Model, unit: Floats) -> str:
    return f"X'{sketches(model, unit).tobytes().hex()}'"


@lru_cache(maxsize=2)
def _planes(width: int) -> Floats:
    """Random rotations side by side, the same on every machine."""
    blocks = []
    for first in range(0, BITS, width):
        shape = (width, min(width, BITS - first))
        noise = shake_128(str(first).encode()).digest(shape[0] * shape[1])
        rotation, triangle = np.linalg.qr(np.ndarray(shape, np.uint8, noise) - 127.5)
        blocks.append(rotation * np.sign(triangle.diagonal()))
    return np.concatenate(blocks, axis=1, dtype=np.float32)


FORMAT = 2
SHAPE = xxh3_64_intdigest(f"{FORMAT} {ROW.descr}".encode()) >> 1
POSTING: np.dtype[Any] = np.dtype([("number", "<i4"), ("count", "u1")])
BLOCK_BITS = 12
"""A term's postings are packed by blocks of passages, so that a write rewrites little."""

# Indexes of one `shape` have the same columns. Those of one `layout` also have the same content.
REGISTRY = """
CREATE TABLE IF NOT EXISTS byheart_indexes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    space bigint NOT NULL,
    layout bigint NOT NULL,
    shape bigint NOT NULL,
    written timestamptz NOT NULL DEFAULT now(),
    cursor text,
    version text NOT NULL DEFAULT gen_random_uuid(),
    next_number integer NOT NULL DEFAULT 0,
    memories bigint NOT NULL DEFAULT 0,
    unembedded bigint NOT NULL DEFAULT 0,
    passages bigint NOT NULL DEFAULT 0,
    length bigint NOT NULL DEFAULT 0,
    UNIQUE (space, layout)
)"""

# The passages of a memory have consecutive numbers. `fields` is a `Row`.
_TABLES = f"""
CREATE TABLE @passages (
    number integer PRIMARY KEY,
    part integer NOT NULL,
    key bigint NOT NULL,
    session bigint NOT NULL,
    sequence bigint NOT NULL,
    created double precision NOT NULL,
    dated double precision NOT NULL,
    id text NOT NULL,
    facets bigint[] NOT NULL,
    sketch bit({BITS}),
    fields bytea NOT NULL,
    vector bytea,
    tags bigint[] NOT NULL,
    terms bytea NOT NULL
);
ALTER TABLE @passages ALTER sketch SET STORAGE PLAIN, ALTER vector SET STORAGE MAIN;
CREATE INDEX ON @passages (key);
CREATE INDEX ON @passages (created, sequence);
CREATE INDEX ON @passages (dated);
CREATE INDEX ON @passages (session, sequence, number) WHERE part = 0;
CREATE INDEX ON @passages (created, sequence) WHERE part = 0 AND sketch IS NULL;
CREATE INDEX ON @passages USING gin (facets) WITH (fastupdate = off);

CREATE TABLE @terms (term bigint PRIMARY KEY, passages integer NOT NULL) WITH (fillfactor = 70);
CREATE TABLE @postings (
    term bigint, block integer, packed bytea NOT NULL, PRIMARY KEY (term, block)
);
ALTER TABLE @postings ALTER packed SET STORAGE EXTERNAL;

CREATE TABLE @successions (
    old bigint, key bigint, id text NOT NULL,
    created double precision NOT NULL, sequence bigint NOT NULL,
    PRIMARY KEY (old, key)
);
CREATE INDEX ON @successions (key)"""

_STATE = """
SELECT id, cursor, version, memories, unembedded, passages, length, EXISTS (
    SELECT FROM pg_index
    WHERE indexrelid = to_regclass('byheart_index_' || id || '_graph') AND indisvalid
), (
    SELECT every(to_regclass('byheart_index_' || id || '_' || name) IS NOT NULL)
    FROM unnest('{passages,terms,postings,successions}'::text[]) AS name
)
FROM byheart_indexes WHERE """


@dataclass(frozen=True, slots=True)
class IndexState:
    """An index's row in `byheart_indexes`, as it was read."""

    id: int
    cursor: str | None
    version: str
    memories: int
    unembedded: int
    passages: int
    length: int
    """The terms in all passages."""
    has_graph: bool
    has_tables: bool


UNUSED = IndexState(0, None, "", 0, 0, 0, 0, has_graph=False, has_tables=False)
"""Of a space without records. It gets no tables, since each user has one in each project."""


@dataclass(frozen=True, slots=True)
class Tables:
    """One index, on a borrowed connection."""

    connection: TimedConnection
    state: IndexState

    def sql(self, statement: str) -> str:
        return _named(statement, self.state.id)

    def run(self, statement: str) -> None:
        self.connection.execute(self.sql(statement), prepare=False)

    def rows(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        """Run a statement, in which `@passages` is this index's table of that name."""
        sql = self.sql(statement)
        cursor = self.connection.execute(sql, values or None, prepare=False, binary=True)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def column(self, statement: str) -> list[Any]:
        return [row[0] for row in self.rows(statement)]


def read_states(connection: TimedConnection, which: str) -> list[IndexState]:
    """The state of each index whose row meets this SQL condition."""
    return [IndexState(*row) for row in connection.execute(_STATE + which, binary=True).fetchall()]


def create(connection: TimedConnection, space: int, layout: int) -> None:
    with connection.transaction():
        for (id,) in connection.execute(
            "INSERT INTO byheart_indexes (space, layout, shape) VALUES (%s, %s, %s) "
            "ON CONFLICT DO NOTHING RETURNING id",
            [space, layout, SHAPE],
        ).fetchall():
            connection.execute(_named(_TABLES, id))


def drop(connection: TimedConnection, which: str) -> None:
    with connection.transaction():
        doomed = connection.execute(f"DELETE FROM byheart_indexes WHERE {which} RETURNING id")
        for (id,) in doomed.fetchall():
            statements = """
                SELECT pg_cancel_backend(pid) FROM pg_stat_progress_create_index
                WHERE datname = current_database() AND relid = to_regclass('@passages');
                DROP TABLE IF EXISTS @passages, @terms, @postings, @successions"""
            connection.execute(_named(statements, id))


def signed(hash: int) -> int:
    """The same 64 bits, as PostgreSQL reads them."""
    return hash - (hash >> 63 << 64)


def unsigned(hash: int) -> int:
    return hash % 2**64


def hash_array(hashes: Iterable[int]) -> str:
    return array_of(map(signed, hashes), "bigint")


def array_of(numbers: Iterable[int] | Array, type: str = "integer") -> str:
    listed = numbers.tolist() if isinstance(numbers, np.ndarray) else numbers
    return f"'{{{','.join(map(str, listed))}}}'::{type}[]"


def numbered(numbers: Iterable[int] | Array) -> str:
    """A test on `number`. Given the list itself, the planner would weigh every item."""
    return f"number = ANY((SELECT {array_of(numbers)})::integer[])"


def _named(statement: str, id: int) -> str:
    return statement.replace("@", f"byheart_index_{id}_")


T = TypeVar("T")

LONG_SECONDS = 60
"""For a statement that writes, or reads a whole space. Others have the store's own time-out."""
LOCK = int.from_bytes(b"byhi")

_LEAST_VERSION = [0, 8]
_EXTENSION = """SELECT extnamespace::regnamespace::text, string_to_array(extversion, '.')::integer[]
    FROM pg_extension WHERE extname = 'vector'"""
# Every statement is written for an index. The planner's guesses at rare facets are far too high.
_BEGIN_READING = """BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL work_mem = '32MB';
    SET LOCAL max_parallel_workers_per_gather = 0"""


class Outdated(Exception):
    """What a read started from has changed under it, so it must start again."""


class Database:
    """Runs the index's statements on the store's connections."""

    def __init__(self, store: PostgresStore) -> None:
        self.store = store

    def run(self, step: Callable[[TimedConnection], T], *, long: bool = False) -> T:
        """The step must be safe to repeat."""

        def guarded(connection: TimedConnection) -> T:
            try:
                return step(connection)
            except errors.UndefinedTable:
                raise Outdated from None
            except errors.InsufficientPrivilege as error:
                raise self.failure(
                    error.diag.message_primary,
                    "Let this user create tables in its schema (`GRANT CREATE ON SCHEMA`), "
                    "and give every byheart that uses this index the same user",
                ) from None

        return self.store.run(guarded, max(LONG_SECONDS, self.store.timeout) if long else None)

    def read(self, step: Callable[[TimedConnection], T], *, long: bool = False) -> T:
        """The step sees the database as it was at one moment."""

        def in_snapshot(connection: TimedConnection) -> T:
            connection.execute(_BEGIN_READING, prepare=False)
            try:
                return step(connection)
            finally:
                if not connection.closed:  # `ROLLBACK` would drop the prepared statements
                    connection.execute("COMMIT", prepare=False)

        return self.run(in_snapshot, long=long)

    @cached_property
    def extension_schema(self) -> str:
        """Where pgvector is, quoted: it need not be on the search path."""
        return self.run(self._extension_schema)

    def set_up(self) -> None:
        """Create the tables, also after the database was emptied, or restored without the index."""

        def make(connection: TimedConnection) -> None:
            with connection.transaction():
                connection.execute(f"SELECT pg_advisory_xact_lock({LOCK}, 0); {REGISTRY}")

        self.extension_schema = self.run(self._extension_schema)
        self.run(make)

    def failure(self, cause: object, next_step: str) -> StoreError:
        return StoreError(
            f"Cannot keep the index in {self.store.address}: {cause}. "
            f'{next_step}, or set `index = "local"`.'
        )

    def _extension_schema(self, connection: TimedConnection) -> str:
        if (found := connection.execute(_EXTENSION).fetchone()) is None:
            try:
                with connection.transaction():
                    connection.execute(f"SELECT pg_advisory_xact_lock({LOCK}, 0)")
                    connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
            except (psycopg.NotSupportedError, errors.UndefinedFile):
                raise self.failure(
                    "its server lacks the extension pgvector", "Install pgvector 0.8 or later there"
                ) from None
            except errors.InsufficientPrivilege:
                raise self.failure(
                    "this user may not switch on the extension pgvector",
                    "Have an administrator run `CREATE EXTENSION vector` in that database",
                ) from None
            return self._extension_schema(connection)
        if found[1] < _LEAST_VERSION:
            raise self.failure(
                "its pgvector is older than 0.8",
                "Install a later one and run `ALTER EXTENSION vector UPDATE`",
            )
        return str(found[0])


SCANNED = 10_000
"""So many passages are compared one by one about as quickly as a graph is searched."""
_SAMPLED = 1500

_SUPERSEDED = "EXISTS (SELECT FROM @successions WHERE old = passage.key)"


@dataclass(frozen=True, slots=True)
class Condition:
    """A filter as SQL on `@passages AS passage`, in parts that can each use an SQL index."""

    required: tuple[str, ...]
    excluded: tuple[str, ...]

    @classmethod
    def of(cls, filter: Filter) -> Self:
        required = [_has_any(group) for group in (*zip(filter.all_of), *filter.any_of)]
        excluded = [_has_any(filter.none_of)] if filter.none_of else []
        if filter.since is not None:
            required.append(f"created >= {filter.since.timestamp()!r}")
        if filter.until is not None:
            required.append(f"created < {filter.until.timestamp()!r}")
        if filter.superseded is not None:
            (required if filter.superseded else excluded).append(_SUPERSEDED)
        if filter.except_ids:
            excluded.append(f"key = ANY({hash_array(map(key_of, filter.except_ids))})")
        return cls(tuple(required), tuple(excluded))

    def __str__(self) -> str:
        return " AND ".join([*self.required, *(f"NOT {part}" for part in self.excluded)]) or "true"

    def also(self, test: str) -> Self:
        return replace(self, required=(*self.required, test))

    def share(self, tables: Tables) -> float:
        """Roughly how many pass, from 0 to 1. It only chooses between ways to the same answer."""
        if not self.required or tables.state.passages <= SCANNED:
            return 1
        [share] = tables.column(
            f"SELECT avg(({self})::integer)::real FROM @passages AS passage "
            f"TABLESAMPLE SYSTEM ({min(100 * _SAMPLED / tables.state.passages, 100)})"
        )
        return share or 0


def are_few(tables: Tables, share: float) -> bool:
    """Whether few enough passages pass for a scan to be quicker than the graph."""
    passing = share * tables.state.passages
    return passing <= SCANNED or passing * share <= SCANNED / 2


def _has_any(facets: tuple[str, ...]) -> str:
    return f"facets && {hash_array(map(facet_hash, facets))}"
