"""A damaged store with no backup gives up what can be read."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support.front_doors import cli, cli_json, files_holding
from support.hooks import Conversation, bash
from support.inside import engine_of

import byheart
from byheart.relay.failures import recent_failures

PAGE = 4096
RULE = "Never run `make wipe`"
LONG = " ".join(f"word{number}" for number in range(3000))
TEXTS = [f"Fact number{number} holds" for number in range(200)]


@pytest.fixture
def store(home):
    with byheart.open() as memory:
        memory.remember_many({"content": text, "tags": ["fact"]} for text in TEXTS)
        memory.remember(RULE, guard=True)
        memory.remember(LONG)
        memory.call("track", action="create", title="Mend the importer")
        memory.forget(memory.remember("codename marmalade-otter").id)
    return home / "memory.db"


def overwrite(store, page, data=b"\xff" * PAGE):
    with store.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(data)


def page_holding(store, data):
    return store.read_bytes().index(data) // PAGE + 1


def notes():
    with byheart.open() as memory:
        assert engine_of(memory).store.health(thorough=True).problems == []
        pages = [memory.call("list_memories", limit=100, offset=at) for at in (0, 100, 200)]
        ids = [one.id for page in pages for one in page.memories]
        return {memory.call("show", id=id).content: id for id in ids}


def test_each_surface_names_the_way_back_and_it_loses_nothing_to_bad_first_pages(store, connect):
    before = notes()
    for page in range(1, 8):  # the header, and the root of each table
        overwrite(store, page)
    damaged = store.read_bytes()
    window = connect()
    assert "byheart salvage" in cli("recall", "fact", status=1).output
    assert "byheart salvage" in cli("doctor", status=1).output
    assert "byheart salvage" in window.refusal("remember", content="Meanwhile")
    assert Conversation().refusal(bash("make wipe")) is None
    assert "byheart salvage" in recent_failures(3600)[0][2]

    salvaged = cli_json("salvage")
    assert (salvaged["counts"]["memory"], salvaged["unreadable"]) == (len(before), 0)
    assert Path(salvaged["damaged"]).read_bytes() == damaged
    assert notes() == before and files_holding(store.parent, "marmalade") == []
    assert "number77" in window.call("recall", query="number77")
    assert "Mend the importer" in window.call("track", action="list")
    assert RULE in Conversation().refusal(bash("make wipe"))
    cli("embed")
    cli("doctor")
    assert salvaged["damaged"] in cli("forget", before[RULE]).output


def test_notes_whose_row_or_project_is_lost_come_back_by_the_steps_given(store):
    before = notes()
    with closing(sqlite3.connect(store)) as connection:
        query = "SELECT id || kind FROM records WHERE kind = 'project'"
        (row,) = connection.execute(query).fetchone()
    overwrite(store, page_holding(store, row.encode()))
    salvaged = cli_json("salvage")
    assert 0 < salvaged["loose_notes"] == len(before) - salvaged["counts"]["memory"]
    cli("import", "jsonl", salvaged["loose_file"])
    cli("project", "merge", *salvaged["renamed_projects"], ".", stdin="y")
    assert notes().keys() == before.keys()


def test_writes_that_are_only_in_the_log_are_salvaged(store, tmp_path, monkeypatch):
    with byheart.open() as memory:
        memory.remember("Only in the log")
        shutil.copytree(store.parent, copy := tmp_path / "copy", ignore=lambda *_: ["index"])
    assert "memory.db" not in files_holding(copy, "Only in the log")
    monkeypatch.setenv("BYHEART_HOME", str(copy))
    overwrite(copy / "memory.db", 1)
    assert "Known to be lost: 0" in cli("salvage").output
    assert "Only in the log" in notes()


@pytest.mark.parametrize("seed", range(3))
def test_random_damage_costs_only_what_it_hit(store, seed):
    before, luck = notes(), random.Random(seed)
    pages = store.stat().st_size // PAGE
    for page in luck.sample(range(12, pages), 6):
        overwrite(store, page, b"\x0d" + luck.randbytes(PAGE - 1))  # which claims to hold rows
    with store.open("r+b") as file:
        file.truncate((pages - 2) * PAGE - 100)
    data = store.read_bytes()
    assert "byheart salvage" in cli("doctor", status=1).output
    if loose := cli_json("salvage")["loose_file"]:
        cli("import", "jsonl", loose)
    intact = {text for text in TEXTS if text.encode() in data}
    assert len(intact) > 100 and intact <= notes().keys() <= before.keys()


def test_what_is_no_store_of_this_release_is_left_alone(home):
    assert "There is no store" in cli("salvage", status=1).output
    cli("remember", "A note")
    with closing(sqlite3.connect(store := home / "memory.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    for data, cause in [(store.read_bytes(), "newer byheart"), (b"x" * 9000, "Nothing can be")]:
        store.write_bytes(data)
        assert cause in cli("salvage", status=1).output
        assert store.read_bytes() == data
    assert not list(home.glob("memory.db.*"))
