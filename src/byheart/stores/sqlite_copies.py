"""Whole copies of a SQLite store, made and put back while other processes use it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from byheart.errors import InvalidInput
from byheart.stores import sqlite_schema as schema

_UNREADABLE = """SELECT 1 FROM records LEFT JOIN slots USING (slot) WHERE NOT erased
    AND NOT json_valid(CAST(coalesce(substr(content, 1, body_bytes), '') AS TEXT))"""


def copy(connection: sqlite3.Connection, target: Path) -> None:
    target.touch(mode=0o600)
    with closing(sqlite3.connect(target)) as written:
        connection.backup(written)
        written.execute("PRAGMA journal_mode = DELETE")  # one file, which can be read anywhere


def is_undamaged(path: Path) -> bool:
    """SQLite checks its own structure, but not the bytes inside a record."""
    with closing(sqlite3.connect(path)) as connection:
        return _is_sound(connection) and not connection.execute(_UNREADABLE).fetchone()


def _is_sound(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")


def open_backup(path: Path) -> sqlite3.Connection:
    """For reading only. Refuses what is not a sound store."""
    step = "Give a file that `byheart backup` wrote. For an export, use `byheart import byheart`."
    if not path.is_file():
        raise InvalidInput(f"There is no file {path}. {step}")
    connection = sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)
    try:
        if connection.execute("PRAGMA application_id").fetchone()[0] != schema.APPLICATION_ID:
            raise sqlite3.DatabaseError("it is not a byheart store")
        if not _is_sound(connection):
            raise sqlite3.DatabaseError("it is damaged")
    except sqlite3.Error as error:
        connection.close()
        raise InvalidInput(f"Cannot restore {path}: {error}. {step}") from None
    return connection
