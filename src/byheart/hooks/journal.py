"""What was delivered to which context, in which words and why, and what the user dismissed.

The journal is this machine's own file, whatever the store, so that it outlives the daemon. Each
text is kept with the ids of what it quotes, and is erased when any of those is.
"""

import json
import logging
import sqlite3
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from byheart.domain.records import derived_id
from byheart.errors import NotFound, StoreError
from byheart.memory.context import Context
from byheart.memory.engine import Engine
from byheart.stores.sqlite import is_damage, set_up

KEPT_DELIVERIES = 20_000
KEPT_ANSWERS = 5_000
KEPT_CONVERSATIONS = 5_000
KEPT_CALLS = 200
SAME_CALL_SECONDS = 10
"""Both hooks of one event end within this. Some providers use the id of a call again later."""
_FOR_A_PROMPT = ("prompt", "pointer")
"""A note comes whole or as a pointer by how well it fits, so either dismissal covers both."""

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT UNIQUE, client TEXT, context INTEGER DEFAULT 0, briefing_due INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS deliveries (
    at REAL, project TEXT, client TEXT, conversation TEXT, context INTEGER,
    id TEXT, version TEXT, reason TEXT, confidence REAL);
CREATE INDEX IF NOT EXISTS by_context ON deliveries (conversation, context, id);
CREATE INDEX IF NOT EXISTS deliveries_by_time ON deliveries (at);
CREATE TABLE IF NOT EXISTS answers (
    at REAL, project TEXT, conversation TEXT, tokens INTEGER, stopped INTEGER,
    sources TEXT, text TEXT);
CREATE INDEX IF NOT EXISTS by_conversation ON answers (conversation);
CREATE INDEX IF NOT EXISTS answers_by_time ON answers (at);
CREATE TABLE IF NOT EXISTS lines (
    delivery INTEGER PRIMARY KEY, cause TEXT, sources TEXT, triggers TEXT, text TEXT);
CREATE TABLE IF NOT EXISTS dismissals (
    delivery INTEGER PRIMARY KEY, project TEXT, id TEXT, reason TEXT, cause TEXT);
CREATE INDEX IF NOT EXISTS by_item ON dismissals (id);
CREATE TABLE IF NOT EXISTS calls (at REAL, digest TEXT);
"""
# `cause` is a digest of the triggers that matched, so that a dismissal outlives their text.

_IN_PROJECTS = "project IN (SELECT value FROM json_each(:projects))"
_IN_SESSION = (
    "(conversation = :session OR conversation BETWEEN :session || '/' AND :session || '/~')"
)
_DELIVERIES = "deliveries AS given LEFT JOIN lines ON lines.delivery = given.rowid"
_SAME_DISMISSAL = (
    f"dismissals.{_IN_PROJECTS} AND dismissals.id = given.id AND dismissals.reason = given.reason "
    "AND dismissals.cause = coalesce(lines.cause, '')"
)
_IS_DISMISSED = f"EXISTS (SELECT 1 FROM dismissals WHERE {_SAME_DISMISSAL})"
_BRIEFING_OR_ROW = "iif(reason = 'briefing', at, given.rowid), conversation"
_QUOTES_ERASED = (
    "EXISTS (SELECT 1 FROM json_each(sources) WHERE value IN (SELECT value FROM json_each(:ids)))"
)

log = logging.getLogger(__name__)


class JournalUnavailable(StoreError):
    """The journal's file cannot be opened or written."""


@dataclass(frozen=True, slots=True)
class Wording:
    """How a delivery read."""

    text: str
    sources: Collection[str]
    """The ids of all that it quotes."""
    triggers: str = ""
    """Those that matched, one on each line."""


@dataclass(frozen=True, slots=True)
class Delivery:
    at: datetime
    number: int
    client: str
    conversation: str
    id: str
    reason: str
    confidence: float | None
    told: str | None
    triggers: str | None
    dismissed: bool


