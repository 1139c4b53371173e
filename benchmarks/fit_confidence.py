"""Weights that turn the evidence for a hit into the chance that it is relevant."""

from collections.abc import Sequence

import numpy as np
from fit_examples import Example
from fit_ranking import Line
from fit_solvers import fit_logistic

from byheart.search.ranking.confidence import EVIDENCE, evidence
from byheart.search.ranking.weights import Weights, best_of_each

_HITS = 3


def fit_confidence(groups: Sequence[tuple[Sequence[Example], float]], weights: Weights) -> Line:
    """Each group of examples comes with its share in the fit."""
    lines, labels, counts = [], [], []
    for examples, share in groups:
        for example in examples:
            if found := example.found:
                scores = weights.shares(found).sum(axis=1)
                ranked = best_of_each(scores, example.memories)
                lines.append(evidence(found, scores, ranked, _HITS))
                labels.append(example.is_relevant[ranked[:_HITS]])
                counts.append(np.full(len(lines[-1]), share / len(examples)))
    fitted = fit_logistic(*map(np.concatenate, (lines, labels, counts)))
    return dict(zip(EVIDENCE, fitted.tolist(), strict=True))
