"""Where tokens, sessions and passwords are kept. Of a secret, only a hash is ever stored."""

import hashlib
from datetime import datetime

from byheart.memory.engine import Engine
from byheart.merge import every_record
from byheart.records import ACCESS, B, Body, Record
from byheart.stores import open_store, sqlite_path


def digest(*secrets: str) -> str:
    """Enough for a long random secret. A password needs a slow hash."""
    return hashlib.sha256("\0".join(secrets).encode(errors="replace")).hexdigest()


def own_keyring(engine: Engine) -> "Keyring":
    """A file that backups leave out, so that a restore never brings a revoked token back."""
    path = sqlite_path(engine.settings.store)
    return Keyring(engine, f"{path}-access" if path else str(engine.settings.home / "access.db"))


def common_keyring(engine: Engine) -> "Keyring":
    """In a database that several servers may share. It is asked directly, never through a copy."""
    store = engine.settings.store
    if sqlite_path(store) or store.casefold().startswith("http"):  # that server has its own
        return engine.part(own_keyring)
    return Keyring(engine, store)


def login_keyring(engine: Engine) -> "Keyring":
    """A person's own dashboard must open while their team's database is down."""
    return engine.part(common_keyring if engine.everyone else own_keyring)


class Keyring:
    def __init__(self, engine: Engine, location: str) -> None:
        self._engine = engine
        self._store = open_store(location)
        engine.on_close(self._store.close)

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

    def remove(self, kind: str, *keys: str) -> bool:
        """Returns whether any was there. Of two rivals, one gets False or a Conflict."""
        found = self._store.get([f"{kind}:{key}" for key in keys]).values()
        if ended := [one.tombstone() for one in found if one.space == ACCESS and not one.erased]:
            self._store.write(ended)
        return bool(ended)

    def _record(self, kind: str, key: str) -> Record | None:
        record = self._store.get([id := f"{kind}:{key}"]).get(id)
        return record if record and record.space == ACCESS else None
