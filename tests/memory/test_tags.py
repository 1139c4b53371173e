"""Tags across memories."""

import pytest
from support.front_doors import cli, cli_json
from support.inside import as_caller

import byheart
from byheart.errors import InvalidInput, NotAllowed


def counts(memory, **more):
    return {tag.name: tag.count for tag in memory.call("list_tags", **more).tags}


def tags_of(memory, note):
    return memory.call("show", id=note.id).tags


def test_tags_are_counted_paged_and_searched(memory):
    memory.remember("one", ["db", "Zed"])
    memory.remember("two " + "long words " * 500, ["db", "api"])
    memory.remember("three", ["db"], scope="user")
    memory.remember("elsewhere", ["secret"], project="other")
    memory.call("archive", ids=[memory.remember("four", ["api", "old"]).id])

    listed = [(tag.name, tag.count, tag.total) for tag in memory.call("list_tags").tags]

    assert listed == [("db", 3, 3), ("api", 1, 2), ("Zed", 1, 1), ("old", 0, 1)]
    assert list(counts(memory, order="name", offset=1, limit=2)) == ["db", "old"]
    assert counts(memory, search="zE") == {"Zed": 1}
    assert counts(memory, scope="user") == {"db": 1}


def test_counts_outlast_saving_the_index_and_erasure():
    with byheart.open() as memory:
        notes = memory.remember_many(
            {"content": f"note {number}", "tags": [f"t{number % 3}"]} for number in range(90)
        )
        lone = memory.remember("lone", ["marmalade"])
    with byheart.open() as memory:
        memory.forget([lone.id, notes[0].id])
        memory.call("edit", id=notes[1].id, tags=["t2"])

        assert counts(memory) == {"t2": 31, "t0": 29, "t1": 29}


def test_a_rename_reaches_the_archive_keeps_history_and_stays_in_the_project(memory):
    note, shelved = memory.remember("one", ["a", "db", "z"]), memory.remember("two", ["db"])
    foreign = memory.remember("three", ["db"], project="other")
    memory.call("archive", ids=[shelved.id])

    assert memory.call("rename_tag", tag="db", to="database").changed == 2

    assert tags_of(memory, note) == ["a", "database", "z"]
    assert (tags_of(memory, shelved), tags_of(memory, foreign)) == (["database"], ["db"])
    assert memory.call("rename_tag", tag="db", to="database").changed == 0
    assert memory.call("check_health").unembedded == 0
    assert memory.call("undo", id=note.id).tags == ["a", "db", "z"]


def test_merging_leaves_one_tag_and_removing_keeps_the_memories(memory):
    both, one = memory.remember("one", ["db", "sql", "a,b"]), memory.remember("two", ["db"])

    assert memory.call("merge_tags", tags=["db", "sql"], into="db").changed == 1
    assert tags_of(memory, both) == ["db", "a,b"]
    assert memory.call("remove_tags", tags=["db", "a,b"]).changed == 2
    assert tags_of(memory, both) == tags_of(memory, one) == []


@pytest.mark.parametrize("name", [" ", "x" * 201, "compressed_cluster"])
def test_an_unfit_name_changes_nothing(memory, name):
    memory.remember("one", ["db"])

    with pytest.raises(InvalidInput):
        memory.call("rename_tag", tag="db", to=name)
    assert counts(memory) == {"db": 1}


def test_a_secret_is_masked_and_a_reader_changes_nothing(memory):
    memory.remember("one", ["db"])
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    reader = as_caller(memory, may_write=False)

    with pytest.raises(NotAllowed):
        reader.call("remove_tags", tags=["db"])
    assert memory.call("rename_tag", tag="db", to=token).changed == 1
    assert token not in "".join(counts(memory))


def test_the_commands():
    cli("remember", "one", "--tag", "db", "--tag", "sql", "--tag", "old")

    assert cli("tags", "rename", "db", "data").stdout == "changed 1\n"
    cli("tags", "merge", "data", "sql", "--into", "storage")
    cli("tags", "remove", "old")

    assert cli_json("tags", "list")["tags"] == [
        {"name": "storage", "count": 1, "total": 1, "archived": 0, "superseded": 0}
    ]
