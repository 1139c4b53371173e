"""Persistence, with no policy."""

from pathlib import Path

from byheart.errors import InvalidInput
from byheart.stores.base import Changes, Health, Source, Store
from byheart.stores.following import Follower
from byheart.stores.sqlite import SqliteStore

__all__ = ["Changes", "Follower", "Health", "Source", "Store", "open_store"]


def open_store(location: str) -> Store:
    """Open the store at a path or `sqlite:///` URL, making it if it is new."""
    location = location.removeprefix("sqlite:///")
    scheme, is_url, _ = location.partition("://")
    if is_url:  # only the scheme is shown: the rest may hold a password
        raise InvalidInput(f"store: there is no `{scheme}` store. Give the path of a SQLite file.")
    return SqliteStore(Path(location).expanduser().resolve())
