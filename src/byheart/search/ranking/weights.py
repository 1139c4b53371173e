"""From signals to scores. `benchmarks/fit.py` writes the weights."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from byheart.search.arrays import Array, Floats, Rows
from byheart.search.ranking.confidence import EVIDENCE, NOTHING_FITS, evidence
from byheart.search.ranking.profiles import KEYWORDS, KINDS, read_data
from byheart.search.ranking.signals import SIGNALS, Candidates

_GOOD_SCORE = 5
"""About what a labelled answer scores."""


@dataclass(frozen=True, slots=True)
class Weights:
    """Each has a line for notes and one for turns, and then the same two by keywords alone."""

    signals: Floats
    evidence: Floats

    @classmethod
    def of(cls, fitted: dict[str, Any], name: str) -> "Weights":
        def table(section: str, names: tuple[str, ...]) -> Floats:
            lines = [
                fitted[key][section].get(kind, {}) for key in (name, KEYWORDS) for kind in KINDS
            ]
            return np.array([[line.get(name, 0) for name in names] for line in lines], np.float32)

        return cls(table("signals", SIGNALS), table("confidence", EVIDENCE))

    def shares(self, found: Candidates) -> Floats:
        """Each signal's part in the score of each candidate: a line for each candidate."""
        return self.signals.take(found.lines, axis=0) * found.values.T

    def confidences(self, found: Candidates, scores: Floats, ranked: Rows, count: int) -> Array:
        """For the first `count` places in `ranked`. None is above the one before it."""
        weights = self.evidence.take(found.lines[ranked[:count]], axis=0)
        logits = (evidence(found, scores, ranked, count) * weights).sum(axis=1)
        chances: Array = 1 / (1 + np.exp(-np.minimum.accumulate(np.maximum(logits, -30))))
        if scores[ranked[0]] >= _GOOD_SCORE:  # where many fit, none leads, and yet something fits
            chances[0] = max(chances[0], NOTHING_FITS)
        return chances


@cache
def load_weights(name: str) -> Weights:
    return Weights.of(read_data("weights.json"), name)


def best_of_each(scores: Array, memories: Rows) -> Rows:
    """The place of each memory's best passage, best first."""
    order = (-scores).argsort(kind="stable")
    places: dict[int, int] = {}
    for memory, place in zip(memories[order].tolist(), order.tolist(), strict=True):
        places.setdefault(memory, place)
    return np.array(list(places.values()), np.intp)
