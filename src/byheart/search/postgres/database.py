"""The store's database, made ready for indexes."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import psycopg
from psycopg import errors

from byheart.errors import StoreError
from byheart.search.postgres.tables import REGISTRY
from byheart.stores.postgres import PostgresStore
from byheart.stores.postgres_pool import Connection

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
    def __init__(self, store: PostgresStore) -> None:
        self.store = store

    def run(self, step: Callable[[Connection], T], *, long: bool = False) -> T:
        """The step must be safe to repeat."""

        def guarded(connection: Connection) -> T:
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

    def read(self, step: Callable[[Connection], T], *, long: bool = False) -> T:
        """The step sees the database as it was at one moment."""

        def in_snapshot(connection: Connection) -> T:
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
        """Also after the database was emptied, or restored without the index."""

        def make(connection: Connection) -> None:
            with connection.transaction():
                connection.execute(f"SELECT pg_advisory_xact_lock({LOCK}, 0); {REGISTRY}")

        self.extension_schema = self.run(self._extension_schema)
        self.run(make)

    def failure(self, cause: object, next_step: str) -> StoreError:
        return StoreError(
            f"Cannot keep the index in {self.store.address}: {cause}. "
            f'{next_step}, or set `index = "local"`.'
        )

    def _extension_schema(self, connection: Connection) -> str:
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