@dataclass(frozen=True, slots=True)
class Answer:
    """All that one hook said."""

    at: datetime
    conversation: str
    tokens: int
    stopped: bool
    text: str | None


@dataclass(frozen=True, slots=True)
class Totals:
    delivered: int
    conversations: int
    tokens: int
    unmeasured: int
    stopped: int


@dataclass(frozen=True, slots=True)
class DeliveryFilter:
    projects: Sequence[str]
    id: str | None = None
    client: str | None = None
    session: str | None = None
    """With its subagents."""
    reason: str | None = None
    dismissed: bool = False


class JournalTransaction:
    """The present context of one conversation, within one transaction."""

    def __init__(
        self, db: sqlite3.Connection, conversation: str, client: str, at: float, keeps_text: bool
    ) -> None:
        self._keeps_text = keeps_text
        self._db, self._conversation, self._client, self._at = db, conversation, client, at
        row = db.execute(
            "SELECT context, briefing_due FROM conversations WHERE id = ?", [conversation]
        ).fetchone()
        self._context: int = row[0] if row else 0
        self.briefing_due = bool(row and row[1])
        self._sources: set[str] = set()

    def begin(self, *, afresh: bool) -> None:
        """A briefing is due. `afresh`: the agent has lost all that it was given."""
        self._context += afresh
        self.set_briefing_due(True)

    def set_briefing_due(self, due: bool) -> None:
        self.briefing_due = due
        self._db.execute(
            "UPDATE conversations SET context = ?, briefing_due = ? WHERE id = ?",
            [self._context, due, self._conversation],
        )

    def reasons(self, id: str, version: str = "") -> set[str]:
        """Why this context was given the item before."""
        rows = self._db.execute(
            "SELECT reason FROM deliveries "
            "WHERE conversation = ? AND context = ? AND id = ? AND version = ?",
            [self._conversation, self._context, id, version],
        )
        return {reason for (reason,) in rows}

    def is_dismissed(
        self, projects: Sequence[str], id: str, reason: str, triggers: str = ""
    ) -> bool:
        query = "SELECT project, reason FROM dismissals WHERE id = ? AND cause = ?"
        rows = self._db.execute(query, [id, _digest(triggers)]).fetchall()
        same = _FOR_A_PROMPT if reason in _FOR_A_PROMPT else (reason,)
        return any(project in projects and dismissed in same for project, dismissed in rows)

    def dismissed_from_briefing(self, projects: Sequence[str]) -> set[str]:
        return _dismissed_from_briefing(self._db, projects)

    def record(
        self,
        project: str,
        id: str,
        version: str,
        reason: str,
        confidence: float | None = None,
        wording: Wording | None = None,
    ) -> None:
        db, where = self._db, [self._at, project, self._client, self._conversation, self._context]
        number = _insert(db, "deliveries", [*where, id, version, reason, confidence])
        if wording:
            self._sources.update(wording.sources)
            kept = [wording.triggers, wording.text] if self._keeps_text else [None, None]
            sources = json.dumps(sorted(wording.sources))
            _insert(db, "lines", [number, _digest(wording.triggers), sources, *kept])
        # A dismissed delivery stays, since that is where the dismissal is undone.
        old = "WHERE rowid <= ? AND rowid NOT IN (SELECT delivery FROM dismissals)"
        for table in ("deliveries", "lines") if number > KEPT_DELIVERIES else ():
            db.execute(f"DELETE FROM {table} {old}", [number - KEPT_DELIVERIES])

    def record_answer(self, project: str, text: str, tokens: int, *, stopped: bool) -> None:
        """The whole answer, of which the deliveries of this transaction are parts."""
        kept = [json.dumps(sorted(self._sources)), text if self._keeps_text else None]
        row = [self._at, project, self._conversation, tokens, stopped, *kept]
        _append(self._db, "answers", row, KEPT_ANSWERS)


