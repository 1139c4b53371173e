"""Finds the current notes that a new one resembles, so that the caller can supersede them."""

from difflib import SequenceMatcher

import numpy as np
from numpy.typing import NDArray

from byheart.memory.context import Context
from byheart.memory.stored import Stored
from byheart.search import Filter, Query, search

CURRENT_NOTES = Filter(all_of=("form:note",), none_of=("archived",), superseded=False)

CANDIDATES = 3
SHARED_WORDS = 0.7
COMPARED_WORDS = 200


def near_matches(context: Context, new: Stored, vector: NDArray[np.float32] | None) -> list[Stored]:
    index = context.engine.indexes[new.space]
    if vector is None:
        query = Query(new.memory.text[:1000], None, context.now)
        ids = [match.id for match in search([index], query, CURRENT_NOTES, CANDIDATES)]
    else:
        ids = [id for id, _ in index.nearest(vector, CURRENT_NOTES, CANDIDATES)]
    return [old for old in context.load(ids).values() if _worded_alike(old, new)]


def _worded_alike(one: Stored, other: Stored) -> bool:
    first, second = (note.memory.text.casefold().split()[:COMPARED_WORDS] for note in (one, other))
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    return matcher.quick_ratio() >= SHARED_WORDS and matcher.ratio() >= SHARED_WORDS
