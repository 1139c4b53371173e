"""The SQLite format, as numbered migrations."""

import sqlite3
from contextlib import closing
from pathlib import Path

from byheart.errors import StoreError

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
