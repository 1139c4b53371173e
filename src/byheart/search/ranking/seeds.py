"""The first pass: a rough score for every passage, and the best by it."""

import math
from dataclasses import dataclass

import numpy as np

from byheart.search.arrays import Floats, Rows, top
from byheart.search.collection import Collection
from byheart.search.queries import Query
from byheart.search.ranking.keywords import Keywords
from byheart.search.ranking.reading import Meaning, Part
from byheart.search.ranking.timing import is_near

KEYWORD_SHARE = 0.4
_PERIOD_BONUS = 0.2
UNEMBEDDED_BOOST = 2.5
"""Without a vector, keywords stand in for the cosine too."""


@dataclass(frozen=True, slots=True)
class Seeds:
    rows: Rows
    """May hold a row twice."""
    cosines: Floats
    """For every row, roughly."""
    rough: Floats
    """For every row: its cosine plus keywords. Minus infinity if it may not be returned."""
    floor: float
    """The rough score that it takes to be a seed."""


def find_seeds(
    collection: Collection, query: Query, part: Part, keywords: Keywords | None, count: int
) -> Seeds:
    gains = keywords.row_shares * np.float32(KEYWORD_SHARE) if keywords else np.zeros(0, np.float32)
    holders = keywords.rows if keywords else np.zeros(0, np.intp)
    if part.meaning:
        rough, eligible = _rough_cosines(collection, part.meaning), collection.column("embedded")
    else:
        rough, eligible = np.zeros(len(collection), np.float32), np.zeros(len(collection), bool)
    if not eligible[holders].all():
        lacking = ~eligible
        rough[lacking] = 0
        gains = np.where(lacking[holders], gains * np.float32(UNEMBEDDED_BOOST), gains)
        eligible = eligible.copy()
        eligible[holders] = True
    eligible = eligible & collection.allowed
    if not eligible.all():
        np.copyto(rough, -np.inf, where=~eligible)

    rows = top(rough, count // 2) if part.meaning and len(holders) else np.zeros(0, np.intp)
    cosines, rough = rough, rough.copy()
    np.add.at(rough, holders, gains)
    ranked = rough
    if part.period and keywords:
        near = is_near(collection.column("dated"), part.period, query.now)
        ranked = np.add(rough, _PERIOD_BONUS, out=rough.copy(), where=near)
    best = top(ranked, count)
    floor = float(rough[best[-1]]) if len(best) == count else 0
    return Seeds(np.concatenate([best, rows]), cosines, rough, floor)


def _rough_cosines(collection: Collection, meaning: Meaning) -> Floats:
    """As if every vector lay at the usual distance from the centre."""
    probe, centre = meaning.vector - meaning.centre, meaning.centre
    probe /= math.sqrt(max(float((probe @ probe) * (1 - centre @ centre)), 1e-8))
    cosines = collection.dots(probe)
    cosines -= probe @ centre
    return cosines
