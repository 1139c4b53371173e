"""The whole product on the index in PostgreSQL."""

from contextlib import closing

import pytest
from support.front_doors import cli, contents, git
from support.hooks import Agents
from support.postgres import index_tables, sql

import byheart
from byheart.errors import NotAllowed
from byheart.search.local.index import LocalIndex
from byheart.stores.postgres import PostgresStore

pytestmark = pytest.mark.databases


@pytest.fixture
def location(new_store, home, monkeypatch):
    monkeypatch.setenv("BYHEART_STORE", location := new_store("postgres"))
    monkeypatch.setenv("BYHEART_INDEX", "postgres")
    reading = LocalIndex.reading

    def never_of_the_database(index):
        assert not isinstance(index.source, PostgresStore)
        return reading(index)

    monkeypatch.setattr(LocalIndex, "reading", never_of_the_database)
    return location


@pytest.mark.parametrize("shares", [False, True])
def test_hooks_deliver_and_capture_only_what_may_be_shared(location, monkeypatch, shares):
    monkeypatch.setenv("BYHEART_SHARE_EPISODES", str(shares))
    with byheart.open() as memory:
        memory.remember("Never run `make seed` against production", pinned=True)
        memory.remember("Run `make lint` before each commit")
        with closing((agents := Agents()).host):
            assert "make lint" in agents("one").run("make lint")
            assert "make seed" in agents("two").start()
            agents("three").prompt("Why does the marmalade importer drop the last row of a file?")
    kept = sql(location, "SELECT count(*) FROM byheart_records WHERE space LIKE 'episodes:%'")
    assert (kept != [(0,)]) == shares


def test_a_confined_folder_writes_nothing(location, project):
    with (
        byheart.open(folders={project: "confined"}) as memory,
        pytest.raises(NotAllowed, match="confined"),
    ):
        memory.remember("deploy on Friday")
    assert sql(location, "SELECT to_regclass('byheart_indexes')") == [(None,)]


def test_notes_live_their_whole_life(location, project):
    git(project, "init")
    with byheart.open() as memory:
        old = memory.remember("The limit of the importer is 100 rows", tags=["import"])
        assert memory.remember("the limit of the importer is 100 rows.").id == old.id
        new = memory.remember("The limit of the importer is 500 rows", supersedes=[old.id])
        assert [hit.id for hit in memory.recall("importer limit 100")] == [new.id]
        shared = memory.remember("Releases are cut on Thursday")
        memory.call("share", id=shared.id)
        memory.forget(shared.id)
        assert contents(memory.recall("releases Thursday", 1)) == ["Releases are cut on Thursday"]
        memory.remember_many({"content": f"cache eviction rule number {n}"} for n in range(8))
        assert memory.recall("cache eviction", mode="associative")
        for name in ("list_tags", "review_queue", "memory_overview", "memory_network"):
            assert memory.call(name).text()
        memory.call("consolidate_memories", time_horizon="monthly")
        assert memory.call("repair_index").is_healthy


def test_projects_are_imported_merged_and_deleted(location, project, tmp_path):
    with byheart.open(tmp_path / "other.db", "attic", index="local") as other:
        other.remember("The marmalade is in the attic", tags=["food"])
        other.call("export", path=tmp_path / "attic.jsonl")
    cli("import", "byheart", tmp_path / "attic.jsonl")
    with byheart.open() as memory:
        memory.remember("The cellar is cold")
        memory.call("merge_projects", source="attic", into="shop")
        memory.call("rename_tag", tag="food", to="jam")
        assert contents(memory.recall("marmalade", tags=["jam"])) == [
            "The marmalade is in the attic"
        ]
        assert sql(location, "SELECT sum(memories) FROM byheart_indexes") == [(2,)]
        assert "all 2 memories are embedded" in cli("doctor").stdout
        [shop] = memory.call("list_projects").projects
        memory.call("delete_project", confirm=shop.id)
    for table in index_tables(location):
        assert sql(location, f"SELECT count(*) FROM {table}") == [(0,)]
