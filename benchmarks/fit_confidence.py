"""Weights that turn the evidence for a hit into the chance that it is relevant."""

from collections.abc import Sequence

import numpy as np
from fit_examples import Example
from fit_ranking import Line
from fit_solvers import fit_logistic

from byheart.search.ranking.rank import EVIDENCE, Weights, best_of_each, evidence

_HITS = 3
_LEVELS = ("baseline", "foreign")
_OF_ANY = ("score", "share of the odds", "lead over others", "store size", "query size")
BY_MEANING = (*_OF_ANY, "foreign score")
BY_WORDS = (*_OF_ANY, "words", "words in number", "unknown words")

Group = tuple[str, Sequence[Example], float]
"""The name of a set, examples from it, and their share in the fit."""


def fit_confidence(groups: Sequence[Group], weights: Weights, slopes: Sequence[str]) -> Line:
    """Slopes are fitted within each set, and only their level across the sets.

    Sets differ in how many good hits are left unlabelled. Fitted across them, a high score would
    seem to say nothing, and a hit would be trusted for its lead alone.
    """
    names = list(dict.fromkeys(name for name, _, _ in groups))
    parts = []
    for name, examples, share in groups:
        for example in examples:
            if found := example.found:
                scores = weights.shares(found).sum(axis=1)
                ranked = best_of_each(scores, example.memories)
                lines = evidence(found, scores, ranked, _HITS)
                sets = np.tile([name == other for other in names], (len(lines), 1))
                counts = np.full(len(lines), share / len(examples))
                parts.append((lines, sets, example.is_relevant[ranked[:_HITS]], counts))
    lines, sets, labels, counts = map(np.concatenate, zip(*parts, strict=True))
    varying = lines[:, list(map(EVIDENCE.index, slopes))]
    levels = lines[:, list(map(EVIDENCE.index, _LEVELS))]
    within = fit_logistic(np.hstack([varying, sets]), labels, counts)[: len(slopes)]
    *across, scale = fit_logistic(np.column_stack([levels, varying @ within]), labels, counts)
    return dict(zip((*_LEVELS, *slopes), map(float, (*across, *within * scale)), strict=True))
