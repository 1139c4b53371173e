"""The SQLite store: revisions, cursors, migrations, erasure and many processes."""

import gc
import os
import random
import shutil
import sqlite3
import subprocess
import sys
import weakref
from contextlib import closing

import pytest
from support.front_doors import contents, files_holding

import byheart
from byheart.domain.records import Body, Record
from byheart.errors import Conflict, CursorLost, InvalidInput, StoreError
from byheart.stores import open_store, sqlite
from byheart.stores.sqlite_recovery import CorruptDatabaseReader


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "memory.db"


@pytest.fixture
def store(path):
    with closing(open_store(str(path))) as opened:
        yield opened


def record(id, text="text", space="p_one", blob=None):
    return Record.create(id, "memory", space, "me", Body(text=text), blob)


def sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
        one.backup(other)


@pytest.mark.parametrize("blob", [None, b"", b"\0\xff" * 5000])
def test_a_record_reads_back_as_written(store, blob):
    written = record("a", "Đường \0 🚀", blob=blob)
    store.write([written])
    assert store.get(["a", "absent"]) == {"a": written}


def test_a_retry_is_harmless_and_a_rival_is_refused_whole(store):
    first = record("a")
    store.write([first])
    store.write([first])
    store.write([mine := first.revised(Body(text="mine"))])
    with pytest.raises(Conflict):
        store.write([record("b"), first.revised(Body(text="theirs"))])
    assert store.get(["a", "b"]) == {"a": mine}


def test_a_cursor_notices_a_restored_backup_even_after_more_writes(store, path, tmp_path):
    store.write([record("kept")])
    copy_database(path, tmp_path / "backup.db")
    store.write([record("lost")])
    cursor = store.changes("p_one", ["memory"], None).cursor
    copy_database(tmp_path / "backup.db", path)
    store.write([record("new1"), record("new2")])
    with pytest.raises(CursorLost):
        store.changes("p_one", ["memory"], cursor)


def test_erased_text_leaves_no_copy_after_heavy_churn(store, path):
    chance = random.Random(1)
    sizes = [chance.randint(3, chance.choice([10, 60, 150])) for _ in range(5000)]
    doomed = [record(f"d{number}", "<doomed>" * size) for number, size in enumerate(sizes)]
    kept = [record(f"k{number}", "<kept>" * size) for number, size in enumerate(sizes[:1000])]
    store.write(chance.sample(doomed + kept, 6000))
    for start in range(0, len(doomed), 50):
        assert store.erase([one.tombstone() for one in doomed[start : start + 50]]) == []
    assert files_holding(path.parent, "<doomed>") == []
    assert files_holding(path.parent, "<kept>") == ["memory.db"]


def test_rewriting_a_record_reuses_its_room(store, path):
    store.write([current := record("a", "x" * 5000)])
    for number in range(200):
        store.write([current := current.revised(Body(text=f"{number:5000}"))])
    store.erase([])
    assert path.stat().st_size < 100_000


def test_rewriting_leaves_no_references_behind(store, monkeypatch):
    def references():
        return sum(type(one) is weakref.ref for one in gc.get_objects())

    monkeypatch.setattr("byheart.stores.sqlite.CHANGES_A_CONNECTION", 50)
    store.write([stored := record("m_1")])
    before = references()
    for number in range(300):
        store.write([stored := stored.revised(Body(text=f"text {number}"))])
    assert references() - before < 100
    assert store.get(["m_1"]) == {"m_1": stored}


@pytest.mark.posix
def test_only_the_owner_can_read_anything(memory, home):
    memory.remember_many({"content": f"note {number}"} for number in range(400))
    memory.close()
    assert [file.name for file in [home, *home.rglob("*")] if file.stat().st_mode & 0o077] == []


def test_a_migration_is_backed_up_first_and_rolls_back_whole(store, path, monkeypatch):
    store.write([written := record("a")])
    known = sqlite.MIGRATIONS
    monkeypatch.setattr(sqlite, "MIGRATIONS", [*known, ("CREATE TABLE t (x)", "BROKEN")])
    with pytest.raises(StoreError):
        open_store(str(path))
    assert sql(path, "PRAGMA user_version") == [(len(known),)]

    monkeypatch.setattr(sqlite, "MIGRATIONS", [*known, ("CREATE TABLE t (x)",)])
    with closing(open_store(str(path))) as migrated:
        assert migrated.get(["a"]) == {"a": written}
        (backup,) = migrated.erase([written.tombstone()])
    assert sql(backup, "SELECT id FROM records WHERE NOT erased") == [("a",)]


