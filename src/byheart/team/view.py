"""What one kind of reader sees of the files: all that can be read, or those vouched for."""

import threading
from collections.abc import Container, Mapping
from dataclasses import replace

from byheart.memory.engine import Engine
from byheart.records import Body, Record, Tombstone
from byheart.team.folder import File
from byheart.team.notes import Note
from byheart.team.originals import Originals
from byheart.team.shelf import Shelf
from byheart.team.vectors import Vectors

OWNER = "the team"
NOT_APPROVED = "not approved by the user"


class View(Shelf):
    """A shared copy and its local original appear as one note: whichever was edited last."""

    def __init__(self, engine: Engine, space: str, vectors: Vectors) -> None:
        super().__init__()
        self.space = space
        self.heirs: Mapping[str, str] = {}
        self.marks: Mapping[str, list[str]] = {}
        self.unreadable: list[File] = []
        self.lock = threading.Lock()
        self.generation: int | None = None
        """Of the files that it holds. None until it holds all of them."""
        self._notes: dict[str, tuple[File, Note, bool]] = {}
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

    def hold(self, files: list[File], vouched: Container[File]) -> None:
        self.unreadable = [file for file in files if not file.note]
        self._notes = {one.id: (one, one.note, one in vouched) for one in files if one.note}
        ids = (note.original for _, note, _ in self._notes.values())
        self._original_ids, self._arranged_by = frozenset(filter(None, ids)), None

    def meet_originals(self, project: str | None) -> None:
        self._originals.follow(project, self._original_ids)
        if self._arranged_by is not (gists := self._originals.gists):
            self._arrange(gists)
            self._arranged_by = gists

    def _arrange(self, gists: Mapping[str, str]) -> None:
        marks: dict[str, list[str]] = {}
        faces: dict[str, str] = {}
        unedited: dict[str, str] = {}
        revisions: dict[str, str] = {}
        for id, (file, note, is_vouched) in self._notes.items():
            local = gists.get(note.original)
            if local and local in (note.gist, note.gist_as_shared):
                unedited[note.original] = id
            if local and note.gist in (local, note.gist_as_shared):
                faces[id] = note.original
                marks[note.original] = ["shared" if local == note.gist else "edited since shared"]
            else:
                marks[id] = [f"team note {file.path}", *[NOT_APPROVED] * (not is_vouched)]
                if local and local != note.gist_as_shared:
                    marks[id].append(f"in conflict with its edited original {note.original}")
            revisions[id] = file.digest[:16] + "-" * (id in faces)
        self.put(
            self._record(id, revision, is_hidden=id in faces)
            for id, revision in (dict.fromkeys(self._revisions, "gone") | revisions).items()
            if self._revisions.get(id) != revision
        )
        later = {old: id for id, held in self._notes.items() for old in held[1].memory.supersedes}
        ends = {original: _last(id, later) for original, id in unedited.items()}
        heirs = {original: faces.get(end, end) for original, end in ends.items()}
        self.heirs = {original: heir for original, heir in heirs.items() if heir != original}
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
    while (heir := later.get(id)) and heir not in seen:
        seen.add(id := heir)
    return id
