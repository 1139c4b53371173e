"""Backing up and restoring the SQLite store. Neither needs an engine, so a damaged store can go."""

import itertools
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from byheart.errors import InvalidInput, StoreError
from byheart.files import expanded, explained, replacing
from byheart.memory.copies import note_copy
from byheart.relay import residents
from byheart.settings import Settings
from byheart.stores import sqlite_path
from byheart.stores.addresses import shown
from byheart.stores.sqlite import SqliteStore
from byheart.stores.sqlite_copies import open_backup


def back_up(settings: Settings, name: str | None) -> Path:
    """To a new file, or to a dated one in the given folder or beside the store."""
    path = store_path(settings)
    if not path.exists():
        raise InvalidInput(f"There is no store at {path} yet, so nothing to back up.")
    target = expanded(name).resolve() if name else path.parent
    if name and name.endswith(("/", os.sep)):
        with explained("make the folder", target):
            target.mkdir(mode=0o700, exist_ok=True)
    if target.is_dir():
        target = dated(target, path, "")
    elif target.exists():
        raise InvalidInput(f"{target} exists. Give a new file name, or a folder.")
    with (
        closing(SqliteStore(path)) as store,
        explained("write", target),
        replacing(target) as draft,
    ):
        store.copy_to(draft)
    note_copy(settings.home, target)
    return target


def restore(settings: Settings, backup: Path) -> Path:
    """Returns the copy of what it replaced."""
    path = store_path(settings)
    if path.exists() and backup.exists() and backup.samefile(path):
        raise InvalidInput(f"{backup} is the store itself. Give a backup of it.")
    kept = dated(path.parent, path, "before-restore-")
    with closing(open_backup(backup)) as source:
        try:
            with closing(SqliteStore(path)) as store:
                store.replace_with(source, backup, kept)
        except StoreError as error:
            code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
            if code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise
            set_aside(path, kept)
            with closing(SqliteStore(path)) as store:
                store.replace_with(source, backup, None)
    return kept


def set_aside(path: Path, kept: Path) -> None:
    residents.stop_all()
    with explained("move", path):
        for suffix in ("-shm", "-wal", ""):
            if (part := Path(f"{path}{suffix}")).exists():
                part.replace(f"{kept}{suffix}")


def store_path(settings: Settings) -> Path:
    if path := sqlite_path(settings.store):
        return path
    raise InvalidInput(
        f"This command is for a SQLite store, and yours is {shown(settings.store)}, "
        "which others may share. Nothing was done. `byheart migrate URL FILE` copies all that is "
        "yours to a file, and `byheart migrate FILE URL` merges such a file, or a backup, back in. "
        "For the whole database, use its own tools."
    )


def dated(folder: Path, store: Path, label: str) -> Path:
    stem = f"{store.name}.{label}{datetime.now(UTC):%Y%m%d-%H%M%S}"
    names = (f"{stem}-{n}.bak" if n > 1 else f"{stem}.bak" for n in itertools.count(1))
    return next(folder / name for name in names if not (folder / name).exists())
