"""Connections to PostgreSQL on which no wait is endless.

psycopg's own pool connects in the background, where a wrong password looks like an outage.
"""

import math
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

from byheart.stores.addresses import Address

T = TypeVar("T")
IDLE_CONNECTIONS = 12

# libpq gives no error code for a failure to connect.
_OUTAGE_WORDS = re.compile(
    "Is the server running|closed the connection|connection is (closed|lost|bad)|timeout expired"
    "|the database system is|too many|connection slots|terminating connection|SYSCALL|unexpected"
    "|(resolve|translate) host|could not (send|receive)|consuming input|(sending|flushing).* failed"
)
_OUTAGE_CODES = ("08", "53300", "55P03", "57014", "57P")


class Connection(psycopg.Connection[tuple[Any, ...]]):
    seconds: float | None = None
    """The longest wait for an answer. The server's own time-outs die with it when it freezes."""
    timed_out = False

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
        self._idle: deque[Connection] = deque()
        self._closed = False

    def run(self, step: Callable[[Connection], T], seconds: float | None = None) -> T:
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

    def connect(self) -> Connection:
        login: dict[str, Any] = {"user": self._address.user, "password": self._address.password}
        connection = Connection.connect(
            self._address.for_driver(),
            autocommit=True,
            connect_timeout=math.ceil(self._seconds),
            fallback_application_name="byheart",
            client_encoding="utf8",
            **{name: value for name, value in login.items() if value},
        )
        connection.seconds = self._seconds
        connection.execute(
            "SET default_transaction_isolation = 'read committed';"
            f"SET lock_timeout = {int(self._seconds * 1000)}"
        )
        return connection

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _lend(
        self, connection: Connection, step: Callable[[Connection], T], seconds: float | None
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
    if not isinstance(error, psycopg.OperationalError):
        return False
    if error.sqlstate:
        return error.sqlstate.startswith(_OUTAGE_CODES)
    # Of several addresses of one host, one may refuse the connection and another the password.
    return all(map(_OUTAGE_WORDS.search, str(error).split("\n- ")))
