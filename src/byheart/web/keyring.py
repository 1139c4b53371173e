"""Where tokens, sessions and passwords are kept. Of a secret, only a hash is ever stored."""

import hashlib
from datetime import datetime

from byheart.memory.engine import Engine
from byheart.merge import every_record
from byheart.records import ACCESS, B, Body, Record
from byheart.stores import Store, open_store, sqlite_path


def digest(*secrets: str) -> str:
    """Enough for a long random secret. A password needs a slow hash."""
    return hashlib.sha256("\0".join(secrets).encode(errors="replace")).hexdigest()


class Keyring:
    """In a database, so that all its servers agree. Else in a file of its own, which a backup
    leaves out, so that a restore never brings a revoked token back."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        location = engine.settings.store
        if path := sqlite_path(location):
            self._store = self._opened(f"{path}-access")
        elif location.casefold().startswith(("http://", "https://")):
            self._store = self._opened(str(engine.settings.home / "access.db"))
        else:
            self._store = engine.store

    @property
    def now(self) -> datetime:
        return self._engine.clock()

    def get(self, kind: str, key: str, model: type[B]) -> B | None:
        record = self._record(kind, key)
        return record.read(model) if record and not record.erased else None

    def all(self, kind: str, model: type[B]) -> dict[str, B]:
        records = every_record(self._store, space=ACCESS, kinds=(kind,))
        return {one.id.partition(":")[2]: one.read(model) for one in records if not one.erased}

    def put(self, kind: str, key: str, body: Body) -> None:
        stored = self._record(kind, key)
        new = Record.create(f"{kind}:{key}", kind, ACCESS, "", body)
        self._store.write([stored.revised(body) if stored else new])

    def remove(self, kind: str, key: str) -> bool:
        """Returns whether it was there. Of two rivals, one gets False or a Conflict."""
        record = self._record(kind, key)
        if record is None or record.erased:
            return False
        self._store.write([record.tombstone()])
        return True

    def _record(self, kind: str, key: str) -> Record | None:
        record = self._store.get([id := f"{kind}:{key}"]).get(id)
        # A client of the store's routes chooses its ids, but can never write in this space.
        return record if record and record.space == ACCESS else None

    def _opened(self, path: str) -> Store:
        store = open_store(path)
        self._engine.on_close(store.close)
        return store
