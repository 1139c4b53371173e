"""The store on PostgreSQL.

psycopg's own pool connects in the background, where a wrong password looks like an outage.
"""

import math
import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, TypeVar

import psycopg
from psycopg.abc import PQGen

from byheart.domain.kinds import ATTACHED_KINDS
from byheart.stores.addresses import Address
from byheart.stores.database import (
    AWAIT_PRIMARY,
    FORMAT,
    PAGE_BYTES,
    DatabaseStore,
    Head,
    NotSetUp,
    Put,
    Span,
    conflict,
    new_epoch,
)

CONFLICT = "BH001"
PLENTIFUL = ("memory", *ATTACHED_KINDS)
IS_SCARCE = f"kind NOT IN {PLENTIFUL}"
"""These have an index of their own, or reading a project's issues would walk all its memories."""

# The head's row is locked until commit, so changes become visible in the order of their numbers.
# The whole write is one statement: no client can stall while it holds that lock.
SET_UP = f"""
SELECT pg_advisory_xact_lock({int.from_bytes(b"byht")});

DO $set_up$ BEGIN
IF EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = (current_schema, 'byheart_head'))
THEN RETURN; END IF;

CREATE TABLE byheart_records (
    id text COLLATE "C" PRIMARY KEY,
    seq bigint NOT NULL UNIQUE,
    kind text COLLATE "C" NOT NULL,
    space text COLLATE "C" NOT NULL,
    revision text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE byheart_epochs (first_seq bigint PRIMARY KEY, epoch text NOT NULL);
CREATE TABLE byheart_head (
    seq bigint NOT NULL, epoch text NOT NULL, format integer NOT NULL
);
CREATE INDEX byheart_records_by_space ON byheart_records (space, seq) INCLUDE (kind);
CREATE INDEX byheart_records_scarce ON byheart_records (space, kind, seq) WHERE {IS_SCARCE};
INSERT INTO byheart_head VALUES (0, md5(gen_random_uuid()::text), {FORMAT});
INSERT INTO byheart_epochs SELECT seq, epoch FROM byheart_head;

CREATE OR REPLACE FUNCTION byheart_write(
    known_format integer, written text, new_epoch text, ids text[], kinds text[], spaces text[],
    revisions text[], parents text[], or_parents text[], contents bytea[]
) RETURNS SETOF byheart_head LANGUAGE plpgsql AS $write$
DECLARE
    head byheart_head;
    put record;
    stored text;
    last_seq bigint;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    SELECT * INTO STRICT head FROM byheart_head FOR UPDATE;
    IF head.format > known_format THEN
        RETURN NEXT head;
        RETURN;
    END IF;
    last_seq := head.seq;
    FOR put IN SELECT * FROM unnest(ids, kinds, spaces, revisions, parents, or_parents, contents)
        AS given (id, kind, space, revision, parent, or_parent, data)
    LOOP
        stored := coalesce((SELECT revision FROM byheart_records WHERE id = put.id), '');
        CONTINUE WHEN stored = put.revision;
        IF stored NOT IN (put.parent, put.or_parent) THEN
            RAISE USING ERRCODE = '{CONFLICT}', MESSAGE = put.id;
        END IF;
        last_seq := last_seq + 1;
        INSERT INTO byheart_records
        VALUES (put.id, last_seq, put.kind, put.space, put.revision, put.data)
        ON CONFLICT (id) DO UPDATE SET (seq, kind, space, revision, data)
            = (last_seq, put.kind, put.space, put.revision, put.data);
    END LOOP;
    IF last_seq = head.seq THEN RETURN; END IF;
    IF written <> head.seq || ':' || head.epoch THEN
        head.epoch := new_epoch;
        INSERT INTO byheart_epochs VALUES (head.seq + 1, new_epoch);
    END IF;
    RETURN QUERY UPDATE byheart_head SET seq = last_seq, epoch = head.epoch RETURNING *;
END $write$;

END $set_up$;
"""

T = TypeVar("T")
IDLE_CONNECTIONS = 12

# libpq gives no error code for a failure to connect.
_OUTAGE_WORDS = re.compile(
    "Is the server running|closed the connection|connection is (closed|lost|bad)|timeout expired"
    "|the database system is|too many|connection slots|terminating connection|SYSCALL|unexpected"
    "|(resolve|translate) host|could not (send|receive)|consuming input|(sending|flushing).* failed"
    "|session is read-only|in hot standby mode"  # no host is the primary yet
    # The words of poolers, which are full or have lost their server:
    "|no more connections|[Mm]ax client conn|cannot connect to server|login has been failing"
    "|_timeout|server conn crashed|shutting down"
)
# A standby answers 25006 to a write, and 40001 to a read that holds up its replay.
_OUTAGE_CODES = ("08", "25006", "40001", "53300", "55P03", "57014", "57P")


