import pytest
from support.search import Shelf
from support.tiny_model import write_tiny_model

from byheart.embedding import Model
from byheart.settings import Settings


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    home = tmp_path_factory.mktemp("tiny")
    return Model(Settings(home=home, model=str(write_tiny_model(home / "model", 96, 1))))


@pytest.fixture
def shelf(tmp_path, tiny):
    shelf = Shelf(tmp_path, tiny)
    yield shelf
    shelf.store.close()


@pytest.fixture
def small_segments(monkeypatch):
    """Seals and merges after a few memories."""
    monkeypatch.setattr("byheart.search.local.replica.TAIL_WEIGHT", 4)
    monkeypatch.setattr("byheart.search.local.replica._BULK_WEIGHT", 8)
    monkeypatch.setattr("byheart.search.local.replica._PAGE_RECORDS", 5)
    monkeypatch.setattr("byheart.search.local.replica._TIERS", (12, 40))
    monkeypatch.setattr("byheart.search.local.segments._MOST_MAPPED_BITS_BYTES", 1000)


@pytest.fixture
def twins(new_store, tmp_path, tiny):
    from support.postgres import Twins

    twins = Twins(new_store("postgres"), tmp_path, tiny)
    yield twins
    twins.close()
