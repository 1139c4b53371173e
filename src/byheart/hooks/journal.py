"""What was delivered to which context, and why. It holds ids, never the text of a note.

The journal is this machine's own file, whatever the store, so that it outlives the daemon.
"""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from byheart.errors import StoreError
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.stores.sqlite import is_damage

KEPT_DELIVERIES = 20_000
KEPT_CONVERSATIONS = 5_000

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT UNIQUE, client TEXT, context INTEGER DEFAULT 0, briefing_due INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS deliveries (
    at REAL, project TEXT, client TEXT, conversation TEXT, context INTEGER,
    id TEXT, version TEXT, reason TEXT, confidence REAL);
CREATE INDEX IF NOT EXISTS by_context ON deliveries (conversation, context, id);
"""

log = logging.getLogger(__name__)


class JournalUnavailable(StoreError):
    """The journal's file cannot be opened or written."""


@dataclass(frozen=True, slots=True)
class Delivery:
    at: datetime
    client: str
    conversation: str
    id: str
    reason: str
    confidence: float | None


class JournalTransaction:
    """The present context of one conversation, within one transaction."""

    def __init__(self, db: sqlite3.Connection, conversation: str, client: str, at: float) -> None:
        self._db, self._conversation, self._client, self._at = db, conversation, client, at
        row = db.execute(
            "SELECT context, briefing_due FROM conversations WHERE id = ?", [conversation]
        ).fetchone()
        self._context: int = row[0] if row else 0
        self.briefing_due = bool(row and row[1])

    def begin(self, *, afresh: bool) -> None:
        """A briefing is due. `afresh`: the agent has lost all that it was given."""
        self._context += afresh
        self.set_briefing_due(True)

    def set_briefing_due(self, due: bool) -> None:
        self.briefing_due = due
        self._db.execute(
            "UPDATE conversations SET context = ?, briefing_due = ? WHERE id = ?",
            [self._context, due, self._conversation],
        )

    def reasons(self, id: str, version: str = "") -> set[str]:
        """Why this context was given the item before."""
        rows = self._db.execute(
            "SELECT reason FROM deliveries "
            "WHERE conversation = ? AND context = ? AND id = ? AND version = ?",
            [self._conversation, self._context, id, version],
        )
        return {reason for (reason,) in rows}

    def record(
        self, project: str, id: str, version: str, reason: str, confidence: float | None = None
    ) -> None:
        where = [self._at, project, self._client, self._conversation, self._context]
        _append(self._db, "deliveries", [*where, id, version, reason, confidence], KEPT_DELIVERIES)


class Journal:
    """The log of deliveries, in SQLite."""

    def __init__(self, engine: Engine) -> None:
        self._path = engine.settings.home / "deliveries.db"
        self._clock = engine.clock
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        engine.on_close(self._close)

    def admits(self, conversation: str, client: str) -> bool:
        """Other clients also run Claude Code's hooks, which give way to a client's own."""
        with self._transaction("DEFERRED") as db:
            query = "SELECT client FROM conversations WHERE id = ?"
            known = db.execute(query, [conversation]).fetchone()
        if known and client in (known[0], "claude-code"):
            return bool(client == known[0])
        with self._transaction() as db:
            if not db.execute(query, [conversation]).fetchone():
                _append(db, "conversations", [conversation, client, 0, 0], KEPT_CONVERSATIONS)
            elif client != "claude-code":
                db.execute(
                    "UPDATE conversations SET client = ? WHERE id = ?", [client, conversation]
                )
        return True

    @contextmanager
    def record_for(self, conversation: str, client: str) -> Iterator[JournalTransaction]:
        """Opens a transaction on one conversation. Nothing of it is kept if the block fails."""
        with self._transaction() as db:
            yield JournalTransaction(db, conversation, client, self._clock().timestamp())

    def recent(
        self, project: str, id: str | None, count: int, offset: int
    ) -> tuple[list[Delivery], int]:
        """A page, and how many there are in all."""
        chosen = "FROM deliveries WHERE project = ? AND id = coalesce(?, id) AND id != ''"
        with self._transaction("DEFERRED") as db:
            (total,) = db.execute(f"SELECT count(*) {chosen}", [project, id]).fetchone()
            rows = db.execute(
                f"SELECT at, client, conversation, id, reason, confidence {chosen} "
                "ORDER BY rowid DESC LIMIT ? OFFSET ?",
                [project, id, count, min(offset, total)],
            )
            return [Delivery(datetime.fromtimestamp(at, UTC), *rest) for at, *rest in rows], total

    def times(self, project: str, since: datetime) -> list[tuple[float, str]]:
        """Each delivery's time in Unix seconds, and its reason."""
        with self._transaction("DEFERRED") as db:
            query = "SELECT at, reason FROM deliveries WHERE project = ? AND id != '' AND at >= ?"
            return db.execute(query, [project, since.timestamp()]).fetchall()

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                db = self._db = self._db or self._open()
                with db:
                    db.execute(f"BEGIN {kind}")
                    yield db
            except (sqlite3.Error, OSError) as error:
                self._db = None
                if is_damage(error):
                    _remove(self._path)
                step = "Check that its disk has room, and that its folder can be written."
                raise JournalUnavailable(f"Cannot use {self._path}: {error}. {step}") from None

    def _open(self) -> sqlite3.Connection:
        try:
            return _connect(self._path)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        log.warning("%s was damaged and starts again, so notes may arrive twice.", self._path)
        _remove(self._path)
        return _connect(self._path)

    def _close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None


class InMemoryJournal(Journal):
    """Stands in while the file is unusable. It ends with the process."""

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        db.executescript(_SCHEMA)
        return db


def journal_key(context: Context) -> str | None:
    """The caller's project as the journal names it. None for all but this machine's user."""
    project = context.project.id if context.project else ""
    return project if context.caller.operator else None


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=2, isolation_level=None, check_same_thread=False)
    db.executescript(_SCHEMA)
    return db


def _append(db: sqlite3.Connection, table: str, row: list[object], kept: int) -> None:
    last = db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row).lastrowid
    db.execute(f"DELETE FROM {table} WHERE rowid <= ?", [(last or 0) - kept])


def _remove(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
