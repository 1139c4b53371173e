"""Finds the current notes that one resembles, so that the caller can supersede or merge them."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from byheart.domain import facets
from byheart.domain.records import CAPTURED_TAG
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
SAME_SUBJECT = 0.27
"""Enough as the sum of `_score_subject`."""
_TELLS_OF_CHANGE = 0.3
_FAR_IN_MEANING = 0.22
_BACKGROUND = 0.45
"""Stands for the closeness of the next note after the candidates, where there is none."""
_LEAST_BACKGROUND = 0.26
"""Among a few notes the next one is far off, which says nothing of the first."""
_SAME_TURN = timedelta(minutes=15)

Relation = Literal["disagrees", "resembles"]


@dataclass(frozen=True, slots=True)
class SimilarNote:
    """A current note that another resembles or contradicts."""

    stored: StoredMemory
    relation: Relation


def find_similar(
    sources: Sources, new: StoredMemory, vector: NDArray[np.float32] | None
) -> list[SimilarNote]:
    """The current notes on the subject of `new`, by vector or else by keyword."""
    claim, engine = Claim(new.memory), sources.context.engine
    if claim.is_turn:
        return []
    index = engine.indexes[new.space]
    candidates: dict[str, float | None] = {}
    background = _BACKGROUND
    if vector is not None:
        nearest = index.nearest(vector, CURRENT_NOTES, CANDIDATES + 2)
        closest = [
            (id, calibrate_cosine(cosine, engine.model)) for id, cosine in nearest if id != new.id
        ]
        candidates = {id: close for id, close in closest[:CANDIDATES] if close > _FAR_IN_MEANING}
        if len(closest) > CANDIDATES:
            background = max(closest[CANDIDATES][1], _LEAST_BACKGROUND)
    if vector is None or index.unembedded_count():  # a silent write may have no vector yet
        query = Query(new.memory.text[:1000], None, sources.context.now)
        for match in search([index], query, CURRENT_NOTES, CANDIDATES + 1):
            candidates.setdefault(match.id, None)
    others = [id for id in candidates if id != new.id and id not in new.memory.supersedes]
    near = []
    for old in sources.load(others).values() if others else ():
        other, close = Claim(old.memory), candidates[old.id]
        related = relation(claim, other, close)
        pair = (claim, other) if new.age_order > old.age_order else (other, claim)
        if not related and _score_subject(*pair, close, background) >= SAME_SUBJECT:
            related = None if other.is_turn or claim.is_sibling_of(other) else "resembles"
        if related and not are_distinct(new, old):
            near.append(SimilarNote(old, related))
    return sorted(near, key=lambda similar: similar.relation)[:CANDIDATES]


def _score_subject(newer: Claim, older: Claim, close: float | None, background: float) -> float:
    """A reversal may share few words with the older note, but it often tells of a change.

    Only the lead over the `background` counts: in a large store every note has close neighbours.
    """
    overlap = newer.overlap(older)
    # A note that only keywords found is not measured against the closeness of vectors.
    meaning, background = (overlap, _BACKGROUND) if close is None else (close, background)
    return meaning - background + overlap / 2 + _TELLS_OF_CHANGE * newer.tells_of_change


def find_captured_twin(sources: Sources, new: StoredMemory) -> StoredMemory | None:
    """The rule that a hook has just taken from the user's words, if `new` says it again."""
    context, memory = sources.context, new.memory
    index, tag = context.engine.indexes[new.space], facets.tag(CAPTURED_TAG)
    if memory.supersedes or not index.existing_facets([tag]):
        return None
    recent = replace(CURRENT_NOTES.having(tag), since=context.now - _SAME_TURN)
    ids = [id for id, _ in index.select(recent, newest_first=True, limit=CANDIDATES)]
    claim = Claim(memory)
    twins = [
        old
        for old in (sources.load(ids).values() if ids else ())
        if old.memory.is_captured_rule
        and old.memory.subtree == memory.subtree
        and claim.restates(Claim(old.memory))
    ]
    return max(twins, key=lambda old: claim.overlap(Claim(old.memory)), default=None)


def relation(one: Claim, other: Claim, close: float | None) -> Relation | None:
    """Whether two claims disagree, resemble each other, or neither."""
    if one.disagrees_with(other):
        return "disagrees"
    overlap = one.overlap(other)
    is_near = (
        overlap >= SHARED_WORDS if close is None else overlap + close >= SHARED_WORDS_AND_MEANING
    )
    if not is_near or one.is_turn or other.is_turn or one.is_sibling_of(other):
        return None
    return "resembles"


def are_distinct(one: StoredMemory, other: StoredMemory) -> bool:
    """Whether someone has confirmed that both hold."""
    return other.id in one.memory.distinct_from or one.id in other.memory.distinct_from
