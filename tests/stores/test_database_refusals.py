"""Servers that cannot keep a promise, newer formats, and other programs' data."""

from dataclasses import replace
from random import Random

import psycopg
import pymongo
import pytest
import redis
from support.front_doors import cli
from support.stores import patient, read_on, record

from byheart.errors import CursorLost, InvalidInput, StoreError
from byheart.stores import chroma
from byheart.stores.chroma import ChromaItem

pytestmark = pytest.mark.databases


def refusal(call):
    with pytest.raises(StoreError) as raised:
        call()
    assert raised.type is StoreError  # and not an outage, which would be waited out
    return str(raised.value)


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(statement)


def set_format(store, version):
    match store.address.scheme:
        case "postgresql":
            store.run(lambda one: one.execute(f"UPDATE byheart_head SET format = {version}"))
        case "redis":
            store._client.hset(store._keys["head"], "format", version)
        case "mongodb":
            store._documents.update_one({"_id": -1}, {"$set": {"format": version}})
        case "chroma":
            head = store._head()
            newer = replace(head, number=head.number + 1, format=version)
            store._items.add([chroma._commit_item(newer, head.seq + 1, "")])


def empty(store):
    match store.address.scheme:
        case "postgresql":
            store.run(lambda one: one.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
        case "redis":
            store._client.delete(*store._keys.values())
        case "mongodb":
            store._documents.drop()
        case "chroma":
            store._items._request("DELETE", f"/{store.address.options['collection']}", None)


def test_a_newer_format_is_declined_also_by_a_process_that_had_it_open(server, opened):
    store = opened(url := server.new_database())
    store.write([first := record("a")])
    set_format(store, 99)
    assert "Upgrade byheart" in refusal(lambda: store.write([record("b")]))
    assert "Upgrade byheart" in refusal(lambda: opened(url).get(["a"]))
    set_format(store, 1)
    assert read_on(store)[0] == [first]


def test_an_emptied_database_starts_a_new_history(server, opened):
    store = opened(server.new_database())
    store.write([record("a")])
    _, cursor = read_on(store)
    empty(store)
    store.write(new := [record("b"), record("c")])
    with pytest.raises(CursorLost):
        store.changes(None, None, cursor)
    assert read_on(store)[0] == new


def test_postgres_without_fsync_is_read_but_not_written(servers, opened):
    server = servers("postgres")
    opened(url := server.new_database()).write([first := record("a")])
    server.restart("--fsync=off")
    store = opened(url)
    assert "fsync = off" in refusal(lambda: store.write([record("b")]))
    assert "fsync = off" in store.health().problems[0]
    assert read_on(store)[0] == [first]


def test_postgres_commits_synchronously_whatever_the_default(new_store, opened):
    url = new_store("postgres")
    store = opened(f"{url}?options=-c%20synchronous_commit%3Doff")
    store.get(["a"])
    sql(
        url,
        "ALTER TABLE byheart_records ADD mode text DEFAULT current_setting('synchronous_commit')",
    )
    store.write([record("a")])
    query = "SELECT mode, current_setting('synchronous_commit') FROM byheart_records"
    assert store.run(lambda one: one.execute(query).fetchall()) == [("on", "off")]


def test_postgres_names_a_missing_right_database_or_table(servers, opened):
    server = servers("postgres")
    opened(url := server.new_database()).write([first := record("a")])
    name = url.rpartition("/")[2]
    sql(url, f"CREATE USER {name} PASSWORD '{server.password}' IN ROLE pg_read_all_data")
    reader = opened(url.replace("//byheart:", f"//{name}:"))
    assert reader.get(["a"]) == {"a": first}
    assert "permission denied" in refusal(lambda: reader.write([record("b")]))
    assert "permission denied" in reader.health().problems[0]
    assert "does not exist" in refusal(lambda: opened(server.url("absent")).get(["a"]))
    sql(url, "DROP TABLE byheart_records")
    assert "Restore a backup" in refusal(lambda: opened(url).get(["a"]))


@pytest.mark.parametrize("config", ["", "CONFIG forbidden"])
@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("--appendonly no", "appendonly yes"),
        ("--appendfsync no", "appendfsync always"),
        ("--maxmemory 1gb --maxmemory-policy allkeys-lru", "noeviction"),
    ],
)
def test_redis_that_could_lose_a_write_acknowledges_none(servers, opened, options, advice, config):
    server = servers("redis")
    server.restart(*options.split(), *(["--rename-command", "CONFIG", ""] if config else []))
    store = opened(server.new_database(), timeout=2)
    assert advice in refusal(lambda: store.write([record("a")]))
    assert advice in store.health().problems[0]


