"""Stores that earlier releases wrote. Each new format adds a file to `data`, and changes none."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from kit import cli, contents
from lifecycle_kit import stored_links

import byheart
from byheart.stores import sqlite_schema

FORMATS = range(1, len(sqlite_schema.MIGRATIONS) + 1)

KILLED_MIDWAY = """
import os, signal, sys
from byheart.stores import open_store, sqlite, sqlite_schema
sqlite_schema.MIGRATIONS.append(("UPDATE slots SET content = zeroblob(9000)", "SELECT die()"))
def connect(store, usual=sqlite.SqliteStore._connect):
    connection = usual(store)
    connection.execute("PRAGMA cache_size = 1")  # so that half of it reaches the disk
    connection.create_function("die", 0, lambda: os.kill(os.getpid(), signal.SIGKILL))
    return connection
sqlite.SqliteStore._connect = connect
open_store(sys.argv[1])
"""


def put_in_place(home, format):
    home.mkdir()
    return shutil.copy(Path(__file__).parent / "data" / f"format-{format}.db", home / "memory.db")


def assert_all_is_there():
    with byheart.open(project="shop") as memory:
        [jobs] = memory.recall("Celery", top_k=1)
        assert (jobs.content, jobs.tags) == ("Jobs run on Dramatiq", ["queue"])
        [ports] = memory.recall(tags=["deploy", "ports"])
        assert (ports.title, ports.content) == ("Ports", "Staging listens on 9443")
        assert ports.created_at.isoformat() == "2025-11-12T13:14:15+00:00"
        assert "8443" in memory.call("history", id=ports.id).text()
        assert list(stored_links(memory, ports.id)) == [jobs.id]
        assert contents(memory.recall(scope="user", since="2020")) == ["Đường → 完了"]
        archived = memory.call("list_memories", archived=True).memories
        assert contents(archived) == ["The tunnel is down this week"]
        assert "Mend the importer" in memory.call("track", action="list").text()
        assert "Totals" in memory.call("task", action="list", feature_id="cart").text()
        assert "DB=scratch" in memory.call("recall", mode="rules", query="make seed").text()
        assert memory.call("consolidation_status").statistics.total_runs == 1
        assert memory.call("repair_index").is_healthy
        assert memory.remember("Written by this release").action == "created"


@pytest.mark.parametrize("format", FORMATS)
def test_a_store_of_each_format_opens_with_all_that_it_held(home, format):
    put_in_place(home, format)
    assert_all_is_there()


def test_a_migration_that_is_killed_midway_has_its_backup_and_changes_nothing(home):
    store = put_in_place(home, FORMATS[-1])
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, store])
    assert killed.returncode == -signal.SIGKILL
    (backup,) = sqlite_schema.backups(store)
    assert_all_is_there()
    cli("restore", backup)
    assert_all_is_there()
