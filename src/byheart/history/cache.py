"""What is kept on disk so that a new process need not read the log or embed again.

The cache stays on this machine, whatever the store, and may be deleted at any time. It holds
commits, the vectors of commits and turns, and the failed commands that wait for their remedy. The
list of forgotten commits is a file of its own, since nothing could rebuild it.
"""

import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import numpy as np

from byheart.errors import StoreError
from byheart.history.commits import Commit
from byheart.history.index import Postings
from byheart.runtime.files import explained, stamp_of
from byheart.search.arrays import Floats
from byheart.search.terms import TERMS_VERSION
from byheart.stores.sqlite import is_damage

_FORMAT = 4
"""Raise it when commits are read, masked or indexed in another way."""
_VERSION = zlib.crc32(f"{_FORMAT} {TERMS_VERSION}".encode()) >> 1
_SCHEMA = f"""
BEGIN IMMEDIATE;
DROP TABLE IF EXISTS commits;
DROP TABLE IF EXISTS vectors;
DROP TABLE IF EXISTS watchers;
CREATE TABLE commits (scope TEXT, id TEXT, fields TEXT, postings BLOB, PRIMARY KEY (id, scope));
CREATE TABLE vectors (scope TEXT, id TEXT, digest TEXT, vector BLOB, PRIMARY KEY (id, scope));
CREATE TABLE watchers (scope TEXT, id TEXT, at REAL, fields BLOB, PRIMARY KEY (id, scope));
CREATE INDEX commits_by_scope ON commits (scope);
CREATE INDEX vectors_by_scope ON vectors (scope, id);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
_LISTED = "(SELECT value FROM json_each(?))"
_TABLES = ("commits", "vectors")
_WATCHED_SECONDS = 86400


class HistoryCache:
    """A scope is a repository's folder, for commits, or a space of episodes, for turns."""

    def __init__(self, home: Path) -> None:
        self._path = home / "history" / "cache.db"

    def load_commits(self, scope: str) -> dict[str, tuple[Commit, Postings]]:
        with self._open() as db:
            query = "SELECT id, fields, postings FROM commits WHERE scope = ?"
            rows = db.execute(query, [scope]).fetchall()
        return {
            id: (Commit(**json.loads(fields)), np.frombuffer(postings, np.uint64))
            for id, fields, postings in rows
        }

    def save_commits(self, scope: str, commits: Iterable[tuple[Commit, Postings]]) -> None:
        rows = [
            (scope, commit.id, json.dumps(asdict(commit)), postings.tobytes())
            for commit, postings in commits
        ]
        with self._open() as db:
            db.executemany("INSERT OR REPLACE INTO commits VALUES (?, ?, ?, ?)", rows)

    def load_vectors(self, digests: Mapping[str, str]) -> dict[str, Floats]:
        """By id, the cached vectors that were made of the same text by the same model."""
        query = f"SELECT id, digest, vector FROM vectors WHERE id IN {_LISTED}"
        with self._open() as db:
            rows = db.execute(query, [json.dumps(list(digests))]).fetchall()
        return {
            id: np.frombuffer(vector, np.float16).astype(np.float32)
            for id, digest, vector in rows
            if digests[id] == digest
        }

    def save_vectors(self, vectors: Iterable[tuple[str, str, str, Floats]]) -> None:
        """Each comes after its scope, its id and its digest."""
        rows = [(*key, vector.astype(np.float16).tobytes()) for *key, vector in vectors]
        with self._open() as db:
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?, ?)", rows)

    def load_watchers(self, scope: str, conversation: str) -> bytes | None:
        with self._open() as db:
            query = "SELECT fields FROM watchers WHERE id = ? AND scope = ?"
            row = db.execute(query, [conversation, scope]).fetchone()
        return row[0] if row else None

    def save_watchers(self, scope: str, conversation: str, fields: bytes, at: float) -> None:
        with self._open() as db:
            db.execute("DELETE FROM watchers WHERE at < ?", [at - _WATCHED_SECONDS])
            row = [scope, conversation, at, fields]
            db.execute("INSERT OR REPLACE INTO watchers VALUES (?, ?, ?, ?)", row)

    def erase_watchers(self, scope: str) -> None:
        self._delete("scope = ?", scope, tables=["watchers"])

    def keep_only(self, scope: str, ids: Iterable[str]) -> None:
        where = f"scope = ? AND id NOT IN {_LISTED}"
        self._delete(where, scope, json.dumps(list(ids)))

    def erase(self, ids: Iterable[str]) -> None:
        self._delete(f"id IN {_LISTED}", json.dumps(list(ids)))

    def drop_removed_repositories(self) -> None:
        self.drop_repositories(lambda folder: not folder.exists())

    def drop_repositories(self, is_unwanted: Callable[[Path], bool]) -> None:
        if not self._path.exists():
            return
        with self._open() as db:
            scopes = db.execute("SELECT DISTINCT scope FROM commits").fetchall()
        for (scope,) in scopes:
            if is_unwanted(Path(scope)):
                self.keep_only(scope, ())

    def _delete(self, where: str, *values: str, tables: Iterable[str] = _TABLES) -> None:
        if self._path.exists():
            with self._open() as db:
                for table in tables:
                    db.execute(f"DELETE FROM {table} WHERE {where}", values)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            try:
                db = self._connect()
            except sqlite3.DatabaseError as error:
                if not is_damage(error):
                    raise
                self._path.unlink(missing_ok=True)
                db = self._connect()
            with closing(db), db:
                yield db
        except (sqlite3.Error, OSError) as error:
            if is_damage(error):
                self._path.unlink(missing_ok=True)
            raise StoreError(
                f"Cannot use {self._path}: {error}. Check that its disk has room, and that its "
                "folder can be written."
            ) from None

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            self._path.touch(mode=0o600)
        db = sqlite3.connect(self._path, timeout=10)
        try:
            db.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = OFF;")
            if db.execute("PRAGMA user_version").fetchone()[0] != _VERSION:
                db.executescript(_SCHEMA)
        except sqlite3.Error:
            db.close()
            raise
        return db


class ForgottenCommits:
    """Their ids and fingerprints, for every clone on this machine. Each process appends."""

    def __init__(self, home: Path) -> None:
        self._path = home / "forgotten-commits.txt"

    def stamp(self) -> object:
        return stamp_of(self._path)

    def read(self) -> set[str]:
        with explained("read", self._path):
            return set(self._path.read_text("ascii").split()) if self._path.exists() else set()

    def add(self, commits: Iterable[Commit]) -> None:
        with explained("write", self._path), self._path.open("a", encoding="ascii") as file:
            file.writelines(f"\n{commit.id} {commit.fingerprint}" for commit in commits)
