"""The notes that want a look: stale, disagreeing, alike, or long unused."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from byheart.embedding.calibration import calibrate_cosine
from byheart.memory.anchors.notes import verdicts
from byheart.memory.context import Context
from byheart.memory.contradictions import Claim
from byheart.memory.similarity import are_distinct, relation
from byheart.memory.stored import StoredMemory
from byheart.search import CURRENT_NOTES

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


def stale(context: Context, notes: Sequence[StoredMemory]) -> Iterator[Concern]:
    checked = verdicts(context, notes, patient=True)
    for note in notes:
        if remarks := [verdict.remark for verdict in checked.get(note.id, ()) if verdict.stale]:
            yield Concern("stale", (note,), "; ".join(dict.fromkeys(remarks)))


def alike(context: Context, space: str, notes: Sequence[StoredMemory]) -> Iterator[Concern]:
    """Pairs among the notes of one space. Each is compared with a few that share its rare words."""
    on_disk = context.engine.model.on_disk
    ids, vectors = context.engine.indexes[space].vectors(CURRENT_NOTES, [note.id for note in notes])
    vector_of = dict(zip(ids, vectors, strict=True))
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
            if note.id in vector_of and old.id in vector_of and on_disk:
                cosine = float(vector_of[note.id] @ vector_of[old.id])
                close = calibrate_cosine(cosine, context.engine.model)
            related = None if are_distinct(note, old) else relation(claim, old_claim, close)
            if related == "disagrees":
                yield Concern("conflict", (note, old), "they disagree")
            elif related:
                yield Concern("duplicate", (note, old), "they are much alike")
        for word in claim.words:
            holders[word].append(place)
