import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest
from support.front_doors import files_holding
from support.sessions import found, put, write_legacy

from byheart.errors import InvalidInput, NotFound
from byheart.importers.aimem import AimemFile

ROWS = [
    ("c1", "Invoices round half-even", "high", "2025-09-10 14:03:07.123456789+03:00"),
    ("c2", "The db is postgres://app:pw-12345@db.invalid/x", None, "2025-09-11 08:00:00"),
    ("c3", "完了 🚀", "low", "2025-09-12 10:00:00.5 +0200 CEST m=+0.1"),
]


def resolve(client, id="old"):
    return client.call("resolve_session", session_id_or_path=id)


@pytest.mark.parametrize("time_column", ["created_at", "timestamp"])
def test_an_old_file_comes_into_the_main_session_once(memory, main, home, time_column):
    path = write_legacy(home.parent, "old", ROWS, time_column)
    before = path.read_bytes()
    assert resolve(memory).id == resolve(memory).id == main
    chunks = memory.call("debug_session_state", session_id=main, include_chunks=True).chunks
    assert [(chunk.importance, chunk.timestamp) for chunk in chunks] == [
        ("high", datetime(2025, 9, 10, 11, 3, 7, 123456, UTC)),
        ("medium", datetime(2025, 9, 11, 8, tzinfo=UTC)),
        ("low", datetime(2025, 9, 12, 8, 0, 0, 500000, UTC)),
    ]
    assert found(memory, "old", "invoices")[0] == "Invoices round half-even"
    assert path.read_bytes() == before
    assert files_holding(home, "pw-12345") == []


def test_a_bad_row_is_named_and_a_second_try_revives_nothing(memory, main, home):
    path = write_legacy(home.parent, "old", [*ROWS, ("c4", "late", "low", "some day")])
    assert "`created_at` of context_chunks c4" in " ".join(resolve(memory).notices)
    memory.forget(memory.call("continue_session", sessionId=main).tapes[0].id)
    with closing(sqlite3.connect(path)) as writer:  # left in the log, as by a running AIMem
        writer.execute("PRAGMA journal_mode = WAL")
        writer.execute("UPDATE context_chunks SET created_at = '2025-10-01' WHERE id = 'c4'")
        writer.commit()
        assert "Brought in 1 chunks" in " ".join(resolve(memory).notices)
    texts = [tape.text for tape in memory.call("continue_session", sessionId=main).tapes]
    assert texts[1:] == ["完了 🚀", "late"]


def test_an_id_that_is_in_use_already_still_gets_its_file(memory, home):
    put(memory, "old", "stored before resolving")
    write_legacy(home.parent, "old", ROWS)
    assert resolve(memory).id == "old"
    assert memory.call("summarize_session", session_id="old").chunk_count == 4


def test_migration_can_be_switched_off_and_a_broken_file_is_an_error(memory, configured, home):
    write_legacy(home.parent, "old", ROWS).write_text("not a database, but long enough to tell")
    with pytest.raises(NotFound):
        resolve(configured(legacy_migration=False))
    with pytest.raises(InvalidInput, match=r"aimem_old\.db"):
        resolve(memory)
    with pytest.raises(NotFound):
        resolve(memory, "x" * 5000)


def test_the_reader_gives_sessions_and_projects_where_a_file_has_them(home):
    path = write_legacy(home.parent, "old", ROWS)
    assert list(AimemFile(path).sessions()) == []
    with closing(sqlite3.connect(path)) as database:
        database.executescript(
            """CREATE TABLE sessions (id, project_id, type, metadata);
            INSERT INTO sessions VALUES ('old', 'p1', 'debug', CAST('{"a": 1}' AS BLOB));
            CREATE TABLE projects (id, name, canonical_path);
            INSERT INTO projects VALUES ('p1', 'shop', '/src/shop');"""
        )
    file = AimemFile(path)
    (session,), (project,) = file.sessions(), file.projects()
    assert (session.type, session.metadata, session.project_id) == ("debug", {"a": 1}, project.id)
    assert project.canonical_path == "/src/shop"
