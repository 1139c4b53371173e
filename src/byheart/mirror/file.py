"""The mirror's SQLite file: an ordinary store, and a record of where the database differs."""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from byheart.domain.records import Record
from byheart.errors import Conflict
from byheart.stores.sqlite import Also, SqliteStore, release

State = Literal["waiting", "refused", "withheld", "own"]
"""Why the database lacks a version: not sent yet, sent in vain, private, or of use only here."""

PendingTask = Literal[
    "purge",
    "rebuild",
    "settle",
    "erase quotations",
    "erase work texts",
    "break ring",
    "tell of survivors",
]
"""Work that follows a merge. It is stored with the merged records, so no kill loses it.

Each is about a space, except that quotations and rings are those of the memory with that id.
"settle" finishes a merge, as by renumbering items. These names are stored.
"""

# The outbox holds no text: what is sent is the record as it is by then, or its tombstone.
# One that `is_new` was made here. The others the database once had.
_TABLES = (
    """CREATE TABLE IF NOT EXISTS outbox (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, revision TEXT NOT NULL,
        state TEXT NOT NULL, reason TEXT, is_new INTEGER NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS outbox_by_state ON outbox (state)",
    """CREATE TABLE IF NOT EXISTS chores (
        number INTEGER PRIMARY KEY AUTOINCREMENT, chore TEXT, space TEXT, UNIQUE (chore, space))""",
    """CREATE TABLE IF NOT EXISTS position (
        only INTEGER PRIMARY KEY, version INTEGER NOT NULL, cursor TEXT, rules TEXT)""",
    "INSERT OR IGNORE INTO position VALUES (1, 0, NULL, NULL)",
)
_AMONG = "IN (SELECT value FROM json_each(?))"
_MADE_HERE = "SELECT id FROM outbox WHERE is_new AND state != 'own'"
_POSITION = """SELECT version, cursor, rules,
    EXISTS (SELECT 1 FROM outbox WHERE state = 'waiting'),
    EXISTS (SELECT 1 FROM outbox WHERE state = 'refused'),
    EXISTS (SELECT 1 FROM chores) FROM position"""


@dataclass(frozen=True, slots=True)
class Position:
    version: int
    """Rises with each arrival, so that of two processes none applies an older page."""
    cursor: str | None
    """In the database's changes."""
    rules: str | None
    """The settings under which records were withheld."""
    has_waiting: bool
    has_refused: bool
    has_tasks: bool


class MirrorFile(SqliteStore):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        if not self.rows("SELECT 1 FROM sqlite_master WHERE name = 'position'"):
            self._run(*((statement, ()) for statement in _TABLES))

    def position(self) -> Position:
        return Position(*self.rows(_POSITION)[0])

    def states(self, ids: Collection[str]) -> dict[str, State]:
        """Of those that the database lacks."""
        return dict(self.rows(f"SELECT id, state FROM outbox WHERE id {_AMONG}", _as_json(ids)))

    def waiting(self, limit: int) -> list[Record]:
        query = "SELECT id FROM outbox WHERE state = 'waiting' ORDER BY rowid LIMIT ?"
        ids = [id for (id,) in self.rows(query, limit)]
        records = self.get(ids)
        return [records[id] for id in ids]

    def count(self, kinds: Collection[str], *states: State) -> int:
        query = f"SELECT count(*) FROM outbox WHERE state {_AMONG} AND kind {_AMONG}"
        count: int = self.rows(query, _as_json(states), _as_json(kinds))[0][0]
        return count

    def refusals(self, kinds: Collection[str]) -> dict[str, str]:
        query = f"SELECT id, reason FROM outbox WHERE state = 'refused' AND kind {_AMONG}"
        return dict(self.rows(query, _as_json(kinds)))

    def keep(
        self, records: Sequence[Record], states: Mapping[str, State], *, erasing: bool
    ) -> list[str]:
        """Write what the database lacks. Returns the places that may hold what was erased."""

        def note(connection: sqlite3.Connection) -> None:
            _enter(connection, records, states)

        return self._store(records, note, erasing)

    def take(
        self,
        since: Position,
        cursor: str | None,
        records: Sequence[Record],
        *,
        states: Mapping[str, State],
        confirmed: Iterable[Record],
        tasks: Iterable[tuple[PendingTask, str]],
        erasing: bool,
    ) -> list[str]:
        """Write pulled records, unless another pull came since. The database holds `confirmed`."""

        def note(connection: sqlite3.Connection) -> None:
            _advance(connection, since, cursor)
            _enter(connection, [record for record in records if record.id in states], states)
            connection.executemany(
                "DELETE FROM outbox WHERE id = ? AND revision = ?",
                [(record.id, record.revision) for record in confirmed],
            )
            connection.executemany("REPLACE INTO chores (chore, space) VALUES (?, ?)", tasks)

        return self._store(records, note, erasing)

    def mark(self, records: Iterable[Record], state: State, reason: str | None = None) -> None:
        """Leaves alone a record that has changed since."""
        statement = "UPDATE outbox SET state = ?, reason = ? WHERE id = ? AND revision = ?"
        self._run(*((statement, (state, reason, record.id, record.revision)) for record in records))

    def withdraw(self, record: Record) -> None:
        """Stop offering a record that was not changed here."""
        statement = "UPDATE outbox SET state = 'withheld' WHERE id = ? AND NOT is_new"
        self._run((statement, (record.id,)))

    def offer(self, ids: Collection[str]) -> None:
        """Put records in the outbox that the database was thought to have."""
        statement = f"""INSERT OR IGNORE INTO outbox
            SELECT id, kind, revision, 'waiting', NULL, 0 FROM records WHERE id {_AMONG}"""
        # An arrival that is being taken knows nothing of these, and must start again.
        self._run((statement, (_as_json(ids),)), ("UPDATE position SET version = version + 1", ()))

    def made_here(self, ids: Collection[str]) -> set[str]:
        """The ids with changes that only this machine has, and that cannot be made again."""
        return {id for (id,) in self.rows(f"{_MADE_HERE} AND id {_AMONG}", _as_json(ids))}

    def drop(self, ids: Collection[str], space: str, last: str) -> None:
        """Remove records without a trace. `last` becomes the newest, so that no cursor is lost."""
        among = f"id {_AMONG} AND id NOT IN ({_MADE_HERE})"

        def remove(connection: sqlite3.Connection) -> None:
            newest = "(SELECT max(seq) + 1 FROM records)"
            connection.execute(f"UPDATE records SET seq = {newest} WHERE id = ?", (last,))
            listed = (_as_json(ids),)
            query = f"SELECT slot FROM records WHERE {among}"
            for (slot,) in connection.execute(query, listed).fetchall():
                release(connection, slot)
            for table in ("records", "outbox"):
                connection.execute(f"DELETE FROM {table} WHERE {among}", listed)
            connection.execute("REPLACE INTO chores (chore, space) VALUES ('rebuild', ?)", (space,))

        self.erase([], also=remove)

    def offer_everything(self, since: Position) -> None:
        """Offer every record to the database, and read it again from its start."""

        def note(connection: sqlite3.Connection) -> None:
            _advance(connection, since, None)
            connection.execute("UPDATE outbox SET state = 'waiting' WHERE state != 'own'")
            connection.execute(
                """INSERT OR IGNORE INTO outbox SELECT id, kind, revision, 'waiting', NULL, 0
                   FROM records ORDER BY kind != 'project', seq"""
            )

        self.write([], also=note)

    def offer_refused(self) -> None:
        self._run(("UPDATE outbox SET state = 'waiting' WHERE state = 'refused'", ()))

    def offer_withheld(self, rules: str) -> None:
        """To be judged again, under these rules."""
        self._run(
            ("UPDATE outbox SET state = 'waiting' WHERE state = 'withheld'", ()),
            ("UPDATE position SET rules = ?", (rules,)),
        )

    def revive(self, entry: Record) -> None:
        """Keep a deleted project after all, and note that its owner is to be told."""

        def note(connection: sqlite3.Connection) -> None:
            _enter(connection, [entry], {entry.id: "waiting"})
            task = "REPLACE INTO chores (chore, space) VALUES ('tell of survivors', ?)"
            connection.execute(task, (entry.id,))

        self.write([entry], also=note)

    def pending_tasks(self) -> list[tuple[int, PendingTask, str]]:
        return self.rows("SELECT number, chore, space FROM chores")

    def finish_tasks(self, numbers: Iterable[int]) -> None:
        self._run(*(("DELETE FROM chores WHERE number = ?", (number,)) for number in numbers))

    def _store(self, records: Sequence[Record], also: Also, erasing: bool) -> list[str]:
        if erasing:
            return self.erase(records, also=also)
        self.write(records, also=also)
        return []

    def _run(self, *statements: tuple[str, Sequence[object]]) -> None:
        if statements:
            self.write(
                [], also=lambda connection: [connection.execute(*step) for step in statements]
            )


def _as_json(values: Collection[str]) -> str:
    return json.dumps(list(values))


def _advance(connection: sqlite3.Connection, since: Position, cursor: str | None) -> None:
    statement = "UPDATE position SET version = version + 1, cursor = ? WHERE version = ?"
    if not connection.execute(statement, (cursor, since.version)).rowcount:
        raise Conflict("Another process caught the mirror up first.")


def _enter(
    connection: sqlite3.Connection, records: Iterable[Record], states: Mapping[str, State]
) -> None:
    connection.executemany(
        """INSERT INTO outbox VALUES (?, ?, ?, ?, NULL, 1) ON CONFLICT (id)
           DO UPDATE SET revision = excluded.revision, state = excluded.state, is_new = 1""",
        [(record.id, record.kind, record.revision, states[record.id]) for record in records],
    )
