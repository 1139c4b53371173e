"""The chance that a hit is relevant, from how well it fits and how far it leads."""

import math

import numpy as np

from byheart.search.arrays import Array, Floats, Rows
from byheart.search.ranking.signals import AT, Candidates

NOTHING_FITS = 0.1
"""Where no hit reaches this confidence, recall says that nothing fits well."""

EVIDENCE = (
    "baseline",
    "score",
    "share of the odds",
    "lead over rivals",
    "words",
    "words in number",
    "store size",
    "query size",
    "unknown words",
    "foreign",
    "foreign score",
)
_STAND_IN_RIVAL = -2.0
"""The score of a poor fit. It competes too, so that a store's only note does not win by default."""


def evidence(found: Candidates, scores: Floats, ranked: Rows, count: int) -> Array:
    """A line of `EVIDENCE` for each of the first `count` places in `ranked`."""
    ordered = scores[ranked].astype(np.float64)
    total = float(np.logaddexp.reduce(ordered, initial=_STAND_IN_RIVAL))
    query_size = math.log1p(found.words)
    # Across languages, the store knows few of the words, and a right answer scores less.
    foreign = max(2 * found.unknown - 1, 0)
    shared = (math.log(found.passages), query_size, found.unknown, foreign)
    hits = zip(ordered.tolist(), found.values[AT["words"], ranked[:count]].tolist(), strict=False)
    lines = []
    for score, words in hits:
        share = min(score - total, -1e-6)
        lead = share - math.log(-math.expm1(share))
        lines.append((1, score, share, lead, words, words * query_size, *shared, foreign * score))
    return np.array(lines)
