import os
import sqlite3
from contextlib import closing
from pathlib import Path

from support.front_doors import assert_private, cli, cli_json, contents


def test_a_restore_under_a_running_daemon_shows_at_once_and_can_be_undone(connect):
    agent = connect()
    agent.call("remember", content="Invoices round half-even")
    backup = cli_json("backup")["path"]
    agent.call("remember", content="Deploy on Fridays")
    replaced = cli_json("restore-backup", backup)["replaced"]
    agent.call("remember", content="Written after the restore")
    listed = agent.call("recall", since="today")
    assert "half-even" in listed and "after the restore" in listed and "Fridays" not in listed
    cli("restore-backup", replaced)
    assert "Fridays" in agent.call("recall", query="deploy")
    assert_private(backup)


def test_erasure_names_the_backups_that_still_exist(memory, tmp_path):
    id = memory.remember("codename marmalade-otter").id
    places = [(), (), (tmp_path,), (tmp_path / "mine.db",), (tmp_path / "gone.db",)]
    backups = [cli_json("backup", *place)["path"] for place in places]
    Path(backups.pop()).unlink()
    assert sorted(memory.forget(id).copies) == sorted(backups)
    assert "exists" in cli("backup", tmp_path / "mine.db", status=1).output


def test_a_damaged_or_missing_store_is_restored(home, tmp_path):
    assert "nothing to back up" in cli("backup", status=1).output
    cli("remember", "Invoices round half-even")
    cli("backup", backup := tmp_path / ("a #1%.bak" if os.name == "nt" else "a #1?.bak"))
    (home / "memory.db").write_bytes(b"garbage" * 1000)
    assert Path(cli_json("restore-backup", backup)["replaced"]).read_bytes() == b"garbage" * 1000
    assert "half-even" in cli("recall", "invoices").output
    (home / "memory.db").unlink()
    cli("restore-backup", backup)
    assert "half-even" in cli("recall", "invoices").output


def test_what_is_no_sound_backup_is_refused_and_changes_nothing(memory, home, tmp_path):
    memory.remember("Invoices round half-even")
    cli("backup", newer := tmp_path / "newer.bak")
    (cut := tmp_path / "cut.bak").write_bytes(newer.read_bytes()[:9000])
    with closing(sqlite3.connect(newer)) as connection:
        connection.execute("PRAGMA user_version = 99")
    cli("export", export := tmp_path / "export.jsonl")
    causes = {
        newer: "Upgrade byheart",
        cut: "Cannot restore",
        export: "byheart import",
        tmp_path / "none.bak": "There is no file",
        home / "memory.db": "the store itself",
    }
    for file, cause in causes.items():
        assert cause in cli("restore-backup", file, status=1).output
    assert contents(memory.recall(since="today")) == ["Invoices round half-even"]


def test_a_sync_after_a_restore_brings_back_later_edits_and_erasures(memory, tmp_path):
    id = memory.remember("codename marmalade-otter").id
    backup = cli_json("backup")["path"]
    memory.forget(id)
    memory.remember("Deploy on Fridays")
    cli("sync", tmp_path)
    cli("restore-backup", backup)
    assert contents(memory.recall(since="today")) == ["codename marmalade-otter"]
    cli("sync", tmp_path)
    assert contents(memory.recall(since="today")) == ["Deploy on Fridays"]


def test_a_name_that_ends_in_a_slash_is_a_folder(tmp_path):
    cli("remember", "Invoices round half-even")
    backups = {Path(cli_json("backup", f"{tmp_path}/new/")["path"]) for _ in range(2)}
    assert len(backups) == 2 and backups == set((tmp_path / "new").iterdir())
