"""The index in PostgreSQL among other processes, and when things go wrong."""

import threading
import time
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest
from support.front_doors import cli, contents, eventually
from support.hooks import Agents
from support.postgres import Twins, index_tables, sql
from support.search import listed
from support.stores import with_option
from support.tiny_model import write_tiny_model

import byheart
from byheart.embedding import Model
from byheart.errors import IndexBehind, InvalidInput, StoreError, StoreUnreachable
from byheart.search import Filter
from byheart.search.postgres import follower
from byheart.search.postgres.tables import drop, signed
from byheart.search.terms import term_hash
from byheart.settings import Settings

pytestmark = pytest.mark.databases

GRAPHS = "SELECT indexrelid FROM pg_index WHERE indexrelid::regclass::text ~ 'graph' AND indisvalid"


def opened(location, home, **more):
    return byheart.open(location, "shop", index="postgres", home=home, owner="ana", **more)


def test_the_setting_needs_a_postgresql_store():
    with pytest.raises(InvalidInput, match=r"`index`.*postgresql://"):
        byheart.open(index="postgres")


def test_two_servers_see_each_others_writes_and_keep_no_files(new_store, tmp_path):
    location = new_store("postgres")
    with opened(location, tmp_path / "a") as one, opened(location, tmp_path / "b") as other:
        failures = []

        def write(own, others, name):
            for number in range(8):
                id = own.remember(f"{name}{number} is the name of a host").id
                if others.recall(f"{name}{number}", 1)[0].id != id:
                    failures.append(id)

        threads = [
            threading.Thread(target=write, args=arguments)
            for arguments in ((one, other, "ash"), (other, one, "elm"), (one, other, "oak"))
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert failures == []
        assert one.call("list_memories").total == other.call("verify_index").total_indexed == 24
    assert [path.name for path in tmp_path.glob("?/*") if path.name in ("index", "mirrors")] == []


def test_erasure_takes_terms_and_vectors_from_the_tables_of_every_model(new_store, tmp_path):
    location = new_store("postgres")
    other_model = str(write_tiny_model(tmp_path / "model", 64, 2))
    with opened(location, tmp_path) as memory:
        id = memory.remember("the marmalade is in the cellar").id
        memory.remember("the cellar is cold")
        memory.recall("marmalade")
    with opened(location, tmp_path, model=other_model) as memory:
        memory.call("embed")

        def traces():
            term = f"term = {signed(term_hash('marmalad'))}"
            tests = {"terms": term, "postings": term, "passages": f"id = '{id}'"}
            return sum(
                sql(location, f"SELECT count(*) FROM {table} WHERE {test}")[0][0]
                for kind, test in tests.items()
                for table in index_tables(location, kind)
            )

        assert traces() == 6
        memory.forget(id)
        assert traces() == 0
        kept = "SELECT count(*) FROM byheart_indexes WHERE memories = 1"
        assert sql(location, kept) == [(2,)]
        sql(location, "UPDATE byheart_indexes SET written = now() - interval '1 year'")
        memory.forget(memory.remember("an index that nobody uses goes with the next erasure").id)
        assert sql(location, kept) == [(1,)]
        assert contents(memory.recall("marmalade cellar")) == ["the cellar is cold"]


def test_vectors_of_another_model_are_never_compared(twins, tmp_path):
    other = Model(Settings(home=tmp_path, model=str(write_tiny_model(tmp_path / "model", 96, 2))))
    id = twins.add("deploy on Friday")
    theirs = twins.reopened(other)["project"]
    assert (twins.index.unembedded(5), theirs.unembedded(5)) == ([], [id])
    vector = twins.embed(id, other)
    assert twins.index.nearest(vector, Filter(), 1) == []
    assert theirs.nearest(vector, Filter(), 1) == [(id, pytest.approx(1, abs=0.01))]


def test_a_restore_is_noticed_with_or_without_the_index(twins, servers):
    server, kept = servers("postgres"), twins.add("kept in the backup")
    assert listed(twins.index) == [kept]
    backup = server.back_up()
    twins.add("lost with the restore")
    assert len(listed(twins.index)) == 2
    server.restore(backup)
    later = twins.add("written after the restore")
    assert listed(twins.index) == [kept, later]

    twins.sql("DROP TABLE byheart_records, byheart_head, byheart_epochs CASCADE")
    only = twins.add("the only one after the restore of the records alone")
    assert twins.found("restore backup") == [only]
    for kind in ("passages", "postings"):
        twins.sql(f"DROP TABLE {index_tables(twins.location, kind)[0]}")
        assert twins.found("restore") == [only]
    twins.sql(f"DROP TABLE byheart_indexes, {', '.join(index_tables(twins.location))}")
    assert twins.found("restore") == [only]


def test_an_edit_during_a_search_starts_it_again(twins, monkeypatch):
    id, get = twins.add("deploy on Friday"), twins.store.get
    twins.found("deploy")

    def edit_first(ids):
        monkeypatch.setattr(twins.store, "get", get)
        twins.edit(id, content="never deploy on a Friday")
        twins.embed(id)
        return get(ids)

    monkeypatch.setattr(twins.store, "get", edit_first)
    assert [match.span for match in twins.search("deploy")] == [(0, 24)]


def test_a_long_catch_up_fails_the_call_and_goes_on_in_the_background(twins, monkeypatch):
    monkeypatch.setattr("byheart.search.postgres.follower.PATIENCE_SECONDS", 0)
    monkeypatch.setattr("byheart.search.postgres.follower.PAGE_RECORDS", 100)
    monkeypatch.setattr("byheart.search.postgres.tables.SCANNED", 50)
    twins.add_many(200)
    with pytest.raises(IndexBehind, match=r"has 50 memories.*byheart index"):
        twins.index.count(Filter())
    first = eventually(lambda: twins.sql(GRAPHS))
    assert twins.sql("SELECT memories FROM byheart_indexes") == [(200,)]

    twins.add_many(10)
    assert twins.index.build(80)
    assert twins.sql(GRAPHS) == first
    twins.add_many(200)  # so many that a new graph is quicker
    assert twins.index.build(80)
    assert twins.sql(GRAPHS) not in ([], first)
    assert twins.index.count(Filter()) == 410


def test_the_server_finishes_the_graph_after_byheart_has_ended(twins, monkeypatch):
    monkeypatch.setattr("byheart.search.postgres.tables.SCANNED", 50)
    twins.add_many(60)
    id = twins.add("deploy on Friday")
    with psycopg.connect(twins.location) as old:  # a build waits for older snapshots
        old.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        assert not twins.index.build(1)
        assert twins.found("deploy", signals="meaning")[0] == id
        twins.close()
        assert twins.sql(GRAPHS) == []
    eventually(lambda: twins.sql(GRAPHS))


def test_a_server_without_pgvector_is_named(new_store, tmp_path):
    location = f"{new_store('postgres')}?options=-cextension_control_path%3D/nowhere"
    with opened(location, tmp_path) as memory, pytest.raises(StoreError, match="Install pgvector"):
        memory.remember("deploy on Friday")


def test_an_outage_is_an_error_within_the_time_out(new_store, servers, tmp_path, tiny):
    location, server = new_store("postgres"), servers("postgres")
    with closing(Twins(with_option(location, "timeout=2"), tmp_path, tiny)) as twins:
        id = twins.add("deploy on Friday")
        assert twins.found("deploy") == [id]
        server.freeze()
        started = time.monotonic()
        with pytest.raises(StoreUnreachable) as failure:
            twins.found("deploy")
        assert time.monotonic() - started < 25
        assert server.password not in str(failure.value)
        server.thaw()
        assert twins.found("deploy") == [id]


def test_a_missing_right_is_named_with_the_next_step(new_store, tmp_path):
    location = new_store("postgres")
    parts = urlsplit(location)
    user = f"user_{parts.path[1:]}"
    sql(location, f"CREATE USER {user} PASSWORD 'pw'; CREATE SCHEMA {user} AUTHORIZATION {user}")
    limited = parts._replace(netloc=f"{user}:pw@{parts.hostname}:{parts.port}").geturl()
    with opened(limited, tmp_path) as memory:
        with pytest.raises(StoreError, match="administrator run `CREATE EXTENSION vector`"):
            memory.remember("deploy on Friday")
        sql(location, "CREATE SCHEMA aside; CREATE EXTENSION vector SCHEMA aside")
        sql(location, f"GRANT USAGE ON SCHEMA aside TO {user}")
        memory.remember("deploy on Friday")
        assert (
            memory.remember("deploy on Monday").id == memory.recall("Monday", scope="project")[0].id
        )
        sql(location, f"REVOKE CREATE ON SCHEMA {user} FROM {user}")
        memory.remember("the first note of a scope needs tables", scope="user")
        with pytest.raises(StoreError, match="GRANT CREATE ON SCHEMA"):
            memory.recall("Monday")


def test_a_migration_fills_the_index_and_leaves_episodes_behind(new_store, home, monkeypatch):
    with byheart.open() as memory:
        memory.remember("deploy on Friday")
    with closing((agents := Agents()).host):
        agents().prompt("Why does the marmalade importer drop the last row of each file?")
    monkeypatch.setenv("BYHEART_STORE", location := new_store("postgres"))
    monkeypatch.setenv("BYHEART_INDEX", "postgres")
    assert "share_episodes" in cli("migrate", home / "memory.db", location).stdout
    assert sql(location, "SELECT sum(memories) FROM byheart_indexes") == [(1,)]
    assert sql(location, "SELECT id FROM byheart_records WHERE space LIKE 'episodes:%'") == []
    assert "The index is ready." in cli("index").stdout


def test_an_index_that_another_server_begins_anew_is_never_taken_for_empty(twins, monkeypatch):
    id, write_page = twins.add("deploy on Friday"), follower.write_page

    def dropped_after(tables, *page):
        monkeypatch.setattr(follower, "write_page", write_page)
        written = write_page(tables, *page)
        drop(tables.connection, "true")
        return written

    monkeypatch.setattr(follower, "write_page", dropped_after)
    assert listed(twins.index) == [id]


def test_merging_projects_leaves_no_words_in_the_tables_of_another_model(new_store, tmp_path):
    location = new_store("postgres")
    with opened(location, tmp_path) as memory:
        id = memory.remember("the marmalade is in the cellar").id
        memory.recall("marmalade")
    with opened(location, tmp_path, model=str(write_tiny_model(tmp_path / "m", 64, 2))) as memory:
        memory.remember("the attic is warm", project="blog")
        memory.call("merge_projects", source="shop", into="blog")
        memory.forget(id)
    for table in index_tables(location, "passages"):
        assert sql(location, f"SELECT number FROM {table} WHERE id = '{id}'") == []


def test_a_space_gets_tables_only_with_its_first_record(twins):
    index = twins.index
    assert (index.existing_facets(["pinned"]), index.superseded(["m_1"]), listed(index)) == (
        set(),
        [],
        [],
    )
    assert (index.successors("m_1"), twins.found("deploy"), index.build(80)) == ([], [], True)
    version = index.version
    assert index_tables(twins.location) == []
    id = twins.add("deploy on Friday")
    assert twins.found("deploy") == [id] and index.version != version
