"""The notes that want a look: stale, disagreeing, alike, or long unused."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from byheart.embedding.calibration import calibrate_cosine
from byheart.memory.anchors.notes import verdicts
from byheart.memory.context import Context
from byheart.memory.contradictions import Claim
from byheart.memory.similarity import Relation, are_distinct, relation
from byheart.memory.stored import StoredMemory
from byheart.search import CURRENT_NOTES
from byheart.search.arrays import Floats

Kind = Literal["proposed", "stale", "conflict", "duplicate", "unused"]

_RAREST_WORDS = 4
_COMPARED_PER_WORD = 20
_COMPARED_PER_NOTE = 4


@dataclass(frozen=True, slots=True)
class Concern:
    """One item of the review queue: a note or a pair, and why it needs a look."""

    kind: Kind
    notes: tuple[StoredMemory, ...]
    """Of two, the newer comes first."""
    reason: str


@dataclass(frozen=True, slots=True)
class ComparedNotes:
    """The last comparison in a space. It holds no text, so an erasure need not reach it."""

    inputs: object
    pairs: list[tuple[Relation, str, str]]
    """With the ids of the newer note and the older."""


def stale(context: Context, notes: Sequence[StoredMemory]) -> Iterator[Concern]:
    checked = verdicts(context, notes, patient=True)
    for note in notes:
        if remarks := [verdict.remark for verdict in checked.get(note.id, ()) if verdict.stale]:
            yield Concern("stale", (note,), "; ".join(dict.fromkeys(remarks)))


def alike(context: Context, space: str, notes: Sequence[StoredMemory]) -> Iterator[Concern]:
    """Pairs among the notes of one space. They are kept, since an open page asks often."""
    by_id, compared = {note.id: note for note in notes}, context.services.compared_notes
    ids, vectors = context.engine.indexes[space].vectors(CURRENT_NOTES, list(by_id))
    vector_of = dict(zip(ids, vectors, strict=True)) if context.engine.model.on_disk else {}
    inputs = [(note.id, note.record.revision, note.id in vector_of) for note in notes]
    if (last := compared.get(space)) is None or last.inputs != inputs:
        last = compared[space] = ComparedNotes(inputs, list(_compare(context, notes, vector_of)))
    for related, newer, older in last.pairs:
        if related == "disagrees":
            yield Concern("conflict", (by_id[newer], by_id[older]), "they disagree")
        else:
            yield Concern("duplicate", (by_id[newer], by_id[older]), "they are much alike")


def _compare(
    context: Context, notes: Sequence[StoredMemory], vector_of: dict[str, Floats]
) -> Iterator[tuple[Relation, str, str]]:
    """Each note is compared with a few that share its rare words."""
    claims = ((note, Claim(note.memory)) for note in sorted(notes, key=lambda note: note.age_order))
    stated = [(note, claim) for note, claim in claims if not claim.is_turn]
    frequency = Counter(word for _, claim in stated for word in claim.words)
    holders: dict[str, list[int]] = defaultdict(list)
    for place, (note, claim) in enumerate(stated):
        context.engine.gate.wait_until_idle()
        shared = [word for word in claim.words if word in holders]
        rarest = sorted(shared, key=lambda word: (frequency[word], word))[:_RAREST_WORDS]
        earlier = Counter(
            at for word in rarest for at in holders[word][: -_COMPARED_PER_WORD - 1 : -1]
        )
        for at, _ in earlier.most_common(_COMPARED_PER_NOTE):
            old, old_claim = stated[at]
            close = None
            if note.id in vector_of and old.id in vector_of:
                cosine = float(vector_of[note.id] @ vector_of[old.id])
                close = calibrate_cosine(cosine, context.engine.model)
            if not are_distinct(note, old) and (related := relation(claim, old_claim, close)):
                yield related, note.id, old.id
        for word in claim.words:
            holders[word].append(place)
