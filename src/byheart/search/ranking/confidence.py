"""The chance that a search found an answer, and that each hit is one.

The first depends on how well the best hit scores, and the second also on its lead. They are
estimated apart, since a poor hit may lead poorer ones by far, and among good ones none leads.
"""

import json
import math
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from byheart.search.arrays import Floats, Rows
from byheart.search.queries import FITS, UNSURE
from byheart.search.ranking.profiles import KEYWORDS
from byheart.search.ranking.signals import AT, Candidates

CONFIDENCE_FILE = Path(__file__).parent / "data" / "confidence.json"
"""Written by benchmarks/fit_confidence.py."""
_POOR_SCORE = -4.0
"""It competes too, so that a store's only note does not win by default."""
_ENOUGH_WORDS = 5
"""A few words can match by chance. Past that, a wordier query is no likelier to be answered."""

Evidence = dict[str, float]


def describe_search(found: Candidates, scores: Floats, ranked: Rows) -> Evidence:
    """The evidence that one of the first hits answers the query."""
    best, *others = scores[ranked[:2]].tolist()
    words, query_size = float(found.values[AT["words"], ranked[0]]), math.log1p(found.words)
    # Across languages, the store knows few of the words, and a right answer scores less.
    foreign = max(2 * found.unknown - 1, 0)
    return {
        "baseline": 1,
        "best score": best,
        "second score": max([*others, _POOR_SCORE]),
        "store size": math.log(found.passages),
        "query size": min(query_size, math.log1p(_ENOUGH_WORDS)),
        "foreign": foreign,
        "words": words,
        "words in number": words * query_size,
    }


def describe_hits(scores: Floats, ranked: Rows, count: int) -> list[Evidence]:
    """For each of the first `count` hits, the evidence that it is an answer, given that one is."""
    ordered = scores[ranked].astype(np.float64)
    total = float(np.logaddexp.reduce(ordered, initial=_POOR_SCORE))
    described: list[Evidence] = []
    for score in ordered[:count].tolist():
        share = min(score - total, -1e-6)
        lead = share - math.log(-math.expm1(share))
        rank = math.log1p(len(described))
        described.append({"baseline": 1, "score": score, "lead": lead, "rank": rank})
    return described


def estimate_confidence(
    profile: str, found: Candidates, scores: Floats, ranked: Rows, count: int
) -> tuple[float, list[float]]:
    """The search's fit, and the confidence of its first hits. None is above the one before it."""
    kinds = _read_weights()[KEYWORDS if found.by_keywords[ranked[0]] else profile]
    weights = kinds["turn" if found.is_turn[ranked[0]] else "note"]
    fit = _predict(describe_search(found, scores, ranked), weights["search"])
    chances = [fit * _predict(hit, weights["hit"]) for hit in describe_hits(scores, ranked, count)]
    if fit >= FITS:  # where many fit, none leads
        chances[0] = max(chances[0], UNSURE)
    return fit, list(accumulate(chances, min))


def _predict(evidence: Evidence, weights: dict[str, float]) -> float:
    logit = sum(weight * evidence[name] for name, weight in weights.items())
    return 1 / (1 + math.exp(-max(logit, -30)))


@cache
def _read_weights() -> dict[str, Any]:
    return dict(json.loads(CONFIDENCE_FILE.read_bytes()))
