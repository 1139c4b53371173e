"""The default store: one SQLite file, shared by any number of processes on one machine.

`secure_delete` is not enough: when SQLite rebalances a table it can leave old rows in the unused
middle of a page. A table that is only appended to and overwritten in place is never rebalanced.
"""

import json
import os
import secrets
import socket
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from byheart.domain.records import Record, derived_id
from byheart.errors import Conflict, CursorLost, InvalidInput, StoreError
from byheart.runtime.system import machine_id
from byheart.stores.base import Changes, Health

APPLICATION_ID = int.from_bytes(b"byht")

MIGRATIONS: list[tuple[str, ...]] = [
    (
        """CREATE TABLE records (
            seq INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            kind TEXT NOT NULL,
            space TEXT NOT NULL,
            owner TEXT NOT NULL,
            origin TEXT NOT NULL,
            revision TEXT NOT NULL,
            parent TEXT,
            erased INTEGER NOT NULL,
            body_bytes INTEGER NOT NULL,
            blob_bytes INTEGER,
            slot INTEGER NOT NULL
        )""",
        "CREATE TABLE slots (slot INTEGER PRIMARY KEY, content BLOB NOT NULL)",
        """CREATE TABLE free_slots (
            size INTEGER, slot INTEGER, PRIMARY KEY (size, slot)
        ) WITHOUT ROWID""",
        "CREATE INDEX records_by_space ON records (space, seq, kind)",
        # An epoch is an unbroken run of changes by one writer. A cursor names its epoch, so it
        # notices a restored backup even after new changes have reused its number.
        "CREATE TABLE epochs (first_seq INTEGER PRIMARY KEY, token TEXT NOT NULL)",
        "INSERT INTO epochs VALUES (0, lower(hex(randomblob(8))))",
    ),
]


