"""Files in the shapes that other programs write, and what an import made of them."""

import json
import sqlite3
from contextlib import closing

from byheart.domain.records import Memory
from support.inside import context_of, engine_of

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def json_lines(path, *rows):
    return write(path, "".join(json.dumps(row) + "\n" for row in rows))


def fill(connection, **tables):
    for table, rows in tables.items():
        names = list(dict.fromkeys(name for row in rows for name in row)) or ["id"]
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(names)})")
        insert = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        connection.executemany(insert, [[row.get(name) for name in names] for row in rows])
    connection.commit()


def database(path, **tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        fill(connection, **tables)
    return path


def bring(memory, source, path=None, **more):
    return memory.call("import_from", source=source, path=path, **more)


def counts(result):
    return result.added, result.updated, result.unchanged, result.skipped_count


def records(memory):
    """Each memory's record, by its content."""
    found = engine_of(memory).store.changes(None, ["memory"], None, 10_000).records
    return {one.read(Memory).content: one for one in found if not one.erased}


def notes(memory):
    return {content: one.read(Memory) for content, one in records(memory).items()}


def live(memory):
    return {content for content, note in notes(memory).items() if not note.archived_at}


def linked(memory, content):
    from byheart.memory.usage import links_of

    found = records(memory)
    to = links_of(context_of(memory), [id := found[content].id])[id].to
    return {text for text, one in found.items() if one.id in to}


def state(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}
