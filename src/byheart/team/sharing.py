"""Writing a local note to the working tree, and taking it out again."""

from collections.abc import Sequence

from byheart.errors import InvalidInput, NotAllowed, NotFound
from byheart.files import slug
from byheart.memory import editing
from byheart.memory.context import Context
from byheart.memory.drafts import masked
from byheart.memory.shared import FOLDER, PROPOSAL_TAG
from byheart.memory.stored import Stored
from byheart.memory.succession import superseded_among
from byheart.team.checkout import Checkout, checkout_of
from byheart.team.folder import LARGEST_NOTE_BYTES, File
from byheart.team.notes import gist_of, id_of, note_text, stem_of

_NAME_WORDS = 6


def share(
    context: Context, ids: Sequence[str], supersedes: Sequence[str], force: bool
) -> list[File]:
    """If one of the notes cannot be shared, none is. What the user shares is approved."""
    if context.project and context.project.id in context.engine.privacy.confined_projects():
        raise NotAllowed(
            "A folder of this project is confined or off, so its notes stay here. "
            "See `folders` in config.toml."
        )
    notes = [_shareable(context, id) for id in dict.fromkeys(ids)]
    checkout = checkout_of(context)
    with checkout.lock:
        checkout.refresh(context)
        retired = {stem_of(file.name) for file in named(checkout, supersedes)}
        files = [_file_for(context, checkout, note, retired, force) for note in notes]
        checkout.consent.approve({file.digest for file in files})
        present = {file.digest for file in checkout.files}
        for file in files:
            if file.digest not in present:
                checkout.folder.write(file.name, file.data.decode())
    for note in notes:
        if PROPOSAL_TAG in note.memory.tags:
            settle_proposal(context, note, "shared")
    return files


def settle_proposal(context: Context, note: Stored, outcome: str) -> None:
    tags = [tag for tag in note.memory.tags if tag != PROPOSAL_TAG]
    editing.edit(context, note.id, outcome, tags=tags)


def unshare(context: Context, names: Sequence[str]) -> list[File]:
    checkout = checkout_of(context)
    with checkout.lock:
        checkout.refresh(context)
        files = named(checkout, names)
        for file in files:
            checkout.folder.remove(file)
            if file.note:
                checkout.vectors.drop(file.note.memory.text)
    return files


def named(checkout: Checkout, names: Sequence[str]) -> list[File]:
    """By a team note's id, its file's name or path, or the id of its local original."""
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


def _copies(checkout: Checkout, id: str) -> list[File]:
    return [file for file in checkout.files if id and file.note and file.note.original == id]


def _shareable(context: Context, id: str) -> Stored:
    note = context.require(id)
    if note.scope == "user" or note.memory.form != "note":
        kind = "in user scope" if note.scope == "user" else f"of the form {note.memory.form}"
        raise NotAllowed(
            f"id: {id} is {kind}, which is never shared. Remember it as a note of the project."
        )
    if not context.project or note.space != context.project.id:
        raise NotAllowed(f"id: {id} belongs to another project. Share it from there.")
    if note.memory.archived_at or superseded_among(context, [note]):
        raise InvalidInput(f"id: {id} is archived or superseded. Share a current note.")
    return note


def _file_for(
    context: Context, checkout: Checkout, note: Stored, retired: set[str], force: bool
) -> File:
    memory = masked(context, note.memory)
    earlier = (file for id in _ancestors(context, note) for file in _copies(checkout, id))
    retired = retired | {stem_of(file.name) for file in earlier}
    ending = f"{note.id[-6:]}.md"
    namesakes = [file for file in checkout.files if file.name.endswith(ending)]
    old = next(iter(_copies(checkout, note.id) or namesakes), None)
    if old and old.refusal:
        raise InvalidInput(f"{old.path} {old.refusal}")
    if old and old.note and old in checkout.vouched:
        retired |= set(old.note.supersedes)
    if old and not force:
        theirs, ours = old.note, gist_of(memory)
        is_unedited = theirs and theirs.gist in (ours, theirs.gist_as_shared)
        if not (theirs and is_unedited and retired.issuperset(theirs.supersedes)):
            raise InvalidInput(
                f"{old.path} was edited since it was shared. Edit that file, or pass --force to "
                "write over it."
            )
    name = old.name if old else f"{slug(memory.text, _NAME_WORDS) or 'note'}-{ending}"
    file = File(name, note_text(memory, note.id, list(retired - {stem_of(name)})).encode())
    if len(file.data) > LARGEST_NOTE_BYTES:
        raise InvalidInput(f"id: {note.id} is past {LARGEST_NOTE_BYTES:,} bytes. Split it.")
    if file.problem or b"\0" in file.data:
        raise InvalidInput(f"id: {note.id} cannot be a file: {file.problem or 'it is not text.'}")
    return file


def _ancestors(context: Context, note: Stored) -> set[str]:
    seen, waiting = {note.id}, set(note.memory.supersedes)
    while waiting := waiting - seen:
        seen |= waiting
        waiting = {id for old in context.load(waiting).values() for id in old.memory.supersedes}
    return seen - {note.id}
