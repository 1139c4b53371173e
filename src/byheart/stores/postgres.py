"""The store on PostgreSQL."""

from collections.abc import Callable, Sequence
from typing import Any

import psycopg

from byheart.stores import postgres_schema as schema
from byheart.stores.addresses import Address
from byheart.stores.database import (
    FORMAT,
    PAGE_BYTES,
    DatabaseStore,
    Head,
    NotSetUp,
    Span,
    new_epoch,
)
from byheart.stores.packing import Put, conflict
from byheart.stores.postgres_pool import Connection, Pool, T, is_outage

_PLACING = ("host", "hostaddr", "port", "dbname", "options", "service")
_WRITE = "SELECT * FROM byheart_write(%s, %s, %s, %b, %b, %b, %b, %b, %b, %b)"
_SCAN = """
SELECT seq, data, found FROM (
    SELECT seq, data, count(*) OVER () AS found,
        sum(octet_length(data)) OVER (ORDER BY seq) - octet_length(data) AS bytes_before
    FROM (SELECT seq, data FROM byheart_records WHERE {} ORDER BY seq LIMIT %s) AS page
) AS measured WHERE bytes_before < %s ORDER BY seq"""


class PostgresStore(DatabaseStore):
    DRIVER_ERRORS = (psycopg.Error,)
    COPIES = "old rows until their room is reused, the write-ahead log, and logs of statements"

    def __init__(self, location: str) -> None:
        address = Address.parse(location)
        placing = [address.query.get(name, "") for name in _PLACING]
        super().__init__(address, address.hosts, address.path or address.user, *placing)
        self.pool = Pool(address, self.timeout)

    def run(self, step: Callable[[Connection], T], seconds: float | None = None) -> T:
        """Lend a connection in autocommit to a step that is safe to repeat.

        `seconds` replaces the time-out, for a statement that is known to be slow.
        """
        return self.attempt("use", lambda: self.pool.run(step, seconds))

    def close(self) -> None:
        self.pool.close()

    def _rows(
        self, query: str, values: Sequence[object] = (), seconds: float | None = None
    ) -> list[tuple[Any, ...]]:
        try:
            return self.pool.run(
                lambda one: one.execute(query, values, binary=True).fetchall(), seconds
            )
        except psycopg.errors.UndefinedTable:
            raise NotSetUp from None
        except psycopg.Error as error:
            if error.sqlstate == schema.CONFLICT:
                raise conflict(str(error.diag.message_primary)) from None
            raise

    def _set_up(self) -> None:
        self.pool.run(lambda connection: connection.execute(schema.SET_UP))

    def _head(self) -> Head:
        if not (rows := self._rows("SELECT seq, epoch, format FROM byheart_head")):
            raise self._failure("read", "the table byheart_head is empty", "Restore a backup.")
        return Head(*rows[0])

    def _epoch_of(self, seq: int) -> str | None:
        query = "SELECT epoch FROM byheart_epochs WHERE first_seq <= %s ORDER BY first_seq DESC"
        return next((epoch for (epoch,) in self._rows(f"{query} LIMIT 1", [seq])), None)

    def _fetch(self, ids: list[str]) -> list[bytes]:
        query = "SELECT data FROM byheart_records WHERE id = ANY(%b)"
        return [data for (data,) in self._rows(query, [ids])]

    def _scan(self, span: Span) -> tuple[list[bytes], int]:
        bounds = {"seq > %s": span.after, "seq <= %s": span.until}
        given = {**bounds, "space = %s": span.space, "kind = ANY(%s)": span.kinds}
        tests = {test: value for test, value in given.items() if value is not None}
        are_scarce = span.kinds and set(span.kinds).isdisjoint(schema.PLENTIFUL)
        query = _SCAN.format(" AND ".join([*tests, *([schema.IS_SCARCE] if are_scarce else [])]))
        rows = self._rows(query, [*tests.values(), span.limit, PAGE_BYTES])
        is_all = not rows or rows[0][2] == len(rows) < span.limit
        return [row[1] for row in rows], span.until if is_all else rows[-1][0]

    def _commit(self, puts: list[Put], written: str) -> Head | None:
        columns = map(list, zip(*puts, strict=True))
        bulk = len(puts) // 2000 + sum(len(put.data) for put in puts) // PAGE_BYTES
        try:  # one statement, so a large batch gets more time
            rows = self._rows(
                _WRITE, [FORMAT, written, new_epoch(), *columns], self.timeout * (1 + bulk)
            )
        except psycopg.errors.UndefinedFunction:
            raise NotSetUp from None
        return Head(*rows[0]) if rows else None

    def _probe(self) -> None:
        self._rows(
            """WITH head AS (UPDATE byheart_head SET seq = 0 WHERE false),
                epochs AS (INSERT INTO byheart_epochs SELECT 0, '' WHERE false)
            UPDATE byheart_records SET seq = 0 WHERE false RETURNING seq"""
        )

    def _problems(self) -> list[str]:
        if self._setting("fsync") == "on":
            return []
        return ["PostgreSQL runs with `fsync = off`, so a power cut can lose data. Set it to `on`."]

    def _warnings(self) -> list[str]:
        if self._setting("full_page_writes") == "on":
            return []
        return ["With `full_page_writes = off`, only some file systems survive a power cut."]

    def _setting(self, name: str) -> str:
        return str(self._rows("SELECT current_setting(%s)", [name])[0][0])

    def _size(self) -> int:
        return int(self._rows("SELECT pg_total_relation_size('byheart_records')")[0][0])

    def _is_outage(self, error: Exception) -> bool:
        return is_outage(error)

    def _cause(self, error: Exception) -> str:
        """Without the details, which can quote a row."""
        assert isinstance(error, psycopg.Error)
        return error.diag.message_primary or str(error)
