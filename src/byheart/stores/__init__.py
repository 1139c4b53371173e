"""Persistence, with no policy."""

from pathlib import Path

from byheart.errors import InvalidInput
from byheart.stores.base import Changes, Health, Source, Store
from byheart.stores.following import Follower
from byheart.stores.sqlite import SqliteStore

__all__ = ["Changes", "Follower", "Health", "Source", "Store", "open_store", "sqlite_path"]


def open_store(location: str) -> Store:
    """Open the store at a path or `sqlite:///` URL, making it if it is new."""
    if path := sqlite_path(location):
        return SqliteStore(path)
    scheme = location.partition("://")[0]  # only this is shown: the rest may hold a password
    raise InvalidInput(f"store: there is no `{scheme}` store. Give the path of a SQLite file.")


def sqlite_path(location: str) -> Path | None:
    """None for the URL of another kind of store."""
    location = location.removeprefix("sqlite:///")
    return None if "://" in location else Path(location).expanduser().resolve()