def format_version(connection: sqlite3.Connection, path: Path) -> int:
    """The file's format, 0 when new. Refuses a newer format, and another program's database."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StoreError(
            f"{path} has format {version}, and this byheart knows up to {len(MIGRATIONS)}. "
            "Nothing was written. Upgrade byheart, then restart the programs that use it."
        )
    return version


def refuse_foreign(connection: sqlite3.Connection, path: Path) -> None:
    application, tables = connection.execute(
        "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise StoreError(f"{path} is another program's database. Set BYHEART_STORE to a new path.")


def migrate(connection: sqlite3.Connection, path: Path) -> None:
    """Bring the file to the current format, whole or not at all. The caller holds the lock."""
    version = format_version(connection, path)
    if version == len(MIGRATIONS):
        return
    if version:
        backup = path.with_name(f"{path.name}.format-{version}.bak")
        backup.touch(mode=0o600)
        with closing(sqlite3.connect(backup)) as copy:
            connection.backup(copy)
    else:
        connection.execute("PRAGMA journal_mode = WAL")
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        for statements in MIGRATIONS[version:]:
            for statement in statements:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def backups(path: Path) -> list[Path]:
    return sorted(
        file
        for file in path.parent.iterdir()
        if file.name.startswith(f"{path.name}.") and file.suffix == ".bak"
    )


def put(connection: sqlite3.Connection, content: bytes) -> int:
    """Store the content in a free slot of its size, or a new one. Returns the slot."""
    size = _slot_size(len(content))
    free = connection.execute("SELECT slot FROM free_slots WHERE size = ?", (size,)).fetchone()
    if free is None:
        padded = content.ljust(size, b"\0")
        added = connection.execute("INSERT INTO slots (content) VALUES (?)", (padded,))
        assert added.lastrowid is not None
        return added.lastrowid
    slot: int = free[0]
    connection.execute("DELETE FROM free_slots WHERE size = ? AND slot = ?", (size, slot))
    with connection.blobopen("slots", "content", slot) as stored:
        stored.write(content)
    return slot


def release(connection: sqlite3.Connection, slot: int) -> None:
    with connection.blobopen("slots", "content", slot) as stored:
        size = len(stored)
        stored.write(bytes(size))
    connection.execute("INSERT INTO free_slots VALUES (?, ?)", (size, slot))


def _slot_size(length: int) -> int:
    """Eight sizes to each doubling, so that slots are reused and waste at most an eighth."""
    step = max(32, 1 << length.bit_length() >> 4)
    return -(-length // step) * step


_UNREADABLE = """SELECT 1 FROM records LEFT JOIN slots USING (slot) WHERE NOT erased
    AND NOT json_valid(CAST(coalesce(substr(content, 1, body_bytes), '') AS TEXT))"""


def set_up(connection: sqlite3.Connection, script: str) -> sqlite3.Connection:
    """Closes it if the script fails: Windows cannot move or delete a damaged file that is open."""
    try:
        connection.executescript(script)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def copy(connection: sqlite3.Connection, target: Path) -> None:
    target.touch(mode=0o600)
    with closing(sqlite3.connect(target)) as written:
        connection.backup(written)
        written.execute("PRAGMA journal_mode = DELETE")  # one file, which can be read anywhere


def is_undamaged(path: Path) -> bool:
    """Whether SQLite's structure is sound and every record's body is JSON."""
    with closing(sqlite3.connect(path)) as connection:
        return _is_sound(connection) and not connection.execute(_UNREADABLE).fetchone()


def _is_sound(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")


def open_backup(path: Path) -> sqlite3.Connection:
    """Open a backup for reading. Refuses a file that is not a sound store."""
    step = "Give a file that `byheart backup` wrote. For an export, use `byheart import byheart`."
    if not path.is_file():
        raise InvalidInput(f"There is no file {path}. {step}")
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    try:
        if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a byheart store")
        if not _is_sound(connection):
            raise sqlite3.DatabaseError("it is damaged")
    except sqlite3.Error as error:
        connection.close()
        raise InvalidInput(f"Cannot restore {path}: {error}. {step}") from None
    return connection


CLAIM_SECONDS = 15 * 60
RENEWAL_SECONDS = 60


@cache
def _names_of_this_host() -> list[str]:
    """Either name is enough: a host name changes with the network or container, an id at a boot."""
    return [name for name in (socket.gethostname(), machine_id()) if name]


class HostClaim:
    """A file beside the store that names the machine using it, to keep a second one out."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self._file = database.with_name(f"{database.name}-host")
        self._renew_at = 0.0

    def refuse_other_host(self) -> None:
        in_use = self._database.with_name(f"{self._database.name}-wal").exists()
        if not in_use or not self._file.exists():
            return
        names = self._file.read_text(encoding="utf-8").splitlines()
        fresh = abs(time.time() - self._file.stat().st_mtime) < CLAIM_SECONDS
        if names and fresh and set(names).isdisjoint(_names_of_this_host()):
            raise StoreError(
                f"{self._database} is in use on the machine {names[0]}, and SQLite cannot be "
                "shared between machines. Give this one its own BYHEART_HOME. If byheart no "
                f"longer runs there, delete {self._file}."
            )

    def renew(self) -> None:
        if time.monotonic() < self._renew_at:
            return
        if self._renew_at:
            self.refuse_other_host()
        self._file.touch(mode=0o600)
        self._file.write_text("\n".join(_names_of_this_host()), encoding="utf-8")
        self._renew_at = time.monotonic() + RENEWAL_SECONDS


DEADLINE_SECONDS = 20
_POLL_SECONDS = 0.002


def write_lock(path: Path) -> FileLock:
    """The lock that a process holds while it writes the store at `path`."""
    return FileLock(f"{path}-lock", timeout=DEADLINE_SECONDS, mode=0o600, thread_local=False)


CHANGES_A_CONNECTION = 10_000
"""Python keeps a reference to each blob that a connection has opened, until it is closed."""

Also = Callable[[sqlite3.Connection], object] | None
"""Runs in the transaction of a write, for a subclass with tables of its own."""

_SELECT = """SELECT id, kind, space, owner, origin, revision, parent, erased,
             body_bytes, blob_bytes, content, seq FROM records JOIN slots USING (slot)"""
_HEAD = """SELECT (SELECT coalesce(max(seq), 0) FROM records), token
           FROM epochs ORDER BY first_seq DESC LIMIT 1"""
_EPOCH_OF = "SELECT token FROM epochs WHERE first_seq <= ? ORDER BY first_seq DESC LIMIT 1"

_RESTORE = (
    "Restore a backup with `byheart restore-backup FILE`, "
    "or run `byheart salvage` to keep what can still be read."
)
_PERMIT = "Give your user write access to it and its folder, or set BYHEART_HOME to another."
_NEXT_STEPS = {
    sqlite3.SQLITE_BUSY: "Another program holds it: close that program and try again.",
    sqlite3.SQLITE_FULL: "Free some disk space and try again.",
    sqlite3.SQLITE_IOERR: "The disk may be full: free some space. If it has room, check the disk.",
    sqlite3.SQLITE_CORRUPT: _RESTORE,
    sqlite3.SQLITE_NOTADB: _RESTORE,
    sqlite3.SQLITE_READONLY: f"It is read-only. {_PERMIT}",
    sqlite3.SQLITE_CANTOPEN: f"Its folder may be read-only. {_PERMIT}",
}


