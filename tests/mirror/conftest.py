import pytest
from support.front_doors import PATIENCE_SECONDS
from support.machines import machines_in
from support.web import serving


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """On a busy machine a server may be slow without being down."""
    monkeypatch.setattr("byheart.mirror.link.SILENCE_SECONDS", PATIENCE_SECONDS)
    monkeypatch.setattr("byheart.operations.registry.CALL_SECONDS", PATIENCE_SECONDS)
    monkeypatch.setattr("byheart.stores.database.TIMEOUT_SECONDS", PATIENCE_SECONDS)
    monkeypatch.setattr("byheart.stores.http.TIMEOUT_SECONDS", PATIENCE_SECONDS)


@pytest.fixture
def machine(tmp_path):
    with machines_in(tmp_path) as start:
        yield start


@pytest.fixture
def database(servers):
    """For what no store does differently from another. This one restarts the quickest."""
    return servers("redis")


@pytest.fixture
def postgres(servers):
    return servers("postgres")


@pytest.fixture
def served(home):
    """`served("ada")` is the URL of a team's server, with a new token of hers."""
    with serving() as site:

        def url(owner, *projects, may_write=True):
            name = f"token-{len(tokens)}"
            tokens.append(site.token(name, *projects, owner=owner, may_write=may_write))
            return site.store_url(tokens[-1])

        tokens = []
        yield url
