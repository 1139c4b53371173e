"""Finds the current notes that one resembles, so that the caller can supersede or merge them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from byheart.embedding.calibration import calibrate_cosine
from byheart.memory.contradictions import Claim
from byheart.memory.search import Sources
from byheart.memory.stored import StoredMemory
from byheart.search import CURRENT_NOTES, Query, search

CANDIDATES = 3
SHARED_WORDS = 0.55
"""Enough where there are no vectors."""
SHARED_WORDS_AND_MEANING = 1.1
"""Enough as the sum of the words' overlap and the closeness of meaning, each from 0 to 1."""
_FAR_IN_MEANING = 0.25

Relation = Literal["disagrees", "resembles"]


@dataclass(frozen=True, slots=True)
class SimilarNote:
    """A current note that another resembles or contradicts."""

    stored: StoredMemory
    relation: Relation


def find_similar(
    sources: Sources, new: StoredMemory, vector: NDArray[np.float32] | None
) -> list[SimilarNote]:
    """The current notes that resemble or contradict `new`: by vector, or else by keyword."""
    claim, engine = Claim(new.memory), sources.context.engine
    if claim.is_turn:
        return []
    index = engine.indexes[new.space]
    candidates: dict[str, float | None] = {}
    if vector is not None:
        for id, cosine in index.nearest(vector, CURRENT_NOTES, CANDIDATES):
            if (close := calibrate_cosine(cosine, engine.model)) > _FAR_IN_MEANING:
                candidates[id] = close
    if vector is None or engine.embed_queue.has_work:  # a silent write may have no vector yet
        query = Query(new.memory.text[:1000], None, sources.context.now)
        for match in search([index], query, CURRENT_NOTES, CANDIDATES + 1):
            candidates.setdefault(match.id, None)
    others = [id for id in candidates if id != new.id and id not in new.memory.supersedes]
    near = [
        SimilarNote(old, related)
        for old in (sources.load(others).values() if others else ())
        if not are_distinct(new, old)
        and (related := relation(claim, Claim(old.memory), candidates[old.id]))
    ]
    return sorted(near, key=lambda similar: similar.relation)[:CANDIDATES]


def relation(one: Claim, other: Claim, close: float | None) -> Relation | None:
    """Whether two claims disagree, resemble each other, or neither."""
    if one.is_turn or other.is_turn:
        return None
    if one.disagrees_with(other):
        return "disagrees"
    overlap = one.overlap(other)
    is_near = (
        overlap >= SHARED_WORDS if close is None else overlap + close >= SHARED_WORDS_AND_MEANING
    )
    return "resembles" if is_near else None


def are_distinct(one: StoredMemory, other: StoredMemory) -> bool:
    """Whether someone has confirmed that both hold."""
    return other.id in one.memory.distinct_from or one.id in other.memory.distinct_from
