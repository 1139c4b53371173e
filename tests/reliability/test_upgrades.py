"""Stores and exports that earlier releases wrote, with scripts/sample_store.py. None may change."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.consolidation import stored_links
from support.front_doors import cli, cli_json, contents, files_holding, git

import byheart
from byheart.stores import sqlite

DATA = Path(__file__).parent / "data"
FORMATS = range(1, len(sqlite.MIGRATIONS) + 1)

KILLED_MIDWAY = """
import os, signal, sys
from byheart.stores import open_store, sqlite
sqlite.MIGRATIONS.append(("UPDATE slots SET content = zeroblob(9000)", "SELECT die()"))
def connect(store, usual=sqlite.SqliteStore._connect):
    connection = usual(store)
    connection.execute("PRAGMA cache_size = 1")  # so that half of it reaches the disk
    connection.create_function("die", 0, lambda: os.kill(os.getpid(), signal.SIGKILL))
    return connection
sqlite.SqliteStore._connect = connect
open_store(sys.argv[1])
"""


@pytest.fixture(autouse=True)
def clone(project):
    """Of the sample's project, with the constant that a note cites changed since."""
    git(project, "init")
    git(project, "remote", "add", "origin", "https://example.invalid/shop.git")
    (project / "limits.py").write_text("MAX_BATCH = 200\n")


def put_in_place(home, format, sample="format"):
    home.mkdir()
    return shutil.copy(DATA / f"{sample}-{format}.db", home / "memory.db")


def records_in(export):
    """What each says. A later release may add fields to a body, but may change or drop none."""
    lines = [json.loads(line) for line in export.read_text("utf-8").splitlines()[1:-1]]
    return {
        (line["id"], line["kind"], line["space"], line.get("erased"), name, json.dumps(value))
        for line in lines
        for name, value in (line["body"] or {"": ""}).items()
    }


def assert_all_is_there(format):
    cli("export", "--all", "now.jsonl")
    assert records_in(DATA / f"format-{format}.jsonl") - records_in(Path("now.jsonl")) == set()
    with byheart.open() as memory:

        def told(operation, **arguments):
            return memory.call(operation, **arguments).text()

        [jobs] = memory.recall(tags=["queue"])
        assert jobs.content == "Jobs run on Dramatiq" and "Celery" in told("history", id=jobs.id)
        [ports] = memory.recall(tags=["deploy", "ports"])
        assert (ports.title, ports.content) == ("Ports", "Staging listens on 9443")
        assert ports.created_at.isoformat() == "2025-11-12T13:14:15+00:00"
        assert "8443" in told("history", id=ports.id)
        assert jobs.id in stored_links(memory, ports.id)
        assert memory.call("memory_strength", id=ports.id).uses == 1
        assert contents(memory.recall(scope="user", since="2020")) == ["Đường → 完了"]
        assert "The tunnel is down" in told("list_memories", archived=True)
        assert "DB=scratch" in told("recall", mode="rules", query="make seed")
        assert "now has `MAX_BATCH = 200`" in told("recall", query="MAX_BATCH")
        assert "6 notes on" in told("list_memories", tags=["compressed_cluster"])
        sessions = memory.call(
            "list_project_sessions", project_id="shop", include_inactive=True
        ).sessions
        assert [session.name for session in sessions] == ["main", "feature-cart"]
        assert "in cents" in told("retrieve_context", session_id=sessions[1].id, query="cart")
        assert "Add the tax" in told("list_statuses")
        assert "Mend the importer" in told("track", action="list")
        assert "Round each line" in told("task", action="list", feature_id="cart")
        assert memory.remember("Written by this release").action == "created"


@pytest.mark.parametrize("format", FORMATS)
def test_a_store_of_each_format_opens_with_all_that_it_held(real_model, home, format):
    put_in_place(home, format)
    assert cli_json("call", "verify_index")["is_healthy"], "its vectors are not used"
    assert cli_json("call", "consolidation_status")["statistics"]["total_runs"] == 1
    assert_all_is_there(format)  # before a recall that would count as a use
    assert "Dramatiq" in cli("recall", "which task queue do we use?").stdout.splitlines()[0]


@pytest.mark.parametrize("format", FORMATS)
def test_its_export_imports_with_all_that_it_held(format):
    cli("import", "byheart", DATA / f"format-{format}.jsonl")
    assert_all_is_there(format)


@pytest.mark.parametrize("way", ["store", "export", "migrate"])
@pytest.mark.parametrize("format", FORMATS)
def test_what_merges_erasures_and_capture_left_keeps_its_meaning(home, tmp_path, format, way):
    export = DATA / f"erasures-{format}.jsonl"
    if way == "store":
        put_in_place(home, format, "erasures")
    elif way == "export":
        cli("import", "byheart", export)
    else:
        cli("migrate", shutil.copy(export.with_suffix(".db"), tmp_path), home / "memory.db")
    (home / "config.toml").write_text('[folders]\n"/sample/client" = "confined"\n')
    for _ in range(2):  # the second time after its own tombstones have come back
        cli("export", "--all", "now.jsonl")
        assert records_in(export) - records_in(Path("now.jsonl")) == set()
        cli("import", "byheart", export)
    cli("sync", tmp_path / "sync")
    assert files_holding(tmp_path / "sync", "Parcels")
    if os.name == "posix":  # the sample was made there, and on Windows its folder has no drive
        assert not files_holding(tmp_path / "sync", "Falcon")
    with byheart.open() as memory:
        current = {hit.content: hit.id for hit in memory.recall(since="2020", top_k=20)}
        merged = "Refunds take five days\n\nShipping is free over 50\n\nGift cards never expire"
        assert current.keys() == {
            merged,
            "Parcels leave at noon",
            "Prices include tax",
            "Never force push to main.",
            "In all my projects, always write dates as ISO 8601.",
        }
        assert len(memory.call("history", id=current[merged]).events) == 5
        assert (
            "force push"
            in memory.call("recall", mode="rules", query="git push -f origin main").text()
        )
        assert [one.name for one in memory.call("list_projects").projects] == ["shop", "client"]
        assert memory.forget(current["Never force push to main."]).quoting, "its episode stays"
    assert not files_holding(home, "force push")


@pytest.mark.posix
def test_a_migration_that_is_killed_midway_has_its_backup_and_changes_nothing(home):
    store = put_in_place(home, FORMATS[-1])
    killed = subprocess.run([sys.executable, "-c", KILLED_MIDWAY, store])
    assert killed.returncode == -signal.SIGKILL
    (backup,) = sqlite.backups(store)
    assert_all_is_there(FORMATS[-1])
    cli("restore-backup", backup)
    assert_all_is_there(FORMATS[-1])