def test_a_newer_format_is_declined_also_by_a_process_that_had_it_open(store, path):
    sql(path, "PRAGMA user_version = 99")
    with pytest.raises(StoreError, match="Upgrade byheart"):
        store.write([record("a")])
    with pytest.raises(StoreError, match="Upgrade byheart"):
        open_store(str(path))
    assert sql(path, "SELECT * FROM records") == []


def test_other_files_are_refused_and_left_alone(tmp_path):
    sql(tmp_path / "app.db", "CREATE TABLE orders (id)")
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    for name, cause in [("app.db", "another program's"), ("notes.txt", "not a database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=cause):
            open_store(str(tmp_path / name))
        assert (tmp_path / name).read_bytes() == before


def test_an_unknown_url_is_refused_without_its_password():
    with pytest.raises(InvalidInput, match="no `mysql` store") as refusal:
        open_store("mysql://app:pw-12345@db.invalid/x")
    assert "pw-12345" not in str(refusal.value)


def test_a_second_machine_is_refused_until_the_first_has_long_been_silent(store, path):
    claim = path.with_name("memory.db-host")
    claim.write_text("laptop\nanother-boot")
    with pytest.raises(StoreError, match="in use on the machine laptop"):
        open_store(str(path))
    os.utime(claim, (0, 0))
    open_store(str(path)).close()


@pytest.mark.posix
def test_a_write_to_a_deleted_file_is_not_acknowledged(store, path):
    path.unlink()
    with pytest.raises(StoreError, match="deleted or replaced"):
        store.write([record("a")])


WRITER = """
import sys, byheart
with byheart.open() as memory:
    for number in range(100):
        saved = memory.remember(f"writer{sys.argv[1]} says word{sys.argv[1]}x{number}")
        print(saved.content, flush=True)
"""


def test_eight_writers_on_a_new_store_lose_nothing_though_one_is_killed(home):
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, str(n)], stdout=subprocess.PIPE, text=True)
        for n in range(8)
    ]
    acknowledged = [writers[0].stdout.readline() for _ in range(20)]
    writers[0].kill()
    with byheart.open() as ninth:
        while any(writer.poll() is None for writer in writers):
            assert ninth.recall("writer0 says")
    acknowledged += [line for writer in writers for line in writer.stdout if line.endswith("\n")]
    assert [writer.wait() for writer in writers[1:]] == [0] * 7
    assert len(acknowledged) >= 720

    snapshots = [file for file in (home / "index").rglob("*") if file.is_file()]
    assert snapshots
    for file in snapshots:
        file.write_bytes(b"damaged" * 50)
    with byheart.open() as memory:
        for note in map(str.strip, acknowledged):
            assert note in contents(memory.recall(note, top_k=10))
    assert sql(home / "memory.db", "PRAGMA integrity_check") == [("ok",)]


def test_a_restore_gives_up_on_a_store_that_another_program_holds(path, tmp_path, monkeypatch):
    monkeypatch.setattr("byheart.stores.sqlite.DEADLINE_SECONDS", 0.05)
    with closing(open_store(str(path))) as store, closing(sqlite3.connect(path)) as other:
        store.copy_to(name := tmp_path / "backup.db")
        store.write([record("m_1")])
        other.execute("BEGIN IMMEDIATE")
        with closing(sqlite3.connect(name)) as backup, pytest.raises(StoreError, match="locked"):
            store.replace_with(backup, name, None)
        assert list(store.get(["m_1"])) == ["m_1"]


def test_reads_go_on_during_a_thorough_check(store, monkeypatch):
    store.write([record("m_1")])
    connect, read = store._connect, []

    def reading_meanwhile():
        connection = connect()
        connection.set_progress_handler(lambda: read.extend(store.get(["m_1"])), 1)
        return connection

    monkeypatch.setattr(store, "_connect", reading_meanwhile)
    assert store.health(thorough=True).problems == [] and "m_1" in read


def test_a_damaged_log_that_names_a_far_page_does_not_hold_up_a_salvage(path):
    with closing(open_store(str(path))) as store:
        store.write([record("m_1")])
    frame = b"\xff" * 8 + bytes(16 + 4096)
    path.with_name("memory.db-wal").write_bytes(bytes(32) + frame)
    with CorruptDatabaseReader(path) as wreck:
        assert [one.id for one in wreck.records()] == ["m_1"]


@pytest.mark.posix
def test_a_write_does_not_make_a_deleted_folder_again(tmp_path):
    with closing(sqlite.SqliteStore(tmp_path / "home" / "memory.db")) as store:
        shutil.rmtree(tmp_path / "home")
        with pytest.raises(StoreError, match="deleted or replaced"):
            store.write([record("a")])
    assert not (tmp_path / "home").exists()
