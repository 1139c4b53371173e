"""Team notes as one kind of reader sees them: records in memory, with their index and vectors."""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from xxhash import xxh3_128_hexdigest

from byheart.domain.records import Body, Memory, Record, Tombstone, attached_id
from byheart.errors import CursorLost
from byheart.memory.engine import Engine
from byheart.memory.stored import SPACE_PREFIX
from byheart.runtime.background import Stopped, Worker
from byheart.search import encode_memory
from byheart.search.encodings import KIND, Scheme, read_vectors
from byheart.stores import Store
from byheart.stores.base import Changes
from byheart.team.folder import NoteFile
from byheart.team.format import TeamNote, gist_of


class InMemorySource:
    """Records held in memory, with a change feed, so that an index can follow them."""

    def __init__(self) -> None:
        self._records: dict[str, Record] = {}
        self._changed: list[str] = []
        self._unembedded: dict[str, Record] = {}
        self._lock = threading.Lock()

    def put(self, records: Iterable[Record]) -> None:
        with self._lock:
            for record in records:
                old = self._records.get(record.id)
                if old is None or old.revision != record.revision:
                    self._records[record.id] = record
                    self._changed.append(record.id)
                    self._unembedded.pop(record.id, None)
                    if not record.erased:
                        self._unembedded[record.id] = record

    def unembedded(self) -> list[Record]:
        with self._lock:
            return list(self._unembedded.values())

    def attach(self, record: Record, encoding: Record) -> None:
        """Unless the note changed while its vectors were made."""
        with self._lock:
            if self._unembedded.get(record.id) is record:
                del self._unembedded[record.id]
                self._records[encoding.id] = encoding
                self._changed.append(encoding.id)

    def get(self, ids: Collection[str]) -> dict[str, Record]:
        return {id: record for id in ids if (record := self._records.get(id))}

    def changes(
        self,
        space: str | None,
        kinds: Collection[str] | None,
        cursor: str | None,
        limit: int = 1000,
    ) -> Changes:
        """A page of changes. A view holds one space, and only the kinds that an index reads."""
        with self._lock:
            start = int(cursor or 0)
            ids = self._changed[start : start + limit]
            end = start + len(ids)
            return Changes(list(self.get(ids).values()), str(end), end < len(self._changed))


_KINDS = ("memory",)


class Originals:
    """The gists of the local notes that team notes were shared from. Callers hold a lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._project: str | None = None
        self._ids: frozenset[str] = frozenset()
        self._cursor: str | None = None
        self.gists: dict[str, str] = {}
        """Of those that exist here. Replaced, never changed."""

    def follow(self, project: str | None, ids: frozenset[str]) -> None:
        if project != self._project or (ids is not self._ids and ids != self._ids):
            self._cursor, self.gists = None, {}
        self._project, self._ids = project, ids
        if not (project and ids):
            return
        if self._cursor is not None:
            try:
                changes = self._store.changes(project, _KINDS, self._cursor)
            except CursorLost:
                changes = None
            if changes and not changes.more:
                self._take(changes.records)
                self._cursor = changes.cursor
                return
        # A space without records gives the store's newest cursor at no cost.
        cursor, self.gists = self._store.changes(SPACE_PREFIX, _KINDS, None).cursor, {}
        self._take(self._store.get(ids).values())
        self._cursor = cursor

    def _take(self, records: Iterable[Record]) -> None:
        ours = [
            record for record in records if record.id in self._ids and record.space == self._project
        ]
        if ours := [record for record in ours if record.kind == "memory"]:
            gone = {record.id for record in ours if record.erased}
            gists = {id: gist for id, gist in self.gists.items() if id not in gone}
            self.gists = gists | {
                record.id: gist_of(record.read(Memory)) for record in ours if not record.erased
            }


WAITED_SECONDS = 0.25
"""How long a search waits for the vectors of notes that have just arrived."""
UNUSED_SECONDS = 30 * 24 * 3600

log = logging.getLogger(__name__)


class TeamVectors:
    """Embeds team notes, and keeps their vectors in files that a clone's worktrees share."""

    def __init__(self, engine: Engine, folder: Path) -> None:
        self._engine = engine
        self._folder = folder / "vectors"
        self._working = threading.Lock()
        self._worker = Worker("team notes", engine.gate)
        engine.on_close(self._close)

    def supply(self, source: InMemorySource) -> None:
        """Embed what lacks a vector: for a moment here, and the rest in the background."""
        if not (records := source.unembedded()) or not self._working.acquire(blocking=False):
            return
        try:
            if self._worker.busy:
                return
            self._engine.model.load()
            waiting = [record for record in records if not self._reuse(record, source)]
            deadline = time.monotonic() + WAITED_SECONDS

            def stop_at_deadline() -> None:
                if time.monotonic() > deadline:
                    raise Stopped

            try:
                self._encode(waiting, source, stop_at_deadline)
            except Stopped:
                self._worker.wake(lambda: self._encode(waiting, source, self._worker.pause))
        finally:
            self._working.release()

    def drop(self, text: str) -> None:
        self._file(text).unlink(missing_ok=True)

    def _encode(
        self, waiting: list[Record], source: InMemorySource, pause: Callable[[], None]
    ) -> None:
        while waiting:
            encoding = encode_memory(self._engine.model, waiting[-1], pause=pause)[0]
            source.attach(waiting[-1], encoding)
            self._keep(waiting.pop().read(Memory).text, encoding)

    def _reuse(self, record: Record, source: InMemorySource) -> bool:
        text = record.read(Memory).text
        try:
            body, _, blob = (file := self._file(text)).read_bytes().partition(b"\n")
            os.utime(file)
        except OSError:
            return False
        blank = Record.create(attached_id(KIND, record.id), KIND, record.space, "", Body(), blob)
        encoding = replace(blank, body=body.decode(errors="replace"))
        if is_whole := bool(read_vectors(encoding, text, Scheme.of(self._engine.model))):
            source.attach(record, encoding)
        return is_whole

    def _keep(self, text: str, encoding: Record) -> None:
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._folder.mkdir(exist_ok=True)
            self._file(text).write_bytes(f"{encoding.body}\n".encode() + (encoding.blob or b""))
        except OSError as error:
            log.warning("Cannot keep the vector of a team note: %s", error)

    def _file(self, text: str) -> Path:
        return self._folder / xxh3_128_hexdigest(text.encode())

    def _close(self) -> None:
        self._worker.close()
        with self._working, suppress(FileNotFoundError):
            for file in self._folder.iterdir():
                if time.time() - file.stat().st_mtime > UNUSED_SECONDS:
                    file.unlink()


