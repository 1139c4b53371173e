"""Fixtures for real database servers. Each starts on first use, once for each test process."""

from contextlib import ExitStack, closing
from functools import cache

import pytest
from databases import SERVERS

DATABASES = [
    pytest.param(kind, marks=pytest.mark.databases)
    for kind in ("postgres", "redis", "mongodb", "chroma")
]
STORES = ["sqlite", *DATABASES]


@pytest.fixture(scope="session")
def running_servers():
    with ExitStack() as running:
        yield cache(lambda kind: running.enter_context(closing(SERVERS[kind]())))


@pytest.fixture
def servers(running_servers):
    """`servers("redis")` is the server, running, whatever an earlier test did to it."""

    @cache
    def revived(kind):
        running_servers(kind).revive()
        return running_servers(kind)

    return revived


@pytest.fixture
def new_store(servers, tmp_path_factory):
    """`new_store("redis")` is the location of an empty store."""

    def location(kind):
        if kind == "sqlite":
            return str(tmp_path_factory.mktemp("store") / "memory.db")
        return servers(kind).new_database()

    return location


@pytest.fixture(params=DATABASES)
def server(request, servers):
    """Each of the four servers in turn."""
    return servers(request.param)


@pytest.fixture(params=STORES)
def store_location(request, new_store):
    """An empty store of each of the five kinds in turn."""
    return new_store(request.param)
