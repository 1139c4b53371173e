"""The chance that a hit is relevant, from how well it fits and how far it leads."""

import math

import numpy as np

from byheart.search.arrays import Array, Floats, Rows
from byheart.search.ranking.signals import AT, Candidates

NOTHING_FITS = 0.1
"""Where no hit reaches this confidence, recall says that nothing fits well."""

EVIDENCE = (
    "baseline",
    "lead over rivals",
    "lead over the field",
    "meaning",
    "word meanings",
    "words",
    "words in number",
    "length",
    "store size",
    "query size",
    "unknown words",
)
_OWN = [AT[name] for name in ("meaning", "word meanings", "words", "length")]
_FIELD = slice(4, 12)
# A small store has no rivals and no field, so stand-ins with the score of a poor fit make them up.
_STAND_IN_RIVAL, _STAND_IN_FIELD = -2.0, -6.0


def evidence(found: Candidates, scores: Floats, ranked: Rows, count: int) -> Array:
    """A line of `EVIDENCE` for each of the first `count` places in `ranked`."""
    ordered: list[float] = scores[ranked].tolist()
    ceiling = max(ordered[0], _STAND_IN_RIVAL)
    odds = [math.exp(score - ceiling) for score in (*ordered, _STAND_IN_RIVAL)]
    total = math.fsum(odds)
    field = ordered[_FIELD] or [_STAND_IN_FIELD]
    usual = sum(field) / len(field)
    query_size = math.log1p(found.words)
    shared = (math.log(found.passages), query_size, found.unknown)
    own = found.values.take(_OWN, axis=0).take(ranked[:count], axis=1).T.tolist()
    return np.array(
        [
            (
                1,
                score - ceiling - math.log(max(total - odd, 1e-9)),
                score - usual,
                *(meaning, word_meanings, words, words * query_size, length),
                *shared,
            )
            for score, odd, (meaning, word_meanings, words, length) in zip(
                ordered, odds, own, strict=False
            )
        ]
    )
