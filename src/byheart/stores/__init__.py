"""The stores that keep records: SQLite, four database servers, and a team's byheart server."""

from importlib import import_module
from pathlib import Path

from byheart.errors import InvalidInput, StoreError
from byheart.stores.base import Changes, Follower, Health, RecordSource, Store
from byheart.stores.sqlite import SqliteStore

__all__ = ["Changes", "Follower", "Health", "RecordSource", "Store", "open_store", "sqlite_path"]

SCHEMES = {
    "postgresql": ("postgres", "PostgresStore"),
    "postgres": ("postgres", "PostgresStore"),
    "redis": ("redis", "RedisStore"),
    "rediss": ("redis", "RedisStore"),
    "mongodb": ("mongodb", "MongoStore"),
    "mongodb+srv": ("mongodb", "MongoStore"),
    "http": ("http", "HttpStore"),
    "https": ("http", "HttpStore"),
    "chroma": ("chroma", "ChromaStore"),
}
"""The module, which is also the name of its extra, and the class that takes the URL."""


def open_store(location: str) -> Store:
    """Open the store at a path or URL, making it if it is new. A server is asked on first use."""
    if path := sqlite_path(location):
        return SqliteStore(path)
    scheme = location.partition("://")[0]  # only this is shown: the rest may hold a password
    if scheme.lower() not in SCHEMES:
        raise InvalidInput(
            f"There is no `{scheme}` store. Set `store` to the path of a SQLite file, "
            f"or a URL that starts with one of: {', '.join(SCHEMES)}."
        )
    module, name = SCHEMES[scheme.lower()]
    try:
        kind = getattr(import_module(f"{__name__}.{module}"), name)
    except ModuleNotFoundError as missing:
        raise StoreError(
            f"A `{scheme}` store needs the extra `{module}` ({missing}). "
            f"Install byheart again with it, as in its checkout: pipx install --force '.[{module}]'"
        ) from None
    store: Store = kind(location)
    return store


def sqlite_path(location: str) -> Path | None:
    """None for the URL of another kind of store."""
    location = location.removeprefix("sqlite:///")
    return None if "://" in location else Path(location).expanduser().resolve()