class TimedConnection(psycopg.Connection[tuple[Any, ...]]):
    """A connection that gives up on a server which has stopped answering."""

    seconds: float | None = None
    """The longest wait for an answer. The server's own time-outs die with it when it freezes."""
    timed_out = False
    is_pooled = False
    """Whether a pooler is in between, whose other clients share the server's session."""

    def transact(self, statement: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        """Run a statement that takes locks, and commit it in the same round trip."""
        if not self.is_pooled:
            cursor = self.execute(statement, values or None, binary=bool(values))
        else:  # several statements are one transaction only as text, with their values inside
            cursor = psycopg.ClientCursor(self).execute(
                "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;"
                f"SET LOCAL lock_timeout = {int((self.seconds or 0) * 1000)}; {statement}",
                values or None,
            )
        return cursor.fetchall() if cursor.set_result(-1).description else []

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except psycopg.errors._WaitTimeout:
            self.timed_out = True
            self.pgconn.finish()
            raise psycopg.OperationalError("timeout expired") from None


class Pool:
    def __init__(self, address: Address, seconds: float) -> None:
        self._address = address
        self._seconds = seconds
        self._idle: deque[TimedConnection] = deque()
        self._closed = False

    def run(self, step: Callable[[TimedConnection], T], seconds: float | None = None) -> T:
        """Lend a connection in autocommit. The step is repeated if an idle one had been cut."""
        try:
            connection = self._idle.pop()
        except IndexError:
            return self._lend(self.connect(), step, seconds)
        try:
            return self._lend(connection, step, seconds)
        except psycopg.OperationalError:
            if connection.timed_out or not connection.closed:
                raise
        return self._lend(self.connect(), step, seconds)

    def connect(self) -> TimedConnection:
        """Of several hosts the primary, or while there is none, a standby that can be read."""
        if "," in self._address.hosts and "target_session_attrs" not in self._address.query:
            try:
                return self._connect(target_session_attrs="read-write")
            except psycopg.OperationalError as error:
                if "read-only" not in str(error):
                    raise
        return self._connect()

    def _connect(self, **wanted: str) -> TimedConnection:
        address = self._address
        given: dict[str, Any] = {"user": address.user, "password": address.password, **wanted}
        connection = TimedConnection.connect(
            address.for_driver("pgbouncer"),  # Supabase's URLs carry it for another driver
            autocommit=True,
            connect_timeout=math.ceil(self._seconds),
            fallback_application_name="byheart",
            client_encoding="utf8",
            **{name: value for name, value in given.items() if value},
        )
        connection.seconds = self._seconds
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        # A pooler makes up the process id that it tells a client. Its sessions get no settings.
        configured = connection.execute(
            f"""SELECT set_config('default_transaction_isolation', 'read committed', false),
                set_config('lock_timeout', '{int(self._seconds * 1000)}', false)
            WHERE pg_backend_pid() = {connection.info.backend_pid}"""
        )
        if not configured.rowcount:
            connection.is_pooled, connection.prepare_threshold = True, None
        return connection

    def close(self) -> None:
        self._closed = True
        self.close_idle()

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _lend(
        self,
        connection: TimedConnection,
        step: Callable[[TimedConnection], T],
        seconds: float | None,
    ) -> T:
        connection.seconds = seconds or self._seconds
        try:
            return step(connection)
        finally:
            is_idle = connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE
            if is_idle and not self._closed and len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()


def is_outage(error: Exception) -> bool:
    if isinstance(error, psycopg.Error) and error.sqlstate:
        return error.sqlstate.startswith(_OUTAGE_CODES)
    if not isinstance(error, psycopg.OperationalError):
        return False
    # Of several addresses of one host, one may refuse the connection and another the password.
    return all(map(_OUTAGE_WORDS.search, str(error).split("\n- ")))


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
    ADVICE: ClassVar[Mapping[str, str]] = {
        "read-only|hot standby": AWAIT_PRIMARY,
        "unsupported startup parameter": (
            "The pooler does not pass it on. Remove it from the URL, and set it for the user, "
            "as in `ALTER ROLE byheart SET search_path = NAME`."
        ),
        "no more connections|max client conn|too many|connection slots": (
            "Raise the limit of connections, on the server or its pooler."
        ),
    }

    def __init__(self, location: str) -> None:
        address = Address.parse(location)
        placing = [address.query.get(name, "") for name in _PLACING]
        super().__init__(address, address.hosts, address.path or address.user, *placing)
        self.pool = Pool(address, self.timeout)

    def run(self, step: Callable[[TimedConnection], T], seconds: float | None = None) -> T:
        """Lend a connection in autocommit to a step that is safe to repeat.

        `seconds` replaces the time-out, for a statement that is known to be slow.
        """
        return self.attempt("use", lambda: self.pool.run(step, seconds))

    def close(self) -> None:
        self.pool.close()

    def _disconnect(self) -> None:
        self.pool.close_idle()

    def _rows(self, query: str, values: Sequence[object] = ()) -> list[tuple[Any, ...]]:
        return self._on_tables(
            lambda connection: connection.execute(query, values, binary=True).fetchall()
        )

    def _on_tables(self, step: Callable[[TimedConnection], T], seconds: float | None = None) -> T:
        try:
            return self.pool.run(step, seconds)
        except psycopg.errors.UndefinedTable:
            raise NotSetUp from None
        except psycopg.Error as error:
            if error.sqlstate == CONFLICT:
                raise conflict(str(error.diag.message_primary)) from None
            raise

    def _set_up(self) -> None:
        self.pool.run(lambda connection: connection.transact(SET_UP))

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
        are_scarce = span.kinds and set(span.kinds).isdisjoint(PLENTIFUL)
        query = _SCAN.format(" AND ".join([*tests, *([IS_SCARCE] if are_scarce else [])]))
        rows = self._rows(query, [*tests.values(), span.limit, PAGE_BYTES])
        is_all = not rows or rows[0][2] == len(rows) < span.limit
        return [row[1] for row in rows], span.until if is_all else rows[-1][0]

    def _commit(self, puts: list[Put], written: str) -> Head | None:
        values = [FORMAT, written, new_epoch(), *map(list, zip(*puts, strict=True))]
        bulk = len(puts) // 2000 + sum(len(put.data) for put in puts) // PAGE_BYTES
        try:  # one statement, so a large batch gets more time
            rows = self._on_tables(
                lambda connection: connection.transact(_WRITE, values), self.timeout * (1 + bulk)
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
        """The error's text without the details, which can quote a row."""
        assert isinstance(error, psycopg.Error)
        return error.diag.message_primary or str(error)