class Journal:
    """The log of deliveries, in SQLite."""

    def __init__(self, engine: Engine) -> None:
        self._path = engine.settings.home / "deliveries.db"
        self._engine = engine
        self._lock = threading.Lock()
        self._db: sqlite3.Connection | None = None
        engine.on_close(self._close)

    def admits(self, conversation: str, client: str) -> bool:
        """Other clients also run Claude Code's hooks, which give way to a client's own."""
        with self._transaction("DEFERRED") as db:
            query = "SELECT client FROM conversations WHERE id = ?"
            known = db.execute(query, [conversation]).fetchone()
        if known and client in (known[0], "claude-code"):
            return bool(client == known[0])
        with self._transaction() as db:
            if not db.execute(query, [conversation]).fetchone():
                _append(db, "conversations", [conversation, client, 0, 0], KEPT_CONVERSATIONS)
            elif client != "claude-code":
                db.execute(
                    "UPDATE conversations SET client = ? WHERE id = ?", [client, conversation]
                )
        return True

    def is_new_call(self, at: datetime, *parts: str) -> bool:
        """False if a second hook reports the call that these parts describe."""
        call = [at.timestamp(), derived_id("call", *parts)]
        with self._transaction() as db:
            query = "SELECT 1 FROM calls WHERE abs(at - ?) < ? AND digest = ?"
            if db.execute(query, [call[0], SAME_CALL_SECONDS, call[1]]).fetchone():
                return False
            _append(db, "calls", call, KEPT_CALLS)
        return True

    @contextmanager
    def record_for(self, conversation: str, client: str) -> Iterator[JournalTransaction]:
        """Opens a transaction on one conversation. Nothing of it is kept if the block fails."""
        with self._transaction() as db:
            # Without a local copy, this machine never hears of an erasure on another.
            keeps_text = self._engine.settings.has_local_copy
            now = self._engine.clock().timestamp()
            yield JournalTransaction(db, conversation, client, now, keeps_text)

    def recent(
        self, filter: DeliveryFilter, count: int, offset: int, *, whole_briefings: bool = False
    ) -> tuple[list[Delivery], int]:
        """A page, newest first, and how many there are in all.

        With `whole_briefings`, all the items of one briefing count as one.
        """
        conditions = {
            f"{_IN_PROJECTS} AND id != ''": True,
            "id = :id": filter.id,
            "client = :client": filter.client,
            "reason = :reason": filter.reason,
            _IN_SESSION: filter.session,
            _IS_DISMISSED: filter.dismissed,
        }
        where = " AND ".join(condition for condition, given in conditions.items() if given)
        values = {**asdict(filter), "projects": json.dumps(filter.projects)}
        unit = _BRIEFING_OR_ROW if whole_briefings else "given.rowid"
        query = f"SELECT min(given.rowid) FROM {_DELIVERIES} WHERE {where} GROUP BY {unit}"
        firsts = sorted((number for (number,) in self._read(query, values)), reverse=True)
        if not (page := firsts[offset : offset + count]):
            return [], len(firsts)
        # The rows of a briefing are written together, so a page is one range of rows.
        older = f"AND given.rowid < {firsts[offset - 1]}" if offset else ""
        rows = self._read(
            "SELECT at, given.rowid, client, conversation, id, reason, confidence, text, "
            f"triggers, {_IS_DISMISSED} FROM {_DELIVERIES} WHERE {where} "
            f"AND given.rowid >= {page[-1]} {older} ORDER BY given.rowid DESC",
            values,
        )
        return [Delivery(datetime.fromtimestamp(at, UTC), *rest) for at, *rest in rows], len(firsts)

    def clients(self, projects: Sequence[str]) -> list[str]:
        query = f"SELECT DISTINCT client FROM deliveries WHERE {_IN_PROJECTS} ORDER BY client"
        return [client for (client,) in self._read(query, {"projects": json.dumps(projects)})]

    def times(self, projects: Sequence[str], since: datetime) -> list[tuple[float, str]]:
        """Each delivery's time in Unix seconds, and its reason."""
        return self._read(
            f"SELECT at, reason FROM deliveries WHERE {_IN_PROJECTS} AND id != '' AND at >= :since",
            {"projects": json.dumps(projects), "since": since.timestamp()},
        )

    def answers(self, projects: Sequence[str], session: str) -> list[Answer]:
        """The answers to a session and its subagents, oldest first."""
        rows = self._read(
            "SELECT at, conversation, tokens, stopped, text FROM answers "
            f"WHERE {_IN_PROJECTS} AND {_IN_SESSION} ORDER BY rowid",
            {"projects": json.dumps(projects), "session": session},
        )
        return [Answer(datetime.fromtimestamp(at, UTC), *rest) for at, *rest in rows]

    def totals(self, projects: Sequence[str], since: datetime) -> Totals:
        """Deliveries can be older than any answer: fewer answers are kept, and 0.1.0 kept none."""
        within = f"{_IN_PROJECTS} AND at >= :since"
        given, answers = f"deliveries WHERE {within} AND id != ''", f"answers WHERE {within}"
        first_answer = "SELECT at FROM answers ORDER BY rowid LIMIT 1"
        older = f"{given} AND coalesce(at < ({first_answer}), TRUE)"
        reached = f"SELECT conversation FROM {given} UNION SELECT conversation FROM {answers}"
        [row] = self._read(
            f"SELECT (SELECT count(*) FROM {given}), (SELECT count(*) FROM ({reached})), "
            f"(SELECT coalesce(sum(tokens), 0) FROM {answers}), (SELECT count(*) FROM {older}), "
            f"(SELECT count(*) FROM {answers} AND stopped) "
            f"+ (SELECT count(DISTINCT at) FROM {older} AND reason = 'guard')",
            {"projects": json.dumps(projects), "since": since.timestamp()},
        )
        return Totals(*row)

    def dismissed_from_briefing(self, projects: Sequence[str]) -> set[str]:
        with self._transaction("DEFERRED") as db:
            return _dismissed_from_briefing(db, projects)

    def stamp(self) -> object:
        """Changes with every answer and dismissal."""
        last_answer = "SELECT max(rowid) FROM answers"
        return self._read(f"SELECT ({last_answer}), count(*), total(delivery) FROM dismissals", {})

    def set_dismissed(self, projects: Sequence[str], number: int, dismissed: bool) -> None:
        """Dismiss or restore a delivery's item, reason and triggers, in the first project."""
        values = {"projects": json.dumps([*projects, ""]), "number": number, "own": projects[0]}
        chosen = f"given.rowid = :number AND given.{_IN_PROJECTS} AND given.id != ''"
        with self._transaction() as db:
            if not db.execute(f"SELECT 1 FROM {_DELIVERIES} WHERE {chosen}", values).fetchone():
                raise NotFound("There is no such delivery. Find its `number` with `deliveries`.")
            db.execute(
                "DELETE FROM dismissals WHERE EXISTS "
                f"(SELECT 1 FROM {_DELIVERIES} WHERE {chosen} AND {_SAME_DISMISSAL})",
                values,
            )
            if dismissed:
                db.execute(
                    "INSERT OR REPLACE INTO dismissals SELECT :number, :own, id, reason, "
                    f"coalesce(cause, '') FROM {_DELIVERIES} WHERE {chosen}",
                    values,
                )

    def erase_texts(self, ids: Collection[str] = ()) -> None:
        """Erase each text that quotes one of these, or a memory that has been erased."""
        if not self._path.exists():
            return
        # Not under the lock: a hook that holds it may be waiting for the store.
        with self._explain_errors(), closing(self._open()) as db:
            query = "SELECT value FROM (SELECT DISTINCT sources FROM {}), json_each(sources)"
            rows = db.execute(" UNION ".join(map(query.format, ("lines", "answers"))))
            quoted = [id for (id,) in rows if id.startswith("m_")]
            records = self._engine.store.get(quoted).values() if quoted else ()
            if not (lost := [*ids, *(record.id for record in records if record.erased)]):
                return
            with db:
                db.execute("BEGIN IMMEDIATE")
                for table, more in (("answers", ""), ("lines", ", triggers = NULL")):
                    change = f"UPDATE {table} SET sources = '[]', text = NULL{more}"
                    db.execute(f"{change} WHERE {_QUOTES_ERASED}", {"ids": json.dumps(lost)})
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def erase_project_texts(self, project_id: str) -> None:
        self.erase_texts(self._with_former_ids(project_id))

    def erase_work_texts(self, project_id: str) -> None:
        """After an issue or a task was erased. A line does not say which of them it quotes."""
        self.erase_texts(list(map(work_source, self._with_former_ids(project_id))))

    def _with_former_ids(self, project_id: str) -> list[str]:
        project = self._engine.projects.get(project_id)
        return [project_id, *(project.former_ids if project else ())]

    def _read(self, query: str, values: dict[str, Any]) -> list[Any]:
        with self._transaction("DEFERRED") as db:
            return db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self, kind: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        with self._lock, self._explain_errors():
            db = self._db = self._db or self._open()
            try:
                with db:
                    db.execute(f"BEGIN {kind}")
                    yield db
            except (sqlite3.Error, OSError):
                self._db = None
                db.close()  # or Windows could not delete a damaged file
                raise

    @contextmanager
    def _explain_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            if is_damage(error):
                with suppress(PermissionError):  # on Windows, the last process to use it does
                    _remove(self._path)
            step = "Check that its disk has room, and that its folder can be written."
            raise JournalUnavailable(f"Cannot use {self._path}: {error}. {step}") from None

    def _open(self) -> sqlite3.Connection:
        try:
            return _connect(self._path)
        except sqlite3.DatabaseError as error:
            if not is_damage(error):
                raise
        log.warning("%s was damaged and starts again, so notes may arrive twice.", self._path)
        _remove(self._path)
        return _connect(self._path)

    def _close(self) -> None:
        with self._lock:
            if self._db:
                self._db.close()
            self._db = None