class SqliteStore:
    """Records in one SQLite file. Each record's content has a slot, which an erasure zeroes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.identity = derived_id("store", str(path))
        self._claim = HostClaim(path)
        # Before SQLite 3.51.3, a checkpoint that races another connection's write can corrupt
        # the file. Both happen only under this lock.
        self._process_lock = write_lock(path)
        self._thread_lock = threading.Lock()
        self._read_lock = threading.Lock()
        self._written_head: tuple[int, str] | None = None
        with self._explained("open"), ExitStack() as on_failure:
            self._claim.refuse_other_host()
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            self._opened = path.stat()
            self._writer = on_failure.enter_context(closing(self._connect()))
            refuse_foreign(self._writer, path)
            if format_version(self._writer, path) < len(MIGRATIONS):
                with self._exclusive():
                    migrate(self._writer, path)
            # Reads have their own connection, so that they never wait for a flush to disk.
            self._reader = self._connect()
            on_failure.pop_all()

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        query = f"{_SELECT} WHERE id IN (SELECT value FROM json_each(?))"
        with self._explained("read"), self._read_lock:
            rows = self._reader.execute(query, (json.dumps(list(ids)),)).fetchall()
        return {row[0]: record_of(row) for row in rows}

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        with self._explained("read"), self._read_lock, self._reader as reader:
            # Every call asks, and mostly nothing is new: that much needs no transaction.
            if cursor and cursor == "{}:{}".format(*reader.execute(_HEAD).fetchone()):
                return Changes([], cursor, more=False)
            reader.execute("BEGIN")
            last, token = reader.execute(_HEAD).fetchone()
            after = self._position(cursor, last) if cursor else 0
            in_space = "? IS NULL" if space is None else "space = ?"
            of_kind = "true" if kinds is None else f"kind IN ({','.join('?' * len(kinds))})"
            rows = reader.execute(
                f"{_SELECT} WHERE {in_space} AND seq > ? AND {of_kind} ORDER BY seq LIMIT ?",
                (space, after, *(kinds or ()), limit),
            ).fetchall()
            if more := len(rows) == limit:
                last = rows[-1][-1]
                (token,) = reader.execute(_EPOCH_OF, (last,)).fetchone()
        return Changes([record_of(row) for row in rows], f"{last}:{token}", more)

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._explained("read"), self._read_lock:
            return self._reader.execute(query, values).fetchall()

    def write(self, records: Sequence[Record], *, also: Also = None) -> None:
        with self._explained("write"), self._exclusive():
            self._commit(records, also)

    def erase(self, tombstones: Sequence[Record], *, also: Also = None) -> list[str]:
        with self._explained("erase from"), self._exclusive():
            self._commit(tombstones, also)
            # A busy checkpoint reports so in its result, without raising.
            busy = self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            copies = [str(backup) for backup in backups(self.path)]
        if busy:
            copies.append(f"{self.path}-wal, until the other program that is reading it closes")
        return copies

    def health(self, *, thorough: bool = False) -> Health:
        problems = []
        try:
            with self._explained("write"), self._exclusive():
                # It changes nothing, but is committed: only then does a full disk show.
                version = format_version(self._writer, self.path)
                self._writer.execute(f"PRAGMA user_version = {version}")
            if thorough:
                # On a connection of its own, or every read would wait for the whole file's.
                with self._explained("check"), closing(self._connect()) as checker:
                    findings = checker.execute("PRAGMA integrity_check(3)").fetchall()
                if findings != [("ok",)]:
                    problems.append(f"{self.path} is damaged ({findings[0][0]}). {_RESTORE}")
        except StoreError as error:
            problems.append(str(error))
        files = (self.path, self.path.with_name(f"{self.path.name}-wal"))
        size = sum(file.stat().st_size for file in files if file.exists())
        return Health(str(self.path), size, problems)

    def copy_to(self, target: Path) -> None:
        """Checks the copy, because SQLite copies damaged pages as they are."""
        with self._explained("back up"):
            with self._read_lock:
                copy(self._reader, target)
            if not is_undamaged(target):
                raise self._failure("back up", "it is damaged", _RESTORE)

    def replace_with(self, backup: sqlite3.Connection, name: Path, keep_as: Path | None) -> None:
        """Restore a backup in one transaction, so that other processes go on with the same file."""
        format_version(backup, name)
        with self._explained("restore"), self._exclusive():
            if keep_as:
                copy(self._writer, keep_as)
            backup.backup(self._writer, progress=_give_up_if_busy)
            migrate(self._writer, self.path)
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def is_detached(self) -> bool:
        try:
            return not os.path.samestat(self.path.stat(), self._opened)
        except FileNotFoundError:
            return True

    def close(self) -> None:
        with self._thread_lock, self._read_lock:
            self._reader.close()
            self._writer.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=DEADLINE_SECONDS, isolation_level=None, check_same_thread=False
        )
        pragmas = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
        return set_up(connection, pragmas)

    def _commit(self, records: Sequence[Record], also: Also) -> None:
        with self._writer as writer:
            writer.execute("BEGIN IMMEDIATE")
            format_version(writer, self.path)  # a newer release may have migrated it since
            if also:
                also(writer)
            head = seq, token = writer.execute(_HEAD).fetchone()
            for record in records:
                seq += self._put(record, seq + 1)
            if seq == head[0]:
                return
            if head != self._written_head:
                token = secrets.token_hex(8)
                writer.execute("INSERT INTO epochs VALUES (?, ?)", (head[0] + 1, token))
        self._written_head = seq, token

    def _put(self, record: Record, seq: int) -> bool:
        """Returns False if this revision is stored already."""
        query = "SELECT revision, slot FROM records WHERE id = ?"
        revision, slot = self._writer.execute(query, (record.id,)).fetchone() or (None, None)
        if revision == record.revision:
            return False
        if revision != record.parent:
            raise Conflict(f"{record.id} was changed by another writer. Read it again and retry.")
        if slot is not None:
            release(self._writer, slot)
        body = record.body.encode()
        names = (record.id, record.kind, record.space, record.owner, record.origin)
        state = (record.revision, record.parent, record.erased)
        sizes = (len(body), None if record.blob is None else len(record.blob))
        slot = put(self._writer, body + (record.blob or b"") + record.lineage.encode())
        self._writer.execute(
            "REPLACE INTO records VALUES (?,?,?,?,?,?,?,?,?,?,?,?)",
            (seq, *names, *state, *sizes, slot),
        )
        return True

    def _position(self, cursor: str, last: int) -> int:
        number, _, token = cursor.partition(":")
        known = number.isdecimal() and int(number) <= last
        if not known or self._reader.execute(_EPOCH_OF, (int(number),)).fetchone() != (token,):
            raise CursorLost(f"{self.path} was restored or replaced since it was last read.")
        return int(number)

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        self._require_attached()  # or the lock would make a deleted folder again
        with self._thread_lock, self._process_lock.acquire(DEADLINE_SECONDS, _POLL_SECONDS):
            self._require_attached()
            self._claim.renew()
            if self._writer.total_changes > CHANGES_A_CONNECTION:
                old, self._writer = self._writer, self._connect()
                old.close()
            yield

    def _require_attached(self) -> None:
        """SQLite would go on writing to a file that nobody can open."""
        if self.is_detached():
            step = "Open it again, and retry."
            raise self._failure("write", "it was deleted or replaced while open", step)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise self._failure(action, "it is locked", _NEXT_STEPS[sqlite3.SQLITE_BUSY]) from None
        except sqlite3.Error as error:
            step = _NEXT_STEPS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            raise self._failure(action, error, step or "Run `byheart doctor`.") from error
        except OSError as error:
            step = f"Check that the disk has room. {_PERMIT}"
            raise self._failure(action, error.strerror, step) from error

    def _failure(self, action: str, cause: object, next_step: str) -> StoreError:
        return StoreError(f"Cannot {action} the store {self.path}: {cause}. {next_step}")


def _give_up_if_busy(status: int, remaining: int, total: int) -> None:
    """Each step of a copy has waited until the deadline, and Python would repeat it for ever."""
    if status & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
        raise TimeoutError


def record_of(row: tuple[Any, ...]) -> Record:
    id, kind, space, owner, origin, revision, parent, erased, split, blob_bytes, content, _ = row
    body = content[:split].decode(errors="surrogateescape")  # a damaged one can still be erased
    blob = None if blob_bytes is None else content[split : split + blob_bytes]
    lineage = content[split + (blob_bytes or 0) :].rstrip(b"\0").decode(errors="replace")
    names = (id, kind, space, owner, origin)
    return Record(*names, revision, parent, body, blob, bool(erased), lineage)


def is_damage(error: Exception) -> bool:
    """Whether SQLite says that the file is damaged, or is no database at all."""
    return getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
