"""Builds the HNSW graph of a large index. Until it stands, searches compare every passage."""

import logging
import math
import time
from collections.abc import Callable

from psycopg.pq import DiagnosticField

from byheart.errors import StoreError
from byheart.search.postgres import conditions
from byheart.search.postgres.database import LOCK, Database
from byheart.search.postgres.tables import State, Tables
from byheart.stores.postgres_pool import Connection

_OPTIONS = "m = 16, ef_construction = 64"
_KILOBYTES_A_PASSAGE = 1.25
_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


def lacks_graph(state: State) -> bool:
    return state.passages > conditions.SCANNED and not state.has_graph


class GraphBuilder:
    """The server builds it, for as long as that takes, even if this process ends. None waits."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._building: Connection | None = None
        self._tried_at = -math.inf
        self.failure: str | None = None
        """Why the last build that this process asked for ended early."""

    def tend(self, state: State, *, eagerly: bool = False) -> None:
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
            self._note(str(error))

    def _note(self, failure: str) -> None:
        self.failure = failure
        log.warning("Searches stay slow, since their graph was not built: %s", failure)

    def _start(self, state: State) -> None:
        schema = self._database.extension_schema
        connection = self._building = self._database.store.pool.connect()
        tables = Tables(connection, state)
        try:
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
            self._note(message.decode())
        connection.close()
