"""The URLs of stores, and the passwords in them."""

import logging
import socket
import subprocess
import sys
import traceback
from urllib.parse import quote

import dns.exception
import pytest
from support.front_doors import cli, files_holding
from support.stores import patient, record

from byheart.errors import ByheartError, InvalidInput, StoreError, StoreUnreachable
from byheart.stores import open_store
from byheart.stores.addresses import Address, describe_location

ODD = [
    "s3cret",
    "s3@cret",
    "s3/cr:et",
    "s3?cret",
    "s3#cret",
    "s3 cr%et+",
    "s3@c/r?e#t",
    "s3[crét]'",
]
WITH_PASSWORDS = ["postgres", "redis", "mongodb"]


@pytest.fixture
def dead_port():
    """Ours, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize("password", ODD)
def test_a_password_is_found_however_it_is_written_and_never_shown(password, monkeypatch):
    encoded = quote(password, safe="")
    urls = [
        f"postgresql://me:{one}@db.invalid:1/shop?sslmode=require" for one in (password, encoded)
    ]
    urls.append(
        f"postgresql://db.invalid:1/shop?user=me@corp&password={encoded.replace('%40', '@')}"
    )
    for url in urls:
        assert Address.parse(url).password == password
        assert describe_location(url) == "postgresql://db.invalid:1/shop"
        monkeypatch.setenv("BYHEART_STORE", url)
        assert "store = postgresql://db.invalid:1/shop  (" in cli("settings").output
    assert len({open_store(url).identity for url in urls}) == 1


def test_identity_follows_the_place_and_not_the_spelling():
    same = ["redis://h.invalid", "REDIS://:pw@h.invalid/0#timeout=9", "rediss://h.invalid?db=0"]
    others = [
        "redis://h.invalid/1",
        "redis://h.invalid#prefix=x",
        "postgres://ann@h.invalid",
        "postgres://bob@h.invalid",
        "postgres://h.invalid/ann?options=-csearch_path%3Dx",
        "mongodb://h.invalid#database=mcp&collection=tapes",
        "mongodb+srv://h.invalid/mcp",
        "chroma://h.invalid:8000",
    ]
    assert len({open_store(url).identity for url in same}) == 1
    assert len({open_store(url).identity for url in same + others}) == 1 + len(others)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret",
        "postgresql://127.0.0.1:{}/x?password=s3&cret",
        "postgresql://me:s3cret@127.0.0.1:{}/x?nonsense=1",
        "postgresql://me:s3cret@127.0.0.1:{}/x#timeout=soon",
        "redis://:s3cret@127.0.0.1:{}/shop",
        "redis://:s3cret@127.0.0.1:{}?nonsense=1",
        "redis://:s3cret@127.0.0.1:{}#database=1",
        "mongodb://me:s3cret@127.0.0.1:99999",
        "mongodb://me:s3cret@127.0.0.1:{}#database=a.b",
        "chroma://:s3cret@127.0.0.1:{}/path",
    ],
)
def test_a_mistaken_url_is_an_error_without_its_password(url, dead_port):
    with pytest.raises(ByheartError) as raised:
        open_store(url.format(dead_port)).get(["a"])
    assert raised.type in (InvalidInput, StoreError)
    assert "cret" not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("scheme", ["postgresql", "redis", "mongodb", "chroma"])
def test_a_store_opens_while_its_server_is_down(scheme, dead_port, opened, caplog):
    caplog.set_level(logging.DEBUG)
    store = opened(f"{scheme}://me:s3@cret@127.0.0.1:{dead_port}", timeout=0.5)
    with pytest.raises(StoreUnreachable, match=f"{scheme}://127.0.0.1:{dead_port}") as raised:
        store.write([record("a")])
    assert raised.value.__context__ is None
    assert "cret" not in f"{raised.value} {store.health()} {store.address!r} {caplog.text}"


def test_a_missing_extra_is_named_and_no_driver_is_imported_before_use():
    script = """
import sys
from byheart.stores import open_store
drivers = {"psycopg", "redis", "pymongo", "urllib3"}
assert not drivers & set(sys.modules)
sys.modules.update(dict.fromkeys(drivers))
for scheme in ("postgresql", "rediss", "mongodb+srv", "chroma"):
    try:
        open_store(f"{scheme}://db.invalid")
    except Exception as error:
        print(str(error).split()[-1])
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert said == [f"'.[{extra}]'" for extra in ("postgres", "redis", "mongodb", "chroma")]


@pytest.mark.databases
@pytest.mark.parametrize("kind", WITH_PASSWORDS)
def test_a_wrong_password_is_no_outage(kind, servers, opened, caplog, monkeypatch):
    url = (server := servers(kind)).new_database()
    caplog.set_level(logging.DEBUG)
    for wrong in (url.replace(server.password, "s3@c/r?e#t"), url.replace(server.password, "")):
        with pytest.raises(StoreError, match="password") as raised:
            opened(wrong).write([record("a")])
        assert raised.type is StoreError
        assert "s3@" not in f"{raised.value} {caplog.text}"
        assert "s3%" not in f"{raised.value} {caplog.text}"
    monkeypatch.setenv("BYHEART_STORE", patient(url.replace(server.password, "s3@cret")))
    said = cli("doctor", status=1).output
    assert ("password" in said, "cret" in said) == (True, False)


def test_the_product_works_on_each_and_keeps_the_password_to_itself(server, home, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", patient(server.new_database()))
    said = cli("remember", "Invoices round half-even").output
    said += cli("recall", "how invoices round").output
    assert "half-even" in said
    said += cli("doctor").output + cli("settings").output
    assert f"127.0.0.1:{server.port}" in said
    assert "intact and writable" in said
    assert server.password not in said
    assert files_holding(home, server.password) == []


@pytest.mark.parametrize(
    "typed",
    [
        "postgresql:/me:s3cret@db.invalid/shop",
        "redis//:s3cret@db.invalid",
        "me:s3cret@db.invalid:5432/shop",
        "dbname=shop password=s3cret",
    ],
)
def test_a_mistyped_address_is_not_taken_for_a_file(typed, home, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", typed)
    said = cli("remember", "Deploys run on Tuesdays", status=1).output
    monkeypatch.delenv("BYHEART_STORE")
    cli("remember", "Deploys run on Tuesdays")
    said += cli("migrate", home / "memory.db", typed, status=1).output
    assert said.count("is not a URL") == 2 and "s3cret" not in said
    assert [path for path in home.parent.rglob("*") if "s3cret" in path.name] == []


def test_a_mongodb_name_that_cannot_be_looked_up_is_an_outage(monkeypatch, opened):
    def offline(*_, **__):
        raise dns.exception.Timeout

    monkeypatch.setattr("dns.resolver.resolve", offline)
    store = opened("mongodb+srv://me:s3cret@cluster.db.invalid/shop")
    for _ in range(2):
        with pytest.raises(StoreUnreachable):
            store.get(["a"])