OWNER = "the team"
NOT_APPROVED = "not approved by the user"


class View(InMemorySource):
    """Team notes as records. A shared copy and its original show as one: the one edited last."""

    def __init__(self, engine: Engine, space: str, vectors: TeamVectors) -> None:
        super().__init__()
        self.space = space
        self.replacements: Mapping[str, str] = {}
        self.marks: Mapping[str, list[str]] = {}
        self.held_back = 0
        self.unreadable: list[NoteFile] = []
        self.lock = threading.Lock()
        self.generation: int | None = None
        """Of the files that it holds. None until it holds all of them."""
        self._notes: dict[str, tuple[NoteFile, TeamNote, bool]] = {}
        self._original_ids: frozenset[str] = frozenset()
        self._originals = Originals(engine.store)
        self._arranged_by: object = None
        self._revisions: dict[str, str] = {}
        engine.indexes.mount(space, self)
        self._vectors = vectors

    @property
    def count(self) -> int:
        return len(self._notes)

    def embed(self) -> None:
        self._vectors.supply(self)

    def hold(self, files: list[NoteFile], approved: Container[NoteFile]) -> None:
        """Take these files in place of the earlier ones. `match_originals` then indexes them."""
        self.unreadable = [file for file in files if not file.note]
        self._notes = {file.id: (file, file.note, file in approved) for file in files if file.note}
        ids = (note.original for _, note, _ in self._notes.values())
        self._original_ids, self._arranged_by = frozenset(filter(None, ids)), None

    def match_originals(self, project: str | None) -> None:
        self._originals.follow(project, self._original_ids)
        if self._arranged_by is not (gists := self._originals.gists):
            self._arrange(gists)
            self._arranged_by = gists

    def _arrange(self, gists: Mapping[str, str]) -> None:
        marks: dict[str, list[str]] = {}
        shown_as: dict[str, str] = {}
        unedited: dict[str, str] = {}
        revisions: dict[str, str] = {}
        for id, (file, note, is_approved) in self._notes.items():
            # Who edited what follows from three gists: local, in the file, and as shared.
            local = gists.get(note.original)
            if local and local in (note.gist, note.gist_as_shared):
                unedited[note.original] = id
            if local and note.gist in (local, note.gist_as_shared):  # the file adds nothing
                shown_as[id] = note.original
                marks[note.original] = ["shared" if local == note.gist else "edited since shared"]
            else:
                marks[id] = [f"team note {file.path}", *[NOT_APPROVED] * (not is_approved)]
                if local and local != note.gist_as_shared:
                    marks[id].append(f"in conflict with its edited original {note.original}")
            revisions[id] = file.digest[:16] + "-" * (id in shown_as)
        self.put(
            self._record(id, revision, is_hidden=id in shown_as)
            for id, revision in (dict.fromkeys(self._revisions, "gone") | revisions).items()
            if self._revisions.get(id) != revision
        )
        later = {old: id for id, held in self._notes.items() for old in held[1].memory.supersedes}
        ends = {original: _last(id, later) for original, id in unedited.items()}
        latest = {original: shown_as.get(end, end) for original, end in ends.items()}
        self.replacements = {
            original: last for original, last in latest.items() if last != original
        }
        self.marks, self._revisions = marks, revisions

    def _record(self, id: str, revision: str, *, is_hidden: bool) -> Record:
        body: Body = Body()
        if id in self._notes:
            memory = self._notes[id][1].memory
            body = Tombstone(supersedes=memory.supersedes) if is_hidden else memory
        record = Record.create(id, "memory", self.space, OWNER, body)
        return replace(record, revision=revision, erased=is_hidden or id not in self._notes)


def _last(id: str, later: Mapping[str, str]) -> str:
    seen = {id}
    while (last := later.get(id)) and last not in seen:
        seen.add(id := last)
    return id