def test_redis_that_flushes_each_second_is_waited_for(servers, opened):
    server = servers("redis")
    server.restart("--appendfsync", "everysec")
    store = opened(server.new_database())
    store.write([first := record("a")])
    health = store.health()
    assert (health.problems, "up to a second" in health.warnings[0]) == ([], True)
    server.restart("--rename-command", "CONFIG", "")
    store.write([second := record("b")])
    assert read_on(store)[0] == [first, second]


def test_redis_that_is_full_writes_nothing_and_is_still_read(servers, opened):
    server = servers("redis")
    store = opened(server.new_database())
    store.write([first := record("a")])
    server.restart("--maxmemory", "1")
    said = refusal(lambda: store.write([record("b", "private words")]))
    assert ("maxmemory" in said, "private" in said) == (True, False)
    assert read_on(store)[0] == [first]


def test_redis_notices_a_deleted_key(servers, opened):
    store = opened((server := servers("redis")).new_database())
    store.write([record("a")])
    with redis.from_url(server.url()) as client:
        client.delete(f"{store.address.options['prefix']}:records")
    assert "deleted or evicted" in store.health().problems[0]


def test_mongodb_needs_only_read_write_and_leaves_a_named_collection_alone(servers, opened):
    server = servers("mongodb")
    with pymongo.MongoClient(server.url()) as client:
        client.mcp.tapes.insert_one({"_id": "a", "text": "theirs"})
        client.mcp.command("createUser", "app", pwd="p@ss/w:rd?", roles=["readWrite"])
        client.mcp.command("createUser", "guest", pwd="guest-word", roles=["read"])
        place = f"127.0.0.1:{server.port}/mcp#database=mcp&collection=tapes"
        store = opened(f"mongodb://app:p@ss/w:rd?@{place}")
        store.write([record("a")])
        assert store.health().problems == []
        assert list(client.mcp.tapes.find()) == [{"_id": "a", "text": "theirs"}]
    guest = opened(f"mongodb://guest:guest-word@{place}")
    said = refusal(lambda: guest.write([record("b", "private words")]))
    assert ("not authorized" in said, "pending" in said) == (True, False)


def test_mongodb_refuses_a_dump_that_was_made_amid_writes(new_store, opened):
    store = opened(url := new_store("mongodb"))
    store.write([record("a"), record("b")])
    store._documents.update_one({"_id": -1}, {"$set": {"last": 1}})
    assert "--oplog" in refusal(lambda: opened(url).write([record("c")]))


def test_a_record_past_the_limit_is_refused_with_its_batch(new_store, opened):
    store = opened(new_store("mongodb"))
    with pytest.raises(InvalidInput, match="holds up to 15,000,000"):
        store.write([record("a"), record("b", blob=Random(1).randbytes(15_000_000))])
    store.write([repetitive := record("c", Random(1).randbytes(500_000).hex() * 20)])
    assert read_on(store)[0] == [repetitive]


def test_chroma_leaves_another_programs_collection_alone(new_store, opened):
    store = opened(new_store("chroma"))
    store._items.create()
    store._items.add([ChromaItem("theirs", {"page": 1})])
    assert "another program's" in refusal(lambda: store.write([record("a")]))
    assert store._items.count() == 1


def test_the_product_refuses_to_save_to_an_unsafe_server_and_still_recalls(servers, monkeypatch):
    server = servers("redis")
    monkeypatch.setenv("BYHEART_STORE", patient(server.new_database()))
    cli("remember", "Invoices round half-even")
    server.restart("--appendfsync", "no")
    cli("stop")
    assert "appendfsync always" in cli("remember", "Refunds take a week", status=1).output
    assert "half-even" in cli("recall", "how invoices round").output
    assert "appendfsync always" in cli("doctor", status=1).output


def test_a_chroma_whose_add_overwrites_is_not_written(new_store, opened, monkeypatch):
    store = opened(url := new_store("chroma"))
    store.write([first := record("a")])
    call = store._items._call
    monkeypatch.setattr(
        store._items,
        "_call",
        lambda how, verb, body: call(how, verb.replace("add", "upsert"), body),
    )
    assert "overwrites" in store.health().problems[0]
    assert read_on(store)[0] == [first] and opened(url).health().problems == []