class InMemoryJournal(Journal):
    """Stands in while the file is unusable. It ends with the process."""

    def _open(self) -> sqlite3.Connection:
        db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        db.executescript(_SCHEMA)
        return db


def journal_keys(context: Context) -> list[str]:
    """The caller's project as the journal names it, then those that were merged into it.

    There is none for any caller but this machine's user.
    """
    project = context.project  # first, since it refuses a project that the caller may not see
    if not context.caller.operator:
        return []
    return [project.id, *project.former_ids] if project else [""]


def _dismissed_from_briefing(db: sqlite3.Connection, projects: Sequence[str]) -> set[str]:
    """A slip comes in the briefing or with a prompt, and either dismissal covers both."""
    query = f"SELECT id FROM dismissals WHERE {_IN_PROJECTS} AND reason IN ('briefing', 'slip')"
    return {id for (id,) in db.execute(query, {"projects": json.dumps(projects)})}


def work_source(project_id: str) -> str:
    """Stands for a project's status, issues and tasks among the sources of a text."""
    return f"work:{project_id}"


def _digest(triggers: str) -> str:
    return triggers and derived_id("triggers", triggers)


def _connect(path: Path) -> sqlite3.Connection:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    db = sqlite3.connect(path, timeout=2, isolation_level=None, check_same_thread=False)
    return set_up(db, _SCHEMA)


def _insert(db: sqlite3.Connection, table: str, row: Sequence[object]) -> int:
    return (
        db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row).lastrowid or 0
    )


def _append(db: sqlite3.Connection, table: str, row: Sequence[object], kept: int) -> None:
    db.execute(f"DELETE FROM {table} WHERE rowid <= ?", [_insert(db, table, row) - kept])


def _remove(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)
