"""The indexes that the settings ask for."""

from byheart.embedding import Model
from byheart.search.index import Indexes
from byheart.settings import Settings
from byheart.stores import Store


def open_indexes(store: Store, settings: Settings, model: Model) -> Indexes:
    if settings.index == "local":
        return Indexes(store, settings.home / "index" / store.identity, model)
    from byheart.search.postgres import PostgresIndexes
    from byheart.stores.postgres import PostgresStore

    assert isinstance(store, PostgresStore)  # the settings allow no other
    return PostgresIndexes(store, model)
