"""Writes a note to the working tree, takes it out again, and checks the notes that are there."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from byheart.errors import InvalidInput, NotAllowed, NotFound
from byheart.memory import edit
from byheart.memory.anchors.checks import check
from byheart.memory.context import Context
from byheart.memory.drafts import mask_value
from byheart.memory.history import superseded_among
from byheart.memory.stored import FOLDER, PROPOSAL_TAG, StoredMemory
from byheart.runtime.files import slug
from byheart.team.checkout import TeamCheckout, checkout_of
from byheart.team.folder import LARGEST_NOTE_BYTES, NoteFile, NotesFolder
from byheart.team.format import gist_of, id_of, note_text, stem_of
from byheart.text.secrets import mask_secrets

_NAME_WORDS = 6


def share(
    context: Context, ids: Sequence[str], supersedes: Sequence[str], force: bool
) -> list[NoteFile]:
    """Write notes to the working tree, and approve them. If one cannot be shared, none is."""
    if context.project and context.project.id in context.engine.privacy.confined_projects():
        raise NotAllowed(
            "A folder of this project is confined or off, so its notes stay here. "
            "See `folders` in config.toml."
        )
    notes = [_require_shareable(context, id) for id in dict.fromkeys(ids)]
    checkout = checkout_of(context)
    with checkout.lock:
        checkout.refresh(context)
        retired = {stem_of(file.name) for file in find_team_note(checkout, supersedes)}
        files = [_file_for(context, checkout, note, retired, force) for note in notes]
        checkout.consent.approve({file.digest for file in files})
        present = {file.digest for file in checkout.files}
        for file in files:
            if file.digest not in present:
                checkout.folder.write(file.name, file.data.decode())
    for note in notes:
        if PROPOSAL_TAG in note.memory.tags:
            close_proposal(context, note, "shared")
    return files


def close_proposal(context: Context, note: StoredMemory, outcome: str) -> None:
    tags = [tag for tag in note.memory.tags if tag != PROPOSAL_TAG]
    edit.edit(context, note.id, outcome, tags=tags)


def unshare(context: Context, names: Sequence[str]) -> list[NoteFile]:
    checkout = checkout_of(context)
    with checkout.lock:
        checkout.refresh(context)
        files = find_team_note(checkout, names)
        for file in files:
            checkout.folder.remove(file)
            if file.note:
                checkout.vectors.drop(file.note.memory.text)
    return files


def find_team_note(checkout: TeamCheckout, names: Sequence[str]) -> list[NoteFile]:
    """The files that these name: by a team note's id, file name or path, or its original's id."""
    files = []
    for name in names:
        ids = (name, id_of(name))
        found = [file for file in checkout.files if file.id in ids] or _copies(checkout, name)
        if not found:
            raise NotFound(
                f"There is no team note {name!r:.80} in {FOLDER}/. Name one of its files."
            )
        files += found
    return list(dict.fromkeys(files))


def _copies(checkout: TeamCheckout, id: str) -> list[NoteFile]:
    return [file for file in checkout.files if id and file.note and file.note.original == id]


def _require_shareable(context: Context, id: str) -> StoredMemory:
    note = context.require(id)
    if note.scope == "user" or note.memory.form != "note":
        kind = "in user scope" if note.scope == "user" else f"of the form {note.memory.form}"
        raise NotAllowed(
            f"{id} is {kind}, which is never shared. Remember it as a note of the project."
        )
    if not context.project or note.space != context.project.id:
        raise NotAllowed(f"{id} belongs to another project. Share it from there.")
    if note.memory.archived_at or superseded_among(context, [note]):
        raise InvalidInput(f"{id} is archived or superseded. Share a current note.")
    return note


def _file_for(
    context: Context, checkout: TeamCheckout, note: StoredMemory, retired: set[str], force: bool
) -> NoteFile:
    memory = mask_value(context, note.memory)
    earlier = (file for id in _ancestors(context, note) for file in _copies(checkout, id))
    retired = retired | {stem_of(file.name) for file in earlier}
    ending = f"{note.id[-6:]}.md"
    namesakes = [file for file in checkout.files if file.name.endswith(ending)]
    old = next(iter(_copies(checkout, note.id) or namesakes), None)
    if old and old.refusal:
        raise InvalidInput(f"{old.path} {old.refusal}")
    if old and old.note and old in checkout.approved:
        retired |= set(old.note.supersedes)
    if old and not force:
        theirs, ours = old.note, gist_of(memory)
        is_unedited = theirs and theirs.gist in (ours, theirs.gist_as_shared)
        if not (theirs and is_unedited and retired.issuperset(theirs.supersedes)):
            raise InvalidInput(
                f"{old.path} was edited since it was shared. Edit that file, or give `force` to "
                "write over it."
            )
    name = old.name if old else f"{slug(memory.text, _NAME_WORDS) or 'note'}-{ending}"
    file = NoteFile(name, note_text(memory, note.id, list(retired - {stem_of(name)})).encode())
    if len(file.data) > LARGEST_NOTE_BYTES:
        raise InvalidInput(f"{note.id} is past {LARGEST_NOTE_BYTES:,} bytes. Split it.")
    if file.problem or b"\0" in file.data:
        raise InvalidInput(f"{note.id} cannot be a file: {file.problem or 'it is not text.'}")
    return file


def _ancestors(context: Context, note: StoredMemory) -> set[str]:
    seen, waiting = {note.id}, set(note.memory.supersedes)
    while waiting := waiting - seen:
        seen |= waiting
        waiting = {id for old in context.load(waiting).values() for id in old.memory.supersedes}
    return seen - {note.id}


@dataclass(frozen=True)
class NoteProblem:
    """What `byheart check` found wrong with one file."""

    path: str
    kind: Literal["malformed", "stale", "secret"]
    detail: str

    def text(self) -> str:
        return f"{self.path}: {self.kind}: {self.detail}"


def check_notes(root: Path) -> tuple[int, list[NoteProblem]]:
    """How many files there are, and what is wrong with them."""
    folder = NotesFolder(root)
    with closing(folder.edits):
        files, faults = folder.files(), list[NoteProblem]()
    # A superseded note is history, which is expected to differ from the code.
    retired = {id for file in files if file.note for id in file.note.memory.supersedes}
    for file in files:
        faults += _secrets(file)
        if file.note is None:
            faults.append(NoteProblem(file.path, "malformed", file.problem))
        elif file.id in file.note.memory.supersedes:
            faults.append(
                NoteProblem(file.path, "malformed", "supersedes itself. Name another note.")
            )
        elif file.id not in retired:
            verdicts = [check(folder.tree, anchor) for anchor in file.note.memory.anchors]
            remarks = dict.fromkeys(verdict.remark for verdict in verdicts if verdict.stale)
            faults += [NoteProblem(file.path, "stale", remark) for remark in remarks]
    return len(files), faults


def _secrets(file: NoteFile) -> Iterator[NoteProblem]:
    text = file.data.decode("utf-8-sig", "replace")
    safe, kinds = mask_secrets(text)
    if kinds:
        pairs = enumerate(zip(text.split("\n"), safe.split("\n"), strict=False), 1)
        line = next(number for number, (original, other) in pairs if original != other)
        detail = f"line {line} holds one ({', '.join(kinds)}). Remove it, and revoke it."
        yield NoteProblem(file.path, "secret", detail)
