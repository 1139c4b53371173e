"""The tables of the index. Each space has its own for each model, listed in `byheart_indexes`.

So a small project is never searched through a large one's graph, and models never mix. They hold
hashes and vectors, and no text. Statements spell out only numbers, never what a user wrote.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest

from byheart.search.arrays import Array
from byheart.search.entries import ROW
from byheart.search.postgres.sketches import BITS
from byheart.stores.postgres_pool import Connection

FORMAT = 1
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
class State:
    """An index's entry in the list, as it was read."""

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


UNUSED = State(0, None, "", 0, 0, 0, 0, has_graph=False, has_tables=False)
"""Of a space without records. It gets no tables, since each user has one in each project."""


@dataclass(frozen=True, slots=True)
class Tables:
    """One index, on a borrowed connection."""

    connection: Connection
    state: State

    def sql(self, statement: str) -> str:
        return _named(statement, self.state.id)

    def run(self, statement: str) -> None:
        self.connection.execute(self.sql(statement), prepare=False)

    def rows(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        """In a statement, `@passages` is this index's table of that name."""
        sql = self.sql(statement)
        cursor = self.connection.execute(sql, values or None, prepare=False, binary=True)
        return cursor.fetchall() if cursor.pgresult and cursor.pgresult.nfields else []

    def column(self, statement: str) -> list[Any]:
        return [row[0] for row in self.rows(statement)]


def read_states(connection: Connection, which: str) -> list[State]:
    """Of the indexes whose entries meet this condition."""
    return [State(*row) for row in connection.execute(_STATE + which, binary=True).fetchall()]


def create(connection: Connection, space: int, layout: int) -> None:
    with connection.transaction():
        for (id,) in connection.execute(
            "INSERT INTO byheart_indexes (space, layout, shape) VALUES (%s, %s, %s) "
            "ON CONFLICT DO NOTHING RETURNING id",
            [space, layout, SHAPE],
        ).fetchall():
            connection.execute(_named(_TABLES, id))


def drop(connection: Connection, which: str) -> None:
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
